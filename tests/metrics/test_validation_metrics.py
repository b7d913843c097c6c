"""The package's own metrics, against plain definitions on the repeated rows."""

from decimal import Decimal
from itertools import islice

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, stats
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV

from sklearn_pairboot import as_scorer, at_threshold, partial_auc, sensitivity_at_specificity
from tests.helpers import binary_cohort, compare, logistic


def roc(y, p, w):
    return metrics.roc_curve(y, p, sample_weight=w, drop_intermediate=False)[:2]


def lorenz_gini(y, p, w):
    levels = np.unique(p)
    x = np.cumsum([0] + [w[p == level].sum() for level in levels]) / w.sum()
    amount = np.cumsum([0] + [(w * y)[p == level].sum() for level in levels]) / (w * y).sum()
    return 1 - 2 * np.trapezoid(amount, x)


def intercept(y, p, w):
    return optimize.brentq(lambda a: w @ (y - expit(a + logit(p))), -40, 40, xtol=1e-14)


def slope(y, p, w):
    fit = logistic(1e-300, solver="newton-cholesky", tol=1e-13)
    return fit.fit(logit(p)[:, None], y, sample_weight=w).coef_.item()


def sensitivity(y, p, w):
    false, true = roc(y, p, w)
    return true[false <= 0.25 + 1e-12].max()


TIE_PROOF = {
    "auc": ("roc_auc", lambda y, p, w: metrics.roc_auc_score(y, p, sample_weight=w)),
    "ap": (
        "average_precision",
        lambda y, p, w: metrics.average_precision_score(y, p, sample_weight=w),
    ),
    "gini": ("gini", lambda y, p, w: 2 * metrics.roc_auc_score(y, p, sample_weight=w) - 1),
    "ks": ("ks", lambda y, p, w: np.abs(np.subtract(*roc(y, p, w))).max()),
    "lorenz": ("lorenz_gini", lorenz_gini),
    "oe": ("observed_expected", lambda y, p, w: (w @ y) / (w @ p)),
    "intercept": ("calibration_intercept", intercept),
    "partial": (
        partial_auc(0.3),
        lambda y, p, w: metrics.roc_auc_score(y, p, sample_weight=w, max_fpr=0.3),
    ),
    "sensitivity": (sensitivity_at_specificity(0.75), sensitivity),
    "f1": (at_threshold("f1", 0.5), lambda y, p, w: metrics.f1_score(y, p >= 0.5, sample_weight=w)),
    "macro": (
        at_threshold("f1_macro", 0.5),
        lambda y, p, w: metrics.f1_score(y, p >= 0.5, sample_weight=w, average="macro"),
    ),
}
rows_with_ties = st.lists(
    st.tuples(
        st.integers(0, 1),
        st.sampled_from([0.1, 0.3, 0.5, 0.7, 0.95]),
        st.sampled_from([0.0, 0.5, 1.0, 1.0, 3.7]),
        st.integers(0, 7),
    ),
    min_size=6,
    max_size=25,
)


@given(rows_with_ties)
def test_ties_weights_and_groups(table):
    y, p, w, groups = map(np.array, zip(*table, strict=True))
    assume(len(set(y[w > 0])) == 2 and len(set(groups)) > 1)
    scoring = {name: entry for name, (entry, _) in TIE_PROOF.items()}
    comparison = compare(
        {"m": p}, y, scoring=scoring, sample_weight=w, groups=groups, n_resamples=100
    )
    found = [comparison.scores_.score.to_numpy(), *comparison.replicates_]
    for values, rows in zip(
        found[:4], [np.arange(y.size), *comparison.iter_resamples()], strict=False
    ):
        if len(set(y[rows][w[rows] > 0])) < 2:
            assert np.isnan(values[:4]).all()
        else:
            expected = [define(y[rows], p[rows], w[rows]) for _, define in TIE_PROOF.values()]
            assert values == approx(expected, abs=1e-9)


