"""The work of one resample, as a worker does it."""

import pickle
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._counts import Array
from .._leaks.nested import seeded_globally
from .._leaks.refusals import refusing
from .._metrics.grid import Cell, describe_failure
from .._notice import Notice, Reason
from .._predict.fitted import Fitted
from .._predict.isolation import copier_of_rows
from .._predict.model import twins
from .._resampling.splits import Split
from .._warning_filters import gathered
from .assessor import Assessor
from .fitting import Fitter, Recipe
from .witness import Witness, arrays_in, observe

Keep = Callable[["RefitJob", Sequence[Fitted], Array, list[list[Any]]], Any]
"""Makes what a scheme keeps beside the scores, of the models, their test rows and predictions."""


@dataclass
class Refit:
    """What is kept of one resample; never the fitted models, unless a scorer needs them."""

    values: Array | None = None
    reasons: dict[Cell, Reason] = field(default_factory=dict)
    kept: Any = None
    failure: Reason | None = None
    error: Exception | None = None
    warnings: list[tuple[str, str, str]] = field(default_factory=list)
    """Stage, category and text."""
    witness: Witness | None = None
    twins: list[list[int]] | None = None
    """By segment, for each side the first that made the same predictions."""
    has_failed: list[bool] = field(default_factory=list)
    """For each side, where the others still have `values`."""
    doubts: dict[tuple[int, int], Notice] = field(default_factory=dict)
    """By metric and side."""

    @contextmanager
    def attempting(self, stage: str) -> Iterator[None]:
        """Keep the warnings of a block or, in place of raising it, the first error."""
        try:
            with gathered() as caught:
                yield
            self.warnings += [(stage, *warning) for warning in dict.fromkeys(caught)]
        except Exception as error:  # noqa: BLE001 - kept as the resample's reason
            if self.failure is None:
                kind, text = describe_failure(error)
                self.failure = Reason(f"{stage} failed: {kind}", text)
                self.error = _portable(error, stage)


@dataclass(eq=False)
class RefitJob:
    """What all resamples share. `model_of_side` is the recipe of each side of the comparison."""

    X: Any
    recipes: list[Recipe]
    model_of_side: Sequence[int]
    assessor: Assessor
    seed: int
    copy: Callable[[Any], Any] = field(init=False)
    """Copies rows of X."""

    def __post_init__(self) -> None:
        self.copy = copier_of_rows(self.X)

    def __sizeof__(self) -> int:
        # joblib sends an argument to a Dask cluster once, not with each task, if it looks large.
        return 2**20


def run_resample(
    job: RefitJob, number: int, split: Split, keep: Keep | None, is_witness: bool = False
) -> Refit:
    """Fit, predict and score. `number` decides the seeds; 0 is the fit on the original rows."""
    with seeded_globally(job.seed, number):
        return _fit_and_score(job, number, split, keep, is_witness)


def _fit_and_score(
    job: RefitJob, number: int, split: Split, keep: Keep | None, is_witness: bool
) -> Refit:
    refit, assessor, test = Refit(), job.assessor, split.test
    if not test.size:
        return Refit(failure=Reason("the resample leaves nothing out"))
    fitter = Fitter(
        job.X, assessor.sample, split.train, test, job.seed, number, job.copy, split.train_counts
    )
    models: dict[int, Fitted] = {}
    for position, recipe in enumerate(job.recipes):
        with refusing(recipe.name), refit.attempting(f"Fitting {recipe.name!r}"):
            models[position] = fitter.fit(recipe)
    if len(job.recipes) > 2:  # then one that fails may leave others to compare
        for position in list(models):
            with refit.attempting("Predicting"):
                assessor.predict([model := models.pop(position)], test)
                models[position] = model
    if refit.failure is not None and len(models) < 2:
        return refit
    # Another model holds the place of one that failed, and its scores there are blanked.
    sides = [models.get(position, next(iter(models.values()))) for position in job.model_of_side]
    refit.has_failed = [position not in models for position in job.model_of_side]
    with refit.attempting("Predicting"):
        predictions = assessor.predict(sides, test)
        values, refit.reasons = assessor.score(test, predictions, [split.counts])
        refit.kept = keep and keep(job, sides, test, predictions)
        if refit.failure is None:
            refit.twins = twins(sides, values[0], assessor.within_segments(test), test.size)
            refit.doubts = assessor.certain_errors(sides, test)
        refit.values = np.where(refit.has_failed, np.nan, values)
    if is_witness and refit.failure is None:
        with gathered():
            everywhere = list(map(fitter.on_weighted_rows, job.recipes, models.values()))
            seen = [refit.values, predictions, observe(assessor, everywhere, job.model_of_side)]
        refit.witness = list(arrays_in(seen))
    return refit


def _portable(error: Exception, stage: str) -> Exception:
    """The error, fit to leave a worker and without the frames that hold the fit's data."""
    origin = "".join(traceback.format_tb(error.__traceback__))
    try:
        twin: Exception = pickle.loads(pickle.dumps(error))
    except Exception:  # noqa: BLE001 - any failure means that only its text can travel
        twin = RuntimeError(str(describe_failure(error)))
    twin.add_note(f"{stage} raised this, at:\n{origin}")
    return twin
