"""Models given as columns of predictions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from .._cohort.columns import as_numbers, factorize, listing, refuse_missing
from .._cohort.containers import as_column, column_names, declared_order, frame_columns, is_frame
from .._cohort.outcome import Outcome, spelled_like
from .._counts import Array
from .cells import as_rows
from .column_names import counts_positions, match_names, refuse_contradiction, unmatched
from .isolation import private_copy
from .mistaken import ROUNDED, refuse_ids, refuse_unopposed
from .model import PROBABILITY, Model
from .runs import Imputations, Repeated, Seeds, Several, check_imputations

_MOST_MODELS = 20  # with more than this, and fewer rows than models, an array is on its side


class Precomputed(Model):
    """Predictions that the user made.

    Attributes
    ----------
    data
        As the user passed it.
    labels_order : sequence or None
        The order of class columns that are not named after the classes.
    peers : list of list
        The column names of the models beside this one.
    parts : dict or None
        Where `data` is a dict, such as of risks by target, each entry as a model of its own.
    """

    def __init__(self, name: str, data: Any, labels_order: list[Any] | None = None) -> None:
        super().__init__(name)
        self.data = data
        self.labels_order = labels_order
        self.peers: Sequence[list[Any]] = ()
        self.parts: dict[Any, Precomputed] | None = None
        if isinstance(data, Mapping):
            self.parts = {key: Precomputed(name, part) for key, part in data.items()}

    @cached_property
    def array(self) -> Array:
        values = private_copy(as_rows(self.data, self.subject))
        if values.ndim not in (1, 2):
            raise ValueError(
                f"{self.subject} has shape {values.shape}: pass a row per observation."
            )
        return values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values

    @cached_property
    def column_names(self) -> list[Any] | None:
        return column_names(self.data)

    @cached_property
    def grades(self) -> list[str] | None:
        """The levels of an ordered categorical column, from the lowest up."""
        return declared_order(self.data, must_be_ordered=True)

    @property
    def is_coded_like_y(self) -> bool:
        return self.labels_order is not None or self.array.ndim == 2

    def for_ranking(self) -> "Precomputed":
        return self.shared("for ranking", self._for_ranking)

    def _for_ranking(self) -> "Precomputed":
        ranked = self.snapshot()
        ranked.rounding, ranked.readings = ROUNDED, self.readings
        if self.grades is not None:
            codes, distinct = factorize(self.array, self.subject)
            ranks = np.array([self.grades.index(str(grade)) for grade in distinct])
            ranked.array = ranks[codes] / len(self.grades)  # which passes for a probability too
        return ranked

    def snapshot(self) -> "Precomputed":
        kept = Precomputed(self.name, None, self.labels_order)
        if self.parts is None:
            kept.array, kept.column_names = self.array, self.column_names
            kept.grades, kept.peers = self.grades, self.peers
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
        if others and self.labels_order is None and not self._sums_to_one():
            raise ValueError(
                f"{self.subject} has the columns {listing(self.column_names)}, which are more than "
                f"the classes of y: {listing(seen)}. Leave out those that are not predictions, or "
                "list every class in labels."
            )
        is_numeric = not isinstance(seen[0], str)
        return [*seen, *(int(n) if is_numeric and n.lstrip("-").isdigit() else n for n in others)]

    def _sums_to_one(self) -> bool:
        sums = as_numbers(self.array, self.subject).sum(axis=1)
        return bool((np.abs(sums - 1) <= ROUNDED * self.array.shape[1]).all())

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
            self.readings.scores = scores
            return outcome.classes[scores.argmax(axis=1)]
        if outcome.classes is not None and not all(str(c).isascii() for c in outcome.classes):
            return np.array(spelled_like(self.array.tolist(), outcome.classes), dtype=object)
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
        names, labels = self.column_names, self.labels_order
        if names is not None and (found := match_names(names, classes)):
            order = found[0]
        elif labels is not None:
            if len(labels) != len(classes):
                raise ValueError(f"labels must list every class: {listing(classes)}.")
            if names is not None and not counts_positions(names):
                refuse_contradiction(names, labels, self.subject)
                self._refuse_reordered()
            order = list(map(spelled_like(labels, outcome.classes).index, classes))
        elif names is None or counts_positions(names):
            order = list(range(len(classes)))
        else:
            raise unmatched(names, classes, self.subject, "give the columns' classes in labels")
        if outcome.is_binary:
            refuse_unopposed(scores, self.subject)
        return scores if order == sorted(order) else scores[:, order]

    def _by_output(self, values: Array, outcome: Outcome) -> Array:
        if values.shape != outcome.values.shape:
            raise ValueError(
                f"{self.subject} has shape {values.shape}, but y has shape "
                f"{outcome.values.shape}. Pass X as a dict with one such array per model."
            )
        names, wanted = self.column_names, outcome.names
        if names is None:
            return values
        numbered = range(len(names)) if set(names) == set(range(len(names))) else ()
        if (wanted or numbered) and (found := match_names(names, wanted or numbered)):
            return values[:, found[0]]
        if not (wanted is None or counts_positions(names) or counts_positions(wanted)):
            advice = "pass .to_numpy() if the positions are right"
            raise unmatched(names, wanted, self.subject, advice)
        self._refuse_reordered()
        return values

    def _refuse_reordered(self) -> None:
        """Raise where columns are read by position, though another model has them elsewhere."""
        names = self.column_names or []
        for other in self.peers:
            found = match_names(other, names) if len(other) == len(names) else None
            if found and found[0] != list(range(len(names))):
                raise ValueError(
                    f"{self.subject} has the columns {listing(names)} and another model "
                    f"{listing(other)}, but they can only be read by position. Give all one order."
                )


def read_precomputed(X: Any, labels: Any = None) -> list[Model]:
    """A model for each column, or each entry, of `X`."""
    if isinstance(X, Mapping):
        columns = list(X.items())
    elif isinstance(X, Several):
        columns = [("model_0", X)]
    elif isinstance(X, list | tuple) and not {Seeds, Imputations}.isdisjoint(map(type, X)):
        raise TypeError(
            "X is a list that holds Seeds or Imputations. Name the models in a dict, as in "
            "{'old': Seeds(old_runs), 'new': Seeds(new_runs)}."
        )
    elif is_frame(X):
        columns = frame_columns(X)
        refuse_ids(columns, "X", are_models=True)
        if [name for name, _ in columns] == list(range(len(columns))):
            columns = [(f"model_{name}", column) for name, column in columns]
    elif (values := as_rows(X, "X")).ndim == 1:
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
    order = None if labels is None else as_column(labels, "labels").tolist()
    models: list[Model] = []
    runs: list[Precomputed] = []
    for name, data in columns:
        if isinstance(data, Several):
            # A number at the end of a name such as "risk" would be read as its horizon.
            numbered = enumerate(data.predictions, 1)
            own = [Precomputed(f"{data.noun} {i} of {name}", each, order) for i, each in numbered]
            models.append(Repeated(str(name), own, type(data)))
        else:
            own = [Precomputed(str(name), data, order)]
            models += own
        runs += own
    check_model_names([run.name for run in runs], "X")
    check_imputations(models)
    peers = [model.column_names for model in runs if model.column_names is not None]
    for model in runs:
        if {"fit_time", "score_time"} <= {*map(str, model.parts or model.column_names or ())}:
            raise ValueError(
                f"{model.subject} is a result of cross_validate. Folds share their training rows, "
                "so their scores cannot be resampled like rows. Pass these to compare_folds."
            )
        model.peers = peers
        for table in model.parts.values() if model.parts else [model]:
            if is_frame(table.data):
                refuse_ids(frame_columns(table.data), model.subject, are_models=False)
    _restore_precision([model for model in runs if model.parts is None])
    return models


def _restore_precision(models: Sequence[Precomputed]) -> None:
    """Grades that are another model's in single precision are the same grades.

    Left alone, the rounding of a few distinct values would pass for a steady difference. Rounding
    that merges any, or is that of half precision, makes another model.
    """
    floats = [model for model in models if model.array.dtype.kind == "f"]
    for narrow, wide in permutations(floats, 2) if len({m.array.dtype for m in floats}) > 1 else ():
        if narrow.array.dtype == np.float32 and wide.array.itemsize > narrow.array.itemsize:
            with np.errstate(over="ignore"):
                if not np.array_equal(wide.array.astype(np.float32), narrow.array):
                    continue
            if np.unique(narrow.array).size == np.unique(wide.array).size <= wide.array.size / 2:
                narrow.array = wide.array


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
