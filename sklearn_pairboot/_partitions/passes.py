"""Further passes over the scores, each of which serves as many requests as fit in memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

from .._counts import Array
from .._parallel import Workers
from .arrow import pyarrow
from .cuts import Cuts
from .histogram import Scores
from .pieces import Job, Piece, Source, Step, Total
from .rows import Level
from .tally import Plan, Ranked, scores_of
from .terms import RankTerm

BYTES_OF_A_PASS = 5 * 2**25


class Request(NamedTuple):
    """One model's scores in one segment, for what `start` makes: it can `add` and `absorb`."""

    level: Level
    ranked: Ranked
    cuts: Cuts
    start: Callable[[], Any]
    n_bytes: int


Task = Generator[list[Request], list[Any], None]
"""Yields what it needs of a pass, and is sent what was filled."""


@dataclass
class Passes:
    """`checksum` is that of the first pass."""

    plan: Plan
    checksum: int
    source: Source
    workers: Workers
    count: int = 1

    def serve(self, tasks: Iterable[Task]) -> None:
        """Run each task to its end."""
        waiting: deque[tuple[Task, Any]] = deque((task, None) for task in tasks)
        while waiting:
            served: list[tuple[Task, list[Request]]] = []
            requests: list[Request] = []
            while waiting and sum(own.n_bytes for own in requests) < BYTES_OF_A_PASS:
                with suppress(StopIteration):
                    served.append((waiting[0][0], waiting[0][0].send(waiting[0][1])))
                    requests += served[-1][1]
                waiting.popleft()
            # Those that were begun go first, so that few hold anything at a time.
            filled = self._fill(requests) if requests else []
            for task, own in reversed(served):
                waiting.appendleft((task, [filled.pop() for _ in own][::-1]))

    def _fill(self, requests: list[Request]) -> list[Any]:
        job = Job(partial(_Refill, requests), partial(_read_again, self.plan, requests))
        refill = self.source.add_up(job, self.workers)
        self.count += 1
        pyarrow().default_memory_pool().release_unused()
        if (refill.checksum - self.checksum) % 2**64:
            raise ValueError(
                "The source gave other rows when it was read again. Write them to Parquet first, "
                "if a query samples them or another program is changing them."
            )
        return refill.parts


class _Refill(Total):
    def __init__(self, requests: list[Request]) -> None:
        self.parts, self.checksum = [own.start() for own in requests], 0

    def steps(self, reading: tuple[int, dict[int, tuple[Scores, Array]]]) -> list[Step]:
        self.checksum += reading[0]
        return [partial(self.parts[k].add, *own) for k, own in reading[1].items()]

    def absorb(self, other: Self) -> None:
        self.checksum += other.checksum
        for own, given in zip(self.parts, other.parts, strict=True):
            own.absorb(given)


def _read_again(
    plan: Plan, requests: list[Request], piece: Piece
) -> tuple[int, dict[int, tuple[Scores, Array]]]:
    terms = [term for term in plan.terms if isinstance(term, RankTerm)]
    rows, predictions, segments = plan.predict(piece, terms)
    scores, found = scores_of(terms, rows.sample, predictions), {}
    rows_of = {level: own for level, own, _ in segments}
    for k, (level, ranked, cuts, *_) in enumerate(requests):
        if level is None or level in rows_of:
            own = scores[ranked] if level is None else scores[ranked].take(rows_of[level])
            inside, labels = cuts.label(own.key)
            if inside.size:
                found[k] = own if inside.size == own.key.size else own.take(inside), labels
    return plan.digest(rows)[1]["all"], found
