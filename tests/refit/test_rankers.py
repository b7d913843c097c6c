"""Rankers are fitted on their queries, in whatever order the rows come."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_pairboot import PairedBootstrapSelector, as_scorer, ndcg
from tests.helpers import compare

RNG = np.random.default_rng(0)
QUERY = pd.factorize(RNG.permutation(np.repeat(np.arange(40), RNG.integers(4, 9, 40))))[0]
X = RNG.normal(size=(QUERY.size, 3))
Y = np.clip(np.round(X[:, 0] + RNG.normal(size=QUERY.size)), 0, 3).astype(int)
WEIGHT = RNG.uniform(0.2, 3, 40)[QUERY]
OPTIONS = {"scoring": ndcg(3), "groups": QUERY, "refit": True, "cv": 2, "n_resamples": 2}


@pytest.fixture(params=["lightgbm", "xgboost", "catboost"])
def library(request):
    return pytest.importorskip(request.param)


def ranker(library):
    if library.__name__ == "lightgbm":
        return library.LGBMRanker(
            n_estimators=4, min_child_samples=3, n_jobs=1, verbose=-1, random_state=0
        )
    if library.__name__ == "xgboost":
        return library.XGBRanker(n_estimators=4, n_jobs=1, random_state=0)
    return library.CatBoostRanker(
        iterations=4, thread_count=1, verbose=0, allow_writing_files=False, random_state=0
    )


def fit_by_hand(library, rows, weight=None):
    rows = rows[np.argsort(QUERY[rows], kind="stable")]
    _, first, sizes = np.unique(QUERY[rows], return_index=True, return_counts=True)
    by_row, by_query = (None, None) if weight is None else (weight[rows], weight[rows][first])
    params = {
        "lightgbm": {"group": sizes, "sample_weight": by_row},
        "xgboost": {"qid": QUERY[rows], "sample_weight": by_query},
        "catboost": {"group_id": QUERY[rows], "group_weight": by_row},
    }
    return ranker(library).fit(X[rows], Y[rows], **params[library.__name__])


def score(model, test, weight=None):
    queries = [test[QUERY[test] == q] for q in np.unique(QUERY[test])]
    predicted = model.predict(X)
    values = [ndcg_score([Y[rows]], [predicted[rows]], k=3) for rows in queries]
    return np.average(values, weights=None if weight is None else [weight[r[0]] for r in queries])


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
def test_a_ranker_is_fitted_as_by_hand_alone_and_in_a_pipeline(library, weight):
    models = {
        "bare": ranker(library),
        "piped": make_pipeline(FunctionTransformer(), ranker(library)),
    }
    found = compare(X, Y, models, sample_weight=weight, **OPTIONS)
    for replicates, (train, test) in zip(found.replicates_, found.iter_resamples(), strict=True):
        assert_allclose(replicates, score(fit_by_hand(library, train, weight), test, weight))


def test_the_counts_of_a_bootstrap_weight_the_queries(library):
    options = OPTIONS | {"refit": "out-of-bag", "cv": None, "n_resamples": 10}
    found = compare(X, Y, ranker(library), **options)
    train, test = next(found.iter_resamples())
    counts = np.bincount(train, minlength=len(Y)).astype(float)
    model = fit_by_hand(library, np.unique(train), counts if counts.max() > 1 else None)
    assert_allclose(found.replicates_[0], score(model, test))


def test_a_ranker_is_tuned_on_its_queries(library):
    grid = {"random_state": [0]}
    search = GridSearchCV(ranker(library), grid, scoring="neg_mean_squared_error", cv=2)
    found = compare(X, Y, search, **OPTIONS)
    train, test = next(found.iter_resamples())
    expected = score(fit_by_hand(library, train), test)
    assert_allclose(found.replicates_[0], expected)
    with sklearn.config_context(enable_metadata_routing=True):
        search.set_params(scoring=as_scorer(ndcg(3)))
        if library.__name__ == "catboost":
            with pytest.raises(TypeError, match="takes no part in metadata routing"):
                compare(X, Y, search, **OPTIONS)
        else:
            found = compare(X, Y, search, **OPTIONS)
            assert_allclose(found.replicates_[0], expected)
            assert "fit_warning" not in set(found.diagnostics_.code)


@pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")
def test_the_selector_hands_back_a_plain_ranker(library):
    options = {"scoring": ndcg(3), "cv": 5, "n_resamples": 10, "random_state": 0}
    selector = PairedBootstrapSelector({"only": ranker(library)}, **options)
    best = pickle.loads(pickle.dumps(selector.fit(X, Y, groups=QUERY).best_estimator_))
    assert type(best) is type(ranker(library))
    assert_allclose(best.predict(X), fit_by_hand(library, np.arange(len(Y))).predict(X))


def test_xgboost_may_have_the_queries_in_x_too():
    library = pytest.importorskip("xgboost")
    found = compare(
        pd.DataFrame(X).add_prefix("x").assign(qid=QUERY), Y, ranker(library), **OPTIONS
    )
    assert_allclose(found.replicates_, compare(X, Y, ranker(library), **OPTIONS).replicates_)


def test_a_ranker_needs_groups_and_weights_of_whole_queries(library):
    with pytest.raises(ValueError, match=r"trains on queries\. Pass each row's query as groups"):
        compare(X, Y, ranker(library), scoring="r2", refit=True)
    if library.__name__ != "lightgbm":
        with pytest.raises(ValueError, match="weights whole queries"):
            compare(X, Y, ranker(library), **OPTIONS | {"scoring": "r2"}, sample_weight=1.0 + Y)
