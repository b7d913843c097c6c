"""Curves of a censored outcome: a panel for each target and horizon."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .._notice import figure
from .._report.wording import target_name
from .._result.result import ComparisonResult
from .._result.table import Row
from .display import Display, Key, Panel
from .options import PlotOptions


@dataclass(eq=False, repr=False)
class HorizonsDisplay(Display):
    """Several horizons or targets. Its table is that of its parts, one under the other.

    Attributes
    ----------
    parts : dict
        By the name of each panel, the display and the panel that it stands for.
    """

    parts: dict[str, tuple[Display, Panel]]

    def _height(self, rows: pd.DataFrame) -> float:
        return self.parts[self.panels[0].name][0]._height(rows)

    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        part, own = self.parts[panel.name]
        return part._draw(ax, own, rows)

    def _legend(self, ax: Any, panel: Panel, key: Key, corner: str | None = None) -> None:
        part, own = self.parts[panel.name]
        part._legend(ax, own, key)


def _question(row: Row, *, with_censoring: bool) -> str:
    parts = [f"{target_name(row['target'])} at {figure(row['horizon'])}", row["landmark"]]
    return ", ".join(filter(None, parts + [row["censoring"]] * with_censoring))


def curves_at_horizons(
    display_of: Callable[[ComparisonResult, PlotOptions], Display],
    result: ComparisonResult,
    options: PlotOptions,
) -> Display:
    """The display of each of the options' keys, with its target and horizon in its titles."""
    support = {row["metric"]: row for row in result.tables.metric_support.overall}
    rows = [support[key.metric] for key in options.keys]
    is_mixed = len({row["censoring"] for row in rows} - {"none"}) > 1
    parts: dict[str, tuple[Display, Panel]] = {}
    tables = []
    for key, row in zip(options.keys, rows, strict=True):
        own, question = copy.copy(options), _question(row, with_censoring=is_mixed)
        own.key = key
        part = display_of(result, own)
        part.panels = [p._replace(title=f"{p.title}: {question}") for p in part.panels]
        part.table = part.table.assign(target=row["target"], horizon=row["horizon"])
        parts |= {f"{panel.name}: {key.metric}": (part, panel) for panel in part.panels}
        tables.append(part.table.assign(panel=part.table["panel"] + f": {key.metric}"))
    if len(tables) == 1:
        return part
    panels = [panel._replace(name=name) for name, (_, panel) in parts.items()]
    return HorizonsDisplay(pd.concat(tables, ignore_index=True), panels, part.models, parts)
