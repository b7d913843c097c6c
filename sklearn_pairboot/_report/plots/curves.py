"""Curves with bands."""

from typing import Any

import numpy as np
import pandas as pd

from .display import GUIDE, Display, Key, Panel, literal, short

_MOST_BANDS = 4
_CORNERS = {"roc": "lower right", "lorenz": "upper left", "calibration": "upper left"}


class CurveDisplay(Display):
    """A curve for each model. Its table has the columns x, y, ci_low and ci_high.

    The panel's `reference` is the precision of random scores.
    """

    def __init__(
        self, table: pd.DataFrame, panel: Panel, models: list[str], x_label: str, interval: str
    ) -> None:
        super().__init__(table, [panel], models)
        self.x_label, self.interval = x_label, interval

    def _height(self, rows: pd.DataFrame) -> float:
        return super()._height(rows) + 1.5

    def _corner(self, panel: Panel) -> str:
        return _CORNERS.get(panel.name, "best")

    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        is_binned, key = panel.name == "calibration", []
        has_bands = rows["model"].nunique() <= _MOST_BANDS
        for model, own in rows.groupby("model", sort=False):
            look = self._style(str(model))
            x, y, low, high = own[["x", "y", "ci_low", "ci_high"]].to_numpy().T
            if has_bands and is_binned:
                ax.vlines(x, low, high, color=look["color"], alpha=0.6, lw=1.2)
            elif has_bands:
                ax.fill_between(x, low, high, color=look["color"], alpha=0.18, lw=0)
            if panel.name == "roc":
                x, y = np.append(0, x), np.append(0, y)
            [line] = ax.plot(x, y, **look, ms=4.5 * is_binned, lw=1 if is_binned else 1.5)
            if is_binned:
                blind = np.isnan(low)
                ax.plot(x[blind], y[blind], look["marker"], color=look["color"], mfc="w", ms=4.5)
            key.append((line, short(str(model))))
        if is_binned and rows["ci_low"].isna().any():
            key.append((ax.plot([], [], "o", color=GUIDE["color"], mfc="w")[0], "no interval"))
        if panel.reference is not None:
            guide = ax.axhline(panel.reference, **GUIDE, ls=":")
        else:
            span = [rows["x"].min(), rows["x"].max()]
            [guide] = ax.plot(span, span, **GUIDE, ls=":")
        note = f"pointwise {self.interval}s"
        if not has_bands:
            note = f"intervals are drawn for up to {_MOST_BANDS} models"
        elif rows["ci_low"].isna().all():
            note = "too few defined resamples for intervals"
        ax.set_title(f"{literal(panel.title, 62)}\n({note})", fontsize="medium")
        ax.set_xlabel(literal(self.x_label))
        ax.set_ylabel(literal(panel.quantity))
        return [*key, (guide, "perfect calibration" if is_binned else "chance")]
