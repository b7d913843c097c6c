"""No model sees another's changes or makes any to the caller's data; only equals are shared."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import _safe_indexing as take

from sklearn_pairboot import PairedBootstrapSelector
from sklearn_pairboot._refit.sharing import Identities
from tests.helpers import compare
from tests.refit.spies import SpyStep, logged

rng = np.random.default_rng(0)
X = rng.normal(5, 3, size=(60, 3))
y = X @ [1, -1, 0.5] + X[:, 0] ** 2 / 10 + rng.normal(size=60)
FOLDS = KFold(3)
CHOOSING = {"scoring": "mean_squared_error", "cv": 2, "n_resamples": 2, "random_state": 0}


def frame():
    return pd.DataFrame(X.copy(), columns=[*"abc"])


def assign(X):
    X["a"] = X["a"] ** 2
    return X


def drop(X):
    X.drop_in_place("a") if isinstance(X, pl.DataFrame) else X.pop("a")
    return X


def square_cells(X):
    for record in X:
        record["a"] **= 2
    return X


def records():
    return frame().to_dict("records")


def scaled():
    return [StandardScaler(copy=False, with_mean=False)]


CASES = {
    "array": (X.copy, scaled(), []),
    "frame": (frame, scaled(), []),
    "sparse": (lambda: sparse.csr_array(X), scaled(), []),
    "assigned column": (frame, [FunctionTransformer(assign)], []),
    "dropped column": (frame, [FunctionTransformer(drop)], []),
    "polars": (lambda: pl.DataFrame(X, [*"abc"]), [FunctionTransformer(drop)], []),
    "records": (records, [FunctionTransformer(square_cells)], [DictVectorizer(sparse=False)]),
    "cells": (
        lambda: pd.Series(records()),
        [FunctionTransformer(square_cells)],
        [DictVectorizer()],
    ),
}


def pair(changing, common):
    return {
        "changing": clone(make_pipeline(*changing, *common, Ridge(copy_X=False))),
        "plain": clone(make_pipeline(*common, Ridge())),
    }


@pytest.mark.parametrize(("make", "changing", "common"), CASES.values(), ids=CASES)
def test_frozen_models_score_as_each_does_alone(make, changing, common):
    models, data = {k: m.fit(make(), y) for k, m in pair(changing, common).items()}, make()
    found = compare(data, y, models, scoring="r2", n_resamples=100)
    np.testing.assert_allclose(found.scores_.score, [m.score(make(), y) for m in models.values()])
    assert repr(data) == repr(make())


@pytest.mark.filterwarnings("ignore:(?s).*copy of a slice")
@pytest.mark.parametrize(("make", "changing", "common"), CASES.values(), ids=CASES)
def test_refitted_models_score_as_each_does_alone(make, changing, common):
    models, data = pair(changing, common), make()
    found = compare(data, y, models, scoring="r2", refit="cv", cv=FOLDS)
    assert not found.diagnostics_.code.eq("fit_warning").any()
    for (train, test), scores in zip(FOLDS.split(X), found.replicates_, strict=True):
        fitted = [clone(m).fit(take(make(), train), y[train]) for m in models.values()]
        np.testing.assert_allclose(scores, [m.score(take(make(), test), y[test]) for m in fitted])
    selector = PairedBootstrapSelector([models["changing"]], **CHOOSING).fit(data, y)
    selector.predict(data)
    assert repr(data) == repr(make())


class Vandal(Ridge):
    def fit(self, X, y, sample_weight=None, extra=None, table=None):
        super().fit(X, y, sample_weight * extra * table["scale"][0])
        for given in (X, y, sample_weight, extra, table["scale"]):
            given[:] = 0
        return self


class Careful(Ridge):
    def fit(self, X, y, sample_weight=None, extra=None, table=None):
        return super().fit(X, y, sample_weight * extra * table["scale"][0])


def test_a_fit_may_change_all_that_it_is_given():
    params = {"extra": 1.0 + np.arange(60), "table": {"scale": np.ones(2)}}
    data = {"X": X.copy(), "y": y.copy(), "sample_weight": np.ones(60), "params": params}
    before, models = pickle.dumps(data), {"vandal": Vandal(), "careful": Careful()}
    found = compare(estimators=models, refit="cv", cv=FOLDS, **data)
    assert np.isfinite(found.replicates_).all()
    assert not found.differences_.any()
    PairedBootstrapSelector([Vandal()], **CHOOSING).fit(**data)
    assert pickle.dumps(data) == before


def test_a_splitter_may_change_what_it_is_given():
    class Shuffling:
        def split(self, X, y, groups):
            X[:], groups[:] = 0, 0
            return FOLDS.split(X)

    data, groups = X.copy(), np.arange(60) // 2
    found = compare(data, y, Ridge(), refit="cv", cv=Shuffling(), groups=groups)
    np.testing.assert_allclose(found.replicates_[:, 0], cross_val_score(Ridge(), X, y, cv=FOLDS))
    assert groups.any()


BUFFER = np.empty((60, 3))


class Buffered(RegressorMixin, TransformerMixin, BaseEstimator):
    """Writes every output to one place."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def transform(self, X):
        return np.multiply(X, 2, out=BUFFER[: len(X)])

    def predict(self, X):
        return np.positive(X[:, self.column], out=BUFFER[: len(X), 0])


