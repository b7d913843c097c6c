"""Each fit's choices, predictions and apparent score, against fitting by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import brier_score_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_pairboot import PairedBootstrapSelector, read_json
from sklearn_pairboot._refit.choices import choices_of
from tests.helpers import compare
from tests.refit.spies import with_ids

X, y = with_ids()
SEARCH = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3, 9, 15]}, cv=2)
MODELS = {"bayes": GaussianNB(), "tuned": Pipeline([("s", StandardScaler()), ("knn", SEARCH)])}
OPTIONS = {"scoring": "brier_score", "refit": True, "n_resamples": 4, "keep": True}
SPLIT = [(np.arange(50), np.arange(50, 90))]


@pytest.mark.parametrize("scheme", [{}, {"refit": "out-of-bag"}, {"refit": ".632+"}, {"cv": SPLIT}])
def test_the_tables_hold_what_each_fit_chose_predicted_and_scored(scheme):
    frame = pd.DataFrame(X, index=np.arange(90)[::-1])
    labels = np.array(["no", "yes"])[y]
    found = compare(frame, labels, MODELS, pos_label="yes", **OPTIONS | scheme)
    splits = dict(enumerate(found.iter_resamples())) | ({-1: SPLIT[0]} if "cv" in scheme else {})
    params, predictions, scores = found.fold_params_, found.fold_predictions_, found.fold_scores_
    assert set(scores["resample"]) == set(predictions["resample"]) == set(splits)
    assert len(params) == len(splits)
    for number, (train, test) in splits.items():
        model, rows = (
            clone(MODELS["tuned"]).fit(X[train], labels[train]),
            SPLIT[0][1] if "cv" in scheme else test,
        )
        own = f"resample == {number} and model == 'tuned'"
        chosen = params.query(own)[["step", "parameter", "value"]].values.tolist()
        assert chosen == [["knn", "n_neighbors", model[-1].best_params_["n_neighbors"]]]
        predicted, risk = predictions.query(own), model.predict_proba(X)[:, 1]
        assert predicted.row.tolist() == rows.tolist()
        assert predicted["predict"].tolist() == model.predict(X[rows]).tolist()
        np.testing.assert_allclose(predicted.predict_proba_yes, risk[rows])
        expected = [brier_score_loss(y[side], risk[side]) for side in (train, test)]
        np.testing.assert_allclose(scores.query(own)[["apparent_score", "test_score"]], [expected])


def test_an_apparent_score_counts_rows_as_the_fit_did():
    weight, aggregate = 1 + X[:, 0] % 3, {"twice": {"mean_squared_error": 2}}
    options = {"scoring": "mean_squared_error", "cv": SPLIT, "aggregate": aggregate}
    found = compare(X, X[:, 1] ** 2, Ridge(), sample_weight=weight, **OPTIONS | options)
    train, _ = next(found.iter_resamples())
    rows = X[train], X[train, 1] ** 2
    fitted = Ridge().fit(*rows, weight[train]).predict(rows[0])
    expected = mean_squared_error(rows[1], fitted, sample_weight=weight[train])
    scores = found.fold_scores_.query("resample == 0").apparent_score
    np.testing.assert_allclose(scores, [expected, 2 * expected])


@pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")
def test_a_choice_is_found_wherever_it_is_made():
    search = GridSearchCV(Ridge(), {"alpha": [2]}, cv=2)
    steps = GridSearchCV(Pipeline([("last", Ridge())]), {"last": [Ridge(3)]}, cv=2)
    columns = make_column_transformer((SelectFromModel(RidgeCV([5])), [1, 2]))
    selector = PairedBootstrapSelector({"only": search}, n_resamples=2)
    calibrated = CalibratedClassifierCV(GridSearchCV(GaussianNB(), {"priors": [[0.5, 0.5]]}), cv=2)
    selection = "columntransformer__selectfrommodel__estimator"
    for model, expected in [
        (search, [("", "alpha", 2)]),
        (steps, [("", "last", "Ridge(alpha=3)")]),
        (TransformedTargetRegressor(search), [("regressor", "alpha", 2)]),
        (VotingRegressor([("a", Ridge()), ("b", search)]), [("b", "alpha", 2)]),
        (make_pipeline(columns, Ridge()), [(selection, "alpha", 5)]),
        (selector, [("", "model", "only"), ("", "alpha", 2)]),
        (calibrated, [(f"calibrated_classifiers__{k}", "priors", (0.5, 0.5)) for k in (0, 1)]),
    ]:
        assert choices_of(clone(model).fit(X, y)) == expected


def test_keeping_changes_no_result_and_puts_no_row_in_it():
    kept, plain = (compare(X, y, MODELS, **OPTIONS | {"keep": keep}) for keep in (True, False))
    assert kept.to_json() == plain.to_json()
    assert not hasattr(read_json(kept.to_json()), "fold_predictions_")
    assert pickle.loads(pickle.dumps(kept)).fold_predictions_.equals(kept.fold_predictions_)


def test_a_failed_fit_has_no_rows():
    class Failing(LogisticRegression):
        def fit(self, X, y):
            assert 0 in X[:, 0]
            return super().fit(X, y)

    found = compare(X, y, MODELS | {"failing": Failing()}, **OPTIONS | {"n_resamples": 10})
    sizes = found.fold_predictions_.groupby("model").size()
    assert sizes.to_dict() == {"bayes": 90, "tuned": 90, "failing": 81}


def test_what_was_not_kept_says_how_to_keep_it():
    found = compare(X, y, GaussianNB(), **OPTIONS | {"keep": "params"})
    assert found.fold_params_.empty
    assert not hasattr(found, "fold_scores_")
    with pytest.raises(AttributeError, match="keep='predictions'"):
        _ = found.fold_predictions_
    with pytest.raises(ValueError, match="keep must be True, or any of"):
        compare(X, y, GaussianNB(), **OPTIONS | {"keep": ["models"]})
    with pytest.raises(ValueError, match="keep is for refitting"):
        compare({"a": y}, y, scoring="roc_auc", keep=True)
