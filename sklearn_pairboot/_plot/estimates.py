"""The rows of a report that a plot shows: differences, or models' own scores."""

from collections.abc import Callable, Collection
from typing import Any

from .._report.voice import Voice
from .._report.wording import quoted, short
from .._result.result import ComparisonResult
from .._result.table import Row, grouped
from .display import Panel
from .options import PlotOptions


def estimates(
    result: ComparisonResult,
    options: PlotOptions,
    segments: Collection[str],
    panel_of: Callable[[str], str] = str,
) -> tuple[list[dict[str, Any]], list[Panel]]:
    """Rows with the same keys whatever they estimate, and a panel for each metric that has any.

    Without a quantity, that is the score for one model or a calibration measure.
    """
    tables, segments, say = result.tables, set(segments), Voice(result)
    results, scores, levels = (
        grouped([row for row in rows if row["segment"] in segments], "metric")
        for rows in (tables.results, tables.scores, tables.calibration)
    )
    found: list[dict[str, Any]] = []
    panels: dict[str, Panel] = {}
    for name in options.metrics:
        metric, panel = result.metrics[name], panel_of(name)
        usual = "difference" if tables.results and metric.target is None else "score"
        is_difference = (options.quantity or usual) == "difference"
        rows = (results if is_difference else levels if name in levels else scores).get(name, [])
        shown = [_common(say, row) | {"panel": panel} for row in rows]
        shown = [row for row in shown if row["model"] in options.models]
        if not shown:
            continue
        found += shown
        title = what = short(say.names[panel])
        if is_difference:
            who = grouped(shown, "model")
            new = quoted(short(next(iter(who)))) if len(who) == 1 else "challenger"
            what = f"{new} minus {quoted(short(result.baseline))}"
        # A band is drawn only if it is the same for every segment and horizon of the panel.
        margins = {metric.margin_in(row) for row in rows} if is_difference else {None}
        if not is_difference and metric.target is not None:
            margins = {metric.margin}
        margins |= {panels[panel].margin} if panel in panels else set()
        margin = margins.pop() if len(margins) == 1 else None
        reading = "no winner" if is_difference and not metric.can_be_won else say.ideal(name)
        panels[panel] = Panel(
            panel,
            f"{title} ({reading})",
            f"{what}, with {result.settings.interval_name(of_difference=is_difference)}",
            0.0 if is_difference else metric.target,
            margin,
        )
    if not found:
        raise ValueError(
            f"model={result.baseline!r} is the baseline, which has no difference to draw. Name a "
            "challenger, or pass quantity='score'."
        )
    return found, list(panels.values())


def of_one_segment(
    result: ComparisonResult, options: PlotOptions, panel_of: Callable[[str], str] = str
) -> tuple[list[dict[str, Any]], list[Panel]]:
    rows, panels = estimates(result, options, [options.key.segment], panel_of)
    return rows, [panel._replace(title=panel.title + options.key.place) for panel in panels]


def _common(say: Voice, row: Row) -> dict[str, Any]:
    is_difference = "difference" in row
    return {
        "segment": row["segment"],
        "metric": row["metric"],
        "model": row["challenger" if is_difference else "model"],
        "quantity": "difference" if is_difference else "score",
        "estimate": row["difference" if is_difference else "score"],
        "ci_low": row["ci_low"],
        "ci_high": row["ci_high"],
        "verdict": say.starred(row) if "status" in row else row.get("verdict", ""),
        "is_overturned": is_difference and say.result.settings.overturns(row),
    } | ({"n_fits": row["n_fits"]} if "n_fits" in row else {})
