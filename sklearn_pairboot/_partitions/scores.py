"""The scores of the small tables, under the same draws of the buckets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from .._cohort.outcome import Outcome
from .._counts import Array
from .._frozen.allowances import optimism_allowance
from .._frozen.loop import FrozenRun
from .._frozen.rescoring import Rescoring
from .._inference.layout import ROUNDING, Layout
from .._inference.optimism import Optimism
from .._inference.rules import standard_deviation
from .._metrics.base import Metric
from .._metrics.grid import MetricGrid
from .._parallel import Workers
from .._resampling.jackknife import Jackknife
from .._resampling.schemes import Bootstrap, Purpose, stream
from .exact import replicate_exactly
from .passes import Task
from .ranks import Ranks
from .tally import Ranked
from .terms import SmallTable

MOST_EXACT = 10**8
"""How many scores, over all models and segments, may be replicated from the rows."""
_MOST_DOUBT = 0.1  # of a difference's variance


class ScoreSheet:
    """Of the sample, then under each scheme; the last axes are segment, metric and model.

    Attributes
    ----------
    tables : dict
        Those of all rows, by metric and first model.
    is_exact : ndarray
        Where a ranking's replicates are those of its rows.
    """

    def __init__(
        self,
        layout: Layout,
        metrics: Sequence[Metric],
        is_used: Array,
        n_resamples: int,
        seed: int,
        n_jobs: int | None,
    ) -> None:
        """Only the buckets that are marked in `is_used` are drawn."""
        self.layout, self.metrics, self.seed, self.n_jobs = layout, metrics, seed, n_jobs
        self.unit_of_bucket = np.maximum(np.cumsum(is_used) - 1, 0).astype(np.uint32)
        stratum = np.zeros(np.count_nonzero(is_used), np.uint8)
        self.scheme = Bootstrap(stratum, n_resamples, seed)
        self.jackknife = Jackknife.within_strata(stratum, seed)
        shape = len(layout.segments), len(metrics), len(layout.models)
        self.values = np.full((1 + n_resamples + self.jackknife.size, *shape), np.nan)
        [self.estimates], self.drawn, self.deleted = np.split(self.values, [1, 1 + n_resamples])
        self.measured, self.shown = np.zeros((2, *shape))
        self.is_exact, self.has_optimism = np.zeros(shape, bool), False
        self.tables: dict[tuple[int, int], SmallTable] = {}

    def on_units(self, table: SmallTable) -> SmallTable:
        """A table of buckets, as the schemes number them."""
        sample = table.sample
        return table._replace(sample=replace(sample, unit=self.unit_of_bucket[sample.unit]))

    def score(self, m: int, table: SmallTable) -> Array:
        """As along the first axis of `values`, and by model."""
        metrics, (sample, predictions) = [self.metrics[m]], self.on_units(table)
        grid = MetricGrid.prepare(metrics, [predictions], sample)
        run = FrozenRun(grid, metrics, (1, 1, len(predictions)), self.scheme.n_units)
        found = run.replicate([self.scheme, self.jackknife], Workers(self.n_jobs, False))
        return np.concatenate([run.estimates[None], *(own.values for own in found)])[:, 0, 0]

    def add(self, s: int, m: int, first: int, table: SmallTable) -> None:
        """Score a table, which holds the models from the `first` on."""
        self._enter(
            (s, m, slice(first, first + len(table.predictions))), self.score(m, table), table
        )
        if s == 0:
            self.tables[m, first] = self.on_units(table)

    def add_ranking(self, s: int, ranks: Ranks, m: int, table: SmallTable) -> None:
        """The replicates are moved so as to vary about the estimate of the fine bins."""
        self.add(*(at := (s, m, ranks.ranked[1])), table)
        self.values[:, *at] += ranks.estimates[m] - self.estimates[at]
        self.drawn[:, *at] = np.clip(self.drawn[:, *at], *self.metrics[m].traits.bounds)
        self.estimates[at] = ranks.estimates[m]

    def _enter(self, at: tuple[int, int, slice], values: Array, table: SmallTable) -> None:
        self.values[:, *at], (sample, predictions) = values, self.on_units(table)
        metrics, shaped = [self.metrics[at[1]]], values[: 1 + self.scheme.size, None, None]
        rescoring = Rescoring(metrics, [predictions], sample, [], len(predictions), 0, self.n_jobs)
        for own in optimism_allowance(rescoring, shaped[0], shaped[1:], self.scheme):
            self.measured[at], self.shown[at] = own.measured[0, 0], own.shown[0, 0]
            self.has_optimism = True

    def optimism(self) -> list[Optimism]:
        gaps = np.zeros((1, *self.measured.shape))  # only a refit reads them
        found = Optimism(self.estimates, self.measured, self.shown, len(self.drawn), gaps)
        return [found] if self.has_optimism else []

    @np.errstate(all="ignore")
    def _seen(self, s: int, m: int, j: int, k: int) -> float:
        """The variance of the replicates of a difference."""
        return standard_deviation(self.drawn[:, s, m, [j]] - self.drawn[:, s, m, [k]]).item() ** 2

    def find_alike(self, ranks: Sequence[dict[Ranked, Ranks]], twin: Array) -> Array:
        """Where a model ranks so like another that the bins may hide much of their difference."""
        found = np.zeros_like(self.is_exact)
        for s, of_segment in enumerate(ranks):
            for ((event, j), own), ((other, k), partner) in combinations(of_segment.items(), 2):
                for m in own.terms if event == other and twin[s, j] != twin[s, k] else ():
                    seen = self._seen(s, m, j, k)
                    if own.unseen_error(m, partner, seen) ** 2 > _MOST_DOUBT * seen:
                        found[s, m, [j, k]] = True
        return found

    def exact_tasks(
        self, ranks: Sequence[dict[Ranked, Ranks]], is_alike: Array, outcome: Outcome
    ) -> Iterator[Task]:
        """For the segments that `MOST_EXACT` has room for, in their order."""
        room = MOST_EXACT
        for s, of_segment in enumerate(ranks):
            chosen = {
                own: [m for m in own.terms if is_alike[s, m, j]]
                for (_, j), own in of_segment.items()
            }
            size = sum(own.census.totals["rows"] for own in chosen if chosen[own])
            if size <= room:
                room -= size
                for own in filter(chosen.get, chosen):
                    done = partial(self._take_exact, s, own)
                    yield replicate_exactly(own, chosen[own], outcome, self.score, done)

    @np.errstate(all="ignore")
    def _take_exact(self, s: int, ranks: Ranks, m: int, values: Array, steps: SmallTable) -> None:
        at = s, m, slice(j := ranks.ranked[1], j + 1)
        # Models that rank alike have their steps at the same rows, and so much the same optimism.
        self._enter(at, values[:, None], steps)
        if self.measured[at].any():
            # What the steps lose of a maximum is no bias, beyond what cuts in memory may lose.
            lost = abs(values[0] - self.score(m, steps)[0, 0])
            excess = np.fmax(lost - standard_deviation(self.drawn[:, *at]) / 2, 0)
            self.measured[at] -= self.metrics[m].traits.sign * excess
        self.is_exact[at] = True
        ranks.estimates[m], ranks.bounds[m] = values[0], 0.0
        ranks.blurred.discard(m)

    def add_unseen(
        self, ranks: Sequence[dict[Ranked, Ranks]], is_rough: Array, twin: Array
    ) -> None:
        """Let each `is_rough` challenger's replicates vary by what the bins may hide."""
        base = self.layout.baseline
        for s, of_segment in enumerate(ranks):
            for (event, j), own in of_segment.items():
                for m, term in own.terms.items():
                    # A perfect order must stay so, to get its exact limits.
                    is_perfect = abs(own.estimates[m]) > 1 - ROUNDING
                    if is_rough[s, m, j] and twin[s, j] != twin[s, base] and not is_perfect:
                        rng = stream(self.seed, Purpose.WITHIN_BINS, s, int(twin[s, j]))
                        noise = term.metric.traits.sign * rng.standard_normal(len(self.drawn))
                        noise *= own.unseen_error(
                            m, of_segment[event, base], self._seen(s, m, j, base)
                        )
                        moved = self.drawn[:, s, m, j] + noise
                        self.drawn[:, s, m, j] = np.clip(moved, *self.layout.measures[m].bounds)
