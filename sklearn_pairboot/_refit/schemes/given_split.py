"""One split of the user's, whose training and test units are each bootstrapped."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._cohort.cohort import Cohort
from ..._counts import Array
from ..._inference.layout import Columns
from ..._inference.refit import Refitted, n_defined
from ..._inference.rules import Rule, StudentT, standard_deviation
from ..._resampling.schemes import Bootstrap
from ..._resampling.splits import Split
from ..._result.records import Design
from ..collector import Collector
from ..held_out import keep_predictions
from .base import QUESTION, SUBSAMPLE_FACTOR, RefitScheme


@dataclass
class TwoSided(Refitted):
    """A given split. `replicates` are the refits on the resampled test rows.

    Attributes
    ----------
    of_test : ndarray like `replicates`
        The original fits on the resampled test rows.
    of_training : ndarray like `replicates`
        The refits on all test rows.
    left_out : ndarray like `replicates`
        The original fits on the test rows that were not drawn.
    training_factor : float
        Turns the variance of the refits into that of a bootstrap.
    """

    of_test: Array
    of_training: Array
    left_out: Array
    training_factor: float

    @np.errstate(all="ignore")
    def variances(self, columns: Columns) -> tuple[Array, Array]:
        test, training, both = map(columns.of, (self.of_test, self.of_training, self.replicates))
        # Refits also differ on these very test rows by chance, which `test` has counted already.
        # The contrast holds that chance twice: once for the refit, and once for the original.
        chance = standard_deviation(both - training - test) ** 2 / 2
        of_training = np.maximum(standard_deviation(training) ** 2 - chance, 0)
        return self.training_factor * of_training, standard_deviation(test) ** 2

    def first(self, n: int) -> Self:
        return replace(super().first(n), of_test=self.of_test[:n], of_training=self.of_training[:n])

    def rule(self, method: str, columns: Columns) -> Rule:
        std_error = np.sqrt(np.add(*self.variances(columns)))
        noise = 1 / np.sqrt(2 * n_defined(columns.of(self.replicates)))
        return StudentT(columns.of(self.estimates), std_error, self.freedom[columns.segment], noise)

    def choosing_and_scoring(self) -> tuple[Array, Array]:
        return self.of_test, self.left_out


class GivenSplit(RefitScheme):
    """The test rows are scored as drawn, then as they are."""

    refit = True

    def __init__(
        self,
        cohort: Cohort,
        train: Array,
        test: Array,
        size: int,
        seed: int,
        counts_as_weights: bool,
    ) -> None:
        super().__init__(cohort)
        self.counts_as_weights = counts_as_weights
        self.train, self.test, self.size, self.tested = train, test, size, self.as_mask(test)
        self.train_units, self.test_units = (np.unique(self.unit[rows]) for rows in (train, test))
        for name, units in {"training": self.train_units, "test": self.test_units}.items():
            if units.size < 2:
                raise ValueError(
                    f"The split in cv has one {name} {cohort.unit_name}, which cannot be "
                    "resampled. Put more on that side."
                )
        side = np.zeros(self.units.size, dtype=np.intp)
        side[self.train_units], side[self.test_units] = 1, 2
        stratum = np.unique(3 * self.stratum + side, return_inverse=True)[1]
        self.draws = Bootstrap(stratum, size, seed)

    def __iter__(self) -> Iterator[Split]:
        for counts in self.draws:
            drawn = counts[self.test_units]
            views = np.array([drawn, np.ones_like(drawn)])
            yield self.drawn(self.train, counts[self.unit[self.train]], self.test, views)

    def indices(self) -> Iterator[tuple[Array, Array]]:
        position = np.searchsorted(self.test_units, self.unit[self.test])
        for (train, test), split in zip(super().indices(), self, strict=True):
            yield train, np.repeat(test, split.counts[0, position])

    def training_share(self) -> float:
        return self.train_units.size / self.units.size

    def _test_counts(self) -> Iterator[Array]:
        """The test units' counts, a batch of resamples at a time."""
        for batch in map(self.draws.batch, range(self.draws.n_batches)):
            yield np.array([batch.counts(b)[self.test_units] for b in range(batch.size)])

    def describe(self, method: str) -> Design:
        return Design(
            resampling="given split",
            question=QUESTION.format("rows like these training rows"),
            interval="t interval around the original fits' score, whose variance adds what "
            "comes of the training rows and of the test rows, each bootstrapped. "
            + self.describe_draws(),
            training_rows=int(self.train.size),
            test_rows=int(self.test.size),
        )

    def collect(self, collector: Collector) -> TwoSided:
        as_given = Split(self.train, self.test, np.ones((1, self.test_units.size), np.uint8))
        estimates, original = collector.original(as_given, keep_predictions)
        collector.held_out.add(self.test, original)
        of_test = collector.score(self.test, original.kept.by_metric, self._test_counts())
        undrawn = ((counts == 0).view(np.uint8) for counts in self._test_counts())
        left_out = collector.score(self.test, original.kept.by_metric, undrawn)
        by_view = [values for values, _ in collector.resamples(self, self.size, 2)]
        both, of_training = np.stack(by_view, axis=1)
        is_undefined = np.isnan(both + of_training + of_test)
        for values in (both, of_training, of_test):
            values[is_undefined] = np.nan
        freedom = self.freedom(self.train_units.size - 1)
        factor = 1.0 if self.counts_as_weights else SUBSAMPLE_FACTOR
        return TwoSided(estimates, both, freedom, of_test, of_training, left_out, factor)
