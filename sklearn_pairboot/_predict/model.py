"""One model's predictions, checked and in the outcome's class order."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._cohort.columns import as_numbers, factorize, listing, refuse, refuse_near_duplicates
from .._cohort.outcome import Outcome
from .._counts import Array, Memo
from .mistaken import refuse_other_coding

PREDICT = ("predict",)
PROBABILITY = ("predict_proba",)
SCORE = ("decision_function", "predict_proba")

_ROUNDED = 0.000501  # probabilities saved with three decimals pass


@dataclass
class Readings:
    """What the metrics took a model's predictions for, to be held against the outcome."""

    scores: Array | None = None
    scored_class: int | None = None
    """Whose score `scores` is, where it is one column."""
    risks: tuple[Array, int | None] | None = None
    """The same two, of the last scores that were known to be probabilities."""
    labels: Array | None = None
    values: Array | None = None


class Model(Memo, ABC):
    """The predictions of one model on one set of rows."""

    rounding = 0.0
    """By how much each class probability may be off."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.subject = f"Model {name!r}"
        self.readings = Readings()

    @property
    def is_classifier(self) -> bool:
        """Whether the model is known to predict classes."""
        return False

    @property
    def is_coded_like_y(self) -> bool:
        """Whether the model's own classes are known, and so have been held against those of y."""
        return self.is_classifier

    def usable(self, methods: Sequence[str]) -> Sequence[str]:
        """Those of `methods` that the model can answer, in the same order."""
        return methods

    @abstractmethod
    def known_classes(self, seen: Array) -> Iterable[Any]:
        """The classes that the model predicts for, which may be more than those `seen` in y."""

    @abstractmethod
    def snapshot(self) -> "Model":
        """The predictions made so far, without the estimator, its rows or the user's objects."""

    @abstractmethod
    def contents(self) -> list[Any]:
        """The predictions made so far, for a fingerprint."""

    @abstractmethod
    def predicted(self, outcome: Outcome) -> Array:
        """What ``predict`` gives, unchecked."""

    @abstractmethod
    def _respond(
        self, methods: Sequence[str], outcome: Outcome, positive: int | None
    ) -> tuple[Array, bool]:
        """Finite scores from the first available method, and whether they are probabilities."""

    def scores(self, methods: Sequence[str], outcome: Outcome, positive: int | None) -> Array:
        """Scores of class `positive` for a binary outcome, else a column per class or label."""
        scores, are_probabilities = self._respond(methods, outcome, positive)
        if are_probabilities and tuple(methods) == PROBABILITY:
            self.check_probabilities(scores, must_sum_to_one=not outcome.is_multilabel)
        self.readings.scores, self.readings.scored_class = scores, positive
        if are_probabilities:
            self.readings.risks = scores, positive
        return scores

    def for_ranking(self) -> "Model":
        """The model as a metric reads it that needs only the order of the rows."""
        return self

    def check_probabilities(self, values: Array, *, must_sum_to_one: bool = False) -> None:
        """Raise unless `values` are probabilities."""
        if values.min() < 0 or values.max() > 1:
            refuse(
                (values < 0) | (values > 1),
                values,
                self.subject,
                "probabilities outside [0, 1]",
                "If these are percentages, divide by 100; if scores, use a ranking metric such "
                "as 'roc_auc'.",
            )
        if must_sum_to_one and values.ndim == 2:
            sums = values.sum(axis=1, dtype=np.float64)
            tolerance = max(self.rounding * values.shape[1], _ROUNDED * min(values.shape[1], 20))
            refuse(
                np.abs(sums - 1) > tolerance,
                sums,
                self.subject,
                "rows of probabilities that do not sum to 1",
                "Pass one column for every class; if they were rounded, divide by the row sums.",
            )

    def values(self, outcome: Outcome) -> Array:
        """Predicted numbers, shaped like the outcome."""
        values = as_numbers(self._shaped_like(outcome), self.subject).astype(np.float64, copy=False)
        self.readings.values = values
        return values

    def labels(self, outcome: Outcome) -> Array:
        """Predicted class codes, or indicators for a multilabel outcome.

        A class that y never holds gets a code past the outcome's own.
        """
        self.readings.labels = self.shared("labels", lambda: self._encode_labels(outcome))
        return self.readings.labels

    def _encode_labels(self, outcome: Outcome) -> Array:
        predicted = self._shaped_like(outcome)
        if outcome.classes is None:
            numbers = as_numbers(predicted, self.subject)
            self._refuse_as_labels(~np.isin(numbers, (0, 1)), predicted, [0, 1])
            return numbers.astype(bool)
        codes, distinct = factorize(predicted, self.subject)
        position = {label: i for i, label in enumerate(outcome.classes.tolist())}
        lookup = np.array([position.get(label, -1) for label in distinct.tolist()], np.int32)
        if (unknown := lookup < 0).any():
            extra = distinct[unknown]
            refuse_near_duplicates(
                np.concatenate([outcome.classes.astype(object), extra.astype(object)]),
                f"y, with the predictions of model {self.name!r},",
            )
            is_fractional = extra.dtype.kind == "f" and (extra % 1 != 0).any()
            if outcome.is_binary or is_fractional or unknown.all():
                self._refuse_as_labels(unknown[codes], predicted, outcome.classes)
            lookup[unknown] = outcome.n_classes + np.arange(extra.size)
        if outcome.n_classes > 2 and not self.is_coded_like_y:
            refuse_other_coding(predicted, outcome, self.subject)
        return lookup[codes]

    def _refuse_as_labels(self, bad: Array, predicted: Array, classes: Iterable[Any]) -> None:
        refuse(
            bad,
            predicted,
            self.subject,
            f"predictions that are not among the classes {listing(classes)}",
            "This metric needs predicted labels. For probabilities or scores use at_threshold, "
            "such as at_threshold('f1', 0.5); for a class that y lacks, list it in labels.",
        )

    def _shaped_like(self, outcome: Outcome) -> Array:
        predicted = self.predicted(outcome)
        if predicted.ndim == 2 and predicted.shape[1] == 1:
            predicted = predicted[:, 0]
        if predicted.shape != outcome.values.shape:
            raise ValueError(
                f"{self.subject} has predictions of shape {predicted.shape}, but y has shape "
                f"{outcome.values.shape}. This metric needs one prediction for each value of y."
            )
        return predicted


