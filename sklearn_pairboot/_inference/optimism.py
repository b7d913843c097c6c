"""Scores that are biased, because something was chosen or fitted on the rows that are scored."""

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
    is_distance : ndarray of shape (n_metrics, 1), or False
        Where the bias may be anything from none to all of `measured`, for each model on its own. A
        distance has all of it if it is truly 0, and hardly any once it is as large as its noise.
    """

    centre: Array
    measured: Array
    shown: Array
    n_resamples: int
    gaps: Array
    is_refitted: bool = False
    is_distance: Array | bool = False
    part = Part.OPTIMISM

    def rule(self, columns: Columns, so_far: Widened) -> Rule | None:
        base = so_far.base
        certain = np.where(self.is_distance, 0, self.measured)
        measured, shown = changes(columns, self.centre, np.array([certain, self.shown]))
        possible = self._possible(columns)
        clear = max(_CLEAR_BIAS, 3 / np.sqrt(self.n_resamples)) * base.std_error
        # An estimate outside its interval is past mending, and is to be seen as such.
        low, high = base.interval(0.05)
        is_biased = (np.abs(shown) > clear) & (low <= base.estimate) & (base.estimate <= high)
        bias = measured + np.where(is_biased, _TIMES_SHOWN * shown, 0)
        has_bias = np.abs(bias) > 0
        applies = (has_bias | possible.any(axis=0)) & (base.std_error > 0)
        if not applies.any():
            return None
        rule = _Corrected(base, np.where(applies, bias, np.nan), has_bias & ~is_biased, possible)
        rule.replaces &= ~so_far.applies(Part.EXACT)
        if self.is_refitted:
            spread = standard_deviation(changes(columns, self.centre, self.gaps))
            rule.std_error = np.fmax(rule.std_error, spread)
        return rule

    def _possible(self, columns: Columns) -> Array:
        """The largest and the smallest bias that distances may give each column."""
        found = np.zeros((2, columns.model.size))
        if np.any(self.is_distance):
            for alone in np.eye(self.centre.shape[-1]):
                bias = changes(columns, self.centre, self.measured * self.is_distance * alone)
                found += np.fmax(bias, 0), np.fmin(bias, 0)
        return found


class _Corrected(StudentT):
    """From the estimate less its `bias`, back towards the estimate, and a t interval beyond each.

    A choice made on fewer units is a worse one, so the whole of a measured bias is too much.
    Each end also goes out by as much further bias as is `possible` on its side.
    """

    def __init__(self, base: Rule, bias: Array, is_measured: Array, possible: Array) -> None:
        super().__init__(base.estimate + 0 * bias, base.std_error * base.inflation, base.freedom)
        doubt = np.where(is_measured, _DOUBT * self.std_error, np.inf)
        centres = self.estimate - np.array([bias, bias - np.clip(bias, -doubt, doubt)])
        self.centres = np.sort(centres, axis=0) - possible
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
