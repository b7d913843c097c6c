"""The sentences and the table on models that have got worse, over time or between samples."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._result.table import Row, grouped
from .blocks import Table, TableCell, shortened, table
from .voice import Voice
from .wording import magnitude, number, p_value, share

if TYPE_CHECKING:
    from .conclusion import Draft

_MOST_MODELS = 3


def _scores(say: Voice, row: Row) -> list[str]:
    return [
        say.score(say.levels[row[side], row["metric"], row["model"]])
        for side in ("reference", "segment")
    ]


def _outcome(say: Voice, row: Row) -> str:
    """Such as "9.5% to 4.6%"."""
    if None in (means := (row["outcome_before"], row["outcome_after"])):
        return ""
    if say.result.outcome.kind == "binary":
        return " to ".join(map(share, means))
    places = 2 - magnitude(max(map(abs, means)) or 1)
    return " to ".join(number(mean, places) for mean in means)


def _rows(draft: "Draft", *, in_time: bool) -> list[Row]:
    rows, segments = draft.result.tables.declines, draft.result.segments
    return draft.worst_first([row for row in rows if segments[row["segment"]].is_window == in_time])


def over_time(draft: "Draft") -> list[str]:
    """The gravest first. A draft with little room has only that."""
    rows = _rows(draft, in_time=True)
    firm = [row for row in rows if row["is_worse"] and not row["may_be_outcome"]]
    moved = [row for row in rows if row["is_worse"] and row["may_be_outcome"]]
    unsure = [row for row in rows if not row["is_worse"] and not row["may_be_outcome"]]
    if any(draft.say.metric(row).can_be_won for row in firm):
        unsure = []
    kinds = [(firm, _got_worse), (unsure, _unresolved), (moved, _with_outcome)]
    return [tell(draft, own) for own, tell in kinds if own][: 3 if draft.metric_room > 3 else 1]


def _who(draft: "Draft", rows: list[Row], one: str, many: str) -> str:
    """A clause for each set of models that share their metrics."""
    rows = sorted(rows, key=lambda row: draft.result.models.index(row["model"]))
    alike = draft.alike(rows, "model", "metric")
    is_brief = not draft.metric_room or (len(alike) > 1 and draft.metric_room <= 7)
    return ", and ".join(
        f"{draft.models(*names)} {many if names[1:] else one}"
        + ("" if is_brief else f" on {draft.metrics(own)}")
        for own in ([rows] if is_brief else alike)
        for names in [list(grouped(own, "model"))]
    )


def _since(draft: "Draft", rows: list[Row]) -> str:
    firsts = list(grouped(rows, "reference"))
    return f"since {draft.named(firsts[:1] * (not firsts[1:])) or 'an earlier window'}"


def _figures(draft: "Draft", rows: list[Row]) -> str:
    """Those of the first row, with whatever tells it from the others."""
    what = f" on {draft.metrics(rows[:1])}" * (len(grouped(rows, "metric")) > 1)
    what += f" for {draft.models(rows[0]['model'])}" * (len(grouped(rows, "model")) > 1)
    return f"({' to '.join(_scores(draft.say, rows[0]))}{what})"


def _where(draft: "Draft", rows: list[Row]) -> str:
    if draft.metric_room <= 7:
        return ""
    n = len(grouped(rows, "segment"))
    most = f"in {n} windows, most " * (n > 1)
    return f", {most}in {draft.segments(rows[:1])} {_figures(draft, rows)}"


def _got_worse(draft: "Draft", rows: list[Row]) -> str:
    who = _who(draft, rows, "has clearly got worse", "have clearly got worse")
    return f"{_since(draft, rows)}, {who}{_where(draft, rows)}."


def _with_outcome(draft: "Draft", rows: list[Row]) -> str:
    who = _who(draft, rows, "scores worse", "score worse")
    if not (means := _outcome(draft.say, rows[0])):
        return f"{_since(draft, rows)}, {who}{_where(draft, rows)}; other outcomes can do that."
    what = "rate of events" if draft.result.outcome.kind == "binary" else "mean outcome"
    rest = f" ({means}), which alone can do that" * (draft.metric_room > 3)
    return f"{_since(draft, rows)}, {who}{_where(draft, rows)}, but the {what} moved too{rest}."


def between_samples(draft: "Draft") -> str:
    """The widest gap that the outcome cannot explain. Levels off target are told elsewhere."""
    rows = _rows(draft, in_time=False)
    rows = [row for row in rows if draft.say.metric(row).can_be_won and not row["may_be_outcome"]]
    if not rows or not draft.metric_room:
        return ""
    pair = [r for r in rows if all(r[k] == rows[0][k] for k in ("segment", "reference"))]
    who = _who(draft, pair, "does clearly worse", "do clearly worse")
    here, there = (draft.named([rows[0][k]]) for k in ("segment", "reference"))
    where = f"in {here} than in {there}" if here and there else "in one segment than in another"
    figures = f" {_figures(draft, pair)}" * (draft.metric_room > 3)
    return f"{who} {where}{figures}{', among others' * (len(pair) < len(rows))}."


def _unresolved(draft: "Draft", rows: list[Row]) -> str:
    rows = [row for row in rows if row["metric"] == rows[0]["metric"]]
    if not draft.metric_room:
        return "A decline over time is unresolved."
    falls = [
        f"{draft.models(row['model'])} went from {before}{since and f' in {since}'} to {after}"
        + (until and f" in {until}")
        for row in rows[: _MOST_MODELS if draft.metric_room > 3 else 1]
        for before, after in [_scores(draft.say, row)]
        for since, until in [(draft.named([row[k]]) for k in ("reference", "segment"))]
    ]
    return (
        f"on {draft.metrics(rows)}, {'; '.join(falls)}; among all pairs of windows, that may be "
        "chance."
    )


def decline_table(say: Voice, limit: int | None) -> Iterator[Table]:
    if not (every := list(say.result.tables.declines)):
        return
    alpha = say.result.settings.alpha
    rows, notes = shortened(
        every, limit, lambda row: row["p_adjusted"], "the clearest", "to_json()"
    )
    before, after = zip(*(_scores(say, row) for row in rows), strict=True)

    def finding(row: Row) -> TableCell:
        means = _outcome(say, row)
        doubt = (f"outcome {means}" if means else "may be the outcome") * row["may_be_outcome"]
        is_firm = row["is_worse"] and not doubt
        return TableCell("worse" if row["is_worse"] else "worse*", doubt, "bad" * is_firm)

    notes.append(
        "* Only before adjustment for all the pairs that could have been picked. Where the outcome "
        "moved, a model that is right throughout can score worse too."
    )
    yield table(
        "Where a model's own score is worse than in an earlier window or another sample",
        ("Metric", [say.names[row["metric"]] for row in rows]),
        ("Model", [row["model"] for row in rows]),
        ("From", [TableCell(r["reference"], s) for r, s in zip(rows, before, strict=True)]),
        ("To", [TableCell(r["segment"], s) for r, s in zip(rows, after, strict=True)]),
        ("Adj. p", [p_value(row["p_adjusted"], alpha) for row in rows]),
        ("Finding", list(map(finding, rows))),
        numbers=slice(4, 5),
        notes=notes,
    )
