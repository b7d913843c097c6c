"""Replay, two cores, start-up and memory."""

import os
import subprocess
import sys
import tempfile

import harness
import numpy as np
from headline import cohort
from sklearn import metrics

from sklearn_pairboot import PairedBootstrapComparison

START = """
import time
import pandas, sklearn.metrics, numpy as np
start = time.perf_counter()
from sklearn_pairboot import PairedBootstrapComparison
imported = time.perf_counter()
y = np.arange(1000) % 2
X = np.random.default_rng(0).random((1000, 2)) + y[:, None] * [0.1, 0.5]
PairedBootstrapComparison(scoring="roc_auc", verbose=False).fit(X, y)
print(imported - start, time.perf_counter() - imported)
"""
LARGE = """
import resource, time
import numpy as np
from sklearn_pairboot import PairedBootstrapComparison
rng, n = np.random.default_rng(0), 10_000_000
y = rng.integers(2, size=n)
X = {name: rng.normal(size=n) + strength * y for name, strength in [("a", 1), ("b", 1.4)]}
start = time.perf_counter()
comparison = PairedBootstrapComparison(scoring="roc_auc", n_resamples=RESAMPLES, verbose=False)
comparison.fit(X, y)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""


def in_new_process(script, **environment):
    command = [sys.executable, "-W", "ignore", "-c", script]
    environment = {
        k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"
    } | environment
    return np.array(subprocess.check_output(command, env=environment).split(), dtype=float)


def fit_seconds(scoring, n, n_jobs=None, repeats=2):
    y, a, b = cohort(n, 0.2)
    comparison = PairedBootstrapComparison(
        scoring=scoring, n_jobs=n_jobs, random_state=0, verbose=False
    )
    return harness.seconds(lambda: comparison.fit({"a": a, "b": b}, y), repeats=repeats)


def own_auc(y, p):
    return metrics.roc_auc_score(y, p)


if __name__ == "__main__":
    replayed = metrics.make_scorer(own_auc, response_method="predict_proba")
    harness.print_header("Measure", "Found")
    for n in (200, 10_000):
        y, a, b = cohort(n, 0.2)
        serial = fit_seconds(replayed, n)
        loop = harness.loop_seconds(own_auc, y, [a, b], 2000, timed=500)
        harness.print_row(f"Replay over a hand-written loop, {n:,} rows", f"{serial / loop:.2f}")
    harness.print_row(
        "Two cores: replay, 10,000 rows", f"{serial / fit_seconds(replayed, n, 2):.2f}x"
    )
    for n, repeats in ((100_000, 25), (1_000_000, 3)):
        gain = fit_seconds("roc_auc", n, 1, repeats) / fit_seconds("roc_auc", n, 2, repeats)
        harness.print_row(f"Two cores: AUC, {n:,} rows", f"{gain:.2f}x")
    cost = fit_seconds("roc_auc", 200, -1, 20) / fit_seconds("roc_auc", 200, None, 20)
    harness.print_row("`n_jobs=-1` over one core, 200 rows", f"{cost:.2f}")
    with tempfile.TemporaryDirectory() as cache:
        first, *later = (in_new_process(START, NUMBA_CACHE_DIR=cache) for _ in range(4))
    imported, fitted = np.min(later, axis=0)
    harness.print_row("First fit ever, compiling", f"{first[1]:.1f} s")
    harness.print_row("Later processes: import + first fit", f"{imported:.2f} + {fitted:.2f} s")
    for n_resamples in (200, 2000):
        seconds, peak = in_new_process(LARGE.replace("RESAMPLES", str(n_resamples)))
        job = f"AUC, 10,000,000 rows, {n_resamples:,} resamples"
        harness.print_row(job, f"{seconds:.0f} s, {peak:.2f} GiB with the inputs")
