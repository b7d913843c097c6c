"""Plots of the replicates behind each interval."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._counts import Array
from .._inference.estimates import estimate, score_scale
from .._inference.evidence import ANALYTIC_METHODS, FEWEST_RESAMPLES, Evidence
from .._inference.layout import Columns
from .._inference.refit import CrossValidated, Refitted, TwoSided, defined_mean
from .._report.content import Row, grouped
from .._report.plots.replicates import DistributionDisplay, StabilityDisplay
from .estimates import of_one_segment
from .request import Request

_READINGS = 25


def _columns(request: Request, quantity: str) -> Columns:
    """The differences or scores of the requested segment alone."""
    layout, s = request.study.layout, request.one_segment
    layout = replace(layout, segments=[layout.segments[s]])
    columns = layout.differences() if quantity == "difference" else layout.levels()

    def of(values: Array) -> Array:
        return columns.of(values[..., s : s + 1, :, :])

    return columns._replace(of=of, segment=columns.segment + s)


def _position(request: Request, row: Row) -> int:
    """Where a row stands among its segment's differences or scores."""
    layout = request.study.layout
    sides = layout.challengers if row["quantity"] == "difference" else range(len(layout.models))
    measure = list(request.content.metrics).index(row["metric"])
    return measure * len(sides) + sides.index(layout.models.index(row["model"]))


def distribution(request: Request) -> DistributionDisplay:
    rows, panels = of_one_segment(request)
    found, n_segments = request.findings, len(request.content.support)
    drawn = {"difference": found.differences, "score": found.replicates}
    columns = []
    for row in rows:
        values = drawn[row["quantity"]]
        first = request.one_segment * values.shape[1] // n_segments
        columns.append(values[:, first + _position(request, row)])
    models = request.content.models
    return DistributionDisplay(pd.DataFrame(rows), panels, models, np.column_stack(columns))


def _sizes(evidence: Evidence) -> list[int]:
    """The numbers of resamples at which to read the interval."""
    fewest = evidence.fewest if isinstance(evidence, Refitted) else FEWEST_RESAMPLES
    ends = list(range(1, len(evidence.replicates) + 1))
    if isinstance(evidence, CrossValidated):  # part of a repeat would leave rows untested
        ends = [repeat.stop for repeat in evidence.repeats]
    ends = [n for n in ends if n >= fewest]
    chosen = np.linspace(0, len(ends) - 1, min(_READINGS, len(ends))).round().astype(int)
    return [ends[i] for i in chosen]


def _first(evidence: Evidence, n: int) -> Evidence:
    """What the first `n` resamples alone would have shown."""
    shortened: dict[str, Any] = {"replicates": evidence.replicates[:n]}
    if isinstance(evidence, TwoSided):
        shortened |= {"of_test": evidence.of_test[:n], "of_training": evidence.of_training[:n]}
    if isinstance(evidence, CrossValidated):
        shift = defined_mean(evidence.spread[:n]) - defined_mean(evidence.spread)
        shortened |= {
            "estimates": evidence.estimates + shift,
            "spread": evidence.spread[:n],
            "repeats": [repeat for repeat in evidence.repeats if repeat.stop <= n],
        }
    return replace(evidence, **shortened)


def stability(request: Request) -> StabilityDisplay:
    study, (method, alpha, simultaneous) = request.study, request.settings
    evidence = study.evidence
    sizes = _sizes(evidence)
    if method in ANALYTIC_METHODS:
        raise request.refusal(f"follows resampled intervals, but method={method!r} is a formula.")
    if len(sizes) < 2:
        raise request.refusal(
            "needs more resamples than the fewest that give an interval (with refit='cv', more "
            f"than one repeat), but got {len(evidence.replicates)}. Raise n_resamples."
        )
    if simultaneous and request.one_segment:
        raise request.refusal("follows simultaneous intervals on the whole cohort only.")
    rows, panels = of_one_segment(request)
    readings = []
    for quantity, own in grouped(rows, "quantity").items():
        columns = _columns(request, quantity)
        scale = score_scale(evidence, study.layout, columns)
        is_joint = simultaneous and quantity == "difference"
        positions = [_position(request, row) for row in own]
        for n in sizes:
            first = _first(evidence, n)
            found = estimate(
                first, columns, scale, method, alpha, tested=is_joint, simultaneous=is_joint
            )
            readings += [
                {key: row[key] for key in ("panel", "segment", "metric", "model", "quantity")}
                | {"n_resamples": n, "ci_low": found.low[j], "ci_high": found.high[j]}
                | {"mc_error": found.mc_error[j]}
                for row, j in zip(own, positions, strict=True)
            ]
    return StabilityDisplay(pd.DataFrame(readings), panels, request.content.models)
