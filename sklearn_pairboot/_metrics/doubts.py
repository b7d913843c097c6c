"""Signs that a column of scores is not what the metric takes it for."""

from collections.abc import Sequence

import numpy as np

from .._cohort.outcome import Outcome
from .._counts import Array
from .._notice import Notice
from .._predict.model import Model
from .base import Metric

_CLEARLY = 3.0  # standard errors


def reversed_notice(model: str, metric: str, evidence: str) -> Notice:
    """Say that a model seems to score the other class."""
    return Notice(
        "reversed_scores",
        f"Model {model!r} {evidence}. Scores are never flipped: check that higher means more "
        "likely to be the event, and that pos_label names the event.",
        metric=metric,
    )


def score_notices(metric: Metric, outcome: Outcome, models: Sequence[Model]) -> list[Notice]:
    """Notices of hard labels and, where the metric has no chance level to show it, reversal."""
    if not outcome.is_binary:
        return []
    positive = metric.positive(outcome, is_symmetric=True)
    notices = []
    for model in models:
        scores = model.scores(metric.methods, outcome, positive)
        if _are_labels(scores[:100]) and _are_labels(scores) and np.ptp(scores) > 0:
            message = (
                f"Model {model.name!r} holds only two values, like predicted labels. "
                f"{metric.name!r} is meant for probabilities or scores: pass those instead."
            )
            notices.append(Notice("hard_labels", message, metric=metric.name))
        if metric.chance is None and _falls_with(scores, outcome.is_class(positive)):
            evidence = "gives events clearly lower scores than other rows"
            notices.append(reversed_notice(model.name, metric.name, evidence))
    return notices


def _are_labels(scores: Array) -> bool:
    return bool(((scores == 0) | (np.abs(scores) == 1)).all())


def _falls_with(scores: Array, is_event: Array) -> bool:
    with np.errstate(all="ignore"):
        product = (scores - scores.mean(dtype=np.float64)) * (is_event - is_event.mean())
        total = product.sum()
        return bool(total < 0 and total < -_CLEARLY * product.std() * np.sqrt(product.size))
