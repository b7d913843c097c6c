"""A split that groups would cross is refused with its remedy, and a harmless one is not."""

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Perceptron, RANSACRegressor, RidgeCV, SGDClassifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.svm import SVC, NuSVC

from sklearn_pairboot import PairedBootstrapSelector
from tests.helpers import compare
from tests.leaks.test_inner_splits import assert_apart, search
from tests.refit.spies import Spy, logged, with_ids
from tests.refit.test_zoo import catboost, lightgbm, outside, xgboost

X, y = with_ids()
GROUPS = np.arange(90) // 3
QUICK = {"scoring": "accuracy", "refit": True, "n_resamples": 2}


def boosted(stops=1):
    return GradientBoostingClassifier(n_estimators=2, n_iter_no_change=stops)


def histogram(**options):
    return HistGradientBoostingClassifier(max_iter=2, **options)


def with_sampler(before, after, kind="under_sampling.RandomUnderSampler"):
    steps = make_pipeline(*before, outside(f"imblearn.{kind}"), *after).steps
    return outside("imblearn.pipeline.Pipeline", steps=steps)


STOPS, CALIBRATES, BEHIND = "GridSearchCV", "CalibratedClassifierCV", "Let the split come first"
WRAPS = "wrap it in sklearn_pairboot.EarlyStopping"
REFUSED = {
    "boosting": (boosted, f"n_iter_no_change.*{STOPS}"),
    "network": (lambda: MLPClassifier(3, early_stopping=True, max_iter=2), STOPS),
    "sgd": (lambda: SGDClassifier(early_stopping=True), STOPS),
    "perceptron": (lambda: Perceptron(early_stopping=True), STOPS),
    "svc": (lambda: SVC(probability=True), CALIBRATES),
    "nu": (lambda: NuSVC(probability=True), CALIBRATES),
    "catboost": (lambda: catboost("Classifier", eval_fraction=0.2), f"eval_fraction.*{WRAPS}"),
    "catboost's grid": (lambda: search(catboost("Classifier"), {"eval_fraction": [0.2]}), WRAPS),
    "selector": (lambda: make_pipeline(SelectFromModel(boosted()), Spy()), STOPS),
    "vote": (lambda: VotingClassifier([("a", Spy()), ("b", boosted())]), STOPS),
    "stack": (lambda: StackingClassifier([("a", Spy())], boosted()), STOPS),
    "bag": (lambda: BaggingClassifier(boosted(), 2), STOPS),
    "option of a grid": (lambda: search(boosted(None), {"n_iter_no_change": [None, 1]}), STOPS),
    "distribution": (
        lambda: RandomizedSearchCV(
            boosted(None), {"n_iter_no_change": stats.randint(1, 3)}, n_iter=1
        ),
        STOPS,
    ),
    "candidate and option": (
        lambda: search(
            Pipeline([("m", Spy())]), [{}, {"m": [SGDClassifier()], "m__early_stopping": [True]}]
        ),
        STOPS,
    ),
    "search behind a sampler": (lambda: with_sampler([], [search(Spy())]), BEHIND),
    "encoder behind smote": (
        lambda: with_sampler([], [TargetEncoder(), Spy()], "over_sampling.SMOTE"),
        f"SMOTE.*{BEHIND}",
    ),
    "stopping behind a sampler": (
        lambda: with_sampler([], [histogram(early_stopping=True)]),
        "early_stopping=False",
    ),
    "balanced bag": (
        lambda: outside("imblearn.ensemble.BalancedBaggingClassifier", estimator=search(Spy())),
        BEHIND,
    ),
}
HARMLESS = {
    "no stopping": lambda: boosted(None),
    "stopping on the training loss": lambda: SGDClassifier(n_iter_no_change=2),
    "no validation rows": lambda: with_sampler(
        [], [histogram(early_stopping=True, validation_fraction=None)]
    ),
    "too few rows to stop": lambda: with_sampler([], [histogram()]),
    "calibrated": lambda: CalibratedClassifierCV(SVC(), ensemble=False),
    "frozen": lambda: VotingClassifier([("a", FrozenEstimator(boosted().fit(X, y))), ("b", Spy())]),
    "turned off by the grid": lambda: search(boosted(), {"n_iter_no_change": [None]}),
    "replaced by the grid": lambda: search(Pipeline([("m", boosted())]), {"m": [Spy()]}),
    "encoder before a sampler": lambda: with_sampler([TargetEncoder()], [boosted(None)]),
    "lightgbm": lambda: lightgbm("Classifier", early_stopping=0),
    "xgboost": lambda: xgboost("Classifier"),
    "catboost": lambda: search(catboost("Classifier", od_wait=2), {"depth": [2]}),
}


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused_before_any_fit_and_only_with_groups(name):
    make, remedy = REFUSED[name]
    models = {"first": Spy(), "leaky": make()}
    with pytest.raises(ValueError, match=f"In model 'leaky', .*{remedy}"):
        compare(X, y, models, groups=GROUPS, **QUICK)
    with pytest.raises(ValueError, match=remedy):
        PairedBootstrapSelector(models, scoring="accuracy").fit(X, y, groups=GROUPS)
    assert not logged("fit")
    assert np.isfinite(compare(X, y, models, groups=np.arange(90), **QUICK).replicates_).all()


