"""The answer claims what the numbers support, and no more."""

import json
import re

import numpy as np
import pytest
from scipy.special import expit, logit

from sklearn_pairboot import ScorerPair, at_threshold
from sklearn_pairboot._report import wording
from tests.helpers import binary_cohort, compare


def answer(comparison):
    return " ".join(json.loads(comparison.to_json())["answer"])


def shifted(gain, *, unit=1.0, **options):
    """Losses whose mean gain is exactly `gain`, with a t interval of plus or minus 0.19942."""
    old = np.full(100, 5.0)
    losses = {"old": unit * old, "new": unit * (old - gain + np.resize([1, -1], 100))}
    return compare(losses, scoring="mean_loss", method="t", n_resamples=200, **options)


def test_the_first_sentence_gives_the_model_direction_size_and_certainty():
    text = " ".join(shifted(0.25).summary().split("Answer\n------\n")[1].split())
    assert text.startswith(
        "- 'new' is better than 'old' on mean_loss (lower is better): 4.75 against 5.00, a "
        "difference of -0.25 (95% interval -0.45 to -0.05; p = 0.015). Relative to the size of the "
        "baseline's score, that is -5.0% (95% interval"
    )
    assert answer(shifted(-0.25)).startswith("'new' is worse than 'old'")


def test_an_interval_across_zero_is_not_equivalence():
    comparison = shifted(0.05)
    assert answer(comparison).startswith("These data do not resolve whether 'new' is better or")
    assert not re.search("equivalen|no difference", comparison.summary())


def test_a_significant_gain_without_a_margin_is_not_called_large_enough():
    assert "No margin was set for mean_loss" in " ".join(shifted(0.25).summary().split())


@pytest.mark.parametrize(
    ("gain", "margin", "claim"),
    [
        (0.5, 0.1, "a gain larger than the margin of 0.1"),
        (0.25, 0.1, "(non-inferior), but a gain beyond it is not shown"),
        (0.25, 0.5, "at that margin, the two are equivalent"),
        (0.0, 0.1, "A loss larger than the margin of 0.1 is not ruled out"),
        (-0.25, 0.1, "A loss larger than the margin of 0.1 is not ruled out"),
        (-0.5, 0.1, "shows a loss larger than the margin of 0.1"),
    ],
)
def test_the_margin_is_read_from_the_whole_interval(gain, margin, claim):
    assert claim in answer(shifted(gain, margin=margin))


def test_rounding_never_puts_an_end_on_zero_or_the_margin():
    assert "-0.40 to -0.001;" in answer(shifted(0.2))
    assert "-0.50 to -0.101;" in answer(shifted(0.3, margin=0.1))


@pytest.mark.parametrize(
    ("unit", "shown"), [(1e-20, "-2.5e-21"), (1e20, "-2.5e+19"), (1e6, "-250,000")]
)
def test_extreme_magnitudes_keep_their_digits(unit, shown):
    assert f"a difference of {shown} (" in answer(shifted(0.25, unit=unit))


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
    assert answer(comparison).count("does not survive adjustment") == 1
    assert re.search(r"\n  a .* better\*\n", comparison.summary())


def test_a_winner_that_is_worse_in_a_segment_is_called_out():
    gain = np.repeat([0.1, -0.2], [90, 10]) + np.resize([0.01, -0.01], 100)
    by = np.repeat(["large", "small"], [90, 10])
    comparison = compare({"old": np.ones(100), "new": 1 - gain}, scoring="mean_loss", by=by)
    assert "'new' is better overall on mean_loss, but worse in by=small" in answer(comparison)


def test_a_winner_that_is_worse_calibrated_is_called_out():
    predictions, y = binary_cohort(3000)
    predictions["new"] = expit(logit(predictions["new"]) + 2 * (np.arange(3000) % 2))
    scoring = ["roc_auc", "observed_expected", "log_loss"]
    predictions["old"] = expit(logit(0.3) + 0.01 * np.sin(np.arange(3000)))
    text = answer(compare(predictions, y, scoring=scoring, by=np.arange(3000) % 2, n_resamples=200))
    assert "'new' is below target" in text
    assert "In by=1, on observed_expected: 'new' wins overall but is worse calibrated" in text


def test_metrics_that_disagree_are_called_out():
    predictions, y = binary_cohort(1000)
    predictions["new"] /= 10
    comparison = compare(predictions, y, scoring=["roc_auc", "log_loss"], n_resamples=200)
    assert "The metrics disagree on 'new'" in answer(comparison)


def test_without_a_verdict_no_model_is_called_better():
    predictions, y = binary_cohort()
    few = [np.random.default_rng(seed).integers(400, size=400) for seed in range(5)]
    same = {"old": predictions["old"], "new": predictions["old"]}
    for comparison in (
        compare(predictions, y, scoring="roc_auc", resampling=few),
        compare(same, y, scoring="roc_auc", margin=0.01, n_resamples=100),
    ):
        assert answer(comparison).startswith("There is no verdict on 'new' against 'old'")
        assert not re.search(r"better than|equivalent|\bnan\b", comparison.summary())


def test_two_different_scorers_have_no_winner():
    predictions, y = binary_cohort()
    pair = ScorerPair(at_threshold("recall", 0.5), at_threshold("precision", 0.5))
    text = answer(compare({"m": predictions["new"]}, y, scoring=pair, n_resamples=100))
    assert "95% interval" in text
    assert "measure different things, so neither wins" in text


def test_one_model_gets_its_own_score():
    comparison = compare({"m": np.resize([1.0, 3.0], 100)}, scoring="mean_loss", method="t")
    assert answer(comparison) == (
        "'m' scores 2.00 on mean_loss (lower is better): 95% interval 1.80 to 2.20."
    )


def test_twenty_models_get_one_statement_that_names_the_best():
    noise = np.resize([1, -1], 100)
    losses = {"old": np.full(100, 5.0)} | {f"m{i}": 5 + noise + (9.5 - i) / 10 for i in range(19)}
    comparison = compare(losses, scoring="mean_loss", method="t", n_resamples=100)
    text = json.loads(comparison.to_json())["answer"][0]
    assert re.match(
        r"Of 19 challengers .* 7 are better \('m18', .* 8 are worse .* 4 are unres", text
    )
    assert "The best estimate is that of 'm18'" in text
