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
    is_of_a_cut = isinstance(term.core, KolmogorovSmirnov)
    weight = bins.sums[..., 0] if is_of_a_cut else _on_quartiles(bins)
    rank, bucket, is_case = np.nonzero(weight)
    rank_of_row = rank if is_of_a_cut else rank - rank % 2 * (bins.low == bins.high)[rank // 2]
    return term.table(outcome, rank_of_row, is_case, bucket, weight[rank, bucket, is_case])


@np.errstate(all="ignore")
def _on_quartiles(bins: Bins) -> Array:
    """Weights at two points of each bin, shared out so that each bucket keeps its mean rank.

    With one point a bin, models that differ by less than a bin would seem to differ by whole bins
    in some rows, and their difference would vary too much. Two points that each hold half of a bin
    have the ranks of its quartiles. What lies beyond them is shared with the next bin's point.
    """
    weight, moment = bins.sums[..., 0], bins.sums[..., 1]
    is_open = (bins.low < bins.high)[:, None, None]
    centre = moment.sum(axis=(1, 2), keepdims=True) / weight.sum(axis=(1, 2), keepdims=True)
    place = 0.5 + (moment / weight - centre) / (bins.high - bins.low)[:, None, None]
    place = np.where(is_open & (weight > 0), place, 0.5).clip(0, 1)
    # A row's rank is among the other class.
    others = weight.sum(axis=1, keepdims=True)[..., ::-1]
    to_edge = others * np.where(is_open, 0.25, 0.5)
    between = np.maximum(to_edge[1:] + to_edge[:-1], np.finfo(float).tiny)
    down = weight[1:] * (0.25 - place[1:]).clip(0) * (others[1:] / between)
    up = weight[:-1] * (place[:-1] - 0.75).clip(0) * (others[:-1] / between)
    upper = weight * (2 * place - 0.5).clip(0, 1)
    points = np.stack([weight - upper, upper], axis=1)
    points[1:, 0] += up - down
    points[:-1, 1] += down - up
    return points.clip(0).reshape(-1, *weight.shape[1:])
