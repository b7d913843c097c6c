"""The decision curve that a result's own tables hold."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .curves import Curve, CurveKey
from .table import ResultTable, Row, grouped, has_no_spread

if TYPE_CHECKING:
    from .result import ComparisonResult

_ENOUGH_THRESHOLDS = 10


def treat_all(event_rate: float, threshold: Any) -> Any:
    """The net benefit of acting on everyone, at one threshold or at an array of them."""
    return event_rate - (1 - event_rate) * threshold / (1 - threshold)


def tabulated_thresholds(result: "ComparisonResult", key: CurveKey) -> Mapping[str, float]:
    """The longest run of net benefits, if it makes a curve or none can be traced from the rows.

    Where `key` names a metric, that metric's run.
    """
    runs = [
        {name: at for name, at in run.items() if result.metrics[name].direction == "higher"}
        for run in result.thresholds.values()
        if key.metric is None or key.metric in run
    ]
    run = max(runs, key=len, default={})
    can_trace = not result.design.is_refitted and result.outcome.kind == "binary"
    return {} if can_trace and len(run) < _ENOUGH_THRESHOLDS else run


def tabulated_curve(result: "ComparisonResult", key: CurveKey) -> Curve:
    """The rows of `tabulated_thresholds`, as a curve."""
    run, tables = tabulated_thresholds(result, key), result.tables

    def by(column: str, table: ResultTable) -> dict[str, list[Row]]:
        rows = [row for row in table if row["segment"] == key.segment and row["metric"] in run]
        return grouped(sorted(rows, key=lambda row: run[row["metric"]]), column)

    def band(row: Row) -> dict[str, float | None]:
        return {end: None if has_no_spread(row) else row[end] for end in ("ci_low", "ci_high")}

    [support] = by("segment", tables.metric_support).values()
    if (event_rate := support[0].get("event_rate")) is None:
        raise key.refusal(f"is undefined{key.place}: it has too few rows with weight.")
    lines = {
        name: ResultTable.from_rows(
            [{"x": run[r["metric"]], "y": r["score"], **band(r)} for r in rows]
        )
        for name, rows in by("model", tables.scores).items()
    }
    # Under refit a difference leaves out resamples that its two lines may not.
    differences = {
        name: ResultTable.from_rows([{"y": row["difference"], **band(row)} for row in rows])
        for name, rows in by("challenger", tables.results).items()
    }
    return Curve(key, lines, result.models, event_rate, differences)
