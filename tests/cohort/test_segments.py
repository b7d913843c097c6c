"""Segments, dates and windows."""

import datetime
from itertools import islice

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from sklearn.metrics import log_loss, make_scorer, roc_auc_score

from sklearn_pairboot import Windows
from tests.helpers import binary_cohort, codes, compare

DAYS = ["2024-01-31", "2024-02-01", "2024-02-29", "2024-04-02"]


def support(**options):
    return compare({"m": [1, 2, 3, 4]}, scoring="mean_loss", n_resamples=100, **options).support_


def test_segments_read_the_same_draws():
    X, y = binary_cohort()
    rng = np.random.default_rng(0)
    by = pd.DataFrame(
        {"region": rng.choice(["north", "south"], 400), "band": rng.integers(3, size=400)}
    )
    weight, groups = rng.gamma(2, size=400), rng.integers(90, size=400)
    replayed = make_scorer(log_loss, normalize=False, response_method="predict_proba")
    scoring = {"auc": "roc_auc", "total": replayed}
    comparison = compare(
        X, y, scoring=scoring, by=by, groups=groups, sample_weight=weight, n_resamples=100
    )
    labels = ["all", "region=north", "region=south", "band=0", "band=1", "band=2"]
    assert comparison.support_.segment.tolist() == labels
    assert comparison.results_.segment.tolist() == list(np.repeat(labels, 2))
    assert comparison.support_.events[3] == y[by.band == 0].sum()
    for b, drawn in enumerate(islice(comparison.iter_resamples(), 3)):
        rows = drawn[by.band[drawn] == 2]
        expected = [
            function(y[rows], p[rows], sample_weight=weight[rows], **options)
            for function, options in [(roc_auc_score, {}), (log_loss, {"normalize": False})]
            for p in X.values()
        ]
        assert comparison.replicates_[b, -4:] == approx(expected, rel=1e-10)


def test_a_missing_value_is_a_segment_and_categories_keep_their_order():
    assert support(by=[2, None, 1, 2]).segment.tolist() == ["all", "by=1", "by=2", "by=<missing>"]
    size = pd.Series(pd.Categorical(["small", "large"] * 2, ["small", "large"]), name="size")
    assert support(by=size).segment.tolist() == ["all", "size=small", "size=large"]


def test_a_segment_of_one_row_has_no_verdict_and_leaves_the_others_alone():
    X, y = binary_cohort()
    comparison = compare(X, y, scoring="brier_score", by=np.arange(400) == 0)
    whole, rest, alone = comparison.results_.itertuples()
    assert (whole.verdict, rest.verdict, alone.verdict) == ("better", "better", "none")
    assert (whole.n_undefined, rest.n_undefined) == (0, 0)
    assert alone.n_undefined / 2000 == approx(np.exp(-1), abs=0.04)
    pd.testing.assert_frame_equal(
        comparison.results_[:1], compare(X, y, scoring="brier_score").results_
    )


def test_a_winner_that_is_worse_in_a_segment_is_flagged():
    change = np.repeat([-0.1, 0.2], [90, 10]) + np.random.default_rng(0).normal(0, 0.01, 100)
    comparison = compare(
        {"a": np.ones(100), "b": 1 + change},
        scoring="mean_loss",
        by=np.repeat(["large", "small"], [90, 10]),
    )
    assert comparison.results_.improvement[0] == approx(0.07, abs=0.005)
    assert comparison.results_.verdict.tolist() == ["better", "better", "worse"]
    assert comparison.diagnostics_.query("code == 'worse_in_segment'").segment.item() == "by=small"


def test_a_winner_that_is_worse_calibrated_in_a_segment_is_flagged():
    X, y = binary_cohort(4000)
    is_young = np.arange(4000) < 800
    scoring = ["roc_auc", "observed_expected"]
    assert "worse_calibrated" not in codes(compare(X, y, scoring=scoring, by=is_young))
    X["new"] = np.where(is_young, 0.6 * X["new"], X["new"])
    comparison = compare(X, y, scoring=scoring, by=is_young)
    assert "by=True" in set(comparison.diagnostics_.query("code == 'worse_calibrated'").segment)
    young = comparison.calibration_.query("segment == 'by=True'")
    assert young.status.tolist() == ["consistent with target", "above target"]


def test_a_continuous_column_is_refused_with_the_limit():
    X, y = binary_cohort(3000)
    with pytest.raises(ValueError, match="limit is 2,000"):
        compare(X, y, scoring="roc_auc", by=X["old"])
    with pytest.raises(ValueError, match="looks continuous"):
        compare(X, y, scoring="roc_auc", by=X["old"].round(2))


@pytest.mark.parametrize(
    "dates",
    [
        DAYS,
        [f" {day}T00:00:00" for day in DAYS],
        [f"{day} 00:00+09:00" for day in DAYS],
        [datetime.date.fromisoformat(day) for day in DAYS],
        np.array(DAYS, dtype="datetime64[D]"),
        np.array(DAYS, dtype="datetime64[ns]"),
        pd.Series(pd.to_datetime(DAYS)).dt.as_unit("s"),
        pd.Series(pd.to_datetime(DAYS)).dt.tz_localize("Asia/Tokyo"),
        pd.Series(pd.to_datetime(DAYS))
        .dt.tz_localize("Asia/Tokyo")
        .convert_dtypes(dtype_backend="pyarrow"),
        pd.Series(DAYS, dtype="category"),
        [f"{day}T00:30+0{1 + (day > '2024-04')}:00" for day in DAYS],
        pa.array(pd.to_datetime(DAYS).tz_localize("Asia/Tokyo")),
        pl.Series(DAYS).str.to_datetime().dt.replace_time_zone("Asia/Tokyo").to_frame(),
        pd.PeriodIndex(DAYS, freq="D"),
        pl.Series(DAYS).str.to_date(),
        pl.Series(DAYS).str.to_datetime().dt.replace_time_zone("Asia/Tokyo"),
    ],
)
def test_windows_follow_the_wall_clock_of_any_dates(dates):
    found = support(dates=dates, by=Windows("M"))
    assert found.segment.tolist() == ["all", "window=2024-01", "window=2024-02", "window=2024-04"]
    assert found.rows.tolist() == [4, 1, 2, 1]
    assert str(found.last_date[2].date()) == "2024-02-29"


def test_windows_at_edges_lose_no_row():
    found = support(
        dates=DAYS, by=[Windows(["2024-02-01", "2024-04-02"]), pd.Series(list("aabb"), name="k")]
    )
    windows = [
        "window=before 2024-02-01",
        "window=[2024-02-01, 2024-04-02)",
        "window=from 2024-04-02",
    ]
    assert found.segment.tolist() == ["all", *windows, "k=a", "k=b"]
    assert found.rows.tolist() == [4, 1, 2, 1, 2, 2]


@pytest.mark.parametrize(
    ("dates", "every", "message"),
    [
        (["01/02/2024"] * 4, "M", r"ambiguous .*'01/02/2024' in row 0"),
        ([20241301] * 4, "M", "ambiguous or not dates"),
        (["2024-13-01"] * 4, "M", "ambiguous or not dates"),
        (["2024-01-01T00:00Z", "2024-01-01"] * 2, "M", "with and without a time zone"),
        (None, "M", "needs dates"),
        (DAYS, "fortnight", "not a pandas period"),
        (DAYS, "2M", "Pass the edges"),
        (DAYS, DAYS[::-1], "increasing"),
    ],
)
def test_bad_dates_and_windows_are_named(dates, every, message):
    with pytest.raises(ValueError, match=message):
        support(dates=dates, by=Windows(every))