def twins(
    models: Sequence[Model], scores: Array, segments: Sequence[Array], n_rows: int
) -> list[list[int]]:
    """For all rows and then each segment: by model, the first that predicts the same on each row.

    Their `scores`, by segment, metric and model, must agree too: equal columns may be named for
    different classes. One model on two sides is no twin of itself, since two scorers read it
    differently.
    """
    gaps = np.abs(scores[..., None] - scores[:, :, None, :])
    agree = ~(gaps > 1e-12 * np.abs(scores[:, :, None, :])).any(axis=1)
    found = [list(range(len(models))) for _ in scores]
    for s, i, j in np.transpose(agree.nonzero()).tolist():
        if i < j == found[s][j] and models[i] is not models[j]:
            first, second = (
                [_take(part, segments[s - 1], n_rows) if s else part for part in model.contents()]
                for model in (models[i], models[j])
            )
            found[s][j] = found[s][i] if first and _are_equal(first, second) else j
    return found


def _take(output: Any, rows: Array, n_rows: int) -> Any:
    """Some `rows` of an output; all of one that does not go by row."""
    if isinstance(output, list):
        if all(getattr(part, "shape", ())[:-1] == (n_rows,) for part in output):  # one per label
            return [_take(part, rows, n_rows) for part in output]
        return [output[row] for row in rows] if len(output) == n_rows else output
    output = output.tocsr() if sparse.issparse(output) else np.asarray(output)
    return output[rows] if output.shape[:1] == (n_rows,) else output


def _are_equal(first: Any, second: Any) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_are_equal, first, second))
    a, b = (x.toarray() if sparse.issparse(x) else np.asarray(x) for x in (first, second))
    if a.shape == b.shape and a.ndim and a.dtype.kind == b.dtype.kind == "O":  # rows of lists
        return all(map(_are_equal, a.flat, b.flat))
    # A subject who is not scored may have no prediction.
    return np.array_equal(a, b, equal_nan=a.dtype.kind == b.dtype.kind == "f")
