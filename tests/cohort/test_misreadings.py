"""Predictions are read as what they are, or refused, or given no verdict."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit, logit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer

from sklearn_pairboot import ScorerPair, at_threshold, partial_auc
from tests.helpers import binary_cohort, codes, compare

CLASSES = np.array(["low", "medium", "high"])


def three_classes(n=600, strength=2.0, seed=0):
    """Calibrated probabilities in the order of CLASSES, and each row's position in it."""
    rng = np.random.default_rng(seed)
    position = rng.integers(3, size=n)
    signal = strength * np.eye(3)[position] + rng.normal(size=(n, 3))
    return softmax(strength * signal, axis=1), position


def verdicts(comparison):
    return set(comparison.results_.verdict)


@pytest.mark.parametrize(
    "name", ["loan_id", "ID", "loanId", "Unnamed: 0", "index", "USUBJID", "account"]
)
@pytest.mark.parametrize("scoring", ["gini", "log_loss", "mean_loss"])
def test_an_id_beside_the_predictions_is_refused_with_the_join(name, scoring):
    X, y = binary_cohort()
    y = None if scoring == "mean_loss" else y
    frame = pd.DataFrame({name: np.arange(400) + 1000, "pd": X["new"]})
    shuffled = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    for given in ({"a": frame, "b": shuffled}, pl.from_pandas(frame.astype({name: str}))):
        with pytest.raises(ValueError, match=f"merge.*on='{name}'"):
            compare(given, y, scoring=scoring)


def test_whole_number_predictions_are_no_id():
    rng = np.random.default_rng(0)
    price = rng.lognormal(12, 0.5, 200)
    X = pd.DataFrame(
        {"valuer": (price * rng.lognormal(0, 0.2, 200)).astype(int), "model": price * 1.01}
    )
    assert verdicts(compare(X, price, scoring="mean_absolute_error")) == {"better"}
    with_id = pd.DataFrame({"house": rng.permutation(200), "price": price})
    with pytest.raises(ValueError, match="holds ids"):
        compare({"m": with_id}, with_id, scoring="r2")


def test_outputs_that_are_labelled_by_position_follow_their_labels():
    y = pd.DataFrame({0: [1.0, 2, 3], 1: [7.0, 8, 9]})
    assert compare({"m": y[[1, 0]]}, y, scoring="r2").scores_.score.item() == 1


def test_two_columns_must_be_two_classes():
    X, y = binary_cohort()
    p, noise = X["new"], np.random.default_rng(1).normal(size=400)
    with_id = pd.DataFrame({"loan": np.arange(400), "pd": p})
    for given in (with_id, with_id.to_numpy(), np.column_stack([noise, noise + logit(p)])):
        for labels in (None, [0, 1]):
            with pytest.raises(ValueError, match="merge"):
                compare({"m": given}, y, scoring="gini", labels=labels)
    both = np.column_stack([1 - p, p])
    found = compare({"logs": np.log(both), "percent": 100 * both}, y, scoring="roc_auc")
    assert found.scores_.score.tolist() == approx([metrics.roc_auc_score(y, p)] * 2)


def test_a_column_that_is_no_class_does_not_become_one():
    p, position = three_classes()
    frame = pd.DataFrame(p, columns=CLASSES).assign(amount=5000.0)
    with pytest.raises(ValueError, match="more than the classes"):
        compare({"m": frame}, CLASSES[position], scoring="accuracy")


@pytest.mark.parametrize("names", [["p_lo", "p_med", "p_hi"], ["p_low", "p_med", "p_high"]])
def test_names_that_match_no_class_need_labels(names):
    p, position = three_classes()
    frame, y = pd.DataFrame(p, columns=names), CLASSES[position]
    with pytest.raises(ValueError, match="in labels"):
        compare({"m": frame}, y, scoring="accuracy")
    found = compare({"m": frame}, y, scoring="accuracy", labels=pl.Series(CLASSES))
    assert found.scores_.score.item() == approx(np.mean(p.argmax(axis=1) == position))
    with pytest.raises(ValueError, match=r"one order|not in the order"):
        compare({"m": frame, "r": frame[names[::-1]]}, y, scoring="accuracy", labels=CLASSES)


