"""Exact limits for a refitted net benefit: no fit shows a costly error that no test row holds."""

from collections.abc import Collection, Sequence

import numpy as np

from .._counts import Array
from .._inference.layout import Layout
from .._inference.proportions import ExactLimits
from .._metrics.trials import Trials
from .assessor import Assessor


@np.errstate(all="ignore")
def payoff_limits(
    assessor: Assessor,
    tested: Sequence[Array],
    layout: Layout,
    unchanged: Collection[tuple[int, int]],
) -> list[ExactLimits]:
    """From the outcomes alone, of each segment's rows that are ever `tested`."""
    chosen = {m: own for m, own in enumerate(assessor.metrics) if own.traits.threshold is not None}
    is_censored = any(metric.traits.needs == "censored" for metric in chosen.values())
    if not chosen or not (assessor.sample.outcome.is_binary or is_censored):
        return []
    shape = len(layout.segments), len(layout.measures), len(layout.models)
    found = np.full((*shape, len(Trials._fields)), np.nan)
    for s, rows in enumerate(tested):
        sample = assessor.sample.take(rows)
        for m, metric in chosen.items():
            found[s, m] = metric.signed_trials(sample, [None] * shape[2])
    twin = np.tile(np.arange(shape[2]), (shape[0], 1))
    for s, model in unchanged:
        twin[s, model] = layout.baseline
    return [ExactLimits.of(found, twin).summed(layout.measures)]
