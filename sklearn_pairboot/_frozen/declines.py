"""Where a model is worse than in an earlier window, or than in another sample of its column."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._cohort.outcome import Outcome
from .._counts import Array
from .._findings.study import Study
from .._inference.layout import SIGN_OF_GAIN
from .._inference.rules import centred
from .._result.contrasts import reversed_row
from .._result.records import Settings
from .._result.table import COLUMNS, ResultTable, Row, grouped

_KINDS = COLUMNS["contrasts"].items()
_MOST_REFERENCES = 8  # each costs a table of contrasts
_NOTICEABLE_SHIFT = 0.1  # of the outcome's mean; costs can vary too much for a test to show it


def declines(
    study: Study,
    settings: Settings,
    firsts: Sequence[str],
    contrast: Callable[[str], Mapping[str, Any]],
) -> Iterator[Row]:
    """By column, metric and model: the clear declines from one reference, or else the nearest.

    `firsts` has a reference for each column. That of windows was fixed in advance, and keeps its
    own adjustment. Any other pair is picked by the data, so it pays for all that could have been.
    Each of the two errs towards "worse" at half the level.
    """
    layout, segments = study.layout, study.cohort.segments
    place = {label: s for s, label in enumerate(layout.segments)}
    judged = [m for m, own in enumerate(layout.measures) if own.has_winner]
    for first in firsts:
        column, is_ordered = segments[place[first] - 1].column, segments[place[first] - 1].is_window
        members = [s for s, own in enumerate(segments, 1) if own.column == column]
        n_tests = len(members) * (len(members) - 1) // 2 * len(judged) * len(layout.models)
        n_tests *= sum(segments[place[k] - 1].is_window == is_ordered for k in firsts)
        peaks = _peaks(study, settings, members, judged, is_ordered=is_ordered)
        falls: list[Row] = []
        for reference in dict.fromkeys([first, *peaks]):
            for row in _falls(study, contrast(reference), place, is_ordered, settings.alpha):
                is_fixed = is_ordered and row["reference"] == reference == first
                is_planned = is_fixed and row["is_worse"]
                p = max(row["p_adjusted"], 0 if is_planned else min(row["p_value"] * n_tests, 1))
                facts = {"p_adjusted": p, "is_worse": row["is_worse"] and p < settings.alpha}
                key = row["metric"], row["model"]
                falls.append({**row, **facts, "key": key, "rank": (not is_planned, row["p_value"])})
        for own in grouped(falls, "key").values():
            best = min(own, key=lambda row: (not row["is_worse"], row["rank"]))
            clear = {
                row["segment"]: row
                for row in sorted(own, key=lambda row: row["rank"], reverse=True)
                if row["is_worse"] and row["reference"] == best["reference"]
            }
            nearest = [best] * (is_ordered and best["p_value"] < settings.alpha)
            for row in sorted(clear.values(), key=lambda r: place[r["segment"]]) or nearest:
                yield {**row, **_shift(study, row)}


@np.errstate(all="ignore")
def _peaks(
    study: Study, settings: Settings, members: list[int], judged: list[int], *, is_ordered: bool
) -> list[str]:
    """The segments from which some score falls by the most standard errors of the resamples."""
    layout, evidence, found = study.layout, study.evidence, []
    can_judge, levels = study.can_judge(settings.method)[members], layout.levels()
    shape = len(layout.segments), len(layout.measures), len(layout.models)
    scores = levels.of(evidence.estimates).reshape(shape)[members]
    drawn = levels.of(evidence.replicates).reshape(-1, *shape)
    for m, j in product(judged, range(len(layout.models))):
        measure, own, deviations = (
            layout.measures[m],
            scores[:, m, j],
            centred(drawn[:, members, m, j]),
        )
        gain = SIGN_OF_GAIN[measure.direction] * own
        if measure.has_status:
            gain = -np.abs(own - measure.target)
        gain = np.where(can_judge[:, m, j], gain, np.nan)
        cov = deviations.T @ deviations / len(deviations)
        z = (gain[:, None] - gain) / np.sqrt(np.diag(cov)[:, None] + np.diag(cov) - 2 * cov)
        z = np.nan_to_num(np.triu(z, 1) if is_ordered else z, posinf=0)
        if z.max() > -ndtri(settings.alpha / 2):
            found.append((_follows_outcome(study, m), -z.max(), members[z.max(axis=1).argmax()]))
    return list(dict.fromkeys(layout.segments[s] for *_, s in sorted(found)))[:_MOST_REFERENCES]


def _falls(
    study: Study, table: Mapping[str, Any], place: dict[str, int], is_ordered: bool, alpha: float
) -> list[Row]:
    """The tested changes in models' own scores, each turned to be for the worse if either is.

    Windows only fall forward in time. Without a p-value below `alpha`, a change is of use only as
    the first of its metric and model, which gives them their place in the report.
    """
    signs = {m.name: SIGN_OF_GAIN[m.direction] for m in study.layout.measures if m.has_winner}
    numbers = ("difference", "p_value", "p_adjusted", "is_worse", "is_better")
    difference, p_value, p_adjusted, worse, better = (np.array(table[k], float) for k in numbers)
    gain = np.array([signs.get(name, np.nan) for name in table["metric"]]) * difference
    is_fall = (worse > 0) | (gain < 0)
    is_kept = (is_fall | (better > 0) | (gain > 0)) & ~np.isnan(p_adjusted)
    is_kept &= np.array([name is None for name in table["baseline"]], dtype=bool)
    if is_ordered:
        later = (
            np.array([place[label] for label in table["segment"]]) > place[table["reference"][0]]
        )
        is_kept &= is_fall == later
    firsts = {(table["metric"][j], table["model"][j]): j for j in np.flatnonzero(is_kept)[::-1]}
    at = sorted({*firsts.values(), *np.flatnonzero(is_kept & (p_value < alpha))})
    rows = ResultTable({name: np.asarray(table[name], kind.dtype)[at] for name, kind in _KINDS})
    return [row if is_fall[j] else reversed_row(row) for j, row in zip(at, rows, strict=True)]


def _follows_outcome(study: Study, m: int) -> bool:
    """Whether the score of a model that is right throughout moves with the outcome's level."""
    traits = (study.metrics[k].traits for k in study.layout.measures[m].parts or [m])
    return any(
        t.depends_on_prevalence
        and not (t.direction == "target" or t.is_distance or t.needs == "nothing")
        for t in traits
    )


