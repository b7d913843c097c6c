"""The quantile function of each column of replicates, and its inverse."""

import copy
from typing import Self

import numpy as np

from .._counts import Array


class Quantiles:
    """Interpolates between order statistics, leaving NaN out.

    Parameters
    ----------
    replicates : ndarray of shape (n_resamples, n_columns)
        It is taken over, and sorted in place.
    n : ndarray of shape (n_columns,)
        How many are defined.
    method : {"linear", "weibull"}
        As in ``numpy.quantile``.
    """

    def __init__(self, replicates: Array, n: Array, method: str) -> None:
        self.sorted, self.n = replicates.T, n
        self.sorted.sort(axis=1)
        self.columns = np.arange(self.n.size)
        self.last = np.maximum(self.n - 1, 0)
        self.offset = 1 if method == "weibull" else 0

    def of(self, at: Array | slice) -> Self:
        """The quantile function of the columns `at`, without a copy of their replicates."""
        part = copy.copy(self)
        part.n, part.columns, part.last = self.n[at], self.columns[at], self.last[at]
        return part

    def at(self, probability: Array | float) -> Array:
        """The quantile of each column."""
        position = probability * (self.n + (2 * self.offset - 1)) - self.offset
        position = np.minimum(np.maximum(position, 0), self.last)
        below = np.fmax(position, 0).astype(np.intp)  # 0 for NaN
        lower = self.sorted[self.columns, below]
        upper = self.sorted[self.columns, np.minimum(below + 1, self.last)]
        return lower + (position - below) * (upper - lower)

    def shares_beyond(self, value: Array | float) -> tuple[Array, Array]:
        """How far in from each end the quantile function has to go to pass `value`."""
        value = np.broadcast_to(value, self.n.shape)
        shares = []
        for is_low in (True, False):
            reaches = self.sorted <= value[:, None] if is_low else self.sorted >= value[:, None]
            count = reaches.sum(axis=1, dtype=np.int32)
            ranks = np.minimum(np.maximum(count - [[1], [0]], 0), self.last)
            inner, outer = self.sorted[self.columns, ranks if is_low else self.last - ranks]
            position = count - 1 + (value - inner) / (outer - inner)
            share = (position + self.offset) / (self.n - 1 + 2 * self.offset)
            shares.append(np.where(count == 0, 0.0, np.where(count == self.n, 1.0, share)))
        return shares[0], shares[1]

    def error(self, probability: Array | float) -> Array:
        """The Monte Carlo standard error of a quantile, from the order statistics around it."""
        reach = 2 * np.sqrt(probability * (1 - probability) / self.n)
        low, high = np.maximum(probability - reach, 0), np.minimum(probability + reach, 1)
        ends = self.at(np.array([low, high]))
        return (ends[1] - ends[0]) * reach / (2 * (high - low))
