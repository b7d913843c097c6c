"""The forest plot of a result that was combined from several studies."""

from typing import Any

import numpy as np
import pandas as pd

from .._notice import WHOLE_COHORT
from .._report.blocks import shortened
from .._report.voice import Voice
from .._report.wording import MISSING, counted, quoted, share, short
from .._result.result import ComparisonResult
from .._result.table import Row, grouped
from .display import COLOURS, Display, Key, Panel, literal
from .estimates import estimates
from .intervals import draw_guides, frame_judged
from .options import PlotOptions

_DARK, _GREY = "#333333", "#999999"
_LARGEST_SQUARE = 130  # points squared


class ForestDisplay(Display):
    """Studies as squares whose areas are their weights, then the summary and a new study.

    In its table, ``role`` is "study", "summary" or "prediction".
    """

    def _height(self, rows: pd.DataFrame) -> float:
        return 1.35 + 0.24 * len(rows)

    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        numbers = rows[["estimate", "ci_low", "ci_high", "weight"]]
        value, low, high, weight = numbers.to_numpy(dtype=float, na_value=np.nan).T
        is_study = (rows["role"] == "study").to_numpy()
        place = np.arange(len(rows)) + 0.4 * (~is_study & is_study.any())
        used, unused = weight > 0, is_study & ~(weight > 0)
        ax.hlines(place[used], low[used], high[used], color=_DARK, lw=1.1)
        area = _LARGEST_SQUARE * weight[used] / weight[used].max(initial=1e-9)
        ax.scatter(value[used], place[used], np.maximum(area, 4), _DARK, marker="s", lw=0)
        key = []
        if unused.any():
            ax.hlines(place[unused], low[unused], high[unused], color=_GREY, linestyle=":")
            key.append((ax.plot(value[unused], place[unused], "x", color=_GREY)[0], "left out"))
        for i in np.flatnonzero(~is_study & np.isfinite(low)):
            colour = _GREY if rows["verdict"].iloc[i] == "none" else COLOURS[0]
            if rows["role"].iloc[i] == "summary":
                corners = place[i] + np.array([0, 0.33, 0, -0.33])
                ax.fill([low[i], value[i], high[i], value[i]], corners, color=colour)
                ax.axvline(value[i], color=colour, linestyle=":", lw=0.9, zorder=0.5)
            else:
                ax.hlines(place[i], low[i], high[i], color=colour, lw=4, alpha=0.5)
        key += draw_guides(panel, ax.axvline, ax.axvspan)
        frame_judged(ax, panel, value, np.where(unused, np.nan, [low, high]))
        ax.set_yticks(place, list(map(literal, rows["label"])), fontsize="small")
        ax.set_ylim(place[-1] + 0.7, -0.7)
        ax.spines["left"].set_visible(False)
        ax.tick_params(axis="y", length=0)
        figures = ax.secondary_yaxis("right")
        figures.set_yticks(place, list(rows["figures"]), fontsize="small")
        figures.spines["right"].set_visible(False)
        figures.tick_params(length=0)
        ax.set_xlabel(literal(panel.quantity, 60), fontsize="small")
        ax.locator_params(axis="x", nbins=5)
        return key


def forest(result: ComparisonResult, options: PlotOptions) -> ForestDisplay:
    """A panel for each metric and model."""
    say, tables = Voice(result), result.tables
    sources = {
        (quantity, row["segment"], row["metric"], row[side]): row
        for quantity, side, table in [
            ("difference", "challenger", tables.results),
            ("score", "model", tables.scores),
        ]
        for row in table
    }
    rows, of_metrics = estimates(result, options, options.segments)
    lines, panels = [], []
    for panel in of_metrics:
        by_model = grouped([row for row in rows if row["panel"] == panel.name], "model")
        for model, own in by_model.items():
            name = f"{panel.name}, {model}"
            found = [
                line | {"panel": name}
                for r in own
                for line in _lines(say, r, sources[r["quantity"], r["segment"], r["metric"], model])
            ]
            found.sort(key=lambda line: line["role"] != "study")
            kept, _ = shortened(found, options.max_rows, _rank)
            title = panel.title
            if len(by_model) > 1 or own[0]["quantity"] == "score":
                title = f"{quoted(short(model))}: {title}"
            if n_cut := len(found) - len(kept):
                title += f", without the {counted(n_cut, 'line')} of least weight"
            lines += kept
            panels.append(panel._replace(name=name, title=title))
    return ForestDisplay(pd.DataFrame(lines), panels, result.models)


def _rank(line: Row) -> float:
    return -line["weight"] if line["role"] == "study" else -2


def _lines(say: Voice, row: dict[str, Any], source: Row) -> list[dict[str, Any]]:
    """One for a study; for the summary, its own and that of its prediction interval."""
    value = say.difference(source) if row["quantity"] == "difference" else say.score(source)
    figures = MISSING if row["estimate"] is None else f"{value} ({say.interval(source)})"
    row = row | {"weight": source["weight"], "figures": figures}
    if row["segment"] != WHOLE_COHORT:
        figures += f", weight {share(row['weight'])}" * bool(row["weight"])
        return [row | {"role": "study", "label": short(row["segment"], 28), "figures": figures}]
    ends = {"ci_low": source["prediction_low"], "ci_high": source["prediction_high"]}
    spread = f", spread {say.score(source, 'tau')}" * (source["tau"] is not None)
    label = "Summary" + " (no verdict)" * (row["verdict"] == "none" and say.metric(row).can_be_won)
    return [
        row | {"role": "summary", "label": label},
        row
        | ends
        | {"role": "prediction", "label": "A new study"}
        | {"figures": say.interval({**source, **ends}) + spread},
    ]
