"""Decision curves, the calibration plot, and reports with many thresholds."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from sklearn_pairboot import net_benefit, read_json
from sklearn_pairboot._report.thresholds import spans
from tests.helpers import binary_cohort, compare
from tests.metrics.test_decisions import DESIGN, WEIGHT, R, benefit

pytestmark = pytest.mark.usefixtures("pyplot")

RISKS, Y = binary_cohort()
FEW = {"n_resamples": 100}
FIFTY = np.arange(1, 51) / 100
BAND = ["y", "ci_low", "ci_high"]


@pytest.mark.parametrize(
    "design",
    [
        {},
        DESIGN,
        {"method": "bca"},
        {"dates": pd.date_range("2020", periods=40).repeat(10)},
        {"groups": [np.arange(400) % 20, np.arange(400) // 20]},
    ],
)
@pytest.mark.parametrize("thresholds", [[0.03, 0.3, 0.9], np.arange(1, 13) * 0.075])
def test_the_decision_curve_has_the_intervals_of_the_tables(design, thresholds):
    found = compare(RISKS, Y, scoring=net_benefit(thresholds), **design, **FEW)
    segment = found.results_.segment.iloc[-1]
    table = found.plot("decision", segment=segment).table.query("model == 'new'")
    table = table[table.x.isin(thresholds)]
    own = found.scores_.query("model == 'new' and segment == @segment")
    paired = found.results_.query("segment == @segment")
    for panel, rows, value in [("decision", own, "score"), ("difference", paired, "difference")]:
        assert_allclose(table[table.panel == panel][BAND], rows[[value, *BAND[1:]]], atol=1e-9)


def test_any_comparison_of_risks_has_a_decision_curve_which_can_be_stored():
    found = compare(RISKS, Y, scoring="roc_auc", sample_weight=WEIGHT, **FEW)
    display = found.plot("decision")
    lines = RISKS | {"treat all": np.ones(400), "treat none": np.zeros(400)}
    for name, rows in display.table.query("panel == 'decision'").groupby("model"):
        risk = lines.pop(name)
        assert len(rows) > 50
        assert_allclose(rows.y, [benefit(Y, risk, t, WEIGHT) for t in rows.x], atol=1e-9)
    assert not lines
    labels = [text.get_text() for text in display.ax_.get_legend().get_texts()]
    assert labels == ["old", "new", "treat all", "treat none"]
    stored = read_json(found.to_json(plots=["decision"]))
    assert_frame_equal(stored.plot("decision").table, display.table)
    with pytest.raises(ValueError, match=r"to_json\(plots=\['decision'\]\)"):
        read_json(found.to_json()).plot("decision")
    for options, panels in [
        ({"quantity": "score"}, ["decision"]),
        ({"quantity": "difference"}, ["difference"]),
        ({"model": "old"}, ["decision"]),
    ]:
        assert list(found.plot("decision", **options).table.panel.unique()) == panels


def test_thresholds_suit_rare_events():
    risks, y = binary_cohort(4000, prevalence=0.004)
    x = compare({"a": risks["new"]}, y, scoring="log_loss", **FEW).plot("decision").table.x
    assert x.min() < y.mean() / 4 < 4 * y.mean() < x.max() < 0.1


def test_a_refit_draws_its_own_thresholds_and_others_are_refused():
    X, models = logit(RISKS["new"])[:, None], {"a": LogisticRegression(), "b": GaussianNB()}
    options = {"refit": True, "cv": 5, "n_resamples": 5}
    found = compare(X, Y, models, scoring=net_benefit([0.4, 0.2]), **options)
    table = read_json(found.to_json()).plot("decision", quantity="difference").table
    assert_allclose(table[BAND][::-1], found.results_[["difference", *BAND[1:]]])
    with pytest.raises(ValueError, match=r"needs net_benefit\(thresholds\) in scoring"):
        compare(X, Y, models, scoring="roc_auc", **options).plot("decision")
    with pytest.raises(ValueError, match="needs a binary y"):
        compare(RISKS, Y + RISKS["old"], scoring="r2", **FEW).plot("decision")


@pytest.fixture(scope="module")
def many():
    models = RISKS | {"too low": RISKS["new"] ** 3}
    return compare(models, Y, scoring=["ici", net_benefit(FIFTY)], by=np.arange(400) % 3, **FEW)


def test_a_report_of_fifty_thresholds_stays_short(many):
    assert many.summary().count("\n") < 40
    assert "of 50 thresholds" in many.summary()
    assert len(" ".join(json.loads(many.to_json(plots=False))["answer"]).split()) <= 120
    body, contrasts = many.summary(full=True).split("Appendix: between segments")
    assert body.count("\n") < 300
    assert 0 < contrasts.count("each segment less") < 10
    everything = many.to_markdown(max_rows=None)
    assert all(f"net benefit at {t:g}" in everything for t in FIFTY)
    assert "lowess" in everything
    assert "No metric here tests" not in everything


def test_a_loss_between_the_thresholds_shown_is_shown_too():
    # The two decide alike but at 0.04 and 0.05.
    models = {"old": np.where(Y, 0.9, 0.035), "new": np.where(Y, 0.9, 0.055)}
    summary = compare(models, Y, scoring=net_benefit(FIFTY), **FEW).summary()
    words = " ".join(summary.split())
    assert "worse than 'old' on net benefit at thresholds 0.04 and 0.05" in words
    assert "net benefit at 0.04" in summary or "net benefit at 0.05" in summary


@pytest.mark.parametrize(
    ("named", "said"),
    [
        (range(50), "every threshold from 0.01 to 0.5"),
        ([4], "threshold 0.05"),
        ([*range(3, 9), 20], "thresholds 0.04 to 0.09 and 0.21"),
        (range(0, 50, 10), "5 of the thresholds from 0.01 to 0.41"),
    ],
)
def test_thresholds_are_named_in_spans(named, said):
    assert spans(dict(enumerate(FIFTY)), set(named)) == said


def test_reports_hold_the_plots_of_their_metrics(many):
    text = many.to_json()
    assert {curve["kind"] for curve in json.loads(text)["curves"]} == {"decision", "calibration"}
    stored = read_json(text)
    assert stored.to_json() == text
    page = stored.to_html()
    assert "Net benefit of acting" in page
    assert "smoothed, and in bins" in page
    for part in ("table", "smooth", "histogram"):
        assert_frame_equal(*(vars(each.plot("calibration"))[part] for each in (stored, many)))


def test_the_smooth_curve_is_rs_lowess_over_a_histogram():
    risk = np.array(R["risks"]["extreme"])
    display = compare({"a": risk}, R["y"], scoring="ici", **FEW).plot("calibration", scale="linear")
    x, y = display.smooth.x, display.smooth.y
    assert_allclose(y, np.interp(x, *R["curve"].values()).clip(0, 1), atol=0.005)
    assert np.mean((x.min() <= risk) & (risk <= x.max())) > 0.97
    bars = display.histogram
    counts = np.histogram(risk, [*bars.left, bars.right.iloc[-1]])[0]
    assert_allclose(bars.share, counts / risk.size, atol=1e-6)


def test_rare_events_and_skewed_amounts_get_log_axes():
    rng = np.random.default_rng(0)
    rate = rng.lognormal(0, 1.2, 3000)
    risks, y = binary_cohort(3000, prevalence=0.01)
    rare = compare(risks, y, scoring="log_loss", **FEW)
    skewed = compare({"a": rate}, rate * rng.exponential(size=3000), scoring="r2", **FEW)
    for found in (rare, skewed):
        display = found.plot("calibration")
        ax, table = display.ax_, display.table
        assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
        assert ax.get_xlim()[0] < table.x.min() < table.x.max() < ax.get_xlim()[1]
        assert ax.get_ylim()[0] < table.y[table.y > 0].min() < table.y.max() < ax.get_ylim()[1]
        assert found.plot("calibration", scale="linear").ax_.get_xscale() == "linear"
    assert_allclose(np.median(display.smooth.y / display.smooth.x), 1, atol=0.1)
    # A bin without events has no logarithm, and must not vanish.
    legend = rare.plot("calibration").ax_.get_legend()
    assert "zero, drawn at the edge" in [text.get_text() for text in legend.get_texts()]
    assert compare(RISKS, Y, scoring="ici", **FEW).plot("calibration").scale == "linear"


@pytest.mark.parametrize("scale", ["auto", "linear", "log"])
@pytest.mark.parametrize("model", ["graded", "mostly_tied", "constant"])
def test_few_distinct_risks_are_drawn_on_any_scale(model, scale):
    found = compare({"a": R["risks"][model]}, R["y"], scoring="ici", **FEW)
    display = found.plot("calibration", scale=scale)
    display.figure_.canvas.draw()
    assert np.isfinite(display.smooth[["x", "y"]]).all(axis=None)
    assert display.histogram.share.sum() > 0.9


def test_a_scale_that_cannot_apply_is_refused():
    found = compare({"a": RISKS["new"] - 0.5}, Y - 0.5, scoring="r2", **FEW)
    assert found.plot("calibration").scale == "linear"
    for kind, scale, message in [
        ("calibration", "log", "cannot have log axes"),
        ("calibration", "logit", "scale must be"),
        ("intervals", "log", "scale is for kind='calibration'"),
    ]:
        with pytest.raises(ValueError, match=message):
            found.plot(kind, scale=scale)


def test_bands_of_a_large_cohort_come_from_its_first_resamples():
    risks, y = binary_cohort(50_000)
    options = {"scoring": net_benefit(0.3), "method": "percentile", "n_resamples": 640}
    found = compare({"a": risks["new"]}, y, **options)
    [band] = found.plot("decision").table.query("x == 0.3 and is_model")[BAND[1:]].to_numpy()
    assert_allclose(band, np.quantile(found.replicates_[:512], [0.025, 0.975]), atol=1e-9)
