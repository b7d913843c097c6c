"""The loop over resamples that refit."""

import re
import time
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import joblib
import numpy as np

from .._compat import backend_starts_processes
from .._notice import Notice
from .._parallel import Progress, Workers, run_tasks
from .._resampling.splits import Split
from .details import FoldTables
from .store import Store
from .stored import StoredFit
from .task import Keep, Order, Refit, RefitJob, run_resample
from .witness import Witness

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


def _key(order: Order) -> str:
    split = order.split
    return str(joblib.hash([order.number, split.train, split.test, split.train_counts]))


def _noted(orders: Iterable[Order], waiting: deque[Order]) -> Iterator[Order]:
    """`orders`, each put in `waiting` as it is taken: workers run ahead of their results."""
    for order in orders:
        waiting.append(order)
        yield order


class RefitRun:
    """Runs resamples in order, with each model's fit from `memory` where it is finished already."""

    def __init__(self, job: RefitJob, memory: Any, workers: Workers) -> None:
        self.job, self.workers = job, workers
        self.store = None if memory is None else Store(memory, job)
        self.tables = FoldTables(job.details)
        self.numbers: set[int] = set()
        self.warned: defaultdict[tuple[str, str, str], set[int]] = defaultdict(set)
        self.wording: dict[tuple[str, str, str], str] = {}

    def trial(self, order: Order) -> Refit:
        """A resample that is run in this process, and counts for nothing."""
        [result] = self._fitted(iter([order]), 1, 1)
        return result

    def check_memory(self, first: Split) -> None:
        """Find each model's stored fits by the first resample, whatever the scheme begins with."""
        if self.store and not all(shelf.edition for shelf in self.store.shelves):
            list(self._fitted(iter([Order(1, first, None)]), 1, self.workers.n_jobs))

    def close(self) -> None:
        if self.store is not None:
            self.store.close()

    def original(self, split: Split, keep: Keep | None) -> Refit:
        """The fit that is not resampled. Without it there is no estimate, so it must succeed."""
        [result] = self._results([Order(0, split, keep)], 1, 1)
        if result.error is not None:
            raise result.error
        return result

    def resamples(self, splits: Iterable[Split], size: int, keep: Keep | None) -> Iterator[Refit]:
        """Each resample's result. If every fit fails, the first error is raised."""
        first_error, n_errors, has_succeeded = None, 0, False
        orders = (Order(number, split, keep) for number, split in enumerate(splits, 1))
        with Progress(size, self.workers.verbose) as progress:
            for result in self._results(orders, size, self.workers.n_jobs):
                has_succeeded |= result.failure is None
                first_error = first_error or result.error
                n_errors += result.error is not None
                if n_errors >= _PATIENCE and not has_succeeded:
                    break
                progress.advance(1)
                yield result
        if first_error is not None and not has_succeeded:
            raise first_error

    def _results(self, orders: Iterable[Order], size: int, n_jobs: int | None) -> Iterator[Refit]:
        waiting: deque[Order] = deque()
        for result in self._fitted(_noted(orders, waiting), size, n_jobs):
            self._count(waiting.popleft(), result)
            yield result

    def _fitted(self, orders: Iterator[Order], size: int, n_jobs: int | None) -> Iterator[Refit]:
        if self.store is None:
            yield from _run(((self.job, order) for order in orders), size, n_jobs)
            return
        shelves = self.store.shelves

        def models(order: Order) -> Iterable[int]:
            return order.entrants or range(len(shelves))

        def stocked(order: Order) -> tuple[RefitJob, Order]:
            key = _key(order)
            fits = {model: shelves[model].load(key) for model in models(order)}
            return self.job, order._replace(stored={k: fit for k, fit in fits.items() if fit})

        def saved(order: Order, result: Refit) -> Refit:
            key = _key(order)
            for model, witness in result.witnesses.items():
                shelves[model].open(key, witness, partial(self._observe, order, model))
            # A failed fit is not among these: its error may come of the machine.
            for model, fit in result.fits.items():
                shelves[model].save(key, fit)
            result.fits, result.witnesses = {}, {}
            return result

        # Where its sources cannot tell, a model's first fit decides what memory may supply.
        for order in orders:
            unknown = [model for model in models(order) if not shelves[model].edition]
            if not unknown:
                waiting: deque[Order] = deque()
                rest = map(stocked, _noted(chain([order], orders), waiting))
                for result in _run(rest, size, n_jobs):
                    yield saved(waiting.popleft(), result)
                return
            [result] = _run(iter([stocked(order._replace(witnessed=unknown))]), 1, n_jobs)
            size -= 1
            yield saved(order, result)

    def _observe(self, order: Order, model: int, fit: StoredFit) -> Witness:
        """What a stored `fit` makes of all rows."""
        alone = Order(order.number, order.split, None, [model], {model: fit}, [model])
        return run_resample(self.job, alone).witnesses.get(model, {})

    def _count(self, order: Order, result: Refit) -> None:
        self.numbers.add(order.number)
        for stage, category, text in result.warnings:
            kind = stage, category, re.sub(r"[\d.e+-]*\d", "", text)[:80]
            self.warned[kind].add(order.number)
            self.wording.setdefault(kind, text)
        # A fit that is scored on its own rows, as for the .632+ blend, is no fold.
        if result.details and not np.array_equal(*order.split[:2]):
            self.tables.add(order.number - 1, order.split.test, result.details, order.entrants)

    def notices(self) -> list[Notice]:
        """Each kind of warning once, with the number of resamples that raised it."""
        found = []
        for kind, numbers in sorted(self.warned.items(), key=lambda item: -len(item[1])):
            stage, category, text = *kind[:2], " ".join(self.wording[kind].split())
            warned = (
                f"{stage}, in {len(numbers)} of {len(self.numbers)} resamples, warned: {category}"
            )
            message = f"{warned}. Read its text in diagnostics_, and fix its cause."
            found.append(Notice("fit_warning", message, detail=f"{warned}: {text:.500}"))
        if len(found) > _MOST_WARNINGS:
            message = f"{len(found) - _MOST_WARNINGS} rarer kinds of warning are not listed."
            found[_MOST_WARNINGS:] = [Notice("fit_warning", message)]
        return [*found, *(self.store.notices() if self.store else ())]
