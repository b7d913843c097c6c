"""Any container to NumPy. Only here are pandas, polars and Arrow read, through Narwhals."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals import dependencies
from scipy import sparse

from .._counts import Array

_LAST_EXACT_INTEGER = 2.0**53


def _is_arrow(data: Any, kind: str) -> bool:
    arrow = dependencies.get_pyarrow()
    return arrow is not None and isinstance(data, getattr(arrow, kind))


def is_frame(data: Any) -> bool:
    """Whether `data` is a table in memory."""
    if isinstance(data, np.ndarray | pd.Series | pd.DataFrame | dict | list):
        return isinstance(data, pd.DataFrame)  # asking every library costs a small fit dearly
    return dependencies.is_into_dataframe(data) or _is_arrow(data, "RecordBatch")


def frame_columns(frame: Any) -> list[tuple[Any, Any]]:
    """The (name, column) pairs of a table."""
    if isinstance(frame, pd.DataFrame):  # whose names may repeat, which Narwhals refuses
        return list(frame.items())
    if _is_arrow(frame, "RecordBatch"):
        frame = dependencies.get_pyarrow().table(frame)
    columns = nw.from_native(frame, eager_only=True).iter_columns()
    return [(column.name, column.to_native()) for column in columns]


def column_names(data: Any) -> list[Any] | None:
    """The names of a table's columns; None for an array, or where the library made them up."""
    if not is_frame(data):
        return None
    names = [name for name, _ in frame_columns(data)]
    made_up = (list(range(len(names))), [f"column_{i}" for i in range(len(names))])
    return None if names in made_up else names


def _series(data: Any) -> Any:
    """`data` as a Narwhals series, if it is one column of a data frame library."""
    if isinstance(data, np.ndarray | list | tuple):
        return None
    if is_frame(data):
        return _series(frame_columns(data)[0][1]) if data.shape[1] == 1 else None
    if isinstance(data, pd.Index | pd.api.extensions.ExtensionArray):
        data = pd.Series(data, copy=False)
    if isinstance(data, pd.Series) and isinstance(data.dtype, pd.ArrowDtype):
        data = dependencies.get_pyarrow().array(data.array)
    if _is_arrow(data, "Array"):
        data = dependencies.get_pyarrow().chunked_array([data])
    return nw.from_native(data, series_only=True) if dependencies.is_into_series(data) else None


def is_categorical(data: Any) -> bool:
    """Whether a column is declared to hold categories, even if they are numbers."""
    series = _series(data)
    return series is not None and series.dtype in (nw.Categorical, nw.Enum)


def declared_order(data: Any, *, must_be_ordered: bool = False) -> list[str] | None:
    """The categories of a categorical column, as text, where their order is the user's own.

    In polars and Arrow, that of an unordered column is an accident of its encoding.
    """
    series = None if isinstance(getattr(data, "dtype", None), np.dtype) else _series(data)
    if series is None or series.dtype not in (nw.Categorical, nw.Enum):
        return None
    if isinstance(series.dtype, nw.Enum):
        return [str(category) for category in series.dtype.categories]
    if series.implementation.is_polars():  # early Narwhals asks it for an order that it has dropped
        return None
    is_own = series.implementation.is_pandas_like() and not must_be_ordered
    if is_own or nw.is_ordered_categorical(series):
        return [str(category) for category in series.cat.get_categories().to_list()]
    return None


def as_datetimes(data: Any) -> pd.DatetimeIndex | None:
    """A column whose type is datetime, in its own time zone; None for any other."""
    series = _series(data)
    if series is None or not isinstance(series.dtype, nw.Datetime):
        return None
    if series.implementation.is_pandas():  # whose zones need not have a name
        return pd.DatetimeIndex(series.to_native())
    dates, zone = pd.DatetimeIndex(series.to_numpy()), series.dtype.time_zone
    return dates if zone is None else dates.tz_localize("UTC").tz_convert(zone)


