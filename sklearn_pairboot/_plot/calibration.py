"""Calibration: bins with their intervals, and a smooth curve, over a histogram of predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._counts import Array
from .._notice import figure
from .._report.wording import short
from .._result.result import ComparisonResult
from .curves import MOST_BANDS, axis_labels, band_note, points_table
from .display import GUIDE, Display, Key, Panel, from_matplotlib, literal
from .options import PlotOptions

_STRIP = 0.16  # of the height, for the histogram
_PADDING = 0.04
_CROWDED = (
    0.15  # of a linear axis: if half the predictions lie within it, they are hard to tell apart
)
_DEPTH = 4  # how many times beyond the bins a log axis may reach
_TICK_CHARACTERS = 60
_LOST = "bin not followed to the horizon"


@dataclass(eq=False, repr=False)
class CalibrationDisplay(Display):
    """Its table has each bin's mean prediction x and outcome y, with ci_low, ci_high and rows.

    Attributes
    ----------
    smooth : DataFrame
        The points x and y of each model's lowess curve.
    histogram : DataFrame
        Each model's ``share`` of the weight between the predictions ``left`` and ``right``.
    scale : {"linear", "log"}
    """

    smooth: pd.DataFrame
    histogram: pd.DataFrame
    scale: str
    x_label: str
    interval: str

    def _height(self, rows: pd.DataFrame) -> float:
        return super()._height(rows) + 2

    def _padded(self, values: Array, below: float = 0.0) -> tuple[float, float, float]:
        """The limits of an axis for `values`, with the top of a strip `below` them in between."""
        is_log = self.scale == "log"
        ends = np.quantile(
            np.log(values[values > 0]) if is_log else values[~np.isnan(values)], [0, 1]
        )
        span = np.ptp(ends) or (1 if is_log else abs(ends[0]) or 1)
        found = ends[[0, 0, 1]] + span * np.array(
            [-_PADDING - below / (1 - below), -_PADDING, _PADDING]
        )
        bottom, floor, top = np.exp(found) if is_log else found
        return bottom, floor, top

    def _frame(self, ax: Any, rows: pd.DataFrame) -> tuple[float, float]:
        """Set the axes. Returns the least x and y that can be drawn."""
        x = np.append(rows["x"], self.smooth["x"])
        y = np.concatenate([x, rows["y"], self.smooth["y"]])
        # One wide interval would flatten the rest, so the ends get only so much room.
        ends = rows[["ci_low", "ci_high"]].to_numpy().ravel()
        if self.scale == "log":
            # Predictions may run down over many powers of ten, where nothing can be observed.
            lowest_x, lowest_y = (rows[name][rows[name] > 0].min() for name in "xy")
            lowest_x = np.fmin(lowest_x, x.max())
            x = np.append(x[x > 0].clip(lowest_x / _DEPTH), [lowest_x / _DEPTH] * int(x.min() == 0))
            least = np.fmin(np.fmax(lowest_x, lowest_y / _DEPTH**2), lowest_y)
            has_zero = (rows["y"] == 0).any()
            y = np.concatenate([y[y >= least], [least / _DEPTH] * int(has_zero)])
            y = np.append(y, np.clip(ends[ends > 0], least / _DEPTH, y.max() * _DEPTH))
            ax.set(xscale="log", yscale="log")
        else:
            reach = np.nanmax(y) - np.nanmin(y) or np.inf
            y = np.append(y, np.clip(ends, np.nanmin(y) - reach, np.nanmax(y) + reach))
        _, left, right = self._padded(x)
        bottom, floor, top = self._padded(y, _STRIP * bool(len(self.histogram)))
        if self.scale == "log":
            _mark(ax.xaxis, left, right)
            _mark(ax.yaxis, floor, top)
        else:
            ticks = ax.yaxis.get_major_locator().tick_values(bottom, top)
            ticker = from_matplotlib("matplotlib.ticker")
            ax.yaxis.set_major_locator(ticker.FixedLocator(ticks[ticks >= floor]))
        ax.set(xlim=(left, right), ylim=(bottom, top))
        return left, floor

    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        key, (left, floor), grey = [], self._frame(ax, rows), GUIDE["color"]
        is_few = rows["model"].nunique() <= MOST_BANDS
        for model, own in rows.groupby("model", sort=False):
            look = self._style(str(model))
            colour, marker = look["color"], look["marker"]
            x, y, low, high = (own[name].to_numpy() for name in ("x", "y", "ci_low", "ci_high"))
            is_lost = np.isnan(y)
            is_off = ((x < left) | (y < floor)) & ~is_lost
            x, y, is_blind = np.maximum(x, left), np.fmax(y, floor), np.isnan(low) & ~is_off
            if is_few:
                ax.vlines(x, np.maximum(low, floor), high, color=colour, alpha=0.5, lw=1)
                self._bars(ax, str(model), colour, left)
            shapes = [
                (~is_off & ~is_blind, marker, colour),
                (is_blind & ~is_lost, marker, "w"),
                (is_lost, "$?$", colour),
                (is_off, "X", "w"),
            ]
            for at, shape, face in (each for each in shapes if each[0].any()):
                ax.plot(
                    x[at],
                    y[at],
                    ls="",
                    marker=shape,
                    color=colour,
                    mfc=face,
                    ms=4.5 + 2 * (shape != marker),
                    clip_on=False,
                )
            curve = self.smooth[self.smooth["model"] == model]
            heights = np.where(curve["y"] >= floor, curve["y"], np.nan)
            heights[curve["x"] < left] = np.nan
            [line] = ax.plot(curve["x"].to_numpy(), heights, **look, ms=4.5, markevery=[], lw=1.6)
            key.append((line, short(str(model))))
        has_point = rows["y"].notna()
        is_zero = ((rows["x"] < left) | (rows["y"] < floor)) & has_point
        if not has_point.all():
            key.append((ax.plot([], [], ls="", marker="$?$", color=grey)[0], _LOST))
        if (rows["ci_low"].isna() & has_point & ~is_zero).any():
            key.append((ax.plot([], [], "o", color=grey, mfc="w")[0], "no interval"))
        if is_zero.any():
            key.append((ax.plot([], [], "X", color=grey, mfc="w")[0], "zero, drawn at the edge"))
        span = [max(left, floor), ax.get_xlim()[1]]
        key.append((ax.plot(span, span, **GUIDE, ls=":")[0], "perfect calibration"))
        parts = ["lowess"] * bool(len(self.smooth)) + [f"bins: {band_note(rows, self.interval)}"]
        ax.set_title(f"{literal(panel.title, 62)}\n({'; '.join(parts)})", fontsize="medium")
        suffix = ", log scale" * (self.scale == "log")
        below = ", with its histogram" * bool(is_few and len(self.histogram))
        ax.set_xlabel(self.x_label + below + suffix)
        ax.set_ylabel(panel.quantity + suffix)
        return key

    def _bars(self, ax: Any, model: str, colour: str, left: float) -> None:
        bars = self.histogram[self.histogram["model"] == model]
        if len(bars):
            edges = np.maximum(bars[["left", "right"]].to_numpy().ravel(), left)
            heights = (0.85 * _STRIP * bars["share"] / bars["share"].max()).repeat(2)
            look = {"facecolor": (colour, 0.2), "edgecolor": (colour, 0.7), "lw": 0.6}
            ax.fill_between(edges, heights.to_numpy(), transform=ax.get_xaxis_transform(), **look)


def _mark(axis: Any, low: float, high: float) -> None:
    """Plain numbers at round places of a log axis, which are also quicker to set than powers."""
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
    for steps in ([1], [1, 3], [1, 2, 5], np.arange(1, 10), np.arange(1, 10, 0.1)):
        ticks = [tick for tick in np.outer(decades, steps).ravel() if low <= tick <= high]
        if len(ticks) >= 4:
            break
    ticker = from_matplotlib("matplotlib.ticker")
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_locator(
        ticker.FixedLocator(
            ticks[:: sum(len(figure(tick)) + 3 for tick in ticks) // _TICK_CHARACTERS + 1]
        )
    )
    axis.set_major_formatter(lambda tick, _: figure(tick))


def _scale(bins: pd.DataFrame, smooth: pd.DataFrame, options: PlotOptions) -> str:
    x = np.append(bins["x"], smooth["x"])
    can_be_log = x.min() >= 0 and x.max() > 0 and bins["y"].min() >= 0
    if options.scale == "log" and not can_be_log:
        raise options.key.refusal(
            "cannot have log axes where predictions or outcomes are negative, or all predictions "
            "are zero. Use scale='linear'."
        )
    if options.scale != "auto":
        return options.scale
    # Half the weight lies below the smooth curve's middle point, whatever the bins' strategy.
    middle = (smooth if len(smooth) else bins).groupby("model")["x"].median().min()
    return "log" if can_be_log and 0 < middle - x.min() < _CROWDED * np.ptp(x) else "linear"


def calibration(result: ComparisonResult, options: PlotOptions) -> CalibrationDisplay:
    key, curve = options.key, result.curve(options.key)
    if options.quantity == "difference":
        raise key.refusal(
            "has each model's own bins, so there is no difference at a point. Use "
            "quantity='score', or compare 'ici', 'brier_score' or 'observed_expected'."
        )
    owners = dict(zip(result.models, curve.owners, strict=True))
    names = list(dict.fromkeys(owners[model] for model in options.models))
    bins = points_table(key.kind, {name: curve.lines[name].columns for name in names})
    if bins.empty:
        raise key.refusal("has only bins of a single row, which reports withhold.")

    def joined(tables: Any, columns: list[str]) -> pd.DataFrame:
        rows = [{"model": name, **row} for name in names for row in tables.get(name, ())]
        return pd.DataFrame(rows, columns=["model", *columns])

    smooth = joined(curve.smooth, ["x", "y"]).astype({"x": float, "y": float})
    scale = _scale(bins, smooth, options)
    bars = joined(curve.histograms, ["scale", "left", "right", "share"])
    bars = bars[bars.pop("scale") == scale].reset_index(drop=True)
    title, x_label, y_label = axis_labels(result, key.kind)
    panels = [Panel(key.kind, title + key.place, y_label)]
    interval = f"pointwise {result.settings.interval_name()}"
    return CalibrationDisplay(bins, panels, curve.owners, smooth, bars, scale, x_label, interval)
