"""No fit sees a row twice, and the answer says what each fit saw."""

import json

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from sklearn_pairboot import read_json
from tests.helpers import compare
from tests.refit.spies import Spy, SpyStep, logged, with_ids
from tests.result.test_stored import DATA

X, y = with_ids()
AMOUNT = X[:, 1] + np.random.default_rng(1).normal(size=90)
WEIGHT = 1.0 + np.arange(90) % 4
BOOTSTRAPS = {
    "out of bag": {"refit": "out-of-bag", "n_resamples": 3},
    ".632+": {"refit": ".632+", "n_resamples": 3},
    "given split": {
        "refit": True,
        "cv": [(np.arange(60)[::-1], np.arange(60, 90))],
        "n_resamples": 3,
    },
    "given resamples": {
        "refit": "out-of-bag",
        "resampling": [[0, 0, 0, *range(20)], [*range(9, 28)] * 2],
    },
}


@pytest.mark.parametrize("scheme", BOOTSTRAPS)
@pytest.mark.parametrize("groups", [None, np.arange(90) // 3])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_drawn_row_comes_once_and_all_models_or_none_get_its_count(
    scheme, groups, is_weighted
):
    models = {"a": Spy(), "b": Spy(2) if is_weighted else make_pipeline(SpyStep(), Spy())}
    found = compare(X, y, models, groups=groups, **BOOTSTRAPS[scheme])
    is_weighted &= scheme.startswith("given")
    assert all(np.unique(ids).size == ids.size for ids, _ in logged("fit"))
    assert found.design_["counts_as_weights"] is is_weighted
    assert ("with its count as a weight" in found.design_["interval"]) is is_weighted
    listed = [train for train, _ in found.iter_resamples() for _ in models]
    fits = logged("fit")[2 * (scheme == "given split") :][: len(listed)]
    for (ids, given), train in zip(fits, listed, strict=True):
        if is_weighted:
            assert given["weight"].max() > 1
            assert_array_equal(np.repeat(ids, given["weight"].astype(int)), train)
        else:
            assert given["weight"] is None
            assert_array_equal(ids, train)


@pytest.mark.parametrize("scheme", ["out of bag", "given split", "given resamples"])
@pytest.mark.parametrize(
    "model", [DecisionTreeRegressor(min_samples_leaf=5, random_state=0), KNeighborsRegressor()]
)
def test_the_manuals_recipe_gives_each_replicate(scheme, model):
    found = compare(X, AMOUNT, model, scoring="r2", **BOOTSTRAPS[scheme])
    for (train, test), replicate in zip(found.iter_resamples(), found.replicates_, strict=True):
        counts = pd.Series(train).value_counts(sort=False)
        weights = {"sample_weight": counts.to_numpy()} if found.design_["counts_as_weights"] else {}
        fitted = clone(model).fit(X[counts.index], AMOUNT[counts.index], **weights)
        assert replicate.item() == pytest.approx(fitted.score(X[test], AMOUNT[test]))


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"sample_weight": WEIGHT},
        {"params": {"standardscaler__sample_weight": WEIGHT, "ridge__sample_weight": list(WEIGHT)}},
    ],
)
def test_counts_reach_every_step_and_multiply_the_users_weights(given):
    models = {
        k: make_pipeline(StandardScaler(), Ridge(alpha)) for k, alpha in [("a", 9), ("b", 99)]
    }
    slope = {"slope": lambda fitted, X, y, sample_weight=None: fitted[-1].coef_[1]}
    found = compare(X, AMOUNT, models, scoring=slope, **BOOTSTRAPS["given resamples"], **given)
    for (train, _), replicate in zip(found.iter_resamples(), found.replicates_, strict=True):
        weight = WEIGHT[train] if given else None
        weights = dict.fromkeys(["standardscaler__sample_weight", "ridge__sample_weight"], weight)
        on_copies = [clone(m).fit(X[train], AMOUNT[train], **weights) for m in models.values()]
        assert_allclose(replicate, [fitted[-1].coef_[1] for fitted in on_copies])


