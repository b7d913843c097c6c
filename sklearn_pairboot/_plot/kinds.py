"""The kinds of plot, and those that go into an HTML report."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from .._cohort.columns import listing
from .._report.html import Picture
from .._result.choices import chosen
from .._result.curves import CURVE_KINDS, NotApplicableError
from .._result.result import ComparisonResult
from . import intervals, replicates
from .curves import curves
from .display import Display
from .options import PlotOptions

_KINDS: dict[str, tuple[Callable[[ComparisonResult, PlotOptions], Display], str]] = {
    "intervals": (
        intervals.intervals,
        "Estimates and intervals. Dotted ones carry no verdict, and may run off the edge.",
    ),
    "windows": (intervals.windows, "Estimates and intervals in each period of time."),
    "horizons": (intervals.horizons, "Estimates and intervals at each horizon."),
    "distribution": (replicates.distribution, "The replicates behind each overall interval."),
    "stability": (replicates.stability, "Each interval's ends, as resamples are added."),
    "roc": (curves, "ROC curves."),
    "precision_recall": (curves, "Precision against recall."),
    "lorenz": (curves, "Lorenz curves: lower is better at ordering the rows."),
    "calibration": (curves, "Outcomes against predictions, in each model's own bins."),
}
_BANDS = (
    " Each interval describes one model at one point. They can overlap although the paired "
    "difference is clear."
)
_PAGE_INCHES = 10.5
_MOST_PANELS = 8
_MOST_CURVES = 4  # models; more lines than that cannot be told apart on paper


def display_of(result: ComparisonResult, options: PlotOptions) -> Display:
    """The display, not yet drawn."""
    if not isinstance(kind := options.key.kind, str) or kind not in _KINDS:
        raise ValueError(f"kind must be one of {listing(_KINDS, 20)}, got {kind!r}.")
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


def pictures(result: ComparisonResult, plots: Any) -> list[Picture]:
    """The plots of an HTML report. Kinds that the user names must apply; others are skipped."""
    found: list[Picture] = []
    for kind in report_kinds(result, plots):
        with suppress(*[NotApplicableError] * is_automatic(plots)):
            display = display_of(result, PlotOptions.read(result, kind))
            found += _pages(display, _KINDS[kind][1] + _BANDS * (kind in CURVE_KINDS))
    return found


def _pages(display: Display, caption: str) -> Iterator[Picture]:
    """The first panels, in pictures that each fit a printed page."""
    if len(display.panels) > _MOST_PANELS:
        caption += f" Only the first {_MOST_PANELS} of {len(display.panels)} panels are drawn."
    for page in display.pages(_PAGE_INCHES, _MOST_PANELS):
        yield Picture(page.to_svg(), caption)
