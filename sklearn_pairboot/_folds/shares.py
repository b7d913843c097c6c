"""Shares of few trials, as far as fold scores and y can show them."""

import math
from collections.abc import Sequence

import numpy as np

from .._counts import Array
from .._inference.layout import Layout
from .._inference.proportions import ExactLimits
from .._metrics.confusion import ClassRatio, Confusion, LabelMean
from .._metrics.decisions import NetBenefit
from .._metrics.ranking import Ranking
from .._refit.assessor import Assessor
from .._refit.trials import trial_limits
from .metrics import Scored
from .rows import Rows


def _is_of_flagged_rows(metric: Scored) -> bool:
    """Whether each model chooses its own trials, as for precision."""
    known = metric.known
    return isinstance(known, ClassRatio) and known.average == "binary" and not known.miss


def _faultless(metric: Scored, rows: Rows) -> Array | None:
    """A perfect model's predictions, where these count the trials of any model."""
    codes = rows.cohort.sample.outcome.codes
    if codes is None or not metric.traits.counts_trials or _is_of_flagged_rows(metric):
        return None
    if isinstance(metric.known, LabelMean):
        return np.full(codes.size, float(not metric.traits.is_loss))
    return codes if isinstance(metric.known, Confusion | Ranking | NetBenefit) else None


def limits_from_outcome(
    metrics: Sequence[Scored], rows: Rows, tested: Array, layout: Layout
) -> list[ExactLimits]:
    """Exact limits for the metrics whose trials y decides."""
    found = {m: _faultless(metric, rows) for m, metric in enumerate(metrics)}
    given = {m: [p[tested]] * len(layout.models) for m, p in found.items() if p is not None}
    assessor = Assessor([metric.known or metric for metric in metrics], rows.cohort.sample, [])
    return trial_limits(assessor, np.flatnonzero(tested), given, layout, ())


def lacks_limits(metric: Scored, rows: Rows) -> bool:
    """Whether a share reaches a bound in some fold, and its trials are not known."""
    is_share = isinstance(metric.known, Confusion | LabelMean) and metric.traits.counts_trials
    is_at_bound = np.isin(metric.scores, metric.traits.bounds).any()
    return bool(is_share and is_at_bound and _faultless(metric, rows) is None)


def may_lack_trials(metric: Scored) -> Array:
    """By model, whether some folds may have had no trial, or most of them next to none."""
    known, scores = metric.known, metric.scores
    found = np.zeros(scores.shape[1], dtype=bool)
    if isinstance(known, ClassRatio) and math.isnan(known.zero_division):
        # scikit-learn scores 0/0 as 0. A fold without events is that for every model.
        found |= (scores == 0).all(axis=1).any() if known.miss else (scores == 0).any(axis=0)
    if _is_of_flagged_rows(metric):
        found |= np.isin(scores, metric.traits.bounds).mean(axis=0) > 0.5
    return found
