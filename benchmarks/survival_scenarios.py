"""Simulated comparisons of censored outcomes whose true scores are known.

A scenario draws one data set as a dict: X, y, scoring, the true scores of the two models
("truth"), and optionally "fit". The truth comes from a very large cohort without censoring, scored
without this package. Run this file to set it beside the mean estimate.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from scenarios import PLACES
from sklearn.metrics import roc_auc_score, roc_curve

from sklearn_pairboot.survival import (
    AUC,
    IPA,
    Brier,
    Concordance,
    Cox,
    KaplanMeier,
    Landmark,
    NetBenefit,
    ObservedExpected,
    Paths,
    State,
)

POPULATION = 2_000_000
HORIZON = 1.0
RELAPSED = State(1)


def rates(rng, n, base, family_size=1):
    """The strong covariate, and the hazard as each model sees it; the second model is right."""
    strong, weak = rng.normal(size=(2, n))
    if family_size > 1:  # the rows of a family share the strong covariate
        strong = strong[np.arange(n) // family_size]
    return strong, base * np.exp([0.8 * strong, 0.8 * strong + 0.6 * weak])


def events(rng, n, base, competing, family_size):
    """Uncensored times and causes, each model's risk of cause 1, and the strong covariate."""
    strong, rate = rates(rng, n, base, family_size)
    total = rate + competing
    time = rng.exponential(1 / total[1])
    cause = np.where(rng.random(n) < rate[1] / total[1], 1, 2)
    return time, cause, rate / total * -np.expm1(-total * HORIZON), strong


def plain_score(metric, is_case, risk, threshold=None):
    if metric is ObservedExpected:
        return is_case.mean() / risk.mean()
    if metric is NetBenefit:
        return np.mean((risk >= threshold) * np.where(is_case, 1, -threshold / (1 - threshold)))
    if metric == "roc":
        return np.interp(PLACES, *roc_curve(is_case, risk)[:2])
    if metric is AUC:
        return roc_auc_score(is_case, risk)
    brier = np.mean((is_case - risk) ** 2)
    return brier if metric is Brier else 1 - brier / is_case.var()


def plain_concordance(time, risk):
    """From each subject's pairs with its next few neighbours."""
    agreeing = pairs = 0
    for shift in (*range(-5, 0), *range(1, 6)):
        is_first = (time <= HORIZON) & (time < np.roll(time, shift))
        agreeing += np.count_nonzero(is_first & (risk > np.roll(risk, shift)))
        pairs += np.count_nonzero(is_first)
    return agreeing / pairs


@cache
def event_truth(metric, base, competing, threshold=None):
    time, cause, risks, _ = events(np.random.default_rng(1), POPULATION, base, competing, 1)
    if metric is Concordance:
        return [plain_concordance(time, risk) for risk in risks]
    is_case = (cause == 1) & (time <= HORIZON)
    return [plain_score(metric, is_case, risk, threshold) for risk in risks]


