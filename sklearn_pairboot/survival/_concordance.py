"""Concordance in n log n time: a Fenwick tree over the cases' scores, a lane per resample."""

from collections.abc import Sequence

import numpy as np

from .._counts import LANES, Array
from .._jit import fetch_ahead, kernel
from ._follow_up import FollowUp
from ._weighting import Fit


@kernel
def _concordance(
    counts: Array,
    inverse: Array,
    unit: Array,
    mass: Array,
    slot: Array,
    is_query: Array,
    n_survivors: int,
    rank: Array,
    tie: Array,
    n_scores: int,
    n_ties: int,
) -> Array:
    """An entry either joins those followed longer or, as a case, is compared with them."""
    tree, tied = np.zeros((n_scores + 2, LANES)), np.zeros((n_ties + 1, LANES))
    longer, agreeing, pairs = np.zeros(LANES), np.zeros(LANES), np.zeros(LANES)
    own, lower = np.empty(LANES), np.empty(LANES)
    for entry in range(unit.size):
        if entry == n_survivors:  # so far only leaves were filled, which takes linear time
            for node in range(1, n_scores + 1):
                parent = min(node + (node & -node), n_scores + 1)
                for lane in range(LANES):
                    own[lane] = tree[node, lane]
                for lane in range(LANES):
                    tree[parent, lane] += own[lane]
        fetch_ahead(counts, unit, entry)
        u, m, node, t = unit[entry], mass[entry], rank[entry], tie[entry]
        for lane in range(LANES):
            own[lane] = m * counts[u, lane]
        if is_query[entry]:
            for lane in range(LANES):
                lower[lane] = 0.5 * tied[t, lane]
            while node > 0:
                for lane in range(LANES):
                    lower[lane] += tree[node, lane]
                node -= node & -node
            s = slot[entry]
            for lane in range(LANES):
                weight = own[lane] * inverse[s, lane] * inverse[s, lane]
                agreeing[lane] += weight * lower[lane]
                pairs[lane] += weight * longer[lane]
            continue
        for lane in range(LANES):
            longer[lane] += own[lane]
        if t:
            for lane in range(LANES):
                tied[t, lane] += own[lane]
        while node <= n_scores:
            for lane in range(LANES):
                tree[node, lane] += own[lane]
            node += n_scores if entry < n_survivors else node & -node
    return agreeing / pairs


class Concordances:
    """Each model's concordance for the events up to a horizon; without `slots`, Harrell's."""

    def __init__(
        self, followed: FollowUp, slots: Array | None, horizon: float, scores: Sequence[Array]
    ) -> None:
        is_survivor = followed.time > horizon
        cases = np.flatnonzero(~is_survivor & ~followed.is_censored)
        # Backwards in time. At one time the censored join, then the events are compared, then join.
        who = np.concatenate([np.arange(is_survivor.size), cases])
        turn = np.concatenate([np.where(followed.is_censored, 0, 2), np.ones(cases.size, int)])
        order = np.lexsort((turn, -followed.time[who]))
        who, is_query = who[order], turn[order] == 1
        slot = np.zeros(who.size, np.uint32) if slots is None else slots[who]
        self.walk = (followed.unit[who], followed.mass[who], slot, is_query, int(is_survivor.sum()))
        self.rankings = [_ranking(score, cases, who, is_query) for score in scores]

    def __call__(self, counts: Array, fit: Fit | None = None) -> Array:
        inverse = np.ones((1, LANES)) if fit is None else fit.inverse
        return np.array([_concordance(counts, inverse, *self.walk, *r) for r in self.rankings])


def _ranking(
    score: Array, cases: Array, who: Array, is_query: Array
) -> tuple[Array, Array, int, int]:
    """Each entry's node and its row among the tied scores (0 if untied), and how many there are.

    A subject joins at the first of the cases' scores above its own; a case asks at its own.
    """
    levels = np.unique(score[cases])
    reached = np.searchsorted(levels, score, side="right")
    level = np.where(np.append(np.nan, levels)[reached] == score, reached, 0)
    is_shared = np.bincount(level, minlength=1) > 1
    is_shared[0] = False
    tie = (np.cumsum(is_shared) * is_shared)[level]
    return reached[who] + ~is_query, tie[who], levels.size, int(is_shared.sum())
