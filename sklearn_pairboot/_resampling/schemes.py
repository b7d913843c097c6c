"""The ways to draw resamples, each as numbered batches of counts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from enum import IntEnum
from numbers import Integral
from typing import Any

import numpy as np

from .._cohort.columns import refuse
from .._counts import LANES, Array, Batch, empty_blocks
from .multinomial import Multinomial

_BATCH_BYTES = 2**19  # several blocks make a batch only while it stays in the processor's cache
_MOST_BLOCKS = 8


def read_seed(random_state: Any) -> int:
    """The whole number that decides every draw. NumPy's global state is not touched."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**32))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**32, dtype=np.int64))
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    raise ValueError(
        "random_state must be None, a non-negative integer, or a NumPy Generator or RandomState; "
        f"got {random_state!r}."
    )


class Purpose(IntEnum):
    """What a random stream is for. The numbers decide what a seed gives, so they never change."""

    RESAMPLES = 0
    JACKKNIFE = 1
    OUT_OF_BAG_PARTS = 2
    FOLDS = 3
    MODEL_SEEDS = 4
    NO_INFORMATION = 5
    GLOBAL_STATE = 6
    CROSSED_PARTS = 10
    HALVES = 11
    BALANCED_HALVES = 12
    RUN_SPLITS = 26
    CONTRAST_PARTS = 29
    BUCKETS = 40
    WITHIN_BINS = 41
    COPIES_LEFT_OUT = 50


def stream(seed: int, purpose: Purpose, *key: int) -> np.random.Generator:
    """An independent generator for each `purpose` and `key`."""
    sequence = np.random.SeedSequence(seed, spawn_key=(purpose.value, *key))
    return np.random.Generator(np.random.SFC64(sequence))


class Scheme(ABC):
    """`size` resamples of `n_units` units. Any batch can be drawn without the others."""

    seconds_a_count = 4e-10
    """Roughly what drawing costs, which decides whether threads are worth starting."""

    def __init__(self, n_units: int, size: int) -> None:
        self.n_units = n_units
        self.size = size
        self.batch_size = LANES * min(max(_BATCH_BYTES // (n_units * LANES), 1), _MOST_BLOCKS)

    @property
    def n_batches(self) -> int:
        return -(-self.size // self.batch_size)

    def span(self, index: int) -> range:
        """The resamples in batch `index`."""
        return range(index * self.batch_size, min((index + 1) * self.batch_size, self.size))

    @abstractmethod
    def batch(self, index: int) -> Batch:
        """Draw batch `index`."""

    def __iter__(self) -> Iterator[Array]:
        """Each resample's count per unit."""
        for index in range(self.n_batches):
            batch = self.batch(index)
            yield from (batch.counts(position).copy() for position in range(batch.size))


class Bootstrap(Scheme):
    """Units drawn with replacement within their strata."""

    def __init__(self, stratum: Array, size: int, seed: int) -> None:
        super().__init__(stratum.size, size)
        self.multinomial = Multinomial(stratum)
        self.seed = seed

    def batch(self, index: int) -> Batch:
        size = len(self.span(index))
        blocks = empty_blocks(size, self.n_units)
        self.multinomial.fill(blocks, stream(self.seed, Purpose.RESAMPLES, index))
        return Batch(blocks, size)


class Given(Scheme):
    """The user's own resamples, as lists of units."""

    def __init__(self, resamples: Sequence[Any], n_units: int, unit_name: str) -> None:
        super().__init__(n_units, len(resamples))
        if not self.size:
            raise ValueError("resampling is an empty list. Pass None to draw resamples at random.")
        self.resamples = [np.array(units) for units in resamples]
        for number, units in enumerate(self.resamples):
            if units.ndim != 1 or not units.size or units.dtype.kind not in "iu":
                raise ValueError(
                    f"Resample {number} in resampling must be a non-empty list of integer "
                    f"positions, got shape {units.shape} and type {units.dtype}."
                )
            refuse(
                (units < 0) | (units >= n_units),
                units,
                f"Resample {number} in resampling",
                f"positions outside 0 to {n_units - 1}",
                f"Positions are 0-based and count {unit_name}s in order of first appearance.",
            )

    def batch(self, index: int) -> Batch:
        chosen = (self.resamples[number].astype(np.intp) for number in self.span(index))
        counts = [np.bincount(units, minlength=self.n_units).astype(np.int32) for units in chosen]
        return Batch.of(np.array(counts))
