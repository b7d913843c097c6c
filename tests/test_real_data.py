"""Real jobs on public data, against scikit-learn and R."""

import json
from itertools import islice

import numpy as np
import pandas as pd
from pytest import approx
from sklearn import metrics

from sklearn_pairboot import Blocks, Windows
from tests.helpers import codes, compare, reference_file


def read(name):
    return pd.read_csv(reference_file(f"predictions/{name}"))


def test_credit_models_by_term_and_state():
    loans = read("credit_lending_club.csv")
    comparison = compare(
        loans[["pd_grade", "pd_gbm"]], loans.bad, scoring="roc_auc", by=loans[["term", "state"]]
    )
    results = comparison.results_.set_index("segment")
    without_bad = loans.groupby("state").bad.sum().loc[lambda n: n == 0].index
    assert len(without_bad) == 9
    assert (results.verdict[[f"state={state}" for state in without_bad]] == "none").all()
    column = results.index.get_loc("term=term_60")
    for b, rows in enumerate(islice(comparison.iter_resamples(), 3)):
        long = loans.iloc[rows].query("term == 'term_60'")
        old, new = (metrics.roc_auc_score(long.bad, long[m]) for m in ("pd_grade", "pd_gbm"))
        assert comparison.differences_[b, column] == approx(new - old, abs=1e-12)


def test_claim_frequency_with_exposure():
    policies = read("insurance_motorcycle.csv.gz")
    comparison = compare(
        policies[["freq_tariff", "freq_glm"]],
        policies.n_claims,
        exposure=policies.exposure,
        scoring=["mean_poisson_deviance", "observed_expected"],
        n_resamples=200,
    )
    rate, weight = policies.n_claims / policies.exposure, policies.exposure
    expected = [
        metrics.mean_poisson_deviance(rate, policies.freq_glm, sample_weight=weight),
        policies.n_claims.sum() / (policies.freq_glm * weight).sum(),
    ]
    assert comparison.results_.challenger_score.tolist() == approx(expected, rel=1e-10)


def test_one_risk_class_dominates_workers_compensation():
    classes = read("insurance_workers_comp.csv")
    comparison = compare(
        classes[["rate_flat", "rate_credibility"]],
        classes.loss,
        exposure=classes.payroll,
        groups=classes.risk_class,
        scoring="mean_squared_error",
    )
    errors = (classes.loss / classes.payroll - classes.rate_flat) ** 2
    assert comparison.scores_.score[0] == approx(np.average(errors, weights=classes.payroll))
    assert comparison.support_.units.item() == 121
    assert comparison.support_.effective_units.item() == approx(11, abs=0.5)
    assert "dominant_units" in codes(comparison)


def test_class_columns_are_matched_by_name():
    jobs = read("multiclass_hpc.csv")
    logit = jobs.filter(like="logit_")
    bare = logit.rename(columns=lambda name: name.removeprefix("logit_"))
    expected = metrics.log_loss(
        jobs.duration_class, bare[sorted(bare)].div(bare.sum(axis=1), axis=0)
    )
    forms = {"prefixed": logit, "bare": bare, "reversed": bare.iloc[:, ::-1]}
    comparison = compare(forms, jobs.duration_class, scoring="log_loss", n_resamples=100)
    assert comparison.scores_.score.tolist() == approx([expected] * 3, rel=1e-7)


def test_schools_vary_more_than_pupils():
    exams = read("regression_exam.csv")
    errors = [
        compare(
            exams[["pred_linear", "pred_gbm"]],
            exams.score,
            scoring="mean_squared_error",
            groups=groups,
        ).results_.std_error.item()
        for groups in (None, exams.school)
    ]
    assert errors[1] / errors[0] == approx(2.3, abs=0.3)


def test_days_vary_more_than_flights():
    flights = read("dated_flights.csv.gz")
    options = {
        "dates": flights.date,
        "by": Windows("M"),
        "scoring": ["observed_expected", "roc_auc"],
    }
    X = flights[["p_logit", "p_gbm"]]
    by_row, by_day = (
        compare(X, flights.late, resampling=r, **options) for r in ("units", Blocks(1))
    )
    assert by_day.scores_.std_error[0] / by_row.scores_.std_error[0] == approx(4, abs=0.6)
    assert by_day.support_.segment[1] == "window=2013-04"
    assert by_day.support_.units[1] == 30


def test_clustered_delong_matches_r():
    eyes = pd.read_csv(reference_file("censored/clustered_binary.csv"))
    expected = json.loads(reference_file("censored/clustered_binary.json").read_text())["expected"]
    comparison = compare(
        eyes[["a", "b"]], eyes.y, groups=eyes.cluster, scoring="roc_auc", method="delong"
    )
    variances = [*comparison.scores_.std_error**2, comparison.results_.std_error.item() ** 2]
    assert variances == approx([expected[f"variance_{k}"] for k in ("a", "b", "diff")], rel=1e-10)
    assert comparison.results_.p_value.item() == approx(expected["p"], rel=1e-9)