@pytest.mark.parametrize(("n", "sharpness"), [(60, 1), (5000, 1), (5000, 6), (5000, 0.02)])
def test_logistic_calibration(n, sharpness):
    predictions, y = binary_cohort(n)
    p = expit(np.clip(sharpness * logit(predictions["new"]) + 0.4, -30, 30))
    rng = np.random.default_rng(0)
    w = rng.gamma(2, size=n)
    scoring = ["calibration_intercept", "calibration_slope"]
    comparison = compare(
        {"m": p}, y, scoring=scoring, sample_weight=w, groups=np.arange(n) // 2, n_resamples=100
    )
    for values, rows in zip(comparison.replicates_[:5], comparison.iter_resamples(), strict=False):
        data = y[rows], p[rows], w[rows]
        assert values == approx([intercept(*data), slope(*data)], rel=1e-9, abs=1e-9)
    assert comparison.calibration_.target.tolist() == [0, 1]


def test_the_slope_is_undefined_exactly_where_the_classes_separate():
    y = np.array([0, 0, 1, 0, 1, 0, 1, 1])
    p = np.array([0.1, 0.2, 0.3, 0.3, 0.5, 0.6, 0.8, 0.9])
    comparison = compare({"m": p}, y, scoring="calibration_slope")
    overlaps = []
    for rows in comparison.iter_resamples():
        low, high = p[rows][y[rows] == 0], p[rows][y[rows] == 1]
        overlaps.append(
            low.size and high.size and high.min() < low.max() and low.min() < high.max()
        )
    np.testing.assert_array_equal(~np.isnan(comparison.replicates_[:, 0]), np.array(overlaps, bool))


def test_certain_predictions_have_no_log_odds():
    with pytest.raises(ValueError, match="exactly 0 or 1"):
        compare({"m": [0.0, 0.4, 0.5, 0.9]}, [0, 1, 0, 1], scoring="calibration_slope")


def test_ks_is_two_sided_and_a_constant_has_no_gini():
    predictions, y = binary_cohort()
    p = predictions["old"].round(1)
    found = compare({"m": p, "reversed": -p, "constant": 0 * p}, y, scoring=["ks", "gini"])
    distance = stats.ks_2samp(p[y == 1], p[y == 0]).statistic
    assert found.scores_.score[[0, 1, 2, 5]].tolist() == approx([distance, distance, 0, 0])


def test_lorenz_gini_and_observed_expected_with_exposure():
    rng = np.random.default_rng(0)
    exposure, rate = rng.uniform(0.1, 1, 300), rng.choice([0.2, 0.5, 2.0], 300)
    claims = rng.poisson(exposure * rate) * rng.gamma(2, size=300)
    comparison = compare(
        {"m": rate}, claims, exposure=exposure, scoring=["lorenz_gini", "observed_expected"]
    )
    for values, r in zip(
        comparison.replicates_, islice(comparison.iter_resamples(), 3), strict=False
    ):
        gini = lorenz_gini(claims[r] / exposure[r], rate[r], exposure[r])
        assert values == approx([gini, claims[r].sum() / (rate[r] @ exposure[r])])


def test_the_raw_partial_area():
    found = compare({"m": [4, 3, 2, 1]}, [1, 0, 1, 0], scoring=partial_auc(0.75, standardize=False))
    assert found.scores_.score.item() == approx(0.5 * 0.5 + 0.25 * 1)


def test_a_loss_differs_by_a_percentage_with_its_own_interval():
    X, y = binary_cohort()
    comparison = compare(
        X, y, scoring=["roc_auc", "brier_score", "neg_log_loss"], method="percentile"
    )
    table = comparison.percentages_
    assert table.metric.tolist() == ["brier_score", "neg_log_loss"]
    old, new = (metrics.brier_score_loss(y, p) for p in X.values())
    ratios = 100 * (comparison.replicates_[:, 3] / comparison.replicates_[:, 2] - 1)
    assert table.percent_difference[0] == approx(100 * (new / old - 1))
    assert [table.ci_low[0], table.ci_high[0]] == approx(np.quantile(ratios, [0.025, 0.975]))
    assert table.percent_difference[1] > 0


