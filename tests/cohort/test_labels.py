"""Which class is the event, and which column belongs to which class."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.svm import LinearSVC

from sklearn_pairboot import at_threshold
from tests.helpers import binary_cohort, codes, compare

WORDS = ["bad", "ok", "bad", "ok"]
RISK = {"m": [0.9, 0.2, 0.7, 0.1]}


def score(*args, **options):
    return compare(*args, n_resamples=100, **options).scores_.score.tolist()


@pytest.mark.parametrize(
    "y",
    [
        WORDS,
        np.array(WORDS),
        np.array(WORDS, dtype=object),
        np.array(WORDS, dtype=np.dtypes.StringDType()),
        pd.Series(WORDS, dtype="string"),
        pd.Series(WORDS, dtype="string[pyarrow]"),
        pd.Categorical(WORDS, categories=["ok", "unused", "bad"]),
        pd.DataFrame({"status": WORDS}),
        pl.Series(WORDS),
        pl.Series(WORDS, dtype=pl.Categorical),
    ],
)
def test_text_labels_need_pos_label_in_any_container(y):
    assert score(RISK, y, scoring=["roc_auc", "brier_score"], pos_label="bad") == approx(
        [1, 0.0375]
    )
    with pytest.raises(ValueError, match="pos_label"):
        score(RISK, y, scoring="roc_auc")


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_an_estimator_answers_for_pos_label(model):
    predictions, y = binary_cohort()
    X, words = predictions["new"][:, None], np.where(y, "bad", "ok")
    found = score(X, words, model.fit(X, words), scoring="average_precision", pos_label="bad")
    assert found == approx([metrics.average_precision_score(y, X[:, 0])])


@pytest.mark.parametrize("event", [1, 2])
def test_pos_label_serves_every_metric(event):
    predictions, y = binary_cohort()
    X, recoded = {"new": predictions["new"]}, np.where(y, event, 3 - event)
    scoring = {name: name for name in ("roc_auc", "brier_score", "log_loss", "average_precision")}
    scoring |= {name: name for name in ("observed_expected", "calibration_intercept")}
    scoring["f1"] = at_threshold("f1", 0.4)
    scoring["replayed"] = make_scorer(
        lambda y, p, pos_label=1: metrics.brier_score_loss(y, p, pos_label=pos_label),
        response_method="predict_proba",
    )
    expected = compare(X, y, scoring=scoring, n_resamples=100).replicates_
    found = compare(X, recoded, scoring=scoring, n_resamples=100, pos_label=event).replicates_
    np.testing.assert_allclose(found, expected, atol=1e-12)
    for entry in ("roc_auc", "brier_score", scoring["f1"], scoring["replayed"]):
        with pytest.raises(ValueError, match="pos_label"):
            score(X, recoded, scoring=entry)


@pytest.mark.parametrize("y", [[1, 0, 1, 0], [1, -1, 1, -1], [True, False] * 2, [1.0, 0.0] * 2])
def test_the_usual_codings_need_no_pos_label(y):
    assert score(RISK, y, scoring="brier_score") == approx([0.0375])


def test_a_scorer_may_look_at_the_other_class():
    y, predicted = [0, 0, 0, 1], {"m": [0, 0, 1, 1]}
    scoring = {"own": make_scorer(metrics.recall_score, pos_label=0), "named": "specificity"}
    assert score(predicted, y, scoring=scoring | {"recall": "recall"}) == approx([2 / 3, 2 / 3, 1])


def test_scores_are_never_flipped():
    assert score({"m": [0.9, 0.6, 0.7, 0.1]}, [0, 0, 1, 1], scoring="roc_auc") == [0.25]
    predictions, y = binary_cohort()
    for scoring in ("roc_auc", "gini", "ks", "brier_score"):
        assert "reversed_scores" in codes(
            compare({"m": 1 - predictions["new"]}, y, scoring=scoring)
        )
        assert "reversed_scores" not in codes(compare(predictions, y, scoring=scoring))


def test_class_columns_follow_names_then_labels_then_sorted_order():
    rng = np.random.default_rng(0)
    y = rng.choice(["a", "b", "c"], 60)
    p = rng.dirichlet([1, 1, 1], 60)
    shuffled = p[:, [2, 0, 1]]
    expected = approx([metrics.log_loss(y, p)])
    assert score({"m": p}, y, scoring="log_loss") == expected
    assert score({"m": shuffled}, y, scoring="log_loss", labels=list("cab")) == expected
    for names in (list("cab"), ["p_c", "p_a", "p_b"], ["P(C)", "P(A)", "P(B)"]):
        frame = pd.DataFrame(shuffled, columns=names)
        assert score({"m": frame}, y, scoring="log_loss", labels=list("bac")) == expected
        assert score({"m": pl.from_pandas(frame)}, y, scoring="log_loss") == expected
    for names in (["c", "a", "other"], ["p_c", "p_a", "p_x"]):
        with pytest.raises(ValueError, match="match only partly"):
            score({"m": pd.DataFrame(shuffled, columns=names)}, y, scoring="log_loss")


def test_a_class_that_y_lacks_keeps_its_column():
    frame = pd.DataFrame([[0.2, 0.5, 0.3], [0.6, 0.3, 0.1]], columns=list("cab"))
    assert score({"m": frame}, ["a", "c"], scoring="log_loss") == approx([-np.log(0.3) / 2])


def test_two_columns_of_a_binary_model_equal_one():
    predictions, y = binary_cohort()
    p = predictions["new"]
    X = {"one": p, "two": np.column_stack([1 - p, p]), "named": pd.DataFrame({1: p, 0: 1 - p})}
    assert not compare(
        X, y, scoring=["roc_auc", "log_loss", "observed_expected"]
    ).differences_.any()


def test_probabilities_are_not_labels_nor_labels_scores():
    with pytest.raises(ValueError, match="at_threshold"):
        score(RISK, [1, 0, 1, 0], scoring="accuracy")
    predictions, y = binary_cohort()
    assert "hard_labels" in codes(compare({"m": predictions["new"] > 0.5}, y, scoring="roc_auc"))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (
            [0.5, 12.5, 40.0, 0.1],
            r"'m' has 2 probabilities outside \[0, 1\] \(first: 12.5 in row 1",
        ),
        ([0.5, 0.2, np.nan, 0.1], r"'m' has 1 missing values \(first: nan in row 2"),
        ([0.5, 0.2, np.inf, 0.1], r"'m' has 1 infinite values \(first: inf in row 2"),
        (pd.array([0.5, None, 0.2, None], dtype="Float64"), r"'m' has 2 missing .* in row 1"),
        (pl.Series([0.5, None, 0.2, 0.1]), r"'m' has 1 missing .* in row 1"),
        (np.ma.masked_equal([0.5, 0.2, 0.0, 0.1], 0), r"'m' has 1 missing .* in row 2"),
        (["0.5", "0,2", "0.3", "0.1"], r"'m' has 1 values that are not numbers \(first: '0,2'"),
        ([[0.5, 0.5], [0.5, 0.4]] * 2, r"'m' has 2 rows .* do not sum to 1 \(first: 0.9 in row 1"),
    ],
)
def test_bad_probabilities_are_named(column, message):
    with pytest.raises(ValueError, match=message):
        score({"m": column}, [1, 0, 1, 0], scoring="log_loss")


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["bad", "ok", "Bad", "ok"], {"pos_label": "bad"}, "differ only in case"),
        (["bad", "ok", "bad ", "ok"], {"pos_label": "bad"}, "differ only in case"),
        ([1, 0, "1", 0], {}, "differ only in case, spaces or type"),
        (["bad", "ok", " ", "ok"], {"pos_label": "bad"}, "1 missing"),
        (["bad", "ok", np.nan, "ok"], {"pos_label": "bad"}, "1 missing"),
        (WORDS, {"pos_label": "default"}, "not among the classes"),
        ([0.5, 1, 0, 1], {}, "continuous"),
        ([0, 1, 2, 1], {}, "needs a binary y"),
        ([1, 1, 1, 1], {}, "undefined .* on the whole cohort"),
        (None, {}, "requires y"),
    ],
)
def test_bad_outcomes_are_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        score(RISK, y, scoring="roc_auc", **options)


@pytest.mark.parametrize(
    ("classes", "columns"),
    [
        (["very fast", "quite fast", "slow"], ["p_very_fast", "p_quite_fast", "p_slow"]),
        (["vf", "f", "l"], ["probVF", "probF", "probL"]),
        ([2, 1, 0], range(2, -1, -1)),
        ([1, -1, 0], ["p_1", "p_-1", "p_0"]),
        ([10.0, 1.0, 2.0], ["p10", "p1", "p2"]),
        ([True, False], ["p_1", "p_0"]),
        ([1, 0], ["True", "False"]),
    ],
)
def test_column_names_match_whatever_their_spelling(classes, columns):
    rng = np.random.default_rng(0)
    position, p = np.arange(30) % len(classes), rng.dirichlet(np.ones(len(classes)), 30)
    found = score(
        {"m": pd.DataFrame(p, columns=columns)}, np.array(classes)[position], scoring="log_loss"
    )
    assert found == approx([-np.log(p[np.arange(30), position]).mean()])


def test_numbered_columns_that_match_in_part_are_refused():
    frame = pd.DataFrame(np.full((4, 4), 0.25), columns=["p4", "p3", "p2", "p1"])
    with pytest.raises(ValueError, match="match only partly"):
        score({"m": frame}, [4, 3, 2, 0], scoring="log_loss")


def test_outputs_are_matched_by_name():
    y = pd.DataFrame({"true_height": [1.0, 2, 3], "true_width": [7.0, 8, 9]})
    predicted = pd.DataFrame({"pred_width": y.true_width, "pred_height": y.true_height})
    assert score({"m": predicted}, y, scoring="mean_absolute_error") == [0]


def test_a_list_of_prediction_arrays_is_explained():
    predictions, y = binary_cohort(50_000)
    with pytest.raises(ValueError, match="a dict"):
        score(list(predictions.values()), y, scoring="roc_auc")
