"""Weighted quantiles of a resample."""

import math

import numpy as np

from ..._cohort.cohort import Sample
from ..._counts import LANES, Array, Batch
from ..._jit import kernel
from ..means import NEGLIGIBLE
from .sums import CellSums


class Quantile:
    """The `alpha` quantile of `values`; midway where it falls exactly between two of them.

    Sums over chunks of the sorted rows find the chunk that holds it, so that each resample reads
    only that chunk row by row.
    """

    def __init__(
        self, sample: Sample, values: Array, alpha: float, with_loss: bool = False
    ) -> None:
        order = np.argsort(values)
        order = order[sample.mass[order] > 0]
        self.alpha = float(alpha)
        self.unit, self.weight, self.value = sample.unit[order], sample.mass[order], values[order]
        self.chunk = max(math.isqrt(order.size) // 2, 1)
        chunk = np.arange(order.size) // self.chunk
        n_chunks = order.size // self.chunk + 1
        self.weights = self.moments = CellSums(chunk, self.unit, self.weight, n_chunks)
        self.centre = self.value[int(alpha * (order.size - 1))] if order.size else 0.0
        if with_loss:
            moment = self.weight * (self.value - self.centre)
            self.moments = CellSums(chunk, self.unit, moment, n_chunks)

    def __call__(self, batch: Batch) -> Array:
        """The quantile and, `with_loss`, the mean pinball loss about it: shape (2, batch.size)."""
        return batch.map(self._of_block)

    def _of_block(self, counts: Array) -> Array:
        weights = self.weights.of_block(counts)
        moments = weights if self.moments is self.weights else self.moments.of_block(counts)
        rows = (self.unit, self.weight, self.value)
        return _locate(counts, *rows, weights, moments, self.chunk, self.centre, self.alpha)


@kernel
def _locate(
    counts: Array,
    unit: Array,
    weight: Array,
    value: Array,
    weights: Array,
    moments: Array,
    chunk: int,
    centre: float,
    alpha: float,
) -> Array:
    found = np.empty((2, LANES))
    for lane in range(LANES):
        total, total_moment = 0.0, 0.0
        for c in range(len(weights)):
            total += weights[c, lane]
            total_moment += moments[c, lane]
        slack = NEGLIGIBLE * total
        below, moment, c = 0.0, 0.0, 0
        while c < len(weights) - 1 and below + weights[c, lane] < alpha * total - 2 * slack:
            below += weights[c, lane]
            moment += moments[c, lane]
            c += 1
        lower = upper = np.nan
        for row in range(c * chunk, unit.size):
            mass = weight[row] * counts[unit[row], lane]
            if mass == 0:
                continue
            if not np.isnan(lower):
                upper = value[row]
                break
            below += mass
            moment += mass * (value[row] - centre)
            if below >= alpha * total - slack:
                lower = upper = value[row]
                if below > alpha * total + slack:
                    break
        offset = lower - centre
        above = alpha * (total_moment - moment - offset * (total - below))
        loss = (above + (1 - alpha) * (offset * below - moment)) / total
        found[0, lane] = (lower + upper) / 2
        found[1, lane] = loss if loss > NEGLIGIBLE * abs(offset) else 0.0
    return found
