"""A document as HTML: a whole page, or a fragment for a notebook."""

import base64
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from .blocks import Document, printable


class Picture(NamedTuple):
    """A plot as SVG. It is embedded as an image, in which a browser runs and fetches nothing."""

    svg: bytes
    caption: str

    @property
    def address(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


@cache
def _template() -> Any:
    import jinja2  # noqa: PLC0415 - only reports need it

    folder = files(__package__)
    sources = {name: (folder / name).read_text("utf-8") for name in ("report.html", "report.css")}
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(sources),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if isinstance(value, str) else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("report.html")


def to_html(document: Document, pictures: Sequence[Picture] = (), *, is_page: bool = True) -> str:
    return str(_template().render(document=document, pictures=pictures, is_page=is_page))
