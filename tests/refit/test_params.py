"""Fit parameters keep their meaning on a resample's rows, or are refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.helpers import compare
from tests.refit.spies import LOG, Spy, SpyStep, logged, with_ids

X, y = with_ids()
OTHER = with_ids(seed=1)[0]
ROWS = np.arange(90)
QUICK = {"refit": True, "n_resamples": 2, "scoring": "accuracy"}


class Open(Spy):
    def fit(self, X, y, **params):
        LOG.append(("params", params))
        return super().fit(X[:, :1].toarray() if sparse.issparse(X) else X, y)

    def predict(self, X):
        return np.zeros(X.shape[0], int)


class Shifted(Spy):
    def predict(self, X, extra=0):
        return super().predict(X)


@pytest.mark.parametrize(
    ("value", "read"),
    [
        (range(90), list),
        (pa.array(ROWS), np.asarray),
        ({"ids": ROWS, "n": 3}, lambda value: value["ids"]),
        ((ROWS, ROWS), lambda value: value[1]),
    ],
)
def test_a_value_per_row_follows_its_rows_in_any_form(value, read):
    compare(X, y, Spy(), params={"extra": value}, **QUICK)
    ids, fit = logged("fit")[0]
    np.testing.assert_array_equal(read(fit["extra"]), ids)


@pytest.mark.parametrize(
    "params", [{"X_val": OTHER, "y_val": y}, {"eval_set": [(OTHER, y)]}, {"cat_features": ROWS}]
)
def test_what_is_not_of_the_rows_stays_whole_whatever_its_length(params):
    compare(X, y, Open(), params=params, **QUICK)
    np.testing.assert_equal(logged("params")[0][0], params)


def test_validation_weights_are_not_the_rows_weights():
    params = {"eval_sample_weight": [np.ones(5)]}
    compare(X, y, Open(), params=params, sample_weight=ROWS + 1, **QUICK)
    assert logged("params")[0][0].keys() == {"eval_sample_weight", "sample_weight"}


def test_a_length_that_fits_rows_and_columns_is_refused():
    square = np.tile(X, 30)
    with pytest.raises(ValueError, match="as many rows as columns"):
        compare(square, y, Spy(), params={"extra": ROWS}, **QUICK)
    compare(square, y, Spy(), params={"sample_weight": ROWS}, **QUICK)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        (Shifted(), {"extra": ROWS}),
        (GridSearchCV(make_pipeline(Shifted()), {}), {"shifted__extra": ROWS}),
        (Open(), {"offset": ROWS}),
        (Open(), {"init_score": np.zeros(3 * 90)}),
    ],
)
def test_what_a_prediction_needs_too_is_refused(model, params):
    with pytest.raises(ValueError, match="would predict without it"):
        compare(X, y, model, params=params, **QUICK)


def test_an_offset_is_known_under_its_alias():
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(SpyStep(), Shifted().set_fit_request(extra="log_years"))
        with pytest.raises(ValueError, match=r"params\['log_years'\] is part of each row's"):
            compare(X, y, model, params={"log_years": ROWS}, **QUICK)


def test_an_option_with_the_name_of_an_offset_is_passed():
    compare(X, y, Open(), params={"baseline": "mean", "offset": 0.5}, **QUICK)
    assert logged("params")[0][0] == {"baseline": "mean", "offset": 0.5}


def test_the_sizes_of_queries_are_refused():
    with pytest.raises(ValueError, match=r"refers to rows by their positions.*qid"):
        compare(X, y, Open(), params={"group": [30, 30, 30]}, **QUICK)


def test_what_names_a_model_replaces_what_goes_to_all():
    compare(X, y, {"a": Spy(), "b": Spy()}, params={"b__extra": 2, "extra": 1}, **QUICK)
    assert [fit["extra"] for _, fit in logged("fit")[:2]] == [1, 2]


def test_a_name_of_both_a_model_and_anothers_step_is_refused():
    models, params = {"spy": Spy(), "piped": make_pipeline(Spy())}, {"spy__extra": 1}
    with pytest.raises(ValueError, match="Add 'piped__spy__extra' if it is for both"):
        compare(X, y, models, params=params, **QUICK)
    compare(X, y, models, params=params | {"piped__spy__extra": 2}, **QUICK)
    assert [fit["extra"] for _, fit in logged("fit")[:2]] == [1, 2]


@pytest.mark.parametrize(
    "params",
    [
        {"eval_set": [(OTHER, y), (X[::9], y[::9])]},
        {"eval_set": (X.tolist(), y.tolist())},
        {"X_val": X, "y_val": y},
        {"X_val": np.vstack([OTHER, X[7]]).astype(np.float32)},
        {"eval_data": {"held": pl.DataFrame(X[:9])}},
        {"validation_data": (sparse.csr_array(X[:9]), y[:9])},
        {"holdout": (pd.DataFrame(X[:9]), y[:9])},
    ],
)
def test_a_validation_set_of_scored_rows_is_refused(params):
    with pytest.raises(ValueError, match="holds rows of X that model 'open' is scored on"):
        compare(X, y, Open(), params=params, **QUICK)


def test_scored_rows_are_recognised_behind_the_steps_before():
    model = make_pipeline(StandardScaler(), Open())
    params = {"open__X_val": StandardScaler().fit_transform(X)[:9]}
    with pytest.raises(ValueError, match="holds rows of X"):
        compare(X, y, model, params=params, **QUICK)
    compare(X, y, model, params={"open__X_val": OTHER}, **QUICK)


def test_scored_rows_are_recognised_by_their_amounts():
    params = {"eval_set": [(np.exp(X[:20, 1:]), X[:20, 1])]}
    with pytest.raises(ValueError, match="holds rows of X"):
        compare(X, X[:, 1], Pipeline([("m", Ridge())]), refit="cv", params=params)


def test_training_rows_of_a_given_split_may_validate():
    split, params = [(ROWS[:60], ROWS[60:])], {"eval_set": [(X[:60], y[:60])]}
    compare(X, y, Open(), cv=split, params=params, **QUICK)
    with pytest.raises(ValueError, match="holds rows of X"):
        compare(X, y, Open(), cv=split, params={"eval_set": [(X[:61], y[:61])]}, **QUICK)


@pytest.mark.parametrize("n_levels", [2, 6, 12, 50])
def test_rows_that_are_alike_by_chance_are_told_from_scored_ones(n_levels):
    for seed in range(10):
        table = pd.DataFrame(np.random.default_rng(seed).integers(n_levels, size=(700, 3)))
        own, labels = table[:500], np.arange(500) % 2
        compare(own, labels, Open(), params={"X_val": table[500:].reset_index(drop=True)}, **QUICK)
        for part in (own.sample(200, random_state=seed), own.to_numpy()[100:300]):
            with pytest.raises(ValueError, match="holds rows of X"):
                compare(own, labels, Open(), params={"X_val": part}, **QUICK)


def test_validation_rows_pass_through_the_steps_that_a_pipeline_would_send_them_through():
    class Validated(Spy):
        def fit(self, X, y, X_val=None):
            return super().fit(X, y, extra=X_val)

    with sklearn.config_context(enable_metadata_routing=True):
        steps = [StandardScaler(), Validated().set_fit_request(X_val=True)]
        models = [make_pipeline(*steps, transform_input=["X_val"]) for _ in range(2)]
        compare(X, y, models, refit="cv", cv=KFold(2), params={"X_val": OTHER})
    expected = StandardScaler().fit(X[45:]).transform(OTHER)
    np.testing.assert_allclose([fit["extra"] for _, fit in logged("fit")[:2]], [expected] * 2)


def test_labels_of_rows_are_not_taken_for_their_positions():
    table = pd.DataFrame(X, index=ROWS[::-1])
    with pytest.raises(ValueError, match=r"X\.index\.get_indexer"):
        compare(table, y, Spy(), cv=[(table.index[:60], table.index[60:])], **QUICK)
    mask = pd.Series(ROWS < 60)
    with pytest.raises(ValueError, match="the same index labels in another order"):
        compare(table, y, Spy(), cv=[(mask, ~mask)], **QUICK)
    table = table.sort_index()
    compare(table, y, Spy(), cv=[(table.index[:60], table.index[60:])], **QUICK)
