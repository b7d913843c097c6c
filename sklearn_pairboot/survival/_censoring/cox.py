"""A Cox model of censoring for every resample in a block."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..._counts import Array, empty_blocks
from ..._metrics.kernels.sums import CellSums
from .cox_lanes import Subjects, fill_inverse, maximise_nearby, score_residuals
from .cox_newton import inverse_information, maximise
from .follow_up import FollowUp
from .weighting import Fit


class CoxWeights:
    """A slot for each subject, from the latest time to the earliest.

    Resamples are fitted side by side, from the sample's own fit. One that does not settle near it,
    as when a covariate separates the censored, is fitted alone.
    """

    def __init__(
        self, followed: FollowUp, design: Array, horizons: Sequence[float], *, is_efron: bool
    ) -> None:
        self.order = np.argsort(-followed.time, kind="stable")
        time, is_censored = followed.time[self.order], followed.is_censored[self.order]
        unit, mass = followed.unit[self.order], followed.mass[self.order]
        design, times = _standardised(design[self.order]), np.unique(time[is_censored])
        starts = np.concatenate([[0], np.searchsorted(-time, -times[::-1], side="right")])
        reach = np.abs(design).max(axis=0, initial=0.0)
        self.subjects = Subjects(unit, mass, is_censored, design, starts, is_efron, reach)
        self.totals = CellSums(is_censored, unit, mass, 2)
        self.before_own = np.searchsorted(times, time)
        self.by_horizon = np.searchsorted(times, horizons, side="right")
        self.n_past = np.searchsorted(-time, -np.array(horizons))
        self.is_known = [~is_censored | (time >= horizon) for horizon in horizons]
        whole = self._alone(np.ones(unit.size, np.uint8), is_jackknife=False)
        self.beta = maximise(*whole)[0]
        self.covariance = inverse_information(self.beta, *whole)
        with np.errstate(all="ignore"):
            shifts = self.covariance @ score_residuals(self.subjects, self.beta).T
        size, n_used = shifts.shape
        cell = np.arange(size).repeat(n_used)
        self.shifts = CellSums(cell, np.tile(unit[:n_used], size), shifts.ravel(), size)

    def slots(self, position: int) -> Array:
        slots = np.empty(self.order.size, np.uint32)
        slots[self.order] = np.arange(self.order.size)
        return slots

    def _alone(self, copies: Array, is_jackknife: bool) -> tuple[Array, Array, Array, Array, bool]:
        """One resample, as `maximise` takes it."""
        _, mass, is_censored, design, starts, is_efron, _ = self.subjects
        ties = np.where(is_censored, copies > 0 if is_jackknife else copies, 0)
        return design, mass * copies, ties.astype(np.int64), starts, is_efron

    def fit(self, counts: Array, n_lanes: int, is_jackknife: bool) -> Iterator[Fit]:
        unit, design = self.subjects.unit, self.subjects.design
        others, censored = self.totals.of_block(counts)
        with np.errstate(all="ignore"):
            guesses = (self.beta[:, None] + self.shifts.of_block(counts) / censored).T[:n_lanes]
            covariances = self.covariance / censored[:n_lanes, None, None]
            is_settled, *nearby = maximise_nearby(
                counts, is_jackknife, self.subjects, guesses, covariances
            )
        alone = []
        for lane in np.flatnonzero(~is_settled):
            copies = counts[unit, lane]
            beta, log_hazard = maximise(*self._alone(copies, is_jackknife))
            # The weight of a subject who was not drawn may overflow.
            alone.append((lane, np.where(copies, design @ beta, -np.inf), log_hazard))
        inverse, n_changed = empty_blocks(1, unit.size, np.float64)[0], unit.size
        for k, by_horizon in enumerate(self.by_horizon):
            passed = np.minimum(self.before_own[:n_changed], by_horizon)
            fill_inverse(inverse, counts, self.subjects, self.is_known[k], passed, *nearby)
            for lane, log_risk, log_hazard in alone:
                with np.errstate(over="ignore"):
                    hazard = np.exp(log_hazard[passed] + log_risk[:n_changed])
                    inverse[:n_changed, lane] = np.exp(hazard)
            n_changed = self.n_past[k]  # the others' weights are final
            yield Fit(inverse, others + censored)


def _standardised(design: Array) -> Array:
    if not design.size:
        return np.zeros((len(design), 1))
    return np.ascontiguousarray(np.column_stack([in_typical_steps(own) for own in design.T]))


def in_typical_steps(column: Array) -> Array:
    """Distances from the median, over their own median where they are not 0.

    Over a standard deviation, one extreme value would make the others look constant.
    """
    centred = column - np.median(column)
    return centred / np.median(np.abs(centred[centred != 0])) if centred.any() else centred
