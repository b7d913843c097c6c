"""Shares of few trials, and folds that were stratified without saying so."""

import numpy as np
import pytest
from scipy import stats
from sklearn import model_selection as sk
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB

from sklearn_pairboot import net_benefit
from sklearn_pairboot._refit.schemes.balance import are_balanced
from tests.folds.checks import assert_same, of_scores
from tests.helpers import binary_cohort, codes, compare

RANK = np.random.default_rng(0).permutation(600)
X, Y = RANK[:, None], ((RANK < 80) | (RANK > 570)).astype(int)
CV = sk.KFold(10)


class Top(ClassifierMixin, BaseEstimator):
    def __init__(self, n=5):
        self.n = n

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return (X[:, 0] < self.n).astype(int)


MODELS = {"many": Top(100), "few": Top(6)}


def own_interval(found):
    return found.scores_[["ci_low", "ci_high"]].to_numpy()[-1]


@pytest.mark.parametrize(
    "scheme",
    [
        {"refit": True},
        {"refit": "out-of-bag"},
        {"refit": ".632+"},
        {"refit": True, "cv": [(np.flatnonzero(RANK > 400), np.flatnonzero(RANK <= 400))]},
    ],
)
def test_six_hits_of_six_are_not_a_precision_of_one(scheme):
    found = compare(X, Y, MODELS, scoring="precision", n_resamples=30, **scheme)
    np.testing.assert_allclose(own_interval(found), stats.binomtest(6, 6).proportion_ci())
    assert found.results_.verdict.item() in ("unresolved", "none")
    assert found.confidence_set() == list(MODELS)


def test_out_of_fold_shares_get_exact_limits_in_segments_too():
    given = {name: model.predict(X) for name, model in MODELS.items()}
    found = compare(given, Y, scoring="precision", cv=CV, by={"odd": RANK % 2})
    np.testing.assert_allclose(own_interval(found), stats.binomtest(3, 3).proportion_ci())
    assert "better" not in set(found.results_.verdict)


def test_a_difference_in_net_benefit_has_the_refits_limits_out_of_fold():
    class Risks(Top):
        def predict_proba(self, X):
            return np.eye(2)[self.predict(X)]

    models, options = {"a": Risks(78), "b": Risks(80)}, {"scoring": net_benefit(0.5), "cv": CV}
    found = compare({name: 1.0 * model.predict(X) for name, model in models.items()}, Y, **options)
    assert_same(found, compare(X, Y, models, refit=True, **options))
    assert found.results_.ci_low.item() < -3 / 600


@pytest.mark.parametrize(("scoring", "n_trials"), [("accuracy", 600), ("recall", 80)])
def test_a_perfect_share_has_exact_limits_from_fold_scores_too(scoring, n_trials):
    y, models = (RANK < 80).astype(int), {"close": Top(78), "perfect": Top(80)}
    refitted = compare(X, y, models, scoring=scoring, refit=True, cv=CV)
    exact = stats.binomtest(n_trials, n_trials).proportion_ci()
    np.testing.assert_allclose(own_interval(refitted), exact)
    scores = {k: sk.cross_val_score(m, X, y, cv=CV, scoring=scoring) for k, m in models.items()}
    assert_same(of_scores(scores, cv=CV, scoring=scoring, y=y), refitted)
    assert "needs_predictions" in codes(of_scores(scores, cv=CV, scoring=scoring))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_the_zero_of_a_fold_without_a_flagged_row_carries_no_verdict():
    models = {"many": Top(100), "few": Top(3), "more": Top(300)}
    scores = {k: sk.cross_validate(m, X, Y, cv=CV, scoring="precision") for k, m in models.items()}
    found = of_scores(scores, cv=CV, scoring="precision", y=Y)
    assert found.results_.verdict.tolist() == ["none", "worse"]
    assert found.confidence_set() == ["many", "few"]
    assert "needs_predictions" in codes(found)
    assert not found.check("better")


def test_a_list_of_stratified_splits_is_as_its_splitter():
    risks, y = binary_cohort()
    cv = sk.StratifiedKFold(10, shuffle=True, random_state=0)
    splits, options = list(cv.split(y, y)), {"scoring": ["observed_expected", "brier_score"]}
    assert_same(compare(risks, y, cv=splits, **options), compare(risks, y, cv=cv, **options))
    data = risks["new"][:, None], y, {"a": GaussianNB()}
    listed, named = (compare(*data, refit=True, cv=each, **options) for each in (splits, cv))
    assert listed.scores_.equals(named.scores_)
    scores = {"a": np.linspace(0.7, 0.8, 10)}
    for given in ({"y": y}, {}):
        found = of_scores(scores, cv=splits, scoring="accuracy", **given).diagnostics_
        assert "stratified" in found.message[found.code == "needs_predictions"].item().lower()


def test_folds_that_are_stratified_on_any_claim_keep_the_poisson_error():
    counts = np.random.default_rng(0).poisson(0.05, 4000)
    splits = list(sk.StratifiedKFold(5).split(counts, counts > 0))
    found = compare({"a": np.full(4000, 0.05)}, counts, scoring="observed_expected", cv=splits)
    assert found.scores_.std_error.item() == pytest.approx(np.sqrt(counts.sum()) / 200, rel=0.1)


def test_stratification_is_told_from_chance():
    rng, seen = np.random.default_rng(0), []
    for _ in range(100):
        y, site = (rng.random(400) < 0.3).astype(int), rng.integers(3, size=400)
        folds = sk.KFold(5).split(y), sk.StratifiedKFold(5).split(y, 3 * y + site)
        seen.append([are_balanced([t for _, t in each], y, np.arange(400)) for each in folds])
    random, stratified = np.mean(seen, axis=0)
    assert random <= 0.04
    assert stratified >= 0.95
