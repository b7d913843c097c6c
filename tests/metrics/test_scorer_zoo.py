"""Scorers as users write them, against the same scorers called by hand or by cross_validate."""

import warnings
from functools import partial, update_wrapper, wraps

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import make_classification
from sklearn.feature_selection import RFE
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_pairboot import ScorerPair, as_scorer
from tests.helpers import binary_cohort, codes, compare

N = 150
X, Y = make_classification(N, 5, weights=[0.6], flip_y=0.2, random_state=0)
THREE = np.digitize(X[:, 0] + X[:, 1] + np.random.default_rng(0).normal(size=N), [-1, 1])
OUTCOMES = {
    "binary": Y,
    "words": np.where(Y, "bad", "good"),
    "one_two": Y + 1,
    "three": THREE,
    "amounts": np.exp(X[:, 0] / 2) + Y,
}
RESAMPLES = list(np.random.default_rng(0).integers(N, size=(3, N)))
FOLDS = KFold(3, shuffle=True, random_state=0)
of_probabilities = partial(make_scorer, response_method="predict_proba")


def recall_of(y, p, pos_label=0):
    return metrics.recall_score(y, p, pos_label=pos_label)


def mean_risk(y, p, pos_label=0):
    return p[y == pos_label].mean()


def recall_or_macro(y, p, pos_label=None):
    if pos_label is None:
        return metrics.recall_score(y, p, average="macro")
    return recall_of(y, p, pos_label)


def some_columns(y, p, labels=(0, 2)):
    return p[:, list(labels)].sum(axis=1) @ np.isin(y, labels) / len(y)


def with_keywords(y, p, **options):
    return p[y == options["pos_label"]].mean()


@wraps(metrics.recall_score)
def wrapped(y, p, **options):
    return metrics.recall_score(y, p, **{"pos_label": 0} | options)


class Recall:
    def __call__(self, y, p, pos_label="bad"):
        return recall_of(y, p, pos_label)


def named(function, **fixed):
    return update_wrapper(partial(function, **fixed), function)


ZOO = {
    "binary": [
        make_scorer(partial(metrics.recall_score, pos_label=0)),
        make_scorer(partial(named(metrics.fbeta_score, pos_label=0, beta=1), beta=2)),
        make_scorer(partial(metrics.recall_score, pos_label=0), pos_label=1),
        make_scorer(partial(metrics.f1_score, average="macro")),
        make_scorer(partial(metrics.f1_score, average="macro", labels=[0])),
        make_scorer(partial(metrics.precision_score, pos_label=0, labels=[0, 1])),
        make_scorer(partial(metrics.f1_score, average=None, labels=[0])),
        make_scorer(recall_of),
        make_scorer(recall_or_macro),
        make_scorer(wrapped),
        make_scorer(metrics.roc_auc_score),
        make_scorer(metrics.accuracy_score, greater_is_better=False),
        of_probabilities(partial(metrics.average_precision_score, pos_label=0)),
        of_probabilities(partial(metrics.brier_score_loss, pos_label=0), greater_is_better=False),
        of_probabilities(partial(metrics.roc_auc_score, max_fpr=0.3)),
        of_probabilities(metrics.mean_squared_error, greater_is_better=False),
        of_probabilities(mean_risk),
        of_probabilities(partial(mean_risk, pos_label=1)),
        of_probabilities(with_keywords, pos_label=0),
        of_probabilities(partial(with_keywords, pos_label=0)),
        make_scorer(mean_risk, response_method=("decision_function", "predict_proba")),
        make_scorer(mean_risk, response_method=["predict_proba", "predict"]),
        make_scorer(mean_risk, response_method=["predict_log_proba"]),
        partial(metrics.get_scorer("roc_auc")),
        lambda model, X, y=None: np.array([model.score(X, y)]),
    ],
    "words": [
        make_scorer(partial(metrics.f1_score, pos_label="bad")),
        make_scorer(metrics.f1_score, pos_label="good"),
        make_scorer(Recall()),
        make_scorer(recall_or_macro),
        of_probabilities(partial(mean_risk, pos_label="bad")),
        of_probabilities(partial(metrics.average_precision_score, pos_label="bad")),
        of_probabilities(metrics.log_loss, labels=["bad", "good"], greater_is_better=False),
        of_probabilities(lambda y, p: p[y == "good"].mean()),
    ],
    "one_two": [
        make_scorer(partial(metrics.precision_score, pos_label=2)),
        of_probabilities(lambda y, p, pos_label=1: p[y == pos_label].mean()),
    ],
    "three": [
        make_scorer(partial(metrics.recall_score, average="macro", labels=[0, 2])),
        make_scorer(partial(metrics.f1_score, average="weighted")),
        make_scorer(partial(metrics.cohen_kappa_score, weights="linear")),
        of_probabilities(partial(metrics.roc_auc_score, multi_class="ovo")),
        of_probabilities(partial(metrics.top_k_accuracy_score, k=1)),
        of_probabilities(some_columns),
    ],
    "amounts": [
        make_scorer(partial(metrics.mean_pinball_loss, alpha=0.9), greater_is_better=False),
        make_scorer(partial(metrics.mean_tweedie_deviance, power=1.5), greater_is_better=False),
        make_scorer(metrics.mean_absolute_error, multioutput="raw_values"),
        make_scorer(lambda y, p, cap=2: np.minimum(abs(y - p), cap).mean(), cap=0.5),
    ],
}
CASES = [(kind, position) for kind, scorers in ZOO.items() for position in range(len(scorers))]


