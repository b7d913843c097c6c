"""Models given as columns of predictions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._cohort.columns import (
    as_array,
    as_numbers,
    frame_columns,
    is_frame,
    listing,
    refuse_missing,
)
from .._cohort.outcome import Outcome
from .._counts import Array
from .column_names import match_names, named_order
from .model import PROBABILITY, Model

_MOST_MODELS = 20  # with more than this, and fewer rows than models, an array is on its side


class Precomputed(Model):
    """Predictions that the user made.

    Attributes
    ----------
    data
        As the user passed it.
    labels_order : sequence or None
        The order of unnamed class columns.
    parts : dict or None
        Where `data` is a dict, such as of risks by target, each entry as a model of its own.
    """

    def __init__(self, name: str, data: Any, labels_order: Any = None) -> None:
        super().__init__(name)
        self.data = data
        self.labels_order = None if labels_order is None else list(labels_order)
        self.parts: dict[Any, Precomputed] | None = None
        if isinstance(data, Mapping):
            self.parts = {key: Precomputed(name, part) for key, part in data.items()}

    @cached_property
    def array(self) -> Array:
        values = as_array(self.data, self.subject).copy()
        if values.ndim not in (1, 2):
            raise ValueError(
                f"{self.subject} has shape {values.shape}: pass a row per observation."
            )
        return values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values

    @cached_property
    def column_names(self) -> list[Any] | None:
        if not is_frame(self.data) or _is_unnamed(self.data):
            return None
        return [name for name, _ in frame_columns(self.data)]

    def snapshot(self) -> "Precomputed":
        kept = Precomputed(self.name, None, self.labels_order)
        if self.parts is None:
            kept.array, kept.column_names = self.array, self.column_names
        else:
            kept.parts = {key: part.snapshot() for key, part in self.parts.items()}
        return kept

    def contents(self) -> list[Any]:
        if self.parts is None:
            return [self.array]
        return [self.parts[key].array for key in sorted(self.parts, key=str)]

    def known_classes(self, seen: Array) -> Iterable[Any]:
        if self.column_names is None or self.array.ndim == 1:
            return ()
        found = match_names(self.column_names, seen.tolist())
        if found is None:
            return ()
        others = [name for i, name in enumerate(found[1]) if i not in found[0]]
        is_numeric = not isinstance(seen[0], str)
        return [*seen, *(int(n) if is_numeric and n.lstrip("-").isdigit() else n for n in others)]

    def predicted(self, outcome: Outcome) -> Array:
        if self.array.ndim == 2 and outcome.values.ndim == 2:
            return self._by_output(self.array, outcome)
        if self.array.ndim == 2 and outcome.classes is not None:
            # Columns of class probabilities predict their most probable class.
            scores = self.by_class(as_numbers(self.array, self.subject), outcome)
            if outcome.is_binary:
                raise ValueError(
                    f"{self.subject} holds probabilities, and this metric needs predicted labels. "
                    "Say where to cut with at_threshold, such as at_threshold('f1', 0.5)."
                )
            return outcome.classes[scores.argmax(axis=1)]
        return self.array

    def _respond(
        self, methods: Sequence[str], outcome: Outcome, positive: int | None
    ) -> tuple[Array, bool]:
        scores = self.shared("numbers", lambda: as_numbers(self.array, self.subject))
        are_probabilities = tuple(methods) == PROBABILITY
        if outcome.classes is None:
            return self._by_output(scores, outcome), are_probabilities
        if scores.ndim == 1 and outcome.is_binary:
            own = outcome.require_positive(f"The column of model {self.name!r}")
            if positive not in (own, None):
                scores = 1 - scores if are_probabilities else -scores
            return scores, are_probabilities
        scores = self.by_class(scores, outcome)
        if outcome.is_binary:
            if are_probabilities:
                self.check_probabilities(scores, must_sum_to_one=True)
            scores = scores[:, 1 if positive is None else positive]
        return scores, are_probabilities

    def by_class(self, scores: Array, outcome: Outcome) -> Array:
        assert outcome.classes is not None
        classes = outcome.classes.tolist()
        if scores.shape[1:] != (len(classes),):
            raise ValueError(
                f"{self.subject} has {scores[0].size} column(s), but y has {len(classes)} "
                f"class(es): {listing(classes)}. Pass X as a dict with, for each model, a frame "
                "that has one column per class. List classes that y lacks in labels."
            )
        order = self._named_order(classes)
        if order is None and self.labels_order is not None:
            order = [self.labels_order.index(label) for label in classes]
        return scores if order is None else scores[:, order]

    def _by_output(self, values: Array, outcome: Outcome) -> Array:
        if values.shape != outcome.values.shape:
            raise ValueError(
                f"{self.subject} has shape {values.shape}, but y has shape "
                f"{outcome.values.shape}. Pass X as a dict with one such array per model."
            )
        order = None if outcome.names is None else self._named_order(outcome.names)
        return values if order is None else values[:, order]

    def _named_order(self, wanted: Sequence[Any]) -> list[int] | None:
        names = self.column_names
        return None if names is None else named_order(names, wanted, self.subject)


def _is_unnamed(frame: Any) -> bool:
    # pandas also stores evenly spaced names, such as 1, 0 or 12, 24, as a range.
    columns = frame.columns
    return isinstance(columns, pd.RangeIndex) and columns.equals(pd.RangeIndex(len(columns)))


def read_precomputed(X: Any, labels: Any = None) -> list[Precomputed]:
    """A model for each column, or each entry, of `X`."""
    if isinstance(X, Mapping):
        columns = list(X.items())
    elif is_frame(X):
        columns = frame_columns(X)
        if _is_unnamed(X):
            columns = [(f"model_{name}", column) for name, column in columns]
    elif (values := as_array(X, "X")).ndim == 1:
        columns = [(getattr(X, "name", None) or "model_0", X)]
    elif values.ndim == 2 and values.shape[1] > max(_MOST_MODELS, len(values)):
        raise ValueError(
            f"X has shape {values.shape}, which would be {values.shape[1]:,} models of "
            f"{len(values)} row(s). Pass a column per model, or a dict of names to predictions."
        )
    elif values.ndim == 2:
        columns = [(f"model_{i}", column) for i, column in enumerate(values.T)]
    else:
        raise ValueError(f"X has shape {values.shape}. Pass a dict with one array per model.")
    check_model_names([str(name) for name, _ in columns], "X")
    return [Precomputed(str(name), data, labels) for name, data in columns]


def check_model_names(names: list[str], argument: str) -> None:
    """Raise unless there are models, each with its own name."""
    if not names:
        raise ValueError(f"{argument} holds no model.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{argument} names two models {listing(repeated)}. Rename one.")


def refuse_missing_predictions(models: Sequence[Precomputed]) -> None:
    """Raise once for all models, since a row that one lacks is lost to the pair."""
    missing = {
        model: rows
        for model in models
        if (rows := pd.isna(model.array).reshape(len(model.array), -1).any(axis=1)).any()
    }
    if len(missing) == 1:
        [model] = missing
        refuse_missing(pd.isna(model.array), model.array, model.subject)
    if missing:
        each = "; ".join(
            f"model {model.name!r} in {rows.sum()}, first in row {rows.argmax()}"
            for model, rows in missing.items()
        )
        raise ValueError(
            f"Predictions are missing in {np.logical_or.reduce(list(missing.values())).sum()} rows "
            f"({each}). Models are compared on the same rows, and none is dropped in silence: "
            "fill them in, or remove those rows from every input."
        )
