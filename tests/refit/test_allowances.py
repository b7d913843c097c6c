"""What the refit intervals allow for beyond the spread between fits."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier
from sklearn.metrics import make_scorer, mean_tweedie_deviance, roc_auc_score
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

from sklearn_pairboot import PairbootWarning, PairedBootstrapSelector, Windows
from sklearn_pairboot._resampling.time_order import time_order
from tests.helpers import compare

MSE = "mean_squared_error"
ROWS = np.arange(240)
DAYS = pd.date_range("2020", periods=60).repeat(4)
SCHEMES = {
    "cv": {"refit": True},
    "out of bag": {"refit": "out-of-bag"},
    ".632+": {"refit": ".632+"},
    "given split": {"refit": True, "cv": [(ROWS[:80], ROWS[80:])]},
}


class Column(RegressorMixin, BaseEstimator):
    """Learns nothing, so that a frozen comparison of the columns is an oracle."""

    def __init__(self, j=0):
        self.j = j

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, self.j]


class Risk(ClassifierMixin, Column):
    classes_ = np.array([0, 1])

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, self.j], X[:, self.j]])


COLUMNS = {"a": Column(0), "b": Column(1)}


def drivers(n, root, seed=0, size=1):
    """Two tied models, each of which knows one of two autoregressions."""
    rng = np.random.default_rng(seed)
    X = np.repeat(lfilter([1], [1, -root], rng.normal(size=(n, 2)), axis=0), size, axis=0)
    return X, X.sum(axis=1) + rng.normal(size=len(X))


def ends(comparison):
    return comparison.results_[["ci_low", "ci_high"]].to_numpy()


def width(comparison):
    return np.ptp(ends(comparison)[0])


def parts(comparison):
    return set(comparison.widenings_.query("quantity == 'difference'").part)


@pytest.mark.parametrize(("metric", "k"), [("roc_auc", 2), ("accuracy", 2), ("accuracy", 3)])
def test_models_near_chance_get_up_to_twice_the_variance(metric, k):
    X, y = np.random.default_rng(1).normal(size=(120, 3)), np.arange(120) % k
    X[:, 0] += 0.4 * y
    models = {"bayes": GaussianNB(), "tree": DecisionTreeClassifier(max_depth=2, random_state=0)}
    cv = RepeatedKFold(n_splits=5, n_repeats=2, random_state=0)
    found = compare(X, y, models, scoring=metric, refit=True, cv=cv)
    folds = np.array([cross_val_score(m, X, y, scoring=metric, cv=cv) for m in models.values()])
    own = folds.var(axis=1, ddof=1) * (1 / 10 + 1 / 4)
    weakness = np.clip(1 - (folds.mean(axis=1) - 1 / k) / (3 * np.sqrt(own)), 0, 1)
    gain, factor = folds[1] - folds[0], 1 + np.average(weakness, weights=own)
    assert 1.2 < factor < 2
    error = np.sqrt(gain.var(ddof=1) * (1 / 10 + 1 / 4) * factor)
    np.testing.assert_allclose(ends(found), [stats.t.interval(0.95, 4, gain.mean(), error)])
    assert found.results_.p_value.item() == pytest.approx(
        2 * stats.t.sf(abs(gain.mean()) / error, 4)
    )
    assert parts(found) == {"weak models"}


def test_a_constant_baseline_does_not_make_a_strong_model_weak():
    y = np.arange(120) % 2
    X = np.random.default_rng(0).normal(size=(120, 1)) + 2 * y[:, None]
    models = {"constant": DummyClassifier(), "bayes": GaussianNB()}
    assert not parts(compare(X, y, models, scoring="roc_auc", refit=True, n_resamples=20))


@pytest.mark.parametrize(
    "cv",
    [
        TimeSeriesSplit(6),
        TimeSeriesSplit(6, test_size=1),
        TimeSeriesSplit(6, test_size=10, gap=5, max_train_size=30),
        [(ROWS[:j], ROWS[j : j + 20]) for j in range(100, 130, 5)],
    ],
)
def test_folds_in_time_order_are_recognised_however_they_are_listed(cv):
    splits = list(cv.split(ROWS)) if hasattr(cv, "split") else cv
    mixed, place = [3, 0, 5, 1, 4, 2], np.random.default_rng(0).permutation(240)
    moved = [(place[train], place[test]) for train, test in splits]
    assert list(time_order([splits[j] for j in mixed], None)) == list(np.argsort(mixed))
    assert list(time_order([(239 - a, 239 - b) for a, b in splits], None)) == list(range(6))
    assert list(time_order(moved, None)) == list(range(6))
    assert list(time_order(moved[::-1], np.argsort(place))) == list(range(6))[::-1]
    assert time_order(moved, ROWS) is None


@pytest.mark.parametrize("cv", [KFold(2), KFold(5), LeaveOneOut(), ShuffleSplit(3, random_state=0)])
@pytest.mark.parametrize("when", [None, ROWS, np.zeros(240)])
def test_other_folds_are_no_series(cv, when):
    assert time_order(list(cv.split(ROWS)), when) is None


def test_rolling_origins_seldom_part_tied_models():
    options = {"scoring": MSE, "refit": True, "cv": TimeSeriesSplit(60, test_size=1)}
    n_false = np.zeros(2)
    for seed in range(30):
        found = compare(*drivers(70, 0.9, seed), COLUMNS, **options)
        plain = stats.ttest_1samp(found.differences_[:, 0], 0).pvalue < 0.05
        n_false += [found.results_.verdict.item() != "unresolved", plain]
    assert n_false[0] <= 3 < 7 <= n_false[1]


@pytest.mark.parametrize("n_folds", [40, 200])
def test_a_series_of_folds_is_as_wide_as_the_frozen_series_and_follows_the_dates(n_folds):
    (X, y), dates = drivers(240, 0.9), pd.date_range("2020", periods=240)
    splits = list(TimeSeriesSplit(n_folds, test_size=1).split(X))
    options = {"scoring": MSE, "refit": True}
    found = compare(X, y, COLUMNS, cv=splits, **options)
    X_test, y_test = X[-n_folds:], y[-n_folds:]
    frozen = compare(X_test, y_test, scoring=MSE, dates=dates[-n_folds:])
    assert width(found) == pytest.approx(width(frozen), rel=0.1)
    assert parts(found) == {"time"}
    mixed = [splits[j] for j in np.random.default_rng(0).permutation(n_folds)]
    by_date = compare(X, y, COLUMNS, cv=mixed, dates=dates, by=Windows("Q"), **options)
    np.testing.assert_allclose(ends(by_date)[:1], ends(found))
    assert not parts(compare(X, y, COLUMNS, cv=splits, resampling="units", **options))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_dates_widen_the_interval_as_for_frozen_predictions(scheme):
    X, y = drivers(60, 0.7, size=4)
    options = {"scoring": MSE, "n_resamples": 40, **SCHEMES[scheme]}
    found, tested = compare(X, y, COLUMNS, dates=DAYS, **options), 80 * (scheme == "given split")
    frozen = compare(X[tested:], y[tested:], scoring=MSE, dates=DAYS[tested:])
    assert width(found) == pytest.approx(width(frozen), rel=0.15)
    assert parts(found) == {"time"}
    of_units = compare(X, y, COLUMNS, dates=DAYS, resampling="units", **options)
    np.testing.assert_array_equal(ends(of_units), ends(compare(X, y, COLUMNS, **options)))
    assert width(found) > 1.5 * width(of_units)


def test_a_total_is_widened_on_the_scale_of_one_fold():
    total = make_scorer(lambda y, p: np.square(y - p).sum(), greater_is_better=False)
    scoring = {"mean": MSE, "total": total}
    options = {"scoring": scoring, "refit": True, "n_resamples": 20, "dates": DAYS}
    of_mean, of_total = np.ptp(ends(compare(*drivers(60, 0.7, size=4), COLUMNS, **options)), axis=1)
    assert of_total == pytest.approx(24 * of_mean, rel=0.1)


def test_a_callable_that_cannot_follow_the_dates_is_refused_with_remedies_that_work():
    X, y = drivers(60, 0.7, size=4)
    options = {"refit": True, "dates": DAYS}
    options["scoring"] = lambda model, X, y: -np.mean(np.square(y - model.predict(X)))
    with pytest.raises(ValueError, match=r"needs the fitted model itself.*resampling='units'"):
        compare(X, y, COLUMNS, **options)
    assert not parts(compare(X, y, COLUMNS, resampling="units", n_resamples=10, **options))
    for cv in TimeSeriesSplit(30), SCHEMES["given split"]["cv"]:
        assert "time" in parts(compare(X, y, COLUMNS, cv=cv, n_resamples=20, **options))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_large_claim_that_the_sample_lacks_counts_against_the_model_that_underprices(scheme):
    rng = np.random.default_rng(0)
    cost = (rng.random(240) < 0.1) * rng.lognormal(0, 1.5, 240)
    X = np.outer(rng.uniform(0.2, 0.4, 240), [0.6, 1.7])
    scoring = make_scorer(mean_tweedie_deviance, power=1.5, greater_is_better=False)
    found = compare(X, cost, COLUMNS, scoring=scoring, n_resamples=40, **SCHEMES[scheme])
    tested = 80 * (scheme == "given split")
    frozen = compare(X[tested:], cost[tested:], scoring=scoring)
    assert parts(found) == {"rare outcomes"}
    (down, up), (_, frozen_up) = (
        np.abs(ends(c)[0] - c.results_.difference[0]) for c in (found, frozen)
    )
    assert up == pytest.approx(frozen_up, rel=0.15)
    assert up > 1.5 * down


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_interval_of_ks_holds_the_tie_of_a_banded_and_a_continuous_score(scheme):
    rng = np.random.default_rng(0)
    y = np.arange(240) % 2
    risk = stats.norm.cdf(rng.normal(size=240) + y - 0.5)
    models = {"bands": Risk(0), "continuous": Risk(1)}
    X = np.column_stack([risk > 0.5, risk])
    found = compare(X, y, models, scoring="ks", n_resamples=40, **SCHEMES[scheme])
    assert ends(found)[0, 0] < 0 < found.results_.difference.item()


def test_632_plus_does_not_trust_the_apparent_score_of_a_model_that_memorises():
    X, y = np.random.default_rng(0).normal(size=(2, 2000, 1))
    y = 3 * X[:, 0] + y[:, 0]
    found = compare(X, y, KNeighborsRegressor(1), scoring=MSE, refit=".632+", n_resamples=20)
    row = found.scores_.iloc[0]
    # One neighbour adds its own noise to the row's, which makes 2.
    assert row.score + 3 * row.std_error < 2 < row.ci_high


def test_a_segment_in_few_folds_is_weighted_by_its_rows_and_gets_no_interval():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 1))
    y = X[:, 0] + rng.normal(size=1200) > 0
    is_late = (np.arange(1200) >= 980) & (np.arange(1200) < 1200)
    options = {"scoring": "roc_auc", "refit": True, "cv": TimeSeriesSplit(5), "by": is_late}
    comparison = compare(X, y, {"m": GaussianNB()}, **options)
    parts = [
        roc_auc_score(y[rows], GaussianNB().fit(X[:end], y[:end]).predict_proba(X[rows])[:, 1])
        for end, rows in [(800, slice(980, 1000)), (1000, slice(1000, 1200))]
    ]
    late = comparison.scores_.iloc[-1]
    assert late.score == pytest.approx(np.average(parts, weights=[20, 200]))
    assert np.isnan([late.ci_low, late.ci_high]).all()
    assert comparison.diagnostics_.query("code == 'few_folds'").segment.tolist() == ["by=True"]


@pytest.mark.parametrize("scoring", ["ks", "average_precision"])
def test_the_selector_does_not_prefer_noise_that_small_folds_flatter(scoring):
    X, y = np.random.default_rng(1).normal(size=(1000, 1)), np.arange(1000) % 10 == 0
    models = {"constant": DummyClassifier(), "noise": GaussianNB()}
    selector = PairedBootstrapSelector(models, scoring=scoring, n_resamples=30, random_state=0)
    with warnings.catch_warnings(action="ignore", category=PairbootWarning):
        assert selector.fit(X, y).best_name_ == "constant"
