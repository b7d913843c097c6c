"""How an amount gathers along the weight of the rows, from the highest score down."""

import numpy as np

from ..._cohort.cohort import Sample
from ..._counts import LANES, Array, Batch
from ..._jit import kernel
from .sums import add_entries


class Concentration:
    """One model's order, in steps. A step is a tie, or a run of scores without any amount."""

    def __init__(self, sample: Sample, score: Array, amount: Array) -> None:
        order = np.argsort(score)[::-1]
        score, amount, unit = score[order], amount[order], sample.unit[order]
        ties = np.flatnonzero(np.append(True, score[1:] != score[:-1]))
        paid = np.flatnonzero(amount)
        # Each tie that holds an amount starts a step, and so does the tie after it.
        tie = np.searchsorted(ties, paid, "right")
        is_start = np.zeros(ties.size + 1, dtype=bool)
        is_start[[0, -1]] = is_start[tie - 1] = is_start[tie] = True
        starts = np.append(ties, score.size)[is_start]
        self.steps, self.weight = (starts, unit), sample.mass[order]
        self.only_counts = bool((self.weight == 1).all())
        self.of_amount = np.searchsorted(paid, starts), unit[paid], amount[paid]

    def within(self, batch: Batch, weight: Array) -> Array:
        """The amount in the first `weight` of each resample. A step at the cut counts pro rata."""
        padded = np.zeros((len(batch.blocks), LANES))
        padded.ravel()[: batch.size] = weight
        own = None if self.only_counts and batch.blocks.dtype == np.uint8 else self.weight
        parts = [
            _amount_within(block, *self.steps, own, *self.of_amount, goal)
            for block, goal in zip(batch.blocks, padded, strict=True)
        ]
        return np.concatenate(parts)[: batch.size]


@kernel
def _amount_within(
    counts: Array,
    starts: Array,
    unit: Array,
    weight: Array | None,
    paid_starts: Array,
    paid_unit: Array,
    amount: Array,
    goal: Array,
) -> Array:
    passed, found = np.zeros(LANES), np.zeros(LANES)
    across, gained = np.zeros(LANES), np.zeros(LANES)
    for step in range(starts.size - 1):
        if paid_starts[step] == paid_starts[step + 1]:
            add_entries(passed, counts, unit, weight, starts[step], starts[step + 1])
            continue
        add_entries(across, counts, unit, weight, starts[step], starts[step + 1])
        add_entries(gained, counts, paid_unit, amount, paid_starts[step], paid_starts[step + 1])
        n_open = 0
        for lane in range(LANES):
            room = max(goal[lane] - passed[lane], 0.0)
            found[lane] += gained[lane] * (room / across[lane] if room < across[lane] else 1.0)
            n_open += room > across[lane]
            passed[lane] += across[lane]
            across[lane] = gained[lane] = 0.0
        if n_open == 0:
            break
    return found
