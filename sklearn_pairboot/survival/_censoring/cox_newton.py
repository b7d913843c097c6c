"""One Cox model by Newton's method, which also reaches a maximum that lies at infinity."""

import numpy as np

from ..._counts import Array
from ..._jit import kernel

_MOST_STEPS = 200
_TOLERANCE = 1e-10  # the gain in log likelihood that a step promises, per censored subject
_NO_INFORMATION = 1e-11  # per censored subject, on standardised covariates
_STILL = 1e-6  # change in a log risk; on the way to infinity, each step adds about 1


@kernel
def _likelihood(
    beta: Array,
    design: Array,
    weight: Array,
    ties: Array,
    starts: Array,
    is_efron: bool,
    log_hazard: Array,
) -> tuple[float, Array, Array]:
    """The log partial likelihood, its gradient and the lower half of the information.

    Subjects run from the latest time to the earliest. `ties` is 0 for those not censored.
    """
    size = beta.size
    value, gradient, information = 0.0, np.zeros(size), np.zeros((size, size))
    # Moments of the risk set (0) and of those censored now (1), relative to the largest risk:
    # a covariate that separates the censored drives the coefficients towards infinity.
    zeroth, first, second = np.zeros(2), np.zeros((2, size)), np.zeros((2, size, size))
    largest, mean = -np.inf, np.empty(size)
    for step in range(starts.size - 1):
        censored, n_tied = 0.0, 0
        for i in range(starts[step], starts[step + 1]):
            if weight[i] == 0:
                continue
            predictor = 0.0
            for a in range(size):
                predictor += design[i, a] * beta[a]
            if predictor > largest:
                shrink, largest = np.exp(largest - predictor), predictor
                zeroth *= shrink
                first *= shrink
                second *= shrink
            risk = weight[i] * np.exp(predictor - largest)
            for part in range(2 if ties[i] else 1):
                zeroth[part] += risk
                for a in range(size):
                    first[part, a] += risk * design[i, a]
                    for b in range(a + 1):
                        second[part, a, b] += risk * design[i, a] * design[i, b]
            if ties[i]:
                censored += weight[i]
                n_tied = n_tied + ties[i] if is_efron else 1
                value += weight[i] * predictor
                for a in range(size):
                    gradient[a] += weight[i] * design[i, a]
        log_hazard[step] = -np.inf
        if n_tied == 0:
            continue
        hazard, share = 0.0, censored / n_tied
        for turn in range(n_tied):
            gone = turn / n_tied
            inverse = 1 / (zeroth[0] - gone * zeroth[1])
            hazard += share * inverse
            value += share * (np.log(inverse) - largest)
            for a in range(size):
                mean[a] = (first[0, a] - gone * first[1, a]) * inverse
                gradient[a] -= share * mean[a]
                for b in range(a + 1):
                    square = (second[0, a, b] - gone * second[1, a, b]) * inverse
                    information[a, b] += share * (square - mean[a] * mean[b])
        log_hazard[step] = np.log(hazard) - largest
        zeroth[1] = 0.0
        for a in range(size):
            first[1, a] = 0.0
            for b in range(a + 1):
                second[1, a, b] = 0.0
    return value, gradient, information


@kernel
def _newton_step(information: Array, gradient: Array, floor: float) -> Array:
    """Solve by elimination, in place. A covariate that adds no information does not move."""
    size, step = gradient.size, gradient.copy()
    for a in range(size):
        if information[a, a] > floor:
            for b in range(a + 1, size):
                factor = information[b, a] / information[a, a]
                step[b] -= factor * step[a]
                for c in range(a + 1, b + 1):
                    information[b, c] -= factor * information[c, a]
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            step[a] -= information[b, a] * step[b]
        step[a] = step[a] / information[a, a] if information[a, a] > floor else 0.0
    return step


@kernel
def maximise(
    design: Array, weight: Array, ties: Array, starts: Array, is_efron: bool
) -> tuple[Array, Array]:
    """The coefficients, NaN if they do not settle, and the log cumulative baseline hazard."""
    beta, log_hazard = np.zeros(design.shape[1]), np.empty(starts.size - 1)
    step, censored = np.zeros(beta.size), 0.0
    for i in range(weight.size):
        censored += weight[i] if ties[i] else 0.0
    best, is_settled = -np.inf, False
    for _ in range(_MOST_STEPS):
        value, gradient, information = _likelihood(
            beta, design, weight, ties, starts, is_efron, log_hazard
        )
        if is_settled:
            break
        if value >= best - _TOLERANCE * censored:
            best, step = value, _newton_step(information, gradient, _NO_INFORMATION * censored)
            is_settled = (step * gradient).sum() <= _TOLERANCE * censored
            beta += step
        else:
            step /= 2
            beta -= step
    else:
        beta[:] = np.nan
    cumulative = np.full(starts.size, -np.inf)  # by the number of times that have passed
    for k in range(1, starts.size):
        cumulative[k] = np.logaddexp(cumulative[k - 1], log_hazard[starts.size - 1 - k])
    return beta, cumulative


def inverse_information(
    beta: Array, design: Array, weight: Array, ties: Array, starts: Array, is_efron: bool
) -> Array:
    """Per censored subject, at the maximum `beta`. NaN if that is on its way to infinity."""
    censored, spare = weight[ties > 0].sum(), np.empty(starts.size - 1)
    _, gradient, information = _likelihood(beta, design, weight, ties, starts, is_efron, spare)
    floor = _NO_INFORMATION * censored
    inverse = np.eye(beta.size)
    for row in inverse:
        row[:] = _newton_step(information.copy(), row, floor)
    has_stopped = np.abs(design @ (inverse @ gradient)).max(initial=0.0) < _STILL
    has_run_out = beta[inverse.diagonal() == 0].any()
    return inverse * (censored if has_stopped and not has_run_out else np.nan)