def event_scenario(
    rng, metric, n, base=0.4, competing=0.0, censoring=None, family_size=1, threshold=None, loss=0.4
):
    """Censoring depends on the strong covariate in just the way that `censoring` allows for."""
    time, cause, risks, strong = events(rng, n, base, competing, family_size)
    dependence = {Cox: 0.5 * strong, KaplanMeier: 0.6 * np.sign(strong)}.get(type(censoring), 0)
    leaves = rng.exponential(size=n) / (loss * np.exp(dependence))
    y = pd.DataFrame(
        {
            "time": np.minimum(time, leaves),
            "event": cause * (time <= leaves),
            "strong": strong,
            "is_high": strong > 0,
        }
    )
    options = {"censoring": censoring} if censoring else {}
    return {
        "X": dict(zip(["old", "new"], risks, strict=True)),
        "y": y,
        "scoring": metric(HORIZON, *[threshold] * (metric is NetBenefit), **options),
        "fit": {"groups": np.arange(n) // family_size} if family_size > 1 else {},
        "truth": event_truth(metric, base, competing, threshold),
    }


def lone_scenario(rng, **options):
    """The right model alone, for a measure that is judged by its level."""
    data = event_scenario(rng, ObservedExpected, **options)
    return data | {"X": {"new": data["X"]["new"]}, "truth": data["truth"][1:]}


def delayed_scenario(rng, inner, on_time, window):
    """A share enters `on_time` and the rest evenly over a `window`, if they last until then."""
    data = inner(rng)
    n = len(data["y"])
    y = data["y"].assign(entry=rng.uniform(*window, n) * (rng.random(n) >= on_time))
    is_seen = (y.entry < y.time).to_numpy()
    return data | {"X": {name: risk[is_seen] for name, risk in data["X"].items()}, "y": y[is_seen]}


def band_scenario(rng, curve, n, base=0.4, competing=0.0):
    data = event_scenario(rng, Brier, n, base, competing)
    risks = dict(zip("ab", data["X"].values(), strict=True))
    return data | {"X": risks, "curve": curve, "truth": event_truth("roc", base, competing)}


def illness_death(rng, n, start):
    """When each subject leaves state 0 and dies, and each model's chance of state 1 at the horizon
    for those still in state 0 at `start`."""
    direct, after_illness = 0.2, 0.5
    _, rate = rates(rng, n, 0.5)
    leaves = rng.exponential(1 / (rate[1] + direct))
    falls_ill = rng.random(n) < rate[1] / (rate[1] + direct)
    dies = leaves + falls_ill * rng.exponential(1 / after_illness, n)
    span, gap = HORIZON - start, rate + direct - after_illness
    return leaves, dies, rate * np.exp(-after_illness * span) * -np.expm1(-gap * span) / gap


@cache
def path_truth(metric, start):
    leaves, dies, risks = illness_death(np.random.default_rng(1), POPULATION, start)
    is_ill, is_kept = (leaves <= HORIZON) & (dies > HORIZON), leaves > start
    return [plain_score(metric, is_ill[is_kept], risk[is_kept]) for risk in risks]


def path_scenario(rng, metric, n, start=0.0):
    leaves, dies, risks = illness_death(rng, n, start)
    censored, subject = rng.exponential(1 / 0.4, n), np.arange(n)
    entered = np.where(leaves > censored, 0, np.where(dies > leaves, 1, 2))
    first = {"from": 0, "to": entered, "start": 0.0, "stop": np.minimum(leaves, censored)}
    second = {"from": 1, "to": 1 + (dies <= censored), "start": leaves}
    second["stop"] = np.minimum(dies, censored)
    stays = [pd.DataFrame({"id": subject, **columns}) for columns in (first, second)]
    return {
        "X": dict(zip(["old", "new"], risks, strict=True)),
        "y": Paths(pd.concat([stays[0], stays[1][entered == 1]]), absorbing=[2]),
        "scoring": metric(HORIZON, target=RELAPSED, landmark=Landmark(start, 0) if start else None),
        "truth": path_truth(metric, start),
    }


def event(metric, n, **options):
    return partial(event_scenario, metric=metric, n=n, **options)


SCENARIOS = {
    "Brier, one event, 150 subjects": event(Brier, 150),
    "AUC, one event, 150 subjects": event(AUC, 150),
    "IPA, one event, 300 subjects": event(IPA, 300),
    "Uno's concordance, 200 subjects": event(Concordance, 200),
    "Brier, competing risks, 300 subjects": event(Brier, 300, base=0.2, competing=0.5),
    "AUC, competing risks, 300 subjects": event(AUC, 300, base=0.2, competing=0.5),
    "AUC, rare cause, 500 subjects": event(AUC, 500, base=0.04, competing=0.5),
    "Brier, 60 families of 5": event(Brier, 300, family_size=5),
    "Brier, stratified censoring, 300 subjects": event(
        Brier, 300, censoring=KaplanMeier(strata="is_high")
    ),
    "Brier, Cox censoring, 300 subjects": event(Brier, 300, censoring=Cox("strong")),
    "AUC, Cox censoring, 300 subjects": event(AUC, 300, censoring=Cox("strong")),
    "Brier, state occupation, 300 subjects": partial(path_scenario, metric=Brier, n=300),
    "AUC, state from a landmark, 500 subjects": partial(
        path_scenario, metric=AUC, n=500, start=0.3
    ),
}


def delayed(inner, on_time=0.3, window=(0, HORIZON)):
    return partial(delayed_scenario, inner=inner, on_time=on_time, window=window)


def lone(n, **options):
    return partial(lone_scenario, n=n, **options)


def benefit(n, threshold, **options):
    return event(NetBenefit, n, threshold=threshold, **options)


_COMPETING = {"base": 0.2, "competing": 0.5}
CLINICAL = {
    "O/E, one event, 200 subjects": lone(200),
    "O/E, competing risks, 300 subjects": lone(300, **_COMPETING),
    "O/E, 3 events seen of 200 subjects": lone(200, base=0.015, competing=0.5),
    "O/E, 6 events seen of 400, heavy censoring": lone(400, base=0.022, competing=0.5, loss=1.5),
    "O/E, 60 families of 5": lone(300, family_size=5),
    "O/E, Cox censoring, 200 subjects": lone(200, censoring=Cox("strong")),
    "Net benefit at 30%, one event, 300 subjects": benefit(300, 0.3),
    "Net benefit at 20%, competing risks, 300 subjects": benefit(300, 0.2, **_COMPETING),
    "Net benefit at 60%, few treated of 300": benefit(300, 0.6, **_COMPETING),
    "Net benefit at 5%, rare cause, 500 subjects": benefit(500, 0.05, base=0.04, competing=0.5),
    "Net benefit at 30%, stratified censoring, 300 subjects": benefit(
        300, 0.3, censoring=KaplanMeier(strata="is_high")
    ),
    "Delayed entry, Brier, 500 subjects": delayed(event(Brier, 500)),
    "Delayed entry, AUC, competing risks, 500 subjects": delayed(event(AUC, 500, **_COMPETING)),
    "Delayed entry, Uno's concordance, 300 subjects": delayed(event(Concordance, 300)),
    "Delayed entry, net benefit at 30%, 500 subjects": delayed(benefit(500, 0.3)),
    "Delayed entry, O/E, 500 subjects": delayed(lone(500)),
    "Nobody enters at 0, Brier, 1,000 subjects": delayed(event(Brier, 1000), 0),
    "Nobody enters at 0, O/E, 1,000 subjects": delayed(lone(1000), 0),
    **{
        f"{n} of 1,500 enter at 0 and the rest from 0.3 to 0.5, O/E": delayed(
            lone(1500, base=0.25), n / 1500, (0.3, 0.5)
        )
        for n in (3, 30, 100)
    },
    "ROC, competing risks, 400 subjects": partial(band_scenario, curve="roc", n=400, **_COMPETING),
    "Calibration, competing risks, 600 subjects": partial(
        band_scenario, curve="calibration", n=600, **_COMPETING
    ),
}


if __name__ == "__main__":
    from harness import print_header, print_row

    from sklearn_pairboot import PairedBootstrapComparison

    print_header("scenario", "true scores", "mean of 200 estimates", "its standard error")
    for name, scenario in SCENARIOS.items():
        scores = []
        for seed in range(200):
            drawn = scenario(np.random.default_rng(seed))
            comparison = PairedBootstrapComparison(scoring=drawn["scoring"], resampling=[[0, 1]])
            scores.append(comparison.fit(drawn["X"], drawn["y"]).scores_.score)
        error = np.std(scores, axis=0, ddof=1) / np.sqrt(len(scores))
        print_row(name, *(np.round(v, 4) for v in (drawn["truth"], np.mean(scores, 0), error)))
