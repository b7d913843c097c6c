"""A small seeded slice of the coverage study."""

import numpy as np
import pytest

from benchmarks import scenarios
from tests.helpers import compare


@pytest.mark.parametrize(
    "name", ["AUC, 8 events and 24 others", "Brier, 8 unequal clusters", "mean of 35 skewed losses"]
)
def test_the_default_interval_covers(name, monkeypatch):
    monkeypatch.setattr(scenarios, "POPULATION", 500_000)
    held = []
    for seed in range(1000):
        data = scenarios.TUNING[name](np.random.default_rng(seed))
        options = {"scoring": data["scoring"], "n_resamples": 512, **data.get("fit", {})}
        comparison = compare(data["X"], data["y"], random_state=seed, **options)
        result, score = comparison.results_.iloc[0], comparison.scores_.iloc[1]
        first, second = data["truth"]
        held.append(
            [
                result.ci_low <= second - first <= result.ci_high,
                score.ci_low <= second <= score.ci_high,
            ]
        )
    # The study's goal, 93.5% to 97.5%, give or take the two standard errors of 1,000 data sets.
    assert np.mean(held, axis=0) == pytest.approx([0.955, 0.955], abs=0.034)
