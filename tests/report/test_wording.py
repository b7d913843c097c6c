"""The answer claims what the numbers support, and no more."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import make_scorer

from sklearn_pairboot import Blocks, ScorerPair, at_threshold, read_json
from sklearn_pairboot._report import wording
from tests.helpers import binary_cohort, compare

EXPONENT = re.compile(r"\de[-+]\d")


def answer(comparison):
    return " ".join(json.loads(comparison.to_json())["answer"])


def shifted(gain, *, unit=1.0, **options):
    """Losses whose mean gain is exactly `gain`, with a t interval of plus or minus 0.19942."""
    old = np.full(100, 5.0)
    losses = {"old": unit * old, "new": unit * (old - gain + np.resize([1, -1], 100))}
    return compare(losses, scoring="mean_loss", method="t", n_resamples=200, **options)


def flat(text):
    return " ".join(text.split())


def test_the_first_page_gives_the_model_direction_size_and_certainty():
    text = flat(shifted(0.25).summary())
    assert "Conclusion ---------- 'new' is better than 'old' on mean loss." in text
    assert "mean loss 5.00 4.75 better lower is better -0.25 (-0.45 to -0.05)" in text
    assert "-5.0% (" in shifted(0.25).summary(full=True)
    assert answer(shifted(-0.25)).startswith("'new' is worse than 'old'")


def test_an_interval_across_zero_is_not_equivalence():
    comparison = shifted(0.05)
    assert answer(comparison) == (
        "The difference of 'new' from 'old' is unresolved on mean loss. Unresolved does not mean "
        "equal."
    )
    assert not re.search("equivalen|no difference", comparison.summary(full=True))


def test_a_significant_gain_without_a_margin_is_not_called_large_enough():
    assert "No margin was set for mean loss" in flat(shifted(0.25).summary(full=True))


@pytest.mark.parametrize(
    ("gain", "margin", "claim", "cell"),
    [
        (0.5, 0.1, "better than 'old' by more than the margin", "better, beats margin"),
        (0.25, 0.1, "on mean loss; non-inferiority is shown", "better, non-inferior"),
        (0.25, 0.5, "equivalence within the margin is shown", "better, equivalent"),
        (0.0, 0.1, "a loss beyond the margin is not ruled out", "unresolved, loss may exceed"),
        (-0.25, 0.1, "a loss beyond the margin is not ruled out", "worse, loss may exceed"),
        (-0.5, 0.1, "worse than 'old' by more than the margin", "worse, loss exceeds margin"),
    ],
)
def test_the_margin_is_read_from_the_whole_interval(gain, margin, claim, cell):
    comparison = shifted(gain, margin=margin)
    assert claim in answer(comparison)
    assert ("more than the margin" in answer(comparison)) == (abs(gain) == 0.5)
    assert cell in comparison.summary()


def test_rounding_never_puts_an_end_on_zero_or_the_margin():
    assert "-0.40 to -0.001)" in shifted(0.2).summary()
    assert "-0.50 to -0.101)" in shifted(0.3, margin=0.1).summary()


@pytest.mark.parametrize(
    ("unit", "shown"),
    [(1e-20, f"-0.{'0' * 20}25"), (1e20, "-25" + ",000" * 6), (1e6, "-250,000")],
)
def test_extreme_magnitudes_keep_their_digits_without_an_exponent(unit, shown):
    text = shifted(0.25, unit=unit).to_markdown()
    assert f"better: {shown} (" in text
    assert not EXPONENT.search(text)


def test_rounding_error_reads_as_zero():
    assert wording.number(-1e-16, 3, "+", apart_from=[0]) == "0.000"
    assert wording.number(-0.0004, 3, "+") == "0.000"
    assert wording.number(-0.0004, 3, "+", apart_from=[0]) == "-0.0004"


def test_an_exponent_in_a_stored_message_is_written_out_but_not_one_in_a_name():
    losses = {"old": np.arange(50.0), "C=1 1e-05": np.arange(50.0) / 2}
    report = json.loads(compare(losses, scoring="mean_loss", n_resamples=100).to_json())
    message = "The ends for 'C=1 1e-05' would move by 2.5e-07."
    report["diagnostics"] = [{"code": "x", "segment": "all", "metric": None, "message": message}]
    assert "'C=1 1e-05' would move by 0.00000025." in read_json(json.dumps(report)).summary()


def test_metrics_are_named_in_words_but_a_users_own_names_stay():
    predictions, y = binary_cohort()
    scoring = ["roc_auc", "neg_log_loss", at_threshold("f1", 0.3), make_scorer(my_roc_auc)]
    text = compare(predictions, y, scoring=scoring, n_resamples=100).to_markdown()
    for name in ("AUC", "negated log loss", "F1 at 0.3", "my_roc_auc"):
        assert f"| {name} | old |" in text
    own = compare(predictions, y, scoring={"roc_auc": "gini", "ks": "ks"}, n_resamples=100)
    assert not re.search("AUC|KS", read_json(own.to_json()).summary(full=True))


def my_roc_auc(y, prediction):
    return np.mean(y == prediction)


@pytest.mark.parametrize(
    ("p", "alpha", "shown"),
    [
        (0.04996, 0.05, "0.04996"),
        (0.0502, 0.05, "0.0502"),
        (1e-9, 0.05, "< 0.001"),
        (5e-4, 1e-4, "0.00050"),
    ],
)
def test_a_p_value_shows_its_side_of_alpha(p, alpha, shown):
    assert wording.p_value(p, alpha) == shown


def test_a_verdict_that_adjustment_removes_is_marked():
    noise = np.resize([1, -1], 100)
    losses = {"old": np.full(100, 5.0), "a": 4.79 + noise, "b": 4.99 + noise}
    comparison = compare(losses, scoring="mean_loss", method="t", n_resamples=100)
    assert "'a' is better than 'old' on mean loss only before adjustment" in answer(comparison)
    assert comparison.summary().count("better*") == 1


def test_a_winner_that_is_worse_in_a_segment_is_called_out():
    gain = np.repeat([0.1, -0.2], [90, 10]) + np.resize([0.01, -0.01], 100)
    by = np.repeat(["large", "small"], [90, 10])
    comparison = compare({"old": np.ones(100), "new": 1 - gain}, scoring="mean_loss", by=by)
    assert "Watch: 'new' is worse in by=small on mean loss." in comparison.summary()


@pytest.mark.parametrize("metric", ["observed_expected", "calibration_intercept"])
@pytest.mark.parametrize(("shift", "said"), [(-1, "underpredicted"), (1, "overpredicted")])
def test_miscalibration_is_said_in_plain_words(metric, shift, said):
    predictions, y = binary_cohort(2000)
    predictions["new"] = expit(logit(predictions["new"]) + shift)
    comparison = compare(predictions, y, scoring=metric, n_resamples=100)
    size = f" (observed/expected {y.sum() / predictions['new'].sum():.2f})"
    size *= metric == "observed_expected"
    assert answer(comparison).startswith(f"Risk is {said} for 'new'{size}.")


def test_a_slope_below_one_means_predictions_that_vary_too_much():
    predictions, y = binary_cohort(2000)
    sharp = {"sharp": expit(2 * logit(predictions["new"]))}
    text = answer(compare(sharp, y, scoring="calibration_slope", n_resamples=100))
    assert "Predictions vary too much for 'sharp'." in text


def test_a_winner_that_is_worse_calibrated_is_called_out():
    predictions, y = binary_cohort(3000)
    predictions["new"] = expit(logit(predictions["new"]) + 2 * (np.arange(3000) % 2))
    scoring = ["roc_auc", "observed_expected", "log_loss"]
    predictions["old"] = expit(logit(0.3) + 0.01 * np.sin(np.arange(3000)))
    text = answer(compare(predictions, y, scoring=scoring, by=np.arange(3000) % 2, n_resamples=200))
    assert "Risk is overpredicted for 'new' (observed/expected 0.67)." in text
    assert "a winner that is worse calibrated" in text


def test_metrics_that_disagree_are_called_out():
    predictions, y = binary_cohort(1000)
    predictions["new"] /= 10
    comparison = compare(predictions, y, scoring=["roc_auc", "log_loss"], n_resamples=200)
    assert "'new' is better than 'old' on AUC; worse on log loss." in answer(comparison)


def unjudged(reason):
    predictions, y = binary_cohort()
    options = {"scoring": "roc_auc", "n_resamples": 100}
    if reason == "few resamples":
        draws = np.random.default_rng(0).integers(400, size=(5, 400))
        options = {"scoring": "roc_auc", "resampling": list(draws)}
    elif reason == "too few groups":
        options["groups"] = np.arange(400) % 4
    elif reason == "too few events":
        y = predictions["old"] >= np.sort(predictions["old"])[-4]
    elif reason == "reversed scores":
        predictions["new"] = 1 - predictions["new"]
    elif reason == "no spread":
        predictions["new"] = predictions["old"] / 2
    else:
        options["resampling"] = Blocks(150)
    return compare(predictions, y, **options)


@pytest.mark.parametrize(
    "reason",
    [
        "few resamples",
        "too few groups",
        "too few events",
        "reversed scores",
        "no spread",
        "few blocks",
    ],
)
def test_without_a_verdict_no_model_is_called_better_and_the_reason_is_given(reason):
    comparison = unjudged(reason)
    assert answer(comparison).startswith(f"There is no verdict on 'new' for AUC ({reason}).")
    assert f"no verdict ({reason})" in comparison.summary()
    assert f"no verdict ({reason})" in repr(comparison.check("better"))
    assert not re.search(r"better than|equivalent|\bnan\b", comparison.summary(full=True))


def test_two_different_scorers_have_no_winner():
    predictions, y = binary_cohort()
    pair = ScorerPair(at_threshold("recall", 0.5), at_threshold("precision", 0.5))
    comparison = compare({"m": predictions["new"]}, y, scoring=pair, n_resamples=1000)
    assert answer(comparison) == "No winner can be named on recall at 0.5 vs precision at 0.5."
    assert "no verdict (the scorers differ)" in comparison.to_markdown()


def test_one_model_gets_its_own_score():
    comparison = compare({"m": np.resize([1.0, 3.0], 100)}, scoring="mean_loss", method="t")
    assert answer(comparison) == "'m' scores 2.00 on mean loss (95% interval: 1.80 to 2.20)."


def test_the_period_of_blocks_is_named():
    dates = pd.date_range("2024-01-01", periods=400)
    options = {"scoring": "roc_auc", "dates": dates, "n_resamples": 100}
    comparison = compare(*binary_cohort(), resampling=Blocks(4, period="W"), **options)
    text = read_json(comparison.to_json(plots=False)).summary(full=True)
    assert "400 rows in 58 weeks" in text
    assert "blocks of 4 consecutive weeks" in text
