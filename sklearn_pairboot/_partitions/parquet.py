"""Parquet files. Each is read with its own types, which need not be those of the others."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .arrow import pyarrow
from .pieces import PIECE_ROWS, Piece, Source, require_columns

_LARGEST_RUN = 4 * PIECE_ROWS  # a larger row group is read in batches
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class ParquetFiles(Source):
    """All footers are read first, so that a missing column or a cut-off file costs no scan."""

    def __init__(self, paths: Sequence[Any], columns: Sequence[str]) -> None:
        super().__init__(columns)
        files = [file for path in paths for file in _list_files(os.fspath(path))]
        if len({file.resolve() for file in files}) < len(files):
            raise ValueError("The source names a file twice, whose rows would count twice.")
        self.files = [
            _File(file, keys, columns) for file, keys in zip(files, _keys(files), strict=True)
        ]
        self.n_pieces = sum(
            1 if n_rows <= _LARGEST_RUN else -(-n_rows // PIECE_ROWS)
            for file in self.files
            for _, n_rows in file.runs
        )

    def pieces(self) -> Iterator[Piece]:
        position = 0
        for file in self.files:
            row = 0
            for groups, n_rows in file.runs:
                if n_rows <= _LARGEST_RUN:
                    yield Piece(file.place, row, position + row, partial(file.read, groups, row))
                    row += n_rows
                    continue
                for table in file.batches(groups, row):
                    yield Piece(file.place, row, position + row, table.slice)
                    row += table.num_rows
            position += row


class _File:
    def __init__(self, path: Path, keys: dict[str, Any], columns: Sequence[str]) -> None:
        self.path, self.place = path, f"the file {str(path)!r}"
        with self._opened(0) as file:
            names, footer = file.schema_arrow.names, file.metadata
            sizes = [footer.row_group(i).num_rows for i in range(footer.num_row_groups)]
        require_columns(columns, [*names, *(key for key in keys if key not in names)], self.place)
        self.stored = [name for name in columns if name in names]
        self.keys = {name: keys[name] for name in columns if name not in names}
        self.runs: list[tuple[list[int], int]] = []
        for group, size in enumerate(sizes):
            if self.runs and self.runs[-1][1] + size <= PIECE_ROWS:
                self.runs[-1] = [*self.runs[-1][0], group], self.runs[-1][1] + size
            elif size:
                self.runs.append(([group], size))

    @contextmanager
    def _opened(self, row: int) -> Iterator[Any]:
        arrow = pyarrow()
        try:
            options = {"page_checksum_verification": True, "buffer_size": 2**20}
            with arrow.parquet.ParquetFile(self.path, pre_buffer=False, **options) as file:
                yield file
        except MemoryError:
            raise
        except (OSError, arrow.ArrowException) as error:
            raise ValueError(
                f"Cannot read {self.place} as Parquet, from row {row} on: {str(error).strip()} "
                "If it is damaged, write it again; if it is no part of the data, leave it out "
                "with a glob such as 'folder/*.parquet'."
            ) from error

    def _with_keys(self, table: Any) -> Any:
        for name, value in self.keys.items():
            table = table.append_column(name, pyarrow().repeat(value, table.num_rows))
        return table

    def read(self, groups: list[int], row: int) -> Any:
        with self._opened(row) as file:
            return self._with_keys(file.read_row_groups(groups, self.stored, use_threads=False))

    def batches(self, groups: list[int], row: int) -> Iterator[Any]:
        with self._opened(row) as file:
            for batch in file.iter_batches(PIECE_ROWS, groups, self.stored, use_threads=False):
                yield self._with_keys(pyarrow().table(batch))


def _list_files(path: str) -> list[Path]:
    if "://" in path:
        raise ValueError(
            f"{path!r} is no local path. Open it with pyarrow.dataset.dataset or "
            "dask.dataframe.read_parquet, and pass that."
        )
    path = os.path.expanduser(path)
    if os.path.exists(path):
        matches = [Path(path)]
    else:
        named = list(filter(_is_aside, Path(path).parts))  # what the pattern asks for by name
        matches = [
            match
            for match in map(Path, glob.glob(path, recursive=True))
            if all(any(fnmatch(p, own) for own in named) for p in filter(_is_aside, match.parts))
        ]
    files = {file for match in matches for file in _files_in(match)}
    if not files:
        raise FileNotFoundError(f"There is no Parquet file at {path!r}.")
    return sorted(files)


def _is_aside(name: str) -> bool:
    """Writers keep their markers and checksums under such names."""
    return name.startswith(("_", "."))


def _files_in(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    if (path / "_delta_log").exists():
        raise ValueError(
            f"{str(path)!r} is a Delta table, whose files may hold deleted rows. Open it with a "
            "reader of that format, and pass its Arrow dataset."
        )
    for inner in path.iterdir():
        if not _is_aside(inner.name):
            yield from _files_in(inner)


def _keys(files: Sequence[Path]) -> list[dict[str, Any]]:
    """By file, the columns that folders such as ``country=DE`` stand for."""
    found: list[dict[str, Any]] = []
    for file in files:
        pairs = (part.split("=", 1) for part in file.parent.parts if "=" in part)
        found.append({unquote(k): None if v == _NO_VALUE else unquote(v) for k, v in pairs})
    for name in {name for keys in found for name in keys}:
        holders = [keys for keys in found if keys.get(name) is not None]
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", keys[name]) for keys in holders):
            for keys in holders:
                keys[name] = int(keys[name])
        elif all(keys[name].lower() in ("true", "false") for keys in holders):
            for keys in holders:
                keys[name] = keys[name].lower() == "true"
    return found
