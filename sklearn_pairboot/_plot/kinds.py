"""The kinds of plot, and those that go into an HTML report."""

from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from .._cohort.columns import listing
from .._notice import WHOLE_COHORT
from .._report.blocks import Picture
from .._report.thresholds import thinned
from .._result.choices import chosen
from .._result.curves import CURVE_KINDS, LIFT_KINDS, NotApplicableError
from .._result.result import ComparisonResult
from . import intervals, replicates
from .at_horizons import curves_at_horizons
from .calibration import calibration
from .curves import curves
from .decisions import decisions
from .display import Display, Panel
from .forest import forest
from .lift import lifts
from .options import PlotOptions

_FOREST = "Estimates and intervals."
_DOTTED = " A dotted one has no verdict, and may run off the edge."
_KINDS: dict[str, tuple[Callable[[ComparisonResult, PlotOptions], Display], str]] = {
    "intervals": (intervals.intervals, _FOREST),
    "windows": (intervals.windows, "Estimates and intervals in each period of time."),
    "horizons": (intervals.horizons, "Estimates and intervals at each horizon."),
    "distribution": (replicates.distribution, "The replicates behind each overall interval."),
    "stability": (replicates.stability, "Each interval's ends, as resamples are added."),
    "decision": (decisions, "Net benefit of acting from each threshold: higher is better."),
    "roc": (curves, "ROC curves."),
    "precision_recall": (curves, "Precision against recall."),
    "lorenz": (curves, "Lorenz curves: lower is better at ordering the rows."),
    "calibration": (calibration, "Outcomes against predictions: smoothed, and in bins."),
    "lift": (lifts, "Observed and predicted rates, in bins of the model's own predictions."),
    "double_lift": (lifts, "Where two models disagree, the better one stays nearer the observed."),
}
_BANDS = (
    " The models' own intervals hold at one point each, and can overlap although the paired "
    "difference is clear."
)
_MOST_PANELS = 9
_MOST_LINES = 10
_MOST_CURVES = 4  # models; more lines than that cannot be told apart on paper


def display_of(result: ComparisonResult, options: PlotOptions) -> Display:
    """The display, not yet drawn."""
    if not isinstance(kind := options.key.kind, str) or kind not in _KINDS:
        raise ValueError(f"kind must be one of {listing(_KINDS, 20)}, got {kind!r}.")
    if kind == "intervals" and result.design.n_studies:
        return forest(result, options)
    if options.keys[0].metric is not None:
        return curves_at_horizons(_KINDS[kind][0], result, options)
    return _KINDS[kind][0](result, options)


def can_draw() -> bool:
    return find_spec("matplotlib") is not None


def is_automatic(plots: Any) -> bool:
    return plots is True or (isinstance(plots, str) and plots == "auto")


def report_kinds(result: ComparisonResult, plots: Any) -> list[str]:
    """The kinds that `plots` names, or those that illustrate the result's metrics."""
    if not is_automatic(plots):
        return chosen(plots, list(_KINDS), "plots") if plots else []
    suited = {"intervals"}
    if len(result.models) <= _MOST_CURVES:
        suited |= {"windows", *(kind for m in result.metrics.values() for kind in m.curve_kinds)}
        suited |= {"horizons" for run in result.horizons.values() if len(run) > 1}
    return [kind for kind in _KINDS if kind in suited]


def pictures(result: ComparisonResult, plots: Any) -> tuple[list[Picture], list[Picture]]:
    """Those of a report's first page, and of its appendix. A kind that is named must apply."""
    kinds, first, others = report_kinds(result, plots), [], []
    brief = thinned(result)
    if "intervals" in kinds:
        overall = PlotOptions(brief, "intervals", segment=WHOLE_COHORT, max_rows=_MOST_LINES)
        forest = intervals.intervals(brief, overall)
        overview = intervals.Overview(forest.table, forest.panels[:_MOST_PANELS], forest.models)
        first = [Picture(overview.to_svg(), _FOREST + _dotted(overview) + _left_out(forest.panels))]
        if all(segment.is_window and "windows" in kinds for segment in result.segments.values()):
            kinds.remove("intervals")
    for kind in kinds:
        with suppress(*[NotApplicableError] * is_automatic(plots)):
            shown = brief if kind in ("intervals", "windows") else result
            display = display_of(shown, PlotOptions(shown, kind))
            caption, cut = (
                _KINDS[kind][1] + _BANDS * (kind in CURVE_KINDS and kind not in LIFT_KINDS),
                _left_out(display.panels),
            )
            for panel in display.panels[:_MOST_PANELS]:  # apart, so that pages can break between
                display.panels = [panel]
                others.append(Picture(display.to_svg(), caption + _dotted(display) + cut))
    return first, others


def _dotted(display: Display) -> str:
    if not isinstance(display, intervals.IntervalDisplay):
        return ""
    rows = display.table[display.table["panel"].isin([panel.name for panel in display.panels])]
    rows = rows[rows["verdict"] == "none"].dropna(subset=["estimate", "ci_low", "ci_high"])
    return _DOTTED * bool((rows["ci_low"] < rows["ci_high"]).any())


def _left_out(panels: list[Panel]) -> str:
    cut = f" Only the first {_MOST_PANELS} of {len(panels)} panels are drawn."
    return cut * (len(panels) > _MOST_PANELS)
