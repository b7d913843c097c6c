"""Plots of the draws themselves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._report.wording import short
from .._result.records import stored
from .._result.result import ComparisonResult
from .display import GUIDE, Display, Key, Panel, literal, upright
from .estimates import of_one_segment
from .intervals import draw_guides
from .options import PlotOptions

_BINS = 40
_MOST_BARS = 4


@dataclass(eq=False, repr=False)
class DistributionDisplay(Display):
    """Histograms of replicates. Its table has the estimates and intervals.

    Attributes
    ----------
    replicates : ndarray of shape (n_resamples, len(table))
        NaN where undefined.
    """

    replicates: Any

    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        columns = self.replicates[:, rows.index.to_numpy()]
        edges = _edges(columns[np.isfinite(columns)], min(_BINS, 1.5 * np.sqrt(len(columns))))
        counts = [np.histogram(column[np.isfinite(column)], edges)[0] for column in columns.T]
        tallest, key = max(int(np.max(counts)), 1), []
        for i, row in enumerate(rows.astype({"ci_low": float, "ci_high": float}).itertuples()):
            look = self._style(str(row.model))
            outline = ax.stairs(counts[i], edges, color=look["color"], ls=look["linestyle"], lw=1.3)
            n_run = rows["n_fits"].iloc[i] if "n_fits" in rows else len(columns)
            n_undefined = n_run - counts[i].sum()
            left_out = f" ({n_undefined:,} undefined)" * bool(n_undefined)
            key.append((outline, short(str(row.model)) + left_out))
            if len(rows) <= _MOST_BARS:
                ax.stairs(counts[i], edges, color=look["color"], fill=True, alpha=0.15)
            height = tallest * (1.08 + i * min(0.07, 0.6 / len(rows)))
            ax.plot([row.ci_low, row.ci_high], [height] * 2, color=look["color"])
            ax.plot([row.estimate], [height], look["marker"], color=look["color"], ms=5)
        key.append((ax.plot([], [], "o-", **GUIDE, ms=5)[0], "estimate and interval"))
        ax.set_xlabel(literal(panel.quantity, 75), fontsize="small")
        ax.set_ylabel("Resamples")
        ax.locator_params(axis="x", nbins=7)
        return key + draw_guides(panel, ax.axvline, ax.axvspan)


def _edges(values: Any, n_bins: float) -> Any:
    distinct = np.unique(values) if values.size else np.zeros(1)
    low, high = distinct[[0, -1]]
    if high - low <= 1e-12 * abs(high):
        return low + (abs(low) or 1) * np.array([-0.1, -0.005, 0.005, 0.1])
    # A metric such as accuracy moves in steps, which equal bins would cut into a comb.
    gaps = np.diff(distinct)
    step = gaps[gaps > 1e-9 * (high - low)].min()
    width = step * np.ceil((high - low) / step / n_bins)
    return np.arange(low - step / 2, high + width, width)


class StabilityDisplay(Display):
    """The ends of each interval from the first ``n_resamples`` draws."""

    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        key = []
        for model, own in rows.groupby("model", sort=False):
            look, size = self._style(str(model)), own["n_resamples"]
            for end in (own["ci_low"], own["ci_high"]):
                [line] = ax.plot(size, end, **look, ms=2.5, lw=1.2)
                reach = 2 * own["mc_error"]
                ax.fill_between(
                    size, end - reach, end + reach, color=look["color"], alpha=0.15, lw=0
                )
            key.append((line, short(str(model))))
        if (rows["mc_error"] > 0).any():
            shade = ax.fill_between([], [], [], color=GUIDE["color"], alpha=0.15, lw=0)
            key.append((shade, "±2 Monte Carlo errors"))
        ax.set_xlabel("Resamples")
        ax.set_ylabel(upright(panel), fontsize="small")
        return key + draw_guides(panel, ax.axhline, ax.axhspan)


def distribution(result: ComparisonResult, options: PlotOptions) -> DistributionDisplay:
    replicates, (rows, panels) = stored(result.replicates), of_one_segment(result, options)
    drawn = {}
    for quantity, table, side, values in (
        ("difference", result.tables.results, "challenger", replicates.differences),
        ("score", result.tables.scores, "model", replicates.scores),
    ):
        for row, column in zip(table, values.T, strict=True):
            drawn[quantity, row["segment"], row["metric"], row[side]] = column
    columns = [drawn[r["quantity"], r["segment"], r["metric"], r["model"]] for r in rows]
    return DistributionDisplay(pd.DataFrame(rows), panels, result.models, np.column_stack(columns))


def stability(result: ComparisonResult, options: PlotOptions) -> StabilityDisplay:
    lines, (rows, panels) = result.curve(options.key).lines, of_one_segment(result, options)
    readings = [
        {key: row[key] for key in ("panel", "segment", "metric", "model")} | dict(reading)
        for row in rows
        for reading in lines[row["model"]]
        if (reading["metric"], reading["quantity"]) == (row["metric"], row["quantity"])
    ]
    numbers = dict.fromkeys(["ci_low", "ci_high", "mc_error"], float)
    return StabilityDisplay(pd.DataFrame(readings).astype(numbers), panels, result.models)
