"""What a few trial calls tell of a user's scorer: how it treats copies, order and its arguments.

A resample is only a resample if the scorer counts two copies of a unit as two units, and if all
that it knows of a row travels with the row. Neither can be read from its code.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from .._counts import Array, rows_from_counts

Merging = Literal["mean", "total", "other"]
"""How a scorer combines the units, if it takes the copies of one for a single unit."""

_NOISE = 1e-6  # relative; scorers often work in single precision
_CLEARLY = 50  # how much better units must add up than their copies do
_UNIONS = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]])
_DOUBLINGS = np.array([[2, 2, 2], [2, 1, 1]])
_OF_TWO = np.array([[2, 0], [0, 1], [2, 1], [1, 0], [0, 2], [1, 2]])
_N_DRAWS = 16
_FEWEST_GROUPS = 10  # fewer are strata, such as regions, within which rows may be drawn
_SMALL_GROUP = 100  # rows; in a larger one, copies may do no more than shift a rounding
_MOST_COLUMNS = 10
_N_SPLITS = 7  # that must all agree, since a coarse score may do so once by chance
_N_PAIRS = 24


def is_same(first: Array, second: Array) -> bool:
    """Whether scores are defined, and differ by rounding at most."""
    return bool((np.abs(first - second) <= _NOISE * np.abs(second)).all())


def is_defined(scores: Array) -> bool:
    return bool(np.isfinite(scores).all())


class SeenColumn(NamedTuple):
    """Values that a scorer sees, one for each row."""

    name: str
    values: Array
    score: Callable[[Array, Array], Array]
    """The scores of some rows, when they hold the values of as many other rows."""


class Probe:
    """Trials of `score`, which gives each model's score on some rows, or NaN.

    They are the same in every run, so that they decide alike whatever the seed.
    """

    def __init__(
        self,
        score: Callable[[Array], Array],
        columns: Callable[[], list[SeenColumn]],
        unit: Array,
        in_blocks: bool,
    ) -> None:
        self.score, self.columns, self.in_blocks = score, columns, in_blocks
        self.unit = np.unique(unit, return_inverse=True)[1]
        self.n_units = int(self.unit.max()) + 1
        self.rows = np.arange(unit.size)
        self.generator = np.random.default_rng(0)

    @cached_property
    def observed(self) -> Array:
        return self.score(self.rows)

    @cached_property
    def doubled(self) -> Array:
        return self.score(self.rows.repeat(2))

    def _counted(self, counts: Array, unit: Array) -> Array:
        return self.score(rows_from_counts(counts[unit]))

    def reads_by_position(self, n_cohort: int) -> bool:
        """Whether the scorer pairs its rows with an array of `n_cohort` values that stays put.

        Order would not tell, since ties and series make a score depend on it too. Length does:
        such a scorer takes `n_cohort` rows, and fails on more or ignores them.
        """
        if is_same(self.doubled, self.observed):
            return False
        if self._needs_every_row():
            return True
        fitting = np.sort(np.resize(self.rows, n_cohort))
        # With a copy among them, so that a scorer that only fails on copies fails here too.
        fitting[-1] = fitting[-2]
        if not is_defined(self.score(self.rows.repeat(2 * -(-n_cohort // self.rows.size)))):
            return is_defined(self.score(fitting)) and not is_defined(self.score(fitting.repeat(2)))
        n_moved, kept = 0, n_cohort - -(-n_cohort // 10)
        for _ in range(8):
            rows = self.generator.choice(self.rows, 3 * n_cohort)
            score = self.score(rows[:n_cohort])
            if not is_same(self.score(rows), score):
                return False
            ending_otherwise = np.concatenate([rows[:kept], rows[kept - n_cohort :]])
            n_moved += not is_same(self.score(ending_otherwise), score)
        return n_moved > 5

    def _needs_every_row(self) -> bool:
        """As when rows are reshaped into queries of one length, which are not the units."""
        if self.n_units < _FEWEST_GROUPS or not is_defined(self.observed):
            return False
        units = self.generator.choice(self.n_units, 3, replace=False)
        return not any(is_defined(self.score(self.rows[self.unit != unit])) for unit in units)

    @cached_property
    def merging(self) -> Merging | None:
        """None if copies count as units, or if leaving them out would not help."""
        if found := self._adds_up(self.unit):
            return found
        if self.n_units < self.rows.size and self._reads_ids():
            return "other"
        if self._counts_copies:
            return None
        copied, distinct = self._draws
        if not is_defined(distinct):
            return None
        if self._ignores_copies:
            # A maximum or a range does so too, but fewer units can only move it one way.
            is_two_sided = (distinct > self.observed).any(0) & (distinct < self.observed).any(0)
            return "other" if is_two_sided.any() else None
        # The estimate of a random scorer can be far from its resamples by chance.
        shift = copied - distinct
        is_shifted = (np.abs(shift.mean(axis=0)) > 1.5 * shift.std(axis=0)).any()
        is_distorted = np.isnan(copied).all() or (is_shifted and self._is_biased(copied, 3))
        if is_distorted and not self._is_biased(distinct, 1):
            return "other"
        is_apart = not self._is_biased(distinct, 2) and self._meets_halfway(self.unit)
        return "other" if is_apart else None

    @cached_property
    def _groupings(self) -> list[tuple[SeenColumn, Array]]:
        """The columns in which values repeat, each with their codes; the likeliest ids first."""
        found = []
        for column in self.columns():
            with suppress(TypeError):  # lists are no ids
                codes = pd.factorize(column.values, use_na_sentinel=False)[0]
                found += [(column, codes)] * bool(codes.max() + 1 < codes.size)
        # Ids mostly come in runs, which features do not, and are seldom fractions.
        return sorted(
            found, key=lambda c: (np.count_nonzero(np.diff(c[1])), c[0].values.dtype.kind == "f")
        )

    def _reads_ids(self) -> bool:
        """Whether copies of a unit score otherwise under its own id than under a spare one.

        Which spare ones must not matter, or the column is more to the scorer than an id.
        """
        ids = [column for column, codes in self._groupings if _is_same_split(codes, self.unit)]
        first_row = np.unique(self.unit, return_index=True)[1]
        generator, n_copies = np.random.default_rng(1), self.n_units // 3
        for _ in range(3 if ids and n_copies else 0):
            apart = generator.permutation(self.n_units)
            merged = np.concatenate([apart[:-n_copies], apart[:n_copies]])
            parts = [np.flatnonzero(np.isin(self.unit, u)) for u in np.split(merged, [-n_copies])]
            rows, spare = np.concatenate(parts), np.empty(self.n_units, np.intp)
            spare[apart[:n_copies]] = apart[-n_copies:]
            own = np.concatenate([self.unit[parts[0]], spare[self.unit[parts[1]]]])
            for column in ids[:_MOST_COLUMNS]:
                score = column.score(rows, first_row[own])
                if not is_same(self.score(rows), score) and all(
                    is_same(column.score(rows, generator.permutation(first_row)[own]), score)
                    for _ in range(3)
                ):
                    return True
        return False

    def merged_column(self) -> str | None:
        """The name of a column whose groups the scorer merges, though they are not the units."""
        if self._counts_copies:
            return None
        copied, distinct = self._draws
        is_distorted = self._ignores_copies or not is_defined(copied) or self._is_biased(copied, 1)
        is_distorted |= (np.abs(self.doubled - self.observed) > distinct.std(axis=0)).any()
        fewest = max(_FEWEST_GROUPS, 0 if is_distorted else self.rows.size // _SMALL_GROUP)
        others = [
            (column.name, codes)
            for column, codes in self._groupings
            if codes.max() + 1 >= fewest and not _is_same_split(codes, self.unit)
        ]
        for name, codes in others[:_MOST_COLUMNS]:
            if self._adds_up(codes) or (self.merging is None and self._meets_halfway(codes)):
                return name
        return None

    def _meets_halfway(self, unit: Array) -> bool:
        """Whether any two units score halfway between their own scores, even with one doubled.

        This shows a median too, and a mean that is rounded or that breaks ties at random.
        """
        n_units, n_confirmed, n_missed = int(unit.max()) + 1, 0, 0
        for _ in range(8 * _N_PAIRS if 2 < n_units < unit.size else 0):
            pair = self.generator.choice(n_units, 2, replace=False)
            rows = np.flatnonzero(np.isin(unit, pair))
            side = (unit[rows] == pair[1]).astype(np.intp)
            samples = [rows.repeat(counts[side]) for counts in _OF_TWO]
            scores = np.array(list(map(self.score, samples)))
            gap = np.abs(scores[0:6:3] - scores[1:6:3])
            if not is_defined(scores) or not (gap > _NOISE * np.abs(scores).max()).all(0).any():
                continue
            error = np.abs((scores[0:6:3] + scores[1:6:3]) / 2 - scores[2:6:3])
            if (error <= 0.05 * gap + _NOISE * np.abs(scores).max()).all():
                n_confirmed += 1
            elif not self._is_random or all(
                is_same(np.array(list(map(self.score, samples))), scores) for _ in range(40)
            ):
                return False
            elif (n_missed := n_missed + 1) > 4 * (n_confirmed + 1):
                return False  # random ties excuse some misses, but not all
            if n_confirmed == _N_PAIRS:
                break
        return n_confirmed >= _N_PAIRS // 4  # where most units score alike, few pairs can tell

    def _adds_up(self, unit: Array) -> Merging | None:
        """Whether the score is a mean or a total over `unit`, in which copies do not count.

        The scores of three parts fix those of their unions, which no top-k statistic obeys.
        """
        n_units, n_confirmed = int(unit.max()) + 1, 0
        for _ in range(3 * _N_SPLITS if n_units > 2 else 0):
            part = (self.generator.permutation(n_units) % 3)[unit]
            parts = np.array([self._counted(counts, part) for counts in np.eye(3, dtype=int)])
            if not is_defined(parts):
                continue
            unions = np.array([*(self._counted(c, part) for c in _UNIONS[:-1]), self.observed])
            copies = np.array([self.doubled, self._counted(_DOUBLINGS[1], part)])
            if not is_defined(unions):
                return None
            if is_same(np.vstack([parts[0], copies]), self.observed):
                continue  # nothing to tell the rules apart
            copies = np.where(np.isnan(copies), unions[-1] + np.ptp(parts, axis=0), copies)
            found = _combination(parts, unions, copies)
            n_confirmed += 1
            if found is None or n_confirmed == _N_SPLITS:
                return found
        return None

    def _drawn(self) -> Iterator[Array]:
        length = int(np.sqrt(self.n_units)) if self.in_blocks else 1
        while True:
            starts = self.generator.integers(self.n_units, size=self.n_units // length)
            drawn = (starts[:, None] + np.arange(length)) % self.n_units
            yield np.bincount(drawn.ravel(), minlength=self.n_units)

    def _with_and_without_copies(self, n_draws: int) -> Array:
        pairs = [
            [self._counted(counts, self.unit), self._counted(np.minimum(counts, 1), self.unit)]
            for counts, _ in zip(self._drawn(), range(n_draws), strict=False)
        ]
        return np.array(pairs).swapaxes(0, 1)

    @cached_property
    def _draws(self) -> Array:
        return self._with_and_without_copies(_N_DRAWS)

    @cached_property
    def _counts_copies(self) -> bool:
        """Whether the score is plainly one of weighted rows, or a total of them."""
        if is_same(self.doubled, self.observed):
            return not is_same(*self._with_and_without_copies(2))
        return is_same(self.doubled, 2 * self.observed)

    @cached_property
    def _is_random(self) -> bool:
        return not all(is_same(self.score(self.rows), self.observed) for _ in range(3))

    @cached_property
    def _ignores_copies(self) -> bool:
        return is_same(*self._draws)

    def _is_biased(self, scores: Array, n_errors: float) -> bool:
        bias = np.abs(scores.mean(axis=0) - self.observed)
        return bool((bias > n_errors * scores.std(axis=0) + _NOISE * np.abs(self.observed)).any())


def _is_same_split(first: Array, second: Array) -> bool:
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


def _combination(parts: Array, unions: Array, copies: Array) -> Merging | None:
    """The rule that gives the scores of `unions` from those of `parts`, but not of `copies`."""
    noise = _NOISE * np.abs(parts).max() / 10
    if np.abs(_DOUBLINGS @ parts - copies).max() > _CLEARLY * (
        np.abs(_UNIONS @ parts - unions).max() + noise
    ):
        return "total"
    of_unions, of_copies = noise, 0.0
    for part, union, copy in zip(parts.T, unions.T, copies.T, strict=True):
        # A mean may weigh its units, or skip some: find positive weights that fit the unions.
        gaps = _UNIONS * (part - union[:, None])
        scaled = gaps / (np.abs(gaps).max() or 1)
        weights = 1 + nnls(scaled, -scaled.sum(axis=1), maxiter=1000)[0]
        of_unions = max(of_unions, np.abs(gaps @ weights).max())
        means = (_DOUBLINGS * weights) @ part / (_DOUBLINGS @ weights)
        of_copies = max(of_copies, np.abs(means - copy).max())
    return "mean" if of_copies > _CLEARLY * of_unions else None
