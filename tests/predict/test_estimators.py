"""Fitted estimators, callables and pairs of scorers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import sparse
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import get_scorer, make_scorer
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from sklearn_pairboot import ScorerPair, _compat, at_threshold
from tests.helpers import binary_cohort, codes, compare, logistic

X, Y = make_classification(200, 5, class_sep=0.7, random_state=0)
LOGIT = LogisticRegression().fit(X, Y)


def assert_replays(scorer, model, data, y=Y):
    comparison = compare(data, y, model, scoring=scorer, n_resamples=100)
    for value, rows in zip(
        comparison.replicates_[:3, 0], comparison.iter_resamples(), strict=False
    ):
        assert value == approx(scorer(model, data[rows], None if y is None else y[rows]))


class Counting(LogisticRegression):
    calls = 0

    def predict_proba(self, X):
        Counting.calls += 1
        return super().predict_proba(X)


def test_each_estimator_predicts_once():
    def mean_risk(estimator, X, y):
        return estimator.predict_proba(X)[:, 1].mean()

    custom = make_scorer(lambda y, p: np.abs(y - p).mean(), response_method="predict_proba")
    scoring = {
        "a": "brier_score",
        "b": "log_loss",
        "c": mean_risk,
        "d": custom,
        "e": at_threshold("f1", 0.4),
    }
    Counting.calls = 0
    compare(X, Y, Counting().fit(X, Y), scoring=scoring, by=X[:, 0] > 0, n_resamples=100)
    assert Counting.calls == 1


def test_a_callable_gets_the_real_rows_and_estimator():
    def profit(estimator, X, y):
        assert isinstance(estimator, LogisticRegression)
        shifted = estimator.predict(X + 1).mean()
        return (estimator.predict(X) * y) @ X[:, 0] + estimator.coef_.sum() + shifted

    assert_replays(profit, LOGIT, X)


def test_a_callable_that_changes_its_rows_gets_fresh_predictions():
    def without_first_features(estimator, X, y):
        X[:, :3] = 0
        return (estimator.predict(X) == y).mean()

    before = X.copy()
    assert_replays(without_first_features, LOGIT, X)
    np.testing.assert_array_equal(X, before)


def test_a_scorer_may_be_called_within_a_callable():
    pipeline = make_pipeline(StandardScaler(), LinearSVC()).fit(X, Y)
    assert_replays(lambda e, X, y: get_scorer("roc_auc")(e, X, y) + e[-1].C, pipeline, X)


def test_scorers_still_work_if_their_private_parts_move(monkeypatch):
    scorer = make_scorer(metrics.f1_score)
    expected = compare(X, Y, LOGIT, scoring=scorer, n_resamples=100)
    monkeypatch.setattr(_compat, "_SCORER_TYPE", None)
    found = compare(X, Y, LOGIT, scoring=scorer, n_resamples=100)
    assert found._study.metrics[0].traits.is_replayed
    np.testing.assert_allclose(found.replicates_, expected.replicates_)


def test_a_callable_scores_precomputed_columns():
    predictions, y = binary_cohort()
    scoring = {
        "named": "neg_brier_score",
        "called": lambda e, X, y: get_scorer("neg_brier_score")(e, X, y),
    }
    found = compare(predictions, y, scoring=scoring, n_resamples=100).replicates_
    np.testing.assert_allclose(found[:, :2], found[:, 2:])


def test_the_default_is_the_estimators_own_score():
    search = GridSearchCV(LogisticRegression(), {"tol": [1e-4]}, scoring="neg_log_loss").fit(X, Y)
    dummy = DummyClassifier().fit(X, Y)
    assert compare(X, Y, [dummy, LOGIT]).scores_.score[0] == dummy.score(X, Y)
    for model in (LOGIT, LinearRegression().fit(X, Y), make_pipeline(search), search):
        assert compare(X, Y, model).scores_.score.item() == approx(model.score(X, Y))
    mixture = GaussianMixture().fit(X)
    assert compare(X, None, mixture, n_resamples=100).scores_.score.item() == approx(
        mixture.score(X)
    )
    with pytest.raises(ValueError, match="different score methods"):
        compare(X, Y, [LOGIT, search])
    with pytest.raises(ValueError, match="Try 'roc_auc'"):
        compare(*binary_cohort())


@pytest.mark.parametrize(
    "container",
    [sparse.coo_matrix, sparse.csr_array, pd.DataFrame, pl.DataFrame, np.ndarray.tolist],
)
def test_any_container_of_features(container):
    scoring = {"kernel": "accuracy", "replay": lambda e, X, y: (e.predict(X) == y).mean()}
    model = LogisticRegression().fit(container(X), Y)
    found = compare(container(X), Y, model, scoring=scoring, n_resamples=100).replicates_
    expected = compare(X, Y, LOGIT, n_resamples=100).replicates_
    np.testing.assert_allclose(found, np.tile(expected, 2))


def test_text_features():
    texts = ["good fine", "bad poor", "good bad", "fine poor"] * 10
    y = np.array([1, 0, 1, 0] * 9 + [0, 1, 0, 1])
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, y)
    scoring = {"kernel": "accuracy", "replay": lambda e, X, y: e.score(X, y)}
    assert compare(texts, y, model, scoring=scoring, n_resamples=100).scores_.score.tolist() == [
        0.9,
        0.9,
    ]


def test_models_are_named_and_compared_with_the_baseline():
    weak = logistic(1e3).fit(X, Y)
    names = compare(X, Y, [LOGIT, weak, LinearSVC().fit(X, Y)], baseline="linearsvc").results_
    assert names.challenger.tolist() == ["logisticregression-1", "logisticregression-2"]
    assert set(names.baseline) == {"linearsvc"}
    assert compare(X, Y, [("a", LOGIT), ("b", weak)]).results_.challenger.item() == "b"
    assert compare(X[:, :2], Y, scoring="roc_auc").scores_.model.tolist() == ["model_0", "model_1"]


def test_two_scorers_on_one_model():
    pair = ScorerPair(at_threshold("recall", 0.7), at_threshold("recall", 0.3))
    row = compare(X, Y, LOGIT, scoring=pair).results_.iloc[0]
    p = LOGIT.predict_proba(X)[:, 1]
    assert (row.baseline, row.challenger, row.verdict) == ("recall@0.7", "recall@0.3", "better")
    assert row.difference == approx(((p >= 0.3) & (p < 0.7))[Y == 1].mean())


def test_different_metrics_have_an_interval_and_no_winner():
    comparison = compare(X, Y, LOGIT, scoring=ScorerPair("accuracy", get_scorer("roc_auc")))
    row = comparison.results_.iloc[0]
    assert row.ci_low > 0
    assert row.p_value < 0.05
    assert row.verdict == "none"
    assert "different_metrics" in codes(comparison)


def test_the_first_scorer_belongs_to_the_baseline():
    predictions, y = binary_cohort()
    pair = ScorerPair(at_threshold("recall", 0.7), at_threshold("recall", 0.3))
    row = compare(predictions, y, scoring=pair, baseline="new").results_.iloc[0]
    assert row.baseline_score == approx((predictions["new"][y == 1] >= 0.7).mean())
    assert row.challenger_score == approx((predictions["old"][y == 1] >= 0.3).mean())


def test_a_loss_keeps_its_direction_whatever_make_scorer_was_told():
    predictions, y = binary_cohort()
    scoring = {
        "negated": make_scorer(metrics.mean_squared_error, greater_is_better=False),
        "as_is": make_scorer(metrics.mean_squared_error),
    }
    results = compare(predictions, y, scoring=scoring).results_
    assert results.direction.tolist() == ["higher", "lower"]
    assert results.verdict.tolist() == ["better", "better"]


@pytest.mark.parametrize(
    ("estimators", "options", "error", "message"),
    [
        (LogisticRegression(), {}, NotFittedError, "refit=True.*FrozenEstimator"),
        ([get_scorer("f1"), get_scorer("recall")], {}, TypeError, r"ScorerPair\(scorer_a"),
        ({"a": Y, "b": Y}, {}, TypeError, "Predictions go to fit"),
        (LinearSVC().fit(X, Y), {"scoring": "log_loss"}, TypeError, "no predict_proba"),
        (LOGIT, {"scoring": "auc"}, ValueError, "Did you mean 'roc_auc'"),
        (LOGIT, {"scoring": metrics.f1_score}, TypeError, r"make_scorer\(f1_score\)"),
        (LOGIT, {"scoring": ["f1", "f1"]}, ValueError, "twice"),
        (LOGIT, {"scoring": lambda e, X, y: {"a": 1}}, ValueError, "dict"),
        (LOGIT, {"scoring": lambda e, X, y: 1 / 0}, ValueError, "ZeroDivisionError"),
        (LOGIT, {"scoring": ScorerPair("f1", "log_loss")}, ValueError, "same direction"),
        (LOGIT, {"scoring": lambda e, X, y: 1, "sample_weight": Y}, ValueError, "sample_weight"),
        (LOGIT, {"baseline": "old"}, ValueError, "not among the models"),
        (LogisticRegression().fit(X, Y + 5), {}, ValueError, "as it was coded in training"),
    ],
)
def test_mistakes_are_named(estimators, options, error, message):
    with pytest.raises(error, match=message):
        compare(X, Y, estimators, **options)


@pytest.mark.parametrize("pos_label", ["bad", "ok"])
@pytest.mark.parametrize(
    ("name", "scorer"),
    [
        ("log_loss", make_scorer(metrics.log_loss)),
        (
            "log_loss",
            make_scorer(metrics.log_loss, response_method="predict_proba", labels=["bad", "ok"]),
        ),
        ("neg_brier_score", make_scorer(metrics.brier_score_loss, greater_is_better=False)),
        ("roc_auc", make_scorer(metrics.roc_auc_score)),
    ],
)
def test_a_known_function_means_the_same_when_it_is_replayed(name, scorer, pos_label):
    predictions, y = binary_cohort()
    words = np.where(y, pos_label, "ok" if pos_label == "bad" else "bad")
    scoring = {"kernel": name, "replay": scorer}
    comparison = compare(predictions, words, scoring=scoring, pos_label=pos_label, n_resamples=100)
    assert comparison._study.metrics[1].traits.is_replayed
    np.testing.assert_allclose(comparison.replicates_[:, 2:], comparison.replicates_[:, :2])
    assert comparison.results_.verdict.tolist() == ["better", "better"]


def test_probabilities_of_class_0_are_not_scored_as_numbers():
    with pytest.raises(ValueError, match="class other than 1"):
        compare(*binary_cohort(), scoring="mean_squared_error", pos_label=0)


def test_searches_that_score_differently_are_not_compared_by_default():
    searches = {
        refit: GridSearchCV(
            LogisticRegression(), {"tol": [1e-4]}, scoring=["f1", "roc_auc"], refit=refit
        ).fit(X, Y)
        for refit in ("f1", "roc_auc")
    }
    assert compare(X, Y, searches["f1"]).scores_.score.item() == approx(searches["f1"].score(X, Y))
    with pytest.raises(ValueError, match="different score methods"):
        compare(X, Y, searches)


def test_classes_shifted_by_one_are_refused():
    with pytest.raises(ValueError, match="as it was coded in training"):
        compare(X, Y + 1, LOGIT, scoring="accuracy")
    listed = compare(X, Y + 1, LOGIT, scoring="accuracy", labels=[0, 1, 2])
    assert listed.scores_.score.item() == approx(LOGIT.score(X, Y + 1))


class Plain:
    __slots__ = ()

    def predict(self, X):
        return LOGIT.predict(X)

    def predict_proba(self, X):
        return LOGIT.predict_proba(X)


class Untagged(Plain, BaseEstimator):
    classes_ = np.array([1, 0])

    def predict_proba(self, X):
        return LOGIT.predict_proba(X)[:, ::-1]


class MixinOnly(ClassifierMixin, Plain):
    def fit(self, X, y):
        return self


@pytest.mark.parametrize("model", [Plain(), Untagged(), MixinOnly(), FrozenEstimator(Plain())])
def test_classifiers_from_outside_scikit_learn(model):
    scoring = [
        "observed_expected",
        "lorenz_gini",
        "log_loss",
        lambda e, X, y: (e.predict(X) == y).mean(),
    ]
    for entry in scoring:
        found = compare(X, Y, {"own": LOGIT, "other": model}, scoring=entry, n_resamples=100)
        assert not found.differences_.any()


def test_a_custom_score_of_two_columns_of_counts():
    y = np.arange(40) % 7
    inside = make_scorer(lambda y, ends: np.mean((ends[:, 0] <= y) & (y <= ends[:, 1])))
    ends = np.tile([1, 4], (40, 1))
    found = compare({"m": ends}, y, scoring=inside, n_resamples=100)
    assert found.scores_.score.item() == approx(np.isin(y, [1, 2, 3, 4]).mean())
