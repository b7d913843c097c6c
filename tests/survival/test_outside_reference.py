"""Real cohorts against R, on the data and on three given resamples."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_pairboot.survival import (
    AUC,
    IPA,
    Brier,
    Concordance,
    Cox,
    FirstExit,
    IntegratedBrier,
    KaplanMeier,
    Landmark,
    Paths,
    State,
    Transition,
)
from tests.helpers import compare, reference_file

METRICS = {"brier": Brier, "auc": AUC, "ipa": IPA, "ibs_trapezoid": IntegratedBrier}
CENSORING = {
    "km": (None, 1e-9),
    "km_stratified": (KaplanMeier(strata="stratum"), 1e-9),
    "cox_score": (Cox(["stratum", "z"]), 1e-5),
    "cox_breslow": (Cox(["stratum", "z"], ties="breslow"), 1e-5),
}
COHORTS = [("single_event", 1), ("competing_risks", 1), ("competing_risks", 2), ("clustered", 1)]


def read(name):
    reference = json.loads(reference_file(f"censored/{name}.json").read_text())
    return pd.read_csv(reference_file(f"censored/{name}.csv")), reference


def scores(risks, y, scoring, resamples, **design):
    """Shape (1 + n_resamples, n_horizons, n_models)."""
    found = compare(risks, y, scoring=scoring, resampling=resamples, **design)
    return np.vstack([found.scores_.score, found.replicates_]).reshape(1 + len(resamples), -1, 2)


def expected(blocks):
    return np.array([np.column_stack([block["a"], block["b"]]) for block in blocks])


def cohort(name, cause):
    data, reference = read(name)
    infix = f"cause{cause}_" if name == "competing_risks" else ""
    risks = {m: data[[f"risk_{m}_{infix}{t}" for t in reference["horizons"]]] for m in "ab"}
    unit = "clusters" if "cluster" in data else "rows"
    resamples = [sample[unit] for sample in reference["samples"][1:]]

    def run(scoring, risks=risks):
        y = data[["time", "event", "stratum", "z"]]
        return scores(risks, y, scoring, resamples, groups=data.get("cluster"))

    values = [sample[f"cause_{cause}"] for sample in reference["samples"]]
    return run, risks, reference["horizons"], values


@pytest.mark.parametrize("key", CENSORING)
@pytest.mark.parametrize(("name", "cause"), COHORTS)
def test_scores_match_r(name, cause, key):
    run, _, horizons, values = cohort(name, cause)
    censoring, tolerance = CENSORING[key]
    metrics = METRICS.keys() & values[0][key].keys()
    assert {"brier", "auc"} <= metrics
    for metric in metrics:
        found = run(METRICS[metric](horizons, target=cause, censoring=censoring))
        assert_allclose(found, expected(v[key][metric] for v in values), rtol=0, atol=tolerance)


@pytest.mark.parametrize(("name", "cause"), COHORTS)
def test_weights_are_not_carried_into_resamples(name, cause):
    run, _, horizons, values = cohort(name, cause)
    for metric in ("brier", "auc"):
        carried = expected(v["km_not_refitted"][metric] for v in values[1:])
        found = run(METRICS[metric](horizons, target=cause))[1:]
        assert (np.abs(found - carried).max(axis=(1, 2)) > 1e-6).all()


@pytest.mark.parametrize(("name", "cause"), COHORTS)
def test_concordance_matches_r(name, cause):
    run, risks, horizons, values = cohort(name, cause)
    wanted = {
        key: expected(v["concordance"][key] for v in values) for key in values[0]["concordance"]
    }
    for key, weighting in {"uno": "uno", "harrell_truncated": "harrell"}.items():
        found = run(Concordance(horizons, target=cause, weighting=weighting))
        assert_allclose(found, wanted[key], rtol=0, atol=1e-9)
    last = {model: frame.iloc[:, -1] for model, frame in risks.items()}
    found = run(Concordance(None, target=cause, weighting="harrell"), last)
    assert_allclose(found, wanted["harrell"][:, -1:], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("block", "kind", "state"),
    [
        ("occupation", State, None),
        ("transition_made", Transition, None),
        ("first_exit", FirstExit, None),
        ("landmark_0_occupation", State, 0),
        ("landmark_1_occupation", State, 1),
        ("landmark_0_first_exit", FirstExit, 0),
    ],
)
def test_multi_state_scores_match_r(block, kind, state):
    stays, reference = read("multistate")
    paths, samples = Paths(stays), reference["samples"]
    landmark = None if state is None else Landmark(reference["landmark"], state)
    name = "multistate_predictions" if state is None else "multistate_landmark_predictions"
    table = pd.read_csv(reference_file(f"censored/{name}.csv"))
    table = table.pivot(index="id", columns="horizon").reindex(paths.ids)
    resamples = [sample["subjects"] for sample in samples[1:]]
    for label, by_censoring in samples[0][block].items():
        target = kind(*map(int, label.split("->")))
        column = ("occ" if kind is State else "made") + label.replace("->", "")
        risks = {m: {target: table[f"{m}_{column}"]} for m in "ab"}
        for key, metrics in by_censoring.items():
            for metric in metrics:
                scoring = METRICS[metric](
                    reference["horizons"],
                    target=target,
                    landmark=landmark,
                    censoring=CENSORING[key][0],
                )
                wanted = expected(sample[block][label][key][metric] for sample in samples)
                assert_allclose(scores(risks, paths, scoring, resamples), wanted, rtol=0, atol=1e-9)
