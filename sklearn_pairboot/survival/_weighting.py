"""One fit of the censoring model per block of resamples, shared by every metric and model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from .._counts import LANES, Array, Batch

LOST = "the last subject followed is censored by the horizon, so there are no censoring weights"


class Fit(NamedTuple):
    """A censoring model at one horizon, for one block of resamples."""

    inverse: Array
    """Shape (n_slots, LANES): one over the chance of being uncensored."""
    total: Array
    """The weight of all subjects, censored or not."""
    is_lost: Array
    """Where nobody is left to stand for those who were censored."""


class Weights(Protocol):
    """A censoring model, laid out for one sample."""

    order: Array
    """The subjects in the order in which their slots lie in memory."""

    def slots(self, position: int) -> Array:
        """Each subject's row of `Fit.inverse` at a horizon; arbitrary if censored by then."""

    def fit(self, counts: Array, n_lanes: int, is_jackknife: bool) -> Iterator[Fit]:
        """The fit at each horizon in turn, each valid until the next is asked for."""


Job = Callable[[Array, Fit], Array]
"""From a block of counts and its fit to values of shape (n_values, LANES)."""


class Weighting:
    """Runs all that needs a fit while it is in the cache, so that only results are kept."""

    def __init__(self, weights: Weights, n_horizons: int) -> None:
        self.weights = weights
        self.jobs: list[list[Job]] = [[] for _ in range(n_horizons)]

    def schedule(self, position: int, job: Job, *, needs_survivors: bool = True) -> "Scheduled":
        """Have `job` run at the horizon at `position`."""
        self.jobs[position].append(job)
        return Scheduled(self, position, len(self.jobs[position]), needs_survivors)

    def run(self, batch: Batch) -> list[list[Array]]:
        """By horizon: where the fit is lost, then the values of each job."""
        found: list[list[list[Array]]] = [[] for _ in self.jobs]
        for start, counts in zip(range(0, batch.size, LANES), batch.blocks, strict=False):
            fits = self.weights.fit(counts, min(batch.size - start, LANES), batch.is_jackknife)
            for fit, jobs, blocks in zip(fits, self.jobs, found, strict=True):
                blocks.append([fit.is_lost, *(job(counts, fit) for job in jobs)])
        return [
            [
                np.concatenate(parts, axis=-1)[..., : batch.size]
                for parts in zip(*blocks, strict=True)
            ]
            for blocks in found
        ]


@dataclass(frozen=True)
class Scheduled:
    """The values of one job, as a function of a batch."""

    weighting: Weighting
    position: int
    number: int
    needs_survivors: bool

    def __call__(self, batch: Batch) -> Array:
        weighting = self.weighting
        key = (weighting, sum(map(len, weighting.jobs)))
        found = batch.shared(key, lambda: weighting.run(batch))[self.position]
        is_lost, values = found[0], found[self.number]
        if not (self.needs_survivors and is_lost.any()):
            return values
        batch.failures.update(dict.fromkeys(np.flatnonzero(is_lost).tolist(), LOST))
        return np.where(is_lost, np.nan, values)
