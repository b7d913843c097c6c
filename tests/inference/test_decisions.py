"""Margins, many comparisons, undefined replicates and diagnostics."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics
from sklearn.metrics import make_scorer

from sklearn_pairboot import PairbootWarning, PairedBootstrapComparison
from tests.helpers import binary_cohort, codes, compare

CLAIMS = ["non_inferior", "equivalent", "beats_margin"]


def losses_with(gain, std_error, n=400):
    noise = stats.zscore(np.random.default_rng(0).normal(size=n), ddof=1)
    return {"a": np.ones(n), "b": 1 - gain + std_error * np.sqrt(n) * noise}


@pytest.mark.parametrize("scoring", ["mean_absolute_error", "neg_mean_absolute_error"])
@pytest.mark.parametrize(
    ("gain", "margin", "verdict", "claims"),
    [
        (0.0, 0.02, "unresolved", [True, True, False]),
        (0.0, 0.005, "unresolved", [False, False, False]),
        (0.012, 0.03, "better", [True, True, False]),
        (0.05, 0.02, "better", [True, False, True]),
        (-0.05, 0.02, "worse", [False, False, False]),
    ],
)
def test_margins_are_read_from_the_interval(scoring, gain, margin, verdict, claims):
    results = compare(
        losses_with(gain, 0.005), np.zeros(400), scoring=scoring, margin=margin
    ).results_
    assert results.verdict.item() == verdict
    assert results[CLAIMS].iloc[0].tolist() == claims


def test_a_metric_without_a_margin_makes_no_claim():
    results = compare(*binary_cohort(), scoring=["roc_auc", "ks"], margin={"ks": 0.01}).results_
    assert results.non_inferior.tolist() == [False, True]
    assert (results[CLAIMS].dtypes == "bool").all()


def test_units_needed_follows_the_normal_formula():
    comparison = compare(losses_with(0.03, 0.01), scoring="mean_loss", method="normal", margin=0.02)
    plan = comparison.units_needed().iloc[0]
    spread = comparison.results_.std_error.item() * 20
    z = stats.norm.ppf([0.975, 0.8])
    assert plan.claim == "beats_margin"
    assert plan.units_needed == np.ceil((z.sum() * spread / 0.01) ** 2) == 400 + plan.more_units
    assert plan.units_for_half_width == np.ceil((z[0] * spread / 0.02) ** 2)
    assert comparison.units_needed(0.001).more_units.item() == 0


@pytest.mark.parametrize("gain", [0.0, 0.002, 0.005, 0.01, 0.015])
def test_units_needed_for_equivalence_have_the_power_asked_for(gain):
    comparison = compare(losses_with(gain, 0.02), scoring="mean_loss", method="normal", margin=0.02)
    error = comparison.results_.std_error.item() * np.sqrt(
        400 / comparison.units_needed().units_needed.item()
    )
    reach = 0.02 - stats.norm.ppf(0.975) * error
    assert np.diff(stats.norm(gain, error).cdf([-reach, reach])).item() == approx(0.8, abs=0.002)


@pytest.mark.parametrize("gain", [0.02, 0.03, -0.03, 0.012])
def test_the_range_of_units_has_no_end_while_the_interval_holds_the_margin(gain):
    comparison = compare(losses_with(gain, 0.01), scoring="mean_loss", margin=0.02)
    plan = comparison.units_needed().iloc[0]
    assert 0 < plan.units_needed_low < plan.units_needed <= plan.units_needed_high == np.inf


@pytest.mark.parametrize(
    ("gain", "margin", "noise", "z_of_power"),
    [
        pytest.param(0.3, 0.1, stats.norm(), 0.8416, id="the difference is in doubt"),
        pytest.param(0.7, 0.1, stats.expon(-1), 0.8416, id="so is a skewed spread"),
        pytest.param(0.0, 0.2, stats.norm(), 1.2816, id="a tie, where both ends must be inside"),
    ],
)
def test_the_range_of_units_holds_the_number_truly_needed(gain, margin, noise, z_of_power):
    needed = np.ceil(((stats.norm.ppf(0.9) + z_of_power) / (gain - margin)) ** 2)
    options = {"scoring": "mean_loss", "margin": margin, "confidence_level": 0.8}
    held = []
    for seed in range(200):
        losses = {"a": np.zeros(150), "b": noise.rvs(150, random_state=seed) - gain}
        plan = compare(losses, n_resamples=400, random_state=seed, **options).units_needed().iloc[0]
        held.append(plan.units_needed_low <= needed <= plan.units_needed_high)
    # From three standard errors under the level, to a range that is far too wide.
    assert 0.715 <= np.mean(held) <= 0.95


def many_models(n_models=8, n=300):
    rng = np.random.default_rng(3)
    shifts = np.linspace(0, 0.25, n_models)
    return {"base": np.zeros(n)} | {
        f"m{i}": rng.normal(shift, 1, n) for i, shift in enumerate(shifts)
    }


def test_romano_wolf_and_simultaneous_intervals_follow_their_recipes():
    comparison = compare(many_models(), scoring="mean_loss")
    results = comparison.results_
    distances = np.abs(stats.zscore(comparison.differences_, ddof=1))
    order, running = list(np.argsort(results.p_value)), 0
    for step, j in enumerate(order):
        exceeding = (
            distances[:, order[step:]].max(axis=1) >= stats.norm.isf(results.p_value[j] / 2)
        ).sum()
        running = max(running, (1 + exceeding) / 2001, results.p_value[j])
        assert results.p_adjusted[j] == approx(running)
    joint = comparison.confidence_interval(simultaneous=True)
    level = 1 - 2 * stats.norm.sf(np.quantile(distances.max(axis=1), 0.95))
    assert level == approx(0.95 ** (1 / 8), abs=0.002)
    np.testing.assert_allclose(joint.ci_low, comparison.confidence_interval(level).ci_low)


def test_copies_of_one_comparison_cost_almost_nothing():
    losses = losses_with(0.01, 0.005)
    results = compare(losses | {"c": losses["b"], "d": losses["b"]}, scoring="mean_loss").results_
    assert results.p_adjusted.to_numpy() == approx(results.p_value.to_numpy(), abs=0.01)


def test_analytic_methods_use_holm_and_bonferroni():
    comparison = compare(many_models(3), scoring="mean_loss", method="t", simultaneous=True)
    results = comparison.results_.sort_values("p_value")
    assert results.p_adjusted.to_numpy() == approx(
        np.maximum.accumulate(results.p_value.to_numpy() * [3, 2, 1])
    )
    pointwise = comparison.confidence_interval(1 - 0.05 / 3, simultaneous=False)
    np.testing.assert_allclose(comparison.results_.ci_low, pointwise.ci_low)


def test_verdicts_that_do_not_survive_adjustment_are_marked():
    comparison = compare(many_models(20), scoring="mean_loss")
    lost = comparison.results_.query("verdict != 'unresolved' and p_adjusted >= 0.05")
    marked = comparison.diagnostics_.query("code == 'not_significant_after_adjustment'")
    assert len(lost) == len(marked) > 0


def test_an_aggregate_is_summed_within_each_resample():
    comparison = compare(
        *binary_cohort(),
        scoring=["roc_auc", "brier_score"],
        aggregate={"both": {"roc_auc": 1, "brier_score": -2}},
    )
    np.testing.assert_allclose(comparison.differences_ @ [1, -2, -1], 0, atol=1e-12)
    assert comparison.results_.direction.tolist() == ["higher", "lower", "higher"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"aggregate": {"x": {"roc_auc": 1, "brier_score": 1}}}, "disagree in direction"),
        ({"aggregate": {"x": {"auc": 1}}}, "not among the metrics"),
        ({"aggregate": {"roc_auc": {"roc_auc": 1}}}, "name of a metric"),
        ({"margin": 0.01}, "Pass a dict"),
        ({"margin": {"roc_auc": -0.01}}, "positive"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        compare(
            *binary_cohort(), scoring=["roc_auc", "brier_score", "observed_expected"], **options
        )


def test_undefined_replicates_are_counted_and_never_replaced():
    y = np.array([0, 0, 0, 1, 0, 0])
    X = {"a": np.linspace(0.1, 0.6, 6), "b": np.linspace(0.6, 0.1, 6)}
    scoring = {name: name for name in ("roc_auc", "average_precision", "brier_score", "log_loss")}
    scoring["replayed"] = make_scorer(
        lambda y, p: metrics.average_precision_score(y, p), response_method="predict_proba"
    )
    comparison = compare(X, y, scoring=scoring, n_resamples=300)
    one_class = np.array([np.ptp(y[rows]) == 0 for rows in comparison.iter_resamples()])
    assert one_class.mean() == approx(1 / 3, abs=0.08)
    np.testing.assert_array_equal(
        np.isnan(comparison.differences_), np.outer(one_class, [1, 1, 0, 0, 1])
    )
    assert comparison.undefined_["count"].tolist() == [one_class.sum()] * 3
    assert "No positive class" in comparison.undefined_.reason[2]
    assert set(comparison.results_.verdict) == {"none"}
    assert {"undefined_replicates", "few_events"} <= codes(comparison)


def test_log_loss_stays_defined_when_a_class_is_absent():
    y, p = np.array([0] * 10 + [1] * 10 + [2]), np.random.default_rng(0).dirichlet([1, 1, 1], 21)
    replayed = make_scorer(metrics.log_loss, normalize=False, response_method="predict_proba")
    scoring = {
        "kernel": "log_loss",
        "replayed": replayed,
        "macro": "f1_macro",
        "ovr": "roc_auc_ovr",
    }
    comparison = compare({"m": p}, y, scoring=scoring, n_resamples=100)
    assert (comparison.scores_.n_undefined > 0).tolist() == [False, False, False, True]
    np.testing.assert_allclose(21 * comparison.replicates_[:, 0], comparison.replicates_[:, 1])
    assert "vanishing_class" in codes(comparison)


def test_a_resample_is_left_out_of_the_pairs_that_it_touches_only():
    y = np.arange(40) % 2
    X = {"base": np.arange(40) % 3 == 0, "timid": np.arange(40) == 1, "bold": np.arange(40) > 5}
    assert (compare(X, y, scoring="precision").results_.n_undefined > 0).tolist() == [True, False]
    del X["bold"]
    first, second = compare(X, y, scoring="precision").scores_.n_undefined
    assert first == 0
    assert second > 600


def test_outcome_strata_are_flagged_where_prevalence_matters():
    X, y = binary_cohort()
    scoring = ["roc_auc", "brier_score", "observed_expected"]
    flagged = compare(X, y, scoring=scoring, stratify=y).diagnostics_.query(
        "code == 'outcome_strata'"
    )
    assert flagged.metric.tolist() == scoring[1:]
    assert "outcome_strata" not in codes(
        compare(X, y, scoring=scoring, stratify=np.arange(400) % 3)
    )


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"groups": np.arange(400) % 8}, "few_units"),
        ({"sample_weight": np.append(300, np.ones(399))}, "dominant_units"),
        ({"n_resamples": 100}, "monte_carlo_error"),
    ],
)
def test_one_warning_sums_up_the_diagnostics(options, code):
    X, y = binary_cohort()
    comparison = PairedBootstrapComparison(scoring=["roc_auc", "brier_score"], random_state=0)
    assert comparison.fit(X, y).diagnostics_.empty
    comparison.set_params(n_resamples=options.pop("n_resamples", None))
    with pytest.warns(PairbootWarning, match=code) as caught:
        comparison.fit(X, y, **options)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert isinstance(comparison.diagnostics_.index, pd.RangeIndex)


def test_strata_that_fix_the_number_of_claims_are_flagged():
    claims = np.random.default_rng(0).poisson(0.3, 400)
    comparison = compare(
        {"m": np.full(400, 0.3)}, claims, scoring="observed_expected", stratify=claims > 0
    )
    assert "outcome_strata" in codes(comparison)


def test_rows_without_weight_give_no_support():
    comparison = compare(
        losses_with(5, 0.005), scoring="mean_loss", sample_weight=np.arange(400) < 4
    )
    assert comparison.results_.verdict.item() == "none"
    assert "Only 4 row(s)" in comparison.diagnostics_.message[0]


@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
def test_overwhelming_gains_survive_adjustment_in_a_large_family(method):
    losses = losses_with(5, 0.005, n=6000)
    comparison = compare(losses, scoring="mean_loss", by=np.arange(6000) % 150, method=method)
    assert (comparison.results_.p_adjusted == 1 / 2001).all()
