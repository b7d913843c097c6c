"""The pricing metrics, against plain definitions, scikit-learn and R."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import KFold, cross_val_score

from sklearn_pairboot import as_scorer, lift, tweedie_deviance
from tests.helpers import binary_cohort, codes, compare

DATA = Path(__file__).parent / "data"


def book(n=1500, frequency=0.08, seed=0):
    """Rates of a tariff with ties and of a better model, claims, their costs, and exposure."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    rates = {"old": frequency * np.exp(0.5 * x.round()), "new": frequency * np.exp(0.5 * (x + z))}
    exposure = rng.uniform(0.1, 2, n)
    claims = rng.poisson(rates["new"] * exposure)
    return rates, claims, claims * rng.lognormal(-0.7, 1.2, n), exposure


def plain_lift(y, p, w, fraction=0.3):
    room, amount = fraction * w.sum(), 0.0
    for level in np.unique(p[w > 0])[::-1]:
        tied = p == level
        taken = min(room, w[tied].sum())
        room, amount = room - taken, amount + taken * np.average(y[tied], weights=w[tied])
    return amount / fraction / (w @ y)


def plain_gini(y, p, w):
    own, perfect = ((w * y) @ np.sign(order[:, None] - order) @ w for order in (p, y))
    return own / perfect


def plain_slope(y, p, w):
    seen = np.average(np.log(p), weights=w * y)
    return optimize.brentq(
        lambda b: np.average(np.log(p), weights=w * p**b) - seen, -80, 80, xtol=1e-13
    )


def plain_tweedie(y, p, w):
    return mean_tweedie_deviance(y, p, sample_weight=w, power=1.5)


DEFINED = [
    (lift(0.3), plain_lift),
    ("normalized_gini", plain_gini),
    (tweedie_deviance(1.5), plain_tweedie),
    ("calibration_intercept", lambda y, p, w: np.log((w @ y) / (w @ p))),
    ("calibration_slope", plain_slope),
]
SCORING = [entry for entry, _ in DEFINED]


@pytest.mark.parametrize("outcome", ["claims", "costs"])
def test_replicates_are_the_definitions_on_the_repeated_rows(outcome):
    rates, claims, costs, exposure = book()
    totals, rng = claims if outcome == "claims" else costs, np.random.default_rng(1)
    weight, region = rng.integers(3, size=totals.size), rng.integers(2, size=totals.size)
    groups = np.arange(totals.size) // 3
    design = {"sample_weight": weight, "groups": groups, "stratify": groups % 2, "by": region}
    found = compare(rates, totals, scoring=SCORING, exposure=exposure, n_resamples=100, **design)
    y, w = totals / exposure, weight * exposure
    values = [found.scores_.score.to_numpy(), *found.replicates_[:2]]
    for own, rows in zip(values, [np.arange(y.size), *found.iter_resamples()], strict=False):
        expected = [
            define(y[part], p[part], w[part])
            for part in (rows, rows[region[rows] == 0], rows[region[rows] == 1])
            for _, define in DEFINED
            for p in rates.values()
        ]
        assert own == approx(expected, rel=1e-8)


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0, 0.5, 7.25]),
            st.sampled_from([0.1, 0.3, 0.5, 2.0]),
            st.sampled_from([0.0, 0.5, 1.0, 3.7]),
        ),
        min_size=4,
        max_size=20,
    )
)
def test_ties_and_weightless_rows(table):
    y, p, w = np.array(table).T
    assume(len(set(y[w > 0])) > 1)
    found = compare({"m": p}, y, scoring=SCORING[:2], sample_weight=w, n_resamples=100)
    for values, rows in zip(found.replicates_[:8], found.iter_resamples(), strict=False):
        data = y[rows], p[rows], w[rows]
        has_amount, varies = data[2] @ data[0] > 0, len(set(data[0][data[2] > 0])) > 1
        expected = plain_lift(*data) if has_amount else np.nan
        expected = [expected, plain_gini(*data) if varies else np.nan]
        assert values == approx(expected, abs=1e-9, nan_ok=True)


def test_a_tie_at_the_cut_is_shared():
    # The top 40% are the first row, and a third of the three that tie.
    found = compare({"m": [9, 5, 5, 5, 1]}, [4.5, 6, 0, 0, 1.5], scoring=lift(0.4))
    assert found.scores_.score.item() == approx((4.5 + 2) / 2 / 2.4)


