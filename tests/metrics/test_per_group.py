"""A mean over queries is the mean of each query's own score, however the rows are drawn."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold

from sklearn_pairboot import Blocks, Windows, as_scorer, ndcg, per_group, reciprocal_rank
from tests.helpers import compare

RNG = np.random.default_rng(0)
N_QUERIES = 60
IDS = RNG.permutation(np.repeat(np.arange(N_QUERIES), np.resize([2, 6, 3, 5, 4, 4], N_QUERIES)))
QUERY = pd.factorize(IDS)[0]  # numbered as the units are
N = QUERY.size
Y = RNG.choice(4, N, p=[0.6, 0.2, 0.1, 0.1])
SCORES = {"old": np.round(Y / 2 + RNG.normal(size=N)), "new": Y + RNG.normal(size=N)}
X = np.column_stack(list(SCORES.values()))
WEIGHT = (RNG.uniform(0.5, 2, N_QUERIES) * (np.arange(N_QUERIES) % 7 > 0))[QUERY]
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(QUERY // 2, "D")
FEW = {"n_resamples": 100}
ENDS = ["ci_low", "ci_high"]


def ndcg3(y, score):
    return ndcg_score([y], [score], k=3)


def rank3(y, score):
    """The mean over every order of the items, before a stable sort."""
    orders = np.array(list(permutations(range(len(y)))))
    ranked = np.take_along_axis(y[orders], np.argsort(-score[orders], kind="stable"), axis=1)
    return np.mean((ranked[:, :3] > 0).any(axis=1) / (1 + (ranked > 0).argmax(axis=1)))


def by_query(function, score, rows=slice(None)):
    y, query = Y[rows], QUERY[rows]
    return np.array([function(y[query == q], score[query == q]) for q in np.unique(query)])


VALUES = {f: {name: by_query(f, s) for name, s in SCORES.items()} for f in (ndcg3, rank3)}
FIRST = np.unique(QUERY, return_index=True)[1]


@pytest.mark.parametrize(
    ("metric", "function"),
    [(ndcg(3), ndcg3), (reciprocal_rank(3), rank3), (per_group(rank3, direction="higher"), rank3)],
)
def test_replicates_are_weighted_means_of_the_queries_drawn(metric, function):
    found = compare(SCORES, Y, scoring=metric, groups=QUERY, sample_weight=WEIGHT, **FEW)
    for replicates, rows in zip(found.replicates_, found.iter_resamples(), strict=True):
        weights = (np.bincount(rows, minlength=N) * WEIGHT)[FIRST]
        assert_allclose(replicates, np.average([*VALUES[function].values()], 1, weights))


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"method": "t"},
        {"by": QUERY % 2, "stratify": QUERY % 3},
        {"dates": DATES, "by": Windows("W")},
        {"dates": DATES, "resampling": Blocks(2)},
        {"outer": [QUERY // 3]},
        {"outer": [QUERY // 5, QUERY % 15]},
    ],
)
def test_the_interval_is_that_of_a_table_of_the_queries_scores(design):
    design, outer = {k: v for k, v in design.items() if k != "outer"}, design.get("outer", [])
    found = compare(SCORES, Y, scoring=ndcg(3), groups=[*outer, QUERY], **design)
    table = {k: v[FIRST] if np.shape(v) == (N,) else v for k, v in design.items()}
    groups = [column[FIRST] for column in outer] or None
    expected = compare(VALUES[ndcg3], scoring="mean_score", groups=groups, **table)
    columns = ["difference", "std_error", *ENDS]
    assert_allclose(found.results_[columns], expected.results_[columns])


def test_queries_with_one_item_or_nothing_relevant():
    y, query = np.array([2, 0, 0, 0, 0, 1]), np.array([0, 1, 2, 2, 3, 3])
    scores = {"a": np.array([0.1, 0.2, 0.3, 0.4, 0.6, 0.5])}
    scoring = [ndcg(), reciprocal_rank(), reciprocal_rank(1)]
    found = compare(scores, y, scoring=scoring, groups=query, **FEW)
    assert_allclose(found.scores_.score, [(1 + 1 / np.log2(3)) / 4, 1.5 / 4, 1 / 4])
    assert "reciprocal rank at 1" in found.summary()
    assert "nDCG" in found.summary()


def test_a_function_is_called_once_a_group_with_its_columns_and_may_skip_it():
    calls = []

    def top_price(y, score, price):
        calls.append(1)
        return price[score.argmax()] if y.any() else np.nan

    metric = per_group(top_price, direction="higher")
    found = compare(SCORES, Y, scoring=metric, groups=QUERY, score_params={"price": Y + 1}, **FEW)
    assert len(calls) == 2 * N_QUERIES
    expected = [by_query(lambda y, s: top_price(y, s, y + 1), score) for score in SCORES.values()]
    assert np.isnan(expected).any()
    assert_allclose(found.scores_.score, np.nanmean(expected, axis=1))


def test_a_classifier_ranks_by_its_probabilities():
    model = LogisticRegression().fit(X, Y > 0)
    expected = by_query(rank3, model.predict_proba(X)[:, 1]).mean()
    found = compare(X, Y > 0, model, scoring=reciprocal_rank(3), groups=QUERY, **FEW)
    assert_allclose(found.scores_.score, expected)
    with pytest.raises(ValueError, match="needs one score per item"):
        compare(X, Y, LogisticRegression().fit(X, Y), scoring=ndcg(3), groups=QUERY)


def test_a_refit_scores_the_queries_inside_its_units():
    options = {"refit": True, "cv": 4, "n_resamples": 4, "groups": [QUERY, QUERY // 3]}
    found = compare(X, Y, Ridge(), scoring=ndcg(3), **options)
    for replicate, (train, test) in zip(found.replicates_, found.iter_resamples(), strict=True):
        score = Ridge().fit(X[train], Y[train]).predict(X[test])
        assert_allclose(replicate, by_query(ndcg3, score, test).mean())


def test_a_search_routes_the_queries_to_the_scorer():
    scorer, folds = as_scorer(ndcg(3)), GroupKFold(3)
    search = GridSearchCV(Ridge(), {"alpha": [1.0, 2.0]}, scoring=scorer, cv=folds)
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, Y, groups=QUERY)
        nested = compare(X, Y, search, refit=True, cv=3, n_resamples=3, groups=QUERY)
        train, test = next(nested.iter_resamples())
        tuned = clone(search).fit(X[train], Y[train], groups=QUERY[train])
        with pytest.raises(ValueError, match="needs 'groups'"):
            scorer(tuned, X, Y)
    assert_allclose(nested.replicates_[0], by_query(ndcg3, tuned.predict(X[test]), test).mean())
    train, test = next(folds.split(X, Y, QUERY))
    expected = by_query(ndcg3, Ridge().fit(X[train], Y[train]).predict(X[test]), test).mean()
    assert_allclose(search.cv_results_["split0_test_score"][0], expected)


class Unfittable(Ridge):
    def fit(self, X, y, sample_weight=None):
        pytest.fail("Bad input must be refused before any fit.")


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"groups": None}, "so fit needs groups"),
        ({"groups": np.arange(N)}, "every group has one row"),
        ({"groups": [QUERY, np.arange(N) % 5]}, "the columns of groups cross"),
        ({"by": np.arange(N) % 2}, "a segment of by holds only a part"),
        ({"dates": DATES[::-1]}, "a group spans several dates"),
        ({"sample_weight": 1 + np.arange(N)}, "must be the same on all rows of a group"),
        ({"exposure": np.ones(N)}, "exposure weights rows"),
        ({"refit": ".632+"}, "pairs every outcome with every prediction"),
        ({"y": Y - 1}, "negative values"),
        ({"y": np.column_stack([Y, Y])}, "needs a row per item"),
    ],
)
def test_a_design_that_cuts_a_query_is_refused_before_any_fit(design, message):
    options = {"y": Y, "groups": QUERY, "refit": True} | design
    with pytest.raises(ValueError, match=message):
        compare(X, estimators=Unfittable(), scoring=ndcg(3), **options)


@pytest.mark.parametrize("k", [0, 2.5, True, "3"])
def test_k_is_a_positive_whole_number(k):
    with pytest.raises(ValueError, match="k must be a positive whole number"):
        ndcg(k)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, s: y - s, "must return one number for a group"),
        (lambda y, s: None, "must return one number for a group"),
        (lambda y, s: np.inf, "is inf in 60 group"),
        (lambda y, s: 1 if s[0] % 1 else np.nan, "left out only if it is NaN for every model"),
        (lambda y, s: np.nan, "no group has a score"),
    ],
)
def test_a_group_needs_one_number_from_every_model(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(SCORES, Y, scoring=per_group(function, direction="higher"), groups=QUERY)
