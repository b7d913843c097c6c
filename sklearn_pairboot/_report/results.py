"""The grid of verdicts, and the tables of scores and segments."""

from collections import Counter
from collections.abc import Callable, Iterator

from .._notice import WHOLE_COHORT
from .._result.table import Row, grouped, has_no_spread
from .blocks import Column, Table, TableCell, shortened, table
from .voice import OFF_TARGET, Voice, brief, places_of
from .wording import MISSING, number, p_value, quoted, share

_MOST_COLUMNS = 3
_STAR = "* Only before adjustment for multiple comparisons."
_LEVELS = "Calibration shows each model's own level and its interval, without adjustment."
_RELATIVE = "A margin in % is of the baseline's score, or of the calibration target."
_OWN = "Own intervals can overlap although the paired difference, which p tests, is clear."
_TONES = {"better": "good", "worse": "bad"} | dict.fromkeys(OFF_TARGET, "bad")
_URGENCY = {"worse": 0, "above target": 0, "below target": 0, "better": 2, "none": 6}


def urgency(row: Row) -> float:
    """Low for the rows that a shortened table or plot keeps first."""
    return _URGENCY.get(row.get("verdict", row.get("status", "")), 4) + (row.get("p_adjusted") or 0)


def _judged(say: Voice, row: Row, detail: str = "", lead: str = "") -> TableCell:
    return TableCell(lead + say.verdict(row), detail, _TONES.get(say.starred(row), ""))


def _is_tested(say: Voice, row: Row) -> bool:
    """Data that cannot carry a verdict cannot carry a p-value."""
    return row["verdict"] != "none" or not say.metric(row).can_be_won


def _key(say: Voice, rows: list[Row]) -> list[str]:
    """The notes that these rows' verdicts call for."""
    judged = [r for r in rows if "status" in r or ("verdict" in r and say.metric(r).can_be_won)]
    shown = {say.starred(row) for row in judged if row["ci_low"] is not None}
    notes = [_STAR] * bool(shown & {"better*", "worse*"})
    notes += ["Without a verdict, do not rely on the interval."] * ("none" in shown)
    notes += [_LEVELS] * any("status" in row for row in rows)
    notes += [_RELATIVE] * any(say.metric(row).relative_margin for row in rows)
    return [" ".join(notes)] * bool(notes)


def _treat_all(say: Voice, row: Row) -> str:
    benefit = say.treat_all.get((row["segment"], row["metric"]))
    return "" if benefit is None else say.score({**row, "score": benefit})


