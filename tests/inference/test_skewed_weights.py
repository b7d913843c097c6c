"""Rare events under skewed weights, where the heaviest rows seldom hold one."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from sklearn_pairboot import net_benefit
from tests.helpers import compare

ENDS = ["ci_low", "ci_high"]
N_ROWS = 1000
WEIGHT = np.exp(1.5 * stats.norm.ppf((np.arange(N_ROWS) + 0.5) / N_ROWS))
RISK = {"m": np.full(N_ROWS, 0.01)}
# As many as expected, but none in the heaviest fifth: one sample in ten is like that.
LIGHT = np.isin(np.arange(N_ROWS), np.arange(40, 800, 80))


@pytest.mark.parametrize(
    ("scoring", "truth"),
    [
        ("observed_expected", 1),
        ("calibration_intercept", 0),
        ("brier_score", 0.01 * 0.99),
        (net_benefit(0.002), 0.01 - 0.99 * 0.002 / 0.998),
    ],
)
def test_light_events_do_not_rule_out_the_truth(scoring, truth):
    comparison = compare(RISK, LIGHT, scoring=scoring, sample_weight=WEIGHT)
    low, high = comparison.scores_[ENDS].iloc[0]
    assert low < truth < high
    assert comparison.backtest().status[0] == "consistent with target"


def test_precision_allows_for_a_heavy_hit():
    flags = {"m": np.arange(N_ROWS) > 0}
    assert (
        compare(flags, LIGHT, scoring="precision", sample_weight=WEIGHT).scores_.ci_high[0] > 0.01
    )


def test_recall_counts_no_more_trials_than_its_weights_allow():
    y = np.arange(N_ROWS) % 50 == 25
    flags = y & ~np.isin(np.arange(N_ROWS), [225, 425])
    found = compare({"m": flags}, y, scoring="recall", sample_weight=WEIGHT).scores_.iloc[0]
    kish = WEIGHT[y].sum() ** 2 / (WEIGHT[y] @ WEIGHT[y])
    low = stats.beta.ppf(0.025, found.score * kish, (1 - found.score) * kish + 1)
    assert found.ci_low <= low


@pytest.mark.parametrize("kind", ["lift", "calibration"])
def test_bands_allow_for_heavy_events(kind):
    pytest.importorskip("matplotlib").use("agg")
    comparison = compare(RISK, LIGHT, scoring="brier_score", sample_weight=WEIGHT)
    display = comparison.plot(kind)
    pytest.importorskip("matplotlib.pyplot").close(display.figure_)
    assert display.table.ci_high[0] > 0.01


def test_sampling_weights_leave_the_events_their_count():
    y = np.arange(N_ROWS) < 8
    risk = {"m": np.full(N_ROWS, 8 / (8 + 992 * 20))}
    found = compare(risk, y, scoring="observed_expected", sample_weight=np.where(y, 1, 20)).scores_
    assert found.ci_high[0] == approx(stats.gamma.ppf(0.975, 9) / 8, rel=0.1)


@pytest.mark.parametrize("design", ["sample_weight", "groups"])
def test_exact_limits_narrow_no_uneven_interval(design):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        y = np.isin(np.arange(200), rng.choice(200, 5, replace=False))
        given = (
            rng.lognormal(0, 1.5, 200) if design == "sample_weight" else rng.integers(8, size=200)
        )
        risk = {"m": rng.uniform(0.01, 0.2, 200) ** 2}
        found = compare(risk, y, scoring="observed_expected", **{design: given}).widenings_
        assert (found.query("part == 'exact limits'").factor >= 1).all()
