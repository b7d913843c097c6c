"""Populations and procedures for the refit coverage study.

A population's ``draw(rng, n)`` gives the arguments of ``fit`` for n rows, groups or days. `TUNING`
scenarios shaped the intervals; `HELD_OUT` ones were run only to confirm them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from coverage_refit_learners import (
    Bands,
    Below,
    Discriminant,
    Neighbours,
    NeighboursOnLine,
    Ridge,
    Tariff,
    Tree,
)
from scipy.signal import lfilter
from scipy.special import logit
from sklearn.metrics import make_scorer, mean_tweedie_deviance
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

START = np.datetime64("2020-01-01")


def noise(rng, n, n_columns, size=1, share=0.0, root=0.0):
    """Normal rows in n runs of `size`. A `share` of their variance is the run's, and is AR(1)."""
    shocks = rng.normal(size=(n, n_columns))
    shocks[1:] *= np.sqrt(1 - root**2)
    common = np.repeat(lfilter([1], [1, -root], shocks, axis=0), size, axis=0)
    return np.sqrt(share) * common + np.sqrt(1 - share) * rng.normal(size=common.shape)


def runs(n, size, kind):
    """The `kind` of argument, "groups" or "dates", that names each row's run."""
    run = np.arange(n * size) // size
    return {} if kind is None else {kind: START + run if kind == "dates" else run}


def linear(*coefficients, bend=0.0, kind=None, size=1, **dependence):
    def draw(rng, n):
        X, error = np.hsplit(noise(rng, n, len(coefficients) + 1, size, **dependence), [-1])
        y = X @ coefficients + bend * np.abs(X[:, 0]) + error[:, 0]
        return {"X": X, "y": y, **runs(n, size, kind)}

    return draw


def shifted(*distances, prevalence=0.5, kind=None, size=1, **dependence):
    def draw(rng, n):
        y = (rng.random(n * size) < prevalence).astype(int)
        X = noise(rng, n, len(distances), size, **dependence) + np.outer(y, distances)
        return {"X": X, "y": y, **runs(n, size, kind)}

    return draw


def alerts(rng, n):
    """The feature is a rank, from 0 to 1. Of the first tenth, 80% are events."""
    rank = (rng.permutation(n) + 0.5) / n
    return {"X": rank[:, None], "y": (rng.random(n) < np.where(rank < 0.1, 0.8, 0.05)).astype(int)}


class Listed:
    """The folds of a `splitter`, under a name that does not say how they were made."""

    def __init__(self, splitter):
        self.splitter = splitter

    def split(self, X, y=None):
        return self.splitter.split(X, np.zeros(len(X)) if y is None else y)


def claims(rng, n):
    """About one claim in 70 policies, of lognormal cost."""
    rate, exposure = 0.012 * rng.lognormal(0, 0.6, n), rng.uniform(0.5, 1.5, n)
    cost = rng.poisson(rate * exposure) * rng.lognormal(-(1.6**2) / 2, 1.6, n)
    return {"X": rate[:, None], "y": cost, "exposure": exposure}


def large_claims(rng, n):
    """About one claim in 30 policies, of a Pareto cost that barely has a variance."""
    rate, exposure = 0.05 * rng.gamma(3, 1 / 3, n), rng.uniform(0.1, 1.2, n)
    cost = rng.poisson(rate * exposure) * 1.2 * rng.pareto(2.2, n)
    return {"X": rate[:, None], "y": cost, "exposure": exposure}


class File(NamedTuple):
    """A file of predictions as a population: rows, or the runs of `unit`, drawn with replacement.

    `arguments` makes those of ``fit`` from the table.
    """

    name: str
    arguments: Callable
    unit: str | None = None
    kind: str | None = None

    @cache  # noqa: B019 - these live as long as the script
    def population(self, folder):
        table = pd.read_csv(folder / self.name)
        columns = {name: np.array(values) for name, values in self.arguments(table).items()}
        members = list(table.groupby(self.unit).indices.values()) if self.unit else None

        def draw(rng, n):
            if members is None:
                rows, design = rng.integers(len(table), size=n), {}
            else:
                drawn = [members[j] for j in rng.integers(len(members), size=n)]
                rows, run = np.concatenate(drawn), np.repeat(np.arange(n), list(map(len, drawn)))
                design = {self.kind: runs(n, 1, self.kind)[self.kind][run]}
            return {name: values[rows] for name, values in columns.items()} | design

        return draw


LOANS = File(
    "credit_lending_club.csv",
    lambda t: {"X": logit(t[["pd_grade", "pd_logit", "pd_gbm"]].clip(1e-3)), "y": t.bad},
)
SCHOOLS = File(
    "regression_exam.csv",
    lambda t: {"X": t[["pred_simple", "pred_linear", "pred_gbm"]], "y": t.score},
    unit="school",
    kind="groups",
)
FLIGHTS = File(
    "dated_flights.csv.gz",
    lambda t: {"X": logit(t[["p_logit", "p_gbm"]]), "y": t.late},
    unit="date",
    kind="dates",
)
MOTORCYCLES = File(
    "insurance_motorcycle.csv.gz",
    lambda t: {
        "X": t[["pp_tariff"]] * t.claim_cost.sum() / (t.pp_tariff @ t.exposure),
        "y": t.claim_cost,
        "exposure": t.exposure,
    },
)


class Scenario(NamedTuple):
    """The truth is measured on `test_times` n units at a time, which also checks a tie."""

    population: Callable | File
    n: int
    metric: Any
    baseline: Any
    challenger: Any
    schemes: tuple[str, ...] = ("cv",)
    is_tie: bool = False
    cv: Any = None
    test_times: int = 10


