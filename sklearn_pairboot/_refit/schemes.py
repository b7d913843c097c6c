"""From each scheme's resamples to its evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._cohort.cohort import Cohort
from .._counts import Array
from .._inference.evidence import FEWEST_RESAMPLES
from .._inference.layout import SIGN_OF_GAIN, Layout
from .._inference.out_of_bag import Bagged, blend_632
from .._inference.refit import FEWEST_REFITS, TwoSided, defined_mean
from .._metrics.grid import Cell
from .._notice import Notice, Reason
from .._resampling.schemes import Given
from .._resampling.splits import GivenSplit, OutOfBag, Plan, Split
from .run import RefitRun
from .task import Result


@dataclass
class Collector:
    """Runs a plan, and keeps what a study has to say about it."""

    run: RefitRun
    cohort: Cohort
    layout: Layout
    reasons: dict[Cell, dict[int, Reason]] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    changed: set[int] = field(default_factory=set)
    """The sides whose predictions have differed from the baseline's."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.layout.segments), len(self.run.job.scorer.metrics), len(self.layout.models)

    def results(
        self, plan: Plan, n_views: int, extra: Any = "nothing"
    ) -> Iterator[tuple[Array, Result]]:
        """Each resample's scores by view, undefined for all models where they are for one."""
        for number, result in enumerate(self.run.resamples(plan, extra)):
            reasons, values = result.reasons, result.values
            if values is None:
                assert result.failure is not None
                reasons = dict.fromkeys(np.ndindex(self.shape[:2]), result.failure)  # type: ignore[arg-type]
                values = np.full((n_views, *self.shape), np.nan)
            self.note_changes(result)
            for cell, reason in reasons.items():
                self.reasons.setdefault(cell, {})[number] = reason
            yield paired(values), result

    def note_changes(self, result: Result) -> None:
        """A fit that failed shows no sameness: it may have been the challenger's alone."""
        twins = result.twins or range(len(self.layout.models))
        if result.twins is not None or result.error is not None:
            self.changed |= {
                j for j, twin in enumerate(twins) if twin != twins[self.layout.baseline]
            }

    def tested_units(self, plan: Plan) -> Array:
        """How many units each segment can be scored on."""
        rows = [np.arange(plan.unit.size), *(segment.rows for segment in self.cohort.segments)]
        return np.array([np.unique(plan.unit[own[plan.tested[own]]]).size for own in rows])

    def freedom(self, plan: Plan, most: int) -> Array:
        """Each segment's degrees of freedom."""
        return np.clip(self.tested_units(plan) - 1, 1, most)


def paired(values: Array) -> Array:
    """Scores that are undefined for every model where they are for any."""
    return np.where(np.isnan(values).any(axis=-1, keepdims=True), np.nan, values)


def out_of_bag(collector: Collector, plan: OutOfBag, *, is_blended: bool) -> Bagged:
    """Scores on the units that each bootstrap sample left out."""
    replicates = np.empty((plan.size, *collector.shape))
    changes = np.zeros((plan.n_parts, *collector.shape))
    for b, (values, _) in enumerate(collector.results(plan, plan.n_parts + 1)):
        replicates[b] = values[0]
        changes += np.nan_to_num(values[1:] - values[0])
    changes /= np.maximum(np.count_nonzero(~np.isnan(replicates), axis=0), 1)
    metrics = collector.run.job.scorer.metrics
    gain = np.nan_to_num([[SIGN_OF_GAIN[metric.traits.direction]] for metric in metrics])
    if is_blended:
        # Fitted last, since a fit without test rows of its own is a poor check on `memory`.
        rows = np.arange(plan.unit.size)
        everything = Split(rows, rows, np.ones((1, collector.cohort.n_units), np.uint8))
        whole = collector.run.original(everything, "no information")
        assert whole.values is not None
        replicates = paired(blend_632(replicates, whole.values[0], whole.extra, -gain))
    return Bagged(
        estimates=defined_mean(replicates),
        replicates=replicates,
        freedom=collector.freedom(plan, plan.n_parts - 1),
        deleted=changes,
        share_left_out=float(np.mean([np.mean(counts == 0) for counts in plan.scheme])),
        gain=gain,
        is_blended=is_blended,
        fewest_resamples=FEWEST_RESAMPLES if isinstance(plan.scheme, Given) else FEWEST_REFITS,
    )


def given_split(collector: Collector, plan: GivenSplit) -> TwoSided:
    """The original fits, and refits, on the test rows and on resamples of them."""
    original = collector.run.original(plan.original(), "predictions")
    assert original.values is not None
    collector.note_changes(original)
    estimates = original.values[0]
    if np.isnan(estimates[0]).any():
        reasons = {cell: {0: reason} for cell, reason in original.reasons.items()}
        require_defined(collector, estimates, reasons)
    score = collector.run.job.scorer.score
    of_test = score(plan.test, original.extra, plan.test_counts()).values
    undrawn = ((counts == 0).view(np.uint8) for counts in plan.test_counts())
    left_out = score(plan.test, original.extra, undrawn).values
    both, of_training = np.stack([values for values, _ in collector.results(plan, 2)], axis=1)
    is_undefined = np.isnan(paired(both + of_training + of_test))
    for values in (both, of_training, of_test):
        values[is_undefined] = np.nan
    freedom = collector.freedom(plan, plan.train_units.size - 1)
    return TwoSided(estimates, both, freedom, of_test, of_training, paired(left_out))


def require_defined(
    collector: Collector, estimates: Array, reasons: dict[Cell, dict[int, Reason]]
) -> None:
    """Raise if a metric has no overall estimate."""
    for m, metric in enumerate(collector.run.job.scorer.metrics):
        if np.isnan(estimates[0, m]).any():
            reason = next(iter(reasons.get((0, m), {}).values()), metric.traits.undefined_reason)
            raise ValueError(
                f"{metric.name!r} is undefined on every test set: {str(reason).rstrip('.')}. "
                "Check y and cv, or choose another metric."
            )
