"""Cleveland's lowess without robustness steps, on rows that are added up in narrow cells."""

import numpy as np

from ..._counts import LANES, Array
from ..._jit import kernel

SPAN = 2 / 3
_NO_SPREAD = 1e-12  # a window's variance over its squared radius, below which it has no slope


@kernel
def _inverse_radii(weight: Array, x: Array) -> Array:
    """One over the distance from each cell within which `SPAN` of the weight lies."""
    n_cells = len(weight)
    found, far = np.empty((n_cells, LANES)), np.empty(n_cells + 1)
    for lane in range(LANES):
        needed = SPAN * (1 - 1e-12) * weight[:, lane].sum()
        # Where the shortest window that starts at each cell ends.
        stop, held = 0, 0.0
        for first in range(n_cells):
            while stop < n_cells and (held < needed or stop <= first):
                held += weight[stop, lane]
                stop += 1
            far[first] = x[stop - 1, lane] if held >= needed else np.inf
            held -= weight[first, lane]
        far[n_cells], first = np.inf, 0
        for cell in range(n_cells):
            here = x[cell, lane]
            while first < cell and far[first + 1] - here <= here - x[first, lane]:
                first += 1
            found[cell, lane] = 1 / max(here - x[first, lane], far[first] - here, 1e-150)
    return found


@kernel
def _fit(weight: Array, x: Array, total: Array, inverse_radius: Array) -> Array:
    fitted, sums = np.empty(weight.shape), np.empty((5, LANES))
    for cell in range(len(weight)):
        sums[:] = 0.0
        for other in range(len(weight)):
            for lane in range(LANES):
                d = (x[other, lane] - x[cell, lane]) * inverse_radius[cell, lane]
                d = min(max(d, -1.0), 1.0)
                near = 1 - abs(d) * d * d
                near = near * near * near
                w, t = near * weight[other, lane], near * total[other, lane]
                sums[0, lane] += w
                sums[1, lane] += w * d
                sums[2, lane] += w * d * d
                sums[3, lane] += t
                sums[4, lane] += t * d
        for lane in range(LANES):
            mean, level = sums[1, lane] / sums[0, lane], sums[3, lane] / sums[0, lane]
            variance = sums[2, lane] / sums[0, lane] - mean * mean
            slope = (sums[4, lane] / sums[0, lane] - mean * level) / variance
            fitted[cell, lane] = level - slope * mean if variance > _NO_SPREAD else level
    return fitted


def lowess(weight: Array, x: Array, total: Array) -> Array:
    """The smooth of ``total / weight`` at each cell's `x`, from lines with tricube weights.

    All have the shape (n_cells, LANES), and `x` ascends. Only cells with weight are sure to get a
    value. The sums may come of any weights, such as those that allow for censoring.
    """
    return _fit(weight, x, total, _inverse_radii(weight, x))


def lowess_once(weight: Array, x: Array, total: Array) -> Array:
    """`lowess` of one value per cell."""
    return lowess(*(np.repeat(own[:, None], LANES, axis=1) for own in (weight, x, total)))[:, 0]
