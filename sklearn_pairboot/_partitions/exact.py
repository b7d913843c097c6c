"""The replicates of a ranking metric from the rows themselves, one band of scores at a time.

Some real rows' scores cut the range into steps. The order within a step adds to the AUC, and to
average precision, whatever the order within the others; and KS is the largest over the steps.
"""

from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from .._cohort.outcome import Outcome
from .._counts import Array
from .._metrics.ranking import KolmogorovSmirnov
from .cuts import Cuts
from .hashing import N_BUCKETS
from .histogram import Scores
from .passes import BYTES_OF_A_PASS, Request
from .ranks import Ranks
from .terms import RankTerm, SmallTable

_BAND_ROWS = 2**20
_ROWS_A_CUT = 4  # of the typical witnesses
_BYTES_A_ROW = 19


class _Steps:
    """The weight of each step by class and bucket, and the rows of those that are `kept`.

    The odd steps each hold one score, so that no block of ties need be kept.
    """

    def __init__(self, cuts: Cuts, kept: range) -> None:
        self.low, self.kept = cuts.low, kept
        self.weight = np.zeros((cuts.low.size, 2, N_BUCKETS))
        self.rows: list[Scores] = []

    def add(self, scores: Scores, labels: Array) -> None:
        step = labels.view(np.int64)
        cell = (2 * step + scores.is_case) * N_BUCKETS + scores.bucket
        self.weight += np.bincount(cell, scores.weight, self.weight.size).reshape(self.weight.shape)
        is_kept = (step >= self.kept.start) & (step < self.kept.stop) & (step & 1 == 0)
        is_kept &= scores.weight is None or scores.weight > 0
        self.rows.append(scores.take(np.flatnonzero(is_kept)))

    def absorb(self, other: Self) -> None:
        self.weight += other.weight
        self.rows += other.rows

    def entries(self, band: range, *, is_resolved: bool) -> tuple[Array, ...]:
        """Rank, class, bucket and weight. What lies below and above the band is a block each."""
        starts = np.unique([0, *band, min(band.stop, self.low.size - 1)])
        weight = np.add.reduceat(self.weight, starts)
        weight[np.isin(starts, band) & (starts % 2 == 0) & is_resolved] = 0
        at, is_case, bucket = np.nonzero(weight)
        parts = [(self.low[starts[at]], is_case, bucket, weight[at, is_case, bucket])]
        high = self.low[band.stop] - np.uint64(1) if band.stop < self.low.size else 2**64 - 1
        for rows in self.rows if is_resolved else ():
            own = rows.take(np.flatnonzero((rows.key >= self.low[band.start]) & (rows.key <= high)))
            parts.append((*own[:3], np.ones(own.key.size) if own.weight is None else own.weight))
        key, *others = map(np.concatenate, zip(*parts, strict=True))
        return np.unique(key, return_inverse=True)[1], *others


def replicate_exactly(
    ranks: Ranks,
    chosen: Sequence[int],
    outcome: Outcome,
    score: Callable[[int, SmallTable], Array],
    done: Callable[[int, Array, SmallTable], None],
) -> Generator[list[Request], list[Any], None]:
    """A task for further passes, for the metrics at the `chosen` positions.

    `score` gives all the scores that are wanted of a table. Each metric is `done` with those of the
    rows, and with a table of the steps.
    """
    keys = np.sort(ranks.typical[0])
    edges = np.unique(keys[_ROWS_A_CUT // 2 :: _ROWS_A_CUT])
    # Between neighbouring keys lies a step without rows.
    cuts = Cuts.at(np.append(np.uint64(0), edges[:, None] + np.arange(2, dtype=np.uint64)))
    sizes = np.bincount(cuts.label(keys)[1].view(np.int64), minlength=cuts.low.size)
    n_rows = ranks.census.totals["cases"] + ranks.census.totals["controls"]
    sizes = np.where(np.arange(sizes.size) % 2, 0, (sizes + 1) * n_rows / keys.size)
    starts = np.unique(np.cumsum(sizes) // _BAND_ROWS, return_index=True)[1].tolist()
    bands = list(map(range, starts, [*starts[1:], sizes.size]))
    at_once = max(BYTES_OF_A_PASS // (2 * _BYTES_A_ROW * _BAND_ROWS), 1)
    found: dict[int, list[Array]] = {m: [] for m in chosen}
    for first in range(0, len(bands), at_once):
        some = bands[first : first + at_once]
        kept = range(some[0].start, some[-1].stop)
        n_bytes = int(_BYTES_A_ROW * sizes[kept].sum()) + 16 * N_BUCKETS * sizes.size
        start = partial(_Steps, cuts, kept)
        steps = (yield [Request(ranks.level, ranks.ranked, cuts, start, n_bytes)]).pop()
        for band in some:
            rows, tied = (steps.entries(band, is_resolved=own) for own in (True, False))
            for m in chosen:
                make = partial(ranks.terms[m].table, outcome)
                found[m].append(score(m, make(*rows)))
                if len(bands) > 1 and not _is_maximum(ranks.terms[m]):
                    found[m][-1] -= score(m, make(*tied))
            del rows, tied
        steps.rows.clear()
    tied = steps.entries(range(sizes.size), is_resolved=False)
    for m in chosen:
        term = ranks.terms[m]
        table, values = term.table(outcome, *tied), np.array(found[m])
        if _is_maximum(term):
            values = term.metric.traits.sign * np.abs(values).max(axis=0)
        elif len(bands) > 1:
            values = score(m, table) + values.sum(axis=0)
        done(m, np.clip(values.ravel(), *term.metric.traits.bounds), table)


def _is_maximum(term: RankTerm) -> bool:
    return isinstance(term.core, KolmogorovSmirnov)
