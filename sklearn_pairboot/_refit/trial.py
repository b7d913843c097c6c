"""Checks that take a fit of their own, ahead of the resamples."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._counts import Array
from .._leaks.nested import seeded_globally
from .._leaks.refusals import refusing
from .._leaks.validation_sets import check_validation_set
from .._metrics.base import Usage
from .._predict.isolation import private_copy
from .._resampling.splits import Split
from .._warning_filters import gathered
from .fitting import Fitter, Recipe
from .held_out import keep_predictions
from .run import RefitRun
from .task import Order, RefitJob

_MOST_TRIALS = 5


def examine_scorers(run: RefitRun, splits: Iterable[Split], usage: Usage) -> None:
    """Set up the job's metrics once, so that all workers and resamples treat them alike."""
    assessor = run.job.assessor
    if not any(m.traits.is_replayed or m.traits.requests for m in assessor.metrics):
        return
    for number, split in enumerate(islice(splits, _MOST_TRIALS), 1):
        result = run.trial(Order(number, split._replace(counts=split.counts[:1]), keep_predictions))
        if result.failure is None:
            sample = assessor.sample.take(split.test)
            pairs = zip(assessor.metrics, result.kept.by_metric, strict=True)
            assessor.metrics = [metric.examined(sample, own, usage) for metric, own in pairs]
            return
    if result.error is not None:
        raise result.error


def check_validation_sets(job: RefitJob, tested: Array) -> None:
    """Raise if a model would stop early, or tune itself, on the `tested` rows."""
    for recipe in job.recipes:
        for key, value in recipe.params.items():
            check_validation_set(recipe.name, key, value, tested, _forms_of_rows(job, recipe, key))


def _forms_of_rows(job: RefitJob, recipe: Recipe, key: str) -> Iterator[Any]:
    """X, y, and what the steps before the one that gets `key` make of X."""
    sample, model = job.assessor.sample, recipe.estimator
    yield job.X
    if sample.outcome.classes is None:
        yield sample.outcome.values  # amounts tell rows apart, however X was transformed
    if isinstance(model, Pipeline) and (head := key.partition("__")[0]) in model.named_steps:
        leading = model.steps[: list(model.named_steps).index(head)]
        steps = [(name, step) for name, step in leading if not hasattr(step, "fit_resample")]
        rows, features = np.arange(sample.n_rows), None
        # A step that cannot be fitted fails again in the resamples, which say why.
        with suppress(Exception), refusing(recipe.name), gathered(), seeded_globally(job.seed, 0):
            fitter = Fitter(job.X, sample, rows, rows[:1], job.seed, 0)
            fitted = fitter.fit(Recipe(recipe.name, Pipeline(steps), {})).estimator
            features = fitted.transform(private_copy(job.X))
        if features is not None:
            yield features
