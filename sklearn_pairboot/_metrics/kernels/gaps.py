"""Pair shares where cases are few: the rows between two cases' scores are added up first.

A walk in order of score misses the cache at every row, for each problem anew. Here the counts are
read as they lie, into bins that stay in the cache, and only the bins are walked.
"""

import numpy as np

from ..._counts import LANES, Array, empty_blocks
from ..._jit import fetch_ahead, kernel
from .pairs import PairShares, pair_entries
from .search import search_together

_TILE = 32
_ROWS_IN_A_BIN = 256  # so many bytes cannot overflow 16 bits
_FEWEST_ROWS = 50_000  # below that, all the counts stay in the cache
_ROWS_PER_CASE = 20
_MOST_CASES = 2**16  # their bins take 16 MiB


@kernel
def _cells(score: Array, is_case: Array, levels: Array) -> Array:
    """Three for each of the cases' `levels`: the controls below it, those at it, and its cases."""
    cell, below = np.empty(score.size, np.uint32), np.empty(_TILE, np.uintp)
    for start in range(0, score.size, _TILE):
        own = score[start : start + _TILE]
        search_together(below, levels, own)
        for j in range(own.size):
            level = levels[below[j]]
            place = (own[j] >= level) + 2 * (own[j] > level) + is_case[start + j]
            cell[start + j] = 3 * np.intp(below[j]) + place
    return cell


@kernel
def _number_bins(cell: Array, place: Array) -> Array:
    """Each row takes the next `place` of its cell."""
    bins = np.empty_like(cell)
    for row in range(cell.size):
        bins[row] = place[cell[row]] // _ROWS_IN_A_BIN
        place[cell[row]] += 1
    return bins


@kernel
def _add_to_bins(sums: Array, counts: Array, unit: Array, bins: Array) -> None:
    for row in range(unit.size):
        fetch_ahead(counts, unit, row)
        fetch_ahead(sums, bins, row)
        fetch_ahead(sums[:, LANES // 2 :], bins, row)
        u, b = unit[row], bins[row]
        for lane in range(LANES):
            sums[b, lane] += counts[u, lane]


def suits_bins(n_cases: int, n_rows: int) -> bool:
    """Whether `GapShares` saves time."""
    return n_rows >= _FEWEST_ROWS and 0 < n_cases <= min(n_rows / _ROWS_PER_CASE, _MOST_CASES)


class GapShares:
    """As `PairShares`, for one problem with some cases and without weights."""

    def __init__(self, score: Array, is_case: Array, unit: Array) -> None:
        score = np.ascontiguousarray(score, np.float64)
        cell = _cells(score, is_case, np.unique(score[is_case]))
        # A cell has as many bins as keep each sum within 16 bits.
        n_bins = -(-np.bincount(cell) // _ROWS_IN_A_BIN)
        self.unit, self.size = unit, int(n_bins.sum())
        bins = _number_bins(cell, (n_bins.cumsum() - n_bins) * _ROWS_IN_A_BIN)
        self.bins = bins.astype(np.uint16) if self.size <= 2**16 else bins
        level, place = np.divmod(np.arange(n_bins.size).repeat(n_bins), 3)
        roles = 1.0 * (place == 2), 1.0 * (place < 2)
        numbers = np.arange(self.size, dtype=np.uint32)
        self.shares = PairShares([pair_entries(2 * level + (place > 0), numbers, *roles)])

    def of_block(self, counts: Array) -> Array:
        sums = empty_blocks(1, self.size, np.uint16 if counts.dtype == np.uint8 else np.float64)[0]
        sums.fill(0)
        _add_to_bins(sums, counts, self.unit, self.bins)
        return self.shares.of_block(sums)
