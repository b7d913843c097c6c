"""What a run leaves behind, from which any interval can be had without drawing again."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._counts import Array
from .jackknife import JackknifeShape, jackknife_shape
from .layout import Columns
from .rules import Basic, BiasCorrected, Expanded, Percentile, Rule, StudentT, normal

RESAMPLING_METHODS = ("auto", "percentile", "basic", "bca", "normal")
ANALYTIC_METHODS = ("delong", "t")
FEWEST_RESAMPLES = 100


@dataclass
class Evidence(ABC):
    """Scores whose last three axes are segment, metric and model."""

    estimates: Array
    replicates: Array

    @abstractmethod
    def rule(self, method: str, columns: Columns) -> Rule:
        """The intervals of `columns`. Raises for a method that this evidence cannot honour."""

    def is_joint(self, method: str) -> bool:
        """Whether the replicates show how columns vary together; if not, Holm is used."""
        return False

    def has_intervals(self, method: str) -> bool:
        """Whether there are enough resamples for an interval."""
        return True


@dataclass
class Resampled(Evidence):
    """Bootstrap replicates of fixed predictions, with their jackknife.

    Attributes
    ----------
    n_parts, stratum_sizes : ndarray of shape (n_strata,)
        Deletions and independent units in each stratum.
    segment_units : ndarray of shape (n_segments,)
    """

    jackknife: Array
    n_parts: Array
    stratum_sizes: Array
    segment_units: Array

    def rule(self, method: str, columns: Columns) -> Rule:
        estimate, replicates = columns.of(self.estimates), columns.of(self.replicates)
        if method in ("auto", "bca"):
            rule = Expanded if method == "auto" else BiasCorrected
            return rule(estimate, replicates, self._shape(columns))
        rules: dict[str, Callable[[Array, Array], Rule]]
        rules = {"percentile": Percentile, "basic": Basic, "normal": normal}
        return rules[method](estimate, replicates)

    def _shape(self, columns: Columns) -> JackknifeShape:
        shape = jackknife_shape(columns.of(self.jackknife), self.n_parts, self.stratum_sizes)
        # A segment rests on its own units, however many the cohort has.
        units = np.maximum(self.segment_units[columns.segment], 2)
        is_part = columns.segment > 0
        return shape._replace(
            freedom=np.minimum(shape.freedom, units - 1),
            inflation=np.maximum(shape.inflation, is_part * np.sqrt(units / (units - 1))),
        )

    def is_joint(self, method: str) -> bool:
        return True

    def has_intervals(self, method: str) -> bool:
        return len(self.replicates) >= FEWEST_RESAMPLES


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

    def rule(self, method: str, columns: Columns) -> Rule:
        std_error = np.hypot.reduce(columns.of(self.roots), axis=0, initial=0.0)
        return StudentT(columns.of(self.estimates), std_error, self.freedom[columns.segment])
