"""Estimators that answer from stored predictions, for scorers called as (estimator, X, y)."""

import copy
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import _safe_indexing
from sklearn.utils.metaestimators import available_if

from .._cohort.columns import as_numbers
from .._cohort.outcome import Outcome
from .._counts import Array
from .fitted import Fitted
from .model import SCORE, Model
from .precomputed import Precomputed

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


def take_rows(data: Any, rows: Array) -> Any:
    """Some rows of any container that an estimator takes."""
    if sparse.issparse(data):
        return data.tocsr()[rows]
    return data[rows] if isinstance(data, np.ndarray) else _safe_indexing(data, rows)


class StoredCalls:
    """An estimator and its rows, as a scorer is given them.

    The scorer gets the real ``X`` and a shallow copy of the real estimator, so that it may read
    either. Only a prediction for that very ``X`` is answered from the store.
    """

    def __init__(self, model: Fitted) -> None:
        self.model = model
        self.rows: Array | None = None
        self.state = {"is_valid": True, "was_watched": False}  # shared with its subsets

    def __getitem__(self, rows: Array) -> "StoredCalls":
        subset = copy.copy(self)
        subset.rows = rows if self.rows is None else self.rows[rows]
        return subset

    def arguments(self, rows: Array) -> tuple[Any, Any]:
        """The estimator and ``X`` for `rows`.

        The first call watches for a scorer that changes ``X`` in place before it predicts, as
        permutation importances do; the store is then never used again.
        """
        rows = rows if self.rows is None else self.rows[rows]
        model = self.model
        X = take_rows(model.X, rows)
        state = self.state
        if not state["is_valid"] or not hasattr(model.estimator, "__dict__"):
            return model.estimator, X
        watch = not state["was_watched"]
        state["was_watched"] = True
        fingerprint = joblib.hash(X) if watch else None

        def stored(method: str) -> Any:
            def call(data: Any, *args: Any, **kwargs: Any) -> Any:
                if watch and data is X and joblib.hash(X) != fingerprint:
                    state["is_valid"] = False
                if data is not X or args or kwargs or not state["is_valid"]:
                    return getattr(model.estimator, method)(data, *args, **kwargs)
                output = model.output(method)
                if isinstance(output, list) and isinstance(output[0], np.ndarray):
                    return [part[rows] for part in output]  # multilabel probabilities
                return take_rows(output, rows)

            call.__name__ = method  # scikit-learn's scorers dispatch on it
            return call

        stand_in = copy.copy(model.estimator)
        vars(stand_in).update({m: stored(m) for m in _METHODS if hasattr(model.estimator, m)})
        return stand_in, X


class _Columns(BaseEstimator):
    """Predicts the columns that it is given."""

    def fit(self, X: Any, y: Any = None) -> "_Columns":
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def predict(self, X: Array) -> Array:
        return X[:, 0] if X.shape[1] == 1 else X


class _RegressorColumns(RegressorMixin, _Columns):
    pass


class _ClassifierColumns(ClassifierMixin, _Columns):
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


def stored_calls(model: Model, outcome: Outcome) -> StoredCalls:
    """Present any model as an estimator with rows; precomputed columns are their own ``X``."""
    if isinstance(model, Fitted):
        return StoredCalls(model)
    assert isinstance(model, Precomputed)
    X = model.array
    estimator: _Columns = _RegressorColumns()
    if outcome.classes is not None or outcome.is_multilabel:
        are_numbers = X.dtype.kind in "biuf"
        if X.ndim == 2:
            X = (
                model.by_class(as_numbers(X, model.subject), outcome)
                if outcome.n_classes
                else (model.scores(SCORE, outcome, None))
            )
        estimator = _ClassifierColumns(outcome, are_numbers and 0 <= X.min() <= X.max() <= 1)
    return StoredCalls(Fitted(model.name, estimator, X.reshape(len(X), -1)))
