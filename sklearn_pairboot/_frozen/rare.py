"""What one more event, or one more large claim, would do to each score."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._counts import Array, subset, tally
from .._inference.rare import RareOutcomes
from .._metrics.base import Metric
from .._metrics.bins import ObservedRate
from .._metrics.trials import are_counts, are_equal, relative_weight
from .._predict.model import Model
from .._resampling.schemes import Given
from .rescoring import Rescoring

_ROWS = 255  # with the sample as it is, four blocks
_RARE_CLASS = 0.25
# A sample that lacks its large events also understates them. Chosen on the tuning scenarios of
# benchmarks/coverage_frozen.py.
_UNDERSTATED = 0.75
_UNSEEN, _Z = 3.7, 1.96  # events and standard errors, at 95%
_HEAVY_KURTOSIS, _HEAVY_SPREAD = 10, 1.1  # an exponential distribution has 9 and 1
_POISSON_LIKE = 1.3  # variance over mean, below which counts come one event at a time
_NEGLIGIBLE = 0.01  # of the outcome's variation, for one event


@dataclass
class LargeEvents:
    """The events that a sample with a rare class, or with few claims, could have held.

    Attributes
    ----------
    outcome : Outcome
        One in every row. Where it has copies, `variation` is that of them all.
    expected : ndarray of shape (n_models, n_rows)
        How much each model expects of each row.
    variation : ndarray of shape (n_rows,)
        What each row adds to the outcome's, as a share of the most that one does.
    weight : ndarray of shape (n_rows,), or None
        What one event weighs in each row, if that differs among the rows without one.
    """

    outcome: Outcome
    expected: Array
    variation: Array
    weight: Array | None
    are_amounts: ClassVar[bool] = False

    def take(self, rows: Array) -> Self:
        """Those of some of the rows, as large as the whole sample allows."""
        outcome, expected = self.outcome.take(rows), self.expected[:, rows]
        weight = None if self.weight is None else self.weight[rows]
        return replace(
            self, outcome=outcome, expected=expected, variation=self.variation[rows], weight=weight
        )

    def chance(self, rows: Array) -> Array:
        """How likely one more is to fall on each of `rows`, or on a copy of it, up to a factor."""
        copies = self.outcome.copies
        return self.expected[:, rows].mean(axis=0) * (1 if copies is None else copies[rows])

    def unseen(self, rows: Array) -> float:
        """How much of the effects own scores need, whose scale allows for few events of one size.

        That is what restores the variance that is lost where the events among `rows` happen to be
        lighter than the other rows.
        """
        if self.weight is None:
            return 0.0
        weight, is_event = self.weight[rows], self.variation[rows] > 0
        own, others = (each & (weight > 0) for each in (is_event, ~is_event))
        if are_equal(weight[others]):
            return 0.0
        copies = subset(self.outcome.copies, rows)
        n_events = tally(own, copies, 2)[1]
        ratio = relative_weight(weight, is_event, copies) if n_events else 1.0
        seen = _mean(weight**2, own, copies) if n_events else _mean(weight, others, copies) ** 2
        lost = max(ratio**2 - seen / _mean(weight**2, others, copies), 0) * (n_events + _UNSEEN)
        return float(np.sqrt(lost) * _Z / (_UNSEEN * (1 + _UNDERSTATED)))

    def scale(self, sample: Sample, rows: Array, n_rows: int) -> float:
        """By what to multiply the effects in a segment of `n_rows` like these `rows`."""
        return 1 + _UNDERSTATED

    def matters(self, rows: Array) -> bool:
        """Whether one more would stand out among `rows`."""
        return bool(rows.size and not _NEGLIGIBLE * self.variation[rows].sum() > 1)

    def donors(self, rows: Array) -> Array | None:
        """Equally likely rows for one more among `rows`; None if it would hardly matter."""
        rows = rows[self.expected[0, rows] > 0]  # those with weight
        expected = self.expected[:, rows]
        if not self.matters(rows):
            return None
        # Evenly spread along the disagreement of two models, whichever is the baseline.
        first, *_, last = sorted([*expected, *expected], key=np.ndarray.tobytes)
        order = np.argsort(ratio := last / first)
        if not np.diff(ratio[order]).all():  # breaking ties takes ten times as long
            order = np.lexsort([first, ratio])
        total = np.cumsum(self.chance(rows)[order])
        return rows[order[np.searchsorted(total, (np.arange(_ROWS) + 0.5) / _ROWS * total[-1])]]


@dataclass
class LargeAmounts(LargeEvents):
    """Events that differ in size.

    Attributes
    ----------
    sizes : ndarray
        In ascending order, the amounts of all rows above what was expected, or 0.
    mean_claim : float
        Where most rows have no amount, the mean of the others, times their weight; else 0.
    n_of_size : ndarray or None
        How many rows have each of `sizes`, unless one does.
    """

    sizes: Array
    mean_claim: float
    n_of_size: Array | None = field(default=None, kw_only=True)
    are_amounts = True

    def shares(self, first: int) -> tuple[Array, int]:
        """The share of all rows below each of `sizes` from the `first` on, then 1; their number."""
        each = np.ones(self.sizes.size) if self.n_of_size is None else self.n_of_size
        below = np.append(0, np.cumsum(each))
        return below[first:] / below[-1], int(below[-1])

    def unseen(self, rows: Array) -> float:
        return 1.0

    def scale(self, sample: Sample, rows: Array, n_rows: int) -> float:
        """A segment tends to hold smaller amounts than all rows, but learns their size there.

        However few or cheap its rows, a claim on one of them is no smaller than the mean claim.
        """
        n_zeros = int(np.searchsorted(self.sizes, 0, "right"))
        shares, n_all = self.shares(n_zeros)
        own, whole = (np.diff(shares**n) @ self.sizes[n_zeros:] for n in (n_rows, n_all))
        mass, chance = sample.row_mass[rows], self.chance(rows)
        # An event comes with a copy of its row, which dilutes it.
        added = (
            self.outcome.values[rows]
            * mass
            / (1 + mass / (n_rows * _mean(sample.row_mass, rows, sample.copies)))
        )
        least = self.mean_claim / np.sqrt(np.average(added**2, weights=chance))
        return float(max(own / whole * (1 + _UNDERSTATED * min(n_rows / n_all, 1)), least))


def may_be_rare(sample: Sample, segments: Sequence[Array]) -> bool:
    """Whether, to judge by y alone, one event may matter in the sample or in one of `segments`."""
    outcome = sample.outcome
    if type(outcome) is not Outcome or outcome.values.ndim > 1:
        return False
    if outcome.is_binary:
        is_event = _is_rarer(outcome)
        events = is_event if sample.copies is None else is_event * sample.copies
        counts = [events.sum(), *(events[s].sum() for s in segments)]
        if counts[0] >= _RARE_CLASS * outcome.count():
            return False
        weight = sample.row_weight
        evenness = 1 if weight is None else _evenness(weight, is_event, sample.copies)
        return bool(_NEGLIGIBLE * min(counts) * evenness <= 1)
    is_amount = outcome.values.dtype.kind in "iuf" and outcome.classes is None
    is_amount = is_amount and outcome.values.min() >= 0
    return is_amount and _is_heavy(outcome.numbers * sample.row_mass, sample.copies)


def expectations(models: Sequence[Model], outcome: Outcome) -> Array:
    """By model, what the metrics have read as each row's amount or its risk of the rarer class.

    That is 1 throughout where they have read no such thing.
    """
    found = np.ones((len(models), len(outcome.values)))
    for own, model in zip(found, models, strict=True):
        read = model.readings
        scored = read.risks or (read.scores, read.scored_class)
        values, of_class = (read.values, 1) if scored[0] is None else scored
        if values is None or values.ndim > 1:
            continue
        if not outcome.is_binary:
            own[:] = values
        elif values.min() >= 0 and values.max() <= 1:
            own[:] = values if of_class == _rarer(outcome) else 1 - values
    return found


@np.errstate(all="ignore")
def large_events(sample: Sample, expected: Array) -> LargeEvents | None:
    """For a sample that `may_be_rare`. None if the predictions account for its heavy tail."""
    outcome, mass, copies = sample.outcome, sample.row_mass, sample.copies
    n = 1 if copies is None else copies
    # A linear model may expect less than nothing.
    floor = 1e-3 * np.average(np.abs(expected), 1, copies)[:, None] + np.finfo(float).tiny
    expected = np.maximum(expected, floor)
    if outcome.is_binary:
        if not (is_event := _is_rarer(outcome)).any():
            return None
        event = outcome.take(np.full(sample.n_rows, is_event.argmax()))
        event = replace(outcome, values=event.values, codes=event.codes)
        variation = n * is_event * _evenness(mass, is_event, copies)
        return LargeEvents(event, expected * (mass > 0), variation, _if_uneven(mass, is_event))
    largest = (outcome.numbers * mass).max()
    totals, expected = outcome.numbers * mass / largest, expected * mass
    expected *= (n * totals).sum() / (n * expected).sum(axis=1, keepdims=True)
    best = expected[np.argmin((n * np.square(totals - expected)).sum(axis=1))]
    excess, ratio = totals - best, (totals / best)[mass > 0]
    if not _is_heavy(ratio, subset(copies, mass > 0)):
        return None
    for per_rate in (1.0, sample.exposure, sample.row_weight):
        if per_rate is not None and are_counts(counts := outcome.numbers * per_rate):
            one = per_rate * largest / mass  # what a total of 1 is in events
            if (n * np.square(excess * one))[mass > 0].sum() < _POISSON_LIKE * (n * counts).sum():
                event = replace(outcome, values=np.where(mass > 0, 1 / per_rate, 1.0))
                weight = np.where(mass > 0, mass / per_rate, 0)
                variation = n * counts * _evenness(weight, counts > 0, copies)
                return LargeEvents(event, expected, variation, _if_uneven(weight, counts > 0))
    # No larger than the largest seen: in all, above what was expected, or as a multiple of that.
    amount = np.minimum(np.minimum(best + excess.max(), best * ratio.max()), 1)
    event = replace(outcome, values=np.where(mass > 0, amount * largest / mass, 1.0))
    excess /= excess.max()
    are_few = 2 * outcome.count(totals > 0) < outcome.count(mass > 0)
    claim, sizes = largest * _mean(totals, totals > 0, copies) * are_few, np.sort(excess.clip(0))
    each = None if copies is None else copies[np.argsort(excess)]
    return LargeAmounts(event, expected, n * excess**2, None, sizes, claim, n_of_size=each)


def _mean(values: Array, rows: Array, copies: Array | None) -> float:
    return np.average(values[rows], weights=subset(copies, rows))


def _if_uneven(weight: Array, is_event: Array) -> Array | None:
    return None if are_equal(weight[~is_event & (weight > 0)]) else weight


def _evenness(weight: Array, is_event: Array, copies: Array | None) -> float:
    """How many events of equal weight have a total as skewed as one with these weights has."""
    if _if_uneven(weight, is_event) is None:
        return 1.0
    others = ~is_event & (weight > 0)
    weight = weight * others / weight[others].max()
    return float(_mean(weight**2, others, copies) ** 3 / _mean(weight**3, others, copies) ** 2)


def with_events(metric: Metric, models: Sequence[Model], events: LargeEvents) -> list[Any] | None:
    """The metric's predictions beside those events; None if they do not depend on the outcome."""
    if not metric.traits.predicts_losses:
        return None
    # A user's function may have no value for outcomes that were made up.
    is_users = any(metric.side(j).traits.is_users for j in range(len(models)))
    with np.errstate(all="ignore"), suppress(*[Exception] * is_users):
        return metric.predict_all([model.snapshot() for model in models], events.outcome)
    return None


