"""The parts of the default interval for few events and heavy tails, from totals and witnesses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._counts import Array, Batch
from .._frozen.rare import LargeAmounts, expectations, large_events, may_be_rare, with_events
from .._inference.proportions import ExactLimits
from .._inference.rare import RareOutcomes
from .._metrics.base import Metric
from .._metrics.trials import Trials, are_counts, poisson
from .._notice import FEWEST_CASES
from .census import Census
from .histogram import score_keys
from .rank_tables import fine_table
from .ranks import Ranks
from .tally import Plan, SegmentTally
from .terms import Additive, MeanTerm, RankTerm, RatioTerm, SmallTable, Term
from .witnesses import BUCKET, stacked

_FEW_EVENTS, _RARE_CLASS = 100, 0.25


@dataclass(eq=False)
class _Grains(Sample):
    """A table whose weight lies in independent units of one `grain` each."""

    grain: float = 1.0

    @property
    def row_mass(self) -> Array:
        return (self.mass > 0).astype(np.float64)

    def sum_by_unit(self, values: Array) -> Array:
        assert self.weight is not None
        return np.array([self.grain * self.mass.max() / self.weight.max()])


@np.errstate(all="ignore")
def exact_allowance(
    plan: Plan,
    metrics: Sequence[Metric],
    segments: Sequence[SegmentTally],
    witnesses: Sample,
    n_measures: int,
    twin: Array,
) -> list[ExactLimits]:
    """For the metrics that count trials, if there are any."""
    found = np.full((len(segments), n_measures, twin.shape[1], len(Trials._fields)), np.nan)
    for s, segment in enumerate(segments):
        for m, (term, metric) in enumerate(zip(plan.terms, metrics, strict=True)):
            if metric.traits.counts_trials and segment.census.weight:
                found[s, m] = _trials(term, metric, segment.sums_of(m), segment.census, witnesses)
    limits = ExactLimits.of(found, twin)
    limits.units[:, np.isnan(limits.units[0])] = np.nan
    limits.is_proportion[np.isnan(limits.units)] = np.nan
    return [] if np.isnan(limits.units).all() else [limits]


def _trials(
    term: Term, metric: Metric, sums: Any, census: Census, witnesses: Sample
) -> list[Trials]:
    if not isinstance(term, Additive):
        low, high = metric.traits.bounds
        return [Trials(min(census.count_cases()), extent=metric.traits.sign * (high - low))]
    outcome = witnesses.outcome
    if isinstance(term, RatioTerm) and not (outcome.is_binary and outcome.positive is not None):
        return _of_counts(metric, sums, census, witnesses)
    found = []
    for j, table in enumerate(term.trial_tables(sums, outcome)):
        if table is None or not table.sample.n_rows:
            found.append(Trials())
            continue
        grain = census.weight / census.effective_rows
        if "squares" in sums:
            grain = sums["squares"][j] / sums["totals"][j, 1].sum()
        sample = table.sample
        grains = _Grains(sample.outcome, sample.unit, sample.weight, grain=grain)
        [own], [as_rows] = (metric.signed_trials(s, table.predictions) for s in (sample, grains))
        # A bucket shows how the rarer result clusters, but not how many units lack it.
        units = as_rows.units
        if census.is_grouped:
            whole = units * census.effective_units / census.effective_rows
            units = min(max(own.units, whole) if np.isnan(own.clustering) else own.units, units)
        is_thin = isinstance(term, RatioTerm) and 0 < min(census.count_cases()) < FEWEST_CASES
        is_even = not census.is_grouped and np.isclose(census.effective_rows, census.totals["rows"])
        rows = units if is_thin else as_rows.units
        found.append(own._replace(units=units, rows=rows, is_even=bool(is_even)))
    return found


def _of_counts(metric: Metric, sums: Any, census: Census, witnesses: Sample) -> list[Trials]:
    exposure = 1.0 if witnesses.exposure is None else witnesses.exposure
    if not are_counts(witnesses.outcome.numbers * exposure):
        return [Trials()]
    unit = np.flatnonzero(sums["weight"]).astype(np.uint32)
    sample = Sample(Outcome(np.zeros(unit.size)), unit, sums["weight"][unit])
    per_event = sample.mass / sums["exposure"][unit]
    scale = sample.mass.max() / sums["weight"].max()
    found = poisson(sample, scale * sums["observed"][unit] / per_event, per_event)
    if not (n_cases := census.count_cases()[0]):  # a unit may hold as many events as it has rows
        found = found._replace(units=found.units * census.effective_units / census.effective_rows)
    elif n_cases < FEWEST_CASES:
        found = found._replace(rows=found.units)
    expected = scale * sums["totals"].sum(axis=1)
    return [found._replace(extent=metric.traits.sign * found.extent / own) for own in expected]


@dataclass
class _AmongMany(LargeAmounts):
    """Where the largest `n_extreme` of the sizes are rows, and the others stand for the rest."""

    n_rows: int
    n_extreme: int

    def shares(self, first: int) -> tuple[Array, int]:
        n_extreme = min(self.n_extreme, self.sizes.size - 1)
        top = 1 - np.arange(n_extreme, -1, -1) / self.n_rows
        rest = np.linspace(0, top[0], self.sizes.size - n_extreme, endpoint=False)
        return np.append(rest, top)[first:], self.n_rows


@np.errstate(all="ignore")
def rare_allowance(
    plan: Plan,
    segments: Sequence[SegmentTally],
    ranks: Sequence[dict[Any, Ranks]],
    outcome: Outcome,
    centre: Array,
) -> list[RareOutcomes]:
    """For the metrics that one more event may move far, if events are rare or large."""
    chosen = {m: t for m, t in enumerate(plan.terms) if t.metric.traits.needs_events(outcome)}
    is_affected = _may_lack_events(segments, outcome)
    if not chosen or not any(is_affected):
        return []
    whole = segments[0]
    parts = [own.witnesses.typical.columns for own in segments]
    columns = stacked(parts + whole.witnesses.unusual())
    reader = replace(plan.reader, has_classes=outcome.classes is not None)
    sample, models = reader.sample(columns, columns[BUCKET]), reader.models(columns)
    predictions = {m: term.predict(models, sample.outcome) for m, term in chosen.items()}
    if not (outcome.is_binary or may_be_rare(sample, [])):
        return []
    if (events := large_events(sample, expectations(models, sample.outcome))) is None:
        return []
    if isinstance(events, LargeAmounts):
        n_rows = int(whole.census.totals["rows"])
        n_extreme = min(whole.witnesses.extremes[0].hashes.size, n_rows - 1)
        events = _AmongMany(**vars(events), n_rows=n_rows, n_extreme=n_extreme)
    changed = {m: with_events(term.metric, models, events) for m, term in chosen.items()}
    ends = np.cumsum([0, *(len(part[BUCKET]) for part in parts)])
    effects, unseen = None, np.zeros((len(centre), 1, 1))
    for s in np.flatnonzero(is_affected).tolist():
        rows = np.arange(ends[s], ends[s + 1])
        if (donors := events.donors(rows)) is None:
            continue
        effects = np.zeros((donors.size, *centre.shape)) if effects is None else effects
        unit = np.arange(1, donors.size + 1, dtype=np.uint16)
        added = replace(sample.take(donors), outcome=events.outcome.take(donors), unit=unit)
        counts = np.eye(donors.size + 1, dtype=np.uint8)
        counts[:, 0] = 1
        batch, unseen[s] = Batch.of(counts), events.unseen(rows)
        scale = events.scale(sample, rows, int(segments[s].census.totals["rows"]))
        for m, term in chosen.items():
            given = [own[donors] for own in changed[m] or predictions[m]]
            tables = _with_rows(term, segments[s].sums_of(m), ranks[s], outcome, added, given)
            scores = np.vstack([term.metric.evaluator(*table)(batch) for table in tables]).T
            effects[:, s, m] = (scores[1:] - scores[0]) * scale
    if effects is None or not effects.any():
        return []
    own_effects = effects * unseen if unseen.any() else None
    return [RareOutcomes(centre, effects, own_effects, are_weighted=events.weight is not None)]


def _may_lack_events(segments: Sequence[SegmentTally], outcome: Outcome) -> list[bool]:
    """By segment, whether one event is more than a trifle of the outcome's variation."""
    totals = [own.census.totals for own in segments]
    if outcome.is_binary:
        events = np.array([[own["events"], own["rows"] - own["events"]] for own in totals])
        rarer = events[:, events[0].argmin()]
        return list((rarer <= _FEW_EVENTS) & (rarer[0] < _RARE_CLASS * totals[0]["rows"]))
    if outcome.classes is not None or type(outcome) is not Outcome:
        return [False]
    # The excess over what was expected is not known yet, so the amounts stand in, with room.
    largest = segments[0].census.largest_amount
    return [own["squared amounts"] <= 4 * _FEW_EVENTS * largest**2 for own in totals]


def _with_rows(
    term: Term,
    sums: Any,
    ranks: dict[Any, Ranks],
    outcome: Outcome,
    added: Sample,
    predictions: list[Array],
) -> list[SmallTable]:
    """A segment as unit 0, beside some real rows that are each a unit."""
    if isinstance(term, MeanTerm):
        joined = dict(term.sums(added, predictions))
        for key, own in joined.items():
            own[..., 0] = sums[key].sum(axis=-1)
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
