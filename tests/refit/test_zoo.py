"""Real estimators score as in cross_validate when refitted, and as by their scorer when frozen."""

import importlib
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.feature_selection import RFE, RFECV, SelectFromModel, SequentialFeatureSelector
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    TunedThresholdClassifierCV,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC

from sklearn_pairboot import PairedBootstrapSelector
from sklearn_pairboot._leaks.nested import walk
from tests.helpers import compare

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(2, 2, size=(150, 4)), columns=[*"abcd"]).assign(
    d=rng.integers(4, size=150)
)
# The few rows that carry the weight follow another column than the rest.
IS_HEAVY = rng.random(150) < 0.25
WEIGHT = np.where(IS_HEAVY, 30.0, 0.1)
AMOUNT = np.where(IS_HEAVY, 2 * X.a, 4 * X.b) + rng.normal(size=150)
LABEL = (np.quantile(AMOUNT, 0.7) < AMOUNT).astype(int)
FOLDS = KFold(3, shuffle=True, random_state=0)
ROUTES_TO_SELECTORS = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)


def outside(name, **options):
    package, kind = name.rsplit(".", 1)
    pytest.importorskip(package.partition(".")[0])
    return getattr(importlib.import_module(package), kind)(**options)


def lightgbm(kind, **options):
    options |= {"n_estimators": 5, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}
    return outside(f"lightgbm.LGBM{kind}", random_state=0, **options)


def xgboost(kind, **options):
    return outside(f"xgboost.XGB{kind}", n_estimators=5, n_jobs=1, random_state=0, **options)


def catboost(kind, **options):
    options |= {"iterations": 5, "depth": 2, "verbose": 0, "allow_writing_files": False}
    return outside(f"catboost.CatBoost{kind}", thread_count=1, **options)


def sampled(sampler, *steps):
    steps = [outside(f"imblearn.{sampler}", random_state=0), *steps, LogisticRegression()]
    return outside("imblearn.pipeline.Pipeline", steps=make_pipeline(*steps).steps)


def target_encoder():
    if "shuffle" in (options := TargetEncoder().get_params()) and options["shuffle"] is True:
        return TargetEncoder(random_state=0)
    return TargetEncoder(cv=KFold(3))


def encoded():
    return ColumnTransformer([("d", target_encoder(), [3])], remainder="passthrough")


UNWEIGHTED = {
    "in place": lambda: make_pipeline(StandardScaler(copy=False), PCA(2, copy=False), Ridge()),
    "copy_X": lambda: LinearRegression(copy_X=False),
    "encoder": lambda: make_pipeline(encoded(), Ridge()).set_output(transform="pandas"),
    "balanced svc": lambda: SVC(class_weight="balanced"),
    "balanced forest": lambda: RandomForestClassifier(3, class_weight="balanced", random_state=0),
    "smote": lambda: sampled("over_sampling.SMOTE"),
    "encoder behind a sampler": lambda: sampled("under_sampling.RandomUnderSampler", encoded()),
}
ANY_WEIGHTS = {
    "balanced booster": lambda: HistGradientBoostingClassifier(
        max_iter=5, class_weight="balanced", early_stopping=True, random_state=0
    ),
    "lightgbm": lambda: lightgbm("Classifier", class_weight="balanced"),
    "lightgbm regressor": lambda: lightgbm("Regressor"),
    "xgboost": lambda: xgboost("Classifier", scale_pos_weight=3),
    "xgboost regressor": lambda: xgboost("Regressor"),
    "catboost": lambda: catboost("Classifier", auto_class_weights="Balanced"),
    "catboost regressor": lambda: catboost("Regressor"),
}


def best_one():
    return SelectFromModel(Lasso(0.1), max_features=1, threshold=-np.inf)


def before_ridge(step):
    return Pipeline([("step", step), ("ridge", Ridge())])


def scaled(step):
    return make_pipeline(StandardScaler(), step)


def columns(step):
    return ColumnTransformer([("some", step, [0, 1]), ("kept", "passthrough", [3])])


