"""Censored outcomes: beside a scikit-survival loop, and as the cohort grows.

Two models at three horizons, 2,000 resamples, one core. Run: python benchmarks/survival_speed.py
With the argument "clinical": net benefit, observed/expected, delayed entry and the plots.
With part of a row's name, such as "Cox": only that row of the growing cohort.
"""

from harness import print_header, print_row, projected_seconds, seconds  # isort: skip

import sys
import time

import numpy as np
import pandas as pd

from sklearn_pairboot import PairedBootstrapComparison
from sklearn_pairboot.survival import AUC, Brier, Concordance, Cox, KaplanMeier

HORIZONS = np.array([0.3, 0.7, 1.2])
THRESHOLDS = np.arange(1, 51) / 100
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


def scaling(wanted="", sizes=(1_000, 10_000, 100_000)):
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
        if wanted not in name:
            continue
        compare(*cohorts[0], scoring)  # compiles
        times = [
            seconds(
                lambda data=data, scoring=scoring: compare(*data, scoring),
                repeats=1 if n == sizes[-1] else 3,
                warm_up=False,
            )
            for n, data in zip(sizes, cohorts, strict=True)
        ]
        print_row(name, *(f"{each:.3f}" for each in times), f"{times[-1] / times[-2]:.1f}x")
    small, large = (n * np.log(n) for n in sizes[-2:])
    print(f"\nn log n grows {large / small:.1f}x in the last step.")


def risk_by_loop(y, horizon):
    from sksurv.nonparametric import kaplan_meier_estimator

    times, free = kaplan_meier_estimator(y["event"], y["time"])
    return 1 - np.append(1, free)[np.searchsorted(times, horizon, "right")]


def benefits_by_loop(risks, y, rows):
    drawn, found = y[rows], []
    for threshold in THRESHOLDS:
        for risk in risks.values():
            is_treated = risk[rows] >= threshold
            share = risk_by_loop(drawn[is_treated], HORIZONS[1])
            found.append(is_treated.mean() * (share - (1 - share) * threshold / (1 - threshold)))
    return found


def ratios_by_loop(risks, y, rows):
    observed = risk_by_loop(y[rows], HORIZONS[1])
    return [observed / risk[rows].mean() for risk in risks.values()]


def timed(function, *arguments, **options):
    """Its value, and the processor's seconds."""
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def clinical(n=100_000):
    import matplotlib

    # Not at the top, so that the other tables can also be timed with release 0.1.0.
    from sklearn_pairboot.survival import NetBenefit, ObservedExpected

    matplotlib.use("agg")
    risks, y = cohort(n)
    risks, horizon = {name: risk[:, 1] for name, risk in risks.items()}, HORIZONS[1]
    records = np.asarray(y[["event", "time"]].to_records(index=False))
    late = y.assign(entry=np.random.default_rng(1).uniform(-0.3, 0.7, n).clip(0))

    def fit(scoring, y=y):
        """Once on a few rows, which compiles."""
        for size in (2000, n):
            kept = (y.index < size) & (y.time > y.get("entry", 0))
            found = timed(compare, {k: risk[kept] for k, risk in risks.items()}, y[kept], scoring)
        return found

    print_header("scoring", "scikit-survival loop, projected (s)", "pairboot (s)", "ratio", "gap")
    for name, scoring, peer in [
        ("net benefit at 50 thresholds", NetBenefit(horizon, THRESHOLDS), benefits_by_loop),
        ("observed/expected", ObservedExpected(horizon), ratios_by_loop),
    ]:
        comparison, ours = fit(scoring)
        rows = next(comparison.iter_resamples())
        runs = [timed(peer, risks, records, rows) for _ in range(2)]
        theirs = min(run[1] for run in runs) * N_RESAMPLES
        gap = np.abs(runs[0][0] - comparison.replicates_[0]).max()
        print_row(name, f"{theirs:.0f}", f"{ours:.2f}", f"{theirs / ours:,.0f}x", f"{gap:.0e}")

    print_header("Brier, AUC and observed/expected", "fit (s)", "ROC (s)", "calibration (s)")
    for name, own in {"all enter at 0": y, "delayed entry": late}.items():
        comparison, ours = fit([Brier(horizon), AUC(horizon), ObservedExpected(horizon)], own)
        plots = []
        for kind in ("roc", "calibration"):
            comparison.plot(kind, model="old")  # compiles
            plots.append(timed(comparison.plot, kind)[1])
        print_row(name, *(f"{each:.2f}" for each in (ours, *plots)))


if __name__ == "__main__" and sys.argv[1:] == ["clinical"]:
    clinical()
elif __name__ == "__main__" and sys.argv[1:]:
    scaling(sys.argv[1])
elif __name__ == "__main__":
    beside_the_loop()
    scaling()
