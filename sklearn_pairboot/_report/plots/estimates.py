"""The rows of a report that a plot shows: differences, or models' own scores."""

from collections.abc import Callable, Collection

from ..content import Content, Row, grouped
from ..wording import ideal, quoted
from .display import Panel, short


def estimates(
    content: Content,
    metrics: Collection[str],
    segments: Collection[str],
    models: Collection[str],
    quantity: str | None,
    panel_of: Callable[[str], str] = str,
) -> tuple[list[Row], list[Panel]]:
    """Rows with the same keys whatever they estimate, and a panel for each metric that has any.

    Without a `quantity`, that is the score for one model or a calibration measure.
    """
    results, scores, levels = (
        grouped([row for row in rows if row["segment"] in segments], "metric")
        for rows in (content.results, content.scores, content.calibration)
    )
    found: list[Row] = []
    panels: dict[str, Panel] = {}
    for name in metrics:
        metric, panel = content.metrics[name], panel_of(name)
        usual = "difference" if content.results and metric["target"] is None else "score"
        is_difference = (quantity or usual) == "difference"
        rows = (results if is_difference else levels if name in levels else scores).get(name, [])
        shown = [_common(content, row) | {"panel": panel} for row in rows]
        shown = [row for row in shown if row["model"] in models]
        if not shown:
            continue
        found += shown
        what = short(panel)
        if is_difference:
            who = grouped(shown, "model")
            new = quoted(short(next(iter(who)))) if len(who) == 1 else "challenger"
            what = f"{new} minus {quoted(short(content.baseline))}"
        margin = metric["margin"] if is_difference else None
        if panel in panels and panels[panel].margin != margin:
            margin = None  # it differs between horizons
        reading = ideal(metric) if metric["has_winner"] else "no winner"
        if is_difference and metric["direction"] == "target":
            reading = "no better direction"
        panels[panel] = Panel(
            panel,
            f"{short(panel)} ({reading})",
            f"{what}, with {content.interval_name(of_difference=is_difference)}",
            0.0 if is_difference else metric["target"],
            margin,
        )
    return found, list(panels.values())


def _common(content: Content, row: Row) -> Row:
    is_difference = "difference" in row
    return {
        "segment": row["segment"],
        "metric": row["metric"],
        "model": row["challenger" if is_difference else "model"],
        "quantity": "difference" if is_difference else "score",
        "estimate": row["difference" if is_difference else "score"],
        "ci_low": row["ci_low"],
        "ci_high": row["ci_high"],
        "verdict": row.get("verdict", row.get("status", "")),
        "is_overturned": is_difference and content.is_overturned(row),
    }
