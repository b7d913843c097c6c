"""A Dask frame. Each partition is added up where it lies, and only the totals move.

No task changes what it is given, so Dask may run any of them again when a worker is lost.
"""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import Any
from uuid import uuid4

from .._parallel import Progress, Workers
from .arrow import as_table
from .pieces import PIECE_ROWS, Job, Piece, Source, T, add_piece, require_columns

_JOINED_AT_ONCE = 4
_SHOWN_ROWS = 10_000  # of a large frame, to check the arguments on


class DaskFrame(Source):
    def __init__(self, frame: Any, columns: Sequence[str]) -> None:
        super().__init__(columns)
        require_columns(columns, list(frame.columns), "the Dask frame")
        # In their own order, which saves a copy.
        self.parts = frame[[name for name in frame.columns if name in columns]].to_delayed()
        self.n_pieces = len(self.parts)

    def pieces(self) -> Iterator[Piece]:
        for number, part in enumerate(sys.modules["dask"].compute(*self.parts)):
            yield from _pieces(part, number, self.columns)

    def head(self, most: int) -> tuple[list[Piece], bool]:
        dask = sys.modules["dask"]
        n_rows = n_seen = 0
        first: list[Piece] = []
        while n_rows <= most and n_seen < len(self.parts):
            more = self.parts[n_seen : 2 * n_seen + 1]
            for size, start in dask.compute(*map(dask.delayed(_glance), more)):
                first = first or list(_pieces(start, n_seen, self.columns))
                n_rows, n_seen = n_rows + size, n_seen + 1
        return (list(self.pieces()), True) if n_rows <= most else (first, False)

    def add_up(self, job: Job[T], workers: Workers) -> T:
        dask, run = sys.modules["dask"], uuid4().hex
        # Inside a partial, Dask does not search the job for things to compute.
        of_part = dask.delayed(partial(_total_of, job, self.columns), name=f"pairboot-piece-{run}")
        joined = dask.delayed(partial(_joined, job), name=f"pairboot-join-{run}")
        totals = level = [of_part(part, number) for number, part in enumerate(self.parts)]
        while len(level) > 1:
            starts = range(0, len(level), _JOINED_AT_ONCE)
            level = [joined(*level[start : start + _JOINED_AT_ONCE]) for start in starts]
        with Progress(self.n_pieces, workers.verbose, unit="piece") as progress:
            return _compute(level[0], totals, progress)


def _compute(result: Any, totals: list[Any], progress: Progress) -> Any:
    callbacks, delayed = import_module("dask.callbacks"), sys.modules["dask"].delayed
    if (client := _client()) is None:
        keys = {total.key for total in totals}
        with callbacks.Callback(posttask=lambda key, *_: progress.advance(int(key in keys))):
            return result.compute(optimize_graph=False)
    # Futures of the totals themselves would hold them all in memory.
    future, *marks = client.compute([result, *map(delayed(bool), totals)])
    try:
        for mark in sys.modules["distributed"].as_completed(marks, loop=client.loop):
            mark.result()
            progress.advance(1)
        return future.result()
    finally:
        client.cancel([future, *marks])


def _client() -> Any:
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


def _glance(frame: Any) -> tuple[int, Any]:
    return len(frame), frame.iloc[:_SHOWN_ROWS].copy()


def _pieces(frame: Any, number: int, columns: Sequence[str]) -> Iterator[Piece]:
    place = f"partition {number} of the Dask frame"
    for row in range(0, len(frame), PIECE_ROWS):
        table = as_table(frame.iloc[row : row + PIECE_ROWS], columns, place)
        yield Piece(place, row, (number << 40) + row, table.slice)


def _total_of(job: Job[T], columns: Sequence[str], frame: Any, number: int) -> T:
    total = job.start()
    for piece in _pieces(frame, number, columns):
        add_piece(total, job, piece)
    return total


def _joined(job: Job[T], *totals: T) -> T:
    found = job.start()
    for total in totals:
        found.absorb(total)
    return found
