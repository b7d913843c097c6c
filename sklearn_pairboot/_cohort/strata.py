"""Which stratum each unit is drawn from."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from .._counts import Array, tally
from .._notice import Notice
from .columns import factorize, refuse_near_duplicates
from .containers import as_column

_MANY_STRATA = 20
_SMALL_STRATUM = 10


def read_labels(columns: list[tuple[str, Any]], n_rows: int, *, grouped: bool) -> Array:
    """One integer per row for its combination of the `stratify` columns."""
    combined = np.zeros(1, dtype=np.intp)
    for _, column in columns:
        codes, distinct = factorize(as_column(column, "stratify"), "stratify")
        refuse_near_duplicates(distinct, "stratify")
        if distinct.dtype.kind == "f" and (distinct != np.round(distinct)).any():
            raise _continuous("non-integer numbers")
        combined = pd.factorize(combined * distinct.size + codes)[0]
    n_labels = combined.max() + 1
    if not grouped and n_labels > _MANY_STRATA and n_rows < _SMALL_STRATUM * n_labels:
        raise _continuous(f"{n_labels} distinct values in {n_rows} rows")
    return combined


def _continuous(found: str) -> ValueError:
    return ValueError(
        f"stratify looks continuous: it holds {found}. Tiny strata leave little to resample and "
        "make intervals too narrow. Bin it, such as with pd.qcut(column, 5); or, if it says which "
        "rows belong together, pass it as groups."
    )


def assign_strata(
    labels: Array, unit: Array, n_units: int, copies: Array | None = None
) -> tuple[Array, list[Notice]]:
    """Each unit's stratum, numbered in order of first appearance."""
    stratum = labels if n_units == labels.size else _label_sets(labels, unit, n_units)
    sizes = tally(stratum, copies)
    alone = np.flatnonzero(sizes == 1)
    if not alone.size:
        return stratum, []
    # A stratum of one would be in every resample, and its variation would be lost.
    if alone.size > 1:
        pool, action = alone[0], "were pooled into one stratum"
    else:
        pool = np.argmin(np.where(sizes > 1, sizes, np.inf))
        action = "was merged into the smallest other stratum"
    notice = Notice(
        "pooled_strata",
        f"{alone.size} of {sizes.size} strata held a single unit and {action}, since a lone unit "
        "cannot vary. Use coarser strata to choose the merge yourself.",
    )
    return pd.factorize(np.where(sizes[stratum] == 1, pool, stratum))[0], [notice]


def _label_sets(labels: Array, unit: Array, n_units: int) -> Array:
    """Number the sets of labels that the groups hold."""
    n_labels = labels.max() + 1
    owner, label = np.divmod(np.unique(unit.astype(np.int64) * n_labels + labels), n_labels)
    ends = np.searchsorted(owner, np.arange(n_units + 1)) * label.itemsize
    packed = label.tobytes()
    sets = [packed[start:stop] for start, stop in pairwise(ends.tolist())]
    return pd.factorize(np.array(sets, dtype=object))[0]
