"""Lift and double lift charts: observed and predicted rates in bins, over exposure bars."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._notice import figure
from .._report.wording import short
from .._result.result import ComparisonResult
from .display import GUIDE, MARGIN, Display, Key, Panel, literal
from .options import PlotOptions

_OBSERVED = "#222222"
_TALLEST_BAR = 0.25  # of the panel's height
_MOST_TICKS = 12


@dataclass(eq=False, repr=False)
class LiftDisplay(Display):
    """A panel for each model or, with a `baseline`, for each challenger.

    The table has a row for each bin: its number x, the observed rate y with ci_low and ci_high,
    the model's mean prediction, in a double lift the baseline's too, and the bin's share of the
    exposure and its rows. A double lift draws rebased and baseline_rebased, which are those
    predictions scaled to the observed total, at the ratio of the two.
    """

    base: str
    interval: str
    baseline: str | None

    def _height(self, rows: pd.DataFrame) -> float:
        return super()._height(rows) + 0.6

    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        x, y, low, high = rows[["x", "y", "ci_low", "ci_high"]].to_numpy(float).T
        bars = self._draw_bars(ax, x, rows["share"].to_numpy())
        ax.vlines(x, low, high, color=_OBSERVED, alpha=0.45, lw=2.5)
        [dots] = ax.plot(x, y, "o", color=_OBSERVED, ms=5, zorder=3)
        key: Key = [(dots, "observed")]
        if (blind := np.isnan(low)).any():
            [rings] = ax.plot(x[blind], y[blind], "o", color=_OBSERVED, mfc="w", ms=5, zorder=3)
            key.append((rings, "no interval"))
        lines = {panel.name: "predicted"}
        if self.baseline is not None:
            lines = {self.baseline: "baseline_rebased", panel.name: "rebased"}
        for model, column in lines.items():
            [line] = ax.plot(x, rows[column].to_numpy(), **self._style(model), ms=4, lw=1.5)
            key.append((line, short(model)))
        # One scale for all panels, from zero.
        heights = self.table[["y", "ci_low", "ci_high", *lines.values()]]
        ax.update_datalim([(x[0], min(heights.min().min(), 0)), (x[0], heights.max().max())])
        ax.autoscale_view()
        self._label_bins(ax, panel, rows.iloc[:: -(-len(rows) // _MOST_TICKS)])
        note = f"pointwise {self.interval}s"
        if self.baseline is not None:
            note = f"predictions rebased to the observed total;\n{note}"
        ax.set_title(f"{literal(panel.title, 62)}\n({note})", fontsize="medium")
        ax.set_ylabel(literal(panel.quantity))
        return [*key, (bars, self.base)]

    def _draw_bars(self, ax: Any, x: Any, share: Any) -> Any:
        behind = ax.twinx()
        behind.set_zorder(ax.get_zorder() - 1)
        ax.patch.set_visible(False)
        behind.spines[["top", "left", "right"]].set_visible(False)
        behind.set_ylim(0, share.max() / _TALLEST_BAR)
        behind.set_yticks([0, share.max()], ["0%", f"{figure(100 * share.max(), 2)}%"])
        behind.tick_params(colors=GUIDE["color"], labelsize="small")
        behind.set_ylabel(f"Share of {self.base}", loc="bottom", fontsize="small")
        return behind.bar(x, share, 0.8, **MARGIN)

    def _label_bins(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> None:
        if self.baseline is None:
            ax.set_xticks(rows["x"])
            ax.set_xlabel(f"Bin of {self.base}, lowest prediction first")
            return
        ratios = [figure(ratio, 3) if ratio < np.inf else "∞" for ratio in rows["ratio"]]
        ax.set_xticks(rows["x"], ratios, fontsize="small")
        ratio = f"{short(panel.name)} / {short(self.baseline)}"
        ax.set_xlabel(literal(f"Bin of {self.base}, by the ratio {ratio}", 70))


def _rebased(table: pd.DataFrame) -> pd.DataFrame:
    """At one level, the models differ only in their relativities."""

    def scaled(column: str) -> pd.Series:
        totals = table[["y", column]].mul(table["share"], axis=0).groupby(table["panel"])
        observed, predicted = totals.transform("sum").to_numpy().T
        is_scalable = (observed > 0) & (predicted > 0)
        return table[column] * np.divide(
            observed, predicted, out=np.ones(len(table)), where=is_scalable
        )

    new, old = scaled("predicted"), scaled("baseline_predicted")
    return table.assign(rebased=new, baseline_rebased=old, ratio=(new / old).fillna(1.0))


def lifts(result: ComparisonResult, options: PlotOptions) -> LiftDisplay:
    key, curve = options.key, result.curve(options.key)
    owners = dict(zip(result.models, curve.owners, strict=True))
    baseline = owners[result.baseline] if key.kind == "double_lift" else None
    if baseline is None and options.quantity == "difference":
        raise key.refusal(
            "has each model's own bins, so there is no difference at a point. Use "
            "kind='double_lift'."
        )
    names = dict.fromkeys(owners[model] for model in options.models if owners[model] != baseline)
    if not names:
        raise key.refusal("draws challengers against the baseline. Name a challenger as model.")
    rows = [{"panel": name, "model": name, **row} for name in names for row in curve.lines[name]]
    if not rows:
        raise key.refusal("has only bins of a single row, which reports withhold.")
    table = pd.DataFrame(rows).astype(dict.fromkeys(["y", "ci_low", "ci_high"], float))
    table = table if baseline is None else _rebased(table)
    base = "weight" if result.outcome.is_weighted else "rows"
    quantity = "Mean outcome" if result.outcome.event is None else "Share of events"
    if any(row["exposure"] is not None for row in result.tables.support.overall):
        base = "weighted exposure" if result.outcome.is_weighted else "exposure"
        quantity = "Rate per unit of exposure"
    title = "Lift of {}" if baseline is None else "Double lift of {} against {}"
    panels = [
        Panel(name, title.format(short(name), short(baseline or "")) + key.place, quantity)
        for name in table["panel"].unique()
    ]
    interval = result.settings.interval_name()
    return LiftDisplay(table, panels, curve.owners, base, interval, baseline)
