"""The kinds of plot, and those that go into an HTML report."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from .._cohort.columns import listing
from .._metrics.calibration import ObservedExpected
from .._metrics.ranking import AveragePrecision, LorenzGini, Ranking
from .._predict.model import PROBABILITY
from .._report.html import Picture
from .._report.plots.display import Display
from . import curves, estimates, replicates
from .request import NotApplicableError, Request, chosen

_KINDS: dict[str, tuple[Callable[[Request], Display], str]] = {
    "intervals": (
        estimates.intervals,
        "Estimates and intervals. Dotted ones carry no verdict, and may run off the edge.",
    ),
    "windows": (estimates.windows, "Estimates and intervals in each period of time."),
    "horizons": (estimates.horizons, "Estimates and intervals at each horizon."),
    "distribution": (replicates.distribution, "The replicates behind each overall interval."),
    "stability": (replicates.stability, "Each interval's ends, as resamples are added."),
    "roc": (curves.curve, "ROC curves."),
    "precision_recall": (curves.curve, "Precision against recall."),
    "lorenz": (curves.curve, "Lorenz curves: lower is better at ordering the rows."),
    "calibration": (curves.curve, "Outcomes against predictions, in each model's own bins."),
}
_BANDS = (
    " Each interval describes one model at one point. They can overlap although the paired "
    "difference is clear."
)
_PAGE_INCHES = 10.5
_MOST_PANELS = 8
_MOST_CURVES = 4  # models; more lines than that cannot be told apart on paper


def display_of(request: Request) -> Display:
    """The display, not yet drawn."""
    if not isinstance(request.kind, str) or request.kind not in _KINDS:
        raise ValueError(f"kind must be one of {listing(_KINDS, 20)}, got {request.kind!r}.")
    return _KINDS[request.kind][0](request)


def _suitable(request: Request) -> list[str]:
    """The kinds that illustrate the metrics that were asked for."""
    metrics, content = request.study.metrics, request.content
    wanted = {"intervals": True}
    if len(content.models) <= _MOST_CURVES:
        ranked = [m for m in metrics if isinstance(m, Ranking)]
        wanted |= {
            "windows": True,
            "horizons": any(len(run) > 1 for run in content.curves.values()),
            "roc": any(not isinstance(m, AveragePrecision) for m in ranked),
            "precision_recall": any(isinstance(m, AveragePrecision) for m in ranked),
            "lorenz": any(isinstance(m, LorenzGini) for m in metrics),
            "calibration": any(
                isinstance(m, ObservedExpected) or tuple(m.methods) == PROBABILITY for m in metrics
            ),
        }
    return [kind for kind, is_wanted in wanted.items() if is_wanted]


def pictures(request: Request, plots: Any) -> list[Picture]:
    """The plots of an HTML report. Kinds that the user names must apply; others are skipped."""
    is_automatic = plots is True or (isinstance(plots, str) and plots == "auto")
    if not plots or (plots == "auto" and find_spec("matplotlib") is None):
        return []
    found: list[Picture] = []
    sketches = {}
    for kind in _suitable(request) if is_automatic else chosen(plots, list(_KINDS), "plots"):
        with suppress(*[NotApplicableError] * is_automatic):
            build, caption = _KINDS[kind]
            if build is curves.curve:
                sketches[caption + _BANDS] = curves.sketch(replace(request, kind=kind))
            else:
                found += _pages(build(replace(request, kind=kind)), caption)
    traced = curves.displays(request, list(sketches.values()))
    return found + [
        Picture(d.to_svg(), caption) for caption, d in zip(sketches, traced, strict=True)
    ]


def _pages(display: Display, caption: str) -> Iterator[Picture]:
    """The first panels, in pictures that each fit a printed page."""
    if len(display.panels) > _MOST_PANELS:
        caption += f" Only the first {_MOST_PANELS} of {len(display.panels)} panels are drawn."
    for page in display.pages(_PAGE_INCHES, _MOST_PANELS):
        yield Picture(page.to_svg(), caption)
