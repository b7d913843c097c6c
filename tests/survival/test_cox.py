"""Resamples that are fitted side by side get the weights of a Cox model of their own rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import root

from sklearn_pairboot.survival import Brier, Cox
from sklearn_pairboot.survival._censoring import cox, cox_lanes
from tests.helpers import compare

N, HORIZON = 150, 0.8


def cohort(n_covariates, decimals):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(N, n_covariates))
    event_time, censoring_time = rng.exponential(size=N), rng.exponential(np.exp(0.5 - x[:, 0]))
    time = np.minimum(event_time, censoring_time).round(decimals) + 0.05
    y = {"time": time, "event": event_time < censoring_time}
    return rng.random(N), x, y | {f"x{a}": column for a, column in enumerate(x.T)}


def brier_by_definition(risk, x, time, event, mass, is_efron):
    times = np.unique(time[~event])

    def terms(beta):
        gradient, hazards, relative = (mass * ~event) @ x, np.zeros(times.size), np.exp(x @ beta)
        for k, now in enumerate(times):
            is_tied = ~event & (time == now)
            for turn in range(n_tied := is_tied.sum()):
                at_risk = mass * relative * ((time >= now) - is_efron * is_tied * turn / n_tied)
                hazard = mass[is_tied].mean() / at_risk.sum()
                gradient, hazards[k] = gradient - hazard * at_risk @ x, hazards[k] + hazard
        return gradient, hazards, relative

    _, hazards, relative = terms(root(lambda beta: terms(beta)[0], 0 * x[0], tol=1e-13).x)
    weight = np.exp(relative * (((times < time[:, None]) & (times <= HORIZON)) @ hazards))
    is_case = event & (time <= HORIZON)
    return np.average(weight * (is_case | (time > HORIZON)) * (is_case - risk) ** 2, weights=mass)


@pytest.fixture
def single_fits(monkeypatch):
    calls, maximise = [], cox.maximise
    monkeypatch.setattr(cox, "maximise", lambda *given: calls.append(1) or maximise(*given))
    return calls


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize(("n_covariates", "decimals"), [(1, 9), (2, 1), (5, 9)])
def test_replicates_follow_the_definition(n_covariates, decimals, ties, single_fits):
    risk, x, y = cohort(n_covariates, decimals)
    scoring, mass = Brier(HORIZON, censoring=Cox(list(y)[2:], ties)), 1 + np.arange(N) % 3 / 2
    found = compare(risk, y, scoring=scoring, n_resamples=100, sample_weight=mass)
    resamples = list(found.iter_resamples())
    for b in (0, 63, 99):
        drawn = (column[resamples[b]] for column in (risk, x, y["time"], y["event"], mass))
        assert_allclose(found.replicates_[b], brier_by_definition(*drawn, ties == "efron"), 1e-9)
    assert len(single_fits) < 5


def test_only_the_resamples_that_are_separated_are_fitted_alone(single_fits, monkeypatch):
    risk, _, y = cohort(1, 9)
    y["flag"] = y["event"] & (np.arange(N) < 60)
    y["flag"][y["event"].argmin()] = True  # without this subject, no flagged one is censored
    options = {"scoring": Brier(HORIZON, censoring=Cox(["x0", "flag"])), "n_resamples": 128}
    found = compare(risk, y, **options)
    n_separated = sum(y["event"].argmin() not in rows for rows in found.iter_resamples())
    assert 30 < n_separated <= len(single_fits) < n_separated + 10
    fewer = compare(risk, y, scoring=options["scoring"], resampling=[*found.iter_resamples()][5:9])
    assert_array_equal(fewer.replicates_, found.replicates_[5:9])
    monkeypatch.setattr(cox_lanes, "_MOST_PASSES", 0)
    assert_allclose(compare(risk, y, **options).replicates_, found.replicates_, rtol=1e-9)


def test_the_vector_exponential_is_right_to_rounding():
    powers = np.append(np.random.default_rng(0).uniform(-1000, 1000, 2000), [-0.5, 0.5])
    assert_allclose([cox_lanes._exp2(x) for x in powers], 2**powers, rtol=2e-15)
    assert (cox_lanes._exp2(0.0), cox_lanes._exp2(1024.0)) == (1, np.inf)


def test_one_extreme_covariate_does_not_hide_the_others():
    risk, x, y = cohort(1, 2)
    subject = np.flatnonzero(y["event"])[0]

    def score(code):
        coded = y | {"x0": np.where(np.arange(N) == subject, code, x[:, 0])}
        scoring = Brier(HORIZON, censoring=Cox("x0"))
        return compare({"m": risk}, coded, scoring=scoring, n_resamples=100).scores_.score.item()

    # At each of these, the subject has no chance of being censored.
    assert score(-99_999_999) == pytest.approx(score(-99), rel=1e-7)
    with pytest.raises(ValueError, match=r"'x0' of y has 1 values too far .* missing value"):
        score(-1e15)