def test_models_may_write_their_predictions_to_one_buffer():
    models = {"a": Buffered(0).fit(X, y), "b": Buffered(1).fit(X, y)}
    found = compare(X, y, models, scoring="mean_absolute_error", n_resamples=100)
    np.testing.assert_allclose(found.scores_.score, np.abs(X[:, :2].T - y).mean(axis=1))


class Squared(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        y **= 2
        return self

    def transform(self, X):
        return X


def power(exponent):
    class Power(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            return self

        def transform(self, X):
            return X**self.exponent

    Power.exponent = exponent
    return Power()


def raised_to(exponent):
    return lambda X: X**exponent


class Forgetful(FunctionTransformer):
    def __getstate__(self):
        return vars(self) | {"func": None}


@pytest.mark.parametrize(
    "steps",
    [
        [power(1), power(2)],
        [FunctionTransformer(lambda X, k=k: X**k) for k in (1, 2)],
        [FunctionTransformer(raised_to(k)) for k in (1, 2)],
        [FunctionTransformer(power(k).transform) for k in (1, 2)],
        [FunctionTransformer(partial(np.round, decimals=k)) for k in (-1, 2)],
        [Forgetful(np.abs), Forgetful(np.square)],
        [FrozenEstimator(StandardScaler().fit(X * k)) for k in (1, 99)],
        [Buffered(), Buffered()],
        [Squared(), Squared()],
    ],
)
def test_sharing_steps_changes_no_score(steps):
    models = [make_pipeline(step, Ridge()) for step in steps]
    found = compare(X, y, models, scoring="r2", refit="cv", cv=FOLDS)
    expected = [cross_val_score(model, X, y, cv=FOLDS) for model in models]
    np.testing.assert_allclose(found.replicates_.T, expected)


def test_equal_steps_that_were_built_apart_are_shared():
    def model(final):
        columns = make_column_transformer(
            (FunctionTransformer(partial(np.round, decimals=2)), make_column_selector("a")),
            (StandardScaler(), pd.Index(["b", "c"])),
        )
        return make_pipeline(columns, SpyStep(), final)

    compare(frame(), y, [model(Ridge()), model(LinearRegression())], refit="cv", cv=FOLDS)
    assert len(logged("step")) == 3


@pytest.mark.parametrize(
    "values",
    [
        (1, 1.0),
        (1, True),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (StandardScaler(), StandardScaler().set_output(transform="pandas")),
        (np.arange(2000), np.arange(2000) * (np.arange(2000) != 999)),
        (np.zeros(2, [("time", float)]), np.zeros(2, [("duration", float)])),
        ((value for value in "a"), (value for value in "a")),
    ],
)
def test_values_that_may_act_differently_have_different_keys(values):
    first, second = map(Identities().key, values)
    assert first != second


def test_a_step_is_not_shared_between_models_that_need_y_in_different_forms():
    linear_model = pytest.importorskip("sksurv.linear_model")
    from sklearn_pairboot.survival import Concordance

    class Reading(Squared):
        def fit(self, X, y):
            forms.append(type(y))
            return self

    class Own(BaseEstimator):
        def fit(self, X, y):
            assert isinstance(y, pd.DataFrame)
            return self

        def predict_risk(self, X, horizons, target, landmark):
            return 1 / (1 + np.exp(X[:, :1]))

    forms, finals = [], [linear_model.CoxPHSurvivalAnalysis(1), Own()]
    outcome = pd.DataFrame({"time": np.abs(y), "event": np.arange(60) % 4 > 0})
    models = [make_pipeline(Reading(), final) for final in finals]
    compare(X, outcome, models, scoring=Concordance(5), refit="cv", cv=FOLDS)
    assert forms == [np.ndarray, pd.DataFrame] * 3
