"""Peak memory of the largest jobs that are allowed, from the fit through every report.

Run ``python benchmarks/at_the_limit.py [share of the limit] [shapes]``. Each shape has a process of
its own. The peak is that of the whole process so far, in GiB.
"""

import harness  # isort: skip

import resource
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

from sklearn_pairboot import PairedBootstrapComparison, Seeds, Windows
from sklearn_pairboot._arguments.problem import MAX_REPLICATES

# Segments and models; the resamples make up the rest.
SHAPES = {"one": (1, 1), "two": (1, 2), "many": (1, 200), "windows": (500, 40), "lone": (5, 50)}
SHAPES |= {"samples": (5, 50), "runs": (1, 60), "cells": (2000, 45), "bca": (5, 2)}
STEPS = {
    "summary": lambda comparison: comparison.summary(),
    "contrast": lambda comparison: comparison.contrast("part", 1),
    "to_json": lambda comparison: comparison.to_json(),
    "to_html": lambda comparison: comparison.to_html(),
    "result_": lambda comparison: comparison.result_,
    "winner_score": lambda comparison: comparison.winner_score(),
    "confidence_set": lambda comparison: comparison.confidence_set(),
}


def fit(shape, share):
    (n_segments, n_models), rng = SHAPES[shape], np.random.default_rng(0)
    times = {"lone": 2, "runs": 4}.get(shape, 1)
    n_resamples = (int(share * MAX_REPLICATES) // (n_segments * n_models) - 1000) // times
    n_rows = 30 * n_segments
    signal, part = rng.normal(size=n_rows), np.arange(n_rows) % max(n_segments - 1, 1)
    risks = list(expit(signal + rng.normal(0, 0.5, (n_models, n_rows))))
    if shape == "runs":
        risks = [Seeds(risks[j : j + 2]) for j in range(0, n_models, 2)]
    if shape == "lone":
        part[1:] = np.maximum(part[1:], 1)
    design = {"by": pd.Series(part, name="part")} if n_segments > 1 else {}
    if shape == "windows":
        design = {"dates": pd.Timestamp("2024-01-01") + pd.to_timedelta(part, "D")}
        design["by"] = Windows("D")
    comparison = PairedBootstrapComparison(
        scoring="brier_score",
        n_resamples=n_resamples,
        method="bca" if shape == "bca" else "auto",
        random_state=0,
        verbose=False,
    )
    return comparison.fit(dict(enumerate(risks)), rng.random(n_rows) < expit(signal), **design)


def peak():
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f}"


def measure(shape, share):
    plt.switch_backend("agg")
    comparison, peaks = fit(shape, share), [peak()]
    for name, step in STEPS.items():
        applies = name != "contrast" or shape not in ("one", "two", "many", "runs", "windows")
        if applies:
            step(comparison)
        peaks.append(peak() if applies else "")
    harness.print_row(shape, f"{comparison.design_['n_resamples']:,}", *SHAPES[shape], *peaks)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        sys.exit(measure(sys.argv[2], float(sys.argv[3])))
    harness.print_header("Shape", "Resamples", "Segments", "Models", "fit", *STEPS)
    for each in sys.argv[2:] or SHAPES:
        subprocess.run(
            [sys.executable, __file__, "--one", each, *(sys.argv[1:2] or "1")], check=True
        )
