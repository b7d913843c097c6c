"""Which scheme the ``refit`` and ``cv`` arguments ask for. Nothing else tells schemes apart."""

from numbers import Integral
from typing import Any

import numpy as np

from ..._arguments.options import count_resamples
from ..._arguments.problem import Problem
from ..._cohort.cohort import Cohort
from ..._counts import Array
from ..._resampling.blocks import Blocks
from ..._resampling.splits import read_splits
from ..weights import takes_counts
from .base import RefitScheme
from .cross_validation import GivenFolds, RandomFolds
from .given_split import GivenSplit
from .out_of_bag import OutOfBag
from .plus_632 import Plus632

_DEFAULT_REFITS = 200
_BAGGED = {"out-of-bag": OutOfBag, ".632+": Plus632}


def read_refit(refit: Any) -> bool | str:
    """False, True, or the name of a scheme."""
    if isinstance(refit, bool | np.bool_):
        return bool(refit)
    if isinstance(refit, str) and refit in ("cv", *_BAGGED):
        return refit
    raise ValueError(f"refit must be False, True, 'cv', 'out-of-bag' or '.632+', got {refit!r}.")


def count_refits(refit: bool | str, cv: Any, resampling: Any, n_resamples: Any) -> int:
    """Raise for options that the scheme cannot honour; else how many resamples are asked for."""
    if refit in _BAGGED and cv is not None:
        raise ValueError(
            f"refit={refit!r} scores the units that each bootstrap sample leaves out, so it takes "
            "no cv. Use refit=True for folds, or for one given split."
        )
    if isinstance(cv, Integral) and int(cv) < 2:
        raise ValueError(f"cv must be at least 2 folds, got {cv!r}.")
    if isinstance(resampling, Blocks):
        raise ValueError(
            "resampling=Blocks(...) is for frozen models. To refit in time order, pass refit=True "
            "with cv=TimeSeriesSplit()."
        )
    if resampling is not None and refit not in _BAGGED:
        raise ValueError(
            "resampling gives bootstrap samples, which only refit='out-of-bag' and refit='.632+' "
            f"use. Pass your own splits as cv=[(train, test), ...] with refit={refit!r}."
        )
    return count_resamples(n_resamples, resampling, default=_DEFAULT_REFITS, fewest=2)


def choose_scheme(
    refit: bool | str, cv: Any, resampling: Any, problem: Problem, size: int, seed: int
) -> RefitScheme:
    """The splits, all checked before anything is fitted."""
    cohort = problem.cohort
    # All or none: counts as weights make a fit noisier, which would handicap those that take them.
    counts_as_weights = all(map(takes_counts, problem.estimators.values()))
    if isinstance(refit, str) and refit in _BAGGED:
        return _BAGGED[refit](cohort, resampling, size, seed, counts_as_weights)
    if cv is None or isinstance(cv, Integral):
        return RandomFolds(cohort, None if cv is None else int(cv), size, seed)
    splits = read_splits(cv, problem.inputs["X"], cohort, problem.inputs["groups"], seed)
    if len(splits) > 1:
        return GivenFolds(cohort, splits, cv, problem.allows_for_time)
    if refit == "cv":
        raise ValueError(
            "refit='cv' measures the spread between folds, but cv holds one split. Pass "
            "refit=True to bootstrap its training and test rows."
        )
    return GivenSplit(cohort, *splits[0], size, seed, counts_as_weights)


def finished_folds(
    cohort: Cohort, splits: list[tuple[Array, Array]], cv: Any, allows_for_time: bool
) -> GivenFolds:
    """The scheme of a cross-validation that the user has run."""
    if len(splits) < 2:
        raise ValueError(
            "cv holds one split, but the interval comes of the spread between folds. Compare the "
            "predictions for its test rows with PairedBootstrapComparison and no cv; or pass it "
            "the estimators, with refit=True and this cv."
        )
    return GivenFolds(cohort, splits, cv, allows_for_time)
