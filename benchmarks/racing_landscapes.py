"""Grids of 20 candidates, simplest first. Each grid predicts for all its candidates at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from coverage_refit_learners import Learner, NeighboursOnLine
from scipy.special import expit
from sklearn.base import ClassifierMixin, RegressorMixin

N_CANDIDATES = 20


class Landscape(NamedTuple):
    """`draw(generator, n)` gives X and the mean of y; `grid(X, y, X_test)` a column per model."""

    draw: Callable
    grid: Callable
    n_rows: int
    is_binary: bool = False

    def sample(self, generator):
        X, mean = self.draw(generator, self.n_rows)
        if self.is_binary:
            return X, (generator.random(mean.size) < mean).astype(int)
        return X, mean + generator.normal(size=mean.size)

    def scores(self, X, y, X_test, mean, noise=0.0):
        """Each candidate's accuracy or squared error, where y has this `mean` and `noise`."""
        predicted, mean = self.grid(X, y, X_test), mean[:, None]
        if self.is_binary:
            return np.where(predicted > 0.5, mean, 1 - mean).mean(axis=0)
        return np.square(predicted - mean).mean(axis=0) + noise

    def candidates(self):
        kind = _Classifier if self.is_binary else _Regressor
        return {f"m{k}": kind(self.grid, k) for k in range(N_CANDIDATES)}


class _Regressor(RegressorMixin, Learner):
    def __init__(self, grid, k):
        self.grid, self.k = grid, k

    def fit(self, X, y):
        self.rows_ = X, y
        return self

    def predict(self, X):
        return self.grid(*self.rows_, X)[:, self.k]


class _Classifier(ClassifierMixin, _Regressor):
    classes_ = np.array([0, 1])

    def predict(self, X):
        return (super().predict(X) > 0.5).astype(int)


def linear(coefficients, link=lambda mean: mean):
    def draw(generator, n):
        X = generator.normal(size=(n, len(coefficients)))
        return X, link(X @ coefficients)

    return draw


def wave(generator, n):
    X = generator.uniform(-3, 3, size=(n, 1))
    return X, 2 * np.sin(2 * X[:, 0])


def ridges(penalties):
    def grid(X, y, X_test):
        centre = X.mean(axis=0)
        values, vectors = np.linalg.eigh((X - centre).T @ (X - centre))
        along = (y @ (X - centre) @ vectors)[:, None] / (values[:, None] + penalties)
        return (X_test - centre) @ (vectors @ along) + y.mean()

    return grid


def neighbours(X, y, X_test):
    sizes = np.geomspace(150, 3, N_CANDIDATES).round().astype(int)
    order = np.argsort(X[:, 0])
    X, y = X[order], y[order]
    return np.column_stack([NeighboursOnLine(k).fit(X, y).predict(X_test) for k in sizes])


def first_features(X, y, X_test):
    """Least squares on the first 1, 2, ... columns."""
    whitening = np.linalg.inv(np.linalg.cholesky(X.T @ X)).T
    return np.cumsum(X_test @ whitening * (y @ X @ whitening), axis=1)


def two_parameters(X, y, X_test):
    path = ridges(np.array([1000, 100, 30, 10, 1]))
    return np.hstack([path(X[:, :p], y, X_test[:, :p]) for p in (2, 4, 8, 16)])


def noisy_fits(X, y, X_test):
    """A ridge whose coefficients are off at random, as those of a small ensemble are."""
    generator = np.random.default_rng(int(abs(y.sum()) * 1e9))
    error = generator.normal(size=(X.shape[1], N_CANDIDATES)) * np.geomspace(0.6, 0.05, 20)
    return ridges(np.full(N_CANDIDATES, 5.0))(X, y, X_test) + X_test @ error


def in_random_order(grid):
    order = np.random.default_rng(0).permutation(N_CANDIDATES)
    return lambda *rows: grid(*rows)[:, order]


def first_features_of_classes(X, y, X_test):
    return 0.5 + first_features(X, y - 0.5, X_test)


FADING = 1.5 * 0.7 ** np.arange(20)
TUNING = {
    "ridge penalty": Landscape(linear(np.full(10, 0.5)), ridges(np.geomspace(1e4, 0.01, 20)), 300),
    "neighbours": Landscape(wave, neighbours, 300),
    "number of features": Landscape(linear(FADING), first_features, 500),
}
HELD_OUT = {
    "all near ties": Landscape(linear(FADING[:8]), ridges(np.geomspace(20, 0.1, 20)), 200),
    "two parameters": Landscape(linear(FADING[:16]), two_parameters, 400),
    "random order": Landscape(linear(FADING[:16]), in_random_order(two_parameters), 400),
    "noisy fits": Landscape(linear(FADING[:6]), noisy_fits, 300),
    "accuracy": Landscape(linear(np.full(20, 0.8), expit), first_features_of_classes, 600, True),
}
