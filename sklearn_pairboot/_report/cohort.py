"""The data behind the result."""

from collections.abc import Callable, Iterable, Iterator
from math import inf
from typing import Any

from .._notice import figure
from .._result.table import Row
from .blocks import Table, shortened, table
from .voice import Voice
from .wording import MISSING, amount, counted, date, number, share

Field = tuple[str, str, Callable[[Any], str]]
"""A header, the key that it shows, and how."""

_HORIZON_FIELDS: list[Field] = [
    ("Target", "target", lambda value: value or MISSING),
    ("Landmark", "landmark", lambda value: value or MISSING),
    ("Horizon", "horizon", lambda time: "all follow-up" if time == inf else figure(time)),
    ("Cases", "cases", amount),
    ("Competing", "competing_events", amount),
    ("Share", "competing_share", share),
    ("Censored", "censored", amount),
    ("At risk", "at_risk", amount),
    ("Top weight", "largest_weight", amount),
]


def horizon_rows(metric_support: Iterable[Row]) -> list[Row]:
    """The rows that belong to censored metrics."""
    return [row for row in metric_support if row.get("horizon") is not None]


def _support(say: Voice) -> list[Row]:
    """`support`, with the units that hold an event where that adds to the count of events."""
    support, is_censored = say.result.tables.support, say.result.outcome.kind == "censored"
    is_new = say.unit != "row" or any(row["events"] is None for row in support.overall)
    has_events = say.result.outcome.kind == "numbers" or say.result.outcome.event is not None
    cases = {
        row["segment"]: row["case_units"]
        for row in say.result.tables.metric_support
        if is_new and has_events and row["case_units"] is not None and not is_censored
    }
    return [{**row, "case_units": cases.get(row["segment"])} for row in support]


def cohort_line(say: Voice) -> Iterator[str]:
    """The parts of a line on the whole cohort."""
    outcome, design = say.result.outcome, say.result.design
    for whole in _support(say)[:1]:
        rows = counted(whole["rows"], "row") + " for training and test" * design.is_refitted
        yield rows + f" in {counted(whole['units'], say.unit)}" * (say.unit != "row")
        if (effective := round(whole["effective_units"])) < whole["units"]:
            yield f"as precise as {counted(effective, say.unit)} of equal weight"
        event = "events" + f" with y = {outcome.event}" * (outcome.event is not None)
        event += " of cause 1" * (whole["competing_events"] is not None)
        counts = {"events": event, "competing_events": "competing", "censored": "censored"}
        for key, what in counts.items():
            if whole[key] is not None:
                yield f"{amount(whole[key])} {what} ({share(whole[key] / whole['rows'])})"
        if whole["case_units"]:
            what = "an outcome other than zero" if outcome.kind == "numbers" else "an event"
            yield f"{counted(whole['case_units'], say.unit)} with {what}"
        if outcome.total is not None:
            yield f"total outcome {amount(outcome.total)}"
        if whole["exposure"] is not None:
            yield f"exposure {amount(whole['exposure'])}"
        if outcome.is_weighted:
            yield f"total weight {amount(whole['weight'])} (counts are unweighted)"
        if whole["first_date"] is not None:
            yield f"{date(whole['first_date'])} to {date(whole['last_date'])}"
        if say.result.segments:
            yield counted(len(say.result.segments), say.segment)


def _table(caption: str, rows: list[Row], fields: list[Field], notes: list[str]) -> Table:
    columns = [
        (header, [show(row.get(key)) for row in rows])
        for header, key, show in fields
        if any(row.get(key) is not None for row in rows)
    ]
    n_labels = sum(header in ("Segment", "Target", "Landmark") for header, _ in columns)
    return table(caption, *columns, numbers=slice(n_labels, None), notes=notes)


def segment_support(say: Voice, limit: int | None) -> Iterator[Table]:
    if not (rows := _support(say)[1:]):
        return
    units = f"{say.unit.capitalize()}s"
    is_uneven = any(round(row["effective_units"]) < row["units"] for row in rows)
    fields: list[Field] = [("Segment", "segment", str), ("Rows", "rows", amount)]
    fields += [(units, "units", amount)] * (say.unit != "row")
    fields += [("Effective", "effective_units", lambda n: number(n, 0))] * is_uneven
    fields += [("Events", "events", amount), (f"{units} with event", "case_units", amount)]
    fields += [("Competing", "competing_events", amount), ("Censored", "censored", amount)]
    fields += [("Exposure", "exposure", amount)]
    fields += [("Weight", "weight", amount)] * say.result.outcome.is_weighted
    fields += [("From", "first_date", date), ("To", "last_date", date)]
    rows, notes = shortened(rows, limit, lambda row: row["units"], "the smallest", "support_")
    notes += ["Effective: the number of equally weighted units that are as precise."] * is_uneven
    yield _table(f"Size of each {say.segment}", rows, fields, notes)
    yield from horizon_support(say, say.result.tables.metric_support.in_segments, limit)


def horizon_support(say: Voice, support: list[Row], limit: int | None) -> Iterator[Table]:
    if not (support := horizon_rows(support)):
        return
    fields: list[Field] = [("Segment", "segment", str)] * bool(say.result.segments)
    fields += _HORIZON_FIELDS
    # Metrics of one target and horizon share their counts, and differ only in their weights.
    distinct: dict[tuple[Any, ...], Row] = {}
    for row in support:
        key = tuple(row.get(name) for _, name, _ in fields[:-1])
        distinct[key] = max(distinct.get(key, row), row, key=lambda r: r["largest_weight"] or 0)
    rows, notes = shortened(list(distinct.values()), limit, source="metric_support_")
    notes.append(
        "Counts are by the horizon. Share: competing events among the subjects followed. Top "
        "weight: the largest censoring weight in any metric."
    )
    notes += dict.fromkeys(
        f"{say.names[say.result.run_of(r['metric'])]}: {r['note']}" for r in support if r["note"]
    )
    yield _table("Subjects at each horizon", rows, fields, notes)
