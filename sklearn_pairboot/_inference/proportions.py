"""Exact limits for proportions, since resamples cannot show an event that never happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv

from .._counts import Array, calm_error
from .allowances import Allowance, Lengthened, Part, Widened
from .layout import ROUNDING, Columns, Measure
from .rules import Alpha, Rule, standard_deviation

_LARGEST_SIZE = 1e9
_FEW_HITS = 10


def is_sparse(value: Array, trials: Array) -> Array:
    """Where a proportion of so many `trials` has only a handful of hits or misses."""
    return np.minimum(value, 1 - value) * trials < _FEW_HITS - 1e-6


def implied_size(value: Array, std_error: Array, units: Array) -> Array:
    """The sample size that a proportion's `std_error` implies.

    That is never less than `units`, which stands in for it at 0 and 1.
    """
    implied = np.fmin(value * (1 - value) / std_error**2, _LARGEST_SIZE)
    return np.where((value <= 0) | (value >= 1) | (units < 2), units, np.fmax(implied, units))


def exact_limits(value: Array, size: Array, alpha: Alpha) -> tuple[Array, Array]:
    """Clopper and Pearson's."""
    hits, misses = value * size, (1 - value) * size
    low = np.where(value > 0, betaincinv(hits, misses + 1, alpha / 2), 0)
    return low, np.where(value < 1, betaincinv(hits + 1, misses, 1 - alpha / 2), 1)


def unseen_share(units: Array, alpha: Alpha) -> Array:
    """The largest share of cases that may be of a kind that none of `units` is."""
    return -np.expm1(np.log(alpha / 2) / units)


