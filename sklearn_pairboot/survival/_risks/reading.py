"""One model's checked risks, with a column for each horizon."""

import math
from collections.abc import Iterator

import numpy as np

from ..._cohort.columns import as_numbers, listing, to_floats
from ..._cohort.containers import as_array
from ..._counts import Array
from ..._notice import Notice
from ..._predict.fitted import Fitted
from ..._predict.model import Model
from ..._predict.precomputed import Precomputed
from .._censoring.follow_up import is_eligible
from .._outcomes.events import EventTimes
from .._outcomes.histories import Histories
from .._outcomes.targets import Question, State
from .estimators import (
    INCIDENCE,
    OWN,
    curve_method,
    curve_risks,
    has_own_risks,
    own_risks,
    risk_scores,
)
from .tables import ROUNDING, claim, falls, given_risks, table_for


def read_risks(model: Model, histories: Histories, question: Question, *, is_ranked: bool) -> Array:
    """Shape (n_subjects, n_horizons); 0 for those who need no prediction.

    If they are only ranked, any scores will do, and one column may serve every horizon.
    """
    if isinstance(model, Precomputed):
        values, is_by_hand = given_risks(model, histories, question, is_ranked=is_ranked), True
    else:
        assert isinstance(model, Fitted)
        if is_by_hand := has_own_risks(model):
            values = _own(model, histories, question, is_ranked)
        else:
            values = _predicted(model, histories, question, is_ranked)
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
    are_probabilities = values.min() >= -ROUNDING and values.max() <= 1 + ROUNDING
    is_conditioned = not is_by_hand and question.landmark is not None
    if not (is_ranked or are_probabilities or is_conditioned):
        model.check_probabilities(values)
    if is_by_hand and are_probabilities and not isinstance(question.target, State):
        _refuse_falling(model, values[:, -1] - values[:, 0])
    return np.broadcast_to(values, shape)


def risk_notices(metric: str, model: Model, question: Question, risks: Array) -> Iterator[Notice]:
    """Doubts that `risks` are probabilities given the landmark."""
    if n_outside := np.count_nonzero((risks < -ROUNDING) | (risks > 1 + ROUNDING)):
        message, detail = (
            f"{model.subject} has curves that are not monotone, so {n_outside} of its risks from "
            f"the landmark lie outside [0, 1]{ends}. They are scored as they are. To clip them, "
            "pass precomputed risks."
            for ends in ("", f" (range {risks.min():.3g} to {risks.max():.3g})")
        )
        yield Notice("risks_out_of_range", message, metric=metric, detail=detail)
    if isinstance(model, Precomputed):
        first = table_for(model, question).shared("landmark", lambda: question)
        if first.start != question.start:
            message = (
                f"{model.subject} has one set of risks for both [{first}] and [{question}], though "
                "risks change with what is known at a landmark. To give each its own, pass a dict "
                "by (target, landmark)."
            )
            yield Notice("risks_reused", message, metric=metric)


def _refuse_falling(model: Model, change: Array) -> None:
    if falls(change):
        n_falling = np.count_nonzero(change < -ROUNDING)
        raise ValueError(
            f"{model.subject} has values that fall with the horizon for {n_falling} subjects, like "
            "survival probabilities. Risks rise: pass 1 - survival, with the columns in the order "
            "of the horizons."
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
        claim(model, question, advice)
    if method is None:
        return risk_scores(model)
    return curve_risks(model, question, histories.labels, is_eligible(histories, question))


def _own(model: Fitted, histories: Histories, question: Question, is_ranked: bool) -> Array:
    """What ``predict_risk`` gives, whose columns may have names too."""

    def predict(model: Fitted) -> Array:
        table = Precomputed(model.name, own_risks(model, question))
        if table.column_names is None:
            return table.array
        return given_risks(table, histories, question, is_ranked=is_ranked)

    return model.derived((OWN, *question), predict)
