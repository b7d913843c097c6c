"""The reverse Kaplan-Meier curve of every resample in a block."""

from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from ..._counts import LANES, Array
from ..._jit import kernel
from ..._metrics.kernels.sums import add_entries
from .follow_up import FollowUp
from .weighting import Fit


@kernel
def _invert(
    counts: Array, unit: Array, mass: Array, starts: Array, first_cells: Array
) -> tuple[Array, Array]:
    inverse, total = np.empty((first_cells[-1], LANES)), np.zeros(LANES)
    at_risk, later = np.empty(LANES), np.empty(LANES)
    for stratum in range(first_cells.size - 1):
        first, stop = first_cells[stratum], first_cells[stratum + 1]
        # Adding from the end, not subtracting from the total, keeps an empty risk set at exactly 0.
        for lane in range(LANES):
            at_risk[lane] = 0.0
        add_entries(at_risk, counts, unit, mass, starts[2 * stop - 2], starts[2 * stop])
        for cell in range(stop - 2, first - 1, -1):
            for lane in range(LANES):
                later[lane] = at_risk[lane]
            add_entries(at_risk, counts, unit, mass, starts[2 * cell + 1], starts[2 * cell + 2])
            for lane in range(LANES):
                ratio = at_risk[lane] / later[lane]
                if_nobody_later = 0.0 if at_risk[lane] > 0 else 1.0
                inverse[cell + 1, lane] = ratio if later[lane] > 0 else if_nobody_later
            add_entries(at_risk, counts, unit, mass, starts[2 * cell], starts[2 * cell + 1])
        for lane in range(LANES):
            total[lane] += at_risk[lane]
            later[lane] = inverse[first, lane] = 1.0
        for cell in range(first + 1, stop):
            for lane in range(LANES):
                later[lane] *= inverse[cell, lane]
                inverse[cell, lane] = later[lane]
    return inverse, total


class KaplanMeierWeights:
    """Subjects in order of time, cut into cells: a run of events, then a run of censorings.

    Within a run the curve's factors telescope, so it is needed only where a cell starts. Each
    stratum and horizon starts a cell. Where the curve has fallen to 0, its inverse is stored as 0.
    """

    def __init__(self, followed: FollowUp, stratum: Array, horizons: Sequence[float]) -> None:
        n_strata, n_periods = int(stratum.max(initial=0)) + 1, len(horizons) + 1
        self.stratum, self.period = stratum, np.searchsorted(horizons, followed.until)
        # What happens after the last horizon is of no account.
        is_late = self.period == len(horizons)
        is_censored = followed.is_censored & ~is_late
        # The bits of non-negative floats sort as they do, and leave room to put events first.
        key = np.where(is_late, np.inf, followed.time).view(np.uint64) << 1 | is_censored
        self.order = np.argsort(key) if n_strata == 1 else np.lexsort((key, stratum))
        group, is_censored = (
            (stratum * n_periods + self.period)[self.order],
            is_censored[self.order],
        )
        is_break = np.zeros(group.size, bool)
        is_break[1:] = is_censored[:-1] & ~is_censored[1:] & (group[1:] == group[:-1])
        cell = group + np.cumsum(is_break)
        n_cells = 1 + np.bincount(group[is_break], minlength=n_strata * n_periods)
        first = np.concatenate([[0], np.cumsum(n_cells)])
        sizes = np.bincount(2 * cell + is_censored, minlength=2 * first[-1])
        self.starts = np.concatenate([[0], np.cumsum(sizes)])
        self.first_cells = first[::n_periods].copy()
        self.past_horizon = first[:-1].reshape(n_strata, n_periods).T[1:]
        self.unit, self.mass = followed.unit[self.order], followed.mass[self.order]
        self.cell = np.empty_like(cell)
        self.cell[self.order] = cell

    def slots(self, position: int) -> Array:
        return np.minimum(self.cell, self.past_horizon[position][self.stratum]).astype(np.uint32)

    def fit(self, counts: Array, n_lanes: int, is_jackknife: bool) -> Iterator[Fit]:
        fit = Fit(*_invert(counts, self.unit, self.mass, self.starts, self.first_cells))
        return repeat(fit, len(self.past_horizon))
