"""Curves: metrics with a value at each point of an axis."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Self

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._counts import Array, Batch, tally
from .._jit import kernel
from .._predict.model import Model
from .base import Evaluator, Metric
from .calibration import ObservedExpected
from .decisions import Benefits, NetBenefit
from .kernels.sums import CellSums
from .ranking import AveragePrecision, LorenzGini, RocAuc
from .trials import Trials, payoffs
from .wrapper import Stack, Wrapper

_STEPS = 256  # of each axis, between which a curve runs straight
_MOST_THRESHOLDS = 100
_GRID = np.unique(np.concatenate([np.linspace(0, 1, 201), np.arange(1, 20) / 1000]).round(6))


def _cuts(weight: Array, n_parts: int) -> Array:
    """The rows at which all but the last of `n_parts` runs of equal weight end."""
    total = np.cumsum(weight)
    shares = np.arange(1, n_parts) / n_parts * (1 - 1e-12)
    return np.searchsorted(total, shares * total[-1])


def effective_units(sample: Sample, cell: Array, weight: Array, n_cells: int) -> Array:
    """Kish's count of the units in each cell."""
    if sample.distinct_units[1] is not None:
        pairs, position = np.unique(sample.unit * np.int64(n_cells) + cell, return_inverse=True)
        cell, weight = pairs % n_cells, np.bincount(position, weight)
    squares = weight**2 if sample.unit_copies is None else weight**2 / sample.unit_copies
    return np.bincount(cell, weight, n_cells) ** 2 / np.bincount(cell, squares, n_cells)


class Line(ABC):
    """One model's curve on one sample: heights at fixed places `x`, as a function of counts."""

    x: Array
    rows: Array | None = None
    """Where the points are bins of the model's own, how many rows each holds."""
    bin_sizes: Array | None = None
    """Where they are bins without exact limits, how many units with weight each holds."""
    floors: Array | None = None
    """Each point's lower bound, where they differ."""
    trials: Sequence[Trials] = ()
    """What each point counts, where it is to have the exact limits of the same metric."""

    @abstractmethod
    def __call__(self, batch: Batch) -> Array:
        """Shape (n_points, batch.size), NaN where undefined."""

    def units(self, heights: Array) -> Array:
        """The independent units behind each height that is an estimated proportion, else NaN."""
        return np.full(heights.size, np.nan)

    def maker(self) -> "LineMaker":
        """What makes a line with the same points, of the same rows or of more copies of them."""
        return type(self)


LineMaker = Callable[..., Line]
"""Takes a sample, and its rows' scores and observed values."""


@kernel
def _read_off(along: Array, other: Array, shares: Array, is_first: bool) -> Array:
    """Where the running sum of `along` reaches each share of its total, that of `other`.

    Where it stays at that share for a while: at the start if `is_first`, else at the end.
    """
    found = np.full((shares.size, along.shape[1]), np.nan)
    for lane in range(along.shape[1]):
        total = along[:, lane].sum()
        if total <= 0 or other[:, lane].sum() <= 0:
            continue
        step, x, y = 0, 0.0, 0.0
        slack = total * (-1e-12 if is_first else 1e-12)
        for point in range(shares.size):
            goal = shares[point] * total
            while step < along.shape[0] and x + along[step, lane] < goal + slack:
                x, y, step = x + along[step, lane], y + other[step, lane], step + 1
            part = 0.0
            if step < along.shape[0]:
                part = other[step, lane] * min(max((goal - x) / along[step, lane], 0.0), 1.0)
            found[point, lane] = y + part
    return found


