"""The folds that a finished cross-validation had, made again from its ``cv``."""

import copy
import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import model_selection as sk

from .._cohort.cohort import Cohort
from .._cohort.outcome import Unobserved
from .._counts import Array
from .._resampling.splits import (
    is_stratified,
    is_unseeded,
    read_splits,
    require_groups,
    takes_groups,
)

Splits = list[tuple[Array, Array]]

# However many rows there are, each repeat of these tests every row once.
_PARTITIONS: tuple[type, ...] = (
    sk.KFold,
    sk.StratifiedKFold,
    sk.GroupKFold,
    sk.StratifiedGroupKFold,
)
_PARTITIONS += (sk.RepeatedKFold, sk.RepeatedStratifiedKFold)
_SHUFFLES = (sk.ShuffleSplit, sk.StratifiedShuffleSplit, sk.GroupShuffleSplit)
_ENOUGH_ROWS = 100  # for no diagnostic to find them few
_ROWS_FOR_SHARES = 10_000


def as_splitter(cv: Any, *, has_classes: bool, has_groups: bool) -> Any:
    """`cv`, with a number of folds as scikit-learn reads it."""
    if not isinstance(cv, Integral):
        return cv
    if int(cv) < 2:
        raise ValueError(f"cv must be at least 2 folds, got {cv!r}.")
    if has_groups:
        raise ValueError(
            f"To scikit-learn, cv={cv} means KFold or StratifiedKFold, which ignore groups. Pass "
            f"the splitter that was used, such as GroupKFold({cv}). If it was cv={cv}, members of "
            "a group trained each other's models: cross-validate again with whole groups."
        )
    return (sk.StratifiedKFold if has_classes else sk.KFold)(int(cv))


def require_repeatable(cv: Any, remedy: str) -> None:
    """Raise for a splitter that draws other folds at each call."""
    state = getattr(cv, "random_state", None)
    moves_on = isinstance(state, np.random.RandomState | np.random.Generator)
    if is_unseeded(cv) or (moves_on and getattr(cv, "shuffle", True)):
        seed = f"a {type(state).__name__} as its random_state" if moves_on else "random_state=None"
        raise _unrepeatable(cv, f"it shuffles with {seed}", remedy)


def _unrepeatable(cv: Any, cause: str, remedy: str) -> ValueError:
    return ValueError(
        f"This {type(cv).__name__} cannot repeat its folds: {cause}. So the folds that it gave "
        "are lost, and need not have been the same for each model. Give it a whole number as "
        f"random_state, and cross-validate again; or {remedy}."
    )


def are_same(first: Any, second: Any) -> bool:
    """Whether two lists of splits hold the same rows in each."""
    return len(first) == len(second) and all(
        np.array_equal(np.sort(a), np.sort(b))
        for splits in zip(first, second, strict=True)
        for a, b in zip(*splits, strict=True)
    )


class _Twice:
    """A splitter of the user's own, whose randomness shows only when it is asked again."""

    def __init__(self, cv: Any, remedy: str) -> None:
        self.cv, self.remedy = cv, remedy

    def split(self, *data: Any) -> Splits:
        try:
            first, second = (list(self.cv.split(*copy.deepcopy(data))) for _ in range(2))
        except Exception as error:
            raise ValueError(
                f"This {type(self.cv).__name__} could not make its folds again "
                f"({type(error).__name__}: {error}). If it reads the features, {self.remedy}."
            ) from error
        if not are_same(first, second):
            raise _unrepeatable(self.cv, "two calls gave different ones", self.remedy)
        return first


def split_again(cv: Any, X: Any, cohort: Cohort, groups: Any, remedy: str) -> Splits:
    """The checked splits of the cohort's rows."""
    require_groups(cv, groups)
    if is_stratified(cv) and isinstance(cohort.sample.outcome, Unobserved):
        raise ValueError(f"{type(cv).__name__} splits by y, but there is none here: {remedy}.")
    if hasattr(cv, "split") and not isinstance(cv, str):
        cv = cv if type(cv).__module__.startswith("sklearn.") else _Twice(cv, remedy)
    return read_splits(cv, X, cohort, groups, 0)


def without_features(n_rows: int, inputs: Any) -> pd.DataFrame:
    """An X with the index of the `inputs`. It has no columns, so that none can be misread."""
    indexes = [data.index for data in inputs if isinstance(data, pd.Series | pd.DataFrame)]
    labelled = (index for index in indexes if not isinstance(index, pd.RangeIndex))
    return pd.DataFrame(index=next(labelled, pd.RangeIndex(n_rows)))


class Sketch(NamedTuple):
    """Splits of made-up rows, which stand to each other as the real ones did."""

    splits: Splits
    is_exact: bool
    """Whether the ratio of test to training rows is the same too, and not only close."""


def sketch(cv: Any, n_scores: int) -> Sketch | None:
    """None unless `cv` is one of scikit-learn's splitters, and sets no size in rows."""
    kind, n_rows = type(cv), max(_ENOUGH_ROWS, n_scores)
    if kind in _PARTITIONS:
        n_rows = max(n_rows, cv.get_n_splits())
    elif kind in (sk.LeaveOneOut, sk.LeaveOneGroupOut):
        n_rows = n_scores
    elif kind is sk.PredefinedSplit:
        return Sketch(list(cv.split()), True)
    elif kind is sk.TimeSeriesSplit and not (cv.gap or cv.test_size or cv.max_train_size):
        n_rows = (cv.n_splits + 1) * math.ceil(_ENOUGH_ROWS / (cv.n_splits + 1))
    elif kind in _SHUFFLES and not any(
        isinstance(size, Integral) for size in (cv.test_size, cv.train_size)
    ):
        n_rows = _ROWS_FOR_SHARES
    else:
        return None
    rows = np.arange(n_rows)
    splits = copy.deepcopy(cv).split(rows, 0 * rows, rows if takes_groups(cv) else None)
    return Sketch(list(splits), kind not in (sk.TimeSeriesSplit, *_SHUFFLES))
