"""In a refitted comparison no group crosses the cut, wherever ``EarlyStopping`` sits."""

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_pairboot import EarlyStopping, PairedBootstrapSelector
from sklearn_pairboot._boosting import libraries
from tests.boosting.boosters import AMOUNT, BINARY, GROUPS, WEIGHT, X, booster, every_package
from tests.helpers import compare
from tests.leaks.test_refusals import with_sampler
from tests.refit.spies import Spy, logged

WITH_IDS = np.column_stack([np.arange(300), X])
ONE_SPLIT = [(np.flatnonzero(GROUPS < 40), np.flatnonzero(GROUPS >= 40))]
SCHEMES = {
    "cv": {"refit": True, "cv": 2},
    "out of bag": {"refit": "out-of-bag"},
    ".632+": {"refit": ".632+"},
    "one split": {"refit": True, "cv": ONE_SPLIT},
}


def piped(model):
    return make_pipeline(FunctionTransformer(), model)


PLACES = {
    "alone": lambda model: model,
    "pipeline": piped,
    "search": lambda m: GridSearchCV(piped(m), {"earlystopping__model__max_depth": [1, 2]}, cv=2),
    "candidate": lambda m: GridSearchCV(Pipeline([("m", Spy())]), {"m": [m]}, cv=2),
    "filled in": lambda m: GridSearchCV(EarlyStopping(None), {"model": [m.model]}, cv=2),
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
    "stack": lambda model: StackingClassifier([("m", model)], cv=2),
    "bag": lambda model: BaggingClassifier(model, n_estimators=2),
    "one against the rest": OneVsRestClassifier,
}


@pytest.fixture
def cuts(monkeypatch):
    """The ids of the training and validation rows that each booster was given."""
    seen = []
    for library in (libraries.LightGBM, libraries.XGBoost, libraries.CatBoost):

        def fit(self, train, held, classes, original=library.fit):
            seen.append([side.X[:, 0].astype(int) for side in (train, held)])
            return original(self, train, held, classes)

        monkeypatch.setattr(library, "fit", fit)
    return seen


def n_crossing(cuts, groups=GROUPS):
    assert cuts
    return sum(np.intersect1d(groups[train], groups[held]).size for train, held in cuts)


def refitted(model, **options):
    options = {"scoring": "accuracy", "refit": True, "n_resamples": 2} | options
    found = compare(WITH_IDS, BINARY, model, **options)
    assert np.isfinite(found.replicates_).all()
    return found


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_no_group_crosses_the_cut(place, scheme, cuts):
    model = PLACES[place](EarlyStopping(booster("lightgbm", rounds=2)))
    refitted(model, groups=GROUPS, **SCHEMES[scheme])
    assert n_crossing(cuts) == 0


def test_without_groups_rows_are_cut(cuts):
    refitted(EarlyStopping(booster("lightgbm", rounds=2)))
    assert n_crossing(cuts) > 0


@every_package
@pytest.mark.parametrize("is_routed", [False, True])
def test_weights_and_groups_reach_it_in_a_search(package, is_routed, cuts):
    with sklearn.config_context(enable_metadata_routing=is_routed):
        model = EarlyStopping(booster(package, rounds=2))
        if is_routed:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        refitted(PLACES["search"](model), groups=GROUPS, sample_weight=WEIGHT)
    assert n_crossing(cuts) == 0


def test_groups_of_its_own_are_kept_whole_too(cuts):
    model = EarlyStopping(booster("lightgbm", rounds=2))
    for own in (GROUPS // 2, np.arange(300)):
        cuts.clear()
        refitted(model, groups=GROUPS, params={"groups": own})
        assert n_crossing(cuts) == n_crossing(cuts, own) == 0


@every_package
def test_a_replicate_is_the_score_of_a_fit_with_its_groups(package):
    model, folds = EarlyStopping(booster(package, "Regressor", 30)), GroupKFold(3)
    design = {"groups": GROUPS, "sample_weight": WEIGHT}
    found = compare(X, AMOUNT, model, scoring="r2", refit=True, cv=folds, **design)
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        expected = cross_val_score(model, X, AMOUNT, cv=folds, params=design)
    np.testing.assert_allclose(found.replicates_[:, 0], expected, rtol=1e-5)


@every_package
def test_it_does_not_learn_groups_of_noise(package):
    copies, y = X[GROUPS], np.random.default_rng(1).normal(size=60)[GROUPS]
    model = EarlyStopping(booster(package, "Regressor", 60), 0.3)
    read = {"rounds": lambda fitted, X, y: fitted.n_iter_}
    found = compare(copies, y, model, scoring=read, refit=True, n_resamples=5, groups=GROUPS)
    assert np.median(found.replicates_) < 20
    assert clone(model).fit(copies, y).n_iter_ > 50


def test_workers_and_memory_give_the_same_result(tmp_path):
    model = EarlyStopping(booster("catboost", rounds=5, class_weights=[1, 2]))
    options = {"groups": GROUPS, "scoring": "log_loss", "n_resamples": 4}
    expected = refitted(model, **options).replicates_
    for more in ({"n_jobs": 2, "memory": tmp_path}, {"memory": tmp_path}):
        np.testing.assert_array_equal(refitted(model, **options, **more).replicates_, expected)


@pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")
def test_a_selector_hands_over_a_plain_estimator(cuts):
    model = EarlyStopping(booster("xgboost", rounds=2))
    selector = PairedBootstrapSelector([model], cv=2, n_resamples=2, random_state=0)
    assert type(selector.fit(WITH_IDS, BINARY, groups=GROUPS).best_estimator_) is EarlyStopping
    assert n_crossing(cuts) == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: piped(EarlyStopping(Ridge())), "but model is a Ridge"),
        (lambda: EarlyStopping(booster("lightgbm"), 10), "validation_fraction must be"),
        (lambda: with_sampler([], [EarlyStopping(booster("lightgbm"))]), "in place of a sampler"),
    ],
)
def test_it_is_refused_before_any_fit(make, message):
    n_fits = len(logged("fit"))
    with pytest.raises((TypeError, ValueError), match=message):
        refitted({"first": Spy(), "second": make()}, groups=GROUPS)
    assert len(logged("fit")) == n_fits


@pytest.mark.parametrize("package", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("place", ["alone", "pipeline"])
def test_a_booster_with_nothing_to_stop_on_is_pointed_to_the_wrapper(package, place):
    models = {"spy": Spy(), "bare": PLACES[place](booster(package, early_stopping_rounds=3))}
    with pytest.raises(ValueError, match=r"'bare' has early_stopping_rounds=3.*EarlyStopping"):
        compare(WITH_IDS, BINARY, models, scoring="accuracy", refit=True)
