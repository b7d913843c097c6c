"""A copy of a stream's columns on disk, by which it can be read again."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress

from .arrow import pyarrow
from .pieces import Piece


class Spool:
    """A temporary file without a name, which is gone however the process ends.

    It is given up rather than take more than `most` bytes, or half of the free space.
    """

    def __init__(self, most: float) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as this
        self.discard = weakref.finalize(self, self.file.close)
        self.room = min(most, shutil.disk_usage(tempfile.gettempdir()).free / 2)
        self.held: list[tuple[str, int, int, int]] = []

    def add(self, piece: Piece) -> bool:
        """Whether it still holds all pieces."""
        arrow, table = pyarrow(), piece.load()
        with suppress(OSError):
            if (start := self.file.tell()) + table.nbytes <= self.room:
                with arrow.ipc.new_stream(self.file, table.schema) as writer:
                    writer.write_table(table)
                self.file.flush()
                self.held.append((*piece[:3], start))
                return True
        with suppress(OSError):  # closing writes what is left
            self.discard()
        return False

    def pieces(self) -> Iterator[Piece]:
        for place, row, position, start in self.held:
            self.file.seek(start)
            yield Piece(place, row, position, pyarrow().ipc.open_stream(self.file).read_all().slice)
