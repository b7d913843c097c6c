"""From scores by segment, metric and model to the columns that the tables report."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._counts import Array
from .slabs import by_rows

ROUNDING = 1e-12
"""Two scores that differ by less than this share of their size are equal."""

_STEP = 1 / 64

SIGN_OF_GAIN = {"higher": 1.0, "lower": -1.0, "target": np.nan}


@dataclass(frozen=True)
class Measure:
    """What inference needs to know of a metric."""

    name: str
    direction: str
    bounds: tuple[float, float] = (-np.inf, np.inf)
    target: float | None = None
    is_loss: bool = False
    has_winner: bool = True
    parts: Mapping[int, float] = field(default_factory=dict)
    """For an aggregate, the weight of the metric at each position."""
    without_skill: float = np.nan
    """The score of a model that has learnt nothing, where the rows do not decide it."""
    base_name: str | None = None
    """What it shares with the same metric at other horizons or thresholds."""

    @property
    def has_status(self) -> bool:
        return can_be_on_target(self.target, self.has_winner, len(self.parts))


def can_be_on_target(target: float | None, is_one_measure: bool, n_parts: int) -> bool:
    """Not where the sides have different measures, nor in a sum, whose errors may cancel."""
    return target is not None and is_one_measure and n_parts < 2


class Columns(NamedTuple):
    """Quantities that get an interval. The arrays hold one position per column."""

    of: Callable[[Array], Array]
    """Takes (..., n_segments, n_metrics, n_models) to (..., n_columns)."""
    segment: Array
    measure: Array
    model: Array
    reference: Array | None
    """The model that is subtracted, if any."""
    low: Array
    high: Array
    is_percentage: bool = False

    def drawn(self, replicates: Array) -> Array:
        """Like `of`, for many resamples: a new array, which is all the memory that this takes."""
        return by_rows(self.of, replicates, self.model.size)

    def where(self, kept: Array) -> "Columns":
        """Some of the columns."""
        kept = np.arange(self.model.size)[kept]
        return Columns(
            lambda values: self.of(values)[..., kept],
            self.segment[kept],
            self.measure[kept],
            self.model[kept],
            None if self.reference is None else self.reference[kept],
            self.low[kept],
            self.high[kept],
            self.is_percentage,
        )


def less(values: Array, reference: Array) -> Array:
    """Their difference; zero where that is only rounding."""
    difference, least = values - reference, np.abs(reference)
    least *= ROUNDING
    difference[np.abs(difference) <= least] = 0
    return difference


def changes(columns: Columns, centre: Array, deviations: Array) -> Array:
    """What `deviations` of the scores do to each column, to first order.

    A ratio of two scores on a few rows has heavy tails that their means do not have.
    """
    return (columns.of(centre + _STEP * deviations) - columns.of(centre)) / _STEP


@dataclass(frozen=True)
class Layout:
    """The names along each axis. `measures` lists the metrics, then the aggregates.

    A refit's estimate is a mean over resamples, and two models may be defined in different ones.
    So its scores are held `by_pair`: the last axis has each model once for every partner, undefined
    wherever that partner is. A model's own score is the one with itself as its partner. Partners of
    one kind, which are undefined in the same places, share their position.
    """

    segments: list[str]
    measures: list[Measure]
    models: list[str]
    baseline: int
    by_pair: bool = False
    kinds: tuple[int, ...] = ()
    """Each model's kind as a partner, numbered from 0. If empty, each is of its own kind."""

    @cached_property
    def kind_of(self) -> Array:
        return np.array(self.kinds or range(len(self.models)))

    @cached_property
    def n_kinds(self) -> int:
        return int(self.kind_of.max()) + 1 if self.by_pair else 1

    @property
    def challengers(self) -> list[int]:
        return [model for model in range(len(self.models)) if model != self.baseline]

    @property
    def n_positions(self) -> int:
        """The length of the scores' last axis."""
        return len(self.models) * self.n_kinds

    def like_baseline(self, twins: list[list[int]]) -> set[tuple[int, int]]:
        """Each segment and challenger that has the same entry of `twins` as the baseline."""
        old, others = self.baseline, self.challengers
        return {(s, j) for s, twin in enumerate(twins) for j in others if twin[j] == twin[old]}

    def position(self, model: Array | int, partner: Array | int) -> Array | int:
        """Where the scores of `model` stand, as compared with `partner`."""
        return model * self.n_kinds + self.kind_of[partner] if self.by_pair else model

    def held(self, values: Array) -> Array:
        """Scores with a last axis of models, as this layout holds them."""
        if not self.by_pair:
            return values
        is_defined = ~np.isnan(values)
        if self.kinds:
            is_defined = is_defined @ (self.kind_of[:, None] == np.arange(self.n_kinds))
        paired = np.where(is_defined[..., None, :], values[..., :, None], np.nan)
        return paired.reshape(*values.shape[:-1], self.n_positions)

    def own(self, values: Array) -> Array:
        """Each model's own scores, with the aggregates: (..., n_measures, n_models)."""
        if self.n_kinds > 1:
            every = np.arange(len(self.models))
            values = values[..., self.position(every, every)]
        return self.with_aggregates(values)

    def with_aggregates(self, values: Array) -> Array:
        """Extend the metrics' axis, which is the last but one."""
        sums = [
            sum(weight * values[..., [part], :] for part, weight in measure.parts.items())
            for measure in self.measures
            if measure.parts
        ]
        return np.concatenate([values, *sums], axis=-2) if sums else values

    def least_of_parts(self, values: Array) -> Array:
        """Extend (n_segments, n_metrics) to the aggregates, each with its parts' least value."""
        least = [np.fmin.reduce(values[:, list(m.parts)], axis=1) for m in self.measures if m.parts]
        return np.column_stack([values, *least])

    def levels(self) -> Columns:
        """Each model's own score."""

        def of(values: Array) -> Array:
            return _flat(self.own(values))

        segment, measure, model = self._grid(len(self.models))
        low, high = np.array([m.bounds for m in self.measures])[measure].T
        return Columns(of, segment, measure, model, None, low, high)

    def differences(self, pairs: list[tuple[int, int]] | None = None) -> Columns:
        """Each challenger less the baseline, or each (model, reference) of `pairs`."""
        if pairs is None:
            pairs = [(model, self.baseline) for model in self.challengers]
        models, references = np.array(pairs, dtype=np.intp).reshape(-1, 2).T

        def of(values: Array) -> Array:
            values = self.with_aggregates(values)
            reference = values[..., self.position(references, models)]
            return _flat(less(values[..., self.position(models, references)], reference))

        segment, measure, pair = self._grid(len(pairs))
        span = np.array([m.bounds[1] - m.bounds[0] for m in self.measures])[measure]
        return Columns(of, segment, measure, models[pair], references[pair], -span, span)

    def percentages(self) -> Columns:
        """For losses, each difference as a percentage of the size of the baseline's score."""
        differences = self.differences()
        kept = np.array([m.is_loss for m in self.measures])[differences.measure]
        segment, measure = differences.segment[kept], differences.measure[kept]
        baseline = self.position(self.baseline, differences.model[kept])

        def of(values: Array) -> Array:
            size = np.abs(self.with_aggregates(values)[..., segment, measure, baseline])
            return 100 * differences.of(values)[..., kept] / np.where(size > 0, size, np.nan)

        lowest, highest = np.array([m.bounds for m in self.measures])[measure].T
        low, high = np.where(lowest >= 0, -100, -np.inf), np.where(highest <= 0, 100, np.inf)
        reference = np.full(segment.size, self.baseline)
        return Columns(of, segment, measure, differences.model[kept], reference, low, high, True)

    def _grid(self, n_last: int) -> Array:
        return np.indices((len(self.segments), len(self.measures), n_last)).reshape(3, -1)


def _flat(values: Array) -> Array:
    return values.reshape(*values.shape[:-3], math.prod(values.shape[-3:]))
