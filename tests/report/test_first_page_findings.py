"""What a signer must not miss reaches the first page, and blames the model only for its own."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from sklearn_pairboot import Windows, net_benefit, read_json, tweedie_deviance
from sklearn_pairboot._report.wording import p_value
from tests.helpers import compare

N = 12_000
DAY = np.arange(N) * 365 // N
DATES = pd.Timestamp("2025") + pd.to_timedelta(DAY, "D")
QUARTER, IS_LATE = np.asarray(DATES.quarter) - 1, DAY >= 273
SIGNAL, CHANCE = np.random.default_rng(0).normal(size=N), np.random.default_rng(1).random(N)
RISK = expit(SIGNAL - 2)
Y, FADED = CHANCE < RISK, expit(np.where(IS_LATE, 0.2, 1) * SIGNAL - 2) > CHANCE


def fit(risks, y, scoring, **options):
    risks = risks if isinstance(risks, dict) else {"a": risks}
    return compare(risks, y, scoring=scoring, **{"n_resamples": 200} | options)


def quarterly(risks, y, scoring, **options):
    return fit(risks, y, scoring, dates=DATES, by=Windows("Q"), **options)


def answer(comparison):
    """The conclusion, which is the same in the summary, the JSON and a stored result."""
    text = comparison.to_json(plots=False)
    said = " ".join(json.loads(text)["answer"])
    for result in (comparison, read_json(text)):
        assert said in " ".join(result.summary().replace("Watch:", "").split())
    return said


def test_a_short_first_window_is_no_reference():
    kept = DAY >= 87
    found = fit(RISK[kept], FADED[kept], "gini", dates=DATES[kept], by=Windows("Q"))
    assert "Since window=2025Q2, 'a' has clearly got worse on Gini" in answer(found)
    assert "each segment less window=2025Q2" in found.to_markdown()


@pytest.mark.parametrize("scoring", ["gini", "roc_auc", "ks"])
def test_a_model_that_turns_constant_has_got_worse(scoring):
    said = answer(quarterly(np.where(IS_LATE, 0.08, RISK), Y, scoring))
    assert "clearly got worse" in said
    assert "in window=2025Q4" in said


def test_a_fall_from_a_later_peak_pays_for_all_pairs():
    y = expit(np.array([0.6, 1.2, 1, 0.6])[QUARTER] * SIGNAL - 2) > CHANCE
    found = quarterly(RISK, y, "gini")
    assert "Since window=2025Q2, 'a' has clearly got worse on Gini" in answer(found)
    row = json.loads(found.to_json(plots=False))["declines"][-1]
    alone = found.contrast("window", "2025Q2").iloc[-1]
    assert row["p_adjusted"] == pytest.approx(max(6 * alone.p_value, alone.p_adjusted))


def test_a_fall_that_adjustment_takes_away_is_named_as_such():
    noise = pd.Series(SIGNAL).groupby(QUARTER).transform(lambda own: own - own.mean())
    options = {"resampling": "units", "n_resamples": 2000}
    steps = np.array([0.03, 0, 0.03, 0.058])  # 2.25 standard errors from the second to the last
    said = answer(quarterly(20 + noise + steps[QUARTER], None, "mean_loss", **options))
    assert "20.000 in window=2025Q2 to 20.058 in window=2025Q4; among all pairs" in said
    assert "got worse" not in said
    assert "No decline" in answer(quarterly(20 + noise, None, "mean_loss", **options))


@pytest.mark.parametrize(("shift", "scoring"), [(-1, net_benefit([0.05])), (1, "brier_score")])
def test_a_change_in_the_rate_of_events_is_not_blamed_on_the_model(shift, scoring):
    risk = expit(SIGNAL - 2 + shift * IS_LATE)
    y = risk > CHANCE
    said = answer(quarterly(risk, y, scoring))
    assert "got worse" not in said
    assert f"events moved too ({y[QUARTER == 0].mean():.1%} to {y[IS_LATE].mean():.1%})" in said


def test_nor_is_inflation_but_a_broken_model_is():
    index = np.where(IS_LATE, 2.5, 1)
    said = answer(quarterly(RISK * index * 90, Y * index * 90, tweedie_deviance(1.5)))
    assert "got worse" not in said
    assert "the mean outcome moved too" in said
    same = np.tile(Y[:3000], 4)
    risk = np.where(IS_LATE, 0.5, np.tile(RISK[:3000], 4))
    assert "clearly got worse on Brier" in answer(quarterly(risk, same, "brier_score"))


@pytest.mark.parametrize("late", ["oot", "validation"])
def test_a_fall_between_samples_is_told_whatever_their_names(late):
    found = fit(RISK, FADED, "gini", by={"s": np.where(IS_LATE, late, "train")})
    assert f"'a' does clearly worse on Gini in s={late} than in s=train" in answer(found)
    assert "each segment less s=train" in found.to_markdown()


def test_the_backtest_reaches_the_conclusion():
    said = answer(fit({"old": RISK, "new": 0.6 * RISK}, Y, "brier_score"))
    ratio = Y.sum() / (0.6 * RISK).sum()
    assert f"risk is underpredicted for 'new' (observed/expected {ratio:.2f})" in said
    assert "backtest" not in answer(fit(0.6 * RISK, Y, "gini"))
    twisted = expit(SIGNAL - 2 + np.array([-0.4, 0.3, -0.4, 0.3])[QUARTER])
    assert "The backtest is off for 'a' in" in answer(fit(twisted, Y, "log_loss", by=QUARTER))


def test_a_segment_further_off_than_the_whole_is_watched():
    found = fit(RISK / np.where(IS_LATE, 2.2, 1.3), Y, "observed_expected", by={"z": IS_LATE})
    assert "underpredicted for 'a' in z=True" in answer(found)
    assert "| observed/expected | a | 2 | 0 | 0 | 0 |" in found.to_markdown()


def test_a_winner_below_treating_all_is_called_out():
    found = fit({"a": RISK / 8, "b": RISK / 4}, Y, net_benefit([0.02, 0.03]))
    assert "Treating all or none does at least as well" in answer(found)
    assert f"treat all {Y.mean() - (1 - Y.mean()) / 49:.3f}" in found.summary()
    assert "Treating all" not in answer(fit(RISK, Y, net_benefit([0.1, 0.2])))


def test_a_margin_for_a_run_of_thresholds():
    risks, scoring = {"a": RISK / 2, "b": RISK}, net_benefit([0.1, 0.2])
    for margin, sizes in [
        (0.01, [0.01, 0.01]),
        ({"net_benefit@0.2": 0.03, "net_benefit": 0.01}, [0.01, 0.03]),
    ]:
        metrics = fit(risks, Y, scoring, margin=margin).result_.metrics
        assert [metric.margin for metric in metrics.values()] == sizes


def test_a_percentage_of_zero_is_flagged():
    found = fit({"a": RISK / 20, "b": RISK}, Y, net_benefit([0.2]), margin="10%")
    assert "a margin of zero" in answer(found)
    assert "must lie above 0: the margin is a percentage" in repr(found.check())


def test_a_slight_gap_in_calibration_is_no_warning():
    better = 0.75 * RISK
    worse = np.random.default_rng(2).permutation(better)
    for scale, is_warned in [(1.005, False), (1.2, True)]:
        found = fit({"a": scale * worse, "b": better}, Y, ["gini", "observed_expected"])
        assert ("worse_calibrated" in set(found.diagnostics_.code)) == is_warned


def test_the_seed_is_blamed_only_for_verdicts_and_not_for_one_of_many_thresholds():
    risks = {"a": expit(0.7 * SIGNAL - 2), "b": RISK}
    found = fit(risks, Y, net_benefit(np.arange(1, 51) / 100), n_resamples=2000)
    rows = found.results_
    assert (np.minimum(rows.ci_low.abs(), rows.ci_high.abs()) < rows.mc_error).any()
    assert "monte_carlo_error" not in set(found.diagnostics_.code)

    def shifted(by):
        other = RISK[::-1] * RISK.sum() / (RISK.sum() + by)
        return fit({"a": RISK, "b": other}, Y, "observed_expected")

    first = shifted(0).results_.iloc[0]
    found = shifted(-first.ci_low * RISK.sum() ** 2 / Y.sum())
    assert abs(found.results_.ci_low[0]) < found.results_.mc_error[0]
    assert not any("verdict" in message for message in found.diagnostics_.message)


def test_the_backtest_refuses_a_slip_and_does_not_test_a_risk_of_zero():
    risk = np.where(DAY < 20, 0, RISK)
    found = fit(risk, Y & (risk > 0), "brier_score", by={"safe": risk == 0})
    assert list(found.backtest().p_jeffreys.isna()) == [False, False, True]
    with pytest.raises(ValueError, match=r"pass 0\.25 or '25%'"):
        found.backtest(margin=25)


def test_figures_for_pricing():
    claims, exposure = Y[:300] * 2, np.linspace(0.1, 1, 300)
    found = fit(RISK[:300] / exposure, claims, "observed_expected", exposure=exposure)
    text = " ".join(found.summary().split())
    assert f"total outcome {claims.sum()};" in text
    assert f"scores {claims.sum() / RISK[:300].sum():.2f} on" in text
    assert p_value(0.00998, 0.05) == p_value(0.0101, 0.05) == "0.010"


def test_a_contrast_needs_no_impossible_score():
    group = np.arange(80) // 8
    losses = np.random.default_rng(3).lognormal(0, 1.5, 10)[group]
    found = fit(losses, 0 * losses, "mean_squared_error", groups=group, by={"g": group >= 5})
    row, own = found.contrast("g", False).iloc[0], found.scores_.ci_high
    assert row.ci_low >= -own[1]
    assert row.ci_high <= own[2]
    assert row.ci_low == -own[1] or row.ci_high == own[2]
