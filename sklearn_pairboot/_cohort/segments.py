"""The subsets of rows that get a result of their own."""

import datetime
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._counts import Array
from .columns import canonical, factorize, plain, refuse_near_duplicates
from .containers import as_column, declared_order, named_columns
from .dates import Windows, show_date

MAX_SEGMENTS = 2000
_MISSING = "<missing>"


class Segment(NamedTuple):
    """A labelled subset of the rows."""

    column: str
    level: str
    rows: Array
    is_window: bool

    @property
    def label(self) -> str:
        return f"{self.column}={self.level}"


def split_by(by: Any, n_rows: int) -> list[tuple[str, Any]]:
    """The named breakdowns in `by`: columns and `Windows`."""
    if by is None:
        return []
    if isinstance(by, Windows):
        return [("window", by)]
    if isinstance(by, list | tuple) and any(isinstance(item, Windows) for item in by):
        columns = [column for item in by for column in split_by(item, n_rows)]
        names = [name for name, _ in columns]
        return [(f"{n}_{i}" if names.count(n) > 1 else n, c) for i, (n, c) in enumerate(columns)]
    return named_columns(by, "by", n_rows)


def read_segments(
    breakdowns: list[tuple[str, Any]], dates: pd.DatetimeIndex | None
) -> tuple[Segment, ...]:
    """The segments of every breakdown, each breakdown in its natural order."""
    segments: list[Segment] = []
    for name, column in breakdowns:
        if not isinstance(column, Windows):
            codes, labels = _levels(column, f"by column {name!r}")
        elif dates is None:
            raise ValueError("by=Windows(...) cuts dates, so fit needs dates as well.")
        else:
            codes, labels = column.cut(dates)
        sizes = np.bincount(codes, minlength=len(labels))
        filled = np.flatnonzero(sizes)
        _refuse_too_many(len(segments) + filled.size, name)
        # NumPy sorts 16-bit keys in linear time.
        order = np.argsort(np.cumsum(sizes > 0).astype(np.int16)[codes], kind="stable")
        segments += [
            Segment(str(name), labels[code], rows, isinstance(column, Windows))
            for code, rows in zip(
                filled, np.split(order, np.cumsum(sizes[filled])[:-1]), strict=True
            )
        ]
    if len({segment.label for segment in segments}) < len(segments):
        raise ValueError("by gives two segments the same label. Give each column its own name.")
    return tuple(segments)


def _refuse_too_many(n_segments: int, name: str) -> None:
    if n_segments > MAX_SEGMENTS:
        raise ValueError(
            f"by gives {n_segments:,} segments (at {name}), and the limit is {MAX_SEGMENTS:,}. "
            "Bin a continuous column, such as with pd.qcut(column, 10), and cut dates with Windows."
        )


def _levels(column: Any, name: str) -> tuple[Array, list[str]]:
    codes, distinct = factorize(as_column(column, name), name, allow_missing=True)
    _refuse_too_many(distinct.size, name)
    if distinct.dtype.kind == "f" and distinct.size > 50 and (distinct % 1 != 0).any():
        raise ValueError(
            f"{name} looks continuous: it holds {distinct.size} distinct numbers, and the limit "
            "for non-integers is 50. Bin it, such as with pd.qcut(column, 10)."
        )
    refuse_near_duplicates(distinct, name)
    order = _natural_order(distinct, declared_order(column) or [])
    rank = np.append(np.argsort(order), len(order))  # a missing value, coded -1, comes last
    return rank[codes], [*map(_show, distinct[order]), _MISSING]


def _natural_order(distinct: Array, declared: list[str]) -> list[int]:
    place = {label: i for i, label in enumerate(declared)}
    keys = [place.get(str(value)) for value in distinct]
    if None in keys:
        keys = [canonical(value) for value in distinct]
    try:
        return sorted(range(len(keys)), key=keys.__getitem__)  # type: ignore[arg-type]
    except TypeError:
        return sorted(range(len(keys)), key=lambda i: str(keys[i]))


def _show(value: Any) -> str:
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return show_date(pd.Timestamp(value))
    if isinstance(value, np.timedelta64):
        return str(pd.Timedelta(value))
    # One missing value turns whole numbers into floats; the labels should not change with it.
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value if isinstance(value, np.floating) else canonical(plain(value)))


def level_names(value: Any) -> list[str]:
    """What a column that holds `value`, or its equal in another type, calls that level."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return [_MISSING]
    names = [_show(value)]
    if isinstance(value, datetime.date | np.datetime64):
        stamp = pd.Timestamp(value)
        names += [show_date(stamp), str(stamp.to_pydatetime(warn=False)), *window_names(stamp)[0]]
    elif isinstance(value, datetime.timedelta):
        names.append(str(pd.Timedelta(value)))
    elif isinstance(value, int | float | np.number | np.bool_) and value in (0, 1):
        names += [str(int(value)), str(bool(value))]
    return names


def window_names(date: pd.Timestamp) -> tuple[list[str], tuple[str, str]]:
    """The calendar periods that hold `date`, and how a window is labelled that starts at it."""
    periods = [str(date.tz_localize(None).to_period(every)) for every in "hDWMQY"]
    return periods, (f"[{show_date(date)},", f"from {show_date(date)}")
