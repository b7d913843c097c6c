"""Observed against expected: exact where rows are independent, and never a wrong p-value."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

from sklearn_pairboot import Blocks, read_json
from sklearn_pairboot.survival import Brier
from tests.helpers import binary_cohort, compare, logistic
from tests.survival.cohorts import HORIZONS, competing_cohort

RISKS, Y = binary_cohort(600)
ROW = np.arange(600)
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(ROW // 10, "D")
ENDS = ["ci_low", "ci_high"]


def graded(**options):
    sizes = [400, 200, 1000]
    y = np.hstack([np.arange(n) < d for n, d in zip(sizes, [0, 4, 30], strict=True)])
    risk, grade = (np.repeat(values, sizes) for values in ([0.001, 0.001, 0.02], list("ABC")))
    options = {"scoring": "brier_score", "n_resamples": 100} | options
    return compare({"pd": risk}, y, by={"grade": grade}, **options)


def test_grades_have_the_values_of_r():
    # For d defaults of n at risk p: binom.test(d, n)$conf.int / p; pbeta(p, d + .5, n - d + .5)
    of_r = [
        [0, 9.179804583665, 0.629175793062],
        [5.47556587956, 50.4136090899, 1.12010384010e-05],
        [1.0165242841555, 2.1275701235015, 0.0162384710831],
    ]
    table = graded().backtest()
    assert_allclose(table[[*ENDS, "p_jeffreys"]][1:], of_r, rtol=1e-9)
    assert_allclose(
        table.loc[0, ["rows", "observed", "expected", "observed_rate", "ratio"]].astype(float),
        [1600, 34, 20.6, 34 / 1600, 34 / 20.6],
    )
    assert list(table.status[1:]) == ["consistent with target", "above target", "above target"]
    assert set(table.interval) == {"exact binomial"}


def test_each_models_bands_at_another_level_with_text_labels():
    bands = {name: pd.cut(risk, [0, 0.2, 0.5, 1]) for name, risk in RISKS.items()}
    options = {"pos_label": "bad", "confidence_level": 0.9, "n_resamples": 100}
    found = compare(RISKS, np.where(Y, "bad", "good"), scoring="gini", by=bands, **options)
    row = found.backtest().set_index(["segment", "model"]).loc["new=(0.2, 0.5]", "new"]
    own = (RISKS["new"] > 0.2) & (RISKS["new"] <= 0.5)
    n, d, risk = own.sum(), Y[own].sum(), RISKS["new"][own].mean()
    assert_allclose(row.p_jeffreys, stats.beta.cdf(risk, d + 0.5, n - d + 0.5))
    assert_allclose(row[ENDS].astype(float) * risk, stats.binomtest(d, n).proportion_ci(0.9))


@pytest.mark.parametrize(
    ("design", "interval"),
    [
        ({"groups": ROW // 4}, "bootstrap of groups"),
        ({"groups": pd.DataFrame({"a": ROW // 20, "b": ROW % 20})}, "bootstrap of crossed groups"),
        ({"sample_weight": 1 + ROW % 3}, "bootstrap of weighted rows"),
        ({"dates": DATES}, "bootstrap of rows and dates"),
        ({"dates": DATES, "resampling": Blocks()}, "bootstrap of blocks"),
        (
            {"resampling": np.random.default_rng(0).integers(600, size=(200, 600))},
            "given resamples",
        ),
    ],
)
def test_dependent_rows_get_the_default_interval_and_no_p_value(design, interval):
    options = {"by": ROW % 2, "n_resamples": 200} | design
    table = compare(RISKS, Y, scoring="brier_score", **options).backtest()
    if interval == "bootstrap of blocks":  # the automatic length depends on the metric
        length = compare(RISKS, Y, scoring="brier_score", **options).design_["block_length"]
        options["resampling"] = Blocks(length)
    levels = compare(RISKS, Y, scoring="observed_expected", **options).calibration_
    assert_allclose(table[["ratio", *ENDS]], levels[["score", *ENDS]])
    assert list(table.status) == list(levels.status)
    assert table.p_jeffreys.isna().all()
    assert set(table.interval) == {interval}


def test_a_segment_that_holds_each_group_once_is_exact():
    found = compare(RISKS, Y, scoring="gini", groups=ROW // 2, by=ROW % 2, n_resamples=100)
    assert list(found.backtest().p_jeffreys.isna()) == [True] * 2 + [False] * 4


@pytest.mark.parametrize("weight", [None, 1 + ROW % 3])
def test_strata_that_fix_the_defaults_do_not_narrow_it(weight):
    free, fixed = (
        compare(RISKS, Y, scoring="gini", sample_weight=weight, stratify=strata).backtest()
        for strata in (None, Y)
    )
    assert_frame_equal(fixed, free)


def test_counts_and_amounts_with_exposure():
    rng = np.random.default_rng(0)
    exposure, rate, is_safe = np.full(600, 0.5), np.where(ROW < 100, 0.03, 0.6), ROW < 100
    claims = np.where(is_safe, ROW < 3, rng.poisson(0.3, 600))
    design = {"scoring": "mean_poisson_deviance", "exposure": exposure, "by": is_safe}
    found = compare({"a": rate}, claims, **design)
    row = found.backtest().iloc[-1]
    assert "p_jeffreys" not in row
    assert_allclose([row.observed, row.expected, row.observed_rate], [3, 1.5, 0.06])
    # R: poisson.test(3, 1.5)$conf.int
    assert_allclose(row[ENDS].astype(float), [0.41244808193, 5.84484871316], rtol=1e-5)
    assert row.interval == "bootstrap of rows, with exact limits"
    assert_frame_equal(found.result_.backtest(), found.backtest())
    costs = claims * rng.lognormal(6, size=600)
    priced = compare({"a": 600 * rate}, costs, **design)
    assert_allclose(priced.backtest().ratio[0], costs.sum() / (600 * rate @ exposure))
    assert "Observed against expected" in priced.to_markdown()


def test_a_margin_is_the_tolerance_around_one():
    found = graded(scoring="observed_expected", margin=1.2)
    assert list(found.backtest().within_margin) == [False, False, False, True]
    assert list(found.backtest("900%").within_margin) == [True, True, False, True]
    assert "not shown within margin" in found.to_markdown()
    assert "within_margin" not in graded().backtest()
    with pytest.raises(ValueError, match="must be a positive number"):
        found.backtest(-0.1)


def test_scores_are_not_taken_for_risks():
    points = {"points": 600 + 50 * RISKS["old"]}
    table = compare(points | RISKS, Y, scoring="gini", groups=ROW // 2).backtest()
    assert list(table.ratio.isna()) == [True, False, False]
    assert (table.status[0], table.interval[0][:4]) == ("none", "none")
    X = RISKS["new"][:, None]
    for found, message in [
        (compare(points, Y, scoring="gini"), "outside \\[0, 1\\]"),
        (compare({"a": (X[:, 0] > 0.5) * 1}, Y, scoring="accuracy"), "holds labels"),
        (compare(X, Y, logistic(1).fit(X, Y), scoring="gini"), "such as 'log_loss'"),
        (compare({"a": ROW % 3}, ROW // 200, scoring="accuracy"), "binary, or one column"),
        (compare(RISKS, scoring="mean_loss"), "binary, or one column"),
        (compare(*competing_cohort(), scoring=Brier(HORIZONS)), "censored"),
    ]:
        with pytest.raises(ValueError, match=message):
            found.backtest()
        with pytest.raises(ValueError, match="none was stored"):
            read_json(found.to_json(plots=False)).backtest()


def test_a_model_that_seems_reversed_gets_no_test():
    table = compare(RISKS | {"odd": 1 - RISKS["new"]}, Y, scoring="gini").backtest()
    assert list(table.p_jeffreys.isna()) == list(table.status == "none") == [False, False, True]


def test_it_is_reported_and_stored():
    found = graded()
    text = found.to_json(plots=False)
    assert_frame_equal(read_json(text).backtest(0.5), found.backtest(0.5), check_exact=True)
    assert read_json(text).to_json(plots=False) == text
    for result in (found, read_json(text)):
        for form in (result.summary(full=True), result.to_markdown(), result.to_html(plots=False)):
            assert "Jeffreys p" in form
            assert "0.016" in form
    assert "Jeffreys" not in graded(scoring="gini").to_markdown()
    report = json.loads(text)
    report["backtest"].pop()
    with pytest.raises(ValueError, match="backtest does not have one row"):
        read_json(json.dumps(report))


def test_a_segment_of_one_row_is_withheld_from_reports():
    found = compare(RISKS, Y, scoring="brier_score", by=ROW == 0, n_resamples=100)
    assert found.backtest().expected.iloc[-1] == RISKS["new"][0]
    lone = read_json(found.to_json(plots=False)).backtest().iloc[-1]
    assert lone[["observed", "expected", "p_jeffreys", *ENDS]].isna().all()
    assert lone.status == "none"
    assert "Jeffreys p" in found.to_markdown()


def test_estimators_and_counts_that_only_look_binary():
    X = RISKS["new"][:, None]
    model = logistic(1).fit(X, Y)
    row = compare(X, Y, model, scoring=["gini", "brier_score"], groups=ROW // 2).backtest()
    assert_allclose(row.expected, model.predict_proba(X)[:, 1].sum())
    pairs = compare({"a": np.full(600, 0.6)}, 2 * Y, scoring="observed_expected").backtest()
    assert (pairs.observed.item(), pairs.interval.item()) == (2 * Y.sum(), "bootstrap of rows")
    assert "p_jeffreys" not in pairs
