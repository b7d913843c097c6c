"""``EarlyStopping`` on its own: each package's early stopping, as an ordinary estimator."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sklearn_pairboot import EarlyStopping
from tests.boosting.boosters import (
    AMOUNT,
    BINARY,
    GROUPS,
    OFFSET,
    THREE,
    WEIGHT,
    X,
    booster,
    every_package,
    losses,
)
from tests.refit.test_zoo import outside

OFFSETS = {"lightgbm": "init_score", "xgboost": "base_margin", "catboost": "baseline"}
FRAME = pd.DataFrame(X, columns=list("abcd"), index=np.arange(300)[::-1])


def by_hand(package, model, y, held, weight=None, offset=None):
    """`model`, fitted through its package's own arguments with a patience of 50."""
    is_held = np.isin(np.arange(len(y)), held)
    (X_fit, X_val), (y_fit, y_val), (w_fit, w_val), (o_fit, o_val) = (
        (None, None) if data is None else (data[~is_held], data[is_held])
        for data in (X, y, weight, offset)
    )
    if package == "lightgbm":
        stop = outside("lightgbm.early_stopping", stopping_rounds=50, verbose=False)
        options = {"eval_sample_weight": [w_val], "init_score": o_fit, "eval_init_score": [o_val]}
        options |= {"eval_set": [(X_val, y_val)], "callbacks": [stop]}
    elif package == "xgboost":
        model.set_params(early_stopping_rounds=50)
        options = {"sample_weight_eval_set": [w_val], "base_margin_eval_set": [o_val]}
        options |= {"eval_set": [(X_val, y_val)], "base_margin": o_fit, "verbose": False}
    else:
        model.set_params(allow_writing_files=False)
        pool = outside("catboost.Pool", data=X_val, label=y_val, weight=w_val, baseline=o_val)
        options = {"eval_set": pool, "baseline": o_fit, "early_stopping_rounds": 50}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*eval_set.* is deprecated")
        return model.fit(X_fit, y_fit, sample_weight=w_fit, **options)


@every_package
@pytest.mark.parametrize("y", [AMOUNT, BINARY, THREE], ids=["numbers", "binary", "three"])
@pytest.mark.parametrize("has_extras", [False, True])
def test_it_equals_a_split_made_by_hand(package, y, has_extras):
    task, method = ("Regressor", "predict") if y is AMOUNT else ("Classifier", "predict_proba")
    offset = np.outer(OFFSET, [1, 0, -1]) if y is THREE else OFFSET
    params = {"sample_weight": WEIGHT, OFFSETS[package]: offset} if has_extras else {}
    found = EarlyStopping(booster(package, task), 0.2).fit(X, y, groups=GROUPS, **params)
    held = found.validation_rows_
    assert (held.size, np.unique(GROUPS[held]).size) == (60, 12)
    expected = by_hand(package, booster(package, task), y, held, *params.values())
    np.testing.assert_allclose(losses(found.model_), losses(expected))
    np.testing.assert_allclose(getattr(found, method)(X), getattr(expected, method)(X))
    np.testing.assert_array_equal(found.predict(X), expected.predict(X).ravel())
    assert found.n_iter_ == losses(expected).argmin() + 1


@every_package
@pytest.mark.parametrize("rounds", [40, 150], ids=["runs out", "stops"])
def test_predictions_are_those_of_the_best_round(package, rounds):
    found = EarlyStopping(booster(package, rounds=rounds), 0.3).fit(X, BINARY)
    held, curve = found.validation_rows_, losses(found.model_)
    assert curve.size == min(found.n_iter_ + 50, rounds)
    assert curve.min() < curve[-1] - 0.01
    assert log_loss(BINARY[held], found.predict_proba(X[held])) == pytest.approx(curve.min(), 1e-5)


