"""Every replicate is the score, by its definition, of that resample's rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_pairboot import Blocks, ScorerPair
from sklearn_pairboot._cohort.cohort import Sample
from sklearn_pairboot._counts import Batch
from sklearn_pairboot.survival import AUC, IPA, Brier, Concordance, Cox, KaplanMeier
from tests.helpers import compare
from tests.survival.cohorts import (
    HORIZONS,
    by_definition,
    competing_cohort,
    concordance_by_definition,
)

RISKS, Y = competing_cohort()
LAST = {model: risks[:, -1] for model, risks in RISKS.items()}
FAMILY = np.random.default_rng(0).integers(40, size=len(Y))
CHECKED = [0, 1, 63, 64, 99]
DESIGNS = {
    "rows": {},
    "groups": {"groups": FAMILY},
    "strata": {"stratify": Y.event},
    "weights": {"sample_weight": Y.weight * (Y.age > 45)},
    "blocks": {"resampling": Blocks(5)},
    "all": {"groups": FAMILY, "stratify": FAMILY % 2, "sample_weight": Y.weight},
}


def expected_scores(rows, mass, is_stratified):
    rows = rows[mass[rows] > 0]
    time, event, centre = (Y[name].to_numpy()[rows] for name in ("time", "event", "centre"))
    is_case, stratum = (event == 1) & (time <= 12), centre if is_stratified else None
    by_model = [
        by_definition(time, event > 0, is_case, risk[rows], 12, mass[rows], stratum)
        + [
            concordance_by_definition(time, event == 1, risk[rows], 12, mass[rows], is_uno)
            for is_uno in (True, False)
        ]
        for risk in LAST.values()
    ]
    return np.transpose(by_model).ravel()


@pytest.mark.parametrize("strata", [None, "centre"])
@pytest.mark.parametrize("design", DESIGNS)
def test_replicates_follow_the_definitions_in_every_segment(design, strata):
    scoring = [metric(12, censoring=KaplanMeier(strata)) for metric in (Brier, AUC, IPA)]
    scoring += [Concordance(12), Concordance(12, weighting="harrell")]
    is_old = (Y.age > 60).rename("old")
    found = compare(LAST, Y, scoring=scoring, n_resamples=100, by=is_old, **DESIGNS[design])
    mass = np.asarray(DESIGNS[design].get("sample_weight", np.ones(len(Y))))
    resamples = list(found.iter_resamples())
    samples = [np.arange(len(Y)), *(resamples[b] for b in CHECKED)]
    values = np.vstack([found.scores_.score, found.replicates_[CHECKED]])
    for segment, member in {"all": is_old | True, "old=True": is_old, "old=False": ~is_old}.items():
        expected = [expected_scores(r[member.to_numpy()[r]], mass, strata) for r in samples]
        assert_allclose(values[:, found.scores_.segment == segment], expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_tiny_cohorts_are_undefined_exactly_where_the_definitions_are(seed):
    rng = np.random.default_rng(seed)
    time, event = (
        np.append(rng.integers(0, 5, 7), [2, 9]),
        np.append(rng.integers(3, size=7), [1, 0]),
    )
    risk, ones = rng.integers(4, size=9) / 4, np.ones(9)
    scoring = [Brier(4), AUC(4), IPA(4), Concordance(4)]
    found = compare({"m": risk}, {"time": time, "event": event}, scoring=scoring, n_resamples=130)
    expected = [
        [
            *by_definition(time[r], event[r] > 0, (event[r] == 1) & (time[r] <= 4), risk[r], 4),
            concordance_by_definition(time[r], event[r] == 1, risk[r], 4, ones, True),
        ]
        for r in found.iter_resamples()
    ]
    assert np.isnan(expected).any()
    assert_allclose(found.replicates_, expected, atol=1e-12)


@pytest.mark.parametrize("censoring", [None, Cox(["centre", "age"])])
def test_a_resample_equals_its_rows_as_a_cohort_even_with_300_copies(censoring):
    rows = np.concatenate([np.arange(len(Y)), np.full(299, Y.event.argmin())])
    scoring = [Brier(HORIZONS, censoring=censoring), AUC(HORIZONS, censoring=censoring)]
    scoring.append(Concordance(HORIZONS))
    drawn = compare(RISKS, Y, scoring=scoring, resampling=[rows])
    repeated = {model: risks[rows] for model, risks in RISKS.items()}
    whole = compare(repeated, Y.iloc[rows], scoring=scoring, resampling=[rows])
    assert_allclose(drawn.replicates_[0], whole.scores_.score, atol=1e-10)


@pytest.mark.parametrize("scoring", [IPA(12), IPA(12, censoring=Cox("age")), Concordance(12)])
def test_the_scale_of_jackknife_counts_does_not_matter(scoring):
    [metric] = scoring.expand([])
    sample = Sample(metric.read_outcome(Y), np.arange(len(Y), dtype=np.uint32))
    batch = Batch.of(np.outer([1, 99], np.arange(len(Y)) > 4))
    batch.is_jackknife = True
    [[once, scaled]] = metric.evaluator(sample, [LAST["a"]])(batch)
    assert scaled == pytest.approx(once, abs=1e-12)


def test_causes_and_horizons_come_from_one_draw_and_can_be_summed():
    second = competing_cohort(2)[0]
    risks = {model: {1: RISKS[model], 2: second[model]} for model in "ab"}
    scoring = [Brier(HORIZONS), Brier(HORIZONS, target=2)]
    aggregate = {"both": {"brier[1]@8": 2, "brier[2]@12": 1}}
    found = compare(risks, Y, scoring=scoring, aggregate=aggregate, n_resamples=100)
    assert list(found.results_.metric) == [*scoring[0].names, *scoring[1].names, "both"]
    alone = compare(
        {m: r[:, 2] for m, r in second.items()}, Y, scoring=Brier(12, target=2), n_resamples=100
    )
    assert_allclose(found.differences_[:, 5], alone.differences_[:, 0], atol=1e-14)
    assert_allclose(found.differences_[:, 6], found.differences_[:, [1, 5]] @ [2, 1], atol=1e-14)


def test_a_model_does_not_differ_from_itself():
    scoring = [metric(HORIZONS) for metric in (Brier, AUC, IPA, Concordance)]
    found = compare({"a": RISKS["a"], "b": RISKS["a"].copy()}, Y, scoring=scoring, n_resamples=100)
    assert not found.differences_.any()


def test_threads_do_not_change_the_replicates():
    scoring = [AUC(HORIZONS, censoring=Cox("age")), Concordance(HORIZONS)]
    serial, threaded = (compare(RISKS, Y, scoring=scoring, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_array_equal(serial.replicates_, threaded.replicates_)


def test_two_censoring_models_can_be_compared_but_name_no_winner():
    pair = ScorerPair(Brier(12), Brier(12, censoring=Cox("age")))
    found = compare({"b": LAST["b"]}, Y, scoring=pair, n_resamples=100)
    alone = compare({"b": LAST["b"]}, Y, scoring=pair.challenger, n_resamples=100)
    assert_allclose(found.replicates_[:, 1], alone.replicates_[:, 0])
    assert found.results_.verdict.item() == "none"


def test_cox_takes_categories_and_ignores_redundant_covariates():
    band = pd.cut(Y.age, [0, 55, 65, 200], labels=False)
    y = Y.assign(
        text=band.map(dict(enumerate("xyz"))),
        category=band.astype("category"),
        **{f"is_{k}": band == k for k in range(3)},
        constant=7,
    )
    choices = [["is_1", "is_2"], "text", "category", ["constant", "is_0", "is_1", "is_2"]]
    scoring = {str(names): Brier(12, censoring=Cox(names)) for names in choices}
    found = compare({"b": LAST["b"]}, y, scoring=scoring, n_resamples=100).replicates_
    assert_allclose(found, found[:, [0] * 4], atol=1e-9, equal_nan=False)


@pytest.mark.parametrize("groups", [None, FAMILY])
def test_the_auc_of_a_single_event_follows_its_definition(groups):
    time, has_event = Y.time.to_numpy(), Y.event.to_numpy() == 1
    y, risk = {"time": time, "event": has_event}, LAST["b"].round(1)
    horizons = [1, 12, time.max() - 1]
    found = compare({"b": risk}, y, scoring=AUC(horizons), groups=groups, n_resamples=100)
    expected = [
        [
            by_definition(time[r], has_event[r], has_event[r] & (time[r] <= t), risk[r], t)[1]
            for t in horizons
        ]
        for r in found.iter_resamples()
    ]
    assert_allclose(found.replicates_, expected, atol=1e-12)
