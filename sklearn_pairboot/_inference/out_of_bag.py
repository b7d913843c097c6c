"""Intervals from the scores of the units that bootstrap samples leave out.

One resample's score is far noisier than the mean of them all, so their percentiles are too wide.
The default interval takes the mean's variance from a jackknife of the test rows instead, and adds
a share of what training adds to each resample.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from .._counts import Array
from .layout import Columns
from .refit import Drifting, Refitted, changes, n_defined
from .rules import Alpha, Percentile, Rule, standard_deviation

# Chosen on the tuning scenarios of benchmarks/coverage_refit.py.
_TEST_WEIGHT = 1.2
_TRAINING_WEIGHT = 0.3


@dataclass
class Bagged(Refitted):
    """Out-of-bag scores, or their blend with the apparent ones.

    Attributes
    ----------
    deleted : ndarray of shape (n_parts, n_segments, n_metrics, n_models)
        How the mean out-of-bag score changes without each part of the cohort.
    share_left_out : float
    gain : ndarray of shape (n_metrics, 1)
        1 where higher is better, -1 where lower is, and 0 where neither is.
    """

    deleted: Array
    share_left_out: float
    gain: Array
    is_blended: bool
    fewest_resamples: int

    @property
    def fewest(self) -> int:
        return self.fewest_resamples

    def _variances(self, replicates: Array, deleted: Array) -> tuple[Array, Array]:
        """What test rows add to the mean's variance, and what training adds to one resample's."""
        of_test = deleted.var(axis=0) * (len(deleted) - 1)
        of_sampling = of_test * (1 / self.share_left_out - 1)
        return of_test, np.maximum(standard_deviation(replicates) ** 2 - of_sampling, 0)

    def rule(self, method: str, columns: Columns) -> Rule:
        estimate, replicates = columns.of(self.estimates), columns.of(self.replicates)
        if method == "percentile":
            return Percentile(estimate, replicates)
        of_test, of_training = self._variances(
            changes(columns, self.estimates, self.replicates - self.estimates),
            changes(columns, self.estimates, self.deleted),
        )
        n = n_defined(replicates)
        drift = standard_deviation(replicates) / np.sqrt(n)
        freedom = self.freedom[columns.segment]
        if self.is_blended:
            # The apparent score is the same in every blend, so percentiles miss its error.
            floor = Drifting(estimate, np.sqrt(_TEST_WEIGHT * of_test + drift**2), freedom, drift)
            return _AtLeast(estimate, replicates, floor)
        std_error = np.sqrt(_TEST_WEIGHT * of_test + _TRAINING_WEIGHT * of_training + drift**2)
        # A fit sees 63% of the units, and the less stable a model is, the more that costs it.
        handicap = self.gain * np.sqrt(self._variances(self.replicates, self.deleted)[1])
        limit = np.sqrt(of_training)
        shift = np.clip(changes(columns, self.estimates, handicap), -limit, limit)
        rule = _Shifted(estimate, std_error, freedom, drift)
        if columns.reference is None:
            # A model's own handicap is measured too roughly to give up the other side for it.
            rule.shift, rule.std_error = shift / 2, std_error + np.abs(shift) / 4
        else:
            rule.shift = shift
        return rule

    def choosing_and_scoring(self) -> tuple[Array, Array]:
        deleted = self.deleted - self.deleted.mean(axis=0)
        return self.estimates + deleted, self.estimates - (len(deleted) - 1) * deleted


class _AtLeast(Percentile):
    """Percentiles, widened to hold the interval of `floor`."""

    def __init__(self, estimate: Array, replicates: Array, floor: Rule) -> None:
        super().__init__(estimate, replicates)
        self.floor, self.std_error = floor, np.maximum(self.std_error, floor.std_error)

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        (low, high), (least, most) = super().interval(alpha), self.floor.interval(alpha)
        return np.minimum(low, least), np.maximum(high, most)

    def p_value(self) -> Array:
        return np.maximum(super().p_value(), self.floor.p_value())


class _Shifted(Drifting):
    """A t interval around the estimate plus `shift`, stretched to hold the estimate."""

    shift: Array

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        low, high = (end + self.shift for end in super().interval(alpha))
        return np.minimum(low, self.estimate), np.maximum(high, self.estimate)

    def p_value(self) -> Array:
        distance = np.sign(self.estimate) * (self.estimate + self.shift)
        return 2 * stdtr(self.freedom, -distance / self.std_error)


@np.errstate(all="ignore")
def blend_632(out_of_bag: Array, apparent: Array, chance: Array, sign: Array) -> Array:
    """Efron and Tibshirani's .632+. `sign` is 1 for a loss and -1 for a score."""
    gap, room = sign * (out_of_bag - apparent), sign * (chance - apparent)
    capped = np.minimum(gap, room)
    overfitting = np.where((gap > 0) & (room > 0), capped / room, 0)
    extra = capped * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    return apparent + sign * (0.632 * gap + extra)
