"""The comparison's reports and plots."""

from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from ._gathering import gather, versions_of
from ._report import html, json, markdown, text
from ._report.blocks import Document
from ._report.document import compose

Destination = str | PathLike[str] | None

_MAX_ROWS = 120


def _written(report: str, path: Destination) -> str:
    if path is not None:
        Path(path).write_text(report, encoding="utf-8", newline="\n")
    return report


class Reporting:
    """Methods of a fitted comparison that present its results."""

    def _document(self, max_rows: int | None) -> Document:
        check_is_fitted(self)
        if max_rows is not None and (not isinstance(max_rows, Integral) or max_rows < 1):
            raise ValueError(f"max_rows must be a positive whole number or None, got {max_rows!r}.")
        return compose(gather(self), max_rows)

    def summary(self, *, max_rows: int | None = _MAX_ROWS) -> str:
        """The report as plain text: the answer, the tables, the record, and the limits.

        Parameters
        ----------
        max_rows : int or None, default=120
            A longer table keeps the rows that matter most, and says so. None shows every row and
            every diagnostic.

        Returns
        -------
        report : str
            Ready to print. Like the other forms, it holds no row-level data.
        """
        return text.to_text(self._document(max_rows))

    def to_markdown(self, path: Destination = None, *, max_rows: int | None = _MAX_ROWS) -> str:
        """The report as Markdown, with GitHub's tables.

        Parameters
        ----------
        path : str or path, default=None
            A file to write it to as well, in UTF-8.
        max_rows : int or None, default=120
            As in `summary`.

        Returns
        -------
        report : str
            Names and notes are escaped, so that they stay text.
        """
        return _written(markdown.to_markdown(self._document(max_rows)), path)

    def to_html(self, path: Destination = None, *, max_rows: int | None = _MAX_ROWS) -> str:
        """The report as one self-contained page."""
        return _written(html.to_html(self._document(max_rows)), path)

    def to_json(self, path: Destination = None) -> str:
        """The report as strict JSON, with every row of every table, unrounded.

        Parameters
        ----------
        path : str or path, default=None
            A file to write it to as well, in UTF-8.

        Returns
        -------
        report : str
            It carries a ``format_version``. What is missing or not finite is ``null``.
        """
        check_is_fitted(self)
        return _written(json.to_json(gather(self)), path)

    def _html_repr(self) -> str:
        # scikit-learn's notebook hooks call this; a Pipeline's diagram does not.
        if not hasattr(self, "_study"):
            return str(estimator_html_repr(self))
        return html.to_html(self._document(_MAX_ROWS), is_page=False)

    def __getstate__(self) -> Any:
        if hasattr(self, "_study"):
            versions_of(self._study)
        return super().__getstate__()
