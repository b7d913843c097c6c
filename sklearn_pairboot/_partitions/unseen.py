"""The variance of a difference that lies in the order within the bins of the replicates.

It is a trifle unless two models rank almost alike, and then it may be all that there is. Some real
rows measure it: each has one influence on a score by the fine bins, and another by the coarse ones.
"""

from typing import NamedTuple

import numpy as np

from .._counts import Array
from .._metrics.ranking import AveragePrecision, Gini, KolmogorovSmirnov
from .binning import binning_error, mixed_pairs
from .census import Census
from .histogram import Bins
from .terms import RankTerm

# The luck of a single pair shows in both of its rows, and three times in a bootstrap of the rows.
_AS_RESAMPLED = 1.5


class Probes(NamedTuple):
    """Some rows' bearing on one model's score. Controls come first, then cases.

    Attributes
    ----------
    fine, coarse : ndarray of shape (2, n_rows)
        The influence of a row of that class, with these scores.
    weight : ndarray of shape (2, n_rows)
        For how much of that class the row stands.
    shares : ndarray of shape (2,)
        Of each class in all weight.
    """

    fine: Array
    coarse: Array
    weight: Array
    shares: Array


@np.errstate(all="ignore")
def probe(term: RankTerm, fine: Bins, coarse: Bins, keys: Array, weight: Array) -> Probes:
    """The replicates take a row's influence to be linear in its key, within each coarse bin."""
    at = _bin_of(coarse, keys)
    low, high = coarse.low[at], coarse.high[at]
    # Empty bins, put in just below and just above each of these, have the influence at its edges.
    edges, edge = np.unique([_bin_of(fine, low), _bin_of(fine, high) + 1], return_inverse=True)
    influence = _influence(term, np.insert(fine.weights, edges, 0, axis=1))
    below, above = (influence[:, edges[k] + k] for k in edge.reshape(2, -1))
    exact = _bin_of(fine, keys)
    own = influence[:, exact + np.searchsorted(edges, exact, "right")]
    mass, moment = coarse.sums.sum(axis=(1, 2))[at].T
    place = np.nan_to_num(0.5 + ((keys - low) - moment / mass) / np.maximum(high - low, 1))
    linear = np.where(low < high, below + (above - below) * place.clip(0, 1), own)
    classes = coarse.weights
    weight = np.nan_to_num(weight * classes[:, at] / mass)
    return Probes(own, linear, weight, classes.sum(axis=1) / classes.sum())


def _bin_of(bins: Bins, keys: Array) -> Array:
    return np.searchsorted(bins.low, keys, "right") - 1


def _influence(term: RankTerm, weights: Array) -> Array:
    controls, cases = weights
    if isinstance(term.core, AveragePrecision):
        fp, tp = np.cumsum(weights[:, ::-1], axis=1)[:, ::-1]
        precision, share = np.nan_to_num(tp / (tp + fp), nan=1), np.nan_to_num(cases / (tp + fp))
        of_control = -np.cumsum(share * precision) * controls.sum() / cases.sum()
        return np.array([of_control, precision + np.cumsum(share * (1 - precision))])
    below = (np.cumsum(weights, axis=1) - weights / 2) / weights.sum(axis=1, keepdims=True)
    return np.array([-below[1], below[0]]) * (2 if isinstance(term.core, Gini) else 1)


@np.errstate(all="ignore")
def unseen_variance(own: Probes, baseline: Probes, census: Census, seen: float) -> float:
    """How far off the variance may be that the replicates of the difference have `seen`."""
    sizes = own.shares * census.effective_rows
    weight = own.weight + baseline.weight
    weight /= weight.sum(axis=1, keepdims=True)

    def variance_by_row(values: Array) -> Array:
        centred = values - (weight * values).sum(axis=1, keepdims=True)
        return np.nansum(weight * centred**2 / sizes[:, None], axis=0)

    fine, coarse = map(variance_by_row, (own.fine - baseline.fine, own.coarse - baseline.coarse))
    excess = abs((fine - coarse).sum())
    rows_of_a_unit = census.effective_rows / census.effective_units
    clustering = np.fmin(np.fmax(seen / coarse.sum(), 1), rows_of_a_unit)
    # So many pairs may have changed places without one of these rows among them.
    n_missed = max(sizes.min() / weight.shape[1], 1)
    return float(_AS_RESAMPLED * clustering * excess + n_missed / sizes.prod() ** 2)


@np.errstate(all="ignore")
def variance_within(term: RankTerm, bins: Bins, census: Census) -> float:
    """Of a score, if each case and control that share a bin lay either way round by chance."""
    totals = bins.weights.sum(axis=1)
    sizes = np.array([census.totals["controls"], census.totals["cases"]])
    sizes = np.minimum(sizes, census.effective_rows * totals / totals.sum())
    if isinstance(term.core, KolmogorovSmirnov):
        # The gap walks at random through the bins where it may be widest.
        shares = bins.weights / totals[:, None]
        gap = np.abs(np.cumsum(shares[0] - shares[1]))
        near = gap >= gap.max() - 0.5 / np.sqrt(sizes.min())
        near |= np.roll(near, 1)
        steps = (shares / sizes[:, None]).sum(axis=0) * (bins.low < bins.high) * shares.all(axis=0)
        return float(steps[near].mean() / 4)  # its ends are known
    n_pairs = mixed_pairs(bins) * sizes.prod()
    return float(np.sum(binning_error(term, bins, 0.0).by_bin ** 2 / np.maximum(n_pairs, 1)))
