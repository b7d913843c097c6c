"""The work of one resample, as a worker does it."""

import pickle
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._counts import Array
from .._leaks.nested import seeded_globally
from .._metrics.grid import Cell, describe_failure
from .._notice import Reason
from .._predict.fitted import Fitted
from .._predict.isolation import copier_of_rows
from .._predict.model import twins
from .._resampling.splits import Split
from .._warning_filters import gathered
from .assessor import Assessor
from .fitting import Fitter, Recipe
from .witness import Witness, arrays_in, observe

Keep = Callable[["Job", Sequence[Fitted], Array, list[list[Any]]], Any]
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
    """Model, category and text."""
    witness: Witness | None = None
    twins: list[int] | None = None
    """For each side, the first that made the same predictions."""


@dataclass(eq=False)
class Job:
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


def keep_predictions(job: Job, models: Any, rows: Array, predictions: list[list[Any]]) -> Any:
    return predictions


def run_resample(
    job: Job, number: int, split: Split, keep: Keep | None, is_witness: bool = False
) -> Refit:
    """Fit, predict and score. `number` decides the seeds; 0 is the fit on the original rows."""
    with seeded_globally(job.seed, number):
        return _fit_and_score(job, number, split, keep, is_witness)


def _fit_and_score(
    job: Job, number: int, split: Split, keep: Keep | None, is_witness: bool
) -> Refit:
    result, assessor = Refit(), job.assessor
    if not split.test.size:
        result.failure = Reason("the resample leaves nothing out")
        return result
    fitter = Fitter(job.X, assessor.sample, split.train, split.test, job.seed, number, job.copy)
    stage, models = "", []
    try:
        for recipe in job.recipes:
            stage = f"Fitting {recipe.name!r}"
            with gathered() as caught:
                models.append(fitter.fit(recipe))
            result.warnings += [(stage, *warning) for warning in dict.fromkeys(caught)]
        stage, sides = "Predicting", [models[position] for position in job.model_of_side]
        with gathered() as caught:
            predictions = assessor.predict(sides, split.test)
            result.values, result.reasons = assessor.score(split.test, predictions, [split.counts])
            result.twins = twins(sides, result.values[0, 0])
            result.kept = keep and keep(job, sides, split.test, predictions)
        result.warnings += [(stage, *warning) for warning in dict.fromkeys(caught)]
    except Exception as error:  # noqa: BLE001 - kept as the resample's reason
        kind, text = describe_failure(error)
        result.values, result.failure = None, Reason(f"{stage} failed: {kind}", text)
        result.error = _portable(error, stage)
        return result
    if is_witness:
        with gathered():
            everywhere = list(map(fitter.on_weighted_rows, job.recipes, models))
            seen = [result.values, predictions, observe(assessor, everywhere, job.model_of_side)]
        result.witness = list(arrays_in(seen))
    return result


def _portable(error: Exception, stage: str) -> Exception:
    """The error, fit to leave a worker and without the frames that hold the fit's data."""
    origin = "".join(traceback.format_tb(error.__traceback__))
    try:
        twin: Exception = pickle.loads(pickle.dumps(error))
    except Exception:  # noqa: BLE001 - any failure means that only its text can travel
        twin = RuntimeError(str(describe_failure(error)))
    twin.add_note(f"{stage} raised this, at:\n{origin}")
    return twin
