"""Rows pair by position, and nothing is dropped."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sklearn_pairboot import PairedBootstrapComparison
from tests.helpers import binary_cohort, codes, compare

X4, Y4 = {"a": [0.1, 0.4, 0.7, 0.9], "b": [0.2, 0.3, 0.6, 0.8]}, [0, 0, 1, 1]


def brier(X, y, **options):
    return compare(X, y, scoring="brier_score", n_resamples=100, **options)


@pytest.mark.parametrize("index", [list("abcd"), range(4)])
def test_the_same_index_in_another_order_is_refused(index):
    X = pd.DataFrame(X4, index=index)
    y = pd.Series(Y4, index=index)
    with pytest.raises(ValueError, match="another order"):
        brier(X, y[::-1])
    with pytest.raises(ValueError, match="another order"):
        brier(X, y, sample_weight=y[::-1] + 1)


def test_different_indexes_are_refused_by_label():
    X = {"a": pd.Series([0.1, 0.2, 0.3], [1, 2, 3]), "b": pd.Series([0.1, 0.2, 0.3], [1, 2, 4])}
    with pytest.raises(ValueError, match=r"only in model 'a': 3; only in model 'b': 4"):
        brier(X, [0, 1, 1])


def test_a_shuffled_subset_pairs_with_fresh_predictions():
    y = pd.Series(Y4, index=[17, 3, 8, 1])
    assert brier(pd.DataFrame(X4), y).results_.equals(brier(X4, Y4).results_)


def test_missing_predictions_are_counted_over_all_models():
    with pytest.raises(ValueError, match="missing in 2 rows"):
        brier({"a": [0.1, np.nan, 0.7, 0.9], "b": [0.2, 0.3, np.nan, 0.8]}, Y4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["a", None, "b", "b"]}, "groups has 1 missing"),
        ({"stratify": [0, 0, np.nan, 1]}, "stratify has 1 missing"),
        ({"dates": ["2024-01-01", None, "2024-01-02", "2024-01-03"]}, "dates has 1 missing"),
        ({"ids": [1, 2, 2, 3]}, "ids has 1 repeated .* groups"),
        ({"groups": [1, 2, 3]}, "groups has 3 rows"),
        ({"groups": ["a"] * 4}, "only one group"),
        ({"groups": ["a", "a ", "b", "b"]}, "differ only in"),
        ({"sample_weight": [0, 0, 0, 0]}, "zero in all rows"),
        ({"sample_weight": [1, -1, 1, 1]}, "1 negative values"),
        ({"stratify": [0.1, 0.2, 0.1, 0.2]}, r"pd\.qcut.*groups"),
        ({"exposure": [1, 1, 1, 1]}, "pass sample_weight instead"),
    ],
)
def test_bad_designs_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        brier(X4, Y4, **options)


def test_a_column_name_is_not_a_column():
    with pytest.raises(TypeError, match="not its name"):
        brier(X4, Y4, groups="abcd")


def test_many_tiny_strata_are_refused():
    with pytest.raises(ValueError, match="looks continuous"):
        brier(*binary_cohort(), stratify=np.arange(400) // 2)


def test_groups_that_differ_by_case_get_a_diagnostic():
    assert "similar_groups" in codes(brier(X4, Y4, groups=["aB", "Ab", "c", "c"]))


def test_weights_and_exposure():
    assert brier({"m": [0.8, 0.4]}, [1, 0], sample_weight=[3, 1]).scores_.score[0] == pytest.approx(
        0.07
    )
    options = {"scoring": "mean_absolute_error", "exposure": [2, 4, 0], "sample_weight": [1, 3, 5]}
    found = compare({"m": [1, 1, 1]}, [4, 2, 0], **options)
    assert found.scores_.score[0] == pytest.approx((2 * 1 + 12 * 0.5) / 14)
    with pytest.raises(ValueError, match="exposure is 0"):
        compare({"m": [1, 1, 1]}, [4, 2, 1], **options)


def test_containers_do_not_matter():
    predictions, y = binary_cohort()
    frame = pd.DataFrame(predictions | {"y": y, "g": np.arange(400) // 3, "w": 1 + y, "s": y})

    def fitted(table, X):
        return compare(
            X,
            table["y"],
            groups=table["g"],
            sample_weight=table["w"],
            by=table["s"],
            scoring=["roc_auc", "log_loss"],
        )

    expected = fitted(frame, frame[["old", "new"]])
    tables = [
        frame.convert_dtypes(),
        frame.convert_dtypes(dtype_backend="pyarrow"),
        frame.astype(object),
        frame.astype({"y": "category", "g": "category", "s": "category", "w": np.uint8}),
        frame.astype({"y": bool, "g": str}).astype({"old": str, "w": str}),
        pl.from_pandas(frame),
    ]
    cases = [(table, table[["old", "new"]]) for table in tables]
    cases += [(frame.to_dict("list"), frame[["old", "new"]].to_numpy().tolist())]
    cases += [(pa.table(frame), pa.table(frame[["old", "new"]]))]
    for table, X in cases:
        found = fitted(table, X)
        np.testing.assert_array_equal(found.replicates_, expected.replicates_)


def test_an_empty_row_in_a_file_is_named():
    frame = pd.read_csv(io.StringIO("y,a,b\n0,.1,.2\n1,.8,.7\n,,\n"))
    with pytest.raises(ValueError, match=r"missing in 1 rows .* first in row 2"):
        brier(frame[["a", "b"]], frame.y)


def test_inputs_are_neither_changed_nor_kept():
    X, y = binary_cohort()
    weight = np.linspace(1, 2, 400)
    for array in (*X.values(), y, weight):
        array.flags.writeable = False
    scoring = ["roc_auc", "gini"]
    comparison = PairedBootstrapComparison(scoring=scoring, random_state=0)
    expected = compare(X, y, sample_weight=weight, scoring=scoring, method="delong").results_
    comparison.fit(X, y, sample_weight=weight)
    for array in (*X.values(), y, weight):
        array.flags.writeable = True
        array[:200] = 0
    pd.testing.assert_frame_equal(comparison.confidence_interval(method="delong"), expected)
