"""Every metric on every segment, for one set of predictions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._cohort.cohort import Sample
from .._counts import Array, Batch
from .._notice import Reason
from .base import Evaluator, Metric

Cell = tuple[int, int]
"""Positions of a segment and a metric."""


class BatchScores(NamedTuple):
    """What a grid gives for one batch."""

    values: Array
    """Shape (n_resamples, n_cells, n_models), NaN where undefined."""
    failures: list[tuple[Cell, int, Exception | str | Reason]]
    """The reasons that metrics gave themselves, each with its position in the batch."""


def segment_predictions(predictions: Sequence[Sequence[Any]], rows: Array) -> list[list[Any]]:
    """Each metric's predictions on some rows. What metrics shared, they still share."""
    taken = {id(p): p for of_metric in predictions for p in of_metric}
    taken = {key: p[rows] for key, p in taken.items()}
    return [[taken[id(p)] for p in of_metric] for of_metric in predictions]


class MetricGrid:
    """Evaluators, by segment and metric."""

    def __init__(self, evaluators: dict[Cell, Evaluator]) -> None:
        self.evaluators = evaluators

    @classmethod
    def prepare(
        cls,
        metrics: Sequence[Metric],
        predictions: Sequence[Sequence[Any]],
        sample: Sample,
        segments: Sequence[tuple[Array, Sample]] = (),
    ) -> "MetricGrid":
        """For the whole `sample`, then each (rows, sample) in `segments`."""
        parts = [(sample, predictions)]
        parts += [(part, segment_predictions(predictions, rows)) for rows, part in segments]
        with np.errstate(all="ignore"):
            evaluators = {
                (s, m): metric.evaluator(part, of_part[m])
                for s, (part, of_part) in enumerate(parts)
                for m, metric in enumerate(metrics)
            }
        for part, _ in parts:
            part.forget()
        return cls(evaluators)

    def only(self, metrics: Sequence[int]) -> "MetricGrid":
        """The cells of the metrics at these positions."""
        return MetricGrid({cell: e for cell, e in self.evaluators.items() if cell[1] in metrics})

    def score(self, batch: Batch) -> BatchScores:
        failures: list[tuple[Cell, int, Exception | str | Reason]] = []
        values, segment = [], 0
        with np.errstate(all="ignore"):
            for cell, evaluate in self.evaluators.items():
                if cell[0] != segment:
                    segment = cell[0]
                    batch.forget()
                values.append(evaluate(batch))
                if batch.failures:
                    failures += [(cell, *failure) for failure in batch.failures.items()]
                    batch.failures.clear()
        batch.forget()
        stacked = np.array(values).transpose(2, 0, 1)
        return BatchScores(np.where(np.isfinite(stacked), stacked, np.nan), failures)


def describe_failure(failure: Exception | str | Reason) -> Reason:
    """A failure as ``undefined_`` counts it. Text is our own, and so may go into reports."""
    if isinstance(failure, Exception):
        return Reason(type(failure).__name__, str(failure))
    return Reason(failure) if isinstance(failure, str) else failure
