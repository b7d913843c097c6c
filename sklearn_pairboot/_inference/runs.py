"""Scores that are means over training runs, or over imputed data sets."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product, zip_longest

import numpy as np
from scipy.special import chdtri, ndtri, stdtrit

from .._counts import Array
from .allowances import Allowance, Lengthened, Part, Widened
from .evidence import Resampled
from .layout import ROUNDING, Columns, changes
from .rules import Alpha, Rule, standard_deviation

# Three runs often agree by chance, and Satterthwaite's rule then finds them of no account: it gave
# 8% false verdicts. So it is given the limit that each variance exceeds this seldom.
_EXCEEDED = 0.25


@dataclass
class Runs:
    """Which of the scores along a last axis belong together.

    Attributes
    ----------
    owner : ndarray of shape (n_runs,)
        The position of the mean that each is part of.
    seeds, imputations : sequence of ndarray of shape (n_draws, n_means)
        For each independent source of variation, the positions of the scores that each draw gave.
    """

    owner: Array
    seeds: Sequence[Array] = ()
    imputations: Sequence[Array] = ()

    @property
    def sources(self) -> list[Array]:
        return [*self.seeds, *self.imputations]

    @cached_property
    def _members(self) -> tuple[Array, Array, Array]:
        """The runs in their owners' order, and where each owner's start and how many they are."""
        sizes = np.bincount(self.owner)
        return np.argsort(self.owner, kind="stable"), np.cumsum(sizes) - sizes, sizes

    def mean(self, values: Array) -> Array:
        """From (..., n_runs) to (..., n_means)."""
        if not self.sources:
            return values
        order, starts, sizes = self._members
        # About the first, so that runs which agree have exactly their own score as their mean.
        first = values[..., order[starts]]
        shifts = values[..., order] - first.repeat(sizes, axis=-1)
        return first + np.add.reduceat(shifts, starts, axis=-1) / sizes

    def least(self, values: Array) -> Array:
        """Like `mean`, for the smallest."""
        order, starts, _ = self._members
        return np.minimum.reduceat(values[..., order], starts, axis=-1)


class OverRuns(Resampled):
    """Its replicates show what the rows do to columns together, but not what the runs do."""

    is_joint = False


@dataclass
class _AmongRuns(Allowance):
    """Lengthens the interval so far by what the draws of some `sources` add to its variance.

    Attributes
    ----------
    sources, owner
        As in `Runs`.
    centre : ndarray of shape (n_segments, n_metrics, n_models)
    distances : ndarray of shape (1 + n_resamples, n_segments, n_metrics, n_runs)
        Of each run from its model's mean: on the sample, and then in some resamples.
    """

    sources: Sequence[Array]
    owner: Array
    centre: Array
    distances: Array

    @property
    def measures_variance(self) -> bool:
        return True

    @abstractmethod
    def _variances(self, among: Array, noise: Array, n: Array) -> tuple[Array, Array]:
        """What each source adds by its spread, and the correction for the rows.

        `among` is the variance among its `n` draws, and `noise` what other rows do to that spread.
        """

    def _spreads(self, columns: Columns) -> tuple[Array, Array, Array]:
        """`among`, `noise` and `n` for the source on either side of each column.

        Half of the sources are moved at once, by each bit of their numbers. One of those halves
        holds a column's one source without its other.
        """
        source_of, numbers = np.full(self.centre.shape[-1], -1), np.arange(len(self.sources))
        for number, source in enumerate(self.sources):
            source_of[self.owner[source[0]]] = number
        partner = columns.model if columns.reference is None else columns.reference
        sides = source_of[np.array([columns.model, partner])]
        sides[1, sides[1] == sides[0]] = -1
        n = np.array([*map(len, self.sources), 2])[sides]
        (among, noise), is_open = np.zeros((2, *sides.shape)), sides >= 0
        for bit, value in product(range(numbers.size.bit_length()), (0, 1)):
            half = numbers[(numbers >> bit) % 2 == value]
            is_moved = np.isin(sides, half)
            if not (is_alone := is_open & is_moved & ~is_moved[::-1]).any():
                continue
            is_open &= ~is_alone
            for draw in zip_longest(*(self.sources[i] for i in half), fillvalue=numbers[:0]):
                positions = np.concatenate(draw)
                shifts = np.zeros((len(self.distances), *self.centre.shape))
                shifts[..., self.owner[positions]] = self.distances[..., positions]
                moved = changes(columns, self.centre, shifts)
                among += np.where(is_alone, moved[0] ** 2, 0)
                noise += np.where(is_alone, np.nan_to_num(standard_deviation(moved[1:]) ** 2), 0)
        return among / (n - 1), noise / (n - 1), n

    def rule(self, columns: Columns, so_far: Widened) -> Rule | None:
        among, noise, n = self._spreads(columns)
        added, correction = self._variances(among, noise, n)
        known = so_far.std_error**2
        total = known + np.maximum((added + correction).sum(axis=0), 0)
        upper = added * (n - 1) / chdtri(n - 1, 1 - _EXCEEDED)
        whole = np.maximum(total + (upper - added).sum(axis=0), upper.sum(axis=0))
        freedom = 1 / ((upper / whole) ** 2 / (n - 1)).sum(axis=0)
        has_width = (so_far.std_error > 0) | so_far.applies(Part.EXACT)
        applies = has_width & (np.sqrt(among + noise).sum(axis=0) > ROUNDING * so_far.std_error)
        if not applies.any():
            return None

        def reach(alpha: Alpha) -> tuple[Array, Array]:
            """What turns a normal interval of the `known` variance into a t one of the `total`."""
            t = -stdtrit(np.fmin(freedom, 1e9), alpha / 2)
            extra = t * np.sqrt(np.maximum(total - known * (ndtri(alpha / 2) / t) ** 2, 0))
            return extra, extra

        before = copy.copy(so_far)
        before.rules = dict(so_far.rules)
        rule = Lengthened(before, applies, reach)
        rule.std_error = np.sqrt(total)
        return rule


class TrainingRuns(_AmongRuns):
    """Runs differ by their seeds, and by their luck on these rows, which the resamples hold."""

    part = Part.RUNS

    def _variances(self, among: Array, noise: Array, n: Array) -> tuple[Array, Array]:
        return among / n, -noise / n


class ImputedData(_AmongRuns):
    """Rubin's rules. They take the mean of the variances, and the resamples show the mean's."""

    part = Part.IMPUTATIONS

    def _variances(self, among: Array, noise: Array, n: Array) -> tuple[Array, Array]:
        return among * (1 + 1 / n), noise * (1 - 1 / n)
