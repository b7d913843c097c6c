"""Interval methods. Each p-value is the level at which that method's interval reaches zero."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from .._counts import Array
from .jackknife import JackknifeShape
from .quantiles import Quantiles
from .slabs import column_slabs

Alpha = Array | float

_TRUSTED_TAIL = 0.01  # quantiles further out rest on too few replicates
_TRUSTED_Z = -ndtri(_TRUSTED_TAIL)
_LONGEST_ARM = 1.5


class Moments(NamedTuple):
    """Of each column's defined replicates: their number, mean and standard deviation."""

    n: Array
    mean: Array
    deviation: Array


def moments(replicates: Array) -> Moments:
    """With divisor n - 1, leaving NaN out."""
    if replicates.ndim < 2:
        return _moments(replicates)
    parts = [_moments(replicates[:, own]) for own in column_slabs(replicates)]
    return Moments(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]


def _moments(replicates: Array) -> Moments:
    # NumPy is slow to reduce across short rows.
    n, mean, deviations = _about_mean(np.asfortranarray(replicates))
    largest = np.maximum(deviations.max(axis=0), -deviations.min(axis=0))
    deviations /= np.where(largest > 0, largest, 1)  # so that no square overflows
    squares = np.square(deviations, out=deviations).sum(axis=0)
    return Moments(n, mean, np.where(n > 1, largest * np.sqrt(squares / (n - 1)), np.nan))


def _about_mean(replicates: Array) -> tuple[Array, Array, Array]:
    mean = replicates.sum(axis=0) / len(replicates)
    if not np.isnan(mean).any():
        return np.full(mean.shape, len(replicates)), mean, replicates - mean
    is_defined = ~np.isnan(replicates)
    n, deviations = is_defined.sum(axis=0), np.where(is_defined, replicates, 0)
    mean = deviations.sum(axis=0) / n
    return n, mean, np.subtract(deviations, mean, out=deviations, where=is_defined)


def standard_deviation(replicates: Array) -> Array:
    """Of each column, with divisor n - 1, leaving NaN out."""
    return moments(replicates).deviation


def centred(replicates: Array) -> Array:
    """Deviations from each column's mean; zero where undefined."""
    return _about_mean(replicates)[2]


class Rule(ABC):
    """Intervals for some columns."""

    freedom: Alpha = np.inf
    inflation: Alpha = 1.0
    """With `freedom`, what makes of the standard error a t interval about as wide as this one."""
    replaces: Array | bool = False
    """As a part of the default: where it takes the place of the base's interval."""
    drawn: Moments | None = None
    """Of the columns' replicates, where the rule is made of those."""

    def __init__(self, estimate: Array, std_error: Array) -> None:
        self.estimate = estimate
        self.std_error = std_error

    @abstractmethod
    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        """The ends of the two-sided interval at level ``1 - alpha``."""

    def plain_interval(self, alpha: Alpha) -> tuple[Array, Array]:
        """The same, without what the default adds for a small sample."""
        return self.interval(alpha)

    @abstractmethod
    def p_value(self) -> Array:
        """Two-sided, against zero. It may exceed 1 or be 0; the caller limits it."""

    def z(self, p_value: Array) -> Array:
        """The normal deviate of each p-value."""
        return -ndtri(p_value / 2)

    @abstractmethod
    def mc_error(self, alpha: Alpha) -> Array:
        """The Monte Carlo standard error of the less certain end."""


class StudentT(Rule):
    """The estimate plus or minus t standard errors; normal where `freedom` is infinite.

    `noise` is the Monte Carlo error of the standard error, as a share of it.
    """

    def __init__(self, estimate: Array, std_error: Array, freedom: Alpha, noise: Alpha = 0) -> None:
        super().__init__(estimate, std_error)
        self.freedom, self.noise = freedom, noise

    def _half_width(self, alpha: Alpha) -> Array:
        return -stdtrit(self.freedom, alpha / 2) * self.std_error

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        half_width = self._half_width(alpha)
        return self.estimate - half_width, self.estimate + half_width

    def p_value(self) -> Array:
        return 2 * stdtr(self.freedom, -np.abs(self.estimate / self.std_error))

    def mc_error(self, alpha: Alpha) -> Array:
        return self._half_width(alpha) * self.noise


