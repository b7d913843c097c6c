"""An outcome given as a time and an event per subject."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._cohort.columns import as_column, as_numbers, frame_columns, is_frame, listing, refuse
from .._cohort.pairing import check_pairing, count_rows
from .._counts import Array
from ._estimators import library_of
from ._histories import Histories, read_covariate
from ._moves import Moves

_TIME_NAMES = ("time", "duration")


@dataclass(frozen=True, eq=False, kw_only=True)
class EventTimes(Histories):
    """Remembers the form in which y came, so that estimators are fitted on the same."""

    fields: tuple[tuple[Any, bool], ...]
    """The names of the two columns in their order, each with whether it is the time."""
    event_type: Any
    is_structured: bool

    def paired_by(self, y: Any) -> Any:
        return y[self.fields[0][0]] if isinstance(y, Mapping) else y

    def for_fitting(self, rows: Array, estimator: Any = None) -> Any:
        """Time and event alone, as y held them or as the library of `estimator` needs them."""
        time, event = self.end[rows], np.array(self.labels)[self.last_state[rows]]
        library = library_of(estimator)
        if library == "hazardous":
            return pd.DataFrame({"event": event, "duration": time})
        if library == "sksurv" and event.max(initial=0) <= 1:
            return _structured({"event": event.astype(bool), "time": time})
        event = event.astype(self.event_type)
        columns = {name: time if is_time else event for name, is_time in self.fields}
        return _structured(columns) if self.is_structured else pd.DataFrame(columns)


def _structured(columns: Mapping[str, Array]) -> Array:
    fields = [(name, column.dtype) for name, column in columns.items()]
    return np.rec.fromarrays(list(columns.values()), dtype=fields).view(fields, np.ndarray)


def table_columns(table: Any) -> dict[Any, Any] | None:
    """The columns of a frame, a structured array or a dict; None for anything else."""
    if is_frame(table):
        pairs = frame_columns(table)
        if len(columns := dict(pairs)) < len(pairs):
            raise ValueError(f"y repeats a column name: {listing(n for n, _ in pairs)}.")
        return columns
    if isinstance(table, np.ndarray) and table.dtype.names:
        return {name: table[name] for name in table.dtype.names}
    if isinstance(table, Mapping) and table:
        columns = {f"column {name!r} of y": column for name, column in table.items()}
        check_pairing(columns, count_rows(table, "y"))
        return dict(table)
    return None


def read_times(column: Any, name: Any) -> Array:
    """Times of zero or more, as floats."""
    subject = f"Column {name!r} of y"
    values = as_column(column, subject)
    if values.dtype.kind in "mMb":
        raise TypeError(
            f"{subject} holds {values.dtype}, but times must be numbers in the unit of the "
            "horizons. For days since entry, use (end - entry).dt.days."
        )
    times = as_numbers(values, subject).astype(np.float64)
    refuse(times < 0, times, subject, "negative times", "Times count from the start of follow-up.")
    return times


def _read_causes(column: Any, name: Any) -> tuple[Array, Any]:
    subject = f"Column {name!r} of y"
    advice = "Code censoring as 0 or False, and the causes as 1, 2, ..."
    values = as_column(column, subject)
    kind = pd.api.types.infer_dtype(values)
    if kind == "string":
        refuse(~pd.isna(values), values, subject, "text values", advice)
    causes = as_numbers(values, subject)
    refuse((causes < 0) | (causes % 1 != 0), values, subject, "values that are no cause", advice)
    return causes.astype(np.int64), bool if kind == "boolean" else np.int64


def _is_event_then_time(y: Any) -> bool:
    """Whether y is in scikit-survival's form, which goes by position and not by name."""
    names = y.dtype.names if isinstance(y, np.ndarray) else None
    if not names or len(names) < 2 or names[0] in _TIME_NAMES or "event" in names[1:]:
        return False
    first, second = y[names[0]], y[names[1]]
    if first.dtype.kind in "iu" and len(names) == 2:
        # Competing causes, unless the fields are swapped: there are fewer causes than times.
        return np.unique(first).size < np.unique(second).size
    return first.dtype.kind == "b"


def _find_columns(y: Any, names: list[Any]) -> tuple[Any, Any]:
    """The names of the time and of the event."""
    times = [name for name in _TIME_NAMES if name in names]
    if len(times) == 1 and "event" in names:
        return times[0], "event"
    if len(times) < 2 and _is_event_then_time(y):
        return (times or [names[1]])[0], names[0]
    found = f"the columns {listing(names, 10)}" if names else f"a {type(y).__name__} without names"
    raise ValueError(
        "A censored y needs the columns 'event' and either 'time' or 'duration', but it has "
        f"{found}. Pass such a frame, a structured array of scikit-survival or, for a row per "
        "stay, Paths(frame)."
    )


def read_event_times(y: Any) -> EventTimes:
    """Check a frame, structured array or dict."""
    columns = table_columns(y) or {}
    time_name, event_name = _find_columns(y, list(columns))
    fields = tuple((name, name == time_name) for name in columns if name in (time_name, event_name))
    end = read_times(columns.pop(time_name), time_name)
    causes, event_type = _read_causes(columns.pop(event_name), event_name)
    labels = np.union1d(pd.unique(causes), [0])
    last = np.searchsorted(labels, causes)
    first, movers = np.zeros_like(last), np.flatnonzero(causes)
    return EventTimes.of(
        end=end,
        first_state=first,
        last_state=last,
        moves=Moves(end.size, movers, end[movers], first[movers], last[movers]),
        labels=tuple(labels.tolist()),
        is_absorbing=labels > 0,
        covariates={name: read_covariate(column, name) for name, column in columns.items()},
        fields=fields,
        event_type=event_type,
        is_structured=isinstance(y, np.ndarray),
    )
