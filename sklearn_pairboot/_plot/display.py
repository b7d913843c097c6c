"""What every display shares: panels, styles, and labels that stay text."""

import io
import textwrap
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._report.blocks import printable

# Okabe and Ito's palette, without the yellow. No meaning rests on colour alone.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GUIDE = {"color": "#444444", "linewidth": 0.9, "zorder": 1}
MARGIN = {"color": "#888888", "alpha": 0.2, "linewidth": 0, "zorder": 0}
_LINES = ("-", "--", "-.", ":")
_MARKERS = "osD^v"
WIDTH = 7.0
_LEGEND_INSIDE = 6
_LEGEND_COLUMNS = 4
_LEGEND_CHARACTERS = 80

Key = list[tuple[Any, str]]
"""A legend's artists, each with its label."""


class Panel(NamedTuple):
    """One pair of axes. The rows of the display's table with ``panel == name`` are drawn on it.

    `quantity` says what the values are. `reference` is zero for differences, or the target.
    """

    name: str
    title: str
    quantity: str
    reference: float | None = None
    margin: float | None = None

    @property
    def band(self) -> tuple[float, float]:
        """The margin on both sides of the reference; NaN without one."""
        centre, reach = self.reference or 0, np.nan if self.margin is None else self.margin
        return centre - reach, centre + reach


def literal(text: str, width: int = 200) -> str:
    """`text` wrapped, and such that matplotlib neither typesets it nor hides it from a legend."""
    text = textwrap.fill(printable(text), width, break_on_hyphens=False).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def upright(panel: Panel) -> str:
    """The panel's quantity, in lines short enough for a vertical axis."""
    what, _, interval = panel.quantity.rpartition(", ")
    return f"{literal(what, 34)}\n{interval}"


def from_matplotlib(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib. Install it with: pip install 'sklearn-pairboot[plot]'."
        ) from error


@dataclass(eq=False, repr=False)
class Display(ABC):
    """A plot and its numbers, as ``plot`` returns it.

    Attributes
    ----------
    table : DataFrame
        What is drawn; the column ``panel`` says where.
    ax_ : Axes
        The one that was passed, or else the first panel's.
    axes_ : list of Axes
        One for each panel.
    figure_ : Figure
    """

    table: pd.DataFrame
    panels: list[Panel]
    models: Sequence[str]

    @abstractmethod
    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        """Draw one panel."""

    def _height(self, rows: pd.DataFrame) -> float:
        """Of a panel, in inches."""
        return 3.3 + 0.22 * (rows["model"].nunique() // _LEGEND_COLUMNS)

    def _style(self, model: str) -> dict[str, Any]:
        # By position among all models, so that a model looks the same in every plot.
        i = self.models.index(model)
        looks = {"color": COLOURS, "linestyle": _LINES, "marker": _MARKERS}
        return {name: options[i % len(options)] for name, options in looks.items()}

    def _legend(self, ax: Any, panel: Panel, key: Key, corner: str | None = None) -> None:
        """Below the axes, unless it is short and there is a `corner` where it hides nothing."""
        place: dict[str, Any] = {"loc": corner}
        if corner is None or len(key) > _LEGEND_INSIDE:
            inches = 0.5 + 0.15 * ax.get_xlabel().count("\n")
            inches += 0.3 * any(label.get_rotation() for label in ax.get_xticklabels())
            shift = from_matplotlib("matplotlib.transforms").ScaledTranslation
            widest = 8 + max(len(label) for _, label in key)
            place = {
                "loc": "upper center",
                "bbox_to_anchor": (0.5, 0),
                "bbox_transform": ax.transAxes + shift(0, -inches, ax.figure.dpi_scale_trans),
                "borderaxespad": 0,
                "frameon": False,
                "ncols": min(_LEGEND_COLUMNS, max(_LEGEND_CHARACTERS // widest, 1)),
            }
        labels = [literal(label) for _, label in key]
        ax.legend([artist for artist, _ in key], labels, fontsize="small", **place)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes or list of Axes, default=None
            By default a new figure. Pass one for each panel, or a single one to be divided.

        Returns
        -------
        self : Display
            With `ax_`, `axes_` and `figure_`.
        """
        if ax is None:
            return self._on_figure(from_matplotlib("matplotlib.pyplot").figure)
        given = axes = list(np.ravel(ax))
        if len(given) == 1 < len(self.panels) and given[0].get_subplotspec() is not None:
            given[0].set_axis_off()
            grid = given[0].get_subplotspec().subgridspec(len(self.panels), 1, hspace=0.9)
            axes = [given[0].figure.add_subplot(cell) for cell in grid]
        if len(axes) != len(self.panels):
            raise ValueError(
                f"ax holds {len(axes)} Axes, but this plot has {len(self.panels)} panel(s). Pass "
                "one for each, or choose what to draw with metric."
            )
        self._on_axes(axes)
        self.ax_ = given[0]
        return self

    def _rows(self, panel: Panel) -> pd.DataFrame:
        return self.table[self.table["panel"] == panel.name]

    def _on_figure(self, new_figure: Any) -> Self:
        heights = [self._height(self._rows(panel)) for panel in self.panels]
        figure = new_figure(figsize=(WIDTH, sum(heights)), layout="constrained")
        self._on_axes(figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0])
        return self

    def _on_axes(self, axes: Sequence[Any]) -> None:
        for ax, panel in zip(axes, self.panels, strict=True):
            ax.set_title(literal(panel.title, 62), fontsize="medium")
            ax.spines[["top", "right"]].set_visible(False)
            ax.ticklabel_format(style="plain", useOffset=False)
            if key := self._draw(ax, panel, self._rows(panel)):
                self._legend(ax, panel, key)
        self.ax_, self.axes_, self.figure_ = axes[0], list(axes), axes[0].figure

    def to_svg(self) -> bytes:
        """The picture, made without pyplot, so that no window opens and no figure stays behind."""
        buffer = io.BytesIO()
        # The browser sets the text, so it needs no glyph from matplotlib's fonts.
        options = {"svg.fonttype": "none", "svg.hashsalt": "report", "axes.unicode_minus": False}
        with (
            from_matplotlib("matplotlib.style").context(["default", options]),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            self._on_figure(from_matplotlib("matplotlib.figure").Figure)
            self.figure_.savefig(buffer, format="svg", metadata={"Date": None})
        return buffer.getvalue()
