"""The pricing metrics beside a hand-written loop, and the lift charts beside their comparison.

Two models, 100,000 policies with exposure, 2,000 resamples, one core.
"""

import harness  # isort: skip

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import auc, mean_tweedie_deviance

from sklearn_pairboot import PairedBootstrapComparison, lift, tweedie_deviance

N_ROWS, N_RESAMPLES = 100_000, 2000

rng = np.random.default_rng(0)
x, z = rng.normal(size=(2, N_ROWS))
RATES = {"a": 0.05 * np.exp(0.5 * x), "b": 0.05 * np.exp(0.5 * x + 0.3 * z)}
EXPOSURE = rng.uniform(0.1, 1, N_ROWS)
COSTS = rng.poisson(RATES["b"] * EXPOSURE) * rng.lognormal(-0.5, 1, N_ROWS)


def lift_by_pandas(cost, rate, exposure):
    book = pd.DataFrame({"cost": cost, "rate": rate, "exposure": exposure})
    book = book.sort_values("rate", ascending=False)
    top = book[book.exposure.cumsum() <= 0.1 * book.exposure.sum()]
    return top.cost.sum() / top.exposure.sum() / (book.cost.sum() / book.exposure.sum())


def lift_by_numpy(cost, rate, exposure):
    order = np.argsort(-rate)
    top = order[: np.searchsorted(np.cumsum(exposure[order]), 0.1 * exposure.sum())]
    return cost[top].sum() / cost.sum() / 0.1


def normalized_gini(cost, rate, exposure):
    def gini(order):
        return 1 - 2 * auc(*(np.cumsum(own[order]) / own.sum() for own in (exposure, cost)))

    return gini(np.argsort(rate)) / gini(np.argsort(cost / exposure))


def deviance(cost, rate, exposure):
    return mean_tweedie_deviance(cost / exposure, rate, sample_weight=exposure, power=1.5)


def slope(cost, rate, exposure):
    model = PoissonRegressor(alpha=0, solver="newton-cholesky")
    return model.fit(np.log(rate)[:, None], cost / exposure, exposure).coef_


def loop_seconds(function, timed):
    def run(n_resamples):
        for _ in range(n_resamples):
            rows = rng.integers(N_ROWS, size=N_ROWS)
            cost, exposure = COSTS[rows], EXPOSURE[rows]
            for rate in RATES.values():
                function(cost, rate[rows], exposure)

    return harness.projected_seconds(run, N_RESAMPLES, timed=timed)


def fitted(scoring):
    comparison = PairedBootstrapComparison(scoring=scoring, random_state=0, verbose=False)
    return comparison, harness.seconds(lambda: comparison.fit(RATES, COSTS, exposure=EXPOSURE))


def plot_seconds(comparison, kind, *, is_saved):
    def draw():
        comparison._study.traced.clear()  # or every run but the first would be free
        figure = comparison.plot(kind).figure_
        if is_saved:
            figure.savefig(io.BytesIO(), format="png")
        plt.close(figure)

    return harness.seconds(draw, repeats=2)


LOOPS = [
    ("`lift(0.1)`", lift(0.1), "pandas' `sort_values`", lift_by_pandas, 30),
    ("`lift(0.1)`", lift(0.1), "NumPy's `argsort`", lift_by_numpy, 30),
    ("normalized Gini", "normalized_gini", "`argsort`, `cumsum`, `auc`", normalized_gini, 20),
    ("Tweedie deviance", tweedie_deviance(1.5), "`mean_tweedie_deviance`", deviance, 20),
    ("calibration slope", "calibration_slope", "`PoissonRegressor`", slope, 6),
]
COMPARISONS = {
    "`lift(0.1)` alone": lift(0.1),
    "deviance, Gini, lift and slope": [entry for _, entry, *_ in LOOPS[1:]],
}

if __name__ == "__main__":
    plt.switch_backend("agg")
    harness.print_header("Metric", "Loop over", "pairboot, s", "Loop, s", "Ratio")
    for name, entry, peer, function, timed in LOOPS:
        own, theirs = fitted(entry)[1], loop_seconds(function, timed)
        harness.print_row(name, peer, f"{own:.3g}", f"{theirs:.3g}", f"{theirs / own:.1f}")
    harness.print_header("Comparison", "Fit, s", "Kind", "`plot`, s", "With the PNG, s")
    for name, scoring in COMPARISONS.items():
        comparison, fit = fitted(scoring)
        for kind in ("lift", "double_lift"):
            times = (plot_seconds(comparison, kind, is_saved=each) for each in (False, True))
            harness.print_row(name, f"{fit:.3g}", kind, *(f"{each:.3g}" for each in times))
