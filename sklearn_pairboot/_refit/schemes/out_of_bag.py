"""Out of bag: fit on a bootstrap sample, and score the units that it leaves out.

One resample's score is far noisier than the mean of them all, so their percentiles are too wide.
The default interval takes the mean's variance from a jackknife of the test rows instead, and adds
a share of what training adds to each resample.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import stdtr

from ..._arguments.options import check_tails
from ..._cohort.cohort import Cohort
from ..._counts import Array
from ..._inference.evidence import FEWEST_RESAMPLES
from ..._inference.layout import SIGN_OF_GAIN, Columns, Layout, changes
from ..._inference.refit import (
    FEWEST_REFITS,
    Drifting,
    Refitted,
    WeakModels,
    defined_mean,
    n_defined,
)
from ..._inference.rules import Alpha, Percentile, Rule, standard_deviation
from ..._metrics.base import Metric
from ..._resampling.schemes import Bootstrap, Given, Purpose, Scheme, stream
from ..._resampling.splits import Split, deal
from ..._result.records import Design, Settings
from ..collector import Collector
from ..held_out import keep_arrays
from .base import QUESTION, RefitScheme

_PARTS = 30
# Chosen on the tuning scenarios of benchmarks/coverage_refit.py.
_TEST_WEIGHT = 1.2
_TRAINING_WEIGHT = 0.3
_HANDICAPS = (1, 2)


@dataclass
class Bagged(Refitted):
    """Out-of-bag scores.

    Attributes
    ----------
    out_of_bag : ndarray like `replicates`
        The same as they, unless those are blended with the apparent score.
    deleted : ndarray of shape (n_parts, n_segments, n_metrics, n_models)
        How the mean out-of-bag score changes without each part of the cohort.
    share_left_out : float
    gain : ndarray of shape (n_metrics, 1)
        1 where higher is better, -1 where lower is, and 0 where neither is.
    """

    layout: Layout
    out_of_bag: Array
    deleted: Array
    share_left_out: float
    gain: Array
    fewest_resamples: int
    is_blended: bool = False

    @property
    def fewest(self) -> int:
        return self.fewest_resamples

    def _variances(self, replicates: Array, deleted: Array) -> tuple[Array, Array]:
        """What test rows add to the mean's variance, and what training adds to one resample's."""
        of_test = deleted.var(axis=0) * (len(deleted) - 1)
        of_sampling = of_test * (1 / self.share_left_out - 1)
        return of_test, np.maximum(standard_deviation(replicates) ** 2 - of_sampling, 0)

    def _std_error(self, replicates: Array, deleted: Array) -> Array:
        of_test, of_training = self._variances(replicates, deleted)
        return np.sqrt(_TEST_WEIGHT * of_test + _TRAINING_WEIGHT * of_training)

    def rule(self, method: str, columns: Columns) -> Rule:
        estimate, replicates = columns.of(self.estimates), columns.drawn(self.replicates)
        if method == "percentile":
            return Percentile(estimate, replicates)
        mean = defined_mean(self.out_of_bag)
        spreads = (
            changes(columns, mean, self.out_of_bag - mean),
            changes(columns, mean, self.deleted),
        )
        drift = standard_deviation(replicates) / np.sqrt(n_defined(replicates))
        std_error = np.hypot(self._std_error(*spreads), drift)
        # A fit sees 63% of the units, and the less stable a model is, the more that costs it.
        handicap = self.gain * np.sqrt(self._variances(self.out_of_bag, self.deleted)[1])
        limit = np.sqrt(self._variances(*spreads)[1])
        shift = np.clip(changes(columns, mean, handicap), -limit, limit)
        centres = [columns.of(mean) + times * shift for times in _HANDICAPS]
        # A model's own handicap is measured too roughly to give up the other side for it.
        if self.is_blended or columns.reference is None:
            centres.append(estimate)
        rule = _Spanning(estimate, std_error, self.freedom[columns.segment], drift)
        rule.least, rule.most = np.min(centres, axis=0), np.max(centres, axis=0)
        return rule

    def weak_models(self) -> list[WeakModels]:
        scores, deleted = (
            self.layout.own(self.out_of_bag[:, 0]),
            self.layout.own(self.deleted[:, 0]),
        )
        errors = self._std_error(scores, deleted)
        return [WeakModels(self.layout.measures, defined_mean(scores), errors)]

    def first(self, n: int) -> Self:
        return replace(super().first(n), out_of_bag=self.out_of_bag[:n])

    def choosing_and_scoring(self) -> tuple[Array, Array]:
        deleted = self.deleted - self.deleted.mean(axis=0)
        return self.estimates + deleted, self.estimates - (len(deleted) - 1) * deleted


class _Spanning(Drifting):
    """Holds the estimate, and the t interval around every centre from `least` to `most`."""

    least: Array
    most: Array

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        low, high = self.least - self._half_width(alpha), self.most + self._half_width(alpha)
        return np.minimum(low, self.estimate), np.maximum(high, self.estimate)

    def p_value(self) -> Array:
        distance = np.sign(self.estimate) * np.where(self.estimate > 0, self.least, self.most)
        return 2 * stdtr(self.freedom, -distance / self.std_error)


class OutOfBag(RefitScheme):
    """The units left out are scored as they are, then without each of some fixed parts."""

    refit = "out-of-bag"
    methods = ("auto", "percentile")

    def __init__(
        self, cohort: Cohort, resampling: Any, size: int, seed: int, counts_as_weights: bool
    ) -> None:
        super().__init__(cohort)
        self.size, self.is_given = size, resampling is not None
        # Uneven weights are worth only half of the units, which adds to the bias.
        self.counts_as_weights = counts_as_weights and self.is_given
        self.draws: Scheme = (
            Given(resampling, cohort.n_units, cohort.unit_name)
            if self.is_given
            else Bootstrap(self.stratum, size, seed)
        )
        self.n_parts = min(self.units.size, _PARTS)
        self.part = deal([self.stratum], self.n_parts, stream(seed, Purpose.OUT_OF_BAG_PARTS))

    def _counts(self) -> Iterator[Array]:
        return (counts[self.units] if self.is_given else counts for counts in self.draws)

    def __iter__(self) -> Iterator[Split]:
        deleted, rows = np.arange(-1, self.n_parts)[:, None], np.flatnonzero(self.has_weight)
        for counts in self._counts():
            of_rows = counts[self.unit[rows]]
            views = (self.part[counts == 0] != deleted).view(np.uint8)
            yield self.drawn(rows, of_rows, rows[of_rows == 0], views)

    def check(self, settings: Settings, metrics: Sequence[Metric]) -> None:
        super().check(settings, metrics)
        if self.describe(settings.method).has_percentile_ends and self.size >= FEWEST_REFITS:
            check_tails(settings.alpha, self.size, "refit='cv'")

    def describe(self, method: str) -> Design:
        return Design(
            resampling="out-of-bag",
            has_percentile_ends=method == "percentile",
            question=QUESTION.format("data of this kind and size"),
            interval=f"Percentiles of the out-of-bag scores. {self.describe_draws()}"
            if method == "percentile"
            else "t interval for the mean out-of-bag score, moved in favour of the less stable "
            f"model, since each fit sees only part of the units. {self.describe_draws()}",
        )

    def collect(self, collector: Collector) -> Bagged:
        replicates = np.empty((self.size, *collector.shape))
        deleted = np.zeros((self.n_parts, *collector.shape))
        keep = keep_arrays if collector.held_out.is_needed else None
        refits = collector.resamples(self, self.size, self.n_parts + 1, keep)
        for b, ((values, refit), split) in enumerate(zip(refits, self, strict=True)):
            collector.held_out.add(split.test, refit)
            replicates[b] = values[0]
            deleted += np.nan_to_num(values[1:] - values[0])
        metrics = collector.assessor.metrics
        return Bagged(
            estimates=defined_mean(replicates),
            replicates=replicates,
            freedom=self.freedom(self.n_parts - 1),
            layout=collector.layout,
            out_of_bag=replicates,
            deleted=deleted / np.maximum(n_defined(replicates), 1),
            share_left_out=float(np.mean([np.mean(counts == 0) for counts in self._counts()])),
            gain=np.nan_to_num([[SIGN_OF_GAIN[metric.traits.direction]] for metric in metrics]),
            fewest_resamples=FEWEST_RESAMPLES if self.is_given else FEWEST_REFITS,
        )
