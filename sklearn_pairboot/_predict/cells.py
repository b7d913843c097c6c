"""Rows that hold lists, sets or free text, which only a user's scorer can read."""

from collections.abc import Sequence, Set
from typing import Any

import numpy as np
import pandas as pd

from .._cohort.columns import near_duplicates, refuse_missing
from .._cohort.containers import as_array
from .._cohort.outcome import Outcome
from .._counts import Array
from .isolation import private_copy

_COLLECTIONS = (list, tuple, Set, dict, np.ndarray)
_FEW_LABELS = 20


def as_rows(data: Any, name: str, *, keeps_lists: bool = False) -> Array:
    """`as_array`, except that rows which make no table stay whole, one in each cell.

    With `keeps_lists`, so do lists that merely happen to have one length.
    """
    if _is_nested(data):
        lengths = {len(row) if isinstance(row, _COLLECTIONS) else -1 for row in data}
        if keeps_lists or len(lengths) > 1 or lengths == {0}:
            return np.fromiter(data, object, len(data))
    return as_array(data, name)


def _is_nested(data: Any) -> bool:
    return isinstance(data, list | tuple) and len(data) > 0 and isinstance(data[0], _COLLECTIONS)


def rows_beside(data: Any, y: Array, name: str) -> Array:
    """Predictions, as lists if the outcome's rows are lists too."""
    return private_copy(as_rows(data, name, keeps_lists=holds_collections(y)))


def holds_collections(values: Array) -> bool:
    """Whether any cell holds several values."""
    kinds = set(map(type, values.flat)) if values.dtype == object else ()
    return any(issubclass(kind, _COLLECTIONS) for kind in kinds)


def holds_text(values: Array) -> bool:
    kinds = set(map(type, values.flat)) if values.dtype == object else {values.dtype.type}
    return any(issubclass(kind, str) for kind in kinds)


def free_outcome(y: Any, predictions: Sequence[Array]) -> Outcome | None:
    """`y` as it is, if reading it as classes or numbers would refuse or change it.

    `predictions` are those that were precomputed.
    """
    values = as_rows(y, "y")
    if _is_nested(y) and (holds_text(values) or any(map(holds_collections, predictions))):
        values = as_rows(y, "y", keeps_lists=True)
    if not (holds_collections(values) or holds_text(values)):
        return None
    refuse_missing(pd.isna(values), values, "y")
    if holds_collections(values) or _is_free_text(values, predictions):
        return Outcome(private_copy(values))
    return None


def _is_free_text(values: Array, predictions: Sequence[Array]) -> bool:
    distinct = pd.unique(values.astype(object).ravel())
    if not pd.isna(pd.to_numeric(distinct, errors="coerce")).any():
        return any(map(holds_text, predictions))  # "007" is not "7" to an exact match
    # Among a few labels a blank is a missing one; among answers, it is the empty answer.
    has_empty_answer = distinct.size > _FEW_LABELS and any(not str(v).strip() for v in distinct)
    return values[0:1].size > 1 or has_empty_answer or near_duplicates(distinct) is not None
