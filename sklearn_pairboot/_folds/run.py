"""Folds that are finished already, in the place of the loop that fits."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from .._arguments.problem import Problem
from .._parallel import Workers
from .._refit.assessor import Assessor
from .._refit.run import RefitRun
from .._refit.schemes.base import RefitScheme
from .._refit.study import RefitStudy, collect_study
from .._refit.task import Keep, Refit, RefitJob
from .._resampling.splits import Split
from .._result.records import Settings


class FinishedRun(RefitRun):
    """`outcome_of` gives, for a fold's number and split, what its fits would have left."""

    def __init__(
        self,
        assessor: Assessor,
        outcome_of: Callable[[int, Split], Refit],
        seed: int,
        workers: Workers,
    ) -> None:
        super().__init__(RefitJob(None, [], [], assessor, seed), None, workers)
        self.outcome_of = outcome_of

    def resamples(self, splits: Iterable[Split], size: int, keep: Keep | None) -> Iterator[Refit]:
        return (self.outcome_of(number, split) for number, split in enumerate(splits))

    def study(
        self, problem: Problem, scheme: RefitScheme, settings: Settings, source: str, digest: str
    ) -> RefitStudy:
        """`source` says what was given of each fold, and `digest` is its fingerprint."""
        scheme.check(settings, problem.metrics)
        scheme.check_size(problem)
        study = collect_study(problem, scheme, self, settings, digest)
        study.design = replace(study.design, folds_from=source, refitted=None, frozen=None)
        return study
