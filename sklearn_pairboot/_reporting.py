"""The comparison's reports and plots."""

from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from ._gathering import gather
from ._plotting.kinds import display_of, pictures
from ._plotting.request import Request, check_max_rows
from ._report import html, json, markdown, text
from ._report.blocks import Document
from ._report.document import compose
from ._report.plots.display import Display
from ._studies.base import Findings, Settings, Study

Destination = str | PathLike[str] | None

_MAX_ROWS = 120


def _written(report: str, path: Destination) -> str:
    if path is not None:
        Path(path).write_text(report, encoding="utf-8", newline="\n")
    return report


class Reporting:
    """Methods of a fitted comparison that present its results."""

    _study: Study
    _settings: Settings
    _findings: Findings

    def _document(self, max_rows: int | None) -> Document:
        check_is_fitted(self)
        check_max_rows(max_rows)
        return compose(gather(self), max_rows)

    def _request(self, kind: str, **options: Any) -> Request:
        check_is_fitted(self)
        return Request(self._study, self._settings, self._findings, gather(self), kind, **options)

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

    def to_html(
        self, path: Destination = None, *, max_rows: int | None = _MAX_ROWS, plots: Any = "auto"
    ) -> str:
        """The report as one self-contained page, fit to print.

        Parameters
        ----------
        path : str or path, default=None
            A file to write it to as well, in UTF-8.
        max_rows : int or None, default=120
            As in `summary`.
        plots : "auto", False, str or list of str, default="auto"
            Kinds of `plot` to embed. "auto" takes those that suit the metrics, if matplotlib is
            installed. Curves go through the resamples again, so False is quicker on a large cohort.

        Returns
        -------
        report : str
            It loads nothing and runs no script.
        """
        check_max_rows(max_rows)
        request = self._request("intervals")
        page = html.to_html(compose(request.content, max_rows), pictures(request, plots))
        return _written(page, path)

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

    def plot(
        self,
        kind: str = "intervals",
        *,
        metric: Any = None,
        segment: Any = None,
        model: Any = None,
        quantity: str | None = None,
        max_rows: int | None = 60,
        n_bins: int = 10,
        strategy: str = "quantile",
        ax: Any = None,
    ) -> Display:
        """Draw the result. This needs matplotlib.

        Parameters
        ----------
        kind : str, default="intervals"
            With a panel per metric: "intervals" (a forest plot), "distribution" (the replicates),
            "stability" (interval ends against the number of resamples), "windows" and "horizons".
            For frozen models, with pointwise bands from the same draws: "roc",
            "precision_recall", "calibration" and "lorenz".
        metric : str or list of str, default=None
            By default all. A label without its horizon, such as "auc[1]", takes every horizon.
            The kinds with bands do not depend on it.
        segment : str or list of str, default=None
            Labels as in `results_`. By default "intervals" and "windows" draw all, and the other
            kinds the whole cohort.
        model : str or list of str, default=None
            By default all.
        quantity : {"difference", "score"}, default=None
            By default differences from the baseline, but own scores for one model or a
            calibration measure.
        max_rows : int or None, default=60
            The most lines in a panel of "intervals". Overall and adverse ones are kept first.
        n_bins : int, default=10
            For "calibration".
        strategy : {"quantile", "uniform"}, default="quantile"
            Whether those bins have equal weight or equal width.
        ax : Axes or list of Axes, default=None
            By default a new figure. Pass one for each panel, or a single one to be divided.

        Returns
        -------
        display : Display
            It has the numbers in ``table``, with ``ax_``, ``axes_`` and ``figure_``;
            ``display.plot(ax)`` draws them again.
        """
        request = self._request(
            kind,
            metric=metric,
            segment=segment,
            model=model,
            quantity=quantity,
            max_rows=max_rows,
            n_bins=n_bins,
            strategy=strategy,
        )
        return display_of(request).plot(ax)

    def _html_repr(self) -> str:
        # scikit-learn's notebook hooks call this; a Pipeline's diagram does not.
        if not hasattr(self, "_study"):
            return str(estimator_html_repr(self))
        return html.to_html(self._document(_MAX_ROWS), is_page=False)
