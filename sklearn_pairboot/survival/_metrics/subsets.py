"""Cases and controls within subsets of the subjects: those above a threshold, or in a bin."""

from collections.abc import Callable

import numpy as np

from ..._counts import LANES, Array, Batch, empty_blocks
from ..._jit import fetch_ahead, kernel, zero_lanes
from ..._metrics.kernels.sums import CellSums
from .._censoring.follow_up import FollowUp

Shares = Callable[[Batch], Array]
"""Shape (2, n_subsets, batch.size): each subset's cases and controls, as shares of the sample."""


@kernel
def _product_limits(
    counts: Array,
    size: Array,
    cases: Array,
    unit: Array,
    mass: Array,
    first: Array,
    stop: Array,
    value: Array,
) -> None:
    """Add entries, from the latest to the earliest, to the subsets from `first` to `stop`.

    Walking backwards, an event adds its `value` to the `cases`, and the censored, whose value is
    negative, share the fate of those followed longer.
    """
    own = zero_lanes(np.float64)
    for entry in range(unit.size):
        fetch_ahead(counts, unit, entry)
        u, m, v = unit[entry], mass[entry], value[entry]
        for lane in range(LANES):
            own[lane] = m * counts[u, lane]
        for k in range(np.uintp(first[entry]), np.uintp(stop[entry])):
            if v < 0:
                for lane in range(LANES):
                    cases[k, lane] += cases[k, lane] / max(size[k, lane], 1e-300) * own[lane]
            elif v > 0:
                for lane in range(LANES):
                    cases[k, lane] += own[lane]
            for lane in range(LANES):
                size[k, lane] += own[lane]


def from_the_top(cells: Array) -> Array:
    """Along the second axis, the total of all the cells above each."""
    return np.cumsum(cells[:, :0:-1], axis=1)[:, ::-1]


class ProductLimits:
    """The Kaplan-Meier or Aalen-Johansen risk within each subset, all in one pass, as `Shares`.

    The subsets are the cells or, if they `are_nested`, all that lies above each cell but the last.
    Where one ends in censoring before the horizon, its curve keeps its last value.
    """

    def __init__(
        self,
        followed: FollowUp,
        is_case: Array,
        is_late: Array,
        cell: Array,
        n_cells: int,
        are_nested: bool,
    ) -> None:
        unit, mass, self.are_nested = followed.unit, followed.mass, are_nested
        # Those followed past the horizon need no order. The last cell takes everybody else.
        place = np.where(is_late, cell + n_cells * is_case, 2 * n_cells)
        self.late = CellSums(place, unit, mass, 2 * n_cells + 1)
        who = np.flatnonzero(~is_late & ((cell > 0) | (not are_nested)))
        who = who[np.lexsort((followed.is_censored[who], followed.time[who]))[::-1]]
        first, stop = (0 * cell, cell) if are_nested else (cell, cell + 1)
        value = np.where(followed.is_censored, -1.0, is_case)
        self.entries = tuple(column[who] for column in (unit, mass, first, stop, value))

    def _of_block(self, counts: Array) -> Array:
        sums = self.late.of_block(counts)
        late = sums[:-1].reshape(2, -1, LANES)
        controls, late_cases = from_the_top(late) if self.are_nested else late
        size, cases = empty_blocks(2 * LANES, len(controls), np.float64)
        size[:], cases[:] = controls + late_cases, late_cases
        _product_limits(counts, size, cases, *self.entries)
        return np.array([cases, size - cases]) / sums.sum(axis=0)

    def __call__(self, batch: Batch) -> Array:
        return batch.shared(self, lambda: batch.map(self._of_block))


def unaccounted(
    followed: FollowUp, horizon: float, cell: Array, n_cells: int, are_nested: bool
) -> Array:
    """By subset, how many subjects' worth of it nobody is followed long enough to stand for."""
    is_late = followed.time >= horizon
    everyone = np.ones(cell.size, bool)
    known = ProductLimits(followed, everyone, is_late, cell, n_cells, are_nested)
    lost = known(Batch.observed(int(followed.unit.max(initial=0)) + 1))[1, :, 0] * cell.size
    return np.where(lost > 1e-6, lost, 0.0)
