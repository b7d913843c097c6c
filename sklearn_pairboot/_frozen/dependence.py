"""What rows share beyond their units: their period, or a second grouping."""

from dataclasses import replace

import numpy as np

from .._cohort.groups import cells, lies_within
from .._counts import Array
from .._inference.crossed import Crossed
from .._inference.drift import BANDS, MOST_RUNS, Time
from .._resampling.copies import HalvesOfCopies
from .._resampling.halves import BalancedHalves, Halves
from .._resampling.schemes import Purpose, Scheme, stream
from .rescoring import Rescoring

_MOST_PARTS = 255  # a variance is then uncertain by 9%
_DRAWS_PER_BAND = 128


def crossed_allowance(rescoring: Rescoring, centre: Array, second: Array) -> Crossed:
    """`second` is each row's group in the grouping that crosses the units."""
    generator, mass = stream(rescoring.seed, Purpose.CROSSED_PARTS), rescoring.sample.mass

    def deleted(scores: Array, rows: Array, group: Array) -> Array | None:
        rank, n_groups = _ranks(group[rows], mass[rows])
        if n_groups < 2:
            return None
        n_parts = min(n_groups, _MOST_PARTS)
        part = (generator.permutation(n_groups) % n_parts)[rank]
        halves = BalancedHalves(np.arange(n_parts), n_parts, rescoring.seed)
        (found,) = rescoring.regrouped(rows, part, [halves])
        return halves.deletions(scores, found, rescoring.shares(rows, part))

    by_group, by_cell = (
        rescoring.stacked(deleted(centre[s], rows, group) for s, rows in enumerate(rescoring.rows))
        for group in (second, cells(rescoring.sample.unit, second))
    )
    return Crossed(by_group, by_cell)


def time_allowance(
    rescoring: Rescoring, centre: Array, period: Array, *, has_units: bool, is_plain: bool
) -> Time:
    """`period` numbers each row's in time order, and `centre` holds each segment's scores.

    `is_plain` says that the base's standard error is that of units drawn without strata.
    """
    unit, mass = rescoring.sample.unit, rescoring.sample.mass
    needs_chance = has_units and not (is_plain and lies_within(unit, period))
    terms: list[Array | None] = [None] * len(rescoring.rows)
    chance, n_runs = terms.copy(), np.zeros(len(terms), dtype=np.intp)
    for s, rows in enumerate(rescoring.rows):
        rank, n_periods = _ranks(period[rows], mass[rows])
        n_runs[s] = n = min(n_periods, MOST_RUNS)
        if n < 2:
            continue
        run = rank * n // n_periods
        if needs_chance:
            cell = cells(unit[rows], run)
            first = np.unique(cell, return_index=True)[1]
            by_run = BalancedHalves(run[first], n, rescoring.seed)
            by_unit = _by_unit(rescoring, rows[first], run[first], n)
            scores, chance[s] = rescoring.regrouped(rows, cell, [by_run, by_unit])
        else:
            by_run = BalancedHalves(np.arange(n), n, rescoring.seed)
            (scores,) = rescoring.regrouped(rows, run, [by_run])
        share = rescoring.shares(rows, run)
        factor = _term_factor(share, n)
        terms[s] = (centre[s] - by_run.deletions(centre[s], scores, share)) * factor[..., None]
    arranged = rescoring.arrange(centre)
    drawn = rescoring.stacked(chance) - arranged if needs_chance else None
    return Time(arranged, rescoring.stacked(terms), n_runs, has_units, drawn)


def _by_unit(rescoring: Rescoring, rows: Array, run: Array, n_runs: int) -> Scheme:
    """Halves of the units' cells, given a row of each cell and its `run`."""
    sample, sides = rescoring.sample, _waves(n_runs)
    if sample.unit_copies is None:
        return Halves(sample.unit[rows], run, sides, rescoring.seed)
    # A single row lies in one run, so its coin alone decides.
    return HalvesOfCopies(sample.unit_copies[rows], sides.shape[1], rescoring.seed)


def _term_factor(share: Array, n: int) -> Array:
    # This makes the terms' variance right on average where runs differ in weight, without reading
    # that of a run which holds nearly all of it from a few stray rows.
    return (1 - share) * np.sqrt((n - 1) / n / np.maximum(1 - share, 0.5))


def _ranks(codes: Array, mass: Array) -> tuple[Array, int]:
    """Number in order the codes that have weight; a row without any joins a neighbour."""
    is_present = np.bincount(codes, mass) > 0
    return np.maximum(np.cumsum(is_present) - 1, 0)[codes], int(is_present.sum())


def _waves(n_runs: int) -> Array:
    """By run and draw, the sign of a cosine. The draws go through each band's cosines in turn."""
    ends = np.minimum([0, *BANDS], n_runs - 1)
    position = np.arange(_DRAWS_PER_BAND) / _DRAWS_PER_BAND
    order = (ends[:-1, None] + 1 + position * np.diff(ends)[:, None]).astype(np.intp).ravel()
    return np.cos(np.pi * np.outer(np.arange(n_runs) + 0.5, order) / n_runs) > 0


def _joint_deletions(rescoring: Rescoring, centre: Array, part: Array) -> tuple[Array, Array]:
    """Every segment's scores without each `part` of the whole sample, and that part's shares."""
    n_parts = int(part.max()) + 1
    halves = BalancedHalves(np.arange(n_parts), n_parts, rescoring.seed)
    scores = _with_units(rescoring, part).by_segment(halves)
    shares = np.zeros((n_parts, *centre.shape[:2]))
    for s, rows in enumerate(rescoring.rows):
        own = rescoring.shares(rows, part[rows])
        shares[: len(own), s] = own
    deleted = [halves.deletions(own, scores[:, s], shares[:, s]) for s, own in enumerate(centre)]
    return np.where(shares[..., None] < 1, np.stack(deleted, axis=1), centre), shares


def _with_units(rescoring: Rescoring, unit: Array) -> Rescoring:
    return replace(rescoring, sample=replace(rescoring.sample, unit=unit.astype(np.uint32)))


def crossed_across_segments(rescoring: Rescoring, centre: Array, second: Array) -> Crossed:
    """As `crossed_allowance`, but each group leaves all segments, so what these share cancels."""
    generator, sample = stream(rescoring.seed, Purpose.CONTRAST_PARTS), rescoring.sample
    found = []
    for group in (second, cells(sample.unit, second)):
        rank, n_groups = _ranks(group, sample.mass)
        part = (generator.permutation(n_groups) % _MOST_PARTS)[rank]
        found.append(rescoring.arrange(_joint_deletions(rescoring, centre, part)[0]))
    return Crossed(*found)


def time_across_segments(
    rescoring: Rescoring, centre: Array, period: Array, alone: Time, is_wanted: Array
) -> Time:
    """As `alone`, but on the whole sample's runs, and for the segments that are wanted."""
    unit, (rank, n_periods) = rescoring.sample.unit, _ranks(period, rescoring.sample.mass)
    n = int(alone.n_runs[0])
    run, chance = rank * n // n_periods, None
    deleted, shares = _joint_deletions(rescoring, centre, run)
    if alone.chance is not None:
        cell = cells(unit, run)
        first = np.unique(cell, return_index=True)[1]
        by_unit = _by_unit(rescoring, first, run[first], n)
        chance = rescoring.arrange(_with_units(rescoring, cell).by_segment(by_unit) - centre)
    terms = (centre - deleted) * _term_factor(shares, n)[..., None]
    centre, terms = map(rescoring.arrange, (centre, terms))
    return Time(centre, terms, n * is_wanted, alone.has_units, chance)
