"""What each fit is given: weights, parameters, seeds and shared steps."""

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_pairboot import PairedBootstrapComparison, PairedBootstrapSelector
from tests.helpers import binary_cohort, compare
from tests.refit.checks import with_estimator_checks
from tests.refit.spies import Spy, SpyRegressor, SpyStep, logged, with_ids

X, y = with_ids()
WEIGHT = 1.0 + np.arange(90)
QUICK = {"refit": True, "n_resamples": 2, "scoring": "accuracy"}


def test_weights_follow_their_rows_into_a_searchs_fits_and_its_scorer():
    seen = []

    def scorer(estimator, X, y, sample_weight=None):
        seen.append(np.array_equal(sample_weight, WEIGHT[X[:, 0].astype(int)]))
        return 0.0

    model = GridSearchCV(make_pipeline(SpyStep(), Spy()), {"spy__c": [1]}, scoring=scorer, cv=2)
    compare(X, y, model, sample_weight=WEIGHT, **QUICK)
    assert seen == [True] * 4
    assert [np.array_equal(fit["weight"], WEIGHT[ids]) for ids, fit in logged("fit")] == [True] * 6


def test_exposure_fits_rates_weighted_by_it():
    totals = y * 3.0
    compare(X, totals, SpyRegressor(), exposure=WEIGHT, **QUICK | {"scoring": "r2"})
    ids, fit = logged("fit")[0]
    np.testing.assert_allclose([fit["y"], fit["weight"]], [(totals / WEIGHT)[ids], WEIGHT[ids]])


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(),
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        GridSearchCV(make_pipeline(KNeighborsClassifier()), {}),
        CalibratedClassifierCV(KNeighborsClassifier()),
        GridSearchCV(make_pipeline(Spy()), {"spy": [Spy(), KNeighborsClassifier()]}),
        StackingClassifier([("a", Spy())], KNeighborsClassifier()),
        PairedBootstrapSelector({"first": Spy(), "second": KNeighborsClassifier()}),
    ],
)
def test_a_model_that_would_ignore_weights_is_refused(model):
    with pytest.raises(TypeError, match=r"KNeighborsClassifier\.fit has no sample_weight"):
        compare(X, y, model, sample_weight=WEIGHT, **QUICK)


def test_params_follow_rows_and_can_name_one_model():
    compare(X, y, {"a": Spy(), "b": Spy()}, params={"b__extra": WEIGHT}, **QUICK)
    (_, first), (ids, second) = logged("fit")[:2]
    assert first["extra"] is None
    np.testing.assert_array_equal(second["extra"], WEIGHT[ids])


def test_routing_gives_each_model_what_it_requests():
    with sklearn.config_context(enable_metadata_routing=True):
        asking = Spy().set_fit_request(extra="age", sample_weight=True)
        models = {"a": make_pipeline(SpyStep(), asking), "b": Spy()}
        compare(X, y, models, params={"age": -WEIGHT}, sample_weight=WEIGHT, **QUICK)
        with pytest.raises(ValueError, match="'height', which no model's fit asks for"):
            compare(X, y, models, params={"height": WEIGHT}, **QUICK)
    (ids, first), (_, second) = logged("fit")[:2]
    np.testing.assert_array_equal([first["extra"], first["weight"]], [-WEIGHT[ids], WEIGHT[ids]])
    assert second["extra"] is None


def test_unseeded_models_get_a_new_seed_in_each_resample_and_stay_unchanged():
    models = {"free": GridSearchCV(Spy(), {}, cv=KFold(2, shuffle=True)), "fixed": Spy(1, 7)}
    before = joblib.hash(models)
    compare(X, y, models, **QUICK | {"n_resamples": 4})
    seeds = [fit["seed"] for _, fit in logged("fit")]
    assert seeds[3::4] == [7] * 4
    assert len(set(seeds[::4]) - {None}) == 4
    assert joblib.hash(models) == before


