"""Per-row scores are per-row losses with the other direction."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn.dummy import DummyRegressor

from sklearn_pairboot import as_scorer, read_json
from tests.helpers import compare

RNG = np.random.default_rng(0)
SCORES = {"old": RNG.beta(4, 4, 200), "new": RNG.beta(6, 4, 200)}


def test_the_higher_mean_wins_with_the_interval_of_a_loss():
    groups = np.arange(200) // 4
    score, loss = (compare(SCORES, scoring=s, groups=groups) for s in ("mean_score", "mean_loss"))
    assert_allclose(score.scores_.score, [values.mean() for values in SCORES.values()])
    assert (score.results_.verdict.item(), loss.results_.verdict.item()) == ("better", "worse")
    assert_allclose(score.results_[["ci_low", "ci_high"]], loss.results_[["ci_low", "ci_high"]])
    assert score.percentages_.empty


def test_reports_speak_of_a_score():
    found = compare(SCORES, scoring="mean_score")
    assert "mean score" in found.summary()
    assert "higher is better" in found.summary()
    assert read_json(found.to_json()).summary() == found.summary()


def test_a_pass_rate_has_exact_limits():
    found = compare({"a": np.arange(50) > 1}, scoring="mean_score").scores_
    assert_allclose(found[["ci_low", "ci_high"]].iloc[0], binomtest(48, 50).proportion_ci())


def test_each_column_is_a_metric():
    tables = {name: np.column_stack([values, values > 0.5]) for name, values in SCORES.items()}
    assert list(compare(tables, scoring="mean_score").results_.metric) == ["score_0", "score_1"]


def test_errors_speak_of_scores():
    with pytest.raises(ValueError, match="'mean_score' reads scores from X"):
        as_scorer("mean_score")
    with pytest.raises(ValueError, match="'mean_score' reads per-row scores from X"):
        compare(np.ones((9, 1)), np.arange(9), DummyRegressor(), scoring="mean_score", refit=True)
    with pytest.raises(ValueError, match="Every model needs each score once"):
        compare({"a": pd.DataFrame(SCORES), "b": SCORES["old"]}, scoring="mean_score")
