"""Any container to plain arrays, refusing what is missing or ambiguous."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._counts import Array


def is_frame(data: Any) -> bool:
    """Whether `data` is a pandas, polars or Arrow table."""
    return hasattr(data, "columns") and len(getattr(data, "shape", ())) == 2


def frame_columns(frame: Any) -> list[tuple[Any, Any]]:
    """The (name, column) pairs of a table."""
    if isinstance(frame, pd.DataFrame):
        return list(frame.items())
    return [(name, frame[name]) for name in getattr(frame, "column_names", frame.columns)]


def as_array(data: Any, name: str) -> Array:
    """`data` as a NumPy array whose values keep their types; nothing is checked."""
    if sparse.issparse(data):
        return np.asarray(data.toarray())
    if is_frame(data):
        columns = [as_array(column, name) for _, column in frame_columns(data)]
        return np.column_stack(columns) if columns else np.empty(data.shape)
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        return np.where(np.ma.getmaskarray(data), None, data.data)  # type: ignore[call-overload]
    if isinstance(data, str | bytes | set | Mapping) or not hasattr(data, "__len__"):
        raise TypeError(
            f"{name} must hold one value per row, got {type(data).__name__} {data!r:.60}. "
            "Pass the column itself, such as frame['name'], not its name."
        )
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths.") from error
    if values.dtype.kind in "US" and not isinstance(data, np.ndarray):
        return np.asarray(data, dtype=object)  # NumPy would turn [1, nan, "a"] into text
    return values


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
    if isinstance(data, list | tuple) and data and _is_list_of_columns(data, n_rows):
        columns = list(data)
    elif isinstance(data, list | tuple | np.ndarray) and (values := as_array(data, name)).ndim == 2:
        columns = list(values.T)
    else:
        columns = [data]
    default = [name] if len(columns) == 1 else [f"{name}_{i}" for i in range(len(columns))]
    given = [getattr(column, "name", None) for column in columns]
    names = [d if g is None or g == "" else str(g) for g, d in zip(given, default, strict=True)]
    return list(zip(names, columns, strict=True))


def _is_list_of_columns(items: Any, n_rows: int) -> bool:
    if len(items) == n_rows and not hasattr(items[0], "dtype"):
        return False
    return all(hasattr(item, "__len__") and not isinstance(item, str) for item in items) and (
        len(items) != n_rows or len(items[0]) == n_rows
    )


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that users would type."""
    is_time = isinstance(value, np.datetime64 | np.timedelta64)
    return value.item() if isinstance(value, np.generic) and not is_time else value


def listing(values: Iterable[Any], limit: int = 6) -> str:
    """The first few values, for a message."""
    shown = [repr(plain(value)) for value, _ in zip(values, range(limit + 1), strict=False)]
    return ", ".join([*shown[:limit], "..."] if len(shown) > limit else shown)


def refuse(bad: Array, values: Array, subject: str, what: str, advice: str) -> None:
    """Raise if any of `values` is `bad`, naming their number and the first."""
    if bad.any():
        first = np.unravel_index(np.argmax(bad), bad.shape)
        raise ValueError(
            f"{subject} has {np.count_nonzero(bad)} {what} "
            f"(first: {plain(values[first])!r} in row {first[0]}). {advice}"
        )


def refuse_missing(missing: Array, values: Array, name: str) -> None:
    """Raise if any of `values` is `missing`."""
    advice = "No row is dropped in silence: fill them in, or remove those rows from every input."
    refuse(missing, values, name, "missing values", advice)


def to_floats(values: Array, name: str) -> Array:
    """Floats, with NaN where a value is missing. Narrow floats keep their type."""
    if values.dtype.kind == "f":
        return values
    if values.dtype.kind in "biu":
        return values.astype(np.float64)
    if values.dtype.kind not in "OUST":
        raise TypeError(f"{name} must hold real numbers, got values of type {values.dtype}.")
    flat = values.astype(object).ravel()
    missing = pd.isna(flat)
    try:
        numbers = np.where(missing, np.nan, flat).astype(np.float64)
    except (TypeError, ValueError):
        numbers = pd.to_numeric(pd.Series(flat), errors="coerce").to_numpy(float, na_value=np.nan)
        refuse(
            (np.isnan(numbers) & ~missing).reshape(values.shape),
            values,
            name,
            "values that are not numbers",
            "Convert them first; pandas.read_csv has decimal=, thousands= and na_values=.",
        )
    return numbers.reshape(values.shape)


def as_numbers(values: Array, name: str) -> Array:
    """Finite floats."""
    numbers = to_floats(values, name)
    if not np.isfinite(numbers).all():
        refuse_missing(np.isnan(numbers), values, name)
        refuse(np.isinf(numbers), values, name, "infinite values", "Correct them first.")
    return numbers


def factorize(values: Array, name: str, *, allow_missing: bool = False) -> tuple[Array, Array]:
    """Codes in order of first appearance (-1 where missing), and the distinct values."""
    codes, distinct = pd.factorize(values.astype(object) if values.dtype.kind in "UST" else values)
    distinct = np.asarray(distinct)
    if distinct.dtype == object:
        is_text = np.array([isinstance(value, str) for value in distinct], dtype=bool)
        blank = np.zeros_like(is_text)
        blank[is_text] = [not value.strip() for value in distinct[is_text]]
        if blank.any():
            codes = np.append(np.where(blank, -1, np.cumsum(~blank) - 1), -1)[codes]
            distinct, is_text = distinct[~blank], is_text[~blank]
        if not is_text.all():
            distinct = np.asarray(pd.Series(distinct).infer_objects())
    if not allow_missing:
        refuse_missing(codes < 0, values, name)
    return codes, distinct


def near_duplicates(distinct: Array, *, ignore_case: bool = True) -> tuple[Any, Any] | None:
    """Two values that differ only in spaces, type or case, if there are any."""
    if distinct.dtype.kind not in "OUT":
        return None
    seen: dict[str, Any] = {}
    for value in distinct.tolist():
        text = " ".join(str(value).split())
        key = text.casefold() if ignore_case else text
        if key in seen:
            return seen[key], value
        seen[key] = value
    return None


def refuse_near_duplicates(distinct: Array, name: str, *, ignore_case: bool = True) -> None:
    """Raise if two labels are probably one label typed in two ways."""
    if pair := near_duplicates(distinct, ignore_case=ignore_case):
        raise ValueError(
            f"{name} holds both {pair[0]!r} and {pair[1]!r}, which differ only in case, spaces or "
            "type. If they mean the same, clean the column (such as with .str.strip().str.lower())"
            "; if not, give them clearly different names."
        )
