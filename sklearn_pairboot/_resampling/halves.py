"""Half-samples that show how a contrast between periods varies if the units are independent."""

import numpy as np

from .._counts import LANES, Array, Batch, empty_blocks
from .schemes import Purpose, Scheme, stream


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
            block[:] = np.unpackbits(coins[self.group] ^ sides[self.run], axis=1)
        return Batch(blocks, len(span), is_jackknife=True)
