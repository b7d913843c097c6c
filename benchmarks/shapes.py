"""Seconds per fit for every metric family, design and method, from small to large.

Usage: python benchmarks/shapes.py [part of a job's name]
"""

import sys
from functools import partial

import harness
import numpy as np
from scenarios import draw_cohort
from scipy.special import softmax

from sklearn_pairboot import Blocks, PairedBootstrapComparison, at_threshold, partial_auc

SIZES = (200, 10_000, 100_000, 1_000_000)


def binary(n, scoring="roc_auc", prevalence=0.2, decimals=None, n_models=2, design=None, **options):
    rng = np.random.default_rng(0)
    y, p = draw_cohort(rng, n, max(prevalence, 5 / n), (1.0, 1.4))
    X = np.column_stack(
        [p[0] ** (1 - share) * p[1] ** share for share in np.linspace(0, 1, n_models)]
    )
    X = X if decimals is None else X.round(decimals)
    return X, y, design(rng, n) if design else {}, {"scoring": scoring, **options}


def multiclass(n, scoring, n_classes=100):
    rng = np.random.default_rng(0)
    y = np.arange(n) % n_classes
    X = {}
    for name, strength in ("a", 2), ("b", 2.4):
        scores = rng.standard_normal((n, n_classes), dtype=np.float32)
        scores[np.arange(n), y] += strength
        X[name] = scores.argmax(axis=1) if scoring == "f1_macro" else softmax(scores, axis=1)
    return X, y, {}, {"scoring": scoring}


def regression(n, scoring):
    rng = np.random.default_rng(0)
    y = rng.gamma(2, size=n)
    return y[:, None] * rng.lognormal(0, 0.5, (n, 2)), y, {}, {"scoring": scoring}


def column(argument, n_values, rows_each=1):
    return lambda rng, n: {argument: rng.integers(max(min(n_values, n // rows_each), 2), size=n)}


def days(rng, n):
    return {"dates": np.datetime64("2020-01-01") + rng.integers(min(n // 2, 1500), size=n)}


JOBS = {
    "AUC": binary,
    "AUC, prevalence 50%": partial(binary, prevalence=0.5),
    "AUC, prevalence 0.1%": partial(binary, prevalence=0.001),
    "AUC, heavy ties": partial(binary, decimals=1),
    "AUC, 50 models": partial(binary, n_models=50),
    "AUC, weights": partial(binary, design=lambda rng, n: {"sample_weight": rng.gamma(2, size=n)}),
    "AUC, 5 groups": partial(binary, design=column("groups", 5)),
    "AUC, up to 100,000 groups": partial(binary, design=column("groups", 100_000, 2)),
    "AUC, up to 1,000 strata": partial(binary, design=column("stratify", 1000, 10)),
    "AUC, up to 500 segments": partial(binary, design=column("by", 500, 4)),
    "AUC, blocks of days": partial(binary, design=days, resampling=Blocks()),
    "AUC, blocks of rows": partial(binary, resampling=Blocks()),
    "AUC, BCa": partial(binary, method="bca"),
    "AUC, DeLong": partial(binary, method="delong"),
    "Average precision": partial(binary, scoring="average_precision"),
    "KS": partial(binary, scoring="ks"),
    "Partial AUC": partial(binary, scoring=partial_auc(0.1)),
    "Calibration slope": partial(binary, scoring="calibration_slope"),
    "F1 at a threshold": partial(binary, scoring=at_threshold("f1", 0.3)),
    "Brier": partial(binary, scoring="brier_score"),
    "Brier, t": partial(binary, scoring="brier_score", method="t"),
    "Brier, 50 models, simultaneous": partial(
        binary, scoring="brier_score", n_models=50, simultaneous=True
    ),
    "R2": partial(regression, scoring="r2"),
    "Median error": partial(regression, scoring="median_absolute_error"),
    "Macro F1, 100 classes": partial(multiclass, scoring="f1_macro"),
    "Log loss, 100 classes": partial(multiclass, scoring="log_loss"),
    "One-vs-rest AUC, 100 classes": partial(multiclass, scoring="roc_auc_ovr"),
    "One-vs-one AUC, 10 classes": partial(multiclass, scoring="roc_auc_ovo", n_classes=10),
}


def time_job(job, n):
    X, y, design, options = job(n)
    comparison = PairedBootstrapComparison(random_state=0, verbose=False, **options)
    repeats = 3 if n <= 10_000 else 1
    return harness.seconds(
        lambda: comparison.fit(X, y, **design), repeats=repeats, warm_up=n <= 10_000
    )


if __name__ == "__main__":
    harness.print_header("Job", *(f"{n:,} rows" for n in SIZES), "Last step")
    for name, job in JOBS.items():
        if all(wanted in name for wanted in sys.argv[1:]):
            times = [time_job(job, n) for n in SIZES]
            harness.print_row(name, *(f"{t:.3g}" for t in times), f"{times[-1] / times[-2]:.1f}x")
