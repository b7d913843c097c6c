"""The share of (case, control) pairs in which the case scores higher, ties counting half."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._counts import LANES, Array, Batch
from ..._jit import fetch_ahead, inlined, kernel, zero_lanes

_RUN = 128  # so many entries of twice a byte cannot overflow 16 bits, nor their pairs 31


def pair_entries(score: Array, unit: Array, case: Array, control: Array) -> tuple[Array, Array]:
    """The units and signed weights that `PairShares` walks over, from the lowest score up.

    `case` and `control` are each row's weight in that role; a row may have both.
    """
    room = np.count_nonzero(case) + np.count_nonzero(control)
    # Float32 to float64 keeps order and ties, and saves compiling the kernel twice.
    score = np.ascontiguousarray(score, dtype=np.float64)
    order = np.argsort(score)
    units, weights = np.empty(2 * room, np.uint32), np.empty(2 * room)
    used = _list_entries(order, score[order], unit, case, control, units, weights)
    units.resize(used, refcheck=False)
    weights.resize(used, refcheck=False)
    return units, weights


@kernel
def _list_entries(
    order: Array,
    sorted_score: Array,
    unit: Array,
    case: Array,
    control: Array,
    units: Array,
    weights: Array,
) -> int:
    used = start = 0
    while start < order.size:
        stop, n_cases, n_controls = start, 0, 0
        while stop < order.size and sorted_score[stop] == sorted_score[start]:
            n_cases += case[order[stop]] != 0
            n_controls += control[order[stop]] != 0
            stop += 1
        # In a tie the rarer role is listed at half weight before and after the other.
        is_tie = n_cases > 0 and n_controls > 0
        for turn in range(3 if is_tie else 1):
            is_case = (n_cases <= n_controls) != (turn == 1) if is_tie else n_cases > 0
            share = 0.5 if is_tie and turn != 1 else 1.0
            for position in range(start, stop):
                row = order[position]
                weight = case[row] if is_case else -control[row]
                if weight != 0:
                    units[used], weights[used] = unit[row], share * weight
                    used += 1
        start = stop
    return used


@inlined
def _walk(
    counts: Array, starts: Array, unit: Array, weight: Array, sums: Any, products: Any
) -> Array:
    """Each run of entries is added up in the types `sums` and `products`, and then carried over.

    Weights of a byte are in halves.
    """
    found = np.empty((2, starts.size - 1, LANES))
    for problem in range(starts.size - 1):
        controls, cases = zero_lanes(np.float64), zero_lanes(np.float64)
        pairs = zero_lanes(np.float64)
        for first in range(starts[problem], starts[problem + 1], _RUN):
            new_controls, new_cases = zero_lanes(sums), zero_lanes(sums)
            new_pairs = zero_lanes(products)
            for entry in range(np.uintp(first), np.uintp(min(first + _RUN, starts[problem + 1]))):
                fetch_ahead(counts, unit, np.intp(entry))
                u, w = unit[entry], weight[entry]
                if w < 0:
                    for lane in range(LANES):
                        new_controls[lane] += sums(-w) * counts[u, lane]
                else:
                    for lane in range(LANES):
                        mass = np.multiply(sums(w), sums(counts[u, lane]))  # `*` widens to 64 bits
                        new_cases[lane] += mass
                        new_pairs[lane] += np.multiply(products(mass), products(new_controls[lane]))
            for lane in range(LANES):
                pairs[lane] += new_pairs[lane] + new_cases[lane] * controls[lane]
                controls[lane] += new_controls[lane]
                cases[lane] += new_cases[lane]
        for lane in range(LANES):
            found[0, problem, lane] = pairs[lane] / (cases[lane] * controls[lane])
            found[1, problem, lane] = cases[lane] / (2 if weight.itemsize == 1 else 1)
    return found


@kernel
def _weigh_pairs(counts: Array, starts: Array, unit: Array, weight: Array) -> Array:
    return _walk(counts, starts, unit, weight, np.float64, np.float64)


@kernel
def _count_pairs(counts: Array, starts: Array, unit: Array, halves: Array) -> Array:
    """For counts of a byte and weights of one or two halves. Small integers add up faster."""
    return _walk(counts, starts, unit, halves, np.uint16, np.int32)


class PairShares:
    """Several ranking problems, each given by `pair_entries`."""

    def __init__(self, problems: Iterable[tuple[Array, Array]]) -> None:
        units, weights = zip(*problems, strict=True)
        self.starts = np.cumsum([0, *map(len, units)])
        self.unit, self.weight = (
            p[0] if len(p) == 1 else np.concatenate(p) for p in (units, weights)
        )
        size = np.abs(self.weight)
        self.is_in_halves = bool(((size == 1) | (size == 0.5)).all())
        if self.is_in_halves:
            self.weight = (2 * self.weight).astype(np.int8)

    def of_block(self, counts: Array) -> Array:
        """The share and the cases' weight: shape (2, n_problems, LANES). Counts may be floats."""
        are_small = self.is_in_halves and counts.dtype == np.uint8
        walk = _count_pairs if are_small else _weigh_pairs
        return walk(counts, self.starts, self.unit, self.weight)

    def __call__(self, batch: Batch) -> Array:
        return batch.shared(self, lambda: batch.map(self.of_block))


def placements(score: Array, other: Array) -> Array:
    """For each row, the share of the weight `other` that scores lower, ties counting half."""
    rank = np.unique(score, return_inverse=True)[1]
    at_rank = np.bincount(rank, other)
    return ((np.cumsum(at_rank) - at_rank / 2) / at_rank.sum())[rank]
