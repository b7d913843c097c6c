"""Simulated comparisons whose true scores are known.

A scenario draws one data set as a dict: X, y, scoring, the true scores of the two models
("truth"), and optionally "fit" and "options" for the comparison. With "null", power is counted
against that value. With "curve", a kind of plot, the truth is each model's heights at `PLACES`.
With "difference", the true one, all segments or challengers are judged as a family.

`TUNING` scenarios shaped the default interval; `HELD_OUT` ones were run only to confirm it.
"""

from functools import cache, partial

import numpy as np
from scipy.optimize import brentq
from scipy.signal import lfilter
from scipy.special import expit, logit, ndtr, ndtri
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from sklearn_pairboot import Blocks, at_threshold

POPULATION = 3_000_000
PLACES = (0.05, 0.2, 0.5, 0.8)


def risks(rng, y, prevalence, strength, shift=0.0):
    """Two calibrated models whose errors correlate at 0.7; each AUC is Phi(strength / sqrt 2)."""
    shared, own = rng.normal(size=len(y)), rng.normal(size=(2, len(y)))
    d = np.array(strength)[:, None]
    signal = (d + shift) * y + np.sqrt(0.7) * shared + np.sqrt(0.3) * own
    return expit(logit(prevalence) + d * signal - d**2 / 2)


def logistic(penalty, **options):
    """scikit-learn 1.10 replaces C with its inverse, alpha."""
    strength = {"alpha": penalty} if hasattr(LogisticRegression(), "alpha") else {"C": 1 / penalty}
    return LogisticRegression(**strength, **options)


def slope(y, p):
    return logistic(1e-12, solver="newton-cholesky").fit(logit(p)[:, None], y).coef_.item()


def true_curve(kind, y, score, exposure=None):
    """The heights of a ROC or Lorenz curve at `PLACES`."""
    if kind == "roc":
        return np.interp(PLACES, *metrics.roc_curve(y, score)[:2])
    step = np.unique(score, return_inverse=True)[1]
    totals = (np.append(0, np.bincount(step, own).cumsum()) for own in (exposure, y))
    return np.interp(PLACES, *(own / own[-1] for own in totals))


@cache
def tied_scales(power, low):
    """A multiple of the true mean with the same Tweedie deviance as `low` times it; then `low`."""

    def deviance(scale):
        return metrics.mean_tweedie_deviance([1.0], [scale], power=power)

    return brentq(lambda scale: deviance(scale) - deviance(low), 1, 100, xtol=1e-14), low


ENTRIES = {
    "accuracy": at_threshold("accuracy", 0.5),
    "f1": at_threshold("f1", 0.3),
    "tweedie": metrics.make_scorer(
        metrics.mean_tweedie_deviance, greater_is_better=False, power=1.5
    ),
}
DEFINITIONS = {
    "roc_auc": metrics.roc_auc_score,
    "brier_score": metrics.brier_score_loss,
    "log_loss": metrics.log_loss,
    "average_precision": metrics.average_precision_score,
    "accuracy": lambda y, p: np.mean(y == (p >= 0.5)),
    "f1": lambda y, p: metrics.f1_score(y, p >= 0.3),
    "ks": lambda y, p: np.abs(np.subtract(*metrics.roc_curve(y, p)[:2])).max(),
    "observed_expected": lambda y, p: y.sum() / p.sum(),
    "calibration_slope": slope,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "mean_absolute_error": metrics.mean_absolute_error,
    "mean_squared_error": metrics.mean_squared_error,
    "r2": metrics.r2_score,
    "mean_poisson_deviance": metrics.mean_poisson_deviance,
    "mean_gamma_deviance": metrics.mean_gamma_deviance,
    "tweedie": lambda y, p, **weight: -metrics.mean_tweedie_deviance(y, p, power=1.5, **weight),
}


@cache
def population_scores(metric, draw, *arguments):
    y, p = draw(np.random.default_rng(0), POPULATION, *arguments)[:2]
    return [DEFINITIONS[metric](y, column) for column in p]


def data_set(metric, p, y, truth, **more):
    X = {"a": p[0], "b": p[1]}
    return {"X": X, "y": y, "scoring": ENTRIES.get(metric, metric), "truth": truth, **more}


def draw_cohort(rng, n, prevalence, strength):
    y = (rng.random(n) < prevalence).astype(int)
    return y, risks(rng, y, prevalence, strength)


def cohort(rng, metric, n, prevalence, strength=(1.0, 1.4)):
    y, p = draw_cohort(rng, n, prevalence, strength)
    return data_set(metric, p, y, population_scores(metric, draw_cohort, prevalence, strength))


