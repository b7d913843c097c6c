"""The loop over resamples of fixed predictions."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from joblib import effective_n_jobs

from .._counts import LANES, Array, Batch
from .._metrics.base import Metric
from .._metrics.grid import BatchScores, Cell, MetricGrid, describe_failure
from .._notice import Reason
from .._parallel import Progress, Workers, run_tasks
from .._resampling.schemes import Scheme

_TASK_SECONDS = 0.5  # keeps the bar moving, and Ctrl-C prompt
_WORTH_THREADS = 0.02  # seconds of work; under that, threads mostly wait for the GIL
_WORTH_PROCESSES = 5.0  # each one has to import scikit-learn first


@dataclass
class SchemeScores:
    """Scores of shape (n_resamples, n_segments, n_metrics, n_models)."""

    values: Array
    reasons: dict[Cell, dict[int, Reason]] = field(default_factory=dict)
    """Why a replicate is undefined, by resample, where the metric's usual reason is not it."""


@dataclass
class _Track:
    """Metrics that are run in the same way."""

    grid: MetricGrid
    is_replayed: bool
    seconds: float = 0.0
    """What one call takes: a block of resamples for kernels, one resample for replay."""


class FrozenRun:
    """Scores a grid on the observed sample, then on any schemes."""

    def __init__(
        self, grid: MetricGrid, metrics: Sequence[Metric], shape: tuple[int, int, int], n_units: int
    ) -> None:
        self.shape = shape
        self.tracks = []
        self.estimates = np.empty(shape)
        self.failures: dict[Cell, Exception | str | Reason] = {}
        observed = Batch.observed(n_units)
        for is_replayed in (False, True):
            chosen = [
                m for m, metric in enumerate(metrics) if metric.traits.is_replayed == is_replayed
            ]
            if not chosen:
                continue
            track = _Track(grid.only(chosen), is_replayed)
            start = time.perf_counter()
            values, failures = track.grid.score(observed)
            track.seconds = time.perf_counter() - start
            self.estimates[tuple(np.array(list(track.grid.evaluators)).T)] = values[0]
            self.failures |= {cell: failure for cell, _, failure in failures}
            self.tracks.append(track)

    def replicate(self, schemes: Sequence[Scheme], workers: Workers) -> list[SchemeScores]:
        """The replicates of each scheme. Timings decide how work is split, never its result."""
        found = [SchemeScores(np.empty((scheme.size, *self.shape))) for scheme in schemes]
        total = sum(scheme.size for scheme in schemes)
        with Progress(total, workers.verbose) as progress:
            for track in self.tracks:
                n_jobs = _count_workers(track, schemes, workers.n_jobs)
                tasks = _split(track, schemes, n_jobs)
                arguments = ((track.grid, schemes[s], index, part) for s, index, part in tasks)
                results = run_tasks(_score_part, arguments, n_jobs, threads=not track.is_replayed)
                segments, metrics = np.array(list(track.grid.evaluators)).T
                for (s, index, part), (values, failures) in zip(tasks, results, strict=True):
                    first = schemes[s].span(index).start + part.start
                    found[s].values[first : first + len(part), segments, metrics] = values
                    for cell, position, why in failures:
                        by_resample = found[s].reasons.setdefault(cell, {})
                        by_resample[first + position] = describe_failure(why)
                    if track is self.tracks[-1]:  # replay, where there is any, takes the time
                        progress.advance(len(part))
        return found


def _count_workers(track: _Track, schemes: Sequence[Scheme], n_jobs: int | None) -> int:
    total = sum(scheme.size for scheme in schemes)
    if track.is_replayed:
        # A count of processes is an order; -1 only asks for speed.
        is_small = n_jobs is not None and n_jobs < 0 and track.seconds * total < _WORTH_PROCESSES
    else:
        drawing = schemes[0].seconds_a_count * schemes[0].n_units * total
        is_small = drawing + (track.seconds - 3e-4) * total / LANES < _WORTH_THREADS
    return 1 if is_small else effective_n_jobs(n_jobs)


def _split(track: _Track, schemes: Sequence[Scheme], workers: int) -> list[tuple[int, int, range]]:
    """Tasks: a scheme, one of its batches, and positions in that batch."""
    tasks = []
    for s, scheme in enumerate(schemes):
        step = scheme.batch_size
        if track.is_replayed:
            in_time = math.ceil(_TASK_SECONDS / max(track.seconds, 1e-6))
            step = min(step, in_time, math.ceil(schemes[0].size / (8 * workers)))
        for index in range(scheme.n_batches):
            positions = range(len(scheme.span(index)))
            tasks += [(s, index, positions[start : start + step]) for start in positions[::step]]
    return tasks


def _score_part(grid: MetricGrid, scheme: Scheme, index: int, part: range) -> BatchScores:
    values, failures = grid.score(scheme.batch(index).part(part))
    return BatchScores(
        values, [(cell, at, describe_failure(error)) for cell, at, error in failures]
    )
