"""A document as HTML: a whole page, or a fragment for a notebook."""

import base64
from functools import cache
from typing import Any

from .blocks import Document, printable


@cache
def _template() -> Any:
    import jinja2  # noqa: PLC0415 - only reports need it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if isinstance(value, str) else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.get_template("report.html")


def to_html(document: Document, *, is_page: bool = True) -> str:
    return str(_template().render(document=document, is_page=is_page))
