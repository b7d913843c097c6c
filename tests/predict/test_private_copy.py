"""Nothing that is done to a private copy reaches the original."""

import pickle
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from sklearn_pairboot._predict.isolation import copier_of_rows, private_copy

NUMBERS = np.arange(12.0).reshape(4, 3)


def scale(data):
    StandardScaler(copy=False, with_mean=not sparse.issparse(data)).fit_transform(data)


def overwrite(frame):
    values = np.asarray(frame)
    values.flags.writeable = True  # as scikit-learn does
    values[:] = 0


def rename(frame):
    np.asarray(frame.columns)[0] = "renamed"


def cells():
    return np.array([["a"], ["b", "c"]], dtype=object)


CHANGES = {
    "array": (NUMBERS.copy, scale),
    "frame": (lambda: pd.DataFrame(NUMBERS.copy()), overwrite),
    "dropped column": (lambda: pd.DataFrame(NUMBERS), lambda X: X.pop(0)),
    "column labels": (lambda: pd.DataFrame(NUMBERS, columns=pd.Index(["a", "b", 3])), rename),
    "polars": (lambda: pl.DataFrame(NUMBERS), lambda X: X.drop_in_place("column_0")),
    "sparse": (lambda: sparse.csr_array(NUMBERS), scale),
    "text": (lambda: NUMBERS.astype(str).astype(object), lambda X: X.fill("")),
    "lists": (NUMBERS.tolist, lambda X: X[0].clear()),
    "records": (lambda: [{"a": 1}, {"a": 2}], lambda X: X[1].clear()),
    "nested records": (lambda: [{"a": [1]}, {"a": [2]}], lambda X: X[1]["a"].clear()),
    "dict of arrays": (lambda: {"a": NUMBERS.copy()}, lambda X: scale(X["a"])),
    "tuples of arrays": (lambda: [(NUMBERS.copy(), 1)], lambda X: scale(X[0][0])),
    "cells of an array": (cells, lambda X: X[0].clear()),
    "cells of a series": (lambda: pd.Series(cells()), lambda X: X[0].clear()),
    "cells of a frame": (
        lambda: pd.DataFrame({"n": [1, 2], "tags": cells()}, index=[7, 7]),
        lambda X: X["tags"].iloc[0].clear(),
    ),
}


@pytest.mark.parametrize(("make", "change"), CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("copier", [lambda data: private_copy, copier_of_rows])
def test_a_change_stays_in_the_copy(make, change, copier):
    data = make()
    twin = copier(data)(data)
    assert type(twin) is type(data)
    assert repr(twin) == repr(data)
    before = pickle.dumps(twin)
    change(twin)
    assert pickle.dumps(twin) != before
    assert pickle.dumps(data) == pickle.dumps(make())


def test_repeats_of_a_row_become_separate():
    first, second = private_copy([{"a": 1}] * 2)
    assert first is not second


def test_what_cannot_be_copied_is_passed_on():
    lock = threading.Lock()
    assert private_copy({"lock": lock})["lock"] is lock
