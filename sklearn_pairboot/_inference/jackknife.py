"""What leave-one-out values say of the shape of an estimate's distribution."""

from typing import NamedTuple

import numpy as np

from .._counts import Array
from .slabs import column_slabs


class JackknifeShape(NamedTuple):
    """Per column: degrees of freedom, variance inflation, and BCa's acceleration."""

    freedom: Array
    inflation: Array
    acceleration: Array


def jackknife_shape(values: Array, n_parts: Array, stratum_sizes: Array) -> JackknifeShape:
    """Summarise `values`, of shape (n_parts.sum(), n_columns), given stratum by stratum.

    A deletion that leaves the metric undefined is left out.
    """
    parts = [
        _shape(np.asfortranarray(values[:, own]), n_parts, stratum_sizes)
        for own in column_slabs(values)
    ]
    return JackknifeShape(*map(np.concatenate, zip(*parts, strict=True)))


def _shape(values: Array, n_parts: Array, stratum_sizes: Array) -> JackknifeShape:
    starts = n_parts.cumsum() - n_parts
    is_defined = ~np.isnan(values)

    def by_stratum(terms: Array) -> Array:
        return np.add.reduceat(terms, starts, axis=0)

    k = np.maximum(by_stratum(is_defined.astype(np.float64)), 1)
    mean = by_stratum(np.where(is_defined, values, 0)) / k
    pull = np.where(is_defined, mean.repeat(n_parts, axis=0) - values, 0)
    # Only ratios matter, and fourth powers of the raw values could overflow.
    largest = np.abs(pull).max(axis=0)
    pull = np.where(largest > 1e-13 * np.abs(mean).max(axis=0), pull / largest, 0)
    shrink = ((k - 1) / k).repeat(n_parts, axis=0)

    squares = shrink * pull**2
    variance = by_stratum(squares)
    uncertainty = np.maximum(
        by_stratum(squares**2) - variance**2 / k, 2 * variance**2 / np.maximum(k - 1, 1)
    )
    total, most = variance.sum(axis=0), np.maximum((k - 1).sum(axis=0), 1)
    narrowed = (variance * (1 - 1 / stratum_sizes[:, None])).sum(axis=0)
    influence = shrink * pull
    spread = influence * influence
    return JackknifeShape(
        np.where(
            total > 0, np.minimum(np.maximum(2 * total**2 / uncertainty.sum(axis=0), 1), most), most
        ),
        np.where(total > 0, np.sqrt(total / narrowed), 1.0),
        np.where(total > 0, (spread * influence).sum(axis=0) / (6 * spread.sum(axis=0) ** 1.5), 0),
    )


def event_freedom(cases: Array) -> Array:
    """The degrees of freedom that rare events leave, from (..., [cases, controls]) in units.

    A handful of events can look alike by chance, and the jackknife then sees light tails where
    they are heavy. The limit lifts as the classes even out. It stands in for `RareOutcomes` where
    the outcome is censored, so that no event can be made up.
    """
    rarer = cases.min(axis=-1)
    with np.errstate(all="ignore"):
        return np.maximum(0.7 * (rarer - 1) / (1 - 2 * rarer / cases.sum(axis=-1)), 1)
