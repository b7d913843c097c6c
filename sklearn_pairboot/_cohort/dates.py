"""Dates, and the windows that cut them."""

import datetime
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from .._counts import Array
from .columns import factorize, plain, refuse, refuse_missing
from .containers import as_column, as_datetimes

_MOST = 0.8  # a series may pause for nights and weekends
_CLOCK = r"(?P<clock>[T ]\d{1,2}(:?\d{2}){0,2}(\.\d+)? ?([AP]M|Z|UTC|[+-]\d{2}(:?\d{2})?)?)?"
# Only forms in which the day cannot be taken for the month.
_YEAR_FIRST = [
    re.compile(form, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d{1,2})\2(?P<day>\d{1,2})" + _CLOCK,
        r"(?P<year>(19|20|21)\d{2})(?P<month>\d{2})((?P<day>\d{2})" + _CLOCK + ")?",
        r"(?P<year>\d{4})[-/M](?P<month>\d{2})",
    )
]
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_IN_WORDS = re.compile(
    rf"((\d{{1,2}}[-/ ]?)?{_MONTH}[-/ ]?|{_MONTH} \d{{1,2}},? )\d{{4}}{_CLOCK}|\d{{4}}-?Q[1-4]",
    re.IGNORECASE,
)


def read_dates(data: Any, name: str = "dates") -> pd.DatetimeIndex:
    """Datetimes, in their own time zone if they have one."""
    if (typed := as_datetimes(data)) is not None:
        dates = typed
    elif (values := as_column(data, name)).dtype.kind == "M":
        dates = pd.DatetimeIndex(values)
    else:
        codes, distinct = factorize(values, name)
        return _parse(distinct, codes, values, name)[codes]
    refuse_missing(np.asarray(dates.isna()), np.asarray(dates.tz_localize(None)), name)
    return dates


def _parse(distinct: Array, codes: Array, values: Array, name: str) -> pd.DatetimeIndex:
    stamps = [_timestamp(value) for value in distinct]
    refuse(
        np.array([stamp is None for stamp in stamps])[codes],
        values,
        name,
        "values that are ambiguous or not dates",
        "A date is read if it starts with a year of four digits and a month, as in '2024-02-01' or "
        "202402, or has that year and names its month, as in '1 Feb 2024'. Convert other forms "
        "yourself, such as with pd.to_datetime(column, format='%d/%m/%Y').",
    )
    zones = {str(stamp.tz) if stamp.tz else None for stamp in stamps if stamp is not None}
    if len(zones) > 1 and None in zones:
        raise ValueError(f"{name} mixes times with and without a time zone. Give all or none one.")
    if len(zones) > 1:  # as across daylight saving: no one zone keeps every wall clock
        stamps = [stamp and stamp.tz_localize(None) for stamp in stamps]
    # In nanoseconds, the 9999-12-31 that stands for "still open" would overflow.
    zone = stamps[0].tz if stamps and stamps[0] else None
    return pd.DatetimeIndex(stamps, dtype=pd.DatetimeTZDtype("us", zone) if zone else "M8[us]")


def _timestamp(value: Any) -> pd.Timestamp | None:
    if isinstance(value, pd.Period):
        return value.start_time
    if isinstance(value, datetime.date | np.datetime64):
        return pd.Timestamp(value)
    text = str(value).strip().removesuffix(".0" if isinstance(value, float) else "")
    if found := next(filter(None, (form.fullmatch(text) for form in _YEAR_FIRST)), None):
        part = {"day": "1", "clock": ""} | {k: v for k, v in found.groupdict().items() if v}
        if int(part["month"]) > 12:  # pandas would swap it with the day
            return None
        text = "{year}-{month:0>2}-{day:0>2}{clock}".format(**part)
    elif not _IN_WORDS.fullmatch(text):
        return None
    try:
        return pd.Timestamp(text).as_unit("us")
    except ValueError:
        return None


def calendar_periods(dates: pd.DatetimeIndex, every: str, subject: str) -> tuple[Array, list[str]]:
    """Each row's period on the dates' own wall clock, and the periods' labels in time order."""
    try:
        periods = dates.tz_localize(None).to_period(every)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{subject} is not a pandas period. Use 'h', 'D', 'W', 'M', 'Q' or 'Y'."
        ) from error
    if periods.freq is not None and (multiple := periods.freq.n) != 1:
        raise ValueError(
            f"{subject} does not say where each run of {multiple} periods starts. Pass the edges "
            "to Windows, such as from pd.date_range; Blocks takes the number as its length."
        )
    codes, distinct = pd.factorize(periods, sort=True)
    return codes, [str(period) for period in distinct]


def natural_periods(dates: pd.DatetimeIndex, copies: Array | None = None) -> Array:
    """Each row's period, numbered in time order: its stamp on a regular grid, or else its day."""
    codes, distinct = pd.factorize(dates, sort=True)
    stamps = pd.DatetimeIndex(distinct)
    if _is_regular(instants(stamps), np.bincount(codes, copies)):
        return codes
    return calendar_periods(stamps, "D", "dates")[0][codes]


def _is_regular(stamps: Array, n_rows: Array) -> bool:
    """Whether increasing `stamps`, which hold `n_rows` each, are a series and not a log."""
    gaps = np.diff(stamps)
    if not gaps.size or np.mean(gaps == gaps.min()) < _MOST:
        return False
    # A busy log fills every second or minute too, but with a varying number of rows.
    n_alike = np.unique(n_rows, return_counts=True)[1].max()
    return bool(gaps.min() >= np.timedelta64(1, "h") or n_alike >= _MOST * gaps.size)


@dataclass(frozen=True)
class Windows:
    """Segments of time, for ``fit(..., by=Windows("M"), dates=...)``.

    Parameters
    ----------
    every : str or sequence of dates
        A pandas period such as ``"W"``, ``"M"``, ``"Q"`` or ``"Y"``, cut on the dates' own wall
        clock. Or increasing edges: each window then holds its first edge and not its last, and
        dates outside the edges form windows of their own. Windows without rows are left out.

    Examples
    --------
    >>> from sklearn_pairboot import Windows
    >>> Windows(["2024-01-01", "2024-07-01", "2025-01-01"])
    Windows(every=['2024-01-01', '2024-07-01', '2025-01-01'])
    """

    every: Any

    def cut(self, dates: pd.DatetimeIndex) -> tuple[Array, list[str]]:
        """Each row's window, and the windows' labels in time order."""
        if isinstance(self.every, str):
            return calendar_periods(dates, self.every, f"Windows({self.every!r})")
        edges = read_dates(self.every, "The list of Windows edges")
        if edges.empty or not (edges.is_monotonic_increasing and edges.is_unique):
            raise ValueError(f"Windows needs increasing edges, got {plain(self.every)!r}.")
        if edges.tz is not None and dates.tz is None:
            raise ValueError("The edges of Windows have a time zone, but dates has none.")
        clock = dates.tz_localize(None) if edges.tz is None else dates
        shown = [show_date(edge) for edge in edges]
        inner = [f"[{start}, {stop})" for start, stop in pairwise(shown)]
        codes = np.searchsorted(instants(edges), instants(clock), side="right")
        return codes, [f"before {shown[0]}", *inner, f"from {shown[-1]}"]


def instants(dates: pd.DatetimeIndex) -> Array:
    """NumPy datetimes, in UTC where there is a zone."""
    return np.asarray(dates if dates.tz is None else dates.tz_convert(None))


def show_date(stamp: pd.Timestamp) -> str:
    """ISO text, without a time of midnight."""
    return str(stamp.date()) if stamp == stamp.normalize() else stamp.isoformat()
