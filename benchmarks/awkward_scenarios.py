"""Data that defeat a plain bootstrap, on which the default interval was tuned, and plain data.

The models tie unless a name says otherwise. Cells whose names agree up to a semicolon are run on
the same data sets.
"""

from functools import cache, partial

import numpy as np
import real_data
from dependent_data import (
    POPULATION,
    borrowers,
    calendar,
    crossed,
    daily_series,
    days,
    regimes,
    shared,
    shared_curve,
)
from real_data import curve_of, rows_of
from scenarios import (
    DEFINITIONS,
    cohort,
    data_set,
    regression,
    tied_scales,
    true_curve,
    with_segments,
)
from scipy.special import ndtr

from sklearn_pairboot import Blocks

dated = partial(shared, design=days)
recurring = partial(shared, design=borrowers)

TIME = {
    "loss, 60 days of 20, shocks 5%": partial(
        dated, metric="mean_loss", n_days=60, per_day=20, shock=0.05
    ),
    "loss, 60 days of 20, shocks 25%": partial(
        dated, metric="mean_loss", n_days=60, per_day=20, shock=0.25
    ),
    "AUC, 30 days of 50, shocks 30%": partial(
        dated, metric="roc_auc", n_days=30, per_day=50, shock=0.3
    ),
    "loss, 200 days of 5, drift 5% at 0.9": partial(
        dated, metric="mean_loss", n_days=200, per_day=5, drift=0.05, root=0.9
    ),
    "Brier, 180 days of 8, drift 10% at 0.8": partial(
        dated, metric="brier_score", n_days=180, per_day=8, drift=0.1, root=0.8
    ),
    "loss, 365 days of 4, shocks 10%, drift 10% at 0.95": partial(
        dated, metric="mean_loss", n_days=365, per_day=4, shock=0.1, drift=0.1, root=0.95
    ),
    "loss, 365 days of 4, drift 3% at 0.99": partial(
        dated, metric="mean_loss", n_days=365, per_day=4, drift=0.03, root=0.99
    ),
    "Brier, 100 borrowers over 24 months, shocks 15%": partial(
        recurring, metric="brier_score", n_borrowers=100, n_months=24, own=0.2, shock=0.15
    ),
    "AUC, 80 borrowers over 36 months, drift 10% at 0.7": partial(
        recurring, metric="roc_auc", n_borrowers=80, n_months=36, own=0.2, drift=0.1, root=0.7
    ),
    "blocks, 365 independent days": partial(daily_series, n=365, share=0.0, root=0.0),
    "blocks, 365 days, drift 25% at 0.97": partial(daily_series, n=365, share=0.25, root=0.97),
    "blocks, 730 days, drift 30% at 0.98": partial(daily_series, n=730, share=0.3, root=0.98),
    "blocks, 365 days, regimes of 60 days 35%": partial(
        daily_series, n=365, share=0.35, process=regimes, length=60
    ),
    "blocks, 100 days, all drift at 0.95": partial(daily_series, n=100, share=1.0, root=0.95),
    "blocks, 365 days, drift 10% at 0.99": partial(daily_series, n=365, share=0.1, root=0.99),
}

CROSSED = {
    "loss, 30 by 30, 10% each": partial(
        shared, metric="mean_loss", design=crossed, n_first=30, n_second=30, shares=(0.1, 0.1)
    ),
    "loss, 100 by 10, 30% and 2%": partial(
        shared, metric="mean_loss", design=crossed, n_first=100, n_second=10, shares=(0.3, 0.02)
    ),
    "AUC, 40 by 25, 20% and 10%": partial(
        shared, metric="roc_auc", design=crossed, n_first=40, n_second=25, shares=(0.2, 0.1)
    ),
}


def draw_costs(rng, n, frequency, spread):
    """Totals of lognormal claims, their expected rates, and exposures. No frequency: one each."""
    rate = np.exp(0.6 * rng.normal(size=n))
    if frequency is None:
        return rate * rng.lognormal(-(spread**2) / 2, spread, n), rate, np.ones(n)
    exposure = rng.uniform(0.2, 1.8, n)
    owner = np.arange(n).repeat(rng.poisson(frequency * rate * exposure))
    costs = np.bincount(owner, rng.lognormal(-(spread**2) / 2, spread, owner.size), n)
    return costs, frequency * rate, exposure


@cache
def true_deviance(metric, scale, draw, *shape):
    costs, rate, exposure = draw(np.random.default_rng(0), POPULATION, *shape)
    deviance = partial(DEFINITIONS[metric], sample_weight=exposure)
    # A deviance splits into noise and mispricing, and only the first needs the heavy tail.
    return deviance(costs / exposure, rate) + deviance(rate, scale * rate)


