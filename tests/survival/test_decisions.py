"""Observed over expected, and net benefit, at a horizon."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.stats import beta
from sklearn.base import clone

from sklearn_pairboot import as_scorer, read_json
from sklearn_pairboot.survival import (
    Brier,
    Cox,
    KaplanMeier,
    Landmark,
    NetBenefit,
    ObservedExpected,
    Paths,
    State,
)
from tests.helpers import codes, compare
from tests.survival.cohorts import (
    CLINICAL,
    HORIZONS,
    Exponential,
    censoring_weights,
    competing_cohort,
    outcome,
    path_status,
    relapsing_stays,
    simulated,
)
from tests.survival.test_designs import CHECKED, DESIGNS

RISKS, Y = competing_cohort()
AT_8 = {model: risks[:, 1] for model, risks in RISKS.items()}


@pytest.mark.parametrize("weights", ["plain", "weighted"])
@pytest.mark.parametrize("cause", [1, 2])
@pytest.mark.parametrize("name", ["observed_expected", "net_benefit"])
def test_scores_match_r(name, cause, weights):
    risks, scoring = competing_cohort(cause)[0], ObservedExpected(HORIZONS, target=cause)
    if name == "net_benefit":
        risks = {model: own[:, 1] for model, own in risks.items()}
        scoring = NetBenefit(8, CLINICAL["thresholds"], target=cause)
    design = {"sample_weight": Y.weight} if weights == "weighted" else {}
    found = compare(risks, Y, scoring=scoring, resampling=CLINICAL["resamples"], **design)
    stored = [sample[str(cause)][name] for sample in CLINICAL["values"][weights]]
    expected = [np.column_stack([own["a"], own["b"]]).ravel() for own in stored]
    assert_allclose(np.vstack([found.scores_.score, found.replicates_]), expected, atol=1e-9)


def test_the_observed_risk_under_cox_censoring_matches_r():
    scoring = ObservedExpected(HORIZONS, censoring=Cox(["centre", "age"]))
    found = compare({"b": RISKS["b"]}, Y, scoring=scoring, n_resamples=100)
    assert_allclose(found.scores_.score * RISKS["b"].mean(axis=0), CLINICAL["cox_risk"], atol=1e-5)


def by_definition(time, has_event, is_case, risk, horizon, threshold, mass, stratum=None):
    def weights(kept):
        strata = np.zeros(kept.sum()) if stratum is None else stratum[kept]
        found = censoring_weights(time[kept], has_event[kept], horizon, mass[kept], strata)
        return found * mass[kept] / mass.sum()

    everyone, is_treated = np.ones(time.size, bool), risk >= threshold
    if stratum is None:
        cases = weights(is_treated) @ is_case[is_treated]
        controls = np.average(is_treated, weights=mass) - cases
    else:
        cases, controls = (weights(everyone) @ (is_treated & own) for own in (is_case, ~is_case))
    ratio = weights(everyone) @ is_case / np.average(risk, weights=mass)
    return [ratio, cases - controls * threshold / (1 - threshold)]


@pytest.mark.parametrize("strata", [None, "centre"])
@pytest.mark.parametrize("design", DESIGNS)
def test_replicates_follow_the_definitions_in_every_segment(design, strata):
    model, is_old = KaplanMeier(strata), (Y.age > 60).rename("old")
    scoring = [ObservedExpected(8, censoring=model), NetBenefit(8, [0.3, 0.2], censoring=model)]
    found = compare(AT_8, Y, scoring=scoring, n_resamples=100, by=is_old, **DESIGNS[design])
    mass = np.asarray(DESIGNS[design].get("sample_weight", np.ones(len(Y))))
    resamples = list(found.iter_resamples())
    values = np.vstack([found.scores_.score, found.replicates_[CHECKED]])

    def expected(rows):
        time, event, centre = (Y[name].to_numpy()[rows] for name in ("time", "event", "centre"))
        facts, rest = (time, event > 0, (event == 1) & (time <= 8)), (mass[rows], None)
        rest = (mass[rows], centre) if strata else rest
        high, low = (
            np.transpose([by_definition(*facts, r[rows], 8, t, *rest) for r in AT_8.values()])
            for t in (0.3, 0.2)
        )
        return [*high.ravel(), *low[1]]

    for segment, member in {"all": is_old | True, "old=True": is_old, "old=False": ~is_old}.items():
        kept = member.to_numpy() & (mass > 0)
        samples = [np.arange(len(Y)), *(resamples[b] for b in CHECKED)]
        wanted = [expected(rows[kept[rows]]) for rows in samples]
        assert_allclose(values[:, found.scores_.segment == segment], wanted, atol=1e-12)


def test_a_state_from_a_landmark_follows_the_definitions():
    stays, target, landmark = relapsing_stays(), State("ill"), Landmark(2, "well")
    paths, risk = Paths(stays), np.random.default_rng(0).random(200)
    by_id = {key: own[["from", "to", "stop"]].to_numpy() for key, own in stays.groupby("id")}
    status = [path_status(by_id[key], target, landmark, 9) for key in paths.ids]
    kept = [own is not None for own in status]
    facts = map(np.array, zip(*filter(None, status), strict=True))
    options = {"target": target, "landmark": landmark}
    scoring = [ObservedExpected(9, **options), NetBenefit(9, 0.3, **options)]
    found = compare(np.where(kept, risk, np.nan), paths, scoring=scoring, n_resamples=100)
    expected = by_definition(*facts, risk[kept], 9, 0.3, np.ones(sum(kept)))
    assert_allclose(found.scores_.score, expected)


@pytest.mark.parametrize("censoring", [None, KaplanMeier("is_high"), Cox("is_high")])
def test_segments_with_unlike_censoring_each_get_their_true_values(censoring):
    X, y, is_case, risk = simulated(20_000, censoring=lambda X: np.where(X.a > 0, 1.5, 0.1))
    y["is_high"] = X.a > 0
    scoring = [ObservedExpected(1, censoring=censoring), NetBenefit(1, 0.2, censoring=censoring)]
    found = compare(risk, y, scoring=scoring, by=y.is_high, n_resamples=100).scores_
    gain = (risk >= 0.2) * np.where(is_case, 1, -0.25)
    for segment, own in {
        "is_high=True": X.a > 0,
        "is_high=False": X.a <= 0,
        "all": X.a < 9,
    }.items():
        rows = found[found.segment == segment]
        truth = [is_case[own].mean() / risk[own].mean(), gain[own].mean()]
        is_near = abs(rows.score - truth) < 2.5 * rows.std_error
        # Only the whole cohort, with one curve for both halves, is misled.
        assert list(is_near) == [censoring is not None or segment != "all"] * 2


@pytest.mark.parametrize("n_events", [0, 2])
def test_few_events_without_censoring_get_the_exact_binomial_limits(n_events):
    is_case = np.arange(200) < n_events
    y = outcome(np.append(np.where(is_case, 1, 9), 7), np.append(is_case, True))
    [row] = compare(np.full(201, 0.1), y, scoring=ObservedExpected(5)).calibration_.itertuples()
    low = beta.ppf(0.025, n_events, 202 - n_events) if n_events else 0
    high = beta.ppf(0.975, n_events + 1, 201 - n_events)
    assert (row.ci_low, row.ci_high) == approx((low / 0.1, high / 0.1))
    assert row.status == "below target"


def test_censoring_widens_the_limit_of_a_segment_without_events():
    time = np.concatenate([np.full(100, 9), np.full(75, 1), np.full(25, 9), np.arange(1, 10)])
    site = np.repeat(["followed", "lost", "other"], [100, 100, 9])
    y = outcome(time, site == "other")
    found = compare(np.full(209, 0.05), y, scoring=ObservedExpected(5), by={"site": site})
    high = found.calibration_.set_index("segment").ci_high
    expected = [(1 - 0.025 ** (1 / n)) / 0.05 for n in (100, 25)]
    assert list(high[["site=followed", "site=lost"]]) == approx(expected)


@pytest.mark.parametrize("order", [1, -1])
def test_an_array_for_several_horizons_serves_a_metric_at_one_of_them(order):
    scoring = [Brier(HORIZONS), NetBenefit(8, 0.2), ObservedExpected([4, 12])][::order]
    named = {model: pd.DataFrame(risks, columns=HORIZONS) for model, risks in RISKS.items()}
    found, expected = (compare(r, Y, scoring=scoring, n_resamples=100) for r in (RISKS, named))
    assert found.scores_.equals(expected.scores_)
    with pytest.raises(ValueError, match="horizons"):
        compare(RISKS, Y, scoring=[Brier(HORIZONS), NetBenefit(9, 0.2)][::order])


def test_a_risk_at_the_threshold_is_treated_and_treating_nobody_is_not_certain():
    risk = np.where(AT_8["b"] > 0.2, 0.15, 0.01)
    reached, missed = compare(risk, Y, scoring=NetBenefit(8, [0.15, 0.2])).scores_.itertuples()
    assert reached.metric == "net_benefit[1]@8 (risk>=0.15)"
    assert reached.score > 0 == missed.score
    assert missed.ci_low < 0 < missed.ci_high


@pytest.mark.parametrize("thresholds", [[], [5, 10], 1, -0.1, [0.1, 0.1], np.nan])
def test_bad_thresholds_are_refused(thresholds):
    with pytest.raises(ValueError, match="threshold"):
        compare(AT_8, Y, scoring=NetBenefit(8, thresholds))


def test_the_treated_must_be_followed_to_the_horizon():
    def fit(n_treated):
        is_treated = np.arange(200) < n_treated
        y = outcome(np.where(is_treated, 2, 1 + np.arange(200) % 9), ~is_treated)
        return compare(0.1 + 0.5 * is_treated, y, scoring=NetBenefit(5, 0.5), n_resamples=100)

    notices = fit(3).diagnostics_.set_index("code").message
    assert "up to 3 case(s)" in notices["short_follow_up"]
    with pytest.raises(ValueError, match="at or above the threshold ends in censoring"):
        fit(40)
    assert "short_follow_up" not in codes(compare(AT_8, Y, scoring=NetBenefit(8, 0.2)))


def test_they_appear_in_the_report_and_survive_json():
    risks = {"right": AT_8["b"], "low": AT_8["b"] / 3}
    scoring = [clone(ObservedExpected(8)), clone(NetBenefit(8, [0.2, 0.3])), Brier(8)]
    found = pickle.loads(pickle.dumps(compare(risks, Y, scoring=scoring)))
    text = " ".join(found.summary().split())
    assert "risk is underpredicted" in text
    assert "net benefit at 8 (risk>=0.3)" in text
    stored = read_json(found.to_json())
    assert stored.summary() == found.summary()
    assert json.loads(stored.to_json()) == json.loads(found.to_json())
    pd.testing.assert_frame_equal(stored.calibration_, found.calibration_)


@pytest.mark.parametrize("refit", ["cv", "out-of-bag"])
def test_a_refit_finds_the_values_of_the_true_model(refit):
    X, y, is_case, risk = simulated(1500)
    models = {"one": Exponential(["a"]), "both": Exponential(["a", "b"])}
    scoring = [ObservedExpected(1), NetBenefit(1, [0.2, 0.4])]
    n_resamples = {"cv": 10, "out-of-bag": 100}[refit]
    found = compare(X, y, estimators=models, scoring=scoring, refit=refit, n_resamples=n_resamples)
    own = found.scores_[found.scores_.model == "both"]
    gains = [np.mean((risk >= t) * np.where(is_case, 1, -t / (1 - t))) for t in (0.2, 0.4)]
    assert_allclose(own.score, [1, *gains], atol=0.03)
    assert (own.ci_low < [1, *gains]).all()
    assert (own.ci_high > [1, *gains]).all()


def test_a_refit_that_treats_nobody_is_not_certain():
    X, y, *_ = simulated(200)
    models = {"m": Exponential(["b"])}
    found = compare(X, y, models, scoring=NetBenefit(0.1, 0.9), refit=True, n_resamples=10)
    [row] = found.scores_.itertuples()
    assert row.ci_low < row.score == 0 < row.ci_high


def test_net_benefit_is_a_scorer_and_observed_over_expected_is_not():
    X, y, *_ = simulated(300)
    model = Exponential(["a"]).fit(X, y)
    found = compare(X, y, estimators={"m": model}, scoring=NetBenefit(1, 0.3), n_resamples=100)
    assert NetBenefit(1, 0.3)(model, X, y) == approx(found.scores_.score.item())
    with pytest.raises(ValueError, match="ideal at 1"):
        ObservedExpected(1)(model, X, y)
    with pytest.raises(ValueError, match="ideal at 1"):
        as_scorer(ObservedExpected(1))
