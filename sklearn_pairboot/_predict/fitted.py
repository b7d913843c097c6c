"""Models given as fitted estimators."""

from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._cohort.columns import as_numbers, listing
from .._cohort.containers import as_array, column_names
from .._cohort.outcome import Outcome
from .._counts import Array
from .column_names import counts_positions, match_names, unmatched
from .isolation import private_copy
from .model import Model


class Fitted(Model):
    """A fitted estimator on the rows `X`.

    Each of its methods is called once at most, on a copy of `X`. What it returns is copied too,
    since that may be a buffer which its next call overwrites.
    """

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
            classes = getattr(self.estimator, "classes_", None)  # empty for CatBoost's regressor
            return hasattr(self.estimator, "predict_proba") or (
                classes is not None and len(classes) > 0
            )
        return bool(kind == "classifier")

    def output(self, method: str) -> Any:
        """What the estimator's `method` returns for the rows."""
        if method not in self.outputs:
            self.outputs[method] = private_copy(self._call(method))
        return self.outputs[method]

    def _call(self, method: str) -> Any:
        return getattr(self.estimator, method)(private_copy(self.X))

    def derived(self, key: tuple[Any, ...], predict: Callable[["Fitted"], Any]) -> Any:
        """``predict(self)``, row by row, for predictions that take more than a call on X."""
        if key not in self.outputs:
            self.outputs[key] = private_copy(predict(self))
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
        return self._by_output(self.output(self.usable(("predict",))[0]), outcome)

    def _by_output(self, output: Any, outcome: Outcome) -> Array:
        """`output` as an array, its columns in the order of y's where both have names."""
        values = as_array(output, self.subject)
        names, advice = outcome.names, "return an array if the positions are right"
        order = None if names is None else self._named_order(output, names, advice)
        return values if order is None else values[:, order]

    def _named_order(self, output: Any, wanted: Sequence[Any], advice: str) -> list[int] | None:
        """The column of each of `wanted`; None where the columns are only numbered."""
        names = column_names(output)
        if names is None or len(names) != len(wanted):
            return None
        if found := match_names(names, wanted):
            return found[0]
        if counts_positions(names) or counts_positions(wanted):
            return None
        raise unmatched(names, wanted, self.subject, advice)

    def _classes_of(self, output: Any, method: str, classes: list[Any]) -> list[Any]:
        """The class of each column of `output`, for an estimator without ``classes_``."""
        if order := self._named_order(output, classes, "give the model a classes_ attribute"):
            return [classes[k] for k in np.argsort(order)]
        if any(isinstance(label, str) for label in classes):
            raise ValueError(
                f"{self.subject} has no classes_, so it is unknown which of {listing(classes)} "
                f"its {method} refers to. Give it that attribute, in the order of its columns."
            )
        return classes  # every library puts numbered classes in ascending order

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
            return as_numbers(self._by_output(output, outcome), self.subject), are_probabilities

        scores = as_numbers(as_array(output, self.subject), self.subject)
        classes = outcome.classes.tolist()
        own = list(self.known_classes(outcome.classes)) or self._classes_of(output, method, classes)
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