def number(scorer):
    return lambda model, X, y: np.asarray(scorer(model, X, y)).item()


def assert_same_as_by_hand(scorer, models, y):
    by_hand = number(scorer or (lambda model, X, y: model.score(X, y)))
    fitted = {name: clone(model).fit(X, y) for name, model in models.items()}
    found = compare(X, y, fitted, scoring=scorer, resampling=RESAMPLES)
    rows = [np.arange(N), *found.iter_resamples()]
    expected = [[by_hand(model, X[r], y[r]) for model in fitted.values()] for r in rows]
    assert_allclose([found.scores_.score, *found.replicates_], expected, rtol=1e-6)
    return by_hand


@pytest.mark.parametrize(("kind", "position"), CASES)
def test_a_scorer_gives_what_it_gives_in_scikit_learn(kind, position):
    scorer, y = ZOO[kind][position], OUTCOMES[kind]
    models = {"a": LogisticRegression(), "b": GaussianNB()}
    if kind == "amounts":
        models = {"a": PoissonRegressor(), "b": GammaRegressor()}
    by_hand = assert_same_as_by_hand(scorer, models, y)
    found = compare(X, y, models, scoring={"s": scorer}, refit="cv", cv=FOLDS)
    folds = [
        cross_validate(m, X, y, scoring=by_hand, cv=FOLDS)["test_score"] for m in models.values()
    ]
    assert_allclose(found.replicates_, np.transpose(folds), rtol=1e-6)


class Strict(Pipeline):
    def score(self, X, y):
        return metrics.precision_score(y, self.predict(X))


def searching(**options):
    return GridSearchCV(LogisticRegression(), {"tol": [1e-4]}, cv=2, **options)


def booster(package, name, **options):
    return lambda: getattr(pytest.importorskip(package), name)(**options)


OWN_SCORES = {
    "search": lambda: searching(scoring=make_scorer(partial(metrics.recall_score, pos_label=0))),
    "search of two": lambda: searching(scoring={"r": make_scorer(recall_of), "f": "f1"}, refit="r"),
    "search of steps": lambda: GridSearchCV(
        Pipeline([("m", Ridge())]), {"m": [GaussianNB()]}, cv=2
    ),
    "subclass": lambda: Strict([("scale", StandardScaler()), ("model", LogisticRegression())]),
    "selector": lambda: RFE(LogisticRegression()),
    "glm": lambda: make_pipeline(StandardScaler(), PoissonRegressor()),
    "lightgbm": booster("lightgbm", "LGBMClassifier", n_estimators=3, verbose=-1, n_jobs=1),
    "xgboost": booster("xgboost", "XGBRegressor", n_estimators=3, n_jobs=1),
    **{
        name: booster(
            "catboost", name, iterations=3, verbose=0, allow_writing_files=False, thread_count=1
        )
        for name in ("CatBoostClassifier", "CatBoostRegressor")
    },
}


@pytest.mark.parametrize("name", OWN_SCORES)
def test_the_default_is_whatever_the_estimators_score_computes(name):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")  # LightGBM's own
        assert_same_as_by_hand(None, {name: OWN_SCORES[name]()}, Y)


