"""Logistic or log-linear regression on one predictor, in every resample.

The fit needs only sums of smooth functions of the predictor. So each row's weight is spread over
the Chebyshev nodes of its bin by polynomial interpolation, in one pass, and Newton's method then
visits a few hundred nodes instead of every row.
"""

import numpy as np

from ..._cohort.cohort import Sample
from ..._counts import LANES, Array
from ..._jit import fetch_ahead, kernel
from .sums import CellSums

_NODES = 8
_CHEBYSHEV = np.cos(np.pi * (np.arange(_NODES) + 0.5) / _NODES)
_WIDEST = 0.6  # change in the link across a bin, up to which interpolation errs under 1e-11
_HEADROOM = 1.5  # for resamples that are steeper than the sample


class Recalibration:
    """Fits ``logit E(y) = a + b x``. Gives b `with_slope`, else a at b = 1.

    If `is_log`, it fits ``log E(y)`` instead, by Poisson's equations, which suit any y >= 0.
    """

    def __init__(
        self, sample: Sample, x: Array, y: Array, *, with_slope: bool, is_log: bool
    ) -> None:
        unit, mass, amount = sample.unit, sample.mass, sample.mass * y
        self.with_slope, self.is_log = with_slope, is_log
        self.centre = float(x.mean())
        x = (x - self.centre) * (np.ptp(x) > 1e-12)  # a constant may vary in its last digit
        events = np.flatnonzero(y)
        self.of_events = CellSums(
            np.repeat([0, 1], events.size),
            np.tile(unit[events], 2),
            np.concatenate([amount[events], (amount * x)[events]]),
            2,
        )
        self.values, rank = np.unique(x, return_inverse=True)
        self.by_value = CellSums(rank, unit, mass, self.values.size)

        observed = np.array([[amount[events].sum()], [(amount * x)[events].sum()]])
        weights = np.bincount(rank, mass)[:, None]
        self.start = np.array([self.centre, 1.0])
        if is_log:  # the predictions may be in any unit
            self.start[0] = np.log(amount.sum() / (mass @ np.exp(x)))
        fit = self._fit(self.values, np.zeros(1), weights, observed)[:, 0]
        if np.isfinite(fit).all():
            self.start = fit.copy()

        self.width = _WIDEST / (_HEADROOM * max(abs(self.start[1]), 0.5))
        sorted_x = self.values.repeat(np.diff(self.by_value.starts))
        bins, first = np.unique(np.floor(sorted_x / self.width), return_index=True)
        self.is_binned = 2 * _NODES * bins.size < self.values.size
        if self.is_binned:
            self.starts = np.append(first, x.size)
            self.edges, self.nodes = bins * self.width, (_CHEBYSHEV + 1) / 2 * self.width
            self.position = 2 * (sorted_x / self.width - bins.repeat(np.diff(self.starts))) - 1

    def _fit(self, edges: Array, nodes: Array, weights: Array, observed: Array) -> Array:
        return _newton(edges, nodes, weights, observed, self.start, self.with_slope, self.is_log)

    def of_block(self, counts: Array) -> Array:
        """The coefficient in each lane; NaN where the likelihood has no maximum."""
        observed = self.of_events.of_block(counts)
        fit = np.full((2, LANES), np.nan)
        if self.is_binned:
            rows = (self.by_value.unit, self.by_value.weight, self.position)
            moments = _power_sums(counts, self.starts, *rows)
            weights = np.einsum("np,bpl->bnl", _POWERS_TO_NODES, moments).reshape(-1, LANES)
            fit = self._fit(self.edges, self.nodes, weights, observed)
        redo = ~(np.abs(fit[1]) * self.width <= _WIDEST) & (observed[0] > 0)
        if redo.any():
            weights = np.ascontiguousarray(self.by_value.of_block(counts)[:, redo])
            observed = np.ascontiguousarray(observed[:, redo])
            fit[:, redo] = self._fit(self.values, np.zeros(1), weights, observed)
        return fit[1] if self.with_slope else fit[0] - self.centre


# Row n holds the coefficients of the polynomial that is 1 at node n and 0 at the others.
_POWERS_TO_NODES = np.linalg.inv(np.vander(_CHEBYSHEV, increasing=True)).T


@kernel
def _power_sums(counts: Array, starts: Array, unit: Array, weight: Array, position: Array) -> Array:
    sums = np.zeros((starts.size - 1, _NODES, LANES))
    in_bin = np.empty((_NODES, LANES))
    for b in range(starts.size - 1):
        in_bin.fill(0.0)
        for row in range(starts[b], starts[b + 1]):
            fetch_ahead(counts, unit, row)
            u, w, t = unit[row], weight[row], position[row]
            for lane in range(LANES):
                term = w * counts[u, lane]
                for power in range(_NODES):
                    in_bin[power, lane] += term
                    term *= t
        for power in range(_NODES):
            for lane in range(LANES):
                sums[b, power, lane] = in_bin[power, lane]
    return sums


@kernel
def _newton(
    edges: Array,
    nodes: Array,
    weights: Array,
    observed: Array,
    start: Array,
    with_slope: bool,
    is_log: bool,
) -> Array:
    """The predictor is each of `edges` plus each of `nodes`, so its exponential is a product."""
    fit, of_node = np.full((2, weights.shape[1]), np.nan), np.empty(nodes.size)
    for lane in range(weights.shape[1]):
        a, b = start[0], start[1]
        for _ in range(200):
            g0, g1 = observed[0, lane], observed[1, lane]
            h00 = h01 = h11 = total = reach = 0.0
            for n in range(nodes.size):
                of_node[n] = np.exp(-b * nodes[n])
            for i in range(edges.size):
                if nodes.size == 1 and weights[i, lane] == 0:
                    continue
                of_edge = np.exp(-(a + b * edges[i]))
                for n in range(nodes.size):
                    w, x = weights[i * nodes.size + n, lane], edges[i] + nodes[n]
                    if w == 0:
                        continue
                    inverse = of_edge * of_node[n]
                    p = 1 / inverse if is_log else 1 / (1 + inverse)
                    information = w * p if is_log else w * p * (1 - p)
                    g0 -= w * p
                    g1 -= w * p * x
                    h00 += information
                    h01 += information * x
                    h11 += information * x * x
                    total += w
                    reach = max(reach, abs(x))
            # Where the classes separate, the information runs out as the fit runs off.
            determinant = h00 * h11 - h01 * h01
            scarcer = observed[0, lane]
            if not is_log:
                scarcer = min(scarcer, total - scarcer)
            if not (scarcer > (0.0 if is_log else 1e-12 * total) and h00 > 1e-9 * scarcer):
                break
            if with_slope and not determinant > 1e-10 * h00 * h11:
                break
            step_b = (h00 * g1 - h01 * g0) / determinant if with_slope else 0.0
            step_a = (g0 - h01 * step_b) / h00
            # This damping never lowers either likelihood, and fades near its maximum.
            change = abs(step_a) + abs(step_b) * reach
            damping = np.log1p(change) / change if change > 0.1 else 1.0
            a += damping * step_a
            b += damping * step_b
            if change < 1e-6:
                fit[0, lane], fit[1, lane] = a, b
                break
    return fit
