"""One segment less another: against the rows themselves, theory, and known changes."""

import datetime
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.metrics import roc_auc_score

from sklearn_pairboot import Blocks, Windows, read_json
from sklearn_pairboot.survival import Brier
from tests.helpers import binary_cohort, compare
from tests.survival.cohorts import HORIZONS, competing_cohort

RISKS, Y = binary_cohort(600)
THIRD = np.arange(600) % 3
DAY = np.arange(360).repeat(10)
DATES = pd.Timestamp("2023-01-01") + pd.to_timedelta(DAY, "D")


def width(table):
    return (table.ci_high - table.ci_low).to_numpy()


def of_losses(losses, **options):
    losses = losses if isinstance(losses, dict) else {"a": losses}
    return compare(losses, scoring="mean_loss", **{"n_resamples": 400} | options)


def monthly(losses, **options):
    return of_losses(losses, dates=DATES, by=Windows("M"), **options)


def answer(comparison):
    return " ".join(json.loads(comparison.to_json(plots=False))["answer"])


def test_it_is_scikit_learn_on_the_same_resamples():
    weight, group = 1 + np.arange(600) % 4, np.arange(600) // 5
    design = {"by": {"g": THIRD % 2}, "groups": group, "sample_weight": weight}
    found = compare(RISKS, Y, scoring="roc_auc", method="percentile", n_resamples=100, **design)

    def changes(rows):
        parts = rows[THIRD[rows] == 1], rows[THIRD[rows] != 1]
        old, new = (
            np.subtract(*(roc_auc_score(Y[r], p[r], sample_weight=weight[r]) for r in parts))
            for p in RISKS.values()
        )
        return old, new, new - old

    table, drawn = found.contrast("g", 0), list(map(changes, found.iter_resamples()))
    assert " ".join(table) == (
        "segment reference metric model difference ci_low ci_high p_value p_adjusted"
    )
    assert list(table.model) == ["old", "new", "new - old"]
    assert set(zip(table.segment, table.reference, strict=True)) == {("g=1", "g=0")}
    assert_allclose(table.difference, changes(np.arange(600)))
    assert_allclose(table[["ci_low", "ci_high"]].T, np.quantile(drawn, [0.025, 0.975], axis=0))


def test_any_reference_with_aggregates_and_censored_metrics():
    risks, y = competing_cohort()
    both = {"scoring": ["roc_auc", "gini"], "aggregate": {"sum": {"roc_auc": 1, "gini": 2}}}
    for found in (
        compare(RISKS, Y, by={"g": THIRD}, baseline="new", n_resamples=200, **both),
        compare(risks, y, scoring=Brier(HORIZONS), by={"g": y.index % 3}, n_resamples=200),
    ):
        table = found.contrast("g", 1)
        assert list(table.segment.unique()) == ["g=0", "g=2"]
        is_lead = table.model.str.contains(" - ")
        for rows, every in [
            (table[~is_lead], found.scores_.score),
            (table[is_lead], found.results_.difference),
        ]:
            by_segment = every.to_numpy().reshape(4, -1)
            assert_allclose(rows.difference, (by_segment[[1, 3]] - by_segment[2]).ravel())
        assert ((table.p_value < 0.05) == (table.ci_low * table.ci_high > 0)).all()
        assert (table.p_adjusted >= table.p_value).all()


def test_independent_rows_get_about_welchs_interval():
    rng, is_late = np.random.default_rng(0), np.arange(1000) >= 800
    losses = 20 + rng.normal(size=1000) * (1 + is_late)
    row = of_losses(losses, by={"late": is_late}, n_resamples=4000).contrast("late", False)
    welch = stats.ttest_ind(losses[is_late], losses[~is_late], equal_var=False)
    assert_allclose(row[["ci_low", "ci_high"]].iloc[0], welch.confidence_interval(), atol=0.02)


@pytest.mark.parametrize("is_crossed", [False, True])
def test_what_groups_add_to_both_segments_cancels(is_crossed):
    rng, (item, rater) = np.random.default_rng(1), np.divmod(np.arange(1200), 30)
    losses = 50 + 5 * rng.normal(size=30)[rater] + rng.normal(size=1200)
    groups = {"item": item, "rater": rater} if is_crossed else rater
    table = of_losses(losses, groups=pd.DataFrame(groups), by={"g": item % 2}).contrast("g", 0)
    assert 0.7 < width(table) / (2 * 1.96 * np.sqrt(2 / 600)) < 1.6


