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


class Prose(NamedTuple):
    """Where there is room, each of the `sentences` starts a line."""

    sentences: list[str]
    is_warning: bool = False


class Bullets(NamedTuple):
    items: list[str]


class Facts(NamedTuple):
    """Labelled values. A label may be empty, to continue the one before."""

    items: list[tuple[str, str]]


class TableCell(NamedTuple):
    """`detail` goes under the text. `tone` is "good" or "bad" for a finding that stands out."""

    text: str
    detail: str = ""
    tone: str = ""


class Table(NamedTuple):
    """The first of the `rows` is the header. `is_number` says which columns are set flush right."""

    caption: str
    rows: list[list[TableCell]]
    is_number: list[bool]
    notes: list[str]


class Picture(NamedTuple):
    """A plot as SVG. It is embedded as an image, in which a browser runs and fetches nothing."""

    svg: bytes
    caption: str


Block = Prose | Bullets | Facts | Table | Picture
Column = tuple[str | TableCell, Sequence[str | TableCell]]


class Section(NamedTuple):
    """`role` is a class for the style sheet."""

    title: str
    blocks: Sequence[Block]
    role: str = ""


class Document(NamedTuple):
    title: str
    subtitle: str
    sections: list[Section]


def table(caption: str, *columns: Column, numbers: slice, notes: Sequence[str] = ()) -> Table:
    """A table from its columns, of which `numbers` hold figures."""
    cells = (
        [TableCell(c) if isinstance(c, str) else c for c in (top, *rest)] for top, rest in columns
    )
    places = range(len(columns))
    rows = [list(row) for row in zip(*cells, strict=True)]
    return Table(caption, rows, [i in places[numbers] for i in places], list(notes))


def shortened(
    rows: list[AnyRow],
    limit: int | None,
    rank: Callable[[Row], float] = lambda _: 0,
    first: str = "the earliest",
    source: str = "results_",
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
