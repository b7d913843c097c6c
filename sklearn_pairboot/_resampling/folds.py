"""Cross-validation as a plan of splits."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._cohort.cohort import Cohort
from .._cohort.support import strata_fix_outcome
from .._counts import Array
from .._predict.isolation import private_copy
from .schemes import Purpose, stream
from .splits import Plan, Split, check_split, deal

DEFAULT_FOLDS = 10
_RARE = 5  # units of a class per fold, below which over 1% of random folds would lack it
_MOST_BALANCED = 63  # classes


def rarest_rows(labels: Array, unit: Array) -> Array:
    """For each unit, in ascending order, its first row of the rarest label that it holds."""
    order = np.lexsort([labels, np.bincount(labels)[labels], unit])
    return order[np.unique(unit[order], return_index=True)[1]]


def takes_groups(splitter: Any) -> bool:
    """Whether a splitter says that it reads ``groups``."""
    if not hasattr(splitter, "get_metadata_routing"):
        return False
    return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))


def is_unseeded(splitter: Any) -> bool:
    """Whether a splitter would draw from NumPy's global state."""
    return getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True)


class Folds(Plan):
    """Splits without copies.

    Attributes
    ----------
    repeats : list of range
        Runs of folds whose test rows do not overlap, and so can be pooled.
    test_ratio : float
        Test size over training size.
    freedom : int
    balanced : ndarray of shape (n_units,) or None
        Each unit's class, where the folds hold the classes' shares fixed though the study did
        not. A fold is then also scored with each class doubled, to measure what that hides.
    """

    repeats: list[range]
    test_ratio: float
    freedom: int
    description: str
    balanced: Array | None = None

    def _split(self, train: Array, test: Array) -> Split:
        units = np.unique(self.unit[test])
        counts = np.ones((1, units.size), np.uint8)
        if self.balanced is not None:
            doubled = np.arange(-1, self.balanced.max() + 1)[:, None]
            counts = counts + (self.balanced[units] == doubled)
        return Split(train, test, counts)


def _unit_classes(cohort: Cohort) -> Array | None:
    labels = cohort.sample.outcome.stratifying_labels()
    if labels is None:
        return None
    of_units = labels[rarest_rows(labels, cohort.sample.unit)]
    classes = np.unique(of_units, return_inverse=True)[1]
    return classes if 0 < classes.max() < _MOST_BALANCED else None


class RandomFolds(Folds):
    """Repeats of K-fold cross-validation of the units, balanced on strata and on rare classes."""

    def __init__(self, cohort: Cohort, n_folds: int | None, size: int, seed: int) -> None:
        super().__init__(cohort)
        classes = _unit_classes(cohort)
        rarest = cohort.n_units if classes is None else int(np.bincount(classes).min())
        if n_folds is None:
            n_folds = min(DEFAULT_FOLDS, cohort.n_units)
            is_binary = classes is not None and classes.max() == 1
            if is_binary and rarest >= _RARE and cohort.n_units > DEFAULT_FOLDS:
                n_folds = min(n_folds, rarest)  # so that every fold has an event
        elif n_folds > cohort.n_units:
            raise ValueError(
                f"cv={n_folds} folds cannot be made of {cohort.n_units} {cohort.unit_name}s "
                f"(n_samples={self.unit.size}). Lower cv, or leave it out."
            )
        self.n_folds, self.seed, self.keys = n_folds, seed, [cohort.stratum]
        self.description = f"{n_folds}-fold cross-validation"
        if n_folds == cohort.n_units:
            size = n_folds  # a repeat would make the same splits, and look like more evidence
            self.description = f"leave-one-{cohort.unit_name}-out cross-validation"
        elif classes is not None and rarest < _RARE * n_folds:
            self.keys.append(classes)
            self.balanced = None if strata_fix_outcome(cohort) else classes
        self.size = size
        self.repeats = [range(j, min(j + n_folds, size)) for j in range(0, size, n_folds)]
        self.test_ratio, self.freedom = 1 / (n_folds - 1), min(n_folds, size) - 1

    def __iter__(self) -> Iterator[Split]:
        for number, repeat in enumerate(self.repeats):
            fold = deal(self.keys, self.n_folds, stream(self.seed, Purpose.FOLDS, number))[
                self.unit
            ]
            for k in range(len(repeat)):
                yield self._split(np.flatnonzero(fold != k), np.flatnonzero(fold == k))


class GivenFolds(Folds):
    """The splits of the user's own splitter."""

    def __init__(self, cohort: Cohort, splits: list[tuple[Array, Array]], cv: Any) -> None:
        super().__init__(cohort)
        self.splits, self.size = splits, len(splits)
        kind = type(cv).__name__ if hasattr(cv, "split") else "the given splits"
        self.description = f"cross-validation by {kind}"
        if "Stratified" in kind and not strata_fix_outcome(cohort):
            self.balanced = _unit_classes(cohort)
        self.tested = np.zeros(self.unit.size, dtype=bool)
        starts, in_repeat = [0], np.zeros(cohort.n_units, dtype=bool)
        for number, (_, test) in enumerate(splits):
            if in_repeat[self.unit[test]].any():
                starts.append(number)
                in_repeat[:] = False
            in_repeat[self.unit[test]] = self.tested[test] = True
        self.repeats = list(map(range, starts, [*starts[1:], self.size]))
        n_train, n_test = np.sum([[train.size, test.size] for train, test in splits], axis=0)
        self.test_ratio = float(n_test / n_train)
        first = self.repeats[0]
        is_partition = sum(splits[j][1].size for j in first) == self.unit.size
        # Overlapping test sets are no more independent for being many.
        n_independent = len(first) if is_partition else max(len(first), DEFAULT_FOLDS)
        self.freedom = min(n_independent, self.size) - 1

    def __iter__(self) -> Iterator[Split]:
        return (self._split(train, test) for train, test in self.splits)


def read_splits(
    cv: Any, X: Any, cohort: Cohort, groups: Any, seed: int
) -> list[tuple[Array, Array]]:
    """The checked splits of a splitter or an iterable."""
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(
            f"cv must be a number of folds, a splitter or a list of (train, test); got {cv!r:.60}."
        )
    if hasattr(cv, "split"):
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
    splits = [check_split(split, number, cohort, X) for number, split in enumerate(cv)]
    if not splits:
        raise ValueError("cv holds no splits. A generator is spent after one use: pass a list.")
    return splits
