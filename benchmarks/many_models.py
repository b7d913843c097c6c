"""Choosing among many models: the time beside the fit's, and the peak memory of the whole process.

Run ``python benchmarks/many_models.py [numbers of models] [kinds]``. Each job has a process of its
own, and the default settings.
"""

import harness  # isort: skip

import resource
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold

from sklearn_pairboot import PairedBootstrapComparison, Seeds, compare_folds

N_ROWS = 2000
KINDS = ["auc", "equal", "squared", "accuracy", "groups", "crossed", "dates", "ks", "rare", "seeds"]
KINDS += ["out-of-fold", "folds", "refit", "race"]


class Column(RegressorMixin, BaseEstimator):
    """Costs nothing to fit, so that the choice among many is not hidden behind their fits."""

    def __init__(self, position=0):
        self.position = position

    def fit(self, X, y):
        self.shift_ = np.mean(y - X[:, self.position])
        return self

    def predict(self, X):
        return X[:, self.position] + self.shift_


def job(kind, n_models, seed=0, n_rows=N_ROWS):
    """A function that makes the comparison. The models range from good to poor, unless "equal"."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=n_rows) - 4.5 * (kind == "rare")
    noise = np.full(n_models, 0.5) if kind == "equal" else rng.uniform(0.3, 1.5, n_models)

    def risk(size):
        return expit(signal + rng.normal(0, size, n_rows))

    if kind == "folds":
        scores = {f"m{j}": rng.normal(-size, 0.05, 10) for j, size in enumerate(noise)}
        return partial(compare_folds, scores, cv=10, scoring="r2")
    if kind in ("refit", "race"):
        X = signal[:200, None] + rng.normal(0, noise, (200, n_models))
        columns = {f"m{j}": Column(j) for j in np.argsort(-noise)}  # a race has far to go
        options = {"scoring": "mean_squared_error", "random_state": 0, "verbose": False}
        comparison = PairedBootstrapComparison(columns, refit=True, race=kind == "race", **options)
        return partial(comparison.fit, X, signal[:200])
    models = {
        f"m{j}": Seeds([risk(size) for _ in range(3)]) if kind == "seeds" else risk(size)
        for j, size in enumerate(noise)
    }
    y = (rng.random(n_rows) < expit(signal)).astype(int)
    if kind == "accuracy":
        models = {name: (own > 0.5).astype(int) for name, own in models.items()}
    groups = rng.integers(100, size=(n_rows, 2))
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(60, size=n_rows), "D")
    designs = {"groups": {"groups": groups[:, 0]}, "crossed": {"groups": groups}}
    designs["dates"] = {"dates": dates}
    scoring = {"squared": "brier_score", "accuracy": "accuracy", "ks": "ks", "rare": "log_loss"}
    comparison = PairedBootstrapComparison(
        scoring=scoring.get(kind, "roc_auc"),
        cv=KFold(10) if kind == "out-of-fold" else None,
        random_state=0,
        verbose=False,
    )
    return partial(comparison.fit, models, y, **designs.get(kind, {}))


def measure(kind, n_models):
    job(kind, 3)().confidence_set()  # compiles
    once, fit, made = {"repeats": 1, "warm_up": False}, job(kind, n_models), []
    fitting = harness.seconds(lambda: made.append(fit()), **once)
    choosing = harness.seconds(lambda: made.append(made[0].confidence_set()), **once)
    # compare_folds has found its set already, as a part of the fit.
    times = ["in the fit", "", ""]
    if kind != "folds":
        winner = harness.seconds(made[0].winner_score, **once)
        times = [f"{choosing:.2f} s", f"{choosing / fitting:.1f}x", f"{winner / fitting:.1f}x"]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    harness.print_row(kind, n_models, len(made[1]), f"{fitting:.2f} s", *times, f"{peak:.2f} GiB")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        sys.exit(measure(sys.argv[2], int(sys.argv[3])))
    columns = ["Fit", "`confidence_set`", "over the fit", "`winner_score` over the fit", "Peak"]
    harness.print_header("Kind", "Models", "Kept", *columns)
    for size in [word for word in sys.argv[1:] if word.isdigit()] or ["100", "500"]:
        for name in [word for word in sys.argv[1:] if not word.isdigit()] or KINDS:
            subprocess.run([sys.executable, __file__, "--one", name, size], check=True)
