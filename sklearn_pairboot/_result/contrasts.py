"""The arguments of ``contrast``, and its table."""

import datetime
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._cohort.columns import listing
from .._cohort.dates import Windows, read_dates
from .._cohort.segments import level_names, window_names
from .records import Design, NotStoredError
from .table import ResultTable, Row, grouped

if TYPE_CHECKING:
    from .result import ComparisonResult

_SHOWN = ["segment", "reference", "metric", "model", "difference", "ci_low", "ci_high"]
_SHOWN += ["p_value", "p_adjusted"]


def refuse_refitted(design: Design) -> None:
    if design.is_refitted:
        raise ValueError(
            f"contrast compares fixed models between segments, but {design.why_not_fixed}"
        )


def find_reference(result: "ComparisonResult", column: Any, reference: Any) -> str:
    """The label of the segment of `column` that `reference` stands for."""
    if result.design.n_studies:
        raise ValueError(
            "contrast is for the segments of one study. To contrast studies, compare on all their "
            "rows, with the study as by and as stratify."
        )
    refuse_refitted(result.design)
    columns = {segment.column: segment.is_window for segment in result.segments.values()}
    if not columns:
        raise ValueError("contrast compares segments, but fit was given no by. Pass one.")
    windows = [name for name, is_window in columns.items() if is_window]
    name = windows[0] if isinstance(column, Windows) and len(windows) == 1 else str(column)
    if name not in columns:
        raise ValueError(
            f"column={column!r:.60} is not among the names of the by columns: "
            f"{listing(columns, 20)}."
        )
    labels = {own.level: label for label, own in result.segments.items() if own.column == name}
    if len(labels) < 2:
        raise ValueError(f"The by column {name!r} has one level, so there is nothing to contrast.")
    if pd.api.types.is_list_like(reference) and not isinstance(reference, tuple):
        raise TypeError(f"reference must be one level of {name!r}, got {reference!r:.60}.")
    found = [labels[level] for level in level_names(reference) if level in labels]
    found += [label for label in labels.values() if label == str(reference)]
    if columns[name] and isinstance(reference, datetime.datetime):  # it may have another zone
        found = _windows_at(result, labels, pd.Timestamp(reference))
    elif columns[name] and not found:
        with suppress(ValueError, TypeError):
            found = _windows_at(result, labels, read_dates([reference])[0])
    if not found:
        raise ValueError(
            f"reference={reference!r:.60} is not among the levels of {name!r}: "
            f"{listing(labels, 20)}."
        )
    return found[0]


def _windows_at(
    result: "ComparisonResult", labels: Mapping[str, str], date: pd.Timestamp
) -> list[str]:
    """The window whose rows span `date`, or else that of its period or of that first edge."""
    spans = [row for row in result.tables.support if row["segment"] in labels.values()]
    zone = next((row["first_date"].tz for row in spans if row["first_date"]), None)
    date = date.tz_convert(zone) if date.tz and zone else date.tz_localize(zone)
    found = [
        r["segment"] for r in spans if r["first_date"] and r["first_date"] <= date <= r["last_date"]
    ]
    periods, edges = window_names(date)
    return found + [labels[k] for k in labels if k in periods or k.startswith(edges)]


def read_references(result: "ComparisonResult", references: Any) -> list[str]:
    """The labels of the segments in a dict of columns to references."""
    if not isinstance(references, Mapping | None):
        raise TypeError(f"references must look like {{column: reference}}, got {references!r:.60}.")
    return [find_reference(result, *each) for each in (references or {}).items()]


def stored_contrast(result: "ComparisonResult", reference: str) -> ResultTable:
    """What a result holds against `reference`. Of two levels, either can be that."""
    table, own = result.tables.contrasts, result.segments[reference]
    by_reference = grouped(table, "reference")
    if reference in by_reference:
        return ResultTable.from_rows(by_reference[reference])
    for rows in by_reference.values():
        if all(row["segment"] == reference for row in rows):
            return ResultTable.from_rows(list(map(reversed_row, rows)))
    raise NotStoredError(
        "contrast needs the rows, which a result does not hold, and this one was not stored. Ask "
        "the fitted comparison, or write it with "
        f"to_json(references={{{own.column!r}: {own.level!r}}})."
    )


def reversed_row(row: Row) -> Row:
    """The reference less the segment."""
    opposite = {"difference": "difference", "ci_low": "ci_high", "ci_high": "ci_low"}
    swapped = {"segment": "reference", "is_worse": "is_better"}
    swapped |= {value: key for key, value in swapped.items()}
    return {
        **row,
        **{key: math.nan if row[k] is None else 0 - row[k] for key, k in opposite.items()},
        **{key: row[other] for key, other in swapped.items()},
    }


def subject(row: Row) -> str:
    """The model of a row of the contrasts or, for a lead, such as "new - old"."""
    return row["model"] if row["baseline"] is None else f"{row['model']} - {row['baseline']}"


def contrast_frame(table: ResultTable) -> pd.DataFrame:
    shown = {name: table.columns[name] for name in _SHOWN} | {"model": list(map(subject, table))}
    return ResultTable(shown).frame()
