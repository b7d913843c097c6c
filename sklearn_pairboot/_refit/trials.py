"""Exact limits for refitted shares: no fit shows an error that no test row holds."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .._counts import Array
from .._inference.allowances import Widened
from .._inference.layout import Columns, Layout
from .._inference.proportions import ExactLimits
from .._inference.rules import Rule
from .._metrics.grid import segment_predictions
from .._metrics.trials import Trials
from .assessor import Assessor


class _OfTestRows(ExactLimits):
    """They know nothing of what training adds, so they only ever widen an interval."""

    def rule(self, columns: Columns, so_far: Widened) -> Rule | None:
        if (rule := super().rule(columns, so_far)) is not None:
            rule.replaces = False
        return rule


@np.errstate(all="ignore")
def trial_limits(
    assessor: Assessor,
    rows: Array,
    predictions: Mapping[int, Sequence[Any]],
    layout: Layout,
    unchanged: Collection[tuple[int, int]],
) -> list[ExactLimits]:
    """`predictions` are for `rows`, by the position of each metric that counts trials."""
    if not predictions:
        return []
    shape = len(layout.segments), len(layout.measures), len(layout.models)
    found = np.full((*shape, len(Trials._fields)), np.nan)
    for s, within in enumerate([np.arange(rows.size), *assessor.within_segments(rows)]):
        if within.size:
            sample = assessor.sample.take(rows[within])
            given = segment_predictions(list(predictions.values()), within)
            for m, own in zip(predictions, given, strict=True):
                found[s, m] = assessor.metrics[m].signed_trials(sample, own)
    twin = np.tile(np.arange(shape[2]), (shape[0], 1))
    for s, model in unchanged:
        twin[s, model] = layout.baseline
    limits = _OfTestRows.of(found, twin)
    # A segment of amounts that all happen to be 0 counts no trials.
    found[:, np.isnan(limits.units[0])] = np.nan
    # Where these fits flagged no row, a score comes of others that did.
    for counts in (limits.units, limits.rows):
        counts[counts == 0] = 1
    return [] if np.isnan(limits.units).all() else [limits.summed(layout.measures)]
