"""Rows that hold lists, sets or free text, which only a user's scorer can read."""

from collections.abc import Set
from typing import Any

import numpy as np
import pandas as pd

from .._cohort.columns import near_duplicates, refuse_missing
from .._cohort.containers import as_array
from .._cohort.outcome import Outcome
from .._counts import Array
from .isolation import private_copy

_COLLECTIONS = (list, tuple, Set, dict, np.ndarray)


def as_rows(data: Any, name: str) -> Array:
    """`as_array`, except that rows which make no table of numbers stay whole, one in each cell."""
    if isinstance(data, list | tuple) and data and isinstance(data[0], _COLLECTIONS):
        lengths = {len(row) if isinstance(row, _COLLECTIONS) else -1 for row in data}
        if len(lengths) > 1 or lengths == {0}:
            return np.fromiter(data, object, len(data))
    return as_array(data, name)


def holds_collections(values: Array) -> bool:
    """Whether any cell holds several values."""
    kinds = set(map(type, values.flat)) if values.dtype == object else ()
    return any(issubclass(kind, _COLLECTIONS) for kind in kinds)


def holds_text(values: Array) -> bool:
    kinds = set(map(type, values.flat)) if values.dtype == object else {values.dtype.type}
    return any(issubclass(kind, str) for kind in kinds)


def free_outcome(y: Any, is_answered_in_text: bool) -> Outcome | None:
    """`y` as it is, if reading it as classes or numbers would refuse or change it."""
    values = as_rows(y, "y")
    if not holds_collections(values):
        if not holds_text(values):
            return None
        refuse_missing(pd.isna(values), values, "y")
        distinct = pd.unique(values.astype(object).ravel())
        is_numeric = not pd.isna(pd.to_numeric(distinct, errors="coerce")).any()
        if is_numeric and not is_answered_in_text:
            return None
        if not is_numeric and values[:1].size == 1 and not near_duplicates(distinct):
            return None
    refuse_missing(pd.isna(values), values, "y")
    return Outcome(private_copy(values))