@pytest.mark.parametrize(
    ("model", "plain", "routed"),
    [
        (Ridge(), True, True),
        (FrozenEstimator(KNeighborsRegressor().fit(X, AMOUNT)), True, True),
        (make_pipeline("passthrough", make_pipeline(StandardScaler(), Ridge())), True, False),
        (RidgeCV(), True, False),
        (RidgeCV(scoring="neg_max_error"), False, False),
        (RidgeClassifier(class_weight="balanced"), False, False),
        (make_pipeline(PCA(2), Ridge()), False, False),
        (GridSearchCV(Ridge(), {}, cv=2), False, False),
        (VotingRegressor([("a", Ridge()), ("b", KNeighborsRegressor())]), False, False),
        (BaggingRegressor(KNeighborsRegressor(), n_estimators=2), False, False),
    ],
)
def test_counts_are_given_only_where_they_stand_for_copies(model, plain, routed):
    for is_routed, expected in [(False, plain), (True, routed)]:
        with sklearn.config_context(enable_metadata_routing=is_routed):
            found = compare(X, y, model, scoring="r2", **BOOTSTRAPS["given split"])
        assert found.design_["counts_as_weights"] is expected
        assert not np.isnan(found.replicates_).any()


def test_a_subsample_gives_the_training_variance_of_a_bootstrap():
    class Unweighted(DummyRegressor):
        def fit(self, X, y):
            return super().fit(X, y)

    mean = {"mean": lambda fitted, X, y: fitted.constant_.item()}
    options = BOOTSTRAPS["given split"] | {"scoring": mean, "n_resamples": 400}
    for model in (DummyRegressor(), Unweighted()):
        found = compare(X, AMOUNT, model, **options).variance_.training_variance.item()
        assert found == pytest.approx(AMOUNT[:60].var() / 60, rel=0.15)


@pytest.mark.parametrize("cv", [None, 3, KFold(4), TimeSeriesSplit(3)])
def test_refit_true_is_cross_validation(cv):
    models = [Ridge(), KNeighborsRegressor()]
    true, named = (compare(X, AMOUNT, models, refit=r, cv=cv, n_resamples=12) for r in (True, "cv"))
    assert true.design_["resampling"] == "cross-validation"
    assert true.to_json(replicates=True) == named.to_json(replicates=True)


@pytest.mark.parametrize(
    ("options", "share", "said"),
    [
        ({"refit": True}, 0.9, "90.0% of the rows"),
        ({"refit": True, "cv": 3, "groups": np.arange(90) % 6}, 2 / 3, "66.7% of the groups"),
        ({"refit": True, "cv": TimeSeriesSplit(2)}, 0.5, "50.0% of the rows"),
        (BOOTSTRAPS["given split"], 2 / 3, "66.7% of the rows"),
        (BOOTSTRAPS["given resamples"] | {"n_resamples": None}, 39 / 180, "21.7% of the rows"),
    ],
)
def test_the_answer_says_what_share_of_the_units_a_fit_saw(options, share, said):
    found = compare(X, y, Spy(), **{"n_resamples": 10} | options)
    assert found.design_["training_share"] == pytest.approx(share)
    assert read_json(found.to_json()).design.training_share == pytest.approx(share)
    assert said in json.loads(found.to_json())["answer"][0]
    assert said in " ".join(found.summary().split())


@pytest.mark.parametrize("refit", ["out-of-bag", ".632+"])
def test_a_bootstrap_fit_sees_the_units_that_were_drawn(refit):
    found = compare(X, y, Spy(), refit=refit, n_resamples=20)
    seen = np.mean([ids.size for ids, _ in logged("fit")[:20]]) / 90
    assert found.design_["training_share"] == pytest.approx(seen)
    assert seen == pytest.approx(0.632, abs=0.03)


def test_memory_tells_resamples_apart_by_their_counts(tmp_path):
    first, rows = [*range(40)], [*range(30, 70)]
    options = {"refit": "out-of-bag", "scoring": "r2"}
    compare(X, AMOUNT, LinearRegression(), resampling=[first, rows], memory=tmp_path, **options)
    options["resampling"] = [first, rows + [30] * 9]
    resumed = compare(X, AMOUNT, LinearRegression(), memory=tmp_path, **options)
    fresh = compare(X, AMOUNT, LinearRegression(), **options)
    assert_array_equal(resumed.replicates_, fresh.replicates_)


def test_a_first_report_is_described_as_what_it_was():
    for name, said in {
        "out_of_bag": "refit=True, which is now refit='out-of-bag'; fitted",
        "given_split": "refit=True; fitted",
    }.items():
        result = read_json(DATA / f"{name}.json")
        text = " ".join(result.summary(full=True).split())
        assert said in text
        assert not any(words in text for words in ("cross-validation", "a fit saw", "row once"))
        assert result.design.training_share is None
