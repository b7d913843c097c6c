"""The rows under study, with everything that travels with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._counts import Array, Memo, subset, tally
from .._notice import Notice
from .columns import factorize, refuse
from .containers import as_column, named_columns
from .dates import Windows, read_dates
from .groups import group_columns, read_groups
from .outcome import Outcome
from .pairing import check_pairing
from .segments import Segment, read_segments, split_by
from .strata import assign_strata, read_labels
from .weights import per_exposure, read_weights, refuse_rates_as_totals


@dataclass(eq=False)
class Sample(Memo):
    """Rows as a metric sees them: the whole cohort, a segment, or a test fold.

    Attributes
    ----------
    outcome : Outcome
        With exposure, the rates.
    unit : ndarray of uint32, shape (n_rows,)
        Where each row reads its count. A subset keeps the cohort's numbering.
    weight : ndarray or None
        ``sample_weight`` times `exposure` times `copies`, so that scores need not know of cells.
    exposure : ndarray or None
    origin : ndarray or None
        For a subset, each row's position in the cohort.
    are_copies_units : bool
        Whether `copies` are drawn one by one, and not with their group or date.
    """

    outcome: Outcome
    unit: Array
    weight: Array | None = None
    exposure: Array | None = None
    origin: Array | None = None
    are_copies_units: bool = False

    @property
    def n_rows(self) -> int:
        """The length of its columns. ``outcome.count`` gives the rows that they stand for."""
        return self.unit.size

    @property
    def copies(self) -> Array | None:
        return self.outcome.copies

    def take(self, rows: Array) -> "Sample":
        """Some of the rows."""
        weight, exposure = subset(self.weight, rows), subset(self.exposure, rows)
        origin = rows if self.origin is None else self.origin[rows]
        outcome, unit = self.outcome.take(rows), self.unit[rows]
        return Sample(outcome, unit, weight, exposure, origin, self.are_copies_units)

    def weighted_rows(self) -> Array:
        """The rows that take part in a score."""
        return np.arange(self.n_rows) if self.weight is None else np.flatnonzero(self.weight)

    @cached_property
    def mass(self) -> Array:
        """Weights for kernels: scaled by a power of two, so that products cannot overflow."""
        if self.weight is None:
            return np.ones(self.n_rows)
        return np.ldexp(self.weight, -np.frexp(self.weight.max(initial=0.0))[1])

    @cached_property
    def distinct_units(self) -> tuple[Array, Array | None]:
        """The units present, and each row's position among them (None: a row each)."""
        if (self.unit[1:] > self.unit[:-1]).all():
            return self.unit, None
        position, units = pd.factorize(self.unit)
        return units, position

    @property
    def row_mass(self) -> Array:
        """What single rows weigh. That is `mass`, unless a row here stands for many."""
        return self.per_row(self.mass)

    @property
    def row_weight(self) -> Array | None:
        """The `weight` of single rows; None if they have none of their own."""
        if self.weight is None or self.copies is None:
            return self.weight
        return None if (self.weight == self.copies).all() else self.weight / self.copies

    def per_row(self, totals: Array) -> Array:
        """What each of a row's `copies` holds of its total."""
        return totals if self.copies is None else totals / self.copies

    @property
    def unit_copies(self) -> Array | None:
        """How many independent units each of `distinct_units` stands for; None for one each."""
        return self.copies if self.are_copies_units and self.distinct_units[1] is None else None

    @property
    def n_units(self) -> int:
        return self.distinct_units[0].size if self.unit_copies is None else self.outcome.count()

    def squares_by_unit(self, values: Array) -> Any:
        """The sum over independent units of the square of their total of `values`."""
        totals = self.sum_by_unit(values)
        return totals @ (totals if self.unit_copies is None else totals / self.unit_copies)

    def sum_by_unit(self, values: Array) -> Array:
        """Add up one value per row within each of `distinct_units`."""
        position = self.distinct_units[1]
        return values if position is None else np.bincount(position, values)

    @cached_property
    def has_weight(self) -> Array:
        """Which of `distinct_units` take part in a score."""
        return self.sum_by_unit(self.mass) > 0

    @property
    def n_weighted_units(self) -> int:
        return self._count(self.has_weight)

    def count_units(self, selected: Array) -> int:
        """How many units hold a `selected` row that has weight."""
        if self.weight is not None:
            selected = selected & (self.weight > 0)
        return self._count(self.sum_by_unit(selected))

    def units_by_code(self, codes: Array, n_codes: int, rows: Array | slice = np.s_[:]) -> Array:
        """How many units hold each code among some `rows`."""
        if self.unit_copies is not None:
            return tally(codes[rows], self.unit_copies[rows], n_codes)
        pairs = np.unique((self.unit * np.int64(n_codes) + codes)[rows])
        return np.bincount(pairs % n_codes, minlength=n_codes)

    def _count(self, of_units: Array) -> int:
        is_whole = self.unit_copies is None
        return int(np.count_nonzero(of_units)) if is_whole else self.outcome.count(of_units != 0)


