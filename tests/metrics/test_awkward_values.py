"""Rows without weight, outliers, narrow floats and negative amounts."""

from itertools import islice
from operator import itemgetter

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.signal import lfilter
from scipy.special import logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tests.helpers import binary_cohort, codes, compare


@pytest.mark.parametrize("as_exposure", [True, False])
@pytest.mark.parametrize("method", ["auto", "t"])
def test_rows_without_weight_change_nothing(as_exposure, method):
    rng = np.random.default_rng(0)
    n_claims, mean = rng.poisson(0.02, 30_000), rng.lognormal(7, 0.5, 30_000)
    cost = rng.gamma(2 * n_claims, mean / 2)
    X = pd.DataFrame({"flat": np.full(mean.size, mean.mean()), "model": mean})

    def fitted(rows):
        y, weights = cost, {"exposure": n_claims[rows]}
        if not as_exposure:
            y, weights = cost / np.maximum(n_claims, 1), {"sample_weight": n_claims[rows]}
        options = {"scoring": "mean_gamma_deviance", "method": method, "n_resamples": 4000}
        return compare(X[rows], y[rows], **weights, **options).results_.iloc[0]

    whole, claims = fitted(n_claims >= 0), fitted(n_claims > 0)
    assert whole.verdict == claims.verdict == "better"
    assert whole.difference == approx(claims.difference)
    # The draws differ, since the units do.
    slack = 1e-9 if method == "t" else 3 * np.hypot(whole.mc_error, claims.mc_error)
    assert [whole.ci_low, whole.ci_high] == approx([claims.ci_low, claims.ci_high], abs=slack)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (metrics.r2_score, {}),
        (metrics.explained_variance_score, {}),
        (metrics.d2_tweedie_score, {"power": 1}),
        (metrics.d2_tweedie_score, {"power": 1.5}),
        (metrics.d2_absolute_error_score, {}),
    ],
)
@pytest.mark.parametrize("outlier", [1e10, 1e15])
def test_an_outlier_does_not_drown_the_resamples_that_lack_it(function, options, outlier):
    rng = np.random.default_rng(0)
    predicted = rng.gamma(5, size=200)
    y = np.r_[outlier, rng.gamma(5, predicted[1:] / 5)]
    found = compare({"m": predicted}, y, scoring=make_scorer(function, **options), n_resamples=100)
    rows = islice(found.iter_resamples(), 20)
    expected = [function(y[r], predicted[r], **options) for r in rows]
    assert found.replicates_[:20, 0] == approx(expected, rel=1e-8, abs=1e-9)
    assert found.undefined_.empty


def with_certain_errors():
    X, y = binary_cohort()
    return np.where(np.arange(400) < 12, 1 - y, X["new"].round(1).clip(0.1, 0.9)), y


@pytest.mark.parametrize("scoring", ["log_loss", "brier_score", "observed_expected"])
def test_equal_risks_in_two_types_do_not_differ(scoring):
    risk, y = with_certain_errors()
    found = compare({"double": risk, "single": risk.astype(np.float32)}, y, scoring=scoring)
    assert not found.differences_.any()


def test_certain_errors_cost_every_model_the_same_and_are_named():
    risk, y = with_certain_errors()
    other = np.r_[risk[:-1], 0.5].astype(np.float32)
    found = compare({"double": risk, "single": other}, y, scoring="log_loss")
    expected = [metrics.log_loss(y, p.astype(np.float32)) for p in (risk, other)]
    assert found.scores_.score.tolist() == approx(expected, rel=1e-5)
    assert found.results_.verdict.item() == "unresolved"
    messages = found.diagnostics_.query("code == 'certain_errors'").message
    assert ["12 row(s)" in message for message in messages] == [True, True]
    alone = compare({"double": risk}, y, scoring="log_loss")
    assert alone.scores_.score.item() == approx(metrics.log_loss(y, risk))
    assert "certain_errors" not in codes(compare(*binary_cohort(), scoring="log_loss"))


def test_recoveries_count_in_observed_over_expected():
    rng = np.random.default_rng(0)
    expected = rng.normal(1, 0.5, 300)
    y, is_refund = rng.normal(expected, 1), np.arange(300) < 60
    y[is_refund] -= 3
    found = compare({"m": expected}, y, scoring="observed_expected", by=is_refund).calibration_
    ratios = [y[rows].sum() / expected[rows].sum() for rows in (slice(None), ~is_refund, is_refund)]
    assert found.score.tolist() == approx(ratios)
    assert found.ci_low[2] < ratios[2] < found.ci_high[2] < 0


def test_a_model_keeps_its_own_interval_where_another_is_undefined():
    X, y = binary_cohort(1000)
    is_unrated = np.arange(1000) < 400
    X["old"] = np.where(is_unrated, 0.3, X["old"])
    options = {"scoring": "calibration_slope", "by": is_unrated}
    alone = compare({"new": X["new"]}, y, **options).calibration_
    for baseline in X:
        beside = compare(X, y, baseline=baseline, **options).calibration_.query("model == 'new'")
        pd.testing.assert_frame_equal(beside.reset_index(drop=True), alone)
    assert alone.ci_low.notna().all()


