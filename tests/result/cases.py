"""Small seeded comparisons of every design, behind the stored reports and the pinned numbers."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import make_scorer

from sklearn_pairboot import Blocks, ScorerPair, Windows, at_threshold
from sklearn_pairboot.survival import AUC, Brier, Concordance, Paths, State
from tests.helpers import compare
from tests.survival.cohorts import HORIZONS, competing_cohort, relapsing_stays

N = 360
ROW = np.arange(N)


def loans():
    rng = np.random.default_rng(0)
    known, extra, noise = rng.normal(size=(3, N))
    risks = {
        "old": expit(known - 0.5),
        "new": expit(known + extra - 0.5),
        "noisy": expit(known + noise - 0.5),
    }
    return risks, (rng.random(N) < risks["new"]).astype(int)


def pair():
    risks, y = loans()
    return {name: risks[name] for name in ("old", "new")}, y


def frozen():
    return compare(
        *loans(),
        scoring=["roc_auc", "brier_score", "observed_expected"],
        aggregate={"blend": {"roc_auc": 1, "brier_score": -2}},
        margin={"roc_auc": 0.02, "brier_score": 0.01},
        groups=ROW // 2,
        by={"region": np.select([ROW == 0, ROW < 160], ["lone", "a=b"], "Zürich")},
        notes={"Models": "v3 against v4", "Reviewers": ["A", "B"]},
        n_resamples=200,
    )


def windows():
    """The clocks go forward in the third month."""
    days = pd.date_range("2024-01-01", periods=N // 2, tz="Europe/Zurich").repeat(2)
    design = {"dates": days, "by": Windows("Q"), "resampling": Blocks(5)}
    return compare(*pair(), scoring=["gini", "log_loss"], n_resamples=200, **design)


def pricing():
    rng = np.random.default_rng(1)
    rate, exposure = rng.lognormal(size=N), rng.uniform(0.2, 1, N)
    rates = {"old": rate * rng.lognormal(0, 0.6, N), "new": rate}
    claims = np.floor(rate * exposure + rng.random(N))
    scoring = ["mean_poisson_deviance", "lorenz_gini"]
    return compare(rates, claims, scoring=scoring, exposure=exposure, method="bca", n_resamples=200)


def weighted():
    options = {"sample_weight": 1 + ROW % 3, "stratify": ROW % 2, "simultaneous": True}
    scoring = ["average_precision", "ks"]
    return compare(*loans(), scoring=scoring, confidence_level=0.9, n_resamples=200, **options)


def delong():
    return compare(*pair(), scoring="roc_auc", method="delong", margin=0.01, n_resamples=100)


def mean_gap(y, prediction):
    return np.abs(y - prediction).mean()


def replayed():
    scoring = make_scorer(mean_gap, greater_is_better=False)
    return compare(*pair(), scoring=scoring, method="percentile", n_resamples=100)


def one_model():
    return compare({"only": np.sin(ROW) ** 2}, scoring="mean_loss", method="t", n_resamples=100)


def scorer_pair():
    risks, y = loans()
    scoring = ScorerPair(at_threshold("f1", 0.5), at_threshold("f1", 0.3))
    return compare({"new": risks["new"]}, y, scoring=scoring, n_resamples=100)


def censored():
    risks, y = competing_cohort()
    return compare(risks, y, scoring={"b": Brier(HORIZONS), "a": AUC(HORIZONS)}, n_resamples=100)


def all_follow_up():
    risks, y = competing_cohort()
    scoring = Concordance(None, weighting="harrell")
    return compare(
        {name: r[:, 1] for name, r in risks.items()}, y, scoring=scoring, n_resamples=100
    )


def multi_state():
    """The paths of "s3" and others end on entering a state, which once put their ids in reports."""
    stays = relapsing_stays(120)
    stays = stays[(stays["from"] != stays["to"]) | (stays.start == 0) | (stays.id > "s4")]
    paths = Paths(stays)
    old, new = np.random.default_rng(2).random((2, len(paths)))
    scoring = Brier(8, target=State("ill"))
    return compare({"old": old, "new": new / 2}, paths, scoring=scoring, n_resamples=100)


def refitted(**options):
    x, noise = np.random.default_rng(3).normal(size=(2, 120))
    models = {"mean": DummyRegressor(), "line": LinearRegression()}
    return compare(x[:, None], x + noise, models, scoring="mean_squared_error", **options)


def cross_validated():
    return refitted(refit="cv", cv=5, n_resamples=20, by=np.arange(120) % 2, margin=0.1)


def given_split():
    return refitted(refit=True, cv=[(np.arange(70), np.arange(70, 120))], n_resamples=25)


def out_of_bag():
    return refitted(refit="out-of-bag", n_resamples=25)


def blended():
    return refitted(refit=".632+", n_resamples=40)


CASES = {
    case.__name__: cache(case)
    for case in (
        frozen,
        windows,
        pricing,
        weighted,
        delong,
        replayed,
        one_model,
        scorer_pair,
        censored,
        all_follow_up,
        multi_state,
        cross_validated,
        given_split,
        out_of_bag,
        blended,
    )
}
