"""Learners of a few lines each, since the refit coverage study makes millions of small fits."""

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.tree import DecisionTreeRegressor


class Learner(BaseEstimator):
    def __sklearn_clone__(self):  # scikit-learn's own takes as long as a fit
        return type(self)(**{k: v for k, v in vars(self).items() if not k.endswith("_")})


class Ridge(RegressorMixin, Learner):
    def __init__(self, alpha=1.0, columns=slice(None)):
        self.alpha, self.columns = alpha, columns

    def fit(self, X, y, sample_weight=None):
        X, weight = X[:, self.columns], np.ones(len(y)) if sample_weight is None else sample_weight
        share = weight / weight.sum()
        centre = share @ X
        X = X - centre
        weighted = X.T if sample_weight is None else X.T * weight
        self.coef_ = np.linalg.solve(weighted @ X + self.alpha * np.eye(X.shape[1]), weighted @ y)
        self.intercept_ = share @ y - centre @ self.coef_
        return self

    def predict(self, X):
        return X[:, self.columns] @ self.coef_ + self.intercept_


class Tree(RegressorMixin, Learner):
    def __init__(self, leaf=5):
        self.leaf = leaf

    def fit(self, X, y, sample_weight=None):
        tree = DecisionTreeRegressor(min_samples_leaf=self.leaf, random_state=0)
        self.tree_ = tree.fit(X.astype(np.float32), y, sample_weight, check_input=False).tree_
        return self

    def predict(self, X):
        return self.tree_.predict(X.astype(np.float32))[:, 0]


class NeighboursOnLine(RegressorMixin, Learner):
    """The mean of the `k` nearest rows, by the first feature."""

    def __init__(self, k=5):
        self.k = k

    def fit(self, X, y):
        order, k = np.argsort(X[:, 0]), self.k
        x, sums = X[order, 0], np.append(0, np.cumsum(y[order]))
        self.edges_, self.means_ = (x[:-k] + x[k:]) / 2, (sums[k:] - sums[:-k]) / k
        return self

    def predict(self, X):
        return self.means_[np.searchsorted(self.edges_, X[:, 0])]


class Tariff(RegressorMixin, Learner):
    """The first feature times `loading`, moved a fifth of the way to the observed level."""

    def __init__(self, loading=1.0):
        self.loading = loading

    def fit(self, X, y, sample_weight):
        self.level_ = 0.8 + 0.2 * (sample_weight @ y) / (sample_weight @ X[:, 0])
        return self

    def predict(self, X):
        return self.loading * self.level_ * X[:, 0]


class Binary(ClassifierMixin, Learner):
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
        X, rate = X[:, self.columns], y.mean()
        means = np.array([(1 - y) / (1 - rate), y / rate]) @ X / len(y)
        within = X - means[y]
        self.coef_ = np.linalg.solve(within.T @ within / len(y), means[1] - means[0])
        self.intercept_ = np.log(rate / (1 - rate)) - (means[0] + means[1]) @ self.coef_ / 2
        return self

    def risk(self, X):
        return expit(X[:, self.columns] @ self.coef_ + self.intercept_)


class Bands(Binary):
    """The event rate in each band of the first feature."""

    def __init__(self, edges=(0.0,)):
        self.edges = edges

    def fit(self, X, y):
        band, n = np.searchsorted(self.edges, X[:, 0]), len(self.edges) + 1
        self.rates_ = (np.bincount(band, y, n) + y.mean()) / (np.bincount(band, None, n) + 1)
        return self

    def risk(self, X):
        return self.rates_[np.searchsorted(self.edges, X[:, 0])]


class Below(Binary):
    """Flags the rows whose first feature is below `cut`, whatever it is trained on."""

    def __init__(self, cut=0.5):
        self.cut = cut

    def fit(self, X, y):
        return self

    def risk(self, X):
        return (X[:, 0] < self.cut).astype(float)


class Neighbours(Binary):
    def __init__(self, k=5):
        self.k = k

    def fit(self, X, y):
        self.X_, self.y_ = X, y
        return self

    def risk(self, X):
        distance = np.square(self.X_).sum(axis=1) - 2 * X @ self.X_.T
        return self.y_[np.argpartition(distance, self.k - 1)[:, : self.k]].mean(axis=1)
