"""Several studies as one result."""

import json
import pickle
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import ndtri
from sklearn.exceptions import NotFittedError

from sklearn_pairboot import (
    ComparisonResult,
    PairbootWarning,
    PairedBootstrapComparison,
    Seeds,
    combine,
    net_benefit,
    read_json,
)
from sklearn_pairboot._inference.random_effects import pool
from sklearn_pairboot._result.table import ResultTable
from sklearn_pairboot.survival import NetBenefit
from tests.helpers import binary_cohort, codes, compare

HERE = Path(__file__).parent
METAFOR = json.loads((HERE / "data" / "reference.json").read_text())["cases"]
STORED = sorted((HERE.parent / "result" / "data").glob("*.json"))
ENDS, PREDICTION = ["ci_low", "ci_high"], ["prediction_low", "prediction_high"]
TABLES = ["results_", "scores_", "percentages_", "calibration_", "support_", "widenings_"]
TABLES += ["metric_support_", "undefined_", "diagnostics_"]


def combined(studies, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PairbootWarning)
        return combine(studies, **options)


def study(value, std_error, **options):
    """A comparison with just this difference and standard error."""
    options = {"scoring": "mean_score", "method": "normal", "n_resamples": 100} | options
    noise = np.random.default_rng(0).normal(size=50)
    noise -= noise.mean()
    unit = compare({"old": noise, "new": 2 * noise}, **options).results_.std_error.item()
    return compare({"old": noise, "new": noise + value + noise * std_error / unit}, **options)


def centre(seed, n=500, change=lambda risks: risks, **options):
    risks, y = binary_cohort(n, seed=seed)
    return compare(change(risks), y, **{"scoring": "roc_auc", "n_resamples": 200} | options)


@cache
def centres():
    def with_third(risks):
        return risks | {"blend": (risks["old"] + risks["new"]) / 2}

    options = {"scoring": ["roc_auc", "brier_score", "observed_expected"], "margin": "2%"}
    sizes = {"north": 300, "<b>south</b>": 900, "$east$": 500, "a=b": 2000}
    return {name: centre(n, n, with_third, **options) for name, n in sizes.items()}


def assert_whole(result):
    stored = read_json(text := result.to_json())
    assert stored.to_json() == text
    assert stored.summary(full=True) == result.summary(full=True)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(stored, name), getattr(result, name))


@pytest.mark.parametrize("name", METAFOR)
def test_the_summary_is_metafors(name):
    case = METAFOR[name]
    pairs = zip(case["values"], case["std_errors"], strict=True)
    table = combined({i: study(*pair) for i, pair in enumerate(pairs)}).results_
    row = table.iloc[0]
    found = row[["difference", "std_error", "tau", "i_squared"]].astype(float)
    expected = [case[key] for key in ("estimate", "std_error", "tau", "i_squared")]
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(table.weight[1:], case["weights"], rtol=1e-6)
    for columns, keys in [(ENDS, ["mixture"]), (PREDICTION, ["prediction", "mixture_of_new"])]:
        ends = np.array([case[key] for key in ["interval", *keys]])
        hull = ends.min(), ends.max()
        np.testing.assert_allclose(row[columns].astype(float), hull, atol=1e-3 * np.ptp(hull))
    assert row.p_value >= case["p_value"] * (1 - 1e-6)


@pytest.mark.parametrize("name", METAFOR)
def test_the_p_value_is_the_level_at_which_the_interval_reaches_zero(name):
    values, errors = (np.array(METAFOR[name][key]) for key in ("values", "std_errors"))
    ends = pool(values, errors, pool(values, errors, 0.05).p_value).interval
    assert np.abs(ends).min() < 1e-8


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_unit_of_the_metric_does_not_matter(scale):
    values, errors = (np.array(METAFOR["one large"][key]) for key in ("values", "std_errors"))
    scaled = pool(-scale * values, scale * errors, 0.05).interval
    np.testing.assert_allclose(np.divide(scaled, -scale)[::-1], pool(values, errors, 0.05).interval)


def test_one_large_study_does_not_break_the_level():
    rng, errors = np.random.default_rng(0), np.array([1, 1, 1, 1, 0.1])
    found = [pool(rng.normal(0, np.hypot(errors, 0.55)), errors, 0.05) for _ in range(400)]
    # Hartung and Knapp's interval alone misses in a fifth.
    assert np.mean([each.p_value < 0.05 for each in found]) < 0.08


