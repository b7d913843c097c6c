"""Scoring predictions on some of the cohort's rows, with the kernels of frozen comparisons."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._cohort.cohort import Sample
from .._counts import Array, Batch
from .._metrics.base import Metric
from .._metrics.grid import Cell, MetricGrid, describe_failure
from .._notice import Notice, Reason
from .._predict.fitted import Fitted


class Assessment(NamedTuple):
    """Scores of shape (n_views, n_segments, n_metrics, n_models)."""

    values: Array
    reasons: dict[Cell, Reason]
    """Why the first view is undefined, where it is not the metric's usual reason."""


@dataclass
class Assessor:
    """The metrics, the whole sample and each segment's rows."""

    metrics: Sequence[Metric]
    sample: Sample
    segments: Sequence[Array]

    def predict(self, models: Sequence[Fitted], rows: Array) -> list[list[Any]]:
        """What each metric needs of each model, for the `rows` that the models stand on."""
        outcome = self.sample.outcome.take(rows)
        with np.errstate(all="ignore"):
            return [metric.predict_all(models, outcome) for metric in self.metrics]

    def certain_errors(
        self, models: Sequence[Fitted], rows: Array
    ) -> dict[tuple[int, int], Notice]:
        """By metric and model, the notice that it rules out what happened in some of `rows`."""
        return {
            (m, j): notice._replace(
                message=f"In one resample: {notice.message}", metric=metric.name
            )
            for m, metric in enumerate(self.metrics)
            for j, model in enumerate(models)
            if metric.side(j).traits.is_clipped
            for notice in metric.side(j).notices(self.sample.take(rows), [model])
            if notice.code == "certain_errors"
        }

    def within_segments(self, rows: Array) -> list[Array]:
        """For each segment, the positions in `rows` that it holds."""
        position = np.full(self.sample.n_rows, -1)
        position[rows] = np.arange(rows.size)
        return [own[own >= 0] for own in (position[segment] for segment in self.segments)]

    def score(
        self, rows: Array, predictions: Sequence[Sequence[Any] | None], views: Iterable[Array]
    ) -> Assessment:
        """Score `rows` under batches of counts of their units. None skips a metric."""
        sample = self.sample.take(rows)
        unit = np.unique(sample.unit, return_inverse=True)[1].astype(np.uint32)
        sample = replace(sample, unit=unit)
        within = self.within_segments(rows)
        present = [0, *(s + 1 for s, own in enumerate(within) if own.size)]
        chosen = {m: of_metric for m, of_metric in enumerate(predictions) if of_metric is not None}
        grid = MetricGrid.prepare(
            [self.metrics[m] for m in chosen],
            list(chosen.values()),
            sample,
            [(own, sample.take(own)) for own in within if own.size],
        )
        kept = list(chosen)
        cells = {(s, m): (present[s], kept[m]) for s, m in grid.evaluators}
        reasons = {
            (s + 1, m): Reason("no test rows")
            for s, own in enumerate(within)
            if not own.size
            for m in kept
        }
        segments, metrics = np.array(list(cells.values())).T
        parts: list[Array] = []
        for counts in views:
            values, failures = grid.score(Batch.of(counts))
            if not parts:
                reasons |= {cells[c]: describe_failure(why) for c, at, why in failures if not at}
            shape = (len(values), len(within) + 1, len(self.metrics), values.shape[-1])
            parts.append(np.full(shape, np.nan))
            parts[-1][:, segments, metrics] = values
        return Assessment(np.concatenate(parts), reasons)