@dataclass
class ExactLimits(Allowance):
    """For scores that count trials, where few of them move the result, or none.

    Attributes
    ----------
    units, rows, extent, is_proportion, odds, is_even : ndarray
        Of shape (n_segments, n_measures, n_models): the fields of each score's `Trials`, as
        floats; NaN where it counts none.
    twin : ndarray of shape (n_segments, n_models)
        Equal for models with the same predictions, which cannot come to differ.
    at_stake : ndarray like `units`, or None
        Of a ranking whose events all look alike: what it would lose if they were like other rows.
    """

    units: Array
    rows: Array
    extent: Array
    is_proportion: Array
    odds: Array
    is_even: Array
    twin: Array
    at_stake: Array | None = None
    part = Part.EXACT

    @classmethod
    def of(cls, trials: Array, twin: Array) -> Self:
        """From the fields of `Trials` along a last axis."""
        units, rows, extent, is_proportion, _, odds, is_even = np.moveaxis(trials, -1, 0)
        return cls(units, rows, extent, is_proportion, odds, is_even, twin)

    @np.errstate(all="ignore")
    def summed(self, measures: Sequence[Measure]) -> Self:
        """Fill in the aggregates of net benefits, all of which one row may move together."""
        for m, measure in enumerate(measures):
            parts, weights = list(measure.parts), np.array([*measure.parts.values()])[:, None]
            if not parts or np.isnan(odds := self.odds[:, parts]).all():
                continue
            moves = weights * self.extent[:, parts] * np.minimum([1 / odds, odds], 1)
            moves[1] *= -1
            gain, loss = moves.max(axis=0).sum(axis=1), -moves.min(axis=0).sum(axis=1)
            self.extent[:, m], self.odds[:, m] = np.maximum(gain, loss), loss / gain
            for counts in (self.units, self.rows):
                counts[:, m] = np.where(np.isnan(gain), np.nan, counts[:, parts].min(axis=1))
        return self

    @np.errstate(all="ignore")
    def with_rankings(self, skill: Array, replicates: Array) -> Self:
        """Find the rankings whose replicates vary far less than one misplaced event moves them.

        `skill` is each score less that of chance, by segment, metric and model.
        """
        own, self.at_stake = slice(skill.shape[1]), np.zeros(self.units.shape)
        units, sign = self.units[:, own], np.sign(self.extent[:, own])
        rows = self.rows[:, own]
        for s in np.flatnonzero((~np.isfinite(rows) & (units > 0)).any(axis=(1, 2))):
            error = np.where(np.isinf(rows[s]), 0, standard_deviation(replicates[:, s]))
            is_calm = ~np.isfinite(rows[s]) & (error < calm_error(sign[s] * skill[s], units[s]))
            self.at_stake[s, own] = np.where(is_calm, skill[s], 0)
        return self

    def rule(self, columns: Columns, so_far: Widened) -> Rule | None:
        if columns.is_percentage:
            return None
        base, value = so_far.base, so_far.estimate
        sides = [side for side in (columns.model, columns.reference) if side is not None]
        at = columns.segment, columns.measure, np.array(sides)
        units, rows, extent = self.units[at].min(axis=0), self.rows[at].min(axis=0), self.extent[at]
        size, is_proportion = np.abs(extent).max(axis=0), self.is_proportion[at][0] == 1
        is_flat = base.std_error <= ROUNDING * size
        has_stakes = self.at_stake is not None and self.at_stake.any()
        if np.isnan(rows).all() and not (has_stakes or is_flat.any()):
            return None
        applies = (base.std_error * rows / size) ** 2 < _FEW_HITS
        twin = self.twin[columns.segment, at[2]]
        may_differ = columns.reference is None or twin[0] != twin[1]
        if columns.reference is None:
            to_bound = np.minimum(value - columns.low, columns.high - value)
            applies = np.where(is_flat, to_bound <= ROUNDING * size, applies)
            applies = np.where(is_proportion, is_sparse(value / extent[0], rows), applies)
            span = columns.high - columns.low
            place = (value - columns.low) / span
            rooms = place, 1 - place
            # A net benefit of no rows is flat, and yet far from its bounds.
            odds = self.odds[at][0]
            applies |= is_flat & ~np.isnan(odds)
            down, up = np.where(np.isnan(odds), rooms, np.minimum([odds, 1 / odds], 1))
            rooms = down, up
        else:
            # What one trial does to an agreement depends on how many rows each model flags.
            is_alike = (self.is_proportion[at] == 0).all(axis=0) & np.isnan(self.odds[at]).all(
                axis=0
            )
            is_alike = (is_alike & (extent[0] * extent[1] > 0)) | (extent[0] == extent[1])
            applies |= is_flat & (value != 0)
            applies &= is_alike & may_differ
            span = np.where(is_proportion, size, columns.high)
            place = value / span
            rooms, is_proportion = (1 + place, 1 - place), np.zeros_like(is_proportion)
        # Where rows differ at all, the resamples show how they cluster. Where none does, any class
        # may hold the unseen ones.
        parts = np.where(is_flat & ~is_proportion, span / size, 1)
        trials = np.where(is_flat, units * parts, rows)
        applies &= trials * units > 0
        moves = size * parts * np.array(rooms)
        if self.at_stake is not None:
            stakes = self.at_stake[at] * np.array([[1], [-1]])[: len(sides)]
            is_calm = stakes.any(axis=0) & may_differ & ~applies
            lost = np.array([np.fmax(stakes, 0).sum(axis=0), np.fmax(-stakes, 0).sum(axis=0)])
            moves, trials = np.where(is_calm, lost, moves), np.where(is_calm, units, trials)
            applies |= is_calm
        if not applies.any():
            return None

        def reach(alpha: Alpha) -> tuple[Array, Array]:
            down, up = unseen_share(trials, alpha) * moves
            return down, up

        return _Exact(
            Lengthened(base, applies, reach),
            np.where(is_proportion, units, np.nan),
            extent[0],
            self.is_even[at][0] == 1,
        )


class _Exact(Lengthened):
    """Clopper and Pearson's limits, on the scale of `extent`, wherever `units` are given.

    They are exact only for even trials. Elsewhere they may widen the interval, but not narrow it.
    """

    def __init__(self, other: Lengthened, units: Array, extent: Array, is_even: Array) -> None:
        super().__init__(other.base, ~np.isnan(other.estimate), other.reach)
        self.units, self.extent, self.replaces = units, extent, is_even | np.isnan(units)

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        if np.isnan(self.units).all():
            return super().interval(alpha)
        share = np.clip(self.estimate / self.extent, 0, 1)
        exact = np.sort(np.multiply(exact_limits(share, self.units, alpha), self.extent), axis=0)
        low, high = np.where(np.isnan(self.units), super().interval(alpha), exact)
        return low, high
