"""Half-samples, counted twice. Unlike deletions, they also measure how a quantile varies."""

import numpy as np
from scipy.linalg import hadamard

from .._counts import LANES, Array, Batch, empty_blocks, is_total
from .schemes import Purpose, Scheme, stream


class BalancedHalves(Scheme):
    """Keeps whole parts, in patterns that are orthogonal, so that each part's effect can be read.

    `part` is each unit's, from 0 to ``n_parts - 1``. The last draw keeps all parts, which
    tells a total from a mean.
    """

    def __init__(self, part: Array, n_parts: int, seed: int) -> None:
        super().__init__(part.size, (1 << n_parts.bit_length()) + 1)
        flips = stream(seed, Purpose.BALANCED_HALVES).choice([-1, 1], n_parts)
        self.part, self.signs = part, hadamard(self.size - 1)[:, 1 : n_parts + 1] * flips

    def batch(self, index: int) -> Batch:
        span = self.span(index)
        blocks = Batch.of(np.pad(1 + self.signs, [(0, 1), (0, 0)], constant_values=2)[span]).blocks
        return Batch(np.take(blocks, self.part, axis=1), len(span))

    def deletions(self, centre: Array, scores: Array, share: Array) -> Array:
        """What `centre` would be without each part, which holds a `share` of each metric's weight.

        That is exact for a mean, and smoothed for other metrics. `scores` are those of the halves.
        """
        share = np.where(is_total(centre, scores[-1]), 0, share[..., None])
        kept = 1 + np.tensordot(self.signs, share, 1)
        moves = np.nan_to_num(scores[:-1] - centre) * kept
        effects = np.tensordot(self.signs.T, moves, 1) / len(moves)
        # A mean's effects add up to nothing, but for what halving itself does to a score.
        return centre - (effects - share * effects.sum(axis=0)) / (1 - share)


class Halves(Scheme):
    """Each group keeps its cells on one side of a contrast, by the toss of a coin.

    Parameters
    ----------
    group, run : ndarray of shape (n_cells,)
    sides : ndarray of bool, shape (n_runs, n_draws)
        The draws are a whole number of blocks.
    """

    def __init__(self, group: Array, run: Array, sides: Array, seed: int) -> None:
        super().__init__(group.size, sides.shape[1])
        self.group = np.unique(group, return_inverse=True)[1]
        self.run, self.sides, self.seed = run, sides, seed

    def batch(self, index: int) -> Batch:
        span, generator = self.span(index), stream(self.seed, Purpose.HALVES, index)
        blocks = empty_blocks(len(span), self.n_units)
        for block, start in zip(blocks, span[::LANES], strict=True):
            coins = generator.integers(256, size=(self.group.max() + 1, LANES // 8), dtype=np.uint8)
            sides = np.packbits(self.sides[:, start : start + LANES], axis=1)
            block[:] = 2 * np.unpackbits(coins[self.group] ^ sides[self.run], axis=1)
        return Batch(blocks, len(span))