def test_outputs_whose_names_match_nothing_are_refused():
    y = pd.DataFrame({"height": [1.0, 2, 3], "width": [7.0, 8, 9]})
    predicted = pd.DataFrame({"w_hat": y.width, "h_hat": y.height})
    with pytest.raises(ValueError, match="to_numpy"):
        compare({"m": predicted}, y, scoring="r2")
    with pytest.raises(ValueError, match="one order"):
        compare({"a": y, "b": y[["width", "height"]]}, y.to_numpy(), scoring="r2")
    numbered = y.set_axis(["V1", "V2"], axis=1)
    assert compare({"m": numbered}, y, scoring="r2").scores_.score.item() == 1


@pytest.mark.parametrize("scoring", ["accuracy", "log_loss", "roc_auc_ovr"])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 1, 0]])
def test_unnamed_columns_in_another_order_get_no_verdict(scoring, order):
    p, position = three_classes()
    X = {"sorted": p[:, np.argsort(CLASSES)], "other": p[:, order]}
    found = compare(X, CLASSES[position], scoring=scoring)
    assert verdicts(found) == {"none"}
    assert "'other'" in found.diagnostics_.query("code == 'swapped_classes'").message.item()


@pytest.mark.parametrize(
    "recode",
    [
        lambda predicted: predicted - 1,
        lambda predicted: predicted + 1.0,
        lambda predicted: np.where(predicted == 2, 20, predicted),
    ],
)
def test_labels_in_another_coding_are_refused(recode):
    p, position = three_classes()
    X, y = {"m": recode(p.argmax(axis=1) + 1)}, position + 1
    with pytest.raises(ValueError, match="Code the predictions as y is coded"):
        compare(X, y, scoring="accuracy")
    found = compare(X, y, scoring="accuracy", labels=[0, 1, 2, 3, 4, 20])
    assert found.scores_.score.item() == approx(np.mean(X["m"] == y))


@pytest.mark.parametrize("scoring", ["accuracy", make_scorer(lambda y, p: np.mean(y == p))])
def test_a_shift_is_seen_where_the_lowest_code_is_never_predicted(scoring):
    y = np.repeat([1, 2, 3], [3, 50, 50])
    with pytest.raises(ValueError, match="Code the predictions as y is coded"):
        compare({"m": np.maximum(y - 1, 1)}, y, scoring=scoring)


def test_rare_classes_on_either_side_are_no_other_coding():
    y = np.r_[np.arange(100) % 3, 3]
    predicted = np.r_[4, y[1:-1], 0]
    found = compare({"m": predicted, "constant": 0 * y}, y, scoring="accuracy")
    assert found.scores_.score.tolist() == approx([99 / 101, 34 / 101])


@pytest.mark.parametrize(
    "scoring",
    [
        *("gini", "average_precision", "log_loss", "lorenz_gini", "mean_squared_error"),
        make_scorer(lambda y, p: np.mean(y * p), response_method="predict_proba"),
        lambda model, X, y: np.mean(y * model.predict_proba(X)[:, 1]),
        *(partial_auc(0.2), at_threshold("f1", 0.5), ScorerPair("roc_auc", "roc_auc")),
    ],
)
def test_reversed_scores_get_no_verdict(scoring):
    X, y = binary_cohort()
    assert "reversed_scores" not in codes(compare(X, y, scoring=scoring, n_resamples=100))
    for given in ({k: 1 - p for k, p in X.items()}, X | {"old": 1 - X["old"]}):
        found = compare(
            given, y, scoring=scoring, margin=0.5, by=np.arange(400) % 2, n_resamples=100
        )
        assert verdicts(found) == {"none"}
        assert not found.results_.non_inferior.any()
        assert found.confidence_set() == ["old", "new"]
        assert set(found.confidence_interval(0.5).verdict) == {"none"}


