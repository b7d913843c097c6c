"""Exact limits for proportions, since resamples cannot show an event that never happened."""

import numpy as np
from scipy.special import betaincinv

from .._counts import Array

_LARGEST_SIZE = 1e9
_FEWEST_HITS = 5


def is_sparse(value: Array, units: Array) -> Array:
    """Where a proportion of so many independent `units` has only a handful of hits or misses."""
    return np.minimum(value, 1 - value) * units < _FEWEST_HITS


def exact_limits(value: Array, std_error: Array, units: Array, alpha: float) -> tuple[Array, Array]:
    """Clopper and Pearson's, at the sample size that `std_error` implies.

    That is never less than `units`, which stands in for it at 0 and 1.
    """
    implied = np.fmin(value * (1 - value) / std_error**2, _LARGEST_SIZE)
    size = np.where((value <= 0) | (value >= 1) | (units < 2), units, np.fmax(implied, units))
    hits, misses = value * size, (1 - value) * size
    low = np.where(value > 0, betaincinv(hits, misses + 1, alpha / 2), 0)
    return low, np.where(value < 1, betaincinv(hits + 1, misses, 1 - alpha / 2), 1)


def unseen_share(units: Array, alpha: float) -> Array:
    """The largest share of cases on which two models may differ, if they agree on all `units`."""
    return 1 - (alpha / 2) ** (1 / units)
