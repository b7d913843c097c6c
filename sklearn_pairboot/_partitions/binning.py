"""How far the unknown order within the bins of a histogram can move a ranking metric."""

from typing import NamedTuple

import numpy as np

from .._counts import Array
from .._metrics.ranking import AveragePrecision, Gini, KolmogorovSmirnov
from .histogram import Bins
from .terms import RankTerm

TOLERANCE = 5e-7
"""Of a score, so that a difference is within 1e-6."""
_LIGHT = 1e-8  # what a bin can do to the AUC at most, for its error to be measured and not bounded


class BinningError(NamedTuple):
    """Of the score that takes the rows of a bin as tied.

    Attributes
    ----------
    correction : float
        What to add to that score, before its sign.
    bound : float
        How far off it may be then.
    by_bin : ndarray
        The most that each bin can add to the error.
    """

    correction: float
    bound: float
    by_bin: Array


@np.errstate(all="ignore")
def binning_error(term: RankTerm, bins: Bins, case_weight: float) -> BinningError:
    """`case_weight` is that of a typical case."""
    controls, cases = bins.weights
    is_open = bins.low < bins.high
    if not (controls.any() and cases.any() and is_open.any()):
        return BinningError(0.0, 0.0, np.zeros(is_open.size))
    if isinstance(term.core, KolmogorovSmirnov):
        return _of_largest_gap(controls / controls.sum(), cases / cases.sum(), is_open)
    if isinstance(term.core, AveragePrecision):
        return _of_precision(controls, cases, is_open, case_weight)
    most = mixed_pairs(bins) * is_open * (1 if isinstance(term.core, Gini) else 0.5)
    means = bins.sums[:, 0, :, 1] / bins.sums[:, 0, :, 0] / (bins.high - bins.low)[:, None]
    # In a narrow bin the cases' lead in mean score shows the error, to within a small factor.
    shown = np.where((most > 0) & (most <= _LIGHT), 2 * most * (means[:, 1] - means[:, 0]), 0)
    measured = most[most > _LIGHT].sum() + 2 * abs(shown.sum()) + 5 * np.linalg.norm(shown)
    return BinningError(0.0, float(min(most.sum(), measured)), most)


def mixed_pairs(bins: Bins) -> Array:
    """The share of all pairs of a case and a control that lies within each bin."""
    controls, cases = bins.weights
    return np.asarray(controls / controls.sum() * (cases / cases.sum()))


def _of_largest_gap(controls: Array, cases: Array, is_open: Array) -> BinningError:
    after = np.cumsum(controls - cases)
    reach = np.maximum(np.abs(after + cases), np.abs(after - controls))
    excess = np.where(is_open & (controls * cases > 0), reach - np.abs(after).max(), 0).clip(0)
    return BinningError(0.0, float(excess.max()), excess)


def _of_precision(controls: Array, cases: Array, is_open: Array, one: float) -> BinningError:
    fp, tp = (np.append(np.cumsum(own[:0:-1])[::-1], 0) for own in (controls, cases))

    def precision(more_tp: Array | float, more_fp: Array | float) -> Array:
        return np.nan_to_num((tp + more_tp) / (tp + more_tp + fp + more_fp), nan=1.0)

    # A case has on average half of the others above it. At best it has all cases and no control.
    likely = precision((cases + np.minimum(one, cases)) / 2, controls / 2)
    least = (precision(0, controls) + precision(cases, controls)) / 2
    share = is_open * cases / cases.sum()
    most = share * np.maximum(precision(cases, 0) - likely, likely - least)
    correction = share @ (likely - precision(cases, controls))
    return BinningError(float(correction), float(most.sum()), most)
