"""Work on replicates a slab at a time, so that temporary arrays stay small and in the cache."""

from collections.abc import Callable, Iterator

import numpy as np

from .._counts import Array

_SLAB = 2**17  # values
_FEWEST_ROWS = 8  # that fill a cache line of a column


def slabs(length: int, width: int, least: int = 1) -> Iterator[slice]:
    """Cut an axis of `length` entries, each of `width` values. There is always one slab."""
    step = max(_SLAB // max(width, 1), least)
    return (slice(start, start + step) for start in range(0, max(length, 1), step))


def row_slabs(of: Callable[[Array], Array], values: Array, width: int = 0) -> Iterator[Array]:
    """What `of` makes of each slab of resamples. `width` counts its values for one, if many."""
    width = max(values[:1].size, width)
    return (of(values[rows]) for rows in slabs(len(values), width, _FEWEST_ROWS))


def by_rows(of: Callable[[Array], Array], values: Array, width: int = 0) -> Array:
    """``of(values)``, for a function of each resample, as a new array of contiguous columns."""
    found, start = None, 0
    for slab in row_slabs(of, values, width):
        if found is None:
            found = np.empty((len(values), *slab.shape[1:]), order="F")
        found[start : start + len(slab)] = slab
        start += len(slab)
    assert found is not None
    return found


def column_slabs(values: Array) -> Iterator[slice]:
    """Slabs of the second axis."""
    return slabs(values.shape[1], values[:, :1].size)
