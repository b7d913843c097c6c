"""Intervals for procedures that are trained again in every resample."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from .._counts import Array
from .evidence import Evidence
from .layout import Columns
from .rules import Rule, StudentT, standard_deviation
from .selection import other_folds

FEWEST_REFITS = 20
_STEP = 1 / 64


@np.errstate(all="ignore")
def defined_mean(values: Array) -> Array:
    """The mean over the first axis, leaving NaN out."""
    return np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0)


def changes(columns: Columns, centre: Array, deviations: Array) -> Array:
    """What `deviations` of the scores do to each column, to first order.

    A ratio of two scores on one small fold has heavy tails that their means do not have.
    """
    return (columns.of(centre + _STEP * deviations) - columns.of(centre)) / _STEP


def n_defined(values: Array) -> Array:
    return np.count_nonzero(~np.isnan(values), axis=0)


@dataclass
class Refitted(Evidence):
    """`freedom` is by segment."""

    freedom: Array

    def has_intervals(self, method: str) -> bool:
        return len(self.replicates) >= self.fewest

    @property
    def fewest(self) -> int:
        """Resamples that an interval takes."""
        return FEWEST_REFITS

    @abstractmethod
    def choosing_and_scoring(self) -> tuple[Array, Array]:
        """Pairs of scores on disjoint test rows: one to choose a model by, one to judge that."""


@dataclass
class CrossValidated(Refitted):
    """Nadeau and Bengio's corrected t, on the degrees of freedom of one repeat.

    Attributes
    ----------
    spread : ndarray like `replicates`
        The folds' scores or, where predictions are pooled, their jackknife pseudo-values.
    repeats : list of range
    class_terms : ndarray of shape (n_classes, n_segments, n_metrics, n_models)
        Their squares add up to the variance that balancing the folds on classes hides.
    """

    spread: Array
    repeats: list[range]
    test_ratio: float
    class_terms: Array

    @property
    def fewest(self) -> int:
        return 2

    def rule(self, method: str, columns: Columns) -> Rule:
        folds = changes(columns, self.estimates, self.spread - self.estimates)
        variance, ratio = standard_deviation(folds) ** 2, self.test_ratio
        hidden = np.nansum(changes(columns, self.estimates, self.class_terms) ** 2, axis=0)
        corrected = variance * (1 / n_defined(folds) + ratio)
        std_error = np.sqrt(np.maximum(corrected, variance * ratio / (1 + ratio) + hidden))
        # Repeats are independent given the data, so they show what another seed would do.
        means = np.array([defined_mean(folds[repeat]) for repeat in self.repeats])
        drift = standard_deviation(means) / np.sqrt(len(means))
        freedom = self.freedom[columns.segment]
        return Drifting(columns.of(self.estimates), std_error, freedom, drift)

    def choosing_and_scoring(self) -> tuple[Array, Array]:
        folds = self.spread - defined_mean(self.spread) + self.estimates
        return np.concatenate([other_folds(folds[repeat]) for repeat in self.repeats]), folds


class Drifting(StudentT):
    """A t interval whose centre has Monte Carlo error `drift`."""

    def __init__(
        self,
        estimate: Array,
        std_error: Array,
        freedom: Array,
        drift: Array,
        noise: Array | float = 0,
    ) -> None:
        super().__init__(estimate, std_error, freedom, noise)
        self.drift = drift

    def mc_error(self, alpha: Array | float) -> Array:
        return np.hypot(self.drift, super().mc_error(alpha))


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
    """

    of_test: Array
    of_training: Array
    left_out: Array

    @np.errstate(all="ignore")
    def variances(self, columns: Columns) -> tuple[Array, Array]:
        """The variance that comes of the training rows, and of the test rows."""
        test, training, both = map(columns.of, (self.of_test, self.of_training, self.replicates))
        # Refits also differ on these very test rows by chance, which `test` has counted already.
        # The contrast holds that chance twice: once for the refit, and once for the original.
        chance = standard_deviation(both - training - test) ** 2 / 2
        of_training = np.maximum(standard_deviation(training) ** 2 - chance, 0)
        return of_training, standard_deviation(test) ** 2

    def rule(self, method: str, columns: Columns) -> Rule:
        std_error = np.sqrt(np.add(*self.variances(columns)))
        noise = 1 / np.sqrt(2 * n_defined(columns.of(self.replicates)))
        return StudentT(columns.of(self.estimates), std_error, self.freedom[columns.segment], noise)

    def choosing_and_scoring(self) -> tuple[Array, Array]:
        return self.of_test, self.left_out
