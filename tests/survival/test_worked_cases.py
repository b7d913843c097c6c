"""Cases small enough to work by hand, the support that is reported, and diagnostics."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from sklearn.base import BaseEstimator

from sklearn_pairboot.survival import (
    AUC,
    IPA,
    Brier,
    Concordance,
    Cox,
    IntegratedBrier,
    KaplanMeier,
    Landmark,
)
from tests.helpers import codes, compare
from tests.survival.cohorts import HORIZONS, censoring_weights, competing_cohort, outcome


def test_an_event_leaves_before_a_tied_censoring():
    # Each model is right about all subjects but one, so it scores that subject's weight over 3.
    risks = np.abs(np.array([[1], [0], [0]]) - np.eye(3))
    found = compare(risks, outcome([2, 2, 4], [1, 0, 1]), scoring=Brier(3))
    assert_allclose(3 * found.scores_.score, [1, 0, 2])


def test_a_competing_event_is_a_control():
    found = compare([0.6, 0.8, 0.3, 0.2], outcome([1, 2, 5, 6], [1, 2, 0, 0]), scoring=AUC(3))
    assert found.scores_.score.item() == approx(2 / 3)


def test_resamples_without_controls_are_counted_and_never_replaced():
    y = outcome([1, 2, 3, 9], [1, 1, 1, 0])
    found = compare([0.9, 0.5, 0.2, 0.3], y, scoring=[AUC(5), Brier(5)])
    lacking = np.array([3 not in rows or rows[0] == 3 for rows in found.iter_resamples()])
    assert_array_equal(np.isnan(found.replicates_[:, 0]), lacking)
    assert list(found.scores_.n_undefined) == [lacking.sum(), 0]
    assert list(found.undefined_.reason) == ["no cases or no controls"]
    assert {"undefined_replicates", "few_events"} <= codes(found)


def test_a_resample_that_ends_in_censoring_is_scored_with_the_weights_it_has():
    y = outcome([1, 2, 3, 9], [1, 1, 0, 0], age=7)
    scoring = {"km": Brier(5), "cox": Brier(5, censoring=Cox("age")), "auc": AUC(5), "ipa": IPA(5)}
    found = compare([0.5] * 4, y, scoring=scoring, resampling=[[0, 1, 2, 2], [0, 1, 1, 1]])
    assert_allclose(
        found.replicates_, [[0.125, 0.125, np.nan, np.nan], [0.25, 0.25, np.nan, np.nan]]
    )


@pytest.mark.parametrize("metric", [Brier, AUC, IPA, IntegratedBrier])
@pytest.mark.parametrize("censoring", [None, Cox("age")])
def test_a_segment_that_ends_in_censoring_before_the_horizon_has_no_score(censoring, metric):
    risks, y = competing_cohort()
    is_brief = ((y.time < 6) | ((y.time < 10) & (y.event == 0))).rename("brief")
    scoring = metric([8, 12], censoring=censoring)
    found = compare({"a": risks["a"][:, 1:]}, y, scoring=scoring, by=is_brief, n_resamples=100)
    last = found.scores_.groupby("segment").tail(1).set_index("segment")
    assert np.isnan(last.score["brief=True"])
    assert last.n_undefined["brief=True"] == 100
    assert np.isfinite(last.score["all"])
    assert found.undefined_.reason.str.contains("no censoring weights").any()


def test_the_last_time_is_a_usable_horizon_if_nobody_is_censored_then():
    y, risk = outcome([2, 2, 4], [1, 0, 1]), [0.9, 0.5, 0.7]
    assert compare(risk, y, scoring=Brier(4)).scores_.score.item() == approx((0.01 + 2 * 0.09) / 3)
    with pytest.raises(ValueError, match="Usable horizons are above 0 and up to 4"):
        compare(risk, y, scoring=Brier(4.5))


def test_a_thin_censoring_stratum_is_flagged():
    time = np.arange(1.0, 201)
    y = outcome(time, time % 2, centre=np.isin(time, [10, 11, 150, 160]))
    for strata in (None, "centre"):
        found = compare(np.cos(time) ** 2, y, scoring=Brier(100, censoring=KaplanMeier(strata)))
        assert ("unstable_weights" in codes(found)) == bool(strata)
        assert np.isfinite(found.replicates_).all()


def test_competing_causes_in_a_structured_array_go_by_position():
    risks, y = competing_cohort()
    options = {"scoring": Brier(HORIZONS, target=1.0), "n_resamples": 100}
    named = y.rename(columns={"event": "status", "time": "ftime"})
    found = compare(risks, named[["status", "ftime"]].to_records(index=False), **options)
    assert_array_equal(found.replicates_, compare(risks, y, **options).replicates_)
    flag_first = y.assign(old=y.age > 60, days=y.time)[["old", "days", "event"]]
    for unclear in (named[["ftime", "status"]].astype(int), flag_first):
        with pytest.raises(ValueError, match="needs the columns"):
            compare(risks, unclear.to_records(index=False), **options)


def test_unused_columns_of_y_may_hold_anything():
    risks, y = competing_cohort()
    wide = y.assign(visits=[[1, 2]] * len(y), seen=pd.Timestamp("2020"), remark=None)
    options = {"scoring": Brier(HORIZONS), "n_resamples": 100}
    assert_array_equal(*(compare(risks, each, **options).replicates_ for each in (wide, y)))


class Curves(BaseEstimator):
    """X holds each subject's cumulative incidence at the landmark and at the horizon."""

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict_cumulative_incidence(self, X, times):
        return np.stack([1 - X, X], axis=1)


