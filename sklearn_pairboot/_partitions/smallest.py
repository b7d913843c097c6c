"""Samples that do not depend on the order of the rows: whatever has the smallest hashes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from .._counts import Array

_LARGEST = np.iinfo(np.uint64).max


class Smallest:
    """The `size` smallest distinct hashes, in ascending order.

    Attributes
    ----------
    count, weight : ndarray
        Of all rows with each hash. One that is kept at the end was kept from its first row on.
    columns : dict
        The values of one such row.
    """

    def __init__(self, size: int) -> None:
        self.size, self.hashes = size, np.empty(0, np.uint64)
        self.count: Array = np.empty(0)
        self.weight: Array = np.empty(0)
        self.columns: dict[str, Array] = {}

    @property
    def is_complete(self) -> bool:
        return self.hashes.size < self.size

    def n_distinct(self) -> int:
        """Exact if it `is_complete`; else to three digits, from how densely the hashes lie."""
        if self.is_complete:
            return self.hashes.size
        return max(int(float(f"{(self.size - 1) * 2.0**64 / self.hashes[-1]:.3g}")), self.size)

    def add(
        self,
        hashes: Array,
        among: Array | None = None,
        weight: Array | None = None,
        columns: Mapping[str, Array] | None = None,
    ) -> None:
        """Add all rows, or those that `among` marks or lists."""
        limit = _LARGEST if self.is_complete else self.hashes[-1]
        if among is None or among.dtype == bool:
            rows = np.flatnonzero(hashes <= limit if among is None else (hashes <= limit) & among)
        else:
            rows = among[hashes[among] <= limit]
        if rows.size > 16 * self.size:
            low = rows[hashes[rows] <= np.partition(hashes[rows], 4 * self.size)[4 * self.size]]
            rows = low if pd.unique(hashes[low]).size >= self.size else rows
        if not rows.size:
            return
        codes, distinct = pd.factorize(hashes[rows])
        new, one = Smallest(self.size), np.empty(distinct.size, np.intp)
        one[codes] = rows
        kept = np.argsort(distinct)[: self.size]
        new.hashes, new.count = distinct[kept], np.bincount(codes)[kept]
        new.weight = new.count if weight is None else np.bincount(codes, weight[rows])[kept]
        new.columns = {name: column[one[kept]] for name, column in (columns or {}).items()}
        self.absorb(new)

    def absorb(self, other: "Smallest") -> None:
        if not other.hashes.size:
            return
        hashes = np.concatenate([self.hashes, other.hashes])
        order = np.argsort(hashes, kind="stable")
        starts = np.flatnonzero(np.append(True, np.diff(hashes[order]) != 0))
        self.count, self.weight = (
            np.add.reduceat(np.concatenate(pair)[order], starts)[: self.size]
            for pair in ((self.count, other.count), (self.weight, other.weight))
        )
        kept = order[starts[: self.size]]
        self.hashes, self.columns = hashes[kept], join_columns([self.columns, other.columns], kept)


def join_columns(parts: list[dict[str, Array]], rows: Array | slice) -> dict[str, Array]:
    """Some `rows` of several tables, one under the other."""
    parts = [part for part in parts if part]
    names = parts[0] if parts else ()
    return {name: np.concatenate([part[name] for part in parts])[rows] for name in names}
