"""The confidence set, the winner's score, and comparisons made from a search."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)

from sklearn_pairboot import PairedBootstrapComparison
from tests.helpers import codes, compare

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")


class Column(ClassifierMixin, BaseEstimator):
    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (X[:, self.column] > 0).astype(int)


def losses(means, seed=0, n=200):
    rng = np.random.default_rng(seed)
    return {f"m{i}": mean + rng.normal(size=n) for i, mean in enumerate(means)}


@pytest.mark.parametrize("method", ["auto", "t"])
def test_the_set_drops_clear_losers_whatever_the_baseline(method):
    found = compare(losses([2, 0, 1, 0]), scoring="mean_loss", method=method)
    assert found.confidence_set() == ["m1", "m3"]


def test_the_set_keeps_all_of_five_equal_models_95_times_in_100():
    sets = [
        compare(losses([0] * 5, seed, 60), scoring="mean_loss", n_resamples=400).confidence_set()
        for seed in range(200)
    ]
    assert 0.91 <= np.mean([len(names) == 5 for names in sets]) <= 0.99


def test_without_enough_data_no_model_is_dropped():
    assert compare(losses([0, 99], n=4), scoring="mean_loss").confidence_set() == ["m0", "m1"]


def test_the_metric_must_be_named_and_have_a_direction():
    y = np.arange(100) % 2
    risks = {"bad": np.linspace(0.4, 0.6, 100), "good": np.linspace(0.1, 0.3, 100) + 0.6 * y}
    found = compare(risks, y, scoring=["roc_auc", "brier_score", "observed_expected"])
    assert found.confidence_set("roc_auc") == found.confidence_set("brier_score") == ["good"]
    for metric, message in [
        (None, "Say which"),
        ("f1", "not among"),
        ("observed_expected", "no w"),
    ]:
        with pytest.raises(ValueError, match=message):
            found.confidence_set(metric)


def test_the_frozen_winner_is_chosen_in_bag_and_scored_out_of_bag():
    given = losses([0] * 6)
    found = compare(given, scoring="mean_loss", n_resamples=100)
    table = np.column_stack(list(given.values()))
    resamples = list(found.iter_resamples())
    left_out = np.array([np.delete(table, rows, axis=0).mean(axis=0) for rows in resamples])
    left_out += table.mean(axis=0) - left_out.mean(axis=0)
    expected = left_out[range(100), [table[rows].mean(axis=0).argmin() for rows in resamples]]
    winner = found.winner_score()
    assert winner.model == min(given, key=lambda name: given[name].mean())
    assert winner.score == pytest.approx(np.mean(expected))
    assert winner.optimism == pytest.approx(winner.score - table.mean(axis=0).min())


def test_the_cross_validated_winner_is_chosen_on_the_other_folds():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4)), rng.normal(size=200)
    models = {str(alpha): Ridge(alpha) for alpha in (100, 400, 1600)}
    options = {"scoring": "neg_mean_squared_error", "cv": KFold(5)}
    folds = np.transpose([cross_val_score(model, X, y, **options) for model in models.values()])
    expected = [folds[k, np.delete(folds, k, axis=0).mean(axis=0).argmax()] for k in range(5)]
    found = compare(X, y, models, refit="cv", **options)
    assert found.winner_score().score == pytest.approx(np.mean(expected))
    with pytest.raises(ValueError, match="do not overlap"):
        compare(X, y, models, refit="cv", cv=ShuffleSplit(3, test_size=0.5)).winner_score()


@pytest.mark.parametrize(
    "scheme",
    [
        {"refit": "cv"},
        {"refit": "out-of-bag"},
        {"refit": True, "cv": [(np.arange(10), np.arange(10, 100))]},
    ],
)
def test_the_winner_among_guessers_scores_as_a_guesser(scheme):
    winners = []
    for seed in range(12):
        X, y = np.random.default_rng(seed).normal(size=(100, 12)), np.arange(100) % 2
        models = [Column(column) for column in range(12)]
        winners.append(compare(X, y, models, n_resamples=10, **scheme).winner_score()[1:3])
    apparent, corrected = np.mean(winners, axis=0)
    assert apparent > 0.57
    assert corrected == pytest.approx(0.5, abs=0.045)


def test_from_search_allows_for_all_that_the_search_tried():
    winners = []
    for seed in range(8):
        X, y = np.random.default_rng(seed).normal(size=(100, 40)), np.arange(100) % 2
        search = GridSearchCV(Column(), {"column": range(40)}, cv=4).fit(X, y)
        found = clone(
            PairedBootstrapComparison.from_search(search, 3, n_resamples=10, random_state=0)
        )
        winners.append(found.fit(X, y).winner_score()[1:3])
        assert set(found.results_.baseline) == {f"column={search.best_params_['column']}"}
        assert len(found.confidence_set()) == 3
    apparent, corrected = np.mean(winners, axis=0)
    assert apparent > 0.59
    assert corrected == pytest.approx(0.5, abs=0.045)
    assert "selected_on_these_rows" in codes(found)


def test_from_search_keeps_the_metric_and_a_time_ordered_cv():
    X = np.random.default_rng(0).normal(size=(60, 2))
    scoring = {"fit": "r2", "error": "neg_mean_absolute_error"}
    search = GridSearchCV(Ridge(), {"alpha": [99, 1]}, scoring=scoring, refit="error")
    with pytest.raises(NotFittedError, match="Fit it first"):
        PairedBootstrapComparison.from_search(search)
    assert PairedBootstrapComparison.from_search(search.fit(X, X[:, 0])).cv is None
    search.set_params(cv=TimeSeriesSplit(3)).fit(X, X[:, 0])
    found = PairedBootstrapComparison.from_search(search).fit(X, X[:, 0])
    assert found.scores_.model.tolist() == ["alpha=1", "alpha=99"]
    np.testing.assert_allclose(found.scores_.score, search.cv_results_["mean_test_error"][::-1])


def test_from_search_bootstraps_a_single_given_split():
    X, split = np.random.default_rng(0).normal(size=(60, 2)), [(np.arange(40), np.arange(40, 60))]
    search = GridSearchCV(Ridge(), {"alpha": [1, 99]}, cv=split).fit(X, X[:, 0])
    for options in ({}, {"refit": True}):
        found = PairedBootstrapComparison.from_search(search, n_resamples=2, **options)
        scores = found.fit(X, X[:, 0]).scores_.score
        np.testing.assert_allclose(scores, search.cv_results_["mean_test_score"])
    assert PairedBootstrapComparison.from_search(search, refit="cv").cv is None


def test_an_undoubted_winner_in_a_few_unequal_groups_has_no_optimism():
    rng, group = np.random.default_rng(0), np.arange(2100) % 7
    score = group + rng.normal(size=2100)
    y = score + rng.logistic(size=2100) > 3
    X = {"constant": np.zeros(2100), "good": score}
    winner = compare(X, y, scoring="roc_auc", groups=group).winner_score()
    assert (winner.model, winner.optimism) == ("good", pytest.approx(0, abs=1e-12))
