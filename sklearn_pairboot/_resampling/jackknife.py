"""Leave-one-out counts, which tell how heavy-tailed a metric's contributions are."""

import numpy as np

from .._counts import LANES, Array, Batch, empty_blocks
from .schemes import Purpose, Scheme, stream

_MOST_PER_STRATUM = 100
_MOST_IN_ALL = 400
_MOST_STRATA = _MOST_IN_ALL // 2


def plan_deletions(sizes: Array) -> tuple[Array, Array, Array]:
    """The pool of each of strata of these `sizes`; and by pool, its parts and their mean size."""
    # Past a limit, each deletion halves several strata at once, so that the cost is bounded.
    pool = np.arange(sizes.size) % _MOST_STRATA
    typical = np.bincount(pool, sizes) / np.bincount(pool)
    most = min(_MOST_PER_STRATUM, _MOST_IN_ALL // typical.size)
    return pool, np.minimum(typical, most).astype(np.intp), typical


class Jackknife(Scheme):
    """Leaves out one part of one stratum at a time.

    The rest of that stratum counts K and the other strata K - 1, for K parts, so that the strata
    keep their shares.

    Attributes
    ----------
    part : ndarray of shape (n_units,)
        The deletion that leaves each unit out. Deletions are numbered stratum by stratum.
    n_parts : ndarray of shape (n_strata,)
    stratum_sizes : ndarray of shape (n_strata,)
        Independent units per stratum.
    """

    def __init__(self, part: Array, n_parts: Array, stratum_sizes: Array) -> None:
        super().__init__(part.size, int(n_parts.sum()))
        self.part = part.astype(np.uint32)
        self.n_parts = n_parts
        self.stratum_sizes = stratum_sizes
        self.stratum_of_part = np.repeat(np.arange(n_parts.size), n_parts)

    @classmethod
    def within_strata(cls, stratum: Array, seed: int) -> "Jackknife":
        """Single units, or random sets of them where a stratum has many."""
        sizes = np.bincount(stratum) if stratum.any() else np.array([stratum.size])
        order = stream(seed, Purpose.JACKKNIFE).permutation(stratum.size)
        if sizes.size > 1:
            order = order[np.argsort(stratum[order], kind="stable")]
        pool, n_parts, typical = plan_deletions(sizes)
        in_order = pool[stratum[order]] if sizes.size > 1 else 0
        part = np.empty(stratum.size, dtype=np.uint32)
        first_part = np.cumsum(n_parts) - n_parts
        turn = np.arange(stratum.size, dtype=np.uint32) % n_parts.astype(np.uint32)[in_order]
        part[order] = first_part[in_order] + turn
        return cls(part, n_parts, typical)

    @classmethod
    def contiguous(cls, n_units: int, n_runs: int, most: int = _MOST_PER_STRATUM) -> "Jackknife":
        """Runs of consecutive units, of which `n_runs` count as independent."""
        n_parts = min(n_runs, most)
        part = np.arange(n_units) * n_parts // n_units
        return cls(part, np.array([n_parts]), np.array([n_runs]))

    def batch(self, index: int) -> Batch:
        span = self.span(index)
        blocks = empty_blocks(len(span), self.n_units)
        for block, start in zip(blocks, span[::LANES], strict=True):
            deleted = np.minimum(np.arange(start, start + LANES), self.size - 1)
            stratum = self.stratum_of_part[deleted]
            inside = self.stratum_of_part[:, None] == stratum
            by_part = self.n_parts[stratum] - 1 + inside if self.n_parts.size > 1 else inside
            by_part = by_part.astype(np.uint8)
            by_part[deleted, np.arange(LANES)] = 0
            np.take(by_part, self.part, axis=0, out=block, mode="clip")
        return Batch(blocks, len(span), is_jackknife=True)
