"""Small cohorts, and the scores by their definitions: a subject and a pair at a time."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.linear_model import PoissonRegressor

from sklearn_pairboot.survival import FirstExit, State

DATA = Path(__file__).parent / "data"
HORIZONS = [4, 8, 12]
CLINICAL = json.loads((DATA / "clinical_reference.json").read_text())


def competing_cohort(cause=1):
    """Two models' risks and y, with every kind of tie."""
    data = pd.read_csv(DATA / "cohort.csv")
    risks = {m: data[[f"{m}_{cause}_{t}" for t in HORIZONS]].to_numpy() for m in "ab"}
    return risks, data[["time", "event", "centre", "age", "weight"]]


def outcome(time, event, **others):
    return pd.DataFrame({"time": time, "event": event, **others})


def simulated(n, censoring=lambda X: 0.4, competing=1e-9):
    """X, y, who is truly a case by time 1, and the true risk of that."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    rate = 0.4 * np.exp(0.8 * X.a + 0.6 * X.b).to_numpy()
    times = rng.exponential(size=(3, n)) / np.broadcast_arrays(censoring(X), rate, competing)
    risk = rate / (rate + competing) * -np.expm1(-rate - competing)
    is_case = times[1] <= times[2].clip(max=1)
    return X, outcome(times.min(axis=0), times.argmin(axis=0)), is_case, risk


class Exponential(BaseEstimator):
    """A constant hazard that is log-linear in some columns, fitted from any entry on."""

    def __init__(self, columns):
        self.columns = columns

    def fit(self, X, y):
        span = y["time"] - y.get("entry", 0)
        self.model_ = PoissonRegressor(alpha=0).fit(X[self.columns], y["event"] / span, span)
        return self

    def predict_risk(self, X, horizons, *, target, landmark):
        return -np.expm1(-np.outer(self.model_.predict(X[self.columns]), horizons))


def relapsing_stays(n=200, seed=0):
    """Subjects go back and forth between "well" and "ill", and may die or have a transplant."""
    rng = np.random.default_rng(seed)
    rows = []
    for subject in rng.permutation(n):
        state, now, leaves = "well" if subject % 5 else "ill", 0, rng.integers(3, 30)
        while state in ("well", "ill") and now < leaves:
            stop = now + rng.geometric(0.15)
            other = "ill" if state == "well" else "well"
            entered = str(rng.choice([other, "dead", "transplant"], p=[0.75, 0.17, 0.08]))
            if stop >= leaves:
                stop, entered = leaves, state
            rows.append((f"s{subject}", state, entered, now, stop, subject % 2))
            state, now = entered, stop
    return pd.DataFrame(rows, columns=["id", "from", "to", "start", "stop", "centre"])


def path_status(stays, target, landmark, horizon):
    """A subject's time, whether it ends in an event, and whether it is a case; or None."""
    since = 0 if landmark is None else landmark.time
    later = [(source, to, stop) for source, to, stop in stays if stop > since]
    state = getattr(target, "source", None) if isinstance(target, FirstExit) else None
    state = state or (landmark and landmark.state)
    if not later or state not in (None, later[0][0]):
        return None
    if isinstance(target, FirstExit):
        source, to, stop = later[0]
        return stop, source != to, to == target.destination and stop <= horizon
    made = [(source, to) for source, to, stop in later if stop <= horizon]
    if isinstance(target, State):
        is_case = (made[-1][1] if made else later[0][0]) == target.state
    else:
        is_case = (target.source, target.destination) in made
    return later[-1][2], later[-1][1] in ("dead", "transplant"), is_case


def censoring_weights(time, has_event, horizon, mass, stratum):
    uncensored = np.ones(time.size)
    for s in np.unique(stratum):
        own = stratum == s
        for u in np.unique(time[own & ~has_event & (time <= horizon)]):
            censored = mass[own & ~has_event & (time == u)].sum()
            staying = mass[own & (time > u)].sum()
            uncensored[own & (time > u)] *= staying / (staying + censored)
    return (has_event | (time > horizon)) / uncensored


def wins(risk):
    return (np.sign(risk[:, None] - risk) + 1) / 2


@np.errstate(invalid="ignore", divide="ignore")
def by_definition(time, has_event, is_case, risk, horizon, mass=None, stratum=None):
    """Brier score, AUC and IPA."""
    mass = np.ones(time.size) if mass is None else mass
    pooled = np.zeros(time.size)
    weight = mass * censoring_weights(
        time, has_event, horizon, mass, pooled if stratum is None else stratum
    )
    average = (mass * censoring_weights(time, has_event, horizon, mass, pooled)) @ is_case
    brier, null = (weight @ (is_case - r) ** 2 / mass.sum() for r in (risk, average / mass.sum()))
    pairs = np.outer(weight * is_case, weight * ~is_case)
    ipa = 1 - brier / null if pairs.any() else np.nan
    return [brier, (pairs * wins(risk)).sum() / pairs.sum(), ipa]


@np.errstate(invalid="ignore")
def concordance_by_definition(time, is_event, risk, horizon, mass, is_uno):
    pairs = np.zeros((time.size, time.size))
    for i in np.flatnonzero(is_event & (time <= horizon)):
        uncensored = 1.0
        for u in np.unique(time[~is_event & (time < time[i])]) if is_uno else []:
            censored = mass[~is_event & (time == u)].sum()
            uncensored *= 1 - censored / (censored + mass[time > u].sum())
        is_longer = (time > time[i]) | ((time == time[i]) & ~is_event)
        pairs[i] = mass[i] * mass * is_longer / uncensored**2
    return (pairs * wins(risk)).sum() / pairs.sum()
