"""What was observed: numbers, classes, or label indicators."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .._counts import Array, subset
from .columns import (
    as_numbers,
    canonical,
    factorize,
    listing,
    plain,
    refuse,
    refuse_missing,
    refuse_near_duplicates,
    to_floats,
)
from .containers import as_array, as_column, column_names, declared_order


@dataclass(frozen=True, eq=False)
class Outcome:
    """The target, with its classes fixed from the whole cohort.

    Attributes
    ----------
    values : ndarray of shape (n_rows,) or (n_rows, n_outputs)
        What estimators are fitted on and scorers are given.
    classes : ndarray or None
        Sorted classes, where `values` is one column of labels.
    codes : ndarray or None
        Each row's position in `classes`.
    positive : int or None
        Position of ``pos_label`` in `classes`, where it is known.
    names : tuple or None
        Column names of a target with several outputs.
    is_weightless : ndarray or None
        The rows without weight or exposure, if there are any.
    order : list of str or None
        Text classes as an ordered categorical y ranks them, or else as ``labels`` lists them.
    columns : dict
        Those of ``score_params``.
    group : ndarray or None
        Each row's, where a metric scores groups.
    copies : ndarray of int64, or None
        How many identical rows each stands for, where ``counts`` has left them in cells.
    """

    values: Array
    classes: Array | None = None
    codes: Array | None = None
    positive: int | None = None
    names: tuple[Any, ...] | None = None
    is_weightless: Array | None = field(default=None, kw_only=True)
    order: list[str] | None = field(default=None, kw_only=True)
    columns: dict[str, Array] = field(default_factory=dict, kw_only=True)
    group: Array | None = field(default=None, kw_only=True)
    copies: Array | None = field(default=None, kw_only=True)

    def take(self, rows: Array) -> Self:
        """The outcome of some rows."""
        return replace(
            self,
            values=self.values[rows],
            codes=subset(self.codes, rows),
            is_weightless=subset(self.is_weightless, rows),
            columns={name: column[rows] for name, column in self.columns.items()},
            group=subset(self.group, rows),
            copies=subset(self.copies, rows),
        )

    def count(self, selected: Array | None = None) -> int:
        """How many rows there are, or are `selected` along a last axis, with all their copies."""
        if self.copies is None:
            return len(self.values) if selected is None else int(np.count_nonzero(selected))
        return int(np.sum(self.copies if selected is None else self.copies * selected))

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else self.classes.size

    @property
    def is_binary(self) -> bool:
        return self.n_classes == 2

    @cached_property
    def is_multilabel(self) -> bool:
        return self.values.ndim == 2 and bool(np.isin(self.values, (0, 1)).all())

    @cached_property
    def numbers(self) -> Array:
        """The target as floats."""
        return as_numbers(self.values, "y").astype(np.float64, copy=False)

    def position(self, label: Any, argument: str = "pos_label") -> int:
        """Where `label` stands among the classes."""
        classes = [] if self.classes is None else list(map(canonical, self.classes.tolist()))
        if canonical(label) not in classes:
            raise ValueError(
                f"{argument}={plain(label)!r} is not among the classes of y: {listing(classes)}."
            )
        return classes.index(canonical(label))

    def is_class(self, position: int) -> Array:
        """Which rows hold the class at `position`."""
        assert self.codes is not None
        return self.codes == position

    def with_positive(self, label: Any) -> Self:
        """The same outcome, with `label` as the event."""
        return replace(self, positive=self.position(label))

    def for_fitting(self, rows: Array, estimator: Any = None) -> Any:
        """What an estimator's ``fit`` is given as y, for some rows."""
        return self.values[rows]

    def paired_by(self, y: Any) -> Any:
        """What stands for `y`, row for row, when lengths and indexes are checked."""
        return y

    def require_positive(self, needed_by: str) -> int:
        """Position of the positive class, which must be known."""
        if self.positive is None:
            assert self.classes is not None
            raise ValueError(
                f"{needed_by} needs to know which class is the event, and y holds "
                f"{listing(self.classes)}. Pass pos_label, such as "
                f"pos_label={plain(self.classes[-1])!r}; it has a default only for "
                "0/1, -1/1 and booleans."
            )
        return self.positive

    def tallies(self) -> dict[str, Array]:
        """Per-row contributions to the event columns of ``support_``."""
        if self.is_binary and self.positive is not None:
            return {"events": self.is_class(self.positive)}
        return {}

    def stratifying_labels(self) -> Array | None:
        """Integer labels whose counts, if strata fix them, fix the prevalence."""
        return self.codes


