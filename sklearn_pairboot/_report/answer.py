"""The result in sentences. No sentence claims more than the verdict and the margin do."""

from collections.abc import Iterator

from .._result.records import MetricInfo
from .._result.result import ComparisonResult
from .._result.table import Row, grouped
from . import wording
from .cautions import cautions
from .wording import listing, quoted

_MOST_SPELLED_OUT = 3  # challengers

_SAID = {
    "better": "better",
    "worse": "worse",
    "unresolved": "unresolved",
    "none": "without a verdict",
}
_MARGIN_CLAIMS = {
    "beats margin": "The whole interval shows a gain larger than the margin of {}.",
    "equivalent": "The whole interval lies within the margin of {}: at that margin, the two are "
    "equivalent.",
    "non-inferior": "A loss as large as the margin of {} is ruled out (non-inferior), but a gain "
    "beyond it is not shown.",
    "loss exceeds margin": "The whole interval shows a loss larger than the margin of {}.",
    "loss may exceed margin": "A loss larger than the margin of {} is not ruled out.",
}


def margin_claim(row: Row, metric: MetricInfo) -> str | None:
    """The strongest statement about the margin that a row of `results` supports."""
    if (margin := metric.margin_in(row)) is None or row["verdict"] == "none":
        return None
    if row["non_inferior"]:
        stronger = "equivalent" if row["equivalent"] else "non-inferior"
        return "beats margin" if row["beats_margin"] else stronger
    is_beyond = row["verdict"] == "worse" and min(abs(row["ci_low"]), abs(row["ci_high"])) > margin
    return "loss exceeds margin" if is_beyond else "loss may exceed margin"


def answer(result: ComparisonResult) -> list[str]:
    """A statement for each metric, then whatever a reader of those alone would miss."""
    results = grouped(result.tables.results.overall, "metric")
    levels = grouped(result.tables.calibration.overall, "metric")
    statements = []
    for name, scores in grouped(result.tables.scores.overall, "metric").items():
        rows = results.get(name, [])
        if name in levels:
            is_judged = "none" not in grouped(levels[name], "status")
            gaps = [_comparison(result, row) for row in rows if len(rows) == 1 and is_judged]
            statements.append(" ".join([_against_target(result, levels[name]), *gaps]))
        elif not rows:
            statements.append(_alone(result, scores[0]))
        elif len(rows) <= _MOST_SPELLED_OUT and (curve := result.run_of(name)) != name:
            horizons = result.horizons[curve]
            if name == max(horizons, key=horizons.__getitem__):
                by_challenger = zip(*(results[metric] for metric in horizons), strict=True)
                statements += [_over_horizons(result, curve, list(own)) for own in by_challenger]
        elif len(rows) <= _MOST_SPELLED_OUT:
            statements += [_comparison(result, row) for row in rows]
        else:
            statements.append(_field(result, rows))
    return statements + list(cautions(result))


def _subject(result: ComparisonResult, name: str) -> str:
    return f"{name} ({wording.ideal(result.metrics[name])})"


def _own_interval(result: ComparisonResult, row: Row) -> str:
    if row["ci_low"] is None:
        return "no interval"
    if row["std_error"] == 0:
        return "the same in every resample, so its uncertainty is unknown"
    marks = [row["target"]] if "target" in row else []
    return f"{result.settings.interval_name()} {wording.interval(row, apart_from=marks)}"


def _alone(result: ComparisonResult, row: Row) -> str:
    return (
        f"{quoted(row['model'])} scores {wording.level(row)} on {_subject(result, row['metric'])}"
        f": {_own_interval(result, row)}."
    )


def _against_target(result: ComparisonResult, rows: list[Row]) -> str:
    def status(row: Row) -> str:
        return "not judged" if row["status"] == "none" else row["status"]

    if len(rows) <= _MOST_SPELLED_OUT + 1:
        parts = [
            f"{quoted(row['model'])} is {status(row)}, at {wording.level(row)} "
            f"({_own_interval(result, row)})"
            for row in rows
        ]
    else:
        parts = [
            f"{listing([quoted(row['model']) for row in alike])} "
            f"{'is' if len(alike) == 1 else 'are'} {status(alike[0])}"
            for alike in grouped(rows, "status").values()
        ]
    text = f"On {_subject(result, rows[0]['metric'])}, {'; '.join(parts)}."
    if (metric := result.metrics[rows[0]["metric"]]).margin is not None:
        within = listing([quoted(row["model"]) for row in rows if metric.tolerates(row)])
        text += f" Shown to be within the margin of {wording.given_margin(metric)}: "
        text += f"{within or 'no model'}."
    return text