@pytest.mark.parametrize("counts", [[8, 16] * 6, [0, 1, 1, 2, 2, 3, 3, 4, 6, 6, 9, 11]])
def test_studies_with_few_events_give_the_figures_of_all_their_rows(counts):
    # Together they hold just the events expected. Those with fewer have smaller errors.
    rate = np.mean(counts) / 400
    risks = {"old": np.full(400, rate / 2), "new": np.full(400, rate)}
    options = {"scoring": ["observed_expected", net_benefit(0.008)], "n_resamples": 100}
    result = combined(
        {i: compare(risks, np.roll(np.arange(400) < n, i), **options) for i, n in enumerate(counts)}
    )
    levels, benefit = result.calibration_[:2], result.scores_.iloc[3]
    np.testing.assert_allclose(levels.score, [2, 1])
    assert list(levels.status)[1] == "consistent with target"
    assert benefit.score == pytest.approx(rate - (1 - rate) * 0.008 / 0.992)
    assert benefit.n_studies == len(counts)
    assert_whole(result)


def test_parts_of_one_book_of_costs_give_its_ratio_and_figures_that_add_up():
    rng = np.random.default_rng(0)
    costs = rng.lognormal(0, 1.5, (8, 600)) * (rng.random((8, 600)) < 0.25)
    rates = {"old": np.full(600, 0.5), "new": np.linspace(0.4, 1.2, 600)}
    options = {"scoring": ["observed_expected", "mean_poisson_deviance"], "n_resamples": 100}
    result = combined({i: compare(rates, y, **options) for i, y in enumerate(costs)})
    np.testing.assert_allclose(result.calibration_.score[:2], costs.mean() / np.array([0.5, 0.8]))
    old, new = result.scores_.score[2:4]
    assert result.results_.difference[1] == pytest.approx(new - old)
    assert "add up" not in result.summary()
    assert "need not add up" in combined({s: centre(s, 900) for s in range(2)}).summary()


def test_skewed_losses_are_not_weighted_by_their_own_errors():
    losses = np.random.default_rng(0).lognormal(0, 1.5, (20, 150))
    options = {"scoring": "mean_loss", "n_resamples": 100}
    result = combined({i: compare({"a": own}, **options) for i, own in enumerate(losses)})
    assert result.scores_.score[0] == pytest.approx(losses.mean())


@pytest.mark.parametrize("name", METAFOR)
def test_given_weights_have_their_own_mean_and_a_p_value_that_fits_the_interval(name):
    values, errors = (np.array(METAFOR[name][key]) for key in ("values", "std_errors"))
    best = pool(values, errors, 0.05, np.array(METAFOR[name]["weights"]))
    assert best.std_error == pytest.approx(METAFOR[name]["std_error"], rel=1e-6)
    equal = np.full(values.size, 1 / values.size)
    found = pool(values, errors, 0.05, equal)
    assert found.estimate == pytest.approx(values.mean())
    assert found.std_error >= best.std_error * (1 - 1e-6)
    assert np.abs(pool(values, errors, found.p_value, equal).interval).min() < 1e-8


@pytest.mark.parametrize(
    "scoring", ["ici", "ks", "average_precision", "calibration_intercept", "calibration_slope"]
)
def test_a_metric_that_is_biased_in_each_study_gets_no_summary(scoring):
    options = {"scoring": {"mine": scoring, "auc": "roc_auc"}, "n_resamples": 100}
    studies = {s: compare(*binary_cohort(200, 0.06, seed=s), **options) for s in range(5)}
    with pytest.warns(PairbootWarning, match="off to one side"):
        result = combine({name: read_json(s.to_json(plots=False)) for name, s in studies.items()})
    assert list(result.scores_.score[:4].isna()) == [True, True, False, False]
    assert list(result.results_.difference[:2].isna()) == [True, False]
    assert result.scores_.score[4:].notna().all()
    assert "biased in each study" in " ".join(result.summary().split())
    assert "biased in each study" in result.to_html()
    assert_whole(result)


def test_slopes_on_different_links_are_refused():
    risks, y = binary_cohort()
    counts = compare(risks, y * np.arange(400) % 3, scoring="calibration_slope", n_resamples=100)
    with pytest.raises(ValueError, match="kind of outcome for 'calibration_slope'"):
        combine({"a": centre(0, scoring="calibration_slope"), "b": counts})