def mispriced(rng, metric, power, n, shape, draw=draw_costs, low=0.7):
    """The challenger underprices, and the baseline overprices by as much deviance."""
    costs, rate, exposure = draw(rng, n, *shape)
    truth = [true_deviance(metric, low, draw, *shape)] * 2
    predictions = np.outer(tied_scales(power, low), rate)
    fit = {"exposure": exposure} if np.ptp(exposure) else {}
    return data_set(metric, predictions, costs, truth, fit=fit)


claim_costs = partial(mispriced, metric="tweedie", power=1.5, shape=(0.02, 1.5))
severities = partial(mispriced, metric="mean_gamma_deviance", power=2)
motor_tie = partial(rows_of, population=real_data.motor_tie, metric="tweedie")

AMOUNTS = {
    "Tweedie, 2,000 real motor policies": partial(motor_tie, n=2000),
    "Tweedie, 2,000 policies, lognormal claims": partial(claim_costs, n=2000),
    "gamma deviance, 100 real motor claims": partial(
        rows_of, population=real_data.severity_tie, metric="mean_gamma_deviance", n=100
    ),
    "gamma deviance, 200 lognormal claims, sigma 1.5": partial(
        severities, n=200, shape=(None, 1.5)
    ),
    "gamma deviance, 1,000 lognormal claims, sigma 2": partial(
        severities, n=1000, shape=(None, 2.0)
    ),
}


def banded(rng, n, prevalence, strength, edges):
    """A score against its own bands. One edge is the best cut, so the true KS is the same."""
    y = (rng.random(n) < prevalence).astype(int)
    score = strength * y + rng.normal(size=n)
    bands = np.digitize(score - strength / 2, edges) / len(edges)
    return data_set("ks", (bands, score), y, [2 * ndtr(strength / 2) - 1] * 2)


def alarms(rng, metric, n, n_events, missed, false):
    """Two flags that tie: the first misses no event, and raises that many more false alarms."""
    y = (np.arange(n) < n_events).astype(int)
    rates = [np.where(y, 1, false + missed), np.where(y, 1 - missed, false)]
    gap = 1 - missed - false
    truth = gap if metric == "ks" else (1 + gap) / 2
    return data_set(metric, 0.25 + (rng.random((2, n)) < rates) / 2, y, [truth] * 2)


def noise_and_constant(rng, n, prevalence):
    y = (rng.random(n) < prevalence).astype(int)
    return data_set("ks", (np.full(n, prevalence), rng.random(n)), y, [0.0, 0.0])


def largest_error(rng, n):
    """Both errors reach 1, but one of them seldom comes near it."""
    return data_set("max_error", (rng.random(n), rng.beta(1, 3, n)), np.zeros(n), [1.0, 1.0])


MAXIMA = {
    "KS, 6 bands against their score, 1,000 rows, 10%": partial(
        banded, n=1000, prevalence=0.1, strength=1.0, edges=(-1, -0.5, 0, 0.5, 1)
    ),
    "KS, 2 bands against their score, 2,000 rows, 20%": partial(
        banded, n=2000, prevalence=0.2, strength=0.6, edges=(0,)
    ),
    "KS, a constant against noise, 1,000 rows, 20%": partial(
        noise_and_constant, n=1000, prevalence=0.2
    ),
    "KS, two like scores, 1,000 rows, 20%": partial(
        cohort, metric="ks", n=1000, prevalence=0.2, strength=(1.0, 1.0)
    ),
    "KS, flags that miss 0 and 1% of 100 events": partial(
        alarms, metric="ks", n=5000, n_events=100, missed=0.01, false=0.01
    ),
    "AUC, flags that miss 0 and 3% of 40 events": partial(
        alarms, metric="roc_auc", n=2000, n_events=40, missed=0.03, false=0.1
    ),
    "largest error, 200 rows": partial(largest_error, n=200),
}


def rare_class(rng, n, shares, recalls):
    """Predicted classes, with a recall for each model and class."""
    y = rng.choice(len(shares), n, p=shares)
    luck = np.where(rng.random((2, n)) < 0.7, rng.random(n), rng.random((2, n)))
    predicted = np.where(luck < np.array(recalls)[:, y], y, (y + 1) % len(shares))
    return data_set("balanced_accuracy", predicted, y, np.mean(recalls, axis=1))


def grade(rng, n, expected, ratio):
    """One model, whose grade truly defaults `ratio` times as often as it says."""
    risk = np.full(n, expected / n)
    y = (rng.random(n) < ratio * risk).astype(int)
    null = {} if ratio == 1 else {"null": 1.0}
    return {"X": {"b": risk}, "y": y, "scoring": "observed_expected", "truth": [ratio], **null}


def items(rng, n, rates):
    """Each item is passed or failed."""
    y = np.arange(n) % 2
    answers = np.where(rng.random((2, n)) < np.array(rates)[:, None], y, 1 - y)
    null = {} if rates[0] == rates[1] else {"null": 0.0}
    return data_set("accuracy", answers, y, rates, **null) | {"scoring": "accuracy"}


