"""Delayed entry: weights from the product-limit curve of every resample in a block."""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from ..._counts import LANES, Array
from ..._jit import kernel
from ..._metrics.kernels.sums import CellSums, add_entries
from .follow_up import FollowUp
from .weighting import Fit

_ROUNDING = 1e-11  # of the total weight: what is left of a risk set that all have left


@kernel
def _weigh(counts: Array, starts: Array, unit: Array, mass: Array) -> tuple[Array, Array]:
    """Each point has three lists: who has entered since the last, who has left, and its events."""
    n_points = starts.size // 3 - 1
    inverse, total = np.empty((n_points, LANES)), np.zeros(LANES)
    for point in range(n_points + 1):
        add_entries(total, counts, unit, mass, starts[3 * point], starts[3 * point + 1])
    entered, left, events, free = np.zeros(LANES), np.zeros(LANES), np.empty(LANES), total.copy()
    for point in range(n_points):
        for lane in range(LANES):
            events[lane] = 0.0
        add_entries(entered, counts, unit, mass, starts[3 * point], starts[3 * point + 1])
        add_entries(left, counts, unit, mass, starts[3 * point + 1], starts[3 * point + 2])
        add_entries(events, counts, unit, mass, starts[3 * point + 2], starts[3 * point + 3])
        for lane in range(LANES):
            at_risk, least = entered[lane] - left[lane], _ROUNDING * total[lane]
            weight = free[lane] / at_risk if at_risk > least else 0.0 * free[lane]
            inverse[point, lane] = weight
            remaining = at_risk - events[lane]
            # A curve that falls to 0 before others enter is refuted by them.
            if_nobody_remains = np.nan if total[lane] - entered[lane] > least else 0.0
            after = weight * remaining if remaining > least else if_nobody_remains
            free[lane] = after if events[lane] > 0 else free[lane]
            left[lane] += events[lane]
    return inverse, total


class EntryWeights:
    """A slot for each time of an event and for each horizon, in order.

    Whoever is at risk there stands for an equal share of those who are still free of events.
    """

    def __init__(self, followed: FollowUp, horizons: Sequence[float]) -> None:
        assert followed.entry is not None
        is_event = ~followed.is_censored & (followed.time <= horizons[-1])
        times = np.unique(followed.time[is_event])
        first = np.searchsorted(times, followed.entry, "right")
        first += np.searchsorted(horizons, followed.entry, "right")
        self.stop = np.searchsorted(times, followed.time, "right")
        self.stop += np.searchsorted(horizons, followed.until)
        self.of_horizon = np.searchsorted(times, horizons, "right") + np.arange(len(horizons))
        self.order = np.argsort(self.stop, kind="stable")
        leaving = np.where(is_event, 3 * self.stop - 1, 3 * self.stop + 1)
        self.lists = CellSums(
            np.concatenate([3 * first, leaving]),
            np.tile(followed.unit, 2),
            np.tile(followed.mass, 2),
            3 * (times.size + len(horizons) + 1),
        )

    def slots(self, position: int) -> Array:
        return np.clip(self.stop - 1, 0, self.of_horizon[position]).astype(np.uint32)

    def fit(self, counts: Array, n_lanes: int, is_jackknife: bool) -> Iterator[Fit]:
        lists = self.lists
        fit = Fit(*_weigh(counts, lists.starts, lists.unit, lists.weight))
        return repeat(fit, self.of_horizon.size)
