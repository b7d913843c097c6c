"""Curves of a censored outcome: a panel for each target and horizon."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from .._notice import figure
from .._result.result import ComparisonResult
from .._result.table import Row
from .curves import CurveDisplay, curves
from .display import Display, Key, Panel
from .options import PlotOptions


@dataclass(eq=False, repr=False)
class HorizonCurvesDisplay(Display):
    """Its table has the columns of a `CurveDisplay`, and ``horizon``. A panel is a metric's."""

    parts: dict[str, CurveDisplay]

    def _height(self, rows: pd.DataFrame) -> float:
        return next(iter(self.parts.values()))._height(rows)

    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        part = self.parts[panel.name]
        return part._draw(ax, panel._replace(name=part.panels[0].name), rows)

    def _legend(self, ax: Any, panel: Panel, key: Key, corner: str | None = None) -> None:
        part = self.parts[panel.name]
        part._legend(ax, part.panels[0], key)


def _question(row: Row, *, with_censoring: bool) -> str:
    target = f"cause {row['target']}" if row["target"].isdigit() else row["target"]
    parts = [f"{target} at {figure(row['horizon'])}", row["landmark"]]
    return ", ".join(filter(None, parts + [row["censoring"]] * with_censoring))


def curves_at_horizons(result: ComparisonResult, options: PlotOptions) -> HorizonCurvesDisplay:
    support = {row["metric"]: row for row in result.tables.metric_support.overall}
    rows = [support[key.metric] for key in options.keys]
    is_mixed = len({row["censoring"] for row in rows} - {"none"}) > 1
    parts, panels, tables = {}, [], []
    for key, row in zip(options.keys, rows, strict=True):
        own, name = copy.copy(options), row["metric"]
        own.key = key
        part = curves(result, own)
        [panel] = part.panels
        if key.kind == "calibration":
            part = replace(part, x_label="Mean predicted risk")
            panel = panel._replace(quantity="Observed risk")
        parts[name] = part
        title = f"{panel.title}: {_question(row, with_censoring=is_mixed)}"
        panels.append(panel._replace(name=name, title=title))
        tables.append(part.table.assign(panel=name, horizon=row["horizon"]))
    return HorizonCurvesDisplay(pd.concat(tables, ignore_index=True), panels, part.models, parts)
