"""Displays draw the comparison's own numbers."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers import binary_cohort, compare

pytestmark = pytest.mark.usefixtures("pyplot")

KINDS = [
    "intervals",
    "distribution",
    "stability",
    "roc",
    "precision_recall",
    "calibration",
    "lorenz",
]


def svg_texts(page):
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    trees = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
    return [[node.text.strip() for node in tree.iterfind(".//{*}text")] for tree in trees]


def test_the_forest_draws_each_interval_with_zero_and_the_margin(review):
    display = review.plot(metric="roc_auc")
    results, ax = review.results_.query("metric == 'roc_auc'"), display.ax_
    assert [label.get_text() for label in ax.get_yticklabels()] == list(results.segment)
    lines = [line for drawn in ax.collections for line in drawn.get_segments()]
    ends = [line[:, 0] for line in sorted(lines, key=lambda line: line[0, 1])]
    assert_allclose(ends, results[["ci_low", "ci_high"]])
    assert [0, 0] in [list(line.get_xdata()) for line in ax.lines]
    assert (ax.patches[0].get_x(), ax.patches[0].get_width()) == (-0.01, 0.02)


def test_a_calibration_measure_is_drawn_as_levels(review):
    display = review.plot(metric="observed_expected")
    assert_array_equal(display.table.estimate, review.calibration_.score)
    assert [1, 1] in [list(line.get_xdata()) for line in display.ax_.lines]


def test_a_long_forest_keeps_the_overall_row_and_says_that_it_is_cut(review):
    display = review.plot(metric="roc_auc", max_rows=2)
    assert display.table.segment[0] == "all"
    assert "2 of 5 rows" in display.ax_.get_title()


def test_the_distribution_is_that_of_the_chosen_column(review):
    chosen = {"metric": "brier_score", "segment": "window=2024-02"}
    query = "metric == 'brier_score' and segment == 'window=2024-02'"
    shown = review.plot("distribution", **chosen)
    assert_array_equal(shown.replicates, review.differences_[:, review.results_.query(query).index])
    assert shown.ax_.patches[0].get_data().values.sum() == 300
    shown = review.plot("distribution", quantity="score", **chosen)
    assert_array_equal(shown.replicates, review.replicates_[:, review.scores_.query(query).index])


@pytest.mark.parametrize(("segment", "simultaneous"), [("all", True), ("by=1", False)])
def test_stability_runs_from_a_shorter_fit_to_the_reported_interval(segment, simultaneous):
    predictions, y = binary_cohort()
    options = {"scoring": ["roc_auc", "log_loss"], "by": np.arange(400) % 2}
    fits = [
        compare(predictions, y, n_resamples=n, simultaneous=simultaneous, **options)
        for n in (100, 300)
    ]
    table = fits[1].plot("stability", segment=segment).table
    for fit in fits:
        shown = table[table.n_resamples == len(fit.differences_)]
        reported = fit.results_[fit.results_.segment == segment]
        assert_allclose(shown[["ci_low", "ci_high"]], reported[["ci_low", "ci_high"]])


def test_windows_run_in_time_order(review):
    display = review.plot("windows", metric="brier_score")
    labels = [label.get_text() for label in display.ax_.get_xticklabels()]
    assert labels == ["2024-01", "2024-02", "2024-03", "2024-04"]
    differences = review.results_.query("metric == 'brier_score'").difference[1:]
    assert_array_equal(display.ax_.lines[0].get_ydata(), differences)


def test_a_display_draws_on_the_axes_that_it_is_given(review, pyplot):
    figure, axes = pyplot.subplots(4)
    display = review.plot(ax=axes[:3])
    assert (display.ax_, display.axes_, display.figure_) == (axes[0], list(axes[:3]), figure)
    assert display.plot(axes[3]).ax_ is axes[3]
    assert len(display.axes_) == 3
    assert pyplot.get_fignums() == [figure.number]
    with pytest.raises(ValueError, match="ax holds 2 Axes, but this plot has 3"):
        display.plot(axes[:2])


def test_names_stay_text_in_every_plot(hostile):
    pictures = svg_texts(hostile.to_html(plots=KINDS))
    assert len(pictures) == 1 + len(KINDS)
    assert "`auc` $\\bad$" in pictures[0]
    assert "`auc` $\\bad$ (higher is better)" in pictures[1]
    assert all("_a|b $x^$\\n*c*" in texts for texts in pictures[2:])


def test_html_embeds_the_plots_that_suit_its_metrics_and_loads_nothing(review, pyplot):
    page = review.to_html()
    shown = {text for texts in svg_texts(page) for text in texts}
    assert {"ROC curve", "Calibration", "Window"} <= shown
    assert "Lorenz curve" not in shown
    assert not re.search(r'href=|url\(|<script|src="(?!data:)', page)
    assert pyplot.get_fignums() == []


def test_degenerate_comparisons_can_be_drawn():
    predictions, y = binary_cohort()
    options = {"scoring": "roc_auc", "by": y}
    same = compare(
        {"a": predictions["old"], "b": predictions["old"]}, y, n_resamples=101, **options
    )
    alone = compare({"a": predictions["old"]}, y, resampling=[np.arange(400)], **options)
    assert same.plot("stability").table.ci_high.eq(0).all()
    for comparison in (same, alone):
        assert comparison.plot().ax_.get_yticklabels()[-1].get_text().endswith("(n/a)")
        legend = comparison.plot("distribution", segment="by=1").ax_.get_legend()
        assert f"({len(comparison.replicates_)} undefined)" in legend.get_texts()[0].get_text()
        with pytest.raises(ValueError, match="undefined, in by=1"):
            comparison.plot("roc", segment="by=1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "forest"}, "kind must be one of"),
        ({"kind": "roc"}, "needs a binary y.*kind='lorenz'"),
        ({"kind": "lorenz"}, "amounts of zero or more"),
        ({"kind": "windows"}, r"by=Windows"),
        ({"kind": "horizons"}, "sklearn_pairboot.survival"),
        ({"kind": "stability"}, "method='t' is a formula"),
        ({"metric": "r2"}, "metric='r2' is not among"),
        ({"model": "a"}, "is the baseline"),
        ({"kind": "calibration", "n_bins": 0}, "n_bins must be"),
    ],
)
def test_a_plot_that_does_not_apply_says_why(options, message):
    a, b, y = np.random.default_rng(0).normal(size=(3, 50))
    options_of_fit = {"scoring": "mean_squared_error", "method": "t", "n_resamples": 100}
    with pytest.raises(ValueError, match=message):
        compare({"a": a, "b": b}, y, **options_of_fit).plot(**options)
