"""From the totals of a scan to its study: the buckets are drawn as any units are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arguments.problem import Problem
from .._cohort.outcome import Outcome
from .._cohort.segments import Segment, read_segments
from .._cohort.support import segment_labels
from .._counts import Array
from .._frozen.allowances import optimism_allowance
from .._frozen.loop import FrozenRun
from .._frozen.rescoring import Rescoring
from .._frozen.study import require_defined
from .._inference.evidence import Resampled
from .._inference.layout import Layout
from .._inference.optimism import Optimism
from .._inference.rules import standard_deviation
from .._metrics.base import Metric
from .._metrics.doubts import misreadings
from .._metrics.grid import MetricGrid
from .._notice import Notice
from .._parallel import Workers
from .._resampling.jackknife import Jackknife
from .._resampling.schemes import Bootstrap, Purpose, Scheme, stream
from .._result.records import Design
from .allowances import exact_allowance, rare_allowance
from .binning import TOLERANCE
from .pieces import Source
from .rank_tables import coarse_table
from .ranks import Ranks, settle_ranks
from .study import ScannedStudy
from .tally import Ranked, SegmentTally, Tally
from .terms import Additive, RankTerm, SmallTable, Term

_GROSS_ERROR = 1e-4
_ONE_PASS = (
    "A stream is read once. Write it to Parquet, or pass the query that makes it, so that it can "
    "be read again with finer bins."
)


class _Scores:
    """Of the sample, then under each scheme; the last axes are segment, metric and model."""

    def __init__(self, shape: tuple[int, int, int], schemes: Sequence[Scheme]) -> None:
        self.schemes, self.estimates = schemes, np.full(shape, np.nan)
        self.drawn, self.deleted = (np.full((own.size, *shape), np.nan) for own in schemes)
        self.missed = np.zeros(shape)
        """The exact scores less those of their tables."""
        self.optimism: list[tuple[tuple[int, int, slice], Optimism]] = []

    def add(
        self, at: tuple[int, int, slice], metric: Metric, table: SmallTable, exact: Any, jobs: Any
    ) -> None:
        """Score a table. A ranking's replicates are moved so as to vary about its `exact` score."""
        grid = MetricGrid.prepare([metric], [table.predictions], table.sample)
        run = FrozenRun(grid, [metric], (1, 1, len(table.predictions)), self.schemes[0].n_units)
        found = run.replicate(self.schemes, Workers(jobs, False))
        estimate, (drawn, deleted) = run.estimates[0, 0], (own.values[:, 0, 0] for own in found)
        rescoring = Rescoring(
            [metric], [table.predictions], table.sample, [], estimate.size, 0, jobs
        )
        shaped = estimate[None, None], drawn[:, None, None]
        self.optimism += [
            (at, own) for own in optimism_allowance(rescoring, *shaped, self.schemes[0])
        ]
        if exact is not None:
            self.missed[at] = missed = exact - estimate
            drawn = np.clip(drawn + missed, *metric.traits.bounds)
            estimate, deleted = exact, deleted + missed
        self.estimates[at], self.drawn[:, *at], self.deleted[:, *at] = estimate, drawn, deleted

    def add_unseen(
        self, ranks: Sequence[dict[Ranked, Ranks]], layout: Layout, twin: Array, seed: int
    ) -> None:
        """Let each challenger's replicates vary by what the bins hide of its difference."""
        base = layout.baseline
        for s, of_segment in enumerate(ranks):
            for (event, j), own in of_segment.items():
                if twin[s, j] == twin[s, base]:
                    continue
                rng = stream(seed, Purpose.WITHIN_BINS, s, int(twin[s, j]))
                noise = rng.standard_normal(len(self.drawn))
                for m, term in own.terms.items():
                    drawn, missed = self.drawn[:, s, m], self.missed[s, m]
                    seen = standard_deviation(drawn[:, [j]] - drawn[:, [base]]).item() ** 2
                    error = own.unseen_error(
                        m, of_segment[event, base], seen, missed[j] - missed[base]
                    )
                    moved = drawn[:, j] + term.metric.traits.sign * error * noise
                    drawn[:, j] = np.clip(moved, *layout.measures[m].bounds)

    def joined_optimism(self) -> list[Optimism]:
        if not self.optimism:
            return []
        measured, shown = np.zeros((2, *self.estimates.shape))
        for at, own in self.optimism:
            measured[at], shown[at] = own.measured[0, 0], own.shown[0, 0]
        gaps = np.zeros((1, *measured.shape))  # only a refit reads them
        return [Optimism(self.estimates, measured, shown, len(self.drawn), gaps)]


