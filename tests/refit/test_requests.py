"""With metadata routing on, each model and scorer gets what it has asked for, and no more."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, log_loss, make_scorer, mean_absolute_error
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.helpers import compare

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 2))
y = (X[:, 0] + rng.normal(size=200) > 0.5).astype(int)
WEIGHT, OTHER, CV = np.where(y, 6.0, 1.0), rng.uniform(1, 9, 200), KFold(4)


@pytest.fixture(autouse=True)
def _routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def logit(request):
    return LogisticRegression().set_fit_request(sample_weight=request)


def by_hand(training, testing):
    scores = []
    for train, test in CV.split(X):
        model = LogisticRegression().fit(X[train], y[train], sample_weight=training[train])
        scores.append(-log_loss(y[test], model.predict_proba(X[test]), sample_weight=testing[test]))
    return np.mean(scores)


@pytest.mark.parametrize("in_params", [True, False])
@pytest.mark.parametrize("asked", [True, False, "other"])
def test_weights_go_where_they_are_requested(asked, in_params):
    unscaled = StandardScaler(with_mean=False, with_std=False).set_fit_request(sample_weight=False)
    models = {
        "plain": logit(False),
        "piped": make_pipeline(unscaled, logit(False)),
        "weighted": logit(True),
        "aliased": logit("other"),
    }
    given = {"params": {"other": OTHER}}
    (given["params"] if in_params else given)["sample_weight"] = WEIGHT
    scorer = get_scorer("neg_log_loss").set_score_request(sample_weight=asked)
    found = compare(X, y, models, scoring=scorer, refit="cv", cv=CV, **given)
    of = {True: WEIGHT, False: np.ones(200), "other": OTHER}
    expected = [by_hand(of[request], of[asked]) for request in (False, False, True, "other")]
    assert_allclose(found.scores_.score, expected, rtol=1e-6)


def cost(y, predicted, amount):
    return -np.mean(amount * (y != predicted))


def test_params_that_only_a_scorer_requests():
    scorer, params = make_scorer(cost).set_score_request(amount=True), {"amount": OTHER}
    model = LogisticRegression().fit(X, y)
    found = compare(X, y, model, scoring=scorer, refit="cv", cv=CV, params=params)
    expected = cross_val_score(model, X, y, cv=CV, scoring=scorer, params=params).mean()
    assert found.scores_.score.item() == pytest.approx(expected)
    frozen = compare(X, y, model, scoring=scorer, params=params, n_resamples=100)
    rows = next(frozen.iter_resamples())
    assert frozen.replicates_[0] == pytest.approx(
        cost(y[rows], model.predict(X[rows]), OTHER[rows])
    )
    with pytest.raises(ValueError, match="params is for refitting"):
        compare(X, y, model, scoring=scorer, params=params | {"spare": OTHER})


def test_frozen_scorers_with_other_weights_count_the_rows_that_have_no_sample_weight():
    scoring = {
        str(asked): get_scorer("neg_mean_absolute_error").set_score_request(sample_weight=asked)
        for asked in (True, False, "other")
    }
    options = {"sample_weight": y, "params": {"other": OTHER}, "by": X[:, 1] > 0}
    found = compare({"a": X[:, 1]}, X[:, 0], scoring=scoring, n_resamples=100, **options)
    expected = [
        -mean_absolute_error(X[rows, 0], X[rows, 1], sample_weight=weight[rows])
        for rows in (slice(None), X[:, 1] <= 0, X[:, 1] > 0)
        for weight in (y, np.ones(200), OTHER)
    ]
    assert_allclose(found.scores_.score, expected)


def test_a_plain_model_needs_no_request_for_the_comparisons_own_weights():
    options = {"scoring": "neg_log_loss", "refit": "cv", "cv": CV, "sample_weight": WEIGHT}
    found = compare(X, y, LogisticRegression(), **options)
    assert found.scores_.score.item() == pytest.approx(by_hand(WEIGHT, WEIGHT))
