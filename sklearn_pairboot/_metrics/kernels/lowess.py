"""Cleveland's lowess without robustness steps, on rows that are added up in narrow cells."""

import numpy as np

from ..._counts import LANES, Array
from ..._jit import kernel

_SPAN = 2 / 3
_NO_SPREAD = 1e-12  # a window's variance over its squared radius, below which it has no slope


@kernel
def _windows(weight: Array, x: Array, places: Array, least: Array) -> tuple[Array, Array]:
    """By place: 1 / the radius that holds `_SPAN` of the weight, and the cells within reach."""
    n_cells = len(weight)
    inverse, ends = np.empty(places.shape), np.zeros((len(places), 2), np.intp)
    ends[:, 0] = n_cells
    last = np.empty(n_cells, np.intp)
    for lane in range(LANES):
        w, at = weight[:, lane].copy(), x[:, lane].copy()
        needed, held, n_windows, stop = _SPAN * (1 - 1e-12) * w.sum(), 0.0, 0, 0
        # Where the shortest window that starts at each cell ends.
        for first in range(n_cells):
            while stop < n_cells and (held < needed or stop <= first):
                held += w[stop]
                stop += 1
            if held < needed and first:
                break
            last[first], n_windows, held = stop - 1, first + 1, held - w[first]
        first = 0
        for k in range(len(places)):
            here = places[k, lane]
            while first + 1 < n_windows and at[last[first + 1]] - here <= here - at[first]:
                first += 1
            radius = max(here - at[first], at[last[first]] - here, 1e-100)
            inverse[k, lane] = 1 / max(radius, least[k, lane])
            reach = last[first + 1] if first + 1 < n_windows else n_cells - 1
            ends[k, 0], ends[k, 1] = min(ends[k, 0], first), max(ends[k, 1], reach + 1)
            if least[k, lane] > radius:
                ends[k, 0], ends[k, 1] = 0, n_cells
    return inverse, ends


@kernel
def _fit(
    weight: Array, x: Array, total: Array, places: Array, inverse: Array, ends: Array
) -> Array:
    fitted, sums = np.empty(places.shape), np.empty((5, LANES))
    for k in range(len(places)):
        sums[:] = 0.0
        here, scale = places[k].copy(), inverse[k].copy()
        for cell in range(np.uintp(ends[k, 0]), np.uintp(ends[k, 1])):
            for lane in range(LANES):
                d = (x[cell, lane] - here[lane]) * scale[lane]
                near = max(1 - abs(d) * d * d, 0.0)
                near = near * near * near
                w, t = near * weight[cell, lane], near * total[cell, lane]
                sums[0, lane] += w
                sums[1, lane] += w * d
                sums[2, lane] += w * d * d
                sums[3, lane] += t
                sums[4, lane] += t * d
        for lane in range(LANES):
            mean, level = sums[1, lane] / sums[0, lane], sums[3, lane] / sums[0, lane]
            variance = sums[2, lane] / sums[0, lane] - mean * mean
            slope = (sums[4, lane] / sums[0, lane] - mean * level) / variance
            fitted[k, lane] = level - slope * mean if variance > _NO_SPREAD else level
    return fitted


def lowess(weight: Array, x: Array, total: Array, places: Array, least: Array) -> Array:
    """The smooth of ``total / weight`` against `x` at `places`, from lines with tricube weights.

    The first three have the shape (n_cells, LANES), and `places` (n_places, LANES); it and `x`
    ascend. No window's radius is below that place's `least`. The sums may come of any weights,
    such as those that allow for censoring.
    """
    return _fit(weight, x, total, places, *_windows(weight, x, places, least))


def lowess_once(weight: Array, x: Array, total: Array) -> Array:
    """`lowess` of one value per cell, at those cells."""
    given = (weight, x, total, x, np.zeros(x.size))
    return lowess(*(np.repeat(own[:, None], LANES, axis=1) for own in given))[:, 0]
