"""One segment less another: the columns, and what their intervals take over from each side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from .._counts import Array
from .allowances import Allowance, Lengthened, Part, Widened
from .diagnostics import FEW_UNITS
from .estimates import Estimates, estimate, score_scale
from .evidence import Evidence, Resampled
from .jackknife import jackknife_shape
from .layout import ROUNDING, SIGN_OF_GAIN, Columns, Layout, less
from .rules import Alpha, Expanded, Rule, standard_deviation
from .tables import MOST_UNDEFINED, TableColumns

_OF_ONE_SIDE = (Part.EXACT, Part.RARE)
_FURTHER_OUT = np.array([0, 1.5, 4])  # normal deviates past the level's, where reach is read
_EVIDENT = 2.0  # drift, in the units' standard errors; chosen on benchmarks/coverage_samples.py


@dataclass(frozen=True)
class Contrasts:
    """Each of some `segments` less the first of them, which is the reference.

    A segment's quantities are, for each measure, the models' scores and then the challengers'
    leads. A model's own score has that model as its `reference`.
    """

    layout: Layout
    segments: Array
    are_alike: bool = False
    """Whether the segments share no units, and these are of one kind, as blocks of time are."""

    @cached_property
    def sides(self) -> tuple[Columns, Columns]:
        """The scores and the leads of these segments."""
        levels, leads = (
            every.where(np.isin(every.segment, self.segments))
            for every in (self.layout.levels(), self.layout.differences())
        )
        return levels, leads

    @property
    def size(self) -> int:
        n_quantities = len(self.layout.measures) * (2 * len(self.layout.models) - 1)
        return (self.segments.size - 1) * n_quantities

    def by_segment(self, levels: Array, leads: Array) -> Array:
        """Values for the columns of `sides`, as (..., n_segments, n_quantities)."""
        shape = *levels.shape[:-1], self.segments.size, len(self.layout.measures)
        n_models = len(self.layout.models)
        parts = levels.reshape(*shape, n_models), leads.reshape(*shape, n_models - 1)
        joined = np.concatenate(parts, axis=-1).reshape(*shape[:-1], shape[-1] * (2 * n_models - 1))
        return joined[..., np.argsort(np.argsort(self.segments)), :]

    def quantities(self, scores: Array) -> Array:
        """`by_segment` of both `sides` of the scores."""
        layout = self.layout
        own = layout.with_aggregates(scores.take(self.segments, axis=-3))
        leads = less(own.take(layout.challengers, axis=-1), own[..., layout.baseline, None])
        joined = np.concatenate([own, leads], axis=-1)
        return joined.reshape(*joined.shape[:-2], joined.shape[-2] * joined.shape[-1])

    @staticmethod
    def pair(values: Array) -> tuple[Array, Array]:
        """What `by_segment` holds for each column's segment, and for its reference."""
        own = values[..., 1:, :]
        shape = *values.shape[:-2], own.shape[-2] * own.shape[-1]
        return own.reshape(shape), np.broadcast_to(values[..., :1, :], own.shape).reshape(shape)

    def in_either(self, levels: Array, leads: Array) -> Array:
        """By column, whether something holds of its segment or of its reference."""
        return np.logical_or(*self.pair(self.by_segment(levels, leads)))

    def of(self, scores: Array) -> Array:
        found = self.quantities(scores)
        return less(found[..., 1:, :], found[..., :1, :]).reshape(*found.shape[:-2], self.size)

    @cached_property
    def columns(self) -> Columns:
        levels, leads = self.sides
        both = [
            (levels.segment, leads.segment),
            (levels.measure, leads.measure),
            (levels.model, leads.model),
            (levels.model, np.full_like(leads.model, self.layout.baseline)),
            (levels.high - levels.low, leads.high - leads.low),
        ]
        segment, measure, model, reference, span = (
            self.pair(self.by_segment(*each))[0] for each in both
        )
        return Columns(self.of, segment, measure, model, reference, -span, span)


