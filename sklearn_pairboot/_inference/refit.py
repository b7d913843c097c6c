"""What the intervals of the refit schemes have in common."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._counts import Array
from .allowances import Allowance, Part, Widened
from .drift import MOST_RUNS, Time
from .evidence import Evidence
from .layout import SIGN_OF_GAIN, Columns, Measure
from .rules import Rule, StudentT, centred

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


@dataclass
class WeakModels(Allowance):
    """Up to twice the variance, where a model does not clearly beat chance.

    The luck that teaches a weak model is the luck that scores it, since one fit's test rows are
    another's training rows, and no spread between fits shows that.

    Attributes
    ----------
    scores, errors : ndarray of shape (n_measures, n_models)
        Each model's own, on all rows.
    """

    measures: Sequence[Measure]
    scores: Array
    errors: Array
    part, measures_variance = Part.WEAK, True

    @np.errstate(all="ignore")
    def rule(self, columns: Columns, so_far: Widened) -> Rule | None:
        gain = np.array([[SIGN_OF_GAIN[measure.direction]] for measure in self.measures])
        skill = gain * (self.scores - [[measure.without_skill] for measure in self.measures])
        weakness = np.clip(1 - skill / (_SKILLED * self.errors), 0, 1)
        sides = [columns.model] if columns.reference is None else [columns.model, columns.reference]
        at = columns.measure, np.array(sides)
        # Each model counts by its variance, so that a constant one widens nothing.
        variance = self.errors[at] ** 2
        share = np.nan_to_num(np.nansum(weakness[at] * variance, axis=0) / variance.sum(axis=0))
        if not share.any():
            return None
        rule = copy.copy(so_far.base)
        rule.std_error = rule.std_error * np.sqrt(1 + share)
        return rule


def series_of_folds(estimates: Array, folds: Array, has_rows: Array) -> Time:
    """What the scores of `folds`, in time order, show. `has_rows` is by fold and segment."""
    n_runs = np.minimum(has_rows.sum(axis=0), MOST_RUNS)
    terms = np.zeros((n_runs.max(), *estimates.shape))
    for s in np.flatnonzero(n_runs):
        own = folds[has_rows[:, s], s]
        run = np.arange(len(own)) * n_runs[s] // len(own)
        np.add.at(terms[:, s], run, centred(own) / np.maximum(n_defined(folds[:, s]), 1))
    return Time(estimates, terms, n_runs, has_units=False)


@dataclass
class Refitted(Evidence):
    """`freedom` is by segment."""

    freedom: Array

    @property
    def fewest(self) -> int:
        return FEWEST_REFITS

    def weak_models(self) -> list[WeakModels]:
        """Empty unless fits train on each other's test rows."""
        return []

    def widened(self, method: str, columns: Columns) -> Widened:
        allowances = [*self.weak_models(), *self.allowances] if method == "auto" else []
        return Widened(self.rule(method, columns), allowances, columns)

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
