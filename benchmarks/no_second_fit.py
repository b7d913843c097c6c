"""Comparing a finished cross-validation, beside the fits that it spares.

One core. The models are ridge regressions, whose fits are about the cheapest there are.
"""

import time

import harness
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate

from sklearn_pairboot import PairedBootstrapComparison, compare_folds

SCORING = "neg_mean_squared_error"
MODELS = {"stiff": Ridge(100), "supple": Ridge(1)}


def data(n):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 5))
    return X, X.sum(axis=1) + rng.normal(size=n)


def once(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def of_results(cv):
    X, y = data(1000)
    scores, fits = once(
        lambda: {k: cross_validate(m, X, y, cv=cv, scoring=SCORING) for k, m in MODELS.items()}
    )
    return harness.seconds(lambda: compare_folds(scores, cv=cv, scoring=SCORING)), fits


def of_search(n_candidates, cv):
    grid = {"alpha": np.geomspace(0.1, 10_000, n_candidates)}
    search, fits = once(lambda: GridSearchCV(Ridge(), grid, scoring=SCORING, cv=cv).fit(*data(300)))
    return harness.seconds(lambda: compare_folds(search), repeats=2, warm_up=False), fits


def of_predictions(n_rows, cv):
    X, y = data(n_rows)
    found, fits = once(lambda: {k: cross_val_predict(m, X, y, cv=cv) for k, m in MODELS.items()})
    comparison = PairedBootstrapComparison(scoring=SCORING, cv=cv, random_state=0)
    return harness.seconds(lambda: comparison.fit(found, y), repeats=2), fits


if __name__ == "__main__":
    five, ten = (KFold(k, shuffle=True, random_state=0) for k in (5, 10))
    jobs = {
        "`compare_folds`, two results of 10 folds": lambda: of_results(ten),
        "`compare_folds`, a search of 20 candidates, 5 folds": lambda: of_search(20, five),
        "`compare_folds`, a search of 1,000 candidates, 5 folds": lambda: of_search(1000, five),
        "`cv=`, 1,000 out-of-fold rows, 10 folds": lambda: of_predictions(1000, ten),
        "`cv=`, 1,000,000 out-of-fold rows, 10 folds": lambda: of_predictions(1_000_000, ten),
    }
    harness.print_header("Job", "pairboot, s", "The fits, s", "Ratio")
    for name, job in jobs.items():
        own, fits = job()
        harness.print_row(name, f"{own:.3g}", f"{fits:.3g}", f"{fits / own:.1f}")
