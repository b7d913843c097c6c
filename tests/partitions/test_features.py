"""What a comparison offers beside its results is right with pieces, or refused by name."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from sklearn_pairboot import (
    PairbootWarning,
    Partitions,
    Seeds,
    combine,
    lift,
    net_benefit,
    read_json,
    tweedie_deviance,
)

from .clicks import MODELS, clicks, fit, fit_in_memory, policies, split, write

pytest.importorskip("pyarrow")
FRAME = clicks()
MANY = {"n_resamples": 1000}


@pytest.mark.parametrize("power", [1, 1.5])
def test_tweedie_deviance(power, tmp_path, any_size):
    frame, design = policies(), {"y": "cost", "exposure": "exposure"}
    found = fit(write(split(frame, 3), tmp_path), tweedie_deviance(power), MANY, **design)
    rate, options = frame.cost / frame.exposure, {"sample_weight": frame.exposure, "power": power}
    expected = [metrics.mean_tweedie_deviance(rate, frame[m], **options) for m in MODELS]
    np.testing.assert_allclose(found.scores_.score, expected, rtol=1e-12)
    in_memory = fit_in_memory(frame, tweedie_deviance(power), MANY, **design)
    widths = (own.results_.eval("ci_high - ci_low") for own in (found, in_memory))
    np.testing.assert_allclose(*widths, rtol=0.15)
    assert "Tweedie" in found.to_html()


@pytest.mark.parametrize(
    ("scoring", "name"),
    [
        ("ici", "ici"),
        ("normalized_gini", "normalized_gini"),
        ("calibration_intercept", "calibration_intercept"),
        (lift(0.1), "lift@0.1"),
        (net_benefit([0.1, 0.2]), "net_benefit@0.1"),
    ],
)
def test_metrics_that_need_the_rows(scoring, name, any_size):
    with pytest.raises(ValueError, match=f"Partitions cannot compute '{name}'"):
        fit(FRAME, ["log_loss", scoring])


@pytest.mark.parametrize(
    "option", [{"keep": "scores"}, {"race": True}, {"cv": 5}, {"memory": "cache"}], ids=str
)
def test_options_of_refitting(option, any_size):
    with pytest.raises(ValueError, match=f"Partitions does not take {next(iter(option))}"):
        fit(FRAME, options=option)


def test_several_runs():
    with pytest.raises(TypeError, match="Partitions does not take Seeds"):
        Partitions(FRAME, models={"old": "old", "new": Seeds([FRAME.old, FRAME.new])})


def test_contrasts_are_those_in_memory(tmp_path, any_size):
    frame = FRAME.assign(new=FRAME.new.where(FRAME.country == "DE", FRAME.old**1.2))
    arguments, design = (["roc_auc", "log_loss"], MANY), {"groups": "user", "by": "country"}
    comparison = fit(write(split(frame, 3), tmp_path), *arguments, **design)
    found = comparison.contrast("country", "DE")
    expected = fit_in_memory(frame, *arguments, **design).contrast("country", "DE")
    np.testing.assert_allclose(found.difference, expected.difference, atol=2e-6)
    widths = (own.ci_high - own.ci_low for own in (found, expected))
    np.testing.assert_allclose(*widths, rtol=0.1)
    is_changed = found.model == "new"
    assert (found.p_adjusted[is_changed & (found.metric == "roc_auc")] < 0.05).all()
    stored = read_json(comparison.to_json())
    pd.testing.assert_frame_equal(stored.contrast("country", "DE"), found)
    assert stored.to_markdown() == comparison.to_markdown()


def test_a_backtest_needs_the_rows(in_pieces):
    found = fit(FRAME, "observed_expected")
    with pytest.raises(ValueError, match=r"backtest needs the rows.*Partitions.*calibration_"):
        found.backtest()
    assert "Observed against expected, for" not in found.to_markdown()
    assert found.calibration_.score[0] == pytest.approx(FRAME.y.sum() / FRAME.old.sum())


@pytest.mark.parametrize(("groups", "kind"), [(None, "exact binomial"), ("user", "of groups")])
def test_small_data_has_a_backtest(groups, kind):
    found = fit(FRAME, groups=groups).backtest()
    np.testing.assert_allclose(found.ratio, FRAME.y.sum() / FRAME[MODELS].sum())
    assert found.interval.str.contains(kind).all()


def test_plots(any_size):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    found = fit(FRAME, ["roc_auc", "log_loss"], by="country")
    for kind in ("intervals", "distribution", "stability"):
        assert found.plot(kind).figure_.axes
    for kind in ("roc", "calibration", "decision", "lift", "double_lift", "lorenz"):
        if "n_buckets" not in found.design_:
            assert found.plot(kind).figure_.axes
            continue
        with pytest.raises(ValueError, match=f"kind='{kind}' needs the rows.*read in pieces"):
            found.plot(kind)
    pyplot.close("all")


def test_studies_in_pieces_combine_as_those_in_memory(any_size):
    frames = {f"site {seed}": clicks(3000, seed=seed) for seed in range(4)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PairbootWarning)
        found, expected = (
            combine({k: run(f, "roc_auc", MANY, groups="user") for k, f in frames.items()})
            for run in (fit, fit_in_memory)
        )
    np.testing.assert_allclose(found.results_.difference, expected.results_.difference, rtol=0.02)
    np.testing.assert_allclose(found.results_.std_error, expected.results_.std_error, rtol=0.15)
    assert found.support_.rows[0] == 12_000
    assert read_json(found.to_json()).to_markdown() == found.to_markdown()
    with pytest.raises(ValueError, match="same inputs"):
        combine({"a": fit(FRAME, ids="id"), "b": fit(FRAME[::-1], ids="id")})


STAGES = ["train", "test", "later"]


@pytest.mark.parametrize("kind", ["pandas", "unordered", "parquet", "polars"])
def test_segments_keep_the_order_of_their_categories(kind, tmp_path, any_size):
    codes = np.where(FRAME.id == 7, -1, 2 - FRAME.id // 2000)
    stage = pd.Categorical.from_codes(codes, [*STAGES, "unused"], ordered=kind != "unordered")
    source = FRAME.assign(stage=stage)
    if kind == "parquet":
        source = write(split(source, 3), tmp_path)
    if kind == "polars":
        polars = pytest.importorskip("polars")
        as_enum = polars.col("stage").cast(polars.String).cast(polars.Enum(STAGES))
        source = polars.from_pandas(source).with_columns(as_enum)
    found = fit(source, by="stage").support_
    assert list(found.segment[1:]) == [f"stage={k}" for k in [*STAGES, "<missing>"]]
    assert list(found.rows[1:]) == [2000, 2000, 1999, 1]


def test_files_that_declare_other_orders_are_sorted(tmp_path, any_size):
    parts = [
        FRAME.assign(country=pd.Categorical(FRAME.country, order, ordered=True))
        for order in (["FR", "DE"], ["FR", "IT", "DE"])
    ]
    found = fit(write(parts, tmp_path), by="country")
    assert list(found.support_.segment[1:]) == ["country=DE", "country=FR"]


def test_months_keep_their_names(tmp_path, any_size):
    months = pd.Series(pd.period_range("2024-11", periods=3, freq="M").take(FRAME.id % 3))
    frame = FRAME.assign(month=months.where(FRAME.id > 0))
    found = fit(write(split(frame, 2), tmp_path), by="month").support_
    pd.testing.assert_frame_equal(found, fit_in_memory(frame, by="month").support_)
    assert found.segment[1] == "month=2024-11"


def test_bands_of_a_frame(any_size):
    frame = FRAME.assign(band=pd.cut(FRAME.id, [-1, 500, 1000, 6000]))
    found, expected = (run(frame, by="band").support_ for run in (fit, fit_in_memory))
    pd.testing.assert_frame_equal(found, expected)
