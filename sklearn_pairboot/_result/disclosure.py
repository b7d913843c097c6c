"""Keeps the figures of single rows out of a result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._counts import Array
from .._notice import Notice
from .curves import Curve
from .records import Replicates
from .table import MARGIN_COLUMNS, ResultTable, Row, Tables

_WITHHELD = " Its figures are withheld from reports, since they are those of a single row."
_SAYS_NOTHING_OF_A_ROW = {"rows", "units", "effective_units", "n_undefined", "target", "horizon"}
_SAYS_NOTHING_OF_A_ROW |= {*MARGIN_COLUMNS, "is_worse", "is_better"}


def _lone_segments(support: ResultTable) -> set[str]:
    sizes = zip(support.columns["segment"], support.columns["rows"], strict=True)
    return {label for label, n in sizes if n == 1}


def _blanked(row: Row) -> Row:
    return {
        key: value if isinstance(value, str) or key in _SAYS_NOTHING_OF_A_ROW else None
        for key, value in row.items()
    }


def without_lone_segments(table: ResultTable, support: ResultTable) -> ResultTable:
    """Contrasts or a backtest, without what rests on a segment of one row."""
    if not (lone := _lone_segments(support)):
        return table
    unjudged = {"status": "none"} if "status" in table.columns else {}
    rows = [
        {**_blanked(row), **unjudged} if lone & {row["segment"], row.get("reference")} else row
        for row in table
    ]
    return ResultTable.from_rows(rows, table.columns)


def without_lone_rows(
    tables: Tables, notices: Sequence[Notice], replicates: Replicates
) -> tuple[Tables, Sequence[Notice], Replicates]:
    """The same, without the figures of any segment of one row."""
    if not (lone := _lone_segments(tables.support)):
        return tables, notices, replicates

    def cleared(values: Array, table: ResultTable) -> Array:
        return np.where([row["segment"] in lone for row in table], np.nan, values)

    kept = {
        name: [_blanked(row) if row["segment"] in lone else row for row in table]
        for name, table in tables._asdict().items()
    }
    kept["undefined"] = [row for row in tables.undefined if row["segment"] not in lone]
    return (
        Tables(*map(ResultTable.from_rows, kept.values(), (table.columns for table in tables))),
        [
            notice._replace(message=notice.message + _WITHHELD * (notice.segment in lone))
            for notice in notices
            if notice.segment not in lone or notice.code == "few_units"
        ],
        Replicates(
            cleared(replicates.differences, tables.results),
            cleared(replicates.scores, tables.scores),
        ),
    )


def without_lone_bins(curve: Curve) -> Curve:
    """`curve` without its bins of one row, each of which is that row's prediction and outcome."""
    lines = {
        name: ResultTable.from_rows([row for row in line if row.get("rows") != 1], line.columns)
        for name, line in curve.lines.items()
    }
    return replace(curve, lines=lines)
