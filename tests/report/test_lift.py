"""Lift and double lift charts, against plain tables of the rows."""

import json

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn.linear_model import PoissonRegressor

from sklearn_pairboot import Blocks, ScorerPair, lift, read_json, tweedie_deviance
from tests.helpers import binary_cohort, compare
from tests.metrics.test_pricing import book

BAND = ["ci_low", "ci_high"]
KINDS = ["lift", "double_lift"]
RATES, CLAIMS, COSTS, EXPOSURE = book()


@pytest.fixture(autouse=True)
def figures():
    matplotlib.use("agg")
    yield
    plt.close("all")


def priced(rates=RATES, y=COSTS, **options):
    defaults = {"scoring": "normalized_gini", "exposure": EXPOSURE, "n_resamples": 200}
    return compare(rates, y, **defaults | options)


def bins_of(score, table):
    """Each row's bin, from how many rows the chart says that each holds."""
    return np.repeat(table.x, table.rows).to_numpy()[np.argsort(np.argsort(score))]


@pytest.mark.parametrize("n", [1500, 12_000])  # the larger crosses its binnings
@pytest.mark.parametrize("kind", KINDS)
def test_bins_and_bands_are_those_of_the_repeated_rows(kind, n):
    rates, _, costs, exposure = book(n)
    weight = 1 + np.arange(n) % 3
    design = {"sample_weight": weight, "groups": np.arange(n) // 2, "exposure": exposure}
    comparison = priced(rates, costs, method="percentile", n_resamples=100, **design)
    table = comparison.plot(kind).table.query("model == 'new'")
    old, new = rates.values()
    bins, w = bins_of(new if kind == "lift" else new / old, table) - 1, weight * exposure

    def means(values, rows=slice(None)):
        return np.bincount(bins[rows], (w * values)[rows]) / np.bincount(bins[rows], w[rows])

    assert table.share.to_numpy() == approx(np.bincount(bins, w) / w.sum())
    assert table.share.to_numpy() == approx(np.full(10, 0.1), abs=w.max() / w.sum())
    assert table.y.to_numpy() == approx(means(costs / exposure))
    assert table.predicted.to_numpy() == approx(means(new))
    assert kind == "lift" or table.baseline_predicted.to_numpy() == approx(means(old))
    drawn = [means(costs / exposure, rows) for rows in comparison.iter_resamples()]
    np.testing.assert_allclose(table[BAND].T, np.quantile(drawn, [0.025, 0.975], axis=0))


@pytest.mark.parametrize("design", ["rows", "dates", "blocks", "crossed"])
def test_a_bin_has_the_interval_of_a_segment(design):
    rows = np.arange(COSTS.size)
    dates = pd.Timestamp("2020") + pd.to_timedelta(rows // 15, "D")
    options = {
        "rows": {},
        "dates": {"dates": dates},
        "blocks": {"dates": dates, "resampling": Blocks(4)},
        "crossed": {"groups": {"agent": rows % 40, "branch": rows // 50}},
    }[design]
    table = priced(y=CLAIMS, **options).plot("lift", model="new", n_bins=4).table
    by, flat = bins_of(RATES["new"], table), {"one": np.ones(rows.size)}
    segments = priced(flat, CLAIMS, scoring="observed_expected", by=by, **options).scores_[1:]
    # As a segment, a bin also allows for one more claim beyond its exact limits.
    assert table[BAND].to_numpy() == approx(segments[BAND].to_numpy(), rel=0.05)


def test_a_bin_without_a_claim_has_an_upper_limit():
    is_low = RATES["new"] < np.quantile(RATES["new"], 0.15)
    claims, costs = CLAIMS * ~is_low, COSTS * ~is_low

    def first_bin(y, **options):
        return priced(y=y, **options).plot("lift", model="new").table.iloc[0]

    counted = first_bin(claims)
    exposure = counted.share * EXPOSURE.sum()
    assert [counted.y, counted.ci_low] == [0, 0]
    assert counted.ci_high == approx(stats.gamma.ppf(0.975, 1) / exposure, rel=1e-4)
    assert first_bin(claims / EXPOSURE, exposure=None, sample_weight=EXPOSURE).ci_high >= (
        0.9 * counted.ci_high
    )
    assert first_bin(costs).ci_high > np.median(costs[costs > 0]) / exposure
    assert np.isnan(first_bin(costs, method="percentile").ci_high)


def test_ties_stay_whole_and_zeros_have_their_place():
    old = np.repeat([0.0, 1, 0, 1, 1], [100, 100, 100, 900, 300])
    new = np.repeat([0.0, 0, 1, 1, 2], [100, 100, 100, 900, 300])
    display = priced({"old": old, "new": new}).plot("double_lift")
    assert display.table.rows.tolist() == [100, 1000, 300, 100]
    level = (EXPOSURE @ old) / (EXPOSURE @ new)
    labels = [label.get_text() for label in display.ax_.get_xticklabels()]
    assert labels == ["0", f"{level:.3g}", f"{2 * level:.3g}", "∞"]
    floored = np.clip(RATES["new"], *np.quantile(RATES["new"], [0.0, 0.45]))
    rows = priced({"capped": floored}).plot("lift").table.rows
    assert rows.iloc[-1] == np.count_nonzero(floored == floored.max())


def test_a_double_lift_draws_relativities_whatever_the_levels():
    displays = [
        priced({"old": a * RATES["old"], "new": b * RATES["new"]}).plot("double_lift")
        for a, b in [(1, 1), (0.5, 3)]
    ]
    table, columns = displays[1].table, ["rebased", "baseline_rebased", "ratio"]
    pd.testing.assert_frame_equal(displays[0].table[columns], table[columns])
    drawn = [line.get_ydata().tolist() for line in displays[1].ax_.lines]
    for column in columns[:2]:
        assert table[column] @ table.share == approx(COSTS.sum() / EXPOSURE.sum())
        assert table[column].tolist() in drawn


def test_a_few_cheap_policies_may_still_have_a_usual_claim():
    is_small = np.argsort(np.argsort(RATES["new"])) < 24
    costs = COSTS * ~is_small
    comparison = priced(y=costs, by={"small": is_small})
    table = comparison.plot("lift", model="new", segment="small=True", n_bins=3).table
    exposure = table.share * EXPOSURE[is_small].sum()
    count_limit = stats.gamma.ppf(0.975, 1) * costs[costs > 0].mean() / exposure
    assert (table.ci_high > 0.99 * count_limit).all()


@pytest.mark.parametrize("kind", ["lift", "calibration"])
def test_a_bin_of_amounts_from_few_groups_has_no_band(kind):
    groups = np.arange(300) // 3
    rate, y = np.where(groups < 2, 1.0, 2.0), np.random.default_rng(0).gamma(2, size=300)
    table = compare({"m": rate}, y, scoring="observed_expected", groups=groups).plot(kind).table
    assert table.ci_high.isna().tolist() == [True, False]


def test_a_change_of_level_alone_is_one_bin():
    table = priced({"old": RATES["new"], "new": 1.1 * RATES["new"]}).plot("double_lift").table
    assert table.rows.tolist() == [COSTS.size]


def test_challengers_segments_and_weightless_rows():
    rates, region = RATES | {"blend": np.sqrt(RATES["old"] * RATES["new"])}, np.arange(1500) % 2
    weight = np.arange(1500) % 5 > 0
    comparison = priced(rates, baseline="new", by={"region": region}, sample_weight=weight)
    alone = comparison.plot("double_lift", segment="region=1", model="blend", n_bins=5).table
    display = comparison.plot("double_lift", segment="region=1", n_bins=5)
    assert [panel.name for panel in display.panels] == ["old", "blend"]
    pd.testing.assert_frame_equal(display.table[5:].reset_index(drop=True), alone)
    rows = (region == 1) & weight
    assert alone.rows.sum() == rows.sum()
    assert alone.y @ alone.share == approx(COSTS[rows].sum() / EXPOSURE[rows].sum())


def test_a_binary_outcome():
    predictions, y = binary_cohort(500, 0.1)
    labels = np.where(y, "lapsed", "stayed")
    comparison = compare(predictions, labels, scoring=lift(0.2), pos_label="lapsed")
    first = comparison.plot("lift", model="new").table.iloc[0]
    exact = stats.binomtest(y[np.argsort(predictions["new"])[:50]].sum(), 50).proportion_ci()
    assert first[BAND].tolist() == approx([exact.low, exact.high])
    points = compare({k: 600 * p for k, p in predictions.items()}, y, scoring=lift(0.2))
    with pytest.raises(ValueError, match="draws predicted levels"):
        points.plot("lift")
    assert not json.loads(points.to_json())["curves"]


@pytest.mark.parametrize("scoring", [lift(0.1), "normalized_gini", tweedie_deviance(1.5)])
def test_reports_hold_both_charts(scoring):
    comparison = priced(scoring=scoring)
    stored = read_json(text := comparison.to_json())
    assert stored.to_json() == text
    for kind in KINDS:
        pd.testing.assert_frame_equal(stored.plot(kind).table, comparison.plot(kind).table)


def test_the_page_and_a_damaged_report():
    comparison = priced({"$a$": RATES["old"], "_<b>": RATES["new"]}, scoring=lift(0.1))
    page = read_json(comparison.to_json()).to_html()
    assert "own predictions" in page
    assert "Where two models disagree" in page
    assert not json.loads(priced(scoring="r2").to_json())["curves"]
    with pytest.raises(ValueError, match="baseline_predicted"):
        read_json(comparison.to_json().replace("baseline_predicted", "other"))


def test_reports_withhold_a_bin_of_one_row():
    exposure = np.where(RATES["new"] == RATES["new"].max(), 400, EXPOSURE)
    comparison = priced({"m": RATES["new"]}, exposure=exposure)
    own, stored = (each.plot("lift").table for each in (comparison, comparison.result_))
    assert own.rows.iloc[-1] == 1
    assert np.isnan(own.ci_low.iloc[-1])
    assert stored.rows.tolist() == own.rows[:-1].tolist()


def test_two_scorers_of_one_model_have_no_double_lift():
    comparison = priced({"m": RATES["new"]}, scoring=ScorerPair(lift(0.1), lift(0.2)))
    assert [curve["kind"] for curve in json.loads(comparison.to_json())["curves"]] == ["lift"]


def test_fitted_models():
    X = np.log(np.column_stack(list(RATES.values())))
    models = {
        str(alpha): PoissonRegressor(alpha=alpha).fit(X, CLAIMS / EXPOSURE, EXPOSURE)
        for alpha in (0, 1)
    }
    columns = {name: model.predict(X) for name, model in models.items()}
    tables = [
        each.plot("double_lift").table for each in (priced(X, estimators=models), priced(columns))
    ]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize(
    ("rates", "options", "message"),
    [
        (RATES, {"kind": "lift", "quantity": "difference"}, "kind='double_lift'"),
        (RATES, {"kind": "lift", "strategy": "uniform"}, "equal exposure"),
        (RATES, {"kind": "double_lift", "model": "old"}, "needs a challenger"),
        ({"m": RATES["new"]}, {"kind": "double_lift"}, "needs a challenger"),
        (RATES | {"line": RATES["new"] - 0.05}, {"kind": "double_lift"}, "'line' has negative"),
    ],
)
def test_refusals(rates, options, message):
    with pytest.raises(ValueError, match=message):
        priced(rates).plot(**options)
