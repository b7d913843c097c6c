"""Curves and bands, against scikit-learn and SciPy on each resample's rows."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve, roc_curve

from sklearn_pairboot import Blocks, read_json, sensitivity_at_specificity
from tests.helpers import binary_cohort, compare

pytestmark = pytest.mark.usefixtures("pyplot")


def curve(comparison, kind, model="new", **options):
    table = comparison.plot(kind, model=model, **options).table
    return (table[column].to_numpy() for column in ("x", "y", "ci_low", "ci_high"))


def band(comparison, heights, method="weibull"):
    drawn = [heights(rows) for rows in comparison.iter_resamples()]
    return np.quantile(drawn, [0.025, 0.975], axis=0, method=method)


@pytest.fixture(scope="module")
def clustered():
    """Tied scores, weights and groups."""
    predictions, y = binary_cohort(600)
    score = predictions["new"].round(2)
    weight = np.random.default_rng(1).uniform(0.5, 2, 600)
    design = {"sample_weight": weight, "groups": np.arange(600) // 3, "by": np.arange(600) % 2}
    return (
        compare({"new": score}, y, scoring="roc_auc", n_resamples=100, **design),
        y,
        score,
        weight,
    )


@pytest.mark.parametrize("segment", ["all", "by=1"])
def test_roc_and_its_band_follow_the_resamples(clustered, segment):
    comparison, y, score, weight = clustered
    x, height, low, high = curve(comparison, "roc", segment=segment)

    def heights(rows):
        rows = rows if segment == "all" else rows[rows % 2 == 1]
        fpr, tpr, _ = roc_curve(y[rows], score[rows], sample_weight=weight[rows])
        return np.interp(x, fpr, tpr)

    assert_allclose(height, heights(np.arange(600)), atol=1e-9)
    lowest, highest = band(comparison, heights)
    assert (low <= lowest + 1e-9).all()
    assert (high >= highest - 1e-9).all()
    middle = (height > 0.3) & (height < 0.9)
    assert np.median((high - low)[middle] / (highest - lowest)[middle]) < 1.3


def test_a_perfect_roc_curve_still_has_a_band():
    y = np.repeat([0, 1], 20)
    comparison = compare({"new": np.arange(40.0)}, y, scoring="roc_auc", n_resamples=100)
    _, height, low, _ = curve(comparison, "roc")
    assert (height == 1).all()
    assert_allclose(low[:-1], binomtest(20, 20).proportion_ci().low)


def test_merged_thresholds_stay_within_a_step_of_the_full_curve():
    predictions, y = binary_cohort(20_000, prevalence=0.1)
    x, height, *_ = curve(compare(predictions, y, scoring="roc_auc", n_resamples=100), "roc")
    fpr, tpr, _ = roc_curve(y, predictions["new"])
    assert_allclose(height[1:], np.interp(x, fpr, tpr)[1:], atol=1 / 256)


def test_precision_is_that_of_the_first_threshold_to_reach_each_recall():
    y = np.repeat([1, 0], [200, 300])
    score = y + np.random.default_rng(0).normal(size=500)
    comparison = compare({"new": score}, y, scoring="average_precision", n_resamples=100)
    x, height, low, high = curve(comparison, "precision_recall")
    precision, recall, _ = precision_recall_curve(y, score)
    on_a_case = np.isclose(200 * x, np.round(200 * x))
    expected = [precision[np.isclose(recall, r)].max() for r in x[on_a_case]]
    assert_allclose(height[on_a_case], expected)
    assert ((low < height) & (height <= high)).all()


@pytest.fixture(scope="module")
def claims():
    rng = np.random.default_rng(0)
    rate, exposure = rng.choice([0.2, 0.5, 1.0, 2.0], 600), rng.uniform(0.1, 2, 600)
    counts = rng.poisson(rate * exposure)
    design = {"exposure": exposure, "groups": np.arange(600) // 4, "n_resamples": 100}
    comparison = compare(
        {"new": rate}, counts, scoring="lorenz_gini", method="percentile", **design
    )
    return comparison, counts, rate, exposure


def totals(values, rate, rows):
    return np.array([values[rows][rate[rows] == level].sum() for level in np.unique(rate)])


def test_lorenz_and_its_band_weigh_by_exposure(claims):
    comparison, counts, rate, exposure = claims
    x, height, *ends = curve(comparison, "lorenz")

    def heights(rows):
        across, up = (np.append(0, totals(v, rate, rows).cumsum()) for v in (exposure, counts))
        return np.interp(x, across / across[-1], up / up[-1])

    assert_allclose(height, heights(np.arange(600)), atol=1e-9)
    assert_allclose(ends, band(comparison, heights, "linear"), atol=1e-9)
    assert 1 - 2 * np.trapezoid(height, x) == pytest.approx(comparison.scores_.score[0], abs=1e-4)


def test_calibration_of_rates_is_claims_over_exposure(claims):
    comparison, counts, rate, exposure = claims
    x, height, *ends = curve(comparison, "calibration")

    def heights(rows):
        return totals(counts, rate, rows) / totals(exposure, rate, rows)

    assert_allclose(x, np.unique(rate))
    assert_allclose(height, heights(np.arange(600)))
    assert_allclose(ends, band(comparison, heights, "linear"))


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_calibration_bins_are_scikit_learns(strategy):
    predictions, y = binary_cohort()
    comparison = compare(predictions, y, scoring="brier_score", n_resamples=100)
    x, height, *_ = curve(comparison, "calibration", n_bins=8, strategy=strategy)
    assert_allclose(
        [height, x], calibration_curve(y, predictions["new"], n_bins=8, strategy=strategy)
    )


@pytest.mark.parametrize("copies", [1, 4])
def test_a_bin_of_five_units_without_events_reaches_a_half(copies):
    risk = np.repeat([0.1, 0.5], [5, 200]).repeat(copies)
    y = np.append(np.zeros(5, int), np.resize([0, 1], 200)).repeat(copies)
    groups = np.arange(205).repeat(copies)
    comparison = compare({"new": risk}, y, scoring="brier_score", groups=groups)
    _, height, low, high = curve(comparison, "calibration")
    assert (height[0], low[0]) == (0, 0)
    assert high[0] == pytest.approx(1 - 0.025 ** (1 / 5))
    assert_allclose([low[1], high[1]], binomtest(100, 200).proportion_ci(), atol=0.006)


def test_a_bin_of_amounts_that_never_vary_has_no_band():
    amounts = np.append(np.zeros(5), np.arange(95.0))
    comparison = compare({"new": np.repeat([1.0, 50], [5, 95])}, amounts, scoring="r2")
    *_, high = curve(comparison, "calibration")
    assert np.isnan(high).tolist() == [True, False]


def test_too_few_resamples_give_a_curve_without_a_band():
    predictions, y = binary_cohort()
    comparison = compare(predictions, y, scoring="roc_auc", resampling=[np.arange(400)] * 3)
    for kind in ("roc", "precision_recall", "calibration", "lorenz"):
        _, height, low, high = curve(comparison, kind)
        assert np.isfinite(height).all()
        assert np.isnan([low, high]).all()


def test_curves_of_an_estimator_are_those_of_pos_label():
    predictions, y = binary_cohort()
    X, labels = predictions["new"][:, None], np.where(y, "bad", "ok")
    model = LogisticRegression().fit(X, labels)
    options = {"pos_label": "bad", "n_resamples": 100}
    comparison = compare(X, labels, {"new": model}, scoring="log_loss", **options)
    x, height, *_ = curve(comparison, "calibration", strategy="uniform")
    risk = model.predict_proba(X)[:, 0]
    assert_allclose([height, x], calibration_curve(y, risk, n_bins=10, strategy="uniform"))
    with pytest.raises(ValueError, match="Add one that does, such as 'log_loss'"):
        curve(compare(X, labels, {"new": model}, scoring="roc_auc", **options), "calibration")


def true_positive_rates(x, y, score):
    fpr, tpr, _ = roc_curve(y, score, drop_intermediate=False)
    return np.interp(x + 1e-13, fpr, tpr)


@pytest.mark.parametrize("method", ["percentile", "basic", "normal"])
def test_the_paired_band_is_the_methods_interval_of_the_resampled_differences(method):
    predictions, y = binary_cohort(600)
    options = {"n_resamples": 100, "groups": np.arange(600) // 3, "confidence_level": 0.9}
    comparison = compare(predictions, y, scoring="roc_auc", method=method, n_jobs=2, **options)
    x, height, low, high = curve(comparison, "roc", quantity="difference")
    at = np.isin(x, [0.05, 0.2, 0.4])

    def gap(rows):
        old, new = (true_positive_rates(x[at], y[rows], p[rows]) for p in predictions.values())
        return new - old

    drawn, value = np.array(list(map(gap, comparison.iter_resamples()))), gap(np.arange(600))
    expected = {
        "percentile": np.quantile(drawn, [0.05, 0.95], axis=0),
        "basic": 2 * value - np.quantile(drawn, [0.95, 0.05], axis=0),
        "normal": value + np.outer([-1.6448536, 1.6448536], drawn.std(axis=0, ddof=1)),
    }
    assert_allclose(height[at], value, atol=1e-9)
    assert_allclose([low[at], high[at]], expected[method], atol=1e-7)


@pytest.mark.parametrize(
    "design",
    [
        {"groups": np.arange(600) // 30},
        {"method": "bca", "stratify": np.arange(600) % 3},
        {"resampling": Blocks(), "dates": pd.date_range("2020", periods=200).repeat(3)},
    ],
)
def test_a_point_of_a_curve_gets_the_interval_of_the_same_metric(design):
    predictions, y = binary_cohort(600)
    scoring = sensitivity_at_specificity(0.8)
    comparison = compare(predictions, y, scoring=scoring, n_resamples=200, **design)
    x, *found = curve(comparison, "roc", quantity="difference")
    expected = comparison.results_[["difference", "ci_low", "ci_high"]].iloc[0]
    assert_allclose(np.array(found)[:, x == 0.2].ravel(), expected)


def test_the_default_band_holds_the_percentiles(claims):
    _, counts, rate, exposure = claims
    options = {"scoring": "lorenz_gini", "exposure": exposure, "groups": np.arange(600) // 60}
    for kind in ("lorenz", "calibration"):
        default, plain = (
            np.diff([*curve(compare({"new": rate}, counts, method=m, **options), kind)][2:], axis=0)
            for m in ("auto", "percentile")
        )
        assert (default >= plain - 1e-12).all()
        assert default.sum() > 1.1 * plain.sum()


@pytest.mark.parametrize("method", ["auto", "percentile", "delong"])
def test_two_perfect_curves_may_still_differ_unless_the_model_is_unchanged(method):
    y, score = np.repeat([0, 1], 20), np.arange(40.0)
    models = {"old": score, "new": y + np.sin(score) / 3, "same": score}
    comparison = compare(models, y, scoring="roc_auc", n_resamples=100, method=method)
    limit = binomtest(0, 20).proportion_ci().high
    _, height, low, high = curve(comparison, "roc", quantity="difference")
    assert not height.any()
    assert_allclose([-low[:-1], high[:-1]], limit)
    assert_allclose(list(curve(comparison, "roc"))[2][:-1], 1 - limit)
    assert not np.any(list(curve(comparison, "roc", "same", quantity="difference"))[1:])


def test_paired_bands_are_stored_and_reports_without_them_still_open():
    predictions, y = binary_cohort()
    comparison = compare(predictions, y, scoring="roc_auc", n_resamples=100)
    kinds = ["roc", "precision_recall", "lorenz"]
    text = comparison.to_json(plots=kinds)
    for kind in kinds:
        stored, fitted = (
            list(curve(each, kind, quantity="difference")) for each in (read_json(text), comparison)
        )
        assert_allclose(stored, fitted)
        new, old = (list(curve(comparison, kind, model))[1] for model in ("new", "old"))
        assert_allclose(stored[1], new - old, atol=1e-11)
    report = json.loads(text)
    for each in report["curves"]:
        del each["differences"]
    with pytest.raises(ValueError, match="stored without differences"):
        curve(read_json(json.dumps(report)), "roc", quantity="difference")
    with pytest.raises(ValueError, match="each model's own bins"):
        curve(comparison, "calibration", quantity="difference")
    with pytest.raises(ValueError, match="without a second model"):
        curve(comparison, "roc", "old", quantity="difference")


@pytest.mark.parametrize("kind", ["roc", "precision_recall", "lorenz"])
def test_ordered_grades_have_the_curve_of_their_ranks(kind):
    predictions, y = binary_cohort()
    grades = pd.qcut(predictions["new"], 4, labels=["prime", "good", "weak", "bad"])
    found, expected = (
        list(curve(compare({"new": column}, y, scoring="gini", n_resamples=100), kind))
        for column in (grades, grades.codes / 4)
    )
    assert_allclose(found, expected)


@pytest.mark.parametrize("design", ["dates", "groups"])
def test_bands_allow_for_what_rows_share(design):
    rng = np.random.default_rng(0)
    day, branch = np.divmod(np.arange(40 * 50), 40)
    y = rng.random(day.size) < 0.4
    score = y * (1 + rng.normal(size=50)[day]) + rng.normal(size=day.size)
    given = np.datetime64("2024-01-01") + day if design == "dates" else [branch, day]
    widths = []
    for options in ({}, {design: given}, {"groups": day}):
        x, _, low, high = curve(compare({"new": score}, y, scoring="roc_auc", **options), "roc")
        widths.append((high - low)[x == 0.5].item())
    assert widths[0] < 0.6 * widths[1]
    assert 0.9 < widths[1] / widths[2] < 1.6


def test_a_lorenz_band_allows_for_a_large_claim_among_the_low_risks():
    risk = np.linspace(0.1, 3, 2000)
    cost = np.zeros(2000)
    cost[np.linspace(500, 1999, 20).astype(int)] = 1.4 ** np.arange(20)
    x, height, _, high = curve(compare({"new": risk}, cost, scoring="lorenz_gini"), "lorenz")
    expected = risk[:400].sum() / risk.sum()
    assert height[x == 0.2] == 0 < expected < high[x == 0.2]
