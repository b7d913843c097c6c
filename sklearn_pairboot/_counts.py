"""The currency of the package: resamples as counts, one per unit."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
T = TypeVar("T")

LANES = 64
"""Resamples per block. One unit's counts then fill one cache line, and the compiler knows the
length of every kernel's inner loop."""

_CACHE_LINE = 64


def empty_blocks(n_resamples: int, n_units: int, dtype: DTypeLike = np.uint8) -> Array:
    """Uninitialised counts of shape (blocks, units, LANES), aligned to cache lines."""
    shape = (-(-n_resamples // LANES), n_units, LANES)
    n_bytes = shape[0] * n_units * LANES * np.dtype(dtype).itemsize
    memory = np.empty(n_bytes + _CACHE_LINE, np.uint8)
    start = -memory.__array_interface__["data"][0] % _CACHE_LINE
    return memory[start : start + n_bytes].view(dtype).reshape(shape)


def rows_from_counts(counts: Array) -> Array:
    """Row indices of one resample, in ascending order, from its count per row."""
    return np.repeat(np.arange(counts.size), counts)


def is_total(once: Array, doubled: Array) -> Array:
    """Where a score is a total and not a mean: it is `doubled` when all counts are."""
    return np.isclose(doubled, 2 * once, atol=0) & (once != 0)


def kish_count(weights: Array) -> Array:
    """How many equal weights would be as precise as those along the first axis."""
    return np.asarray(weights.sum(axis=0) ** 2 / np.square(weights).sum(axis=0))


def calm_error(skill: Any, n_events: Any) -> Any:
    """The standard error under which a ranking, `skill` above chance, shows no event escaping it.

    That is half of what one would move it. Under 40 events it is less, as so few often look alike.
    """
    return skill / 2 / np.sqrt(n_events * np.maximum(n_events, 40))


def subset(values: Array | None, rows: Array | slice) -> Array | None:
    """Some `rows` of a column that may be absent."""
    return None if values is None else values[rows]


def tally(codes: Array, copies: Array | None, n_codes: int = 0) -> Array:
    """How many entries have each code, where each stands for its `copies`, or for one."""
    return np.bincount(codes, copies, n_codes).astype(np.int64, copy=False)


def ranked_at(values: Array, copies: Array | None, positions: Array) -> Array:
    """What would stand at these `positions` if the `copies` of all `values` were sorted."""
    if copies is None:
        return np.sort(values)[positions]
    order = np.argsort(values)
    return values[order[np.searchsorted(np.cumsum(copies[order]), positions, "right")]]


class Memo:
    """Keeps work that several metrics share."""

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The value of ``compute()``, worked out once per `key`."""
        kept = self.__dict__.setdefault("_shared", {})
        if key not in kept:
            kept[key] = compute()
        return kept[key]

    def forget(self) -> None:
        """Release what `shared` has kept."""
        self.__dict__.pop("_shared", None)


@dataclass(eq=False)
class Batch(Memo):
    """Some resamples, laid out for the kernels.

    Attributes
    ----------
    blocks : ndarray of shape (n_blocks, n_units, LANES)
        Counts. Lanes past `size` are padding: valid counts whose scores are discarded. They
        are floats for cells of many rows: the share of its copies that each has drawn.
    size : int
        Number of resamples.
    is_jackknife : bool
        Whether the counts are deletions, scaled to whole numbers. Kernels do not depend on the
        scale of the counts; whatever does must read a positive count as one copy.
    failures : dict
        Where a metric leaves its own reason for an undefined replicate, by position in the batch.
    """

    blocks: Array
    size: int
    is_jackknife: bool = False
    failures: dict[int, Exception | str] = field(default_factory=dict)

    @classmethod
    def of(cls, counts: Array) -> "Batch":
        """Lay out whole-number counts of shape (n_resamples, n_units)."""
        size, n_units = counts.shape
        blocks = empty_blocks(size, n_units, np.uint8 if counts.max() < 256 else np.int32)
        blocks.fill(1)
        for block, start in zip(blocks, range(0, size, LANES), strict=True):
            block[:, : size - start] = counts[start : start + LANES].T
        return cls(blocks, size)

    @classmethod
    def observed(cls, n_units: int) -> "Batch":
        """The sample itself: every unit once."""
        blocks = empty_blocks(1, n_units)
        blocks.fill(1)
        return cls(blocks, 1)

    def map(self, function: Callable[..., Array], *arguments: Any) -> Array:
        """Join ``function(block, *arguments)`` over the blocks, resamples on the last axis."""
        parts = [function(block, *arguments) for block in self.blocks]
        joined = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
        return joined[..., : self.size]

    def counts(self, position: int) -> Array:
        """A view of one resample's count per unit."""
        return self.blocks[position // LANES, :, position % LANES]

    def rows(self, position: int, unit: Array) -> Array:
        """Row indices of one resample, given each row's `unit`."""
        counts = self.counts(position)[unit]
        return np.flatnonzero(counts) if self.is_jackknife else rows_from_counts(counts)

    def left_out(self) -> "Batch":
        """The units that each resample did not draw, once each."""
        return Batch((self.blocks == 0).view(np.uint8), self.size)

    def part(self, positions: range) -> "Batch":
        """A batch of some of the resamples."""
        if len(positions) == self.size:
            return self
        part = Batch.of(np.array([self.counts(position) for position in positions]))
        part.is_jackknife = self.is_jackknife
        return part