class Unobserved(Outcome):
    """Stands for ``y=None``, with per-row losses or unsupervised models."""

    def for_fitting(self, rows: Array, estimator: Any = None) -> None:
        return None

    @classmethod
    def of(cls, n_rows: int) -> "Unobserved":
        return cls(np.zeros(n_rows))


def read_outcome(
    y: Any,
    *,
    has_classes: bool | None,
    most_classes: int = 2,
    pos_label: Any = None,
    labels: Any = None,
    known_classes: Callable[[Array], Iterable[Any]] = lambda classes: (),
) -> Outcome:
    """Check `y`, and fix its classes if it `has_classes`.

    Where that is None, `y` has classes if it is text, or at most `most_classes` whole numbers.
    `known_classes` gives, from the classes seen in `y`, those that the models know of.
    """
    values = as_array(y, "y").copy()  # the result must not change when the user's array does
    if values.ndim == 2 and values.shape[1] > 1:
        names = tuple(column_names(y) or ()) or None
        refuse_missing(pd.isna(values), values, "y")
        return Outcome(as_numbers(values, "y") if values.dtype == object else values, names=names)
    values = as_column(values, "y")
    if has_classes is False:
        return Outcome(values if values.dtype.kind in "biu" else as_numbers(values, "y"))

    codes, seen = factorize(values, "y")
    if has_classes is None:
        numbers = np.empty(0)
        with suppress(TypeError, ValueError):  # text that is no number is a label
            numbers = seen if seen.dtype.kind in "biu" else to_floats(seen, "y")
        if numbers.size > most_classes or (numbers != np.round(numbers + 0)).any():
            return read_outcome(numbers[codes], has_classes=False)
    fractional = as_numbers(seen[codes], "y") % 1 != 0 if seen.dtype.kind == "f" else np.False_
    refuse_near_duplicates(seen, "y")
    if fractional.any():
        refuse(
            np.asarray(fractional),
            values,
            "y",
            "continuous values",
            "Classification metrics need class labels; for amounts or rates use a regression "
            "metric such as 'mean_squared_error' or 'lorenz_gini'.",
        )
    classes = _all_classes(seen, labels, known_classes)
    position = {label: i for i, label in enumerate(classes.tolist())}
    lookup = np.array([position[label] for label in seen.tolist()], dtype=np.int32)
    outcome = Outcome(values if values.dtype != object else seen[codes], classes, lookup[codes])
    if isinstance(classes[0], str):
        order = declared_order(y, must_be_ordered=True) or labels
        if order is not None:
            outcome = replace(outcome, order=spelled_like(as_column(order, "labels"), classes))
    if pos_label is None and has_default_positive(classes):
        pos_label = 1
    return outcome if pos_label is None else outcome.with_positive(pos_label)


def spelled_like(labels: Iterable[Any], classes: Array) -> list[Any]:
    """`labels`, with their accents written as they are in `classes`."""
    spelling = {canonical(label): label for label in classes.tolist() if isinstance(label, str)}
    return [spelling.get(canonical(label), label) for label in labels]


def has_default_positive(classes: Array) -> bool:
    """Whether the classes leave no doubt about which is the event."""
    return classes.size == 2 and set(classes.tolist()) in ({0, 1}, {-1, 1})


def _all_classes(
    seen: Array, labels: Any, known_classes: Callable[[Array], Iterable[Any]]
) -> Array:
    classes = set(seen.tolist())
    if labels is not None:
        given = spelled_like(as_column(labels, "labels").tolist(), seen)
        if len(set(given)) != len(given):
            raise ValueError(f"labels repeats a class: {listing(given)}.")
        if unlisted := classes.difference(given):
            raise ValueError(f"y holds classes that labels does not list: {listing(unlisted)}.")
        classes.update(given)
    known = set(known_classes(np.array(list(classes), dtype=object)))
    # With labels shifted by one, as after a LabelEncoder, each side has a class of its own.
    if known - classes and classes - known:
        raise ValueError(
            f"The models know the classes {listing(known)}, but y holds {listing(seen)}. "
            "Code y as it was coded in training. If the codes do agree, list all classes in labels."
        )
    classes |= known
    if len(classes) == 1 and classes <= {0, 1}:
        classes |= {False, True} if seen.dtype == bool else {0, 1}
    try:
        ordered = np.array(sorted(classes), dtype=object if seen.dtype == object else None)
    except TypeError as error:
        raise TypeError(f"y mixes labels of different types: {listing(classes)}.") from error
    refuse_near_duplicates(ordered, "y, with the models' classes,")
    return ordered
