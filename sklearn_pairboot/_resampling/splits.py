"""Splits of the units into those that train and those that are scored."""

import copy
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._cohort.cohort import Cohort
from .._cohort.pairing import check_pairing
from .._counts import Array
from .._predict.isolation import private_copy
from .schemes import Purpose, stream

DEFAULT_FOLDS = 10


class Split(NamedTuple):
    """One resample.

    Attributes
    ----------
    train, test : ndarray
        Distinct rows.
    counts : ndarray of shape (n_views, n_test_units)
        Ways to count the test units, in ascending order of unit. Each gets a score.
    train_counts : ndarray like `train`, or None
        How often each training row was drawn, where the models get that as a weight.
    """

    train: Array
    test: Array
    counts: Array
    train_counts: Array | None = None


def deal(keys: list[Array], n_parts: int, generator: np.random.Generator) -> Array:
    """A random part for each unit, with the units that share `keys` spread evenly."""
    n_units = keys[0].size
    part = np.empty(n_units, dtype=np.intp)
    order = np.lexsort([generator.permutation(n_units), *keys])
    part[order] = generator.permutation(n_parts)[np.arange(n_units) % n_parts]
    return part


def rarest_rows(labels: Array, unit: Array) -> Array:
    """For each unit, in ascending order, its first row of the rarest label that it holds."""
    order = np.lexsort([labels, np.bincount(labels)[labels], unit])
    return order[np.unique(unit[order], return_index=True)[1]]


def takes_groups(splitter: Any) -> bool:
    """Whether a splitter says that it reads ``groups``."""
    if not hasattr(splitter, "get_metadata_routing"):
        return False
    return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))


def require_groups(splitter: Any, groups: Any) -> None:
    if takes_groups(splitter) and groups is None:
        raise ValueError(f"{type(splitter).__name__} splits by groups: pass the groups too.")


def is_stratified(splitter: Any) -> bool:
    """Whether a splitter's name says that it gives every fold the same shares of the classes."""
    return "Stratified" in type(splitter).__name__


def is_unseeded(splitter: Any) -> bool:
    """Whether a splitter would draw from NumPy's global state."""
    return getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True)


def read_splits(
    cv: Any, X: Any, cohort: Cohort, groups: Any, seed: int
) -> list[tuple[Array, Array]]:
    """The checked splits of a splitter or an iterable, without the rows that have no weight."""
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(
            f"cv must be a number of folds, a splitter or a list of (train, test); got {cv!r:.60}."
        )
    if hasattr(cv, "split"):
        if type(cv).__module__.startswith("sklearn."):  # another may do without
            require_groups(cv, groups)
        cv = copy.deepcopy(cv)
        if is_unseeded(cv):
            cv.random_state = int(stream(seed, Purpose.FOLDS).integers(2**31))
        outcome = cohort.sample.outcome
        y = outcome.stratifying_labels() if outcome.classes is None else None
        if y is None:
            y = outcome.for_fitting(np.arange(cohort.sample.n_rows))
        # scikit-learn's other splitters warn when they are given groups.
        ignores_groups = type(cv).__module__.startswith("sklearn.") and not takes_groups(cv)
        given = [X, y] if groups is None or ignores_groups else [X, y, groups]
        cv = cv.split(*private_copy(given))
    splits = [_check_split(split, number, cohort, X) for number, split in enumerate(cv)]
    if not splits:
        raise ValueError(
            "cv holds no splits. A generator is spent after one use, as by the fit of a search: "
            "make the splits again, and pass a list of them as cv."
        )
    if (weight := cohort.sample.weight) is not None:
        splits = [(train[weight[train] > 0], test[weight[test] > 0]) for train, test in splits]
        splits = [(train, test) for train, test in splits if train.size and test.size]
        if not splits:
            raise ValueError(
                "No split of cv has sample_weight or exposure on both of its sides. Split the rows "
                "that have some."
            )
    return splits


def _check_split(split: Any, number: int, cohort: Cohort, X: Any) -> tuple[Array, Array]:
    """The rows of one of the user's splits, which must keep every unit on one side."""
    subject, unit = f"Split {number} of cv", cohort.sample.unit
    if not hasattr(split, "__len__") or len(split) != 2 or np.ndim(split[0]) != 1:
        raise ValueError(
            f"{subject} is not a pair of row positions. Write one split as cv=[(train, test)]."
        )
    sides = []
    for name, side in zip(("training", "test"), split, strict=True):
        rows = np.array(side)
        if rows.dtype == bool and rows.shape == unit.shape:
            check_pairing({"X": X, f"the {name} mask of cv": side}, unit.size)
            rows = np.flatnonzero(rows)
        if rows.ndim != 1 or not rows.size or rows.dtype.kind not in "iu":
            raise ValueError(
                f"{subject} needs its {name} rows as a non-empty list of integer positions, got "
                f"shape {rows.shape} and type {rows.dtype}."
            )
        if rows.min() < 0 or rows.max() >= unit.size:
            raise ValueError(
                f"{subject} has {name} rows outside 0 to {unit.size - 1}. Pass 0-based positions, "
                "not index labels."
            )
        is_of_labels = isinstance(side, pd.Index) and isinstance(X, pd.DataFrame | pd.Series)
        if is_of_labels and side.isin(X.index).all() and not X.index[rows].isin(side).all():
            raise ValueError(
                f"{subject} gives its {name} rows as an Index, whose labels name other rows of X "
                "than they do as positions. Pass X.index.get_indexer(labels); or, if they are "
                "positions, .to_numpy()."
            )
        if np.bincount(rows.astype(np.intp)).max() > 1:
            raise ValueError(f"{subject} repeats {name} rows. List each row once.")
        sides.append(rows.astype(np.intp))
    train, test = sides
    is_trained = np.zeros(cohort.n_units, dtype=bool)
    is_trained[unit[train]] = True
    if (shared := test[is_trained[unit[test]]]).size:
        advice = "Use a number of folds, or a splitter that keeps groups whole, such as GroupKFold."
        raise ValueError(
            f"{subject} puts {np.unique(unit[shared]).size} {cohort.unit_name}(s) on both sides "
            f"(first: in row {shared[0]}), which would leak into the scores. "
            + (advice if cohort.unit_name == "group" else "Training and test rows must differ.")
        )
    return train, test
