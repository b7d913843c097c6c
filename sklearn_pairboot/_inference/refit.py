"""What the intervals of the refit schemes have in common."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from .._counts import Array
from .evidence import Evidence
from .layout import Columns
from .rules import StudentT

FEWEST_REFITS = 20
_STEP = 1 / 64


@np.errstate(all="ignore")
def defined_mean(values: Array) -> Array:
    """The mean over the first axis, leaving NaN out."""
    return np.nansum(values, axis=0) / n_defined(values)


def changes(columns: Columns, centre: Array, deviations: Array) -> Array:
    """What `deviations` of the scores do to each column, to first order.

    A ratio of two scores on one small fold has heavy tails that their means do not have.
    """
    return (columns.of(centre + _STEP * deviations) - columns.of(centre)) / _STEP


def n_defined(values: Array) -> Array:
    return np.count_nonzero(~np.isnan(values), axis=0)


@np.errstate(all="ignore")
def other_folds(scores: Array) -> Array:
    """For each fold, along the first axis, the mean of the others."""
    is_defined = ~np.isnan(scores)
    known = np.where(is_defined, scores, 0)
    return (known.sum(axis=0) - known) / (is_defined.sum(axis=0) - is_defined)


@dataclass
class Refitted(Evidence):
    """`freedom` is by segment."""

    freedom: Array

    @property
    def fewest(self) -> int:
        return FEWEST_REFITS

    @abstractmethod
    def choosing_and_scoring(self) -> tuple[Array, Array]:
        """Pairs of scores on disjoint test rows: one to choose a model by, one to judge that."""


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
