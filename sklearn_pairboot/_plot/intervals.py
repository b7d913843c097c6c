"""Estimates with their intervals: as a forest plot, or along time or horizons."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from .._notice import WHOLE_COHORT, figure
from .._report.blocks import shortened
from .._report.results import urgency
from .._report.wording import short
from .._result.result import ComparisonResult
from .._result.table import Row, grouped
from .display import COLOURS, GUIDE, MARGIN, WIDTH, Display, Key, Panel, literal, upright
from .estimates import estimates, of_one_segment
from .options import PlotOptions

_BLUE, _RED, _DARK, _GREY = COLOURS[0], COLOURS[1], "#333333", "#999999"
_LOOKS = {"better": (_BLUE, "D"), "worse": (_RED, "s")}
_LOOKS |= {"above target": (_RED, ">"), "below target": (_RED, "<")}
_LOOKS |= dict.fromkeys(["unresolved", ""], (_DARK, "o"))
_LOOKS |= {"consistent with target": (_DARK, "P"), "none": (_GREY, "x")}
_MOST_TICKS = 12


def draw_guides(panel: Panel, line: Any, span: Any) -> Key:
    """Draw zero or the target, and the margin."""
    key = []
    if panel.reference is not None:
        line(panel.reference, **GUIDE)
    if panel.margin is not None:
        key.append((span(*panel.band, **MARGIN), f"margin ±{figure(panel.margin, 3)}"))
    return key


def _numbers(rows: pd.DataFrame) -> Any:
    return rows[["estimate", "ci_low", "ci_high"]].to_numpy(dtype=float, na_value=np.nan).T


def frame_judged(ax: Any, panel: Panel, estimates: Any, judged_ends: Any) -> None:
    """Let intervals without a verdict run off the edge, or they would dwarf the rest."""
    if np.isfinite(judged_ends).any():
        guides = np.array([panel.reference, *panel.band], dtype=float)
        shown = np.concatenate([estimates, judged_ends.ravel(), guides])
        low, high = np.quantile(shown[np.isfinite(shown)], [0, 1])
        if high > low:
            ax.set_xlim(low - 0.06 * (high - low), high + 0.06 * (high - low))


class IntervalDisplay(Display):
    """A forest plot. Its table has the estimate, interval, verdict and label of each line."""

    def _height(self, rows: pd.DataFrame) -> float:
        return 1.45 + 0.19 * len(rows)

    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        value, low, high = _numbers(rows)
        place, key = np.arange(len(rows)), []
        verdicts, overturned = rows["verdict"].to_numpy(), rows["is_overturned"].to_numpy()
        for (verdict, (colour, marker)), is_overturned in product(_LOOKS.items(), (False, True)):
            at = (verdicts == verdict) & (overturned == is_overturned) & ~np.isnan(value)
            if at.any():
                line, label = (":", "no verdict") if verdict == "none" else ("-", verdict)
                ax.hlines(place[at], low[at], high[at], color=colour, linestyle=line)
                face = "white" if is_overturned else colour
                [points] = ax.plot(value[at], place[at], marker, color=colour, mfc=face, ms=5.5)
                key += [(points, label + " only before adjustment" * is_overturned)] * bool(verdict)
        key += draw_guides(panel, ax.axvline, ax.axvspan)
        frame_judged(ax, panel, value, np.where(rows["verdict"] == "none", np.nan, [low, high]))
        missing = np.where(np.isnan(value), " (n/a)", "")
        labels = [literal(label + tag) for label, tag in zip(rows["label"], missing, strict=True)]
        ax.set_yticks(place, labels, fontsize="small")
        ax.set_ylim(len(rows) - 0.4, -0.6)
        ax.set_xlabel(literal(panel.quantity, 75), fontsize="small")
        ax.locator_params(axis="x", nbins=6)
        ax.grid(axis="y", color="#eeeeee")
        ax.set_axisbelow(True)
        return key


class Overview(IntervalDisplay):
    """The forest plot of a report's first page: small panels abreast, over one legend."""

    def _legend(self, ax: Any, panel: Panel, key: Key, corner: str | None = None) -> None:
        self._key |= {label.partition(" ±")[0]: artist for artist, label in key}

    def _on_figure(self, new_figure: Any) -> Self:
        self._key: dict[str, Any] = {}
        n_down = -(-len(self.panels) // (2 if self.table["label"].str.len().max() > 16 else 3))
        n_across = -(-len(self.panels) // n_down)
        labels = [list(self._rows(panel)["label"]) for panel in self.panels]
        height = 0.75 + 0.17 * max(map(len, labels))
        page = new_figure(figsize=(WIDTH, 0.3 + n_down * height), layout="constrained")
        axes = [page.add_subplot(n_down, n_across, i + 1) for i in range(len(self.panels))]
        self._on_axes(axes)
        for i, (ax, panel) in enumerate(zip(axes, self.panels, strict=True)):
            name, _, reading = panel.title.rpartition(" (")
            below = f"{self._rows(panel)['quantity'].iloc[0]} ({reading}"
            ax.set_title(literal(name, 72 // n_across), fontsize=9, fontweight="bold", pad=3)
            ax.set_xlabel(literal(below, 90 // n_across), fontsize=7.5, labelpad=1)
            ax.tick_params(labelsize=8, labelleft=not i % n_across or labels[i] != labels[i - 1])
            ax.locator_params(axis="x", nbins=6 - n_across)
        place = {"loc": "outside lower center", "ncols": 5, "frameon": False, "fontsize": 8}
        page.legend(list(self._key.values()), list(self._key), **place)
        return self


@dataclass(eq=False, repr=False)
class SeriesDisplay(Display):
    """Estimates by window or by horizon. The column ``x`` of its table places each."""

    axis: str

    def _draw(self, ax: Any, panel: Panel, rows: pd.DataFrame) -> Key:
        key: Key = []
        places = np.unique(rows["x"].to_numpy(dtype=float))
        n_models = rows["model"].nunique()
        gap = 0.3 * (np.diff(places).min() if places.size > 1 else 1) / max(n_models, 3)
        size = 5 if places.size <= 40 else 2.5
        for i, (model, own) in enumerate(rows.groupby("model", sort=False)):
            own, look = own.sort_values("x"), self._style(str(model))  # noqa: PLW2901
            value, low, high = _numbers(own)
            x = own["x"].to_numpy(dtype=float) + gap * (i - (n_models - 1) / 2)
            is_doubtful = (own["verdict"] == "none").to_numpy()
            colour = look["color"]
            ax.vlines(
                x, low, high, colour, [":" if doubt else "-" for doubt in is_doubtful], lw=1.2
            )
            [line] = ax.plot(x, value, **look, ms=size, lw=0.9)
            ax.plot(x[is_doubtful], value[is_doubtful], look["marker"], c=colour, mfc="w", ms=size)
            key.append((line, short(str(model))))
        if (rows["verdict"] == "none").any():
            key.append((ax.plot([], [], "o:", color=_DARK, mfc="w")[0], "no verdict"))
        key += draw_guides(panel, ax.axhline, ax.axhspan)
        if self.axis == "window":
            labels = dict(zip(rows["x"], rows["label"], strict=True))
            shown = places[:: -(-places.size // _MOST_TICKS)]
            is_tight = sum(len(labels[x]) + 2 for x in shown) > 80
            slant = {"rotation": 30, "ha": "right"} if is_tight else {}
            ax.set_xticks(shown, [literal(labels[x]) for x in shown], fontsize="small", **slant)
        elif places.size <= _MOST_TICKS // 2:
            ax.set_xticks(places)
        ax.set_xlabel(self.axis.capitalize())
        ax.set_ylabel(upright(panel), fontsize="small")
        return key


def intervals(result: ComparisonResult, options: PlotOptions) -> IntervalDisplay:
    rows, panels = estimates(result, options, options.segments, result.run_of)
    kept = []

    def rank(row: Row) -> float:
        return urgency(row) + row["is_overturned"] + 10 * (row["segment"] != WHOLE_COHORT)

    for i, own in enumerate(grouped(rows, "panel").values()):
        shown, _ = shortened(own, options.max_rows, rank)
        if len(shown) < len(own):
            cut = f": {len(shown)} of {len(own):,} rows, overall and adverse ones first"
            panels[i] = panels[i]._replace(title=panels[i].title + cut)
        keys = ["place"] * (own[0]["metric"] != own[0]["panel"])
        keys += ["segment"] * (options.segments != [WHOLE_COHORT])
        keys += ["model"] * (len(grouped(own, "model")) > 1 or not keys or panels[i].reference != 0)
        for row in shown:
            place = result.runs.get(row["panel"], {}).get(row["metric"], 0)
            parts = row | {"place": f"at {figure(place)}"}
            kept.append(row | {"label": ", ".join(short(parts[key], 22) for key in keys)})
    return IntervalDisplay(pd.DataFrame(kept), panels, result.models)


def windows(result: ComparisonResult, options: PlotOptions) -> SeriesDisplay:
    periods = {label: s.level for label, s in result.segments.items() if s.is_window}
    if not periods:
        raise options.key.refusal("needs periods of time. Fit with by=Windows('M') and dates.")
    place = {label: i for i, label in enumerate(s for s in options.segments if s in periods)}
    if not place:
        raise ValueError("kind='windows' draws windows of time, and segment names none of them.")
    rows, panels = estimates(result, options, place)
    for row in rows:
        row |= {"x": place[row["segment"]], "label": periods[row["segment"]]}
    return SeriesDisplay(pd.DataFrame(rows), panels, result.models, "window")


def horizons(result: ComparisonResult, options: PlotOptions) -> SeriesDisplay:
    place = {m: h for run in result.horizons.values() for m, h in run.items() if math.isfinite(h)}
    options.metrics = [name for name in options.metrics if name in place]
    if not options.metrics:
        raise options.key.refusal("needs metrics with horizons, from sklearn_pairboot.survival.")
    rows, panels = of_one_segment(result, options, result.run_of)
    for row in rows:
        row["x"] = place[row["metric"]]
    return SeriesDisplay(pd.DataFrame(rows), panels, result.models, "horizon")
