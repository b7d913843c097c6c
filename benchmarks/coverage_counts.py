"""How often comparisons of aggregated rows are wrong. Takes coverage_frozen.py's options.

Each data set is a multinomial sample from a population of cells, whose own scores are the truth.
The two models tie there, so every verdict is false. All totals are too large to be repeated.
"""

from functools import cache, partial

import harness  # isort: skip # noqa: F401
import numpy as np
from coverage_frozen import Section, main
from scipy.special import expit, logit
from sklearn import metrics


def ks(y, score, sample_weight):
    fpr, tpr, _ = metrics.roc_curve(y, score, sample_weight=sample_weight)
    return np.abs(tpr - fpr).max()


DEFINITIONS = {
    "roc_auc": metrics.roc_auc_score,
    "log_loss": metrics.log_loss,
    "ks": ks,
    "mean_poisson_deviance": metrics.mean_poisson_deviance,
}


@cache
def population(metric, rate):
    """Ten grades of each model, which see one signal with errors alike; and y, and the shares."""
    grades = np.linspace(-2.5, 2.5, 10)
    a, b = (own.ravel() for own in np.meshgrid(grades, grades))
    share = np.exp(-(a**2 - 1.4 * a * b + b**2))
    a, b, risk = (expit(logit(rate) + 0.8 * own) for own in (a, b, (a + b) / 1.7))
    y, chances = np.array([0, 1]), [1 - risk, risk]
    if metric == "mean_poisson_deviance":  # one event in a hundred brings 20 claims
        y, chances = np.array([0, 1, 20]), [1 - risk, 0.99 * risk, 0.01 * risk]
    share = np.concatenate([share * chance for chance in chances]) / share.sum()
    X, y = {"a": np.tile(a, y.size), "b": np.tile(b, y.size)}, y.repeat(a.size)
    return X, y, share, DEFINITIONS[metric](y, X["a"], sample_weight=share)


def cells(rng, metric, total, rate):
    X, y, share, truth = population(metric, rate)
    counts = rng.multinomial(int(total), share)
    return {"X": X, "y": y, "scoring": metric, "truth": [truth, truth], "fit": {"counts": counts}}


CELLS = {
    "AUC, 10^12 rows, 7%": partial(cells, metric="roc_auc", total=1e12, rate=0.05),
    "AUC, 10^9 rows, 30 events": partial(cells, metric="roc_auc", total=1e9, rate=2.3e-8),
    "log loss, 10^9 rows, 30 events": partial(cells, metric="log_loss", total=1e9, rate=2.3e-8),
    "KS, 10^6 rows, 300 events": partial(cells, metric="ks", total=1e6, rate=2.3e-4),
    "Poisson deviance, 10^7 rows, 300 with claims, a few of them 20": partial(
        cells, metric="mean_poisson_deviance", total=1e7, rate=2.3e-5
    ),
}

if __name__ == "__main__":
    main([Section("Aggregated rows", CELLS)])