def test_many_equal_rows_are_counted_whole():
    predictions, y = binary_cohort(3000)
    p = predictions["new"].round(2)
    resamples = [np.arange(3000).repeat(255), np.arange(3000).repeat(300)]
    for rows in resamples:
        found = compare({"m": p}, y, scoring=lift(0.3), resampling=[rows])
        assert found.replicates_.item() == approx(plain_lift(y, p, np.ones(3000)))


@pytest.mark.parametrize("outcome", ["claims", "cost"])
def test_the_log_link_is_that_of_r(outcome):
    data = pd.read_csv(DATA / "policies.csv")
    expected = json.loads((DATA / "policies.json").read_text())[outcome]
    design = {"exposure": data.exposure, "sample_weight": data.weight, "n_resamples": 100}
    found = compare(data[["rate"]], data[outcome], scoring=list(expected), **design)
    assert found.scores_.score.tolist() == approx(list(expected.values()), rel=1e-9)


def test_exposure_decides_the_link_where_counts_are_all_0_or_1():
    predictions, y = binary_cohort()
    p, ones = predictions["new"], np.ones(y.size)
    as_counts = compare({"m": p}, y, scoring="calibration_slope", exposure=ones)
    assert as_counts.scores_.score.item() == approx(plain_slope(y, p, ones))
    as_classes = compare({"m": p}, y, scoring=["calibration_slope", "mean_poisson_deviance"])
    alone = compare(
        {"m": p}, np.where(y, "yes", "no"), scoring="calibration_slope", pos_label="yes"
    )
    assert as_classes.scores_.score[0] == alone.scores_.score.item()
    assert abs(alone.scores_.score.item() - as_counts.scores_.score.item()) > 0.1


def test_the_slope_ignores_the_units():
    rates, _, costs, exposure = book()
    scaled = {"m": rates["new"], "tiny": 1e-15 * rates["new"], "huge": 1e15 * rates["new"]}
    options = {"scoring": "calibration_slope", "exposure": exposure, "n_resamples": 100}
    scores = compare(scaled, 1e-14 * costs, **options).scores_.score
    assert scores.tolist() == approx([plain_slope(costs / exposure, rates["new"], exposure)] * 3)


def test_the_slope_is_undefined_where_all_claims_lie_at_one_end():
    p, y = np.array([1.0, 1, 2, 3, 4, 5, 5, 8]), np.array([0.5, 0, 0, 2.5, 0, 0, 0, 1.5])
    found = compare({"m": p}, y, scoring="calibration_slope", n_resamples=500)
    inside = [
        y[rows].any() and p[rows].min() < p[rows][y[rows] > 0].mean() < p[rows].max()
        for rows in found.iter_resamples()
    ]
    np.testing.assert_array_equal(~np.isnan(found.replicates_[:, 0]), inside)
    assert found.undefined_.reason.item().startswith("no events, or predictions")


def test_the_normalized_gini_of_classes_is_the_gini():
    predictions, y = binary_cohort(prevalence=0.08)
    predictions["perfect"] = y + predictions["new"] / 2
    labels = np.where(y, "lapsed", "stayed")
    found = compare(predictions, labels, scoring=["gini", "normalized_gini"], pos_label="lapsed")
    for table in (found.scores_, found.results_):
        gini, normalized = table[["ci_low", "ci_high"]].to_numpy().reshape(2, -1)
        assert normalized == approx(gini, abs=1e-6)


def test_a_top_without_a_claim_has_exact_limits_and_is_not_taken_for_reversed():
    p, claims = np.arange(400.0), np.isin(np.arange(400), np.arange(100, 340, 30)).astype(int)
    for design in ({}, {"exposure": np.ones(400)}):
        found = compare({"m": p}, claims, scoring=lift(0.1), **design)
        upper = stats.binomtest(0, 8).proportion_ci().high
        assert found.scores_[["score", "ci_high"]].iloc[0].tolist() == approx([0, 10 * upper])
        assert "reversed_scores" not in codes(found)


def test_reversed_rates_get_no_verdict():
    rates, claims, _, exposure = book(frequency=0.5)
    rates["new"] = -rates["new"]
    found = compare(rates, claims, scoring=lift(0.1), exposure=exposure)
    assert "reversed_scores" in codes(found)
    assert found.results_.verdict.item() == "none"


