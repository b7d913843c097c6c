"""What a source provides, and the loop that adds its pieces up."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, Self, TypeVar

from joblib import effective_n_jobs

from .._cohort.columns import RowError, listing
from .._parallel import Progress, Workers, ahead

PIECE_ROWS = 2**19

Step = Callable[[], None]


class Piece(NamedTuple):
    """Some consecutive rows, which `load` returns as an Arrow table.

    Attributes
    ----------
    place : str
        The file or partition, as an error names it.
    first_row : int
        Within that place.
    position : int
        Of the first row, in a numbering that no two rows of the source share.
    """

    place: str
    first_row: int
    position: int
    load: Callable[[], Any]

    def loaded(self) -> "Piece":
        table = self.load()
        return self._replace(load=lambda: table)

    @contextmanager
    def locating(self, n_rows: int) -> Iterator[None]:
        """Add the place to errors about these rows."""
        try:
            yield
        except RowError as error:
            before, row, after = error.args
            where = (
                f"In {self.place}, rows {self.first_row} to {self.first_row + n_rows - 1}: {before}"
            )
            raise RowError(where, self.first_row + row, after) from None
        except (ValueError, TypeError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"In {self.place}, from row {self.first_row} on: {error}") from error


class Total(ABC):
    """What the pieces add up to."""

    @abstractmethod
    def steps(self, reading: Any) -> list[Step]:
        """What adds one piece. No two steps touch the same thing, so they may run side by side."""

    @abstractmethod
    def absorb(self, other: Self) -> None:
        """Add the total of other pieces, which stays as it is."""


T = TypeVar("T", bound=Total)


class Job(NamedTuple, Generic[T]):
    """One pass: `start` makes an empty total, and `read` what its `steps` take of a piece."""

    start: Callable[[], T]
    read: Callable[[Piece], Any]


class Source(ABC):
    """The columns that a comparison needs, in pieces."""

    can_reread = True
    n_pieces: int | None = None

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = list(columns)

    @abstractmethod
    def pieces(self) -> Iterator[Piece]:
        """From the first row on."""

    def keep(self, most: float) -> None:  # noqa: B027 - only a stream needs it
        """See that the rows can be read again, if that takes at `most` so many bytes."""

    def release(self) -> None:  # noqa: B027
        """Let go of what `keep` has kept."""

    def head(self, most: int) -> tuple[list[Piece], bool]:
        """All pieces if they have at `most` so many rows, else the first ones; and which it is."""
        return first_pieces(self.pieces(), most)

    def add_up(self, job: Job[T], workers: Workers) -> T:
        """Pieces are added in their own order, so that no sum depends on the workers."""
        total, n_threads = job.start(), effective_n_jobs(workers.n_jobs)
        with Progress(self.n_pieces, workers.verbose, unit="piece") as progress:
            if n_threads == 1:
                for piece in self.pieces():
                    add_piece(total, job, piece)
                    progress.advance(1)
                return total
            with ThreadPoolExecutor(n_threads) as pool:
                readings = (pool.submit(job.read, piece) for piece in self.pieces())
                adding: list[Future[None]] = []
                for reading in ahead(readings, n_threads):
                    # A further piece is queued behind these steps, for the thread that ends first.
                    for done in adding:
                        done.result()
                    adding = [pool.submit(step) for step in total.steps(reading.result())]
                    progress.advance(1)
                for done in adding:
                    done.result()
        return total


def add_piece(total: T, job: Job[T], piece: Piece) -> None:
    for step in total.steps(job.read(piece)):
        step()


def first_pieces(pieces: Iterator[Piece], most: int) -> tuple[list[Piece], bool]:
    """As `Source.head`."""
    found, n_rows = [], 0
    for piece in pieces:
        found.append(piece.loaded())
        if (n_rows := n_rows + found[-1].load().num_rows) > most:
            return found, False
    return found, True


def require_columns(needed: Sequence[str], present: Sequence[Any], place: str) -> None:
    """Raise unless each is there, once."""
    if missing := [name for name in needed if name not in present]:
        raise ValueError(
            f"There is no column {listing(missing)} in {place}, which has {listing(present, 20)}. "
            "Check the names that Partitions and fit were given."
        )
    if repeated := [name for name in needed if list(present).count(name) > 1]:
        raise ValueError(f"There are two columns {listing(repeated)} in {place}. Rename one.")
