"""Scores that count successes, and so have exact limits."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from .._cohort.cohort import Sample
from .._counts import Array, subset

_MOST_EVENTS = 20  # in one row; larger whole numbers may as well be amounts
_UNLIMITED, _TRIALS_PER_EVENT = 1e7, 1e3  # a binomial count of so many trials is a Poisson count
_SAME_WEIGHTS = 0.99  # the level at which two kinds of row are taken to weigh differently


class Trials(NamedTuple):
    """The trials on which one model's score depends most. NaN stands for what does not apply.

    Attributes
    ----------
    units : float
        As how many independent trials they count.
    rows : float
        The same, were their rows independent. A ranking has NaN, or infinity if it has seen for
        itself that its events all look alike.
    extent : float
        How far the score would move if they all turned from failure to success.
    is_proportion : bool
        Whether the score is just `extent` times their share of successes.
    clustering : float
        The correlation of the rarer result within a unit, from 0 to 1, if it occurs.
    odds : float
        Where a trial gains, loses or does neither: its loss over its gain. `extent` is then the
        larger of the two.
    is_even : bool
        Whether they are single rows of one weight. Otherwise `units` is only an estimate.
    """

    units: float = math.nan
    rows: float = math.nan
    extent: float = math.nan
    is_proportion: bool = False
    clustering: float = math.nan
    odds: float = math.nan
    is_even: bool = False


def are_counts(totals: Array) -> bool:
    """Whether the rows' `totals` are numbers of events, and not amounts."""
    is_small = totals.min() >= 0 and totals.max() <= _MOST_EVENTS
    return bool(is_small and np.allclose(totals, totals.round(), rtol=1e-6, atol=0))


def _typical(weights: Array, copies: Array | None) -> float:
    """The weight of the single row that a random piece of the total belongs to."""
    return weights @ (weights if copies is None else weights / copies) / weights.sum()


def _typical_unit(sample: Sample, weights: Array) -> float:
    return _typical(sample.sum_by_unit(weights), sample.unit_copies)


def are_equal(weights: Array) -> bool:
    return not weights.size or bool(np.ptp(weights) <= 1e-9 * weights.max())


def relative_weight(weight: Array, is_own: Array, copies: Array | None) -> float:
    """How much heavier rows of one kind are than the others, beyond what chance explains."""
    rows = weight > 0
    logs, kind = np.log(weight[rows]), is_own[rows].astype(np.intp)
    n = np.ones(logs.size) if copies is None else copies[rows]
    sizes = np.bincount(kind, n)
    if not (freedom := sizes.sum() - 2):
        return 1.0
    means = np.bincount(kind, n * logs) / sizes
    error = np.sqrt(n @ np.square(logs - means[kind]) / freedom * (1 / sizes).sum())
    gap, chance = means[1] - means[0], stdtrit(freedom, (1 + _SAME_WEIGHTS) / 2) * error
    return float(np.exp(gap - np.clip(gap, -chance, chance)))


def _lightness(weight: Array, is_rare: Array, copies: Array | None) -> float:
    """By what factor, of 1 or more, a rare result typically weighs more than where it was seen.

    A few rows seldom include the heaviest, so the others show what it could weigh. They are scaled
    if the result decides the weight, as in a case-control sample.
    """
    kinds = [rows & (weight > 0) for rows in (is_rare, ~is_rare)]
    if not kinds[0].any() or are_equal(weight[kinds[1]]):
        return 1.0
    totals = weight if copies is None else weight * copies
    own, others = (_typical(totals[rows], subset(copies, rows)) for rows in kinds)
    return max(relative_weight(weight, is_rare, copies) * others / own, 1.0)


def _is_even(sample: Sample, weight: Array) -> bool:
    is_single = sample.count_units(weight > 0) == sample.outcome.count(weight > 0)
    return is_single and are_equal(sample.per_row(weight)[weight > 0])


def _clustering(sample: Sample, seen: Array, weight: Array) -> float:
    """From the spread of the units' totals of `seen` about their shares of `weight`."""
    if not seen.any():
        return math.nan
    excess = seen - weight * (seen.sum() / weight.sum())
    design_effect = sample.squares_by_unit(excess) / (excess @ sample.per_row(excess))
    size = _typical_unit(sample, weight) / _typical(weight, sample.copies)
    return np.clip((design_effect - 1) / (size - 1), 0, 1)


def binomial(
    sample: Sample, tried: Array, is_hit: Array, extent: float = 1.0, given: Array | None = None
) -> Trials:
    """Rows that are `tried` with a weight of 0 to 1, and each a hit or not.

    Units count by how the rarer result clusters in them, as in Fay and Feuer's limits for weighted
    counts; if it never occurs, as if each unit were one trial. `given` are the rows' weights apart
    from any for censoring, which no unseen result could have had.
    """
    outcome, copies = sample.outcome, sample.copies
    if sample.row_weight is None and sample.n_units == outcome.count() and tried.dtype == bool:
        n_trials = outcome.count(tried)
        return Trials(n_trials, n_trials, extent, True, is_even=True)
    weight = sample.mass * tried
    total = weight.sum()
    rarer = weight * (is_hit == (2 * (weight @ is_hit) < total))
    clustering = _clustering(sample, rarer, weight)
    jump = _typical_unit(sample, rarer if rarer.any() else weight)
    lightness = _lightness((sample.row_mass if given is None else given) * tried, rarer > 0, copies)
    units, rows = total / jump / lightness, total / _typical(weight, copies)
    return Trials(units, rows, extent, True, clustering, is_even=_is_even(sample, weight))


def payoffs(sample: Sample, event: int, odds: float) -> Trials:
    """For a mean over rows which, if acted on, gain 1 in the class `event` and else lose `odds`."""

    def sizes() -> tuple[float, float, float, float]:
        mass, is_event = sample.mass, sample.outcome.is_class(event)
        total, row = mass.sum(), _typical(mass, sample.copies)
        # The classes may weigh very differently, as in a case-control sample.
        gain, loss = (
            _typical(w, sample.copies) / row if w.any() else 1
            for w in (mass * is_event, mass * ~is_event)
        )
        return total / _typical_unit(sample, mass), total / row, gain, loss

    units, rows, gain, loss = sample.shared(("payoffs", event), sizes)
    return Trials(units, rows, max(gain, odds * loss), odds=odds * loss / gain)


def poisson(sample: Sample, counts: Array, per_event: Array) -> Trials:
    """For the total of rows with `counts` of events, which weigh `per_event` over all copies."""
    totals = counts * per_event
    where = totals if totals.any() else sample.mass
    of_one = sample.per_row(per_event)
    single = where @ of_one / where.sum()
    # With none seen, a unit may hold as many events as it has rows.
    jump = _typical_unit(sample, totals if totals.any() else per_event)
    clustering = _clustering(sample, totals, sample.mass)
    n = np.fmax(_UNLIMITED, _TRIALS_PER_EVENT * totals.sum() / single)
    units, extent = n * single / jump, n * single * _lightness(of_one, totals > 0, sample.copies)
    return Trials(units, n, extent, True, clustering, is_even=_is_even(sample, per_event))
