"""What the tests of finished folds share."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

from sklearn_pairboot import PairbootWarning, compare_folds
from tests.helpers import logistic

REGRESSORS = {"line": Ridge(), "near": KNeighborsRegressor(9)}
CLASSIFIERS = {"line": logistic(1.0), "bayes": GaussianNB()}
TABLES = ("results_", "scores_", "percentages_", "calibration_", "widenings_")


def of_scores(scores, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PairbootWarning)
        return compare_folds(scores, **options)


def amounts(n=120, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, X[:, 0] + np.abs(X[:, 1]) + rng.normal(size=n)


def classes(n=200, n_classes=2, signal=1.0, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n)
    return rng.normal(size=(n, 3)) + signal * y[:, None] * [1, 0.5, 0], y


def assert_same(found, refitted, tables=TABLES):
    for name in tables:
        pd.testing.assert_frame_equal(getattr(found, name), getattr(refitted, name), rtol=1e-8)
    np.testing.assert_allclose(found.replicates_, refitted.replicates_, rtol=1e-8)


def corrected_t(differences, test_ratio, freedom, alpha=0.05):
    """Nadeau and Bengio's interval, by hand."""
    error = np.std(differences, ddof=1) * np.sqrt(1 / len(differences) + test_ratio)
    return np.mean(differences) + np.array([-1, 1]) * stats.t.ppf(1 - alpha / 2, freedom) * error


def interval(result):
    return result.results_[["ci_low", "ci_high"]].to_numpy()[0]
