"""The named parts of the default interval. Each allows for one thing that resamples miss."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import ClassVar

import numpy as np
from scipy.special import ndtr

from .._counts import Array
from .layout import Columns
from .rules import Alpha, Rule

_FARTHEST_Z = 37.0  # whose tail is about the smallest float
_MOST_STEPS = 60


class Part(StrEnum):
    """The names are those of ``widenings_``, the reports and the manual."""

    SMALL_SAMPLE = "small sample"
    WEAK = "weak models"
    EXACT = "exact limits"
    RARE = "rare outcomes"
    OPTIMISM = "optimism"
    CROSSED = "crossed groups"
    TIME = "time"
    SHOCKS = "shocks"
    RUNS = "training runs"
    IMPUTATIONS = "imputations"
    WEIGHTS = "uncertain weights"


class Allowance(ABC):
    """What one part needs of the data. It does not depend on the level, nor on the columns."""

    part: ClassVar[Part]

    @property
    def measures_variance(self) -> bool:
        """Whether its standard error has a source that the resamples lack."""
        return False

    @abstractmethod
    def rule(self, columns: Columns, so_far: "Widened") -> Rule | None:
        """Intervals that the default must hold too. A NaN estimate leaves a column as it is."""


class Widened(Rule):
    """The shortest interval that holds those of a `base` rule and of every allowance."""

    def __init__(self, base: Rule, allowances: Sequence[Allowance], columns: Columns) -> None:
        super().__init__(base.estimate, base.std_error)
        self.base, self.rules = base, dict[Part, Rule]()
        for allowance in allowances:
            if (rule := allowance.rule(columns, self)) is None:
                continue
            self.rules[allowance.part] = rule
            if allowance.measures_variance:
                self.std_error = np.where(
                    rule.std_error > self.std_error, rule.std_error, self.std_error
                )

    def applies(self, part: Part) -> Array:
        """Which columns `part` has intervals for."""
        if part not in self.rules:
            return np.zeros(self.estimate.size, dtype=bool)
        return ~np.isnan(self.rules[part].estimate)

    def _steps(self, alpha: Alpha) -> list[tuple[Array, Array]]:
        """The base's interval, and what it has become after each part."""
        steps = [self.base.interval(alpha)]
        for rule in self.rules.values():
            ends = rule.interval(alpha)
            both = np.fmin(steps[-1][0], ends[0]), np.fmax(steps[-1][1], ends[1])
            found = np.where(rule.replaces, ends, both)
            low, high = np.where(np.isnan(rule.estimate), steps[-1], found)
            steps.append((low, high))
        return steps

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        return self._steps(alpha)[-1]

    def factors(self, alpha: Alpha) -> dict[Part, Array]:
        """By how much each part multiplies the width that it finds."""
        steps = [self.base.plain_interval(alpha), *self._steps(alpha)]
        widths = np.array([high - low for low, high in steps])
        return dict(zip([Part.SMALL_SAMPLE, *self.rules], widths[1:] / widths[:-1], strict=True))

    def p_value(self) -> Array:
        p_value = self.base.p_value()
        for rule in self.rules.values():
            found = np.fmax(np.where(rule.replaces, 0, p_value), rule.p_value())
            p_value = np.where(np.isnan(rule.estimate), p_value, found)
        return p_value

    def mc_error(self, alpha: Alpha) -> Array:
        return self.base.mc_error(alpha)


class Lengthened(Rule):
    """Holds `base`, and its plain arms with a `reach` added in quadrature, to fade as data grow.

    `reach` gives, for a level, how far down and up what the sample lacks could move the value.
    """

    def __init__(
        self, base: Rule, applies: Array, reach: Callable[[Alpha], tuple[Array, Array]]
    ) -> None:
        super().__init__(np.where(applies, base.estimate, np.nan), base.std_error)
        self.base, self.reach = base, reach

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        (low, high), (down, up) = self.base.plain_interval(alpha), self.reach(alpha)
        lowest, highest = self.base.interval(alpha)
        return (
            np.fmin(lowest, self.estimate - np.hypot(np.fmax(self.estimate - low, 0), down)),
            np.fmax(highest, self.estimate + np.hypot(np.fmax(high - self.estimate, 0), up)),
        )

    def interval_at(self, alpha: Array, at: Array) -> tuple[Array, Array]:
        """Of the columns `at`, each at its own level. A level of NaN costs the others little."""
        every = np.full(self.estimate.size, np.nan)
        every[at] = alpha
        low, high = self.interval(every)
        return low[at], high[at]

    def p_value(self) -> Array:
        def overshoot(z: Array, at: Array) -> Array:
            (low, high), estimate = self.interval_at(2 * ndtr(-z), at), self.estimate[at]
            return np.arcsinh(np.where(estimate > 0, -low, high) / np.abs(estimate))

        start = np.zeros(self.estimate.size)
        return np.where(self.estimate == 0, 1, 2 * ndtr(-root(overshoot, start, _FARTHEST_Z)))

    def mc_error(self, alpha: Alpha) -> Array:
        return self.base.mc_error(alpha)


def root(increasing: Callable[[Array, Array], Array], low: Array, high: Array | float) -> Array:
    """Where a function crosses zero, in each column; the nearer end if it does not.

    The function takes points, and the columns that they are for. This is the Illinois method.
    SciPy has no bracketing solver for arrays before release 1.15.
    """
    ends, at = np.array(np.broadcast_arrays(low, high)), np.arange(low.size)
    values = np.array([increasing(end, at) for end in ends])
    is_open = (values[0] < 0) & ~(values[1] <= 0)
    found, side = np.where(values[0] < 0, ends[1], ends[0]), np.full(low.size, -1)
    for _ in range(_MOST_STEPS):
        if not is_open.any():
            break
        at, last, ends, values = (each[..., is_open] for each in (at, side, ends, values))
        share, every = values[0] / (values[0] - values[1]), np.arange(at.size)
        found[at] = step = ends[0] + np.where(share > 0, share, 0.5) * (ends[1] - ends[0])
        value = increasing(step, at)
        side = (~(value < 0)).astype(np.intp)
        values[1 - side, every] /= np.where(side == last, 2, 1)
        ends[side, every], values[side, every] = step, value
        is_open = ~(np.abs(value) < 1e-10)
    return found
