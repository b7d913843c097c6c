"""What the intervals of the refit schemes have in common."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from .._counts import Array
from .evidence import Evidence
from .layout import SIGN_OF_GAIN, Columns, Layout
from .rules import StudentT

FEWEST_REFITS = 20
_SKILLED = 3  # standard errors above chance; chosen on the tuning scenarios of the coverage study


@np.errstate(all="ignore")
def defined_mean(values: Array) -> Array:
    """The mean over the first axis, leaving NaN out."""
    return np.nansum(values, axis=0) / n_defined(values)


def n_defined(values: Array) -> Array:
    return np.count_nonzero(~np.isnan(values), axis=0)


@np.errstate(all="ignore")
def other_folds(scores: Array) -> Array:
    """For each fold, along the first axis, the mean of the others."""
    is_defined = ~np.isnan(scores)
    known = np.where(is_defined, scores, 0)
    return (known.sum(axis=0) - known) / (is_defined.sum(axis=0) - is_defined)


@np.errstate(all="ignore")
def weakness(layout: Layout, columns: Columns, scores: Array, errors: Array) -> Array:
    """For each column, from 0 where its models clearly beat chance to 1 where they do not.

    The luck that teaches a weak model is the luck that scores it, since one fit's test rows are
    another's training rows. That doubles the variance, and no spread between fits shows it.
    `scores` and `errors` are by measure and model, on all rows.
    """
    gain = np.array([[SIGN_OF_GAIN[measure.direction]] for measure in layout.measures])
    skill = gain * (scores - [[measure.without_skill] for measure in layout.measures])
    share = np.clip(1 - skill / (_SKILLED * errors), 0, 1)
    sides = [columns.model] if columns.reference is None else [columns.model, columns.reference]
    at = columns.measure, np.array(sides)
    # Each model counts by its variance, so that a constant one widens nothing.
    variance = errors[at] ** 2
    return np.nan_to_num(np.nansum(share[at] * variance, axis=0) / variance.sum(axis=0))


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