class Sides:
    """What each segment's own intervals say, for the contrasts with any reference.

    It keeps no rule, since each holds a sorted copy of its replicates. The pairs of arrays go with
    `Contrasts.sides`.
    """

    def __init__(
        self, contrasts: Contrasts, evidence: Resampled, method: str, alpha: float
    ) -> None:
        self._evidence, self._levels = evidence, contrasts.sides[0]
        self._intervals: dict[float, tuple[Array, Array]] = {}
        self.deviates = _FURTHER_OUT - ndtri(alpha / 2)
        found = (self._read(side, method, alpha) for side in contrasts.sides)
        self.errors, self.has_limits, self.is_drifting, self.arms = zip(*found, strict=True)
        """`has_limits` is where there is an interval without any spread. `arms` go down and up from
        each estimate, at each of the `deviates`: as resampled, near a bound, and in full."""

    @np.errstate(all="ignore")
    def _read(self, side: Columns, method: str, alpha: float) -> tuple[Array, ...]:
        evidence, nowhere = self._evidence, np.zeros(side.model.size, dtype=bool)
        if method != "auto":
            return standard_deviation(side.drawn(evidence.replicates)), nowhere, nowhere, nowhere
        base, parts, arms = evidence.rule(method, side), evidence.allowances, []
        assert isinstance(base, Expanded)
        if side.reference is None:
            self._intervals[alpha] = Widened(base, parts, side).interval(alpha)
        rule = Widened(base, [each for each in parts if each.part in _OF_ONE_SIDE], side)
        for level in 2 * ndtr(-self.deviates):
            ends = [Expanded.interval(base, level), base.interval(level), rule.interval(level)]
            arms.append(np.fmax((np.array(ends) - rule.estimate) * [[-1], [1]], 0))
        timed = Widened(base, [each for each in parts if each.part is Part.TIME], side)
        has_limits = rule.applies(Part.EXACT) | rule.applies(Part.RARE)
        is_drifting = timed.std_error > _EVIDENT * base.std_error
        return base.std_error, has_limits, is_drifting, np.array(arms)

    def interval(self, alpha: float) -> tuple[Array, Array]:
        """The default one of the scores."""
        if alpha not in self._intervals:
            self._intervals[alpha] = self._evidence.widened("auto", self._levels).interval(alpha)
        return self._intervals[alpha]


@dataclass
class OfSides(Allowance):
    """What exact limits, rare outcomes and a nearby bound add to either side, in quadrature.

    These stand for what a segment happens to lack, which no other segment cancels.
    """

    contrasts: Contrasts
    sides: Sides
    part = Part.RARE

    def rule(self, columns: Columns, so_far: Widened) -> Rule:
        contrasts, base, deviates = self.contrasts, so_far.base, self.sides.deviates
        errors = contrasts.by_segment(*self.sides.errors)
        # Near a bound both sides lean alike, so that cancels as far as their errors do.
        uncancelled = np.fmin(base.std_error / np.hypot(*contrasts.pair(errors)), 1)
        reaches = [np.zeros((2, base.estimate.size))]
        for plain, bounded, full in contrasts.by_segment(*self.sides.arms):
            own, other = contrasts.pair(np.array([_added(bounded, plain), _added(full, bounded)]))
            by_bound, by_lack = np.hypot(own, other[:, ::-1])
            reaches.append(np.fmax(np.hypot(uncancelled * by_bound, by_lack), reaches[-1]))
        has_spread = base.std_error > ROUNDING * np.fmax(*contrasts.pair(errors))
        applies = has_spread | contrasts.in_either(*self.sides.has_limits)
        assert isinstance(base, Expanded)
        return _Added(base, applies, np.append(0, deviates), np.array(reaches))


def _added(longer: Array, shorter: Array) -> Array:
    """What makes `longer` of `shorter` in quadrature, without squaring either."""
    return np.nan_to_num(np.sqrt(np.fmax(longer - shorter, 0)) * np.sqrt(longer + shorter))


class _Added(Lengthened):
    """The base's own arms, which allow for few units once, with a reach in quadrature.

    `reaches` are down and up, at each of the normal deviates `knots`, and linear between them.
    """

    base: Expanded

    def __init__(self, base: Expanded, applies: Array, knots: Array, reaches: Array) -> None:
        Rule.__init__(self, np.where(applies, base.estimate, np.nan), base.std_error)
        self.base, self.knots, self.reaches = base, knots, reaches

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        every = np.arange(self.estimate.size)
        return self.interval_at(np.broadcast_to(alpha, every.shape), every)

    def interval_at(self, alpha: Array, at: Array) -> tuple[Array, Array]:
        z, knots, estimate = -ndtri(alpha / 2), self.knots, self.estimate[at]
        k = np.clip(np.searchsorted(knots, z), 1, knots.size - 1)
        before, after = (self.reaches[knot, :, at].T for knot in (k - 1, k))
        down, up = before + (after - before) * (z - knots[k - 1]) / np.diff(knots)[k - 1]
        low, high = self.base.interval_at(alpha, at)
        return (
            estimate - np.hypot(np.fmax(estimate - low, 0), down),
            estimate + np.hypot(np.fmax(high - estimate, 0), up),
        )


