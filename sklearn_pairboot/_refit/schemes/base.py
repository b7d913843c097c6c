"""What every refit scheme provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from ..._arguments.problem import Problem
from ..._cohort.cohort import Cohort
from ..._counts import Array
from ..._inference.refit import Refitted
from ..._metrics.base import Metric
from ..._resampling.splits import Split
from ..._result.records import Design, Settings
from ..collector import Collector
from ..heats import Course

QUESTION = "Which procedure is better when trained again on {}, and scored on new rows?"
SUBSAMPLE_FACTOR = float(np.expm1(1))
"""A bootstrap's variance over that of its distinct units: q / (1 - q), where q = 1 - 1/e."""


class RefitScheme(ABC):
    """`size` splits of a cohort, and what their scores show. Iterating gives the same ones again.

    Rows without weight are in no split, as if they had not been passed: a step that takes no
    weights would learn from them, and their y need not be one that a model accepts.

    Attributes
    ----------
    has_weight, tested : ndarray of shape (n_rows,)
        The rows that can be in a split, and on its test side.
    units, stratum : ndarray of shape (n_units,)
        The cohort's units that have weight, and their strata.
    unit : ndarray of shape (n_rows,)
        For a row with weight, its position in `units`.
    counts_as_weights : bool or None
        In a bootstrap, whether every model gets each drawn row's count as a weight. If not, all
        train on the plain subsample of the rows drawn.
    """

    size: int
    refit: bool | str = "cv"
    """The argument that names this scheme."""
    counts_as_weights: bool | None = None
    methods: tuple[str, ...] = ("auto",)
    time_order: Array | None = None
    """The order of splits that move through time. Their own scores then show what time does."""
    shuffles = False
    """Whether outcomes are also paired with other rows' predictions."""

    def __init__(self, cohort: Cohort) -> None:
        sample = cohort.sample
        self.cohort = cohort
        self.has_weight = self.tested = self.as_mask(sample.weighted_rows())
        is_weighted = np.bincount(sample.unit[self.has_weight], minlength=cohort.n_units) > 0
        self.units = np.flatnonzero(is_weighted)
        self.unit = (np.cumsum(is_weighted) - 1)[sample.unit] * self.has_weight
        self.stratum = np.unique(cohort.stratum[self.units], return_inverse=True)[1]
        if self.units.size < 2:
            raise ValueError(
                f"Only one {cohort.unit_name} has sample_weight or exposure, so none is left to "
                "test on. Pass more."
            )

    @abstractmethod
    def __iter__(self) -> Iterator[Split]: ...

    @abstractmethod
    def collect(self, collector: Collector) -> Refitted:
        """Have the splits fitted and scored."""

    @abstractmethod
    def describe(self, method: str) -> Design:
        """The question that is answered, and how the interval is made."""

    def check(self, settings: Settings, metrics: Sequence[Metric]) -> None:
        """Raise for what the scheme cannot honour."""
        if settings.method not in self.methods:
            raise ValueError(
                f"method={settings.method!r} does not fit this refit scheme, whose replicates are "
                "not centred on one fit and share their training rows. Use "
                f"{' or '.join(map(repr, self.methods))}"
                + (", or refit='out-of-bag'." if settings.method == "percentile" else ".")
            )

    def check_size(self, problem: Problem) -> None:
        """Raise if the scores would not fit in memory."""
        problem.check_size(self.size)

    def course(self) -> Course | None:
        """Where a model may stop in a race; None if it needs every split."""
        return None

    def first(self, n: int) -> Self:
        """The scheme of the first `n` splits, where `n` is a stop of its `course`."""
        raise NotImplementedError

    def indices(self) -> Iterator[tuple[Array, Array]]:
        """The (train, test) rows of each replicate. A row is listed as often as it counts."""
        for train, test, _, counts in self:
            yield train if counts is None else np.repeat(train, counts), test

    def drawn(self, rows: Array, counts: Array, test: Array, views: Array) -> Split:
        """The split that trains on the `rows` that were drawn, `counts` times each.

        No model gets copies: they would be each other's neighbours, and cross its inner splits.
        """
        is_drawn = counts > 0
        weights = counts[is_drawn].astype(np.intp) if self.counts_as_weights else None
        return Split(rows[is_drawn], test, views, weights)

    def describe_draws(self) -> str:
        """A sentence on what the models get of a bootstrap sample."""
        if self.counts_as_weights:
            return "Each model gets each drawn row once, with its count as a weight."
        return "Each model gets each drawn row once, without its count."

    def training_share(self) -> float:
        """The mean share of the units that the fits behind the estimate see."""
        seen = [self._count_units(split.train) for split in self]
        return int(sum(seen)) / (len(seen) * self.units.size)

    def _count_units(self, rows: Array) -> int:
        return int(np.count_nonzero(np.bincount(self.unit[rows])))

    def as_mask(self, rows: Array) -> Array:
        return np.bincount(rows, minlength=self.cohort.sample.n_rows) > 0

    def tested_rows(self) -> list[Array]:
        """The rows that each segment can be scored on, after those of the whole cohort."""
        segments = (segment.rows[self.tested[segment.rows]] for segment in self.cohort.segments)
        return [np.flatnonzero(self.tested), *segments]

    @cached_property
    def tested_units(self) -> Array:
        return np.array([self._count_units(rows) for rows in self.tested_rows()])

    def freedom(self, most: int) -> Array:
        """Each segment's degrees of freedom."""
        return np.clip(self.tested_units - 1, 1, most)