def test_metrics_of_imbalanced_learn():
    imbalanced = pytest.importorskip("imblearn.metrics")
    for function in (
        imbalanced.geometric_mean_score,
        partial(imbalanced.specificity_score, pos_label=0),
    ):
        assert_same_as_by_hand(make_scorer(function), {"a": GaussianNB()}, Y)


def test_one_score_method_with_two_meanings_is_refused():
    y = OUTCOMES["amounts"]
    with pytest.raises(ValueError, match="different score methods"):
        compare(X, y, [PoissonRegressor().fit(X, y), GammaRegressor().fit(X, y)])


def test_a_scorer_that_requests_weights():
    weight, model = 1 + THREE, GaussianNB().fit(X, Y)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(partial(metrics.recall_score, pos_label=0))
        scorer.set_score_request(sample_weight=True)
        found = compare(X, Y, model, scoring=scorer, sample_weight=weight, n_resamples=100)
        assert_allclose(found.scores_.score, scorer(model, X, Y, sample_weight=weight))


def test_a_partial_is_the_metric_that_it_fixes():
    predictions, y = binary_cohort()
    labels = {name: (p > 0.4).astype(int) for name, p in predictions.items()}
    of_zero = make_scorer(partial(metrics.recall_score, pos_label=0))
    for other, has_winner in (
        ("recall", False),
        (make_scorer(metrics.recall_score, pos_label=0), True),
    ):
        found = compare(labels, y, scoring=ScorerPair(of_zero, other), n_resamples=100)
        assert ("different_metrics" in codes(found)) != has_winner
    loss = make_scorer(partial(metrics.mean_pinball_loss, alpha=0.9))
    assert compare(predictions, y, scoring=loss).results_.direction.item() == "lower"


def test_the_comparisons_event_serves_a_scorer_that_names_none():
    words, model = OUTCOMES["words"], GaussianNB().fit(X, OUTCOMES["words"])
    expected = recall_of(words, model.predict(X), "bad")
    for function in (recall_of, recall_or_macro, metrics.recall_score):
        found = compare(
            X, words, model, scoring=make_scorer(function), pos_label="bad", resampling=RESAMPLES
        )
        assert_allclose(found.scores_.score, expected)


def test_a_customary_default_gives_way_to_a_named_event_only():
    y = OUTCOMES["one_two"]
    model = GaussianNB().fit(X, y)
    usual = make_scorer(lambda y, p, pos_label=1: recall_of(y, p, pos_label))
    scoring = {"usual": usual, "of two": make_scorer(metrics.recall_score, pos_label=2)}
    for pos_label, events in ((None, [1, 2]), (2, [2, 2])):
        found = compare(X, y, model, scoring=scoring, pos_label=pos_label, resampling=RESAMPLES)
        assert_allclose(found.scores_.score, [recall_of(y, model.predict(X), e) for e in events])


def test_the_names_that_other_fields_use():
    model = GaussianNB().fit(X, Y)
    tn, _, fn, _ = metrics.confusion_matrix(Y, model.predict(X)).ravel()
    expected = {
        "sensitivity": metrics.recall_score(Y, model.predict(X)),
        "ppv": metrics.precision_score(Y, model.predict(X)),
        "npv": tn / (tn + fn),
        "accuracy_ratio": 2 * metrics.roc_auc_score(Y, model.predict_proba(X)[:, 1]) - 1,
    }
    scores = compare(X, Y, model, scoring=list(expected)).scores_
    assert dict(zip(scores.metric, scores.score, strict=True)) == pytest.approx(expected)
    assert {name: as_scorer(name)(model, X, Y) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: np.mean(a == b),
        lambda real, guess, k=3: np.mean(real == guess),
        lambda y, p, weight: 0,
        partial(metrics.fbeta_score, beta=2),
        Recall(),
    ],
)
def test_a_metric_of_predictions_is_shown_the_way(function):
    with pytest.raises(TypeError, match=r"Write make_scorer\("):
        compare(*binary_cohort(), scoring=function)


def overlap(y, p):
    return np.mean([len(set(a) & set(b)) / len(set(a) | set(b)) for a, b in zip(y, p, strict=True)])


def exact(y, p):
    return np.mean([a.strip() == b.strip() for a, b in zip(y, p, strict=True)])


