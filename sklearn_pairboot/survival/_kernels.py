"""Sums and pair counts in which each subject carries its resample's own censoring weight."""

from collections.abc import Sequence

import numpy as np

from .._counts import LANES, Array
from .._jit import fetch_ahead, kernel
from .._metrics.pairs import pair_entries
from ._follow_up import FollowUp, Status
from ._weighting import Fit

_TILE = 4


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
def _weighted_area(counts: Array, inverse: Array, unit: Array, slot: Array, mass: Array) -> Array:
    below, cases, area = np.zeros(LANES), np.zeros(LANES), np.zeros(LANES)
    for entry in range(unit.size):
        fetch_ahead(counts, unit, entry)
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


class WeightedAreas:
    """Each model's weighted share of (case, control) pairs in which the case scores higher."""

    def __init__(
        self, followed: FollowUp, slots: Array, status: Status, scores: Sequence[Array]
    ) -> None:
        known = np.flatnonzero(status.is_case | status.is_control).astype(np.uint32)
        roles = [(followed.mass * role)[known] for role in status]
        entries = [pair_entries(score[known], known, *roles) for score in scores]
        self.walks = [(followed.unit[who], slots[who], mass) for who, mass in entries]

    def __call__(self, counts: Array, fit: Fit) -> Array:
        return np.array([_weighted_area(counts, fit.inverse, *walk) for walk in self.walks])