def normal(estimate: Array, replicates: Array) -> StudentT:
    """The estimate plus or minus z times the replicates' standard deviation. It overwrites them."""
    n, mean, deviation = drawn = moments(replicates)
    replicates -= mean
    replicates /= deviation
    np.copyto(replicates, 0, where=np.isnan(replicates) & (deviation > 0))
    kurtosis = np.power(replicates, 4, out=replicates).sum(axis=0) / n
    rule = StudentT(estimate, deviation, np.inf, np.sqrt(np.maximum(kurtosis - 1, 0) / (4 * n)))
    rule.drawn = drawn
    return rule


class Percentile(Rule):
    """Linear quantiles of the replicates, which it takes over and sorts in place."""

    quantile_rule = "linear"
    drawn: Moments

    def __init__(self, estimate: Array, replicates: Array) -> None:
        self.drawn = moments(replicates)
        super().__init__(estimate, self.drawn.deviation)
        self.quantiles = Quantiles(replicates, self.drawn.n, self.quantile_rule)
        self.smallest_p = 1 / (len(replicates) + 1)

    def _levels(self, alpha: Alpha) -> tuple[Alpha, Alpha]:
        return alpha / 2, 1 - alpha / 2

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        low, high = self.quantiles.at(self._both_levels(alpha))
        return low, high

    def _both_levels(self, alpha: Alpha) -> Array:
        return np.array(self._levels(alpha)).reshape(2, -1)

    def _tail(self) -> Array:
        return np.minimum(*self.quantiles.shares_beyond(0.0))

    def p_value(self) -> Array:
        return np.maximum(2 * self._tail(), self.smallest_p)

    def z(self, p_value: Array) -> Array:
        # At its floor, a p-value says only that zero lies beyond every replicate.
        beyond = np.where(p_value == self.smallest_p, np.abs(self.estimate) / self.std_error, 0)
        return np.maximum(super().z(p_value), beyond)

    def mc_error(self, alpha: Alpha) -> Array:
        return np.fmax(*self.quantiles.error(self._both_levels(alpha)))


class Basic(Percentile):
    """The percentile interval, reflected about the estimate."""

    def __init__(self, estimate: Array, replicates: Array) -> None:
        for own in column_slabs(replicates):
            reflected = np.subtract(2 * estimate[own], replicates[:, own], out=replicates[:, own])
            reflected[abs(reflected) <= 1e-12 * abs(estimate[own])] = 0
        super().__init__(estimate, replicates)
        self.drawn = self.drawn._replace(mean=2 * estimate - self.drawn.mean)


class BiasCorrected(Percentile):
    """Efron's BCa."""

    def __init__(self, estimate: Array, replicates: Array, shape: JackknifeShape) -> None:
        super().__init__(estimate, replicates)
        self.acceleration = shape.acceleration
        below = np.empty(estimate.size)
        for own in column_slabs(replicates):
            gaps, tie = (
                replicates[:, own] - estimate[own],
                1e-9 * np.nan_to_num(self.std_error[own]),
            )
            below[own] = ((gaps < -tie).sum(axis=0) + (gaps <= tie).sum(axis=0)) / 2
        # With every replicate on one side, the correction would be infinite.
        self.bias = ndtri(np.clip(below, 0.5, self.quantiles.n - 0.5) / self.quantiles.n)

    def _levels(self, alpha: Alpha) -> tuple[Alpha, Alpha]:
        shifted = (self.bias + ndtri(alpha / 2), self.bias - ndtri(alpha / 2))
        low, high = (
            ndtr(self.bias + z / np.maximum(1 - self.acceleration * z, 1e-12)) for z in shifted
        )
        return low, high

    def _tail(self) -> Array:
        tails = []
        for side, share in zip((1, -1), self.quantiles.shares_beyond(0.0), strict=True):
            adjusted = np.clip(side * ndtri(share), -40, 40) - self.bias
            z = adjusted / np.maximum(1 + self.acceleration * adjusted, 1e-12) - self.bias
            tails.append(np.where((share == 0) | (share == 1), share, ndtr(side * z)))
        return np.minimum(*tails)


