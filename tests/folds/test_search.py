"""compare_folds on a fitted search."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from sklearn import model_selection as sk
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

from sklearn_pairboot import PairedBootstrapComparison
from sklearn_pairboot._selection import contest
from tests.folds.checks import amounts, assert_same, classes, of_scores
from tests.helpers import codes, compare

GRID = {"alpha": [3000, 0.1, 30, 300]}
X, Y = amounts()


def refitted(search, X, y, cv, **options):
    models = PairedBootstrapComparison.from_search(search, top=99).estimators
    options = {"scoring": search.scoring, "simultaneous": True} | options
    return compare(X, y, dict(models), refit="cv", cv=cv, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"cv": None},
        {"cv": sk.RepeatedKFold(n_splits=6, n_repeats=2, random_state=0), "refit": False},
        {"scoring": {"fit": "r2", "mae": "neg_mean_absolute_error"}, "refit": "fit"},
        {"scoring": "neg_mean_squared_error", "refit": lambda results: 2},
    ],
)
def test_it_equals_a_refit_of_the_candidates_on_the_folds_of_the_search(options):
    search = sk.GridSearchCV(Ridge(), GRID, **options).fit(X, Y)
    found, expected = of_scores(search), refitted(search, X, Y, sk.check_cv(search.cv))
    assert_same(found, expected)
    assert found.baseline == f"alpha={search.best_params_['alpha']}"
    metric = next(iter(found.metrics))
    assert found.confidence_set(metric) == expected.confidence_set(metric)
    [said] = found.diagnostics_.query("code == 'selected_on_these_rows'").message
    assert f"{expected.winner_score(metric).score:.4g}" in said


def test_a_search_knows_its_classes():
    X, y = classes(n_classes=3, signal=0.2)
    cv = sk.KFold(5)
    search = sk.GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 10]}, cv=cv).fit(X, y)
    found = of_scores(search)
    assert "weak models" in set(found.widenings_.part)
    assert_same(found, refitted(search, X, y, cv))


def test_one_search_pairs_its_candidates_though_its_splitter_has_no_seed():
    cv, grid = sk.KFold(5, shuffle=True), {"alpha": [1.0, 1 + 1e-9]}
    found = of_scores(sk.GridSearchCV(Ridge(), grid, cv=cv).fit(X, Y))
    assert found.results_.std_error.item() < 1e-9


def test_candidates_that_repeat_count_once_and_those_with_like_names_stay_apart():
    grid = [{"alpha": [1.00001, 1.00002]}, {"alpha": [1.00001]}]
    search = sk.RandomizedSearchCV(Ridge(), grid, n_iter=3, random_state=0).fit(X, Y)
    assert of_scores(search).models == ("alpha=1", "alpha=1 #2")


def test_a_function_may_name_the_metrics():
    def both(model, X, y):
        return {"r2": model.score(X, y), "twice": 2 * model.score(X, y)}

    found = of_scores(sk.GridSearchCV(Ridge(), GRID, scoring=both, refit="twice").fit(X, Y))
    assert list(found.metrics) == ["twice", "r2"]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
def test_failed_candidates_are_left_out_and_counted():
    search = sk.GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [0, 1, 9]})
    found = of_scores(search.fit(X, Y))
    assert found.models == ("n_neighbors=9", "n_neighbors=1")
    assert "failed_candidates" in codes(found)
    with pytest.raises(ValueError, match="error_score=0"):
        of_scores(search.set_params(error_score=0).fit(X, Y))


def test_what_cannot_be_read_is_refused_by_name():
    with pytest.raises(ValueError, match=r"halving search.*from_search"):
        of_scores(sk.HalvingGridSearchCV(Ridge(), GRID, random_state=0).fit(X, Y))
    with pytest.raises(ValueError, match="Fit it first"):
        of_scores(sk.GridSearchCV(Ridge(), GRID))
    search = sk.GridSearchCV(Ridge(), GRID).fit(X, Y)
    with pytest.raises(ValueError, match="search itself"):
        of_scores(search.cv_results_)
    with pytest.raises(ValueError, match="these are scores of 'r2'"):
        of_scores(search, scoring="neg_mean_squared_error")
    with pytest.raises(ValueError, match="For one split"):
        of_scores(search.set_params(cv=sk.ShuffleSplit(1, random_state=0)).fit(X, Y))


@pytest.mark.parametrize("seed", range(3))
def test_the_confidence_set_is_that_of_dropping_one_model_at_a_time(seed, monkeypatch):
    monkeypatch.setattr(contest, "_PAIRS_AT_ONCE", 50)
    rng = np.random.default_rng(seed)
    scores = rng.normal(rng.normal(0, 3, (30, 1)), rng.uniform(0.3, 1, (30, 1)), (30, 10))

    def p_value(pair):
        gap = scores[pair[0]] - scores[pair[1]]
        return 2 * stats.t.sf(abs(gap.mean()) / (gap.std(ddof=1) * np.sqrt(1 / 10 + 1 / 9)), 9)

    left, p = list(range(30)), {pair: p_value(pair) for pair in combinations(range(30), 2)}
    while pairs := list(combinations(left, 2)):
        if p[clearest := min(pairs, key=p.get)] * len(pairs) >= 0.05:
            break
        left.remove(min(clearest, key=lambda j: scores[j].mean()))
    assert len(left) < 20
    assert of_scores(dict(enumerate(scores)), cv=10).confidence_set() == list(map(str, left))
