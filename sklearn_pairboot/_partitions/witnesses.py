"""A few real rows, for the checks and allowances that sums cannot serve.

They are chosen by the hash of their contents, so they do not depend on the order of the rows.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._cohort.outcome import Outcome
from .._counts import Array
from .._frozen.rare import expectations
from .histogram import score_keys
from .rows import Rows
from .smallest import Smallest, join_columns

BUCKET = "\0bucket"
"""The key of each row's bucket among the columns, which no column of a source has."""
_DRAW, _SIZE = "\0draw", "\0size"
_OF_A_CLASS, _TYPICAL, _EXTREME = 2048, 512, 32
_LEAST_SIZE = 1e-100  # or rows without any would all share one key
_LOWER_HALF = np.uint64(2**32 - 1)


class Drawn(NamedTuple):
    """The rows of a piece, of which those with the smallest `priority`, or `by_size`, are kept."""

    priority: Array
    by_size: Array | None
    columns: dict[str, Array]


@np.errstate(all="ignore")
def draw(rows: Rows, priority: Array, *, feels_events: bool, is_binary: bool) -> Drawn:
    """A row's size is about what the models expect it to add to the outcome's variation."""
    columns, weight = rows.columns | {BUCKET: rows.sample.unit}, rows.sample.weight
    if not feels_events:
        return Drawn(priority, None, columns)
    size = np.full(priority.size, _LEAST_SIZE)
    for model in rows.models:
        if (values := model.array.reshape(size.size, -1)[:, 0]).dtype.kind == "f":
            size += np.abs(values * (1 - values) if is_binary else values)
    if weight is not None:
        size = size * weight + _LEAST_SIZE**2
    # With weights, the first bit only marks the rows that have none.
    chance = priority * 2.0 ** (-64 if weight is None else -63)
    return Drawn(priority, (chance / size).view(np.uint64), columns | {_DRAW: chance, _SIZE: size})


class Witnesses:
    """Rows of any kind, where an event is likely or heavy, of each class, and with amounts."""

    def __init__(self) -> None:
        self.typical, self.likely = Smallest(_TYPICAL), Smallest(_TYPICAL)
        self.claims = Smallest(_OF_A_CLASS)
        self.by_class: dict[Hashable, Smallest] = {}
        self.class_weights: dict[Hashable, float] = {}
        self.extremes = [Smallest(_EXTREME), Smallest(_EXTREME), Smallest(1)]
        self.has_numbers = False

    def add_typical(self, drawn: Drawn, weight: Array | None, chosen: Array | None) -> None:
        self.typical.add(drawn.priority, chosen, weight, drawn.columns)
        if drawn.by_size is not None:
            self.likely.add(drawn.by_size, chosen, weight, drawn.columns)

    def add_others(self, rows: Rows, drawn: Drawn, *, has_amounts: bool) -> None:
        outcome, weight = rows.sample.outcome, rows.sample.weight
        priority, _, columns = drawn
        self.has_numbers |= outcome.classes is None
        labels = [] if outcome.classes is None else outcome.classes.tolist()
        for position, label in enumerate(labels):
            if (is_own := outcome.is_class(position)).any():
                total = np.count_nonzero(is_own) if weight is None else weight @ is_own
                self._of_class(label, float(total)).add(priority, is_own, weight, columns)
        if has_amounts:
            self.claims.add(priority, outcome.values != 0, weight, columns)
            for kept, key in zip(self.extremes, _extreme_keys(rows), strict=True):
                own = (key & ~_LOWER_HALF) | (priority & _LOWER_HALF)
                kept.add(own, None, weight, columns)

    def _of_class(self, label: Hashable, weight: float) -> Smallest:
        self.class_weights[label] = self.class_weights.get(label, 0.0) + weight
        return self.by_class.setdefault(label, Smallest(_OF_A_CLASS))

    def absorb(self, other: "Witnesses") -> None:
        self.has_numbers |= other.has_numbers
        self.typical.absorb(other.typical)
        self.likely.absorb(other.likely)
        self.claims.absorb(other.claims)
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

    @np.errstate(all="ignore")
    def standing_for_all(self) -> tuple[dict[str, Array], Array]:
        """Distinct rows, and for how many each stands: one over its chance of being kept."""
        parts = *self.extremes, self.claims, self.typical, self.likely
        columns = stacked([own.columns for own in parts])
        chance = np.fmax(
            self.typical.columns[_DRAW][-1], columns[_SIZE] * self.likely.hashes.view(float)[-1]
        )
        n_top, claims = sum(own.hashes.size for own in self.extremes), self.claims
        of_claims = chance[n_top:][: claims.hashes.size]
        of_claims[:] = np.fmax(of_claims, 1 if claims.is_complete else claims.columns[_DRAW][-1])
        chance[:n_top] = 1
        copies = np.concatenate([own.count for own in parts])
        copies = copies if self.typical.is_complete else copies / np.minimum(chance, 1)
        first = np.unique(columns[_DRAW], return_index=True)[1]
        return join_columns([columns], first), copies[first]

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
