"""The tables of contrasts between segments, and of observed against expected."""

from collections.abc import Iterator

from .._notice import WHOLE_COHORT
from .._result.backtest import EXACT, UNREAD, is_shown, tolerance
from .._result.contrasts import subject
from .._result.table import Row, grouped, has_no_spread
from .blocks import Column, Table, TableCell, shortened, table
from .voice import LEVEL_PLACES, OFF_TARGET, Voice, places_of
from .wording import MISSING, amount, number, p_value

_STATUS = dict(zip(OFF_TARGET, ["underpredicted", "overpredicted"], strict=True))
_STATUS |= {"consistent with target": "consistent", "none": "no verdict"}
_ADJUSTED = "* Only before adjustment for all rows against this reference, on every metric."
_CHANGE = (
    "Slow change is what a difference between periods measures, but noise to a segment's own "
    "interval, which can thus be the wider."
)
_TIMES = (
    "With dates, an interval is for other times like these, so a large miss that passing shocks "
    "explain is consistent; resampling='units' asks about these very dates."
)
_QUIET = "Thresholds without a clear change are left out; max_rows=None shows them."
_TWO = "Exact limits can differ a little from the resampled ones of observed/expected above."
_LEADS = "A row of two models is the change in the challenger's difference from the baseline."
_JEFFREYS = (
    "Jeffreys' p is one-sided, and small where risk is underpredicted; the finding is two-sided."
)


def _ends(row: Row, places: int | None, sign: str, marks: list[float]) -> str:
    if None in (ends := (row["ci_low"], row["ci_high"])):
        return MISSING
    return " to ".join(number(end, places, sign, marks) for end in ends)


def _finding(row: Row, alpha: float) -> TableCell:
    if row["p_adjusted"] is None:
        return TableCell("no verdict")
    if row["is_worse"] or row["is_better"]:
        return TableCell("worse", "", "bad") if row["is_worse"] else TableCell("better", "", "good")
    if row["p_adjusted"] < alpha:
        return TableCell("differs")
    is_apart = None not in (row["ci_low"], row["ci_high"]) and row["ci_low"] * row["ci_high"] > 0
    return TableCell("differs*" if is_apart else "unresolved")


def _allows_for_time(say: Voice) -> bool:
    return (say.result.design.n_periods or 0) > 1


def contrast_tables(say: Voice, limit: int | None) -> Iterator[Table]:
    """A table per reference and metric."""
    settings, notes_of_all = say.result.settings, [_ADJUSTED]
    notes_of_all += [_LEADS] * bool(say.result.challengers) + [_CHANGE] * _allows_for_time(say)
    for reference, family in grouped(say.result.tables.contrasts, "reference").items():
        by_metric = grouped(family, "metric")
        quiet = [
            name
            for name, every in list(by_metric.items())[1:]
            if limit is not None
            and say.result.metrics[name].threshold is not None
            and not any((row["p_adjusted"] or 1) < settings.alpha for row in every)
        ]
        shown = [name for name in by_metric if name not in quiet]
        last_note = " ".join(notes_of_all + [_QUIET] * bool(quiet))
        for name in shown:
            every = by_metric[name]
            places = {k: places_of(own) for k, own in grouped(every, "baseline").items()}
            rows, notes = shortened(
                every,
                limit,
                lambda row: (row["p_adjusted"] or 1) - row["is_worse"],
                "the clearest changes for the worse",
                "contrast()",
            )
            changes = [number(r["difference"], places[r["baseline"]], "+") for r in rows]
            ends = [
                "no spread" if has_no_spread(r) else _ends(r, places[r["baseline"]], "+", [0])
                for r in rows
            ]
            yield table(
                f"{say.names[name]} ({say.ideal(name)}): each segment less {reference}",
                ("Segment", [row["segment"] for row in rows]),
                ("Model", list(map(subject, rows))),
                ("Difference", changes),
                (settings.interval_name(of_difference=True), ends),
                ("Adj. p", [p_value(row["p_adjusted"], settings.alpha) for row in rows]),
                ("Finding", [_finding(row, settings.alpha) for row in rows]),
                numbers=slice(2, -1),
                notes=notes + [last_note] * (name == shown[-1]),
            )


def backtest_tables(say: Voice, limit: int | None) -> Iterator[Table]:
    """A table per model."""
    if not is_shown(result := say.result):
        return
    ratio, alpha = tolerance(result), result.settings.alpha
    marks = [1 + side * (ratio.margin or 0) for side in (-1, 0, 1)]

    def finding(row: Row) -> TableCell:
        within = ratio.tolerates({**row, "target": 1.0})
        detail = "within margin" if within else "not shown within margin"
        tone = "bad" * (row["status"] in OFF_TARGET)
        details = [detail] * (ratio.margin is not None)
        is_small = (p := row.get("p_jeffreys")) is not None and p < alpha
        details += ["but fails Jeffreys' test"] * (is_small and not tone)
        return TableCell(_STATUS[row["status"]], "; ".join(details), tone)

    def rank(row: Row) -> float:
        return -2 * (row["segment"] == WHOLE_COHORT) - (row["status"] in OFF_TARGET)

    read = [row for row in result.tables.backtest if row["interval"] != UNREAD]
    for model, every in grouped(read, "model").items():
        rows, notes = shortened(every, limit, rank, "any off target", "backtest()")
        places = max(places_of([{**row, "std_error": None} for row in every]) or 0, LEVEL_PLACES)
        ratios = [
            TableCell(number(row["ratio"], places), f"({_ends(row, places, '', marks)})")
            for row in rows
        ]
        columns: list[Column] = [
            ("Segment", [row["segment"] for row in rows]),
            ("Rows", [amount(row["rows"]) for row in rows]),
            ("Observed", [_total(row, "observed") for row in rows]),
            ("Expected", [_total(row, "expected") for row in rows]),
            (TableCell("Ratio", result.settings.interval_name()), ratios),
        ]
        kinds = list(grouped(every, "interval"))
        remarks = ["Rates stand under the totals. No interval is adjusted."]
        remarks.append(f"Kind of interval: {'; '.join(kinds)}.")
        if EXACT in kinds:
            columns.append(("Jeffreys p", [p_value(row["p_jeffreys"], alpha) for row in rows]))
            remarks.append(_JEFFREYS)
            measures = (metric.calibration_measure for metric in result.metrics.values())
            remarks += [_TWO] * ("observed_expected" in measures)
        remarks += [_TIMES] * _allows_for_time(say)
        if kinds != [EXACT] and "p_jeffreys" in rows[0]:
            remarks.append("Jeffreys' test needs independent, unweighted rows.")
        yield table(
            f"Observed against expected, for {model}",
            *columns,
            ("Finding", list(map(finding, rows))),
            numbers=slice(1, -1),
            notes=[*notes, " ".join(remarks)],
        )


def _total(row: Row, key: str) -> TableCell:
    return TableCell(amount(row[key]), number(row[f"{key}_rate"]) if row[key] else "")
