"""Adjusting for many comparisons at once, within one family."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.special import ndtr

from .._counts import Array
from .layout import Columns
from .slabs import row_slabs


def standardised(
    replicates: Array, columns: Columns, mean: Array, deviation: Array
) -> Iterator[Array]:
    """By slab of resamples, the distances from each column's `mean`, in standard deviations."""
    for slab in row_slabs(columns.of, replicates, mean.size):
        distances = slab - mean
        np.abs(distances, out=distances)
        distances /= deviation
        yield np.fmax(distances, 0, out=distances)  # in the place of NaN


def trust_in_joint(freedom: Array) -> float:
    """The weight of the joint methods beside Holm's: none at 10 degrees of freedom, all from 30.

    Few units make columns seem to vary together, while each has a spread of its own to estimate.
    """
    return float(np.clip((freedom.max() - 10) / 20, 0, 1))


def adjusted(
    p_values: Array, z: Array, distances: Iterable[Array], trust: float, alpha: float
) -> tuple[Array, float]:
    """Step-down p-values, and the pointwise level at which all the intervals hold together.

    Romano and Wolf's, which use how the columns vary together, have the weight `trust`, and Holm's
    the rest. `z` goes with each p-value. `distances` are `standardised`, in slabs of resamples.
    """
    plain, level = holm(p_values), alpha / p_values.size
    if not trust:
        return plain, level
    order = np.argsort(-z, kind="stable")
    rising = order[::-1]
    exceeding, largest, z = np.zeros(z.size, dtype=np.intp), [], z[rising]
    for slab in distances:
        of_weaker = np.maximum.accumulate(slab[:, rising], axis=1)
        exceeding += (of_weaker >= z).sum(axis=0, dtype=np.int32)
        largest.append(of_weaker[:, -1].copy())
    every = np.concatenate(largest)
    stepped = _step_down(p_values, order, (1 + exceeding[::-1]) / (every.size + 1))
    joint = min(alpha, float(2 * ndtr(-np.quantile(every, 1 - alpha, overwrite_input=True))))
    return trust * stepped + (1 - trust) * plain, trust * joint + (1 - trust) * level


def holm(p_values: Array) -> Array:
    """Step-down p-values that hold under any dependence."""
    order = np.argsort(p_values, kind="stable")
    return _step_down(p_values, order, p_values[order] * np.arange(order.size, 0, -1))


def _step_down(p_values: Array, order: Array, steps: Array) -> Array:
    adjusted = np.empty(order.size)
    adjusted[order] = np.maximum.accumulate(np.maximum(steps, p_values[order]))
    return np.minimum(adjusted, 1)
