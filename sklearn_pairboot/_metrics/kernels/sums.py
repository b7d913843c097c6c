"""Weighted sums of counts, from which most metrics are built."""

from collections.abc import Sequence

import numpy as np

from ..._cohort.cohort import Sample
from ..._counts import LANES, Array, Batch
from ..._jit import fetch_ahead, inlined, kernel, zero_lanes

_TILE = 8
_BYTES_IN_A_SUM = 256  # so many cannot overflow 16 bits
_LONG_LIST = 4


@inlined
def add_entries(
    total: Array, counts: Array, unit: Array, weight: Array | None, start: int, stop: int
) -> None:
    """Add the weighted counts of the entries from `start` to `stop` to `total`.

    No `weight` stands for weights of 1 and counts of a byte. Small integers add up faster.
    """
    if weight is None and stop - start >= _LONG_LIST:
        for first in range(start, stop, _BYTES_IN_A_SUM):
            part = zero_lanes(np.uint16)
            for entry in range(np.uintp(first), np.uintp(min(first + _BYTES_IN_A_SUM, stop))):
                fetch_ahead(counts, unit, np.intp(entry))
                u = unit[entry]
                for lane in range(LANES):
                    part[lane] += counts[u, lane]
            for lane in range(LANES):
                total[lane] += part[lane]
    else:
        for entry in range(np.uintp(start), np.uintp(stop)):
            fetch_ahead(counts, unit, np.intp(entry))
            u, w = unit[entry], 1.0 if weight is None else weight[entry]
            for lane in range(LANES):
                total[lane] += w * counts[u, lane]


@kernel
def _sum_lists(counts: Array, starts: Array, unit: Array, weight: Array | None) -> Array:
    sums = np.empty((starts.size - 1, LANES))
    for k in range(starts.size - 1):
        total = zero_lanes(np.float64)
        add_entries(total, counts, unit, weight, starts[k], starts[k + 1])
        for lane in range(LANES):
            sums[k, lane] = total[lane]
    return sums


class CellSums:
    """For each cell, the sum of ``weight * count`` over the entries that fall in it.

    Entry ``e`` belongs to ``cell[e]`` and reads the count of ``unit[e]``.
    """

    def __init__(self, cell: Array, unit: Array, weight: Array, n_cells: int) -> None:
        # NumPy sorts 16-bit keys in linear time.
        order = np.argsort(cell.astype(np.uint16) if n_cells <= 2**16 else cell, kind="stable")
        self.starts = np.concatenate([[0], np.cumsum(np.bincount(cell, minlength=n_cells))])
        self.unit = unit[order]
        self.weight = weight[order]
        self.only_counts = bool((weight == 1).all())

    def entries(self, counts: Array) -> tuple[Array, Array, Array | None]:
        """Where each cell starts, and the units and weights that `add_entries` takes."""
        are_small = self.only_counts and counts.dtype == np.uint8
        return self.starts, self.unit, None if are_small else self.weight

    def of_block(self, counts: Array) -> Array:
        """Shape (n_cells, LANES), for one block of counts."""
        return _sum_lists(counts, *self.entries(counts))

    def __call__(self, batch: Batch) -> Array:
        """Shape (n_cells, batch.size). Metrics that share this object share the result."""
        return batch.shared(self, lambda: batch.map(self.of_block))


def amount_sums(sample: Sample, amount: Array, cell: Array, n_cells: int) -> CellSums:
    """By each row's `cell`, the sum of an `amount` that is weighted already, and often 0."""
    rows = np.flatnonzero(amount)
    return CellSums(cell[rows], sample.unit[rows], amount[rows], n_cells)


def class_totals(sample: Sample) -> CellSums:
    """The weight of each class."""
    codes = sample.outcome.codes
    assert codes is not None
    return sample.shared(
        "class totals", lambda: CellSums(codes, sample.unit, sample.mass, sample.outcome.n_classes)
    )


@kernel
def _sum_columns(counts: Array, unit: Array, values: Array) -> Array:
    sums = np.zeros((values.shape[0], LANES))
    tile = np.empty((_TILE, LANES))  # converted once, used by every column
    for start in range(0, unit.size, _TILE):
        for j in range(_TILE):
            fetch_ahead(counts, unit, start + j)
            u = unit[start + j]
            for lane in range(LANES):
                tile[j, lane] = counts[u, lane]
        for k in range(values.shape[0]):
            v = values[k, start : start + _TILE]
            v0, v1, v2, v3, v4, v5, v6, v7 = v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]
            for lane in range(LANES):
                total = sums[k, lane] + v0 * tile[0, lane] + v1 * tile[1, lane]
                total = total + v2 * tile[2, lane] + v3 * tile[3, lane] + v4 * tile[4, lane]
                sums[k, lane] = total + v5 * tile[5, lane] + v6 * tile[6, lane] + v7 * tile[7, lane]
    return sums


class Sums:
    """Weighted sums of per-row columns. Rows are added up within their unit beforehand."""

    def __init__(self, sample: Sample, columns: Sequence[Array]) -> None:
        weighted = (c if sample.weight is None else c * sample.mass for c in columns)
        totals, units = list(map(sample.sum_by_unit, weighted)), sample.distinct_units[0]
        if not any(own.all() for own in reversed(totals)):
            is_used = np.logical_or.reduce([own != 0 for own in totals])  # others add nothing
            totals, units = [own[is_used] for own in totals], units[is_used]
        padded = -(-units.size // _TILE) * _TILE
        self.unit, self.values = np.zeros(padded, np.uint32), np.zeros((len(totals), padded))
        self.unit[: units.size] = units
        for target, own in zip(self.values, totals, strict=True):
            target[: units.size] = own

    def __call__(self, batch: Batch) -> Array:
        """Shape (n_columns, batch.size)."""
        return batch.map(_sum_columns, self.unit, self.values)


class Means(Sums):
    """Weighted means of per-row columns."""

    def __init__(self, sample: Sample, columns: Sequence[Array]) -> None:
        super().__init__(sample, [*columns, np.ones(sample.n_rows)])

    def __call__(self, batch: Batch) -> Array:
        sums = super().__call__(batch)
        return sums[:-1] / sums[-1]
