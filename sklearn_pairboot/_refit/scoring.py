"""Scoring predictions on some of the cohort's rows, with the kernels of frozen comparisons."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._cohort.cohort import Sample
from .._counts import Array, Batch
from .._metrics.base import Metric
from .._metrics.grid import Cell, MetricGrid, describe_failure
from .._notice import Reason
from .._predict.fitted import Fitted
from .._predict.stand_in import take_rows
from .._resampling.schemes import Purpose, stream

_MOST_PAIRS = 250_000


class Scored(NamedTuple):
    """Scores of shape (n_views, n_segments, n_metrics, n_models)."""

    values: Array
    reasons: dict[Cell, Reason]
    """Why the first view is undefined, where it is not the metric's usual reason."""


@dataclass
class Scorer:
    """The metrics, the whole sample and each segment's rows."""

    metrics: Sequence[Metric]
    sample: Sample
    segments: Sequence[Array]

    def predict(self, models: Sequence[Fitted], rows: Array) -> list[list[Any]]:
        """What each metric needs of each model, for the `rows` that the models stand on."""
        outcome = self.sample.outcome.take(rows)
        with np.errstate(all="ignore"):
            return [metric.predict_all(models, outcome) for metric in self.metrics]

    def score(
        self, rows: Array, predictions: Sequence[Sequence[Any] | None], views: Iterable[Array]
    ) -> Scored:
        """Score `rows` under batches of counts of their units. None skips a metric."""
        sample = self.sample.take(rows)
        unit = np.unique(sample.unit, return_inverse=True)[1].astype(np.uint32)
        sample = replace(sample, unit=unit)
        position = np.full(self.sample.n_rows, -1)
        position[rows] = np.arange(rows.size)
        within = [own[own >= 0] for own in (position[segment] for segment in self.segments)]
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
        return Scored(np.concatenate(parts), reasons)

    def without_information(self, models: Sequence[Fitted], seed: int) -> Array:
        """Each score where every outcome meets every prediction, of models that stand on all rows.

        Where the pairs are too many, each row meets a random few.
        """
        found = []
        for s, rows in enumerate([np.arange(self.sample.n_rows), *self.segments]):
            order = stream(seed, Purpose.NO_INFORMATION, s).permutation(rows)
            n_shifts = min(max(_MOST_PAIRS // rows.size, 1), rows.size)
            own = np.tile(rows, n_shifts)
            other = np.concatenate([np.roll(order, shift) for shift in range(n_shifts)])
            weight = self.sample.weight
            pairs = replace(
                self.sample.take(own),
                unit=np.zeros(own.size, np.uint32),
                weight=None if weight is None else weight[own] * weight[other] / weight.max(),
            )
            predictions = self.predict([_Shuffled(model, other) for model in models], own)
            grid = MetricGrid.prepare(self.metrics, predictions, pairs)
            found.append(grid.score(Batch.observed(1)).values[0])
        return np.array(found)


class _Shuffled(Fitted):
    """A model's stored predictions, for other rows."""

    def __init__(self, model: Fitted, rows: Array) -> None:
        self.model, self.rows = model, rows
        super().__init__(model.name, model.estimator, None)

    @property
    def X(self) -> Any:  # most metrics never read it, and it may be large
        return self.shared("X", lambda: take_rows(self.model.X, self.rows))

    @X.setter
    def X(self, value: None) -> None:
        pass

    def derived(self, key: tuple[Any, ...], predict: Any) -> Any:
        return take_rows(np.asarray(self.model.derived(key, predict)), self.rows)

    def output(self, method: str) -> Any:
        output = self.model.output(method)
        if isinstance(output, list) and isinstance(output[0], np.ndarray):
            return [part[self.rows] for part in output]
        return take_rows(output, self.rows)
