"""The comparison as a scikit-learn estimator, and the shape of what it returns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from sklearn_pairboot import (
    Blocks,
    PairedBootstrapComparison,
    ScorerPair,
    at_threshold,
    partial_auc,
)
from sklearn_pairboot._metrics.table import OWN_METRICS
from tests.helpers import binary_cohort, compare

PREDICTIONS, Y = binary_cohort()
X = np.column_stack(list(PREDICTIONS.values()))


def fitted_models():
    return {
        "logit": LogisticRegression().fit(X, Y),
        "tree": DecisionTreeClassifier(max_depth=1).fit(X, Y),
    }


def test_the_tables_have_their_columns_and_line_up_with_the_arrays():
    comparison = compare(
        PREDICTIONS | {"third": X.mean(axis=1)},
        Y,
        scoring=["roc_auc", "log_loss"],
        by=np.arange(400) % 2,
    )
    assert " ".join(comparison.results_) == (
        "segment metric direction baseline challenger baseline_score challenger_score difference "
        "improvement std_error ci_low ci_high mc_error p_value p_adjusted verdict n_undefined"
    )
    assert (
        " ".join(comparison.scores_)
        == "segment metric model score std_error ci_low ci_high n_undefined"
    )
    assert " ".join(comparison.diagnostics_) == "code segment metric message"
    assert comparison.results_.challenger.tolist() == ["new", "third"] * 6
    np.testing.assert_allclose(
        comparison.differences_.std(axis=0, ddof=1), comparison.results_.std_error
    )
    np.testing.assert_allclose(
        comparison.replicates_.std(axis=0, ddof=1), comparison.scores_.std_error
    )


@pytest.mark.parametrize("form", [dict, lambda d: list(d.items())])
def test_parameters_reach_inside_without_changing_the_users_models(form):
    models = fitted_models()
    given = form(models)
    comparison = PairedBootstrapComparison(given)
    assert comparison.get_params()["logit__max_iter"] == 100
    comparison.set_params(logit__max_iter=5, n_resamples=500)
    now = dict(comparison.estimators)
    assert (now["logit"].max_iter, models["logit"].max_iter, comparison.n_resamples) == (
        5,
        100,
        500,
    )
    assert not hasattr(now["logit"], "coef_")
    assert now["tree"] is models["tree"]
    assert dict(given)["logit"] is models["logit"]
    with pytest.raises(ValueError, match="Invalid parameter"):
        comparison.set_params(forest__max_depth=2)


def test_unnamed_models_are_reached_by_their_given_names():
    comparison = PairedBootstrapComparison(list(fitted_models().values()))
    assert comparison.set_params(logisticregression__max_iter=5).estimators[0].max_iter == 5
    assert (
        PairedBootstrapComparison(LogisticRegression())
        .set_params(logisticregression__max_iter=5)
        .estimators.max_iter
        == 5
    )


def test_frozen_models_and_metric_objects_survive_clone():
    models = {name: FrozenEstimator(model) for name, model in fitted_models().items()}
    scoring = [partial_auc(0.2), ScorerPair(at_threshold("f1", 0.5), at_threshold("f1", 0.3))]
    comparison = compare(X, Y, models, scoring=scoring, resampling=Blocks(4))
    again = compare(X, Y, **clone(comparison).get_params(deep=False))
    pd.testing.assert_frame_equal(again.results_, comparison.results_)


def test_a_pickle_answers_as_the_original():
    scoring = [
        *set(OWN_METRICS) - {"mean_loss", "mean_score"},
        "r2",
        "f1_macro",
        "rand_score",
        at_threshold("f1", 0.3),
    ]
    comparison = compare(X, Y, fitted_models(), scoring=sorted(scoring, key=str), n_resamples=100)
    restored = pickle.loads(pickle.dumps(comparison))
    pd.testing.assert_frame_equal(
        restored.confidence_interval(0.9, method="bca"),
        comparison.confidence_interval(0.9, method="bca"),
    )
    np.testing.assert_array_equal(
        next(restored.iter_resamples()), next(comparison.iter_resamples())
    )


def test_it_can_end_a_pipeline():
    pipeline = make_pipeline(
        FunctionTransformer(np.log), PairedBootstrapComparison(scoring="roc_auc", random_state=0)
    )
    pd.testing.assert_frame_equal(
        pipeline.fit(X, Y)[-1].results_, compare(X, Y, scoring="roc_auc").results_
    )
    assert "PairedBootstrapComparison" in pipeline._repr_html_()


def test_results_need_a_fit():
    for method in ("confidence_interval", "iter_resamples", "summary"):
        with pytest.raises(NotFittedError):
            getattr(PairedBootstrapComparison(), method)()
