"""The segments of one column against a reference, from a frozen comparison's own draws."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_high

import numpy as np

from .._counts import Array, kish_count
from .._findings.study import Study
from .._inference.allowances import Allowance
from .._inference.contrasts import Contrasts, Sides, contrasts_table, with_parts
from .._inference.drift import Time
from .._inference.evidence import ANALYTIC_METHODS, Resampled
from .._inference.shocks import Shocks
from .._inference.tables import TableColumns
from .._result.contrasts import refuse_refitted
from .._result.records import Settings
from .dependence import crossed_across_segments, time_across_segments
from .rescoring import Rescoring
from .runs import read_runs
from .study import FrozenStudy

_MOST_UNASKED = 4  # levels: development, test and out-of-time, but not every state against one


def unasked_references(study: Study, method: str) -> dict[str, str]:
    """By column, the segment against which a report holds the others.

    That is the first with the most verdicts, unless it is small beside the rest, as a window is
    whose data start just before its end.
    """
    if not isinstance(study, FrozenStudy) and study.design.n_buckets is None:
        return {}
    members: dict[str, list[int]] = {}
    for s, segment in enumerate(study.cohort.segments, 1):
        members.setdefault(segment.column, []).append(s)
    found = {}
    for column, own in members.items():
        is_window = study.cohort.segments[own[0] - 1].is_window
        if len(own) > 1 and (len(own) <= _MOST_UNASKED or is_window):
            own = own[:-1] if is_window else own  # noqa: PLW2901 - nothing follows the last
            n_judged, sizes = study.has_enough(method)[own].sum(axis=1), study.support["rows"][own]
            is_ample = 2 * sizes >= median_high(sizes)
            found[column] = study.layout.segments[own[(2 * n_judged + is_ample).argmax()]]
    return found


def contrast(
    study: Study, settings: Settings, reference: str, n_jobs: int | None, known: dict[str, Sides]
) -> TableColumns:
    """Each other segment of its column, less the one labelled `reference`.

    `known` keeps, by column, what its references share.
    """
    refuse_refitted(study.design)
    assert isinstance(study.evidence, Resampled)
    layout, segments = study.layout, study.cohort.segments
    first = layout.segments.index(reference)
    column = segments[first - 1].column
    others = [s for s, own in enumerate(segments, 1) if own.column == column and s != first]
    are_alike = segments[first - 1].is_window and study.design.resampling == "blocks"
    contrasts = Contrasts(layout, np.array([first, *others]), are_alike)
    # The formulas are for one sample, and segments may share their units.
    method = "auto" if settings.method in ANALYTIC_METHODS else settings.method
    if column not in known:
        known[column] = Sides(contrasts, study.evidence, method, settings.alpha)
    sides = known[column]
    parts: Sequence[Allowance] = []
    if method == "auto" and isinstance(study, FrozenStudy):  # pieces have no dates or second groups
        parts = _dependence(study, contrasts, sides, n_jobs)
    is_unchanged = np.zeros((len(layout.segments), len(layout.models)), dtype=bool)
    for place in study.unchanged:
        is_unchanged[place] = True
    evidence, can_judge = with_parts(study.evidence, parts), study.can_judge(method)
    return contrasts_table(
        contrasts, evidence, sides, can_judge, is_unchanged, method, *settings[1:]
    )


@np.errstate(all="ignore")
def _dependence(
    study: FrozenStudy, contrasts: Contrasts, sides: Sides, n_jobs: int | None
) -> Sequence[Allowance]:
    cohort, centre, runs = study.cohort, study.run_estimates, read_runs(study.models)
    rows, n_runs = [segment.rows for segment in cohort.segments], runs.owner.size
    rescoring = Rescoring(
        study.metrics, study.predictions, cohort.sample, rows, n_runs, study.seed, n_jobs, runs.mean
    )
    found: list[Allowance] = []
    if cohort.crossed is not None:
        found.append(crossed_across_segments(rescoring, centre, cohort.crossed))
    for time in study.evidence.allowances:
        if not isinstance(time, Time) or time.n_runs[0] < 2:
            continue
        assert cohort.period is not None
        own = [rows[s - 1] for s in contrasts.segments]
        n_periods, overlap = _periods_held(cohort.period, cohort.sample.mass, own)
        is_together = np.zeros(len(centre), dtype=bool)
        if not cohort.segments[contrasts.segments[0] - 1].is_window:
            is_together[contrasts.segments[1:]] = overlap[1:] >= 0.5
        if is_together.any():
            joint = time_across_segments(rescoring, centre, cohort.period, time, is_together)
            # The difference of two sides, being noisier, may hide that one plainly varies in time.
            found.append(replace(joint, is_evident=contrasts.in_either(*sides.is_drifting)))
        if time.has_units:  # blocks hold whole periods, and so their shocks
            replicates = study.evidence.replicates
            found.append(Shocks(contrasts, time, replicates, n_periods, ~is_together))
    return found


def _periods_held(period: Array, mass: Array, segments: Sequence[Array]) -> tuple[Array, Array]:
    """Each segment's effective number of periods, and how far it shares them with the first.

    That is the share of its weight in the first's periods or, if larger, the converse.
    """
    n_periods, found = int(period.max()) + 1, []
    first = np.bincount(period[segments[0]], mass[segments[0]], n_periods)
    for rows in segments:
        own = np.bincount(period[rows], mass[rows], n_periods)
        overlap = max(own[first > 0].sum() / own.sum(), first[own > 0].sum() / first.sum())
        found.append((kish_count(own), overlap))
    effective, overlaps = np.array(found).T
    return effective, overlaps
