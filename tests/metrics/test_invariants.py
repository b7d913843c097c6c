"""What must hold for any input."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics

from sklearn_pairboot import at_threshold, partial_auc
from tests.helpers import binary_cohort, compare

RANKING = ["roc_auc", "average_precision", "gini", "ks", "lorenz_gini", partial_auc(0.2)]
BINARY = [
    *RANKING,
    "brier_score",
    "log_loss",
    "observed_expected",
    "calibration_slope",
    at_threshold("f1", 0.3),
]
REGRESSION = [
    "r2",
    "root_mean_squared_error",
    "median_absolute_error",
    "d2_absolute_error_score",
    "explained_variance",
]
seeds = st.integers(0, 10_000)


def tied_cohort(seed):
    X, y = binary_cohort(80, seed=seed)
    return {name: p.round(1).clip(0.05, 0.95) for name, p in X.items()}, y


@given(seeds, st.sampled_from(["auto", "percentile", "basic", "bca", "normal"]))
def test_swapping_the_models_flips_the_sign(seed, method):
    X, y = tied_cohort(seed)
    one, other = (
        compare(X, y, scoring=BINARY, baseline=name, method=method, n_resamples=200).results_
        for name in X
    )
    np.testing.assert_allclose(
        one[["difference", "ci_low"]], -other[["difference", "ci_high"]], atol=1e-9
    )
    np.testing.assert_allclose(one.p_value, other.p_value, rtol=1e-6)
    assert one.verdict.equals(other.verdict.replace({"better": "worse", "worse": "better"}))


@given(seeds)
def test_monotone_transforms_and_row_order_keep_ranking_metrics(seed):
    X, y = tied_cohort(seed)
    p, order = X["new"], np.random.default_rng(seed).permutation(80)
    options = {"scoring": RANKING, "n_resamples": 100}
    comparison = compare(
        {"p": p, "log": np.log(p), "huge": 1e300 * p, "narrow": p.astype("f4")}, y, **options
    )
    assert not comparison.differences_.any()
    shuffled = compare({"p": p[order]}, y[order], **options)
    assert shuffled.scores_.score.tolist() == approx(comparison.scores_.score[::4].tolist())


@given(seeds, st.sampled_from([BINARY, REGRESSION]))
def test_integer_weights_equal_repeated_rows(seed, scoring):
    X, y = tied_cohort(seed)
    y = y if scoring is BINARY else y + X["old"]
    weight = np.random.default_rng(seed).integers(4, size=80)
    weighted = compare(X, y, scoring=scoring, sample_weight=weight, n_resamples=100)
    repeated = compare(
        {k: p.repeat(weight) for k, p in X.items()},
        y.repeat(weight),
        scoring=scoring,
        n_resamples=100,
    )
    np.testing.assert_allclose(weighted.scores_.score, repeated.scores_.score, atol=1e-9)


@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(1, 3)), min_size=4, max_size=12
    )
)
def test_quantile_metrics_under_heavy_ties(table):
    y, predicted, weight = map(np.array, zip(*table, strict=True))
    assume(np.ptp(y) > 0)
    functions = [metrics.median_absolute_error, metrics.d2_absolute_error_score, metrics.r2_score]
    scoring = ["median_absolute_error", "d2_absolute_error_score", "r2"]
    comparison = compare(
        {"m": predicted}, y, scoring=scoring, sample_weight=weight, n_resamples=100
    )
    for values, drawn in zip(comparison.replicates_[:8], comparison.iter_resamples(), strict=False):
        rows = drawn.repeat(weight[drawn])
        expected = [function(y[rows], predicted[rows]) for function in functions]
        assert values == approx(
            expected if np.ptp(y[rows]) else [expected[0], np.nan, np.nan], nan_ok=True
        )


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_extreme_magnitudes(scale):
    X, y = binary_cohort()
    weight = np.linspace(1, 2, 400)
    columns = ["difference", "std_error", "ci_low", "ci_high"]
    plain = compare(X, y, scoring=BINARY, sample_weight=weight).results_
    heavy = compare(X, y, scoring=BINARY, sample_weight=weight * scale**2).results_
    np.testing.assert_allclose(heavy[columns], plain[columns], rtol=1e-7)
    for method in ("auto", "bca", "normal", "t"):
        options = {"scoring": "mean_squared_error", "method": method}
        plain = compare(X, y, **options).results_
        scaled = compare({k: p * scale for k, p in X.items()}, y * scale, **options).results_
        np.testing.assert_allclose(scaled[columns] / scale**2, plain[columns], rtol=1e-9)
        assert scaled.p_value[0] == approx(plain.p_value[0])


def test_a_large_offset_does_not_cost_precision():
    X, y = binary_cohort()
    X, y = {k: 1e9 + p for k, p in X.items()}, 1e9 + y
    comparison = compare(X, y, scoring=["r2", "explained_variance"], n_resamples=100)
    rows = next(comparison.iter_resamples())
    functions = (metrics.r2_score, metrics.explained_variance_score)
    expected = [f(y[rows] - 1e9, p[rows] - 1e9) for f in functions for p in X.values()]
    assert comparison.replicates_[0] == approx(expected, rel=1e-9)


@pytest.mark.parametrize(("dtype", "expected"), [("f2", 3.466), ("f4", 7.971), ("f8", 18.022)])
def test_log_loss_clips_at_the_epsilon_of_its_input(dtype, expected):
    found = compare({"m": np.array([0, 0], dtype)}, [0, 1], scoring="log_loss")
    assert found.scores_.score.item() == approx(expected, abs=1e-3)


def test_a_unit_drawn_300_times():
    X, y = binary_cohort()
    rows = np.array([0] * 300 + list(range(100)))
    found = compare(X, y, scoring=BINARY, resampling=[rows]).replicates_[0]
    repeated = compare({k: p[rows] for k, p in X.items()}, y[rows], scoring=BINARY, n_resamples=100)
    assert found == approx(repeated.scores_.score.to_numpy())
    assert found[0] == approx(metrics.roc_auc_score(y[rows], X["old"][rows]))
