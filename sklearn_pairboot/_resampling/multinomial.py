"""Exact multinomial counts at little more than the cost of their random bits.

Independent Poisson counts, given their total, are multinomial. They stay multinomial when a
uniformly chosen unit is added or a uniformly chosen copy is removed. So each count is read from
one random byte as Poisson with a rate just under one, and each stratum's total is then walked to
its size, which takes about ``sqrt(size)`` steps. A byte cannot hold the Poisson probabilities
exactly: the three or so of its 256 values that are left over call for a second, precise draw.
"""

import numpy as np

from .._counts import LANES, Array
from .._jit import fetch_ahead, kernel, trailing_zeros

_TABLED = 5  # counts from 0 to 4 are read from the byte
_UNSETTLED = 128  # marks a count that needs a second draw: the byte's top bit
_TOP_BITS = np.uint64(0x8080808080808080)
_LARGEST = 40  # the Poisson tail beyond this is under 1e-47
_CHUNK = 2048  # units whose random bits stay in the processor's cache


class Multinomial:
    """Draws, within each stratum, as many units as the stratum holds."""

    def __init__(self, stratum: Array) -> None:
        self.stratum = stratum.astype(np.uint32)
        sizes = np.bincount(stratum)
        self.members = np.argsort(stratum, kind="stable").astype(np.uint32)
        self.starts = np.concatenate([[0], np.cumsum(sizes)])
        # Removing a copy takes several tries, so aim a little below the size.
        rate = np.maximum(1 - 1.2 / np.sqrt(sizes), 0.25)[:, None]
        steps = np.hstack([np.exp(-rate), rate / np.arange(1, _LARGEST)])
        mass = np.cumprod(steps, axis=1) * 256
        tabled = np.floor(mass[:, :_TABLED])
        self.thresholds = np.cumsum(tabled, axis=1).astype(np.uint8)
        # What the table rounds off, with the tail, is the law of the second draw.
        mass[:, :_TABLED] -= tabled
        remainder = np.cumsum(mass, axis=1)
        self.remainder = remainder / remainder[:, -1:]

    def fill(self, blocks: Array, generator: np.random.Generator) -> None:
        """Overwrite `blocks`, of shape (n_blocks, n_units, LANES), with fresh counts."""
        n_units = self.stratum.size
        # A chunk has room for every count to be unsettled, though about 1% are.
        unsettled = np.empty(min(n_units, _CHUNK) * LANES + 2, np.uint32)
        for block in blocks:
            largest = _TABLED - 1
            for start in range(0, n_units, _CHUNK):
                chunk, stratum = block[start : start + _CHUNK], self.stratum[start:]
                bits = generator.bit_generator.random_raw(chunk.size // 8).view(np.uint8)
                words = chunk.view(np.uint64)
                n_unsettled = _read_counts(chunk, words, bits, stratum, self.thresholds, unsettled)
                uniforms = generator.random(n_unsettled)
                top = _draw_again(chunk, unsettled, uniforms, stratum, self.remainder)
                largest = max(largest, top)
            _walk_to_size(block, generator, self.members, self.starts, largest)


@kernel
def _read_counts(
    counts: Array,
    words: Array,
    bits: Array,
    stratum: Array,
    thresholds: Array,
    unsettled: Array,
) -> int:
    n_unsettled = 0
    for unit in range(counts.shape[0]):
        h = stratum[unit]
        t0, t1, t2 = thresholds[h, 0], thresholds[h, 1], thresholds[h, 2]
        t3, t4 = thresholds[h, 3], thresholds[h, 4]
        for lane in range(LANES):
            u = bits[unit * LANES + lane]
            count = (u >= t0) + (u >= t1) + (u >= t2) + (u >= t3)
            counts[unit, lane] = _UNSETTLED if u >= t4 else count
    for unit in range(counts.shape[0]):
        marks = np.uint64(0)  # bit 8 * byte + word is set where that byte is unsettled
        for word in range(LANES // 8):
            marks |= (words[unit, word] & _TOP_BITS) >> np.uint64(7 - word)
        while True:
            # Two at a time, written whether or not they exist: a test per mark is mispredicted.
            for _ in range(2):
                bit = trailing_zeros(marks)
                unsettled[n_unsettled] = unit * LANES + (bit & 7) * 8 + (bit >> 3)
                n_unsettled += marks != 0
                marks &= marks - np.uint64(1)
            if marks == 0:
                break
    return n_unsettled


@kernel
def _draw_again(
    counts: Array,
    unsettled: Array,
    uniforms: Array,
    stratum: Array,
    remainder: Array,
) -> int:
    largest = 0
    for i in range(uniforms.size):
        unit, lane = unsettled[i] >> 6, unsettled[i] & (LANES - 1)
        h, u, count = stratum[unit], uniforms[i], 0
        for k in range(8):
            count += u >= remainder[h, k]
        while u >= remainder[h, count]:
            count += 1
        counts[unit, lane] = count
        largest = max(largest, count)
    return largest


@kernel
def _walk_to_size(
    counts: Array,
    generator: np.random.Generator,
    members: Array,
    starts: Array,
    largest: int,
) -> None:
    totals = np.empty(LANES, np.int32)
    for h in range(starts.size - 1):
        first, size = starts[h], starts[h + 1] - starts[h]
        for lane in range(LANES):
            totals[lane] = 0
        for member in range(first, first + size):
            fetch_ahead(counts, members, member)
            unit = members[member]
            for lane in range(LANES):
                totals[lane] += counts[unit, lane]
        for lane in range(LANES):
            excess = totals[lane] - size
            for _ in range(-excess):
                counts[members[first + int(generator.random() * size)], lane] += 1
            while excess > 0:
                # Accepting a unit in proportion to its count picks a copy uniformly.
                position = generator.random() * size
                unit = members[first + int(position)]
                if (position - int(position)) * largest < counts[unit, lane]:
                    counts[unit, lane] -= 1
                    excess -= 1
