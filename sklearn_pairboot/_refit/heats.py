"""A run in which each model is fitted on only as many of the first folds as it is allotted."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._counts import Array
from .._parallel import Progress, Workers
from .._resampling.splits import Split
from .held_out import Predicted
from .run import RefitRun
from .task import Keep, Order, Refit, RefitJob


class Course(NamedTuple):
    """Where a model may stop, and the ratio of test rows to training rows."""

    stops: list[int]
    test_ratio: float


class Heats(RefitRun):
    """It can be read again after `n_fits` has risen, and then fits only what that adds."""

    n_fits: Array

    def __init__(self, job: RefitJob, memory: Any, workers: Workers) -> None:
        super().__init__(job, memory, workers)
        self._folds: dict[int, Refit] = {}
        self._n_done = np.zeros(len(job.recipes), dtype=np.intp)

    def resamples(self, splits: Iterable[Split], size: int, keep: Keep | None) -> Iterator[Refit]:
        if not self._folds:  # all run in the first heat
            self._folds = dict(enumerate(super().resamples(splits, size, keep), 1))
        else:
            due = {
                n: np.flatnonzero((self._n_done < n) & (n <= self.n_fits)).tolist()
                for n in range(1, size + 1)
            }
            due = {n: entrants for n, entrants in due.items() if entrants}
            orders = (Order(n, s, keep, due[n]) for n, s in enumerate(splits, 1) if n in due)
            with Progress(len(due), self.workers.verbose) as progress:
                results = self._results(orders, len(due), self.workers.n_jobs)
                for n, new in zip(due, results, strict=True):
                    before = self._folds.get(n, Refit())
                    self._folds[n] = _joined(before, new, due[n], self.n_fits.size)
                    progress.advance(1)
        self._n_done = self.n_fits.copy()
        return (self._folds[n] for n in range(1, size + 1))


def _joined(old: Refit, new: Refit, entrants: Sequence[int], n_models: int) -> Refit:
    """One fold's results for all models. One that has not run is blank, as if it had failed."""
    joined = Refit(
        values=old.values,
        reasons=old.reasons | new.reasons,
        kept=old.kept,
        failure=old.failure or new.failure,
        error=old.error or new.error,
        has_failed=old.has_failed,
        doubts=old.doubts | {(m, entrants[j]): doubt for (m, j), doubt in new.doubts.items()},
    )
    if new.values is None:
        return joined

    def placed(before: Sequence[Any] | None, own: Sequence[Any]) -> list[Any]:
        # A model that has not run holds another's predictions, as one that has failed does.
        every = list(before or [own[0]] * n_models)
        for model, value in zip(entrants, own, strict=True):
            every[model] = value
        return every

    if joined.values is None:
        joined.values = np.full((*new.values.shape[:-1], n_models), np.nan)
    joined.values[..., entrants] = new.values
    joined.has_failed = placed(old.has_failed or [True] * n_models, new.has_failed)
    before = old.kept or Predicted([None] * len(new.kept.by_metric), [])
    by_metric = zip(before.by_metric, new.kept.by_metric, strict=True)
    joined.kept = Predicted(
        [own and placed(earlier, own) for earlier, own in by_metric],
        placed(before.amounts, new.kept.amounts),
    )
    return joined