def grid(say: Voice, limit: int | None) -> Iterator[Table]:
    """Challengers by metrics. Those of which there are few make the columns."""
    result, tables, old = say.result, say.result.tables, say.result.baseline
    rows = {(row["metric"], row["challenger"]): row for row in tables.results.overall}
    levels = {(row["metric"], row["model"]): row for row in tables.calibration.overall}
    scores = {(row["metric"], row["model"]): row for row in tables.scores.overall} | levels
    names = brief(list(result.models), 32)
    titles = brief([say.names[name] for name in result.metrics], 44)
    heads = {name: TableCell(titles[say.names[name]], say.reading(name)) for name in result.metrics}
    for name, head in heads.items():
        if (WHOLE_COHORT, name) in say.treat_all:
            everyone = _treat_all(say, {"segment": WHOLE_COHORT, "metric": name})
            heads[name] = head._replace(detail=say.reading(name, f"treat all {everyone}"))
    notes = _key(say, [*rows.values(), *levels.values()])

    def cell(metric: str, model: str) -> TableCell:
        if level := levels.get(key := (metric, model)):
            return _judged(say, level, f"({say.interval(level)})", f"{say.score(level)}: ")
        if row := rows.get(key):
            return _judged(say, row, f"{say.difference(row)} ({say.interval(row)})")
        return TableCell(say.score(scores[key]))

    if not rows:
        yield own_scores(say, "", list(scores.values()), "metric", limit)
        return
    interval = result.settings.interval_name(of_difference=True)
    caption = f"Verdict, and difference from {quoted(names[old])} with its {interval}"
    if is_of_levels := rows.keys() <= levels.keys():
        caption = f"Level with its {result.settings.interval_name()}"
    against = "against the target" if is_of_levels else "against the baseline"
    if len(result.challengers) <= _MOST_COLUMNS:
        shown, cut = shortened([{"metric": name} for name in result.metrics], limit)
        metrics = [row["metric"] for row in shown]
        columns: list[Column] = [("Metric", [heads[name] for name in metrics])]
        for model in [old, *result.challengers]:
            if model != old and len(result.models) == 2:
                own = [say.score(scores[name, model]) for name in metrics]
                columns.append((TableCell(names[model], "score"), own))
            head = TableCell(names[model], "baseline score" if model == old else against)
            columns.append((head, [cell(name, model) for name in metrics]))
        yield table(caption, *columns, numbers=slice(0), notes=cut + notes)
        return
    worst = [min(own, key=urgency) for own in grouped(rows.values(), "challenger").values()]
    kept, cut = shortened(worst, limit, urgency, "the clearest 'worse' verdicts")
    models, metrics = [row["challenger"] for row in kept], list(result.metrics)
    for start in range(0, len(metrics), _MOST_COLUMNS):
        columns = [("Challenger", [names[model] for model in models])]
        columns += [
            (heads[name], [cell(name, model) for model in models])
            for name in metrics[start : start + _MOST_COLUMNS]
        ]
        under = (cut + notes) * (start + _MOST_COLUMNS >= len(metrics))
        yield table(caption * (not start), *columns, numbers=slice(0), notes=under)


def _labels(say: Voice, rows: list[Row], keys: list[str]) -> list[Column]:
    heads = {key: (say.segment if key == "segment" else key).title() for key in keys}
    return [(heads[k], [say.names[r[k]] if k == "metric" else r[k] for r in rows]) for k in keys]


def _change(row: Row) -> str | TableCell:
    """Of a loss in percent; of a calibration measure, to the digits of its own interval."""
    key, unit = ("difference", "") if "difference" in row else ("percent_difference", "%")
    if row[key] is None or row["std_error"] is None or has_no_spread(row):
        return MISSING
    figures = (number(row[k], places_of([row]), "+", [0]) for k in (key, "ci_low", "ci_high"))
    value, low, high = (figure + unit for figure in figures)
    return f"{value} ({low} to {high})" if unit else TableCell(value, f"({low} to {high})")


def own_scores(say: Voice, caption: str, rows: list[Row], first: str, limit: int | None) -> Table:
    """Each model's score and interval; for the whole cohort, also what the grid leaves out."""
    tables, alpha = say.result.tables, say.result.settings.alpha
    rows, notes = shortened(rows, limit, urgency, "any off target", "scores_")
    columns = [*_labels(say, rows, [first, "model"]), ("Score", list(map(say.score, rows)))]
    columns.append((say.result.settings.interval_name(), list(map(say.interval, rows))))
    everyone = [_treat_all(say, row) for row in rows]
    columns += [("Treat all", everyone)] * any(everyone)
    if any("status" in row for row in rows):
        columns.append(("Verdict", [_judged(say, r) if "status" in r else "" for r in rows]))
        return table(caption, *columns, numbers=slice(2, 4), notes=notes + _key(say, rows))

    def add(head: str, source: list[Row], show: Callable[[Row], str | TableCell]) -> None:
        shown = {(r["segment"], r["metric"], r["challenger"]): show(r) for r in source}
        cells = [shown.get((row["segment"], row["metric"], row["model"]), "") for row in rows]
        columns.extend([(head, cells)] * any(cells))

    tests = [row for row in tables.results.overall if _is_tested(say, row)]
    of_levels = [row for row in tables.results.overall if say.metric(row).target is not None]
    add("Difference", tables.percentages.overall + of_levels, _change)
    add("p", tests, lambda row: p_value(row["p_value"], alpha))
    add("Adj. p", tests * (len(tables.results) > 1), lambda row: p_value(row["p_adjusted"], alpha))
    return table(caption, *columns, numbers=slice(2, None), notes=notes + [_OWN] * bool(tests))