def test_each_metric_allows_for_a_large_claim():
    rates, _, costs, exposure = book()
    found = compare(rates, costs, scoring=SCORING, exposure=exposure, n_resamples=300)
    widened = found.widenings_.query("part == 'rare outcomes'")
    assert set(widened.metric) == set(found.scores_.metric)
    assert pickle.loads(pickle.dumps(found)).summary() == found.summary()


@pytest.mark.parametrize(("entry", "define"), DEFINED[:3])
def test_as_scorer(entry, define):
    rates, claims, _, exposure = book(400, 0.5)
    X, y = np.log(rates["new"])[:, None], claims / exposure
    model = PoissonRegressor(alpha=0).fit(X, y, exposure)
    score = as_scorer(entry)(model, X, y, sample_weight=exposure)
    sign = -1 if define is plain_tweedie else 1
    assert sign * score == approx(define(y, model.predict(X), exposure))


def test_a_classifier_is_scored_by_its_probabilities():
    predictions, y = binary_cohort()
    X, folds = predictions["new"][:, None], KFold(2)
    scores = cross_val_score(LogisticRegression(), X, y, scoring=as_scorer(lift(0.3)), cv=folds)
    assert scores == approx([plain_lift(y[t], X[t, 0], np.ones(200)) for _, t in folds.split(X)])


@pytest.mark.parametrize("refit", ["cv", "out-of-bag"])
def test_refit(refit):
    rates, claims, _, exposure = book(1200, 0.4)
    X, y = np.log(np.column_stack(list(rates.values()))), claims / exposure
    models = {"flat": DummyRegressor(), "glm": PoissonRegressor(alpha=0)}
    options = {"refit": refit, "exposure": exposure, "n_resamples": 30}
    found = compare(X, claims, models, scoring=SCORING[:4], **options)
    assert found.results_.verdict[:3].tolist() == ["better"] * 3
    assert found.scores_.score[[0, 2]].tolist() == approx([1, 0], abs=1e-9)
    shrunk = {"glm": models["glm"], "shrunk": PoissonRegressor(alpha=0.25)}
    slopes = compare(X, claims, shrunk, scoring="calibration_slope", **options)
    assert slopes.calibration_.status.tolist() == ["consistent with target", "above target"]
    assert found.scores_.score[3] == approx(plain_gini(y, rates["new"], exposure), abs=0.03)


@pytest.mark.parametrize(
    ("make", "value", "message"),
    [
        *((lift, value, "between 0 and 1") for value in (0, 1, 10, np.nan, "0.1")),
        (tweedie_deviance, 0.5, "No Tweedie deviance"),
        *((tweedie_deviance, value, "finite number") for value in (np.nan, None)),
    ],
)
def test_bad_arguments(make, value, message):
    with pytest.raises(ValueError, match=message):
        make(value)


@pytest.mark.parametrize("scoring", [lift(0.1), "normalized_gini", "calibration_slope"])
def test_recoveries_are_refused(scoring):
    with pytest.raises(ValueError, match="amounts of zero or more"):
        compare({"m": [1.0, 2, 3, 4]}, [0, -1.5, 2, 4], scoring=scoring)


def test_a_rate_of_zero_has_no_logarithm_unless_it_has_no_exposure():
    p, y = {"m": [0.0, 2, 3, 4, 5]}, [0, 1, 0, 2, 1]
    with pytest.raises(ValueError, match="no logarithm"):
        compare(p, y, scoring="calibration_slope")
    found = compare(p, y, scoring="calibration_intercept", exposure=[0, 1, 1, 1, 1])
    assert found.scores_.score.item() == approx(np.log(4 / 14))


def test_a_flat_tariff_has_no_gini_and_no_slope_but_leaves_the_others_theirs():
    rates, _, costs, exposure = book()
    options = {"scoring": ["normalized_gini", "calibration_slope"], "exposure": exposure}
    flat = {"flat": np.full(costs.size, 0.3)}
    both = compare(flat | {"new": rates["new"]}, costs, **options)
    alone = compare({"new": rates["new"]}, costs, **options)
    assert both.scores_[["score", "ci_low", "ci_high"]].iloc[0].tolist() == [0, 0, 0]
    assert both.calibration_.status[0] == "none"
    assert both.calibration_.score[1] == alone.calibration_.score[0]
    with pytest.raises(ValueError, match="undefined for model 'flat'"):
        compare(flat, costs, **options)
