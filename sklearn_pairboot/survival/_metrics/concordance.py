"""Concordance in n log n time: Fenwick trees over the ranks of scores, a lane per resample.

One tree over all ranks would outgrow the cache. So ranks are cut into bands: one walk counts the
pairs that lie in different bands, and another those within each band.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._counts import LANES, Array
from ..._jit import fetch_ahead, inlined, kernel, zero_lanes
from .._censoring.follow_up import FollowUp
from .._censoring.weighting import Fit

# A subject joins those followed longer; a case is first compared with them.
_SURVIVOR, _CENSORED, _COMPARED, _EVENT = range(4)


class _Walk(NamedTuple):
    """Entries backwards in time within each group, whose tree has `size` nodes."""

    starts: Array
    role: Array
    unit: Array
    mass: Array
    slot: Array
    rank: Array
    is_tied: Array
    size: int


@inlined
def _add_row(rows: Array, row: int, values: Array) -> None:
    for lane in range(LANES):
        rows[row, lane] += values[lane]


@kernel
def _count_pairs(counts: Array, inverse: Array, walk: _Walk) -> tuple[Array, Array]:
    """The weight of the concordant pairs within the groups, and of all their pairs."""
    starts, role, unit, mass, slot, rank, is_tied, size = walk
    tree, tied = np.empty((size + 1, LANES)), np.empty((size, LANES))
    agreeing, pairs = np.zeros(LANES), np.zeros(LANES)
    own, lower = zero_lanes(np.float64), zero_lanes(np.float64)
    for group in range(starts.size - 1):
        tree[:], tied[:], is_built = 0.0, 0.0, False
        for entry in range(starts[group], starts[group + 1]):
            if not is_built and role[entry] != _SURVIVOR:
                # Survivors come first and fill only the leaves, which takes linear time.
                for node in range(1, size):
                    for lane in range(LANES):
                        own[lane] = tree[node, lane]
                    _add_row(tree, node + (node & -node), own)
                is_built = True
            fetch_ahead(counts, unit, entry)
            u, m, node = unit[entry], mass[entry], int(rank[entry])
            if role[entry] == _COMPARED:
                for lane in range(LANES):
                    lower[lane] = 0.5 * tied[node, lane]
                while node > 0:
                    for lane in range(LANES):
                        lower[lane] += tree[node, lane]
                    node -= node & -node
                s = slot[entry]
                for lane in range(LANES):
                    weight = m * counts[u, lane] * inverse[s, lane] * inverse[s, lane]
                    agreeing[lane] += weight * lower[lane]
                    pairs[lane] += weight * tree[size, lane]
                continue
            for lane in range(LANES):
                own[lane] = m * counts[u, lane]
            if is_tied[entry]:
                _add_row(tied, node, own)
            node += 1
            while node <= size:
                _add_row(tree, node, own)
                node += node & -node if is_built else size
    return agreeing, pairs


def _power_of_two(least: int) -> int:
    """A tree of such a size holds its total in its last node."""
    return 1 << max(least - 1, 0).bit_length()


class Concordances:
    """Each model's concordance for the events up to a horizon; without `slots`, Harrell's."""

    def __init__(
        self, followed: FollowUp, slots: Array | None, horizon: float, scores: Sequence[Array]
    ) -> None:
        role = np.where(followed.is_censored, _CENSORED, _EVENT).astype(np.uint8)
        role[followed.time > horizon] = _SURVIVOR
        self.cases = np.flatnonzero(role == _EVENT)
        who = np.concatenate([np.arange(role.size), self.cases])
        role = np.concatenate([role, np.full(self.cases.size, _COMPARED, np.uint8)])
        time, mass = followed.time[who], followed.mass[who]
        self.fewest_pairs = 0.0
        if followed.entry is not None:
            # Backwards in time, a subject leaves the others again at its entry.
            late = np.flatnonzero(followed.entry > -np.inf)
            leaving = np.where(followed.entry[late] > horizon, _SURVIVOR, _CENSORED)
            who, role = np.append(who, late), np.append(role, leaving.astype(np.uint8))
            time, mass = np.append(time, followed.entry[late]), np.append(mass, -mass[late])
            self.fewest_pairs = 1e-9 * followed.mass.mean() ** 2  # below that lies rounding error
        order = np.lexsort((role, -time))
        self.who = who = who[order]
        slot = np.zeros(who.size, np.uint32) if slots is None else slots[who]
        self.entries = (role[order], followed.unit[who], mass[order], slot)
        self.walks = [self._walks(score) for score in scores]

    def _walks(self, score: Array) -> tuple[_Walk, _Walk]:
        """Across the bands, and within them. A rank counts the cases' scores that are reached."""
        levels = np.unique(score[self.cases])
        rank = np.searchsorted(levels, score, side="right")
        is_tied = np.append(np.nan, levels)[rank] == score
        is_tied &= np.bincount(rank, is_tied)[rank] > 1
        width = _power_of_two(math.isqrt(levels.size))
        band, within = np.divmod(rank[self.who].astype(np.int32), width)
        n_bands, order = levels.size // width + 1, np.argsort(band.astype(np.uint16), kind="stable")
        starts = np.searchsorted(band[order], np.arange(n_bands + 1))
        untied, size = np.zeros(band.size, bool), _power_of_two(n_bands)
        role, unit, mass, slot = (column[order] for column in self.entries)
        return (
            _Walk(starts[[0, -1]], *self.entries, band, untied, size),
            _Walk(starts, role, unit, mass, slot, within[order], is_tied[self.who[order]], width),
        )

    def __call__(self, counts: Array, fit: Fit | None = None) -> Array:
        inverse = np.ones((1, LANES)) if fit is None else fit.inverse
        shares = []
        for across, within in self.walks:
            agreeing, pairs = _count_pairs(counts, inverse, across)
            pairs[pairs <= self.fewest_pairs] = np.nan
            shares.append((agreeing + _count_pairs(counts, inverse, within)[0]) / pairs)
        return np.array(shares)
