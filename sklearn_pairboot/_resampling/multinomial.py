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
from .._jit import fetch_ahead, kernel

_RATES = np.array([0.5, 0.65, 0.8, 0.88, 0.93, 0.96, 0.98, 0.99, 0.996, 0.999])
_ENTRIES = 2**16
_LEFT_OVER = 2**32 - 1
_LARGEST = 19  # larger counts have a probability under 1e-18, which no uniform draw resolves
_GUIDES = 4096
_RUN = 8
_CHUNK = 2**16  # lookups whose random bits stay in the processor's cache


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
        """Overwrite `blocks`, of shape (n_blocks, n_units, LANES), with fresh counts."""
        table, *second_draw = _law(self.rate)
        left_over = np.empty(_CHUNK + 1, np.uint32)
        for block in blocks:
            words = block.view(np.uint32).ravel()
            for start in range(0, words.size, _CHUNK):
                chunk = words[start : start + _CHUNK]
                bits = generator.bit_generator.random_raw(chunk.size // 4).view(np.uint16)
                n_left_over = _look_up(chunk, bits, table, left_over)
                _draw_again(chunk, left_over, generator.random(n_left_over), *second_draw)
            _walk_to_size(block, generator, self.members, self.starts)


@kernel
def _look_up(words: Array, bits: Array, table: Array, left_over: Array) -> int:
    n_left_over = 0
    for first in range(0, bits.size, _RUN):
        # One test for a run of lookups: few runs hold a left-over entry.
        either = np.uint32(0)
        for offset in range(_RUN):
            i = np.uintp(first + offset)
            words[i] = word = table[bits[i]]
            either |= word
        if either == _LEFT_OVER:
            for offset in range(_RUN):
                i = np.uintp(first + offset)
                left_over[n_left_over] = i
                n_left_over += words[i] == _LEFT_OVER
    return n_left_over


@kernel
def _draw_again(
    words: Array, left_over: Array, uniforms: Array, outcomes: Array, remainder: Array, guide: Array
) -> None:
    for i in range(uniforms.size):
        outcome = guide[int(uniforms[i] * _GUIDES)]
        while uniforms[i] >= remainder[outcome]:
            outcome += 1
        words[left_over[i]] = outcomes[outcome]


@kernel
def _walk_to_size(
    counts: Array, generator: np.random.Generator, members: Array, starts: Array
) -> None:
    totals, largest = np.empty(LANES, np.int32), np.empty(LANES, np.uint8)
    for h in range(starts.size - 1):
        first, size = starts[h], starts[h + 1] - starts[h]
        for lane in range(LANES):
            totals[lane] = largest[lane] = 0
        for member in range(first, first + size):
            fetch_ahead(counts, members, member)
            unit = members[member]
            for lane in range(LANES):
                totals[lane] += counts[unit, lane]
                largest[lane] = max(largest[lane], counts[unit, lane])
        for lane in range(LANES):
            excess = totals[lane] - size
            for _ in range(-excess):
                counts[members[first + int(generator.random() * size)], lane] += 1
            while excess > 0:
                # Accepting a unit in proportion to its count picks a copy uniformly.
                position = generator.random() * size
                unit = members[first + int(position)]
                if (position - int(position)) * largest[lane] < counts[unit, lane]:
                    counts[unit, lane] -= 1
                    excess -= 1
