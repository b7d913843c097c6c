"""Which scores of a cross-validation are pooled, and which stay within folds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from tests.helpers import codes, compare

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
y = (X[:, 0] + rng.normal(size=300) > 0).astype(int)
PART, CV = np.arange(300) % 3 == 0, KFold(5)
SEGMENTS = [np.ones(300, bool), ~PART, PART]


def fold_scores(function, predicted, rows, cv=CV, outcome=y):
    tests = (test[rows[test]] for _, test in cv.split(X))
    return [function(outcome[test], predicted[test]) for test in tests]


def own(function):
    return make_scorer(lambda y, p: function(y, p), response_method="predict_proba")


@pytest.mark.parametrize(
    ("scoring", "function"),
    [
        ("roc_auc", metrics.roc_auc_score),
        ("average_precision", metrics.average_precision_score),
        (own(metrics.roc_auc_score), metrics.roc_auc_score),
    ],
)
def test_a_metric_of_order_is_the_mean_over_folds_in_every_segment(scoring, function):
    found = compare(X, y, GaussianNB(), scoring=scoring, refit="cv", cv=CV, by=PART)
    risk = cross_val_predict(GaussianNB(), X, y, cv=CV, method="predict_proba")[:, 1]
    expected = [np.mean(fold_scores(function, risk, rows)) for rows in SEGMENTS]
    assert_allclose(found.scores_.score, expected)


@pytest.mark.parametrize("scoring", ["brier_score", own(metrics.brier_score_loss)])
def test_a_mean_loss_is_pooled_in_segments(scoring):
    part = rng.random(300) < 0.2
    found = compare(X, y, GaussianNB(), scoring=scoring, refit="cv", cv=CV, by=part)
    risk = cross_val_predict(GaussianNB(), X, y, cv=CV, method="predict_proba")[:, 1]
    assert found.scores_.score.iloc[-1] == pytest.approx(np.mean((y - risk)[part] ** 2))


def test_a_constant_model_ranks_nothing():
    options = {"scoring": ["roc_auc", "ks"], "refit": "cv", "n_resamples": 20, "by": PART}
    found = compare(X, y, DummyClassifier(), **options)
    assert_allclose(found.scores_.score, [0.5, 0] * 3, atol=1e-12)


def test_a_tree_on_noise_does_not_beat_the_prior():
    rng, groups = np.random.default_rng(1), np.arange(1000) // 25
    noise, events = rng.normal(size=(1000, 3)), rng.random(1000) < rng.beta(2, 2, 40)[groups]
    models = {"prior": DummyClassifier(), "tree": DecisionTreeClassifier(random_state=0)}
    options = {"scoring": "average_precision", "refit": "cv", "n_resamples": 30}
    found = compare(noise, events, models, groups=groups, **options)
    options = {"cv": list(found.iter_resamples()), "scoring": "average_precision"}
    expected = [cross_val_score(m, noise, events, **options).mean() for m in models.values()]
    assert_allclose(found.scores_.score, expected)
    assert found.results_.verdict.item() == "unresolved"


@pytest.mark.parametrize(("columns", "verdict"), [([1, 2], "none"), ([0], "better")])
def test_what_small_folds_add_to_ks_wins_no_verdict(columns, verdict):
    models = {"prior": DummyClassifier(), "logit": LogisticRegression()}
    found = compare(X[:, columns], y, models, scoring="ks", refit="cv", n_resamples=30)
    assert found.results_.difference.item() > 3 * found.results_.std_error.item()
    assert (found.results_.ci_low.item() > 0) == (verdict == "better")
    assert found.results_.verdict.item() == verdict
    assert found.diagnostics_.message.str.contains("fewer ties").any() == (verdict == "none")


def test_folds_without_an_event_leave_the_mean_and_its_freedom_to_the_others():
    rare, cv = y * (np.arange(300) < 180), KFold(10)
    found = compare(X, rare, GaussianNB(), scoring="roc_auc", refit="cv", cv=cv)
    risk = cross_val_predict(GaussianNB(), X, rare, cv=cv, method="predict_proba")[:, 1]
    aucs = [metrics.roc_auc_score(rare[t], risk[t]) for t in np.arange(180).reshape(6, -1)]
    error = np.sqrt(np.var(aucs) * 10 / 6 * 10 / 9 * (1 / 10 + 1 / 9))
    row = found.scores_.iloc[0]
    assert_allclose([row.score, row.std_error], [np.mean(aucs), error])
    assert row.score - row.ci_low == pytest.approx(stats.t.ppf(0.975, 5) * error)
    assert "pooled_folds" in codes(found)


def test_rows_of_different_fits_are_not_ranked_even_where_no_fold_has_a_pair():
    with pytest.raises(ValueError, match="fewer folds"):
        compare(X[:30], y[:30], GaussianNB(), scoring="roc_auc", refit="cv", cv=LeaveOneOut())


PROFIT = make_scorer(lambda y, p: np.sum(p * (5 * y - 1)))


@pytest.mark.parametrize("part", [PART, np.arange(300) < 50], ids=["spread", "in one fold"])
@pytest.mark.parametrize("scoring", [PROFIT, make_scorer(metrics.accuracy_score, normalize=False)])
def test_a_total_is_per_fold_in_every_segment(scoring, part):
    found = compare(X, y, GaussianNB(), scoring=scoring, refit="cv", cv=CV, by=part)
    whole, *segments = found.scores_.score
    assert whole == pytest.approx(
        cross_val_score(GaussianNB(), X, y, cv=CV, scoring=scoring).mean()
    )
    assert whole == pytest.approx(sum(segments))
    assert "small_folds" not in codes(found)
    with pytest.raises(ValueError, match="is a total"):
        compare(X, y, GaussianNB(), scoring=scoring, refit=".632+", n_resamples=40)


class Picky(LinearRegression):
    def __init__(self, stage="fit"):
        super().__init__()
        self.stage = stage

    def fit(self, X_train, y):
        self.is_lost_ = X[0, 0] not in X_train
        if self.is_lost_ and self.stage == "fit":
            raise ArithmeticError("lost")
        return super().fit(X_train[:, :1], y)

    def predict(self, X):
        if self.is_lost_:
            raise ArithmeticError("lost")
        return super().predict(X[:, :1])


@pytest.mark.parametrize("stage", ["fit", "predict"])
@pytest.mark.parametrize("refit", ["cv", True])
def test_a_model_that_fails_leaves_the_comparison_of_the_others_alone(refit, stage):
    target = X @ [1, 1, 0] + y
    models = {"a": LinearRegression(), "picky": Picky(stage), "b": LinearRegression(positive=True)}

    def run(*names):
        options = {"scoring": "r2", "refit": refit, "n_resamples": 20, "by": PART}
        return compare(X, target, {name: clone(models[name]) for name in names}, **options).results_

    found = run("a", "picky", "b")
    columns = ["baseline_score", "difference", "ci_low", "ci_high", "n_undefined"]
    assert found.n_undefined[0] > 0
    for name in ("picky", "b"):
        assert_allclose(found[found.challenger == name][columns], run("a", name)[columns])


@pytest.mark.parametrize("refit", ["cv", True])
def test_a_refitted_model_that_is_certain_and_wrong_is_named(refit):
    models = {"logit": LogisticRegression(), "tree": DecisionTreeClassifier()}
    found = compare(X, y, models, scoring="log_loss", refit=refit, n_resamples=5).diagnostics_
    assert "'tree' is certain and wrong" in found[found.code == "certain_errors"].message.item()
