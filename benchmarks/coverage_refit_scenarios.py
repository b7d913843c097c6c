"""Populations and procedures for the refit coverage study.

The learners are a few lines of NumPy each, since the study makes millions of small fits.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import KFold, check_cv
from sklearn.tree import DecisionTreeRegressor


class Ridge(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1.0, columns=slice(None)):
        self.alpha, self.columns = alpha, columns

    def fit(self, X, y):
        X = X[:, self.columns]
        centre = X.mean(axis=0)
        X = X - centre
        self.coef_ = np.linalg.solve(X.T @ X + self.alpha * np.eye(X.shape[1]), X.T @ y)
        self.intercept_ = y.mean() - centre @ self.coef_
        return self

    def predict(self, X):
        return X[:, self.columns] @ self.coef_ + self.intercept_


class Tuned(RegressorMixin, BaseEstimator):
    """Keeps the features most correlated with y, their number chosen by an inner ``cv``."""

    def __init__(self, sizes=(2, 5, 15), cv=KFold(3)):  # noqa: B008
        self.sizes, self.cv = sizes, cv

    def _fits(self, X, y, sizes):
        order = np.argsort(-np.abs((y - y.mean()) @ X) / X.std(axis=0))
        return [Ridge(1.0, order[:size]).fit(X, y) for size in sizes]

    def fit(self, X, y):
        errors = np.zeros(len(self.sizes))
        for train, test in check_cv(self.cv).split(X):
            fits = self._fits(X[train], y[train], self.sizes)
            errors += [np.square(fit.predict(X[test]) - y[test]).sum() for fit in fits]
        [self.best_] = self._fits(X, y, [self.sizes[errors.argmin()]])
        return self

    def predict(self, X):
        return self.best_.predict(X)


class Trees(RegressorMixin, BaseEstimator):
    """One tree, or a forest of `size`."""

    def __init__(self, size=1, leaf=5, random_state=None):
        self.size, self.leaf, self.random_state = size, leaf, random_state

    def fit(self, X, y):
        rng, X = np.random.RandomState(self.random_state), X.astype(np.float32)
        self.trees_ = []
        for _ in range(self.size):
            rows, share = (rng.randint(len(y), size=len(y)), 0.5) if self.size > 1 else (..., None)
            tree = DecisionTreeRegressor(
                min_samples_leaf=self.leaf, max_features=share, random_state=rng
            )
            self.trees_.append(tree.fit(X[rows], y[rows], check_input=False).tree_)
        return self

    def predict(self, X):
        return np.mean([tree.predict(X.astype(np.float32))[:, 0] for tree in self.trees_], axis=0)


class Binary(ClassifierMixin, BaseEstimator):
    classes_ = np.array([0, 1])

    def predict_proba(self, X):
        risk = self.risk(X)
        return np.column_stack([1 - risk, risk])

    def predict(self, X):
        return (self.risk(X) > 0.5).astype(int)


class Discriminant(Binary):
    def __init__(self, columns=slice(None)):
        self.columns = columns

    def fit(self, X, y):
        X = X[:, self.columns]
        means = np.array([X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)])
        within = X - means[y]
        self.coef_ = np.linalg.solve(within.T @ within / len(y), means[1] - means[0])
        self.intercept_ = np.log(y.mean() / (1 - y.mean())) - means.mean(axis=0) @ self.coef_
        return self

    def risk(self, X):
        return expit(X[:, self.columns] @ self.coef_ + self.intercept_)


class Neighbours(Binary):
    def __init__(self, k=5):
        self.k = k

    def fit(self, X, y):
        self.X_, self.y_ = X, y
        return self

    def risk(self, X):
        distance = np.square(self.X_).sum(axis=1) - 2 * X @ self.X_.T
        return self.y_[np.argpartition(distance, self.k - 1)[:, : self.k]].mean(axis=1)


def linear(*coefficients, bend=0.0):
    def draw(rng, n):
        X = rng.normal(size=(n, len(coefficients)))
        return X, X @ coefficients + bend * np.abs(X[:, 0]) + rng.normal(size=n)

    return draw


def shifted(*distances, prevalence=0.5):
    def draw(rng, n):
        y = (rng.random(n) < prevalence).astype(int)
        return rng.normal(size=(n, len(distances))) + np.outer(y, distances), y

    return draw


class Scenario(NamedTuple):
    draw: Callable
    n: int
    metric: str
    baseline: BaseEstimator
    challenger: BaseEstimator


MSE = "mean_squared_error"
FIRST, LAST = slice(0, 3), slice(3, 6)

# The out-of-bag interval's constants were chosen on these, and only checked on HELD_OUT.
TUNING = {
    "ridge, 3 or 6 features": Scenario(linear(*[0.4] * 6), 200, MSE, Ridge(1, FIRST), Ridge()),
    "ridge, strong or weak penalty": Scenario(linear(*[0.2] * 20), 100, MSE, Ridge(30), Ridge(0.1)),
    "ridge, 50 features": Scenario(linear(*[0.1] * 50), 300, MSE, Ridge(100), Ridge(0.1)),
    "ridge, equally weak": Scenario(linear(*[0.1] * 6), 100, MSE, Ridge(1, FIRST), Ridge(1, LAST)),
    "ridge or tree": Scenario(linear(1, 0.5, 0, 0, bend=1), 150, MSE, Ridge(), Trees()),
    "LDA or 5-NN": Scenario(shifted(1, 0.5, 0.5, 0), 150, "accuracy", Discriminant(), Neighbours()),
    "LDA, 3 or 12 features": Scenario(
        shifted(*[0.5] * 3, *[0.25] * 9), 120, "brier_score", Discriminant(FIRST), Discriminant()
    ),
}

HELD_OUT = {
    "LDA, equally weak": Scenario(
        shifted(*[0.2] * 6), 150, "roc_auc", Discriminant(FIRST), Discriminant(LAST)
    ),
    "LDA or 15-NN, 15% events": Scenario(
        shifted(1, 0.6, 0.3, prevalence=0.15), 200, "brier_score", Discriminant(), Neighbours(15)
    ),
    "LDA, 3 or 8 features": Scenario(
        shifted(*[0.4] * 8, prevalence=0.3), 400, "roc_auc", Discriminant(FIRST), Discriminant()
    ),
    "LDA, 3 or 40 features": Scenario(
        shifted(*[0.6] * 3, *[0.12] * 37), 250, "log_loss", Discriminant(FIRST), Discriminant()
    ),
    "ridge or tuned selection": Scenario(
        linear(0.6, 0.4, 0.3, *[0.05] * 12), 120, MSE, Ridge(), Tuned()
    ),
    "ridge or forest of 5": Scenario(
        linear(0.8, 0.4, 0, 0, bend=1.2), 120, "mean_absolute_error", Ridge(), Trees(5, 3)
    ),
}
