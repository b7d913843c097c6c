"""The Cox models of a block of resamples at once, a lane each, by quasi-Newton steps.

A resample's information is close to the sample's, so a pass over the subjects need only find the
gradient. Its cost is then linear in the number of covariates.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ..._counts import LANES, Array, empty_blocks
from ..._jit import fetch_ahead, inlined, kernel, zero_lanes

_MOST_PASSES = 25
_TOLERANCE = 1e-9  # bounds what one more step would add to any subject's log risk
_LARGEST_LOG_RISK = 200.0  # so that sums of risks need no rescaling

_LOG_2 = math.log(2)
_ROUNDER = 1.5 * 2**52 + 1023  # leaves a whole number in the last bits, with an exponent's bias
_SERIES: tuple[Any, ...] = tuple(
    Chebyshev.interpolate(lambda r: np.expm1(r * _LOG_2) / r, 9, (-0.5, 0.5))
    .convert(kind=Polynomial)
    .coef
)


class Subjects(NamedTuple):
    """From the latest time to the earliest. Each step from `starts` ends at a time of censoring."""

    unit: Array
    mass: Array
    is_censored: Array
    design: Array
    starts: Array
    is_efron: bool
    reach: Array
    """Each covariate's largest distance from 0."""


@inlined
def _exp2(x: float) -> float:
    """For x within 1,022 of 0. A call to the library's own would keep a loop from using vectors."""
    rounded = np.float64(x + _ROUNDER)
    r, c = x - (rounded - _ROUNDER), _SERIES
    square = r * r
    even = (((c[9] * square + c[7]) * square + c[5]) * square + c[3]) * square + c[1]
    odd = (((c[8] * square + c[6]) * square + c[4]) * square + c[2]) * square + c[0]
    series = 1 + r * (odd + r * even)
    return series * np.int64(rounded.view(np.int64) << 52).view(np.float64)


@inlined
def _log_risks(found: Array, design: Array, i: int, beta: Array) -> None:
    """To base 2."""
    x = design[i, 0] * (1 / _LOG_2)
    for lane in range(LANES):
        found[lane] = x * beta[0, lane]
    for a in range(1, design.shape[1]):
        x = design[i, a] * (1 / _LOG_2)
        for lane in range(LANES):
            found[lane] += x * beta[a, lane]


@kernel
def _gradient(
    counts: Array, is_jackknife: bool, subjects: Subjects, beta: Array, hazards: Array
) -> Array:
    """Of the log partial likelihood. Leaves each step's baseline hazard in `hazards`."""
    unit, mass, is_censored, design, starts, is_efron, _ = subjects
    size, most_copies = design.shape[1], 1.0 if is_jackknife else np.inf
    gradient, risk = np.zeros((size, LANES)), zero_lanes(np.float64)
    # Moments of the risk set, and of those censored now.
    zeroth, first = zero_lanes(np.float64), np.zeros((size, LANES))
    zeroth_now, first_now = zero_lanes(np.float64), np.zeros((size, LANES))
    censored, n_tied = zero_lanes(np.float64), zero_lanes(np.float64)
    weight, hazard, gone = zero_lanes(np.float64), zero_lanes(np.float64), zero_lanes(np.float64)
    for step in range(starts.size - 1):
        for i in range(np.uintp(starts[step]), np.uintp(starts[step + 1])):
            fetch_ahead(counts, unit, np.intp(i))
            u, m = unit[i], mass[i]
            _log_risks(risk, design, i, beta)
            for lane in range(LANES):
                risk[lane] = _exp2(risk[lane])
            for lane in range(LANES):
                weight[lane] = m * counts[u, lane]
                risk[lane] *= weight[lane]
                zeroth[lane] += risk[lane]
            for a in range(size):
                x = design[i, a]
                for lane in range(LANES):
                    first[a, lane] += x * risk[lane]
            if is_censored[i]:
                for lane in range(LANES):
                    zeroth_now[lane] += risk[lane]
                    censored[lane] += weight[lane]
                    n_tied[lane] += min(counts[u, lane], most_copies)
                for a in range(size):
                    x = design[i, a]
                    for lane in range(LANES):
                        first_now[a, lane] += x * risk[lane]
                        gradient[a, lane] += x * weight[lane]
        turn, is_left = 0.0, True
        while is_left:  # Efron's rule takes the tied out of the risk set a share at a time
            n_left = 0
            for lane in range(LANES):
                n = n_tied[lane] if is_efron else min(n_tied[lane], 1.0)
                share = censored[lane] / (n * zeroth[lane] - turn * zeroth_now[lane])
                share = share if turn < n else 0.0
                hazard[lane] += share
                gone[lane] += turn * share
                n_left += turn + 1 < n
            turn, is_left = turn + 1, n_left > 0
        for lane in range(LANES):
            gone[lane] /= max(n_tied[lane], 1.0)
        for a in range(size):
            for lane in range(LANES):
                gradient[a, lane] -= hazard[lane] * first[a, lane] - gone[lane] * first_now[a, lane]
                first_now[a, lane] = 0.0
        for lane in range(LANES):
            hazards[starts.size - 1 - step, lane] = hazard[lane]
        for lane in range(LANES):
            zeroth_now[lane] = censored[lane] = n_tied[lane] = hazard[lane] = gone[lane] = 0.0
    return gradient


