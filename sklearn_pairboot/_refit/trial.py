"""One fit ahead of the others, on whose predictions users' scorers are examined."""

from itertools import islice

from .._metrics.base import Usage
from .._resampling.splits import Plan
from .task import Job, run_resample

_MOST_TRIALS = 5


def examine_scorers(job: Job, plan: Plan, usage: Usage) -> None:
    """Set up the job's metrics once, so that all workers and resamples treat them alike."""
    scorer = job.scorer
    if not any(metric.traits.is_replayed for metric in scorer.metrics):
        return
    for number, split in enumerate(islice(plan, _MOST_TRIALS), 1):
        result = run_resample(job, number, split._replace(counts=split.counts[:1]), "predictions")
        if result.failure is None:
            sample = scorer.sample.take(split.test)
            pairs = zip(scorer.metrics, result.extra, strict=True)
            scorer.metrics = [metric.examined(sample, own, usage) for metric, own in pairs]
            return
    if result.error is not None:
        raise result.error
