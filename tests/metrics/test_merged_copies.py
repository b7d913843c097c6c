"""Scorers that would take the copies of a group for one group."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, roc_auc_score

from sklearn_pairboot import Blocks, ScorerPair, at_threshold
from tests.helpers import compare

N_QUERIES = 60
RNG = np.random.default_rng(0)
QUERY = np.repeat(np.arange(N_QUERIES), RNG.integers(4, 9, N_QUERIES))
N = QUERY.size
Y = (RNG.random(N) < 0.3).astype(int)
SCORES = {"old": 0.5 * Y + RNG.normal(size=N), "new": Y + RNG.normal(size=N)}
X = pd.DataFrame({"qid": QUERY, **SCORES})


class Column(RegressorMixin, BaseEstimator):
    def __init__(self, name):
        self.name = name

    def fit(self, X, y):
        return self

    def __sklearn_is_fitted__(self):
        return True

    def predict(self, X):
        return X[self.name].to_numpy()


MODELS = {name: Column(name) for name in SCORES}


def reciprocal_rank(y, p):
    hits = np.flatnonzero(y[np.argsort(-p, kind="stable")])
    return 1 / (1 + hits[0]) if hits.size else 0.0


def rank_or_skip(y, p):
    return reciprocal_rank(y, p) or np.nan


def first_is_hit(y, p):
    return float(y[p.argmax()])


def error(y, p):
    return np.abs(y - p).mean()


def per_query(function, y, p, query=QUERY):
    order = np.argsort(query, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(query[order])) + 1)
    return np.array([function(y[rows], p[rows]) for rows in parts])


def over_queries(function, combine=np.nanmean):
    def score(estimator, X, y):
        return combine(per_query(function, y, estimator.predict(X), X.qid.to_numpy()))

    return score


def values_of(function):
    return np.array([per_query(function, Y, p) for p in SCORES.values()])


def draws(comparison):
    """Each resample's queries, with their copies."""
    sizes = np.bincount(QUERY)
    for rows in comparison.iter_resamples():
        yield np.repeat(np.arange(N_QUERIES), np.bincount(QUERY[rows], None, N_QUERIES) // sizes)


@pytest.mark.parametrize(
    ("function", "combine"),
    [
        (reciprocal_rank, np.mean),
        (rank_or_skip, np.nanmean),
        (first_is_hit, np.mean),
        (error, np.mean),
        (reciprocal_rank, np.sum),
    ],
)
def test_replicates_are_those_of_the_values_per_query(function, combine):
    scorer = over_queries(function, combine)
    found = compare(X, Y, MODELS, scoring=scorer, groups=QUERY, n_resamples=100)
    expected = [combine(values_of(function)[:, drawn], axis=1) for drawn in draws(found)]
    assert_allclose(found.replicates_, expected)
    plain = compare(X, Y, MODELS, scoring="r2", groups=QUERY, n_resamples=100)
    assert all(map(np.array_equal, found.iter_resamples(), plain.iter_resamples()))


@pytest.mark.parametrize("design", ["plain", "strata", "segments", "blocks", "given"])
def test_the_interval_is_that_of_the_values_per_query(design):
    def options(query):
        days = pd.Timestamp("2024-01-01") + pd.to_timedelta(query, "D")
        given = list(np.random.default_rng(0).integers(N_QUERIES, size=(200, 40)))
        return {
            "plain": {"groups": query},
            "strata": {"groups": query, "stratify": query % 3},
            "segments": {"groups": query, "by": query % 2},
            "blocks": {"dates": days, "resampling": Blocks(3)},
            "given": {"groups": query, "resampling": given},
        }[design] | {"n_resamples": 200}

    def untied(y, p):  # so that rounding cannot pick the winner of a resample
        return reciprocal_rank(y, p) + 0.01 * p.max()

    def mrr(y, p, query):
        return per_query(untied, y, p, query).mean()

    found = compare(SCORES, Y, scoring=make_scorer(mrr, query=QUERY), **options(QUERY))
    values = dict(zip(SCORES, values_of(untied), strict=True))
    mean = make_scorer(lambda y, p: p.mean())
    expected = compare(values, np.arange(N_QUERIES), scoring=mean, **options(np.arange(N_QUERIES)))
    assert_allclose(found.replicates_, expected.replicates_)
    assert_allclose(found.winner_score()[1:], expected.winner_score()[1:], atol=1e-12)
    ends = ["ci_low", "ci_high"]
    if design == "blocks":  # the default also weighs each period by its rows
        found, expected = (c.confidence_interval(method="bca") for c in (found, expected))
        assert_allclose(found[ends], expected[ends])
    else:
        assert_allclose(found.scores_[ends], expected.scores_[ends])
        # In a difference, the rows also show that events are rare.
        assert_allclose(found.results_[ends], expected.results_[ends], atol=0.03)


@pytest.mark.parametrize(
    ("function", "combine"),
    [
        (error, np.median),
        (lambda y, p: np.sort(p)[-3:].mean(), np.median),
        (reciprocal_rank, lambda values: np.exp(np.log(values + 0.05).mean())),
        (reciprocal_rank, lambda values: round(values.mean(), 4)),
    ],
)
def test_other_summaries_of_queries_get_the_spread_of_the_bootstrap(function, combine):
    scorer = over_queries(function, combine)
    found = compare(X, Y, MODELS, scoring=scorer, groups=QUERY, n_resamples=300)
    expected = np.array([[combine(v[d]) for v in values_of(function)] for d in draws(found)])
    assert_allclose(found.replicates_.std(axis=0), expected.std(axis=0), rtol=0.15)
    assert (np.abs((found.replicates_ - expected).mean(axis=0)) < 0.3 * expected.std(axis=0)).all()


def test_a_weighted_mean_of_queries():
    weight = np.random.default_rng(1).uniform(0.5, 3, N_QUERIES)

    def mrr(estimator, X, y, sample_weight):
        query = X.qid.to_numpy()
        values = per_query(reciprocal_rank, y, estimator.predict(X), query)
        return np.average(values, weights=sample_weight[np.unique(query, return_index=True)[1]])

    options = {"groups": QUERY, "sample_weight": weight[QUERY], "n_resamples": 300}
    found = compare(X, Y, MODELS, scoring=mrr, **options)
    values = values_of(reciprocal_rank)
    expected = np.array([np.average(values[:, d], 1, weight[d]) for d in draws(found)])
    assert_allclose(found.replicates_.std(axis=0), expected.std(axis=0), rtol=0.12)


def test_queries_that_scikit_learn_cannot_score_may_be_skipped():
    scorer = over_queries(roc_auc_score)
    found = compare(X[:120], Y[:120], MODELS, scoring=scorer, groups=QUERY[:120], n_resamples=100)
    with pytest.warns(Warning, match="Only one class"):
        expected = [scorer(model, X[:120], Y[:120]) for model in MODELS.values()]
    assert_allclose(found.scores_.score, expected)
    assert np.isfinite(found.replicates_).all()


def test_the_query_may_stand_beside_precomputed_scores():
    def mrr(estimator, X, y):
        return per_query(reciprocal_rank, y, X[:, 0], X[:, 1]).mean()

    columns = {name: np.column_stack([p, QUERY]) for name, p in SCORES.items()}
    found = compare(columns, Y, scoring=mrr, groups=QUERY, n_resamples=100)
    values = values_of(reciprocal_rank)
    assert_allclose(found.replicates_, [values[:, d].mean(axis=1) for d in draws(found)])


def test_both_sides_of_a_pair_and_a_threshold():
    def recalled(y, flagged, query):
        return per_query(lambda y, f: float((y & f).any()), y, flagged, query).mean()

    inner = make_scorer(recalled, query=QUERY)
    pair = ScorerPair(at_threshold(inner, 1.0), at_threshold(inner, 0.0))
    found = compare(SCORES["new"], Y, scoring=pair, groups=QUERY, n_resamples=100)
    values = np.array([np.bincount(QUERY, Y & (SCORES["new"] >= cut)) > 0 for cut in (1, 0)])
    assert_allclose(found.replicates_, [values[:, d].mean(axis=1) for d in draws(found)])


def test_a_scorer_that_drops_repeated_rows():
    def once_each(y, p):
        rows = np.unique(p, return_index=True)[1]
        return np.abs(y - p)[rows].mean()

    scoring = {"once": make_scorer(once_each), "plain": "mean_absolute_error"}
    found = compare(SCORES, Y, scoring=scoring, n_resamples=100).replicates_
    assert_allclose(found[:, :2], found[:, 2:])


def test_a_scorer_that_fails_on_copies():
    def pivoted(estimator, X, y):
        assert X.index.is_unique
        return over_queries(reciprocal_rank)(estimator, X, y)

    found = compare(X, Y, MODELS, scoring=pivoted, groups=QUERY, n_resamples=100)
    assert_allclose(
        found.replicates_, [values_of(reciprocal_rank)[:, d].mean(1) for d in draws(found)]
    )


@pytest.mark.parametrize("function", [reciprocal_rank, first_is_hit])
@pytest.mark.parametrize("groups", [None, np.arange(N) % 50])
def test_queries_that_resamples_would_split_are_refused(function, groups):
    with pytest.raises(ValueError, match=r"X\['qid'\].*as groups"):
        compare(X, Y, MODELS, scoring=over_queries(function), groups=groups)


def test_rows_that_are_reshaped_into_queries():
    def hits(y, p):
        return np.take_along_axis(y.reshape(-1, 5), p.reshape(-1, 5).argmax(1)[:, None], 1)

    y, p, scorer = Y[:300], SCORES["new"][:300], make_scorer(lambda y, p: hits(y, p).mean())
    found = compare(p, y, scoring=scorer, groups=np.arange(300) // 5, n_resamples=100)
    expected = [hits(y, p).repeat(5)[rows].mean() for rows in found.iter_resamples()]
    assert_allclose(found.replicates_[:, 0], expected)
    with pytest.raises(ValueError, match="reshapes rows into queries"):
        compare(p, y, scoring=scorer)


def test_workers_give_the_same():
    scoring = {"mean": over_queries(reciprocal_rank), "median": over_queries(error, np.median)}
    options = {"scoring": scoring, "groups": QUERY, "by": np.arange(N) % 2, "n_resamples": 20}
    options["resampling"] = list(np.random.default_rng(0).integers(N_QUERIES, size=(20, 60)))
    serial, parallel = (compare(X, Y, MODELS, n_jobs=n, **options) for n in (1, 2))
    assert_array_equal(serial.replicates_, parallel.replicates_)


def top(k):
    return lambda y, p: y[np.argsort(-p, kind="stable")[:k]].mean()


def with_seeded_noise(y, p):
    return np.abs(y - p - np.random.default_rng(0).normal(size=len(y))).mean()


UNMERGED = {
    "total": lambda y, p: np.abs(y - p).sum(),
    "maximum": lambda y, p: np.abs(y - p).max(),
    "range": lambda y, p: np.ptp(p),
    "top_1": top(1),
    "top_5": top(5),
    "top_50": top(50),
    "top_tenth": lambda y, p: top(len(y) // 10)(y, p),
    "top_of_ties": lambda y, p: top(30)(y, p.round()),
    "worst_5": lambda y, p: np.sort(np.abs(y - p))[-5:].mean(),
    "quantile": lambda y, p: np.quantile(y - p, 0.9),
    "median_of_ties": lambda y, p: np.median(np.abs(y - p).round(1)),
    "variance": lambda y, p: np.var(y - p, ddof=1),
    "t": lambda y, p: (y - p).mean() / (y - p).std() * np.sqrt(len(y)),
    "rounded": lambda y, p: round(np.abs(y - p).mean(), 2),
    "single": lambda y, p: np.abs(y - p).astype(np.float32).mean(),
    "constant": lambda y, p: 1.0,
    "seeded": with_seeded_noise,
}


@pytest.mark.parametrize("groups", [None, QUERY], ids=["rows", "groups"])
def test_other_scorers_are_called_on_the_rows_as_drawn(groups):
    scoring = {name: make_scorer(function) for name, function in UNMERGED.items()}
    found = compare(SCORES, Y, scoring=scoring, groups=groups, n_resamples=100)
    for replicate, rows in zip(found.replicates_[:5], found.iter_resamples(), strict=False):
        expected = [f(Y[rows], p[rows]) for f in UNMERGED.values() for p in SCORES.values()]
        assert_allclose(replicate, expected)


def test_a_random_scorer_is_called_on_the_rows_as_drawn():
    rng = np.random.default_rng(0)
    sizes = make_scorer(lambda y, p: len(y) + rng.uniform(0, 0.5))
    found = compare(SCORES, Y, scoring=sizes, groups=QUERY, n_resamples=100)
    assert_allclose(found.replicates_[:, 0] // 1, list(map(len, found.iter_resamples())))


def test_the_test_rows_of_a_given_split():
    is_test = QUERY >= 20
    options = {"groups": QUERY, "refit": True, "cv": [(~is_test, is_test)], "n_resamples": 100}
    found = compare(X, Y, MODELS, scoring=over_queries(reciprocal_rank), **options)
    values = values_of(reciprocal_rank)[:, 20:]
    assert_allclose(found.scores_.score, values.mean(axis=1))
    assert_allclose(found.scores_.std_error, values.std(axis=1) / np.sqrt(40), rtol=0.15)
    assert_allclose(found.replicates_.mean(axis=0), values.mean(axis=1), atol=0.015)


def test_no_blend_with_the_score_of_shuffled_rows():
    scorer = over_queries(reciprocal_rank)
    with pytest.raises(ValueError, match="each group on its own"):
        compare(X, Y, Ridge(), scoring=scorer, groups=QUERY, refit=".632+")


def test_the_score_of_xgboosts_ranker():
    xgboost = pytest.importorskip("xgboost")
    rankers = {
        f"depth {depth}": xgboost.XGBRanker(n_estimators=3, max_depth=depth, n_jobs=1).fit(X, Y)
        for depth in (1, 3)
    }
    found = compare(X, Y, rankers, groups=QUERY, n_resamples=100)
    values = np.array(
        [
            [r.score(X[q == QUERY], Y[q == QUERY]) for q in range(N_QUERIES)]
            for r in rankers.values()
        ]
    )
    assert_allclose(found.replicates_, [values[:, d].mean(axis=1) for d in draws(found)], 1e-6)
    with pytest.raises(ValueError, match="as groups"):
        compare(X, Y, rankers)
    rankers["map"] = xgboost.XGBRanker(n_estimators=1, eval_metric="map", n_jobs=1).fit(X, Y)
    with pytest.raises(ValueError, match="different score methods"):
        compare(X, Y, rankers, groups=QUERY)
