"""Curves with bands."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._report.wording import short
from .._result.curves import Curve
from .._result.result import ComparisonResult
from .display import GUIDE, Display, Key, Panel, literal
from .options import PlotOptions

_MOST_BANDS = 4
_CORNERS = {"roc": "lower right", "lorenz": "upper left", "calibration": "upper left"}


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
        meaning = "perfect calibration" if is_binned else "chance"
        return [*key, (guide, meaning if self.baseline is None else short(self.baseline))]


def _labels(result: ComparisonResult, kind: str) -> tuple[str, str, str]:
    """The title and the two axes."""
    is_binary, is_weighted = result.outcome.kind == "binary", result.outcome.is_weighted
    base = "weight" if is_weighted else "rows"
    observed, predicted = "Mean outcome", "Mean prediction"
    if any(row["exposure"] is not None for row in result.tables.support.overall):
        base = "weighted exposure" if is_weighted else "exposure"
        observed, predicted = "Observed rate", "Mean predicted rate"
    if is_binary:
        observed, predicted = "Observed share of events", "Mean predicted probability"
    total = "events" if is_binary else "the outcome's total"
    ordered = f"Share of {base}, lowest prediction first"
    return {
        "roc": ("ROC curve", "False positive rate", "True positive rate"),
        "precision_recall": ("Precision against recall", "Recall", "Precision"),
        "calibration": ("Calibration", predicted, observed),
        "lorenz": ("Lorenz curve", ordered, f"Share of {total}"),
    }[kind]


def _differences(curve: Curve, names: list[str], baseline: str) -> dict[str, list[Any]]:
    """The points of each challenger less the baseline's, with their paired band."""
    challengers = [name for name in names if name != baseline]
    if curve.key.kind == "calibration":
        raise curve.key.refusal(
            "has each model's own bins, so there is no difference at a point. Use "
            "quantity='score', or compare 'brier_score' or 'observed_expected'."
        )
    if not challengers:
        raise curve.key.refusal(
            "has no difference to draw without a second model's predictions. Use quantity='score'."
        )
    if not set(challengers) <= set(curve.differences):
        raise curve.key.refusal("was stored without differences. Plot from the fitted comparison.")
    lines, bands = curve.lines, curve.differences
    return {
        name: [
            {"x": own["x"], "y": own["y"] - base["y"], **band}
            for own, base, band in zip(lines[name], lines[baseline], bands[name], strict=True)
        ]
        for name in challengers
    }


def curves(result: ComparisonResult, options: PlotOptions) -> CurveDisplay:
    key, curve = options.key, result.curve(options.key)
    owners = dict(zip(result.models, curve.owners, strict=True))
    lines: dict[str, Any] = {owners[model]: curve.lines[owners[model]] for model in options.models}
    title, x_label, y_label = _labels(result, key.kind)
    baseline = owners[result.baseline] if options.quantity == "difference" else None
    if baseline is not None:
        lines = _differences(curve, list(lines), baseline)
        y_label += ", less the baseline's"
    rows = [{"panel": key.kind, "model": name, **point} for name in lines for point in lines[name]]
    if not rows:
        raise key.refusal("has only bins of a single row, which reports withhold.")
    table = pd.DataFrame(rows).astype(dict.fromkeys(["x", "y", "ci_low", "ci_high"], float))
    panel = Panel(key.kind, title + key.place, y_label, curve.chance if baseline is None else 0.0)
    interval = result.settings.interval_name()
    return CurveDisplay(table, [panel], curve.owners, x_label, interval, baseline)
