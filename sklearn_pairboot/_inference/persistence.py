"""What blocks miss of a dependence over time that outlasts them."""

from typing import NamedTuple

import numpy as np

from .._counts import Array
from .rules import centred


class Persistence(NamedTuple):
    """Per column: how much wider the interval must be, and how many independent periods it has."""

    inflation: Array
    effective_periods: Array


def persistence(series: Array, block_length: float) -> Persistence:
    """Take each column of `series` as a first-order autoregression.

    The inflation sets the variance of its mean against what circular blocks would find on average.
    """
    n = len(series)
    deviations = centred(series)
    deviations = deviations / np.abs(deviations).max(axis=0)
    lag_one = np.nan_to_num((deviations[1:] * deviations[:-1]).sum(0) / (deviations**2).sum(0))
    # In a short series the sample autocorrelation falls short by about this much.
    correlation = np.clip(lag_one + (1 + 4 * lag_one) / n, 0, 1 - 1 / n)
    lags = np.arange(1, n)
    terms = 2 * correlation[:, None] ** lags * (1 - lags / n)
    true = 1 + terms.sum(axis=1)
    within_blocks = 1 + (terms * np.maximum(1 - lags / block_length, 0)).sum(axis=1)
    # Centring hides this share of the variance, which the degrees of freedom already make up for.
    share = max(block_length, 1) / n
    found = (within_blocks - share * true) / (1 - share)
    return Persistence(np.sqrt(np.maximum(true / found, 1)), n / true)
