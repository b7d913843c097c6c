"""A document as plain text."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from itertools import zip_longest

from .blocks import Block, Bullets, Document, Facts, Prose, Table, printable

_WIDTH = 100
_LONGEST_LABEL = 24
_NARROWEST = 12
_FIGURE = re.compile(r"(?<!\S)[-+(\d.,%):]+(?!\S)")
_TIE = "\0"  # stands for a space at which no line may break; `printable` leaves none of its own
_WITHIN_NUMBERS = re.compile(r"(?<=[\d%]) (?=to [+-]?\d)|(?<=[\d%] to) |(?<=<) ")


def to_text(document: Document) -> str:
    """Prose and cells are wrapped to 100 columns."""
    title = _wrapped(document.title)
    parts = ["\n".join([*title, "=" * max(map(len, title)), *_wrapped(document.subtitle)])]
    for section in document.sections:
        body = "\n\n".join("\n".join(_lines(block)) for block in section.blocks)
        parts.append(f"{section.title}\n{'-' * len(section.title)}\n{body}")
    return "\n\n".join(parts) + "\n"


def _wrapped(text: str, first: str = "", width: int = _WIDTH) -> list[str]:
    tied = _WITHIN_NUMBERS.sub(_TIE, text := printable(text))
    lines = textwrap.wrap(
        tied if max(map(len, tied.split(" "))) <= width else text,
        width,
        initial_indent=first,
        subsequent_indent=" " * min(len(first), _LONGEST_LABEL + 2),
        break_on_hyphens=False,
    )
    return [line.replace(_TIE, " ") for line in lines] or [first.rstrip()]


def _lines(block: Block) -> Iterator[str]:
    if isinstance(block, Prose):
        yield from _wrapped("Watch: " * block.is_warning + " ".join(block.sentences))
    elif isinstance(block, Bullets):
        for item in block.items:
            yield from _wrapped(item, "- ")
    elif isinstance(block, Facts):
        width = min(max(len(label) for label, _ in block.items), _LONGEST_LABEL)
        for label, value in block.items:
            yield from _wrapped(
                value, (printable(label) + ":" * bool(label)).ljust(width + 1) + " "
            )
    elif isinstance(block, Table):
        yield from _table(block)


def _columns_taken(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.combining(character) > 0 for character in text)


def _table(table: Table) -> Iterator[str]:
    columns = zip(*table.rows, strict=True)
    texts = [[printable(text) for cell in column for text in cell[:2]] for column in columns]
    widths = [max(1, *map(len, column)) for column in texts]
    # A figure is never broken, so a table of very long ones is as wide as it has to be.
    least = [max([_NARROWEST, *map(len, _FIGURE.findall(" ".join(column)))]) for column in texts]
    while sum(widths) + 2 * len(widths) > _WIDTH:
        if not (wide := [i for i, width in enumerate(widths) if width > least[i]]):
            break
        widths[max(wide, key=lambda i: (not table.is_number[i], widths[i]))] -= 1
    rows = [
        [
            [line for text in filter(None, cell[:2]) for line in _wrapped(text, width=width)]
            for cell, width in zip(row, widths, strict=True)
        ]
        for row in table.rows
    ]
    lines = [line for row in rows for line in zip_longest(*row, fillvalue="")]
    widths = [max(map(_columns_taken, column)) for column in zip(*lines, strict=True)]
    yield from _wrapped(table.caption) if table.caption else ()
    for line in lines:
        cells = []
        for cell, width, is_number in zip(line, widths, table.is_number, strict=True):
            padding = " " * (width - _columns_taken(cell))
            cells.append(padding + cell if is_number else cell + padding)
        yield ("  " + "  ".join(cells)).rstrip()
    for note in table.notes:
        yield from _wrapped(note)
