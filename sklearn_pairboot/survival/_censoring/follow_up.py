"""Who is scored, for how long they were followed, and what they are at a horizon."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._cohort.cohort import Sample
from ..._counts import Array
from .._outcomes.histories import Histories
from .._outcomes.targets import FirstExit, Question, State, Transition

if TYPE_CHECKING:
    from .models import Censoring


@dataclass(frozen=True, eq=False)
class FollowUp:
    """The `rows` of a sample that are scored; every other array has an entry for each of them."""

    rows: Array
    time: Array
    is_censored: Array
    unit: Array
    mass: Array
    stratum: Array
    """In the censoring model."""
    entry: Array | None = None
    """If any enter after the start or the landmark; minus infinity for the others."""

    @cached_property
    def is_last(self) -> Array:
        """The censored whom nobody in their stratum outlasts, as where follow-up is capped."""
        last = np.zeros(self.stratum.max(initial=0) + 1)
        np.maximum.at(last, self.stratum, self.time)
        return self.is_censored & (self.time == last[self.stratum])

    @cached_property
    def until(self) -> Array:
        """A subject is at risk at the horizons below this.

        Events leave before a tied censoring, so the censored are free of events at their own time.
        Those followed longer stand for them there; the last have to stand for themselves.
        """
        until = self.time.copy()
        until[self.is_last] = np.nextafter(until[self.is_last], np.inf)
        return until

    def is_at_risk(self, horizon: float) -> Array:
        """Who has entered before the horizon, and is followed past it."""
        is_late = self.until > horizon
        return is_late if self.entry is None else is_late & (self.entry < horizon)

    @property
    def limit(self) -> float:
        """Past this horizon, nobody is left to stand for those who were censored."""
        return float(self.time[self.is_last].min(initial=np.inf))


class Status(NamedTuple):
    """What each followed subject is at a horizon."""

    is_case: Array
    is_control: Array


def histories_of(sample: Sample) -> Histories:
    """The sample's outcome."""
    assert isinstance(sample.outcome, Histories)
    return sample.outcome


def is_eligible(histories: Histories, question: Question) -> Array:
    """Who needs a prediction."""
    target, landmark, _ = question
    eligible = histories.end > question.start
    state = None if landmark is None else landmark.state
    if isinstance(target, FirstExit):
        state = target.source
    if state is not None:
        eligible &= histories.state_at(question.start) == histories.code(state)
    return eligible


def has_happened(histories: Histories, question: Question, horizon: float) -> Array:
    """Who is known to have the target by the horizon."""
    target = question.target
    if isinstance(target, State):
        return histories.state_at(horizon) == histories.code(target.state)
    if isinstance(target, Transition):
        moves = histories.moves
        is_move = moves.source == histories.code(target.source)
        is_move &= moves.destination == histories.code(target.destination)
        return moves.count(is_move & (moves.time > question.start) & (moves.time <= horizon)) > 0
    if isinstance(target, int):
        return (histories.last_state == histories.code(target)) & (histories.end <= horizon)
    time, state = histories.moves.first_after(question.start)
    return (state == histories.code(target.destination)) & (time <= horizon)


def follow_up(
    sample: Sample, question: Question, censoring: "Censoring", *, is_cause_specific: bool
) -> FollowUp:
    """One object for all targets with the same follow-up, so that they share a censoring model.

    If it `is_cause_specific`, the other causes count as censoring.
    """
    histories, target = histories_of(sample), question.target

    def follow() -> FollowUp:
        time, has_ended = histories.end, histories.is_absorbed
        if isinstance(target, FirstExit):
            left = histories.moves.first_after(question.start)[0]
            time, has_ended = np.minimum(left, time), np.isfinite(left)
        if is_cause_specific:
            has_ended = has_ended & has_happened(histories, question, np.inf)
        rows = np.flatnonzero(is_eligible(histories, question) & (sample.mass > 0))
        columns = (time, ~has_ended, sample.unit, sample.mass, censoring._strata(histories))
        followed = FollowUp(rows, *(column[rows] for column in columns))
        if histories.entry is None:
            return followed
        is_delayed = (entry := histories.entry[rows]) > max(question.start, 0)
        entry = np.where(is_delayed, entry, -np.inf)
        return replace(followed, entry=entry) if is_delayed.any() else followed

    leaves = (target.source,) if isinstance(target, FirstExit) else None
    key = ("follow-up", censoring, question.landmark, leaves, target if is_cause_specific else None)
    return sample.shared(key, follow)


def status_at(sample: Sample, question: Question, followed: FollowUp, horizon: float) -> Status:
    """Those censored by the horizon, or yet to enter, are neither cases nor controls."""

    def classify() -> Status:
        has_ended = ~followed.is_censored & (followed.time <= horizon)
        is_known = followed.is_at_risk(horizon) | has_ended
        happened = has_happened(histories_of(sample), question, horizon)[followed.rows]
        return Status(is_known & happened, is_known & ~happened)

    return sample.shared(("status", followed, question.target, horizon), classify)
