"""Estimators that answer from stored predictions, for scorers called as (estimator, X, y)."""

import copy
import hashlib
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from .._cohort.columns import as_numbers
from .._cohort.outcome import Outcome
from .._counts import Array
from .cells import holds_collections, holds_text, rows_beside
from .fitted import Fitted
from .isolation import private_copy
from .model import SCORE, Model
from .precomputed import Precomputed
from .rows import Borrowed, Place, Rows, private_rows

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class _StatePickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        is_code = isinstance(value, FunctionType | type) and value is not int
        return (int, (id(value),)) if is_code else NotImplemented


def state_of(value: Any) -> Any:
    """What changes when `value` is changed in place. It means nothing in another process."""
    if isinstance(value, pd.DataFrame):  # whose blocks are rearranged as it is read
        return state_of([value.index.to_numpy(), [(k, c.to_numpy()) for k, c in value.items()]])
    digest = hashlib.blake2b()
    try:
        _StatePickler(SimpleNamespace(write=digest.update), protocol=4).dump(value)
    except Exception:  # noqa: BLE001 - each library refuses in its own way
        return repr(value)
    return digest.digest()


@dataclass
class _Watch:
    """What the first call has shown."""

    is_over: bool = False
    has_seen_change: bool = False


class StoredCalls:
    """An estimator and its rows, as a scorer is given them.

    The scorer gets copies of the real ``X`` and of the real estimator, so that it may read or
    change either. Only a prediction for that very ``X`` is answered from the store.

    A scorer that `is_harmless` has been watched on another fit of the model, and changed nothing.
    """

    def __init__(self, model: Fitted, is_harmless: bool) -> None:
        self.model = model
        self.rows: Array | None = None
        self.estimator = model.estimator if is_harmless else private_copy(model.estimator)
        self.features = private_rows(model.X)
        self.methods = [method for method in _METHODS if hasattr(model.estimator, method)]
        self.outputs: dict[str, list[Rows] | Rows] = {}
        self.watch = _Watch(is_over=is_harmless)  # shared with its subsets

    def __getitem__(self, rows: Array) -> "StoredCalls":
        subset = copy.copy(self)
        subset.rows = self.positions(rows)
        return subset

    def positions(self, rows: Array) -> Array:
        """Where `rows` stand in the model's ``X``."""
        return rows if self.rows is None else self.rows[rows]

    def borrowing(self, place: Place, donors: Array) -> "StoredCalls":
        """The same predictions, beside an ``X`` with one column from other rows."""
        other = copy.copy(self)
        other.features = Borrowed(self.features, place, self.positions(donors))
        return other

    @property
    def is_harmless(self) -> bool:
        return self.watch.is_over and not self.watch.has_seen_change

    def answer(self, score: Callable[[Any, Any], Any], rows: Array) -> Any:
        """``score(estimator, X)`` for `rows`.

        The first call is watched for a scorer that changes either, as permutation importances
        and threshold searches do. It then gets a fresh estimator each time, which predicts anew.
        """
        watch, rows = self.watch, self.positions(rows)
        if not watch.is_over:
            try:
                value = self._watched(score, rows)
            except Exception:
                if not watch.has_seen_change:
                    raise
            watch.is_over = True
            if not watch.has_seen_change:
                return value
        X = self.features[rows]
        if watch.has_seen_change:
            return score(private_copy(self.model.estimator), X)
        return score(self._stand_in(X, rows, None), X)

    def _watched(self, score: Callable[[Any, Any], Any], rows: Array) -> Any:
        X = self.features[rows]

        def state() -> Any:
            own = getattr(stand_in, "__dict__", None)
            kept = stand_in if own is None else [own[k] for k in own if k not in _METHODS]
            return state_of(X), state_of(kept)

        def check() -> None:
            self.watch.has_seen_change = self.watch.has_seen_change or state() != before

        stand_in = self._stand_in(X, rows, check)
        before = state()
        try:
            return score(stand_in, X)
        finally:
            check()

    def _stand_in(self, X: Any, rows: Array, check: Callable[[], None] | None) -> Any:
        if not hasattr(self.estimator, "__dict__"):
            return self.estimator

        def stored(method: str) -> Any:
            def call(data: Any = None, *args: Any, **kwargs: Any) -> Any:
                if data is X and check is not None:
                    check()  # a scorer may undo its change before it returns
                if data is X and not args and not kwargs:
                    return self._output(method, rows)
                given = () if data is None else (data,)
                return getattr(self.estimator, method)(*given, *args, **kwargs)

            call.__name__ = method  # scikit-learn's scorers dispatch on it
            return call

        stand_in = copy.copy(self.estimator)
        vars(stand_in).update({method: stored(method) for method in self.methods})
        return stand_in

    def _output(self, method: str, rows: Array) -> Any:
        if method not in self.outputs:
            output = self.model.output(method)
            is_by_label = method != "predict" and isinstance(output, list)
            is_by_label = is_by_label and np.ndim(output[0]) == 2
            self.outputs[method] = (
                list(map(private_rows, output)) if is_by_label else private_rows(output)
            )
        stored = self.outputs[method]
        return [part[rows] for part in stored] if isinstance(stored, list) else stored[rows]