def is_equal(y, p):
    return np.mean([list(a) == list(b) and np.ndim(a) == 1 for a, b in zip(y, p, strict=True)])


def is_listed(y, p):
    return np.mean([a in list(b) for a, b in zip(y, p, strict=True)])


def picks(sizes, items, seed):
    rng = np.random.default_rng(seed)
    return [rng.choice(items, rng.choice(sizes), replace=False).tolist() for _ in range(N)]


def one_of(items, seed):
    return [row[0] for row in picks([1], items, seed)]


WORDS = ["Paris", "paris", "Rome", "a b", "Oslo"]
FREE_FORM = {
    "tokens": (overlap, picks([1, 2, 3], WORDS, 0), picks([0, 2, 3], WORDS, 1)),
    "sets": (overlap, *([set(row) for row in picks([1, 2], 9, seed)] for seed in (0, 1))),
    "tokens of one length": (overlap, picks([2], WORDS, 0), picks([2], WORDS, 1)),
    "top three of some": (overlap, picks([1, 2], 9, 0), picks([3], 9, 1)),
    "top three of two": (overlap, picks([2], 9, 0), picks([3], 9, 1)),
    "some of two": (overlap, picks([2], 9, 0), picks([1, 3], 9, 1)),
    "sets of classes": (is_listed, one_of(3, 0), picks([1, 2], 3, 1)),
    "two guesses": (is_listed, one_of(WORDS[1:], 0), picks([2], WORDS[1:], 1)),
    "one token": (is_equal, picks([1], WORDS, 0), picks([1], WORDS, 1)),
    "one token or two": (is_equal, picks([1], 3, 0), picks([1, 2], 3, 1)),
    "empty answers": (exact, *(one_of(["", *map(chr, range(97, 123))], seed) for seed in (0, 1))),
    "two cases": (exact, one_of(WORDS, 0), one_of([*WORDS, "PARIS", ""], 1)),
    "digits": (exact, one_of(["7", "007", "8", "9"], 0), one_of(["7", "8", "no idea"], 1)),
}


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series])
@pytest.mark.parametrize("name", FREE_FORM)
def test_rows_of_lists_or_free_text(name, container):
    function, y, predicted = FREE_FORM[name]
    if name == "sets" and container is pl.Series:
        container = partial(pl.Series, dtype=pl.Object)
    scoring = {"made": make_scorer(function), "called": lambda e, X, y: function(y, e.predict(X))}
    found = compare(
        {"m": container(predicted)}, container(y), scoring=scoring, resampling=RESAMPLES
    )
    expected = [function([y[i] for i in r], [predicted[i] for i in r]) for r in RESAMPLES]
    assert_allclose(found.replicates_, np.column_stack([expected] * 2))
    assert "made" in found.to_json()


def test_lists_of_one_length_stay_lists():
    y, predicted = [["x", "y"], ["y", "z"]] * 10, [["x", "y"], ["x", "z"]] * 10
    scorer = make_scorer(lambda y, p: np.mean([a == b for a, b in zip(y, p, strict=True)]))
    assert compare({"m": predicted}, y, scoring=scorer, n_resamples=100).scores_.score.item() == 0.5


class Tagger(BaseEstimator):
    def fit(self, X, y):
        self.tags_ = y[0]
        return self

    def predict(self, X):
        return [WORDS[: 1 + int(x > 0)] for x in X[:, 0]]


@pytest.mark.parametrize("options", [{}, {"refit": "cv", "cv": FOLDS}], ids=["frozen", "refit"])
def test_an_estimator_that_predicts_lists(options):
    y = FREE_FORM["tokens"][1]
    model = Tagger().fit(X, y)
    scoring = {"made": make_scorer(overlap), "called": lambda e, X, y: overlap(y, e.predict(X))}
    found = compare(X, y, model, scoring=scoring, **options or {"n_resamples": 100})
    assert_allclose(found.scores_.score, overlap(y, model.predict(X)))


def test_labels_in_two_cases_stay_refused_for_a_metric_of_classes():
    _, y, predicted = FREE_FORM["two cases"]
    with pytest.raises(ValueError, match="differ only in case"):
        compare({"m": y}, y, scoring=["accuracy", make_scorer(exact)])
    with pytest.raises((ValueError, TypeError), match=r"lengths|one label"):
        compare({"m": predicted}, FREE_FORM["tokens"][1], scoring="accuracy")