@pytest.mark.parametrize("is_censored", [False, True])
def test_what_needs_one_study_is_refused_as_such(is_censored):
    def fitted(seed):
        risks, y = binary_cohort(200, seed=seed)
        if is_censored:
            y = pd.DataFrame({"time": np.where(y, 1.0, 3.0), "event": y})
        at = np.linspace(0.1, 0.5, 12)
        scoring = NetBenefit(2, at[:2]) if is_censored else net_benefit(at)
        return compare(risks, y, scoring=scoring, n_resamples=100)

    result = combined({seed: fitted(seed) for seed in range(2)})
    asks = partial(result.plot, "decision"), result.backtest, partial(result.contrast, "study", 0)
    for ask in asks:
        with pytest.raises(ValueError, match="one study"):
            ask()


def test_the_summaries_come_first_and_then_each_study_as_it_was():
    result = combined(centres())
    assert isinstance(result, ComparisonResult)
    table = result.results_
    assert list(table.segment) == [name for name in ["all", *centres()] for _ in range(6)]
    kept = ["metric", "challenger", "difference", "std_error", *ENDS, "p_value", "verdict"]
    for name, own in centres().items():
        rows = table[table.segment == name].reset_index()
        pd.testing.assert_frame_equal(rows[kept], own.results_[kept])
    summary = table[:6]
    np.testing.assert_allclose(
        summary.challenger_score - summary.baseline_score, summary.difference
    )
    np.testing.assert_allclose(table.groupby(["metric", "challenger"]).weight.sum(), 1)
    assert list(summary.verdict) == ["better"] * 4 + ["none"] * 2
    assert (summary.improvement[:4] > 0).all()
    assert summary.p_adjusted.min() == pytest.approx(6 * summary.p_value.min())
    assert result.support_.rows[0] == 3700
    assert list(result.calibration_.status[:3]) == ["consistent with target"] * 3
    assert result.percentages_.percent_difference[0] < 0


def test_the_order_of_studies_models_and_metrics_does_not_matter():
    options = {"scoring": ["brier_score", "roc_auc"]}
    studies = {seed: centre(seed, **options) for seed in range(3)}
    turned = centre(
        0,
        change=lambda risks: dict(reversed(risks.items())),
        scoring=options["scoring"][::-1],
        baseline="old",
    )
    first, second = combined(studies), combined({2: studies[2], 1: studies[1], 0: turned})
    pd.testing.assert_frame_equal(first.results_[:2], second.results_[:2])


def test_a_widened_study_weighs_as_its_interval_says():
    def with_losses(seed, **options):
        old, new = np.random.default_rng(seed).lognormal(0, 1.5, (2, 25))
        return compare({"old": old, "new": new}, scoring="mean_loss", **options)

    wide, other = with_losses(3), with_losses(1, method="normal")
    row = wide.results_.iloc[0]
    implied = (row.ci_high - row.ci_low) / (2 * ndtri(0.975))
    assert implied > 1.15 * row.std_error
    table = combined({"wide": wide, "other": other}).results_
    variances = np.square([implied, table.std_error[2]]) + table.tau[0] ** 2
    assert table.weight[1] / table.weight[2] == pytest.approx(variances[1] / variances[0])


def test_intervals_stay_in_the_range_of_the_metric():
    def noisy(risks):
        return risks | {"new": np.random.default_rng(0).random(60) + risks["new"] / 4}

    scores = combined({"a": centre(0, 60), "b": centre(1, 60, noisy)}).scores_
    assert scores.loc[1, [*ENDS, *PREDICTION]].tolist() == [0, 1, 0, 1]


def test_margins_are_the_studies_own_or_new_ones():
    studies = {i: study(value, 0.01, margin=0.1) for i, value in enumerate([0.01, -0.01, 0, 0.02])}
    assert combined(studies).check("equivalent", segments=True)
    assert not combined(studies).check("better")
    strict = combined(studies, margin=0.025)
    assert strict.check()
    assert not strict.check("equivalent")
    assert not strict.check(segments=True)
    assert_whole(strict)
    studies["other"] = study(0.015, 0.01, margin=0.2)
    with pytest.raises(ValueError, match=r"margin of 'mean_score': 0.1 in '0', but 0.2 in 'other'"):
        combine(studies)
    assert combined(studies, margin=0.1).check()


