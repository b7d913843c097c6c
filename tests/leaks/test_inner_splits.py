"""No group is on both sides of any split."""

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    StackingClassifier,
    StackingRegressor,
)
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    KFold,
    RandomizedSearchCV,
    TimeSeriesSplit,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import TargetEncoder

from sklearn_pairboot import PairedBootstrapSelector
from tests.helpers import compare
from tests.refit.spies import Spy, SpyRegressor, SpyStep, logged, with_ids

SHUFFLED = KFold(3, shuffle=True)


def search(estimator, grid=None, cv=SHUFFLED):
    return GridSearchCV(estimator, grid or {"c": [1]}, cv=cv, error_score="raise")


def halving(estimator, grid):
    return HalvingGridSearchCV(
        estimator, grid, cv=SHUFFLED, min_resources=50, return_train_score=False
    )


def calibrated(estimator, **options):
    return CalibratedClassifierCV(estimator, cv=SHUFFLED, **options)


class OwnLoop(Spy):
    def __init__(self, cv):
        self.cv, self.c, self.random_state = cv, 1, 0

    def fit(self, X, y):
        for train, test in self.cv.split(X, y):
            Spy().fit(X[train], y[train]).predict(X[test])
        return super().fit(X, y)


MODELS = {
    "a loop of its own": OwnLoop(SHUFFLED),
    "grid": search(Spy(), cv=None),
    "randomized": RandomizedSearchCV(Spy(), {"c": [1, 2]}, n_iter=1, cv=SHUFFLED),
    "halving": halving(Spy(), {"c": [1, 2]}),
    "inside halving": halving(make_pipeline(SpyStep(), calibrated(Spy())), {"memory": [None] * 2}),
    "calibrated": calibrated(Spy(), ensemble=False),
    "threshold": TunedThresholdClassifierCV(Spy(), cv=0.3, thresholds=3),
    "rfe": make_pipeline(RFECV(Spy(), cv=SHUFFLED, min_features_to_select=2), Spy()),
    "stacking": StackingClassifier([("a", calibrated(Spy()))], cv=2),
    "deep": make_pipeline(SpyStep(), make_pipeline(SpyStep(), search(Spy()))),
    "one inside another": search(
        make_pipeline(SpyStep(), calibrated(Spy())), {"spystep__random_state": [0]}, cv=3
    ),
    "three deep": search(calibrated(search(Spy(), cv=2)), {"method": ["sigmoid"]}, cv=2),
    "inside a grid": search(Pipeline([("m", Spy())]), {"m": [calibrated(Spy())]}),
    "cv set by a grid": search(calibrated(Spy()), {"cv": [KFold(2, shuffle=True, random_state=0)]}),
    "one against the rest": OneVsRestClassifier(search(Spy())),
    "selector": PairedBootstrapSelector([calibrated(Spy())], cv=2, n_resamples=3),
    "group splitter": search(Spy(), cv=GroupKFold(3)),
}


def assert_apart(unit):
    pairs = logged("predict")
    assert len(pairs) > 2, "inner splits must have been seen"
    assert not any(np.intersect1d(unit[train], unit[test]).size for train, test in pairs)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("refit", ["out-of-bag", "cv"])
def test_inner_splits_keep_units_whole(name, refit):
    X, y = with_ids(is_sorted=True)
    unit = np.arange(len(y)) % 30
    found = compare(
        X, y, MODELS[name], scoring="accuracy", refit=refit, n_resamples=2,
        groups=unit,
    )  # fmt: skip
    assert not np.isnan(found.replicates_).any()
    assert_apart(unit)


def test_the_spy_sees_the_leak_of_a_plain_fit():
    X, y = with_ids()
    search(Spy(), cv=3).fit(X, y)
    with pytest.raises(AssertionError, match="assert not True"):
        assert_apart(np.arange(len(y)) % 30)


def test_rows_are_traced_through_a_transformed_target():
    X, _ = with_ids()
    groups = np.arange(len(X)) % 30
    inner = TransformedTargetRegressor(search(SpyRegressor()), func=np.log, inverse_func=np.exp)
    model = search(inner, {"check_inverse": [False]})
    found = compare(
        X, np.exp(X[:, 1]), model, scoring="r2", refit="cv", n_resamples=2, groups=groups
    )
    assert not np.isnan(found.replicates_).any()
    assert_apart(groups)