class _Cumulative(Line):
    """Running totals of two weights per row, from the highest score down.

    Thresholds are merged into steps that hold at most 1/256 of either total, unless one score
    does. The curve is exact at the ends of each step, and runs straight through it.
    """

    x = _GRID
    across: Evaluator
    upward: Evaluator

    def __init__(self, sample: Sample, score: Array, across: Array, upward: Array) -> None:
        order = np.argsort(score)[::-1]
        ranked = -score[order].astype(np.float64)
        cuts = np.concatenate([_cuts(weight[order], _STEPS) for weight in (across, upward)])
        # A score at which a part ends gets its own step, however much weight it holds.
        ends = [ranked.searchsorted(ranked[cuts]), ranked.searchsorted(ranked[cuts], "right")]
        is_new = np.concatenate([[True], ranked[1:] != ranked[:-1]])
        if is_new.sum() > 4 * _STEPS:
            is_new = (
                np.bincount(np.concatenate([[0], *ends]), minlength=order.size)[: order.size] > 0
            )
        step = np.empty(order.size, np.intp)
        step[order] = np.cumsum(is_new) - 1
        self.step = step
        self.across, self.upward = (
            CellSums(step[weight > 0], sample.unit[weight > 0], weight[weight > 0], is_new.sum())
            for weight in (across, upward)
        )

    def __call__(self, batch: Batch) -> Array:
        upward = self.upward(batch)
        found = _read_off(self.across(batch), upward, self.x, False)
        return found / np.cumsum(upward, axis=0)[-1]


class _Lorenz(_Cumulative):
    """The share of the outcome against the share of weight, from the lowest prediction up."""

    def __init__(self, sample: Sample, score: Array, observed: Array) -> None:
        super().__init__(sample, -score.astype(np.float64), sample.mass, sample.mass * observed)


class Roc(_Cumulative):
    """The true positive rate at fixed false positive rates."""

    def __init__(self, sample: Sample, score: Array, observed: Array) -> None:
        of_cases = sample.mass * observed
        super().__init__(sample, score, sample.mass - of_cases, of_cases)
        self.case_units = effective_units(sample, np.zeros(score.size, np.intp), of_cases, 1)[0]

    def units(self, heights: Array) -> Array:
        return np.where(self.x < 1, self.case_units, np.nan)  # it ends at 1 by definition


class _PrecisionRecall(Roc):
    """The precision at the highest threshold that reaches each recall."""

    x = _GRID[_GRID >= 0.005]

    def __call__(self, batch: Batch) -> Array:
        cases = self.upward(batch)
        false = _read_off(cases, self.across(batch), self.x, True)
        true = self.x[:, None] * cases.sum(axis=0)
        return true / (true + false)

    def units(self, heights: Array) -> Array:
        return self.x * self.case_units / heights


class _Binned(Line):
    """The mean outcome against the mean prediction, in bins that are fixed from the data."""

    def __init__(self, sample: Sample, score: Array, observed: Array, edges: Array) -> None:
        mass, is_binary, self.edges = sample.mass, sample.outcome.is_binary, edges
        cell, n_cells = np.searchsorted(edges, score), edges.size + 1
        weight = np.bincount(cell, mass, n_cells)
        self.is_filled = weight > 0
        self.totals = CellSums(cell, sample.unit, mass, n_cells)
        rows = np.flatnonzero(observed)
        self.outcomes = CellSums(cell[rows], sample.unit[rows], (mass * observed)[rows], n_cells)
        self.x = (np.bincount(cell, mass * score, n_cells) / weight)[self.is_filled]
        self.rows = tally(cell, sample.copies, n_cells)[self.is_filled]
        units = effective_units(sample, cell, mass, n_cells)[self.is_filled]
        self.bin_units = units if is_binary else np.full(units.size, np.nan)
        if not is_binary:
            self.bin_sizes = sample.units_by_code(cell, n_cells, mass > 0)[self.is_filled]

    def __call__(self, batch: Batch) -> Array:
        return (self.outcomes(batch) / self.totals(batch))[self.is_filled]

    def units(self, heights: Array) -> Array:
        return self.bin_units

    def maker(self) -> "LineMaker":
        return partial(_Binned, edges=self.edges)


def binned_line(
    sample: Sample, score: Array, observed: Array, n_bins: int, strategy: str
) -> _Binned:
    if strategy == "uniform":
        low, high = (0, 1) if sample.outcome.is_binary else (score.min(), score.max())
        edges = np.linspace(low, high, n_bins + 1)[1:-1]
    elif (edges := np.unique(score)).size > n_bins:
        order = np.argsort(score)
        edges = np.unique(score[order[_cuts(sample.mass[order], n_bins)]])
    return _Binned(sample, score, observed, edges)


