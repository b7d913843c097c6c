"""Decision curves: each model's net benefit beside acting on all or none, and the differences."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._report.wording import short
from .._result.decisions import tabulated_thresholds, treat_all
from .._result.result import ComparisonResult
from .curves import MOST_BANDS, band_note, differences_of, points_table
from .display import GUIDE, Display, Key, Panel, literal
from .options import PlotOptions

_LEVELS, _DIFFERENCES = "decision", "difference"
_ALL, _NONE = "treat all", "treat none"
_FEW_POINTS = 10
_LEAST_DEPTH, _MOST_DEPTH = 0.15, 1.0  # below zero, as shares of the event rate


@dataclass(eq=False, repr=False)
class DecisionDisplay(Display):
    """Its table has the threshold x, the net benefit or difference y, ci_low and ci_high.

    The rows of "treat all" and "treat none" are those where ``is_model`` is False.
    """

    intervals: dict[str, str]
    baseline: str
    event_rate: float

    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        key, of_models = [], rows[rows["is_model"]]
        size = 4.5 * (rows["x"].nunique() < _FEW_POINTS)
        for model, own in of_models.groupby("model", sort=False):
            look = self._style(str(model))
            x, y, low, high = (own[name].to_numpy() for name in ("x", "y", "ci_low", "ci_high"))
            if of_models["model"].nunique() <= MOST_BANDS:
                shade = ax.vlines if size else ax.fill_between
                shade(x, low, high, color=look["color"], alpha=0.6 if size else 0.18, lw=size / 4)
            key.append((ax.plot(x, y, **look, ms=size, lw=1.5)[0], short(str(model))))
        if panel.name == _LEVELS:
            everyone = rows[~rows["is_model"] & (rows["model"] == _ALL)]
            key.append(
                (ax.plot(everyone["x"], everyone["y"], **GUIDE, marker="." * bool(size))[0], _ALL)
            )
            self._frame(ax, of_models)
        zero = _NONE if panel.name == _LEVELS else short(self.baseline)
        key.append((ax.axhline(0, **GUIDE, ls=":"), zero))
        note = band_note(of_models, self.intervals[panel.name])
        ax.set_title(f"{literal(panel.title, 62)}\n({note})", fontsize="medium")
        ax.set_xlabel("Threshold: the risk from which to act")
        ax.set_ylabel(panel.quantity)
        return key

    def _frame(self, ax: Any, rows: pd.DataFrame) -> None:
        """Acting on all falls without limit, and would flatten the curves that matter."""
        if rate := self.event_rate:
            depth = np.clip(-1.1 * np.nan_to_num(rows["y"].min()) / rate, _LEAST_DEPTH, _MOST_DEPTH)
            ax.set_ylim(-depth * rate, 1.05 * np.fmax(rate, rows["ci_high"].max()))


def decisions(result: ComparisonResult, options: PlotOptions) -> DecisionDisplay:
    key, curve = options.key, result.curve(options.key)
    owners = dict(zip(result.models, curve.owners, strict=True))
    names = list(dict.fromkeys(owners[model] for model in options.models))
    baseline = owners[result.baseline]
    rate, tables, panels = curve.chance or 0.0, [], []
    if options.quantity != "difference":
        x = np.array(curve.lines[names[0]].columns["x"])
        defaults = {_ALL: treat_all(rate, x), _NONE: 0 * x}
        others = {name: {"x": x, "y": y} for name, y in defaults.items()}
        own = {name: curve.lines[name].columns for name in names}
        tables += [points_table(_LEVELS, own).assign(is_model=True)]
        tables += [points_table(_LEVELS, others).assign(is_model=False)]
        panels += [Panel(_LEVELS, "Decision curve" + key.place, "Net benefit")]
    if options.quantity == "difference" or (options.quantity is None and names != [baseline]):
        found = differences_of(curve, names, baseline)
        tables += [points_table(_DIFFERENCES, found).assign(is_model=True)]
        title = "Paired difference" + key.place
        panels += [Panel(_DIFFERENCES, title, "Net benefit, less the baseline's", 0.0)]
    is_joint = result.settings.simultaneous and bool(tabulated_thresholds(result, key))
    pointwise = f"pointwise {result.settings.interval_name()}"
    paired = result.settings.interval_name(of_difference=True) if is_joint else pointwise
    table, intervals = (
        pd.concat(tables, ignore_index=True),
        {_LEVELS: pointwise, _DIFFERENCES: paired},
    )
    return DecisionDisplay(table, panels, curve.owners, intervals, baseline, rate)