COMPOSED = {
    "rfe": before_ridge(RFE(Ridge(), n_features_to_select=1)),
    "from model": before_ridge(best_one()),
    "rfecv": before_ridge(RFECV(Ridge(), cv=2, scoring="r2")),
    "final rfecv": RFECV(Ridge(), cv=2, scoring="r2"),
    "sequential": before_ridge(SequentialFeatureSelector(Ridge(), n_features_to_select=1, cv=2)),
    "sequential pipeline": before_ridge(
        SequentialFeatureSelector(scaled(Ridge()), n_features_to_select=1, cv=2, scoring="r2")
    ),
    "columns": before_ridge(columns(best_one())),
    "remainder": before_ridge(ColumnTransformer([("d", "drop", [3])], remainder=best_one())),
    "nested columns": before_ridge(columns(scaled(ColumnTransformer([("a", best_one(), [0, 1])])))),
    "union": before_ridge(make_union(best_one(), scaled(PCA(1)))),
    "rfecv in a union": before_ridge(make_union(RFECV(Ridge(), cv=2, scoring="r2"))),
    "target": TransformedTargetRegressor(
        before_ridge(best_one()), func=np.negative, inverse_func=np.negative
    ),
    "search": GridSearchCV(before_ridge(columns(best_one())), {"ridge__alpha": [1, 1e4]}, cv=2),
    "voting": VotingRegressor([("a", before_ridge(best_one())), ("b", Ridge())]),
    "one against the rest": OneVsRestClassifier(LogisticRegression()),
    "threshold": TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=9),
}


def task_of(model):
    if is_classifier(model):
        return LABEL, ["roc_auc", "balanced_accuracy"]
    return AMOUNT, ["r2", "neg_mean_absolute_error"]


def by_hand(fit, y, scoring, weight=None):
    """Each fold's scores of the model that `fit` makes of its training rows."""
    scores = []
    for train, test in FOLDS.split(X):
        model, options = fit(train), {} if weight is None else {"sample_weight": weight[test]}
        scores.append([get_scorer(s)(model, X.iloc[test], y[test], **options) for s in scoring])
    return scores


@pytest.mark.parametrize("name", UNWEIGHTED | ANY_WEIGHTS)
def test_a_refit_scores_as_in_cross_validate(name):
    model = (UNWEIGHTED | ANY_WEIGHTS)[name]()
    y, scoring = task_of(model)
    found = compare(X, y, {"a": model, "b": model}, scoring=scoring, refit="cv", cv=FOLDS)
    expected = cross_validate(model, X, y, scoring=scoring, cv=FOLDS, error_score="raise")
    expected = np.transpose([expected[f"test_{metric}"] for metric in scoring])
    np.testing.assert_allclose(found.replicates_, np.repeat(expected, 2, axis=1), rtol=1e-6)


@pytest.mark.parametrize("name", UNWEIGHTED | ANY_WEIGHTS)
def test_a_frozen_model_scores_as_by_its_scorer(name):
    model = (UNWEIGHTED | ANY_WEIGHTS)[name]()
    y, scoring = task_of(model)
    model.fit(X[:75].copy(), y[:75])
    found = compare(X, y, {"a": model, "b": FrozenEstimator(model)}, scoring=scoring)
    rows = next(found.iter_resamples())
    for scores, own in [(found.scores_.score, slice(None)), (found.replicates_[0], rows)]:
        expected = [get_scorer(s)(model, X.iloc[own].copy(), y[own]) for s in scoring]
        np.testing.assert_allclose(scores, np.repeat(expected, 2), rtol=1e-6)


@pytest.mark.parametrize("name", ANY_WEIGHTS)
def test_weights_reach_the_fit_and_the_score(name):
    model = ANY_WEIGHTS[name]()
    y, scoring = task_of(model)
    found = compare(X, y, model, scoring=scoring, refit="cv", cv=FOLDS, sample_weight=WEIGHT)

    def fit(rows):
        return clone(model).fit(X.iloc[rows], y[rows], sample_weight=WEIGHT[rows])

    np.testing.assert_allclose(found.replicates_, by_hand(fit, y, scoring, WEIGHT), rtol=1e-6)


def requesting(model):
    """`model`, with all its parts asking for weights, as metadata routing needs it."""
    for part, params in walk(model := clone(model)):
        for method in ("fit", "score"):
            if hasattr(part, f"set_{method}_request"):
                getattr(part, f"set_{method}_request")(sample_weight=True)
        if isinstance(params.get("scoring"), str):
            part.scoring = get_scorer(part.scoring).set_score_request(sample_weight=True)
    return model


