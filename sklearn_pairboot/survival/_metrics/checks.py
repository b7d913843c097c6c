"""Questions that a cohort cannot answer."""

import math

from ..._cohort.columns import listing
from .._censoring.follow_up import FollowUp
from .._censoring.models import Censoring, Cox, KaplanMeier
from .._outcomes.events import EventTimes
from .._outcomes.histories import Histories
from .._outcomes.targets import Move, Question, State, time_text


def check_target(histories: Histories, question: Question) -> None:
    """Raise unless the target and the landmark name things that happen in y."""
    target, landmark, _ = question
    if isinstance(target, int):
        if not isinstance(histories, EventTimes):
            raise ValueError(
                f"target={target} is a cause, which has no single meaning for Paths. Use State(j), "
                f"Transition(h, j) or FirstExit(h, j), with the states "
                f"{listing(histories.labels, 20)}."
            )
        if target not in histories.labels:
            raise ValueError(
                f"target={target}, but y holds {listing(histories.labels[1:]) or 'no event'} as "
                "causes. Choose one that occurs; 0 is censoring."
            )
    states = [target.state] if isinstance(target, State) else []
    states += [target.source, target.destination] if isinstance(target, Move) else []
    states += [] if landmark is None or landmark.state is None else [landmark.state]
    if unknown := [state for state in states if state not in histories.labels]:
        raise ValueError(
            f"[{question}] names the state {unknown[0]!r}, but y has the states "
            f"{listing(histories.labels, 20)}."
        )
    if isinstance(target, Move) and (target.source, target.destination) not in histories.graph:
        raise ValueError(
            f"Nobody in y makes {target!r}. The moves made are {listing(histories.graph, 20)}."
        )


def check_horizons(question: Question, followed: FollowUp, *, needs_survivors: bool) -> None:
    """Raise unless somebody is followed for long enough."""
    if not followed.rows.size:
        raise ValueError(
            f"Nobody is left to score for [{question}]: no subject with weight is in that state, "
            "and still followed, at the landmark or the start. Choose another landmark or state."
        )
    last, horizon = followed.time.max(), question.horizons[-1]
    if horizon <= last or horizon == math.inf:
        return
    usable = f"above {time_text(max(question.start, 0))} and up to {time_text(last)}"
    usable += "" if needs_survivors else ", or None"
    raise ValueError(
        f"The horizon {time_text(horizon)} is beyond follow-up for [{question}]: nobody is "
        f"followed past {time_text(last)}. Usable horizons are {usable}, in y's unit of time."
    )


def check_censoring(
    histories: Histories, question: Question, followed: FollowUp, censoring: Censoring
) -> None:
    """Raise unless the model has its columns, and weights up to the last horizon."""
    if followed.entry is not None and censoring != KaplanMeier():
        raise ValueError(
            f"Delayed entry cannot be combined with censoring={censoring!r}: its weights assume "
            "that entry and censoring are independent of everything else. Use the default "
            "censoring, with `by` for a score within each stratum; or keep those who entered by "
            "some time s, and pass landmark=Landmark(s)."
        )
    if isinstance(censoring, Cox):
        censoring._design(histories)
    elif censoring.strata is not None and (limit := followed.limit) < question.horizons[-1]:
        row = followed.rows[followed.is_last & (followed.time == limit)][0]
        raise ValueError(
            f"The horizon {time_text(question.horizons[-1])} is beyond follow-up in the censoring "
            f"stratum {censoring._describe_stratum(histories, row)}, whose last subject is "
            f"censored at {time_text(limit)}. Usable horizons are up to {time_text(limit)}; or "
            "merge strata."
        )
