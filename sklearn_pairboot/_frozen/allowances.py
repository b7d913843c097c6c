"""Which parts of the default interval a frozen comparison needs, and what they need of its rows."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._cohort.cohort import Cohort, Sample
from .._counts import Array
from .._inference.allowances import Allowance
from .._inference.optimism import Optimism
from .._inference.proportions import ExactLimits
from .._inference.rare import RareOutcomes
from .._inference.refit import defined_mean
from .._inference.runs import Runs
from .._metrics.base import Metric
from .._metrics.grid import segment_predictions
from .._metrics.trials import Trials
from .._predict.model import Model
from .._resampling.schemes import Scheme
from .dependence import crossed_allowance, time_allowance
from .rare import expectations, large_events, may_be_rare, rare_allowance, with_events
from .rescoring import Rescoring

# Their mean is uncertain by 6% of a standard error, or by 8% where they take long.
_HELD_OUT_RESAMPLES, _MANY_UNITS = (512, 256), 20_000


def exact_allowance(
    rescoring: Rescoring, cohort: Cohort, n_measures: int, twin: Array, runs: Runs
) -> list[ExactLimits]:
    """For the metrics that count trials, if there are any."""
    chosen = [m for m, metric in enumerate(rescoring.metrics) if metric.traits.counts_trials]
    if not chosen:
        return []
    found = np.full(
        (len(cohort.samples), n_measures, rescoring.n_scores, len(Trials._fields)), np.nan
    )
    for s, sample in enumerate(cohort.samples):
        given: Sequence[Sequence[Any]] = [rescoring.predictions[m] for m in chosen]
        given = segment_predictions(given, rescoring.segments[s - 1]) if s else given
        for m, predictions in zip(chosen, given, strict=True):
            with np.errstate(all="ignore"):
                found[s, m] = rescoring.metrics[m].signed_trials(sample, predictions)
    return exact_limits(found, twin, runs)


def exact_limits(found: Array, twin: Array, runs: Runs) -> list[ExactLimits]:
    """From the fields of `Trials`, by segment, measure and run."""
    units, rows, extent, is_proportion, clustering, odds, is_even = np.moveaxis(found, -1, 0)
    # A segment of amounts or losses that all happen to be 0 counts no trials.
    units[:, np.isnan(units[0])] = np.nan
    # Where a segment lacks its rarer result, the whole cohort shows how that clusters.
    with np.errstate(all="ignore"):
        borrowed = np.where(
            np.isnan(clustering), rows / (1 + clustering[0] * (rows / units - 1)), np.nan
        )
    units = np.where(borrowed > units, borrowed, units)
    is_proportion[np.isnan(units)] = np.nan
    # A mean over runs varies no more than the run with the fewest trials.
    units, rows, is_proportion, is_even = map(runs.least, (units, rows, is_proportion, is_even))
    extent, odds = runs.mean(extent), runs.mean(odds)
    limits = ExactLimits(units, rows, extent, is_proportion, odds, is_even, twin)
    return [] if np.isnan(units).all() else [limits]


def moved_by_events(metrics: Sequence[Metric], sample: Sample) -> list[int]:
    """The positions of the metrics that may need the allowance for rare outcomes."""
    # No other part allows for an event on one of the heaviest rows.
    is_weighted = sample.row_weight is not None and sample.outcome.is_binary
    return [
        m
        for m, own in enumerate(metric.traits for metric in metrics)
        if own.needs_events(sample.outcome) or (is_weighted and own.feels_events(sample.outcome))
    ]


def rare_allowances(
    rescoring: Rescoring, centre: Array, models: Sequence[Model]
) -> list[RareOutcomes]:
    """For the metrics that one more event may move far, if events are rare or large."""
    sample = rescoring.sample
    chosen = moved_by_events(rescoring.metrics, sample)
    if not chosen or not may_be_rare(sample, rescoring.segments):
        return []
    if (events := large_events(sample, expectations(models, sample.outcome))) is None:
        return []
    changed = {m: with_events(rescoring.metrics[m], models, events) for m in chosen}
    return rare_allowance(rescoring, centre, events, changed)


def optimism_allowance(
    rescoring: Rescoring,
    centre: Array,
    replicates: Array,
    scheme: Scheme,
    of_models: Callable[[Array], Array] = np.asarray,
) -> list[Optimism]:
    """For maxima, distances and users' scorers, if any. `of_models` averages over runs."""
    held_out = {m: own for m, metric in enumerate(rescoring.metrics) if (own := metric.held_out())}
    users = [m for m, metric in enumerate(rescoring.metrics) if metric.traits.is_users]
    if not held_out and not users:
        return []
    (measured, shown), gaps = np.zeros((2, *centre.shape)), np.zeros((1, *centre.shape))
    shown[:, users] = defined_mean(replicates[:, :, users]) - centre[:, users]
    if chosen := list(held_out):
        first = copy.copy(scheme)
        first.size = min(scheme.size, _HELD_OUT_RESAMPLES[scheme.n_units > _MANY_UNITS])
        predictions = [rescoring.predictions[m] for m in chosen]
        again = replace(rescoring, metrics=list(held_out.values()), predictions=predictions)
        scores, gaps = again.by_segment(first), gaps.repeat(first.size, axis=0)
        measured[:, chosen] = centre[:, chosen] - defined_mean(scores)
        gaps[:, :, chosen] = scores - defined_mean(scores)
    centre, measured, shown, gaps = map(of_models, (centre, measured, shown, gaps))
    measured, shown = np.nan_to_num([measured, shown])
    is_distance = np.array([[metric.traits.is_distance] for metric in rescoring.metrics])
    return [Optimism(centre, measured, shown, len(replicates), gaps, is_distance=is_distance)]


def dependence_allowances(
    rescoring: Rescoring, centre: Array, cohort: Cohort, rows: Array | slice, *, in_blocks: bool
) -> list[Allowance]:
    """For a second grouping and for time, where the cohort, of which these are `rows`, has them."""
    found: list[Allowance] = []
    if cohort.crossed is not None:
        found.append(crossed_allowance(rescoring, centre, cohort.crossed[rows]))
    if cohort.period is not None:
        is_plain = not cohort.stratum.any()
        period = cohort.period[rows]
        found.append(
            time_allowance(rescoring, centre, period, has_units=not in_blocks, is_plain=is_plain)
        )
    return found