@dataclass
class Tables:
    """The small tables of one segment, on the buckets that hold any row."""

    segment: SegmentTally
    ranks: dict[Ranked, Ranks]
    outcome: Outcome
    unit_of_bucket: Array

    def of(self, m: int, term: Term) -> Iterator[tuple[slice, SmallTable, float | None]]:
        """Each with the models that it holds and, for a ranking, the exact score."""
        if not self.segment.census.weight:
            return
        if isinstance(term, Additive):
            tables: Any = ((t, None) for t in term.tables(self.segment.sums_of(m), self.outcome))
        else:
            assert isinstance(term, RankTerm)
            each = (own for (event, _), own in self.ranks.items() if event == term.event)
            tables = (
                (coarse_table(term, self.outcome, own.coarse_for(m)), own.estimates[m])
                for own in each
            )
        first = 0
        for (sample, predictions), exact in tables:
            table = SmallTable(replace(sample, unit=self.unit_of_bucket[sample.unit]), predictions)
            yield slice(first, first := first + len(predictions)), table, exact


def conclude(
    tally: Tally,
    problem: Problem,
    weights: Array,
    source: Source,
    n_resamples: int,
    seed: int,
    workers: Workers,
) -> ScannedStudy:
    """`problem` is posed on the witnesses, which stand for all rows with these `weights`."""
    plan, outcome = tally.plan, problem.cohort.sample.outcome
    cohort = replace(
        problem.cohort,
        segments=_segments(tally),
        unit_name="group" if plan.reader.names.groups else "row",
    )
    levels = [None, *((segment.column, segment.level) for segment in cohort.segments)]
    segments = [tally.segments[level] for level in levels]
    metrics = [
        metric.with_traits(bounds=(low, -top), counts_trials=counts, needs_cases=not is_spared)
        for metric, (low, top, counts, is_spared) in zip(
            problem.metrics, tally.traits.values(), strict=True
        )
    ]
    layout = replace(problem.layout_for(metrics), segments=segment_labels(cohort))
    replace(problem, layout=layout).check_size(n_resamples)
    notices = _doubts(tally, problem, weights)
    settled, n_passes = settle_ranks(tally, outcome, source, workers)
    ranks = [{key: settled[level, key] for key in tally.segments[level].fine} for level in levels]

    # Buckets whose rows have no weight would only add noise to the number of those that do.
    is_used = segments[0].census.by_bucket > 0
    unit_of_bucket = np.maximum(np.cumsum(is_used) - 1, 0).astype(np.uint32)
    stratum = np.zeros(np.count_nonzero(is_used), np.uint8)
    scheme, jackknife = (
        Bootstrap(stratum, n_resamples, seed),
        Jackknife.within_strata(stratum, seed),
    )
    scores = _Scores((len(levels), len(metrics), len(layout.models)), [scheme, jackknife])
    kept: list[list[tuple[SmallTable, float | None]]] = [[] for _ in metrics]
    for s, segment in enumerate(segments):
        tables = Tables(segment, ranks[s], outcome, unit_of_bucket)
        for m, term in enumerate(plan.terms):
            for models, table, exact in tables.of(m, term):
                scores.add((s, m, models), metrics[m], table, exact, workers.n_jobs)
                kept[m] += [(table, exact)] * (s == 0)
    require_defined(scores.estimates, metrics, layout.models, {})
    is_resolved, error, found = _binning_notices(ranks, scores, layout, source.can_reread)
    twin = np.array([_twins(segment, len(layout.models)) for segment in segments])
    scores.add_unseen(ranks, layout, twin, seed)
    evidence = Resampled(
        scores.estimates,
        scores.drawn,
        scores.deleted,
        jackknife.n_parts,
        jackknife.stratum_sizes,
        np.array([np.count_nonzero(own.census.by_bucket) for own in segments]),
        np.full((len(levels), len(layout.measures)), np.nan),
        allowances=[
            *exact_allowance(plan, metrics, segments, cohort.sample, len(layout.measures), twin),
            *rare_allowance(plan, segments, ranks, outcome, scores.estimates),
            *scores.joined_optimism(),
        ],
    )
    return ScannedStudy(
        cohort=cohort,
        metrics=metrics,
        layout=layout,
        margins=problem.margins,
        evidence=evidence,
        notices=notices + found,
        design=Design(
            resampling="bootstrap",
            n_buckets=is_used.size,
            n_passes=n_passes + 1,
            binning_error=error,
        ),
        unchanged=layout.like_baseline(twin.tolist()),
        censuses=[segment.census for segment in segments],
        checksums=dict(tally.checksums),
        scheme=scheme,
        tables=kept,
        is_resolved=is_resolved,
    )