def test_a_relative_margin_is_of_the_summarys_baseline_or_of_the_target():
    result = combined(centres(), margin={"roc_auc": "10%", "observed_expected": "25%"})
    assert result.metrics["roc_auc"].margin == pytest.approx(0.1 * result.scores_.score[0])
    assert result.metrics["observed_expected"].margin == 0.25
    assert result.metrics["brier_score"].margin is None
    assert result.check()
    assert_whole(result)


def without_interval():
    result = centre(9).result_
    rows = [
        {**r, "verdict": "none"} | dict.fromkeys([*ENDS, "std_error"])
        for r in result.tables.results
    ]
    return replace(result, tables=result.tables._replace(results=ResultTable.from_rows(rows)))


def test_a_study_too_small_for_a_verdict_counts_by_its_size():
    result = combined({seed: centre(seed) for seed in range(4)} | {"tiny": centre(1, 9)})
    table = result.results_
    assert (table.verdict[0], table.verdict[5], table.n_studies[0]) == ("better", "none", 5)
    assert 9 / 2009 - 1e-12 <= table.weight[5] < 0.02
    assert_whole(result)


def test_a_study_without_an_interval_is_left_out_by_name():
    with pytest.warns(PairbootWarning, match="cannot be relied on in 'odd'"):
        result = combine({"a": centre(0), "b": centre(1), "odd": without_interval()})
    assert "3 studies, for some figures only 2" in result.summary()
    assert result.results_.verdict[0] == "none"


@pytest.mark.parametrize(
    "change", [lambda r: r | {"new": 1 - r["new"]}, lambda r: r | {"new": r["old"]}]
)
def test_a_study_in_which_a_model_failed_or_is_unchanged_blocks_the_verdict(change):
    studies = {seed: centre(seed) for seed in range(4)}
    assert combined(studies).check("better")
    result = combined(studies | {"odd": centre(9, change=change)})
    assert not result.check("better")
    assert result.results_.verdict[0] == "none"
    assert "cannot be relied on in 'odd'" in result.summary(full=True)
    assert_whole(result)


def test_one_usable_study_gives_no_summary():
    result = combined({"large": centre(0), "odd": without_interval()}, margin="1%")
    assert np.isnan(result.results_.difference[0])
    assert "too few studies" in repr(result.check())
    assert "n/a" in set(result.plot(ax=Figure().subplots()).table.figures)
    assert_whole(result)


def test_a_model_that_is_unchanged_everywhere_is_unchanged():
    studies = {s: centre(s, change=lambda risks: risks | {"new": risks["old"]}) for s in range(2)}
    result = combined(studies, margin=0.01)
    assert result.unchanged == ("new",)
    assert result.check()
    assert not result.check("better")
    assert_whole(result)


def test_one_model_is_summed_up_by_its_scores():
    options = {"scoring": ["roc_auc", "calibration_slope"]}
    studies = {s: centre(s, change=lambda r: {"new": r["new"]}, **options) for s in range(3)}
    result = combined(studies)
    own = [each.scores_.score[0] for each in studies.values()]
    assert min(own) < result.scores_.score[0] < max(own)
    assert "prediction interval" in result.summary()
    assert len(result.plot(ax=Figure().subplots()).panels) == 2
    assert_whole(result)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_reports_of_the_first_release_can_be_combined(path):
    stored = read_json(path)
    # As if another data set had given the same figures.
    other = replace(stored, provenance=replace(stored.provenance, fingerprint="other"))
    result = combined({"first": stored, "second": other})
    scores = stored.scores_.query("segment == 'all'").score
    summaries = result.scores_.query("segment == 'all'")
    assert summaries.score.notna().any()
    np.testing.assert_allclose(summaries.score.fillna(scores), scores)
    assert "2 studies" in result.to_markdown()
    assert_whole(result)


def test_stored_and_fitted_studies_give_the_same_result():
    stored = {name: read_json(own.to_json(plots=False)) for name, own in centres().items()}
    result = combined(centres(), notes="Four hospitals")
    assert combined(stored, notes="Four hospitals").to_json() == result.to_json()
    assert pickle.loads(pickle.dumps(result)).summary() == result.summary()
    assert_whole(result)


def test_every_report_shows_the_spread_and_the_studies():
    matplotlib.use("agg")
    result = combined(centres())
    page = result.to_html()
    for report in (result.summary(full=True), result.to_markdown(), page):
        for words in ("This sums up 4 studies", "prediction interval", "Weight", "north"):
            assert words in report
        assert "drawn with replacement" not in report
    assert "<b>south" not in page
    assert len(result.summary().splitlines()) <= 40


