"""The ``aggregate`` and ``margin`` arguments."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._counts import Array
from .layout import SIGN_OF_GAIN, Measure

_PERCENTAGE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", re.ASCII)


class Margins(NamedTuple):
    """Each measure's margin, NaN where it has none; a share of a score where it `is_relative`."""

    size: Array
    is_relative: Array

    def at(self, measure: Any, reference: Any) -> Array:
        """On the scale of each `measure`, given the scores that a percentage is of."""
        return self.size[measure] * np.where(self.is_relative[measure], np.abs(reference), 1)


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
        sum(weight * measure.without_skill for measure, weight in terms),
    )


def read_margins(margin: Any, measures: list[Measure]) -> Margins | None:
    """The margins that `margin` asks for. A run's name stands for its horizons or thresholds."""
    if margin is None:
        return None
    if not isinstance(margin, Mapping):
        if len({m.base_name or m.name for m in measures}) > 1 and not isinstance(margin, str):
            raise ValueError(
                f"margin is one number, but there are {len(measures)} metrics, each on its own "
                f"scale. Pass a dict, such as {{{measures[0].name!r}: {margin!r}}}, or a "
                "percentage of the baseline's score, such as '2%'."
            )
        ranked = [m for m in measures if m.direction != "target" and m.has_winner]
        margin = {measure.name: margin for measure in ranked or measures}
    margins = Margins(np.full(len(measures), np.nan), np.zeros(len(measures), dtype=bool))
    of_runs = {
        m.name: margin[m.base_name] for m in measures if m.base_name and m.base_name in margin
    }
    runs = {m.base_name for m in measures} - {None, *(m.name for m in measures)}
    for name, value in (of_runs | {k: v for k, v in margin.items() if k not in runs}).items():
        position = _position(name, measures, "margin")
        measure = measures[position]
        percentage = _PERCENTAGE.fullmatch(value) if isinstance(value, str) else None
        size = float(percentage[1]) / 100 if percentage else value
        if not _is_finite(size) or size <= 0:
            raise ValueError(
                f"The margin of {name!r} must be a positive number on its scale, or a percentage "
                f"such as '2%'; got {value!r}."
            )
        if measure.direction == "target" and measure.target is None:
            raise ValueError(
                f"{name!r} has no better direction and no target, so a margin cannot apply to it."
            )
        if measure.direction == "target" and percentage and measure.target == 0:
            raise ValueError(
                f"The margin of {name!r} is the tolerance around its target of 0, so it cannot be "
                f"a percentage; got {value!r}. Pass a number on its scale."
            )
        margins.size[position], margins.is_relative[position] = size, bool(percentage)
    return margins
