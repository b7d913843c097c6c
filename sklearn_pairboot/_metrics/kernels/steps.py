"""Walks along the ROC curve, from the highest score down, one threshold at a time."""

import numpy as np

from ..._counts import LANES, Array, Batch
from ..._jit import inlined, kernel, zero_lanes
from ..means import NEGLIGIBLE
from .sums import CellSums, add_entries


class Steps:
    """One binary problem, with thresholds merged where no metric could tell them apart.

    A step adds some controls and some cases. A run of thresholds that adds only controls is one
    step; so is a run that adds only cases, unless `every_case` is set.
    """

    def __init__(
        self, score: Array, is_case: Array, unit: Array, weight: Array, *, every_case: bool = False
    ) -> None:
        order = np.argsort(score)[::-1]
        sorted_score, is_case = score[order], is_case[order]
        is_new = np.concatenate([[True], sorted_score[1:] != sorted_score[:-1]])
        starts = np.flatnonzero(is_new)
        has_case = np.logical_or.reduceat(is_case, starts)
        has_control = np.logical_or.reduceat(~is_case, starts)
        kind = has_case + 2 * has_control
        mergeable = (kind == 2) | ((kind == 1) & (not every_case))
        is_new[starts[1:][mergeable[1:] & (kind[1:] == kind[:-1])]] = False
        step = np.cumsum(is_new) - 1
        self.cells = CellSums(2 * step + is_case, unit[order], weight[order], 2 * step[-1] + 2)

    def average_precision(self, batch: Batch) -> Array:
        """The average precision and the cases' weight: shape (2, batch.size)."""
        return batch.map(lambda block: _average_precision(block, *self.cells.entries(block)))

    def along_roc(self, batch: Batch, totals: Array, statistic: int, limit: float) -> Array:
        """One of the statistics below, given the weights of all controls and all cases."""
        padded = np.ones((2, len(batch.blocks) * LANES))
        padded[:, : batch.size] = totals
        by_block = np.ascontiguousarray(padded.reshape(2, -1, LANES).swapaxes(0, 1))
        parts = [
            _along_roc(block, *self.cells.entries(block), block_totals, statistic, limit)
            for block, block_totals in zip(batch.blocks, by_block, strict=True)
        ]
        return np.where(totals.all(axis=0), np.concatenate(parts)[: batch.size], np.nan)


LARGEST_GAP = 0
"""The largest distance between the true and the false positive rate."""
AREA = 1
"""The area under the curve, up to a false positive rate of `limit`."""
HEIGHT = 2
"""The highest true positive rate of a threshold whose false positive rate is within `limit`."""


@kernel
def _average_precision(counts: Array, starts: Array, unit: Array, weight: Array | None) -> Array:
    fp, tp = zero_lanes(np.float64), zero_lanes(np.float64)
    gained, total = zero_lanes(np.float64), zero_lanes(np.float64)
    for step in range(0, starts.size - 1, 2):
        add_entries(fp, counts, unit, weight, starts[step], starts[step + 1])
        if starts[step + 1] == starts[step + 2]:
            continue
        add_entries(gained, counts, unit, weight, starts[step + 1], starts[step + 2])
        for lane in range(LANES):
            tp[lane] += gained[lane]
            total[lane] += gained[lane] * tp[lane] / max(tp[lane] + fp[lane], 1e-300)
            gained[lane] = 0.0
    found = np.empty((2, LANES))
    for lane in range(LANES):
        found[0, lane] = total[lane] / tp[lane] if fp[lane] > 0 else np.nan
        found[1, lane] = tp[lane]
    return found


@kernel
def _along_roc(
    counts: Array,
    starts: Array,
    unit: Array,
    weight: Array | None,
    totals: Array,
    statistic: int,
    limit: float,
) -> Array:
    fp, tp, found = zero_lanes(np.float64), zero_lanes(np.float64), zero_lanes(np.float64)
    last_x, last_y = zero_lanes(np.float64), zero_lanes(np.float64)
    per_control, per_case = zero_lanes(np.float64), zero_lanes(np.float64)
    for lane in range(LANES):
        per_control[lane], per_case[lane] = 1 / totals[0, lane], 1 / totals[1, lane]
    for step in range(0, starts.size - 1, 2):
        add_entries(fp, counts, unit, weight, starts[step], starts[step + 1])
        add_entries(tp, counts, unit, weight, starts[step + 1], starts[step + 2])
        if statistic == LARGEST_GAP:
            for lane in range(LANES):
                gap = abs(tp[lane] * per_case[lane] - fp[lane] * per_control[lane])
                found[lane] = gap if gap > found[lane] else found[lane]
            continue
        n_within = 0
        for lane in range(LANES):
            x, y = fp[lane] * per_control[lane], tp[lane] * per_case[lane]
            is_within = x <= limit + NEGLIGIBLE
            n_within += is_within
            if statistic == HEIGHT:
                found[lane] = y if is_within else found[lane]
            else:
                width = max(min(x, limit) - last_x[lane], 0.0)
                rise = (y - last_y[lane]) * width / max(x - last_x[lane], 1e-300)
                found[lane] += width * (last_y[lane] + rise / 2)
                last_x[lane], last_y[lane] = x, y
        if n_within == 0:
            break
    return found.copy()


@kernel
def held_out_gap(drawn: Array, left_out: Array) -> Array:
    """The gap between the classes in `left_out`, at the first cut where it is widest in `drawn`.

    Both hold the weight of the controls and of the cases in each band: shape (n_bands, 2, n).
    """
    n_bands, _, n = drawn.shape
    totals, below = np.zeros((4, n)), np.zeros((4, n))
    widest, found = np.full(n, -1.0), np.full(n, np.nan)
    for band in range(n_bands):
        _add_band(totals, drawn, left_out, band)
    for band in range(n_bands):
        _add_band(below, drawn, left_out, band)
        for i in range(n):
            gap = below[0, i] / totals[0, i] - below[1, i] / totals[1, i]
            if abs(gap) > widest[i]:
                widest[i] = abs(gap)
                found[i] = np.sign(gap) * (below[2, i] / totals[2, i] - below[3, i] / totals[3, i])
    return found


@inlined
def _add_band(sums: Array, drawn: Array, left_out: Array, band: int) -> None:
    for role in range(2):
        for i in range(sums.shape[1]):
            sums[role, i] += drawn[band, role, i]
            sums[2 + role, i] += left_out[band, role, i]
