"""Estimators that record what they are given. Column 0 of X holds each row's id."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin

LOG = []


def with_ids(n=90, seed=0, *, is_sorted=False):
    rng = np.random.default_rng(seed)
    y = np.arange(n) >= n / 2 if is_sorted else rng.permutation(n) % 2
    return np.column_stack([np.arange(n), rng.normal(size=(n, 2)) + y[:, None]]), y.astype(int)


def logged(kind):
    return [entry[1:] for entry in LOG if entry[0] == kind]


class _Spy(BaseEstimator):
    def __init__(self, c=1, random_state=None):
        self.c, self.random_state = c, random_state

    def fit(self, X, y, sample_weight=None, extra=None):
        self.ids_ = np.asarray(X)[:, 0].round().astype(int)
        self.classes_, self.coef_ = np.unique(y), np.arange(X.shape[1], 0, -1)
        given = {"y": y, "weight": sample_weight, "extra": extra, "seed": self.random_state}
        LOG.append(("fit", self.ids_, given))
        return self

    def _score(self, X):
        X = np.asarray(X)
        LOG.append(("predict", self.ids_, X[:, 0].round().astype(int)))
        return 1 / (1 + np.exp(-self.c * X[:, -1] / 100))


class Spy(ClassifierMixin, _Spy):
    def predict_proba(self, X):
        risk = self._score(X)
        return np.column_stack([1 - risk, risk])

    def predict(self, X):
        return self.classes_[(self._score(X) > 0.5).astype(int)]


class SpyRegressor(RegressorMixin, _Spy):
    def predict(self, X):
        return self._score(X)


class SpyStep(TransformerMixin, BaseEstimator):
    """Keeps the ids, and adds noise to the rest so that copies of a row no longer look alike."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y=None):
        LOG.append(("step", len(X)))
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        noise = np.random.default_rng(self.random_state).normal(size=X.shape)
        return X + noise * (np.arange(X.shape[1]) > 0)