def test_a_second_grouping_that_acts_on_one_segment_widens_the_interval():
    rng, (item, rater) = np.random.default_rng(2), np.divmod(np.arange(1200), 30)
    losses = 50 + item % 2 * 3 * rng.normal(size=30)[rater] + rng.normal(size=1200)
    groups = pd.DataFrame({"item": item, "rater": rater})
    table = of_losses(losses, groups=groups, by={"g": item % 2}).contrast("g", 0)
    by_rater = (losses * (2 * (item % 2) - 1)).reshape(40, 30).mean(axis=0) * 2
    paired = stats.ttest_1samp(by_rater, 0).confidence_interval()
    assert 0.9 < width(table) / (paired.high - paired.low) < 1.25


def test_segments_without_an_error_have_exact_limits():
    y, by = np.arange(240) % 2, {"g": np.arange(240) >= 200}
    row = compare({"a": y}, y, scoring="accuracy", by=by).contrast("g", False).iloc[0]
    assert_allclose([row.ci_low, row.ci_high], [0.025 ** (1 / 40) - 1, 1 - 0.025 ** (1 / 200)])
    assert row.p_value == 1


def test_the_optimism_of_ks_in_a_small_segment_is_allowed_for():
    risks, y = binary_cohort(3000)
    noise = {"noise": np.random.default_rng(1).random(3000), "old": risks["old"]}
    small = np.minimum(np.arange(3000) // 100, 10)
    table = compare(noise, y, scoring="ks", by={"g": small}, n_resamples=256).contrast("g", 10)
    table = table[table.model == "noise"]
    assert table.difference.mean() > 0.1
    assert (table.ci_low < 0).sum() >= 9


def test_a_segment_without_a_verdict_has_no_p_value_and_joins_no_family():
    by = np.where(np.arange(600) < 8, "tiny", np.where(THIRD, "b", "a"))
    found = compare(RISKS | {"same": RISKS["old"]}, Y, scoring="roc_auc", by={"g": by})
    table = found.contrast("g", "a")
    is_void = (table.segment == "g=tiny") | (table.model == "same - old")
    assert (table.p_value.isna() == is_void).all()
    assert (table.p_adjusted.isna() == is_void).all()
    assert found.contrast("g", "tiny").p_value.isna().all()
    assert found.contrast("g", "tiny").difference.notna().all()


def test_simultaneous_intervals_are_wider():
    alone, together = (
        compare(RISKS, Y, scoring="roc_auc", by={"g": THIRD}, simultaneous=s).contrast("g", 0)
        for s in (False, True)
    )
    assert (width(together) > 1.15 * width(alone)).all()


@pytest.mark.parametrize(
    ("levels", "reference", "label"),
    [
        ([2022, 2023, 2024], np.int64(2023), "2023"),
        ([1.0, 2.0, np.nan], 2, "2"),
        ([1.0, 2.0, np.nan], None, "<missing>"),
        ([True, False, False], np.True_, "True"),
        ([True, False, False], 0, "False"),
        ([0, 1, 2], True, "1"),
        (["a", "g=a", "c"], "g=a", "g=a"),
        (["a", "b", "c"], "g=b", "b"),
        (pd.date_range("2024-01-01", periods=3), datetime.date(2024, 1, 2), "2024-01-02"),
        (pd.date_range("2024-01-01", periods=3), np.datetime64("2024-01-03"), "2024-01-03"),
        (pd.period_range("2024-01", periods=3, freq="M"), pd.Period("2024-02"), "2024-02"),
        (pd.cut([1, 2, 3], [0, 1, 2, 3]), pd.Interval(1, 2), "(1, 2]"),
    ],
)
def test_a_reference_is_given_as_the_column_holds_it(levels, reference, label):
    column = pd.Series(levels).iloc[THIRD].reset_index(drop=True)
    found = of_losses(RISKS["old"], by={"g": column}, n_resamples=100)
    assert set(found.contrast("g", reference).reference) == {f"g={label}"}


def test_a_date_names_its_window():
    dates = (DATES + pd.Timedelta(hours=9)).tz_localize("Asia/Tokyo")
    by = [Windows("M"), Windows(["2023-04-01", "2023-08-01"])]
    found = of_losses(np.sin(np.arange(3600.0)), dates=dates, by=by, n_resamples=100)
    for column, reference, level in [
        ("window_0", "2023-03", "2023-03"),
        ("window_0", pd.Timestamp("2023-03-01"), "2023-03"),
        ("window_0", pd.Timestamp("2023-02-28 20:00", tz="UTC"), "2023-03"),
        ("window_1", "2023-04-01", "[2023-04-01, 2023-08-01)"),
        ("window_1", datetime.date(2023, 2, 9), "before 2023-04-01"),
    ]:
        assert found.contrast(column, reference).reference[0] == f"{column}={level}"
    with pytest.raises(ValueError, match="not among the levels of 'window_0': '2023-01'"):
        found.contrast("window_0", "2031-01-01")


def test_what_cannot_be_contrasted_is_refused():
    found = of_losses(RISKS, by={"g": THIRD, "one": 0 * THIRD})
    with pytest.raises(ValueError, match="not among the names of the by columns: 'g', 'one'"):
        found.contrast("h", 0)
    with pytest.raises(ValueError, match="has one level"):
        found.contrast("one", 0)
    with pytest.raises(TypeError, match="must be one level"):
        found.contrast("g", [0, 1])
    with pytest.raises(ValueError, match="no by"):
        of_losses(RISKS).contrast("g", 0)
    options = {"refit": True, "cv": 2, "n_resamples": 20, "by": {"g": THIRD}}
    refitted = compare(THIRD[:, None], Y, DummyClassifier(), scoring="brier_score", **options)
    for ask in (lambda: refitted.contrast("g", 0), refitted.backtest):
        with pytest.raises(ValueError, match="refit=False"):
            ask()
    assert "between segments" not in refitted.to_markdown()


def test_shocks_by_day_are_noise_and_a_lasting_change_is_found():
    rng = np.random.default_rng(0)
    losses = 20 + rng.normal(size=360)[DAY] + rng.normal(size=3600)
    assert "got worse" in answer(monthly(losses, resampling="units"))
    calm, risen = monthly(losses), monthly(losses + 2 * (DATES.month > 10))
    assert "got worse" not in answer(calm)
    ideal = 2 * 1.96 * np.sqrt(2 * 1.1 / 30)
    for found in (calm, risen):
        assert 0.9 < np.median(width(found.contrast("window", "2023-01"))) / ideal < 1.3
    assert "Since window=2023-01, 'a' has clearly got worse on mean loss, in 2 windows" in answer(
        risen
    )
    by_hand = of_losses(losses, dates=DATES, by={"m": DATES.month})
    assert_allclose(width(by_hand.contrast("m", 1)), width(calm.contrast("window", "2023-01")))


def test_a_window_of_one_day_borrows_the_others_shocks():
    rng = np.random.default_rng(0)
    losses = 20 + rng.normal(size=360)[DAY] + 0.1 * rng.normal(size=3600)
    found = of_losses(losses, dates=DATES, by=Windows([DATES[-1]]))
    assert 0.85 < width(found.contrast("window", DATES[0])) / (2 * 1.96) < 1.3


def test_drift_that_two_regions_share_cancels_and_their_own_does_not():
    rng, region = np.random.default_rng(0), np.arange(3600) % 2
    wave, noise = np.sin(DAY / 40), 20 + rng.normal(size=3600)
    shared, own = (
        width(of_losses(noise + drift, dates=DATES, by={"g": region}).contrast("g", 0))
        for drift in (wave, wave * region)
    )
    plain = 2 * 1.96 * np.sqrt(2 / 1800)
    assert shared < 1.7 * plain
    assert own > 4 * plain


def test_blocks_find_a_change_between_short_windows():
    losses = 20 + np.random.default_rng(0).normal(size=3600) + 0.8 * (DATES.month == 12)
    assert "clearly got worse" in answer(monthly(losses, resampling=Blocks(7)))


@pytest.mark.parametrize(
    ("before", "after", "is_worse"),
    [(1.0, 1.4, True), (1.0, 0.6, True), (1.4, 1.0, False), (0.7, 1.3, False)],
)
def test_calibration_is_worse_only_if_further_from_its_target(before, after, is_worse):
    y = np.random.default_rng(0).random(3600) < 0.4
    risk = 0.4 / np.where(DATES.month > 6, after, before)
    by = Windows(["2023-07-01"])
    found = compare({"a": risk}, y, scoring="observed_expected", dates=DATES, by=by)
    assert found.contrast("window", DATES[0]).p_adjusted.item() < 0.01
    assert ("clearly got worse" in answer(found)) == is_worse


def fading(n_models, scoring, name="m{}"):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=3600)
    y = rng.random(3600) < expit(np.where(DATES.month > 9, 0.3, 1.5) * signal)
    risks = {
        name.format(j): expit(1.5 * signal + 0.02 * j * rng.normal(size=3600))
        for j in range(n_models)
    }
    by = [Windows("Q"), pd.Series(DAY % 5, name="g")]
    return compare(risks, y, scoring=scoring, dates=DATES, by=by, n_resamples=200)


