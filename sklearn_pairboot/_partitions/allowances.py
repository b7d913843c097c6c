"""The parts of the default interval for few events and heavy tails, from totals and witnesses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._counts import Array, Batch
from .._frozen.allowances import exact_limits, moved_by_events
from .._frozen.rare import (
    LargeEvents,
    expectations,
    large_events,
    may_be_rare,
    with_events,
)
from .._inference.proportions import ExactLimits
from .._inference.rare import RareOutcomes
from .._inference.runs import Runs
from .._metrics.base import Metric
from .._metrics.trials import Trials
from .._notice import FEWEST_CASES
from .histogram import score_keys
from .kinds import by_bucket, by_weight
from .rank_tables import fine_table
from .ranks import Ranks
from .tally import Plan, SegmentTally
from .terms import Additive, RankTerm, RatioTerm, SmallTable, Term, binary
from .witnesses import BUCKET, stacked

_FEW_EVENTS = 100


class _AsSeen(Sample):
    """Its trials have no allowance for heavy rows on which the rarer result was not seen."""

    def per_row(self, totals: Array) -> Array:
        return (totals > 0).astype(np.float64)


def _of_copies(outcome: Outcome, copies: Array, weight: Array) -> Sample:
    unit = np.arange(copies.size, dtype=np.uint32)
    return Sample(replace(outcome, copies=copies), unit, weight, are_copies_units=True)


@np.errstate(all="ignore")
def exact_allowance(
    plan: Plan,
    metrics: Sequence[Metric],
    segments: Sequence[SegmentTally],
    outcome: Outcome,
    n_measures: int,
    twin: Array,
    runs: Runs,
) -> list[ExactLimits]:
    """For the metrics that count trials, if there are any."""
    found = np.full((len(segments), n_measures, twin.shape[1], len(Trials._fields)), np.nan)
    for s, segment in enumerate(segments):
        for m, (term, metric) in enumerate(zip(plan.terms, metrics, strict=True)):
            if not (metric.traits.counts_trials and segment.census.weight):
                continue
            if isinstance(term, Additive):
                found[s, m] = [
                    _trials(term, metric, segment, m, j, outcome) for j in range(twin.shape[1])
                ]
            else:
                extent = metric.traits.sign * np.ptp(metric.traits.bounds)
                found[s, m] = Trials(min(segment.census.count_cases()), extent=extent)
    return exact_limits(found, twin, runs)


def _trials(
    term: Additive, metric: Metric, segment: SegmentTally, m: int, j: int, outcome: Outcome
) -> Trials:
    entries: Any = segment.sums_of((m, "trials")).items()
    by_kind = {kind: own for (model, kind), own in entries if model == j}
    if not by_kind or None in by_kind:
        return Trials()
    tallies, census = np.array(list(by_kind.values())), segment.census
    outcome, predicted = term.as_rows(j, list(by_kind), segment.sums_of(m), outcome)
    kind, copies, weight = by_weight(tallies)
    rows = _of_copies(outcome.take(kind), copies, weight)
    [found] = metric.signed_trials(rows, [predicted[kind]])
    if not census.is_grouped:
        return found
    # The buckets show how many times a row's weight the rarer result has in a unit.
    as_seen = _AsSeen(rows.outcome, rows.unit, weight, are_copies_units=True)
    [of_rows] = metric.signed_trials(as_seen, [predicted[kind]])
    kind, bucket, weight = by_bucket(tallies)
    [of_buckets] = metric.signed_trials(
        _AsSeen(outcome.take(kind), bucket, weight), [predicted[kind]]
    )
    times = np.divide(of_buckets.extent * of_rows.units, of_buckets.units * of_rows.extent)
    size = census.effective_rows / census.effective_units
    clustering = np.clip((times - 1) / (size - 1), 0, 1)
    if np.isnan(of_buckets.clustering):  # it does not occur, so each unit is one trial
        times, clustering = np.fmin(times, size), np.nan
    units = found.units / np.fmax(times, 1)
    is_thin = isinstance(term, RatioTerm) and 0 < min(census.count_cases()) < FEWEST_CASES
    return found._replace(
        units=units,
        rows=units if is_thin else found.rows,
        clustering=clustering,
        is_even=found.is_even and census.n_units == census.totals["rows"],
    )


@np.errstate(all="ignore")
def rare_allowance(
    plan: Plan,
    segments: Sequence[SegmentTally],
    ranks: Sequence[dict[Any, Ranks]],
    witnesses: Sample,
    centre: Array,
) -> list[RareOutcomes]:
    """For the metrics that one more event may move far, if events are rare or large."""
    outcome, metrics, whole = witnesses.outcome, [term.metric for term in plan.terms], segments[0]
    chosen = {m: plan.terms[m] for m in moved_by_events(metrics, witnesses)}
    if not chosen or outcome.n_classes > 2 or type(outcome) is not Outcome:
        return []
    counted, rows_of = _counted_events(segments)
    if outcome.is_binary and counted is None:
        return []
    parts, copies = zip(*(own.witnesses.standing_for_all() for own in segments), strict=True)
    columns = stacked([*parts, *whole.witnesses.unusual()])
    reader = replace(plan.reader, has_classes=outcome.classes is not None)
    single, models = reader.sample(columns, columns[BUCKET]), reader.models(columns)
    # The first part stands for all rows. The others are there only for their own segments.
    ends, each = np.cumsum([0, *map(len, copies)]), np.ones(single.n_rows)
    each[: ends[-1]] = np.concatenate(copies)
    each[ends[1] :] *= 2.0**-40
    sample = _of_copies(
        single.outcome, each, each * (1 if single.weight is None else single.weight)
    )
    sample.exposure = single.exposure
    predictions = {m: term.predict(models, sample.outcome) for m, term in chosen.items()}
    if not (outcome.is_binary or may_be_rare(sample, [])):
        return []
    if (events := large_events(sample, expectations(models, sample.outcome))) is None:
        return []
    has_few = outcome.is_binary or 2 * whole.census.totals["cases"] < whole.census.totals["rows"]
    is_counted = outcome.is_binary or (has_few and events.weight is not None)
    if is_counted and counted is not None:
        is_affected = list(map(counted.matters, rows_of))
        events = replace(events, weight=counted.weight)
    else:
        # The excess over what was expected is not known of all rows, so amounts stand in.
        most, counted = 4 * _FEW_EVENTS * whole.census.largest_amount**2, None
        is_affected = [own.census.totals["squared amounts"] <= most for own in segments]
    events = replace(events, variation=0 * events.variation)  # so that all of those matter
    changed = {m: with_events(term.metric, models, events) for m, term in chosen.items()}
    effects, unseen = None, np.zeros((len(centre), 1, 1))
    for s in np.flatnonzero(is_affected).tolist():
        rows = np.arange(ends[s], ends[s + 1])
        if (donors := events.donors(rows)) is None:
            continue
        effects = np.zeros((donors.size, *centre.shape)) if effects is None else effects
        unit = np.arange(1, donors.size + 1, dtype=np.uint16)
        added = replace(
            single.take(donors),
            outcome=replace(events.outcome.take(donors), copies=None),
            unit=unit,
        )
        counts = np.eye(donors.size + 1, dtype=np.uint8)
        counts[:, 0] = 1
        batch = Batch.of(counts)
        scale = events.scale(sample, rows, int(segments[s].census.totals["rows"]))
        if counted is not None:
            unseen[s] = counted.unseen(rows_of[s])
        else:  # the rows at hand cannot show whether the events are light
            unseen[s] = events.are_amounts or events.weight is not None
        for m, term in chosen.items():
            given = [own[donors] for own in changed[m] or predictions[m]]
            tables = _with_rows(term, segments[s].sums_of(m), ranks[s], outcome, added, given)
            scores = np.vstack([term.metric.evaluator(*table)(batch) for table in tables]).T
            effects[:, s, m] = (scores[1:] - scores[0]) * scale
    if effects is None or not effects.any():
        return []
    own_effects = effects * unseen if unseen.any() else None
    effects[:, :, [not metric.traits.needs_events(outcome) for metric in metrics]] = 0
    return [RareOutcomes(centre, effects, own_effects, are_weighted=events.weight is not None)]


def _counted_events(segments: Sequence[SegmentTally]) -> tuple[LargeEvents | None, list[Array]]:
    """From all rows' weights, if cases or controls are rare; and the entries of each segment."""
    parts = [by_weight(own.census.kinds) for own in segments]
    is_case, copies, weight = map(np.concatenate, zip(*parts, strict=True))
    sample = _of_copies(binary(is_case), copies, weight)
    rows_of = np.split(np.arange(copies.size), np.cumsum([part[0].size for part in parts])[:-1])
    is_rare = may_be_rare(sample, rows_of)
    return large_events(sample, np.ones((1, copies.size))) if is_rare else None, rows_of


def _with_rows(
    term: Term,
    sums: Any,
    ranks: dict[Any, Ranks],
    outcome: Outcome,
    added: Sample,
    predictions: list[Array],
) -> list[SmallTable]:
    """A segment as unit 0, beside some real rows that are each a unit."""
    if isinstance(term, Additive):
        joined = dict(term.sums(added, predictions))
        for key, own in sums.items():
            joined.setdefault(key, np.zeros_like(own))[..., 0] = own.sum(axis=-1)
        return term.tables(joined, outcome)
    assert isinstance(term, RankTerm)
    tables = []
    for j, scores in enumerate(predictions):
        bins, keys = ranks[term.event, j].histogram.bins(), score_keys(scores)
        sample, [rank] = fine_table(term, outcome, bins)
        place = np.searchsorted(bins.low, keys, "right") - 1
        weight = np.ones(keys.size) if added.weight is None else added.weight
        parts: Any = (
            (rank, place),
            (term.core.is_event(sample.outcome), term.core.is_event(added.outcome)),
            (sample.unit, added.unit),
            (sample.weight, weight),
        )
        tables.append(term.table(outcome, *map(np.concatenate, parts)))
    return tables