def case_control(rng, n_events, n_others, strength=(1.0, 1.4)):
    y = np.repeat([1, 0], [n_events, n_others])
    truth = ndtr(np.array(strength) / np.sqrt(2))
    return data_set("roc_auc", risks(rng, y, y.mean(), strength), y, truth, fit={"stratify": y})


def segment(rng, metric, n, prevalence, share):
    """The comparison that is scored is that of the last segment, a random `share` of the rows."""
    return cohort(rng, metric, n, prevalence) | {"fit": {"by": rng.random(n) < share}}


def draw_clusters(rng, n, group=None):
    group = np.arange(n) if group is None else group
    n_groups = group.max() + 1
    y = (rng.random(group.size) < rng.beta(2.7, 6.3, n_groups)[group]).astype(int)
    return y, risks(rng, y, 0.3, (1.0, 1.4), rng.normal(0, 0.4, (2, n_groups))[:, group])


def clusters(rng, metric, n_groups, inequality=1.5, mean_size=40):
    sizes = np.exp(inequality * ndtri((np.arange(n_groups) + 0.5) / n_groups))
    group = np.arange(n_groups).repeat(
        np.maximum(mean_size * sizes / sizes.mean(), 1).round().astype(int)
    )
    y, p = draw_clusters(rng, None, group)
    return data_set(metric, p, y, population_scores(metric, draw_clusters), fit={"groups": group})


def draw_policies(rng, n):
    exposure, (x, z) = rng.lognormal(size=n), rng.normal(size=(2, n))
    simple = 0.1 * np.exp(0.7 * x - 0.245)
    rich = simple * np.exp(0.5 * z - 0.125)
    return rng.poisson(exposure * rich * rng.gamma(1, size=n)), (simple, rich), exposure


@cache
def true_deviances():
    claims, rates, exposure = draw_policies(np.random.default_rng(0), POPULATION)
    first = metrics.mean_poisson_deviance(claims / exposure, rates[0], sample_weight=exposure)
    return [first, first - 0.025]


def policies(rng, metric, n):
    claims, rates, exposure = draw_policies(rng, n)
    truth = true_deviances() if metric == "mean_poisson_deviance" else [1.0, 1.0]
    return data_set(metric, rates, claims, truth, fit={"exposure": exposure})


def regression(rng, metric, n):
    x, z, noise = rng.normal(size=(3, n))
    variances = np.array([1.25, 1.0])
    truth = {
        "mean_squared_error": variances,
        "r2": 1 - variances / 2.25,
        "median_absolute_error": ndtri(0.75) * np.sqrt(variances),
    }
    return data_set(metric, (x, x + 0.5 * z), x + 0.5 * z + noise, truth[metric])


def cells(rng, n):
    """Skewed losses that share most of their variation."""
    shared, own = rng.gamma(2, size=n), rng.gamma(2, 0.25, (2, n))
    return data_set("mean_loss", shared + own * [[1.2], [1.0]], None, [2.6, 2.5])


def series(rng, n, autocorrelation):
    noise = lfilter([1], [1, -autocorrelation], rng.normal(size=(2, n + 300)))[:, 300:]
    losses = noise[0] + [[0.0], [1.0]] * (noise[1] - 0.5)
    return data_set("mean_loss", losses, None, [0.0, -0.5], options={"resampling": Blocks()})


TUNING = {
    "AUC, 8 events and 24 others": partial(case_control, n_events=8, n_others=24),
    "AUC, 20 and 500": partial(case_control, n_events=20, n_others=500),
    "AUC, 100 and 2,000": partial(case_control, n_events=100, n_others=2000),
    "AUC near 0.95, 20 and 500": partial(
        case_control, n_events=20, n_others=500, strength=(2.0, 2.33)
    ),
    "AUC, 500 rows, prevalence 2%": partial(cohort, metric="roc_auc", n=500, prevalence=0.02),
    "Brier, 30 rows": partial(cohort, metric="brier_score", n=30, prevalence=0.4),
    "Brier, 500 rows, prevalence 2%": partial(cohort, metric="brier_score", n=500, prevalence=0.02),
    "accuracy, 100 rows": partial(cohort, metric="accuracy", n=100, prevalence=0.1),
    "average precision, 500 rows, 10%": partial(
        cohort, metric="average_precision", n=500, prevalence=0.1
    ),
    "observed/expected, 300 rows, 5%": partial(
        cohort, metric="observed_expected", n=300, prevalence=0.05
    ),
    "calibration slope, 300 rows, 20%": partial(
        cohort, metric="calibration_slope", n=300, prevalence=0.2
    ),
    "KS, 1,000 rows, 10%": partial(cohort, metric="ks", n=1000, prevalence=0.1),
    "Poisson deviance, 1,000 policies": partial(policies, metric="mean_poisson_deviance", n=1000),
    "Brier, 8 unequal clusters": partial(clusters, metric="brier_score", n_groups=8),
    "AUC, 50 unequal clusters": partial(clusters, metric="roc_auc", n_groups=50),
    "mean of 35 skewed losses": partial(cells, n=35),
    "200 periods, autocorrelation 0.5": partial(series, n=200, autocorrelation=0.5),
    "100 periods, autocorrelation 0.95": partial(series, n=100, autocorrelation=0.95),
    "500 periods, autocorrelation 0.9": partial(series, n=500, autocorrelation=0.9),
}

