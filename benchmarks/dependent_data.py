"""Simulated rows that share something: a day, a drift, a borrower, a rater.

A design draws three effects per row, one for each model's skill and one for the outcome, and the
arguments of ``fit`` that describe them. Each effect is standard normal on any one row, whatever
the rows share. So the true scores are those of independent rows, and depend on the outcome alone.
"""

from functools import cache

import numpy as np
import pandas as pd
from scenarios import DEFINITIONS, data_set, true_curve
from scipy.signal import lfilter
from scipy.special import expit, logit, ndtri

from sklearn_pairboot import Blocks

POPULATION = 1_000_000


def autoregression(rng, n, root):
    """Three stationary series of unit variance."""
    steps = rng.normal(size=(3, n))
    steps[:, 1:] *= np.sqrt(1 - root**2)
    return lfilter([1], [1, -root], steps)


def regimes(rng, n, length):
    """Three series that jump to a new level every `length` periods, on average."""
    regime = np.cumsum(rng.random(n) < 1 / length)
    return rng.normal(size=(3, regime[-1] + 1))[:, regime]


def by_level(rng, codes):
    return rng.normal(size=(3, codes.max() + 1))[:, codes]


def mixed(rng, *parts):
    """Effects from pairs of a share of the variance and its source. The rest is each row's own."""
    own = np.sqrt(1 - sum(share for share, _ in parts)) * rng.normal(size=parts[0][1].shape)
    return own + sum(np.sqrt(share) * source for share, source in parts)


@cache
def calendar(n_periods, every="D"):
    return pd.date_range("2021-01-01", periods=n_periods, freq=every).to_numpy()


def through_time(rng, period, shock, drift, root):
    slow = autoregression(rng, period.max() + 1, root)[:, period]
    return (shock, by_level(rng, period)), (drift, slow)


def days(rng, n_days, per_day, shock=0.0, drift=0.0, root=0.0):
    day = np.arange(n_days).repeat(per_day)
    effects = mixed(rng, *through_time(rng, day, shock, drift, root))
    return effects, {"dates": calendar(n_days)[day]}


def borrowers(rng, n_borrowers, n_months, own=0.3, shock=0.0, drift=0.0, root=0.0):
    """Every borrower is seen in every month."""
    month, borrower = np.divmod(np.arange(n_months * n_borrowers), n_borrowers)
    shared = through_time(rng, month, shock, drift, root)
    effects = mixed(rng, (own, by_level(rng, borrower)), *shared)
    return effects, {"groups": borrower, "dates": calendar(n_months, "MS")[month]}


def two_factors(rng, first, second, shares):
    effects = mixed(rng, (shares[0], by_level(rng, first)), (shares[1], by_level(rng, second)))
    return effects, {"groups": pd.DataFrame({"first": first, "second": second})}


def crossed(rng, n_first, n_second, shares):
    """A row for each pair of levels."""
    return two_factors(rng, *np.divmod(np.arange(n_first * n_second), n_second), shares)


def losses(rng, effects):
    """Two models with the same mean loss."""
    return None, 5 + effects[2] + effects[:2]


def events(rng, effects, prevalence=0.25, strength=(1.2, 1.2)):
    """Two calibrated models, whose AUCs are Phi(strength / sqrt 2)."""
    y = (effects[2] < ndtri(prevalence)).astype(int)
    d = np.array(strength)[:, None]
    noise = (rng.normal(size=y.size) + (2 * y - 1) * effects[:2]) / np.sqrt(2)
    return y, expit(logit(prevalence) + d * (d * y + noise) - d**2 / 2)


@cache
def population(outcome):
    rng = np.random.default_rng(0)
    return outcome(rng, rng.normal(size=(3, POPULATION)))


@cache
def true_scores(metric, outcome):
    if outcome is losses:
        return [5.0, 5.0]
    y, predictions = population(outcome)
    if outcome is events:  # an exact tie
        return [DEFINITIONS[metric](np.tile(y, 2), predictions.ravel())] * 2
    return [DEFINITIONS[metric](y, column) for column in predictions]


@cache
def true_curves(kind, outcome):
    y, predictions = population(outcome)
    return [true_curve(kind, y, column) for column in predictions]


def shared(rng, metric, design, outcome=None, options=None, **layout):
    """A scenario from a design. By default the models tie."""
    outcome = outcome or (losses if metric == "mean_loss" else events)
    effects, fit = design(rng, **layout)
    y, predictions = outcome(rng, effects)
    truth = true_scores(metric, outcome)
    return data_set(metric, predictions, y, truth, fit=fit, options=options or {})


def shared_curve(rng, kind, design, outcome=events, **layout):
    truth = None if kind == "calibration" else true_curves(kind, outcome)
    return shared(rng, "brier_score", design, outcome, **layout) | {"curve": kind, "truth": truth}


def daily_series(rng, n, share, process=autoregression, **shape):
    """One difference a day, of which `process` makes a `share` of the variance."""
    y, predictions = losses(rng, mixed(rng, (share, process(rng, n, **shape))))
    fit, options = {"dates": calendar(n)}, {"resampling": Blocks()}
    return data_set("mean_loss", predictions, y, [5.0, 5.0], fit=fit, options=options)
