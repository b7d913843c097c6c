"""The data behind the result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf
from typing import Any

from .._notice import figure
from .._result.records import COUNTED_GROUPS
from .._result.table import Row
from .blocks import Table, shortened, table
from .voice import Voice
from .wording import MISSING, amount, counted, date, number, share, target_name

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
    ("Entered late", "entered_late", amount),
    ("Fewest early", "fewest_at_risk", amount),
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
        is_estimated = say.result.design.n_buckets is not None and whole["units"] >= COUNTED_GROUPS
        units = "about " * is_estimated + counted(whole["units"], say.unit)
        yield rows + f" in {units}" * (say.unit != "row")
        if (effective := round(whole["effective_units"])) < whole["units"]:
            yield f"as precise as {counted(effective, say.unit)} of equal weight"
        event = "events" + f" with y = {outcome.event}" * (outcome.event is not None)
        event += " of cause 1" * (whole["competing_events"] is not None)
        counts = {"events": event, "competing_events": "competing", "censored": "censored"}
        for key, what in counts.items():
            if whole[key] is not None:
                yield f"{amount(whole[key])} {what} ({share(whole[key] / whole['rows'])})"
        yield from _follow_up(say)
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


def _follow_up(say: Voice) -> Iterator[str]:
    """Of the first target and landmark, at their last horizon."""
    rows = horizon_rows(say.result.tables.metric_support.overall)
    rows = [r for r in rows if all(r[key] == rows[0][key] for key in ("target", "landmark"))]
    if not rows:
        return
    row = max(rows, key=lambda r: (r.get("event_rate") is not None, r["horizon"]))
    among = f" ({row['landmark']})" * bool(row["landmark"])
    if row.get("entered_late"):
        fewest = amount(row["fewest_at_risk"])
        yield f"{amount(row['entered_late'])} entered late{among}, with as few as {fewest} at risk"
    if row.get("event_rate") is not None:
        of, at = target_name(row["target"]), figure(row["horizon"])
        yield f"observed risk of {of} at {at}{among}: {share(row['event_rate'])}"


def _table(caption: str, rows: Sequence[Row], fields: list[Field], notes: list[str]) -> Table:
    columns = [
        (header, [show(row.get(key)) for row in rows])
        for header, key, show in fields
        if any(row.get(key) is not None for row in rows)
    ]
    n_labels = sum(
        header in ("Segment", "Target", "Landmark", "Censoring") for header, _ in columns
    )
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
    if any(row.get("entered_late") is not None for row in rows):
        notes.append("Fewest early: the smallest risk set while others are yet to enter.")
    notes += dict.fromkeys(
        f"{say.names[say.result.run_of(r['metric'])]}: {r['note']}" for r in support if r["note"]
    )
    yield _table("Subjects at each horizon", rows, fields, notes)
    yield from _risks(say, support, limit)


def _risks(say: Voice, support: list[Row], limit: int | None) -> Iterator[Table]:
    """The observed risk beside each model's mean, once for the metrics that share them."""
    fields: list[Field] = [("Segment", "segment", str)] * bool(say.result.segments)
    fields += _HORIZON_FIELDS[:3]
    support = [row for row in support if row.get("event_rate") is not None]
    is_mixed = len({row["censoring"] for row in support} - {"none"}) > 1
    fields += [("Censoring", "censoring", str)] * is_mixed
    means: dict[tuple[str, str], dict[str, float]] = {}
    for row in say.result.tables.mean_risks:
        of_metric = means.setdefault((row["segment"], row["metric"]), {})
        of_metric[f"of {row['model']}"] = row["mean_risk"]
    distinct: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in support:
        own = distinct.setdefault(tuple(row[name] for _, name, _ in fields), dict(row))
        own |= means.get((row["segment"], row["metric"]), {})
    fields += [("Observed", "event_rate", share)]
    fields += [(f"Predicted: {name}", f"of {name}", share) for name in say.result.models]
    if distinct:
        rows, notes = shortened(list(distinct.values()), limit, source="metric_support_")
        notes.append("The observed risk allows for censoring; a predicted risk is a model's mean.")
        yield _table("Risk by each horizon", rows, fields, notes)
