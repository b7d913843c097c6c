"""What periods share: shocks of their own, and drift that outlasts them.

After Müller and Watson, the slowest cosine coefficients of a series tell what its mean may do.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.fft import dct
from scipy.special import chdtrc, softmax, stdtr, stdtrit

from .._counts import Array
from .allowances import Allowance, Part, Widened, root
from .layout import Columns, changes
from .rules import Alpha, Rule, standard_deviation

MOST_RUNS = 127
"""A longer series is added up into so many runs of periods, which keeps its slow coefficients."""
BANDS = (3, 12, MOST_RUNS)
"""Where the slowest, the slow and the other coefficients end."""

# Chosen on the tuning scenarios of benchmarks/coverage_frozen.py.
_MOST_COEFFICIENTS = 48
_SLOWEST_DECAY = 2.2  # e-foldings of the autocorrelation over the whole series
_DECAY_PRIOR = -0.15
_NOISE_SHARES = (0, 0.02, 0.05, 0.1, 0.2)
_WHITE_PRIOR = 0.5
_SURELY_WHITE = 0.65
_LEVELS = (0.05, 0.05, 0.15)  # of the tests up to the end of each band


@dataclass
class Time(Allowance):
    """Takes the mixture's interval where the periods differ by more than their units explain.

    Attributes
    ----------
    centre : ndarray of shape (n_segments, n_metrics, n_models)
    terms : ndarray of shape (n_runs.max(), n_segments, n_metrics, n_models)
        What each run of periods adds to `centre`, in time order. Were they independent, its
        variance would be `n_runs` times theirs.
    n_runs : ndarray of shape (n_segments,)
        At most `MOST_RUNS`.
    has_units : bool
        Whether the base interval is that of independent units. If it already rests on the
        variation between periods, it stands wherever they look like white noise.
    chance : ndarray of shape (len(BANDS) * n_draws, n_segments, n_metrics, n_models) or None
        Draws of a coefficient in each band, had the units been independent. With None, such a
        coefficient has the base's standard error.
    is_evident : ndarray of shape (n_columns,) or None
        For one set of columns: where other evidence has settled that the periods differ.
    """

    centre: Array
    terms: Array
    n_runs: Array
    has_units: bool = True
    chance: Array | None = None
    is_evident: Array | None = None
    part = Part.TIME

    @property
    def measures_variance(self) -> bool:
        return self.has_units

    def rule(self, columns: Columns, so_far: Widened) -> Rule | None:
        n_runs, terms = self.n_runs[columns.segment], changes(columns, self.centre, self.terms)
        floors = np.tile(so_far.base.std_error, (len(BANDS), 1))
        if self.chance is not None and len(self.chance) > 1:
            bands = np.split(changes(columns, self.centre, self.chance), len(BANDS))
            floors = np.array([standard_deviation(band) for band in bands])
        pieces = []
        for n in np.unique(n_runs[n_runs > 1]):
            own = np.flatnonzero((n_runs == n) & (so_far.std_error > 0))
            size = so_far.std_error[own]  # as the unit, so that no square overflows
            series = np.nan_to_num(terms[:n, own]) / size
            squares = n * dct(series, axis=0, norm="ortho")[1:] ** 2
            weight, variance = _posterior(squares)
            is_shared = weight[-1] < _SURELY_WHITE
            if self.has_units:
                is_shared = _exceeds(squares, (floors[:, own] / size) ** 2)
                # A unit that recurs in every period moves the mean, and no coefficient.
                variance += np.fmax(1 - (floors[0, own] / size) ** 2, 0)
            if self.is_evident is not None:
                is_shared |= self.is_evident[own]
            if (kept := is_shared & (np.ptp(series, axis=0) > 1e-6)).any():
                freedom = np.full(own.size, min(n - 1, _MOST_COEFFICIENTS))
                pieces.append([a[..., kept] for a in (own, weight, size * variance**0.5, freedom)])
        if not pieces:
            return None
        return _Mixture(so_far.estimate, *(np.hstack(each) for each in zip(*pieces, strict=True)))


def _exceeds(squares: Array, floors: Array) -> Array:
    """Where the coefficients up to the end of some band are larger than chance makes them."""
    band = np.searchsorted(BANDS, np.arange(len(squares)), side="right")
    ends = np.minimum(BANDS, len(squares))
    totals = np.cumsum(squares / floors[band], axis=0)[ends - 1]
    return (chdtrc(ends[:, None], totals) < np.array(_LEVELS)[:, None]).any(axis=0)


@lru_cache(maxsize=MOST_RUNS)
def _models(n_runs: int) -> tuple[Array, Array]:
    """Each model's log prior, and its variances of the mean and of the slow coefficients.

    They are first-order autoregressions under some noise, and last of all white noise.
    """
    time, order = np.arange(n_runs), np.arange(min(n_runs - 1, _MOST_COEFFICIENTS) + 1)
    waves = np.cos(np.pi * np.outer(order, time + 0.5) / n_runs)
    waves[1:] *= np.sqrt(2)
    decays, lags = np.geomspace(_SLOWEST_DECAY, 3 * n_runs, 20), np.abs(time[:, None] - time)
    pure = np.array([(waves @ np.exp(-c * lags / n_runs) * waves).sum(axis=1) for c in decays])
    noisy = [pure / pure[:, 1:2] + share for share in _NOISE_SHARES]
    prior = np.tile(decays**_DECAY_PRIOR, len(_NOISE_SHARES))
    prior = np.append((1 - _WHITE_PRIOR) * prior / prior.sum(), _WHITE_PRIOR)
    return np.log(prior), np.vstack([*noisy, np.ones(order.size)])


def _posterior(squares: Array) -> tuple[Array, Array]:
    """By model and column: its weight, whatever the scale, and the variance it gives the mean."""
    log_prior, variances = _models(len(squares) + 1)
    slow = variances[:, 1:]
    scale = (1 / slow) @ squares[: slow.shape[1]] / slow.shape[1]
    fit = -(np.log(slow).sum(axis=1)[:, None] + slow.shape[1] * np.log(scale)) / 2
    return softmax(log_prior[:, None] + fit, axis=0), scale * variances[:, :1]


class _Mixture(Rule):
    """Of t distributions about the estimate, one per model, for the columns `at`."""

    def __init__(
        self, estimate: Array, at: Array, weight: Array, scale: Array, freedom: Array
    ) -> None:
        self.at, self.weight, self.scale, self.degrees = at, weight, scale, freedom
        self.n_columns = estimate.size
        typical = np.exp((weight * np.log(scale)).sum(axis=0))
        super().__init__(self._placed(estimate[at]), self._placed(typical))

    def _placed(self, values: Array) -> Array:
        placed = np.full(self.n_columns, np.nan)
        placed[self.at] = values
        return placed

    def _beyond(self, distance: Array, at: Array | slice = slice(None)) -> Array:
        tails = stdtr(self.degrees[at], -distance / self.scale[:, at])
        return 2 * (self.weight[:, at] * tails).sum(axis=0)

    def interval(self, alpha: Alpha) -> tuple[Array, Array]:
        level = np.broadcast_to(alpha, self.n_columns)[self.at]
        each = np.log(-stdtrit(self.degrees, level / 2) * self.scale)
        found = root(
            lambda x, at: np.log(level[at] / self._beyond(np.exp(x), at)), each.min(0), each.max(0)
        )
        half_width = self._placed(np.exp(found))
        return self.estimate - half_width, self.estimate + half_width

    def p_value(self) -> Array:
        return self._placed(self._beyond(np.abs(self.estimate[self.at])))

    def mc_error(self, alpha: Alpha) -> Array:
        return np.zeros(self.n_columns)
