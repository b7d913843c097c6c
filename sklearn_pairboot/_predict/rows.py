"""Rows of any container, as a user's scorer is given them."""

from collections.abc import Iterator
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from .._cohort.containers import as_array, frame_columns, is_frame
from .._compat import safe_indexing
from .._counts import Array
from .isolation import copier_of_rows, has_changeable_cells

Place = int | Literal["index", "whole"]
"""Where a container holds a column."""


class _Copied:
    def __init__(self, data: Any, shares_cells: bool) -> None:
        self.data = data
        self.copy = copier_of_rows(data) if shares_cells else None

    def __getitem__(self, rows: Array) -> Any:
        taken = take_rows(self.data, rows)
        return taken if self.copy is None else self.copy(taken)


class Borrowed:
    """Rows whose column at `place` is that of as many other rows, the `donors`."""

    def __init__(self, data: "Rows", place: Place, donors: Array) -> None:
        self.data, self.place, self.donors = data, place, donors

    def __getitem__(self, rows: Array) -> Any:
        own: Any = self.data[rows]
        other: Any = self.data[self.donors]
        place = self.place
        if place == "whole":
            return other
        if place == "index":
            return own.set_axis(other.index)
        if isinstance(own, pd.DataFrame):  # whose names may repeat, which Narwhals refuses
            own.isetitem(place, other.iloc[:, place].array)
        elif isinstance(own, np.ndarray):
            own[:, place] = other[:, place]
        else:
            own = nw.from_native(own).with_columns(nw.from_native(other)[:, place]).to_native()
        return own


Rows = Array | _Copied | Borrowed
"""Indexed by an array of rows, it gives values that are the taker's own to change."""


def private_rows(data: Any) -> Rows:
    """Any container as `Rows`, which most arrays are as they stand."""
    shares_cells = has_changeable_cells(data)
    is_plain = isinstance(data, np.ndarray) and not shares_cells
    return data if is_plain else _Copied(data, shares_cells)


def columns_in(table: Any, name: str) -> Iterator[tuple[str, Place, Array]]:
    """Each column of `table`, under the name that its owner would give it."""
    if isinstance(table, pd.DataFrame | pd.Series):
        for level in range(table.index.nlevels):
            yield f"the index of {name}", "index", np.asarray(table.index.get_level_values(level))
    if is_frame(table):
        for j, (label, column) in enumerate(frame_columns(table)):
            yield f"{name}[{label!r}]", j, as_array(column, name)
    elif isinstance(table, np.ndarray) and table.ndim == 2:
        yield from ((f"{name}[:, {j}]", j, column) for j, column in enumerate(table.T))
    elif name not in ("X", "y") and getattr(table, "ndim", 1) == 1:
        yield name, "whole", np.asarray(table, dtype=object)


def take_rows(data: Any, rows: Array) -> Any:
    """Some rows of any container that an estimator takes."""
    if sparse.issparse(data):
        return data.tocsr()[rows]
    return data[rows] if isinstance(data, np.ndarray) else safe_indexing(data, rows)
