"""Interval methods. Each p-value is the level at which that method's interval reaches zero."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from .._counts import Array
from .jackknife import JackknifeShape
from .quantiles import Quantiles

Alpha = Array | float

_TRUSTED_TAIL = 0.01  # quantiles further out rest on too few replicates
_TRUSTED_Z = -ndtri(_TRUSTED_TAIL)
_LONGEST_ARM = 1.5


def standard_deviation(replicates: Array) -> Array:
    """Of each column, with divisor n - 1, leaving NaN out."""
    deviations = centred(replicates)
    largest = np.abs(deviations).max(axis=0)
    n = np.count_nonzero(~np.isnan(replicates), axis=0)
    squares = np.square(deviations / np.where(largest > 0, largest, 1)).sum(axis=0)
    return np.where(n > 1, largest * np.sqrt(squares / (n - 1)), np.nan)


def centred(replicates: Array) -> Array:
    """Deviations from each column's mean; zero where undefined."""
    is_defined = ~np.isnan(replicates)
    mean = np.where(is_defined, replicates, 0).sum(axis=0) / is_defined.sum(axis=0)
    return np.where(is_defined, replicates - mean, 0)


class Rule(ABC):
    """Intervals for some columns."""

    freedom: Alpha = np.inf
    inflation: Alpha = 1.0
    """With `freedom`, what makes of the standard error a t interval about as wide as this one."""
    replaces: Array | bool = False
    """As a part of the default: where it takes the place of the base's interval."""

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
    """The estimate plus or minus z times the replicates' standard deviation."""
    deviation = standard_deviation(replicates)
    n = np.count_nonzero(~np.isnan(replicates), axis=0)
    kurtosis = ((centred(replicates) / deviation) ** 4).sum(axis=0) / n
    return StudentT(estimate, deviation, np.inf, np.sqrt(np.maximum(kurtosis - 1, 0) / (4 * n)))


class Percentile(Rule):
    """Linear quantiles of the replicates."""

    quantile_rule = "linear"

    def __init__(self, estimate: Array, replicates: Array) -> None:
        super().__init__(estimate, standard_deviation(replicates))
        self.quantiles = Quantiles(replicates, self.quantile_rule)
        self.smallest_p = 1 / (len(replicates) + 1)

    def _levels(self, alpha: Alpha) -> tuple[Alpha, Alpha]:
        return alpha / 2, 1 - alpha / 2

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        low, high = self._levels(alpha)
        return self.quantiles.at(low), self.quantiles.at(high)

    def _tail(self) -> Array:
        return np.minimum(*self.quantiles.shares_beyond(0.0))

    def p_value(self) -> Array:
        return np.maximum(2 * self._tail(), self.smallest_p)

    def z(self, p_value: Array) -> Array:
        # At its floor, a p-value says only that zero lies beyond every replicate.
        beyond = np.where(p_value == self.smallest_p, np.abs(self.estimate) / self.std_error, 0)
        return np.maximum(super().z(p_value), beyond)

    def mc_error(self, alpha: Alpha) -> Array:
        return np.fmax(*map(self.quantiles.error, self._levels(alpha)))


class Basic(Percentile):
    """The percentile interval, reflected about the estimate."""

    def __init__(self, estimate: Array, replicates: Array) -> None:
        reflected = 2 * estimate - replicates
        super().__init__(estimate, np.where(abs(reflected) <= 1e-12 * abs(estimate), 0, reflected))


class BiasCorrected(Percentile):
    """Efron's BCa."""

    def __init__(self, estimate: Array, replicates: Array, shape: JackknifeShape) -> None:
        super().__init__(estimate, replicates)
        self.acceleration = shape.acceleration
        is_tied = np.abs(replicates - estimate) <= 1e-9 * self.std_error
        below = np.where(is_tied, 0.5, replicates < estimate).sum(axis=0)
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

    def __init__(self, estimate: Array, replicates: Array, shape: JackknifeShape) -> None:
        super().__init__(estimate, replicates)
        self.freedom, self.inflation = shape.freedom, shape.inflation
        self.median = self.quantiles.at(0.5)

    def _z(self, alpha: Alpha) -> Array:
        return -self.inflation * stdtrit(self.freedom, alpha / 2)

    def _levels(self, alpha: Alpha) -> tuple[Alpha, Alpha]:
        tail = ndtr(-np.minimum(self._z(alpha), _TRUSTED_Z))
        return tail, 1 - tail

    def _stretch(self, alpha: Alpha) -> Array:
        return np.maximum(self._z(alpha) / _TRUSTED_Z, 1)

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        extra = self._stretch(alpha) - 1
        low, high = super().interval(alpha)
        return low + extra * (low - self.median), high + extra * (high - self.median)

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
        return super().mc_error(alpha) * self._stretch(alpha)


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