@pytest.mark.parametrize(
    ("package", "options", "params"),
    [
        ("lightgbm", lambda: {"early_stopping_rounds": np.int64(3)}, dict),
        ("lightgbm", lambda: {"n_iter_no_change": 3}, dict),
        (
            "lightgbm",
            dict,
            lambda: {"callbacks": [outside("lightgbm.early_stopping", stopping_rounds=3)]},
        ),
        ("xgboost", lambda: {"early_stopping_rounds": 3}, dict),
        (
            "xgboost",
            lambda: {"callbacks": [outside("xgboost.callback.EarlyStopping", rounds=3)]},
            dict,
        ),
        ("catboost", lambda: {"early_stopping_rounds": 3}, dict),
        ("catboost", lambda: {"od_wait": 3}, dict),
        ("catboost", dict, lambda: {"early_stopping_rounds": 3}),
    ],
)
def test_the_models_own_patience_holds(package, options, params):
    model = EarlyStopping(booster(package, **options()), 0.3)
    for _ in range(2):  # a callback must not remember the first fit
        model.fit(X, BINARY, **params())
        assert losses(model.model_).size == model.n_iter_ + 3


@pytest.mark.parametrize(
    ("package", "options", "ratio"),
    [
        ("lightgbm", {"class_weight": {"yes": 5, "no": 1}}, 5),
        ("lightgbm", {"class_weight": "balanced"}, None),
        ("lightgbm", {"is_unbalance": True}, None),
        ("lightgbm", {"scale_pos_weight": 5}, 5),
        ("xgboost", {"scale_pos_weight": 5}, 5),
        ("catboost", {"scale_pos_weight": 5}, 5),
        ("catboost", {"class_weights": {"yes": 5, "no": 1}}, 5),
    ],
)
def test_validation_rows_get_the_class_weights(package, options, ratio):
    y = np.array(["no", "yes"])[BINARY]
    found = EarlyStopping(booster(package, **options), 0.3).fit(X, y, WEIGHT)
    held = found.validation_rows_
    weight = WEIGHT * np.where(BINARY, ratio or 1 / np.delete(BINARY, held).mean() - 1, 1)
    loss = log_loss(y[held], found.predict_proba(X[held]), sample_weight=weight[held])
    assert loss == pytest.approx(losses(found.model_).min(), 1e-5)
    assert roc_auc_score(BINARY, found.predict_proba(X)[:, 1]) > 0.7


@every_package
@pytest.mark.parametrize(
    "names", [["a", "b"], ["a", "b", "c"], [False, True], [-1, 1], [1, 2, 5], [0.0, 1.0]], ids=str
)
def test_labels_come_back_as_they_were_given(package, names):
    names, codes = np.array(names), BINARY if len(names) == 2 else THREE
    found = EarlyStopping(booster(package, rounds=9)).fit(
        X, pd.Series(names[codes], dtype="category")
    )
    plain = EarlyStopping(booster(package, rounds=9)).fit(X, codes)
    assert found.classes_.tolist() == names.tolist()
    np.testing.assert_array_equal(found.predict(X), names[plain.predict(X)])
    np.testing.assert_allclose(found.predict_proba(X), plain.predict_proba(X))
    assert found.score(X, names[codes]) == np.mean(plain.predict(X) == codes)


@every_package
def test_the_best_round_holds_if_no_validation_row_has_a_claim(package):
    model, y = EarlyStopping(booster(package, "Regressor")), AMOUNT.copy()
    held = model.fit(X, y).validation_rows_
    y[held] = 0
    assert model.fit(X, y).n_iter_ == losses(model.model_).argmin() + 1


@every_package
def test_a_class_of_one_row_stays_in_training(package):
    y = np.r_[2, BINARY[1:]]
    assert EarlyStopping(booster(package, rounds=3), 0.9).fit(X, y).predict_proba(X).shape[1] == 3


