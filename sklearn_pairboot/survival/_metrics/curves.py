"""ROC and calibration curves at a horizon."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from ..._cohort.cohort import Sample
from ..._counts import Array, Batch
from ..._metrics.curves import CurveMetric, Line, LineMaker, Roc, binned_line, effective_units
from ..._metrics.wrapper import Stack

if TYPE_CHECKING:
    from .base import CensoredMetric


class RocAt(Roc):
    """Its steps are fixed from the sample; their weights are each resample's own."""

    def __init__(self, metric: "CensoredMetric", sample: Sample, score: Array) -> None:
        super().__init__(metric.completed(sample), score, metric.status(sample).is_case)
        cells = metric.cells(sample, self.step, int(self.step.max()) + 1)
        self.upward, self.across = (lambda batch: cells(batch)[0]), (lambda batch: cells(batch)[1])


class BinsAt(Line):
    """The observed risk against the mean predicted, in bins that are fixed from the data."""

    def __init__(self, metric: "CensoredMetric", sample: Sample, risk: Array, edges: Array) -> None:
        self.edges = edges
        cell, n_cells = np.searchsorted(edges, risk), edges.size + 1
        mass = metric.population(sample).mass
        weight = np.bincount(cell, mass, n_cells)
        self.is_filled = weight > 0
        self.x = (np.bincount(cell, mass * risk, n_cells) / weight)[self.is_filled]
        self.rows = np.bincount(cell, minlength=n_cells)[self.is_filled]
        self.shares, lost = metric.shares(sample, cell, n_cells, are_nested=False)
        self.is_cut_short = lost[:, None] > 0
        known = metric.completed(sample)
        self.bin_units = effective_units(known, cell, known.mass, n_cells)[self.is_filled]

    def __call__(self, batch: Batch) -> Array:
        cases, controls = self.shares(batch)
        return np.where(self.is_cut_short, np.nan, cases / (cases + controls))[self.is_filled]

    def units(self, heights: Array) -> Array:
        return np.where(np.isnan(heights), np.nan, self.bin_units)

    def maker(self) -> LineMaker:
        return partial(BinsAt, edges=self.edges)


def bins_at(
    metric: "CensoredMetric", sample: Sample, risk: Array, n_bins: int, strategy: str
) -> BinsAt:
    """In bins of equal weight or of equal width."""
    edges = binned_line(
        metric.population(sample), risk, np.zeros(risk.size), n_bins, strategy
    ).edges
    return BinsAt(metric, sample, risk, edges)


class CurveAt(CurveMetric):
    """Its lines are made of the summary metric, a sample, and the followed subjects' scores."""

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Stack[Line]:
        [metric] = self.parts
        rows, pairs = metric.followed(sample).rows, zip(cycle(self.makers), predictions)
        return Stack(make(metric, sample, score[rows]) for make, score in pairs)

    def as_observed(self, sample: Sample) -> tuple[Array | slice, Sample, Sample]:
        [metric] = self.parts
        return metric.followed(sample).rows, metric.completed(sample), metric.population(sample)
