"""One piece, checked and read as the metrics read any rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.columns import as_numbers, listing, refuse
from .._cohort.outcome import Outcome, Unobserved, read_outcome
from .._cohort.segments import read_segments
from .._cohort.weights import per_exposure
from .._counts import Array
from .._metrics.arguments import read_column
from .._predict.precomputed import Precomputed, read_precomputed
from .arrow import codes_of, hash_ids, values_of
from .hashing import buckets_of, hash_numbers
from .names import Names
from .pieces import Piece

Level = tuple[str, str] | None
"""A segment's column and level; None for all rows."""


class Rows(NamedTuple):
    """A piece. Its sample's units are the buckets.

    Attributes
    ----------
    identities : dict
        For "groups" and "ids", where given: each row's hash, and the kind of values that they are.
    unit : ndarray
        The hash of each row's group, or else of its id, or else of its position.
    """

    table: Any
    columns: dict[str, Array]
    sample: Sample
    models: list[Precomputed]
    identities: dict[str, tuple[Array, str]]
    unit: Array


@dataclass(frozen=True, kw_only=True)
class RowReader:
    """What must be the same for every piece.

    Attributes
    ----------
    has_classes : bool or None
        None where y is read as classes if it is text, or holds only the `classes`.
    classes : tuple
        Those known so far. A piece may add its own, unless y `must_be_binary`.
    """

    names: Names
    has_classes: bool | None
    pos_label: Any
    labels: Any
    salt: np.uint64
    classes: tuple[Any, ...] = ()
    must_be_binary: bool = False

    def read(self, piece: Piece, table: Any) -> Rows:
        names = self.names
        columns = {name: values_of(table[name]) for name in names.scored}
        given = {"groups": names.groups, "ids": names.ids}
        identities = {key: hash_ids(table[name], key) for key, name in given.items() if name}
        if identities:
            unit = next(iter(identities.values()))[0]
        else:
            unit = hash_numbers(np.arange(piece.position, piece.position + table.num_rows))
        sample = self.sample(columns, buckets_of(unit, self.salt))
        return Rows(table, columns, sample, self.models(columns), identities, unit)

    def models(self, columns: Mapping[str, Array]) -> list[Precomputed]:
        found = read_precomputed(self.names.predictions(columns), self.labels)
        return cast(list[Precomputed], found)  # columns are never Seeds

    def sample(self, columns: Mapping[str, Array], unit: Array) -> Sample:
        names = self.names
        outcome = Unobserved.of(unit.size) if names.y is None else self.outcome(columns[names.y])
        if self.must_be_binary and outcome.n_classes > 2:
            known = [outcome.is_class(outcome.position(label)) for label in self.classes]
            refuse(
                ~np.logical_or(*known),
                outcome.values,
                "y",
                f"values beside the classes {listing(self.classes)}",
                "A model with one column of scores needs a binary y. Correct them, or give each "
                "model a column per class.",
            )
        weight, exposure = (
            None if name is None else _weights(columns[name], argument)
            for argument, name in (
                ("sample_weight", names.sample_weight),
                ("exposure", names.exposure),
            )
        )
        if exposure is not None:
            rates = per_exposure(outcome.numbers, exposure, "y")
            outcome, weight = Outcome(rates), exposure if weight is None else exposure * weight
        if weight is not None and type(outcome) is Outcome and not weight.all():
            outcome = replace(outcome, is_weightless=weight == 0)
        if names.score_params:
            own = {
                key: read_column(columns[name], f"score_params[{key!r}]")
                for key, name in names.score_params.items()
            }
            outcome = replace(outcome, columns=own)
        return Sample(outcome, unit, weight, exposure)

    def outcome(self, y: Array) -> Outcome:
        if y.dtype.kind in "biu" and int(high := y.max()) - int(low := y.min()) <= 1:
            # Two labels need no hashing.
            ends = self._outcome(np.array([low, high]))
            if ends.codes is None:
                return replace(ends, values=y)
            first, last = ends.codes
            return replace(ends, values=y, codes=(y == high) * (last - first) + first)
        return self._outcome(y)

    def _outcome(self, y: Array) -> Outcome:
        has_classes = self.has_classes
        if has_classes is None and y.dtype.kind in "biuf":
            has_classes = bool(np.isin(y, self.classes).all())
        return read_outcome(
            y,
            has_classes=has_classes,
            pos_label=self.pos_label if has_classes is not False else None,
            labels=self.labels,
            known_classes=lambda seen: [*seen, *self.classes],
        )

    def segments(self, table: Any) -> Iterator[tuple[Level, Array, Array]]:
        """Each segment that these rows hold: its rows, and the values that stand for it."""
        for name in self.names.by:
            codes, distinct = codes_of(table[name])
            found = read_segments([(name, distinct)], None)
            of_value = np.empty(distinct.size, np.int16)
            for s, segment in enumerate(found):
                of_value[segment.rows] = s
            own = of_value[codes]
            parts = np.split(np.argsort(own, kind="stable"), np.cumsum(np.bincount(own))[:-1])
            for segment, rows in zip(found, parts, strict=True):
                yield (name, segment.level), rows, distinct[segment.rows]


def _weights(values: Array, name: str) -> Array:
    """Unlike all rows together, a piece may have no weight."""
    weights = as_numbers(values, name).astype(np.float64, copy=False)
    refuse(weights < 0, weights, name, "negative values", "Weights must be zero or more.")
    return weights


def narrow_models(models: list[Precomputed]) -> Iterator[tuple[str, bool]]:
    """Those in a narrow float, and whether these rows were read as a copy of a wide one."""
    for model in models:
        if (stored := np.asarray(model.data)).dtype not in (np.float16, np.float32):
            continue
        if model.array.dtype == stored.dtype:
            yield model.name, False
        elif not np.array_equal(stored, model.array):
            yield model.name, True


def partly_copied(model: str, place: str, other_place: str) -> ValueError:
    return ValueError(
        f"Model {model!r} is another model in a narrower type in {place}, but not in "
        f"{other_place}, so equal scores could pass for different ones. Give all models one type."
    )


def refuse_mixed_floors(floors: Mapping[tuple[float, bool], str]) -> None:
    """Raise if the type of some pieces, and not of all, decides the log loss of a row."""
    for (floor, is_clipped), place in floors.items():
        if is_clipped and floor > min(floors)[0]:
            raise ValueError(
                f"The log loss would clip probabilities at {floor:.1e} in {place}, but not in "
                f"{floors[min(floors)]}, whose floats are wider. Give the models one type in all."
            )


def refuse_mixed_kinds(kinds: Mapping[str, str], argument: str) -> None:
    """`kinds` has, for each kind of value in a column of ids, the first place that holds it."""
    if len(kinds) > 1:
        found = " and ".join(f"{kind} in {place}" for kind, place in kinds.items())
        raise ValueError(
            f"{argument} holds {found}, so one id could pass for two. Give the column one type."
        )


def repeated_id(place: str, row: int) -> ValueError:
    return ValueError(
        f"ids has repeated values, such as that in row {row} of {place}. Each row needs its own "
        "id: check that no file is there twice. If these rows belong to one subject, pass the "
        "column as groups, so that they are resampled together."
    )