def test_risks_from_a_landmark_are_never_clipped():
    y = outcome([1, 3, 5, 6], [1, 1, 0, 0])
    X = np.array([[1, 1], [0.5, 0.9], [0.5, 0.4], [0.5, 0.45]])
    scoring, model = Brier(4, landmark=Landmark(2)), Curves().fit(X, y)
    found = compare(X, y, model, scoring=scoring)
    assert found.scores_.score.item() == approx((0.2**2 + 0.2**2 + 0.1**2) / 3)
    assert "risks_out_of_range" in codes(found)
    with pytest.raises(ValueError, match=r"no chance of being free of events.*row 3"):
        compare(X[::-1], y, model, scoring=scoring)


@pytest.mark.parametrize("age", [15.5, 30.001, 1e4], ids=["typical", "just extreme", "far out"])
def test_cox_gives_weights_of_one_where_nobody_is_censored(age):
    rng = np.random.default_rng(0)
    time, risk = np.arange(1.0, 31), rng.random(30)
    y = outcome(time, time != 5, age=np.where(time == 5, age, rng.permutation(time)))
    found = compare(risk, y, scoring=Brier(12, censoring=Cox("age")), n_resamples=200)
    errors = ((time <= 12) - risk) ** 2
    plain = {
        b: errors[rows].mean() for b, rows in enumerate(found.iter_resamples()) if 4 not in rows
    }
    assert len(plain) > 50
    assert_allclose(found.replicates_[list(plain), 0], list(plain.values()), atol=1e-12)
    assert np.isfinite(found.replicates_).all()


def test_cox_reaches_its_limit_where_a_covariate_separates_the_censored():
    time, flagged = np.arange(1.0, 9), np.array([0, 1, 0, 1, 0, 1, 0, 0])
    y = outcome(time, time != 2, flagged=flagged)
    found = compare(np.full(8, 0.5), y, scoring=Brier(5, censoring=Cox("flagged")))
    # All of the hazard, a third, falls on the two flagged subjects who remain.
    assert found.scores_.score.item() == approx(0.25 * (5 + 2 * np.exp(1 / 3)) / 8, abs=1e-8)


def test_support_is_counted_for_each_horizon():
    risks, y = competing_cohort()
    found = compare(risks, y, scoring=Brier(HORIZONS), n_resamples=100)
    assert list(found.support_.iloc[0][["censored", "events", "competing_events"]]) == list(
        np.bincount(y.event)
    )
    time, ones = y.time.to_numpy(), np.ones(len(y))
    for row, horizon in zip(found.metric_support_.itertuples(), HORIZONS, strict=True):
        censored, cases, competing = np.bincount(y.event[time <= horizon])
        assert (row.curve, row.horizon, row.censoring) == ("brier[1]", horizon, "Kaplan-Meier")
        assert (row.cases, row.competing_events, row.censored) == (cases, competing, censored)
        assert (row.at_risk, row.competing_share) == ((time > horizon).sum(), competing / len(y))
        weights = censoring_weights(time, y.event.to_numpy() > 0, horizon, ones, ones)
        assert row.largest_weight == approx(weights.max())


def test_the_report_says_that_concordance_is_cause_specific():
    risks, y = competing_cohort()
    found = compare(risks["a"][:, 0], y, scoring=Concordance(None), n_resamples=100)
    assert "Cause-specific" in found.summary(full=True)
    assert json.loads(found.to_json(), parse_constant=pytest.fail)


def test_a_segment_with_nobody_at_the_landmark_leaves_the_others_alone():
    risks, y = competing_cohort()
    options = {"landmark": Landmark(2)}
    scoring = [Brier(HORIZONS, censoring=Cox("age"), **options), AUC(HORIZONS, **options)]
    scoring.append(Concordance(HORIZONS, **options))
    found = compare(risks, y, scoring=scoring, by=(y.time > 2).rename("late"), n_resamples=100)
    scores = {segment: part.score.to_numpy() for segment, part in found.scores_.groupby("segment")}
    assert np.isnan(scores["late=False"]).all()
    assert_allclose(scores["late=True"], scores["all"], equal_nan=False)
    assert found.metric_support_.query("segment == 'late=False'").cases.eq(0).all()


def test_thin_follow_up_is_flagged_at_its_own_horizon_only():
    time = np.arange(1.0, 201)
    y, risk = outcome(time, time % 4 == 0), np.outer(np.cos(time) ** 2, [0.5, 1])
    found = compare({"m": risk}, y, scoring=Brier([100, 197]), n_resamples=100).diagnostics_
    flagged = found[found.code.str.endswith("weights")]
    assert set(flagged.code) == {"extreme_weights", "unstable_weights"}
    assert set(flagged.metric) == {"brier[1]@197"}


def test_subjects_who_could_not_be_followed_to_the_horizon_are_flagged():
    entry = np.linspace(0, 9, 200)
    y = outcome(10 - entry, np.arange(200) % 5 == 0, entry=entry)
    assert "unbalanced_weights" in codes(
        compare(entry / 10, y, scoring=Brier(5, censoring=Cox("entry")), n_resamples=100)
    )


@pytest.mark.parametrize("metric", [Brier, AUC])
def test_survival_at_a_single_horizon_is_flagged_and_not_flipped(metric):
    risks, y = competing_cohort()
    risk = risks["b"][:, 1]
    assert "reversed_scores" in codes(compare(1 - risk, y, scoring=metric(8)))
    assert "reversed_scores" not in codes(compare(risk, y, scoring=metric(8)))