def test_routed_groups_reach_a_group_splitter():
    X, y = with_ids()
    groups = np.arange(len(y)) % 30
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(SpyStep(), search(Spy(), cv=GroupKFold(3)))
        found = compare(X, y, model, refit="out-of-bag", n_resamples=2, groups=groups)
    assert not np.isnan(found.replicates_).any()
    assert_apart(groups)


@pytest.mark.parametrize("groups", [None, np.arange(90) // 3, (np.arange(90) + [0, 4] * 45) // 6])
def test_a_time_ordered_inner_cv_stays_ordered(groups):
    X, y = with_ids()
    model = search(Spy(), cv=TimeSeriesSplit(3))
    split = [(np.arange(60), np.arange(72, 90))]
    compare(X, y, model, refit=True, cv=split, n_resamples=3, groups=groups)
    assert len(logged("predict")) == 4 * 4
    assert all(train.max() < test.min() for train, test in logged("predict"))


def test_time_order_holds_inside_a_search_whose_folds_look_alike():
    X, _ = with_ids()
    inner = search(Spy(), cv=TimeSeriesSplit(2))
    model = search(inner, {"refit": [True]}, cv=KFold(3)).set_params(scoring=lambda *_: 0)
    split = [(np.arange(72), np.arange(72, 90))]
    y, groups = np.arange(90) % 2, np.arange(90) // 2
    found = compare(
        X, y, model, scoring="accuracy", refit=True, cv=split, n_resamples=2, groups=groups
    )
    assert not np.isnan(found.replicates_).any()
    assert all(train.max() < test.min() for train, test in logged("predict"))
    assert_apart(groups)


def test_a_search_over_neighbours_scores_noise_as_noise():
    rng = np.random.default_rng(0)
    groups = np.arange(300) // 3
    X, y = rng.normal(size=(100, 5))[groups], groups % 2
    model = search(KNeighborsClassifier(), {"n_neighbors": [1]})
    inner = {"inner": lambda fitted, X, y: fitted.best_score_}
    found = compare(X, y, model, scoring=inner, refit=True, n_resamples=6, groups=groups)
    assert found.scores_.score.item() == pytest.approx(0.5, abs=0.06)
    train, _ = next(found.iter_resamples())
    plain = clone(model).set_params(cv=KFold(3, shuffle=True, random_state=0))
    assert plain.fit(X[train], y[train]).best_score_ > 0.7


def test_forward_selection_is_guarded():
    X, y = with_ids()
    selector = SequentialFeatureSelector(Spy(), n_features_to_select=1, cv=SHUFFLED)
    model, groups = make_pipeline(selector, Spy()), np.arange(len(y)) % 30
    compare(X[:, [0, 0]], y, model, refit=True, n_resamples=2, groups=groups)
    assert_apart(groups)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_target_encoding_of_noise_learns_nothing(n_classes):
    rng = np.random.default_rng(0)
    groups = np.arange(400) // 2
    X, y = groups[:, None], rng.integers(n_classes, size=200)[groups]
    model = make_pipeline(TargetEncoder(), LogisticRegression())
    slope = {"slope": lambda fitted, X, y: np.abs(fitted[-1].coef_).max()}
    found = compare(X, y, model, scoring=slope, refit=True, n_resamples=3, groups=groups)
    train, _ = next(found.iter_resamples())
    assert np.abs(clone(model).fit(X[train], y[train])[-1].coef_).max() > 2.5
    assert found.scores_.score.item() < 0.7


def test_guarded_target_encoding_equals_scikit_learns_on_the_same_folds():
    if tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9):
        pytest.skip("TargetEncoder takes a splitter from scikit-learn 1.9")
    rng = np.random.default_rng(0)
    X, y = rng.integers(25, size=(120, 2)), rng.integers(3, size=120)
    model = make_pipeline(TargetEncoder(cv=KFold(4)), LogisticRegression())
    found = compare(X, y, model, scoring="neg_log_loss", refit="cv", cv=KFold(3))
    plain = sklearn.model_selection.cross_val_score(
        model, X, y, scoring="neg_log_loss", cv=KFold(3)
    )
    np.testing.assert_allclose(found.replicates_[:, 0], plain)


@pytest.mark.parametrize(
    ("model", "attribute", "is_overfitted"),
    [
        (RidgeCV([1e-3, 1e5]), "alpha_", lambda alpha: alpha < 1),
        (
            HistGradientBoostingRegressor(early_stopping=True, max_iter=40, n_iter_no_change=3),
            "n_iter_",
            lambda rounds: rounds > 25,
        ),
    ],
)
def test_hidden_splits_do_not_learn_groups_of_noise(model, attribute, is_overfitted):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    X, y = rng.normal(size=(60, 40))[groups], rng.normal(size=60)[groups]
    read = {attribute: lambda fitted, X, y: getattr(fitted, attribute)}
    found = compare(X, y, model, scoring=read, refit="cv", n_resamples=3, groups=groups)
    assert not is_overfitted(found.replicates_).any()
    assert is_overfitted(getattr(clone(model).fit(X, y), attribute))


def test_inner_splits_of_fixed_rows_are_refused():
    X, y = with_ids()
    with pytest.raises(ValueError, match="cv lists fixed rows"):
        compare(X, y, search(Spy(), cv=list(KFold(2).split(X))), refit=True)


class ByParity:
    """Reads groups without requesting them."""

    def get_n_splits(self, X=None, y=None, groups=None):
        return 2

    def split(self, X, y=None, groups=None):
        for side in (0, 1):
            yield np.flatnonzero(groups % 2 == side), np.flatnonzero(groups % 2 != side)


def test_the_users_own_splitter_gets_its_groups():
    X, y = with_ids()
    sites = np.arange(90) // 9
    model = search(Spy(), cv=ByParity())
    compare(
        X, y, model, refit=True, n_resamples=2, groups=np.arange(90) // 3, params={"groups": sites}
    )
    for train, test in logged("predict")[:2]:
        assert set(sites[train] % 2).isdisjoint(sites[test] % 2)


def test_the_default_final_ridge_of_a_stack_is_guarded():
    X, y = with_ids()
    read = {"alpha": lambda fitted, X, y: fitted.final_estimator_.alpha_, "r2": "r2"}
    default, explicit = (
        compare(
            X, y, StackingRegressor([("a", SpyRegressor(20))], final, cv=2),
            scoring=read, refit=True, n_resamples=8, groups=np.arange(90) % 30,
        ).replicates_
        for final in (None, RidgeCV())
    )  # fmt: skip
    np.testing.assert_array_equal(default, explicit)


@pytest.mark.parametrize(("cv", "n_test"), [(None, 10), (3, 3)])
def test_a_selector_inside_keeps_its_repeated_folds(cv, n_test):
    X, y = with_ids()
    read = {
        "folds": lambda fitted, X, y: len(fitted.comparison_.replicates_),
        "tested": lambda fitted, X, y: sum(
            test.size for _, test in list(fitted.comparison_.iter_resamples())[:n_test]
        ),
    }
    model = PairedBootstrapSelector([Spy()], cv=cv, n_resamples=12)
    found = compare(X, y, model, scoring=read, refit=True, n_resamples=2, groups=np.arange(90) // 3)
    assert found.replicates_.tolist() == [[12, 81]] * 2


def test_target_encoding_inside_a_selector_learns_nothing_of_noise():
    groups = np.arange(400) // 2
    X, y = groups[:, None], np.random.default_rng(0).integers(2, size=200)[groups]
    encoded = make_pipeline(TargetEncoder(), LogisticRegression())
    model = PairedBootstrapSelector([encoded], cv=2, n_resamples=2)
    slope = {"slope": lambda fitted, X, y: np.abs(fitted.best_estimator_[-1].coef_).max()}
    found = compare(X, y, model, scoring=slope, refit=True, n_resamples=2, groups=groups)
    assert found.scores_.score.item() < 0.7


def test_an_estimator_that_needs_a_number_of_folds_is_told_why_it_got_a_list():
    class NeedsNumber(OwnLoop):
        def fit(self, X, y):
            KFold(self.cv)

    with pytest.raises(ValueError, match="NeedsNumber was given its cv as a list of splits"):
        compare(*with_ids(), NeedsNumber(3), refit=True, n_resamples=2, groups=np.arange(90) // 3)