def rare_allowance(
    rescoring: Rescoring,
    centre: Array,
    events: LargeEvents | None,
    chosen: dict[int, list[Any] | None],
) -> list[RareOutcomes]:
    """`chosen` has the position of each metric that needs it, and its `with_events`."""
    if events is None:
        return []
    sample = rescoring.sample
    is_covered = [not metric.traits.needs_events(sample.outcome) for metric in rescoring.metrics]
    if events.weight is None and all(is_covered[m] for m in chosen):
        return []
    every = np.arange(sample.n_rows)
    # Each row, and then each row again with an event.
    twice = sample.take(np.tile(every, 2))
    outcome = replace(
        twice.outcome,
        values=np.concatenate([sample.outcome.values, events.outcome.values]),
        codes=_joined(sample.outcome.codes, events.outcome.codes),
    )
    twice = replace(twice, outcome=outcome)
    if sample.weight is not None:  # of a cell, one more copy
        twice.weight = np.concatenate([sample.weight, sample.per_row(sample.weight)])
    metrics = [rescoring.metrics[m] for m in chosen]
    additions = Given([[0], *([0, j] for j in range(1, _ROWS + 1))], _ROWS + 1, "row")
    effects, unseen = np.zeros((_ROWS, *centre.shape)), np.zeros((len(centre), 1, 1))
    for s, rows in enumerate(rescoring.rows):
        if (donors := events.donors(rows)) is None:
            continue
        unit = np.concatenate([np.zeros(rows.size), np.arange(1, _ROWS + 1)]).astype(np.uint32)
        added = replace(twice.take(np.concatenate([rows, every.size + donors])), unit=unit)
        predictions = [
            [
                own[np.concatenate([rows, donors])]
                if changed is None
                else np.concatenate([own[rows], changed[j][donors]])
                for j, own in enumerate(rescoring.predictions[m])
            ]
            for m, changed in chosen.items()
        ]
        (scores,) = replace(rescoring, metrics=metrics).scores(added, predictions, [additions])
        scale = events.scale(sample, rows, _count(sample, rows))
        effects[:, s, list(chosen)] = (scores[1:] - scores[0]) * scale
        unseen[s] = events.unseen(rows)
    if not effects.any():
        return []
    own = rescoring.arrange(effects * unseen) if unseen.any() else None
    effects[:, :, is_covered] = 0
    centre, effects = rescoring.arrange(centre), rescoring.arrange(effects)
    return [RareOutcomes(centre, effects, own, are_weighted=events.weight is not None)]


