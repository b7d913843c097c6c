import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from sklearn_pairboot import Blocks
from sklearn_pairboot._resampling.blocks import politis_white_length
from tests.helpers import codes, compare


def mean_of(series, **options):
    return compare({"m": series}, scoring="mean_loss", **options)


def test_blocks_see_dependence_that_rows_miss():
    waves = np.tile([1.0] * 10 + [-1.0] * 10, 20)
    rows, blocks = (
        mean_of(waves, resampling=r).scores_.std_error.item() for r in (None, Blocks(5))
    )
    assert blocks / rows == pytest.approx(1.84, abs=0.1)


def test_the_standard_error_is_that_of_circular_blocks():
    series = np.random.default_rng(0).normal(size=23).cumsum()

    def variance_of_sum(length):
        return np.var([np.roll(series, -start)[:length].sum() for start in range(23)])

    comparison = mean_of(series, resampling=Blocks(5), n_resamples=100_000)
    exact = np.sqrt(4 * variance_of_sum(5) + variance_of_sum(3)) / 23
    assert comparison.scores_.std_error.item() == pytest.approx(exact, rel=0.01)
    assert comparison.replicates_.mean() == pytest.approx(series.mean(), abs=4 * exact / 316)


def test_rows_of_one_date_stay_together_whatever_their_order():
    rng = np.random.default_rng(0)
    day = rng.permutation(np.arange(40).repeat(3))
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(day * 2, "D")
    losses = rng.normal(size=120)
    comparison = mean_of(losses, dates=dates, resampling=Blocks(8))
    for rows, _ in zip(comparison.iter_resamples(), range(20), strict=False):
        per_day = np.bincount(day[rows], minlength=40)
        assert per_day.sum() == 120
        assert (np.bincount(rows, minlength=120) == per_day[day] / 3).all()
        assert np.count_nonzero(per_day != np.roll(per_day, 1)) <= 10  # five blocks, ten ends
    order = np.argsort(day)
    in_order = mean_of(losses[order], dates=dates[order], resampling=Blocks(8))
    np.testing.assert_allclose(in_order.replicates_, comparison.replicates_, atol=1e-14)


def test_politis_white_length_approaches_its_value_for_an_autoregression():
    n, phi = 20_000, 0.6
    series = lfilter([1], [1, -phi], np.random.default_rng(0).normal(size=n))
    ideal = (1.5 * n * (2 * phi / (1 - phi**2)) ** 2) ** (1 / 3)
    assert politis_white_length(series) == pytest.approx(ideal, rel=0.2)


def test_the_automatic_length_grows_with_dependence_and_is_recorded():
    noise = np.random.default_rng(0).normal(size=900)
    lengths = [
        mean_of(series, resampling=Blocks()).design_["block_length"]
        for series in (noise, lfilter([1], [1, -0.9], noise))
    ]
    assert lengths[0] == 30
    assert 50 < lengths[1] <= 180


def test_a_window_of_under_three_blocks_gets_no_verdict():
    losses = {"a": np.zeros(200), "b": 9 + np.random.default_rng(0).normal(size=200)}
    comparison = compare(losses, scoring="mean_loss", resampling=Blocks(10), by=np.arange(200) < 25)
    assert comparison.results_.verdict.tolist() == ["worse", "worse", "none"]
    assert comparison.diagnostics_.query("code == 'few_blocks'").segment.item() == "by=True"


def test_a_drifting_series_is_judged_by_how_far_it_may_drift():
    walk = np.random.default_rng(0).normal(size=120).cumsum()
    walk -= walk.mean()
    near, far = (
        compare({"a": 0 * walk, "b": gap + walk}, scoring="mean_loss", resampling=Blocks())
        for gap in (walk.std(), 10 * walk.std())
    )
    assert near.confidence_interval(method="percentile").verdict.item() == "worse"
    assert (near.results_.verdict.item(), far.results_.verdict.item()) == ("unresolved", "worse")
    assert "time" in set(near.widenings_.part)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stratify": [0, 1] * 10}, "stratify"),
        ({"groups": np.arange(20) // 2}, "spans several dates"),
        ({"resampling": Blocks(11)}, "from 1 to 10"),
        ({"resampling": Blocks(2.5)}, "whole number"),
        ({"method": "t"}, "independent units"),
    ],
)
def test_designs_that_blocks_cannot_honour_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        mean_of(np.arange(20.0), **{"resampling": Blocks(2)} | options)


def test_a_weekday_spans_every_block():
    noise = np.random.default_rng(0).normal(size=364)
    comparison = compare(
        {"a": 0 * noise, "b": 1 + noise},
        scoring="mean_loss",
        resampling=Blocks(),
        by=np.arange(364) % 7,
    )
    assert set(comparison.results_.verdict) == {"worse"}
    assert "few_blocks" not in codes(comparison)
