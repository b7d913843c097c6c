"""cv= with precomputed predictions."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import model_selection as sk
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import make_scorer

from sklearn_pairboot import Blocks, at_threshold, make_metric, ndcg, read_json
from sklearn_pairboot.survival import AUC, Brier, Concordance
from tests.folds.checks import (
    CLASSIFIERS,
    REGRESSORS,
    TABLES,
    amounts,
    assert_same,
    classes,
    corrected_t,
    interval,
    of_scores,
)
from tests.helpers import codes, compare

SHUFFLED = sk.KFold(5, shuffle=True, random_state=0)
MAE = "mean_absolute_error"


def out_of_fold(models, X, y, splits, predict=lambda model, X: model.predict(X), weight=None):
    """A loop as people write it, with NaN in the rows that no fold tests."""
    found = {}
    for name, model in models.items():
        for train, test in splits:
            weights = {} if weight is None else {"sample_weight": weight[train]}
            values = predict(clone(model).fit(X[train], y[train], **weights), X[test])
            found.setdefault(name, np.full((len(X), *values.shape[1:]), np.nan))[test] = values
    return found


def risks(model, X):
    return model.predict_proba(X)[:, 1]


def assert_equals_refit(predictions, X, y, models, **options):
    found = compare(predictions, y, **options)
    refitted = compare(X, y, models, refit="cv", **options)
    assert_same(found, refitted, (*TABLES, "support_", "metric_support_", "undefined_"))
    assert codes(found) == codes(refitted)
    return found


def test_the_interval_is_the_corrected_t():
    X, y = amounts()
    splits = list(SHUFFLED.split(X))
    found = out_of_fold(REGRESSORS, X, y, splits)
    gap = np.abs(found["near"] - y) - np.abs(found["line"] - y)
    by_hand = corrected_t([gap[test].mean() for _, test in splits], 1 / 4, 4)
    np.testing.assert_allclose(interval(compare(found, y, scoring=MAE, cv=SHUFFLED)), by_hand)
    losses = {name: np.abs(values - y) for name, values in found.items()}
    np.testing.assert_allclose(interval(compare(losses, scoring="mean_loss", cv=SHUFFLED)), by_hand)


@pytest.mark.parametrize(
    "cv",
    [
        SHUFFLED,
        sk.TimeSeriesSplit(8),
        sk.PredefinedSplit(np.arange(120) % 5 - 1),
        sk.RepeatedKFold(n_repeats=1, random_state=0),
        list(sk.KFold(4).split(np.arange(120))),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_it_equals_a_refit_with_segments_and_dates(cv):
    X, y = amounts()
    y = y + 2 * np.sin(np.arange(120) / 12) * X[:, 0]
    found = out_of_fold(REGRESSORS, X, y, list(sk.check_cv(cv).split(X)))
    dates = pd.Timestamp("2020") + pd.to_timedelta(np.arange(120) // 3, "D")
    options = {"scoring": [MAE, "r2"], "by": X[:, 2] > 0, "dates": dates, "margin": "5%"}
    assert_equals_refit(found, X, y, REGRESSORS, cv=cv, **options)


def test_it_equals_a_refit_when_each_row_is_left_out():
    X, y = amounts(30)
    found = out_of_fold(REGRESSORS, X, y, list(sk.LeaveOneOut().split(X)))
    assert_equals_refit(found, X, y, REGRESSORS, cv=sk.LeaveOneOut(), scoring=[MAE, "r2"])


def test_it_equals_a_refit_for_groups_queries_and_own_metrics():
    X, y = amounts()
    y, groups = np.digitize(y, [0, 1, 2]) + 0.5, np.random.default_rng(0).permutation(120) // 6
    cv = sk.GroupKFold(5)
    scoring = {
        "ndcg": ndcg(3),
        "cost": make_metric(lambda y, p, amount: amount * abs(y - p), direction="lower"),
        "own": make_scorer(lambda y, p: np.mean(abs(y - p) ** 1.5), greater_is_better=False),
        "callable": lambda model, X, y: -np.mean(abs(model.predict(X) - y)),
    }
    found = out_of_fold(REGRESSORS, X, y, list(cv.split(X, y, groups)))
    options = {"groups": groups, "by": groups % 2, "score_params": {"amount": np.exp(X[:, 2])}}
    assert_equals_refit(found, X, y, REGRESSORS, cv=cv, scoring=scoring, **options)


@pytest.mark.parametrize("signal", [0.2, 1])
def test_it_equals_a_refit_on_stratified_folds(signal):
    X, y = classes(signal=signal)
    y, cv = np.array(["bad", "good"])[y], sk.StratifiedKFold(5)
    models = CLASSIFIERS | {"prior": DummyClassifier()}
    found = {k: sk.cross_val_predict(m, X, y, method="predict_proba") for k, m in models.items()}
    scoring = ["roc_auc", "log_loss", "ks", "average_precision", "observed_expected"]
    options = {"scoring": [*scoring, at_threshold("recall", 0.4)], "pos_label": "bad"}
    expected = assert_equals_refit(found, X, y, models, cv=cv, **options)
    assert_same(compare(found, y, cv=5, **options), expected)


def test_a_number_of_folds_means_what_it_does_to_cross_val_predict():
    X, y = classes(n_classes=3)
    found = {name: sk.cross_val_predict(m, X, y, cv=4) for name, m in CLASSIFIERS.items()}
    scores = [sk.cross_val_score(model, X, y, cv=4) for model in CLASSIFIERS.values()]
    np.testing.assert_allclose(compare(found, y, cv=4, scoring="accuracy").replicates_.T, scores)
    with pytest.raises(ValueError, match="though scored as numbers, may be of either"):
        compare(found, y, cv=4, scoring=MAE)
    X, y = amounts()
    found = {name: sk.cross_val_predict(m, X, y, cv=4) for name, m in REGRESSORS.items()}
    scores = [sk.cross_val_score(model, X, y, cv=4) for model in REGRESSORS.values()]
    np.testing.assert_allclose(compare(found, y, cv=4, scoring="r2").replicates_.T, scores)


def test_it_equals_a_refit_for_heavy_claims_with_exposure():
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(400, 2)), rng.uniform(0.1, 1, 400) * (np.arange(400) > 4)
    cost = rng.poisson(0.3 * exposure * np.exp(X[:, 0] / 2)) * rng.lognormal(0, 1.3, 400)
    models = {"flat": PoissonRegressor(alpha=10), "keen": PoissonRegressor(alpha=0.01)}
    splits = [tuple(rows[rows > 4] for rows in split) for split in SHUFFLED.split(X)]
    rates = cost / np.maximum(exposure, 0.1)
    found = out_of_fold(models, X, rates, splits, weight=exposure)
    options = {"cv": SHUFFLED, "scoring": "mean_poisson_deviance", "exposure": exposure}
    assert "rare outcomes" in set(
        assert_equals_refit(found, X, cost, models, **options).widenings_.part
    )


class Exponential(BaseEstimator):
    def __init__(self, slope=1.0):
        self.slope = slope

    def fit(self, X, y):
        self.rate_ = y["event"].sum() / (y["time"] * np.exp(self.slope * X[:, 0])).sum()
        return self

    def predict_risk(self, X, horizons, target=None, landmark=None):
        hazard = self.rate_ * np.exp(self.slope * X[:, 0] + X[:, 1] / (3 * self.slope))
        return -np.expm1(-np.outer(hazard, horizons))


HAZARDS = {"weak": Exponential(0.3), "true": Exponential()}


def survivors():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(240, 2))
    time, end = rng.exponential(np.exp(-X[:, 0])), rng.exponential(3, 240)
    y = np.rec.fromarrays([time < end, np.minimum(time, end)], names="event,time").view(np.ndarray)
    return X, y


@pytest.mark.parametrize("cv", [sk.StratifiedKFold(4), sk.TimeSeriesSplit(3)])
def test_it_equals_a_refit_for_a_censored_outcome(cv):
    X, y = survivors()
    models, horizons = HAZARDS, [0.5, 1]
    splits = list(cv.split(X, y["event"]))
    found = out_of_fold(models, X, y, splits, lambda model, X: model.predict_risk(X, horizons))
    scoring = [Brier(horizons), AUC(horizons), Concordance(horizons)]
    assert_equals_refit(found, X, y, models, cv=cv, scoring=scoring)


@pytest.mark.parametrize("scoring", [Brier([0.5, 1]), Concordance(1)], ids=["brier", "c"])
def test_the_fold_scores_of_a_censored_outcome_equal_a_refit_too(scoring):
    X, y = survivors()
    scores = {
        name: sk.cross_validate(model, X, y, cv=SHUFFLED, scoring=scoring)
        for name, model in HAZARDS.items()
    }
    refitted = compare(X, y, HAZARDS, refit="cv", cv=SHUFFLED, scoring=scoring)
    for rows in ({}, {"y": y}):
        assert_same(of_scores(scores, cv=SHUFFLED, scoring=scoring, **rows), refitted)


def test_rows_that_are_never_tested_may_hold_anything_in_any_container():
    X, y = classes()
    cv, y = sk.TimeSeriesSplit(4), np.array(["no", "yes"])[y]
    found = out_of_fold(CLASSIFIERS, X, y, list(cv.split(X)), risks)
    options = {"cv": cv, "scoring": "log_loss", "pos_label": "yes"}
    expected, index = compare(found, y, **options), np.arange(200)[::-1]
    for given in (
        pd.DataFrame(found, index=index).astype("Float64"),
        pd.DataFrame(found, index=index).fillna(-1),
        pl.DataFrame(found).fill_nan(None),
        {name: [None if p != p else p for p in values] for name, values in found.items()},
    ):
        assert_same(compare(given, pd.Series(y, index), **options), expected)
    found["line"][50] = np.nan
    with pytest.raises(ValueError, match=r"(?s)'line'.*missing.*among the 160 that cv tests"):
        compare(found, y, **options)


def test_a_reversed_column_is_doubted_but_not_a_constant_that_each_fold_fits():
    X, y = classes(400)
    cv, models = sk.KFold(20), CLASSIFIERS | {"prior": DummyClassifier()}
    found = out_of_fold(models, X, y, list(cv.split(X)), risks)
    assert "reversed_scores" in codes(compare(found, y, scoring="log_loss"))
    assert "reversed_scores" not in codes(compare(found, y, scoring="log_loss", cv=cv))
    found["bayes"] = 1 - found["bayes"]
    verdicts = compare(found, y, scoring="log_loss", cv=cv).results_.verdict
    assert verdicts.tolist() == ["none", "worse"]


def test_the_comparison_answers_the_usual_questions():
    X, y = amounts()
    found = out_of_fold(REGRESSORS, X, y, list(SHUFFLED.split(X)))
    options = {"cv": SHUFFLED, "scoring": MAE, "margin": 0.5}
    comparison = compare(found | {"copy": found["line"]}, y, n_resamples=500, **options)
    comparison = pickle.loads(pickle.dumps(comparison))
    stored = read_json(comparison.to_json())
    assert (stored.unchanged, bool(stored.check())) == (("copy",), True)
    assert stored.confidence_set() == comparison.confidence_set()
    assert (stored.design_["refit"], stored.design_["folds_from"]) == ("cv", "predictions")
    assert "unused_n_resamples" in codes(stored)
    assert len(list(comparison.iter_resamples())) == 5
    refitted = compare(X, y, REGRESSORS, refit="cv", **options)
    assert compare(found, y, **options).winner_score() == pytest.approx(refitted.winner_score())


class Restless:
    def __init__(self):
        self.generator = np.random.default_rng(0)

    def split(self, X, y=None, groups=None):
        fold = self.generator.integers(3, size=len(X))
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]


class ByFeature:
    def split(self, X, y=None, groups=None):
        return sk.PredefinedSplit(np.asarray(X)[:, 0] > 0).split()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": sk.KFold(shuffle=True)}, "cannot repeat its folds"),
        ({"cv": sk.KFold(shuffle=True, random_state=np.random.RandomState(0))}, "RandomState"),
        ({"cv": Restless()}, "Restless cannot repeat its folds"),
        ({"cv": ByFeature()}, "If it reads the features"),
        ({"cv": sk.RepeatedKFold(random_state=0)}, "more than once.*compare_folds"),
        ({"cv": sk.ShuffleSplit(random_state=0)}, "more than once"),
        ({"cv": [(np.arange(60), np.arange(60, 120))]}, "one split"),
        ({"cv": sk.GroupKFold()}, "pass the groups"),
        ({"cv": 5, "groups": np.arange(120) // 2}, "ignore groups"),
        ({"groups": np.arange(120) // 2}, "on both sides"),
        ({"cv": 5, "y": np.arange(120) % 2}, "may be of either"),
        ({"cv": sk.StratifiedKFold(), "y": None, "scoring": "mean_loss"}, "splits by y"),
        ({"resampling": Blocks()}, "folds of the predictions are the resamples"),
        ({"method": "bca"}, "does not fit"),
        ({"memory": "cache"}, "memory is for refitting"),
        ({"params": {"a": 1}}, "params is for refitting"),
        ({"refit": "cv"}, "if the predictions are out of fold"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    X, y = amounts()
    with pytest.raises(ValueError, match=message):
        compare(X[:, :2], **{"y": y, "cv": SHUFFLED, "scoring": MAE} | options)


def test_what_takes_fixed_predictions_says_to_leave_cv_out():
    X, y = classes()
    given = out_of_fold(CLASSIFIERS, X, y, list(SHUFFLED.split(X)), risks)
    found = compare(given, y, scoring="brier_score", cv=SHUFFLED, by={"side": X[:, 2] > 0})
    for ask in (found.backtest, lambda: found.plot("lift"), lambda: found.contrast("side", False)):
        with pytest.raises(ValueError, match="Leave cv out") as caught:
            ask()
        assert "refit" not in str(caught.value)


def test_the_ici_is_refused_as_it_is_with_refit():
    risks = {"a": np.linspace(0.1, 0.9, 100), "b": np.linspace(0.2, 0.8, 100)}
    with pytest.raises(ValueError, match="'ici' cannot be used with refit or cv"):
        compare(risks, np.arange(100) % 2, scoring="ici", cv=5)
