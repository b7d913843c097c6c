"""A result as strict JSON, unrounded and complete."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .._notice import Notice
from .records import Archive, Replicates
from .table import COLUMNS, MARGIN_COLUMNS, ResultTable, Row
from .values import jsonable

if TYPE_CHECKING:
    from .result import ComparisonResult

FORMAT = "sklearn_pairboot.report"
FORMAT_VERSION = 1
"""Raised when a key is removed, renamed or given another meaning; not when one is added."""
_MOST_WRITTEN = 10_000_000  # replicates of scores; as text, each takes some 25 times its memory


class Sentences(NamedTuple):
    """The report's prose, which the JSON carries for people. Nothing is ever read from it."""

    answer: list[str]
    description: list[tuple[str, str]]
    not_covered: list[str]


def design_dict(result: "ComparisonResult") -> dict[str, Any]:
    """``design_``: the facts of the design that apply."""
    facts = {key: value for key, value in vars(result.design).items() if value is not None}
    del facts["has_percentile_ends"]
    if result.tables.variance:
        facts["variance_parts"] = list(result.tables.variance)
    return jsonable(facts | dict((result.archive or Archive()).design))


def diagnostics_table(notices: Sequence[Notice]) -> ResultTable:
    rows = [notice._asdict() | {"message": notice.full_text} for notice in notices]
    return ResultTable({name: [row[name] for row in rows] for name in COLUMNS["diagnostics"]})


def check_writable(replicates: Replicates) -> None:
    if (size := replicates.scores.size) > _MOST_WRITTEN:
        raise ValueError(
            f"to_json writes at most {_MOST_WRITTEN:,} replicates, but these are {size:,}. Pass "
            "replicates=False, and store replicates_ with numpy.save."
        )


def to_json(result: "ComparisonResult", sentences: Sentences) -> str:
    archive, settings, provenance = result.archive or Archive(), result.settings, result.provenance
    metrics = [{"name": name, **vars(metric)} for name, metric in result.metrics.items()]
    for metric, others in zip(metrics, archive.metrics, strict=False):
        metric.update(others)
    head = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "answer": sentences.answer,
        "models": result.models,
        "baseline": result.baseline,
        "unchanged": result.unchanged,
        **({"confidence_sets": result.confidence_sets} if result.confidence_sets else {}),
        "metrics": metrics,
        "outcome": result.outcome._asdict(),
        "method": {
            "interval": settings.method,
            "confidence_level": round(1 - settings.alpha, 15),
            "simultaneous": settings.simultaneous,
            "design": design_dict(result),
            "has_percentile_ends": result.design.has_percentile_ends,
            **vars(provenance),
            "description": [{"label": k, "text": v} for k, v in sentences.description],
            **archive.method,
        },
        "notes": result.notes,
        "not_covered": sentences.not_covered,
        "clock": _clock(result.tables.support),
        **archive.report,
    }
    lists: dict[str, Any] = {
        "segments": [{"label": label, **s._asdict()} for label, s in result.segments.items()],
        **result.tables._asdict(),
        "results": _results(result),
        "diagnostics": [
            row if notice.misread is None else {**row, "misread": notice.misread}
            for row, notice in zip(diagnostics_table(result.notices), result.notices, strict=True)
        ],
        "curves": [
            curve.key._asdict()
            | {"owners": curve.owners, "chance": curve.chance}
            | {"lines": {name: line.columns for name, line in curve.lines.items()}}
            | {"differences": {name: line.columns for name, line in curve.differences.items()}}
            | {
                part: {name: table.columns for name, table in tables.items()}
                for part, tables in (("smooth", curve.smooth), ("histograms", curve.histograms))
                if tables
            }
            for curve in result.curves
        ],
    }
    del lists["variance"]  # it is part of the design
    if result.replicates is not None:
        lists |= {"differences": result.replicates.differences.T}
        lists |= {"replicates": result.replicates.scores.T}
    members = [f" {_dumped(key)}: {_dumped(value, 1)}" for key, value in head.items()]
    for name, entries in lists.items():
        # A line per row keeps a large report quick to write and easy to compare.
        rows = ",".join(f"\n  {_dumped(entry)}" for entry in entries)
        members.append(f' "{name}": [{rows}\n ]' if rows else f' "{name}": []')
    text = "{\n" + ",\n".join(members) + "\n}\n"
    # UTF-8 cannot hold a lone surrogate, but JSON's escape for it is Python's too.
    return text.encode("utf-8", "backslashreplace").decode()


def _results(result: "ComparisonResult") -> Iterator[Row]:
    """In the format, a claim that could not be judged is null, not false."""
    unjudged = {name: None for name in MARGIN_COLUMNS if name in result.tables.results.columns}
    for row in result.tables.results:
        is_judged = row["verdict"] != "none" and result.metrics[row["metric"]].margin is not None
        yield row if is_judged else {**row, **unjudged}


def _clock(support: ResultTable) -> dict[str, Any] | None:
    """What ISO text does not say of the dates."""
    stamps = [row[key] for row in support for key in ("first_date", "last_date") if row[key]]
    if not stamps:
        return None
    zones = {stamp.tz and str(stamp.tz) for stamp in stamps}
    return {"zone": zones.pop() if len(zones) == 1 else None, "unit": stamps[0].unit}


def _dumped(value: Any, indent: int | None = None) -> str:
    text = json.dumps(jsonable(value), indent=indent, ensure_ascii=False, allow_nan=False)
    return text.replace("\n", "\n ")
