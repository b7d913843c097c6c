"""Resampling runs of consecutive periods."""

import math
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
import pandas as pd

from .._cohort.cohort import Cohort, Sample
from .._cohort.dates import calendar_periods, natural_periods
from .._cohort.groups import lies_within
from .._counts import LANES, Array, Batch, empty_blocks
from .._jit import kernel
from .schemes import Purpose, Scheme, stream

_FEWEST_BLOCKS = 5


@dataclass(frozen=True)
class Blocks:
    """Resample circular blocks of consecutive dates, for data that depend on each other over time.

    All rows of one period are drawn together. Without ``dates``, the rows are the periods, in the
    order given.

    Parameters
    ----------
    length : int, default=None
        Periods per block. By default the larger of ``sqrt(n)`` and twice the Politis-White
        length of the first comparison, and at most ``n / 5``.
    period : str, default=None
        A pandas period such as ``"h"``, ``"D"``, ``"W"`` or ``"M"``; only those that hold rows
        count. By default the day; but timestamps on a regular grid, such as an hourly series, are
        the periods themselves, unless `length` is 1.

    Examples
    --------
    >>> from sklearn_pairboot import Blocks, PairedBootstrapComparison
    >>> weekly = PairedBootstrapComparison(scoring="roc_auc", resampling=Blocks(7))
    """

    length: int | None = None
    period: str | None = None

    def by_period(self, cohort: Cohort) -> Cohort:
        """The cohort with its periods, in time order, as the units."""
        if cohort.stratify_labels is not None:
            raise ValueError(
                "resampling=Blocks(...) cannot be combined with stratify: a block holds whatever "
                "rows its dates have. Leave stratify out."
            )
        sample = cohort.sample
        if cohort.dates is not None:
            period = self._periods(cohort.dates, sample.copies)
        elif self.period is None:
            period = np.arange(sample.n_rows)
        else:
            raise ValueError(f"Blocks(period={self.period!r}) cuts dates, so fit needs dates too.")
        n_periods = int(period.max()) + 1
        if not all(lies_within(g, period) for g in (sample.unit, cohort.crossed) if g is not None):
            raise ValueError(
                "groups has a group that spans several dates, so blocks of dates would split it. "
                "Leave resampling out: with dates, the default interval allows for both."
            )
        self._check_length(n_periods)
        return replace(
            cohort,
            sample=Sample(sample.outcome, period.astype(np.uint32), sample.weight, sample.exposure),
            n_units=n_periods,
            unit_name="row" if cohort.dates is None else "date",
            stratum=np.zeros(n_periods, dtype=np.uint8),
            crossed=None,
            period=period,
        )

    def _periods(self, dates: pd.DatetimeIndex, copies: Array | None) -> Array:
        if self.period is not None:
            return calendar_periods(dates, self.period, f"Blocks(period={self.period!r})")[0]
        if self.length == 1:
            return calendar_periods(dates, "D", "Blocks")[0]
        return natural_periods(dates, copies)

    def _check_length(self, n_periods: int) -> None:
        advice = "For periods shorter than a day, name them, as in Blocks(period='h')."
        if self.length is None:
            if n_periods < _FEWEST_BLOCKS:
                raise ValueError(
                    f"Blocks needs at least {_FEWEST_BLOCKS} periods, got {n_periods}. {advice}"
                )
        elif not isinstance(self.length, Integral) or not 1 <= self.length <= n_periods // 2:
            raise ValueError(
                f"The length of Blocks must be a whole number from 1 to {n_periods // 2}, half of "
                f"the {n_periods} periods; got {self.length!r}. {advice}"
            )


def blocks_spanned(periods: Array, length: int, n_periods: int) -> float:
    """How many blocks it takes to hold `periods`: every Monday of a year spans all of them."""
    distinct = np.unique(periods).astype(np.int64)
    gaps = np.minimum(np.diff(distinct), length)
    return min(
        (gaps.sum() + (np.median(gaps) if gaps.size else distinct.size)) / length,
        n_periods / length,
    )


def automatic_length(contributions: Array, n_periods: int) -> int:
    """Block length, from a series with one value for each equal run of the periods."""
    estimated = politis_white_length(contributions) * n_periods / contributions.size
    longest = max(math.ceil(math.sqrt(n_periods)), 2 * math.ceil(estimated))
    return min(longest, n_periods // _FEWEST_BLOCKS)


def politis_white_length(series: Array) -> float:
    """Circular block length of Politis and White (2004), with Patton's correction (2009)."""
    n = series.size
    centred = series - series.mean()
    if not centred.any():
        return 0.0
    centred = centred / np.abs(centred).max()
    run = max(5, math.ceil(math.sqrt(math.log10(n))))
    most_lags = min(math.ceil(math.sqrt(n)) + run, n - 1)
    covariance = np.correlate(centred, centred, "full")[n - 1 :] / n
    negligible = np.abs(covariance[1:] / covariance[0]) < 2 * math.sqrt(math.log10(n) / n)
    last_lag = next((m for m in range(most_lags) if negligible[m : m + run].all()), most_lags)
    width = min(2 * max(last_lag, 1), most_lags)
    lags = np.arange(1, width + 1)
    tapered = 2 * np.minimum(1, 2 * (1 - lags / width)) * covariance[lags]
    spectrum = covariance[0] + tapered.sum()
    if spectrum == 0:
        return float(n)
    return float((1.5 * n * ((lags * tapered).sum() / spectrum) ** 2) ** (1 / 3))


class CircularBlocks(Scheme):
    """Blocks that start anywhere and wrap around; the last is cut to keep the number of periods."""

    def __init__(self, n_periods: int, length: int, size: int, seed: int) -> None:
        super().__init__(n_periods, size)
        self.length = length
        self.seed = seed

    def batch(self, index: int) -> Batch:
        size = len(self.span(index))
        blocks = empty_blocks(size, self.n_units)
        blocks.fill(0)
        generator = stream(self.seed, Purpose.RESAMPLES, index)
        shape = (-(-self.n_units // self.length), LANES)
        for block in blocks:
            _cover(
                block, generator.integers(self.n_units, size=shape, dtype=np.uint32), self.length
            )
        return Batch(blocks, size)


@kernel
def _cover(counts: Array, starts: Array, length: int) -> None:
    # Mark where each block starts and stops, then add up. Bytes wrap around, and so undo it.
    n_periods = counts.shape[0]
    for number in range(starts.shape[0]):
        size = min(length, n_periods - number * length)
        for lane in range(LANES):
            start = np.int64(starts[number, lane])
            stop = start + size
            counts[start, lane] += 1
            if stop >= n_periods:
                stop -= n_periods
                counts[0, lane] += 1
            counts[stop, lane] -= 1
    for period in range(1, n_periods):
        for lane in range(LANES):
            counts[period, lane] += counts[period - 1, lane]
