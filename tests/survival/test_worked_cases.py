"""Cases small enough to work by hand, the support that is reported, and diagnostics."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

from sklearn_pairboot.survival import AUC, Brier, Concordance, Cox, Landmark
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


@pytest.mark.parametrize("censoring", [None, Cox("age")])
def test_a_resample_that_ends_in_censoring_before_the_horizon_has_no_weights(censoring):
    y = outcome([1, 2, 3, 9], [1, 1, 0, 0], age=[1, 4, 2, 3])
    resamples = [[0, 1, 2, 2], [0, 1, 1, 1]]
    found = compare([0.5] * 4, y, scoring=Brier(5, censoring=censoring), resampling=resamples)
    assert_allclose(found.replicates_[:, 0], [np.nan, 0.25])
    assert "no censoring weights" in found.undefined_.reason.item()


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
    assert "Cause-specific" in found.summary()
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


def test_events_coded_one_and_two_are_flagged_once():
    risks, y = competing_cohort()
    found = compare(risks, y.assign(event=(y.event > 0) + 1), scoring=Brier(HORIZONS))
    assert list(found.diagnostics_.code).count("no_censoring") == 1
