"""Whether studies answer one question, so that their results can be combined."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._cohort.columns import listing
from .._inference.layout import Measure
from .._inference.options import read_margins
from .._notice import WHOLE_COHORT
from .._result.methods import ResultMethods
from .._result.records import MetricInfo
from .._result.result import ComparisonResult

Studies = Mapping[str, ComparisonResult]


def read_studies(given: Any) -> dict[str, ComparisonResult]:
    """By name, each study's result."""
    if not isinstance(given, Mapping):
        raise TypeError(
            "combine takes a dict of names to fitted comparisons or results, as in "
            f"{{'north': first, 'south': second}}; got a {type(given).__name__}."
        )
    if len(given) < 2:
        raise ValueError(f"combine needs at least two studies, got {len(given)}.")
    studies = {}
    for key, study in given.items():
        if not isinstance(study, ResultMethods):
            raise TypeError(
                f"Study {key!r} is a {type(study).__name__}. Pass a fitted comparison, or a result "
                "such as read_json(path) gives."
            )
        if (name := str(key)) in studies or name == WHOLE_COHORT:
            raise ValueError(
                f"The name {name!r} is taken, by another study or by the summary. Rename the study."
            )
        studies[name] = study._as_result()
        if studies[name].design.n_studies:
            raise ValueError(f"Study {name!r} is itself combined. Pass its studies instead.")
    _refuse_repeats(studies)
    for what, read, advice in _MUST_AGREE:
        _require_same(studies, what, read, advice)
    return studies


_MUST_AGREE: list[tuple[str, Callable[[ComparisonResult], Any], str]] = [
    ("models", lambda study: sorted(study.models), "Compare the same models, named alike."),
    ("baseline", lambda study: study.baseline, "Fit each with the same baseline."),
    (
        "confidence_level",
        lambda study: round(1 - study.settings.alpha, 12),
        "Fit each at the same level.",
    ),
    (
        "use of refit",
        lambda study: study.design.is_refitted,
        "One is about fitted models and the other about training procedures: combine them apart.",
    ),
]


def _require_same(
    studies: Studies, what: str, read: Callable[[ComparisonResult], Any], advice: str
) -> None:
    (first, expected), *others = ((name, read(study)) for name, study in studies.items())
    for name, found in others:
        if found != expected:
            raise ValueError(
                f"The studies differ in their {what}: {expected!r:.200} in {first!r}, but "
                f"{found!r:.200} in {name!r}. {advice}"
            )


def _refuse_repeats(studies: Studies) -> None:
    seen: dict[str, str] = {}
    for name, study in studies.items():
        if (inputs := study.provenance.fingerprint) and seen.setdefault(inputs, name) != name:
            raise ValueError(
                f"The studies {seen[inputs]!r} and {name!r} have the same inputs, so they would "
                "count the same rows twice. Studies must be independent: keep one."
            )


def shared_metrics(studies: Studies, chosen: Any, margin: Any) -> dict[str, MetricInfo]:
    """The metrics to combine, in the first study's order. A relative margin has no size yet."""
    if chosen is None:
        advice = "Name those that all of them have, as in combine(studies, metric=[...])."
        _require_same(studies, "metrics", lambda study: sorted(study.metrics), advice)
    first = next(iter(studies.values()))
    metrics = {name: first.metrics[name] for name in first.chosen_metrics(chosen)}
    for study, result in studies.items():
        if missing := [name for name in metrics if name not in result.metrics]:
            raise ValueError(
                f"Study {study!r} lacks {listing(missing)}. Leave out one or the other."
            )
    metrics = {name: _shared_metric(studies, name, margin is None) for name in metrics}
    measures = [
        Measure(
            name,
            metric.direction,
            target=metric.target,
            has_winner=metric.has_winner,
            base_name=metric.base_name,
        )
        for name, metric in metrics.items()
    ]
    if (margins := read_margins(margin, measures)) is None:
        return metrics
    for name, size, is_relative in zip(list(metrics), *margins, strict=True):
        own = None if np.isnan(size) else float(size)
        metrics[name] = replace(
            metrics[name], margin=own, relative_margin=own if is_relative else None
        )
    return metrics


def _shared_metric(studies: Studies, name: str, keeps_margin: bool) -> MetricInfo:
    def require(what: str, read: Callable[[MetricInfo], Any], advice: str) -> None:
        _require_same(studies, f"{what} of {name!r}", lambda s: read(s.metrics[name]), advice)

    advice = "Give that name to one metric only."
    require("direction", lambda metric: metric.direction, advice)
    require("target", lambda metric: metric.target, advice)
    require("horizon", lambda metric: metric.horizon, advice)
    require("parts", lambda metric: dict(metric.parts), advice)
    require("winner", lambda metric: "one" if metric.has_winner else "none", advice)
    measure = next(iter(studies.values())).metrics[name].calibration_measure
    if measure in ("calibration_intercept", "calibration_slope"):
        advice = (
            "Its link is the logit for classes and the logarithm for numbers: combine them apart."
        )
        _require_same(studies, f"kind of outcome for {name!r}", lambda s: s.outcome.kind, advice)
    if keeps_margin:
        require(
            "margin",
            lambda m: f"{100 * m.relative_margin:.10g}%" if m.relative_margin else m.margin,
            "Say which holds, as in combine(studies, margin=...).",
        )
    each = [study.metrics[name] for study in studies.values()]
    lows, highs = zip(*(metric.bounds for metric in each), strict=True)
    return replace(each[0], bounds=(min(lows), max(highs)), curve_kinds=())