def _shift(study: Study, row: Row) -> dict[str, Any]:
    """Whether a change in the outcome may explain a decline, and its means where it has any."""
    layout = study.layout
    if not _follows_outcome(study, [m.name for m in layout.measures].index(row["metric"])):
        return {"may_be_outcome": False}
    sides = [study.cohort.samples[layout.segments.index(row[k])] for k in ("reference", "segment")]
    if not (values := [own for side in sides if (own := _amounts(side.outcome)) is not None]):
        return {"may_be_outcome": True}
    means, errors = [], []
    for side, own in zip(sides, values, strict=True):
        shares = side.mass / side.mass.sum()
        means.append(float(shares @ own))
        errors.append(np.hypot.reduce(np.sqrt(shares * side.per_row(shares)) * (own - means[-1])))
    least = min(2 * np.hypot(*errors), _NOTICEABLE_SHIFT * abs(means[0]))
    has_moved = bool(abs(means[1] - means[0]) > least)
    return {"may_be_outcome": has_moved, "outcome_before": means[0], "outcome_after": means[1]}


def _amounts(outcome: Outcome) -> Array | None:
    if type(outcome) is not Outcome or outcome.values.ndim > 1:
        return None
    if outcome.classes is None:
        return outcome.numbers
    return (
        outcome.is_class(outcome.positive)
        if outcome.is_binary and outcome.positive is not None
        else None
    )
