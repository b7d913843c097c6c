"""Exact multinomial counts at little more than the cost of their random bits.

Independent Poisson counts, given their total, are multinomial. They stay multinomial when a
uniformly chosen unit is added or a uniformly chosen copy is removed. So counts are drawn as
Poisson with a rate just under one, and each stratum's total is then walked to its size, which
takes about ``sqrt(size)`` steps.

Sixteen random bits look up four counts at once. A table of that size cannot hold their
probabilities exactly: the 1% of its entries that are left over call for a second, precise draw.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from .._counts import LANES, Array
from .._jit import fetch_ahead, inlined, kernel, zero_lanes

_RATES = np.array([0.5, 0.65, 0.8, 0.88, 0.93, 0.96, 0.98, 0.99, 0.996, 0.999])
_ENTRIES = 2**16
_LEFT_OVER = 2**32 - 1
_LARGEST = 19  # larger counts have a probability under 1e-18, which no uniform draw resolves
_GUIDES = 4096
_COUNTS_IN_A_SUM = 2**16 // (_LARGEST + 1)  # so many cannot overflow 16 bits
_CHUNK = 2**16  # lookups between second draws; a seed's resamples depend on it

_State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


class _Law(NamedTuple):
    """Four independent Poisson counts, as the bytes of a word."""

    table: Array
    outcomes: Array
    remainder: Array
    """The distribution function of the second draw, over `outcomes`."""
    guide: Array
    """Where to start searching `remainder`, for each equal part of the unit interval."""


@cache
def _law(rate: float) -> _Law:
    single = np.cumprod([np.exp(-rate), *(rate / np.arange(1, _LARGEST + 1))])
    pair = np.outer(single, single)
    mass = _ENTRIES * np.multiply.outer(pair, pair)
    is_possible = mass > 1e-20 * _ENTRIES
    outcomes = np.argwhere(is_possible).astype(np.uint8, order="C").view(np.uint32).ravel()
    leftovers, tabled = np.modf(mass[is_possible])
    table = np.full(_ENTRIES, _LEFT_OVER, np.uint32)
    table[: int(tabled.sum())] = outcomes.repeat(tabled.astype(np.intp))
    remainder = np.cumsum(leftovers)
    remainder /= remainder[-1]
    return _Law(
        table, outcomes, remainder, np.searchsorted(remainder, np.arange(_GUIDES) / _GUIDES)
    )


class Multinomial:
    """Draws, within each stratum, as many units as the stratum holds."""

    def __init__(self, stratum: Array) -> None:
        sizes = np.bincount(stratum)
        self.members = np.argsort(stratum, kind="stable").astype(np.uint32)
        self.starts = np.concatenate([[0], np.cumsum(sizes)])
        # Any rate is exact. Removing a copy takes several tries, so one a little low is quickest.
        quickest = 1 - 1.1 * np.sqrt(sizes).sum() / stratum.size
        self.rate = float(_RATES[np.abs(_RATES - quickest).argmin()])

    def fill(self, blocks: Array, generator: np.random.Generator) -> None:
        """Overwrite `blocks`, of shape (n_blocks, n_units, LANES), with fresh counts.

        They come of the next bits of `generator`, an SFC64, which is itself left where it is.
        """
        state = generator.bit_generator.state["state"]["state"]
        law, left_over = _law(self.rate), np.empty(_CHUNK + 1, np.uint32)
        for block, words in zip(
            blocks, blocks.view(np.uint32).reshape(len(blocks), -1), strict=True
        ):
            _draw_poisson(words, state, left_over, *law)
            _walk_to_size(block, state, self.members, self.starts)


@inlined
def _next_bits(state: _State) -> tuple[np.uint64, _State]:
    """One step of SFC64. A kernel must not take NumPy's generator, which is slower there too."""
    a, b, c, counter = state
    bits = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    return bits, (
        b ^ (b >> np.uint64(11)),
        c * np.uint64(9),
        rotated + bits,
        counter + np.uint64(1),
    )


@inlined
def _next_uniform(state: _State) -> tuple[float, _State]:
    bits, state = _next_bits(state)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53, state


@kernel
def _draw_poisson(
    words: Array,
    kept: Array,
    left_over: Array,
    table: Array,
    outcomes: Array,
    remainder: Array,
    guide: Array,
) -> None:
    state = kept[0], kept[1], kept[2], kept[3]
    for start in range(0, words.size, _CHUNK):
        chunk, n_left_over = words[start : start + _CHUNK], 0
        for run in range(chunk.size // 4):
            bits, state = _next_bits(state)
            # One test for a run of lookups: few runs hold a left-over entry.
            either = np.uint32(0)
            for offset in range(4):
                word = table[np.uint16(bits >> np.uint64(16 * offset) & np.uint64(_ENTRIES - 1))]
                chunk[np.uintp(4 * run + offset)] = word
                either |= word
            if either == _LEFT_OVER:
                for offset in range(4):
                    i = np.uintp(4 * run + offset)
                    left_over[np.uintp(n_left_over)] = i
                    n_left_over += chunk[i] == _LEFT_OVER
        for k in range(n_left_over):
            uniform, state = _next_uniform(state)
            outcome = guide[int(uniform * _GUIDES)]
            while uniform >= remainder[outcome]:
                outcome += 1
            chunk[left_over[k]] = outcomes[outcome]
    kept[0], kept[1], kept[2], kept[3] = state


@kernel
def _walk_to_size(counts: Array, kept: Array, members: Array, starts: Array) -> None:
    state = kept[0], kept[1], kept[2], kept[3]
    for h in range(starts.size - 1):
        first, size = starts[h], starts[h + 1] - starts[h]
        totals, largest = zero_lanes(np.int64), zero_lanes(np.uint8)
        for start in range(first, first + size, _COUNTS_IN_A_SUM):
            part = zero_lanes(np.uint16)
            stop = min(start + _COUNTS_IN_A_SUM, first + size)
            for member in range(np.uintp(start), np.uintp(stop)):
                fetch_ahead(counts, members, np.intp(member))
                unit = members[member]
                for lane in range(LANES):
                    count = counts[unit, lane]
                    part[lane] += count
                    largest[lane] = max(largest[lane], count)
            for lane in range(LANES):
                totals[lane] += part[lane]
        for lane in range(LANES):
            excess = totals[lane] - size
            for _ in range(-excess):
                uniform, state = _next_uniform(state)
                counts[members[np.uintp(first + int(uniform * size))], lane] += 1
            while excess > 0:
                # Accepting a unit in proportion to its count picks a copy uniformly.
                uniform, state = _next_uniform(state)
                position = uniform * size
                unit = members[np.uintp(first + int(position))]
                if (position - int(position)) * largest[lane] < counts[unit, lane]:
                    counts[unit, lane] -= 1
                    excess -= 1
    kept[0], kept[1], kept[2], kept[3] = state
