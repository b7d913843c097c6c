"""Metrics that users build from parameters or from other metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._counts import Array, Batch
from .._predict.model import PREDICT, SCORE, Model
from .._predict.precomputed import Precomputed
from .base import Evaluator, Metric, Scoring, Setting
from .ranking import PartialAuc, SensitivityAtSpecificity
from .scoring import read_metric

_TRAITS = (
    "direction",
    "bounds",
    "target",
    "identity",
    "needs",
    "pos_label",
    "takes_weights",
    "is_loss",
    "is_replayed",
    "depends_on_prevalence",
    "analytic_method",
    "undefined_reason",
)


class _Thresholded(Metric):
    methods = SCORE[::-1]
    event: Any = None
    """The class whose score is cut, if not the comparison's event."""

    def __init__(self, inner: Metric, threshold: float) -> None:
        vars(self).update({trait: getattr(inner, trait) for trait in _TRAITS})
        self.inner, self.threshold, self.needs = inner, threshold, "classes"
        self.name = f"{inner.name}@{threshold:g}"

    def with_event(self, pos_label: Any) -> Self:
        if pos_label is None:
            return self
        inner = self.inner if self.pos_label is not None else self.inner.with_event(pos_label)
        return self.updated(event=pos_label, inner=inner, pos_label=inner.pos_label)

    def _cut(self, model: Model, outcome: Outcome) -> Model:
        if outcome.classes is None:
            scores = model.scores(self.methods, outcome, None)
            return Precomputed(model.name, scores >= self.threshold)
        # The cut is on the event, whichever class the inner metric then looks at.
        event = self.updated(pos_label=self.event).positive(outcome)
        is_flagged = model.scores(self.methods, outcome, event) >= self.threshold
        return Precomputed(model.name, outcome.classes[np.where(is_flagged, event, 1 - event)])

    def predict(self, model: Model, outcome: Outcome) -> Any:
        key = ("cut", self.threshold, self.event)
        return self.inner.predict(model.shared(key, lambda: self._cut(model, outcome)), outcome)

    def check_cohort(self, sample: Sample) -> None:
        self.inner.check_cohort(sample)

    def examined(self, sample: Sample, predictions: Sequence[Any], setting: Setting) -> Self:
        return self.updated(inner=self.inner.examined(sample, predictions, setting))

    def prepare(self, sample: Sample, predictions: Sequence[Any]) -> Evaluator:
        return self.inner.evaluator(sample, predictions)

    def influence(self, sample: Sample, predictions: Sequence[Any]) -> Array:
        return self.inner.sign * self.inner.influence(sample, predictions)


def at_threshold(scoring: Any, threshold: float) -> Metric:
    """A metric of labels, for the decision ``score >= threshold``.

    Parameters
    ----------
    scoring : str or scorer
        Any metric of predicted labels, such as ``"f1"``, ``"recall"`` or ``"specificity"``.
    threshold : float
        The cut on the probability of ``pos_label``; for an estimator without probabilities, on
        its decision function; for precomputed predictions, on the column. Fix it in advance: the
        interval does not cover choosing it on the same rows.

    Returns
    -------
    metric
        An entry for ``scoring``, named like ``"f1@0.3"``.

    Examples
    --------
    >>> from sklearn_pairboot import at_threshold
    >>> at_threshold("f1", 0.3)
    <metric f1@0.3>
    """
    inner = read_metric(scoring, "at_threshold")
    if tuple(inner.methods) != PREDICT or inner.needs not in ("classes", "any"):
        raise ValueError(
            f"at_threshold needs a metric of predicted labels, such as 'f1'; {inner.name!r} reads "
            "scores or numbers, and needs no threshold."
        )
    if not isinstance(threshold, Real) or np.isnan(threshold):
        raise ValueError(f"threshold must be a number, got {threshold!r}.")
    return _Thresholded(inner, float(threshold))


def partial_auc(max_fpr: float, *, standardize: bool = True) -> Metric:
    """The area under the ROC curve up to a false positive rate.

    Parameters
    ----------
    max_fpr : float
        Above 0 and at most 1. The curve runs straight through ties.
    standardize : bool, default=True
        Whether to rescale so that chance is 0.5 and perfection 1 (McClish), as
        ``roc_auc_score(max_fpr=...)`` does.

    Returns
    -------
    metric
        An entry for ``scoring``.

    Examples
    --------
    >>> from sklearn_pairboot import partial_auc
    >>> partial_auc(0.1)
    <metric partial_auc@0.1>
    """
    metric = PartialAuc(max_fpr, standardize)
    name = f"{'' if standardize else 'raw_'}partial_auc@{max_fpr:g}"
    return metric.updated(name=name, identity=name)