def test_the_level_gives_reversal_away_where_events_are_few():
    X, y = binary_cohort(150, prevalence=0.05)
    found = compare(
        {"flat": np.full(150, 0.05), "good": 0.96 - X["old"] / 5}, y, scoring="brier_score"
    )
    assert verdicts(found) == {"none"}
    assert "1 less the rate" in found.diagnostics_.query("code == 'reversed_scores'").message.item()


def test_ks_is_the_same_either_way_and_keeps_its_verdict():
    X, y = binary_cohort()
    found = compare({k: -p for k, p in X.items()}, y, scoring=["ks", "gini"]).results_
    assert found.verdict.tolist() == ["better", "none"]
    assert found.difference[0] == approx(compare(X, y, scoring="ks").results_.difference[0])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_recoded_labels_get_no_verdict_but_a_model_that_fails_every_row_does(n_classes):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=300)
    good = np.where(rng.random(300) < 0.8, y, rng.integers(n_classes, size=300))
    X = {"good": good, "recoded": (good + 1) % n_classes, "broken": (y + 1) % n_classes}
    assert compare(X, y, scoring="accuracy").results_.verdict.tolist() == ["none", "worse"]


def test_a_model_of_grades_that_has_drifted_is_not_swapped():
    rng = np.random.default_rng(0)
    z, cuts = rng.normal(size=3000), np.linspace(-1.2, 1.2, 4)
    y = np.digitize(z + 0.4 * rng.logistic(size=3000), cuts)
    X = {
        name: np.diff(expit((cuts + drift - z[:, None]) / 0.4), prepend=0, append=1)
        for name, drift in {"stale": 0.8, "fresh": 0}.items()
    }
    assert verdicts(compare(X, y, scoring="log_loss")) == {"better"}


def test_only_the_reversed_model_loses_its_verdict():
    X, y = binary_cohort()
    found = compare(X | {"points": 600 - 20 * logit(X["new"])}, y, scoring="gini")
    assert found.results_.verdict.tolist() == ["better", "none"]


def test_models_that_were_trained_on_the_other_coding_get_no_verdict():
    X, y = binary_cohort()
    X = np.column_stack(list(X.values()))
    models = {"weak": LogisticRegression(max_iter=500).fit(X * [1, 0], 1 - y)}
    models["strong"] = LogisticRegression().fit(X, 1 - y)
    for scoring in ("roc_auc", "accuracy"):
        assert verdicts(compare(X, y, models, scoring=scoring)) == {"none"}


@pytest.mark.parametrize("group_size", [1, 20])
def test_a_useless_model_is_seldom_taken_for_reversed(group_size):
    flagged = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        groups = np.arange(600) // group_size
        risk = expit(2 * rng.normal(size=600)[groups] - 3)
        y = np.r_[0, 1, rng.random(598) < risk[2:]]
        X = {"noise": expit(2 * rng.normal(size=600)[groups] - 4), "true": risk}
        found = compare(X, y, scoring="brier_score", groups=groups, n_resamples=100)
        flagged += "reversed_scores" in codes(found)
    assert flagged <= 1


@pytest.mark.parametrize("scoring", ["gini", "ks", "average_precision", "lorenz_gini"])
def test_ordered_grades_rank_the_rows(scoring):
    X, y = binary_cohort()
    letters = ["AAA", "AA", "A", "BBB", "BB"]
    grades = pd.Series(pd.qcut(X["new"], 5, labels=letters))
    given = {"codes": grades.cat.codes, "pandas": grades, "intervals": pd.qcut(X["new"], 5)}
    given["polars"] = pl.Series(grades.tolist(), dtype=pl.Enum(letters))
    for name, levels in {
        "dotted": ["1.8", "1.9", "1.10", "2.1", "2.10"],
        "down": range(5, 0, -1),
    }.items():
        given[name] = grades.cat.rename_categories(levels)
    assert not compare(given, y, scoring=scoring).differences_.any()
    with pytest.raises(ValueError, match="ordered categorical"):
        compare({"m": grades.astype(str)}, y, scoring=scoring)
    with pytest.raises(ValueError, match="not numbers"):
        compare({"m": grades}, y, scoring="brier_score")


