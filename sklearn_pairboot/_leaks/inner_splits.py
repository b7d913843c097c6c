"""An estimator's own splitter, run on units and expanded to rows."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold, StratifiedShuffleSplit
from sklearn.utils.multiclass import type_of_target

from .._cohort.containers import as_array, named_columns
from .._cohort.groups import read_groups
from .._cohort.pairing import check_pairing, count_rows
from .._counts import Array
from .._predict.rows import take_rows
from .._resampling.splits import rarest_rows, takes_groups
from .tracing import Splits, TracedRows, joined

_DEFAULT_FOLDS = 5


class Listed(list[tuple[Array, Array]]):
    """Splits that also answer as a splitter, for estimators that do not call ``check_cv``."""

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[Any]:
        return iter(self)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self)


class RepeatsFolds:
    """An estimator to which a number of folds means repeated cross-validation."""

    cv: Any

    def _repeated_folds(self) -> tuple[int, int] | None:
        """Folds per repeat and in all, for a guard to make them; None if it has a splitter."""
        raise NotImplementedError


class CutsByGroups:
    """An estimator that holds rows out from its `model`, by the ``groups`` that its fit gets."""

    model: Any

    def _check_options(self) -> None:
        """Raise for parameters with which no fit can succeed."""
        raise NotImplementedError


def read_units(groups: Any, X: Any) -> Array:
    """Each row's unit, from the ``groups`` that were given to such an estimator."""
    n_rows = count_rows(X, "X")
    columns = [] if groups is None else [c for _, c in named_columns(groups, "groups", n_rows)]
    for column in columns:
        check_pairing({"X": X, "groups": column}, n_rows)
    grouping = read_groups(columns, n_rows)
    if grouping.crossed is not None:
        raise ValueError(
            "groups holds two columns that cross, so no cut can keep the groups of both whole. "
            "Pass the one whose new members the model will meet."
        )
    return grouping.unit


def _class_codes(y: Any) -> Array | None:
    if y is None or (values := as_array(y, "y")).dtype.names or values.size != len(values):
        return None
    is_classes = type_of_target(values) in ("binary", "multiclass")
    return pd.factorize(values.ravel())[0] if is_classes else None


def split_units(
    cv: Any,
    X: Any,
    y: Any,
    rows: TracedRows,
    *,
    classifies: bool,
    groups: Any = None,
    seed: Any = None,
) -> Splits:
    """The splits of `cv`, with no unit of `rows` on both sides.

    `groups` are those that the user gave to this splitter. A number of folds is shuffled only
    with a `seed`, and a share is a test size.
    """
    unit = rows.unit
    classes = _class_codes(y) if classifies or "Stratified" in type(cv).__name__ else None
    # A splitter from outside scikit-learn may read groups without saying so.
    is_outside = hasattr(cv, "split") and not type(cv).__module__.startswith("sklearn.")
    if groups is not None and (takes_groups(cv) or is_outside):
        groups = as_array(groups, "groups")
        coarser = joined([unit, pd.factorize(groups)[0]])
        if takes_groups(cv) and coarser.max() + 1 != pd.unique(groups).size:
            groups = coarser
    else:
        groups = unit if takes_groups(cv) else None
    unit = np.unique(unit, return_inverse=True)[1]
    # A group is stratified by its rarest class, so that events reach every fold.
    first = rarest_rows(np.zeros_like(unit) if classes is None else classes, unit)
    if cv is None or isinstance(cv, Integral):
        most = first.size if classes is None else np.bincount(classes[first]).max()
        n_folds = max(min(_DEFAULT_FOLDS if cv is None else int(cv), most), 2)
        kind = KFold if classes is None else StratifiedKFold
        cv = kind(n_folds, shuffle=seed is not None, random_state=seed)
    elif isinstance(cv, float):
        cv = StratifiedShuffleSplit(1, test_size=cv, random_state=seed)
    arguments = [take_rows(X, first), None if y is None else take_rows(y, first)]
    of_units = list(cv.split(*arguments, *([] if groups is None else [groups[first]])))
    is_forward = len(of_units) > 1 and all(train.max() < test.min() for train, test in of_units)
    splits, order = [], np.arange(unit.size) if rows.position is None else rows.position
    for sides in of_units:
        train, test = (np.flatnonzero(np.isin(unit, side)) for side in sides)
        if is_forward:
            # A group that began earlier may run on for longer.
            train = train[order[train] < order[test].min()]
        splits.append((train, test))
    return splits


def repeat_folds(
    n_folds: int, size: int, X: Any, y: Any, rows: TracedRows, *, classifies: bool, seed: int
) -> Splits:
    """`size` folds of repeated cross-validation; fewer if each unit is left out on its own."""
    splits: Splits = []
    generator, n_units = np.random.default_rng(seed), np.unique(rows.unit).size
    while len(splits) < size:
        own = int(generator.integers(2**31))
        repeat = split_units(n_folds, X, y, rows, classifies=classifies, seed=own)
        if len(repeat) == n_units:
            return repeat
        splits += repeat
    return splits[:size]
