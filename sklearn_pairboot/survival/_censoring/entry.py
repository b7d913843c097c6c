"""Delayed entry: weights from the product-limit curve of every resample in a block."""

import math
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

from ..._counts import LANES, Array
from ..._jit import kernel
from ..._metrics.kernels.sums import CellSums, add_entries
from .._outcomes.targets import time_text
from .follow_up import FollowUp
from .weighting import Fit

_ROUNDING = 1e-11  # of the total weight: what is left of a risk set that all have left
_FEWEST_AT_RISK = 5  # with fewer, over 1% of the resamples lose their whole risk set to one event
_LARGE_WEIGHT = 10
_MOST_UNWATCHED = 0.05  # of the time to the horizon
_NEGLIGIBLE = 0.25  # standard errors
_AMPLE = 20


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


class Flaw(NamedTuple):
    """Why the risk sets cannot carry a score: for any report, and with this sample's times."""

    reason: str
    detail: str


def risk_set_flaw(followed: FollowUp, start: float, horizon: float) -> Flaw | None:
    """What is wrong, if few or none are at risk at some time when others are yet to enter."""
    if followed.entry is None:
        return None
    start, horizon = max(start, 0.0), min(horizon, followed.time.max())
    entries, exits = np.sort(followed.entry), np.sort(followed.time)

    def at_risk(times: Array) -> Array:
        return np.searchsorted(entries, times) - np.searchsorted(exits, times)

    is_event = ~followed.is_censored & (followed.time <= horizon)
    times, n_events = np.unique(followed.time[is_event], return_counts=True)
    n_at_risk = at_risk(times)
    free = np.cumprod(np.append(1, 1 - n_events / n_at_risk))
    is_thin = (n_at_risk < _FEWEST_AT_RISK) & (free[:-1] * exits.size > _LARGE_WEIGHT * n_at_risk)
    is_thin = (is_thin | (n_at_risk == n_events)) & (times <= entries[-1])
    edges = np.unique(np.clip(np.concatenate([[start, horizon], entries, exits]), start, horizon))
    sizes = at_risk(edges[1:])
    unwatched = np.diff(edges)[sizes == 0].sum() / (horizon - start or 1)
    # At a steady hazard, that is also the share of the events that go unseen.
    allowed = min(_MOST_UNWATCHED, _NEGLIGIBLE / math.sqrt(max(n_events.sum(), 1)))
    is_cut_off = free[-1] > 0 and horizon <= entries[-1] and not followed.is_at_risk(horizon).any()
    if unwatched > allowed or is_cut_off:
        reason = "nobody is at risk for part of the time to the horizon, so its events go unseen"
        empty = np.append(edges[1:][sizes == 0], [horizon] * bool(is_cut_off))
        found = f"nobody is at risk for {unwatched:.1%} of the time, last at {time_text(empty[-1])}"
        last = empty[-1]
    elif is_thin.any():
        reason = "an event occurs when so few have entered that it would stand for most of the rest"
        last, size = times[is_thin][-1], n_at_risk[is_thin][-1]
        found = f"only {size} subject(s) are at risk at the event at {time_text(last)}"
    else:
        return None
    ample = edges[:-1][(sizes >= _AMPLE) & (edges[:-1] >= last)]
    advice = "Choose other horizons, or count time from each subject's own entry."
    if ample.size:
        advice = (
            f"Score risks that are conditional on being free of events at a later time s, with "
            f"landmark=Landmark(s): {_AMPLE} subjects are at risk after {time_text(ample[0])}."
        )
    return Flaw(reason, f"{found}. {advice}")