def test_rounded_probabilities_still_rank():
    p, position = three_classes(strength=0.7)
    p = p.round(2)
    expected = np.mean([metrics.roc_auc_score(position == k, p[:, k]) for k in range(3)])
    assert compare({"m": p}, position, scoring="roc_auc_ovr").scores_.score.item() == approx(
        expected
    )
    with pytest.raises(ValueError, match="do not sum to 1"):
        compare({"m": p}, position, scoring="log_loss")


def policies(n=4000, seed=0):
    rng = np.random.default_rng(seed)
    rate, exposure = rng.gamma(3, 0.1, n), rng.uniform(0.05, 1, n)
    return rate, exposure, rng.poisson(rate * exposure)


def own_error(y, predicted, sample_weight):
    return -np.average((y - predicted) ** 2, weights=sample_weight)


@pytest.mark.parametrize(
    "scoring",
    [
        make_scorer(own_error),
        lambda m, X, y, sample_weight: own_error(y, m.predict(X), sample_weight),
    ],
)
def test_totals_are_noticed_under_a_scorer_of_the_users(scoring):
    rate, exposure, claims = policies()
    X = {"flat": np.full(rate.size, 0.3), "rate": rate, "count": rate * exposure}
    found = compare(X, claims, scoring=scoring, exposure=exposure, n_resamples=200)
    assert found.results_.verdict.tolist() == ["better", "none"]


@pytest.mark.parametrize("scoring", ["mean_poisson_deviance", "lorenz_gini", "r2"])
def test_expected_counts_passed_as_rates_get_no_verdict(scoring):
    rate, exposure, claims = policies()
    X = {"flat": np.full(rate.size, 0.3), "rate": rate, "count": rate * exposure}
    found = compare(X, claims, scoring=[scoring, "observed_expected"], exposure=exposure)
    assert found.results_.verdict.tolist()[:2] == ["better", "none"]
    assert (found.calibration_.status == "none").tolist() == [False, False, True]
    assert "'count'" in found.diagnostics_.query("code == 'totals_for_rates'").message.item()


def test_rates_that_truly_rise_with_exposure_keep_their_verdict():
    rate, exposure, _ = policies()
    claims = np.random.default_rng(1).poisson(4 * rate * exposure**2)
    X = {"flat": np.full(rate.size, 0.8), "rising": 4 * rate * exposure}
    found = compare(X, claims, scoring="mean_poisson_deviance", exposure=exposure)
    assert verdicts(found) == {"better"}


@pytest.mark.parametrize(("scale", "places"), [(1, 15), (1, 4), (1_000_003, 15)])
def test_rates_passed_as_totals_are_refused(scale, places):
    rate, exposure, claims = policies()
    rates = (scale * claims / exposure).round(places)
    with pytest.raises(ValueError, match="seems to hold rates"):
        compare({"m": scale * rate}, rates, scoring="observed_expected", exposure=exposure)
    in_cents = (claims * 123.45).round(2)
    found = compare({"m": rate}, in_cents, scoring="observed_expected", exposure=0 * rate + 100)
    assert found.scores_.score.item() == approx(in_cents.sum() / (100 * rate).sum())


def test_a_few_huge_scores_do_not_make_a_good_order_look_reversed():
    X, y = binary_cohort(4000)
    spiked = np.where((y == 0) & (np.arange(4000) % 40 == 0), 1e3, X["new"])
    found = compare({"old": X["old"], "spiked": spiked}, y, scoring="roc_auc")
    assert found.scores_.score.min() > 0.7
    assert "reversed_scores" not in codes(found)