def sensitivity_at_specificity(specificity: float) -> Metric:
    """The highest sensitivity of any threshold with at least the given specificity.

    The threshold is found again for each model in each resample, and never splits a tie.

    Parameters
    ----------
    specificity : float
        From 0 to 1.

    Returns
    -------
    metric
        An entry for ``scoring``.

    Examples
    --------
    >>> from sklearn_pairboot import sensitivity_at_specificity
    >>> sensitivity_at_specificity(0.9)
    <metric sensitivity@specificity=0.9>
    """
    metric = SensitivityAtSpecificity(specificity)
    name = f"sensitivity@specificity={specificity:g}"
    return metric.updated(name=name, identity=name)


@dataclass(frozen=True)
class ScorerPair(Scoring):
    """Score the baseline in one way and the challenger in another.

    With one model, both scorers score it and the two sides are named after them. If they wrap
    different metrics, the difference has an interval and a p-value but no winner.

    Parameters
    ----------
    baseline, challenger : str, scorer or callable
        Single entries of ``scoring``, with the same better direction.

    Examples
    --------
    >>> from sklearn_pairboot import ScorerPair, at_threshold
    >>> ScorerPair(at_threshold("f1", 0.5), at_threshold("f1", 0.3))
    ScorerPair(baseline=<metric f1@0.5>, challenger=<metric f1@0.3>)
    """

    baseline: Any
    challenger: Any

    def expand(self, models: Sequence[Model]) -> list[Metric]:
        return [
            PairedMetrics(*(read_metric(s, "ScorerPair") for s in (self.baseline, self.challenger)))
        ]


class PairedMetrics(Metric):
    """A different metric for each of two sides."""

    def __init__(self, first: Metric, second: Metric) -> None:
        if first.direction != second.direction:
            raise ValueError(
                f"ScorerPair needs the same direction on both sides, but {first.name!r} is better "
                f"when {first.direction} and {second.name!r} when {second.direction}."
            )
        self.sides = (first, second)
        self.name = first.name if first.name == second.name else f"{first.name} vs {second.name}"
        self.direction = first.direction
        self.has_winner = first.identity is not None and first.identity == second.identity
        self.target = first.target if first.target == second.target else None
        self.bounds = (
            min(first.bounds[0], second.bounds[0]),
            max(first.bounds[1], second.bounds[1]),
        )
        self.needs = (
            first.needs if first.needs == "classes" or second.needs == "any" else second.needs
        )
        self.takes_weights = first.takes_weights and second.takes_weights
        self.takes_exposure = first.takes_exposure and second.takes_exposure
        self.is_loss = self.has_winner and first.is_loss
        self.is_replayed = first.is_replayed or second.is_replayed
        self.is_users = first.is_users and second.is_users
        self.depends_on_prevalence = first.depends_on_prevalence or second.depends_on_prevalence
        self.undefined_reason = "; or ".join(dict.fromkeys(s.undefined_reason for s in self.sides))
        if first.analytic_method == second.analytic_method:
            self.analytic_method = first.analytic_method

    def side_names(self) -> list[str]:
        """What to call the two sides where they score one model."""
        first, second = (side.name for side in self.sides)
        return [first, second] if first != second else [f"{first}-1", f"{first}-2"]

    def with_baseline(self, position: int) -> "PairedMetrics":
        """The pair for models of which the one at `position` is the baseline."""
        return self.updated(sides=self.sides[::-1]) if position else self

    def read_outcome(self, y: Any) -> Outcome | None:
        return self.sides[0].read_outcome(y)

    def check_cohort(self, sample: Sample) -> None:
        for side in self.sides:
            side.check_cohort(sample)

    def count_cases(self, sample: Sample) -> tuple[int, int] | None:
        counts = [count for side in self.sides if (count := side.count_cases(sample))]
        return min(counts, key=min, default=None)

    def predict(self, model: Model, outcome: Outcome) -> Any:
        raise TypeError("ScorerPair scores two sides, so it cannot score one model alone.")

    def predict_all(self, models: Sequence[Model], outcome: Outcome) -> list[Any]:
        return [side.predict(m, outcome) for side, m in zip(self.sides, models, strict=True)]

    def examined(self, sample: Sample, predictions: Sequence[Any], setting: Setting) -> Self:
        pairs = zip(self.sides, predictions, strict=True)
        return self.updated(sides=tuple(side.examined(sample, [p], setting) for side, p in pairs))

    def prepare(self, sample: Sample, predictions: Sequence[Any]) -> Evaluator:
        sides = [s.evaluator(sample, [p]) for s, p in zip(self.sides, predictions, strict=True)]
        return partial(_score_sides, sides)

    def influence(self, sample: Sample, predictions: Sequence[Any]) -> Array:
        pairs = zip(self.sides, predictions, strict=True)
        return np.hstack([side.sign * side.influence(sample, [p]) for side, p in pairs])


def _score_sides(sides: list[Evaluator], batch: Batch) -> Array:
    return np.vstack([side(batch) for side in sides])
