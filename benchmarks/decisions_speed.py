"""Net benefit and the ICI beside a hand-written loop, and each curve's plot beside its fit.

Two models, 100,000 rows, 2,000 resamples, one core. Pass "cpu" to count CPU seconds, as a busy
machine calls for.
"""

import harness  # isort: skip

import io
import sys
import time
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from scenarios import draw_cohort
from statsmodels.nonparametric.smoothers_lowess import lowess

from sklearn_pairboot import PairedBootstrapComparison, net_benefit

N_ROWS, N_RESAMPLES = 100_000, 2000
THRESHOLDS = np.arange(1, 51) / 100
PLOTS = [
    ("decision", "net benefit", net_benefit(THRESHOLDS)),
    ("decision", "AUC", "roc_auc"),
    ("calibration", "ICI", "ici"),
    ("calibration", "Brier score", "brier_score"),
    ("roc", "AUC", "roc_auc"),
    ("precision_recall", "average precision", "average_precision"),
    ("lorenz", "Lorenz Gini", "lorenz_gini"),
]


def benefits(y, risk):
    """The definition, threshold by threshold."""
    found = []
    for threshold in THRESHOLDS:
        is_treated = risk >= threshold
        true, false = np.mean(is_treated & (y == 1)), np.mean(is_treated & (y == 0))
        found.append(true - false * threshold / (1 - threshold))
    return found


def ici(y, risk):
    """With R's default shortcut, without which one call takes minutes."""
    x, curve = lowess(y, risk, it=0, delta=0.01 * np.ptp(risk)).T
    return np.abs(curve - x).mean()


def fit(scoring, X, y):
    comparison = PairedBootstrapComparison(scoring=scoring, random_state=0, verbose=False)
    return comparison.fit(X, y)


def plot(comparison, kind, *, as_png):
    comparison._study.traced.clear()  # it would keep the curve
    figure = comparison.plot(kind).figure_
    if as_png:
        figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


if __name__ == "__main__":
    if "cpu" in sys.argv:
        time.perf_counter = time.process_time
    plt.switch_backend("agg")
    y, risks = draw_cohort(np.random.default_rng(0), N_ROWS, 0.1, (1.0, 1.4))
    X = dict(zip("ab", risks, strict=True))

    harness.print_header("Metric", "pairboot, s", "Loop, s", "Ratio")
    for name, scoring, function, timed in [
        ("net benefit, 50 thresholds", net_benefit(THRESHOLDS), benefits, 20),
        ("ICI", "ici", ici, 6),
    ]:
        own = harness.seconds(partial(fit, scoring, X, y))
        peer = harness.loop_seconds(function, y, risks, N_RESAMPLES, timed=timed)
        harness.print_row(name, f"{own:.3g}", f"{peer:.3g}", f"{peer / own:.0f}")

    harness.print_header("Plot", "Of a comparison on", "Fit, s", "Plot, s", "With its PNG, s")
    for kind, name, scoring in PLOTS:
        jobs = [partial(fit, scoring, X, y)]
        jobs += [partial(plot, jobs[0](), kind, as_png=as_png) for as_png in (False, True)]
        harness.print_row(kind, name, *(f"{harness.seconds(job, repeats=2):.3f}" for job in jobs))
