"""One model's checked risks, with a column for each horizon."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._cohort.columns import as_array, as_numbers, listing, to_floats
from .._counts import Array
from .._notice import Notice
from .._predict.fitted import Fitted
from .._predict.model import Model
from .._predict.precomputed import Precomputed
from ._estimators import INCIDENCE, curve_method, curve_risks, own_risks, risk_scores
from ._events import EventTimes
from ._follow_up import is_eligible
from ._histories import Histories
from ._targets import Move, Question, State, time_text

_MOSTLY = 0.75  # of the subjects: models fitted horizon by horizon may fall for some
_ROUNDING = 1e-12


def read_risks(model: Model, histories: Histories, question: Question, *, is_ranked: bool) -> Array:
    """Shape (n_subjects, n_horizons); 0 for those who need no prediction.

    If they are only ranked, any scores will do, and one column may serve every horizon.
    """
    if isinstance(model, Precomputed):
        values, is_by_hand = _given(model, question, is_ranked), True
    else:
        assert isinstance(model, Fitted)
        own = own_risks(model, question)
        is_by_hand = own is not None
        values = own if is_by_hand else _predicted(model, histories, question, is_ranked)
    values = to_floats(as_array(values, model.subject), model.subject).astype(np.float64)
    values = values[:, None] if values.ndim == 1 else values
    shape = (histories.end.size, len(question.horizons))
    if values.shape != shape and not (is_ranked and values.shape == (shape[0], 1)):
        raise ValueError(
            f"{model.subject} has risks of shape {values.shape}, but {shape} is needed: a row per "
            f"subject and a column for each of the horizons {listing(question.horizons)}. Pass "
            "precomputed risks as a dict with one such array per model."
        )
    eligible = is_eligible(histories, question)
    values[~eligible] = 0.0
    as_numbers(values, model.subject)
    are_probabilities = values.min() >= -_ROUNDING and values.max() <= 1 + _ROUNDING
    is_conditioned = not is_by_hand and question.landmark is not None
    if not (is_ranked or are_probabilities or is_conditioned):
        model.check_probabilities(values)
    if is_by_hand and are_probabilities and not isinstance(question.target, State):
        _refuse_falling(model, values[:, -1] - values[:, 0])
    return np.broadcast_to(values, shape)


def risk_notices(metric: str, model: Model, question: Question, risks: Array) -> Iterator[Notice]:
    """Doubts that `risks` are probabilities given the landmark."""
    if n_outside := np.count_nonzero((risks < -_ROUNDING) | (risks > 1 + _ROUNDING)):
        message = (
            f"{model.subject} has curves that are not monotone, so {n_outside} of its risks from "
            f"the landmark lie outside [0, 1] (range {risks.min():.3g} to {risks.max():.3g}). They "
            "are scored as they are. To clip them, pass precomputed risks."
        )
        yield Notice("risks_out_of_range", message, metric=metric)
    if isinstance(model, Precomputed):
        first = _table(model, question).shared("landmark", lambda: question)
        if first.start != question.start:
            message = (
                f"{model.subject} has one set of risks for both [{first}] and [{question}], though "
                "risks change with what is known at a landmark. To give each its own, pass a dict "
                "by (target, landmark)."
            )
            yield Notice("risks_reused", message, metric=metric)


def _refuse_falling(model: Model, change: Array) -> None:
    n_falling = np.count_nonzero(change < -_ROUNDING)
    if n_falling > _MOSTLY * np.count_nonzero(np.abs(change) > _ROUNDING):
        raise ValueError(
            f"{model.subject} has values that fall with the horizon for {n_falling} subjects, like "
            "survival probabilities. Risks rise: pass 1 - survival, with the columns in the order "
            "of the horizons."
        )


def _claim(model: Model, question: Question, advice: str) -> None:
    """Raise if predictions that name no target were already read as those of another."""

    def event(question: Question) -> Any:
        # The same move is one event, however it is scored.
        target = question.target
        move = (target.source, target.destination) if isinstance(target, Move) else None
        return move or target

    if event(first := model.shared("question", lambda: question)) != event(question):
        raise ValueError(
            f"{model.subject} has one set of risks for both [{first}] and [{question}]. {advice}"
        )


def _predicted(model: Fitted, histories: Histories, question: Question, is_ranked: bool) -> Array:
    if not isinstance(histories, EventTimes):
        raise TypeError(
            f"{model.subject} has no predict_risk(X, horizons, target=, landmark=), which an "
            "estimator needs for Paths. Give it one, or pass precomputed risks."
        )
    method = curve_method(model) if math.isfinite(question.horizons[-1]) else None
    if method is None and (not is_ranked or question.state == 0):
        raise TypeError(
            f"{model.subject} gives no probabilities by predict_survival_function, "
            "predict_cumulative_incidence or predict_risk. Use AUC or Concordance for a risk "
            "score; CoxnetSurvivalAnalysis needs fit_baseline_model=True."
        )
    if method != INCIDENCE and len(histories.labels) > 2:
        advice = "Use a model of cumulative incidence, or pass precomputed risks."
        if not is_ranked and question.state != 0:
            raise ValueError(
                f"{model.subject} predicts survival from one event, but y has competing causes, "
                f"and one minus survival is then not the risk of a cause. {advice}"
            )
        _claim(model, question, advice)
    if method is None:
        return risk_scores(model)
    return curve_risks(model, question, is_eligible(histories, question))


def _table(model: Precomputed, question: Question) -> Precomputed:
    """The part of the predictions that answers the question."""
    target, landmark, _ = question
    if model.parts is None:
        return model
    for key in ((target, landmark), target):
        if key in model.parts:
            return model.parts[key]
    raise ValueError(
        f"{model.subject} has risks for {listing(model.parts)}, but none for the target "
        f"{target!r}. Key its dict by target, or by (target, landmark)."
    )


def _given(model: Precomputed, question: Question, is_ranked: bool) -> Array:
    table, horizons = _table(model, question), question.horizons
    _claim(table, question, "Pass a dict for each model, by target.")
    if (named := _named_columns(table, horizons)) is not None:
        return table.array.reshape(len(table.array), -1)[:, named]
    is_one_score = is_ranked and table.array.shape[1:] in ((), (1,))
    if not is_one_score and (first := table.shared("horizons", lambda: horizons)) != horizons:
        raise ValueError(
            f"{model.subject} has one array of risks for both the horizons {listing(first)} and "
            f"{listing(horizons)}. Pass a frame whose columns are named by horizon."
        )
    return table.array


def _named_columns(table: Precomputed, horizons: Sequence[float]) -> list[int] | None:
    """Which column belongs to each horizon, if names such as 12 or "risk_12" say."""
    names: list[Any] = table.column_names or []
    endings = [re.search(r"\d+(\.\d+)?$", str(name)) for name in names]
    times = [time_text(float(ending[0])) if ending else None for ending in endings]
    wanted = [time_text(horizon) for horizon in horizons]
    counts_positions = times == [str(i) for i in range(len(times))]
    if counts_positions or not math.isfinite(horizons[-1]):
        return None
    if all(times.count(time) == 1 for time in wanted):
        return [times.index(time) for time in wanted]
    # Other endings may count columns from 1, or be in another unit; a partial match is a mistake.
    counts_from_one = times == [str(i + 1) for i in range(len(times))]
    if (set(times) & set(wanted) and not counts_from_one) or not isinstance(names[0], str):
        raise ValueError(
            f"{table.subject} has the columns {listing(names)}, which are not the horizons "
            f"{listing(horizons)}. Name each after its horizon; or, if the positions are right, "
            "pass .to_numpy()."
        )
    return None
