"""The parts of the default interval, against formulas, SciPy and simulated ties."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats
from scipy.signal import lfilter
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_tweedie_deviance, roc_curve

from sklearn_pairboot import Blocks, Windows, at_threshold, read_json
from tests.helpers import binary_cohort, codes, compare

ENDS = ["ci_low", "ci_high"]
TWEEDIE = make_scorer(mean_tweedie_deviance, power=1.5)


def ends(table):
    return table[ENDS].to_numpy()[0]


def width(table):
    return np.ptp(ends(table))


def parts(comparison, quantity="difference"):
    return set(comparison.widenings_.query("quantity == @quantity").part)


def days(day):
    return np.datetime64("2024-01-01") + day


def ties(differences, **options):
    """Each column is a data set of its own, on which the challenger ties with the baseline."""
    X = {"base": 0 * differences[:, 0], **{f"m{j}": d for j, d in enumerate(differences.T)}}
    return compare(X, scoring="mean_loss", n_resamples=400, **options).results_


def false_share(results):
    assert (results.verdict != "none").all()
    return (results.verdict != "unresolved").mean()


def over_ideal(results):
    return (results.ci_high - results.ci_low).median() / (3.92 * results.difference.std())


def drift(rng, n, root, n_series=400):
    noise = rng.normal(size=(n + 400, n_series))
    return lfilter([np.sqrt(1 - root**2)], [1, -root], noise, axis=0)[400:]


@pytest.mark.parametrize(("n_days", "root"), [(60, 0.0), (200, 0.9)])
def test_dates_allow_for_what_days_share(n_days, root):
    rng = np.random.default_rng(0)
    day = rng.integers(n_days, size=1000)
    differences = 0.6 * drift(rng, n_days, root)[day] + rng.normal(size=(1000, 400))
    found = ties(differences, dates=days(day))
    assert false_share(ties(differences, dates=days(day), resampling="units")) > 0.3
    assert false_share(found) <= 0.065
    assert over_ideal(found) <= 1.6


def test_dates_leave_independent_rows_and_their_resamples_alone():
    differences = np.random.default_rng(1).normal(size=(600, 200))
    plain, dated = ties(differences), ties(differences, dates=days(np.arange(600) // 3))
    assert over_ideal(dated) / over_ideal(plain) < 1.05
    X, y = binary_cohort()
    first, second = (
        compare(X, y, scoring="roc_auc", dates=d) for d in (None, days(np.arange(400)))
    )
    assert_array_equal(first.replicates_, second.replicates_)


def test_blocks_see_drift_under_noise():
    rng = np.random.default_rng(2)
    differences = 0.5 * drift(rng, 365, 0.97) + np.sqrt(0.75) * rng.normal(size=(365, 400))
    found = ties(differences, resampling=Blocks())
    assert false_share(found) <= 0.08
    assert over_ideal(found) <= 1.6


def test_borrowers_recur_over_months_that_share_shocks():
    rng = np.random.default_rng(3)
    borrower, month = np.divmod(np.arange(60 * 24), 24)
    own = rng.normal(size=(60, 400))[borrower] + rng.normal(size=(month.size, 400))
    design = {"groups": borrower, "dates": np.datetime64("2022-01") + month}
    found = ties(own + 0.7 * rng.normal(size=(24, 400))[month], **design)
    assert false_share(found) <= 0.065
    assert over_ideal(found) <= 1.6


def test_groups_that_come_and_go_are_not_taken_for_drift():
    rng = np.random.default_rng(4)
    borrower = np.arange(200).repeat(6)
    month = rng.integers(30, size=200)[borrower] + np.arange(1200) % 6
    differences = rng.normal(size=(200, 200))[borrower] + rng.normal(size=(1200, 200))
    dated = ties(differences, groups=borrower, dates=np.datetime64("2022-01") + month)
    assert over_ideal(dated) / over_ideal(ties(differences, groups=borrower)) < 1.05


def test_a_window_allows_for_its_own_days():
    rng = np.random.default_rng(5)
    day = np.arange(60).repeat(20)
    shocks = rng.normal(size=60)[day] * (day < 31)
    X = {"a": 0.0 * day, "b": shocks + rng.normal(size=day.size)}
    comparison = compare(X, scoring="mean_loss", dates=days(day), by=Windows("M"))
    found = comparison.widenings_.query("part == 'time' and quantity == 'difference'")
    assert found.segment[found.factor > 2].tolist() == ["all", "window=2024-01"]
    by_day = stats.ttest_1samp(X["b"].reshape(60, 20).mean(axis=1)[:31], 0).confidence_interval()
    assert 1 < width(comparison.results_[1:]) / np.ptp(by_day) < 1.6


def crossed(rng, n_columns):
    rater, item = np.divmod(np.arange(30 * 40), 40)
    shared = rng.normal(size=(30, n_columns))[rater] + rng.normal(size=(40, n_columns))[item]
    return 0.4 * shared + rng.normal(size=(1200, n_columns)), rater, item


def test_crossed_groups_add_their_variances():
    differences, rater, item = crossed(np.random.default_rng(6), 1)
    X, cells = {"a": 0 * differences[:, 0], "b": differences[:, 0]}, differences.reshape(30, 40)
    frame = pd.DataFrame({"rater": rater, "item": item})
    found, swapped = (
        compare(X, scoring="mean_loss", groups=groups, n_resamples=20_000)
        for groups in (frame, [item, rater])
    )
    variance = sum(stats.sem(cells.mean(axis=k)) ** 2 for k in (0, 1)) - stats.sem(cells, None) ** 2
    assert found.results_.std_error.item() == approx(np.sqrt(variance), rel=0.02)
    pd.testing.assert_frame_equal(found.results_, swapped.results_)
    assert (found.design_["n_crossed_groups"], found.support_.units.item()) == (40, 30)


def test_crossed_groups_hold_their_level():
    differences, rater, item = crossed(np.random.default_rng(7), 500)
    assert false_share(ties(differences, groups=rater)) > 0.1
    assert false_share(ties(differences, groups=np.column_stack([rater, item]))) <= 0.065


def test_nested_groups_are_their_outer_column():
    X, y = binary_cohort()
    pupil, school = np.arange(400) // 2, np.arange(400) // 20
    nested, outer = (compare(X, y, scoring="roc_auc", groups=g) for g in ([pupil, school], school))
    pd.testing.assert_frame_equal(nested.results_, outer.results_)
    models, features = {"a": Ridge(), "b": Ridge(100)}, pd.DataFrame(X)
    nested, outer = (
        compare(features, y, models, refit=True, n_resamples=10, groups=g)
        for g in ([pupil, school], school)
    )
    pd.testing.assert_frame_equal(nested.results_, outer.results_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "percentile"}, "would ignore the second"),
        ({"estimators": [Ridge()], "refit": True}, "no split can keep"),
        ({"groups": [np.arange(400) % k for k in (5, 7, 9)]}, "at most two"),
        ({"resampling": "rows"}, "resampling must be None, 'units'"),
    ],
)
def test_what_cannot_allow_for_a_design_says_so(options, message):
    X, y = binary_cohort()
    options = {"groups": [np.arange(400) % 20, np.arange(400) // 20]} | options
    with pytest.raises((TypeError, ValueError), match=message):
        compare(pd.DataFrame(X), y, scoring="r2", **options)


def claims(rng, n=1500):
    """Two tariffs that lie equally far, in deviance, from the true cost of 1."""
    y = (rng.random(n) < 0.015) * rng.lognormal(-0.845, 1.3, n) / 0.015
    return {"low": np.full(n, 0.5), "high": np.full(n, 2.0)}, y


def test_heavy_tailed_costs_do_not_favour_the_tariff_that_underprices():
    rng, verdicts = np.random.default_rng(8), []
    for _ in range(120):
        comparison = compare(*claims(rng), scoring=TWEEDIE, n_resamples=200)
        plain = comparison.confidence_interval(method="percentile")
        verdicts.append([table.verdict.item() == "worse" for table in (comparison.results_, plain)])
    default, percentile = np.mean(verdicts, axis=0)
    assert default <= 0.065 < 0.12 < percentile


def test_rare_outcomes_add_the_reach_of_unseen_claims_to_one_arm():
    X, y = claims(np.random.default_rng(9))

    def deviances(y):
        return {name: 4 * (y / np.sqrt(p) + np.sqrt(p) - 2 * np.sqrt(y)) for name, p in X.items()}

    found = compare(X, y, scoring=TWEEDIE)
    as_losses = compare(deviances(y), scoring="mean_loss")
    plain, low = (
        as_losses.results_.iloc[0],
        np.quantile(found.differences_, 0.025, method="weibull"),
    )
    of_largest = deviances(y.max())
    effect = (of_largest["high"][0] - of_largest["low"][0] - plain.difference) / (y.size + 1)
    arm = np.hypot(plain.difference - low, 1.75 * np.log(40) * effect)
    assert_allclose(ends(found.results_), [plain.difference - arm, plain.ci_high], rtol=1e-6)
    assert "rare outcomes" in parts(found)


def test_amounts_that_the_models_foresee_are_no_heavy_tail():
    rng = np.random.default_rng(10)
    size = rng.lognormal(0, 1.5, 1000)
    X = {"a": size * rng.lognormal(0, 0.2, 1000), "b": size}
    comparison = compare(X, size * rng.lognormal(0, 0.1, 1000), scoring="mean_gamma_deviance")
    assert "rare outcomes" not in parts(comparison)


def test_a_users_function_allows_for_rare_events_as_its_kernel_does():
    X, y = binary_cohort(500, 0.02, seed=7)
    brier = make_scorer(
        lambda y, p: np.mean((y - p) ** 2), greater_is_better=False, response_method="predict_proba"
    )
    own, kernel = (compare(X, y, scoring=s, n_resamples=200) for s in (brier, "brier_score"))
    assert width(own.results_) == approx(width(kernel.results_))
    assert "rare outcomes" in parts(own)


def plain_ks(y, score):
    false, true, _ = roc_curve(y, score)
    return np.abs(true - false).max()


def test_noise_does_not_beat_a_constant_on_ks():
    rng = np.random.default_rng(11)
    X = {"constant": np.zeros(600), **{f"m{j}": rng.random(600) for j in range(150)}}
    comparison = compare(X, np.arange(600) < 150, scoring="ks", n_resamples=200)
    assert (comparison.confidence_interval(method="percentile").ci_low > 0).all()
    assert false_share(comparison.results_) <= 0.065
    assert (comparison.scores_.ci_low > 0).mean() <= 0.065
    real = compare(*binary_cohort(2000), scoring="ks")
    assert real.results_.verdict.item() == "better"


def test_a_users_ks_is_seen_to_be_biased():
    X = {"constant": np.zeros(400), "noise": np.random.default_rng(12).random(400)}
    scoring = make_scorer(plain_ks, response_method="predict_proba")
    comparison = compare(X, np.arange(400) < 100, scoring=scoring, n_resamples=200)
    assert comparison.results_.verdict.item() == "unresolved"
    assert "optimism" in parts(comparison)


@pytest.mark.parametrize("scoring", ["max_error", make_scorer(lambda y, p: np.abs(y - p).max())])
def test_a_largest_error_gets_no_verdict(scoring):
    errors = np.random.default_rng(13).random(200)
    comparison = compare({"a": 2 * errors, "b": 3 * errors}, errors, scoring=scoring, margin=9)
    assert comparison.results_.verdict.item() == "none"
    assert "extreme_value" in codes(comparison)
    assert "an extreme value" in repr(comparison.check())


@pytest.mark.parametrize(
    ("n", "defaults", "expected", "status"),
    [
        (1000, 4, 0.2, "above target"),
        (1000, 0, 40, "below target"),
        (500, 1, 1.5, "consistent with target"),
    ],
)
def test_a_low_default_grade_has_binomial_limits(n, defaults, expected, status):
    y, X = np.arange(n) < defaults, {"pd": np.full(n, expected / n)}
    table = compare(X, y, scoring="observed_expected").calibration_
    exact = stats.binomtest(defaults, n).proportion_ci()
    assert_allclose(ends(table), np.array(exact) * n / expected)
    assert table.status.item() == status
    other = compare(X, y, scoring="observed_expected", method="percentile")
    assert other.calibration_.status.item() == "none"


@pytest.mark.parametrize("n_claims", [0, 3])
def test_few_claims_on_exposure_have_poisson_limits(n_claims):
    exposure, y = np.linspace(0.1, 1.9, 400), np.arange(400) < n_claims
    X = {"rate": np.full(400, 0.05)}
    table = compare(X, y * 1, scoring="observed_expected", exposure=exposure).calibration_
    exact = np.nan_to_num(stats.gamma.ppf([0.025, 0.975], [n_claims, n_claims + 1]))
    assert_allclose(ends(table), exact / 20, rtol=1e-5)
    assert table.status.item() == "below target"


def test_defaults_of_one_borrower_count_as_one():
    y, X = np.arange(1000) < 4, {"pd": np.full(1000, 0.0002)}
    table = compare(X, y, scoring="observed_expected", groups=np.arange(1000) // 4).calibration_
    low, high = np.array(stats.binomtest(1, 250).proportion_ci()) / 0.0002
    assert ends(table)[0] <= low
    assert high <= ends(table)[1] < 2 * high
    assert table.status.item() == "consistent with target"


@pytest.mark.parametrize("y", [np.ones(200, int), np.arange(200) % 2, None])
def test_a_challenger_that_fails_every_item_is_worse(y):
    X = {"old": np.zeros(200), "new": np.ones(200)} if y is None else {"old": y, "new": 1 - y}
    comparison = compare(X, y, scoring="mean_loss" if y is None else "accuracy", margin=0.05)
    row, unseen = comparison.results_.iloc[0], stats.binomtest(0, 200).proportion_ci().high
    assert (row.verdict, row.non_inferior) == ("worse", False)
    assert np.sort(np.abs(ends(comparison.results_))) == approx([1 - 2 * unseen, 1])
    assert row.p_value == approx(stats.binomtest(0, 200).pvalue, rel=1e-6)
    assert width(comparison.scores_) == approx(unseen)
    assert comparison.confidence_set() == ["old"]
    assert read_json(comparison.to_json()).results_.verdict.item() == "worse"


def test_decisions_that_never_differ_are_equivalent_only_within_exact_limits():
    X, y = binary_cohort(200)
    X = {"old": X["old"], "new": 0.5 + 0.9 * (X["old"] - 0.5), "same": X["old"]}
    results = compare(X, y, scoring=at_threshold("accuracy", 0.5), margin=0.02).results_
    assert results.ci_high[0] == approx(stats.binomtest(0, 200).proportion_ci().high)
    assert results.verdict.tolist() == ["unresolved", "none"]
    assert results.equivalent.tolist() == [True, False]


def designs():
    rng = np.random.default_rng(14)
    differences, rater, item = crossed(rng, 1)
    losses = {"a": 0 * differences[:, 0], "b": differences[:, 0] + 0.2}
    X, y = binary_cohort(600, 0.03)
    yield compare(losses, scoring="mean_loss", groups=[rater, item]), "crossed groups"
    yield compare(losses, scoring="mean_loss", dates=days(item)), "time"
    yield compare(*claims(rng), scoring=TWEEDIE), "rare outcomes"
    yield compare(X | {"old": X["old"].round(1)}, y, scoring="ks"), "optimism"
    yield compare(X, y, scoring=at_threshold("recall", 0.05)), "exact limits"


def test_each_part_is_named_and_its_p_value_is_where_the_interval_reaches_zero():
    for comparison, part in designs():
        assert part in parts(comparison)
        assert f"{part} (" in comparison.to_markdown()
        stored = read_json(comparison.to_json())
        pd.testing.assert_frame_equal(stored.widenings_, comparison.widenings_)
        at_p = comparison.confidence_interval(1 - comparison.results_.p_value.item())
        assert np.abs(ends(at_p)).min() < 1e-6 * width(at_p)


def test_a_segment_without_claims_is_not_taken_for_a_count_of_none():
    X, y = claims(np.random.default_rng(15), 3000)
    broker = (y == 0) & (np.arange(3000) < 60)
    options = {"scoring": "observed_expected", "exposure": np.ones(3000), "by": broker}
    row = compare({"m": 100 * X["high"]}, 100 * y, **options).calibration_.iloc[-1]
    assert (row.score, row.status) == (0, "none")
    assert row.ci_high > 1


def test_a_grade_without_defaults_learns_their_clustering_from_the_others():
    state, is_safe = np.arange(4000) % 20, np.arange(4000) < 1000
    y = (np.random.default_rng(16).random(4000) < 0.05) & ~is_safe
    X = {"pd": np.where(is_safe, 0.02, 0.05)}
    comparison = compare(X, y, scoring="observed_expected", groups=state, by=is_safe)
    exact = stats.binomtest(0, 1000).proportion_ci().high / 0.02
    assert comparison.calibration_.ci_high.iloc[-1] == approx(exact)
    assert "no spread" not in comparison.summary(full=True)


def test_a_weak_ks_is_not_understated():
    rng, y = np.random.default_rng(17), np.arange(700) < 60
    X = {f"m{j}": 0.35 * y + rng.normal(size=700) for j in range(300)}
    scores, truth = (
        compare(X, y, scoring="ks", n_resamples=200).scores_,
        2 * stats.norm.cdf(0.175) - 1,
    )
    assert ((scores.ci_low > truth) | (scores.ci_high < truth)).mean() <= 0.065


def test_dates_without_meaning_leave_a_quantile_alone():
    rng = np.random.default_rng(18)
    X = {f"m{j}": rng.normal(size=2000) for j in range(60)}
    options = {"scoring": "median_absolute_error", "n_resamples": 400}
    plain, dated = (
        compare(X, rng.normal(size=2000) * 0, dates=dates, **options).scores_
        for dates in (None, days(rng.integers(120, size=2000)))
    )
    assert ((dated.ci_high - dated.ci_low) / (plain.ci_high - plain.ci_low)).median() < 1.05


def test_stray_dates_are_no_period():
    differences = np.random.default_rng(19).normal(size=(1000, 100))
    dated = ties(differences, dates=days(1 * (np.arange(1000) < 3)))
    assert_allclose(dated[ENDS], ties(differences)[ENDS])


@pytest.mark.parametrize(("method", "code"), [("auto", "few_periods"), ("t", "time_ignored")])
def test_few_periods_that_differ_are_pointed_out(method, code):
    year = np.arange(300) % 3
    X = {"a": np.zeros(300), "b": year + np.random.default_rng(20).normal(size=300)}
    options = {"scoring": "mean_loss", "method": method, "dates": days(365 * year)}
    assert code in codes(compare(X, **options))
    assert code not in codes(compare(X, resampling="units", **options))


def test_a_segment_needs_enough_groups_of_both_kinds():
    differences, rater, item = crossed(np.random.default_rng(21), 1)
    X, groups = {"a": 0.0 * item, "b": differences[:, 0] + 5}, [rater, item]
    comparison = compare(X, scoring="mean_loss", groups=groups, by=item < 2)
    assert comparison.results_.verdict.tolist() == ["worse", "worse", "none"]
    for same in (pd.MultiIndex.from_arrays(groups), np.rec.fromarrays(groups)):
        found = compare(X, scoring="mean_loss", groups=same, by=item < 2)
        pd.testing.assert_frame_equal(found.results_, comparison.results_)


def test_an_average_over_classes_is_no_surer_than_its_rows_allow():
    y = np.arange(30) % 3
    options = {"scoring": ["accuracy", "recall_macro"]}
    assert_allclose(compare({"a": y, "b": (y + 1) % 3}, y, **options).results_.p_value, 2**-29)


def test_a_total_keeps_the_variation_in_size_of_both_groupings():
    rng = np.random.default_rng(22)
    school = np.arange(50).repeat(rng.integers(2, 60, 50))
    X, rater = {"m": 1 + rng.random(school.size)}, rng.integers(30, size=school.size)
    total = make_scorer(lambda y, p: np.abs(y - p).sum(), greater_is_better=False)
    found = compare(
        X, rng.random(school.size) * 1e-9, scoring=total, groups=[school, rater], n_resamples=200
    )
    by_school = np.sqrt(50) * np.bincount(school, X["m"]).std(ddof=1)
    assert found.scores_.std_error.item() == approx(by_school, rel=0.1)


def test_a_thin_segment_does_not_inherit_the_size_of_the_clusters():
    rng, branch = np.random.default_rng(23), np.arange(6000) // 200
    is_thin = np.arange(6000) % 100 == 0
    y = (rng.random(6000) < rng.uniform(0.02, 0.2, 30)[branch]) & ~is_thin
    options = {"scoring": "observed_expected", "groups": branch, "by": is_thin}
    high = compare({"pd": np.full(6000, 0.1)}, y, **options).calibration_.ci_high.iloc[-1]
    assert high == approx(stats.binomtest(0, 60).proportion_ci().high / 0.1, rel=0.1)


def test_plain_counts_are_no_heavy_tail():
    rng = np.random.default_rng(24)
    rate = rng.gamma(4, 0.05, 1000)
    X, y = {"flat": np.full(1000, 0.2), "true": rate}, rng.poisson(rate)
    comparison = compare(X, y, scoring="mean_poisson_deviance")
    assert "rare outcomes" not in set(comparison.widenings_.part)


@pytest.mark.parametrize(("scoring", "chance"), [("roc_auc", 0.5), ("gini", 0), ("ks", 0)])
def test_a_ranking_that_no_event_escapes_allows_for_one_that_does(scoring, chance):
    rng, y = np.random.default_rng(19), np.arange(3000) < 100
    flagged = np.where(y | (rng.random(3000) < 0.01), 2.0, 0.5)
    X = {"weak": y + rng.normal(size=3000), "flagged": flagged, "constant": np.zeros(3000)}
    scores = compare(X, y, scoring=scoring).scores_.set_index("model")
    own, unseen = scores.loc["flagged"], 1 - 0.025 ** (1 / 100)
    assert own.score - own.ci_low == approx(unseen * (own.score - chance), rel=0.02)
    assert own.ci_high - own.score < 3 * own.std_error
    assert scores.ci_low["constant"] == approx(chance, abs=1e-12)


def test_few_false_alarms_do_not_beat_events_that_were_never_seen_to_be_missed():
    rng, y = np.random.default_rng(20), np.arange(5000) < 100
    # Each catches 99.4% of events and flags 0.6% of the rest; or all of them, and 1.2%.
    X = {"a": np.where(y, True, rng.random(5000) < 0.012) + 2.0}
    X |= {f"m{j}": (rng.random(5000) < np.where(y, 0.994, 0.006)) + 2.0 for j in range(40)}
    for scoring in ("roc_auc", "ks"):
        assert false_share(compare(X, y, scoring=scoring, n_resamples=200).results_) <= 0.065


def test_a_sharp_cut_among_many_rows_is_not_taken_for_optimism():
    rng, y = np.random.default_rng(21), np.arange(100_000) < 30_300
    own = compare({"m": 6 * y + rng.normal(size=y.size)}, y, scoring="ks", n_resamples=200).scores_
    assert (own.ci_high - own.ci_low).item() < 1.6 * 3.92 * own.std_error.item()
    assert own.ci_low.item() < 2 * stats.norm.cdf(3) - 1 < own.ci_high.item()


def test_a_perfect_average_precision_rests_on_its_events():
    y = np.arange(2000) < 100
    score = 9 * y + np.random.default_rng(22).normal(size=2000)
    own = compare({"m": score}, y, scoring="average_precision").scores_
    assert_allclose(ends(own), [0.025 ** (1 / 100), 1])


def test_a_perfect_correlation_has_limits_despite_rounding():
    y = np.arange(600) % 10 == 0
    own = compare({"m": y}, y, scoring="matthews_corrcoef").scores_
    assert own.ci_low.item() == approx(1 - 2 * (1 - 0.025 ** (1 / 120)))


def test_a_lorenz_gini_allows_for_the_event_that_escapes_as_the_gini_does():
    rng, y = np.random.default_rng(23), np.arange(200) < 100
    X = {"old": 3 * y + rng.normal(size=200), "new": 9 * y + rng.normal(size=200)}
    comparison = compare(X, y, scoring=["lorenz_gini", "gini"])
    lorenz, gini = comparison.results_.ci_low
    assert lorenz < comparison.confidence_interval(method="percentile").ci_low[0] - 0.005
    assert lorenz == approx(gini / 2, abs=0.003)
