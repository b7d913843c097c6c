"""Examples small enough to check by hand."""

import itertools
import random

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.helpers import codes, compare

SIX_CASES = (
    {"a": [0.55, 0.48, 0.39, 0.62, 0.44, 0.59], "b": [0.72, 0.31, 0.27, 0.68, 0.29, 0.66]},
    [1, 0, 0, 1, 0, 1],
)
BORROWERS = (
    {
        "a": np.array([90, 84, 74, 63, 52, 45, 35, 20, 95, 80, 70, 65, 60, 55, 50, 45,
                       40, 38, 35, 33, 30, 28, 25, 23, 20, 18, 15, 12, 10, 8, 5, 2]) / 100,
        "b": np.array([95, 90, 84, 78, 71, 65, 49, 40, 92, 80, 72, 68, 63, 59, 52, 46,
                       44, 41, 37, 34, 30, 27, 24, 22, 19, 16, 13, 11, 9, 6, 3, 1]) / 100,
    },
    [1] * 8 + [0] * 24,
)  # fmt: skip


def test_six_cases_with_given_resamples():
    generator = random.Random(47)
    resamples = [generator.choices(range(6), k=6) for _ in range(600)]
    comparison = compare(
        *SIX_CASES, scoring="brier_score", resampling=resamples, method="percentile"
    )
    row = comparison.results_.iloc[0]
    assert (row.baseline_score, row.challenger_score) == approx((3637 / 20000, 1099 / 12000))
    assert (row.difference, row.improvement) == approx((-677 / 7500, 677 / 7500))
    assert (row.ci_low, row.ci_high) == approx((-0.11727458333333333, -0.0579))
    assert row.std_error == approx(0.014973254612803431)


def test_six_cases_with_every_possible_resample():
    every = np.array(list(itertools.product(range(6), repeat=6)))
    comparison = compare(*SIX_CASES, scoring="brier_score", resampling=every, method="percentile")
    assert comparison.differences_.std() == approx(0.014271196061894637)
    assert comparison.results_[["ci_low", "ci_high"]].iloc[0].tolist() == approx(
        [-1411 / 12000, -1247 / 20000]
    )


def test_thirty_two_borrowers():
    comparison = compare(
        *BORROWERS,
        scoring="roc_auc",
        stratify=BORROWERS[1],
        n_resamples=400_000,
        method="percentile",
    )
    row = comparison.results_.iloc[0]
    assert (row.baseline_score, row.challenger_score) == approx((287 / 384, 41 / 48))
    assert (row.ci_low, row.ci_high) == approx((15 / 384, 73 / 384), abs=1.01 / 384)
    # Differences move in steps of 1/384, and 97.5% falls almost exactly on the step below 73.
    assert (comparison.differences_ < 72.5 / 384).mean() == approx(0.975, abs=0.001)
    assert row.std_error == approx(0.03846113736822003, rel=0.005)


def test_delong_matches_proc():
    row = compare(*BORROWERS, scoring="roc_auc", method="delong").results_.iloc[0]
    expected = [0.0345786422801849, 0.00201665680107365, 0.0389979398298769, 0.17454372683679]
    assert row[["std_error", "p_value", "ci_low", "ci_high"]].tolist() == approx(
        expected, rel=1e-10
    )


def test_paired_standard_error():
    losses = {"a": [0.12, 0.2, 0.08, 0.3, 0.16, 0.24], "b": [0.15, 0.18, 0.1, 0.22, 0.14, 0.2]}
    row = compare(losses, scoring="mean_loss", method="t").results_.iloc[0]
    assert (row.difference, row.std_error) == approx((-11 / 600, 0.01641476300299351))


@pytest.mark.parametrize(
    ("losses", "exposure", "resamples", "estimate", "replicates", "std_error"),
    [
        (
            [-0.02, 0.0, 0.04, 0.06],
            None,
            [[0, 1, 2, 3], [0, 0, 1, 2], [1, 1, 2, 3], [0, 2, 3, 3], [0, 1, 1, 3], [1, 2, 2, 3]],
            0.02,
            [0.02, 0.0, 0.025, 0.035, 0.01, 0.035],
            0.013934369977385654,
        ),
        (
            [4, 6, 8, 10],
            None,
            [[0, 0, 1, 2], [0, 1, 2, 3], [1, 2, 3, 3], [0, 2, 2, 3]],
            7,
            [5.5, 7, 8.5, 7.5],
            1.25,
        ),
        (
            [10, 24, 25],
            [2, 3, 5],
            [[0, 0, 1], [0, 1, 2], [1, 2, 2], [0, 2, 2]],
            5.9,
            [44 / 7, 5.9, 74 / 13, 5],
            0.539010989010989,
        ),
        ([6, 20, 18], [2, 4, 3], [[0, 1, 1]], 44 / 9, [4.6], np.nan),
        ([3, 5, 7], None, [[0], [1], [2], [1]], 5, [3, 5, 7, 5], 1.632993161855452),
    ],
)
def test_one_mean_loss(losses, exposure, resamples, estimate, replicates, std_error):
    comparison = compare(
        {"m": losses}, scoring="mean_loss", exposure=exposure, resampling=resamples
    )
    assert comparison.results_.empty
    assert comparison.scores_.score.item() == approx(estimate)
    assert comparison.replicates_[:, 0] == approx(replicates)
    assert comparison.scores_.std_error.item() == approx(std_error, nan_ok=True)


def test_few_given_resamples_have_a_standard_error_and_no_verdict():
    comparison = compare(
        {"a": [9, 12, 8, 11], "b": [7, 13, 5, 11]},
        scoring="mean_loss",
        resampling=[[0, 0, 1, 3], [0, 1, 2, 3], [1, 1, 2, 3], [0, 2, 2, 3]],
    )
    row = comparison.results_.iloc[0]
    assert comparison.differences_[:, 0] == approx([-0.75, -1, -0.25, -2])
    assert (row.difference, row.improvement, row.std_error) == approx((-1, 1, 0.7359800721939872))
    assert row.verdict == "none"
    assert "few_resamples" in codes(comparison)


def test_two_transitions_share_one_draw():
    a = pd.DataFrame({"first": [-0.02, 0.04, 0.0, 0.02], "second": [0.03, 0.01, 0.05, -0.01]})
    comparison = compare(
        {"a": a, "b": 0 * a[["second", "first"]]},
        scoring="mean_loss",
        aggregate={"both": {"first": 0.5, "second": 0.5}},
        resampling=[[0, 0, 2, 3]],
    )
    assert comparison.results_.metric.tolist() == ["first", "second", "both"]
    assert comparison.results_.improvement.tolist() == approx([0.01, 0.02, 0.015])
    assert comparison.differences_[0] == approx([0.005, -0.025, -0.01])
