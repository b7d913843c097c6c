"""Scores that flatter a model, because something was chosen on the rows that are scored."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from .._counts import Array
from .allowances import Allowance, Part, Widened
from .layout import Columns, changes
from .rules import Alpha, Rule, StudentT, standard_deviation

# Resamples show only a part of the bias of a maximum. Chosen on KS.
_TIMES_SHOWN = 4
_LEAST_ARM = 0.5  # of a t interval, since a weak score's best cut is hard to find
_CLEAR_BIAS, _DOUBT = 0.15, 0.55  # in standard errors


@dataclass
class Optimism(Allowance):
    """Moves the interval against the bias, and keeps the estimate inside it.

    Attributes
    ----------
    centre : ndarray of shape (n_segments, n_metrics, n_models)
    measured : ndarray like `centre`
        How far it lies above the scores of units that had no part in the choice.
    shown : ndarray like `centre`
        For a user's scorer, whose choices cannot be held out: how far its replicates lie above it.
    n_resamples : int
    gaps : ndarray of shape (n_draws, *centre.shape)
        The deviations of those units' scores from their mean.
    is_refitted : bool
        Whether the base's error is that of maxima on small test sets, which vary less than `gaps`.
    """

    centre: Array
    measured: Array
    shown: Array
    n_resamples: int
    gaps: Array
    is_refitted: bool = False
    part = Part.OPTIMISM

    def rule(self, columns: Columns, so_far: Widened) -> Rule | None:
        base = so_far.base
        measured, shown = changes(columns, self.centre, np.array([self.measured, self.shown]))
        clear = max(_CLEAR_BIAS, 3 / np.sqrt(self.n_resamples)) * base.std_error
        # An estimate outside its interval is past mending, and is to be seen as such.
        low, high = base.interval(0.05)
        is_biased = (np.abs(shown) > clear) & (low <= base.estimate) & (base.estimate <= high)
        bias = measured + np.where(is_biased, _TIMES_SHOWN * shown, 0)
        applies = (np.abs(bias) > 0) & (base.std_error > 0)
        if not applies.any():
            return None
        rule = _Corrected(base, np.where(applies, bias, np.nan), ~is_biased)
        if self.is_refitted:
            spread = standard_deviation(changes(columns, self.centre, self.gaps))
            rule.std_error = np.fmax(rule.std_error, spread)
        return rule


class _Corrected(StudentT):
    """From the estimate less its `bias`, back towards the estimate, and a t interval beyond each.

    A choice made on fewer units is a worse one, so the whole of a measured bias is too much.
    """

    def __init__(self, base: Rule, bias: Array, is_measured: Array) -> None:
        super().__init__(base.estimate + 0 * bias, base.std_error * base.inflation, base.freedom)
        doubt = np.where(is_measured, _DOUBT * self.std_error, np.inf)
        self.centres = self.estimate - np.array([bias, bias - np.clip(bias, -doubt, doubt)])
        self.replaces = is_measured

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        half_width = self._half_width(alpha)
        least = _LEAST_ARM * half_width
        return (
            np.minimum(self.centres.min(axis=0) - half_width, self.estimate - least),
            np.maximum(self.centres.max(axis=0) + half_width, self.estimate + least),
        )

    def p_value(self) -> Array:
        distance = (np.sign(self.estimate) * self.centres).min(axis=0)
        distance = np.minimum(distance, np.abs(self.estimate) / _LEAST_ARM)
        return 2 * stdtr(self.freedom, -distance / self.std_error)