class _Judged(Widened):
    """Without a p-value where the data can carry none, so that those join no family."""

    is_judged: Array

    def p_value(self) -> Array:
        return np.where(self.is_judged, super().p_value(), np.nan)


@dataclass
class _OneRule(Evidence):
    """The evidence for one set of columns, whose rule is made already."""

    ready: Widened
    is_joint = True

    def rule(self, method: str, columns: Columns) -> Rule:
        return self.ready.base

    def widened(self, method: str, columns: Columns) -> Widened:
        return self.ready


def _base_rule(contrasts: Contrasts, evidence: Resampled, method: str) -> Rule:
    """The side with fewer units limits the degrees of freedom, unless the sides pool theirs."""
    columns, first = contrasts.columns, contrasts.segments[0]
    own, other = evidence.segment_units[columns.segment], evidence.segment_units[first]
    scarcer = np.where(own < other, columns.segment, first)
    rule = evidence.rule(method, columns._replace(segment=scarcer))
    if contrasts.are_alike and method == "auto":
        sizes = np.maximum(np.broadcast_arrays(own, other), 2.0)
        welch = (1 / sizes).sum(axis=0) ** 2 / (1 / (sizes**2 * (sizes - 1))).sum(axis=0)
        deleted = columns.of(evidence.jackknife)
        shown = jackknife_shape(deleted, evidence.n_parts, evidence.stratum_sizes).freedom
        of_events = evidence.event_freedom[scarcer, columns.measure]
        rule.freedom = np.fmin(np.minimum(welch, shown), of_events)
    return rule


@np.errstate(all="ignore")
def contrasts_table(
    contrasts: Contrasts,
    evidence: Resampled,
    sides: Sides,
    can_judge: Array,
    is_unchanged: Array,
    method: str,
    alpha: float,
    simultaneous: bool,
) -> TableColumns:
    """`evidence` has allowances that hold across segments, or for one side.

    `can_judge` is by segment, measure and model, and `is_unchanged` by segment and model.
    """
    layout, columns, first = contrasts.layout, contrasts.columns, contrasts.segments[0]
    assert columns.reference is not None
    sizes = contrasts.by_segment(*(score_scale(evidence, layout, side) for side in contrasts.sides))
    levels, leads = contrasts.sides
    is_sound = contrasts.by_segment(*sides.errors) > ROUNDING * sizes
    is_sound |= contrasts.by_segment(*sides.has_limits)
    is_sound |= contrasts.by_segment(levels.model < 0, is_unchanged[leads.segment, leads.model])
    is_sound |= contrasts.by_segment(_is_steady(layout, levels, evidence), leads.model < 0)
    is_judged = np.logical_and(*contrasts.pair(is_sound))
    for segment in (columns.segment, first):
        for model in (columns.model, columns.reference):
            is_judged &= can_judge[segment, columns.measure, model]
    total = columns._replace(
        of=lambda scores: np.add(*contrasts.pair(contrasts.quantities(scores)))
    )
    total_error = np.zeros(is_judged.size)
    if any(measure.has_status for measure in layout.measures):
        total_error = standard_deviation(total.drawn(evidence.replicates))

    allowances: Sequence[Allowance] = ()
    if method == "auto":
        others = (each for each in evidence.allowances if each.part not in _OF_ONE_SIDE)
        allowances = [OfSides(contrasts, sides), *others]
    rule = _Judged(_base_rule(contrasts, evidence, method), allowances, columns)
    assert rule.base.drawn is not None
    n_drawn = len(evidence.replicates)
    rule.is_judged = is_judged & ((n_drawn - rule.base.drawn.n) / n_drawn <= MOST_UNDEFINED)

    one, scale = _OneRule(evidence.estimates, evidence.replicates, rule), contrasts.pair(sizes)
    if method == "auto":
        level = alpha / max(int(rule.is_judged.sum()), 1) if simultaneous else alpha
        columns = _within_reach(contrasts, *sides.interval(level))
    found = estimate(
        one, columns, np.fmax(*scale), method, alpha, tested=True, simultaneous=simultaneous
    )
    assert columns.reference is not None
    is_tested = rule.is_judged & ~found.is_flat & ~found.is_outside & ~np.isnan(found.p_value)
    is_lead, models = columns.model != columns.reference, np.array(layout.models, dtype=object)
    is_clear = is_tested & ~is_lead & (found.p_adjusted < alpha)
    labels = np.array(layout.segments, dtype=object)
    level = alpha / max(int(is_tested.sum()), 1)
    gain = _gain(layout, found, total.of(evidence.estimates), total_error, rule, level)
    return {
        "segment": labels[columns.segment],
        "reference": labels[np.full_like(columns.segment, first)],
        "metric": np.array([m.name for m in layout.measures], dtype=object)[columns.measure],
        "model": models[columns.model],
        "baseline": np.where(is_lead, models[columns.reference], None),  # type: ignore[call-overload]
        "difference": found.value,
        "std_error": found.std_error,
        "ci_low": found.low,
        "ci_high": found.high,
        "p_value": np.where(is_tested, found.p_value, np.nan),
        "p_adjusted": np.where(is_tested, found.p_adjusted, np.nan),
        "is_worse": is_clear & (gain < 0),
        "is_better": is_clear & (gain > 0),
    }


