"""The two forms of a user's scorer: a function of predictions, and a callable of an estimator."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.metrics import cohen_kappa_score

from .._cohort.cohort import Sample
from .._cohort.columns import as_numbers, plain, refuse
from .._cohort.outcome import Outcome, has_default_positive
from .._compat import ScorerParts
from .._counts import Array
from .._notice import Notice
from .._predict.cells import holds_collections, holds_text, rows_beside
from .._predict.fitted import Fitted
from .._predict.mistaken import refuse_shifted_labels
from .._predict.model import PREDICT, SCORE, Model
from .._predict.precomputed import Precomputed
from .._predict.rows import Place, Rows, private_rows
from .._predict.stand_in import StoredCalls, as_fitted
from .arguments import Slot
from .base import Metric, Usage
from .probability import coarsest_epsilon
from .replay import Replayed

# What holds of a function of scikit-learn's whatever its arguments.
_OF_KNOWN = ("direction", "is_loss", "needs", "chance", "is_ranked", "is_clipped", "is_extreme")


class ReplayedFunction(Replayed):
    """What ``make_scorer`` wraps: a function of the outcome and the predictions.

    `known` is the kernel of the same function with its default arguments, if there is one.
    """

    def __init__(self, parts: ScorerParts, known: Metric | None) -> None:
        super().__init__(parts.function, parts.kwargs, 2, [*parts.requests, *parts.declined])
        self.known, self.requests = known, parts.requests
        # scikit-learn picks the scores by it only where it can see it, which is not in **kwargs.
        is_seen = "pos_label" in parts.kwargs or "pos_label" in self.parameters
        pos_label = self.arguments.get("pos_label") if is_seen else None
        # The defaults of scikit-learn's own functions give way to the comparison's event.
        has_default = (
            self.traits.is_users and "pos_label" in self.parameters.keys() - self.arguments
        )
        self.default_event = self.parameters["pos_label"].default if has_default else None
        # The sign of a scorer says which way is better, unless the function is known to disagree.
        facts: dict[str, Any] = {"direction": "lower" if parts.sign < 0 else "higher"}
        if known is not None:
            facts = {trait: getattr(known.traits, trait) for trait in _OF_KNOWN}
            facts["needs_pooling"] = known.traits.needs_pooling
            facts["bias"] = known.traits.bias
        elif "predict" not in parts.methods or "pos_label" in self.parameters:
            facts["needs"] = "classes"
        facts["requests"] = tuple(parts.requests.values())
        self.traits = self.traits._replace(methods=parts.methods, pos_label=pos_label, **facts)

    @property
    def _reads_scores(self) -> bool:
        return (self.known or self).traits.methods != PREDICT

    def _uses_pos_label(self, outcome: Outcome) -> bool:
        is_relevant = self.arguments.get("average", "binary") == "binary" or self._reads_scores
        return outcome.is_binary and "pos_label" in self.parameters and is_relevant

    def _own_event(self, outcome: Outcome) -> Any:
        """A default of None, of no class of y, or of the customary 1 gives way to our event."""
        assert outcome.classes is not None
        is_customary = self.default_event == 1 and outcome.positive is not None
        is_a_class = self.default_event in outcome.classes.tolist()
        return self.default_event if is_a_class and not is_customary else self.traits.pos_label

    def positive(self, outcome: Outcome, *, is_symmetric: bool = False) -> int:
        if outcome.is_binary and (event := self._own_event(outcome)) is not None:
            return outcome.position(event)
        return super().positive(outcome)

    def predict(self, model: Model, outcome: Outcome) -> Array:
        methods = model.usable(self.traits.methods)
        if self.known is not None and self._reads_scores and isinstance(model, Precomputed):
            methods = self.known.traits.methods  # a column has none, so the scorer's do not matter
            model = model.for_ranking() if self.traits.is_ranked else model
        if methods[0] == "predict":
            return self._predicted(model, outcome)
        positive = None
        if outcome.is_binary:
            # Told no pos_label, a function reads scores as those of the greater class.
            is_told = self._uses_pos_label(outcome) or self.traits.pos_label is not None
            positive = self.positive(outcome) if is_told else 1
            if not is_told and self.known is None and outcome.positive == 0:
                raise ValueError(
                    f"{self.name!r} has no pos_label argument, so it would read the scores as "
                    "those of the other class. Give its function that argument, or code y as 0 "
                    "and 1."
                )
        return model.scores([m for m in methods if m != "predict"], outcome, positive)

    def predict_all(self, models: Sequence[Model], outcome: Outcome) -> list[Array]:
        given = super().predict_all(models, outcome)
        floats = [each for each in given if each.dtype.kind == "f"]
        if not self.traits.is_clipped or len({each.dtype for each in floats}) < 2:
            return given
        floor = coarsest_epsilon(floats)
        for model, each in zip(models, given, strict=True):
            model.check_probabilities(each)  # or clipping would hide it
        return [np.clip(each.astype(np.float64), floor, 1 - floor) for each in given]

    def notices(self, sample: Sample, models: Sequence[Model]) -> list[Notice]:
        """The doubts that the same function's kernel has about scores."""
        if self.known is None or not self._reads_scores or not sample.outcome.is_binary:
            return []
        known = self.known.with_traits(name=self.name)
        if self.traits.methods != PREDICT:
            known = known.with_traits(methods=self.traits.methods)
        is_scored = [
            m for m in models if isinstance(m, Precomputed) or "predict" not in self.traits.methods
        ]
        return known.with_event(self.traits.pos_label).notices(sample, is_scored)

    def _predicted(self, model: Model, outcome: Outcome) -> Array:
        if self.traits.is_users and (free := free_form(model, outcome)) is not None:
            return free
        if self.known is not None and self.traits.needs == "numbers":
            return model.values(outcome)
        if self.known is not None and not self._reads_scores:
            codes = model.labels(outcome)
            if (order := self._order(outcome)) is not None and codes.max() >= outcome.n_classes:
                found = model.predicted(outcome)
                advice = "Weighted kappa needs the place of each in the order of the classes."
                refuse(~np.isin(found, order), found, model.subject, "unlisted labels", advice)
        predicted = as_predicted(model, outcome, checks_coding=self.traits.is_users)
        if predicted.dtype.kind == "f" and "labels_pred" in self.parameters:  # a clustering score
            advice = "This metric needs labels. For probabilities or scores use at_threshold."
            refuse(predicted % 1 != 0, predicted, model.subject, "fractional values", advice)
        return predicted

    def _order(self, outcome: Outcome) -> list[str] | None:
        """The user's order of text labels, where the function would weigh them by the alphabet."""
        is_weighted = self.function is cohen_kappa_score and self.arguments.get("weights")
        return outcome.order if is_weighted and self.arguments.get("labels") is None else None

    def pinned(self, outcome: Outcome) -> dict[Slot, Any]:
        # A resample may lack a class; what the scores refer to must not shift with it.
        pinned: dict[Slot, Any] = {}
        if outcome.classes is None:
            return pinned
        if self._uses_pos_label(outcome) and self._own_event(outcome) is None:
            # A user's default may mean something else, so it yields only to a named event.
            is_usual = has_default_positive(outcome.classes) and outcome.positive == 1
            is_optional = self.traits.is_users and self.default_event in (None, 1)
            is_open = outcome.positive is None and self.default_event is None
            if not (is_optional and (is_usual or is_open)):
                pinned["pos_label"] = plain(outcome.classes[self.positive(outcome)])
        takes_labels = (
            not self.traits.is_users and "labels" in self.parameters and self._reads_scores
        )
        if takes_labels and self.arguments.get("labels") is None:
            pinned["labels"] = outcome.classes
        if (order := self._order(outcome)) is not None:
            pinned["labels"] = order
        return pinned

    def rows_of(self, prediction: Array) -> Rows:
        return private_rows(prediction)

    def call(self, score: Callable[..., Any], prediction: Rows, rows: Array, y: Rows | None) -> Any:
        return score(None if y is None else y[rows], prediction[rows])