class _Echo(BaseEstimator):
    """Predicts the columns that it is given."""

    def fit(self, X: Any, y: Any = None) -> "_Echo":
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, X: Array) -> Array:
        return X[:, 0] if X.shape[1] == 1 else X


class _EchoRegressor(RegressorMixin, _Echo):
    pass


class _EchoClassifier(ClassifierMixin, _Echo):
    def __init__(self, outcome: Outcome, are_probabilities: bool) -> None:
        self.outcome = outcome
        self.are_probabilities = are_probabilities

    @property
    def classes_(self) -> Array:
        classes = self.outcome.classes
        return np.arange(self.outcome.values.shape[1]) if classes is None else classes

    def predict(self, X: Array) -> Array:
        if X.shape[1] > 1 and self.outcome.classes is not None:
            return self.classes_[X.argmax(axis=1)]
        return super().predict(X)

    def _is_of_second_class(self) -> bool:
        return self.outcome.require_positive("A precomputed column") == 1

    @available_if(lambda self: self.are_probabilities)
    def predict_proba(self, X: Array) -> Array:
        if X.shape[1] > 1:
            return X
        return np.hstack([1 - X, X] if self._is_of_second_class() else [X, 1 - X])

    def decision_function(self, X: Array) -> Array:
        if X.shape[1] > 1:
            return X[:, 1] if self.outcome.is_binary else X
        return X[:, 0] if self._is_of_second_class() else -X[:, 0]


def as_fitted(model: Model, outcome: Outcome) -> Fitted:
    """Present any model as an estimator with rows; precomputed columns are their own ``X``."""
    if isinstance(model, Fitted):
        return model
    assert isinstance(model, Precomputed)
    X = model.array
    if holds_collections(outcome.values):
        X = rows_beside(model.data, outcome.values, model.subject)
    estimator: _Echo = _EchoRegressor()
    if outcome.classes is not None or outcome.is_multilabel:
        are_numbers = X.dtype.kind in "biuf"
        if X.ndim == 2 and _are_other_columns(X, outcome):
            return Fitted(model.name, estimator, X)
        if X.ndim == 2:
            X = (
                model.by_class(as_numbers(X, model.subject), outcome)
                if outcome.n_classes
                else (model.scores(SCORE, outcome, None))
            )
        estimator = _EchoClassifier(outcome, are_numbers and 0 <= X.min() <= X.max() <= 1)
    echo = Fitted(model.name, estimator, X.reshape(len(X), -1))
    echo.readings = model.readings
    return echo


def _are_other_columns(X: Array, outcome: Outcome) -> bool:
    """Whether `X` cannot be scores by class, as several answers or a score and its query cannot."""
    if X.dtype.kind not in "biuf":
        return holds_text(X) and holds_text(outcome.values)
    are_ids = (X % 1 == 0).all(axis=0) & (X > 1).any(axis=0)
    return outcome.is_binary and bool(are_ids.any())
