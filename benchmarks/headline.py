"""The whole fit beside the fastest peer: two models, 2,000 resamples, one core each."""

import harness
import numpy as np
import stambo
from scenarios import draw_cohort, logistic
from scipy import optimize, stats
from scipy.special import expit, logit
from sklearn import metrics

from sklearn_pairboot import PairedBootstrapComparison, partial_auc, sensitivity_at_specificity

N_RESAMPLES = 2000


def cohort(n, prevalence):
    y, (a, b) = draw_cohort(np.random.default_rng(0), n, prevalence, (1.0, 1.4))
    return y, a, b


def ours(scoring, y, a, b, *, repeats=7, **design):
    comparison = PairedBootstrapComparison(scoring=scoring, random_state=0, verbose=False)
    return harness.seconds(lambda: comparison.fit({"a": a, "b": b}, y, **design), repeats=repeats)


def scipy_bootstrap(statistic, data, *, vectorized, timed):
    """At the best of a few batch sizes."""

    def time_with(batch):
        def run(n_resamples):
            stats.bootstrap(
                data,
                statistic,
                paired=True,
                vectorized=vectorized,
                n_resamples=n_resamples,
                batch=batch,
                method="percentile",
                rng=0,
            )

        return harness.projected_seconds(run, N_RESAMPLES, timed=timed)

    n = len(data[0])
    return min(time_with(max(cells // n, 1)) for cells in (100_000, 1_000_000)[: 1 + vectorized])


def auc_gain_by_ranks(y, a, b, axis):
    n_events = y.sum(axis)
    rank_gain = stats.rankdata(b, axis=axis) - stats.rankdata(a, axis=axis)
    return (rank_gain * y).sum(axis) / (n_events * (y.shape[axis] - n_events))


def auc(n, prevalence):
    data = cohort(n, prevalence)
    timed = min(N_RESAMPLES, 10_000_000 // n)
    return ours("roc_auc", *data, repeats=max(7, 50_000 // n)), scipy_bootstrap(
        auc_gain_by_ranks, data, vectorized=True, timed=timed
    )


def brier():
    y, a, b = cohort(100_000, 0.1)

    def gain(loss_a, loss_b, axis):
        return loss_b.mean(axis) - loss_a.mean(axis)

    peer = scipy_bootstrap(gain, ((a - y) ** 2, (b - y) ** 2), vectorized=True, timed=N_RESAMPLES)
    return ours("brier_score", y, a, b), peer


def f1():
    y, a, b = cohort(100_000, 0.1)
    data = y, (a > 0.2).astype(int), (b > 0.2).astype(int)

    def gain(y, a, b):
        return metrics.f1_score(y, b) - metrics.f1_score(y, a)

    return ours("f1", *data), scipy_bootstrap(gain, data, vectorized=False, timed=100)


def grouped_auc():
    data, groups = cohort(100_000, 0.1), np.arange(100_000) // 5

    def run(n_resamples):
        stambo.compare_models(
            *data, ("ROCAUC",), groups=groups, n_bootstrap=n_resamples, seed=0, silent=True
        )

    return ours("roc_auc", *data, groups=groups), harness.projected_seconds(
        run, N_RESAMPLES, timed=50
    )


def beside_loop(scoring, function):
    y, a, b = cohort(100_000, 0.1)
    return ours(scoring, y, a, b), harness.loop_seconds(function, y, [a, b], N_RESAMPLES)


def sensitivity(y, p):
    false, true, _ = metrics.roc_curve(y, p)
    return true[false <= 0.1].max()


def lorenz_gini(y, p):
    return 1 - 2 * metrics.auc(np.linspace(0, 1, y.size), np.cumsum(y[np.argsort(p)]) / y.sum())


def slope(y, p):
    return logistic(1e-12).fit(logit(p)[:, None], y).coef_


def intercept(y, p):
    offset = logit(p)
    return optimize.newton(lambda a: y.sum() - expit(a + offset).sum(), 0)


LOOPS = {
    "Gini": ("gini", metrics.roc_auc_score, "`roc_auc_score`"),
    "KS": (
        "ks",
        lambda y, p: stats.ks_2samp(p[y == 1], p[y == 0], method="asymp"),
        "`ks_2samp`",
    ),
    "Average precision": (
        "average_precision",
        metrics.average_precision_score,
        "`average_precision_score`",
    ),
    "Partial AUC": (
        partial_auc(0.1),
        lambda y, p: metrics.roc_auc_score(y, p, max_fpr=0.1),
        "`roc_auc_score`",
    ),
    "Sensitivity at 90%": (sensitivity_at_specificity(0.9), sensitivity, "`roc_curve`"),
    "Lorenz Gini": ("lorenz_gini", lorenz_gini, "`argsort`, `cumsum`, `auc`"),
    "Calibration slope": ("calibration_slope", slope, "`LogisticRegression`"),
    "Calibration intercept": ("calibration_intercept", intercept, "`optimize.newton`"),
}


def report(job, peer, times):
    mine, theirs = times
    harness.print_row(job, peer, f"{mine:.3g}", f"{theirs:.3g}", f"{theirs / mine:.1f}")


if __name__ == "__main__":
    harness.print_header("Job", "Peer", "pairboot, s", "Peer, s", "Ratio")
    ranks = "SciPy, vectorised ranks"
    report("AUC, 100,000 rows, prevalence 10%", ranks, auc(100_000, 0.1))
    report("AUC, 100,000 rows, prevalence 50%", ranks, auc(100_000, 0.5))
    report("AUC, 1,000 rows", ranks, auc(1000, 0.1))
    report("Brier, 100,000 rows", "SciPy, vectorised means", brier())
    report("F1, 100,000 rows", "SciPy with `f1_score`", f1())
    report("AUC, 20,000 groups of 5", "stambo", grouped_auc())
    for job, (scoring, function, peer) in LOOPS.items():
        report(f"{job}, 100,000 rows", f"loop over {peer}", beside_loop(scoring, function))
    data, by = cohort(100_000, 0.1), np.random.default_rng(1).integers(50, size=100_000)
    slowdown = ours("roc_auc", *data, by=by) / ours("roc_auc", *data)
    print(f"\nAUC with 50 segments takes {slowdown:.2f} times as long as with none.")
