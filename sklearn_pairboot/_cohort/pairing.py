"""Rows pair by position: refuse inputs whose lengths or indexes say otherwise."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .columns import listing
from .containers import not_a_column


class RowIds:
    """Stands for an input whose rows have ids, which other inputs need not be indexed by."""

    def __init__(self, ids: Any, name: str) -> None:
        self.index = pd.Index(ids, name=name)
        self.shape = self.index.shape

    def is_contradicted_by(self, index: pd.Index) -> bool:
        """Whether `index` holds these ids, by its name or its labels, but not row for row."""
        if index.equals(self.index) or (isinstance(index, pd.RangeIndex) and index.name is None):
            return False
        return index.name == self.index.name or set(index) == set(self.index)


def _holds_columns(data: Any) -> bool:
    if not isinstance(data, Mapping) or not data:
        return False
    return all(hasattr(part, "__len__") and not isinstance(part, str) for part in data.values())


def _entries(inputs: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, data in inputs.items():
        if _holds_columns(data):
            yield from ((f"{name} under {key!r}", part) for key, part in data.items())
        else:
            yield name, data


def count_rows(data: Any, name: str) -> int:
    """Number of rows in any container; for a dict of containers, in its first."""
    if _holds_columns(data):
        return count_rows(next(iter(data.values())), name)
    shape = getattr(data, "shape", None)
    if shape:
        return int(shape[0])
    if isinstance(data, str) or shape is not None or not hasattr(data, "__len__"):
        if hasattr(data, "__array__") and np.asarray(data).ndim:
            return len(np.asarray(data))
        raise not_a_column(data, name)
    return len(data)


def check_pairing(inputs: Mapping[str, Any], n_rows: int) -> None:
    """Raise unless the named inputs all describe the same `n_rows` rows, in the same order."""
    indexes: dict[str, pd.Index] = {}
    for name, data in _entries(inputs):
        if (length := count_rows(data, name)) != n_rows:
            raise ValueError(
                f"{name} has {length} rows but {next(iter(inputs))} has {n_rows}: inconsistent "
                "numbers of samples. Every input needs one row per observation, in the same order."
            )
        if isinstance(data, pd.Series | pd.DataFrame):
            indexes[name] = data.index
    for name, ids in inputs.items():
        for other, index in indexes.items() if isinstance(ids, RowIds) else ():
            if ids.is_contradicted_by(index):
                raise ValueError(
                    f"{name} lists the ids {listing(ids.index)} and {other} lists "
                    f"{listing(index)}, but rows pair by position. Align them with .loc[y.ids]; "
                    "or, if the positions are right, pass .to_numpy()."
                )
    default = pd.RangeIndex(n_rows)
    fresh = [name for name, index in indexes.items() if index.equals(default)]
    labelled = [name for name in indexes if name not in fresh]
    if not labelled:
        return
    first = labelled[0]
    for other in labelled[1:] + fresh[:1]:
        if indexes[other].equals(indexes[first]):
            continue
        only_first = indexes[first].difference(indexes[other], sort=False)
        only_other = indexes[other].difference(indexes[first], sort=False)
        if only_first.empty and only_other.empty:
            found = "the same index labels in another order"
        elif other in fresh:
            continue  # a subset of the rows beside a fresh frame of its predictions
        else:
            found = (
                f"different indexes (only in {first}: {listing(only_first)}; "
                f"only in {other}: {listing(only_other)})"
            )
        raise ValueError(
            f"{first} and {other} have {found}, but rows pair by position. Align them with .loc "
            "or .reindex; or, if the positions are right, pass .to_numpy()."
        )
