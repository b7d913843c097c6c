"""An outcome given as a time and an event per subject."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..._cohort.columns import as_numbers, listing, refuse, to_floats
from ..._cohort.containers import as_column, frame_columns, is_frame
from ..._cohort.pairing import check_pairing, count_rows
from ..._counts import Array
from .._risks.estimators import library_of
from .histories import Histories, read_covariate
from .moves import Moves
from .names import CENSORED, ENTRY, EVENT, FLAGS, TIME, key, mentions_time, names_entry, words

NAME_THE_ENTRY = (
    "Delayed entry is read from a column named 'entry' only, on the clock of the time; ignoring it "
    "would bias the scores."
)
FEW = 0.05  # of the rows: real files hold some that cannot be right
_EVENT_WORDS = FLAGS | {"dead", "death", "died"}


@dataclass(frozen=True, eq=False, kw_only=True)
class EventTimes(Histories):
    """Remembers the form in which y came, so that estimators are fitted on the same."""

    fields: tuple[tuple[Any, bool], ...]
    """The names of the columns in their order, each with whether it is the time."""
    event_type: Any
    is_structured: bool

    def paired_by(self, y: Any) -> Any:
        return y[self.fields[0][0]] if isinstance(y, Mapping) else y

    def for_fitting(self, rows: Array, estimator: Any = None) -> Any:
        """Time, event and any entry, as y held them or as the library of `estimator` needs."""
        time, event = self.end[rows], np.array(self.labels)[self.last_state[rows]]
        library = library_of(estimator)
        if library and self.entry is not None:
            raise ValueError(
                f"y has delayed entry, which estimators of {library} cannot be fitted with: they "
                "would count subjects as at risk before they entered. Refit an estimator whose fit "
                "reads y['entry'], or compare fitted models with refit=False."
            )
        if library == "hazardous":
            return pd.DataFrame({"event": event, "duration": time})
        if library == "sksurv" and event.max(initial=0) <= 1:
            return _structured({"event": event.astype(bool), "time": time})
        event = event.astype(self.event_type)
        columns = {name: time if is_time else event for name, is_time in self.fields}
        if self.entry is not None:
            columns[ENTRY] = self.entry[rows]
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
    times = as_numbers(values, subject)
    if times.itemsize < 8:  # widened bit by bit, a time of 4.7 would fall short of that horizon
        distinct, position = np.unique(times, return_inverse=True)
        times = distinct.astype(str).astype(np.float64)[position]
    times = times.astype(np.float64)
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


def _read_entry(columns: Mapping[Any, Any], end: Array) -> Array | None:
    """None if all enter at 0, or if the column is on another clock, as calendar dates are."""
    names = [name for name in columns if key(name) == ENTRY]
    if len(names) > 1:
        raise ValueError(f"y has several columns for the time of entry: {listing(names)}.")
    for name in names:
        subject = f"Column {name!r} of y"
        kind = pd.api.types.infer_dtype(as_column(columns[name], subject))
        if kind in ("date", "datetime", "datetime64", "period"):
            continue
        entry = read_times(columns[name], name)
        if not entry.any() or np.mean(entry > end) > FEW:
            continue  # `refuse_unread_columns` asks what it is for
        advice = "Such a subject was never at risk: drop the row, or correct its times."
        refuse((entry >= end) & (entry > 0), entry, subject, "entries not before the time", advice)
        return entry
    return None


def _refuse_without_zero(labels: Array, name: Any) -> None:
    if labels.size > 1 and labels[0] > 0:
        raise ValueError(
            f"Column {name!r} of y holds {listing(labels)} but no 0, which is ambiguous. If "
            f"{labels[0]} means censored, as 1 does in R, subtract it: y[{name!r}] - {labels[0]}. "
            "If all are causes and nobody is censored, say so by naming the column 'cause'."
        )


def _is_event_then_time(y: Any) -> bool:
    """Whether y is in scikit-survival's form, which goes by position and not by name."""
    names = y.dtype.names if isinstance(y, np.ndarray) else None
    if not names or len(names) < 2:
        return False
    first, second, *others = names
    says_no_event = not {"free", "cnsr", *CENSORED}.isdisjoint([key(first), *words(first)])
    if says_no_event or key(first) in TIME or key(second) in EVENT or names_entry(second):
        return False
    if not others:
        if y[first].dtype.kind in "iu":
            # Competing causes, unless the fields are swapped: there are fewer causes than times.
            return np.unique(y[first]).size < np.unique(y[second]).size
        return y[first].dtype.kind == "b"
    # Among more fields, no other may have as good a claim.
    has_rival = any(
        y[name].dtype.kind == "b" or mentions_time(name) or not _EVENT_WORDS.isdisjoint(words(name))
        for name in others
    )
    return y[first].dtype.kind == "b" and mentions_time(second) and not has_rival


def _find_columns(y: Any, names: list[Any]) -> tuple[Any, list[Any]]:
    """The name of the time, and the names of the event: "cause" may repeat it."""
    times = [name for name in names if key(name) in TIME]
    found = {word: [name for name in names if key(name) == word] for word in EVENT}
    events = found["event"] or found["status"]
    if len(times) == 1 and len(events) < 2 and events + found["cause"]:
        # A cause of death in words, beside the event, is just another column.
        causes = [name for name in found["cause"] if not events or _holds_codes(y[name])]
        return times[0], events + causes
    if len(times) < 2 and _is_event_then_time(y):
        return names[1], names[:1]
    shown = f"the columns {listing(names, 10)}" if names else f"a {type(y).__name__} without names"
    entry = f" {NAME_THE_ENTRY}" if any(map(names_entry, names)) else ""
    raise ValueError(
        "A censored y needs the columns 'event' (or 'status'), which is 0 for the censored, and "
        f"either 'time' or 'duration', once each, but it has {shown}. Pass such a frame, a "
        f"structured array of scikit-survival or, for a row per stay, Paths(frame).{entry}"
    )


def _holds_codes(column: Any) -> bool:
    kind = pd.api.types.infer_dtype(as_column(column, "Column 'cause' of y"))
    return kind not in ("string", "empty")


def read_event_times(y: Any, *, are_causes: bool = False) -> EventTimes:
    """Check a frame, structured array or dict. If the codes `are_causes`, 0 may be absent."""
    columns = table_columns(y) or {}
    time_name, events = _find_columns(y, list(columns))
    fields = tuple((name, name == time_name) for name in columns if name in (time_name, *events))
    end = read_times(columns.pop(time_name), time_name)
    causes, event_type = _read_causes(columns.pop(events[0]), events[0])
    for name in events[1:]:
        if not np.array_equal(to_floats(as_column(columns.pop(name), name), name), causes):
            raise ValueError(
                f"The columns {events[0]!r} and {name!r} of y differ, and either could be the "
                "event. Keep one, with 0 for censoring and 1, 2, ... for the causes."
            )
    seen = np.sort(pd.unique(causes))
    if not are_causes and key(events[-1]) != "cause":
        _refuse_without_zero(seen, events[0])
    labels = np.union1d(seen, [0])
    last = np.searchsorted(labels, causes)
    first, movers = np.zeros_like(last), np.flatnonzero(causes)
    return EventTimes.of(
        end=end,
        entry=_read_entry(columns, end),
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
