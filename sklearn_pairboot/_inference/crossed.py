"""Two groupings that cross, as raters and items do."""

from dataclasses import dataclass

import numpy as np

from .._counts import Array
from .allowances import Allowance, Part, Widened
from .jackknife import jackknife_shape
from .layout import Columns
from .rules import Rule, StudentT, standard_deviation


@dataclass
class Crossed(Allowance):
    """The two groupings' variances, less that of their cells, which both of them hold.

    The base interval is that of the first grouping.

    Attributes
    ----------
    second, cells : ndarray of shape (n_deletions, n_segments, n_metrics, n_models)
        Jackknife values, NaN past a segment's own number of deletions.
    """

    second: Array
    cells: Array
    part = Part.CROSSED

    @property
    def measures_variance(self) -> bool:
        return True

    def rule(self, columns: Columns, so_far: Widened) -> Rule:
        first, deleted = so_far.base, columns.of(self.second)
        n_deletions = np.array([len(deleted)])
        freedom = np.array(
            [
                np.broadcast_to(first.freedom, first.estimate.shape),
                jackknife_shape(deleted, n_deletions, n_deletions).freedom,
            ]
        )
        errors = np.array([first.std_error * first.inflation, _std_error(deleted)])
        largest = errors.max(axis=0)
        shares = (errors / largest) ** 2
        excess = np.maximum(
            shares.min(axis=0) - (_std_error(columns.of(self.cells)) / largest) ** 2, 0
        )
        # Satterthwaite's rule, over the variances that take part.
        takes_part = (shares == 1) | (excess > 0)
        degrees = (1 + excess) ** 2 / (takes_part * shares**2 / freedom).sum(axis=0)
        estimate = np.where(largest > 0, first.estimate, np.nan)
        return StudentT(estimate, largest * np.sqrt(1 + excess), np.maximum(degrees, 1))


def _std_error(deleted: Array) -> Array:
    n = np.count_nonzero(~np.isnan(deleted), axis=0)
    return np.nan_to_num(standard_deviation(deleted) * (n - 1) / np.sqrt(n))
