"""Curves with bands."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._report.wording import short
from .._result.curves import Curve
from .._result.result import ComparisonResult
from .display import GUIDE, Display, Key, Panel, literal
from .options import PlotOptions

MOST_BANDS = 4
_POINT = ["x", "y", "ci_low", "ci_high"]
_CORNERS = {"roc": "lower right", "lorenz": "upper left"}


@dataclass(eq=False, repr=False)
class CurveDisplay(Display):
    """A curve for each model. Its table has the columns x, y, ci_low and ci_high.

    The panel's `reference` is the precision of random scores or, for differences, zero.
    """

    x_label: str
    interval: str
    baseline: str | None

    def _height(self, rows: pd.DataFrame) -> float:
        return super()._height(rows) + 1.5

    def _legend(self, ax: Any, panel: Panel, key: Key, corner: str | None = "best") -> None:
        corners = _CORNERS if self.baseline is None else {}
        super()._legend(ax, panel, key, corners.get(panel.name, corner))

    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        key = []
        for model, own in rows.groupby("model", sort=False):
            look = self._style(str(model))
            x, y, low, high = own[_POINT].to_numpy().T
            if rows["model"].nunique() <= MOST_BANDS:
                ax.fill_between(x, low, high, color=look["color"], alpha=0.18, lw=0)
            if panel.name == "roc":
                x, y = np.append(0, x), np.append(0, y)
            [line] = ax.plot(x, y, **look, ms=0, lw=1.5)
            key.append((line, short(str(model))))
        if panel.reference is not None:
            guide = ax.axhline(panel.reference, **GUIDE, ls=":")
        else:
            span = [rows["x"].min(), rows["x"].max()]
            [guide] = ax.plot(span, span, **GUIDE, ls=":")
        note = band_note(rows, f"pointwise {self.interval}")
        ax.set_title(f"{literal(panel.title, 62)}\n({note})", fontsize="medium")
        ax.set_xlabel(literal(self.x_label))
        ax.set_ylabel(literal(panel.quantity))
        return [*key, (guide, "chance" if self.baseline is None else short(self.baseline))]


def band_note(rows: pd.DataFrame, interval: str) -> str:
    """What a title says of the bands of these points."""
    if rows["model"].nunique() > MOST_BANDS:
        return f"intervals are drawn for up to {MOST_BANDS} models"
    if rows["ci_low"].isna().all():
        return "the resamples give no intervals"
    return f"{interval}s"


def points_table(panel: str, lines: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    """A row for each point, from each model's columns."""
    frames = []
    for name, columns in lines.items():
        numbers = {key: np.array(columns.get(key, np.nan), dtype=float) for key in _POINT}
        frames.append(pd.DataFrame({"panel": panel, "model": name, **columns, **numbers}))
    return pd.concat([own for own in frames if len(own)] or frames[:1], ignore_index=True)


def axis_labels(result: ComparisonResult, kind: str) -> tuple[str, str, str]:
    """The title and the two axes."""
    is_binary, is_weighted = result.outcome.kind == "binary", result.outcome.is_weighted
    base = "weight" if is_weighted else "rows"
    observed, predicted = "Mean outcome", "Mean prediction"
    if any(row["exposure"] is not None for row in result.tables.support.overall):
        base = "weighted exposure" if is_weighted else "exposure"
        observed, predicted = "Observed rate", "Mean predicted rate"
    if is_binary:
        observed, predicted = "Observed share of events", "Mean predicted probability"
    if result.outcome.kind == "censored":
        observed, predicted = "Observed risk", "Mean predicted risk"
    total = "events" if is_binary else "the outcome's total"
    ordered = f"Share of {base}, lowest prediction first"
    return {
        "roc": ("ROC curve", "False positive rate", "True positive rate"),
        "precision_recall": ("Precision against recall", "Recall", "Precision"),
        "calibration": ("Calibration", predicted, observed),
        "lorenz": ("Lorenz curve", ordered, f"Share of {total}"),
    }[kind]


def differences_of(curve: Curve, names: list[str], baseline: str) -> dict[str, dict[str, Any]]:
    """The columns of each challenger's line less the baseline's, with their paired band."""
    challengers = [name for name in names if name != baseline]
    if not challengers:
        raise curve.key.refusal(
            "has no difference to draw without a second model's predictions. Use quantity='score'."
        )
    if not set(challengers) <= set(curve.differences):
        raise curve.key.refusal("was stored without differences. Plot from the fitted comparison.")
    heights = {name: np.array(line.columns["y"], dtype=float) for name, line in curve.lines.items()}
    return {
        name: {"x": curve.lines[name].columns["x"], "y": heights[name] - heights[baseline]}
        | dict(curve.differences[name].columns)
        for name in challengers
    }


def curves(result: ComparisonResult, options: PlotOptions) -> CurveDisplay:
    key, curve = options.key, result.curve(options.key)
    owners = dict(zip(result.models, curve.owners, strict=True))
    lines: Mapping[str, Mapping[str, Any]]
    lines = {owners[model]: curve.lines[owners[model]].columns for model in options.models}
    title, x_label, y_label = axis_labels(result, key.kind)
    baseline = owners[result.baseline] if options.quantity == "difference" else None
    if baseline is not None:
        lines = differences_of(curve, list(lines), baseline)
        y_label += ", less the baseline's"
    panel = Panel(key.kind, title + key.place, y_label, curve.chance if baseline is None else 0.0)
    table, interval = points_table(key.kind, lines), result.settings.interval_name()
    return CurveDisplay(table, [panel], curve.owners, x_label, interval, baseline)
