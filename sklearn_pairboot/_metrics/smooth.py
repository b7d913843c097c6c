"""The smooth calibration curve, and the predictions' mean distance from it."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from .._cohort.cohort import Sample
from .._counts import Array, Batch
from .base import Evaluator, Metric
from .kernels.lowess import lowess
from .kernels.sums import CellSums
from .probability import OfRisks

_CELLS_PER_LOGIT = 32
_CELLS_PER_FIT = 4
_FARTHEST_LOGIT = 16
_LEAST_DEVIATIONS = 3


def risk_cells(risk: Array) -> Array:
    """Cells that do not depend on the other rows, so that counts give what repeated rows would."""
    log_odds = np.clip(logit(risk.astype(np.float64)), -_FARTHEST_LOGIT, _FARTHEST_LOGIT)
    return (_CELLS_PER_LOGIT * (log_odds + _FARTHEST_LOGIT)).astype(np.intp)


class Smoother:
    """Lowess of what was `observed` on what was `predicted`, in cells that ascend with that.

    A line is fitted at the mean prediction of each run of a few cells.
    """

    def __init__(self, sample: Sample, predicted: Array, observed: Array, cell: Array) -> None:
        rows = sample.weighted_rows()
        cell, mass, unit = cell[rows], sample.mass[rows], sample.unit[rows]
        is_filled = np.bincount(cell) > 0 if rows.size else np.ones(1, dtype=bool)
        cell, n_cells = (np.cumsum(is_filled) - 1)[cell], int(is_filled.sum())
        run = np.flatnonzero(is_filled) // _CELLS_PER_FIT
        _, self.runs, self.run_of = np.unique(run, return_index=True, return_inverse=True)
        expected, seen = mass * predicted[rows], mass * observed[rows]
        self.places = np.bincount(cell, expected, n_cells) / np.bincount(cell, mass, n_cells)
        self.sums = [
            CellSums(cell[own != 0], unit[own != 0], own[own != 0], n_cells)
            for own in (mass, expected, seen)
        ]

    def of_block(self, counts: Array) -> Array:
        """Each run's share of the weight, and the curve's height above its mean prediction."""
        weight, expected, seen = (sums.of_block(counts) for sums in self.sums)
        # Where a cell is empty, any place will do that keeps the order.
        x = np.where(weight > 0, expected / weight, self.places[:, None])
        held, total = (np.add.reduceat(own, self.runs) for own in (weight, expected))
        places = np.where(held > 0, total / held, self.places[self.runs, None])
        # A window must hold its own run, even where one cell of that has most of all the weight.
        squares = np.add.reduceat(weight * np.square(x - places[self.run_of]), self.runs)
        least = _LEAST_DEVIATIONS * np.sqrt(np.where(held > 0, squares / held, 0))
        gaps = lowess(weight, x, seen - expected, places, least)
        return np.array([held / held.sum(axis=0), gaps])

    def __call__(self, batch: Batch) -> Array:
        """Shape (2, n_runs, batch.size)."""
        return batch.map(self.of_block)


def _mean(share: Array, values: Array) -> Array:
    return np.where(share == 0, 0, share * values).sum(axis=0)


class Ici(OfRisks):
    """The integrated calibration index: the risks' mean distance from their lowess curve."""

    traits = OfRisks.traits._replace(
        direction="lower", bounds=(0.0, 1.0), is_distance=True, bias="always"
    )

    def distance(self, smoother: Smoother, batch: Batch) -> Array:
        share, gap = smoother(batch)
        return _mean(share, np.abs(gap))

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        is_event = self.is_event(sample.outcome)
        smoothers = [Smoother(sample, risk, is_event, risk_cells(risk)) for risk in predictions]
        return lambda batch: np.array([self.distance(each, batch) for each in smoothers])

    def held_out(self) -> Metric:
        return _HeldOutIci().updated(traits=self.traits)


class _HeldOutIci(Ici):
    """The curve of the units left out, counted on the side where that of those drawn lies."""

    def distance(self, smoother: Smoother, batch: Batch) -> Array:
        side = np.sign(np.nan_to_num(smoother(batch)[1]))
        share, gap = smoother(batch.shared("left out", batch.left_out))
        return _mean(share, side * gap)