class _Decisions(Line):
    """The net benefit at each threshold."""

    def __init__(self, sample: Sample, score: Array, observed: Array, thresholds: Array) -> None:
        self.x, self.benefits = thresholds, Benefits(sample, score, observed == 1, thresholds)
        odds, event = self.benefits.odds[:, 0], sample.outcome.require_positive("The curve")
        self.floors, self.trials = -odds, [payoffs(sample, event, each) for each in odds]

    def __call__(self, batch: Batch) -> Array:
        return self.benefits(batch)

    def maker(self) -> "LineMaker":
        return partial(_Decisions, thresholds=self.x)


def _decisions(sample: Sample, score: Array, observed: Array, named: Sequence[float]) -> _Decisions:
    """At round thresholds up to nine times the odds of an event, and at those `named`."""
    rate = np.average(observed, weights=sample.mass)
    top = max([9 * rate / (1 + 8 * rate), *named])
    steps = 10 ** np.floor(np.log10(top / _MOST_THRESHOLDS)) * np.array([1, 2, 5, 10])
    step = steps[steps * _MOST_THRESHOLDS >= top * (1 - 1e-9)][0]
    grid = [float(f"{step * k:.6g}") for k in range(1, int(top / step) + 1)]
    grid = [t for t in grid if t < 1 and not np.isclose(t, named, atol=0).any()]
    return _Decisions(sample, score, observed, np.union1d(grid, named))


class CurveMetric(Wrapper):
    """The curve that a `summary` metric condenses into one number, and whose traits it has.

    Its evaluator gives a row for each point of each model's line.
    """

    def __init__(self, summary: Metric, line: LineMaker, top: float = 1.0) -> None:
        super().__init__(summary, bounds=(0.0, top), direction="higher", target=None)
        self.makers = [line]

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Stack[Line]:
        observed = ObservedExpected().observed(sample.outcome)
        pairs = zip(cycle(self.makers), predictions)
        return Stack(make(sample, score, observed) for make, score in pairs)

    def as_observed(self, sample: Sample) -> tuple[Array | slice, Sample, Sample]:
        """The rows that are scored: weighted to show their outcomes, and their predictions."""
        return slice(None), sample, sample

    def like(self, lines: Iterable[Line]) -> Self:
        """The metric whose lines keep the points of these."""
        return self.updated(makers=[line.maker() for line in lines])


class Illustrated(Metric):
    """A metric of its own kind of outcome, whose curves only it can make."""

    @abstractmethod
    def illustration(
        self,
        kind: str,
        n_bins: int,
        strategy: str,
        cohort: Sample,
        sample: Sample,
        predicted: Mapping[Model, Array],
    ) -> tuple[CurveMetric, list[Array]]:
        """The curve, and its scores for the `cohort`, from what `predict` gave.

        Raises ValueError if it cannot be drawn for `sample`.
        """


class _Level(ObservedExpected):
    """Predictions for a calibration curve, which are probabilities wherever y is binary."""

    def predict(self, model: Model, outcome: Outcome) -> Array:
        expected = self.expected(model, outcome, must_be_probability=True)
        if outcome.is_binary:
            model.check_probabilities(expected)
        return expected


def curve_metric(
    kind: str, outcome: Outcome, n_bins: int, strategy: str, thresholds: Sequence[float] = ()
) -> CurveMetric:
    """The metric behind a kind of plot. Only "calibration" has bins, and "decision" thresholds."""
    if outcome.is_binary and kind != "lorenz":
        outcome.require_positive("The curve")
    binned = partial(binned_line, n_bins=n_bins, strategy=strategy)
    metrics = {
        "roc": CurveMetric(RocAuc(), Roc),
        "precision_recall": CurveMetric(AveragePrecision(), _PrecisionRecall),
        "decision": CurveMetric(NetBenefit(0.5, (0.5,)), partial(_decisions, named=thresholds)),
        "lorenz": CurveMetric(LorenzGini(), _Lorenz),
        "calibration": CurveMetric(_Level(), binned, 1.0 if outcome.is_binary else math.inf),
    }
    return metrics[kind].with_traits(name=kind)
