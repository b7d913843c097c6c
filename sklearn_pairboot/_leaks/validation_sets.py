"""Refusing validation sets in ``params`` that hold rows on which the model is scored."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from .._cohort.containers import as_array
from .._cohort.pairing import count_rows
from .._counts import Array
from .._predict.rows import take_rows
from .fit_params import follows_rows, is_validation

_CHANCE = 1e-6  # of refusing a validation set that was drawn apart from X
_SAFETY = 2  # for a validation set of a somewhat different population
_SHORTEST_RUN = 20  # changes from one row to the next, for a slice to be no coincidence


def check_validation_set(
    name: str, key: str, value: Any, tested: Array, forms_of_rows: Iterable[Any]
) -> None:
    """Raise if the fit parameter `key` would let a model tune itself on the `tested` rows.

    `forms_of_rows` are the tables and columns by which those rows can be recognised.
    """
    parts = [] if follows_rows(key, value, tested.size) else list(_arrays_in(key, value))
    if not is_validation(key):  # under any other name, only a table can be rows of X
        parts = [part for part in parts if len(getattr(part, "shape", ())) > 1]
    for known in forms_of_rows if parts else ():
        if any(_holds_rows(part, take_rows(known, np.flatnonzero(tested))) for part in parts):
            raise ValueError(
                f"{key!r} in params holds rows of X that model {name!r} is scored on, so it would "
                "learn from its own test. Remove those rows from X and y, or let the model cut a "
                "validation set from its training rows: sklearn_pairboot.EarlyStopping(model) "
                "for LightGBM, XGBoost or CatBoost; early_stopping=True in scikit-learn."
            )


def _arrays_in(key: str, value: Any) -> Iterator[Any]:
    """The tables and columns in any nesting of pairs and lists."""
    if hasattr(value, "get_features"):  # CatBoost's Pool
        try:
            yield from (value.get_features(), np.asarray(value.get_label()))
        except Exception as error:
            raise TypeError(
                f"{key!r} in params is a Pool whose rows cannot be read, to check that none of "
                "them is scored. Pass it as (X_val, y_val)."
            ) from error
    elif len(getattr(value, "shape", ())):
        yield value
    elif isinstance(value, Mapping):
        yield from _arrays_in(key, list(value.values()))
    elif isinstance(value, list | tuple) and value:
        first = value[0]
        is_row = isinstance(first, list | tuple) and all(map(np.isscalar, first))
        if np.isscalar(first) or (is_row and len(value) > 2):
            yield value
        else:
            for part in value:
                yield from _arrays_in(key, part)


def _row_digests(X: Any) -> Array:
    """A number for each row, equal for rows that look the same in any container."""
    n_rows = count_rows(X, "X")
    if sparse.issparse(X):
        X = X.astype(np.float32) @ np.random.default_rng(0).random((X.shape[1], 4))
    frame = pd.DataFrame(as_array(X, "X").reshape(n_rows, -1)).infer_objects()
    # Transformers can round equal rows differently.
    kinds = {k: np.float32 if dtype.kind in "biuf" else str for k, dtype in frame.dtypes.items()}
    return pd.util.hash_pandas_object(frame.astype(kinds), index=False).to_numpy()


def _most_by_chance(known: Any, copies: Array, n_fresh: int) -> float:
    """How many of the rows that occur once in `known` a fresh sample may repeat."""
    n_rows, n_twice = known.shape[0], np.count_nonzero(copies == 2)
    # Pairs may be absent by luck; that is unlikely only where the columns tell rows far apart.
    n_missed = 1.0
    if not sparse.issparse(known) and np.prod(known.shape[1:]) > 1:
        columns = as_array(known, "X").reshape(n_rows, -1).T
        sizes = (np.unique(_row_digests(column), return_counts=True)[1] for column in columns)
        shares_alike = [size @ (size - 1) / n_rows**2 for size in sizes]
        n_missed = min(float(np.prod(shares_alike)) * n_rows**2, 1.0)
    # Good and Turing: a fresh row equals one that occurs once with chance 2 n_twice / n_rows.
    expected = _SAFETY * n_fresh * 2 * (n_twice + n_missed) / n_rows
    return float(stats.poisson.isf(_CHANCE, expected)) if expected > _CHANCE else 0


def _holds_rows(given: Any, known: Any) -> bool:
    """Whether more rows of `given` are among the `known` than in a fresh sample of their kind."""
    tables = [t if hasattr(t, "shape") else as_array(t, "params") for t in (given, known)]
    if len({np.prod(table.shape[1:]) for table in tables}) > 1 or not tables[0].shape[0]:
        return False
    if any(map(sparse.issparse, tables)):
        tables = [t if sparse.issparse(t) else sparse.csr_array(as_array(t, "X")) for t in tables]
    own, others = map(_row_digests, tables)
    kinds, copies = np.unique(others, return_counts=True)
    n_found = np.count_nonzero(np.isin(kinds[copies == 1], own))
    if n_found and n_found > _most_by_chance(tables[1], copies, own.size):
        return True
    is_table = np.prod(tables[0].shape[1:]) > 1
    if not is_table or np.count_nonzero(own[1:] != own[:-1]) < _SHORTEST_RUN:
        return False
    # Where all rows have their like, only their order or their labels give them away.
    if isinstance(given, pd.DataFrame) and isinstance(known, pd.DataFrame):
        labelled = pd.MultiIndex.from_arrays([given.index.to_flat_index(), own])
        if labelled.isin(pd.MultiIndex.from_arrays([known.index.to_flat_index(), others])).all():
            return True
    return own.tobytes() in others.tobytes()
