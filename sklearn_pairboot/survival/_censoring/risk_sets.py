"""Whether enough subjects are at risk, under delayed entry, to carry a score."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ..._counts import Array
from .._outcomes.targets import time_text
from .follow_up import FollowUp

_FEWEST_AT_RISK = 5  # with fewer, over 1% of the resamples lose their whole risk set to one event
_LARGE_WEIGHT = 10
_MOST_UNWATCHED = 0.05  # of the time to the horizon
_NEGLIGIBLE = 0.25  # standard errors
_AMPLE = 20
_EVENTS_PER_RATE = 20
_NOT_RULED_OUT = 3  # expected events, by seeing none
_MOST_MISSES = 0.075  # to one side of a 95% interval


class Flaw(NamedTuple):
    """Why the risk sets cannot carry a score: for any report, and with this sample's times."""

    reason: str
    detail: str


class RiskSets(NamedTuple):
    """From the start to the horizon, `sizes` subjects are at risk between consecutive `edges`."""

    edges: Array
    sizes: Array

    @classmethod
    def of(cls, followed: FollowUp, start: float, horizon: float) -> "RiskSets":
        assert followed.entry is not None
        entries, exits = np.sort(followed.entry), np.sort(followed.time)
        ends = max(start, 0.0), min(horizon, exits[-1])
        edges = np.unique(np.clip(np.concatenate([ends, entries, exits]), *ends))
        return cls(edges, np.searchsorted(entries, edges[1:]) - np.searchsorted(exits, edges[1:]))

    @property
    def most_to_come(self) -> Array:
        """The largest risk set from each on."""
        return np.maximum.accumulate(self.sizes[::-1])[::-1]

    @property
    def fewest_early(self) -> float:
        """The smallest risk set that a larger one follows; without any, the first."""
        early = self.sizes[self.sizes < self.most_to_come]
        found = early if early.size else self.sizes[:1]
        return int(found.min()) if found.size else math.nan

    def _hazards(self, times: Array) -> Array:
        """Each stretch's cumulative hazard, at the rate of the events around it among `times`."""
        lengths, times = np.diff(self.edges), np.sort(times[times > self.edges[0]])
        cuts = np.unique(times[_EVENTS_PER_RATE - 1 : -_EVENTS_PER_RATE : _EVENTS_PER_RATE])
        period = np.searchsorted(cuts, self.edges[1:])
        n_events = np.bincount(np.searchsorted(cuts, times), minlength=cuts.size + 1)
        exposure = np.bincount(period, lengths * self.sizes, cuts.size + 1)
        return lengths * np.maximum(n_events, _NOT_RULED_OUT)[period] / exposure[period]

    @np.errstate(all="ignore")
    def blind_spot(self, kinds: Sequence[Array]) -> Array | None:
        """The stretches, if any, with so few at risk that they may well show no event.

        Resamples then show no variance there either, while the estimate lacks their whole hazard.
        Whether they did hold an event is not asked: keeping only the samples in which they did
        would bias the estimate the other way. `kinds` has the times of each kind of event.
        """
        sizes = self.sizes
        is_thin = 2 * sizes <= self.most_to_come
        for times in kinds if is_thin.any() and sizes.any() else ():
            hazard = self._hazards(times)
            variance = np.where(sizes > 0, hazard / sizes, 0)
            # By k, over the thin stretches with at most k at risk.
            lacking, expected, hidden = (
                np.cumsum(np.bincount(sizes[is_thin], each[is_thin]))
                for each in (hazard, hazard * sizes, variance)
            )
            misses = np.exp(-expected) * ndtr(lacking / np.sqrt(variance.sum() - hidden) - 1.96)
            if misses.max() > _MOST_MISSES:
                return is_thin & (sizes <= misses.argmax())
        return None


def risk_set_flaw(followed: FollowUp, is_case: Array, start: float, horizon: float) -> Flaw | None:
    """What is wrong, if few or none are at risk at some time when others are yet to enter."""
    assert followed.entry is not None
    edges, sizes = sets = RiskSets.of(followed, start, horizon)
    horizon, lengths, last_entry = edges[-1], np.diff(edges), followed.entry.max()
    is_event = ~followed.is_censored & (followed.time <= horizon)
    kinds = [followed.time[is_event], followed.time[is_event & is_case]]
    times, n_events = np.unique(kinds[0][kinds[0] > edges[0]], return_counts=True)
    n_at_risk = sizes[np.searchsorted(edges[1:], times)]
    free = np.cumprod(np.append(1, 1 - n_events / n_at_risk))
    is_heavy = free[:-1] * followed.time.size > _LARGE_WEIGHT * n_at_risk
    is_thin = (is_heavy & (n_at_risk < _FEWEST_AT_RISK)) | (n_at_risk == n_events)
    is_thin &= times <= last_entry
    unwatched = lengths[sizes == 0].sum() / (lengths.sum() or 1)
    # At a steady hazard, that is also the share of the events that go unseen.
    allowed = min(_MOST_UNWATCHED, _NEGLIGIBLE / math.sqrt(max(n_events.sum(), 1)))
    is_cut_off = free[-1] > 0 and horizon <= last_entry and not followed.is_at_risk(horizon).any()
    if unwatched > allowed or is_cut_off:
        reason = "nobody is at risk for part of the time to the horizon, so its events go unseen"
        last = horizon if is_cut_off else edges[1:][sizes == 0][-1]
        found = f"nobody is at risk for {unwatched:.1%} of the time, last at {time_text(last)}"
    elif is_thin.any():
        reason = "an event occurs when so few have entered that it would stand for most of the rest"
        last, size = times[is_thin][-1], n_at_risk[is_thin][-1]
        found = f"only {size} subject(s) are at risk at the event at {time_text(last)}"
    elif (is_blind := sets.blind_spot(kinds)) is not None:
        reason = "so few are at risk for part of the time to the horizon that its events go unseen"
        last, share = edges[1:][is_blind][-1], lengths[is_blind].sum() / lengths.sum()
        found = (
            f"at most {sizes[is_blind].max()} subject(s) are at risk for {share:.1%} of the time, "
            f"last at {time_text(last)}, which is too few to show the risk there"
        )
    else:
        return None
    return Flaw(reason, f"{found}. {_advice(sets, kinds, last)}")


def _advice(sets: RiskSets, kinds: Sequence[Array], last: float) -> str:
    """An early landmark past `last`, from which the risk sets will do."""
    edges, sizes, least = *sets, _AMPLE
    while (ample := np.flatnonzero((sizes >= least) & (edges[:-1] >= last))).size:
        first = ample[0]
        if RiskSets(edges[first:], sizes[first:]).blind_spot(kinds) is None:
            return (
                "Score risks that are conditional on being free of events at a later time s, with "
                f"landmark=Landmark(s): {sizes[first]} subjects are at risk after "
                f"{time_text(edges[first])}."
            )
        least = 2 * sizes[first]
    return "Choose other horizons, or count time from each subject's own entry."
