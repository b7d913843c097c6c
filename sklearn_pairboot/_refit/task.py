"""The work of one resample, as a worker does it."""

import pickle
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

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
from .._warning_filters import Caught, gathered
from .assessor import Assessor
from .details import Detail, FitDetails, describe_fits
from .fitting import Fitter, Recipe
from .stored import Fit, RememberedFit, StoredFit
from .witness import Witness, observe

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
    twins: list[list[int]] | None = None
    """By segment, for each side the first that made the same predictions."""
    has_failed: list[bool] = field(default_factory=list)
    """For each side, where the others still have `values`."""
    doubts: dict[tuple[int, int], Notice] = field(default_factory=dict)
    """By metric and side."""
    details: dict[int, FitDetails] = field(default_factory=dict)
    """By side."""
    fits: dict[int, StoredFit] = field(default_factory=dict)
    """By model, what is new to `memory`."""
    witnesses: dict[int, Witness] = field(default_factory=dict)

    def note(self, stage: str, caught: Caught) -> None:
        self.warnings += [(stage, *warning) for warning in dict.fromkeys(caught)]

    @contextmanager
    def attempting(self, stage: str) -> Iterator[None]:
        """Keep the warnings of a block or, in place of raising it, the first error."""
        try:
            with gathered() as caught:
                yield
            self.note(stage, caught)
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
    details: frozenset[Detail] = frozenset()
    copy: Callable[[Any], Any] = field(init=False)
    """Copies rows of X."""

    def __post_init__(self) -> None:
        self.copy = copier_of_rows(self.X)

    def __sizeof__(self) -> int:
        # joblib sends an argument to a Dask cluster once, not with each task, if it looks large.
        return 2**20


class Order(NamedTuple):
    """What to do in one resample. `number` decides the seeds; 0 is the fit on the original rows."""

    number: int
    split: Split
    keep: Keep | None
    entrants: Sequence[int] | None = None
    """In a race, the only models to fit. They are then the sides of the result."""
    stored: Mapping[int, StoredFit] | None = None
    """With `memory`, the fits that it has, by model."""
    witnessed: Sequence[int] = ()


def run_resample(job: RefitJob, order: Order) -> Refit:
    """Fit, predict and score."""
    refit, split, fits = Refit(), order.split, dict[int, Fit]()
    if not split.test.size:
        return Refit(failure=Reason("the resample leaves nothing out"))
    with seeded_globally(job.seed, order.number) as rewind:
        sample, number, counts = job.assessor.sample, order.number, split.train_counts
        train, test = split.train, split.test
        fitter = Fitter(job.X, sample, train, test, job.seed, number, job.copy, counts, rewind)
        for position in order.entrants or range(len(job.recipes)):
            recipe = job.recipes[position]
            with refusing(recipe.name), refit.attempting(f"Fitting {recipe.name!r}"):
                fits[position] = (
                    Fit(fitter, recipe)
                    if order.stored is None
                    else RememberedFit(fitter, recipe, order.stored.get(position))
                )
        _score(job, order, refit, dict(fits), rewind)
        for position, fit in fits.items():
            if isinstance(fit, RememberedFit):
                _remember(job, order, refit, position, fit)
    return refit


def _score(
    job: RefitJob, order: Order, refit: Refit, fits: dict[int, Fit], rewind: Callable[[], None]
) -> None:
    assessor, split, test = job.assessor, order.split, order.split.test
    if len(job.recipes) > 2:  # then one that fails may leave others to compare
        for position in list(fits):
            with refit.attempting("Predicting"):
                assessor.predict([(fit := fits.pop(position)).tested], test)
                fits[position] = fit
    # In a race, a lone model may yet be compared with those that are fitted at another time.
    if refit.failure is not None and len(fits) < (1 if order.entrants else 2):
        return
    # Another model holds the place of one that failed, and its scores there are blanked.
    positions = order.entrants or job.model_of_side
    of_sides = [fits.get(position, next(iter(fits.values()))) for position in positions]
    sides = [fit.tested for fit in of_sides]
    refit.has_failed = [position not in fits for position in positions]
    with refit.attempting("Predicting"):
        predictions = assessor.predict(sides, test)
        rewind()
        values, refit.reasons = assessor.score(test, predictions, [split.counts])
        refit.kept = order.keep and order.keep(job, sides, test, predictions)
        if refit.failure is None:
            refit.twins = twins(sides, values[0], assessor.within_segments(test), test.size)
            refit.doubts = assessor.certain_errors(sides, test)
        refit.values = np.where(refit.has_failed, np.nan, values)
    for fit in fits.values():
        if isinstance(fit, RememberedFit):
            refit.note("Predicting", fit.warnings_of_answers())
    if job.details and refit.values is not None:
        with gathered():
            found = describe_fits(job.details, assessor, of_sides, split, refit.values[0, 0])
        refit.details = {j: own for j, own in enumerate(found) if not refit.has_failed[j]}


def _remember(job: RefitJob, order: Order, refit: Refit, position: int, fit: RememberedFit) -> None:
    refit.note(f"Fitting {fit.recipe.name!r}", fit.record.warnings)
    with gathered():
        if position in order.witnessed:
            everywhere = fit.live("all")
            refit.witnesses[position] = observe(job.assessor, everywhere, with_scores=fit.is_read)
        if fit.is_new:
            refit.fits[position] = fit.finished()
    fit.close()


def _portable(error: Exception, stage: str) -> Exception:
    """The error, fit to leave a worker and without the frames that hold the fit's data."""
    origin = "".join(traceback.format_tb(error.__traceback__))
    try:
        twin: Exception = pickle.loads(pickle.dumps(error))
    except Exception:  # noqa: BLE001 - any failure means that only its text can travel
        twin = RuntimeError(str(describe_failure(error)))
    twin.add_note(f"{stage} raised this, at:\n{origin}")
    return twin
