"""Rows without weight or exposure are refitted as if they had not been passed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.linear_model import GammaRegressor
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline

from sklearn_pairboot import PairedBootstrapSelector
from tests.helpers import compare

rng = np.random.default_rng(0)
N = 200
claims = rng.poisson(0.5, N)
has_claim = claims > 0
X = rng.normal(size=(N, 2))
cost = rng.gamma(2 * claims, np.exp(X[:, 0] / 2))
X[~has_claim, 1] *= 50  # which would turn a PCA, since that takes no weights
MODELS = {"all": GammaRegressor(), "one": make_pipeline(PCA(1), GammaRegressor())}
COLUMNS = ["baseline_score", "difference", "ci_low", "ci_high", "p_value", "n_undefined"]


def splits(cv, rows):
    return [tuple(np.flatnonzero(np.isin(rows, side)) for side in s) for s in cv.split(X)]


SCHEMES = {
    "cv": lambda rows: {"refit": "cv", "n_resamples": 20},
    "own folds": lambda rows: {"refit": "cv", "cv": splits(KFold(4), rows)},
    "out of bag": lambda rows: {"refit": "out-of-bag", "n_resamples": 20},
    ".632+": lambda rows: {"refit": ".632+", "n_resamples": 20},
    "given split": lambda rows: {
        "refit": True,
        "cv": splits(KFold(2), rows)[:1],
        "n_resamples": 20,
    },
}


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("design", ["exposure", "groups and weights"])
def test_severity_on_the_whole_policy_table(scheme, design):
    def run(rows):
        y, columns = cost[rows], {"exposure": claims[rows]}
        if design != "exposure":
            y, columns = y / np.maximum(claims[rows], 1), {"sample_weight": claims[rows]}
            columns |= {"groups": rows // 2, "by": rows % 3 == 0}
        options = {"scoring": "mean_gamma_deviance", **SCHEMES[scheme](rows)}
        return compare(X[rows], y, MODELS, **columns, **options)

    kept = np.flatnonzero(has_claim)
    whole, reduced = run(np.arange(N)), run(kept)
    assert np.isfinite(whole.results_.ci_low).all()
    assert_allclose(whole.results_[COLUMNS], reduced.results_[COLUMNS])
    assert list(whole.results_.verdict) == list(reduced.results_.verdict)
    for ours, theirs in zip(whole.iter_resamples(), reduced.iter_resamples(), strict=True):
        assert_array_equal(np.concatenate(ours), kept[np.concatenate(theirs)])


def test_a_fold_without_weight_is_no_fold():
    options = {"scoring": "mean_gamma_deviance", "refit": "cv", "cv": LeaveOneOut()}
    found = compare(X[:30], cost[:30], GammaRegressor(), exposure=claims[:30], **options)
    assert len(found.replicates_) == has_claim[:30].sum()
    assert found.undefined_.empty


def test_given_resamples_count_all_rows():
    resamples = list(rng.integers(N, size=(3, N)))
    found = compare(
        X, cost, GammaRegressor(), exposure=claims, refit="out-of-bag", resampling=resamples
    )
    for drawn, (train, test) in zip(resamples, found.iter_resamples(), strict=True):
        assert_array_equal(train, np.sort(drawn[has_claim[drawn]]))
        assert_array_equal(test, np.setdiff1d(np.flatnonzero(has_claim), drawn))
    assert found.undefined_.empty


@pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")
def test_the_selector_fits_its_choice_on_the_rows_with_weight():
    selector = PairedBootstrapSelector([MODELS["one"]], n_resamples=10, random_state=0)
    selector.fit(X, cost, exposure=claims)
    expected = make_pipeline(PCA(1), GammaRegressor()).fit(
        X[has_claim],
        cost[has_claim] / claims[has_claim],
        gammaregressor__sample_weight=claims[has_claim],
    )
    assert_allclose(selector.predict(X), expected.predict(X))


@pytest.mark.parametrize(
    ("weight", "options", "message"),
    [
        (np.arange(N) == 3, {"refit": "cv"}, "Only one row has sample_weight"),
        (np.arange(N) < 50, {"refit": "cv", "cv": KFold(2)}, "on both of its sides"),
    ],
)
def test_too_few_rows_with_weight_are_refused(weight, options, message):
    with pytest.raises(ValueError, match=message):
        compare(X, cost + 1, GammaRegressor(), sample_weight=weight.astype(float), **options)
