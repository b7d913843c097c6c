"""Every kind of source, as pieces."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby
from typing import Any
from weakref import WeakSet

from .._cohort.containers import is_frame
from .arrow import as_table, pyarrow
from .cluster import DaskFrame
from .parquet import ParquetFiles
from .pieces import PIECE_ROWS, Piece, Source, first_pieces, require_columns
from .source import Partitions
from .spool import Spool

Placed = Iterable[tuple[str, Any]]
"""Tables or frames, each with the place that it comes from."""

_BEGUN: WeakSet[Any] = WeakSet()


class Batches(Source):
    """Batches of any size, cut and joined into pieces."""

    def __init__(self, columns: Sequence[str], open_batches: Callable[[], Placed]) -> None:
        super().__init__(columns)
        self.open_batches = open_batches

    def pieces(self) -> Iterator[Piece]:
        position = 0
        for place, batches in groupby(self.open_batches(), lambda pair: pair[0]):
            row = 0
            for table in _regrouped(as_table(own, self.columns, place) for _, own in batches):
                yield Piece(place, row, position + row, table.slice)
                row += table.num_rows
            position += row


class Stream(Batches):
    """What can be read only once. The pieces that `head` has seen are kept for the pass."""

    can_reread = False

    def __init__(self, columns: Sequence[str], batches: Iterable[Any]) -> None:
        super().__init__(columns, lambda: (("the stream", batch) for batch in batches))
        self.rest = super().pieces()
        self.spool: Spool | None = None

    def keep(self, most: float) -> None:
        with suppress(OSError):  # there may be no folder to write in
            self.spool = Spool(most)

    def release(self) -> None:
        if self.spool is not None:
            self.spool.discard()

    def pieces(self) -> Iterator[Piece]:
        if self.can_reread and self.spool is not None:
            yield from self.spool.pieces()
            return
        for piece in self.rest:
            if self.spool is not None and not self.spool.add(piece):
                self.spool = None
            yield piece
        self.can_reread = self.spool is not None

    def head(self, most: int) -> tuple[list[Piece], bool]:
        found, is_all = first_pieces(self.rest, most)
        held = deque(found)  # each is let go once it has been read
        self.rest = chain((held.popleft() for _ in range(len(held))), self.rest)
        return found, is_all


def _regrouped(tables: Iterable[Any]) -> Iterator[Any]:
    held: list[Any] = []
    n_rows = 0
    for table in tables:
        for start in range(0, table.num_rows, PIECE_ROWS):
            part = table.slice(start, PIECE_ROWS)
            if held and (n_rows + part.num_rows > PIECE_ROWS or part.schema != held[0].schema):
                yield pyarrow().concat_tables(held)
                held, n_rows = [], 0
            held.append(part)
            n_rows += part.num_rows
    if held:
        yield pyarrow().concat_tables(held)


def _is_a(source: Any, module: str, kind: str) -> bool:
    """A library that has not been imported cannot have made `source`."""
    return module in sys.modules and isinstance(source, getattr(sys.modules[module], kind))


def _begin(*owners: Any) -> None:
    """Raise if a fit, even one that failed, has taken rows from the stream of these `owners`."""
    for owner in owners:
        with suppress(TypeError):  # not every iterator can be referred to weakly
            if owner in _BEGUN:
                raise ValueError(
                    "An earlier fit has taken rows from the source of Partitions. A stream can be "
                    "read only once: open it again."
                )
            _BEGUN.add(owner)


def open_source(partitions: Partitions, columns: Sequence[str]) -> Source:
    """The reader of their source."""
    source = partitions.source
    arrow = pyarrow()
    paths = source if isinstance(source, list | tuple) else [source]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return ParquetFiles(paths, columns)
    if _is_a(source, "dask.dataframe", "DataFrame"):
        return DaskFrame(source, columns)
    for module, kind, batches in (
        ("pyarrow.dataset", "Dataset", _of_dataset),
        ("polars", "LazyFrame", _of_lazy_frame),
        ("duckdb", "DuckDBPyRelation", _of_relation),
    ):
        if _is_a(source, module, kind):
            return Batches(columns, partial(batches, source, list(columns)))
    if is_frame(source):
        found = Batches(columns, partial(_of_frame, source))
        found.n_pieces = -(-len(source) // PIECE_ROWS)
        return found
    if _is_a(source, "pyarrow.dataset", "Scanner"):
        return Stream(columns, source.to_reader())
    if isinstance(source, Iterator | arrow.RecordBatchReader):
        _begin(partitions, source)
        return Stream(columns, source)
    if hasattr(source, "__arrow_c_stream__"):
        _begin(partitions)
        return Stream(columns, arrow.RecordBatchReader.from_stream(source))
    raise TypeError(
        "Partitions takes a Parquet file, folder or glob, an Arrow dataset or stream, a polars "
        "LazyFrame, a DuckDB relation, a Dask DataFrame, or a frame in memory; got "
        f"{type(source).__name__}."
    )


def _of_frame(frame: Any) -> Placed:
    for start in range(0, len(frame), PIECE_ROWS):
        rows = slice(start, start + PIECE_ROWS)
        yield "the frame", frame.iloc[rows] if _is_a(frame, "pandas", "DataFrame") else frame[rows]


def _of_dataset(dataset: Any, columns: list[str]) -> Placed:
    require_columns(columns, dataset.schema.names, "the dataset")
    arrow = pyarrow()
    options = {"columns": columns, "batch_size": PIECE_ROWS, "batch_readahead": 1}
    try:
        fragments = list(dataset.get_fragments())
    except ValueError:  # a filtered dataset has none, and its rows are not those of its files
        scanner = dataset.scanner(fragment_readahead=1, **options)
        yield from (("the dataset", batch) for batch in scanner.to_batches())
        return
    for fragment in fragments:
        is_file, row = isinstance(fragment, arrow.dataset.FileFragment), 0
        place = f"the file {fragment.path!r}" if is_file else "the dataset"
        try:
            # Arrow would fill a column that one file lacks with nulls.
            keys = arrow.dataset.get_partition_keys(fragment.partition_expression)
            own = fragment.physical_schema.names
            for batch in fragment.to_batches(schema=dataset.schema, **options):
                yield place, batch.select([k for k in columns if k in own or k in keys])
                row += batch.num_rows
        except (OSError, arrow.ArrowInvalid, arrow.ArrowNotImplementedError) as error:
            raise ValueError(f"Cannot read {place}, from row {row} on: {error}") from error


def _of_lazy_frame(frame: Any, columns: list[str]) -> Placed:
    require_columns(columns, frame.collect_schema().names(), "the LazyFrame")
    for batch in frame.select(columns).collect_batches(chunk_size=PIECE_ROWS):
        yield "the LazyFrame", batch


def _of_relation(relation: Any, columns: list[str]) -> Placed:
    require_columns(columns, relation.columns, "the relation")
    chosen = relation.project(", ".join('"' + name.replace('"', '""') + '"' for name in columns))
    is_recent = hasattr(type(chosen), "to_arrow_reader")
    for batch in (chosen.to_arrow_reader if is_recent else chosen.fetch_arrow_reader)(PIECE_ROWS):
        yield "the relation", batch
