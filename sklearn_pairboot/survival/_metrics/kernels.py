"""Sums and pair counts in which each subject carries its resample's own censoring weight."""

from collections.abc import Sequence

import numpy as np

from ..._counts import LANES, Array
from ..._jit import fetch_ahead, inlined, kernel, zero_lanes
from ..._metrics.kernels.pairs import pair_entries
from .._censoring.follow_up import FollowUp, Status
from .._censoring.weighting import Fit

_TILE = 4
_FLOATS_PER_LINE = 8
_NEARER = 10  # entries: a row of weights fills eight cache lines, so fewer are fetched ahead
_MOST_COUNTED = 2**23  # counts of a byte each then add up within 32 bits


@kernel
def _weighted_sums(counts: Array, inverse: Array, unit: Array, slot: Array, values: Array) -> Array:
    sums = np.zeros((values.shape[0], LANES))
    tile = np.empty((_TILE, LANES))
    for start in range(0, unit.size, _TILE):
        for j in range(_TILE):
            fetch_ahead(counts, unit, start + j)
            u, s = unit[start + j], slot[start + j]
            for lane in range(LANES):
                tile[j, lane] = counts[u, lane] * inverse[s, lane]
        for k in range(values.shape[0]):
            a, b = values[k, start], values[k, start + 1]
            c, d = values[k, start + 2], values[k, start + 3]
            for lane in range(LANES):
                half = sums[k, lane] + a * tile[0, lane] + b * tile[1, lane]
                sums[k, lane] = half + c * tile[2, lane] + d * tile[3, lane]
    return sums


class WeightedMeans:
    """Weighted sums of `columns` over the `chosen` subjects, divided by the size of the sample."""

    def __init__(
        self, followed: FollowUp, slots: Array, chosen: Array, columns: Sequence[Array]
    ) -> None:
        padded = np.concatenate([chosen, chosen[-1:].repeat(-chosen.size % _TILE)])
        self.unit, self.slot = followed.unit[padded], slots[padded]
        self.values = np.array([(column * followed.mass)[padded] for column in columns])
        self.values[:, chosen.size :] = 0.0

    def __call__(self, counts: Array, fit: Fit) -> Array:
        return _weighted_sums(counts, fit.inverse, self.unit, self.slot, self.values) / fit.total


@kernel
def _weighted_lists(
    counts: Array, inverse: Array, starts: Array, unit: Array, slot: Array, mass: Array
) -> Array:
    sums, total = np.empty((starts.size - 1, LANES)), np.empty(LANES)
    for k in range(starts.size - 1):
        for lane in range(LANES):
            total[lane] = 0.0
        for entry in range(starts[k], starts[k + 1]):
            _fetch_weights_ahead(counts, inverse, unit, slot, entry)
            u, s, m = unit[entry], slot[entry], mass[entry]
            for lane in range(LANES):
                total[lane] += m * inverse[s, lane] * counts[u, lane]
        for lane in range(LANES):
            sums[k, lane] = total[lane]
    return sums


class WeightedCells:
    """Shape (2, n_cells, LANES): the cases and the controls in each cell, as weighted shares."""

    def __init__(
        self, followed: FollowUp, slots: Array, status: Status, cell: Array, n_cells: int
    ) -> None:
        place = cell + n_cells * status.is_control
        who = np.flatnonzero(status.is_case | status.is_control)
        who = who[np.lexsort((slots[who], place[who]))]
        starts = np.searchsorted(place[who], np.arange(2 * n_cells + 1))
        self.lists = (starts, followed.unit[who], slots[who], followed.mass[who])

    def __call__(self, counts: Array, fit: Fit) -> Array:
        return _weighted_lists(counts, fit.inverse, *self.lists).reshape(2, -1, LANES) / fit.total


@inlined
def _fetch_weights_ahead(
    counts: Array, inverse: Array, unit: Array, slot: Array, entry: int
) -> None:
    fetch_ahead(counts, unit, entry)
    for lane in range(0, LANES, _FLOATS_PER_LINE):
        fetch_ahead(inverse[:, lane:], slot, max(entry - _NEARER, 0))


