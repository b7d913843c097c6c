"""One fit of the censoring model per block of resamples, shared by every metric and model."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from ..._counts import LANES, Array, Batch


class Fit(NamedTuple):
    """A censoring model at one horizon, for one block of resamples."""

    inverse: Array
    """Shape (n_slots, LANES): one over the chance of being uncensored."""
    total: Array
    """The weight of all subjects, censored or not."""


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

    def schedule(self, position: int, job: Job) -> Callable[[Batch], Array]:
        """Have `job` run at the horizon at `position`; its values, as a function of a batch."""
        self.jobs[position].append(job)
        return partial(self._values, position, len(self.jobs[position]) - 1)

    def _values(self, position: int, number: int, batch: Batch) -> Array:
        key = (self, sum(map(len, self.jobs)))
        return batch.shared(key, lambda: self._run(batch))[position][number]

    def _run(self, batch: Batch) -> list[list[Array]]:
        """The values of each job, by horizon."""
        found: list[list[list[Array]]] = [[] for _ in self.jobs]
        for start, counts in zip(range(0, batch.size, LANES), batch.blocks, strict=False):
            fits = self.weights.fit(counts, min(batch.size - start, LANES), batch.is_jackknife)
            for fit, jobs, blocks in zip(fits, self.jobs, found, strict=True):
                blocks.append([job(counts, fit) for job in jobs])
        return [
            [
                np.concatenate(parts, axis=-1)[..., : batch.size]
                for parts in zip(*blocks, strict=True)
            ]
            for blocks in found
        ]
