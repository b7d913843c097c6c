"""The selector as an estimator."""

import pickle

import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier

from sklearn_pairboot import PairedBootstrapSelector
from tests.refit.checks import with_estimator_checks
from tests.refit.spies import LOG, Spy, logged, with_ids

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(150, 3))
y = X.sum(axis=1) + rng.normal(size=150)
MODELS = {"flat": Ridge(1e4), "near": Ridge(20), "best": Ridge(1)}
OPTIONS = {"scoring": "mean_squared_error", "n_resamples": 20, "random_state": 0}


@pytest.mark.parametrize(
    ("margin", "chosen"), [(None, "near"), (1e-4, "best"), (0.5, "near"), (50, "flat")]
)
def test_the_first_model_that_is_good_enough_is_chosen(margin, chosen):
    selector = PairedBootstrapSelector(MODELS, margin=margin, **OPTIONS).fit(X, y)
    assert selector.comparison_.winner_score().model == "best"
    assert selector.best_name_ == chosen
    np.testing.assert_allclose(
        selector.predict(X), Ridge(MODELS[chosen].alpha).fit(X, y).predict(X)
    )
    assert not hasattr(MODELS[chosen], "coef_")


def test_it_works_in_a_pipeline_under_cross_validate_with_routed_groups():
    groups = np.arange(150) // 5
    with sklearn.config_context(enable_metadata_routing=True):
        selector = PairedBootstrapSelector(MODELS, **OPTIONS).set_fit_request(groups=True)
        found = cross_validate(
            make_pipeline(StandardScaler(), selector), X, y, cv=GroupKFold(2),
            params={"groups": groups}, return_estimator=True,
        )  # fmt: skip
    assert (found["test_score"] > 0.5).all()
    assert found["estimator"][0][-1].comparison_.support_.units.item() == 15


def test_the_last_fit_keeps_groups_whole_and_returns_a_plain_estimator():
    X, y = with_ids()
    groups = np.arange(90) % 30
    LOG.clear()
    selector = PairedBootstrapSelector(GridSearchCV(Spy(), {}, cv=3), n_resamples=2)
    best = selector.fit(X, y, groups=groups).best_estimator_
    assert len(logged("predict")) == 2 * 4 + 3
    assert not any(np.intersect1d(groups[a], groups[b]).size for a, b in logged("predict"))
    assert (type(best), best.cv) == (GridSearchCV, 3)


def test_no_guard_stays_in_the_fitted_parts_of_the_chosen_model():
    model = GridSearchCV(make_pipeline(GridSearchCV(Ridge(), {}, cv=2)), {}, cv=2)
    selector = PairedBootstrapSelector(model, n_resamples=2).fit(X, y, groups=np.arange(150) // 5)
    assert b"sklearn_pairboot" not in pickle.dumps(selector.best_estimator_)


def test_cross_validate_cuts_a_precomputed_kernel_for_it():
    found, expected = (
        cross_validate(PairedBootstrapSelector(SVR(kernel=kernel), n_resamples=2), data, y, cv=2)
        for kernel, data in [("precomputed", X @ X.T), ("linear", X)]
    )
    np.testing.assert_allclose(found["test_score"], expected["test_score"], atol=1e-3)


@pytest.mark.parametrize("scoring", [["r2", "max_error"], "observed_expected"])
def test_it_takes_one_metric_with_a_direction(scoring):
    with pytest.raises(ValueError, match="one metric that has a better direction"):
        PairedBootstrapSelector(MODELS, scoring=scoring).fit(X, y)


@pytest.mark.filterwarnings("ignore")
@with_estimator_checks(
    [
        PairedBootstrapSelector(models, cv=2, n_resamples=2)
        for models in ([LogisticRegression(), DecisionTreeClassifier()], [Ridge(), Ridge(9)])
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)