@pytest.mark.parametrize("name", COMPOSED)
@pytest.mark.parametrize("is_routed", [False, True])
def test_weights_reach_every_part_as_by_metadata_routing(name, is_routed):
    if not ROUTES_TO_SELECTORS:
        pytest.skip("routing serves as the reference from scikit-learn 1.9")
    model = COMPOSED[name]
    y, scoring = task_of(model)
    with sklearn.config_context(enable_metadata_routing=True):
        asking = requesting(model)
        scorers = {s: get_scorer(s).set_score_request(sample_weight=True) for s in scoring}
        scores = cross_validate(
            asking, X, y, scoring=scorers, cv=FOLDS, params={"sample_weight": WEIGHT}
        )
    with sklearn.config_context(enable_metadata_routing=True) if is_routed else nullcontext():
        options = {"scoring": scoring, "refit": "cv", "cv": FOLDS, "sample_weight": WEIGHT}
        found = compare(X, y, asking if is_routed else model, **options)
    np.testing.assert_allclose(found.replicates_.T, [scores[f"test_{s}"] for s in scoring])


@pytest.mark.parametrize("name", COMPOSED)
@pytest.mark.filterwarnings("ignore:.*small_folds")
def test_weights_and_guards_work_together_and_leave_an_ordinary_model(name):
    model = COMPOSED[name]
    y, scoring = task_of(model)
    selector = PairedBootstrapSelector(
        [model], scoring=scoring[0], cv=2, n_resamples=2, random_state=0
    )
    selector.fit(X, y, sample_weight=WEIGHT, groups=np.arange(150) // 2)
    assert np.isfinite(selector.comparison_.replicates_).all()
    kinds = [[type(part) for part, _ in walk(m)] for m in (selector.best_estimator_, model)]
    assert kinds[0] == kinds[1]


@pytest.mark.parametrize("step", [RFE(Ridge()), RFECV(Ridge(), cv=2), best_one()])
@pytest.mark.parametrize("wrap", [lambda step: step, make_union])
def test_a_selector_keeps_the_column_that_the_weights_favour(step, wrap):
    def keeps_first(model, X, y, sample_weight):
        return model[0].get_feature_names_out()[0].endswith("a")

    model, options = before_ridge(wrap(step)), {"scoring": keeps_first, "refit": "cv", "cv": FOLDS}
    assert compare(X[["a", "b"]], AMOUNT, model, sample_weight=WEIGHT, **options).replicates_.all()


def test_routing_gives_a_selector_its_weights_or_is_refused():
    model, options = COMPOSED["rfe"], {"refit": "cv", "cv": FOLDS, "sample_weight": WEIGHT}
    expected = compare(X, AMOUNT, model, **options).replicates_
    with sklearn.config_context(enable_metadata_routing=True):
        try:
            found = compare(X, AMOUNT, requesting(model), **options).replicates_
        except ValueError as error:
            found = str(error)
    if isinstance(found, str):
        assert not ROUTES_TO_SELECTORS
        assert "gives no weights to RFE" in found
    else:
        np.testing.assert_allclose(found, expected)


def test_models_that_wrap_others_take_weights_as_they_are():
    models = [StackingRegressor([("a", Ridge())], Ridge(), cv=2), CalibratedClassifierCV(cv=2)]
    for model in models:
        y, scoring = task_of(model)
        found = compare(X, y, model, scoring=scoring, refit="cv", cv=FOLDS, sample_weight=WEIGHT)

        def fit(rows, model=model, y=y):
            return clone(model).fit(X.iloc[rows], y[rows], sample_weight=WEIGHT[rows])

        np.testing.assert_allclose(found.replicates_, by_hand(fit, y, scoring, WEIGHT), rtol=1e-4)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline("passthrough", model),
        lambda model: GridSearchCV(model, {"depth": [2]}, cv=2),
    ],
)
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_catboost_takes_lists_as_parameters(wrap, n_jobs):
    def make():
        return catboost("Classifier", cat_features=["d"], class_weights=[1, 3])

    table, model = X.assign(d=X.d.map("wxyz".__getitem__)), make()
    options = {"scoring": "roc_auc", "cv": FOLDS, "n_jobs": n_jobs}
    found = compare(table, LABEL, wrap(model), refit="cv", **options)
    expected = [
        get_scorer("roc_auc")(make().fit(table.iloc[a], LABEL[a]), table.iloc[b], LABEL[b])
        for a, b in FOLDS.split(X)
    ]
    np.testing.assert_allclose(found.replicates_[:, 0], expected)
    assert not model.is_fitted()
    deeper = PairedBootstrapSelector({"m": model}).set_params(m__depth=3).estimators["m"]
    assert deeper.get_params() == model.get_params() | {"depth": 3}
    selector = PairedBootstrapSelector([model], **options).fit(table, LABEL)
    assert type(selector.best_estimator_) is type(model)


