"""What a result and a fitted comparison both offer: tables, reports, plots and the gate."""

# Reports and plots read a result, so they are imported where they are used.
# ruff: noqa: PLC0415

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._counts import Array
from .._notice import Notice
from .backtest import backtest_frame, stored_backtest, tolerance
from .contrasts import (
    contrast_frame,
    find_reference,
    read_references,
    stored_contrast,
)
from .curves import CURVE_KINDS, DECISION, STABILITY, CurveKey
from .disclosure import without_lone_bins
from .files import Destination, written
from .gate import Check, check
from .json_out import check_writable, design_dict, diagnostics_table, to_json
from .records import Replicates, stored
from .table import ResultTable

if TYPE_CHECKING:
    from .._plot.display import Display
    from .result import ComparisonResult

_MAX_ROWS = 120


def _frame_of(name: str) -> Any:
    return property(lambda self: self._table(name).frame())


class ResultMethods:
    """Each table is a new copy, so nothing that is done to it changes anything else."""

    def _as_result(self) -> "ComparisonResult":
        raise NotImplementedError

    def _with_curves(
        self,
        keys: Sequence[CurveKey],
        *,
        is_optional: bool,
        models: Sequence[str] | None = None,
        is_paired: bool = True,
    ) -> "ComparisonResult":
        """The result with these curves, as far as there are rows or draws to trace them from."""
        return self._as_result()

    def _contrast(self, reference: str) -> ResultTable:
        return stored_contrast(self._as_result(), reference)

    def _backtest(self) -> ResultTable:
        return stored_backtest(self._as_result())

    def _reported(self, *, is_full: bool = True, references: Any = None) -> "ComparisonResult":
        """The result with the contrasts and backtest of a report, or of its first page."""
        result = self._as_result()
        for label in read_references(result, references):
            stored_contrast(result, label)  # a result can only keep what it holds
        return result

    # A comparison overrides these three: the owner of the data sees more than a report's reader.

    def _table(self, name: str) -> ResultTable:
        return self._as_result().tables._asdict()[name]

    def _notices(self) -> Sequence[Notice]:
        return self._as_result().notices

    def _replicates(self) -> Replicates:
        return stored(self._as_result().replicates)

    results_ = _frame_of("results")
    scores_ = _frame_of("scores")
    percentages_ = _frame_of("percentages")
    calibration_ = _frame_of("calibration")
    support_ = _frame_of("support")
    metric_support_ = _frame_of("metric_support")
    undefined_ = _frame_of("undefined")
    widenings_ = _frame_of("widenings")

    @property
    def variance_(self) -> pd.DataFrame:
        if not (variance := self._table("variance")):
            raise AttributeError("variance_ needs refit=True with one split: cv=[(train, test)].")
        return variance.frame()

    @property
    def diagnostics_(self) -> pd.DataFrame:
        return diagnostics_table(self._notices()).frame()

    @property
    def differences_(self) -> Array:
        return self._replicates().differences.copy()

    @property
    def replicates_(self) -> Array:
        return self._replicates().scores.copy()

    @property
    def design_(self) -> dict[str, Any]:
        return design_dict(self._as_result())

    def check(
        self, claim: str = "non_inferior", *, metric: Any = None, segments: bool = False
    ) -> Check:
        """Is the claim shown for every challenger? For ``assert comparison.check()``.

        It fails closed: where there is no verdict, or nothing to which the claim applies, it is
        false. A challenger whose predictions are the baseline's on every row, or on every row of a
        segment, is unchanged there, and meets any margin for "non_inferior" and "equivalent".

        Parameters
        ----------
        claim : {"non_inferior", "equivalent", "beats_margin", "better"}, default="non_inferior"
            "better" applies to each metric that names a winner, and the others to each that has a
            margin. For a calibration measure, "non_inferior" and "equivalent" ask that the
            challenger's interval lie within the margin of the target.
        metric : str or list of str, default=None
            By default all to which the claim applies. It must apply to each one that is named.
        segments : bool, default=False
            Whether the claim must be shown in every segment as well.

        Returns
        -------
        outcome : Check
            True or false; its repr gives the reasons.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn_pairboot import PairedBootstrapComparison
        >>> old = np.linspace(1, 2, 200)
        >>> losses = {"old": old, "new": old + np.resize([0.1, -0.1], 200)}
        >>> options = {"scoring": "mean_loss", "margin": "2%", "method": "t", "random_state": 0}
        >>> PairedBootstrapComparison(**options).fit(losses).check()
        Check of 'non_inferior' passed
        - passed: 'new' on mean_loss: the improvement is -0.01398 to +0.01398, and must lie above -0.03
        """  # noqa: E501
        return check(self._as_result(), claim, metric, segments)

    def contrast(self, column: Any, reference: Any) -> pd.DataFrame:
        """Each segment of a ``by`` column less the `reference` one, from the same draws.

        The models are held fixed. Between stretches of time, shocks that pass within a few
        periods count as noise, and slower change is what is measured.

        Parameters
        ----------
        column : str
            The column's name, as it stands in the segments' labels: "window" for `Windows`.
        reference : label
            A value of that column, or a segment's label. For windows, also a date in one.

        Returns
        -------
        contrasts : DataFrame
            For each other ``segment`` and ``metric``, a row per ``model``, then one per challenger,
            such as "new - old", for the change in its difference from the baseline. ``p_adjusted``
            allows for all the rows. Where either segment can carry no verdict there is no p-value,
            and the interval is not to be relied on.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn_pairboot import PairedBootstrapComparison
        >>> year = np.repeat([2023, 2024], 100)
        >>> losses = {"old": np.tile([1.0, 2.0], 100) + 0.5 * (year == 2024)}
        >>> comparison = PairedBootstrapComparison(scoring="mean_loss", random_state=0)
        >>> found = comparison.fit(losses, by={"year": year}).contrast("year", 2023)
        >>> found.difference.item(), found.p_value.item() < 0.001
        (0.5, True)
        """
        return contrast_frame(self._contrast(find_reference(self._as_result(), column, reference)))

    def backtest(self, margin: Any = None) -> pd.DataFrame:
        """What was observed against what each model expected, overall and in each segment.

        Parameters
        ----------
        margin : float or str, default=None
            The tolerance around a ratio of 1, such as 0.2 or "20%". By default the comparison's
            margin for "observed_expected", if it has one.

        Returns
        -------
        backtest : DataFrame
            Per ``segment`` and ``model``: ``rows``, ``observed``, ``expected``, their rates, and
            their ``ratio`` with its pointwise interval and ``status``. ``interval`` says which
            kind that is. With a margin, ``within_margin`` says whether it lies within that. A
            binary outcome has ``p_jeffreys``, which is small where risk is underpredicted, and NaN
            unless the rows are independent and unweighted.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn_pairboot import PairedBootstrapComparison
        >>> risks, y = {"pd": np.full(1000, 0.02)}, np.arange(1000) < 30
        >>> comparison = PairedBootstrapComparison(scoring="brier_score", random_state=0)
        >>> comparison.fit(risks, y).backtest()[["observed", "expected", "p_jeffreys"]].round(3)
           observed  expected  p_jeffreys
        0      30.0      20.0       0.016
        """
        ratio = tolerance(self._as_result(), margin)
        return backtest_frame(self._backtest(), ratio)

    def summary(self, *, full: bool = False, max_rows: int | None = _MAX_ROWS) -> str:
        """The report as plain text: by default its first page, which fits a screen.

        Parameters
        ----------
        full : bool, default=False
            Whether to add the scores, segments, diagnostics, method and limits.
        max_rows : int or None, default=120
            A longer table keeps the rows that matter most, and says so. None shows every row and
            every diagnostic, and so the full report.

        Returns
        -------
        report : str
            Ready to print. Like the other forms, it holds no row-level data.
        """
        from .._report import document, text

        if full or max_rows is None:
            return text.to_text(document.compose(self._reported(), max_rows))
        return document.screen(self._reported(is_full=False), max_rows)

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
        from .._report import document, markdown

        return written(markdown.to_markdown(document.compose(self._reported(), max_rows)), path)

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
        from .._plot import kinds
        from .._report import document, html

        if plots == "auto" and not kinds.can_draw():
            plots = False
        pictures = kinds.pictures(self._illustrated(plots), plots)
        return written(html.to_html(document.compose(self._reported(), max_rows, *pictures)), path)

    def to_json(
        self,
        path: Destination = None,
        *,
        replicates: bool | None = None,
        plots: Any = "auto",
        references: Any = None,
    ) -> str:
        """The result as strict JSON, complete and unrounded. `read_json` opens it again.

        Parameters
        ----------
        path : str or path, default=None
            A file to write it to as well, in UTF-8.
        replicates : bool, default=None
            Whether to store the replicates, and with them the plots "distribution" and
            "stability". By default, only if they were read from a report or `plots` names
            "distribution".
        plots : "auto", False, str or list of str, default="auto"
            As in `to_html`: the curves that these plots need are stored. They go through the
            resamples again, so False is quicker on a large cohort.
        references : dict, default=None
            ``{column: reference}``, as `contrast` takes them, to store those too. Windows, and by
            default columns of up to four levels, are stored against the first with a verdict.

        Returns
        -------
        report : str
            It carries a ``format_version``. What is missing or not finite is ``null``.
        """
        from .._plot.kinds import report_kinds
        from .._report.document import sentences

        if replicates not in (None, True, False):
            raise TypeError(f"replicates must be True, False or None, got {replicates!r}.")
        kinds = report_kinds(self._as_result(), plots)
        if "distribution" in kinds:
            if replicates is not None and not replicates:
                raise ValueError(
                    "plots names 'distribution', which draws the replicates, but replicates=False. "
                    "Leave out one of the two."
                )
            replicates = True
        if replicates:
            check_writable(stored(self._as_result().replicates))
        result = self._illustrated(plots, with_stability=bool(replicates))
        result = replace(result, tables=self._reported(references=references).tables)
        if not replicates and (replicates is not None or result.archive is None):
            is_named = STABILITY in kinds
            curves = [curve for curve in result.curves if curve.key.kind != STABILITY or is_named]
            result = replace(result, replicates=None, curves=curves)
        return written(to_json(result, sentences(result)), path)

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
        scale: str = "auto",
        ax: Any = None,
    ) -> "Display":
        """Draw the result. This needs matplotlib.

        Parameters
        ----------
        kind : str, default="intervals"
            With a panel per metric: "intervals" (a forest plot), "distribution" (the replicates),
            "stability" (interval ends against the number of resamples), "windows" and "horizons".
            "decision" draws net benefit and its paired difference; with `refit`, it needs
            `net_benefit` in ``scoring``.
            For frozen models, with pointwise bands from the same draws: "roc",
            "precision_recall", "calibration", "lorenz", "lift" and "double_lift".
        metric : str or list of str, default=None
            By default all. A label without its horizon, such as "auc[1]", takes every horizon.
            The kinds with bands depend on it only for a censored outcome, whose "roc" and
            "calibration" have a panel for each target and horizon.
        segment : str or list of str, default=None
            Labels as in `results_`. By default "intervals" and "windows" draw all, and the other
            kinds the whole cohort.
        model : str or list of str, default=None
            By default all.
        quantity : {"difference", "score"}, default=None
            By default differences from the baseline, but own scores for one model or a
            calibration measure. Curves show each model's own, unless "difference" asks for the
            paired band.
        max_rows : int or None, default=60
            The most lines in a panel of "intervals". Overall and adverse ones are kept first.
        n_bins : int, default=10
            For "calibration", "lift" and "double_lift".
        strategy : {"quantile", "uniform"}, default="quantile"
            Whether the bins of "calibration" have equal weight or equal width.
        scale : {"auto", "linear", "log"}, default="auto"
            The axes of "calibration". "auto" takes log axes where linear ones would crowd half the
            predictions into 15% of their length, as with rare events and skewed amounts.
        ax : Axes or list of Axes, default=None
            By default a new figure. Pass one for each panel, or a single one to be divided.

        Returns
        -------
        display : Display
            It has the numbers in ``table``, with ``ax_``, ``axes_`` and ``figure_``;
            ``display.plot(ax)`` draws them again.
        """
        from .._plot.kinds import display_of
        from .._plot.options import PlotOptions

        result = self._as_result()
        options = PlotOptions(
            result, kind, metric, segment, model, quantity, max_rows, n_bins, strategy, scale
        )
        if kind in (*CURVE_KINDS, STABILITY):
            is_paired = quantity == "difference" or (kind == DECISION and quantity is None)
            models = options.models + [result.baseline] * is_paired
            result = self._with_curves(
                options.keys, is_optional=False, models=models, is_paired=is_paired
            )
        return display_of(result, options).plot(ax)

    def _illustrated(self, plots: Any, *, with_stability: bool = False) -> "ComparisonResult":
        """The result with the curves that a report's `plots` need."""
        from .._plot.kinds import is_automatic, report_kinds

        kinds = report_kinds(result := self._as_result(), plots)
        keys = [CurveKey(kind) for kind in kinds if kind in (*CURVE_KINDS, STABILITY)]
        every, is_brief = list(result.metrics), is_automatic(plots)
        keys = [own for key in keys for own in result.curve_keys(key, every, is_brief=is_brief)]
        result = self._with_curves(keys, is_optional=is_automatic(plots))
        curves = result.curves if is_automatic(plots) else list(map(result.curve, keys))
        by_key = {curve.key: without_lone_bins(curve) for curve in curves}
        if with_stability:
            traced = self._with_curves([CurveKey(STABILITY)], is_optional=True).curves
            by_key |= {curve.key: curve for curve in traced if curve.key.kind == STABILITY}
        return replace(result, curves=list(by_key.values()))

    def _as_fragment(self) -> str:
        """The report for a notebook."""
        from .._report import document, html

        return html.to_html(document.compose(self._reported(), _MAX_ROWS), is_page=False)
