"""Whether given folds were stratified on the outcome, as seen from their rows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtr

from ..._cohort.outcome import Outcome
from ..._counts import Array

_BY_CHANCE = 0.01  # random folds that are taken for stratified, which can only widen an interval
MOST_BALANCED = 63  # classes


def outcome_classes(outcome: Outcome) -> Array | None:
    """What folds may be stratified on. Amounts are cut at their quartiles, so claims at zero."""
    if (labels := outcome.stratifying_labels()) is not None:
        return labels
    y = outcome.values
    if y.ndim > 1 or y.dtype.kind not in "iuf":
        return None
    return np.searchsorted(np.unique(np.nanquantile(y, [0.25, 0.5, 0.75])), y)


def are_balanced(tests: Sequence[Array], classes: Array, unit: Array) -> bool:
    """Whether some class is spread over the `tests` far more evenly than chance would have it."""
    rows = np.flatnonzero(np.bincount(np.concatenate(tests)))
    labels = np.unique(classes[rows])
    if not 1 < labels.size <= MOST_BALANCED:
        return False
    labels = labels[1:] if labels.size == 2 else labels
    n_units = np.count_nonzero(np.bincount(unit[rows]))
    sizes = np.array([np.count_nonzero(np.bincount(unit[test])) for test in tests])
    untested = 1 - sizes / n_units
    for label in labels:
        excess = (classes == label) - np.mean(classes[rows] == label)
        of_folds = np.array([excess[test].sum() for test in tests])
        of_unit = np.square(np.bincount(unit[rows], excess[rows])).sum() / n_units
        if not (expected := of_unit * (sizes @ untested)):
            continue
        ratio, freedom = of_folds @ of_folds / expected, untested.sum()
        # With few folds or a rare class, even the best balance may come by chance.
        is_best = np.abs(of_folds).max() < 1 and ratio < 0.5 and labels.size == 1
        if is_best or chdtr(freedom, freedom * ratio) < _BY_CHANCE / labels.size:
            return True
    return False