@pytest.mark.parametrize(
    ("n_models", "name"), [(1, "m{}"), (3, "a long name " * 5 + "{}"), (9, "{}")]
)
def test_the_conclusion_tells_of_a_decline_within_its_length(n_models, name):
    scoring = ["gini", "log_loss", "brier_score", "calibration_slope", "observed_expected"]
    said = answer(fading(n_models, scoring, name))
    assert "clearly got worse" in said
    assert len(said.split()) <= 120


def test_contrasts_are_reported_and_stored():
    found = fading(2, "gini")
    text = found.to_json(plots=False)
    for result in (found, read_json(text), pickle.loads(pickle.dumps(found))):
        assert_frame_equal(*(r.contrast("window", "2023Q1") for r in (result, found)))
        assert "clearly got worse on Gini" in " ".join(result.summary().split())
        for form in (result.summary(full=True), result.to_markdown(), result.to_html(plots=False)):
            assert "each segment less" in form
    assert read_json(text).to_json(plots=False) == text
    with pytest.raises(ValueError, match=r"to_json\(references=\{'g': '2'\}\)"):
        read_json(text).contrast("g", 2)
    stored = read_json(found.to_json(plots=False, references={"g": 2}))
    assert_frame_equal(stored.contrast("g", 2), found.contrast("g", 2))
    assert found.to_json(plots=False) == text
    report = json.loads(text)
    report["contrasts"][0].update(is_worse=True, p_adjusted=0.5)
    with pytest.raises(ValueError, match=r"contrasts\[0\] does not follow"):
        read_json(json.dumps(report))


