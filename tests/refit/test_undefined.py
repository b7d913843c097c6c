"""A resample is left out of the differences that it touches, and of nothing else."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from sklearn_pairboot import read_json
from tests.helpers import compare

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 2))
y = X[:, 0] + rng.normal(size=120)
SCHEMES = {
    "cv": {"refit": "cv"},
    "out of bag": {"refit": "out-of-bag"},
    ".632+": {"refit": ".632+"},
    "given split": {"refit": True, "cv": [(np.arange(70), np.arange(70, 120))]},
}
INTERVAL = ["std_error", "ci_low", "ci_high", "n_undefined"]


class Moody(RegressorMixin, BaseEstimator):
    """Predicts the mean, but has no score if it was trained without the first row."""

    def __init__(self, fails=False):
        self.fails = fails

    def fit(self, X_train, y_train, sample_weight=None):
        self.mean_, self.is_lost_ = np.average(y_train, weights=sample_weight), y[0] not in y_train
        if self.fails and self.is_lost_:
            raise ArithmeticError("lost")
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def error(model, X, y):
    return np.nan if getattr(model, "is_lost_", False) else -np.abs(y - model.predict(X)).mean()


def run(models, scheme):
    return compare(X, y, models, scoring=error, n_resamples=60, **SCHEMES[scheme])


MODELS = {"ols": LinearRegression(), "moody": Moody(), "ridge": Ridge(100)}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_other_models_and_their_difference_are_as_without_the_undefined_one(scheme):
    found = run(MODELS, scheme)
    without = run({name: MODELS[name] for name in ("ols", "ridge")}, scheme)
    assert found.scores_.n_undefined[1] > 0
    columns = ["score", *INTERVAL]
    assert_allclose(found.scores_[columns].iloc[[0, 2]], without.scores_[columns])
    columns = ["baseline_score", "challenger_score", "difference", *INTERVAL]
    assert_allclose(found.results_[columns].iloc[[1]], without.results_[columns])


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_difference_is_as_if_the_resample_had_failed_for_both(scheme):
    found = run(MODELS, scheme)
    voided = run({"ols": LinearRegression(), "moody": Moody(fails=True)}, scheme)
    assert voided.scores_.n_undefined.tolist() == [found.scores_.n_undefined[1]] * 2
    columns = ["baseline_score", "challenger_score", "difference", *INTERVAL]
    assert_allclose(found.results_[columns].iloc[[0]], voided.results_[columns])
    pd.testing.assert_frame_equal(read_json(found.to_json()).results_, found.results_)


@pytest.mark.parametrize("scheme", ["cv", "out of bag"])
def test_both_means_are_over_the_same_resamples(scheme):
    found = run(MODELS, scheme)
    scores = np.array(
        [
            [error(clone(m).fit(X[train], y[train]), X[test], y[test]) for m in MODELS.values()]
            for train, test in found.iter_resamples()
        ]
    )
    both = scores[~np.isnan(scores[:, 1])].mean(axis=0)
    row = found.results_.iloc[0]
    assert_allclose(found.scores_.score, np.nanmean(scores, axis=0))
    assert_allclose([row.baseline_score, row.challenger_score], both[:2])
    assert row.difference == pytest.approx(both[1] - both[0])
    assert row.baseline_score != pytest.approx(found.scores_.score[0], rel=1e-6)


@pytest.mark.parametrize("scheme", ["cv", "out of bag", "given split"])
def test_a_baseline_that_is_constant_in_a_segment_costs_the_others_nothing(scheme):
    events, is_flat = (y > 0).astype(int), np.arange(120) % 2 == 0
    features = np.column_stack([X, np.where(is_flat, 0, X[:, 0])])
    old = LogisticRegression().fit(features, events)
    old.coef_[0] = [0, 0, 1]
    models = {"old": FrozenEstimator(old), "new": LogisticRegression()}
    options = {"scoring": "calibration_slope", "by": is_flat, "n_resamples": 30, **SCHEMES[scheme]}
    found = compare(features, events, models, **options)
    alone = compare(features, events, {"new": LogisticRegression()}, **options)
    new = found.scores_.query("model == 'new'")
    assert np.isnan(found.scores_.score.iloc[-2])
    assert np.isfinite(new.ci_low).all()
    assert_allclose(new[["score", *INTERVAL]].iloc[1:], alone.scores_[["score", *INTERVAL]][1:])
    row = found.results_.iloc[-1]
    assert np.isnan(row.difference)
    assert (row.challenger_score, row.verdict) == (new.score.iloc[-1], "none")
