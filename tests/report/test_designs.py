"""Refitted and censored comparisons end in the same report."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

from sklearn_pairboot.survival import AUC, Brier, Concordance
from tests.helpers import compare

SCHEMES = {
    "cross-validation": {"refit": "cv", "cv": 5},
    "the given split of 60 training and 40 test rows": {
        "refit": True,
        "cv": [(np.arange(60), np.arange(60, 100))],
    },
    "scored on those left out": {"refit": "out-of-bag"},
}


def refitted(challenger=None, **options):
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    models = {"mean": DummyRegressor(), "line": challenger or LinearRegression()}
    return compare(x[:, None], x + noise, models, scoring="mean_squared_error", **options)


def flat(text):
    return " ".join(text.split())


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_refit_report_says_what_was_trained_again_and_how(scheme, pyplot):
    comparison = refitted(n_resamples=100, **SCHEMES[scheme])
    text = flat(comparison.summary(full=True))
    for expected in (
        scheme,
        comparison.design_["question"],
        comparison.design_["interval"],
        "fitted again in each resample: 'mean' and 'line'",
        "about training procedures, not fitted models",
    ):
        assert expected in text
    assert "Training variability" not in text
    assert ("From training data" in text) == ("split" in scheme)
    assert json.loads(comparison.to_json())["method"]["design"] == comparison.design_
    assert comparison.to_html().count("<img") == 1
    last = comparison.plot("stability").table.tail(1)
    assert_allclose(last[["ci_low", "ci_high"]], comparison.results_[["ci_low", "ci_high"]])
    with pytest.raises(ValueError, match="with refit each resample has its own"):
        comparison.plot("calibration")


@pytest.mark.parametrize("scheme", list(SCHEMES)[:2])
def test_refit_stability_starts_from_the_interval_of_a_shorter_run(scheme, pyplot):
    table = refitted(n_resamples=30, **SCHEMES[scheme]).plot("stability").table
    shorter = refitted(n_resamples=20, **SCHEMES[scheme]).results_
    ends = ["ci_low", "ci_high"]
    assert_allclose(table[table.n_resamples == 20][ends], shorter[ends])


class Indiscreet(LinearRegression):
    def fit(self, X, y):
        warnings.warn("SECRET row", UserWarning, stacklevel=1)
        if X.mean() > 0.11:
            raise ValueError(f"SECRET row: {X[0]}")
        return super().fit(X, y)


def test_what_a_fit_raises_or_warns_is_not_quoted():
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        comparison = refitted(Indiscreet(), refit="cv", n_resamples=30)
    assert comparison.diagnostics_.message.str.contains("SECRET").sum() == 2
    for text in (flat(comparison.summary(full=True)), comparison.to_json()):
        assert "SECRET" not in text
        assert "failed: ValueError" in text
        assert "warned: UserWarning" in text


@pytest.fixture(scope="module")
def censored():
    rng = np.random.default_rng(0)
    hazard = rng.lognormal(size=400)
    times = rng.exponential(1 / np.array([hazard, np.full(400, 0.3), np.full(400, 0.3)]))
    y = pd.DataFrame({"time": times.min(axis=0), "event": (times.argmin(axis=0) + 1) % 3})
    horizons = [0.5, 1, 2]
    risks = {
        name: 0.8 * -np.expm1(-np.outer(h, horizons))
        for name, h in {"old": hazard * rng.lognormal(size=400), "new": hazard}.items()
    }
    scoring = [Brier(horizons), AUC(horizons), Concordance(horizons, weighting="harrell")]
    return compare(risks, y, scoring=scoring, n_resamples=100), y


def test_a_censored_report_counts_each_horizon_once(censored):
    comparison, y = censored
    text, ended = flat(comparison.summary(full=True)), y.event[y.time <= 1].value_counts()
    row = f" 1 1 {ended[1]} {ended[2]} {ended[2] / 4:.1f}% {ended[0]} {(y.time > 1).sum()} "
    assert text.count(row) == 1
    assert f"{(y.event == 1).sum()} events of cause 1" in text
    assert f"{(y.event == 2).sum()} competing" in text
    assert "for Brier score and AUC: weights from Kaplan-Meier, refitted in each resample" in text
    assert "for Harrell's concordance: no weights" in text
    assert "AUC at every horizon" in text


def test_horizons_are_drawn_by_curve(censored, pyplot):
    comparison, _ = censored
    assert len(comparison.plot("horizons").axes_) == 3
    line = comparison.plot("horizons", metric="auc[1]").ax_.lines[0]
    assert_array_equal(line.get_xdata(), [0.5, 1, 2])
    assert_array_equal(line.get_ydata(), comparison.results_.difference[3:6])
    with pytest.raises(ValueError, match="does not allow for censoring"):
        comparison.plot("lorenz")