def test_a_verdict_that_a_new_study_may_reverse_says_so():
    def summary(values):
        return combined({i: study(v, 0.01) for i, v in enumerate(values)}).summary()

    assert "the other way" in " ".join(summary([0.1, 0.5, 0.3, 0.6, 0.2, 0.4]).split())
    assert "other way" not in " ".join(summary([0.4, 0.5, 0.45, 0.42, 0.48]).split())


def test_the_plot_is_a_forest_plot():
    result = combined(centres())
    display = result.plot(metric="roc_auc", model="new", ax=Figure().subplots())
    rows = result.results_.query("metric == 'roc_auc' and challenger == 'new'")
    assert list(display.table.label) == [*centres(), "Summary", "A new study"]
    [diamond] = [patch for patch in display.ax_.patches if patch.get_alpha() is None]
    summary = rows.iloc[0]
    corners = summary[["ci_low", "difference", "ci_high", "difference"]].astype(float)
    np.testing.assert_allclose(diamond.get_xy()[:4, 0], corners)
    lines, squares, predicted = display.ax_.collections
    np.testing.assert_allclose(np.array(lines.get_segments())[..., 0], rows[ENDS][1:])
    np.testing.assert_allclose(squares.get_sizes() / squares.get_sizes().sum(), rows.weight[1:])
    np.testing.assert_allclose(predicted.get_segments()[0][:, 0], summary[PREDICTION].astype(float))
    short = result.plot(metric="roc_auc", model="new", max_rows=3, ax=Figure().subplots())
    assert list(short.table.label) == ["a=b", "Summary", "A new study"]
    with pytest.raises(ValueError, match="is for one study"):
        result.plot("roc")


def test_studies_that_may_not_be_independent_are_doubted():
    same_rows = {"a": centre(0), "b": centre(0, change=lambda r: r | {"new": r["new"] ** 2})}
    assert "same_outcomes" in codes(combined(same_rows))

    def seeded(risks):
        return risks | {"new": Seeds([risks["new"], risks["new"] + risks["old"]])}

    assert "shared_runs" in codes(combined({s: centre(s, change=seeded) for s in range(2)}))
    options = {"scoring": ["roc_auc", "log_loss"], "simultaneous": True}
    assert "simultaneous_studies" in codes(combined({s: centre(s, **options) for s in range(2)}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scoring": "gini"}, r"their metrics: \['roc_auc'\] in 'a', but \['gini'\] in 'b'"),
        ({"scoring": {"roc_auc": "brier_score"}}, "direction of 'roc_auc'"),
        ({"baseline": "new"}, "their baseline: 'old' in 'a', but 'new' in 'b'"),
        ({"confidence_level": 0.9}, "their confidence_level: 0.95 in 'a', but 0.9 in 'b'"),
        ({"change": lambda risks: {"old": risks["old"], "v2": risks["new"]}}, "their models"),
        ({"seed": 0, "random_state": 5}, "'a' and 'b' have the same inputs"),
    ],
)
def test_studies_that_answer_other_questions_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        combine({"a": centre(0), "b": centre(**{"seed": 1} | options)})


def test_metric_chooses_among_those_that_all_studies_have():
    studies = {"a": centre(0, scoring=["log_loss", "roc_auc"]), "b": centre(1)}
    assert list(combined(studies, metric="roc_auc").metrics) == ["roc_auc"]
    with pytest.raises(ValueError, match="Study 'b' lacks 'log_loss'"):
        combine(studies, metric="log_loss")


def test_what_is_no_set_of_studies_is_refused():
    a, b = centre(0).result_, centre(1)
    refitted = replace(a, design=replace(a.design, refit="cv"))
    for studies, error, message in [
        ([a, b], TypeError, "takes a dict"),
        ({"a": a}, ValueError, "at least two studies, got 1"),
        ({"a": a, "b": b.results_}, TypeError, "Study 'b' is a DataFrame"),
        ({"a": a, "b": PairedBootstrapComparison()}, NotFittedError, "not fitted"),
        ({"all": a, "b": b}, ValueError, "'all' is taken"),
        ({1: a, "1": b}, ValueError, "'1' is taken"),
        ({"a": refitted, "b": b}, ValueError, "use of refit"),
        ({"a": a, "both": combined({"a": a, "b": b})}, ValueError, "itself combined"),
    ]:
        with pytest.raises(error, match=message):
            combine(studies)
