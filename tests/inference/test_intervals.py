"""Interval methods against SciPy and against their written recipes."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.special import expit, logit

from sklearn_pairboot import at_threshold
from tests.helpers import binary_cohort, codes, compare

METHODS = ["auto", "percentile", "basic", "bca", "normal"]
LOSSES = {"a": np.zeros(40), "b": np.random.default_rng(0).lognormal(size=40) - 1.2}


def ends(table):
    return table[["ci_low", "ci_high"]].iloc[0].tolist()


@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
def test_classic_intervals_match_scipy_on_the_same_replicates(method):
    comparison = compare(LOSSES, scoring="mean_loss", method=method, confidence_level=0.9)
    earlier = SimpleNamespace(bootstrap_distribution=comparison.differences_[:, 0])
    expected = stats.bootstrap(
        (LOSSES["b"],),
        np.mean,
        n_resamples=0,
        bootstrap_result=earlier,
        method=method,
        confidence_level=0.9,
    )
    assert ends(comparison.results_) == approx(list(expected.confidence_interval), rel=1e-9)
    assert comparison.results_.std_error.item() == approx(expected.standard_error)


def test_the_normal_interval():
    comparison = compare(LOSSES, scoring="mean_loss", method="normal")
    law = stats.norm(LOSSES["b"].mean(), comparison.differences_.std(ddof=1))
    assert ends(comparison.results_) == approx(law.interval(0.95))
    assert comparison.results_.p_value.item() == approx(2 * law.cdf(0))


@pytest.mark.parametrize("level", [0.8, 0.99])
@pytest.mark.parametrize("sizes", [[40], [10, 30]])
def test_the_default_follows_its_recipe(level, sizes):
    stratum = np.repeat(np.arange(len(sizes)), sizes)
    comparison = compare(LOSSES, scoring="mean_loss", stratify=stratum, confidence_level=level)
    v, w = [], []
    for h, k in enumerate(sizes):
        squares = (
            (k - 1)
            / k
            * (stats.zscore(x := LOSSES["b"][stratum == h]) * x.std() * k / 40 / (k - 1)) ** 2
        )
        v.append(squares.sum())
        w.append(max((squares**2).sum() - v[-1] ** 2 / k, 2 * v[-1] ** 2 / (k - 1)))
    freedom = np.clip(2 * sum(v) ** 2 / sum(w), 1, 40 - len(sizes))
    z = np.sqrt(sum(v) / np.dot(v, 1 - 1 / np.array(sizes))) * stats.t.ppf((1 + level) / 2, freedom)
    c = stats.norm.ppf(0.99)
    levels = stats.norm.cdf([-min(z, c), 0, min(z, c)])
    low, middle, high = np.quantile(comparison.differences_, levels, method="weibull")
    expected = middle + (np.array([low, high]) - middle) * max(1, z / c)
    assert ends(comparison.results_) == approx(expected, rel=1e-9)


@given(st.integers(0, 10_000), st.sampled_from(METHODS), st.sampled_from([0.5, 0.9, 0.99]))
def test_p_value_interval_and_verdict_agree(seed, method, level):
    X, y = binary_cohort(60, 0.5, seed)
    scoring = ["roc_auc", "brier_score", at_threshold("accuracy", 0.5)]
    comparison = compare(
        X, y, scoring=scoring, method=method, confidence_level=level, n_resamples=300
    )
    results = comparison.results_
    excludes_zero = (results.ci_low > 0) | (results.ci_high < 0)
    assert ((results.p_value > 0) & (results.p_value <= 1)).all()
    assert excludes_zero.equals(results.p_value < 1 - level)
    assert excludes_zero.equals(results.verdict.isin(["better", "worse"]))


@pytest.mark.parametrize("method", [*METHODS, "t"])
def test_the_interval_touches_zero_at_the_p_value(method):
    comparison = compare(LOSSES, scoring="mean_loss", method=method)
    p = comparison.results_.p_value.item()
    assert ends(comparison.confidence_interval(1 - p))[0] == approx(0, abs=1e-9)


@pytest.mark.parametrize("method", [*METHODS, "delong"])
def test_a_model_does_not_differ_from_itself(method):
    X, y = binary_cohort()
    comparison = compare(
        {"a": X["old"], "b": X["old"]}, y, scoring="roc_auc", method=method, margin=0.01
    )
    row = comparison.results_.iloc[0]
    assert not comparison.differences_.any()
    assert row[["difference", "ci_low", "ci_high", "p_value", "p_adjusted"]].tolist() == [
        0,
        0,
        0,
        1,
        1,
    ]
    assert row.verdict == "none"
    assert not comparison.results_.equivalent.any()
    assert "zero_spread" in codes(comparison)


def test_a_constant_difference_has_no_p_value():
    row = compare({"a": LOSSES["b"], "b": LOSSES["b"] + 0.1}, scoring="mean_loss").results_.iloc[0]
    assert (row.ci_low, row.ci_high) == approx((0.1, 0.1))
    assert np.isnan(row.p_value)
    assert row.verdict == "none"


@pytest.mark.parametrize("scoring", ["median_absolute_error", "max_error"])
@pytest.mark.parametrize("errors", [np.array([1, 2, 2, 2, 2, 2, 9]), np.arange(5000.0)])
def test_bca_has_finite_limits_where_the_jackknife_is_degenerate(scoring, errors):
    comparison = compare({"m": errors}, 0 * errors, scoring=scoring, method="bca", n_resamples=200)
    low, high = ends(comparison.scores_)
    assert errors.min() <= low <= high <= errors.max()


def test_a_score_near_its_bound_reaches_as_far_as_on_the_logit_scale():
    y = np.arange(100) % 2
    predicted = np.where(np.arange(100) < 10, 1 - y, y)
    comparison = compare({"m": predicted}, y, scoring="accuracy")
    squares = 99 / 100 * (((predicted == y) - 0.9) / 99) ** 2
    freedom = 2 * squares.sum() ** 2 / ((squares**2).sum() - squares.sum() ** 2 / 100)
    reach = np.sqrt(100 / 99) * stats.t.ppf(0.975, freedom) * comparison.scores_.std_error.item()
    assert comparison.scores_.ci_low.item() == approx(expit(logit(0.9) - reach / 0.09))
    assert comparison.scores_.ci_high.item() > expit(logit(0.9) + reach / (0.9 * 0.1))


def test_intervals_stay_within_the_range_of_the_metric():
    y = np.repeat([0, 1], [30, 6])
    scores = np.append(np.arange(35.0), 20.5)
    assert compare({"m": scores}, y, scoring="roc_auc", method="normal").scores_.ci_high.item() == 1


@pytest.mark.parametrize("method", METHODS)
def test_the_monte_carlo_error_is_the_spread_over_seeds(method):
    X, y = binary_cohort()
    runs = [
        compare(
            X, y, scoring="roc_auc", method=method, random_state=seed, n_resamples=1000
        ).results_.iloc[0]
        for seed in range(60)
    ]
    spread = np.std([[run.ci_low, run.ci_high] for run in runs], axis=0, ddof=1).max()
    assert np.mean([run.mc_error for run in runs]) == approx(spread, rel=0.35)


def test_t_is_the_paired_t_test_in_every_segment():
    by = np.arange(40) < 15
    results = compare(LOSSES, scoring="mean_loss", method="t", by=by).results_
    for row, rows in zip(results.itertuples(), [slice(None), ~by, by], strict=True):
        test = stats.ttest_rel(LOSSES["b"][rows], LOSSES["a"][rows])
        assert (row.p_value, row.ci_low, row.ci_high) == approx(
            (test.pvalue, *test.confidence_interval())
        )


@pytest.mark.parametrize(("method", "scoring"), [("t", "neg_log_loss"), ("delong", "gini")])
def test_analytic_errors_agree_with_the_bootstrap_under_any_design(method, scoring):
    X, y = binary_cohort(3000)
    rng = np.random.default_rng(0)
    groups = np.argsort(np.argsort(X["new"] + rng.normal(0, 0.1, 3000))) // 4
    comparison = compare(
        X,
        y,
        scoring=scoring,
        aggregate={"twice": {scoring: 2}},
        groups=groups,
        stratify=groups // 250 if method == "t" else None,
        sample_weight=rng.gamma(3, size=3000),
        by=groups % 2,
        n_resamples=10_000,
    )
    analytic = comparison.confidence_interval(method=method)
    np.testing.assert_allclose(analytic.std_error, comparison.results_.std_error, rtol=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "brier_score", "method": "delong"}, "Use method='t'"),
        ({"scoring": "roc_auc", "method": "t"}, "Use method='delong'"),
        ({"scoring": "ks", "method": "t"}, "Use method='auto'"),
        ({"method": "delong", "stratify": np.arange(400) % 2}, "strata other than the outcome"),
        ({"method": "delong", "y": np.arange(400) == 0}, "at least two rows of each class"),
        ({"method": "BCa"}, "method must be one of"),
        ({"confidence_level": 95}, "between 0 and 1"),
        ({"confidence_level": 0.9999, "method": "percentile"}, "Raise n_resamples"),
        ({"n_resamples": 99}, "at least 100"),
        ({"n_resamples": 10**9}, "limit of 100,000,000"),
        ({"keep": "params"}, "refit"),
    ],
)
def test_what_does_not_fit_is_refused(options, message):
    X, y = binary_cohort()
    with pytest.raises(ValueError, match=message):
        compare(X, **{"y": y, "scoring": "roc_auc"} | options)