@every_package
@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.coo_array, pl.DataFrame, list])
def test_the_container_changes_nothing(package, container):
    model = EarlyStopping(booster(package, "Regressor", 9))
    expected = model.fit(X, AMOUNT).predict(X)
    found = model.fit(container(X), list(AMOUNT)).predict(container(X))
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("package", "options", "params"),
    [
        ("lightgbm", {"min_data_per_group": 5, "importance_type": "gain"}, {}),
        ("xgboost", {"enable_categorical": True}, {}),
        ("catboost", {"cat_features": ["kind"]}, {}),
        ("catboost", {}, {"cat_features": ["kind"]}),
    ],
)
def test_categories_reach_the_booster(package, options, params):
    frame = FRAME.assign(kind=pd.Categorical(np.array(list("uvwxyz"))[GROUPS % 6]))
    model = clone(EarlyStopping(booster(package, rounds=20, **options)))
    assert model.fit(frame, GROUPS % 2, **params).score(frame, GROUPS % 2) == 1
    assert list(model.feature_names_in_) == list(frame)
    assert model.feature_importances_.argmax() == 4
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.iloc[:, ::-1])


@every_package
def test_it_is_silent_and_leaves_the_model_as_it_was(package, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = booster(package)
    before = repr(model.get_params())
    EarlyStopping(model).fit(X, BINARY).predict(X)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    assert repr(model.get_params()) == before


@every_package
def test_it_speaks_when_asked(package, capfd):
    options, params = ({}, {"verbose": 1}) if package == "xgboost" else ({"verbose": 1}, {})
    EarlyStopping(booster(package, rounds=3, **options)).fit(X, BINARY, **params)
    assert capfd.readouterr().out


@every_package
def test_it_is_an_estimator_of_its_models_kind(package):
    classifier, regressor = (
        EarlyStopping(booster(package, t, 9)) for t in ("Classifier", "Regressor")
    )
    assert is_classifier(classifier)
    assert is_regressor(regressor)
    for method in ("predict_proba", "predict_log_proba", "decision_function"):
        assert hasattr(classifier, method) == hasattr(classifier.model, method)
        assert not hasattr(regressor, method)
    assert not hasattr(regressor.fit(X, AMOUNT), "classes_")
    twin = clone(regressor)
    with pytest.raises(NotFittedError):
        twin.predict(X)
    for other in (pickle.loads(pickle.dumps(regressor)), twin.fit(X, AMOUNT)):
        np.testing.assert_array_equal(other.predict(X), regressor.predict(X))
    twin.set_params(random_state=1, model__max_depth=2).fit(X, AMOUNT)
    assert set(twin.validation_rows_) != set(regressor.validation_rows_)
    assert [m.get_params()["model__max_depth"] for m in (twin, regressor)] == [2, 3]


@every_package
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass(package, task):
    excused = ("sample_weight_equivalence",)  # copies of a row are cut apart, and a weight is not
    if package == "catboost":  # its own errors, for a dict in a cell and for 64-bit indices
        excused += ("dtype_object", "sparse_array", "sparse_matrix")
    checks = check_estimator(EarlyStopping(booster(package, task, 10)), on_fail=None)
    failed = [check["check_name"] for check in checks if check["status"] == "failed"]
    assert [name for name in failed if not any(part in name for part in excused)] == []


def test_arguments_of_predict_reach_the_booster():
    found = EarlyStopping(booster("xgboost")).fit(X, BINARY + 1, base_margin=OFFSET)
    margins = [found.predict(X, base_margin=o, output_margin=True) for o in (OFFSET, 0 * OFFSET)]
    np.testing.assert_allclose(margins[0] - margins[1], OFFSET, atol=1e-5)


@pytest.mark.parametrize(
    ("package", "asker"),
    [("lightgbm", "model"), ("xgboost", "model"), ("xgboost", "wrapper"), ("catboost", "wrapper")],
)
def test_a_search_over_a_pipeline_routes_groups_and_weights(package, asker):
    with sklearn.config_context(enable_metadata_routing=True):
        model = EarlyStopping(booster(package, "Regressor", 9))
        asking = model.model if asker == "model" else model
        asking.set_fit_request(sample_weight="mass").set_score_request(sample_weight=True)
        grid = {"earlystopping__model__max_depth": [1, 2]}
        search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=GroupKFold(2))
        search.fit(X, AMOUNT, groups=GROUPS, mass=WEIGHT)
    assert np.ptp(search.cv_results_["mean_test_score"]) > 0
    [depth], scaled = search.best_params_.values(), StandardScaler().fit_transform(X)
    plain = EarlyStopping(booster(package, "Regressor", 9, max_depth=depth))
    expected = plain.fit(scaled, AMOUNT, WEIGHT, groups=GROUPS).predict(scaled)
    np.testing.assert_allclose(search.predict(X), expected)


