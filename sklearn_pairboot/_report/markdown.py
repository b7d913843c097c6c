"""A document as Markdown, with GitHub's tables."""

import re
from collections.abc import Iterator

from .blocks import Block, Bullets, Document, Facts, Prose, Table, TableCell, printable

# Only what could act as markup is escaped, so that roc_auc and brier[1]@12 stay readable.
_MARKUP = re.compile(
    r"""[\\`*|~$\#{]
    | (?<![^\W_])_ | _(?![^\W_])        # an underscore within a word is inert
    | (?<=\])[(\[:] | (?<=!)\[          # links, their definitions, and images
    | :(?=//) | (?<=(?i:www))\.         # bare addresses
    | ^[-+=\[:](?![\d.]) | ^\[""",
    re.VERBOSE,
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?=\s|$)")
# GitHub finds addresses, mentions, issues and emoji after it has removed escapes, except in code.
_LINKED = re.compile(
    r"@[\w.-]*\.[\w-]*[^\W\d] | (?<![^\W_])@\w | (\#|\bGH-)\d | (?<!\w):[\w+-]+:(?!\w)",
    re.VERBOSE | re.IGNORECASE,
)
_WORD = re.compile(r"[\w.+%/@#:=\[\]-]*[\w@:/=\]-]")


def _escaped(text: str) -> str:
    text, pieces, done = printable(text).strip(), [], 0
    for word in _WORD.finditer(text) if _LINKED.search(text) else ():
        if _LINKED.search(word.group()):
            pieces += [_without_markup(text[done : word.start()]), f"`{word.group()}`"]
            done = word.end()
    return "".join(pieces) + _without_markup(text[done:])


def _without_markup(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", text)
    text = re.sub(r"<(?! )", "&lt;", text.replace("&", "&amp;"))
    return _NUMBERED.sub(r"\1\\\2", re.sub(r"(?<!-)>", "&gt;", text))


def to_markdown(document: Document) -> str:
    parts = [f"# {_escaped(document.title)}", _escaped(document.subtitle)]
    for section in document.sections:
        parts.append(f"## {section.title}")
        parts += ["\n".join(_lines(block)) for block in section.blocks]
    return "\n\n".join(parts) + "\n"


def _joined(cell: TableCell) -> str:
    between = " " if cell.detail.startswith("(") else ": "
    return cell.text + (between + cell.detail) * bool(cell.detail)


def _lines(block: Block) -> Iterator[str]:
    if isinstance(block, Prose):
        yield "**Watch:** " * block.is_warning + _escaped(" ".join(block.sentences))
    elif isinstance(block, Bullets):
        yield from (f"- {_escaped(item)}" for item in block.items)
    elif isinstance(block, Facts):
        for label, value in block.items:
            yield (f"- **{_escaped(label)}:** " if label else "  ") + _escaped(value)
    elif isinstance(block, Table):
        yield from [f"### {_escaped(block.caption)}\n"] * bool(block.caption)
        header, *rows = ([_escaped(_joined(cell)) for cell in row] for row in block.rows)
        rule = ["---:" if is_number else ":---" for is_number in block.is_number]
        yield from (f"| {' | '.join(row)} |" for row in [header, rule, *rows])
        yield from (f"\n{_escaped(note)}" for note in block.notes)