@kernel
def _accumulate(hazards: Array) -> None:
    total = zero_lanes(np.float64)
    for k in range(hazards.shape[0]):
        for lane in range(LANES):
            total[lane] += hazards[k, lane]
            hazards[k, lane] = total[lane]


def score_residuals(subjects: Subjects, beta: Array) -> Array:
    """What a copy of each subject adds to the gradient, by Breslow's rule and to first order."""
    n_used, starts = subjects.starts[-1], subjects.starts
    mass, is_censored, design = (column[:n_used] for column in subjects[1:4])
    risk, step = mass * np.exp(design @ beta), np.arange(starts.size - 1).repeat(np.diff(starts))
    at_risk = risk.cumsum()[starts[1:] - 1, None]
    mean = (risk[:, None] * design).cumsum(axis=0)[starts[1:] - 1] / at_risk
    hazard = np.bincount(step, mass * is_censored)[:, None] / at_risk
    passed, centre = (each[::-1].cumsum(axis=0)[::-1][step] for each in (hazard, hazard * mean))
    own = (mass * is_censored)[:, None] * (design - mean[step])
    return own - risk[:, None] * (design * passed - centre)


def maximise_nearby(
    counts: Array, is_jackknife: bool, subjects: Subjects, guesses: Array, covariances: Array
) -> tuple[Array, Array, Array]:
    """Which lanes settle, their coefficients, and their cumulative hazards by times passed.

    For each lane in use, there are `guesses` at its coefficients and at their `covariances`, the
    inverse of the information. No lane's numbers depend on another's.
    """
    n_lanes, reach = len(guesses), subjects.reach
    beta, hazards = (empty_blocks(1, n, np.float64)[0] for n in (reach.size, subjects.starts.size))
    beta[:] = hazards[:] = 0.0
    is_moving, is_settled = np.ones(n_lanes, bool), np.zeros(n_lanes, bool)
    used, step, before = beta.T[:n_lanes], guesses, None
    for _ in range(_MOST_PASSES):
        is_moving &= (np.abs(used + step) * reach).sum(axis=1) < _LARGEST_LOG_RISK
        if not is_moving.any():
            break
        used[is_moving] += step[is_moving]
        gradient = _gradient(counts, is_jackknife, subjects, beta, hazards).T[:n_lanes].copy()
        if before is not None:
            covariances = _updated(covariances, step, before - gradient)
        step, before = (covariances * gradient[:, None]).sum(axis=2), gradient
        is_settled |= is_moving & ((np.abs(step) * reach).sum(axis=1) <= _TOLERANCE)
        is_moving &= ~is_settled
    _accumulate(hazards)
    return is_settled, beta, hazards


def _updated(covariances: Array, step: Array, fall: Array) -> Array:
    """By the BFGS formula, from the `fall` in the gradient over a `step`."""
    expected, curvature = (covariances * fall[:, None]).sum(axis=2), (step * fall).sum(axis=1)
    stretch = (1 + (expected * fall).sum(axis=1) / curvature) / 2
    half = ((stretch[:, None] * step - expected) / curvature[:, None])[:, :, None] * step[:, None]
    return covariances + half + half.mT


@kernel
def fill_inverse(
    inverse: Array,
    counts: Array,
    subjects: Subjects,
    is_read: Array,
    passed: Array,
    beta: Array,
    cumulative: Array,
) -> None:
    """One over the chance of being uncensored, after each subject's number of times `passed`."""
    unit, design, hazard = subjects.unit, subjects.design, zero_lanes(np.float64)
    for i in range(passed.size):
        fetch_ahead(counts, unit, i)
        if is_read[i]:
            u, k = unit[i], passed[i]
            _log_risks(hazard, design, i, beta)
            for lane in range(LANES):
                hazard[lane] = _exp2(hazard[lane])
            for lane in range(LANES):
                hazard[lane] = min(hazard[lane] * cumulative[k, lane] * (1 / _LOG_2), 1024.0)
            for lane in range(LANES):
                hazard[lane] = _exp2(hazard[lane])
            for lane in range(LANES):
                # The weight of a subject who was not drawn may overflow.
                inverse[i, lane] = hazard[lane] if counts[u, lane] else 0.0
        else:
            for lane in range(LANES):
                inverse[i, lane] = 0.0
