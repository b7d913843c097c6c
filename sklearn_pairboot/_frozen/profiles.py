"""What a calibration plot shows beside its bins: a smooth curve, and where the predictions lie."""

from collections.abc import Mapping

import numpy as np

from .._cohort.cohort import Sample
from .._counts import Array, ranked_at, subset
from .._metrics.kernels.lowess import lowess_once
from .._metrics.smooth import risk_cells
from .._result.table import ResultTable

_POINTS = 80
_FEWEST_ROWS = 20  # a curve through fewer would show the outcomes of single rows
_TAIL, _TAIL_ROWS = 0.005, 5  # left off each end of the curve, where few rows swing it
_CELLS = 256
_BARS = 40


def smooth_curve(sample: Sample, predicted: Array, observed: Array) -> ResultTable:
    """Lowess at fixed shares of the weight. Of risks, it is the curve of ``"ici"``."""
    rows, is_binary = sample.weighted_rows(), sample.outcome.is_binary
    if (n_rows := sample.outcome.count(sample.mass > 0)) < _FEWEST_ROWS:
        return ResultTable({"x": [], "y": []})
    mass, predicted = sample.mass[rows], predicted[rows].astype(np.float64)
    if is_binary:
        cell = risk_cells(predicted)
    else:
        by_size = np.linspace(predicted.min(), predicted.max(), _CELLS)
        ranks = np.arange(1, _CELLS) * n_rows // _CELLS
        by_rank = ranked_at(predicted, subset(sample.copies, rows), ranks)
        cell = np.searchsorted(np.union1d(by_rank, by_size), predicted)
    sums = np.array([np.bincount(cell, mass * v) for v in (1, predicted, observed[rows])])
    weight, expected, seen = sums[:, sums[0] > 0]
    places, total = expected / weight, np.cumsum(weight)
    heights = places + lowess_once(weight, places, seen - expected)
    tail = max(_TAIL, _TAIL_ROWS / n_rows)
    # Closer together in the tails, where the predictions lie far apart.
    shares = 0.5 - (0.5 - tail) * np.cos(np.linspace(0, np.pi, _POINTS))
    x = np.unique(np.interp(shares * total[-1], total - weight / 2, places))
    y = np.interp(x, places, heights)
    # A line may leave the range that outcomes have.
    lowest = 0 if observed.min() >= 0 else -np.inf
    return ResultTable({"x": x, "y": np.clip(y, lowest, 1 if is_binary else np.inf)})


def within_bins(curve: ResultTable, bins: ResultTable) -> ResultTable:
    """`curve`, broken off at the neighbours of any bin that has no height.

    Nobody in such a bin is followed to the horizon, so only its cases weigh on the curve.
    """
    x, y, places, heights = (
        np.array(table.columns[name], dtype=float) for table in (curve, bins) for name in "xy"
    )
    is_blind = np.interp(x, places, np.isnan(heights)) > 0
    return ResultTable({"x": x, "y": np.where(is_blind, np.nan, y)})


def histograms(
    sample: Sample, predictions: Mapping[str, Array], curves: Mapping[str, ResultTable]
) -> dict[str, ResultTable]:
    """For linear and for log axes, in bars that the models share and that span their `curves`."""
    x = np.concatenate([curve.columns["x"] for curve in curves.values()])
    if not x.size:
        return {}
    found: dict[str, list[dict[str, object]]] = {name: [] for name in predictions}
    for scale in ["linear"] + ["log"] * bool(x.min() >= 0 < x.max()):
        forth, back = (np.log, np.exp) if scale == "log" else (np.asarray, np.asarray)
        low, high = forth([x[x > 0].min() if scale == "log" else x.min(), x.max()])
        # The outer bars are centred on the ends, where a grade or a constant puts much weight.
        width = ((high - low) or abs(high) or 1) / (_BARS - 1)
        edges = back(low + width * (np.arange(_BARS + 1) - 0.5))
        for name, predicted in predictions.items():
            bar = np.clip(np.floor((forth(predicted) - low) / width + 1.5), 0, _BARS + 1)
            weight = np.bincount(np.nan_to_num(bar).astype(np.intp), sample.mass, _BARS + 2)
            shares = (weight[1:-1] / weight.sum()).round(6)
            found[name] += [
                {"scale": scale, "left": left, "right": right, "share": share}
                for left, right, share in zip(edges, edges[1:], shares, strict=False)
            ]
    return {name: ResultTable.from_rows(rows) for name, rows in found.items()}
