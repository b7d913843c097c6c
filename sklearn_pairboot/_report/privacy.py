"""Keeps the values of single rows out of reports."""

import re
from collections import Counter
from collections.abc import Collection

from .content import Row

Tables = dict[str, list[Row]]

_WITHOUT_IDS = {
    "similar_groups": "groups holds labels that differ only by case, which are resampled as "
    "separate groups (diagnostics_ names them). If they are one, clean the column with "
    ".str.lower()."
}
_WITHHELD = " Its figures are withheld from reports, since they are those of a single row."
_SAYS_NOTHING_OF_A_ROW = {"rows", "units", "effective_units", "n_undefined", "target", "horizon"}


def redacted(tables: Tables, own_reasons: Collection[str]) -> Tables:
    """The tables without group labels, exceptions' messages, or figures of a one-row segment."""
    return _without_lone_rows(tables | _without_quotations(tables, own_reasons))


def _up_to_type(text: str) -> str:
    """Such as "ValueError", or "fitting 'a' failed: ValueError"."""
    found = re.match(r"[^:]* (failed|warned): \w+(?=: )", text)
    return found.group() if found else text.partition(": ")[0]


def _without_quotations(tables: Tables, own_reasons: Collection[str]) -> Tables:
    """An exception's message comes from the user's scorer or model, and may quote the data."""
    counts: Counter[tuple[str, str, str]] = Counter()
    hidden: dict[tuple[str, str], dict[str, str]] = {}
    for row in tables["undefined"]:
        cell, reason = (row["segment"], row["metric"]), row["reason"]
        if reason not in own_reasons and ": " in reason:
            shown = f"{_up_to_type(reason)}, whose text is only in undefined_"
            hidden.setdefault(cell, {})[reason.rstrip(".")] = shown
            reason = shown
        counts[*cell, reason] += row["count"]

    def cleaned(row: Row) -> Row:
        message: str = _WITHOUT_IDS.get(row["code"]) or row["message"]
        if row["code"] == "fit_warning" and ": " in message:
            message = f"{_up_to_type(message)}. Read its text in diagnostics_, and fix its cause."
        texts = hidden.get((row["segment"], row["metric"]), {})
        if longest := max((text for text in texts if text in message), key=len, default=None):
            message = message.replace(longest, texts[longest])
        return row | {"message": message}

    keys = ("segment", "metric", "reason", "count")
    return {
        "undefined": [dict(zip(keys, (*key, n), strict=True)) for key, n in counts.items()],
        "diagnostics": [cleaned(row) for row in tables["diagnostics"]],
    }


def _without_lone_rows(tables: Tables) -> Tables:
    lone = {row["segment"] for row in tables["support"] if row["rows"] == 1}
    if not lone:
        return tables

    def blanked(row: Row) -> Row:
        return {
            key: value if isinstance(value, str) or key in _SAYS_NOTHING_OF_A_ROW else None
            for key, value in row.items()
        }

    kept = {
        name: [blanked(row) if row["segment"] in lone else row for row in rows]
        for name, rows in tables.items()
    }
    kept["undefined"] = [row for row in tables["undefined"] if row["segment"] not in lone]
    kept["diagnostics"] = [
        row | {"message": row["message"] + _WITHHELD * (row["segment"] in lone)}
        for row in tables["diagnostics"]
        if row["segment"] not in lone or row["code"] == "few_units"
    ]
    return kept
