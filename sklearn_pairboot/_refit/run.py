"""The loop over resamples that refit."""

import re
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from typing import Any

import joblib

from .._compat import backend_starts_processes
from .._notice import Notice
from .._parallel import Progress, Workers, run_tasks
from .._resampling.splits import Split
from .store import Store
from .task import Keep, Refit, RefitJob, run_resample

_PATIENCE = 30  # failures without one success, after which the rest are not tried
_MOST_WARNINGS = 10
_WORTH_PROCESSES = 5.0  # seconds of work; each process has to import scikit-learn first


def _run(
    tasks: Iterator[tuple[Any, ...]], n_tasks: int, n_jobs: int | None
) -> Generator[Refit, None, None]:
    """Each task's result, in order. Timings decide where it runs, never what it is."""
    # A count of processes is an order; -1 only asks for speed.
    if n_jobs is not None and n_jobs < 0 and backend_starts_processes():
        spent = 0.0
        for position, task in enumerate(tasks):
            start = time.perf_counter()
            result = run_resample(*task)
            seconds = time.perf_counter() - start
            yield result
            n_tasks -= 1
            # The first task also loads kernels, so it counts only if it is long in itself.
            spent += seconds if position else 0
            if (spent / position * n_tasks if position else seconds) > _WORTH_PROCESSES:
                break
    if n_tasks:
        yield from run_tasks(run_resample, tasks, n_jobs, threads=False)


def _key(number: int, split: Split, keep: Keep | None) -> str:
    return str(joblib.hash([number, keep and keep.__name__, *split]))


class RefitRun:
    """Runs resamples in order, from `memory` where they are finished already."""

    def __init__(self, job: RefitJob, memory: Any, workers: Workers) -> None:
        self.job, self.workers = job, workers
        self.store = None
        if memory is not None:
            sample, recipes = job.assessor.sample, job.recipes
            rows = [sample.outcome.take(slice(None)), sample.unit, sample.weight, sample.exposure]  # type: ignore[arg-type]
            models = [[recipe.name, recipe.estimator, recipe.params] for recipe in recipes]
            scoring = [job.assessor.metrics, job.assessor.segments, job.model_of_side]
            self.store = Store(memory, [job.X, rows, models, scoring, job.seed])
        self.n_results = 0
        self.warned: Counter[tuple[str, str, str]] = Counter()
        self.wording: dict[tuple[str, str, str], str] = {}

    def original(self, split: Split, keep: Keep | None) -> Refit:
        """The fit that is not resampled. Without it there is no estimate, so it must succeed."""
        [result] = self._results([split], range(1), keep, 1)
        if result.error is not None:
            raise result.error
        return result

    def resamples(self, splits: Iterable[Split], size: int, keep: Keep | None) -> Iterator[Refit]:
        """Each resample's result. If every fit fails, the first error is raised."""
        first_error, n_errors, has_succeeded = None, 0, False
        with Progress(size, self.workers.verbose) as progress:
            for result in self._results(splits, range(1, size + 1), keep, self.workers.n_jobs):
                has_succeeded |= result.failure is None
                first_error = first_error or result.error
                n_errors += result.error is not None
                if n_errors >= _PATIENCE and not has_succeeded:
                    break
                progress.advance(1)
                yield result
        if first_error is not None and not has_succeeded:
            raise first_error

    def _results(
        self, splits: Iterable[Split], numbers: range, keep: Keep | None, n_jobs: int | None
    ) -> Iterator[Refit]:
        store, n_done, numbered = self.store, 0, enumerate(splits, numbers.start)
        # The first resample that succeeds is always fitted: it decides what memory may supply.
        while store and store.edition is None and n_done < len(numbers):
            number, split = next(numbered)
            [result] = _run(iter([(self.job, number, split, keep, True)]), 1, n_jobs)
            if result.witness is not None:
                store.open(_key(number, split, keep), result.witness)
            n_done += 1
            self._count(result)
            yield result

        def rest() -> Iterator[tuple[int, Split]]:
            return islice(enumerate(splits, numbers.start), n_done, None)

        keys = {n: _key(n, split, keep) for n, split in rest()} if store else {}
        done = {number for number, key in keys.items() if store and store.has(key)}
        tasks = ((self.job, n, split, keep) for n, split in rest() if n not in done)
        fresh = _run(tasks, len(numbers) - n_done - len(done), n_jobs)
        try:
            for number, split in rest():
                result = store.load(keys[number]) if store and number in done else next(fresh)
                is_damaged = result is None
                if is_damaged:
                    result = run_resample(self.job, number, split, keep)
                # An error may come of the machine, so a failed fit is tried again.
                if store and (is_damaged or number not in done) and result.error is None:
                    store.save(keys[number], result)
                self._count(result)
                yield result
            next(fresh, None)  # lets joblib finish
        finally:
            fresh.close()

    def _count(self, result: Refit) -> None:
        self.n_results += 1
        kinds = {
            (stage, category, re.sub(r"[\d.e+-]*\d", "", text)[:80]): text
            for stage, category, text in result.warnings
        }
        self.warned.update(kinds.keys())
        self.wording = kinds | self.wording

    def notices(self) -> list[Notice]:
        """Each kind of warning once, with the number of resamples that raised it."""
        found = []
        for kind, count in self.warned.most_common():
            stage, category, text = *kind[:2], " ".join(self.wording[kind].split())
            warned = f"{stage}, in {count} of {self.n_results} resamples, warned: {category}"
            message = f"{warned}. Read its text in diagnostics_, and fix its cause."
            found.append(Notice("fit_warning", message, detail=f"{warned}: {text:.500}"))
        if len(found) > _MOST_WARNINGS:
            message = f"{len(found) - _MOST_WARNINGS} rarer kinds of warning are not listed."
            found[_MOST_WARNINGS:] = [Notice("fit_warning", message)]
        return [*found, *(self.store.notices() if self.store else ())]