@pytest.mark.parametrize("name", HARMLESS)
def test_what_groups_cannot_cross_is_fitted(name):
    assert np.isfinite(compare(X, y, HARMLESS[name](), groups=GROUPS, **QUICK).replicates_).all()


@pytest.mark.parametrize(
    ("model", "remedy"),
    [(RidgeCV(alpha_per_target=True), "Give it cv=5"), (RANSACRegressor(RidgeCV()), "RANSAC")],
)
def test_a_ridge_that_cannot_be_given_folds_is_refused(model, remedy):
    with pytest.raises(ValueError, match=remedy):
        compare(X, X[:, 1:], model, groups=GROUPS, refit=True)


def test_a_search_around_a_sampler_keeps_groups_whole():
    model = search(with_sampler([], [Spy()]), {"spy__c": [1]})
    compare(X, y, model, groups=GROUPS, **QUICK)
    assert_apart(GROUPS)


class DropsRows(ClassifierMixin, BaseEstimator):
    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y):
        self.fitted_, self.classes_ = clone(self.estimator).fit(X[7:], y[7:]), np.unique(y)
        return self

    def predict(self, X):
        return self.fitted_.predict(X)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_rows_lost_in_a_wrapper_stop_the_run_though_a_search_forgives_errors(n_jobs):
    candidates = [DropsRows(search(Spy())), Spy()]
    leaky = GridSearchCV(Pipeline([("m", Spy())]), {"m": candidates}, cv=2, n_jobs=n_jobs)
    with pytest.raises(ValueError, match=r"In model 'c', GridSearchCV.*drops or adds rows"):
        compare(X, y, {"a": Spy(), "b": Spy(), "c": leaky}, groups=GROUPS, n_jobs=n_jobs, **QUICK)


def test_stopping_that_starts_with_many_rows_is_guarded_or_refused():
    rng, groups = np.random.default_rng(0), np.arange(12_000) // 40
    features, labels = rng.normal(size=(300, 5))[groups], groups % 2
    model = HistGradientBoostingClassifier(max_iter=12, n_iter_no_change=2, random_state=0)
    options = QUICK | {"scoring": {"rounds": lambda fitted, X, y: fitted.n_iter_}, "groups": groups}
    assert clone(model).fit(features, labels).n_iter_ == 12
    assert compare(features, labels, model, **options).replicates_.max() < 12
    with pytest.raises(ValueError, match="Set early_stopping=False"):
        compare(features, labels, DropsRows(model), **options)


@pytest.mark.parametrize("refit", [True, "out-of-bag"])
@pytest.mark.parametrize(
    "model",
    [search(Spy()), histogram(early_stopping=True), boosted(), CalibratedClassifierCV(Spy())],
)
def test_without_groups_a_model_is_fitted_as_it_is(model, refit):
    is_plain = {"plain": lambda fitted, X, y: float(type(fitted) is type(model))}
    found = compare(X, y, model, **QUICK | {"scoring": is_plain, "refit": refit})
    assert found.replicates_.all()
