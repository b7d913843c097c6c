"""Plots of estimates and their intervals."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace

import pandas as pd

from .._report.blocks import shortened
from .._report.content import Row, grouped
from .._report.plots.display import Panel, short
from .._report.plots.estimates import estimates
from .._report.plots.intervals import IntervalDisplay, SeriesDisplay
from .request import Request, chosen

_URGENCY = {"worse": 1, "above target": 1, "below target": 1, "better": 2, "none": 4}


def _rows(
    request: Request, segments: Collection[str], panel_of: Callable[[str], str] = str
) -> tuple[list[Row], list[Panel]]:
    rows, panels = estimates(
        request.content, request.metrics, set(segments), request.models, request.quantity, panel_of
    )
    if not rows:
        raise ValueError(
            f"model={request.model!r} is the baseline, which has no difference to draw. Name a "
            "challenger, or pass quantity='score'."
        )
    return rows, panels


def of_one_segment(
    request: Request, panel_of: Callable[[str], str] = str
) -> tuple[list[Row], list[Panel]]:
    rows, panels = _rows(request, [request.study.layout.segments[request.one_segment]], panel_of)
    return rows, [panel._replace(title=panel.title + request.place) for panel in panels]


def intervals(request: Request) -> IntervalDisplay:
    rows, panels = _rows(request, request.segments, request.content.curve_of)
    whole, kept = request.content.whole, []

    def rank(row: Row) -> float:
        urgency = _URGENCY.get(row["verdict"], 3) + row["is_overturned"] / 2
        return 0 if row["segment"] == whole else urgency

    for i, own in enumerate(grouped(rows, "panel").values()):
        shown, _ = shortened(own, request.max_rows, rank, "", "")
        if len(shown) < len(own):
            cut = f": {len(shown)} of {len(own):,} rows, overall and adverse ones first"
            panels[i] = panels[i]._replace(title=panels[i].title + cut)
        keys = ["metric"] * (own[0]["metric"] != own[0]["panel"])
        keys += ["segment"] * (len(request.content.support) > 1)
        keys += ["model"] * (len(grouped(own, "model")) > 1 or not keys or panels[i].reference != 0)
        kept += [row | {"label": ", ".join(short(row[key], 26) for key in keys)} for row in shown]
    return IntervalDisplay(pd.DataFrame(kept), panels, request.content.models)


def windows(request: Request) -> SeriesDisplay:
    labels = [segment.label for segment in request.study.cohort.segments if segment.is_window]
    if not labels:
        raise request.refusal("needs periods of time. Fit with by=Windows('M') and dates.")
    place = {label: i for i, label in enumerate(chosen(request.segment, labels, "segment"))}
    rows, panels = _rows(request, place)
    for row in rows:
        row |= {"x": place[row["segment"]], "label": row["segment"].partition("=")[2]}
    return SeriesDisplay(pd.DataFrame(rows), panels, request.content.models, "window")


def horizons(request: Request) -> SeriesDisplay:
    content = request.content
    place = {m: h for run in content.curves.values() for m, h in run.items() if math.isfinite(h)}
    if not (metrics := [name for name in request.metrics if name in place]):
        raise request.refusal("needs metrics with horizons, from sklearn_pairboot.survival.")
    rows, panels = of_one_segment(replace(request, metric=metrics), content.curve_of)
    for row in rows:
        row["x"] = place[row["metric"]]
    return SeriesDisplay(pd.DataFrame(rows), panels, content.models, "horizon")
