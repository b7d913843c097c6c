"""Censored inputs that could pass for something else."""

import numpy as np
import pandas as pd
import pytest

from sklearn_pairboot.survival import AUC, Brier, Concordance, Cox
from tests.helpers import compare

RNG = np.random.default_rng(0)
RATE = RNG.gamma(2, 0.005, 200)
TIME, LOST = RNG.exponential(1 / RATE), RNG.exponential(300, 200)
Y = pd.DataFrame({"time": np.minimum(TIME, LOST), "event": (TIME < LOST).astype(int)})
COMPETING = Y.assign(event=Y.event * RNG.integers(1, 3, 200))


def risk(horizon):
    return 1 - np.exp(-RATE * horizon)


def scores(X, y, scoring, **options):
    return compare(X, y, scoring=scoring, n_resamples=100, **options).scores_.score.tolist()


@pytest.mark.parametrize("ids", [np.arange(200)[::-1], [f"S-{i}" for i in range(200)]])
def test_an_id_of_any_name_is_not_left_out_in_silence(ids):
    table = pd.DataFrame({"patient": ids, "risk_30": risk(30), "risk_90": risk(90)})
    for given in (table, {1: table}):
        with pytest.raises(ValueError, match="holds ids"):
            scores({"m": given}, Y, Brier([30, 90]))


@pytest.mark.parametrize("name", ["risk_a_30", "risk_30", "p_new_2", "risk_old_30d"])
def test_a_lone_column_of_another_horizon_is_refused(name):
    with pytest.raises(ValueError, match="not the horizon 100"):
        scores(pd.DataFrame({name: risk(30)}), Y, Brier(100))


@pytest.mark.parametrize("name", ["risk_a_90", "p_3m", "risk_2", "pd_2023", "xgb_500", "risk_v12"])
def test_a_lone_column_may_name_its_horizon_or_its_model(name):
    assert scores({name: risk(90)}, Y, Brier(90)) == scores({"m": risk(90)}, Y, Brier(90))


def test_a_cause_or_a_unit_in_a_name_is_not_overlooked():
    for name in ("risk2_90", "F2_90"):
        table = pd.DataFrame({name: risk(90) / 2})
        assert scores({"m": table}, COMPETING, Brier(90, target=2))
        with pytest.raises(ValueError, match="none of which is for"):
            scores({"m": table}, COMPETING, Brier(90))
    mixed = pd.DataFrame({"p_3m": risk(90), "p_1y": risk(365), "p_5y": risk(1825)})
    with pytest.raises(ValueError, match="not the horizons"):
        scores({"m": mixed}, Y.assign(time=Y.time / 100), Brier(3))


def test_pos_label_does_not_name_a_cause():
    with pytest.raises(ValueError, match="target=2"):
        scores({"m": risk(90)}, COMPETING, AUC(90), pos_label=2)


@pytest.mark.parametrize("flag", ["CNSR", "right_censored", "event_free"])
def test_a_flag_of_censoring_is_not_the_event(flag):
    y = pd.DataFrame({flag: 1 - Y.event, "AVAL": Y.time}).to_records(index=False)
    with pytest.raises(ValueError, match="needs the columns 'event'"):
        scores({"m": risk(90)}, y, Brier(90))


@pytest.mark.parametrize("metric", [AUC([30, 90]), Concordance(None)])
def test_ordered_grades_rank_subjects(metric):
    grades = pd.qcut(RATE, 4, labels=["low", "fair", "high", "dire"])
    assert scores({"m": grades}, Y, metric) == scores({"m": grades.codes}, Y, metric)


def test_narrow_times_reach_their_cap():
    capped = Y.assign(time=np.minimum(Y.time, 94.7).round(1), event=Y.event * (Y.time < 94.7))
    narrow = capped.astype({"time": np.float32})
    assert scores({"m": risk(95)}, narrow, Brier(94.7)) == scores(
        {"m": risk(95)}, capped, Brier(94.7)
    )


def test_a_name_may_round_its_horizon():
    table = pd.DataFrame({"risk_183": risk(182.625), "risk_91": risk(91.3125)})
    metric = Brier([91.3125, 182.625])
    assert scores({"m": table}, Y, metric) == scores({"m": table.to_numpy()[:, ::-1]}, Y, metric)


def test_the_age_at_entry_may_be_a_covariate_of_censoring():
    y = Y.assign(time=Y.time + 100)
    found, expected = (
        scores({"m": RATE}, y.assign(**{name: 20 + 1000 * RATE}), AUC(190, censoring=Cox(name)))
        for name in ("age_at_entry", "years")
    )
    assert found == expected