def test_a_sampler_with_weights_is_told_the_remedy():
    model = sampled("over_sampling.SMOTE")
    for given in [
        {"sample_weight": WEIGHT},
        {"params": {"logisticregression__sample_weight": WEIGHT}},
    ]:
        for wrapped in (model, GridSearchCV(model, {})):
            with pytest.raises(TypeError, match=r"sampler SMOTE.*class_weight='balanced'"):
                compare(X, LABEL, wrapped, refit="cv", **given)


def test_weights_that_routing_cannot_deliver_are_refused():
    model, options = catboost("Regressor"), {"refit": "cv", "sample_weight": WEIGHT}
    with pytest.raises(TypeError, match="CatBoostRegressor takes no part"):
        compare(X, AMOUNT, before_ridge(RFECV(model)), **options)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(StandardScaler().set_fit_request(sample_weight=True), model)
        with pytest.raises(TypeError, match="CatBoostRegressor takes no part"):
            compare(X, AMOUNT, model, scoring="r2", **options)


@pytest.mark.parametrize(
    ("make", "key"), [(xgboost, "base_margin"), (lightgbm, "init_score"), (catboost, "baseline")]
)
@pytest.mark.parametrize("prefix", ["", "m__", "m__last__"])
def test_an_offset_is_refused_with_the_remedy(make, key, prefix):
    model = Pipeline([("last", make("Regressor"))]) if "last" in prefix else make("Regressor")
    with pytest.raises(ValueError, match=r"would predict without it.*exposure=.*column of X"):
        compare(X, AMOUNT, {"m": model}, scoring="r2", refit="cv", params={prefix + key: WEIGHT})


@pytest.mark.parametrize("make", [xgboost, lightgbm, catboost])
@pytest.mark.filterwarnings("ignore:.*eval_set.* is deprecated")
def test_a_booster_may_stop_early_only_on_rows_that_are_not_scored(make):
    model, params = make("Regressor"), {"eval_set": [(X[100:], AMOUNT[100:])]}
    params |= {"verbose": False} if make is xgboost else {}
    options = {"scoring": "r2", "refit": "cv", "cv": FOLDS, "params": params}
    with pytest.raises(ValueError, match="'eval_set' in params holds rows of X"):
        compare(X, AMOUNT, model, **options)
    found = compare(X[:100], AMOUNT[:100], model, **options)
    expected = cross_validate(model, X[:100], AMOUNT[:100], scoring="r2", cv=FOLDS, params=params)
    np.testing.assert_allclose(found.replicates_[:, 0], expected["test_score"], rtol=1e-6)


def test_a_pool_is_read_too():
    model, pool = catboost("Classifier"), outside("catboost.Pool", data=X[:30], label=LABEL[:30])
    options = {"scoring": "roc_auc", "refit": "cv", "cv": FOLDS, "params": {"eval_set": pool}}
    with pytest.raises(ValueError, match="holds rows of X"):
        compare(X, LABEL, model, **options)
    assert np.isfinite(compare(X[30:], LABEL[30:], model, **options).replicates_).all()


@pytest.mark.parametrize("refit", [False, "cv"])
@pytest.mark.parametrize(
    ("make", "remedy"),
    [
        (lambda: xgboost("Classifier").fit(X, LABEL).get_booster(), "xgboost.DMatrix"),
        (lambda: lightgbm("Classifier").fit(X, LABEL).booster_, r"booster\.predict\(X\)"),
        (lambda: outside("statsmodels.api.OLS", endog=LABEL, exog=X).fit(), r"result\.predict"),
    ],
)
def test_a_native_model_is_told_the_remedy(make, remedy, refit):
    with pytest.raises(TypeError, match=f"Pass its predictions.*{remedy}"):
        compare(X, LABEL, {"native": make()}, scoring="roc_auc", refit=refit)
