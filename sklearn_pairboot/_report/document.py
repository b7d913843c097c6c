"""The one report that the text, Markdown and HTML forms all show."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any

from .._notice import WHOLE_COHORT, figure
from .._result.choices import check_max_rows
from .._result.json_out import Sentences, diagnostics_table
from .._result.reasons import in_words
from .._result.result import ComparisonResult
from .._result.table import Row, grouped
from .._result.values import jsonable
from . import cohort, method, results, samples, studies
from .blocks import Block, Bullets, Document, Facts, Picture, Prose, Section, table
from .conclusion import TOLD_ELSEWHERE, conclusion
from .declines import decline_table
from .text import to_text
from .thresholds import thinned
from .voice import Voice, brief
from .wording import capitalised, counted, listing, quoted, short

_MESSAGES_PER_CODE = 3
_SCREEN = 40  # lines


def _for_tables(say: Voice, limit: int | None) -> Voice:
    return say if limit is None else say.of_part(thinned(say.result))


def _first_page(say: Voice, limit: int | None, forest: Sequence[Picture] = ()) -> Document:
    check_max_rows(limit)
    result, (findings, worries) = say.result, conclusion(say)
    names = {name: quoted(cut) for name, cut in brief(list(result.models), 36).items()}
    others, title = [names[name] for name in result.challengers], names[result.baseline]
    who = listing(others) if len(others) < 3 else counted(len(others), "model")
    title = f"Comparison of {who} with the baseline {title}" if others else f"Scores of {title}"
    date, line = result.provenance.date, "; ".join(cohort.cohort_line(say))
    subtitle = f"Run on {date} (UTC)." if date else "The date of the run was not recorded."
    prose = [Prose(findings)] + [Prose([" ".join(worries)], is_warning=True)] * bool(worries)
    grid = list(results.grid(few := _for_tables(say, limit), limit))
    cuts = [
        f"The tables show {say.names[run]} at {len(few.result.thresholds[run])} of {len(every)} "
        "thresholds; results_, the JSON report and max_rows=None have all."
        for run, every in result.thresholds.items()
        if len(few.result.thresholds[run]) < len(every)
    ]
    grid[-1:] = [
        last._replace(notes=[*last.notes, *cuts, *studies.grid_notes(result)]) for last in grid[-1:]
    ]
    sections = [
        Section("Conclusion", prose, "conclusion"),
        Section("Results", [*grid, *forest], "results"),
    ]
    return Document(title, subtitle + f" Cohort: {line}." * bool(line), sections)


def screen(result: ComparisonResult, limit: int | None) -> str:
    """The first page as text, with as many diagnostics as a screen has room for."""
    say = Voice(result)
    # One of each code comes first, so that the list explains what the conclusion names.
    page, in_turn = _first_page(say, limit), zip_longest(*_diagnostics(say))
    diagnostics = list(filter(None, chain(*in_turn)))
    lacks_segments = bool(result.segments)
    for section in studies.sections(say, limit):
        fuller = page._replace(sections=[*page.sections, section])
        if lacks_segments := to_text(fuller).count("\n") + 2 >= _SCREEN:
            break
        page = fuller
    for n in range(min(len(diagnostics), _MESSAGES_PER_CODE), -1, -1):
        shown = [Section("Diagnostics", [Bullets(diagnostics[:n])])] * bool(n)
        text = to_text(page._replace(sections=page.sections + shown))
        rest = "diagnostics, " * (n < len(diagnostics)) + f"{say.segments}, " * lacks_segments
        text += f"\nsummary(full=True) adds {rest}the method and its limits.\n"
        if text.count("\n") < _SCREEN:
            break
    return text


def compose(
    result: ComparisonResult,
    limit: int | None,
    forest: Sequence[Picture] = (),
    plots: Sequence[Picture] = (),
) -> Document:
    """The whole report, with at most `limit` rows in a table."""
    say = Voice(result)
    page, diagnostics = _first_page(say, limit, forest), [*chain(*_diagnostics(say, not limit))]
    horizons = cohort.horizon_support(say, result.tables.metric_support.overall, limit)
    few = _for_tables(say, limit)
    scores = results.own_scores(few, "", few.result.tables.scores.overall, "metric", limit)
    is_of_one = not result.design.n_studies
    tallies = [*results.segment_tally(few, limit), *results.level_tally(few, limit)]
    detail = [
        *studies.sections(say, limit),
        Section("Notes", _notes(jsonable(result.notes))),
        Section("Scores and tests", [scores] * bool(result.challengers)),
        Section("Segments", [*tallies, *decline_table(few, limit)] * is_of_one),
        Section("Follow-up", list(horizons)),
        Section("Diagnostics", [Bullets(diagnostics or ["No check raised a doubt."])]),
        Section("Method", [Facts(list(method.method(say))), *method.variance_parts(few, limit)]),
        Section("What this result does not cover", [Bullets(method.limits(say))]),
        Section("Sign-off", _sign_off(result), "sign-off"),
    ]
    segments = list(cohort.segment_support(say, limit))
    segments += results.segment_tables(few, limit) if is_of_one else ()
    appendix = [
        Section("Appendix: record of the run", [Facts(list(method.record(say)))], "appendix"),
        Section(f"Appendix: each {say.segment}", segments),
        Section("Appendix: between segments", list(samples.contrast_tables(few, limit))),
        Section("Appendix: backtest", list(samples.backtest_tables(say, limit))),
        Section("Appendix: plots", plots),
    ]
    return page._replace(sections=[s for s in page.sections + detail + appendix if s.blocks])


def sentences(result: ComparisonResult) -> Sentences:
    """The prose that goes into the JSON."""
    findings, worries = conclusion(say := Voice(result))
    description = [*method.method(say), *method.record(say)]
    return Sentences(findings + worries, description, method.limits(say))


def _sign_off(result: ComparisonResult) -> list[Block]:
    inputs = result.provenance.fingerprint
    subject = f" on inputs {inputs[:12]} (SHA-256)" if inputs else ""
    roles = ("Role", ["Prepared by", "Reviewed by", "Approved by"])
    blanks = [(head, ["_" * 20] * 3) for head in ("Name", "Date", "Signature")]
    decision = [f"Decision{subject}:", "☐ accept \u2003 ☐ accept with conditions \u2003 ☐ reject"]
    return [Prose(decision), table("", roles, *blanks, numbers=slice(0))]


def _diagnostics(say: Voice, is_complete: bool = False) -> Iterator[list[str]]:
    """A few messages of each code, so that one that recurs cannot bury the others."""
    # Release 0.1.0 wrote exponents. One in a model's name has to stay.
    names = "|".join(re.escape(repr(name)) for name in say.result.models)
    exponents = re.compile(rf"({names})|(?<![\w.])\d\.?\d*e[-+]\d+\b")

    def heading(rows: list[Row]) -> str:
        segments = ["all rows" if s == WHOLE_COHORT else short(s) for s in grouped(rows, "segment")]
        metrics = [short(say.names.get(name, name)) for name in grouped(rows, "metric") if name]
        if len({(row["segment"], row["metric"]) for row in rows}) < len(segments) * len(metrics):
            metrics = []  # two lists would imply pairs that were never found
        places = filter(None, [listing(segments) * bool(say.result.segments), listing(metrics)])
        return f"{capitalised(in_words(rows[0]['code']))} ({'; '.join(places)})".removesuffix(" ()")

    found = list(diagnostics_table(say.result.notices))
    found.sort(key=lambda row: (row["code"] in TOLD_ELSEWHERE, row["segment"] != WHOLE_COHORT))
    for rows in grouped(found, "code").values():
        # A message is merged across metrics, or across segments, but not both.
        entries = [
            alike
            for same in grouped(rows, "message").values()
            for alike in min(grouped(same, "segment"), grouped(same, "metric"), key=len).values()
        ]
        most = 1 if rows[0]["code"] in TOLD_ELSEWHERE else _MESSAGES_PER_CODE
        shown = len(entries) if is_complete or len(entries) == most + 1 else most
        lines = []
        for alike in entries[:shown]:
            text = exponents.sub(lambda m: m[1] or figure(float(m[0])), alike[0]["message"])
            lines.append(f"{heading(alike)}: {text}")
        if rest := [row for alike in entries[shown:] for row in alike]:
            lines.append(f"{heading(rest)}: {len(rest):,} more, in diagnostics_ and the JSON.")
        yield lines


def _notes(notes: Any) -> list[Bullets | Facts]:
    if isinstance(notes, Mapping):
        items = [
            ("" if i else str(key), line)
            for key, value in notes.items()
            for i, line in enumerate(_lines(value) or [""])
        ]
        return [Facts(items)] if items else []
    entries = notes if isinstance(notes, list) else [] if notes is None else [notes]
    lines = [line for entry in entries for line in _lines(entry)]
    return [Bullets(lines)] if lines else []


def _lines(value: Any) -> list[str]:
    return [line.strip() for line in str(value).splitlines() if line.strip()]
