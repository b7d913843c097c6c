"""A few real rows, for the checks and allowances that sums cannot serve.

They are chosen by the hash of their contents, so they do not depend on the order of the rows.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from .._cohort.outcome import Outcome
from .._counts import Array
from .._frozen.rare import expectations
from .histogram import score_keys
from .rows import Rows
from .smallest import Smallest, join_columns

BUCKET = "\0bucket"
"""The key of each row's bucket among the columns, which no column of a source has."""
_OF_A_CLASS, _TYPICAL, _EXTREME = 2048, 512, 32
_LOWER_HALF = np.uint64(2**32 - 1)


class Witnesses:
    """Rows of any kind, rows of each class, and rows with extreme amounts."""

    def __init__(self) -> None:
        self.typical = Smallest(_TYPICAL)
        self.by_class: dict[Hashable, Smallest] = {}
        self.class_weights: dict[Hashable, float] = {}
        self.extremes = [Smallest(_EXTREME), Smallest(_EXTREME), Smallest(1)]
        self.has_numbers = False

    def add_typical(self, rows: Rows, priority: Array, chosen: Array | None) -> None:
        columns = rows.columns | {BUCKET: rows.sample.unit}
        self.typical.add(priority, chosen, rows.sample.weight, columns)

    def add_others(self, rows: Rows, priority: Array, *, has_amounts: bool) -> None:
        outcome, weight = rows.sample.outcome, rows.sample.weight
        columns = rows.columns | {BUCKET: rows.sample.unit}
        self.has_numbers |= outcome.classes is None
        labels = [] if outcome.classes is None else outcome.classes.tolist()
        for position, label in enumerate(labels):
            if (is_own := outcome.is_class(position)).any():
                total = np.count_nonzero(is_own) if weight is None else weight @ is_own
                self._of_class(label, float(total)).add(priority, is_own, weight, columns)
        if has_amounts:
            for kept, key in zip(self.extremes, _extreme_keys(rows), strict=True):
                own = (key & ~_LOWER_HALF) | (priority & _LOWER_HALF)
                kept.add(own, None, weight, columns)

    def _of_class(self, label: Hashable, weight: float) -> Smallest:
        self.class_weights[label] = self.class_weights.get(label, 0.0) + weight
        return self.by_class.setdefault(label, Smallest(_OF_A_CLASS))

    def absorb(self, other: "Witnesses") -> None:
        self.has_numbers |= other.has_numbers
        self.typical.absorb(other.typical)
        for label, kept in other.by_class.items():
            self._of_class(label, other.class_weights[label]).absorb(kept)
        for own, kept in zip(self.extremes, other.extremes, strict=True):
            own.absorb(kept)

    @property
    def classes(self) -> list[Hashable]:
        return [] if self.has_numbers else sorted(self.by_class, key=str)

    def cohort(self, total: float) -> tuple[dict[str, Array], Array]:
        """Rows that hold every class, and weights with which they stand for all rows."""
        if self.classes:
            parts = [(self.by_class[label], self.class_weights[label]) for label in self.classes]
        else:
            parts = [(self.typical, total), *((own, own.weight.sum()) for own in self.extremes)]
        weights = [own.weight * (whole / (own.weight.sum() or 1)) for own, whole in parts]
        return stacked([own.columns for own, _ in parts]), np.concatenate(weights)

    def unusual(self) -> list[dict[str, Array]]:
        """A row of each class, or else those with extreme amounts."""
        firsts = [join_columns([self.by_class[k].columns], slice(1)) for k in self.classes]
        return firsts or [own.columns for own in self.extremes]


def stacked(parts: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    return join_columns(list(map(dict, parts)), slice(None))


def _extreme_keys(rows: Rows) -> Iterator[Array]:
    """The largest totals, those furthest above what was expected, and the lowest amount."""
    sample = rows.sample
    amounts = sample.outcome.values.astype(np.float64, copy=False)
    yield ~score_keys(amounts if sample.weight is None else amounts * sample.weight)
    expected = expectations(rows.models, Outcome(amounts)).mean(axis=0)
    is_known = (expected > 0) if sample.weight is None else (expected > 0) & (sample.weight > 0)
    yield ~score_keys(np.divide(amounts, expected, out=np.zeros(amounts.size), where=is_known))
    yield score_keys(amounts)