def test_an_offset_is_routed_at_the_models_request():
    model = EarlyStopping(booster("xgboost", "Regressor", 9))
    expected = model.fit(X, AMOUNT, base_margin=OFFSET).predict(X, base_margin=OFFSET)
    with sklearn.config_context(enable_metadata_routing=True):
        model.model.set_fit_request(base_margin=True).set_predict_request(base_margin=True)
        pipeline = clone(make_pipeline(model)).fit(X, AMOUNT, base_margin=OFFSET)
        np.testing.assert_array_equal(pipeline.predict(X, base_margin=OFFSET), expected)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Ridge, "LightGBM, XGBoost or CatBoost, but model is a Ridge"),
        (lambda: Ridge, "Pass an instance"),
        (HistGradientBoostingClassifier, "by its own parameters"),
        (lambda: make_pipeline(Ridge()), "around the booster alone"),
        (lambda: booster("lightgbm", "Ranker"), "model is a LGBMRanker"),
        (lambda: booster("xgboost", "RFClassifier"), "model is a XGBRFClassifier"),
        (lambda: booster("lightgbm", boosting_type="dart"), "'dart' cannot go back"),
        (lambda: booster("xgboost", booster="gblinear"), "'gblinear' cannot go back"),
        (lambda: booster("catboost", use_best_model=False), "use_best_model=False"),
        (lambda: booster("catboost", eval_fraction=0.2), "as its validation_fraction"),
        (lambda: booster("xgboost", early_stopping_rounds=0), "positive number of rounds"),
        (lambda: booster("lightgbm", early_stopping=True), "positive number of rounds"),
    ],
)
@pytest.mark.filterwarnings("ignore:.XGBRFClassifier. is deprecated")
def test_a_model_that_cannot_stop_is_refused(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        EarlyStopping(make()).fit(X, BINARY)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *[({"share": s}, "validation_fraction must be") for s in (0, 1, 10, np.nan, "0.1", None)],
        ({"y": None}, "requires y"),
        ({"y": BINARY[1:]}, "y has 299 rows"),
        ({"y": 0 * BINARY}, "one class only"),
        ({"y": AMOUNT}, "Unknown label type"),
        ({"y": np.r_[np.nan, BINARY[1:]]}, "y has .*missing"),
        ({"y": np.c_[BINARY, BINARY]}, "MultiOutputClassifier"),
        ({"X": FRAME, "y": pd.Series(BINARY)}, "labels in another order"),
        ({"groups": GROUPS[1:]}, "groups has 299 rows"),
        ({"groups": 0 * GROUPS}, "only one group"),
        ({"groups": BINARY}, "none is left to validate on"),
        ({"groups": np.r_[np.nan, GROUPS[1:]]}, "groups has .*missing"),
        ({"groups": np.c_[GROUPS, np.arange(300) % 7]}, "two columns that cross"),
        ({"sample_weight": -WEIGHT}, "negative"),
        ({"init_score": OFFSET[1:]}, "init_score has 299 rows"),
        ({"eval_set": [(X, BINARY)]}, "cuts its own validation set"),
    ],
)
def test_bad_input_is_named_and_leaves_no_fit(change, message):
    arguments = {"X": X, "y": BINARY} | change
    model = EarlyStopping(booster("lightgbm", rounds=1)).fit(X, BINARY)
    with pytest.raises(ValueError, match=message):
        model.set_params(validation_fraction=arguments.pop("share", 0.1)).fit(**arguments)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_no_booster_is_imported():
    code = (
        "import sys, sklearn_pairboot; print({'lightgbm', 'xgboost', 'catboost'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