def test_shared_leading_steps_are_fitted_once_and_change_no_result():
    models = {f"c{c}": make_pipeline(SpyStep(), PCA(c), LogisticRegression()) for c in (1, 2, 3)}
    options = QUICK | {"scoring": "log_loss", "n_resamples": 3}
    together = compare(X, y, models, **options).replicates_
    assert len(logged("step")) == 3
    alone = [compare(X, y, {name: model}, **options).replicates_ for name, model in models.items()]
    np.testing.assert_array_equal(together, np.hstack(alone))


def test_steps_that_overwrite_their_input_do_not_affect_other_models():
    models = {
        "scaled": make_pipeline(PCA(), StandardScaler(copy=False), Ridge(100)),
        "plain": make_pipeline(PCA(), Ridge(100)),
    }
    found = compare(X, y, models, scoring="r2", refit="cv", cv=KFold(3))
    expected = [cross_val_score(model, X, y, cv=KFold(3)) for model in models.values()]
    np.testing.assert_allclose(found.replicates_.T, expected)


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.coo_array, np.ndarray.tolist])
def test_the_container_does_not_matter(container):
    model = GridSearchCV(LogisticRegression(tol=1e-10), {"fit_intercept": [True, False]}, cv=2)
    options = QUICK | {"scoring": "log_loss"}
    found = compare(container(X[:, 1:]), np.array(["a", "b"])[y], model, pos_label="b", **options)
    np.testing.assert_allclose(
        found.replicates_, compare(X[:, 1:], y, model, **options).replicates_
    )
    assert found.n_features_in_ == 2


@pytest.mark.parametrize("refit", ["out-of-bag", "cv", ".632+"])
@pytest.mark.parametrize("wrap", [make_pipeline, lambda m: GridSearchCV(m, {"C": [0.01, 1]}, cv=2)])
def test_a_precomputed_kernel_scores_as_the_features_behind_it(refit, wrap):
    features, options = X[:, 1:], QUICK | {"refit": refit, "scoring": "roc_auc"}
    found = compare(features @ features.T, y, wrap(SVC(kernel="precomputed")), **options)
    expected = compare(features, y, wrap(SVC(kernel="linear")), **options)
    np.testing.assert_allclose(found.replicates_, expected.replicates_)


def test_a_precomputed_kernel_must_be_square():
    with pytest.raises(ValueError, match=r"square array.*got \(90, 3\)"):
        compare(X, y, SVC(kernel="precomputed"), **QUICK)


def test_a_step_that_draws_from_the_global_state_is_repeatable_and_leaves_it_alone():
    model = make_pipeline(SelectKBest(mutual_info_classif, k=1), LogisticRegression())
    tied, runs = np.random.default_rng(0).integers(3, size=(90, 6)).astype(float), []
    for seed in (1, 2):
        np.random.seed(seed)  # noqa: NPY002
        runs.append(compare(tied, y, model, **QUICK | {"scoring": "log_loss"}).replicates_)
        assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
    np.testing.assert_array_equal(*runs)


def test_the_fingerprint_reads_the_values_of_x():
    tables = [X, pd.DataFrame(X), X + np.eye(90, 3)]
    array, frame, changed = (compare(t, y, Spy(), **QUICK)._study.fingerprint for t in tables)
    assert array == frame != changed


@pytest.mark.filterwarnings("ignore")
@with_estimator_checks(
    [
        PairedBootstrapComparison([Ridge(), Ridge(5)], **options)
        for options in (
            {"refit": True, "n_resamples": 10},
            {"refit": "cv", "cv": 2, "n_resamples": 2},
        )
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_bagging_is_not_given_counts_to_draw_from():
    X, y = binary_cohort()
    bagging = BaggingClassifier(n_estimators=1, bootstrap=False, max_samples=0.8, random_state=0)
    cv = [(np.arange(300), np.arange(300, 400))]
    found = compare(np.column_stack([*X.values()]), y, [bagging], refit=True, cv=cv, n_resamples=20)
    assert found.design_["counts_as_weights"] is False
    assert found.scores_.n_undefined.item() == 0