HELD_OUT = {
    "AUC, 12 events and 200 others": partial(
        case_control, n_events=12, n_others=200, strength=(0.6, 1.2)
    ),
    "AUC near 0.97, 40 and 300": partial(
        case_control, n_events=40, n_others=300, strength=(2.4, 2.7)
    ),
    "log loss, 1,000 rows, 1.2%": partial(cohort, metric="log_loss", n=1000, prevalence=0.012),
    "Brier, 250 rows, 4%": partial(
        cohort, metric="brier_score", n=250, prevalence=0.04, strength=(1.2, 1.8)
    ),
    "Brier, 2,000 rows, 10%": partial(cohort, metric="brier_score", n=2000, prevalence=0.1),
    "F1, 200 rows, 20%": partial(cohort, metric="f1", n=200, prevalence=0.2),
    "KS, 400 rows, 30%": partial(cohort, metric="ks", n=400, prevalence=0.3, strength=(0.6, 0.9)),
    "observed/expected, 2,000 policies": partial(policies, metric="observed_expected", n=2000),
    "calibration slope, 600 rows, 8%": partial(
        cohort, metric="calibration_slope", n=600, prevalence=0.08
    ),
    "squared error, 50 rows": partial(regression, metric="mean_squared_error", n=50),
    "R2, 100 rows": partial(regression, metric="r2", n=100),
    "median error, 200 rows": partial(regression, metric="median_absolute_error", n=200),
    "log loss, 15 clusters": partial(
        clusters, metric="log_loss", n_groups=15, inequality=0.7, mean_size=20
    ),
    "AUC, segment of 10% of 1,000 rows": partial(
        segment, metric="roc_auc", n=1000, prevalence=0.2, share=0.1
    ),
    "Brier, segment of 5% of 1,000 rows": partial(
        segment, metric="brier_score", n=1000, prevalence=0.3, share=0.05
    ),
    "150 periods, autocorrelation 0.85": partial(series, n=150, autocorrelation=0.85),
    "365 periods, autocorrelation 0.97": partial(series, n=365, autocorrelation=0.97),
    "60 periods, independent": partial(series, n=60, autocorrelation=0.0),
}


def with_segments(rng, scenario, n_segments):
    data = scenario(rng)
    by = rng.integers(n_segments, size=len(data["X"]["b"]))
    return data | {"fit": data.get("fit", {}) | {"by": by}, "difference": np.diff(data["truth"])[0]}


def many_models(rng, n_models, n_groups):
    """Challengers as good as the baseline, on unequal groups."""
    group = np.arange(n_groups).repeat(1 + np.arange(n_groups) % 6 * 4)
    effects = rng.normal(size=(n_groups, n_models))[group]
    losses = rng.gamma(2, size=(group.size, n_models)) + 0.5 * effects
    return {
        "X": losses,
        "y": None,
        "scoring": "mean_loss",
        "fit": {"groups": group},
        "difference": 0,
    }


FAMILIES = {
    "AUC in 8 segments of 250 rows": partial(
        with_segments,
        scenario=partial(cohort, metric="roc_auc", n=2000, prevalence=0.2),
        n_segments=8,
    ),
    "Brier in 20 segments of 50 rows": partial(
        with_segments,
        scenario=partial(cohort, metric="brier_score", n=1000, prevalence=0.3),
        n_segments=20,
    ),
    "9 challengers, 12 groups": partial(many_models, n_models=10, n_groups=12),
    "9 challengers, 100 groups": partial(many_models, n_models=10, n_groups=100),
}
