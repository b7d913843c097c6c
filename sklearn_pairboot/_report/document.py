"""The one report that the text, Markdown and HTML forms all show."""

from collections.abc import Iterator, Mapping
from typing import Any

from .._notice import WHOLE_COHORT
from .._result.choices import check_max_rows
from .._result.json_out import Sentences, diagnostics_table
from .._result.result import ComparisonResult
from .._result.table import Row, grouped
from .._result.values import jsonable
from .answer import answer
from .blocks import Bullets, Document, Facts, Section
from .cautions import place
from .cohort import cohort_blocks
from .method import limits, method_blocks, method_facts
from .results import overall_tables, segment_tables
from .wording import counted, listing, quoted

_MESSAGES_PER_CODE = 3


def compose(result: ComparisonResult, max_rows: int | None) -> Document:
    """The report, with at most `max_rows` rows in a table."""
    check_max_rows(max_rows)
    diagnostics = list(_diagnostics(result, is_complete=max_rows is None))
    sections = [
        Section("Answer", [Bullets(answer(result))]),
        Section("Results", list(overall_tables(result, max_rows))),
        Section("Diagnostics", [Bullets(diagnostics or ["None of the checks raised a doubt."])]),
        Section("Segments", list(segment_tables(result, max_rows))),
        Section("Cohort", list(cohort_blocks(result, max_rows))),
        Section("Method", list(method_blocks(result, max_rows))),
        Section("Notes", _notes(jsonable(result.notes))),
        Section("What this result does not cover", [Bullets(list(limits(result)))]),
    ]
    return Document(_title(result), [section for section in sections if section.blocks])


def sentences(result: ComparisonResult) -> Sentences:
    """The prose that goes into the JSON."""
    description: dict[str, str] = {}
    for label, text in method_facts(result):
        description[label] = f"{description[label]}; {text}" if label in description else text
    return Sentences(answer(result), description, list(limits(result)))


def _title(result: ComparisonResult) -> str:
    others = [quoted(name) for name in result.challengers]
    if not others:
        return f"Scores of {quoted(result.baseline)}"
    challengers = listing(others) if len(others) < 4 else counted(len(others), "model")
    return f"Comparison of {challengers} with the baseline {quoted(result.baseline)}"


def _diagnostics(result: ComparisonResult, *, is_complete: bool) -> Iterator[str]:
    """A few messages of each code, so that one that recurs cannot bury the others."""
    for code, rows in grouped(diagnostics_table(result.notices), "code").items():
        # A message is merged across metrics, or across segments, but not both: the lists of
        # each would imply pairs that were never found.
        entries = [
            alike
            for same in grouped(rows, "message").values()
            for alike in min(grouped(same, "segment"), grouped(same, "metric"), key=len).values()
        ]
        entries.sort(key=lambda alike: alike[0]["segment"] != WHOLE_COHORT)
        n_overall = sum(alike[0]["segment"] == WHOLE_COHORT for alike in entries)
        shown = max(_MESSAGES_PER_CODE, min(n_overall, 2 * _MESSAGES_PER_CODE))
        if is_complete or len(entries) == shown + 1:
            shown = len(entries)
        for alike in entries[:shown]:
            yield f"{code}. {place(alike)}: {alike[0]['message']}"
        if rest := [row for alike in entries[shown:] for row in alike]:
            segments: list[Row] = [{**row, "metric": None} for row in rest]
            yield (
                f"{code}. {place(segments)}: {len(rest):,} more of this kind, listed in "
                "diagnostics_ and the JSON report."
            )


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
