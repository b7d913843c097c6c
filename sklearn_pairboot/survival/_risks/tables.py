"""From the user's own tables of risks to the columns that answer a question."""

from numbers import Real
from typing import Any

import numpy as np

from ..._cohort.columns import listing, to_floats
from ..._counts import Array
from ..._predict.model import Model
from ..._predict.precomputed import Precomputed
from .._censoring.follow_up import has_happened, is_eligible
from .._outcomes.histories import Histories
from .._outcomes.targets import Move, Question, State, time_text
from .names import Choice, choose_columns, choose_lone

ROUNDING = 1e-12
_MOSTLY = 0.75  # of the subjects: models fitted horizon by horizon may fall for some
_CLEAR_FALL = 0.1  # of the mean risk: such models may also dip between close horizons
_ENOUGH = 2_000  # subjects, to see which way risks move
_CLEARLY = 2.0  # standard errors
_KEYS = (
    "Key its dict by target, or by (target, landmark). For risks by horizon, pass "
    "pandas.DataFrame(risks)."
)


def table_for(model: Precomputed, question: Question) -> Precomputed:
    """The part of the predictions that answers the question."""
    target, landmark, _ = question
    if model.parts is None:
        return model
    # Where risks are given by landmark, those under the bare target are from the start.
    is_by_landmark = any(
        isinstance(key, tuple) and key[:1] == (target,) and key[1:] != (None,)
        for key in model.parts
    )
    for key in [(target, landmark)] + [target] * (landmark is None or not is_by_landmark):
        if key in model.parts:
            return model.parts[key]
    at = f" with landmark={landmark!r}" if is_by_landmark else ""
    raise ValueError(
        f"{model.subject} has risks for {listing(model.parts)}, but none for the target "
        f"{target!r}{at}. {_KEYS}"
    )


def fills(model: Model, question: Question) -> bool:
    """Whether the model is a table with as many columns as the question has horizons."""
    if not isinstance(model, Precomputed):
        return False
    return table_for(model, question).array.shape[1:] == (len(question.horizons),)


def claim(model: Model, question: Question, advice: str, state: str | None = None) -> None:
    """Raise if predictions, or those named after `state`, were read as another target's."""

    def event(question: Question) -> Any:
        # The same move is one event, however it is scored.
        target = question.target
        move = (target.source, target.destination) if isinstance(target, Move) else None
        return move or target

    if event(first := model.shared(("question", state), lambda: question)) != event(question):
        raise ValueError(
            f"{model.subject} has one set of risks for both [{first}] and [{question}]. {advice}"
        )


def given_risks(
    model: Precomputed, histories: Histories, question: Question, *, is_ranked: bool
) -> Array:
    """The columns for the question, or all if nothing says which; their number is unchecked."""
    table, horizons, subject = table_for(model, question), question.horizons, model.subject
    _refuse_horizons_as_keys(model, histories, question)
    values = (table.for_ranking() if is_ranked else table).array
    values, names = values.reshape(len(values), -1), table.column_names
    is_one_score = is_ranked and values.shape[1] == 1
    if values.shape[1] == 1 and (is_one_score or names is None):
        name = names[0] if names else getattr(table.data, "name", None) or model.name
        choice = choose_lone(name, question, histories.labels, subject, is_ranked=is_ranked)
    elif names is None:
        choice = Choice(list(range(values.shape[1])))
    else:
        choice = choose_columns(names, question, histories.labels, subject)
    claim(table, question, "Pass a dict for each model, by target.", choice.state)
    values = values[:, choice.columns]
    if not (choice.names_horizons or (is_ranked and values.shape[1] == 1)):
        if (first := table.shared("horizons", lambda: horizons)) != horizons:
            raise ValueError(
                f"{subject} has one array of risks for both the horizons {listing(first)} and "
                f"{listing(horizons)}. Pass a frame whose columns are named by horizon."
            )
        if values.shape[1] == len(horizons) > 1:
            risks = to_floats(values, subject)[is_eligible(histories, question)]
            _check_order(risks, names if choice.names_other else None, question, subject)
    if choice.names_survival and (values.shape[1] == 1 or isinstance(question.target, State)):
        _refuse_survival(to_floats(values[:, -1], subject), histories, question, subject)
    return values


def falls(change: Array) -> Any:
    """For each column of changes in risk, whether most of them are falls."""
    return (change < -ROUNDING).sum(axis=0) > _MOSTLY * (np.abs(change) > ROUNDING).sum(axis=0)


def _refuse_horizons_as_keys(model: Precomputed, histories: Histories, question: Question) -> None:
    keys = [key for key in model.parts or () if isinstance(key, Real)]
    # A cohort of competing causes may lack one for which there are risks.
    may_lack = len(histories.labels) > 2 and not set(question.horizons) <= set(keys)
    unknown = [key for key in keys if key not in histories.labels]
    if unknown and not may_lack:
        raise ValueError(
            f"{model.subject} has risks under {listing(unknown)}, which y does not hold as a "
            f"cause. {_KEYS}"
        )


def _check_order(risks: Array, names: list[Any] | None, question: Question, subject: str) -> None:
    """Columns that go by position must rise; if they have `names`, that is all the evidence."""
    risks = risks[:: 1 + len(risks) // _ENOUGH]
    can_fall, steps = isinstance(question.target, State), np.diff(risks)
    if names is not None and (can_fall or falls(steps).any()):
        raise ValueError(
            f"{subject} has the columns {listing(names)}, and neither their names nor rising "
            f"values show that they are the horizons {listing(question.horizons)}. Name each after "
            "its horizon; or, if the positions are right, pass .to_numpy()."
        )
    are_probabilities = risks.size and risks.min() >= 0 and risks.max() <= 1
    if can_fall or not are_probabilities or falls(risks[:, -1] - risks[:, 0]):
        return  # a fall throughout is refused as survival
    is_dip = falls(steps) & (-steps.mean(axis=0) > _CLEAR_FALL * risks.mean(axis=0).max())
    if is_dip.any():
        before, after = map(time_text, question.horizons[is_dip.argmax() :][:2])
        raise ValueError(
            f"{subject} has risks that fall from the horizon {before} to {after} for most "
            "subjects. Put the columns in the order of the horizons; or, if they are, pass a frame "
            "whose columns are named by horizon."
        )


def _refuse_survival(risk: Array, histories: Histories, question: Question, subject: str) -> None:
    """One minus a column keeps its name, so only the outcome can show which this is."""
    kept = is_eligible(histories, question) & np.isfinite(risk)
    is_case, risk = has_happened(histories, question, question.horizons[-1])[kept], risk[kept]
    if is_case.all() or not is_case.any():
        return
    error = risk.std() * np.sqrt(1 / is_case.sum() + 1 / (~is_case).sum())
    if risk[is_case].mean() - risk[~is_case].mean() <= _CLEARLY * error + ROUNDING:
        raise ValueError(
            f"{subject} is named like a survival probability, and is not clearly higher for the "
            "cases. Pass 1 - survival, under a name such as "
            f"'risk_{time_text(question.horizons[-1])}'."
        )