FEW_EVENTS = {
    "balanced accuracy, 1,000 rows, a 1% class, unequal models": partial(
        rare_class, n=1000, shares=(0.99, 0.01), recalls=((0.9, 0.6), (0.9, 0.85))
    ),
    "balanced accuracy, 1,000 rows, 1% in the third class": partial(
        rare_class, n=1000, shares=(0.6, 0.39, 0.01), recalls=((0.9, 0.8, 0.7), (0.8, 0.7, 0.9))
    ),
    "observed/expected, 2 defaults expected and true": partial(grade, n=500, expected=2, ratio=1),
    "observed/expected, 0.2 defaults expected, 4 true": partial(
        grade, n=400, expected=0.2, ratio=20
    ),
    "observed/expected, 40 defaults expected, 0.4 true": partial(
        grade, n=1000, expected=40, ratio=0.01
    ),
    "accuracy, 200 items, 99.9% against 0.1%": partial(items, n=200, rates=(0.999, 0.001)),
    "accuracy, 200 items, both 99.5%": partial(items, n=200, rates=(0.995, 0.995)),
}

FAMILIES = {
    "Tweedie, 8 segments of 38 real motor claims": partial(
        with_segments, scenario=partial(motor_tie, n=26_700), n_segments=8
    ),
    "loss, 6 segments, 60 days of 20, shocks 25%": partial(
        with_segments, scenario=TIME["loss, 60 days of 20, shocks 25%"], n_segments=6
    ),
}


@cache
def true_lorenz(draw, *shape):
    rng = np.random.default_rng(0)
    _, rate, exposure = draw(rng, POPULATION, *shape)
    return [true_curve("lorenz", rate * exposure, own, exposure) for own in blurred(rng, rate)]


def blurred(rng, rate):
    return rate * rng.lognormal(0, 0.6, rate.size), rate


def lorenz(rng, n, shape, draw=draw_costs):
    costs, rate, exposure = draw(rng, n, *shape)
    truth, fit = true_lorenz(draw, *shape), {"exposure": exposure}
    return data_set("tweedie", blurred(rng, rate), costs, truth, fit=fit, curve="lorenz")


BANDS = {
    "ROC, 500 independent rows": partial(
        shared_curve, kind="roc", design=lambda rng: (rng.normal(size=(3, 500)), {})
    ),
    "ROC, 40 days of 25, shocks 25%": partial(
        shared_curve, kind="roc", design=days, n_days=40, per_day=25, shock=0.25
    ),
    "calibration, 30 by 30, 15% each": partial(
        shared_curve,
        kind="calibration",
        design=crossed,
        n_first=30,
        n_second=30,
        shares=(0.15, 0.15),
    ),
    "Lorenz, 2,000 real motor policies, unequal models": partial(
        curve_of, population=real_data.motor_costs, metric="tweedie", n=2000, kind="lorenz"
    ),
}


def with_dates(rng, scenario, n_periods, every="D", **options):
    """Dates that have no bearing on the rows."""
    data = scenario(rng)
    n = len(data["X"]["b"])
    dates = calendar(n_periods, every)[np.arange(n) * n_periods // n]
    return data | {"fit": data.get("fit", {}) | {"dates": dates}, "options": options}


def undated(rng, scenario):
    data = scenario(rng)
    return data | {"fit": {"groups": data["fit"]["groups"]}}


_auc = partial(cohort, metric="roc_auc", n=1000, prevalence=0.2)
_errors = partial(regression, metric="mean_squared_error", n=365)
_panel = partial(recurring, metric="brier_score", n_borrowers=100, n_months=12)

INDEPENDENT = {
    "AUC, 1,000 rows": _auc,
    "AUC, 1,000 rows; 100 days": partial(with_dates, scenario=_auc, n_periods=100),
    "AUC, 1,000 rows; 6 months": partial(with_dates, scenario=_auc, n_periods=6, every="MS"),
    "AUC, 1,000 rows; 100 days, blocks": partial(
        with_dates, scenario=_auc, n_periods=100, resampling=Blocks()
    ),
    "squared error, 365 rows": _errors,
    "squared error, 365 rows; 365 days": partial(with_dates, scenario=_errors, n_periods=365),
    "squared error, 365 rows; 365 days, blocks": partial(
        with_dates, scenario=_errors, n_periods=365, resampling=Blocks()
    ),
    "Brier, 100 borrowers of 12 rows": partial(undated, scenario=_panel),
    "Brier, 100 borrowers of 12 rows; 12 months": _panel,
    "gamma deviance, 500 claims, sigma 0.4": partial(severities, n=500, shape=(None, 0.4)),
    "Poisson deviance, 1,000 counts": partial(
        mispriced, metric="mean_poisson_deviance", power=1, n=1000, shape=(0.5, 0.0)
    ),
}
