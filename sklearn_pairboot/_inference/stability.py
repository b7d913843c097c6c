"""What the intervals would have been with fewer resamples."""

from bisect import bisect_left
from dataclasses import replace
from typing import Any

import numpy as np

from .._counts import Array
from .estimates import estimate, score_scale
from .evidence import Evidence
from .layout import Columns, Layout

_READINGS = 25


def sizes_to_read(evidence: Evidence) -> list[int]:
    """The numbers of resamples at which to read the interval."""
    ends = evidence.stops()
    ends = ends[bisect_left(ends, evidence.fewest) :]
    chosen = np.linspace(0, len(ends) - 1, min(_READINGS, len(ends))).round().astype(int)
    return [ends[i] for i in chosen]


def _within(columns: Columns, s: int) -> Columns:
    """The `columns` of a layout of one segment, read from segment `s` of the scores."""

    def of(values: Array) -> Array:
        return columns.of(values[..., s : s + 1, :, :])

    return columns._replace(of=of, segment=columns.segment + s)


def readings(
    evidence: Evidence, layout: Layout, segment: int, method: str, alpha: float, simultaneous: bool
) -> dict[str, list[dict[str, Any]]]:
    """By model, the ends of each of its intervals in `segment`, as resamples are added."""
    alone = replace(layout, segments=[layout.segments[segment]])
    by_model: dict[str, list[dict[str, Any]]] = {name: [] for name in layout.models}
    for quantity, own in {"difference": alone.differences(), "score": alone.levels()}.items():
        columns, is_joint = _within(own, segment), simultaneous and quantity == "difference"
        scale = score_scale(evidence, layout, columns)
        for n in sizes_to_read(evidence):
            first = evidence.first(n)
            found = estimate(
                first, columns, scale, method, alpha, tested=is_joint, simultaneous=is_joint
            )
            for j, (measure, model) in enumerate(zip(own.measure, own.model, strict=True)):
                by_model[layout.models[model]].append(
                    {"metric": layout.measures[measure].name, "quantity": quantity}
                    | {"n_resamples": n, "ci_low": found.low[j], "ci_high": found.high[j]}
                    | {"mc_error": found.mc_error[j]}
                )
    return by_model
