"""A document as plain text."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator

from .blocks import Block, Bullets, Document, Facts, Table, printable

_WIDTH = 100
_LONGEST_LABEL = 24
_TIE = "\0"  # stands for a space at which no line may break; `printable` leaves none of its own
_WITHIN_NUMBERS = re.compile(r"(?<=[\d%]) (?=to [+-]?\d)|(?<=[\d%] to) |(?<=\bp) |(?<=\bp [<=]) ")


def to_text(document: Document) -> str:
    """Prose is wrapped; a table is as wide as it has to be."""
    title = _wrapped(document.title)
    parts = ["\n".join([*title, "=" * max(map(len, title))])]
    for section in document.sections:
        body = "\n\n".join("\n".join(_lines(block)) for block in section.blocks)
        parts.append(f"{section.title}\n{'-' * len(section.title)}\n{body}")
    return "\n\n".join(parts) + "\n"


def _wrapped(text: str, first: str = "") -> list[str]:
    lines = textwrap.wrap(
        _WITHIN_NUMBERS.sub(_TIE, printable(text)),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=" " * min(len(first), _LONGEST_LABEL + 2),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace(_TIE, " ") for line in lines] or [first.rstrip()]


def _lines(block: Block) -> Iterator[str]:
    if isinstance(block, Bullets):
        for item in block.items:
            yield from _wrapped(item, "- ")
    elif isinstance(block, Facts):
        width = min(max(len(label) for label, _ in block.items), _LONGEST_LABEL)
        for label, value in block.items:
            yield from _wrapped(
                value, (printable(label) + ":" * bool(label)).ljust(width + 1) + " "
            )
    else:
        yield from _table(block)


def _columns_taken(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.combining(character) > 0 for character in text)


def _table(table: Table) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in [table.header, *table.rows]]
    widths = [max(map(_columns_taken, column)) for column in zip(*rows, strict=True)]
    yield from _wrapped(table.caption)
    for row in rows:
        cells = []
        for cell, width, is_number in zip(row, widths, table.is_number, strict=True):
            padding = " " * (width - _columns_taken(cell))
            cells.append(padding + cell if is_number else cell + padding)
        yield ("  " + "  ".join(cells)).rstrip()
    for note in table.notes:
        yield from _wrapped(note, "  ")