def _series_values(series: Any) -> Array:
    dtype = series.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        return np.asarray(as_datetimes(series.to_native()), dtype=object)
    if dtype in (nw.Int128, nw.UInt128, nw.Array):
        return _sequence_values(series.to_list())
    if (dtype.is_integer() or dtype in (nw.Categorical, nw.Enum)) and series.null_count():
        # NumPy has no null here: it would round large ids to floats, or take some category.
        values = np.full(len(series), None, dtype=object)
        present = series.drop_nulls().to_numpy()
        values[~series.is_null().to_numpy()] = pd.Series(present).to_numpy(dtype=object)
        return values
    return np.asarray(series.to_numpy())


def _sequence_values(data: Any) -> Array:
    values = np.asarray(data)
    if isinstance(data, np.ndarray):
        return values
    # NumPy would turn [1, nan, "a"] into text, and round [1, 2**63] to floats.
    is_recast = values.dtype.kind in "US"
    if values.dtype.kind == "f" and (is_large := np.abs(values) >= _LAST_EXACT_INTEGER).any():
        large = np.asarray(data, dtype=object)[is_large]
        is_recast = any(isinstance(value, int | np.integer) for value in large)
    return np.asarray(data, dtype=object) if is_recast else values


def not_a_column(data: Any, name: str) -> TypeError:
    """The error for an argument that is not a column."""
    is_lazy = hasattr(data, "collect") or hasattr(data, "compute")
    advice = "Pass the column itself, such as frame['name'], not its name."
    found = type(data).__name__ if is_lazy else f"{type(data).__name__} {data!r:.60}"
    return TypeError(
        f"{name} must hold one value per row, got {found}. "
        f"{'Collect it into memory first.' if is_lazy else advice}"
    )


def as_array(data: Any, name: str) -> Array:
    """`data` as a NumPy array whose values keep their types; nothing is checked."""
    if sparse.issparse(data):
        values = np.asarray(data.toarray())
    elif is_frame(data):
        columns = [as_array(column, name) for _, column in frame_columns(data)]
        if len({column.dtype.kind in "Mm" for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        values = np.column_stack(columns) if columns else np.empty(data.shape)
    elif isinstance(data, pd.Series) and isinstance(data.dtype, np.dtype):
        values = data.to_numpy()  # which it holds already
    elif (series := _series(data)) is not None:
        values = _series_values(series)
    elif isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        values = np.where(np.ma.getmaskarray(data), None, data.data)  # type: ignore[call-overload]
    elif isinstance(data, str | bytes | set | Mapping) or not hasattr(data, "__len__"):
        raise not_a_column(data, name)
    else:
        try:
            values = _sequence_values(data)
        except ValueError as error:
            raise ValueError(f"{name} has rows of different lengths.") from error
    # Files of SAS, FITS and NetCDF are big-endian, which pandas and Numba cannot read.
    return values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))


def as_column(data: Any, name: str) -> Array:
    """`data` as one dimension."""
    values = as_array(data, name)
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name} must be one column, got an array of shape {values.shape}.")
    return values


def named_columns(data: Any, name: str, n_rows: int) -> list[tuple[str, Any]]:
    """Split an argument that takes one or more columns."""
    if isinstance(data, Mapping):
        return [(str(key), column) for key, column in data.items()]
    if is_frame(data):
        return [(str(key), column) for key, column in frame_columns(data)]
    if isinstance(data, list | tuple) and data and is_list_of_columns(data, n_rows):
        columns = list(data)
    elif isinstance(data, list | tuple | np.ndarray) and (values := as_array(data, name)).ndim == 2:
        columns = list(values.T)
    else:
        columns = [data]
    default = [name] if len(columns) == 1 else [f"{name}_{i}" for i in range(len(columns))]
    given = [getattr(column, "name", None) for column in columns]
    names = [d if g is None or g == "" else str(g) for g, d in zip(given, default, strict=True)]
    return list(zip(names, columns, strict=True))


def is_list_of_columns(items: Any, n_rows: int) -> bool:
    """Whether a list holds several columns, and is not itself one or a list of rows."""
    if len(items) == n_rows and not hasattr(items[0], "dtype"):
        return False
    return all(hasattr(item, "__len__") and not isinstance(item, str) for item in items) and (
        len(items) != n_rows or len(items[0]) == n_rows
    )
