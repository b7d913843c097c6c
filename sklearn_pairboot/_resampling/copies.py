"""Resamples of cells, each of which stands for a number of independent identical rows.

A cell weighs what all its copies do, so its count is the number drawn over the number that it has:
a float, which is 1 in the sample itself.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlog1py

from .._counts import LANES, Array, Batch, empty_blocks
from .._jit import kernel
from .jackknife import plan_deletions
from .schemes import Purpose, Scheme, stream

# Past this, chance makes the parts of a stratum differ in size by a tenth at most.
_MOST_DEALT = 10_000
_SHORTFALL = 3  # standard deviations of a Poisson total, which is then seldom too large
_TABLE, _GUIDES = 1024, 512  # a distribution function, and places at which to start searching it


def _strata(stratum: Array, copies: Array) -> list[Array]:
    """Each one's cells. The largest come last, where the rounding of the others' chances ends."""
    return np.split(np.lexsort([copies, stratum]), np.cumsum(np.bincount(stratum))[:-1])


class BootstrapOfCopies(Scheme):
    """Rows drawn with replacement within their strata, and counted by cell."""

    seconds_a_count = 5e-8

    def __init__(self, stratum: Array, copies: Array, size: int, seed: int) -> None:
        super().__init__(stratum.size, size)
        self.strata, self.copies, self.seed = _strata(stratum, copies), copies, seed

    def batch(self, index: int) -> Batch:
        size, generator = len(self.span(index)), stream(self.seed, Purpose.RESAMPLES, index)
        blocks = empty_blocks(size, self.n_units, np.float64)
        for block in blocks:
            for cells in self.strata:
                _multinomial(block, cells, self.copies[cells], generator)
        blocks /= self.copies[:, None]
        return _Drawn(blocks, size, copies=self.copies, key=(self.seed, index))


def _multinomial(block: Array, cells: Array, copies: Array, generator: np.random.Generator) -> None:
    """Draw as many rows as these `cells` hold, in each lane of `block`.

    Poisson counts are quicker than a chain of binomials. Given their total they are multinomial,
    and they stay so as single rows are added. That pays where few rows are left to add.
    """
    total = copies.sum()
    shortfall = _SHORTFALL * np.sqrt(total)
    if 4 * shortfall > cells.size:
        block[cells] = generator.multinomial(total, copies / total, LANES).T
        return
    rates = copies * (1 - shortfall / total)
    n_tabled = np.searchsorted(rates, _TABLE / 2)
    drawn = np.empty((cells.size, LANES))
    _to_poisson(generator.random(out=drawn[:n_tabled]), rates)
    drawn[n_tabled:] = generator.poisson(rates[n_tabled:, None], drawn[n_tabled:].shape)
    block[cells], missing = drawn, total - drawn.sum(axis=0).astype(np.int64)
    lane = np.arange(LANES).repeat(missing.clip(0))
    # In order, the search for their cells stays in the processor's cache.
    row, lane = np.divmod(np.sort(generator.integers(total, size=lane.size) * LANES + lane), LANES)
    cell = cells[np.searchsorted(np.cumsum(copies), row, "right")]
    np.add.at(block.ravel(), cell * LANES + lane, 1.0)
    for overdrawn in np.flatnonzero(missing < 0):
        block[cells, overdrawn] = generator.multinomial(total, copies / total)


@kernel
def _to_poisson(uniforms: Array, rates: Array) -> None:
    """Turn each row of `uniforms` into Poisson counts. Equal `rates` share a table."""
    below, guide = np.empty(_TABLE), np.empty(_GUIDES, np.intp)
    for i in range(len(uniforms)):
        if i == 0 or rates[i] != rates[i - 1]:
            term, so_far = np.exp(-rates[i]), 0.0
            for k in range(_TABLE):
                so_far += term
                below[k], term = so_far, term * rates[i] / (k + 1)
            k = 0
            for part in range(_GUIDES):
                while below[k] < part / _GUIDES * so_far:
                    k += 1
                guide[part] = k
        for lane in range(LANES):
            k = guide[int(uniforms[i, lane] * _GUIDES)]
            while below[k] < uniforms[i, lane] * below[-1]:
                k += 1
            uniforms[i, lane] = k


@dataclass(eq=False, kw_only=True)
class _Drawn(Batch):
    copies: Array
    key: tuple[int, int]

    def left_out(self) -> Batch:
        return self._left_out

    @cached_property
    def _left_out(self) -> Batch:
        """How many copies so many draws miss is random. This has its exact mean and variance."""
        generator = stream(self.key[0], Purpose.COPIES_LEFT_OUT, self.key[1])
        shares, several = (self.blocks == 0).astype(np.float64), np.flatnonzero(self.copies > 1)
        n = self.copies[several, None].astype(np.float64)
        for block, share in zip(self.blocks, shares, strict=True):
            drawn = np.rint(block[several] * n)
            mean = np.exp(drawn * np.log1p(-1 / n))
            overlap = np.expm1(np.log1p(-1 / n) + xlog1py(drawn, -1 / (n - 1) ** 2))
            spread = np.maximum(1 / (n * mean) + overlap, 1e-30)  # the variance over mean**2
            share[several] = generator.gamma(1 / spread, mean * spread)
        return Batch(shares, self.size)


class JackknifeOfCopies(Scheme):
    """As ``Jackknife.within_strata``, where a cell's copies fall in many of the parts."""

    def __init__(self, stratum: Array, copies: Array, seed: int) -> None:
        self.pool, self.n_parts, self.stratum_sizes = plan_deletions(np.bincount(stratum, copies))
        super().__init__(stratum.size, int(self.n_parts.sum()))
        self.strata, self.copies, self.seed = _strata(stratum, copies), copies, seed

    def batch(self, index: int) -> Batch:
        span, ends = self.span(index), np.cumsum(self.n_parts)
        blocks = empty_blocks(len(span), self.n_units, np.float64)
        blocks.fill(1)
        for h, (cells, pool) in enumerate(zip(self.strata, self.pool, strict=True)):
            first = ends[pool] - self.n_parts[pool]
            deletions = np.arange(max(first, span.start), min(ends[pool], span.stop))
            if deletions.size:
                copies, generator = self.copies[cells], stream(self.seed, Purpose.JACKKNIFE, h)
                dealt = _deal(copies, self.n_parts[pool], generator)
                for deletion in deletions:
                    kept = copies - dealt[:, deletion - first]
                    block, lane = divmod(deletion - span.start, LANES)
                    # The stratum keeps its share.
                    blocks[block, cells, lane] = kept / copies * (copies.sum() / kept.sum())
        return Batch(blocks, len(span), is_jackknife=True)


def _deal(copies: Array, n_parts: int, generator: np.random.Generator) -> Array:
    """How many copies of each cell fall in each of some random parts of about one size."""
    if copies.sum() > _MOST_DEALT:
        return generator.multinomial(copies, np.full(n_parts, 1 / n_parts))
    cell = np.arange(copies.size).repeat(copies)
    place = cell * n_parts + generator.permutation(cell.size) % n_parts
    return np.bincount(place, minlength=copies.size * n_parts).reshape(-1, n_parts)


class HalvesOfCopies(Scheme):
    """Keeps each copy by the toss of a coin, and counts it twice."""

    def __init__(self, copies: Array, size: int, seed: int) -> None:
        super().__init__(copies.size, size)
        self.copies, self.seed = copies[:, None], seed

    def batch(self, index: int) -> Batch:
        size, generator = len(self.span(index)), stream(self.seed, Purpose.HALVES, index)
        blocks = empty_blocks(size, self.n_units, np.float64)
        for block in blocks:
            block[:] = 2 * generator.binomial(self.copies, 0.5, block.shape) / self.copies
        return Batch(blocks, size)
