"""Models of several runs, in the questions and plots that go back to the rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_pairboot import Seeds, Windows, net_benefit, read_json
from sklearn_pairboot.survival import AUC
from tests.helpers import binary_cohort, compare

RISKS, Y = binary_cohort(1200)
ROWS = np.arange(Y.size)
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(ROWS // 14, "D")
TWICE = RISKS | {"new": Seeds([RISKS["new"]] * 2)}
VARIED = RISKS | {"new": Seeds([RISKS["new"] ** power for power in (0.7, 1, 1.5)])}
DESIGNS = {
    "rows": {},
    "dates": {"dates": DATES},
    "crossed": {"groups": {"a": ROWS // 20, "b": ROWS % 47}},
}


@pytest.mark.parametrize("design", DESIGNS)
def test_runs_that_agree_contrast_as_one_model_does(design):
    options = {"scoring": "brier_score", "by": {"half": ROWS % 2}, **DESIGNS[design]}
    one, two = (compare(X, Y, **options).contrast("half", 0) for X in (RISKS, TWICE))
    ends = ["difference", "ci_low", "ci_high"]
    assert_allclose(two[ends], one[ends], atol=1e-12)


def test_a_report_on_runs_by_window_has_contrasts_but_no_backtest():
    found = compare(VARIED, Y, scoring="brier_score", dates=DATES, by=Windows("M"))
    stored = read_json(found.to_json())
    assert stored.summary() == found.summary()
    assert len(stored.tables.contrasts)
    assert not len(stored.tables.backtest)
    with pytest.raises(ValueError, match="'new' is Seeds, but a backtest is of one model"):
        found.backtest()
    with pytest.raises(ValueError, match="Seeds"):
        found.plot("double_lift")


def test_the_decision_curve_of_runs_is_their_mean():
    def curve(X):
        table = compare(X, Y, scoring="brier_score").plot("decision").table
        return table[table.model == "new"].y.to_numpy()

    assert_allclose(curve(TWICE), curve(RISKS))
    scores = compare(VARIED, Y, scoring=net_benefit(0.3)).scores_.set_index("model").score
    treated = np.array(VARIED["new"].predictions) >= 0.3
    assert scores["new"] == pytest.approx(np.mean(treated * np.where(Y, 1, -0.3 / 0.7)))


def test_runs_have_a_roc_curve_at_a_horizon():
    time = np.random.default_rng(0).exponential(1 / RISKS["new"])
    y = pd.DataFrame({"time": time.clip(max=6), "event": time < 6})
    one, two = (compare(X, y, scoring=AUC(2)).plot("roc").table for X in (RISKS, TWICE))
    assert_allclose(two[["y", "ci_low"]], one[["y", "ci_low"]], atol=1e-9)
