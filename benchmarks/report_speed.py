"""Seconds for each form of report and each plot, beside the fit that they describe.

Run ``python benchmarks/report_speed.py [positions in SIZES]``. A plot's time includes drawing it as
PNG.
"""

from harness import print_header, print_row, seconds  # isort: skip

import io
import sys
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

from sklearn_pairboot import PairedBootstrapComparison, Windows
from sklearn_pairboot.survival import Brier

# Rows, segments and models.
SIZES = [(200, 4, 2), (10_000, 12, 2), (1_000_000, 12, 2), (50_000, 500, 2), (10_000, 4, 50)]
SIZES += [(50_000, 500, 50)]
FORMS = {
    "summary": lambda comparison: comparison.summary(),
    "contrast": lambda comparison: comparison.contrast("window", "2024-01-01"),
    "backtest": lambda comparison: comparison.backtest(),
    "notebook": lambda comparison: comparison._repr_html_(),
    "to_markdown": lambda comparison: comparison.to_markdown(),
    "to_json, no plots": lambda comparison: comparison.to_json(plots=False),
    "to_json": lambda comparison: comparison.to_json(),
    "to_html, no plots": lambda comparison: comparison.to_html(plots=False),
    "to_html": lambda comparison: comparison.to_html(),
}
KINDS = ["intervals", "distribution", "stability", "windows"]
KINDS += ["roc", "precision_recall", "calibration", "lorenz"]


def draw(comparison, kind):
    figure = comparison.plot(kind).figure_
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def afresh(job, comparison, *arguments):
    """A comparison keeps the curves and tables that it has made, which would flatter later jobs."""
    comparison._study.traced.clear()
    comparison._fitted.answers.clear()
    job(comparison, *arguments)


def measure(n_rows, n_segments, n_models):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=n_rows)
    risks = {f"m{i}": expit(signal + rng.normal(0, 0.5, n_rows)) for i in range(n_models)}
    y = rng.random(n_rows) < expit(signal)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n_rows) % n_segments, "D")
    # The largest job would hold 50 million replicates at the default number of resamples.
    options = {"n_resamples": 200 if n_segments * n_models > 10_000 else 2000}
    options |= {"random_state": 0, "verbose": False}
    comparison = PairedBootstrapComparison(scoring="roc_auc", **options)
    jobs = {"fit": partial(comparison.fit, risks, y, dates=dates, by=Windows("D"))}
    jobs |= {name: partial(afresh, form, comparison) for name, form in FORMS.items()}
    jobs |= {kind: partial(afresh, draw, comparison, kind) for kind in KINDS}

    undated = PairedBootstrapComparison(scoring="roc_auc", **options)
    undated.fit(risks, y, by=np.arange(n_rows) % n_segments)
    jobs["backtest, exact"] = partial(afresh, FORMS["backtest"], undated)

    times = pd.DataFrame({"time": rng.exponential(size=n_rows), "event": y.astype(int)})
    censored = PairedBootstrapComparison(scoring=Brier([0.5, 1, 1.5]), **options)
    censored.fit({name: np.outer(risk, [0.3, 0.5, 0.7]) for name, risk in risks.items()}, times)
    jobs["horizons"] = partial(draw, censored, "horizons")
    is_small = n_rows * n_models <= 20_000
    return {
        name: seconds(job, repeats=3 if is_small else 1, warm_up=is_small)
        for name, job in jobs.items()
    }


if __name__ == "__main__":
    plt.switch_backend("agg")
    sizes = [SIZES[int(word)] for word in sys.argv[1:]] or SIZES
    columns = [measure(*size) for size in sizes]
    print_header("Seconds", *("{:,} rows, {} segments, {} models".format(*size) for size in sizes))
    for name in columns[0]:
        print_row(name, *(f"{column[name]:.3f}" for column in columns))