def _comparison(result: ComparisonResult, row: Row) -> str:
    metric, verdict = result.metrics[row["metric"]], row["verdict"]
    new, old = quoted(row["challenger"]), quoted(row["baseline"])
    subject = _subject(result, row["metric"])
    scores = (wording.level(row, f"{side}_score") for side in ("challenger", "baseline"))
    size = f"{' against '.join(scores)}, a difference of {wording.difference(row)}"
    certainty = (
        f"({result.settings.interval_name(of_difference=True)} "
        f"{wording.difference_interval(row, metric)}; "
        f"{_p_value(result, row, 'p_adjusted' if result.settings.simultaneous else 'p_value')})"
    )
    if verdict == "none":
        if metric.has_winner and metric.direction != "target":
            return (
                f"There is no verdict on {new} against {old} on {subject}: {size}. The "
                "diagnostics say why."
            )
        known = f" {certainty}" * bool(row["ci_low"] is not None and row["std_error"])
        why = "This metric has no better direction"
        if not metric.has_winner:
            why = "The two sides measure different things"
        if metric.target is not None and metric.has_winner:
            return f"{new} minus {old} is {wording.difference(row)}{known}, which names no winner."
        return f"On {row['metric']}, {new} scores {size}{known}. {why}, so neither wins."
    claim = f"{new} is {verdict} than {old}"
    if verdict == "unresolved":
        claim = f"These data do not resolve whether {new} is better or worse than {old}"
    sentences = [f"{claim} on {subject}: {size} {certainty}.", *_as_percentage(result, row)]
    if result.settings.overturns(row):
        sentences.append(
            "This verdict does not survive adjustment for the number of comparisons "
            f"({_p_value(result, row, 'p_adjusted')})."
        )
    if claimed := margin_claim(row, metric):
        sentences.append(_MARGIN_CLAIMS[claimed].format(wording.given_margin(metric)))
    elif verdict == "unresolved":
        sentences.append("That does not show that they perform alike.")
    return " ".join(sentences)


def _p_value(result: ComparisonResult, row: Row, key: str) -> str:
    return wording.p_value(
        row[key], result.settings.alpha, prefix="p" if key == "p_value" else "adjusted p"
    )


def _as_percentage(result: ComparisonResult, row: Row) -> Iterator[str]:
    for other in result.tables.percentages.overall:
        is_same = (other["metric"], other["challenger"]) == (row["metric"], row["challenger"])
        if is_same and other["percent_difference"] is not None and other["std_error"]:
            value, ends = wording.percentage(other)
            yield (
                f"Relative to the size of the baseline's score, that is {value} "
                f"({result.settings.interval_name()} {ends})."
            )


def _over_horizons(result: ComparisonResult, curve: str, rows: list[Row]) -> str:
    """One challenger along one curve. The last horizon is spelled out, whatever it shows."""
    horizons = result.horizons[curve]

    def when(alike: list[Row]) -> str:
        times = [wording.horizon(horizons[row["metric"]]) for row in alike]
        return f"at horizon{'s' * (len(times) > 1)} {listing(times)}"

    parts = [f"{_SAID[verdict]} {when(own)}" for verdict, own in grouped(rows, "verdict").items()]
    text = (
        f"On {curve}, {quoted(rows[0]['challenger'])} against {quoted(rows[0]['baseline'])} is "
        f"{'; '.join(parts)}."
    )
    if lost := [row for row in rows if result.settings.overturns(row)]:
        text += f" Adjustment for the number of comparisons removes the verdict {when(lost)}."
    last = max(rows, key=lambda row: horizons[row["metric"]])
    return f"{text} At the last horizon: {_comparison(result, last)}"


def _field(result: ComparisonResult, rows: list[Row]) -> str:
    """Many challengers on one metric."""
    by_verdict, parts = grouped(rows, "verdict"), []
    for verdict, said in _SAID.items():
        if alike := by_verdict.get(verdict):
            ranked = sorted(alike, key=lambda row: -abs(row["difference"] or 0))
            names = listing([quoted(row["challenger"]) for row in ranked], 4)
            parts.append(f"{len(alike)} {'is' if len(alike) == 1 else 'are'} {said} ({names})")
    text = (
        f"Of {len(rows)} challengers to {quoted(rows[0]['baseline'])} on "
        f"{_subject(result, rows[0]['metric'])}, {listing(parts)}."
    )
    if lost := [quoted(row["challenger"]) for row in rows if result.settings.overturns(row)]:
        text += f" Adjustment for the number of comparisons removes the verdict on {listing(lost)}."
    if judged := [row for row in rows if row["verdict"] != "none"]:
        best = max(judged, key=lambda row: row["improvement"])
        text += (
            f" The best estimate is that of {quoted(best['challenger'])}; picking the best of many "
            f"flatters it, and it was not tested against the others. {_comparison(result, best)}"
        )
    return text
