"""What a run leaves behind, from which any interval can be had without drawing again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from .._counts import Array
from .allowances import Allowance, Widened
from .jackknife import JackknifeShape, jackknife_shape
from .layout import Columns
from .rules import Basic, BiasCorrected, Bounded, Expanded, Percentile, Rule, StudentT, normal

RESAMPLING_METHODS = ("auto", "percentile", "basic", "bca", "normal")
ANALYTIC_METHODS = ("delong", "t")
FEWEST_RESAMPLES = 100


@dataclass
class Evidence(ABC):
    """Scores whose last three axes are segment, metric and model."""

    estimates: Array
    replicates: Array
    allowances: Sequence[Allowance] = field(default=(), kw_only=True)
    """What the default interval also allows for, in the order of `Part`."""
    n_fits: Array | None = field(default=None, kw_only=True)
    """After a race, in how many of the first resamples each model ran."""
    is_joint: ClassVar[bool] = False
    """Whether the replicates show how columns vary together; if not, Holm is used."""

    @abstractmethod
    def rule(self, method: str, columns: Columns) -> Rule:
        """The intervals of `columns`. Raises for a method that this evidence cannot honour."""

    def widened(self, method: str, columns: Columns) -> Widened:
        """`rule`, with the allowances if `method` is the default."""
        allowances = self.allowances if method == "auto" else ()
        return Widened(self.rule(method, columns), allowances, columns)

    def sizes(self, columns: Columns) -> Array:
        """The number of resamples in which each column was scored, or found undefined."""
        if self.n_fits is None:
            return np.full(columns.model.size, len(self.replicates))
        partner = columns.model if columns.reference is None else columns.reference
        both = np.minimum(self.n_fits[columns.model], self.n_fits[partner])
        return np.minimum(both, len(self.replicates))

    @property
    def fewest(self) -> int:
        """The resamples that an interval takes."""
        return FEWEST_RESAMPLES

    def stops(self) -> Sequence[int]:
        """The numbers of resamples after which the run could have ended."""
        return range(1, len(self.replicates) + 1)

    def first(self, n: int) -> Self:
        """What the first `n` resamples alone would have shown."""
        return replace(self, replicates=self.replicates[:n])

    def variances(self, columns: Columns) -> tuple[Array, Array] | None:
        """What comes of the training rows and of the test rows, where these can be told apart."""
        return None

    def is_distorted(self, columns: Columns, std_error: Array) -> Array:
        """Where a difference comes of how the rows were split, and not of the models."""
        return np.zeros(columns.segment.size, dtype=bool)


@dataclass
class Resampled(Evidence):
    """Bootstrap replicates of fixed predictions, with their jackknife.

    Attributes
    ----------
    n_parts, stratum_sizes : ndarray of shape (n_strata,)
        Deletions and independent units in each stratum.
    segment_units : ndarray of shape (n_segments,)
        Independent units: with blocks, how many blocks it takes to hold the segment.
    event_freedom : ndarray of shape (n_segments, n_measures)
        The most degrees of freedom that a difference can have, from `event_freedom`; or NaN.
    """

    jackknife: Array
    n_parts: Array
    stratum_sizes: Array
    segment_units: Array
    event_freedom: Array
    is_joint = True

    def rule(self, method: str, columns: Columns) -> Rule:
        estimate, replicates = columns.of(self.estimates), columns.drawn(self.replicates)
        if method == "auto" and columns.reference is None:
            return Bounded(estimate, replicates, self._shape(columns), columns.low, columns.high)
        if method in ("auto", "bca"):
            rule = Expanded if method == "auto" else BiasCorrected
            return rule(estimate, replicates, self._shape(columns))
        rules: dict[str, Callable[[Array, Array], Rule]]
        rules = {"percentile": Percentile, "basic": Basic, "normal": normal}
        return rules[method](estimate, replicates)

    def _shape(self, columns: Columns) -> JackknifeShape:
        shape = jackknife_shape(columns.of(self.jackknife), self.n_parts, self.stratum_sizes)
        # A segment rests on its own units with weight, however many the cohort has.
        units = np.maximum(self.segment_units[columns.segment], 2)
        is_part = (columns.segment > 0) | (units < self.stratum_sizes.sum())
        freedom = np.minimum(shape.freedom, units - 1)
        inflation = np.maximum(shape.inflation, is_part * np.sqrt(units / (units - 1)))
        if columns.reference is not None:
            freedom = np.fmin(freedom, self.event_freedom[columns.segment, columns.measure])
        return shape._replace(freedom=freedom, inflation=inflation)


@dataclass
class Analytic(Evidence):
    """Standard errors from a formula.

    Attributes
    ----------
    roots : ndarray of shape (n_terms, n_segments, n_metrics, n_models)
        The variance of any weighted sum of scores is the sum of squares of that sum of these.
    freedom : ndarray of shape (n_segments,)
    """

    roots: Array
    freedom: Array

    @property
    def fewest(self) -> int:
        return 0

    def rule(self, method: str, columns: Columns) -> Rule:
        std_error = np.hypot.reduce(columns.of(self.roots), axis=0, initial=0.0)
        return StudentT(columns.of(self.estimates), std_error, self.freedom[columns.segment])
