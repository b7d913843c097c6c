"""Running tasks on threads or joblib workers, with a progress bar."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sklearn
from joblib import Parallel, delayed, effective_n_jobs

from ._compat import backend_streams

T = TypeVar("T")

_QUIET_SECONDS = 2.0
_ROWS_WORTH_A_THREAD = 20_000
_sorting_jobs: ContextVar[int | None] = ContextVar("sorting_jobs", default=1)


class Workers(NamedTuple):
    """How a run is carried out, which never changes its result."""

    n_jobs: int | None
    verbose: bool | str


def run_tasks(
    function: Callable[..., T], tasks: Iterable[Sequence[Any]], n_jobs: int | None, *, threads: bool
) -> Iterator[T]:
    """``function(*task)`` for each task, in order, under the caller's scikit-learn config.

    With `threads`, tasks stay in this process whatever the active backend: that suits kernels,
    which release the GIL and would cost more to send than to run.
    """
    n_workers = effective_n_jobs(n_jobs)
    if n_workers == 1:
        return (function(*task) for task in tasks)
    config = sklearn.get_config()
    if threads:
        return _on_threads(lambda task: _configured(config, function, *task), tasks, n_workers)
    # scikit-learn's own Parallel resets the warning filters in each task, which threads share.
    parallel = Parallel(n_jobs=n_workers, return_as="generator" if backend_streams() else "list")
    return iter(parallel(delayed(_configured)(config, function, *task) for task in tasks))


def _on_threads(function: Callable[[Any], T], items: Iterable[Any], n_threads: int) -> Iterator[T]:
    # joblib looks for results every 10 ms, which is a tenth of a fit of 100,000 rows.
    with ThreadPoolExecutor(n_threads) as pool:
        for future in ahead((pool.submit(function, item) for item in items), 2 * n_threads):
            yield future.result()


def ahead(futures: Iterable[Future[T]], n: int) -> Iterator[Future[T]]:
    """Keep only `n` more under way, which bounds their memory and the wait after Ctrl-C."""
    waiting: deque[Future[T]] = deque()
    for future in futures:
        waiting.append(future)
        if len(waiting) > n:
            yield waiting.popleft()
    yield from waiting


@contextmanager
def sorting_with(n_jobs: int | None) -> Iterator[None]:
    """Let `for_each_model` use threads."""
    token = _sorting_jobs.set(n_jobs)
    try:
        yield
    finally:
        _sorting_jobs.reset(token)


def for_each_model(sort: Callable[[Any], T], predictions: Sequence[Any]) -> list[T]:
    """``sort(scores)`` for each model's. It must change nothing that the models share."""
    n_jobs = _sorting_jobs.get() if len(predictions[0]) >= _ROWS_WORTH_A_THREAD else 1

    def quietly(scores: Any) -> T:
        with np.errstate(all="ignore"):  # each thread has its own
            return sort(scores)

    return list(run_tasks(quietly, zip(predictions), n_jobs, threads=True))


def _configured(config: dict[str, Any], function: Callable[..., T], *arguments: Any) -> T:
    with sklearn.config_context(**config):
        return function(*arguments)


class Progress:
    """A bar with the time remaining. With ``verbose="auto"`` it appears only on a long run."""

    def __init__(self, total: int | None, verbose: bool | str, unit: str = "resample") -> None:
        self.total, self.done, self.unit = total, 0, unit
        wait = _QUIET_SECONDS if verbose == "auto" else 0.0 if verbose else float("inf")
        self.due = time.monotonic() + wait
        self.bar: Any = None

    def advance(self, steps: int) -> None:
        self.done += steps
        if self.bar is not None:
            self.bar.update(steps)
        elif time.monotonic() >= self.due:
            from tqdm import tqdm  # noqa: PLC0415 - most runs are too short to pay for it

            self.bar = tqdm(total=self.total, initial=self.done, unit=self.unit, mininterval=0.5)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            self.bar.close()
