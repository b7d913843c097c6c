"""The ``aggregate`` and ``margin`` arguments."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._counts import Array
from .layout import SIGN_OF_GAIN, Measure


def _is_finite(value: Any) -> bool:
    return (
        isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))
    )


def _position(name: Any, measures: list[Measure], argument: str) -> int:
    names = [measure.name for measure in measures]
    if name not in names:
        raise ValueError(f"{argument} names {name!r}, which is not among the metrics: {names}.")
    return names.index(name)


def read_aggregates(aggregate: Any, measures: list[Measure]) -> list[Measure]:
    """The weighted sums of `measures` that `aggregate` asks for."""
    if aggregate is None:
        return []
    if not isinstance(aggregate, Mapping) or not all(
        isinstance(weights, Mapping) for weights in aggregate.values()
    ):
        raise TypeError(
            f"aggregate must look like {{'name': {{metric: weight, ...}}}}, got {aggregate!r}."
        )
    return [_aggregate(str(name), weights, measures) for name, weights in aggregate.items()]


def _aggregate(name: str, weights: Mapping[str, Any], measures: list[Measure]) -> Measure:
    subject = f"aggregate {name!r}"
    if any(name == measure.name for measure in measures):
        raise ValueError(f"{subject} has the name of a metric. Give it its own.")
    if not all(map(_is_finite, weights.values())) or not any(weights.values()):
        raise ValueError(f"{subject} needs finite weights, not all zero; got {dict(weights)}.")
    parts = {_position(key, measures, subject): float(w) for key, w in weights.items()}
    parts = {position: weight for position, weight in parts.items() if weight}
    terms = [(measures[position], weight) for position, weight in parts.items()]
    by_sign = {sign: direction for direction, sign in SIGN_OF_GAIN.items()}
    directions = {by_sign.get(np.sign(w) * SIGN_OF_GAIN[m.direction], "target") for m, w in terms}
    if len(directions) > 1:
        found = ", ".join(f"{w:g} x {m.name} ({m.direction})" for m, w in terms)
        raise ValueError(
            f"The parts of {subject} disagree in direction: {found}. Give a loss a negative "
            "weight to add it to a score, and keep calibration measures apart."
        )
    ends = np.sort([np.multiply(weight, measure.bounds) for measure, weight in terms]).sum(axis=0)
    targets = [weight * measure.target for measure, weight in terms if measure.target is not None]
    return Measure(
        name,
        directions.pop(),
        (ends[0], ends[1]),
        sum(targets) if len(targets) == len(terms) else None,
        all(measure.is_loss for measure, _ in terms),
        all(measure.has_winner for measure, _ in terms),
        parts,
    )


def read_margins(margin: Any, measures: list[Measure]) -> Array | None:
    """Each measure's margin, NaN where it has none."""
    if margin is None:
        return None
    if not isinstance(margin, Mapping):
        if len(measures) > 1:
            raise ValueError(
                f"margin is one number, but there are {len(measures)} metrics, each on its own "
                f"scale. Pass a dict, such as {{{measures[0].name!r}: {margin!r}}}."
            )
        margin = {measures[0].name: margin}
    margins = np.full(len(measures), np.nan)
    for name, value in margin.items():
        position = _position(name, measures, "margin")
        if not _is_finite(value) or value <= 0:
            raise ValueError(
                f"The margin of {name!r} must be a positive number on its scale, got {value!r}."
            )
        if measures[position].direction == "target":
            raise ValueError(
                f"{name!r} has no better direction, so a margin cannot apply to it. "
                "calibration_ sets each model's level against the target."
            )
        margins[position] = value
    return margins
