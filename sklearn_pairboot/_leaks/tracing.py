"""Which groups an estimator holds, however deep it sits.

An inner estimator is given only X and y. Earlier steps may have changed X beyond recognition, but
the order of y's values survives, so that identifies which of the known subsets of rows it is.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._cohort.containers import as_array
from .._cohort.pairing import count_rows
from .._counts import Array

Splits = list[tuple[Array, Array]]


class TracedRows(NamedTuple):
    """The rows that an estimator was given."""

    position: Array | None
    """Where each stands in the resample's training rows; None unless that is certain."""
    unit: Array
    """Equal for rows that must stay together, and numbered in the training rows' order."""


def joined(partitions: list[Array]) -> Array:
    """Codes that keep together whatever any of `partitions` does."""
    n_rows = partitions[0].size
    firsts = [_first_of_kind(codes) for codes in partitions]
    rows = np.tile(np.arange(n_rows), len(firsts))
    links = sparse.coo_array((np.ones(rows.size), (rows, np.concatenate(firsts))), (n_rows, n_rows))
    return pd.factorize(connected_components(links, directed=False)[1])[0]


def _first_of_kind(codes: Array) -> Array:
    _, first, kind = np.unique(codes, return_index=True, return_inverse=True)
    return first[kind]


def _ranks(y: Any, n_rows: int) -> Array:
    """A row per column of y, unchanged by label encoding or any increasing transform."""
    if y is None:
        return np.zeros((1, n_rows), dtype=np.intp)
    columns = as_array(y, "y").reshape(n_rows, -1).T
    return np.array([np.unique(column, return_inverse=True)[1] for column in columns])


def _is_same(seen: Array, known: Array) -> bool:
    return all((known == column).all(axis=1).any() for column in seen)


def _is_recoded(seen: Array, known: Array) -> bool:
    """Whether classes were merged or renamed, as for one class against the rest."""
    has_few_classes = len(known) == 1 and 4 * known.max() < known.size
    return has_few_classes and bool((seen == seen[:, _first_of_kind(known[0])]).all())


class Tracer:
    """The training rows of one resample, and the subsets that inner splits have made of them."""

    def __init__(self, unit: Array, y: Any) -> None:
        self.unit = pd.factorize(unit)[0]
        self.subsets: dict[bytes, tuple[Array, Array]] = {}
        self._keep(np.arange(unit.size), _ranks(y, unit.size))

    def __deepcopy__(self, memo: Any) -> "Tracer":
        return self

    def _keep(self, position: Array, ranks: Array) -> None:
        self.subsets[position.tobytes() + ranks.tobytes()] = (position, ranks)

    def announce(self, position: Array, y: Any, splits: Splits) -> Splits:
        """Note the training sets that inner estimators will be given, as indices into `position`.

        Where sorted labels make two of them look alike, one is returned shuffled.
        """
        ranks, looks, announced = _ranks(y, position.size), set(), []
        generator = np.random.default_rng(0)
        for train, test in splits:
            order, own = train, _ranks(ranks[:, train].T, train.size)
            if own.tobytes() in looks and own.any():
                order = generator.permutation(train)
                own = _ranks(ranks[:, order].T, train.size)
            looks.add(own.tobytes())
            self._keep(position[order], own)
            announced.append((order, test))
        return announced

    def locate(self, X: Any, y: Any) -> TracedRows | None:
        """The rows behind X and y, or None if something in between has dropped or added rows."""
        n_rows = count_rows(X, "X")
        seen = _ranks(y, n_rows)
        sized = [subset for subset in list(self.subsets.values()) if subset[0].size == n_rows]
        for matches in (_is_same, _is_recoded):
            found = list({p.tobytes(): p for p, known in sized if matches(seen, known)}.values())
            if len(found) == 1:
                return TracedRows(found[0], self.unit[found[0]])
            if found:
                # Respecting every candidate respects the true one.
                return TracedRows(None, joined([self.unit[p] for p in found]))
        return None