def _is_steady(layout: Layout, levels: Columns, evidence: Resampled) -> Array:
    """Scores that can be taken at their word even without spread, as a constant model's can.

    A perfect score may be luck, and so may any on a few units.
    """
    is_lower = np.array([m.direction == "lower" for m in layout.measures])[levels.measure]
    gap = levels.of(evidence.estimates) - np.where(is_lower, levels.low, levels.high)
    return (np.abs(gap) > ROUNDING) & (evidence.segment_units[levels.segment] >= FEW_UNITS)


def _within_reach(contrasts: Contrasts, low: Array, high: Array) -> Columns:
    """The columns, kept to what leaves one score possible while the other is in its interval."""
    levels, leads = contrasts.sides
    free = np.full(leads.model.size, np.nan)
    (floor, _), (top, _), lows, highs = (
        contrasts.pair(contrasts.by_segment(each, free))
        for each in (levels.low, levels.high, low, high)
    )
    # Never as far as zero, where the interval would contradict the p-value.
    least, most = (
        np.maximum(floor - highs[1], lows[0] - top),
        np.minimum(highs[0] - floor, top - lows[1]),
    )
    columns = contrasts.columns
    return columns._replace(
        low=np.where(least < 0, np.fmax(columns.low, least), columns.low),
        high=np.where(most > 0, np.fmin(columns.high, most), columns.high),
    )


def _gain(
    layout: Layout, found: Estimates, total: Array, total_error: Array, rule: Widened, level: float
) -> Array:
    """Positive where a model's change is for the better; 0 or NaN where that cannot be said.

    A level that has moved is further from its target only if the two sides' `total` also lies
    clearly on that side: from 0.8 to 1.2 is a change, but none for the worse.
    """
    measures, at = layout.measures, found.columns.measure
    sign = np.array([SIGN_OF_GAIN[m.direction] if m.has_winner else np.nan for m in measures])[at]
    target = np.array([m.target if m.has_status else np.nan for m in measures], dtype=float)[at]
    if not np.isnan(target).all():
        low, high = rule.interval(level)
        reach = (high - low) / 2 * np.fmax(np.nan_to_num(total_error / rule.base.std_error), 1)
        off = total - 2 * target
        sign = np.where(np.isnan(target), sign, -np.sign(off) * (np.abs(off) > reach))
    return sign * found.value


def with_parts(evidence: Resampled, parts: Sequence[Allowance]) -> Resampled:
    """`evidence` with `parts` in place of those that describe each segment's dependence alone."""
    kept = [each for each in evidence.allowances if each.part not in (Part.CROSSED, Part.TIME)]
    # Those of runs lengthen whatever the others have made.
    ordered = sorted([*kept, *parts], key=lambda each: each.part in (Part.RUNS, Part.IMPUTATIONS))
    return replace(evidence, allowances=ordered)
