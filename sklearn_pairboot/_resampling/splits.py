"""The bootstrap schemes that refit: which rows train, and which are scored."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._cohort.cohort import Cohort
from .._cohort.pairing import check_pairing
from .._counts import Array, rows_from_counts
from .schemes import Bootstrap, Purpose, Scheme, stream

_PARTS = 30


class Split(NamedTuple):
    """One resample.

    Attributes
    ----------
    train : ndarray
        Rows, with their copies.
    test : ndarray
        Distinct rows.
    counts : ndarray of shape (n_views, n_test_units)
        Ways to count the test units, in ascending order of unit. Each gets a score.
    """

    train: Array
    test: Array
    counts: Array


class Plan(ABC):
    """`size` splits of a cohort. Iterating again gives the same ones."""

    size: int

    def __init__(self, cohort: Cohort) -> None:
        self.unit = cohort.sample.unit
        self.tested = np.ones(self.unit.size, dtype=bool)
        """The rows that can be scored."""

    @abstractmethod
    def __iter__(self) -> Iterator[Split]: ...

    def indices(self) -> Iterator[tuple[Array, Array]]:
        """The (train, test) rows behind each replicate."""
        return ((split.train, split.test) for split in self)


def deal(keys: list[Array], n_parts: int, generator: np.random.Generator) -> Array:
    """A random part for each unit, with the units that share `keys` spread evenly."""
    n_units = keys[0].size
    part = np.empty(n_units, dtype=np.intp)
    order = np.lexsort([generator.permutation(n_units), *keys])
    part[order] = generator.permutation(n_parts)[np.arange(n_units) % n_parts]
    return part


class OutOfBag(Plan):
    """Fit on a bootstrap sample, and score the units left out.

    They are scored as they are, then without each of some fixed parts of the cohort.
    """

    def __init__(self, cohort: Cohort, scheme: Scheme, seed: int) -> None:
        super().__init__(cohort)
        self.scheme, self.size = scheme, scheme.size
        self.n_parts = min(cohort.n_units, _PARTS)
        self.part = deal([cohort.stratum], self.n_parts, stream(seed, Purpose.OUT_OF_BAG_PARTS))

    def __iter__(self) -> Iterator[Split]:
        deleted = np.arange(-1, self.n_parts)[:, None]
        for counts in self.scheme:
            of_rows = counts[self.unit]
            views = (self.part[counts == 0] != deleted).view(np.uint8)
            yield Split(rows_from_counts(of_rows), np.flatnonzero(of_rows == 0), views)


class GivenSplit(Plan):
    """Training and test units, each bootstrapped.

    The test rows are scored as drawn, then as they are.
    """

    def __init__(self, cohort: Cohort, train: Array, test: Array, size: int, seed: int) -> None:
        super().__init__(cohort)
        self.train, self.test, self.size = train, test, size
        self.tested = np.isin(np.arange(self.unit.size), test)
        self.train_units, self.test_units = (np.unique(self.unit[rows]) for rows in (train, test))
        for name, units in {"training": self.train_units, "test": self.test_units}.items():
            if units.size < 2:
                raise ValueError(
                    f"The split in cv has one {name} {cohort.unit_name}, which cannot be "
                    "resampled. Put more on that side."
                )
        side = np.zeros(cohort.n_units, dtype=np.intp)
        side[self.train_units], side[self.test_units] = 1, 2
        stratum = np.unique(3 * cohort.stratum.astype(np.intp) + side, return_inverse=True)[1]
        self.scheme = Bootstrap(stratum, size, seed)

    def original(self) -> Split:
        """The split as it was given."""
        return Split(self.train, self.test, np.ones((1, self.test_units.size), np.uint8))

    def test_counts(self) -> Iterator[Array]:
        """The test units' counts, a batch of resamples at a time."""
        for index in range(self.scheme.n_batches):
            batch = self.scheme.batch(index)
            yield np.array([batch.counts(b)[self.test_units] for b in range(batch.size)])

    def __iter__(self) -> Iterator[Split]:
        for counts in self.scheme:
            drawn = counts[self.test_units]
            train = np.repeat(self.train, counts[self.unit[self.train]])
            yield Split(train, self.test, np.array([drawn, np.ones_like(drawn)]))

    def indices(self) -> Iterator[tuple[Array, Array]]:
        position = np.searchsorted(self.test_units, self.unit[self.test])
        return ((s.train, np.repeat(self.test, s.counts[0, position])) for s in self)


def check_split(split: Any, number: int, cohort: Cohort, X: Any) -> tuple[Array, Array]:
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
