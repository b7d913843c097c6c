"""The tables of differences, scores and calibration."""

from collections import Counter
from collections.abc import Iterator

from .._result.result import ComparisonResult
from .._result.table import Row, grouped
from . import wording
from .answer import margin_claim
from .blocks import Table, shortened, table
from .wording import quoted

_VERDICTS = ("worse", "better", "unresolved", "none")
_STATUSES = ("above target", "below target", "consistent with target", "none")
_LONGEST_HEADER = 14
_FEW_ROWS = 12
_WORDS = ("Metric", "Challenger", "Model", "Verdict", "Status")

_NO_VERDICT = (
    "none: the metric names no winner, or the data cannot carry a verdict. In the second case, do "
    "not rely on the interval or the p-value."
)
_OVERTURNED = "* This verdict does not survive adjustment for the number of comparisons."


def _cells(rows: list[Row], key: str) -> tuple[str, list[str]]:
    return key.capitalize(), [row[key] for row in rows]


def _titled(result: ComparisonResult, name: str) -> str:
    metric = result.metrics[name]
    margin = "" if metric.margin is None else f"; margin {wording.given_margin(metric)}"
    return f"{name} ({wording.ideal(metric)}{margin})"


def _verdict(result: ComparisonResult, row: Row) -> str:
    claim = margin_claim(row, result.metrics[row["metric"]])
    return row["verdict"] + "*" * result.settings.overturns(row) + (f", {claim}" if claim else "")


def _differences(
    result: ComparisonResult, subject: str, rows: list[Row], keys: list[str], limit: int | None
) -> Table:
    def rank(row: Row) -> float:
        return 2 * _VERDICTS.index(row["verdict"]) + (row["p_adjusted"] or 0)

    is_adjusted = any(row["p_adjusted"] != row["p_value"] for row in rows)
    rows, notes = shortened(rows, limit, rank, "the clearest 'worse' verdicts", "results_")
    old = quoted(result.baseline)
    new = quoted(rows[0]["challenger"]) if len(result.models) == 2 else "each challenger"
    fits = max(len(old), len(new)) <= _LONGEST_HEADER
    ends = [wording.difference_interval(r, result.metrics[r["metric"]]) for r in rows]
    columns = [
        *(_cells(rows, key) for key in keys),
        (old if fits else "Baseline", [wording.level(row, "baseline_score") for row in rows]),
        (new if fits else "Score", [wording.level(row, "challenger_score") for row in rows]),
        ("Difference", [wording.difference(row) for row in rows]),
        (result.settings.interval_name(of_difference=True), ends),
        ("p", [wording.p_value(row["p_value"], result.settings.alpha) for row in rows]),
    ]
    if is_adjusted:
        columns += [
            ("Adj. p", [wording.p_value(r["p_adjusted"], result.settings.alpha) for r in rows])
        ]
    columns.append(("Verdict", [_verdict(result, row) for row in rows]))
    notes += [_OVERTURNED] * any(map(result.settings.overturns, rows))
    notes += [_NO_VERDICT] * any(row["verdict"] == "none" for row in rows)
    return table(f"{subject}: {new} minus {old}", columns, words=_WORDS, notes=notes)


def _levels(
    result: ComparisonResult, caption: str, rows: list[Row], keys: list[str], limit: int | None
) -> Table:
    has_target = "status" in rows[0]

    def rank(row: Row) -> float:
        return max(_STATUSES.index(row["status"]), 1) if has_target else 0

    choice = ("those off target", "calibration_") if has_target else ("the earliest", "scores_")
    rows, notes = shortened(rows, limit, rank, *choice)
    marks = [[row["target"]] if has_target else [] for row in rows]
    ends = [wording.interval(row, apart_from=m) for row, m in zip(rows, marks, strict=True)]
    columns = [
        *(_cells(rows, key) for key in keys),
        ("Score", [wording.level(row) for row in rows]),
        (result.settings.interval_name(), ends),
    ]
    if has_target:
        columns += [("Target", [f"{row['target']:g}" for row in rows]), _cells(rows, "status")]
        notes.append(
            "Each level is judged alone, without adjustment. 'Consistent with target' says only "
            "that the interval holds it: read how wide that is."
            + " 'None' says that the data cannot carry a judgement."
            * any(row["status"] == "none" for row in rows)
        )
    return table(caption, columns, words=_WORDS, notes=notes)


