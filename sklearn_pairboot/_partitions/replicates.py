"""From the totals of a scan to its study: the buckets are drawn as any units are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from .._arguments.problem import Problem
from .._cohort.segments import Segment, read_segments
from .._cohort.support import segment_labels
from .._counts import Array
from .._frozen.runs import read_runs
from .._frozen.study import require_defined
from .._inference.evidence import Resampled
from .._inference.layout import Layout
from .._inference.rules import standard_deviation
from .._metrics.doubts import misreadings
from .._notice import Notice
from .._parallel import Workers
from .._result.records import Design
from .allowances import exact_allowance, rare_allowance
from .binning import TOLERANCE
from .passes import Passes
from .pieces import Source
from .ranks import Ranks, open_ranks
from .scores import MOST_EXACT, ScoreSheet
from .study import ScannedStudy
from .tally import Ranked, SegmentTally, Tally
from .terms import Additive

_GROSS_ERROR = 1e-4
_ONE_PASS = (
    "The stream could not be kept for another pass. Write it to Parquet, or pass the query that "
    "makes it, so that it can be read again."
)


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
    passes = Passes(plan, tally.checksums["all"], source, workers)
    ranks = list(map(open_ranks(tally).__getitem__, levels))

    # Buckets whose rows have no weight would only add noise to the number of those that do.
    is_used = segments[0].census.by_bucket > 0
    scores = ScoreSheet(layout, metrics, is_used, n_resamples, seed, workers.n_jobs)
    for s, segment in enumerate(segments):
        for m, term in enumerate(plan.terms):
            if isinstance(term, Additive) and segment.census.weight:
                for j, table in enumerate(term.tables(segment.sums_of(m), outcome)):
                    scores.add(s, m, j, table)
    passes.serve(
        own.settle(outcome, source.can_reread, partial(scores.add_ranking, s, own))
        for s in reversed(range(len(ranks)))  # the largest last, when the others hold little
        for own in ranks[s].values()
    )
    require_defined(scores.estimates, metrics, layout.models, {})
    twin = np.array([_twins(segment, len(layout.models)) for segment in segments])
    is_alike = scores.find_alike(ranks, twin)
    if source.can_reread:
        passes.serve(scores.exact_tasks(ranks, is_alike, outcome))
    is_resolved, error, found = _binning_notices(ranks, scores, layout, source.can_reread)
    is_rough = is_alike & ~scores.is_exact
    found += _alike_notices(is_rough, layout, source.can_reread)
    scores.add_unseen(ranks, is_rough, twin)
    runs = read_runs(problem.models)
    exact = exact_allowance(plan, metrics, segments, outcome, len(layout.measures), twin, runs)
    skill = scores.estimates - [[metric.traits.of_chance] for metric in metrics]
    evidence = Resampled(
        scores.estimates,
        scores.drawn,
        scores.deleted,
        scores.jackknife.n_parts,
        scores.jackknife.stratum_sizes,
        np.array([np.count_nonzero(own.census.by_bucket) for own in segments]),
        np.full((len(levels), len(layout.measures)), np.nan),
        allowances=[
            *(own.with_rankings(skill, scores.drawn) for own in exact),
            *rare_allowance(plan, segments, ranks, cohort.sample, scores.estimates),
            *scores.optimism(),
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
            n_passes=passes.count,
            binning_error=error,
        ),
        unchanged=layout.like_baseline(twin.tolist()),
        censuses=[segment.census for segment in segments],
        checksums=dict(tally.checksums),
        scheme=scores.scheme,
        tables=scores.tables,
        is_resolved=is_resolved,
    )


def _segments(tally: Tally) -> tuple[Segment, ...]:
    """In the order that they have in memory, and without rows."""
    found: list[Segment] = []
    for name in tally.plan.reader.names.by:
        parts = [own[:1] for level, own in tally.values.items() if level and level[0] == name]
        if len({part.dtype for part in parts}) > 1:
            parts = [np.fromiter(part, object) for part in parts]
        own = read_segments([(name, tally.orders.apply(name, np.concatenate(parts)))], None)
        if any((name, segment.level) not in tally.values for segment in own) or len(own) < len(
            parts
        ):
            raise ValueError(
                f"The by column {name!r} has another type or time zone in some pieces. Give it one."
            )
        found += own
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
    ranks: Sequence[dict[Ranked, Ranks]], scores: ScoreSheet, layout: Layout, can_reread: bool
) -> tuple[Array, float | None, list[Notice]]:
    """Where the histograms allow a verdict, their largest error, and what to say of them."""
    bounds, is_blurred = np.zeros(scores.estimates.shape), np.zeros(scores.estimates.shape, bool)
    for s, of_segment in enumerate(ranks):
        for (_, j), own in of_segment.items():
            for m, bound in own.bounds.items():
                bounds[s, m, j], is_blurred[s, m, j] = bound, m in own.blurred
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


def _alike_notices(is_rough: Array, layout: Layout, can_reread: bool) -> list[Notice]:
    advice = f"It is exact for up to {MOST_EXACT:,} scores, over all such models and segments."
    message = (
        "Some models rank the rows so alike that the histograms may hide their difference, and its "
        f"standard error is rough, and may be much too large. {advice if can_reread else _ONE_PASS}"
    )
    cells = np.argwhere(is_rough.any(axis=2)).tolist()
    return [
        Notice("binned_scores", message, layout.segments[s], layout.measures[m].name)
        for s, m in cells
    ]
