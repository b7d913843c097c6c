"""Adjusting for many comparisons at once, within one family."""

import numpy as np
from scipy.special import ndtr

from .._counts import Array
from .rules import centred, standard_deviation


def standardised(replicates: Array) -> Array:
    """Each replicate's distance from its column's mean, in standard deviations."""
    return np.nan_to_num(np.abs(centred(replicates)) / standard_deviation(replicates))


def trust_in_joint(freedom: Array) -> float:
    """The weight of the joint methods beside Holm's: none at 10 degrees of freedom, all from 30.

    Few units make columns seem to vary together, while each has a spread of its own to estimate.
    """
    return float(np.clip((freedom.max() - 10) / 20, 0, 1))


def joint_alpha(distances: Array, alpha: float) -> float:
    """The pointwise level at which all of the columns' intervals hold together."""
    critical = np.quantile(distances.max(axis=1), 1 - alpha)
    return min(alpha, float(2 * ndtr(-critical)))


def romano_wolf(p_values: Array, z: Array, distances: Array) -> Array:
    """Step-down p-values that use how the columns vary together. `z` goes with each p-value."""
    order = np.argsort(-z, kind="stable")
    largest_remaining = np.maximum.accumulate(distances[:, order[::-1]], axis=1)[:, ::-1]
    exceeding = np.count_nonzero(largest_remaining >= z[order], axis=0)
    return _step_down(p_values, order, (1 + exceeding) / (len(distances) + 1))


def holm(p_values: Array) -> Array:
    """Step-down p-values that hold under any dependence."""
    order = np.argsort(p_values, kind="stable")
    return _step_down(p_values, order, p_values[order] * np.arange(order.size, 0, -1))


def _step_down(p_values: Array, order: Array, steps: Array) -> Array:
    adjusted = np.empty(order.size)
    adjusted[order] = np.maximum.accumulate(np.maximum(steps, p_values[order]))
    return np.minimum(adjusted, 1)
