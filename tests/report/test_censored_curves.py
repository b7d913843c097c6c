"""ROC and calibration curves at a horizon."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from sklearn_pairboot import ScorerPair, read_json
from sklearn_pairboot.survival import (
    AUC,
    Brier,
    Concordance,
    Cox,
    IntegratedBrier,
    KaplanMeier,
    Landmark,
    NetBenefit,
    ObservedExpected,
)
from tests.helpers import compare
from tests.survival.cohorts import (
    CLINICAL,
    HORIZONS,
    Exponential,
    competing_cohort,
    outcome,
    simulated,
)
from tests.survival.test_designs import DESIGNS, FAMILY

pytestmark = pytest.mark.usefixtures("pyplot")
RISKS, Y = competing_cohort()
AT_8 = {model: risks[:, 1] for model, risks in RISKS.items()}
DELAYED = Y.assign(entry=CLINICAL["entry"])
POINTS = ["x", "y", "ci_low", "ci_high"]


def lines(found, kind, **options):
    return dict(list(found.plot(kind, **options).table.groupby("model")))


def test_the_roc_curve_matches_r():
    for model, line in lines(compare(AT_8, Y, scoring=AUC(8), n_resamples=100), "roc").items():
        x, y = (np.append(0, CLINICAL["roc"][model][axis]) for axis in ("FPR", "TPR"))
        assert_allclose(line.y, np.interp(line.x + 1e-12, x, y), atol=1e-8)


def test_the_calibration_bins_match_r():
    found = compare(AT_8, Y, scoring=Brier(8), n_resamples=100)
    for model, line in lines(found, "calibration", n_bins=4).items():
        assert_allclose(line[["x", "y"]], pd.DataFrame(CLINICAL["calibration"][model]), atol=1e-9)


@pytest.mark.parametrize(
    ("y", "options", "design"),
    [
        *((Y, {}, design) for design in DESIGNS.values()),
        (Y, {"censoring": KaplanMeier("centre")}, {}),
        (Y, {"censoring": Cox("age")}, {}),
        (Y, {"landmark": Landmark(2)}, {}),
        (Y, {}, {"groups": pd.DataFrame({"a": FAMILY, "b": np.arange(len(Y)) % 25})}),
        (Y, {}, {"dates": pd.Timestamp("2020") + pd.to_timedelta(FAMILY, "D")}),
        (DELAYED, {}, {}),
    ],
)
def test_the_curves_condense_to_their_metrics(y, options, design):
    scoring = {"auc": AUC(8, **options), "ratio": ObservedExpected(8, **options)}
    found = compare(AT_8, y, scoring=scoring, by={"old": Y.age > 60}, n_resamples=100, **design)
    scores = found.scores_.set_index(["segment", "metric", "model"]).score
    for segment in ("all", "old=True"):
        line = lines(found, "roc", segment=segment)["b"]
        # Trapezoids under a rising curve err by at most half the distance between its points.
        area, error = np.trapezoid(line.y, line.x), line.x.diff().max() / 2
        assert_allclose(area, scores[segment, "auc", "b"], atol=error)
        assert ((line.ci_low <= line.y) & (line.y <= line.ci_high)).all()
        point = lines(found, "calibration", segment=segment, n_bins=1)["b"]
        # Cox weights do not average 1, and a bin divides by their sum.
        tolerance = 0.02 if isinstance(options.get("censoring"), Cox) else 1e-9
        assert_allclose(point.y / point.x, scores[segment, "ratio", "b"], rtol=tolerance)


def test_the_band_comes_from_the_comparisons_own_draws():
    found = compare(AT_8, Y, scoring=ObservedExpected(8), method="percentile", n_resamples=200)
    point, risk = lines(found, "calibration", n_bins=1)["b"], AT_8["b"]
    observed = found.replicates_[:, 1] * [risk[rows].mean() for rows in found.iter_resamples()]
    assert_allclose(point[["ci_low", "ci_high"]], [np.quantile(observed, [0.025, 0.975])])


def test_a_true_model_lies_on_the_diagonal_despite_competing_events_and_late_entry():
    _, y, _, risk = simulated(40_000, competing=0.5)
    entry = np.random.default_rng(1).uniform(-0.3, 1.2, len(y)).clip(0)
    for own, kept in [(y, y.time > 0), (y.assign(entry=entry), entry < y.time)]:
        found = compare({"m": risk[kept]}, own[kept], scoring=Brier(1), n_resamples=100)
        line = lines(found, "calibration", n_bins=5)["m"]
        assert (abs(line.y - line.x) < 0.75 * (line.ci_high - line.ci_low)).all()
        assert (line.ci_high - line.ci_low).max() < 0.06
        display = found.plot("calibration")
        assert_allclose(display.smooth.y, display.smooth.x, atol=0.04)
        bars = display.histogram
        assert_allclose(bars.share @ (bars.left + bars.right) / 2, risk.mean(), atol=0.007)


def test_there_is_a_panel_for_each_target_and_horizon_and_metric_chooses():
    risks = {model: {1: RISKS[model], 2: competing_cohort(2)[0][model]} for model in "ab"}
    scoring = [Brier(HORIZONS), IntegratedBrier(HORIZONS), AUC(HORIZONS), AUC(HORIZONS, target=2)]
    found = compare(risks, Y, scoring=scoring, n_resamples=100)
    assert len(found.plot("roc").axes_) == 6
    assert len(found.plot("calibration").axes_) == len(found.plot("roc", metric="auc[2]").axes_)
    display = found.plot("roc", metric="brier[1]@8", quantity="difference")
    assert "cause 1 at 8" in display.ax_.get_title()
    own = lines(compare(AT_8, Y, scoring=Concordance(8), n_resamples=100), "roc")
    assert_allclose(display.table.y, own["b"].y.to_numpy() - own["a"].y)
    assert "cause 2 at 4" in found.plot("calibration", metric="auc[2]@4").ax_.get_title()


def test_the_curves_are_stored_and_reported():
    found = compare(RISKS, Y, scoring=[Brier(HORIZONS), AUC(HORIZONS)], n_resamples=100)
    stored, brief = (read_json(found.to_json(plots=p)) for p in (["roc", "calibration"], "auto"))
    for kind in ("roc", "calibration"):
        assert_frame_equal(stored.plot(kind).table, found.plot(kind).table)
        assert_frame_equal(brief.plot(kind).table, found.plot(kind, metric="auc[1]@12").table)
    assert stored.to_html().count("ROC curves.") == 3 * brief.to_html().count("ROC curves.") > 0
    with pytest.raises(ValueError, match="was not stored"):
        brief.plot("roc", metric="auc[1]@8")


def test_the_decision_curve_has_the_scores_and_treats_all_at_the_observed_risk():
    risks = {m: pd.DataFrame(own, columns=HORIZONS) for m, own in RISKS.items()}
    scoring = [NetBenefit(8, CLINICAL["thresholds"]), NetBenefit(12, np.arange(1, 30) / 50)]
    found = compare(risks, Y, scoring=scoring, n_resamples=100)
    table = found.plot("decision", metric="net_benefit[1]@8", quantity="score").table
    stored = CLINICAL["values"]["plain"][0]["1"]["net_benefit"]["b"]
    assert_allclose(table.y[table.model == "b"], stored, atol=1e-9)
    everyone = table[table.model == "treat all"]
    assert_allclose(everyone.y, 1 - (1 - stored[0]) / (1 - everyone.x), atol=1e-9)
    display = read_json(found.to_json()).plot("decision")
    assert_frame_equal(display.table, found.plot("decision").table)
    assert [
        f"at {t}" in ax.get_title() for ax, t in zip(display.axes_, [8, 8, 12, 12], strict=True)
    ] == [True] * 4
    assert "of 29 thresholds" in found.to_html()


def test_a_bin_that_is_not_followed_to_the_horizon_has_no_point():
    is_high = np.arange(200) < 100
    y = outcome(np.where(is_high, 1 + np.arange(200) % 2, 1 + np.arange(200) % 9), 0)
    y["event"] = np.arange(200) % 3 == 0
    found = compare({"m": 0.2 + 0.5 * is_high}, y, scoring=Brier(5), n_resamples=100)
    for source in (found, read_json(found.to_json())):
        line = lines(source, "calibration")["m"]
        assert line[POINTS[1:]].isna().to_numpy().tolist() == [[False] * 3, [True] * 3]


def test_the_smooth_curve_stops_short_of_such_a_bin_and_the_legend_says_why():
    risk, rank = np.linspace(0.1, 0.9, 400), np.arange(400)
    y = outcome(np.where(rank >= 300, 1 + rank % 2, 1 + rank % 8), rank % 3 == 0)
    found = compare({"m": risk}, y, scoring=Brier(5), n_resamples=100)
    for source in (found, read_json(found.to_json())):
        display = source.plot("calibration")
        last, smooth = display.table.dropna(subset="y").x.max(), display.smooth
        assert smooth.x.max() > 0.85 > last
        assert smooth.y.isna().equals(smooth.x > last)
        [legend] = [*display.figure_.legends, *filter(None, [display.ax_.get_legend()])]
        labels = [text.get_text() for text in legend.get_texts()]
        assert "bin not followed to the horizon" in labels
        assert "no interval" not in labels


def test_what_is_no_risk_or_has_no_horizon_is_refused():
    X, y, *_ = simulated(200)
    fitted = {"m": Exponential(["a"]).fit(X, y)}
    pair = ScorerPair(AUC(8), AUC(8, censoring=Cox("age")))
    cases = {
        "outside": (compare({"m": 9 * AT_8["a"]}, Y, scoring=AUC(8)), "calibration"),
        "a column for each": (compare(AT_8, Y, scoring=AUC(HORIZONS)), "calibration"),
        "Add Brier": (compare(X, y, fitted, scoring=AUC(1)), "calibration"),
        "with a horizon": (compare(AT_8, Y, scoring=Concordance(None)), "roc"),
        "pair of scorers": (compare({"m": AT_8["a"]}, Y, scoring=pair, n_resamples=100), "roc"),
        "NetBenefit": (compare(AT_8, Y, scoring=Brier(8)), "decision"),
        "not allow for censoring": (compare(AT_8, Y, scoring=AUC(8)), "lorenz"),
    }
    for message, (found, kind) in cases.items():
        with pytest.raises(ValueError, match=message):
            found.plot(kind)
        found.to_html()
    assert len(cases["Add Brier"][0].plot("roc").table)
