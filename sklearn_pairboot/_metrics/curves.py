"""Curves of one model, with pointwise bands from the comparison's own resamples."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import betaincinv

from .._cohort.cohort import Sample
from .._counts import Array, Batch
from .._jit import kernel
from .kernels.sums import CellSums

Table = dict[str, Array]

_STEPS = 256  # of each axis, between which a curve runs straight
_GRID = np.unique(np.concatenate([np.linspace(0, 1, 201), np.arange(1, 20) / 1000]).round(6))
_MOST_UNDEFINED = 0.10
_LARGEST_SIZE = 1e9


def _cuts(weight: Array, n_parts: int) -> Array:
    """The rows at which all but the last of `n_parts` runs of equal weight end."""
    total = np.cumsum(weight)
    shares = np.arange(1, n_parts) / n_parts * (1 - 1e-12)
    return np.searchsorted(total, shares * total[-1])


def _effective_units(sample: Sample, cell: Array, weight: Array, n_cells: int) -> Array:
    """Kish's count of the units in each cell."""
    if sample.distinct_units[1] is not None:
        pairs, position = np.unique(sample.unit * np.int64(n_cells) + cell, return_inverse=True)
        cell, weight = pairs % n_cells, np.bincount(position, weight)
    return np.bincount(cell, weight, n_cells) ** 2 / np.bincount(cell, weight**2, n_cells)


def _percentiles(replicates: Array, alpha: float) -> Array:
    """Along the last axis, leaving NaN out."""
    quantile = np.nanquantile if np.isnan(replicates).any() else np.quantile
    return quantile(replicates, [alpha / 2, 1 - alpha / 2], axis=-1, method="weibull")


def _proportion_band(value: Array, replicates: Array, units: Array, alpha: float) -> Array:
    """Percentiles, widened to Clopper and Pearson's limits at the size that the resamples imply.

    Resamples cannot show what never happened, so at 0 or 1 the size is that of `units`, as if
    each were a single row. It is never less.
    """
    variance = np.nanvar(replicates, axis=-1)
    implied = np.fmin(value * (1 - value) / variance, _LARGEST_SIZE)
    is_blind = (value <= 0) | (value >= 1) | (units < 2)
    size = np.where(is_blind, units, np.fmax(implied, units))
    hits, misses = value * size, (1 - value) * size
    exact_low = np.where(value > 0, betaincinv(hits, misses + 1, alpha / 2), 0)
    exact_high = np.where(value < 1, betaincinv(hits + 1, misses, 1 - alpha / 2), 1)
    low, high = _percentiles(replicates, alpha)
    return np.array([np.minimum(low, exact_low), np.maximum(high, exact_high)])


class Curve(ABC):
    """Heights at fixed places, as a function of counts."""

    @abstractmethod
    def heights(self, batch: Batch) -> Array:
        """Shape (n_points, batch.size), NaN where undefined."""

    @abstractmethod
    def table(self, value: Array, replicates: Array, alpha: float) -> Table:
        """The columns x, y, ci_low and ci_high."""


@kernel
def _read_off(along: Array, other: Array, shares: Array, is_first: bool) -> Array:
    """Where the running sum of `along` reaches each share of its total, that of `other`.

    Where it stays at that share for a while: at the start if `is_first`, else at the end.
    """
    found = np.full((shares.size, along.shape[1]), np.nan)
    for lane in range(along.shape[1]):
        total = along[:, lane].sum()
        if total <= 0 or other[:, lane].sum() <= 0:
            continue
        step, x, y = 0, 0.0, 0.0
        slack = total * (-1e-12 if is_first else 1e-12)
        for point in range(shares.size):
            goal = shares[point] * total
            while step < along.shape[0] and x + along[step, lane] < goal + slack:
                x, y, step = x + along[step, lane], y + other[step, lane], step + 1
            part = 0.0
            if step < along.shape[0]:
                part = other[step, lane] * min(max((goal - x) / along[step, lane], 0.0), 1.0)
            found[point, lane] = y + part
    return found


class Cumulative(Curve):
    """Running totals of two weights per row, from the highest score down.

    Thresholds are merged into steps that hold at most 1/256 of either total, unless one score
    does. The curve is exact at the ends of each step, and runs straight through it.
    """

    grid = _GRID

    def __init__(self, sample: Sample, score: Array, across: Array, upward: Array) -> None:
        order = np.argsort(score)[::-1]
        ranked = -score[order].astype(np.float64)
        cuts = np.concatenate([_cuts(weight[order], _STEPS) for weight in (across, upward)])
        # A score at which a part ends gets its own step, however much weight it holds.
        ends = [ranked.searchsorted(ranked[cuts]), ranked.searchsorted(ranked[cuts], "right")]
        is_new = np.concatenate([[True], ranked[1:] != ranked[:-1]])
        if is_new.sum() > 4 * _STEPS:
            is_new = (
                np.bincount(np.concatenate([[0], *ends]), minlength=order.size)[: order.size] > 0
            )
        step = np.empty(order.size, np.intp)
        step[order] = np.cumsum(is_new) - 1
        self.across, self.upward = (
            CellSums(step[weight > 0], sample.unit[weight > 0], weight[weight > 0], is_new.sum())
            for weight in (across, upward)
        )
        self.sample, self.weights = sample, (across, upward)

    def heights(self, batch: Batch) -> Array:
        upward = self.upward(batch)
        found = _read_off(self.across(batch), upward, self.grid, False)
        return found / np.cumsum(upward, axis=0)[-1]

    def band(self, value: Array, replicates: Array, alpha: float) -> Array:
        return _percentiles(replicates, alpha)

    def table(self, value: Array, replicates: Array, alpha: float) -> Table:
        low, high = self.band(value, replicates, alpha)
        if np.isnan(replicates[0]).mean() > _MOST_UNDEFINED:
            low = high = np.full(value.size, np.nan)
        return {"x": self.grid, "y": value, "ci_low": low, "ci_high": high}

    def units_of(self, weight: Array) -> float:
        return _effective_units(self.sample, np.zeros(weight.size, np.intp), weight, 1)[0]


