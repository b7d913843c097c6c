"""Which rows belong together."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._counts import Array
from .._notice import Notice
from .columns import factorize, near_duplicates, refuse_near_duplicates, refuse_rounded_ids
from .containers import as_column, named_columns


class Grouping(NamedTuple):
    """Each row's unit and, where a second grouping crosses the units, its group in that."""

    unit: Array
    crossed: Array | None
    notices: list[Notice]
    inner: Array | None = None
    """Each row's group in the column that lies within all the others, if one does."""


def cells(first: Array, second: Array) -> Array:
    """Number the combinations of two columns of codes, in order of first appearance."""
    return pd.factorize(first.astype(np.int64) * (int(second.max()) + 1) + second)[0]


def lies_within(inner: Array, outer: Array) -> bool:
    """Whether all rows with one code of `inner` have one code of `outer`."""
    of_inner = np.empty(int(inner.max()) + 1, dtype=outer.dtype)
    of_inner[inner] = outer
    return bool((of_inner[inner] == outer).all())


def group_columns(groups: Any, n_rows: int) -> list[tuple[str, Any]]:
    """The named columns of the ``groups`` argument."""
    if isinstance(groups, pd.MultiIndex):
        groups = dict(enumerate(map(groups.get_level_values, range(groups.nlevels))))
    elif isinstance(groups, np.ndarray) and groups.dtype.names:
        groups = {name: groups[name] for name in groups.dtype.names}
    columns = [] if groups is None else named_columns(groups, "groups", n_rows)
    if groups is not None and not columns:
        raise ValueError("groups holds no column. Leave it out if the rows are independent.")
    return columns


def read_groups(columns: list[Any], n_rows: int) -> Grouping:
    """The units are the groups of the coarsest column, whatever the order of the columns."""
    if not columns:
        return Grouping(np.arange(n_rows, dtype=np.uint32), None, [])
    read = [_read_column(column) for column in columns]
    outer: list[Array] = []
    for codes in sorted((codes for codes, _ in read), key=lambda c: (c.max(), c.tobytes())):
        if not any(lies_within(codes, other) for other in outer):
            outer.append(codes)
    if len(outer) > 2:
        raise ValueError(
            f"groups holds {len(outer)} columns that cross each other, and at most two can. Keep "
            "the two within which rows are most alike; pass one that is time as dates."
        )
    notices = list(dict.fromkeys(notice for _, own in read for notice in own))
    # A column of the rows' own ids groups nothing.
    shared = [codes for codes, _ in read if codes.max() + 1 < n_rows] or outer
    inner = max(shared, key=np.max)
    is_nested = all(lies_within(inner, other) for other in shared if other is not inner)
    crossed = outer[1] if len(outer) > 1 else None
    return Grouping(outer[0], crossed, notices, inner if is_nested else None)


def _read_column(groups: Any) -> tuple[Array, list[Notice]]:
    groups = as_column(groups, "groups")
    unit, distinct = factorize(groups, "groups")
    refuse_rounded_ids(groups, "groups")
    if distinct.size == 1:
        raise ValueError(
            "groups holds only one group, so every resample would be the same. Pass the units "
            "that vary, or leave groups out if the rows are independent."
        )
    notices = []
    if pair := near_duplicates(distinct):
        # Generated ids often differ by case alone, so that is no error.
        refuse_near_duplicates(distinct, "groups", ignore_case=False)
        advice = "If they are one, clean the column with .str.lower()."
        message, detail = (
            f"groups holds {labels}, which are resampled as two groups. {advice}"
            for labels in ("labels that differ only by case", f"both {pair[0]!r} and {pair[1]!r}")
        )
        notices.append(Notice("similar_groups", message, detail=detail))
    return unit.astype(np.uint32), notices
