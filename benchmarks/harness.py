"""Timing and tables for the benchmarks. Import this first: it holds libraries to one thread."""

import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import platform  # noqa: E402
import time  # noqa: E402
import warnings  # noqa: E402
from importlib.metadata import version  # noqa: E402

import numpy as np  # noqa: E402

from sklearn_pairboot import PairbootWarning  # noqa: E402


def silence_diagnostics():
    """Worker processes have to call this themselves."""
    warnings.simplefilter("ignore", PairbootWarning)


silence_diagnostics()


def seconds(function, *, repeats=3, warm_up=True):
    """The shortest of some runs."""
    if warm_up:
        function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def projected_seconds(run, n_resamples, *, timed):
    """What ``run(n_resamples)`` would take, from a slow peer's cost per extra resample.

    Its fixed costs are not multiplied, so the projection does not flatter the ratio.
    """
    few = max(timed // 10, 2)
    short = seconds(lambda: run(few), repeats=2)
    long = seconds(lambda: run(timed), repeats=2, warm_up=False)
    return long + (long - short) / (timed - few) * (n_resamples - timed)


def loop_seconds(function, y, predictions, n_resamples, *, timed=30):
    """What a hand-written paired bootstrap over ``function(y, prediction)`` takes."""

    def run(n_resamples):
        generator = np.random.default_rng(0)
        for _ in range(n_resamples):
            rows = generator.integers(len(y), size=len(y))
            drawn = y[rows]
            for prediction in predictions:
                function(drawn, prediction[rows])

    return projected_seconds(run, n_resamples, timed=timed)


def print_header(*columns):
    """Start a Markdown table, under a line that says where it was measured."""
    libraries = ("numpy", "numba", "scipy", "scikit-learn", "pandas")
    versions = ", ".join(f"{name} {version(name)}" for name in libraries)
    print(f"\n{platform.machine()}, {os.cpu_count()} cores, {versions}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
