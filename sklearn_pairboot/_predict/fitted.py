"""Models given as fitted estimators."""

from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._cohort.columns import as_array, as_numbers, listing
from .._cohort.outcome import Outcome
from .._counts import Array
from .model import Model


class Fitted(Model):
    """A fitted estimator on the rows `X`. Each of its methods is called once at most."""

    def __init__(self, name: str, estimator: Any, X: Any) -> None:
        super().__init__(name)
        self.estimator = estimator
        self.X = X
        self.outputs: dict[Any, Any] = {}

    @property
    def is_classifier(self) -> bool:
        model = self.estimator
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        kind = get_tags(model).estimator_type if isinstance(model, BaseEstimator) else None
        if kind is None:  # a model from outside scikit-learn may not say
            return any(hasattr(self.estimator, name) for name in ("classes_", "predict_proba"))
        return bool(kind == "classifier")

    def output(self, method: str) -> Any:
        """What the estimator's `method` returns for the rows."""
        if method not in self.outputs:
            self.outputs[method] = getattr(self.estimator, method)(self.X)
        return self.outputs[method]

    def derived(self, key: tuple[Any, ...], predict: Callable[["Fitted"], Any]) -> Any:
        """``predict(self)``, row by row, for predictions that take more than a call on X."""
        if key not in self.outputs:
            self.outputs[key] = predict(self)
        return self.outputs[key]

    def snapshot(self) -> "Fitted":
        classes = (
            {"classes_": getattr(self.estimator, "classes_", None)} if self.is_classifier else {}
        )
        methods = {key: None for key in self.outputs if isinstance(key, str)}
        kept = _Snapshot(self.name, SimpleNamespace(**classes, **methods), None)
        kept.outputs = dict(self.outputs)
        return kept

    def contents(self) -> list[Any]:
        return [self.outputs[key] for key in sorted(self.outputs, key=repr)]

    def known_classes(self, seen: Array) -> Iterable[Any]:
        classes = getattr(self.estimator, "classes_", None) if self.is_classifier else None
        return () if classes is None else np.asarray(classes).tolist()

    def predicted(self, outcome: Outcome) -> Array:
        return as_array(self.output(self.usable(("predict",))[0]), self.subject)

    def usable(self, methods: Sequence[str]) -> Sequence[str]:
        if available := [method for method in methods if hasattr(self.estimator, method)]:
            return available
        raise TypeError(
            f"{self.subject} ({type(self.estimator).__name__}) has no {' or '.join(methods)}, "
            "which this metric needs. Choose a metric of what it does predict; "
            "CalibratedClassifierCV gives probabilities to a classifier that has none."
        )

    def _respond(
        self, methods: Sequence[str], outcome: Outcome, positive: int | None
    ) -> tuple[Array, bool]:
        method = self.usable(methods)[0]
        are_probabilities = method == "predict_proba"
        output = self.output(method)
        if outcome.classes is None:
            if isinstance(output, list):
                output = self._of_ones(output)
            return as_numbers(as_array(output, self.subject), self.subject), are_probabilities

        scores = as_numbers(as_array(output, self.subject), self.subject)
        classes = outcome.classes.tolist()
        own = list(self.known_classes(outcome.classes)) or classes
        if positive is None:
            positive = 1
        if scores.ndim == 1 and outcome.is_binary and len(own) == 2:
            if classes[positive] != own[1]:
                scores = 1 - scores if are_probabilities else -scores
            return scores, are_probabilities
        if scores.shape[1:] != (len(own),) or (len(own) < len(classes) and not are_probabilities):
            raise ValueError(
                f"{self.subject} gives a {method} of shape {scores.shape} for the classes "
                f"{listing(own)}, but one column is needed for each of {listing(classes)}."
            )
        if own != classes:
            # A class that the model never saw has probability zero.
            ordered = np.zeros((len(scores), len(classes)), scores.dtype)
            ordered[:, [outcome.position(label, "class") for label in own]] = scores
            scores = ordered
        return (scores[:, positive] if outcome.is_binary else scores), are_probabilities

    def _of_ones(self, output: list[Array]) -> Array:
        """The probability of each label, from one array of class probabilities per label."""
        columns = [
            part[:, np.asarray(classes) == 1].sum(axis=1) if part.shape[1] == 1 else part[:, -1]
            for part, classes in zip(output, self.estimator.classes_, strict=True)
        ]
        return np.column_stack(columns)


class _Snapshot(Fitted):
    def usable(self, methods: Sequence[str]) -> Sequence[str]:
        if available := [method for method in methods if method in self.outputs]:
            return available
        raise ValueError(
            f"No metric of this comparison asked model {self.name!r} for its "
            f"{' or '.join(methods)}. Add one that does, such as 'log_loss', and fit again."
        )