MSE, AUC = "mean_squared_error", "roc_auc"
TWEEDIE = make_scorer(mean_tweedie_deviance, power=1.5, greater_is_better=False)
FIRST, LAST, ONE, OTHER = slice(0, 3), slice(3, 6), slice(0, 1), slice(1, 2)
EVERY = ("cv", "split", "out-of-bag", ".632+")
# Least squares with p features and n rows has (n - 2) / (n - p - 2) times the error left by them.
TYING = np.sqrt((395 / 318 - 1) / 77)


def tie(population, n, metric, baseline, challenger, **options):
    return Scenario(population, n, metric, baseline, challenger, is_tie=True, **options)


def drivers(n, root, size=1, share=1.0, kind=None, **options):
    """Each model has one of two equally strong features, which move slowly."""
    population = linear(1, 1, kind=kind, size=size, share=share, root=root)
    return tie(population, n, MSE, Ridge(0, ONE), Ridge(0, OTHER), **options)


# fmt: off
TUNING = {
    "ridge, 3 or 6 features": Scenario(linear(*[0.4] * 6), 200, MSE, Ridge(1, FIRST), Ridge()),
    "the same, with dates": Scenario(
        linear(*[0.4] * 6, kind="dates"), 200, MSE, Ridge(1, FIRST), Ridge()
    ),
    "line or 5 neighbours": Scenario(
        linear(1, bend=0.8), 2000, MSE, Ridge(0), NeighboursOnLine(), ("cv", ".632+")
    ),
    "least squares, 3 or 80 features": tie(
        linear(*[0.5] * 3, *[TYING] * 77), 400, MSE, Ridge(0, FIRST), Ridge(0),
        schemes=("cv", "out-of-bag"),
    ),
    "LDA, equally weak": tie(
        shifted(*[0.2] * 6), 150, AUC, Discriminant(FIRST), Discriminant(LAST)
    ),
    "shrunken ridge, equally weak": tie(
        linear(*[0.1] * 6), 100, MSE, Ridge(300, FIRST), Ridge(300, LAST)
    ),
    "rolling origin, AR(0.8)": drivers(200, 0.8, cv=TimeSeriesSplit(60, test_size=1)),
    "rolling origin, independent": drivers(200, 0.0, cv=TimeSeriesSplit(60, test_size=1)),
    "days share shocks": drivers(100, 0.0, size=8, share=0.5, kind="dates"),
    "days drift, AR(0.9)": drivers(
        200, 0.9, size=4, share=0.5, kind="dates", schemes=("cv", "split")
    ),
    "claim costs": tie(claims, 2000, TWEEDIE, Tariff(0.6), Tariff(1.69)),
    "real claim costs": tie(MOTORCYCLES, 2000, TWEEDIE, Tariff(0.6), Tariff(1.41)),
    "KS, bands or continuous": tie(
        shifted(1, prevalence=0.3), 1000, "ks", Bands((-0.5, 0.5, 1.5)), Discriminant(),
        test_times=100,  # KS is biased on fewer
    ),
    "precision, 200 or 5 flagged rows": tie(
        alerts, 2000, "precision", Below(0.1), Below(0.0025), cv=KFold(10)
    ),
    "precision, 200 or 25 flagged rows": tie(
        alerts, 2000, "precision", Below(0.1), Below(0.0125), cv=KFold(10)
    ),
    "listed stratified folds, 15% events": Scenario(
        shifted(0.5, 0.3, prevalence=0.15), 800, "brier_score", Discriminant(ONE), Discriminant(),
        cv=Listed(StratifiedKFold(10)),
    ),
}

HELD_OUT = {
    "LDA, equally weak, accuracy": tie(
        shifted(*[0.12] * 10), 300, "accuracy", Discriminant(slice(5)), Discriminant(slice(5, 10))
    ),
    "LDA, equally weak, 60 groups": tie(
        shifted(*[0.15] * 4, prevalence=0.3, kind="groups", size=4, share=0.4), 60, AUC,
        Discriminant(slice(2)), Discriminant(slice(2, 4)), schemes=("cv", "out-of-bag"),
    ),
    "LDA or 15 neighbours, 15% events": Scenario(
        shifted(1, 0.6, 0.3, prevalence=0.15), 200, "brier_score", Discriminant(), Neighbours(15),
        ("cv", "out-of-bag", ".632+"),
    ),
    "LDA, 3 or 8 features": Scenario(
        shifted(*[0.4] * 8, prevalence=0.3), 400, AUC, Discriminant(FIRST), Discriminant(),
        ("cv", "split", ".632+"),
    ),
    "ridge or tree, 40 groups": Scenario(
        linear(0.8, 0.4, 0, bend=1.2, kind="groups", size=4, share=0.5), 40,
        "mean_absolute_error", Ridge(), Tree(),
    ),
    "sliding window with a gap, AR(0.9)": drivers(
        400, 0.9, cv=TimeSeriesSplit(40, test_size=6, gap=3, max_train_size=120)
    ),
    "five folds in time, AR(0.95)": drivers(600, 0.95, cv=TimeSeriesSplit(5)),
    "Pareto claim costs": Scenario(large_claims, 1500, TWEEDIE, Tariff(0.7), Tariff(1.45)),
    "real loans": Scenario(LOANS, 1500, AUC, Discriminant(ONE), Discriminant()),
    "real exams, 30 schools": Scenario(
        SCHOOLS, 30, MSE, Ridge(1, ONE), Ridge(), ("cv", "split")
    ),
    "real flights, 30 days": Scenario(FLIGHTS, 30, AUC, Discriminant(ONE), Discriminant(OTHER)),
}
# fmt: on
