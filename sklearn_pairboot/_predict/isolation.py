"""Copies for users' code, which may change whatever it is given."""

import copy
import datetime
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_IMMUTABLE = (
    *(str, bytes, Number, Decimal, np.bool_, np.datetime64, type(None), type(pd.NA)),
    *(datetime.date, datetime.time, datetime.timedelta),
)


def has_changeable_cells(data: Any) -> bool:
    """Whether rows taken from `data` would still share lists, dicts or the like with it."""
    if isinstance(data, pd.DataFrame):
        return any(has_changeable_cells(column) for _, column in data.items())
    if isinstance(data, np.ndarray | pd.Series):
        return data.dtype == object and not _are_immutable(np.asarray(data).flat)
    return isinstance(data, list | tuple) and not _are_immutable(data)


def private_copy(data: Any) -> Any:
    """A copy of `data`, of the same type, that shares nothing changeable with it.

    Lists and dicts inside cells are copied too, each on its own: repeats of a row must not be
    changed once for every repeat. What refuses to be copied, such as an open file, is shared.
    """
    if isinstance(data, _IMMUTABLE):
        return data
    if isinstance(data, np.ndarray):
        return _copy_array(data)
    if isinstance(data, pd.DataFrame):
        return _copy_frame(_nested_columns(data), data)
    if isinstance(data, pd.Series):
        return _copy_series(data)
    if sparse.issparse(data):
        return data.copy()
    if type(data) in (list, tuple):
        return type(data)(_copy_cells(data))
    if type(data) is dict:
        return dict(zip(data, _copy_cells(data.values()), strict=True))
    try:
        return copy.deepcopy(data)
    except Exception:  # noqa: BLE001 - each library refuses in its own way
        return data


def _are_immutable(cells: Iterable[Any]) -> bool:
    return all(issubclass(kind, _IMMUTABLE) for kind in set(map(type, cells)))


def copier_of_rows(data: Any) -> Callable[[Any], Any]:
    """`private_copy` for rows taken from `data`, whose cells are looked at only this once."""
    if isinstance(data, pd.DataFrame):
        return partial(_copy_frame, _nested_columns(data))
    if isinstance(data, np.ndarray) and data.dtype == object and _are_immutable(data.flat):
        return partial(np.copy, subok=True)
    if type(data) is list and (kind := _flat_kind(data)):
        return partial(_copy_each, kind)
    return private_copy


def _flat_kind(cells: Any) -> Any:
    """dict or list, if every cell is one, of immutable values."""
    if (kinds := set(map(type, cells))) not in ({dict}, {list}):
        return None
    [kind] = kinds
    values = chain.from_iterable(map(dict.values, cells) if kind is dict else cells)
    return kind if _are_immutable(values) else None


def _copy_each(function: Callable[[Any], Any], cells: Any) -> list[Any]:
    return list(map(function, cells))


def _copy_cells(cells: Any) -> list[Any]:
    if _are_immutable(cells):
        return list(cells)
    # Flat records and lists of tokens are common, and a call for each would rival the fit.
    return _copy_each(_flat_kind(cells) or private_copy, cells)


def _copy_array(array: np.ndarray) -> np.ndarray:
    twin = array.copy(order="K")
    if array.dtype == object and not _are_immutable(cells := array.ravel().tolist()):
        twin[...] = np.fromiter(_copy_cells(cells), object, array.size).reshape(array.shape)
    return twin


def _nested_columns(frame: pd.DataFrame) -> list[int]:
    boxed = (place for place, dtype in enumerate(frame.dtypes) if dtype == np.dtype(object))
    return [place for place in boxed if not _are_immutable(frame.iloc[:, place].tolist())]


def _copy_series(series: pd.Series) -> Any:
    # Even a deep copy by pandas shares its labels, and the objects in its cells.
    twin = series.copy()
    twin.index = series.index.copy(deep=True)
    if series.dtype == object:
        twin.array[:] = _copy_array(series.to_numpy())
    return twin


def _copy_frame(nested: list[int], frame: pd.DataFrame) -> pd.DataFrame:
    twin = frame.copy()
    twin.index, twin.columns = frame.index.copy(deep=True), frame.columns.copy(deep=True)
    for place in nested:
        twin.isetitem(place, _copy_series(frame.iloc[:, place]))
    return twin
