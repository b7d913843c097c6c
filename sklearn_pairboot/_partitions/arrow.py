"""Arrow's columns as arrays, codes and hashes. PyArrow is imported only when it is needed."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._cohort.columns import canonical, refuse_missing, refuse_rounded_ids
from .._cohort.containers import as_column, is_frame
from .._counts import Array
from .hashing import hash_numbers, hash_text
from .pieces import require_columns


@cache
def pyarrow() -> Any:
    try:
        for part in ("compute", "dataset", "parquet"):
            import_module(f"pyarrow.{part}")
    except ImportError as error:
        raise ImportError(
            "Partitions reads with PyArrow. Install it: pip install 'sklearn-pairboot[partitions]'."
        ) from error
    arrow = import_module("pyarrow")
    arrow.array(pd.period_range("2000", periods=1))  # or those in files are read as bare numbers
    return arrow


def as_table(frame: Any, columns: Sequence[str], place: str) -> Any:
    """Some `columns` of a frame or a batch."""
    arrow = pyarrow()
    if not is_frame(frame):
        raise TypeError(f"{place.capitalize()} must yield tables, got {type(frame).__name__}.")
    if isinstance(frame, arrow.Table | arrow.RecordBatch):
        require_columns(columns, frame.schema.names, place)
        return arrow.table(frame).select(list(columns))
    require_columns(columns, list(frame.columns), place)
    found = {}
    for name in columns:
        try:
            if isinstance(frame, pd.DataFrame):
                found[name] = arrow.array(_with_order(frame[name]))
            else:
                found[name] = nw.from_native(frame, eager_only=True)[:, [name]].to_arrow()[name]
        except (arrow.ArrowException, OverflowError) as error:
            raise TypeError(
                f"The column {name!r} of {place} must hold one type that Arrow has, but: {error}."
            ) from error
    return arrow.table(found)


def _with_order(column: pd.Series) -> pd.Series:
    """In pandas the order of any categories is the user's own, and they may be intervals."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if isinstance(column.dtype.categories, pd.IntervalIndex):
        column = column.cat.rename_categories(str)
    return column.cat.as_ordered()


def plain_column(column: Any) -> Any:
    """One array, with types that have several layouts in their usual one."""
    arrow = pyarrow()
    if isinstance(column, arrow.ChunkedArray):
        if arrow.types.is_dictionary(column.type) and column.num_chunks > 1:
            chunks = [plain_column(chunk).dictionary_decode() for chunk in column.chunks]
            column = arrow.chunked_array(chunks)
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, arrow.ExtensionArray):
        is_period = column.type.extension_name == "pandas.period"
        column = _period_names(column) if is_period else column.storage
    if arrow.types.is_dictionary(column.type):
        return arrow.DictionaryArray.from_arrays(column.indices, plain_column(column.dictionary))
    if arrow.types.is_string_view(column.type):
        return column.cast(arrow.large_string())
    if arrow.types.is_binary_view(column.type):
        return column.cast(arrow.large_binary())
    return column


def _period_names(column: Any) -> Any:
    coded = column.storage.dictionary_encode()
    periods = pd.PeriodIndex.from_ordinals(coded.dictionary.to_numpy(), freq=column.type.freq)
    return pyarrow().array(list(map(str, periods)), pyarrow().string()).take(coded.indices)


def values_of(column: Any) -> Array:
    """As NumPy holds them."""
    types, column = pyarrow().types, plain_column(column)
    if types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if types.is_decimal(column.type):
        column = _nearest_floats(column)
    is_number = types.is_integer(column.type) or types.is_floating(column.type)
    if is_number and not column.null_count:
        return np.asarray(column.to_numpy())
    return as_column(column, "column")