def as_predicted(model: Model, outcome: Outcome, *, checks_coding: bool) -> Array:
    """Labels or numbers, for a function that may read either."""
    predicted = model.predicted(outcome)
    if checks_coding and not model.is_coded_like_y:
        refuse_shifted_labels(predicted, outcome.values, model.subject)
    is_boxed = predicted.dtype == object and outcome.values.dtype.kind in "biuf"
    if is_boxed or predicted.dtype.kind == "f":
        predicted = as_numbers(predicted, model.subject)
        if outcome.classes is None and predicted.shape == outcome.values.shape:
            model.readings.values = predicted
    return predicted


def free_form(model: Model, outcome: Outcome) -> Array | None:
    """The predictions as they are, if they are neither shaped like y nor scores of its classes."""
    y = outcome.values
    if isinstance(model, Fitted):
        rows = rows_beside(model.output(model.usable(PREDICT)[0]), y, model.subject)
    else:
        assert isinstance(model, Precomputed)
        is_reread = y.dtype == object and model.data is not None  # a snapshot has only its array
        rows = rows_beside(model.data, y, model.subject) if is_reread else model.array
    is_other_table = y.ndim == 2 and rows.ndim == 2 and rows.shape != y.shape
    is_of_text = rows.ndim == 2 and y.ndim == 1 and holds_text(rows) and holds_text(y)
    return rows if is_other_table or is_of_text or holds_collections(rows) else None


class ReplayedScorer(Replayed):
    """A callable of (estimator, X, y)."""

    is_harmless = False
    """Whether it has been seen to leave the estimator and ``X`` as they were."""

    def __init__(self, scorer: Callable[..., Any]) -> None:
        super().__init__(scorer, {}, 3)
        self.traits = self.traits._replace(is_users=True)

    def predict(self, model: Model, outcome: Outcome) -> StoredCalls:
        return StoredCalls(as_fitted(model, outcome), self.is_harmless)

    def examined(self, sample: Sample, predictions: Sequence[Any], usage: Usage) -> Self:
        metric = super().examined(sample, predictions, usage)
        # What the callable asked for is held against the outcome like any other prediction.
        for model in (calls.model for calls in predictions):
            with suppress(TypeError, ValueError):  # it may read an output of another form
                if sample.exposure is not None and "predict" in model.outputs:
                    model.values(sample.outcome)
                elif sample.outcome.is_binary and (
                    asked := [m for m in SCORE if m in model.outputs]
                ):
                    model.scores(asked, sample.outcome, 1)
        # Copying and watching a large model in every resample would rival its fit.
        return metric.updated(is_harmless=all(calls.is_harmless for calls in predictions))

    def call(
        self, score: Callable[..., Any], prediction: StoredCalls, rows: Array, y: Rows | None
    ) -> Any:
        return prediction.answer(
            lambda estimator, X: score(estimator, X, None if y is None else y[rows]), rows
        )

    def visible(self, prediction: StoredCalls, rows: Array) -> Any:
        return prediction.features[prediction.positions(rows)]

    def borrowing(self, prediction: StoredCalls, place: Place, donors: Array) -> StoredCalls:
        return prediction.borrowing(place, donors)


def own_score(estimator: Any, X: Any, y: Any, sample_weight: Array | None = None) -> Any:
    """The estimator's ``score``."""
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    return estimator.score(X, y, **weights)