def segment_tables(say: Voice, limit: int | None) -> Iterator[Table]:
    """A table per metric. A calibration measure is shown by its levels, which matter more."""
    tables, settings = say.result.tables, say.result.settings
    found = (tables.scores, tables.results, tables.calibration)
    by_metric = {k: v for each in found for k, v in grouped(each.in_segments, "metric").items()}
    for name, every in by_metric.items():
        caption = f"{say.names[name]} ({say.reading(name)})"
        if "verdict" not in every[0]:
            yield own_scores(say, caption, every, "segment", limit)
            continue
        rows, notes = shortened(every, limit, urgency, "the clearest 'worse' verdicts")
        keys = ["segment", "challenger"][: len(say.result.challengers)]
        yield table(
            caption,
            *_labels(say, rows, keys),
            ("Baseline", [say.score(row, "baseline_score") for row in rows]),
            ("Score", [say.score(row, "challenger_score") for row in rows]),
            ("Difference", list(map(say.difference, rows))),
            (settings.interval_name(of_difference=True), list(map(say.interval, rows))),
            (
                "Adj. p",
                [p_value(r["p_adjusted"], settings.alpha) * _is_tested(say, r) for r in rows],
            ),
            *[("Weight", [share(row.get("weight")) for row in rows])] * ("weight" in rows[0]),
            ("Verdict", [_judged(say, row) for row in rows]),
            numbers=slice(len(keys), -1),
            notes=notes + _key(say, rows),
        )


def segment_tally(say: Voice, limit: int | None) -> Iterator[Table]:
    """How many segments have each verdict."""
    result, counts = say.result, dict[tuple[str, str], Counter[str]]()
    for row in result.tables.results.in_segments:
        if say.metric(row).can_be_won:
            counts.setdefault((row["metric"], row["challenger"]), Counter())[say.starred(row)] += 1
    rows: list[Row] = [{"metric": m, "challenger": c, "n": n} for (m, c), n in counts.items()]
    rows, notes = shortened(rows, limit, lambda row: -row["n"]["worse"], "the most 'worse' ones")
    columns = _labels(say, rows, ["metric", "challenger"])
    for verdict in ("better", "better*", "unresolved", "worse*", "worse", "none"):
        head = "No verdict" if verdict == "none" else verdict.title()
        columns.append((head, [str(row["n"][verdict]) for row in rows]))
    notes.append(f"{_STAR} The appendix has the figures.")
    caption = "Number of segments with each verdict"
    yield from [table(caption, *columns, numbers=slice(2, None), notes=notes)] * bool(rows)


def level_tally(say: Voice, limit: int | None) -> Iterator[Table]:
    """The same for each model's calibration."""
    counts = dict[tuple[str, str], Counter[str]]()
    for row in say.result.tables.calibration.in_segments:
        if say.metric(row).has_status:
            counts.setdefault((row["metric"], row["model"]), Counter())[row["status"]] += 1
    rows: list[Row] = [{"metric": m, "model": name, "n": n} for (m, name), n in counts.items()]
    rows, notes = shortened(
        rows, limit, lambda row: -sum(row["n"][k] for k in OFF_TARGET), "the most off target"
    )
    columns = _labels(say, rows, ["metric", "model"])
    for status in (OFF_TARGET[0], "consistent with target", OFF_TARGET[1], "none"):
        head = "No verdict" if status == "none" else status.capitalize()
        columns.append((head, [str(row["n"][status]) for row in rows]))
    caption = "Number of segments with each level of calibration, before adjustment"
    yield from [table(caption, *columns, numbers=slice(2, None), notes=notes)] * bool(rows)
