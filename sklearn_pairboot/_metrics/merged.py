"""Replicates of a scorer that would take the copies of a unit for one unit."""

from collections.abc import Callable

import numpy as np

from .._counts import Array, Batch
from .probes import is_same

ScoreRows = Callable[[Array], tuple[Array, Exception | str | None]]
"""Each model's score on some rows, and why any is NaN."""

_MOST_UNITS = 20_000  # a call for each then costs about as much as one for each resample


class UnitValues:
    """The mean or total of one score per unit, each counted as often as it is drawn."""

    def __init__(self, values: Array, units: Array, observed: Array, is_total: bool) -> None:
        self.is_scored = np.isfinite(values)
        self.values = np.where(self.is_scored, values, 0.0)
        self.units, self.observed, self.is_total = units, observed, is_total
        self.of_all = self._combined(np.ones(units.size))

    @classmethod
    def of(cls, score: ScoreRows, unit: Array, is_total: bool) -> "UnitValues | None":
        """None where the units' own scores do not give the scorer's, as in a weighted mean."""
        order = np.argsort(unit, kind="stable")
        units, starts = np.unique(unit[order], return_index=True)
        if units.size > _MOST_UNITS:
            return None
        values = np.array([score(rows)[0] for rows in np.split(order, starts[1:])]).T
        found = cls(values, units, score(np.arange(unit.size))[0], is_total)
        return found if is_same(found.of_all, found.observed) else None

    def _combined(self, counts: Array) -> Array:
        total = (self.values * counts).sum(axis=1)
        return total if self.is_total else total / (self.is_scored * counts).sum(axis=1)

    def __call__(self, batch: Batch) -> Array:
        scores = np.full((len(self.values), batch.size), np.nan)
        for position in range(batch.size):
            counts = batch.counts(position)[self.units]
            if counts.any():
                combined = self._combined(counts > 0 if batch.is_jackknife else counts)
                scores[:, position] = self.observed + (combined - self.of_all)
            if np.isnan(scores[:, position]).any():
                batch.failures[position] = "no rows" if not counts.any() else "no unit has a score"
        return scores


class Subsampled:
    """Scores the units drawn once each, and stretches the result to the spread of their counts.

    A share q of the units strays from the whole with a variance of (1 - q) / q, where counts c
    have var(c) / mean(c)^2. That is 1 in a bootstrap; for counts of 0 and 1, the two are equal.
    """

    def __init__(self, score: ScoreRows, unit: Array, is_total: bool) -> None:
        self.score, self.unit, self.is_total = score, unit, is_total
        self.units = np.unique(unit)
        self.observed = score(np.arange(unit.size))[0]

    def __call__(self, batch: Batch) -> Array:
        scores = np.empty((self.observed.size, batch.size))
        for position in range(batch.size):
            counts = batch.counts(position)
            scores[:, position], failure = self._replicate(
                np.minimum(counts, 1) if batch.is_jackknife else counts
            )
            if failure is not None:
                batch.failures[position] = failure
        return scores

    def _replicate(self, counts: Array) -> tuple[Array, Exception | str | None]:
        own = counts[self.units]
        if own.max() <= 1:
            return self.score(np.flatnonzero(counts[self.unit]))
        size = own.mean() if self.is_total else 1.0
        # Where no unit is left out, it is those counted more often that move the score.
        share = np.mean(own > own.min())
        if not share:
            return size * self.observed, None
        scores, failure = self.score(np.flatnonzero(counts[self.unit] > own.min()))
        distance = (scores / share if self.is_total else scores) - self.observed
        stretch = own.std() / own.mean() * np.sqrt(share / (1 - share))
        return size * (self.observed + stretch * distance), failure
