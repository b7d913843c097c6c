"""Bins of equal exposure, and the outcome's rate in each."""

from collections.abc import Sequence

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._counts import Array, Batch
from .._predict.model import Model
from .base import Evaluator
from .calibration import ObservedExpected
from .kernels.sums import CellSums, Means, amount_sums
from .trials import Trials

_ROWS_PER_CELL = 50  # with fewer, adding up the cells costs more than another pass
_RATIO_PLACES = 6  # of its logarithm; predictions may have been saved as float32


def equal_bins(score: Array, weight: Array, n_bins: int) -> Array:
    """Each row's bin, from the lowest score up. None is empty, and no tie is split.

    A tie goes where the middle of its weight lies, so a large one gets a bin of its own.
    """
    rank = np.unique(score, return_inverse=True)[1]
    at_rank = np.bincount(rank, weight)
    if at_rank.size <= n_bins:
        return rank
    middle = (np.cumsum(at_rank) - at_rank / 2) / at_rank.sum()
    place = (n_bins * middle * (1 - 1e-12)).astype(np.intp)
    return np.append(0, np.cumsum(np.diff(place) > 0))[rank]


@np.errstate(all="ignore")
def disagreement(challenger: Array, baseline: Array) -> Array:
    """The logarithm of their ratio, without its rounding error. Two zeros agree."""
    return np.where(challenger == baseline, 0, np.log(challenger / baseline)).round(_RATIO_PLACES)


class ObservedRate(ObservedExpected):
    """The weighted mean outcome. Its predictions are only to be drawn beside it."""

    traits = ObservedExpected.traits._replace(name="lift", direction="higher", target=None)

    def limits(self, sample: Sample) -> tuple[float, float]:
        return (0.0, 1.0) if self._is_event(sample.outcome) else self.bounds_on(sample)

    def predict(self, model: Model, outcome: Outcome) -> Array:
        if self._is_event(outcome):
            return super().predict(model, outcome).astype(np.float64)
        # A linear model may expect less than nothing.
        return self.expected(model, outcome, must_be_probability=True)

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        return Means(sample, [self.observed(sample.outcome)])

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        found = self.trials_of_total(sample, predictions)
        return [found._replace(extent=found.extent / sample.mass.sum())]


class BinRates:
    """`ObservedRate` in the bins of several binnings, one under the other.

    A binning numbers each row's bin from 1, with 0 for a row that it leaves out. Binnings are
    crossed as far as their cells stay few, so that one pass over the rows serves them all.
    """

    def __init__(self, sample: Sample, binnings: Sequence[Array]) -> None:
        amount = sample.mass * ObservedRate().observed(sample.outcome)
        most_cells = sample.n_rows / _ROWS_PER_CELL
        runs: list[list[Array]] = [[]]
        for binning in binnings:
            if np.prod([own.max() + 1 for own in [*runs[-1], binning]]) > most_cells:
                runs.append([])
            runs[-1].append(binning)
        self.tables = []
        for run in filter(None, runs):
            shape = [own.max() + 1 for own in run]
            cell, n_cells = np.ravel_multi_index(run, shape), int(np.prod(shape))
            weights = CellSums(cell, sample.unit, sample.mass, n_cells)
            self.tables.append((shape, amount_sums(sample, amount, cell, n_cells), weights))

    def __call__(self, batch: Batch) -> Array:
        rates = []
        for shape, *sums in self.tables:
            amounts, weights = (own(batch).reshape(*shape, batch.size) for own in sums)
            for axis in range(len(shape)):
                others = tuple(other for other in range(len(shape)) if other != axis)
                rates.append(amounts.sum(axis=others)[1:] / weights.sum(axis=others)[1:])
        return np.vstack(rates)
