"""The parts of a document. They hold plain text, which each renderer escapes in its own way."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._result.table import AnyRow, Row

# Controls, line breaks, changes of writing direction, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled out as Python does."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text)


class Bullets(NamedTuple):
    items: list[str]


class Facts(NamedTuple):
    """Labelled values. A label may be empty, to continue the one before."""

    items: list[tuple[str, str]]


class Table(NamedTuple):
    """`is_number` says which columns are set flush right."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    is_number: list[bool]
    notes: list[str]


Block = Bullets | Facts | Table


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


class Document(NamedTuple):
    title: str
    sections: list[Section]


def table(
    caption: str,
    columns: Sequence[tuple[str, list[str]]],
    *,
    words: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Table:
    """A table from its columns. The first, and those named in `words`, hold text."""
    header = [name for name, _ in columns]
    rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
    is_number = [i > 0 and name not in words for i, name in enumerate(header)]
    return Table(caption, header, rows, is_number, list(notes))


def shortened(
    rows: list[AnyRow], limit: int | None, rank: Callable[[Row], float], first: str, source: str
) -> tuple[list[AnyRow], list[str]]:
    """The `limit` rows of lowest `rank`, in their own order, and a note if any are left out."""
    if limit is None or len(rows) <= limit:
        return rows, []
    kept = sorted(sorted(range(len(rows)), key=lambda i: rank(rows[i]))[:limit])
    note = (
        f"Showing {limit:,} of {len(rows):,} rows, chosen with {first} first. All are in "
        f"{source} and the JSON report; max_rows=None shows them here."
    )
    return [rows[i] for i in kept], [note]
