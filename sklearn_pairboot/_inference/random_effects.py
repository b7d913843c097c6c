"""The mean of one quantity over independent studies, in each of which it may truly differ."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtr, ndtr, stdtr, stdtrit

from .._counts import Array

# Variances between studies, as multiples of the least within one and of the most that the data
# suggest. With two studies, the last is exceeded with a chance of 1e-10.
_LEAST, _MOST = 1e-4, 1e20
_STEPS_PER_DECADE = 30


class Pooled(NamedTuple):
    """What `pool` finds.

    Attributes
    ----------
    tau : float
        The standard deviation of the studies' true values.
    i_squared : float
        The share of a typical study's variance that comes of it.
    weights : ndarray of shape (n_studies,)
        They sum to 1.
    widening : float
        The interval's width over that of Hartung and Knapp's.
    """

    estimate: float
    std_error: float
    interval: tuple[float, float]
    prediction: tuple[float, float]
    p_value: float
    tau: float
    i_squared: float
    weights: Array
    widening: float


class _Fits:
    """The weighted mean under each of some variances `between` studies."""

    def __init__(self, values: Array, within: Array, between: Array | float) -> None:
        self.between = np.asarray(between)
        self.weights = 1 / (within + self.between[..., None])
        self.precision = self.weights.sum(axis=-1)
        self.mean = self.weights @ values / self.precision
        self.squares = self.weights * (values - self.mean[..., None]) ** 2
        self.q = self.squares.sum(axis=-1)

    def log_likelihood(self) -> Array:
        """Twice the restricted one."""
        return np.log(self.weights).sum(axis=-1) - np.log(self.precision) - self.q

    def slope(self) -> Array:
        """Of `log_likelihood`."""
        terms = self.weights * (self.squares - 1 + self.weights / self.precision[..., None])
        return terms.sum(axis=-1)


class _Mixture(NamedTuple):
    """Normal distributions, each with its chance."""

    chances: Array
    means: Array
    deviations: Array

    def beyond(self, value: float, side: int) -> float:
        return float(self.chances @ ndtr(side * (self.means - value) / self.deviations))

    def holding(self, centre: float, arm: float, alpha: float) -> tuple[float, float]:
        """The shortest interval that holds its own central one, and `centre` ± `arm`."""

        def excess(length: float, side: int) -> float:
            return self.beyond(centre + side * length, side) - alpha / 2

        def end(side: int) -> float:
            if excess(far := arm, side) <= 0:
                return centre + side * arm
            while excess(far, side) > 0:
                far *= 2
            return centre + side * brentq(excess, far / 2, far, (side,), xtol=1e-12 * arm)

        return end(-1), end(1)


def _restricted_maximum(values: Array, within: Array, grid: _Fits) -> float:
    """The likelihood may have several peaks, so the grid says which to climb."""

    def slope(between: float) -> float:
        return float(_Fits(values, within, between).slope())

    best = int(grid.log_likelihood().argmax())
    low, high = grid.between[[max(best - 1, 0), best + 1]]
    if slope(low) > 0 > slope(high):
        return float(brentq(slope, low, high, xtol=1e-13 * high))
    return float(grid.between[best])


def errors_by_size(std_errors: Array, sizes: Array) -> Array:
    """Errors that differ by size alone, and leave the mean by size as precise as it was.

    A study that has few events or no large claim by chance has a low value and a small error of
    its own, and so would get too much weight.
    """
    return np.sqrt(np.average(std_errors**2 * sizes, weights=sizes) / sizes)


def pool(values: Array, std_errors: Array, alpha: float, weights: Array | None = None) -> Pooled:
    """For two studies or more, with positive `std_errors`.

    Hartung and Knapp's interval takes the weights as known. Where one study is far larger than the
    others and they agree by chance, it gets all the weight, and that interval misses in 20%. So
    the interval also holds that of a mixture over every spread that Cochran's Q allows.

    Given `weights`, which sum to 1, take the place of those that suit these values best.
    """
    unit, origin, freedom = std_errors.min(), values[std_errors.argmin()], values.size - 1
    values, within = (values - origin) / unit, (std_errors / unit) ** 2
    most = _MOST * max(within.max(), np.ptp(values) ** 2)
    n_steps = int(_STEPS_PER_DECADE * np.log10(most / _LEAST))
    grid = _Fits(values, within, np.append(0, np.geomspace(_LEAST, most, n_steps)))
    between = _restricted_maximum(values, within, grid)
    fit = _Fits(values, within, between)

    def mean_and_variance(fits: _Fits) -> tuple[Array, Array]:
        if weights is None:
            return fits.mean, 1 / fits.precision
        return weights @ values, (1 / fits.weights) @ weights**2

    mean, variance = map(float, mean_and_variance(fit))
    variance *= max(float(fit.q) / freedom, 1)

    # Q has a chi-squared distribution at the true spread, and falls as the spread grows.
    chances = -np.diff(chdtr(freedom, grid.q), prepend=1)
    middles = np.append(0, np.sqrt(grid.between[1:] * grid.between[:-1]))
    means, variances = mean_and_variance(_Fits(values, within, middles))
    of_mean = _Mixture(chances, means, np.sqrt(variances))
    of_new = _Mixture(chances, means, np.sqrt(variances + middles))
    t, error, zero = -stdtrit(freedom, alpha / 2), np.sqrt(variance), -origin / unit
    low, high = of_mean.holding(mean, t * error, alpha)
    lowest, highest = of_new.holding(mean, t * np.sqrt(variance + between), alpha)
    side = -1 if mean > zero else 1
    tail = max(stdtr(freedom, side * (mean - zero) / error), of_mean.beyond(zero, side))
    typical = freedom / (grid.precision[0] - np.square(grid.weights[0]).sum() / grid.precision[0])
    return Pooled(
        origin + unit * mean,
        unit * error,
        (origin + unit * low, origin + unit * high),
        (origin + unit * min(lowest, low), origin + unit * max(highest, high)),
        float(np.clip(2 * tail, np.finfo(float).tiny, 1)),
        unit * np.sqrt(between),
        between / (between + typical),
        fit.weights / fit.precision if weights is None else weights,
        (high - low) / (2 * t * error),
    )
