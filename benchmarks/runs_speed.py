"""Seeds, Imputations and combine beside what one would write by hand.

Two models, AUC, 2,000 resamples, one core. Pass a number of rows to run one size only.
"""

import sys

import harness
import numpy as np
from scipy.optimize import minimize_scalar
from sklearn.metrics import roc_auc_score

from sklearn_pairboot import Imputations, PairedBootstrapComparison, Seeds, combine

N_RESAMPLES, N_RUNS = 2000, 5


def fit(X, y, n_resamples=N_RESAMPLES):
    options = {"n_resamples": n_resamples, "random_state": 0, "verbose": False}
    return PairedBootstrapComparison(scoring="roc_auc", **options).fit(X, y)


def draw(rng, n, n_runs):
    y = (rng.random(n) < 0.2).astype(int)
    return y, rng.normal(1.2, 0.1, (2, n_runs, 1)) * y + rng.normal(size=(2, n_runs, n))


def of_runs(n):
    """The loop only scores every run, and so does less."""
    y, runs = draw(np.random.default_rng(0), n, N_RUNS)
    loop = harness.loop_seconds(roc_auc_score, y, np.vstack(runs), N_RESAMPLES, timed=8)
    for kind in (Seeds, Imputations):
        X = {"a": kind(runs[0]), "b": kind(runs[1])}
        own = harness.seconds(lambda X=X: fit(X, y), repeats=2, warm_up=n < 10_000)
        yield f"`{kind.__name__}`, {N_RUNS} a model", f"{n:,} rows", own, loop


def by_hand(results):
    """Only the random-effects mean of the differences, without any interval."""
    rows = [result.results_.iloc[0] for result in results.values()]
    values, errors = np.array([(row.difference, row.std_error) for row in rows]).T

    def deviance(between):
        weights = 1 / (errors**2 + between)
        squares = weights @ (values - np.average(values, weights=weights)) ** 2
        return squares + np.log(weights.sum()) - np.log(weights).sum()

    between = minimize_scalar(deviance, bounds=(0, np.ptp(values) ** 2)).x
    return np.average(values, weights=1 / (errors**2 + between))


def of_studies(n_studies):
    rng, studies = np.random.default_rng(0), {}
    for i in range(n_studies):
        y, [[old], [new]] = draw(rng, 500, 1)
        studies[i] = fit({"a": old, "b": new}, y, 200)
    own, peer = (harness.seconds(lambda f=f: f(studies)) for f in (combine, by_hand))
    return "`combine`", f"{n_studies} studies", own, peer


if __name__ == "__main__":
    harness.print_header("Job", "Size", "pairboot, s", "By hand, s", "Ratio")
    jobs = [job for n in map(int, sys.argv[1:] or [1000, 100_000]) for job in of_runs(n)]
    for name, size, own, peer in [*jobs, of_studies(5), of_studies(200)]:
        harness.print_row(name, size, f"{own:.3g}", f"{peer:.3g}", f"{peer / own:.3g}")