def _segments(tally: Tally) -> tuple[Segment, ...]:
    """In the order that they have in memory, and without rows."""
    found: list[Segment] = []
    for name in tally.plan.reader.names.by:
        parts = [own[:1] for level, own in tally.values.items() if level and level[0] == name]
        if len({part.dtype for part in parts}) > 1:
            parts = [np.fromiter(part, object) for part in parts]
        found += read_segments([(name, tally.orders.apply(name, np.concatenate(parts)))], None)
    if len(found) != len(tally.values) - 1:
        raise ValueError("A column of by has other types in some pieces. Give it one type.")
    return tuple(segment._replace(rows=np.empty(0, np.intp)) for segment in found)


@np.errstate(all="ignore")
def _doubts(tally: Tally, problem: Problem, weights: Array) -> list[Notice]:
    """The checks that hold predictions against the outcome, and against each other."""
    sample, models, found = problem.cohort.sample, problem.models, []
    for m, term in enumerate(tally.plan.terms):
        term.metric.predict_all(models, sample.outcome)
        found += [
            own for own in term.metric.notices(sample, models) if own.code != "certain_errors"
        ]
        if counts := {name: n for (own, name), n in tally.certain_errors.items() if own == m}:
            found += term.core.certain_notices(counts)
    return found + misreadings(replace(sample, weight=weights), models)


def _twins(segment: SegmentTally, n_models: int) -> list[int]:
    """By model, the first that predicts the same on each row."""
    differ = segment.sums_of("differ")
    return [min(i for i in range(j + 1) if (i, j) not in differ) for j in range(n_models)]


@np.errstate(all="ignore")
def _binning_notices(
    ranks: Sequence[dict[Ranked, Ranks]], scores: _Scores, layout: Layout, can_reread: bool
) -> tuple[Array, float | None, list[Notice]]:
    """Where the histograms allow a verdict, their largest error, and what to say of them."""
    bounds, is_blurred = np.zeros(scores.estimates.shape), np.zeros(scores.estimates.shape, bool)
    for s, of_segment in enumerate(ranks):
        for (_, j), own in of_segment.items():
            for m, bound in own.bounds.items():
                bounds[s, m, j], is_blurred[s, m, j] = bound, m in own.blurred and not own.recut
    is_resolved, notices = ~np.asarray(is_blurred.any(axis=2)), []
    advice = "Pass fewer segments." if can_reread else _ONE_PASS
    for s, m in np.argwhere((bounds.max(axis=2) > TOLERANCE) | ~is_resolved).tolist():
        name, bound, drawn = layout.measures[m].name, bounds[s, m].max(), scores.drawn[:, s, m]
        if s == 0 and bound > max(_GROSS_ERROR, *standard_deviation(drawn)):
            raise ValueError(
                f"The scores of model {layout.models[bounds[s, m].argmax()]!r} crowd into too "
                f"narrow a part of their range: {name!r} could be off by {bound:.2g}. {advice}"
            )
        if layout.challengers:
            drawn = drawn[:, layout.challengers] - drawn[:, [layout.baseline]]
        errors = standard_deviation(drawn)
        found = f"The histograms of the scores leave each estimate uncertain by up to {bound:.1e}"
        if not is_resolved[s, m]:
            found = "The scores crowd into too few bins for an interval, so there is no verdict"
        elif 2 * bound > errors[errors > 0].min(initial=np.inf):
            found += ", which is much beside the standard error, so there is no verdict"
            is_resolved[s, m] = False
        notices.append(Notice("binned_scores", f"{found}. {advice}", layout.segments[s], name))
    return is_resolved, float(bounds.max()) if ranks[0] else None, notices