def overall_tables(result: ComparisonResult, limit: int | None) -> Iterator[Table]:
    """The results on the whole cohort."""
    results = result.tables.results.overall
    if len(result.models) == 2:
        yield _differences(result, "All rows", results, ["metric"], limit)
    else:
        for name, rows in grouped(results, "metric").items():
            yield _differences(result, _titled(result, name), rows, ["challenger"], limit)
    if rows := result.tables.percentages.overall:
        rows, notes = shortened(rows, limit, lambda _: 0, "the earliest", "percentages_")
        values, ends = zip(*map(wording.percentage, rows), strict=True)
        columns = [_cells(rows, "metric"), _cells(rows, "challenger")]
        columns += [("Difference", list(values)), (result.settings.interval_name(), list(ends))]
        caption = "Differences as a percentage of the size of the baseline's score"
        yield table(caption, columns, words=_WORDS, notes=notes)
    if rows := _without_target(result, result.tables.scores.overall):
        scores = _levels(result, "Each model's own score", rows, ["metric", "model"], limit)
        if results:
            scores.notes.append(
                "These intervals can overlap although the paired difference is clear: compare "
                "models by the difference."
            )
        yield scores
    if rows := result.tables.calibration.overall:
        yield _levels(result, "Calibration against its target", rows, ["metric", "model"], limit)


def _without_target(result: ComparisonResult, rows: list[Row]) -> list[Row]:
    return [row for row in rows if result.metrics[row["metric"]].target is None]


def segment_tables(result: ComparisonResult, limit: int | None) -> Iterator[Table]:
    """The results by segment. A calibration measure is shown by its levels, which matter more."""
    results = _without_target(result, result.tables.results.in_segments)
    if len(results) > _FEW_ROWS:
        yield _tally(result, results, limit)
    keys = ["segment", "challenger"] if len(result.models) > 2 else ["segment"]
    for name, rows in grouped(results, "metric").items():
        yield _differences(result, _titled(result, name), rows, keys, limit)
    levels = result.tables.calibration.in_segments
    if not result.tables.results:
        levels = _without_target(result, result.tables.scores.in_segments) + levels
    for name, rows in grouped(levels, "metric").items():
        shown = _levels(result, _titled(result, name), rows, ["segment", "model"], limit)
        if result.tables.results:
            shown.notes.append("Their differences are in results_ and the JSON report.")
        yield shown


def _tally(result: ComparisonResult, results: list[Row], limit: int | None) -> Table:
    tallies: list[Row] = []
    for metric, of_metric in grouped(results, "metric").items():
        for challenger, rows in grouped(of_metric, "challenger").items():
            counts = Counter(row["verdict"] for row in rows)
            kept = Counter(row["verdict"] for row in rows if not result.settings.overturns(row))
            cells = {v: f"{counts[v]} ({kept[v]})" if counts[v] else "0" for v in _VERDICTS[:2]}
            cells |= {v: str(counts[v]) for v in _VERDICTS[2:]}
            names = {"metric": metric, "challenger": challenger}
            tallies.append({**names, "rank": -counts["worse"], **cells})
    tallies, notes = shortened(
        tallies, limit, lambda row: row["rank"], "the most 'worse' verdicts", "results_"
    )
    keys = ("metric", "challenger", "better", "worse", "unresolved", "none")
    notes.append("In brackets: how many survive adjustment for the number of comparisons.")
    columns = [_cells(tallies, key) for key in keys]
    return table("Number of segments with each verdict", columns, words=_WORDS, notes=notes)