@kernel
def _weighted_area(counts: Array, inverse: Array, unit: Array, slot: Array, mass: Array) -> Array:
    """Entries run from the lowest score up; those of controls have a negative mass."""
    below, cases, area = zero_lanes(np.float64), zero_lanes(np.float64), zero_lanes(np.float64)
    for entry in range(unit.size):
        _fetch_weights_ahead(counts, inverse, unit, slot, entry)
        u, s, m = unit[entry], slot[entry], mass[entry]
        if m < 0:
            for lane in range(LANES):
                below[lane] -= m * inverse[s, lane] * counts[u, lane]
        else:
            for lane in range(LANES):
                weight = m * inverse[s, lane] * counts[u, lane]
                cases[lane] += weight
                area[lane] += weight * below[lane]
    return area / (cases * below)


@kernel
def _area_over_equal_controls(
    counts: Array,
    inverse: Array,
    unit: Array,
    slot: Array,
    mass: Array,
    starts: Array,
    control: Array,
) -> Array:
    """The controls' common weight cancels, so they are only counted. Entries are cases."""
    below, cases, area = np.empty(LANES, np.int32), np.empty(LANES), np.empty(LANES)
    for lane in range(LANES):
        below[lane], cases[lane], area[lane] = 0, 0.0, 0.0
    for entry in range(unit.size):
        _fetch_weights_ahead(counts, inverse, unit, slot, entry)
        for passed in range(np.uintp(starts[entry]), np.uintp(starts[entry + 1])):
            fetch_ahead(counts, control, np.intp(passed))
            other = control[passed]
            for lane in range(LANES):
                below[lane] += counts[other, lane]
        u, s, m = unit[entry], slot[entry], mass[entry]
        for lane in range(LANES):
            share = m * inverse[s, lane] * counts[u, lane]
            cases[lane] += share
            area[lane] += share * below[lane]
    shares = np.empty(LANES)
    for lane in range(LANES):
        shares[lane] = area[lane] / (cases[lane] * below[lane])
    return shares


def _cases_among_controls(score: Array, status: Status) -> tuple[Array, Array, Array, Array]:
    """The cases in order, each one's share, how many controls each has passed, and the controls."""
    cases, controls = (who[np.argsort(score[who])] for who in map(np.flatnonzero, status))
    lower, reached = (np.searchsorted(score[controls], score[cases], s) for s in ("left", "right"))
    is_tied = lower < reached
    # A tied case comes before and after its controls, at half weight. A last entry without weight
    # passes the controls that remain.
    share = np.where(is_tied, 0.5, 1.0)
    passed = np.concatenate([lower, reached[is_tied], [controls.size]])
    order = np.argsort(passed, kind="stable")
    who = np.concatenate([cases, cases[is_tied], controls[:1]])
    return (
        who[order],
        np.concatenate([share, share[is_tied], [0.0]])[order],
        passed[order],
        controls,
    )


class WeightedAreas:
    """Each model's weighted share of (case, control) pairs in which the case scores higher."""

    def __init__(
        self, followed: FollowUp, slots: Array, status: Status, scores: Sequence[Array]
    ) -> None:
        unit, mass, is_control = followed.unit, followed.mass, status.is_control
        self.walks: list[tuple[Array, ...]] = []
        are_equal = 0 < int(is_control.sum()) < _MOST_COUNTED
        are_equal = are_equal and not (np.ptp(slots[is_control]) or np.ptp(mass[is_control]))
        self.kernel = _area_over_equal_controls if are_equal else _weighted_area
        for score in scores:
            if are_equal:
                who, share, passed, controls = _cases_among_controls(score, status)
                rest = (share * mass[who], np.append(0, passed), unit[controls])
                self.walks.append((unit[who], slots[who], *rest))
            else:
                subjects = np.arange(unit.size, dtype=np.uint32)
                who, signed = pair_entries(score, subjects, *(mass * role for role in status))
                self.walks.append((unit[who], slots[who], signed))

    def __call__(self, counts: Array, fit: Fit) -> Array:
        return np.array([self.kernel(counts, fit.inverse, *walk) for walk in self.walks])
