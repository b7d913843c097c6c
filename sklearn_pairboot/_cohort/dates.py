"""Dates, and the windows that cut them."""

import datetime
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from .._counts import Array
from .columns import as_column, factorize, frame_columns, is_frame, plain, refuse, refuse_missing

_ISO = re.compile(r"\d{4}-\d{2}(-\d{2}([T ]\d{2}.*)?)?")


def read_dates(data: Any, name: str = "dates") -> pd.DatetimeIndex:
    """Datetimes, in their own time zone if they have one."""
    if is_frame(data) and len(columns := frame_columns(data)) == 1:
        data = columns[0][1]
    # polars and Arrow give NumPy the instants in UTC.
    of_polars = getattr(getattr(data, "dtype", None), "time_zone", None)
    if zone := of_polars or getattr(getattr(data, "type", None), "tz", None):
        return read_dates(np.asarray(data), name).tz_localize("UTC").tz_convert(zone)
    if isinstance(getattr(data, "dtype", None), pd.DatetimeTZDtype):
        dates = pd.DatetimeIndex(data)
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
        "Only ISO text such as '2024-02-01' is read. Convert other forms yourself, such as with "
        "pd.to_datetime(column, format='%d/%m/%Y').",
    )
    zones = {str(stamp.tz) if stamp.tz else None for stamp in stamps if stamp is not None}
    if len(zones) > 1 and None in zones:
        raise ValueError(f"{name} mixes times with and without a time zone. Give all or none one.")
    if len(zones) > 1:  # as across daylight saving: no one zone keeps every wall clock
        stamps = [stamp and stamp.tz_localize(None) for stamp in stamps]
    return pd.DatetimeIndex(stamps)


def _timestamp(value: Any) -> pd.Timestamp | None:
    if isinstance(value, pd.Period):
        return value.start_time
    if isinstance(value, str) and _ISO.fullmatch(value.strip()):
        try:
            return pd.Timestamp(str(value).strip())
        except ValueError:
            return None
    return pd.Timestamp(value) if isinstance(value, datetime.date | np.datetime64) else None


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
            try:
                periods = dates.tz_localize(None).to_period(self.every)
            except ValueError as error:
                raise ValueError(
                    f"Windows({self.every!r}) is not a pandas period. Use 'D', 'W', 'M', 'Q' or "
                    "'Y', or a list of dates as edges."
                ) from error
            if periods.freq is not None and (multiple := periods.freq.n) != 1:
                raise ValueError(
                    f"Windows({self.every!r}) does not say where each run of {multiple} periods "
                    "starts. Pass the edges, such as from pd.date_range."
                )
            codes, distinct = pd.factorize(periods, sort=True)
            return codes, [str(period) for period in distinct]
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
