"""Histograms as weighted rows, on which a ranking metric runs as on any others."""

import numpy as np

from .._cohort.outcome import Outcome
from .._counts import Array
from .._metrics.ranking import KolmogorovSmirnov
from .histogram import Bins
from .terms import RankTerm, SmallTable


def fine_table(term: RankTerm, outcome: Outcome, bins: Bins) -> SmallTable:
    """For the estimate: all rows as one unit, each bin's place standing for its score."""
    rank, is_case = np.nonzero(weight := bins.sums[:, 0, :, 0])
    return term.table(outcome, rank, is_case, np.zeros(rank.size), weight[rank, is_case])


def coarse_table(term: RankTerm, outcome: Outcome, bins: Bins) -> SmallTable:
    """For the replicates: rows for each bin, bucket and class.

    KS depends on one cut, so it takes the bins as they are.
    """
    if isinstance(term.core, KolmogorovSmirnov):
        rank, bucket, is_case, weight = _entries(bins.sums[..., 0])
    else:
        rank, bucket, is_case, weight = _entries(_on_quartiles(bins))
        rank = rank - rank % 2 * (bins.low == bins.high)[rank // 2]  # ties stay tied
    return term.table(outcome, rank, is_case, bucket, weight)


def _entries(weight: Array) -> tuple[Array, ...]:
    at = np.unravel_index(np.flatnonzero(weight > 0), weight.shape)
    return (*at, weight[at])


@np.errstate(all="ignore")
def _on_quartiles(bins: Bins) -> Array:
    """Weights at two points of each bin, shared out so that each bucket keeps its mean rank.

    With one point a bin, models that differ by less than a bin would seem to differ by whole bins
    in some rows, and their difference would vary too much. Two points that each hold half of a bin
    have the ranks of its quartiles. What lies beyond them is shared with the next bin's point.
    """
    at, bucket, role, weight = _entries(bins.sums[..., 0])
    moment, is_open = bins.sums[at, bucket, role, 1], bins.low < bins.high
    centre = np.bincount(at, moment) / np.bincount(at, weight)
    place = 0.5 + (moment / weight - centre[at]) / (bins.high - bins.low)[at]
    place = np.where(is_open[at], place, 0.5).clip(0, 1)
    # A row's rank is among the other class.
    others, is_upper = bins.weights[::-1], place > 0.5
    to_edge = others * np.where(is_open, 0.25, 0.5)
    beside = (at + 2 * is_upper - 1).clip(0, is_open.size - 1)
    between = np.maximum(to_edge[role, at] + to_edge[role, beside], np.finfo(float).tiny)
    inner = (0.5 - 2 * np.abs(place - 0.5)).clip(0)
    outer = (np.abs(place - 0.5) - 0.25).clip(0) * (others[role, at] / between) * (beside != at)
    points = np.zeros((2 * is_open.size, *bins.sums.shape[1:3]))
    points[2 * at + is_upper, bucket, role] = weight * (1 - inner - outer)
    points[2 * at + ~is_upper, bucket, role] = weight * inner
    np.add.at(points, (2 * beside + ~is_upper, bucket, role), weight * outer)
    return points
