"""Where another pass should cut the scores, given what a histogram has shown."""

from typing import NamedTuple

import numpy as np

from .._counts import Array
from .._jit import kernel
from .._metrics.kernels.search import search_together
from .binning import TOLERANCE
from .histogram import Bins

_BLOCK = 64
_FEWEST_PARTS = 16


class Cuts(NamedTuple):
    """Ranges of keys, each divided evenly: a key's label is ``first + (key - low >> shift)``."""

    low: Array
    high: Array
    shift: Array
    first: Array

    @classmethod
    def at(cls, low: Array) -> "Cuts":
        """One label for each range, from `low` to the next. The first begins at 0."""
        high = np.append(low[1:], low[:1]) - np.uint64(1)
        return cls(
            low, high, np.full(low.size, 64, np.uint64), np.arange(low.size, dtype=np.uint64)
        )

    @property
    def n_labels(self) -> int:
        return int(self.first[-1] + ((self.high[-1] - self.low[-1]) >> self.shift[-1])) + 1

    def label(self, keys: Array) -> tuple[Array, Array]:
        """The rows that lie in a range, and their labels."""
        return _label(keys, *self)


@kernel
def _label(keys: Array, low: Array, high: Array, shift: Array, first: Array) -> tuple[Array, Array]:
    rows, labels = np.empty(keys.size, np.intp), np.empty(keys.size, np.uint64)
    place, n_found = np.empty(_BLOCK, np.uintp), 0
    for start in range(0, keys.size, _BLOCK):
        block = keys[start : start + _BLOCK]
        search_together(place, low, block)
        for j in range(block.size):
            at = place[j]
            if low[at] <= block[j] <= high[at]:
                rows[n_found] = start + j
                labels[n_found] = first[at]
                if shift[at] < 64:
                    labels[n_found] += (block[j] - low[at]) >> shift[at]
                n_found += 1
    return rows[:n_found], labels[:n_found]


def finer_cuts(
    bins: Bins, errors: Array, is_urgent: Array, n_rows: int, most: int
) -> tuple[Cuts, Array, int]:
    """Divide the bins with the largest `errors`, and those that are urgent, into about `most`.

    Also returns which bins these are, and how many of their parts are likely to hold a row.
    """
    order = np.argsort(errors)
    is_chosen = is_urgent.copy()
    is_chosen[order[np.cumsum(errors[order]) > TOLERANCE / 4]] = True
    # Parts in proportion to the root of each error leave the least error in all.
    roots = np.sqrt(errors[is_chosen])
    parts = np.where(is_urgent[is_chosen], most, roots * roots.sum() / (TOLERANCE / 2))
    parts = np.clip(parts, _FEWEST_PARTS, most)
    weight = bins.weights.sum(axis=0)
    rows = 1 + n_rows * weight[is_chosen] / weight.sum()
    while np.minimum(parts, rows).sum() > most and parts.max() > 2:
        parts = np.maximum(parts / 1.5, 2)
    low, high = bins.low[is_chosen], bins.high[is_chosen]
    shift = np.ceil(np.log2((high - low + np.uint64(1)) / parts)).clip(0).astype(np.uint64)
    shift = np.minimum(shift, np.log2(high - low).astype(np.uint64) - (high - low > 2**52))
    sizes = ((high - low) >> shift) + np.uint64(1)
    cuts = Cuts(low, high, shift, np.cumsum(sizes) - sizes)
    return cuts, is_chosen, int(np.minimum(sizes, rows).sum())


def even_cuts(bins: Bins, size: int, n_cases: int | None) -> Cuts:
    """About `size` ranges, whose shares of the rows vary smoothly and shrink towards both ends.

    With `n_cases`, of the rarer class, half as many more lie where the classes' gap may be widest.
    """
    shares = bins.weights / bins.weights.sum(axis=1, keepdims=True)
    below = np.cumsum(shares, axis=1)
    # Where the classes barely overlap, all that matters lies in that overlap.
    overlap = np.minimum(below, below[:, -1:] - below + shares)[::-1] * shares
    mass = shares.sum(axis=0) + overlap.sum(axis=0) / (overlap.sum() or 1)
    levels = np.sin(np.pi / 2 * np.sin(np.linspace(0, np.pi / 2, size)) ** 2) ** 2
    total = np.cumsum(mass)
    at = np.searchsorted(total, levels * total[-1])
    # A block of ties gets a range of its own, and so does what lies beyond all of a class.
    chosen = [at, at[mass[at] > total[-1] / size] + 1]
    chosen += [np.flatnonzero(own)[[0, -1]] + np.arange(2) for own in shares]
    if n_cases:
        gap = np.abs(below[0] - below[1])
        near = np.flatnonzero(gap >= gap.max() - 1 / np.sqrt(n_cases))
        mass = np.cumsum(shares[:, near].sum(axis=0))
        chosen += [near[np.searchsorted(mass, np.linspace(0, mass[-1], size // 2))] + 1]
        chosen += [gap.argmax(keepdims=True) + 1]
    at = np.concatenate(chosen)
    return Cuts.at(np.union1d(bins.low[at[at < bins.low.size]], np.zeros(1, np.uint64)))