def rare_rates(
    rescoring: Rescoring, centre: Array, events: LargeEvents | None
) -> list[RareOutcomes]:
    """`rare_allowance` where the one score is the mean outcome, which needs no rescoring.

    It holds for own scores, so leave it out where events of one weight have exact limits.
    """
    if events is None:
        return []
    sample, effects = rescoring.sample, np.zeros((1, *centre.shape))
    mass = sample.row_mass
    added = ObservedRate().observed(events.outcome)
    for s, rows in enumerate(rescoring.rows):
        if events.matters(rows):
            share = mass[rows] / (sample.mass[rows].sum() + mass[rows])
            effect = share * (added[rows] - centre[s].item())
            side = 1 if added.any() else -1  # the rarer class may be the one that is not counted
            effect = np.maximum(side * effect, 0)
            typical = np.sqrt(np.average(effect**2, weights=events.chance(rows)))
            effects[0, s] = side * typical * events.scale(sample, rows, _count(sample, rows))
            effects[0, s] *= 1 if events.weight is None else events.unseen(rows)
    return [RareOutcomes(centre, effects, effects, are_weighted=events.weight is not None)]


def _count(sample: Sample, rows: Array) -> int:
    return rows.size if sample.copies is None else int(sample.copies[rows].sum())


def _joined(first: Array | None, second: Array | None) -> Array | None:
    return None if first is None or second is None else np.concatenate([first, second])


def _rarer(outcome: Outcome) -> int:
    return int(2 * outcome.count(outcome.is_class(1)) < outcome.count())


def _is_rarer(outcome: Outcome) -> Array:
    return outcome.is_class(_rarer(outcome))


@np.errstate(all="ignore")
def _is_heavy(values: Array, copies: Array | None) -> bool:
    """Whether amounts vary more, or have a longer tail, than exponential ones."""
    squares = np.square(values / np.average(values, weights=copies) - 1)
    spread, fourth = (np.average(own, weights=copies) for own in (squares, np.square(squares)))
    return bool(spread > _HEAVY_SPREAD**2 or fourth > _HEAVY_KURTOSIS * spread**2)
