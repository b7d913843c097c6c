"""Rows of a few kinds, such as hits and misses: their weight by bucket, and how single rows weigh.

Rows whose weights are within a quarter of each other count as copies of one.
"""

import numpy as np

from .._cohort.cohort import Sample
from .._counts import Array
from .._jit import kernel
from .hashing import N_BUCKETS

_N_BINS = 512  # four to a power of two; weights that are 1e38 apart may share one
_COUNTS, _TOTALS = N_BUCKETS, N_BUCKETS + _N_BINS


def event_weight(sample: Sample) -> Array | None:
    """What one event weighs in each row: exposure adds nothing to that."""
    if sample.weight is None or sample.exposure is None:
        return sample.weight
    return np.divide(
        sample.weight, sample.exposure, np.zeros(sample.n_rows), where=sample.weight > 0
    )


@kernel
def tally_kinds(kind: Array, n_kinds: int, bucket: Array, weight: Array | None) -> Array:
    """A row for each kind, which adds up over pieces."""
    found = np.zeros((n_kinds, _TOTALS + _N_BINS))
    for i in range(kind.size):
        w = 1.0 if weight is None else weight[i]
        found[np.uintp(kind[i]), bucket[i]] += w
        if weight is not None and w > 0:
            at = np.uintp((np.float64(w).view(np.int64) >> 50) & (_N_BINS - 1))
            found[np.uintp(kind[i]), np.uintp(_COUNTS + at)] += 1
            found[np.uintp(kind[i]), np.uintp(_TOTALS + at)] += w
    for own in found:
        if weight is None:
            own[_COUNTS] = own[_TOTALS] = own[:_COUNTS].sum()
    return found


def by_bucket(tallies: Array) -> tuple[Array, Array, Array]:
    """The kind, the bucket and the weight of each entry."""
    kind, bucket = np.nonzero(tallies[:, :_COUNTS])
    return kind, bucket.astype(np.uint32), tallies[kind, bucket]


def by_weight(tallies: Array) -> tuple[Array, Array, Array]:
    """The kind, the number and the total weight of rows that weigh alike."""
    kind, at = np.nonzero(tallies[:, _COUNTS:_TOTALS])
    return kind, tallies[kind, _COUNTS + at].astype(np.int64), tallies[kind, _TOTALS + at]
