"""Censored outcomes: beside a scikit-survival loop, and as the cohort grows.

Two models at three horizons, 2,000 resamples, one core. Run: python benchmarks/survival_speed.py
"""

from harness import print_header, print_row, projected_seconds, seconds  # isort: skip

import numpy as np
import pandas as pd

from sklearn_pairboot import PairedBootstrapComparison
from sklearn_pairboot.survival import AUC, Brier, Concordance, Cox, KaplanMeier

HORIZONS = np.array([0.3, 0.7, 1.2])
N_RESAMPLES = 2000


def cohort(n):
    """About a third censored, without tied times, so that the two packages define the same."""
    rng = np.random.default_rng(0)
    first, second, age = rng.normal(size=(3, n))
    rates = {"old": np.exp(0.7 * first), "new": np.exp(0.7 * first + 0.5 * second)}
    event_time, censoring_time = rng.exponential(1 / rates["new"]), rng.exponential(2, n)
    y = pd.DataFrame(
        {
            "event": event_time <= censoring_time,
            "time": np.minimum(event_time, censoring_time),
            "centre": rng.integers(5, size=n),
            "age": age,
        }
    )
    return {name: -np.expm1(-np.outer(rate, HORIZONS)) for name, rate in rates.items()}, y


def brier_and_auc(censoring=None):
    return [Brier(HORIZONS, censoring=censoring), AUC(HORIZONS, censoring=censoring)]


def compare(risks, y, scoring):
    return PairedBootstrapComparison(
        scoring=scoring, n_resamples=N_RESAMPLES, random_state=0, verbose=False
    ).fit(risks, y)


def loop(risks, y, resamples):
    """Shape (n_resamples, 12), in the order of ``replicates_``."""
    from sksurv.metrics import brier_score, cumulative_dynamic_auc

    found = []
    for rows in resamples:
        drawn, models = y[rows], [risk[rows] for risk in risks.values()]
        briers = [brier_score(drawn, drawn, 1 - risk, HORIZONS)[1] for risk in models]
        aucs = [cumulative_dynamic_auc(drawn, drawn, risk, HORIZONS)[0] for risk in models]
        found.append(np.transpose([briers, aucs], (0, 2, 1)).ravel())
    return np.array(found)


def beside_the_loop(n=10_000):
    risks, y = cohort(n)
    y = np.asarray(y[["event", "time"]].to_records(index=False))
    comparison = compare(risks, y, brier_and_auc())
    first = [next(comparison.iter_resamples())]
    gap = np.abs(loop(risks, y, first) - comparison.replicates_[0]).max()
    rng = np.random.default_rng(0)
    theirs = projected_seconds(
        lambda size: loop(risks, y, (rng.integers(n, size=n) for _ in range(size))),
        N_RESAMPLES,
        timed=40,
    )
    ours = seconds(lambda: compare(risks, y, brier_and_auc()), repeats=7)
    print_header(
        "subjects", "scikit-survival loop, projected (s)", "pairboot (s)", "ratio", "largest gap"
    )
    print_row(f"{n:,}", f"{theirs:.0f}", f"{ours:.3f}", f"{theirs / ours:,.0f}x", f"{gap:.0e}")


def scaling(sizes=(1_000, 10_000, 100_000)):
    jobs = {
        "Brier and AUC": brier_and_auc(),
        "the same, censoring in 5 strata": brier_and_auc(KaplanMeier(strata="centre")),
        "the same, Cox censoring on 2 covariates": brier_and_auc(Cox(["centre", "age"])),
        "Uno's concordance": Concordance(HORIZONS),
        "Harrell's concordance": Concordance(HORIZONS, weighting="harrell"),
    }
    cohorts = [cohort(n) for n in sizes]
    print_header("scoring", *(f"{n:,} subjects (s)" for n in sizes), "last step")
    for name, scoring in jobs.items():
        compare(*cohorts[0], scoring)  # compiles
        times = [
            seconds(
                lambda data=data, scoring=scoring: compare(*data, scoring),
                repeats=1 if n == sizes[-1] else 3,
                warm_up=False,
            )
            for n, data in zip(sizes, cohorts, strict=True)
        ]
        print_row(name, *(f"{time:.3f}" for time in times), f"{times[-1] / times[-2]:.1f}x")
    small, large = (n * np.log(n) for n in sizes[-2:])
    print(f"\nn log n grows {large / small:.1f}x in the last step.")


if __name__ == "__main__":
    beside_the_loop()
    scaling()
