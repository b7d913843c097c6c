"""Each resample's scores as a scheme needs them, and what the study has to say about them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._counts import Array
from .._inference.layout import Layout
from .._metrics.grid import Cell
from .._notice import Notice, Reason
from .._resampling.splits import Split
from .assessor import Assessor
from .held_out import HeldOut
from .run import RefitRun
from .task import Keep, Refit


@dataclass
class Collector:
    """Scores leave it by pair of models, as the `layout` holds them."""

    run: RefitRun
    layout: Layout
    held_out: HeldOut
    reasons: dict[Cell, dict[int, Reason]] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    doubts: dict[tuple[int, int], Notice] = field(default_factory=dict)
    changed: set[tuple[int, int]] = field(default_factory=set)
    """Each segment and side whose predictions have differed from the baseline's."""

    @property
    def assessor(self) -> Assessor:
        return self.run.job.assessor

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.layout.segments), len(self.assessor.metrics), self.layout.n_positions

    def resamples(
        self, splits: Iterable[Split], size: int, n_views: int, keep: Keep | None = None
    ) -> Iterator[tuple[Array, Refit]]:
        """Each resample's scores by view. They are undefined for a model that failed."""
        for number, refit in enumerate(self.run.resamples(splits, size, keep)):
            self._note(number, refit)
            blank = (n_views, *self.shape)
            values = refit.values
            yield np.full(blank, np.nan) if values is None else self.layout.held(values), refit

    def original(self, split: Split, keep: Keep) -> tuple[Array, Refit]:
        """The scores of the fits that are not resampled, which must be defined."""
        refit = self.run.original(split, keep)
        assert refit.values is not None
        self._note_changes(refit)
        scores = self.layout.held(refit.values[0])
        self.require_defined(scores, {cell: {0: why} for cell, why in refit.reasons.items()})
        return scores, refit

    def score(self, rows: Array, predictions: list[Any], views: Iterable[Array]) -> Array:
        """The scores of kept `predictions`, under batches of counts."""
        return self.layout.held(self.assessor.score(rows, predictions, views).values)

    def require_defined(self, estimates: Array, reasons: dict[Cell, dict[int, Reason]]) -> None:
        """Raise if a model has no overall estimate."""
        for m, metric in enumerate(self.assessor.metrics):
            for model in metric.traits.lacking(np.isnan(self.layout.own(estimates)[0, m])):
                reason = next(
                    iter(reasons.get((0, m), {}).values()), metric.traits.undefined_reason
                )
                raise ValueError(
                    f"For model {self.layout.models[model]!r}, {metric.name!r} is undefined on "
                    f"every test set: {str(reason).rstrip('.')}. Check y, make the test sets "
                    "larger (with fewer folds), or choose another metric."
                )

    def _note(self, number: int, refit: Refit) -> None:
        self._note_changes(refit)
        self.doubts = refit.doubts | self.doubts
        reasons = refit.reasons
        if refit.failure is not None:
            reasons = dict.fromkeys(np.ndindex(self.shape[:2]), refit.failure)
        for cell, reason in reasons.items():
            self.reasons.setdefault(cell, {})[number] = reason

    def _note_changes(self, refit: Refit) -> None:
        """A fit that failed shows no sameness: it may have been the challenger's alone."""
        if refit.twins is not None or refit.error is not None:
            every = set(np.ndindex(self.shape[0], len(self.layout.models)))
            self.changed |= every - self.layout.like_baseline(refit.twins or [])