def test_a_result_answers_for_either_of_two_levels():
    found = of_losses(RISKS, by={"g": THIRD == 0})
    assert_frame_equal(found.result_.contrast("g", True), found.contrast("g", True))


def test_a_first_window_without_a_verdict_is_passed_over_and_a_lone_row_withheld():
    dates = DATES.where(np.arange(3600) > 0, pd.Timestamp("2022-12-31"))
    losses = 20 + np.random.default_rng(0).normal(size=3600) + (DATES.month > 9)
    found = of_losses(losses, dates=dates, by=Windows("Q"))
    assert "Since window=2023Q1" in answer(found)
    assert found.contrast("window", "2023Q1").difference.notna().all()
    assert np.isnan(found.result_.contrast("window", "2023Q1").difference[0])


def test_an_earlier_window_is_no_decline_from_a_later_reference():
    losses = 20 + np.random.default_rng(0).normal(size=3600) - (DATES.month > 9)
    found = of_losses(losses, dates=DATES, by=Windows("Q"))
    stored = read_json(found.to_json(references={"window": "2023Q4"}))
    assert (stored.contrast("window", "2023Q4").ci_low > 0).all()
    assert len(stored.contrast("window", "2023Q1")) == 3
    assert "got worse" not in " ".join(stored.summary().split())
