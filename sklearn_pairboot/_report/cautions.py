"""What a reader of the overall verdicts alone would miss."""

from collections.abc import Iterator

from .._notice import WHOLE_COHORT
from .._result.json_out import diagnostics_table
from .._result.result import ComparisonResult
from .._result.table import Row, grouped
from . import wording
from .wording import counted, listing, quoted

_MOST_SPELLED_OUT = 3


def cautions(result: ComparisonResult) -> Iterator[str]:
    """Conflicts between metrics and segments, and a pointer to the diagnostics."""
    if result.design.is_refitted:
        yield "This is about procedures that are trained again, not about models already fitted."
    for name in result.unchanged:
        yield f"{quoted(name)} is unchanged: its predictions are the baseline's on every row."
    overall = grouped(result.tables.results.overall, "challenger")
    winners = [name for name, rows in overall.items() if "better" in grouped(rows, "verdict")]
    mixed = [quoted(name) for name in winners if "worse" in grouped(overall[name], "verdict")]
    if mixed:
        yield f"The metrics disagree on {listing(mixed)}: better on some, worse on others."

    losses = [row for row in result.tables.results.in_segments if row["verdict"] == "worse"]
    by_winner = {k: rows for k, rows in grouped(losses, "challenger").items() if k in winners}
    for name, rows in list(by_winner.items())[:_MOST_SPELLED_OUT]:
        places = [
            f"{row['segment']} ({row['metric']} {wording.difference(row)}"
            f"{', only before adjustment' * result.settings.overturns(row)})"
            for row in sorted(rows, key=result.settings.overturns)
        ]
        won = listing([row["metric"] for row in overall[name] if row["verdict"] == "better"])
        yield f"{quoted(name)} is better overall on {won}, but worse in {listing(places, 4)}."
    if others := [quoted(name) for name in list(by_winner)[_MOST_SPELLED_OUT:]]:
        yield f"Also better overall but worse in some segment: {listing(others)}."

    for metric, rows in grouped(result.tables.calibration.in_segments, "metric").items():
        if off := [row for row in rows if row["status"] in ("above target", "below target")]:
            segments = list(grouped(off, "segment"))
            yield (
                f"On {metric}, a model is off target in {len(segments):,} of "
                f"{counted(len(result.segments), 'segment')}, each judged alone: "
                f"{listing(segments, 4)}."
            )

    diagnostics = diagnostics_table(result.notices)
    by_code = grouped(diagnostics, "code")
    miscalibrated = by_code.get("worse_calibrated", [])
    for row in miscalibrated[:_MOST_SPELLED_OUT]:
        yield f"{place([row])}: {row['message']}"
    if by_code:
        codes = [code + f" ({len(rows):,})" * (len(rows) > 1) for code, rows in by_code.items()]
        n_overall = len(diagnostics.overall)
        scope = f" ({n_overall or 'none'} on the whole cohort)" * (bool(result.segments))
        yield (
            f"Read the diagnostics before relying on this. There "
            f"{'is' if len(diagnostics) == 1 else 'are'} {len(diagnostics):,}"
            f"{scope}: {listing(codes, len(codes))}."
        )


def place(rows: list[Row]) -> str:
    """Where some diagnostics apply."""
    segments = ["all rows" if name == WHOLE_COHORT else name for name in grouped(rows, "segment")]
    metrics = [name for name in grouped(rows, "metric") if name is not None]
    return f"In {listing(segments)}" + f", on {listing(metrics)}" * bool(metrics)