class Lorenz(Cumulative):
    """The share of the outcome against the share of weight, from the lowest prediction up."""

    def __init__(self, sample: Sample, score: Array, observed: Array) -> None:
        super().__init__(sample, -score.astype(np.float64), sample.mass, sample.mass * observed)


class Roc(Cumulative):
    """The true positive rate at fixed false positive rates."""

    def __init__(self, sample: Sample, score: Array, observed: Array) -> None:
        super().__init__(sample, score, sample.mass * (1 - observed), sample.mass * observed)

    def band(self, value: Array, replicates: Array, alpha: float) -> Array:
        units = np.full(value.size, self.units_of(self.weights[1]))
        band = _proportion_band(value, replicates, units, alpha)
        band[:, -1] = 1  # with every row flagged, by definition
        return band


class PrecisionRecall(Roc):
    """The precision at the highest threshold that reaches each recall."""

    grid = _GRID[_GRID >= 0.005]

    def heights(self, batch: Batch) -> Array:
        cases = self.upward(batch)
        false = _read_off(cases, self.across(batch), self.grid, True)
        true = self.grid[:, None] * cases.sum(axis=0)
        return true / (true + false)

    def band(self, value: Array, replicates: Array, alpha: float) -> Array:
        flagged = self.grid * self.units_of(self.weights[1]) / value
        return _proportion_band(value, replicates, flagged, alpha)


class Calibration(Curve):
    """The mean outcome against the mean prediction, in bins that are fixed from the data."""

    def __init__(
        self,
        sample: Sample,
        score: Array,
        observed: Array,
        *,
        is_binary: bool,
        n_bins: int,
        strategy: str,
    ) -> None:
        mass, self.is_binary = sample.mass, is_binary
        if strategy == "uniform":
            low, high = (0, 1) if is_binary else (score.min(), score.max())
            edges = np.linspace(low, high, n_bins + 1)[1:-1]
        elif (edges := np.unique(score)).size > n_bins:
            order = np.argsort(score)
            edges = np.unique(score[order[_cuts(mass[order], n_bins)]])
        cell, n_cells = np.searchsorted(edges, score), edges.size + 1
        weight = np.bincount(cell, mass, n_cells)
        self.is_filled = weight > 0
        self.totals = CellSums(cell, sample.unit, mass, n_cells)
        rows = np.flatnonzero(observed)
        self.outcomes = CellSums(cell[rows], sample.unit[rows], (mass * observed)[rows], n_cells)
        self.predicted = (np.bincount(cell, mass * score, n_cells) / weight)[self.is_filled]
        self.rows = np.bincount(cell, minlength=n_cells)[self.is_filled]
        self.units = _effective_units(sample, cell, mass, n_cells)[self.is_filled]

    def heights(self, batch: Batch) -> Array:
        return (self.outcomes(batch) / self.totals(batch))[self.is_filled]

    def table(self, value: Array, replicates: Array, alpha: float) -> Table:
        if self.is_binary:
            low, high = _proportion_band(value, replicates, self.units, alpha)
        else:
            # An amount has no exact limit to fall back on, so a bin without spread has no band.
            low, high = band = _percentiles(replicates, alpha)
            band[:, high - low <= 1e-12 * np.abs(value)] = np.nan
        return {"x": self.predicted, "y": value, "ci_low": low, "ci_high": high, "rows": self.rows}


def trace(
    curves: Sequence[Curve], n_units: int, batches: Iterable[Batch], alpha: float
) -> list[Table]:
    """Each curve's table, from one pass over the draws. Without any, the bands are NaN."""
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a point that no resample defines
        observed = Batch.observed(n_units)
        values = [curve.heights(observed)[:, 0] for curve in curves]
        drawn: list[list[Array]] = [[] for _ in curves]
        for batch in batches:
            for curve, parts in zip(curves, drawn, strict=True):
                parts.append(curve.heights(batch))
                batch.forget()
        return [
            curve.table(value, np.hstack(parts or [np.full((value.size, 1), np.nan)]), alpha)
            for curve, value, parts in zip(curves, values, drawn, strict=True)
        ]
