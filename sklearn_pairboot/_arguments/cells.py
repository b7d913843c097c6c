"""The ``counts`` of rows that were aggregated: few are repeated, and many stay in their cells."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._cohort.columns import RowError, as_numbers, refuse
from .._cohort.containers import as_column, is_list_of_columns
from .._cohort.dates import Windows
from .._cohort.pairing import check_pairing, count_rows
from .._counts import Array, rows_from_counts
from .._metrics.arguments import could_be_column
from .._metrics.base import Metric
from .._predict.rows import take_rows
from .._predict.runs import Several
from .._resampling.blocks import Blocks

MOST_REPEATED, MOST_PER_CELL = 100_000, 16
"""Up to either, drawing the rows is about as quick as drawing a number for each cell."""
_MOST_VALUES = 10**8  # of X, once it is repeated
_LARGEST_TOTAL = 10**15  # floats count exactly up to 9e15


class Arguments(NamedTuple):
    """Those of ``fit`` that go by row.

    `source` is the user's row behind each of these, where ``counts`` has dropped or repeated any.
    """

    X: Any
    y: Any
    design: dict[str, Any]
    params: Any
    score_params: Any
    source: Array | None = None


def refuse_beside_counts(design: Mapping[str, Any], resampling: Any, refit: Any, cv: Any) -> None:
    """Raise for what needs to tell the copies of a row apart, whatever their number."""
    is_in_blocks = isinstance(resampling, Blocks)
    reasons = {
        "refit": (refit is not False, "a split would have to divide each row's copies"),
        "cv": (cv is not None, "a split would have to divide each row's copies"),
        "ids": (design["ids"] is not None, "the copies of a row would share its id"),
        "Blocks without dates": (is_in_blocks and design["dates"] is None, "copies have no order"),
        "a list in resampling": (
            resampling is not None and not is_in_blocks,
            "a position does not say which copies are drawn",
        ),
    }
    for name, (is_given, reason) in reasons.items():
        if is_given:
            raise ValueError(
                f"counts cannot be used with {name}: {reason}. Leave that out, or pass the rows "
                "one by one."
            )


def refuse_by_row(metrics: Sequence[Metric], total: int) -> None:
    """Raise for the metrics that cannot score cells."""
    for metric in metrics:
        traits = metric.traits
        if traits.is_replayed or traits.scores_groups or traits.needs == "censored":
            advice = "Use a built-in metric or make_metric, or pass" * traits.is_replayed or "Pass"
            raise ValueError(
                f"{metric.name!r} needs the rows one by one, but counts adds up to {total:,}, "
                f"which is too many to repeat. {advice} the rows themselves, or a sample of them."
            )


def apply_counts(counts: Any, given: Arguments) -> Arguments:
    """Drop the rows that count 0. Repeat the others, or put their counts in the design."""
    columns: dict[str, Any] = {}
    n_rows = count_rows(counts, "counts")
    _each_column(given, n_rows, columns.setdefault)
    columns["counts"] = counts
    check_pairing(columns, count_rows(next(iter(columns.values())), "X"))
    copies = _read_counts(counts)
    for name in ("sample_weight", "exposure"):
        own = given.design[name]
        if own is not None and np.ptp(copies) and np.array_equal(as_column(own, name), copies):
            raise ValueError(
                f"counts and {name} are the same column, so each row would count twice over. "
                f"With counts, y and {name} describe one of the rows, not their total. "
                f"Leave {name} out."
            )
    rows, total = np.flatnonzero(copies), int(copies.sum())
    width = math.prod(getattr(given.X, "shape", ())[1:])
    is_few = total <= max(MOST_REPEATED, MOST_PER_CELL * rows.size)
    if is_repeated := total == rows.size or (is_few and total * width <= _MOST_VALUES):
        rows = rows_from_counts(copies)
    if not np.array_equal(rows, np.arange(n_rows)):
        # A fresh index pairs with any other, but would not once rows are taken from it.
        indexes = [c.index for c in columns.values() if isinstance(c, pd.Series | pd.DataFrame)]
        fresh = pd.RangeIndex(n_rows)
        index = next((own for own in indexes if not own.equals(fresh)), fresh)[rows]
        given = _each_column(given, n_rows, lambda _, column: _take(column, rows, index))
        given = given._replace(source=rows)
    return given if is_repeated else given._replace(design=given.design | {"counts": copies[rows]})


@contextmanager
def naming_rows(source: Array | None) -> Iterator[None]:
    """Make errors give a row's number as the user counts it."""
    try:
        yield
    except RowError as error:
        if source is not None:
            before, row, after = error.args
            error.args = before, int(source[row]), after
        raise


def _read_counts(counts: Any) -> Array:
    given = as_column(counts, "counts")
    numbers = as_numbers(given, "counts").astype(np.float64)
    advice = "Each is a number of rows. To weight rows, pass sample_weight."
    refuse(numbers < 0, given, "counts", "negative values", advice)
    refuse(numbers % 1 != 0, given, "counts", "values that are not whole numbers", advice)
    if not numbers.any():
        raise ValueError("counts is zero in all rows, so there is nothing to score.")
    if numbers.sum() > _LARGEST_TOTAL:
        raise ValueError(
            f"counts adds up to {numbers.sum():.3g}, and the limit is {_LARGEST_TOTAL:.0e} rows. "
            "Check that the column holds numbers of rows."
        )
    return numbers.astype(np.int64)


def _each_column(given: Arguments, n_rows: int, change: Callable[[str, Any], Any]) -> Arguments:
    """The same arguments, with ``change(name, column)`` for whatever has an entry per row."""

    def each(name: str, data: Any, *, may_be_several: bool = False) -> Any:
        if data is None or isinstance(data, Windows):
            return data
        if isinstance(data, Several):
            runs = enumerate(data.predictions, 1)
            return type(data)([each(f"{data.noun} {i} of {name}", own) for i, own in runs])
        if isinstance(data, Mapping):
            return {key: each(f"{name} under {key!r}", own) for key, own in data.items()}
        if may_be_several and isinstance(data, list | tuple):
            has_windows = any(isinstance(item, Windows) for item in data)
            if has_windows or not data or is_list_of_columns(data, n_rows):
                return [each(f"{name}[{i}]", own) for i, own in enumerate(data)]
        return change(name, data)

    X, y, params = each("X", given.X), each("y", given.y), given.params
    design = {
        name: each(name, data, may_be_several=name in ("groups", "stratify", "by"))
        for name, data in given.design.items()
    }
    if isinstance(params, Mapping):
        params = {
            key: each(f"params[{key!r}]", own) if could_be_column(own, n_rows) else own
            for key, own in params.items()
        }
    return Arguments(X, y, design, params, each("score_params", given.score_params))


def _take(data: Any, rows: Array, index: pd.Index) -> Any:
    if isinstance(data, pd.Series | pd.DataFrame):
        return data.take(rows).set_axis(index)
    if isinstance(data, list | tuple | range):
        return [data[row] for row in rows.tolist()]
    # Arrays of NumPy would be flattened by take; those of pandas and Arrow have no other way.
    is_own = type(data).__module__.partition(".")[0] in ("pandas", "pyarrow")
    return data.take(rows) if is_own else take_rows(data, rows)
