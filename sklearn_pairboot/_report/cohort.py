"""The data behind the result."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._result.result import ComparisonResult
from .._result.table import Row
from .blocks import Block, Facts, Table, shortened, table
from .wording import MISSING, amount, counted, date, horizon, listing, share

Column = tuple[str, str, Callable[[Any], str]]
"""A header, the key that it shows, and how."""


def _text(value: Any) -> str:
    return MISSING if value is None else amount(value) if isinstance(value, float) else str(value)


def _whole_number(value: float | None) -> str:
    return amount(None if value is None else round(value))


_HORIZON_COLUMNS: list[Column] = [
    ("Target", "target", _text),
    ("Landmark", "landmark", _text),
    ("Horizon", "horizon", horizon),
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


def cohort_blocks(result: ComparisonResult, limit: int | None) -> Iterator[Block]:
    """The whole cohort, each horizon, and each segment."""
    if not (support := _with_case_units(result)):
        return
    yield Facts(list(_facts(result, support[0])))
    if horizon_rows(result.tables.metric_support):
        yield _horizons(result, limit)
    if len(support) > 1:
        yield _segments(result, support[1:], limit)


def _with_case_units(result: ComparisonResult) -> list[Row]:
    """`support`, with the units that hold an event where that adds to the count of events."""
    support, is_censored = result.tables.support, result.outcome.kind == "censored"
    is_new = result.design.unit != "row" or any(row["events"] is None for row in support.overall)
    cases = {
        row["segment"]: row["case_units"]
        for row in result.tables.metric_support
        if is_new and row["case_units"] is not None and not is_censored
    }
    return [{**row, "case_units": cases.get(row["segment"])} for row in support]


def _facts(result: ComparisonResult, whole: Row) -> Iterator[tuple[str, str]]:
    unit = result.design.unit
    rows = amount(whole["rows"])
    if result.design.is_refitted:
        rows += " (all counts here cover training and test rows together)"
    yield "Rows", rows
    units = counted(whole["units"], unit)
    if round(whole["effective_units"]) < whole["units"]:
        units += (
            f", which count as about {_whole_number(whole['effective_units'])} of equal weight; "
            f"the largest holds {share(whole['largest_unit_share'])}"
        )
    yield "Units", units
    yield "Events", _events(result, whole)
    if (competing := whole["competing_events"]) is not None:
        yield (
            "Competing events",
            f"{amount(competing)} ({share(competing / whole['rows'])} of rows)",
        )
    if (censored := whole["censored"]) is not None:
        yield "Censored", f"{amount(censored)} ({share(censored / whole['rows'])} of rows)"
    if whole["exposure"] is not None:
        yield "Exposure", f"{amount(whole['exposure'])}; outcomes are scored per unit of exposure"
    if result.outcome.is_weighted:
        yield "Total weight", f"{amount(whole['weight'])}; scores are weighted, counts are not"
    dates = f"{date(whole['first_date'])} to {date(whole['last_date'])}"
    yield "Dates", "not given" if whole["first_date"] is None else dates
    if horizons := sorted({row["horizon"] for row in horizon_rows(result.tables.metric_support)}):
        yield "Horizons", listing([horizon(time) for time in horizons], 12)


def _events(result: ComparisonResult, whole: Row) -> str:
    kind, event = result.outcome.kind, result.outcome.event
    holders = whole["case_units"] and counted(whole["case_units"], result.design.unit)
    if whole["events"] is not None:
        text = f"{amount(whole['events'])} ({share(whole['events'] / whole['rows'])} of rows)"
        text += f", in {holders}" if holders else ""
        if kind == "censored":
            what = "any transition" if whole["competing_events"] is None else "cause 1"
            return f"{text}, counting {what} over all follow-up"
        return text if event is None else f"{text}; the event is y = {event}"
    if holders and kind == "numbers":
        return f"{holders} with an outcome other than zero"
    reasons = {
        "binary": "not counted, since pos_label does not say which class is the event",
        "classes": "not counted, since the outcome has several classes",
        "censored": "counted by target and horizon, below",
        "none": "not counted, since no outcome was given",
    }
    return reasons.get(kind, "not counted, since the outcome is numeric")


def _known(rows: list[Row], columns: list[Column]) -> list[tuple[str, list[str]]]:
    return [
        (header, [show(row.get(key)) for row in rows])
        for header, key, show in columns
        if any(row.get(key) is not None for row in rows)
    ]


def _segments(result: ComparisonResult, rows: list[Row], limit: int | None) -> Table:
    unit = result.design.unit
    is_uneven = any(round(row["effective_units"]) < row["units"] for row in rows)
    has_events = result.outcome.kind == "numbers" or result.outcome.event is not None
    wanted: list[tuple[bool, Column]] = [
        (True, ("Segment", "segment", str)),
        (True, ("Rows", "rows", amount)),
        (unit != "row", (f"{unit.capitalize()}s", "units", amount)),
        (is_uneven, ("Effective", "effective_units", _whole_number)),
        (True, ("Events", "events", amount)),
        (has_events, (f"{unit.capitalize()}s with event", "case_units", amount)),
        (True, ("Competing", "competing_events", amount)),
        (True, ("Censored", "censored", amount)),
        (True, ("Exposure", "exposure", amount)),
        (result.outcome.is_weighted, ("Weight", "weight", amount)),
        (True, ("From", "first_date", date)),
        (True, ("To", "last_date", date)),
    ]
    rows, notes = shortened(rows, limit, lambda row: row["units"], "the smallest", "support_")
    notes += ["Effective: the number of equally weighted units that are as precise."] * is_uneven
    columns = _known(rows, [column for is_wanted, column in wanted if is_wanted])
    return table("Support by segment", columns, notes=notes)


def _horizons(result: ComparisonResult, limit: int | None) -> Table:
    columns: list[Column] = [("Segment", "segment", str)] if result.segments else []
    columns += _HORIZON_COLUMNS
    # Metrics of one target and horizon share their counts, and differ only in their weights.
    distinct: dict[tuple[Any, ...], Row] = {}
    for row in horizon_rows(result.tables.metric_support):
        key = tuple(row.get(name) for _, name, _ in columns[:-1])
        both = (distinct.get(key, row), row)
        distinct[key] = max(both, key=lambda either: either["largest_weight"] or 0)
    rows, notes = shortened(
        list(distinct.values()), limit, lambda _: 0, "the earliest", "metric_support_"
    )
    notes.append(
        "Counts are by the horizon. Share: competing events among the subjects followed. Top "
        "weight: the largest censoring weight in any metric."
    )
    overall = horizon_rows(result.tables.metric_support.overall)
    notes += dict.fromkeys(
        f"{result.run_of(row['metric'])}: {row['note']}" for row in overall if row.get("note")
    )
    words = ("Target", "Landmark")
    return table("Support by target and horizon", _known(rows, columns), words=words, notes=notes)
