"""A malformed metric is refused before any fit, and no sound one is."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from sklearn_pairboot import make_metric, per_group
from tests.helpers import compare

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
AMOUNT = X[:, 0] + RNG.normal(size=60)
LABEL = np.where(AMOUNT > 0, "bad", "good")
OPTIONS = {"refit": True, "cv": 5, "n_resamples": 5, "groups": np.arange(60) // 2}


def unfittable(kind):
    class Unfittable(kind):
        def fit(self, X, y):
            pytest.fail("A model was fitted.")

    return {"a": Unfittable(), "b": Unfittable()}


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (make_metric(lambda y, p: np.mean(abs(y - p)), direction="lower"), "returned one value"),
        (make_metric(lambda y, p: (y, p), direction="lower"), "returns 2 values a row"),
        (make_metric(lambda y, p: (y, p, y), np.divide, direction="lower"), "must take 3 arg"),
        (per_group(lambda y, p: y - p, direction="lower"), "one number for a group"),
    ],
)
def test_a_malformed_metric_of_amounts_costs_no_fit(metric, message):
    with pytest.raises(ValueError, match=message):
        compare(X, AMOUNT, unfittable(Ridge), scoring=metric, **OPTIONS)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_a_malformed_metric_of_classes_costs_no_fit(method):
    metric = make_metric(lambda y, p: np.mean(y == p), direction="higher", response_method=method)
    with pytest.raises(ValueError, match="returned one value"):
        compare(
            X, LABEL, unfittable(LogisticRegression), scoring=metric, pos_label="bad", **OPTIONS
        )


class Limits(RegressorMixin, BaseEstimator):
    def __init__(self, reach=1.0):
        self.reach = reach

    def fit(self, X, y):
        self.line_ = LinearRegression().fit(X, y)
        return self

    def predict(self, X):
        return self.line_.predict(X)[:, None] + [-self.reach, self.reach]


def test_a_metric_of_several_predictions_a_row_is_not_taken_for_malformed():
    width = make_metric(lambda y, p: np.ptp(p.T, axis=0), direction="lower")
    found = compare(X, AMOUNT, {"a": Limits(1), "b": Limits(2)}, scoring=width, **OPTIONS)
    assert found.results_.difference[0] == pytest.approx(2)
