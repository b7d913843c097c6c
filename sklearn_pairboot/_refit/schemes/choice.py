"""Which scheme the ``refit`` and ``cv`` arguments ask for. Nothing else tells schemes apart."""

from numbers import Integral
from typing import Any

import numpy as np

from ..._arguments.options import count_resamples
from ..._arguments.problem import Problem
from ..._resampling.blocks import Blocks
from ..._resampling.splits import read_splits
from .base import RefitScheme
from .cross_validation import GivenFolds, RandomFolds
from .given_split import GivenSplit
from .out_of_bag import OutOfBag
from .plus_632 import Plus632

_DEFAULT_REFITS = 200


def read_refit(refit: Any) -> bool | str:
    """False, True, "cv" or ".632+"."""
    if isinstance(refit, bool | np.bool_):
        return bool(refit)
    if isinstance(refit, str) and refit in ("cv", ".632+"):
        return refit
    raise ValueError(f"refit must be False, True, 'cv' or '.632+', got {refit!r}.")


def count_refits(refit: bool | str, cv: Any, resampling: Any, n_resamples: Any) -> int:
    """Raise for options that the scheme cannot honour; else how many resamples are asked for."""
    if refit == ".632+" and cv is not None:
        raise ValueError(
            "refit='.632+' scores the units that each bootstrap sample leaves out, so it takes no "
            "cv. Use refit='cv' for folds, or refit=True for one given split."
        )
    if isinstance(cv, Integral) and refit is True:
        raise ValueError(
            f"cv={cv} asks for folds, which is refit='cv'; refit=True takes one split."
        )
    if isinstance(cv, Integral) and int(cv) < 2:
        raise ValueError(f"cv must be at least 2 folds, got {cv!r}.")
    if isinstance(resampling, Blocks):
        raise ValueError(
            "resampling=Blocks(...) is for frozen models. To refit in time order, pass refit='cv' "
            "with cv=TimeSeriesSplit()."
        )
    if resampling is not None and (refit == "cv" or cv is not None):
        raise ValueError(
            "resampling gives bootstrap samples, which only refit=True without cv and "
            "refit='.632+' use. Pass your own splits as cv=[(train, test), ...] with refit='cv'."
        )
    return count_resamples(n_resamples, resampling, default=_DEFAULT_REFITS, fewest=2)


def choose_scheme(
    refit: bool | str, cv: Any, resampling: Any, problem: Problem, size: int, seed: int
) -> RefitScheme:
    """The splits, all checked before anything is fitted."""
    cohort = problem.cohort
    if refit == "cv" and (cv is None or isinstance(cv, Integral)):
        return RandomFolds(cohort, None if cv is None else int(cv), size, seed)
    if cv is None:
        return (Plus632 if refit == ".632+" else OutOfBag)(cohort, resampling, size, seed)
    splits = read_splits(cv, problem.inputs["X"], cohort, problem.inputs["groups"], seed)
    if refit is True:
        if len(splits) > 1:
            raise ValueError(
                f"refit=True takes one split, such as cv=[(train, test)], but cv holds "
                f"{len(splits)}. For several, pass refit='cv'."
            )
        return GivenSplit(cohort, *splits[0], size, seed)
    if len(splits) == 1:
        raise ValueError(
            "refit='cv' measures the spread between folds, but cv holds one split. Pass "
            "refit=True to bootstrap its training and test rows."
        )
    return GivenFolds(cohort, splits, cv)