def test_a_constant_has_no_slope_though_its_last_digit_differs():
    risk = 0.3 + 1e-16 * (np.arange(90) % 2)
    with pytest.raises(ValueError, match="constant"):
        compare({"m": risk}, np.arange(90) % 3 == 0, scoring="calibration_slope")


def test_a_constant_has_no_slope_though_its_fits_differ():
    X, y = binary_cohort(1000)
    is_unrated = np.arange(1000) < 400
    X = logit(np.column_stack([np.where(is_unrated, 0.3, X["old"]), X["new"]]))
    models = {
        name: make_pipeline(
            FunctionTransformer(itemgetter((slice(None), [j]))), LogisticRegression()
        )
        for j, name in enumerate(["old", "new"])
    }
    options = {"scoring": "calibration_slope", "by": is_unrated, "refit": "cv", "cv": KFold(10)}
    old, new = compare(X, y, models, **options).scores_.query("segment == 'by=True'").itertuples()
    assert np.isnan(old.score)
    assert new.ci_low < 1 < new.ci_high


def test_an_estimate_outside_its_interval_carries_no_verdict():
    rng = np.random.default_rng(0)
    y = rng.normal(size=300)

    def distinct(y, predicted):
        return np.unique(predicted).size / len(y) + 1e-3 * np.mean(y * predicted)

    X = {"coarse": y.round(), "fine": y + rng.normal(size=300)}
    found = compare(X, y, scoring=make_scorer(distinct), margin=0.1, n_resamples=200)
    [row] = found.results_.itertuples()
    assert 0 < row.ci_low < row.ci_high < row.difference
    assert (row.verdict, row.non_inferior) == ("none", False)
    assert "estimate_outside_interval" in codes(found)


def test_a_difference_of_scores_that_resampling_shifts_carries_no_verdict():
    rng = np.random.default_rng(1)
    y = lfilter([1], [1, -0.8], rng.normal(size=600))
    X = {"old": y + rng.normal(size=600), "new": y + 0.8 * rng.normal(size=600)}
    scaled = make_scorer(lambda y, p: -np.mean(abs(y - p)) / np.mean(abs(np.diff(y))))
    found = compare(X, y, scoring=scaled, n_resamples=200)
    assert found.results_.verdict.item() == "none"
    assert "estimate_outside_interval" in codes(found)


def test_a_users_loss_is_pooled_in_segments_as_the_known_one_is():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 1))
    y = X[:, 0] + 6 * (rng.random(300) < 0.1)
    own = make_scorer(lambda y, p: np.sqrt(np.mean((y - p) ** 2)))
    scoring = {"own": own, "known": "root_mean_squared_error"}
    found = compare(X, y, Ridge(), scoring=scoring, refit="cv", cv=KFold(10), by=np.arange(300) % 7)
    assert found.scores_.score[::2].tolist() == approx(found.scores_.score[1::2].tolist())


def test_a_scorer_that_draws_at_random_is_not_tried_for_long():
    rng, calls = np.random.default_rng(0), []
    X = rng.integers(40, size=(150, 12)) / 40
    y = X[:, 0] + rng.normal(size=150)

    def jittered(model, X, y):
        calls.append(None)
        return -np.mean(abs(y - model.predict(X + 0.01 * rng.normal(size=X.shape))))

    compare(X, y, Ridge().fit(X, y), scoring=jittered, n_resamples=100)
    assert len(calls) < 1500


@pytest.mark.parametrize("copies", [255, 256])
@pytest.mark.parametrize("decimals", [1, 9])
def test_the_largest_counts_overflow_no_sum(copies, decimals):
    rng = np.random.default_rng(0)
    score = rng.normal(size=1200).round(decimals)
    y = score + rng.normal(0, 0.05, 1200) > 0.13
    rows = np.arange(1200).repeat(copies)
    comparison = compare(
        {"m": score}, y, scoring=["roc_auc", "average_precision"], resampling=[rows, rows[700:]]
    )
    expected = [
        function(y[rows[700:]], score[rows[700:]])
        for function in (metrics.roc_auc_score, metrics.average_precision_score)
    ]
    assert comparison.replicates_[1] == approx(expected, rel=1e-12)


@pytest.mark.parametrize(("kind", "shift"), [(np.float16, 0), (np.float16, 9), (np.float32, 18)])
@pytest.mark.parametrize("decimals", [1, 9])
def test_a_copy_that_its_type_has_rounded_is_scored_as_it_is(kind, shift, decimals):
    X, y = binary_cohort(2000)
    full = 1 / (1 + np.exp(-logit(X["new"]).round(decimals) - shift))
    models = {"full": full, "copy": full.astype(kind)}
    found = compare(models, y, scoring=["roc_auc", "mean_absolute_error"], n_resamples=100)
    functions = metrics.roc_auc_score, metrics.mean_absolute_error
    expected = [own(y, p.astype(float)) for own in functions for p in models.values()]
    assert found.scores_.score.tolist() == approx(expected, rel=1e-12)


def test_a_few_rows_of_another_class_leave_an_agreement_its_verdict():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=5000)
    X = {q: np.where(rng.random(5000) < q, y, rng.integers(3, size=5000)) for q in (0.5, 0.7)}
    y[:12] = 3
    row = compare(X, y, scoring="matthews_corrcoef").results_.iloc[0]
    assert row.ci_high - row.ci_low == approx(3.92 * row.std_error, rel=0.1)
