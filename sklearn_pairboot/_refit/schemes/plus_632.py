"""Efron and Tibshirani's .632+: out-of-bag scores, each blended with the apparent one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._counts import Array, Batch
from ..._inference.refit import defined_mean
from ..._metrics.base import Metric
from ..._metrics.grid import MetricGrid
from ..._predict.fitted import Fitted
from ..._predict.rows import take_rows
from ..._resampling.schemes import Purpose, stream
from ..._resampling.splits import Split
from ..._result.records import Design, Settings
from ..assessor import Assessor
from ..collector import Collector
from ..task import RefitJob
from .out_of_bag import Bagged, OutOfBag

_MOST_PAIRS = 250_000


class Plus632(OutOfBag):
    """The splits are those of `OutOfBag`. One more fit is scored on its own training rows."""

    refit = ".632+"
    shuffles = True

    def check(self, settings: Settings, metrics: Sequence[Metric]) -> None:
        super().check(settings, metrics)
        for metric in metrics:
            if metric.traits.direction == "target":
                raise ValueError(
                    f"refit='.632+' measures overfitting as a worse score, but {metric.name!r} has "
                    "no better direction. Use refit=True."
                )
            if metric.traits.scores_groups:
                raise ValueError(
                    f"refit='.632+' pairs every outcome with every prediction, which "
                    f"{metric.name!r} cannot score, since it scores each group. Use refit=True."
                )

    def describe(self, method: str) -> Design:
        blends = "out-of-bag scores, each blended with the apparent score by the .632+ rule"
        interval = (
            f"Percentiles of the {blends}."
            if method == "percentile"
            else f"t interval for the mean of the {blends}, widened to hold the interval without "
            "that blend, which flatters a model that memorises."
        )
        return replace(
            super().describe(method),
            resampling=".632+",
            interval=f"{interval} {self.describe_draws()}",
        )

    def collect(self, collector: Collector) -> Bagged:
        bagged, rows = super().collect(collector), np.flatnonzero(self.has_weight)
        # Fitted last, since a fit without test rows of its own is a poor check on `memory`.
        everything = Split(rows, rows, np.ones((1, self.units.size), np.uint8))
        apparent, whole = collector.original(everything, _keep_no_information)
        blends = _blend(
            bagged.replicates, apparent, collector.layout.held(whole.kept), -bagged.gain
        )
        return replace(bagged, estimates=defined_mean(blends), replicates=blends, is_blended=True)


@np.errstate(all="ignore")
def _blend(out_of_bag: Array, apparent: Array, chance: Array, sign: Array) -> Array:
    """`sign` is 1 for a loss and -1 for a score."""
    gap, room = sign * (out_of_bag - apparent), sign * (chance - apparent)
    capped = np.minimum(gap, room)
    overfitting = np.where((gap > 0) & (room > 0), capped / room, 0)
    extra = capped * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    return apparent + sign * (0.632 * gap + extra)


def _keep_no_information(
    job: RefitJob, models: Sequence[Fitted], rows: Array, predictions: Any
) -> Array:
    return no_information(job.assessor, models, rows, job.seed)


def no_information(assessor: Assessor, models: Sequence[Fitted], rows: Array, seed: int) -> Array:
    """Each score where every outcome meets every prediction, of models that stand on `rows`.

    Where the pairs are too many, each row meets a random few.
    """
    segments, weight = (
        [np.arange(rows.size), *assessor.within_segments(rows)],
        assessor.sample.weight,
    )
    found = np.full((len(segments), len(assessor.metrics), len(models)), np.nan)
    for s, within in enumerate(segments):
        if not within.size:
            continue
        order = stream(seed, Purpose.NO_INFORMATION, s).permutation(within)
        n_shifts = min(max(_MOST_PAIRS // within.size, 1), within.size)
        own = np.tile(rows[within], n_shifts)
        other = np.concatenate([np.roll(order, shift) for shift in range(n_shifts)])
        pairs = replace(
            assessor.sample.take(own),
            unit=np.zeros(own.size, np.uint32),
            weight=None if weight is None else weight[own] * weight[rows[other]] / weight.max(),
        )
        predictions = assessor.predict([_Shuffled(model, other) for model in models], own)
        grid = MetricGrid.prepare(assessor.metrics, predictions, pairs)
        found[s] = grid.score(Batch.observed(1)).values[0]
    return found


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