def _nearest_floats(column: Any) -> Any:
    """Arrow's own cast of a decimal may be one bit off, on the wrong side of a threshold."""
    arrow, scale = pyarrow(), column.type.scale
    near = column.cast(arrow.float64())
    if 0 <= scale <= 22 and not column.null_count:
        digits = np.rint(near.to_numpy() * 10.0**scale)
        if np.abs(digits).max(initial=0) < 2**48:  # then both are exact, and division rounds right
            return arrow.array(digits / 10.0**scale)
    return column.cast(arrow.string()).cast(arrow.float64())


def codes_of(column: Any) -> tuple[Array, Array]:
    """Each row's place among the distinct values, of which one may be missing; and those."""
    arrow, column = pyarrow(), plain_column(column)
    if arrow.types.is_null(column.type):
        return np.zeros(len(column), np.int32), np.array([None])
    is_coded = arrow.types.is_dictionary(column.type)
    coded = (column.indices if is_coded else column).dictionary_encode(null_encoding="encode")
    distinct = column.dictionary.take(coded.dictionary) if is_coded else coded.dictionary
    return coded.indices.to_numpy(), values_of(distinct)


def hash_ids(column: Any, name: str) -> tuple[Array, str]:
    """Hashes that do not depend on how the ids are stored, and what kind of values these are."""
    arrow, column = pyarrow(), plain_column(column)
    hashes, kind = _hashes(column, name)
    may_be_empty = kind in ("text", "bytes")
    if may_be_empty or column.null_count or arrow.types.is_floating(column.type):
        is_missing = column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
        if (is_missing := is_missing | ((hashes == 0) & may_be_empty)).any():
            refuse_missing(is_missing, np.array(column.to_pylist(), dtype=object), name)
    return hashes, kind


def hash_values(column: Any) -> Array:
    """The same of any column, in which values may be missing."""
    column = plain_column(column)
    hashes = _hashes(column, None)[0]
    if column.null_count:
        hashes[column.is_null().to_numpy(zero_copy_only=False)] = 0
    return hashes


def _hashes(column: Any, name: str | None) -> tuple[Array, str]:
    arrow = pyarrow()
    types, kind = arrow.types, column.type
    if types.is_dictionary(kind):
        return _hashes(column.dictionary_decode(), name)
    if types.is_null(kind):
        return np.zeros(len(column), np.uint64), "text"
    if types.is_decimal(kind):
        try:
            return _hashes(column.cast(arrow.int64()), name)
        except arrow.ArrowInvalid:
            # Digits would tell 1.50 from 1.5; floats would merge long ids.
            other = _nearest_floats(column) if kind.scale else column.cast(arrow.string())
            return _hashes(other, name)[0], "numbers"
    if types.is_temporal(kind):
        zone = kind.tz if types.is_timestamp(kind) else None
        if types.is_timestamp(kind) or types.is_date(kind):
            column = column.cast(arrow.timestamp("us", zone), safe=False)
        whole = arrow.int64() if column.type.bit_width == 64 else arrow.int32()
        return _hashes(column.cast(whole), name)[0], "times with a zone" if zone else "times"
    if types.is_boolean(kind):
        return _hashes(column.cast(arrow.uint8()), name)
    if types.is_integer(kind) or types.is_floating(kind):
        values = (column.fill_null(0) if column.null_count else column).to_numpy()
        if name is not None:
            refuse_rounded_ids(values, name)
        return hash_numbers(values), "numbers"
    if types.is_nested(kind):
        raise TypeError(f"{name or 'A column'} must hold one value per row, got {kind}.")
    is_text = types.is_string(kind) or types.is_large_string(kind)
    if is_text and not arrow.compute.all(arrow.compute.string_is_ascii(column)).as_py():
        texts = column.dictionary_encode()
        composed = [canonical(text) for text in texts.dictionary.to_pylist()]
        column = arrow.array(composed, arrow.large_string()).take(texts.indices)
    column = column.cast(arrow.large_binary())
    _, offsets, data = column.buffers()
    ends = np.frombuffer(offsets, np.int64)[column.offset :][: len(column) + 1]
    return hash_text(
        ends, np.frombuffer(data or b"", np.uint8), is_text
    ), "text" if is_text else "bytes"