@pytest.mark.parametrize("name", ["auc", "gini", "ks", "lorenz", "partial", "sensitivity", "f1"])
def test_as_scorer_agrees_with_the_definition(name):
    entry, define = TIE_PROOF[name]
    predictions, y = binary_cohort()
    X, w = np.column_stack(list(predictions.values())), np.linspace(1, 2, 400)
    words = np.where(y, "bad", "ok")
    scorer = as_scorer(entry, pos_label="bad")
    search = GridSearchCV(LogisticRegression(), {"tol": [0.1, 1e-4]}, scoring=scorer, cv=2).fit(
        X, words
    )
    expected = define(y, search.predict_proba(X)[:, 0], w)
    assert scorer(search.best_estimator_, X, words, sample_weight=w) == approx(expected)
    again = compare(X, words, search.best_estimator_, scoring=scorer, sample_weight=w)
    assert again.scores_.score.item() == approx(expected)


def test_as_scorer_negates_losses_and_refuses_targets():
    X, y = np.arange(8.0)[:, None], np.array([0, 1, 0, 2, 1, 3, 2, 5])
    model = PoissonRegressor().fit(X, y)
    assert as_scorer("max_error")(model, X, y) == -metrics.max_error(y, model.predict(X))
    assert as_scorer("lorenz_gini")(model, X, y) == approx(lorenz_gini(y, X[:, 0], np.ones(8)))
    with pytest.raises(ValueError, match="no better direction"):
        as_scorer("calibration_slope")


@pytest.mark.parametrize("pos_label", [None, 0])
@pytest.mark.parametrize(
    ("entry", "define"),
    [
        (at_threshold("f1", 0.3), lambda y, p: metrics.f1_score(y, p >= 0.3)),
        (metrics.get_scorer("f1"), lambda y, p: metrics.f1_score(y, p > 0.5)),
        (metrics.make_scorer(metrics.zero_one_loss), lambda y, p: -np.mean(y != (p > 0.5))),
    ],
)
def test_a_scorer_means_the_same_in_a_search_and_in_a_comparison(entry, define, pos_label):
    predictions, y = binary_cohort()
    X, event = predictions["new"][:, None], 1 if pos_label is None else pos_label
    model, scorer = LogisticRegression().fit(X, y), as_scorer(entry, pos_label=pos_label)
    expected = define(y == event, model.predict_proba(X)[:, event])
    assert scorer(model, X, y) == approx(expected)
    assert compare(X, y, model, scoring=scorer).scores_.score.item() == approx(expected)


def test_symmetric_scorers_need_no_pos_label():
    predictions, y = binary_cohort()
    X, words = predictions["new"][:, None], np.where(y, "bad", "ok")
    found = as_scorer("gini")(LogisticRegression().fit(X, words), X, words)
    assert found == approx(2 * metrics.roc_auc_score(y, X) - 1)


@pytest.mark.parametrize("convert", [str, Decimal])
def test_amounts_held_as_text_or_decimals(convert):
    amounts, X = ["0", "100.81", "0", "20", "7.5"], {"m": [1.0, 50, 2, 30, 10]}
    found = compare(X, list(map(convert, amounts)), scoring="observed_expected")
    assert found.scores_.score.item() == approx(128.31 / 93)


def test_labels_1_and_2_are_not_taken_for_counts():
    predictions, y = binary_cohort()
    with pytest.raises(ValueError, match="pos_label"):
        compare(predictions, y + 1, scoring="observed_expected")


def test_severity_ignores_rows_without_claims():
    cost, claims, predicted = (
        np.array([0, 90, 0, 300, 50]),
        np.array([0, 1, 0, 2, 1]),
        np.arange(60.0, 110, 10),
    )
    scoring = ["mean_gamma_deviance", metrics.make_scorer(metrics.d2_tweedie_score, power=2)]
    found = compare({"m": predicted}, cost, exposure=claims, scoring=scoring)
    data = ([90, 150, 50], predicted[claims > 0])
    expected = [
        metrics.mean_gamma_deviance(*data, sample_weight=[1, 2, 1]),
        metrics.d2_tweedie_score(*data, sample_weight=[1, 2, 1], power=2),
    ]
    assert found.scores_.score.tolist() == approx(expected)
