"""Between two stretches of time, slow change is the question and only passing shocks are noise."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from .._counts import Array
from .allowances import Allowance, Part, Widened
from .contrasts import Contrasts
from .drift import BANDS, Time
from .layout import ROUNDING, Columns
from .rules import Rule, StudentT, standard_deviation
from .slabs import by_rows

_LEVEL_OF_ALL, _LEVEL_OF_ONE = 0.15, 0.01  # of the tests for shocks, in all segments and in one
_MOST_PERSISTENCE = 0.6  # what lasts longer counts as change
_FEWEST_IN_SERIES = 10  # runs, for persistence to be told from a trend


@dataclass
class Shocks(Allowance):
    """Adds the variance between the periods of each side, beyond what their units explain.

    That is the side's own or, if larger, what the periods of all the segments lead one to expect,
    so that a window of a day or two is not taken at its word.

    Attributes
    ----------
    time : Time
        Of each segment on its own.
    replicates : ndarray of shape (n_resamples, n_segments, n_metrics, n_models)
    n_periods : ndarray like ``contrasts.segments``
        As how many periods of equal weight each counts.
    is_apart : ndarray of shape (n_segments,)
        Whether a segment has other periods than the reference.
    """

    contrasts: Contrasts
    time: Time
    replicates: Array
    n_periods: Array
    is_apart: Array
    part = Part.SHOCKS

    @property
    def measures_variance(self) -> bool:
        return True

    def _floors(self, n_runs: Array) -> Array:
        """By segment and quantity, the error that the runs would show without any shocks."""
        quantities, time = self.contrasts.quantities, self.time
        if time.chance is None or len(time.chance) < 2:
            return standard_deviation(by_rows(quantities, self.replicates))
        bands = np.split(quantities(time.centre + time.chance), len(BANDS))
        widths = np.diff(np.minimum(np.array([0, *BANDS])[:, None, None], n_runs - 1), axis=0)
        errors = np.array([standard_deviation(band) for band in bands])
        return np.hypot.reduce(errors * np.sqrt(widths / (n_runs - 1)), axis=0)

    def rule(self, columns: Columns, so_far: Widened) -> Rule | None:
        contrasts, time = self.contrasts, self.time
        n_runs, n_periods = time.n_runs[contrasts.segments, None], self.n_periods[:, None]
        if n_runs.max() < 2:
            return None
        terms = contrasts.quantities(time.centre + time.terms) - contrasts.quantities(time.centre)
        floors = self._floors(n_runs)
        size = np.fmax.reduce(floors, axis=0)  # as the unit, so that no square overflows
        terms, floors = terms / size, (floors / size) ** 2
        spreads = n_runs * standard_deviation(terms) ** 2
        freedom = np.where((floors > ROUNDING) & (spreads >= 0), n_runs - 1, 0)

        def total(values: Array) -> Array:
            return np.where(freedom > 0, values, 0).sum(axis=0)

        ratios, n_free = freedom * spreads / floors, freedom.sum(axis=0)
        is_shared = chdtrc(n_free, total(ratios)) < _LEVEL_OF_ALL
        is_shared = is_shared | (chdtrc(freedom, ratios) < _LEVEL_OF_ONE)
        typical = total(freedom * spreads * n_periods) / n_free
        weight = freedom / (floors * n_periods + typical) ** 2
        of_one_period = total(weight * (spreads - floors) * n_periods) / total(weight)
        excess = np.fmax(np.fmax(spreads - floors, of_one_period / n_periods), 0) * is_shared

        # Shocks that last a few periods are taken for a first-order autoregression.
        series = np.nan_to_num(terms - np.nansum(terms, axis=0) / n_runs)
        lagged = (series[1:] * series[:-1]).sum(axis=0) * n_runs / (n_runs - 1) + spreads / n_runs
        weight = weight * n_periods * (n_runs >= _FEWEST_IN_SERIES)
        root = total(weight * lagged) / np.fmax(total(weight * (spreads - floors)), 0)
        root = np.clip(np.nan_to_num(root), 0, _MOST_PERSISTENCE)
        added = np.hypot(*contrasts.pair(size * np.sqrt(excess * (1 + root) / (1 - root))))

        applies = self.is_apart[columns.segment] & (added > 0)
        if not applies.any():
            return None
        base = so_far.base
        known = np.fmax(so_far.std_error, base.std_error * base.inflation)
        degrees = np.minimum(base.freedom, np.tile(np.maximum(n_free, 1), n_runs.size - 1))
        estimate, std_error = np.where(applies, [base.estimate, np.hypot(known, added)], np.nan)
        return StudentT(estimate, std_error, degrees)
