"""Fixed predictions scored again, with other units or other rows than the resamples have."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._cohort.cohort import Sample
from .._counts import Array
from .._metrics.base import Metric
from .._metrics.grid import MetricGrid, segment_predictions
from .._parallel import Workers
from .._resampling.schemes import Scheme
from .loop import FrozenRun


@dataclass
class Rescoring:
    """Some metrics on the predictions for one sample.

    Attributes
    ----------
    predictions : sequence
        By metric and model.
    segments : sequence of ndarray
        The rows of each segment but the whole.
    n_scores : int
        How many scores a metric gives: one per model, or per point of a curve.
    arrange : callable
        Takes a last axis of those scores to the one that the layout has.
    """

    metrics: Sequence[Metric]
    predictions: Sequence[Sequence[Any]]
    sample: Sample
    segments: Sequence[Array]
    n_scores: int
    seed: int
    n_jobs: int | None
    arrange: Callable[[Array], Array] = np.asarray

    @cached_property
    def rows(self) -> list[Array]:
        """Of the whole sample, then of each segment."""
        return [np.arange(self.sample.n_rows), *self.segments]

    def shares(self, rows: Array, part: Array) -> Array:
        """By `part` of some `rows` and by metric, its share of the weight of rows or groups."""
        mass, group = self.sample.mass[rows], self.sample.outcome.group
        of_rows = of_groups = np.bincount(part, mass) / mass.sum()
        if group is not None:
            mass = mass / np.bincount(group)[group[rows]]
            of_groups = np.bincount(part, mass) / mass.sum()
        return np.column_stack(
            [of_groups if m.traits.scores_groups else of_rows for m in self.metrics]
        )

    def by_segment(self, scheme: Scheme) -> Array:
        """The scores of every segment under a scheme of the sample's own units."""
        segments = [(rows, self.sample.take(rows)) for rows in self.segments]
        return self._run(self.sample, self.predictions, [scheme], segments)[0]

    def regrouped(self, rows: Array, unit: Array, schemes: Sequence[Scheme]) -> list[Array]:
        """As `scores`, for some `rows` that read the counts of `unit`."""
        sample = replace(self.sample.take(rows), unit=unit.astype(np.uint32))
        return self.scores(sample, segment_predictions(self.predictions, rows), schemes)

    def scores(
        self, sample: Sample, predictions: Sequence[Sequence[Any]], schemes: Sequence[Scheme]
    ) -> list[Array]:
        """Under each scheme, of shape (scheme.size, n_metrics, n_scores)."""
        return [values[:, 0] for values in self._run(sample, predictions, schemes, [])]

    def _run(
        self,
        sample: Sample,
        predictions: Sequence[Sequence[Any]],
        schemes: Sequence[Scheme],
        segments: Sequence[tuple[Array, Sample]],
    ) -> list[Array]:
        grid = MetricGrid.prepare(self.metrics, predictions, sample, segments)
        shape = (len(segments) + 1, len(self.metrics), self.n_scores)
        run = FrozenRun(grid, self.metrics, shape, schemes[0].n_units)
        return [each.values for each in run.replicate(schemes, Workers(self.n_jobs, False))]

    def stacked(self, by_segment: Iterable[Array | None]) -> Array:
        """With the segments as the second axis, and NaN where one has fewer scores, or none."""
        parts = list(by_segment)
        size = max((len(part) for part in parts if part is not None), default=1)
        values = np.full((size, len(parts), len(self.metrics), self.n_scores), np.nan)
        for s, part in enumerate(parts):
            if part is not None:
                values[: len(part), s] = part
        return self.arrange(values)
