"""Delayed entry."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from sklearn_pairboot import read_json
from sklearn_pairboot.survival import (
    AUC,
    IPA,
    Brier,
    Concordance,
    Cox,
    IntegratedBrier,
    KaplanMeier,
    Landmark,
    NetBenefit,
    ObservedExpected,
)
from tests.helpers import codes, compare
from tests.survival.cohorts import (
    CLINICAL,
    HORIZONS,
    Exponential,
    competing_cohort,
    outcome,
    simulated,
    wins,
)
from tests.survival.test_designs import CHECKED, DESIGNS

RISKS, ON_TIME = competing_cohort()
Y = ON_TIME.assign(entry=CLINICAL["entry"])
AT_8 = {model: risks[:, 1] for model, risks in RISKS.items()}


def values(risks, y, scoring, **options):
    found = compare(risks, y, scoring=scoring, **options)
    return np.vstack([found.scores_.score, found.replicates_])


@pytest.mark.parametrize("weights", ["plain", "weighted"])
@pytest.mark.parametrize("cause", [1, 2])
def test_product_limits_and_harrells_concordance_match_r(cause, weights):
    options = {"resampling": CLINICAL["resamples"]}
    options |= {"sample_weight": Y.weight} if weights == "weighted" else {}
    stored = [sample[str(cause)] for sample in CLINICAL["values"][weights]]
    certain = {"m": np.ones((len(Y), 3))}
    found = values(certain, Y, ObservedExpected(HORIZONS, target=cause), **options)
    assert_allclose(found, [own["delayed_risk"] for own in stored], atol=1e-9)
    found = values(certain, Y.assign(event=Y.event > 0), ObservedExpected(HORIZONS), **options)
    assert_allclose(found, [own["delayed_any"] for own in stored], atol=1e-9)
    last = {model: own[:, -1] for model, own in competing_cohort(cause)[0].items()}
    found = values(last, Y, Concordance(None, target=cause, weighting="harrell"), **options)
    assert_allclose(found, [list(own["delayed_harrell"].values()) for own in stored], atol=1e-9)


def by_definition(entry, time, event, risk, mass, horizon=8):
    def share(at, is_at_risk, is_event, side):
        free = 1.0
        for u in np.unique(time[is_event & side(time, at)]):
            free *= 1 - mass[is_event & (time == u)].sum() / mass[(entry < u) & (u <= time)].sum()
        return free / mass[is_at_risk].sum()

    def at_event(i, is_event):
        return share(time[i], (entry < time[i]) & (time[i] <= time), is_event, np.less)

    is_late, is_case = (entry < horizon) & (time > horizon), (event == 1) & (time <= horizon)
    weight = mass * is_late * share(horizon, is_late, event > 0, np.less_equal)
    for i in np.flatnonzero((event > 0) & (time <= horizon)):
        weight[i] = mass[i] * at_event(i, event > 0)
    ordered = np.zeros((time.size, time.size))
    for i in np.flatnonzero(is_case):
        is_longer = (entry < time[i]) & ((time > time[i]) | ((time == time[i]) & (event != 1)))
        ordered[i] = mass[i] * mass * is_longer * at_event(i, event == 1) ** 2
    pairs, observed = np.outer(weight * is_case, weight * ~is_case), weight @ is_case
    brier = weight @ (is_case - risk) ** 2
    return [
        brier,
        np.average(wins(risk), weights=pairs),
        1 - brier / (observed * (1 - observed)),
        observed / (weight @ risk),
        weight @ ((risk >= 0.2) * np.where(is_case, 1, -0.25)),
        np.average(wins(risk), weights=ordered),
    ]


def every_metric(horizon):
    kinds = (Brier, AUC, IPA, ObservedExpected)
    return [*(kind(horizon) for kind in kinds), NetBenefit(horizon, 0.2), Concordance(horizon)]


@pytest.mark.parametrize("design", DESIGNS)
def test_replicates_follow_the_definitions_in_every_segment(design):
    is_old = (Y.age > 60).rename("old")
    found = compare(AT_8, Y, scoring=every_metric(8), n_resamples=100, by=is_old, **DESIGNS[design])
    mass = np.asarray(DESIGNS[design].get("sample_weight", np.ones(len(Y))))
    resamples = list(found.iter_resamples())
    samples = [np.arange(len(Y)), *(resamples[b] for b in CHECKED)]
    scores = np.vstack([found.scores_.score, found.replicates_[CHECKED]])

    def expected(rows):
        facts = Y[["entry", "time", "event"]].to_numpy()[rows].T
        return np.ravel([by_definition(*facts, r[rows], mass[rows]) for r in AT_8.values()], "F")

    for segment, member in {"all": is_old | True, "old=True": is_old, "old=False": ~is_old}.items():
        kept = member.to_numpy() & (mass > 0)
        wanted = [expected(rows[kept[rows]]) for rows in samples]
        assert_allclose(scores[:, found.scores_.segment == segment], wanted, atol=1e-10)


def truncated(n, **options):
    X, y, is_case, risk = simulated(n, **options)
    y["entry"] = np.random.default_rng(1).uniform(-0.3, 1.2, n).clip(0)
    return X, y, is_case, risk, (y.entry < y.time).to_numpy()


def test_the_scores_of_the_untruncated_cohort_are_recovered():
    _, y, is_case, risk, is_seen = truncated(100_000, competing=0.3)
    brier = np.mean((is_case - risk) ** 2)
    truth = [brier, roc_auc_score(is_case, risk), 1 - brier / is_case.var()]
    truth += [is_case.mean() / risk.mean(), np.mean((risk >= 0.2) * np.where(is_case, 1, -0.25))]
    truth += [values(risk, y.drop(columns="entry"), Concordance(1), resampling=[[0, 1]])[0, 0]]
    found = compare(risk[is_seen], y[is_seen], scoring=every_metric(1), n_resamples=100).scores_
    assert (abs(found.score - truth) < 2.5 * found.std_error).all()
    ignoring = y[is_seen].drop(columns="entry")
    naive = values(risk[is_seen], ignoring, every_metric(1), resampling=[[0, 1]])[0]
    assert (abs(naive - truth) > 5 * found.std_error)[[0, 3, 4]].all()


def test_an_entry_before_anything_happens_changes_nothing():
    scoring = [Brier(HORIZONS), AUC(HORIZONS), IntegratedBrier(HORIZONS), Concordance(HORIZONS)]
    early = ON_TIME.assign(entry=np.arange(len(Y)) % 2 / 2)
    assert_allclose(*(values(RISKS, y, scoring, n_resamples=100) for y in (early, ON_TIME)))


def test_follow_up_may_be_capped_at_the_horizon():
    capped = Y.assign(time=Y.time.clip(upper=8), event=Y.event * (Y.time <= 8))[Y.entry < 8]
    longer = capped.assign(time=capped.time + ((capped.time == 8) & (capped.event == 0)))
    risk = AT_8["b"][Y.entry < 8]
    assert_allclose(*(values(risk, y, every_metric(8), n_resamples=100) for y in (capped, longer)))


def test_a_landmark_restarts_the_clock():
    later = Y[Y.time > 3]
    shifted = later.assign(time=later.time - 3, entry=(later.entry - 3).clip(lower=0))
    found = values(AT_8["b"], Y, Brier(8, landmark=Landmark(3)), n_resamples=100)[0]
    assert_allclose(found, values(AT_8["b"][Y.time > 3], shifted, Brier(5), n_resamples=100)[0])


def test_any_container_and_case_gives_the_same():
    expected = values(AT_8, Y, Brier(8), n_resamples=100)
    for y in (Y.rename(columns=str.title), Y.to_dict("list"), Y.to_records(index=False)):
        assert_array_equal(values(AT_8, y, Brier(8), n_resamples=100), expected)


@pytest.mark.parametrize(
    ("y", "scoring", "message"),
    [
        (Y, Brier(8, censoring=Cox("age")), "Delayed entry cannot be combined with censoring=Cox"),
        (Y, AUC(8, censoring=KaplanMeier("centre")), "cannot be combined with censoring=Kaplan"),
        (Y.assign(entry=Y.entry.where(Y.index > 0, Y.time)), Brier(8), "not before the time"),
        (Y.assign(entry=Y.entry - 1), Brier(8), "negative times"),
        (Y.assign(entry=Y.entry.where(Y.index > 0)), Brier(8), "'entry' of y"),
        (Y.assign(entry=Y.age), Brier(8), "'entry' of y lies past the time"),
        (Y.assign(Entry=Y.entry), Brier(8), "several columns"),
        (Y.assign(entry=Y.entry + 4, time=Y.time + 4), AUC(8), r"50.0% .* at risk after 4\."),
        (Y.assign(entry=Y.entry + 9, time=Y.time + 9), Brier(8), "nobody is at risk for 100"),
    ],
)
def test_what_cannot_be_estimated_is_refused(y, scoring, message):
    with pytest.raises(ValueError, match=message):
        compare(AT_8, y, scoring=scoring)


def with_pioneers(n_early):
    """The first event occurs when `n_early` have entered; 200 others enter just after it."""
    time = np.concatenate([[0.1], np.full(n_early - 1, 9), np.linspace(1, 9, 200)])
    entry = np.repeat([0, 0.11], [n_early, 200])
    return np.linspace(0.9, 0.1, time.size), outcome(time, time < 7, entry=entry)


@pytest.mark.parametrize("n_early", [1, 4])
def test_an_event_in_a_tiny_early_risk_set_is_refused(n_early):
    risk, y = with_pioneers(n_early)
    with pytest.raises(ValueError, match=rf"only {n_early} subject.*Landmark\(s\).*after 0.11"):
        compare(risk, y, scoring=Brier(5))
    assert compare(risk, y, scoring=Brier(5, landmark=Landmark(0.11))).diagnostics_.empty


def test_a_resample_whose_curve_dies_before_others_enter_is_undefined():
    risk, y = with_pioneers(5)
    found = compare(risk, y, scoring=[Brier(5), AUC(5)], n_resamples=1000)
    dies = [
        rows[0] == 0 and not np.isin(rows, range(1, 5)).any() for rows in found.iter_resamples()
    ]
    assert any(dies)
    assert_array_equal(np.isnan(found.replicates_).T, [dies, dies])
    assert "extreme_weights" in codes(found)


def after_a_gap(n_early, seed, rate=0.07):
    """`n_early` of 1,500 enter at 0, and the others from 1.5 to 2.5, if they last until then."""
    rng = np.random.default_rng(seed)
    entry = rng.uniform(1.5, 2.5, 1500) * (np.arange(1500) >= n_early)
    time, leaves = rng.exponential(1 / rate, 1500), entry + rng.exponential(15, 1500)
    y = outcome(np.minimum(time, leaves), time <= leaves, entry=entry)
    y = y[y.time > y.entry].reset_index(drop=True)
    return np.full(len(y), 0.3), y


@pytest.mark.parametrize("n_early", [1, 3, 10])
def test_a_long_wait_with_few_at_risk_is_refused_whether_or_not_it_holds_an_event(n_early):
    for seed in range(10):
        risk, y = after_a_gap(n_early, seed)
        with pytest.raises(ValueError, match=r"Landmark\(s\)") as refusal:
            compare(risk, y, scoring=Brier(5))
        advised = Landmark(float(str(refusal.value).rpartition("after ")[2].rstrip(".")))
        assert advised.time < 2
        compare(risk, y, scoring=Brier(5, landmark=advised), n_resamples=100)


def test_early_entrants_must_be_enough_for_the_cause_that_is_scored():
    risk, y = after_a_gap(100, 0)
    y["event"] = y.event * np.where(np.arange(len(y)) % 10 == 0, 1, 2)
    compare(risk, y, scoring=Brier(5, target=2), n_resamples=100)
    with pytest.raises(ValueError, match="too few to show the risk there"):
        compare(risk, y, scoring=Brier(5))


def test_seeing_no_event_does_not_excuse_a_long_wait():
    risk, y = after_a_gap(3, 0, rate=0.002)
    with pytest.raises(ValueError, match="too few to show the risk there"):
        compare(risk, y.assign(event=y.event * (y.time > 4)), scoring=ObservedExpected(4))


def test_a_heavy_early_event_leaves_the_risk_no_surer_than_greenwood_says():
    # Of 5 who start, one dies before 1,000 others enter. Most of these die too.
    time = np.concatenate([[0.01], np.full(4, 9), np.linspace(1, 6.5, 1000)])
    y = outcome(time, time < 7, entry=np.repeat([0, 0.02], [5, 1000]))
    [row] = compare(np.ones(len(y)), y, scoring=ObservedExpected(5)).scores_.itertuples()
    free = 4 / 5 * (time > 5).sum() / 1004
    error = free * np.sqrt(1 / 20 + 1 / (time > 5).sum() - 1 / 1004)
    assert_allclose(row.score, 1 - free)
    assert 0.9 < (row.score - row.ci_low) / (1.96 * error) < 1.5
    # One death in five is skewed: Clopper and Pearson allow a chance of 71.6% for it.
    assert row.ci_high == pytest.approx(1 - free / 0.8 * (1 - 0.716), abs=0.05)


def test_the_report_says_how_many_entered_late_and_how_few_were_at_risk():
    risk, y = with_pioneers(30)
    found = compare(risk, y, scoring=Brier(5), n_resamples=100)
    assert found.metric_support_[["entered_late", "fewest_at_risk"]].values.tolist() == [[200, 29]]
    for source in (found, read_json(found.to_json())):
        assert "200 entered late, with as few as 29 at risk" in " ".join(source.summary().split())
        assert "| Entered late | Fewest early |" in source.to_markdown()


@pytest.mark.parametrize("y", [Y, ON_TIME], ids=["late", "on time"])
def test_the_report_sets_the_observed_risk_beside_each_mean_prediction(y):
    by = {"old": Y.age > 60}
    ratios = {"certain": np.ones(len(y)), **AT_8}
    ratios = compare(ratios, y, scoring=ObservedExpected(8), by=by, n_resamples=100).scores_
    found = compare(RISKS, y, scoring=[AUC(HORIZONS), Brier(HORIZONS)], by=by, n_resamples=100)
    text = read_json(found.to_json()).to_markdown()
    for segment, (observed, *own) in ratios.groupby("segment").score:
        risks = " | ".join(f"{observed / ratio:.1%}" for ratio in [1, *own])
        assert text.count(f"| {segment} | 1 | 8 | {risks} |") == 1


def test_a_concordance_is_named_and_its_observed_risk_allows_for_competing_events():
    scoring = [Concordance(8), Concordance(8, weighting="harrell")]
    found = compare(AT_8, Y, scoring=scoring, n_resamples=100)
    observed = CLINICAL["values"]["plain"][0]["1"]["delayed_risk"][1]
    assert_allclose(found.metric_support_.event_rate, observed)
    text = " ".join(found.summary().split())
    assert f"observed risk of cause 1 at 8: {observed:.1%}" in text
    assert "Uno's concordance at 8" in text
    assert "Harrell's concordance at 8" in text


def test_a_segment_that_enters_late_has_no_score_and_the_report_says_why():
    by = {"late": Y.entry >= 3}
    found = compare(AT_8, Y, scoring=[Brier(8), ObservedExpected(8)], by=by, n_resamples=100)
    assert_array_equal(found.scores_.score.isna(), found.scores_.segment == "late=True")
    assert "nobody is at risk" in found.undefined_.reason.iloc[0]
    support = found.metric_support_.iloc[0]
    assert support.at_risk == ((Y.entry < 8) & (Y.time > 8)).sum()
    assert "delayed entry" in " ".join(read_json(found.to_json()).to_markdown().split())


def test_a_refitted_estimator_is_given_the_entry():
    X, y, is_case, risk, is_seen = truncated(4000)
    models, scoring = {"m": Exponential(["a", "b"])}, [ObservedExpected(1), AUC(1)]
    found = compare(
        X[is_seen], y[is_seen], estimators=models, scoring=scoring, refit=True, n_resamples=10
    )
    assert_allclose(found.scores_.score, [1, roc_auc_score(is_case, risk)], atol=0.03)


def test_an_estimator_that_would_ignore_the_entry_is_not_refitted():
    cox = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis()
    X, y = pd.DataFrame(AT_8), Y.assign(event=Y.event > 0)
    with pytest.raises(ValueError, match=r"^y has delayed entry, which estimators of sksurv"):
        compare(X, y, estimators={"cox": cox}, scoring=AUC(8), refit=True, n_resamples=10)