class Expanded(Percentile):
    """The default: quantiles at a level widened for few units and heavy tails."""

    quantile_rule = "weibull"
    freedom: Array
    inflation: Array

    def __init__(self, estimate: Array, replicates: Array, shape: JackknifeShape) -> None:
        super().__init__(estimate, replicates)
        self.freedom, self.inflation = shape.freedom, shape.inflation
        self.median = self.quantiles.at(0.5)

    def _z(self, alpha: Alpha, at: Array | slice = slice(None)) -> Array:
        return -self.inflation[at] * stdtrit(self.freedom[at], alpha / 2)

    def _levels(self, alpha: Alpha) -> tuple[Alpha, Alpha]:
        tail = _trusted_tail(self._z(alpha))
        return tail, 1 - tail

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        return self.interval_at(alpha, slice(None))

    def interval_at(self, alpha: Alpha, at: Array | slice) -> tuple[Array, Array]:
        """The expanded percentiles of the columns `at`."""
        z, quantiles, median = self._z(alpha, at), self.quantiles.of(at), self.median[at]
        tail, extra = _trusted_tail(z), _stretch(z) - 1
        low, high = quantiles.at(tail), quantiles.at(1 - tail)
        return low + extra * (low - median), high + extra * (high - median)

    def plain_interval(self, alpha: Alpha) -> tuple[Array, Array]:
        return self.quantiles.at(alpha / 2), self.quantiles.at(1 - alpha / 2)

    def p_value(self) -> Array:
        is_above = self.median >= 0
        near_end = self.quantiles.at(np.where(is_above, _TRUSTED_TAIL, 1 - _TRUSTED_TAIL))
        is_beyond = np.where(is_above, near_end > 0, near_end < 0)
        stretched = _TRUSTED_Z * np.abs(self.median / (self.median - near_end))
        z = np.where(is_beyond, stretched, -ndtri(self._tail()))
        return 2 * stdtr(self.freedom, -z / self.inflation)

    def mc_error(self, alpha: Alpha) -> Array:
        return super().mc_error(alpha) * _stretch(self._z(alpha))


def _trusted_tail(z: Array) -> Array:
    return ndtr(-np.minimum(z, _TRUSTED_Z))


def _stretch(z: Array) -> Array:
    return np.maximum(z / _TRUSTED_Z, 1)


class Bounded(Expanded):
    """The default for one model's own score.

    A score that lands near its bound also varies little, so its percentiles stay too close to that
    bound. So each end goes out to that of a t interval on the logit or log scale, where that lies
    further.
    """

    def __init__(
        self, estimate: Array, replicates: Array, shape: JackknifeShape, low: Array, high: Array
    ) -> None:
        super().__init__(estimate, replicates, shape)
        self.to_low, self.to_high = estimate - low, high - estimate

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        low, high = super().interval(alpha)
        reach, centre = self._z(alpha) * self.std_error, self.estimate
        downwards = _arm(reach, self.to_low, self.to_high, self.median - low)
        upwards = _arm(reach, self.to_high, self.to_low, high - self.median)
        return np.fmin(low, centre - downwards), np.fmax(high, centre + upwards)


def _arm(reach: Array, ahead: Array, behind: Array, plain: Array) -> Array:
    """What `reach` becomes on the logit scale, between bounds that lie `ahead` and `behind`."""
    growth = np.expm1(np.minimum(reach / ahead + reach / behind, 50))
    arm = growth / (1 / behind + (1 + growth) / ahead)
    return np.minimum(arm, _LONGEST_ARM * plain)
