"""Questions that a cohort cannot answer."""

import math

from .._cohort.columns import listing
from ._censoring import Censoring, Cox
from ._events import EventTimes
from ._follow_up import FollowUp
from ._histories import Histories
from ._targets import Move, Question, State, time_text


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
    is_lost = needs_survivors and followed.is_censored[followed.time == last].any()
    if horizon < last or (not is_lost and horizon in (last, math.inf)):
        return
    usable = f"above {time_text(max(question.start, 0))} and "
    usable += f"{'below' if is_lost else 'up to'} {time_text(last)}"
    usable += "" if needs_survivors else ", or None"
    raise ValueError(
        f"The horizon {time_text(horizon)} is beyond follow-up for [{question}]: nobody is "
        f"followed past {time_text(last)}. Usable horizons are {usable}, in y's unit of time."
    )


def check_censoring(
    histories: Histories, question: Question, followed: FollowUp, censoring: Censoring
) -> None:
    """Raise unless the model has its columns, and weights up to the last horizon."""
    if isinstance(censoring, Cox):
        censoring._design(histories)
    elif censoring.strata is not None:
        lost_at = followed.lost_at(censoring._strata(histories)[followed.rows])
        if (limit := lost_at.min()) <= question.horizons[-1]:
            where = censoring._describe_stratum(histories, followed.rows[lost_at.argmin()])
            raise ValueError(
                f"The horizon {time_text(question.horizons[-1])} is beyond follow-up in the "
                f"censoring stratum {where}, whose last subject is censored at {time_text(limit)}. "
                f"Usable horizons are below {time_text(limit)}; or merge strata."
            )
