"""Scorers of totals by group, which no doubling of rows gives away."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import make_scorer, median_absolute_error, r2_score

from tests.helpers import compare
from tests.metrics.test_merged_copies import Column

RNG = np.random.default_rng(0)
GROUP = RNG.permutation(np.arange(120).repeat(4))
Y = RNG.gamma(3, size=480) * np.exp(0.3 * RNG.normal(size=120))[GROUP]
PREDICTIONS = {
    name: Y * np.exp(error * RNG.normal(size=120))[GROUP]
    for name, error in {"old": 0.15, "new": 0.1}.items()
}
NAMES = np.char.add("g", GROUP.astype(str))
OPTIONS = {"groups": GROUP, "n_resamples": 200}


def totals(values, group=GROUP):
    return np.bincount(np.unique(np.asarray(group), return_inverse=True)[1], values)


def correlation(y, p):
    return np.corrcoef(y, p)[0, 1]


def assert_spread_of_the_totals(found, function):
    by_group = {name: totals(values) for name, values in PREDICTIONS.items()}
    expected = compare(by_group, totals(Y), scoring=make_scorer(function), n_resamples=200)
    assert_allclose(found.scores_.score, expected.scores_.score)
    assert found._study.metrics[0].merging == "other"
    assert_allclose(found.results_.std_error, expected.results_.std_error, rtol=0.2)


@pytest.mark.parametrize("function", [r2_score, correlation, median_absolute_error])
@pytest.mark.parametrize("ids", [GROUP, pd.Series(NAMES, dtype="category")])
def test_totals_by_an_argument_get_the_spread_of_a_bootstrap_of_the_totals(function, ids):
    scorer = make_scorer(lambda y, p, g: function(totals(y, g), totals(p, g)), g=ids)
    assert_spread_of_the_totals(compare(PREDICTIONS, Y, scoring=scorer, **OPTIONS), function)


@pytest.mark.parametrize("place", ["pandas", "polars", "index"])
def test_so_do_totals_by_a_column_of_the_features(place):
    X = pytest.importorskip(place.replace("index", "pandas")).DataFrame(PREDICTIONS | {"g": NAMES})

    def scorer(estimator, X, y):
        ids = X.index if place == "index" else X["g"]
        return r2_score(totals(y, ids), totals(estimator.predict(X), ids))

    models = {name: Column(name) for name in PREDICTIONS}
    X = X.set_index("g") if place == "index" else X
    assert_spread_of_the_totals(compare(X, Y, models, scoring=scorer, **OPTIONS), r2_score)


def error_within_groups(y, p, g):
    codes = np.unique(g, return_inverse=True)[1]
    return np.var(y - p - (np.bincount(codes, y - p) / np.bincount(codes))[codes])


def error_by_lookup(y, p, g):
    return np.average(np.abs(y - p), weights=np.sqrt(np.arange(120))[g])


@pytest.mark.parametrize("function", [error_within_groups, error_by_lookup])
def test_a_scorer_that_reads_the_ids_but_counts_copies_still_gets_them(function):
    found = compare(PREDICTIONS, Y, scoring=make_scorer(function, g=GROUP), **OPTIONS)
    expected = [function(Y[r], PREDICTIONS["old"][r], GROUP[r]) for r in found.iter_resamples()]
    assert_allclose(found.replicates_[:, 0], expected)
