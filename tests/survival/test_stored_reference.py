"""A synthetic cohort against the values that data/make_reference.R computed."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_pairboot.survival import (
    AUC,
    IPA,
    Brier,
    Concordance,
    Cox,
    IntegratedBrier,
    KaplanMeier,
)
from tests.helpers import compare
from tests.survival.cohorts import DATA, HORIZONS, competing_cohort

REFERENCE = json.loads((DATA / "reference.json").read_text())
COX = Cox(["centre", "age"])


def scores(scoring, cause):
    found = compare(*competing_cohort(cause), scoring=scoring, resampling=REFERENCE["resamples"])
    return np.vstack([found.scores_.score, found.replicates_]).reshape(3, -1, 2)


def stored(cause, *keys):
    blocks = [sample[str(cause)] for sample in REFERENCE["values"]]
    for key in keys:
        blocks = [block[key] for block in blocks]
    return np.array([np.column_stack([block["a"], block["b"]]) for block in blocks])


@pytest.mark.parametrize("cause", [1, 2])
@pytest.mark.parametrize(
    ("metric", "key", "censoring", "tolerance"),
    [
        *((metric, "km", None, 1e-9) for metric in (Brier, AUC, IPA)),
        *((metric, "cox", COX, 1e-5) for metric in (Brier, AUC, IPA)),
        (Brier, "stratified", KaplanMeier(strata="centre"), 1e-9),
    ],
)
def test_scores_match_r(cause, metric, key, censoring, tolerance):
    found = scores(metric(HORIZONS, target=cause, censoring=censoring), cause)
    assert_allclose(found, stored(cause, key, metric.__name__.lower()), rtol=0, atol=tolerance)


@pytest.mark.parametrize("cause", [1, 2])
@pytest.mark.parametrize("weighting", ["harrell", "uno"])
def test_concordance_matches_r(cause, weighting):
    found = scores(Concordance(HORIZONS, target=cause, weighting=weighting), cause)
    assert_allclose(found, stored(cause, weighting), rtol=0, atol=1e-9)


def test_the_integrated_score_is_the_trapezoid_mean():
    briers = stored(1, "km", "brier")
    expected = (briers[:, 0] + 2 * briers[:, 1] + briers[:, 2]) / 4
    assert_allclose(scores(IntegratedBrier(HORIZONS), 1)[:, 0], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("scale", [1, 1e6])
def test_weighted_cox_censoring_matches_r(scale):
    risks, y = competing_cohort()
    scoring, weight = Brier(HORIZONS, censoring=COX), y.weight * scale
    found = compare(risks, y, scoring=scoring, sample_weight=weight, resampling=[[0, 1]])
    expected = np.column_stack([REFERENCE["weighted_cox_brier"][model] for model in "ab"])
    assert_allclose(found.scores_.score, expected.ravel(), rtol=0, atol=1e-5)


@pytest.mark.parametrize("metric", [Brier, AUC])
def test_standard_errors_agree_with_rs_influence_functions(metric):
    found = compare(*competing_cohort(), scoring=metric(HORIZONS), n_resamples=4000)
    expected = REFERENCE["values"][0]["1"]["km"]["std_error"][metric.__name__.lower()]
    assert_allclose(found.results_.std_error, expected, rtol=0.06)