@dataclass(eq=False)
class Cohort:
    """The whole sample and its design.

    Attributes
    ----------
    unit_name : {"row", "group", "date"}
    stratum : ndarray of shape (n_units,)
        All zero without ``stratify``.
    stratify_labels : ndarray of shape (n_rows,) or None
        Each row's combination of the ``stratify`` columns.
    crossed : ndarray of shape (n_rows,) or None
        Each row's group in a second grouping, which crosses the units.
    inner_group : ndarray of shape (n_rows,) or None
        Each row's group in the innermost column of ``groups``, unless those only cross.
    period : ndarray of shape (n_rows,) or None
        Each row's, numbered in time order, where the interval is to allow for time.
    """

    sample: Sample
    n_units: int
    unit_name: str
    stratum: Array
    stratify_labels: Array | None
    segments: tuple[Segment, ...]
    dates: pd.DatetimeIndex | None
    notices: list[Notice] = field(default_factory=list)
    crossed: Array | None = None
    inner_group: Array | None = None
    period: Array | None = None

    @cached_property
    def samples(self) -> list[Sample]:
        """The whole sample, then each segment."""
        return [self.sample, *(self.sample.take(segment.rows) for segment in self.segments)]


def read_cohort(
    outcome: Outcome,
    paired_with: Mapping[str, Any],
    *,
    groups: Any = None,
    stratify: Any = None,
    sample_weight: Any = None,
    exposure: Any = None,
    by: Any = None,
    dates: Any = None,
    ids: Any = None,
    counts: Array | None = None,
) -> Cohort:
    """Check the design, and that it pairs with the inputs named in `paired_with`.

    `counts` have been checked, and are positive.
    """
    n_rows = len(outcome.values)
    total = n_rows if counts is None else int(counts.sum())
    unit_copies = counts if groups is None else None
    strata = [] if stratify is None else named_columns(stratify, "stratify", n_rows)
    groupings = group_columns(groups, n_rows)
    breakdowns = split_by(by, n_rows)
    columns = {
        **{f"groups column {k!r}" if len(groupings) > 1 else "groups": c for k, c in groupings},
        "sample_weight": sample_weight,
        "exposure": exposure,
        "dates": dates,
        "ids": ids,
        **{f"stratify column {name!r}": column for name, column in strata},
        **{f"by column {name!r}": c for name, c in breakdowns if not isinstance(c, Windows)},
    }
    check_pairing({**paired_with, **{k: v for k, v in columns.items() if v is not None}}, n_rows)
    if total < 2:
        raise ValueError(f"There is nothing to resample in {n_rows} sample(s): pass more rows.")
    if ids is not None:
        _check_ids(as_column(ids, "ids"))

    unit, crossed, notices, inner = read_groups([column for _, column in groupings], n_rows)
    n_units = int(unit.max()) + 1
    is_grouped = unit_copies is None and n_units < total
    labels = read_labels(strata, total, grouped=is_grouped) if strata else None
    stratum = np.zeros(n_units, dtype=np.uint8)
    if labels is not None:
        stratum, pooled = assign_strata(labels, unit, n_units, unit_copies)
        notices += pooled

    weight = read_weights(sample_weight, "sample_weight")
    exposure = read_weights(exposure, "exposure")
    if exposure is not None:
        rates = per_exposure(outcome.numbers, exposure, "y")
        refuse_rates_as_totals(outcome.numbers, exposure, counts)
        outcome = Outcome(rates, names=outcome.names)
        weight = read_weights(
            exposure if weight is None else exposure * weight, "sample_weight times exposure"
        )
    if weight is not None and type(outcome) is Outcome and not weight.all():
        outcome = replace(outcome, is_weightless=weight == 0)
    if counts is not None:
        outcome = replace(outcome, copies=counts)
        weight = read_weights(counts * (1 if weight is None else weight), "weight times counts")
    dates = None if dates is None else read_dates(dates)
    return Cohort(
        Sample(outcome, unit, weight, exposure, are_copies_units=unit_copies is not None),
        n_units,
        "row" if groups is None else "group",
        stratum,
        labels,
        read_segments(breakdowns, dates),
        dates,
        notices,
        crossed,
        inner,
    )


def _check_ids(ids: Array) -> None:
    codes, _ = factorize(ids, "ids")
    refuse(
        np.asarray(pd.Index(codes).duplicated()),
        ids,
        "ids",
        "repeated values",
        "Each row needs its own id. If these rows belong to one subject, pass the column as "
        "groups, so that they are resampled together.",
    )
