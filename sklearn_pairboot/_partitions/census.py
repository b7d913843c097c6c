"""How many rows, units and events a segment has, which the buckets alone would not tell."""

from collections import Counter
from typing import Any

import numpy as np

from .._cohort.cohort import Sample
from .._counts import Array, kish_count
from .._result.records import COUNTED_GROUPS
from .hashing import N_BUCKETS, sum_by_bucket
from .kinds import event_weight, tally_kinds
from .smallest import Smallest

_STANDS_OUT = 8  # median deviations of a bucket's weight, of which chance gives about 5


def cases_of(sample: Sample) -> Array:
    """The rows with an event, or with an amount other than 0."""
    outcome = sample.outcome
    if outcome.positive is not None:
        return outcome.is_class(outcome.positive)
    if outcome.is_binary:
        return outcome.is_class(1)
    if outcome.values.dtype.kind in "biuf":
        return np.asarray(outcome.values != 0)
    return np.zeros(sample.n_rows, dtype=bool)


class Census:
    """With `is_grouped`, units are groups; else they are rows."""

    def __init__(self, *, is_grouped: bool) -> None:
        self.is_grouped = is_grouped
        self.totals: Counter[str] = Counter()
        self.by_bucket, self.heaviest, self.largest_amount = np.zeros(N_BUCKETS), 0.0, 0.0
        self.kinds: Any = 0
        """The `tally_kinds` of controls and cases."""
        self.groups, self.cases, self.controls = (Smallest(COUNTED_GROUPS) for _ in range(3))

    def add(self, sample: Sample, unit: Array, is_case: Array, *, has_amounts: bool) -> None:
        weight, n_rows = sample.weight, sample.n_rows
        found: dict[str, Any] = {"rows": n_rows, "events": np.count_nonzero(is_case)}
        is_control = ~is_case
        if weight is None:
            found["squares"], self.heaviest = n_rows, 1.0
        else:
            is_case, is_control = is_case & (weight > 0), is_control & (weight > 0)
            found["squares"], self.heaviest = weight @ weight, max(self.heaviest, weight.max())
        found |= {"cases": np.count_nonzero(is_case), "controls": np.count_nonzero(is_control)}
        if sample.exposure is not None:
            found["exposure"] = sample.exposure.sum()
        if has_amounts:
            amounts = sample.outcome.values * (1.0 if weight is None else weight)
            found["squared amounts"] = amounts @ amounts
            self.largest_amount = max(self.largest_amount, amounts.max())
        self.totals.update(found)
        kinds = tally_kinds(is_case, 2, sample.unit, event_weight(sample))
        self.kinds += kinds
        if sample.exposure is None:
            self.by_bucket += kinds[:, :N_BUCKETS].sum(axis=0)
        else:
            self.by_bucket += sum_by_bucket(sample.unit, None, weight)
        if self.is_grouped:
            self.groups.add(unit, None, weight)
            self.cases.add(unit, is_case)
            self.controls.add(unit, is_control)

    def absorb(self, other: "Census") -> None:
        self.totals.update(other.totals)
        self.by_bucket += other.by_bucket
        self.kinds += other.kinds
        self.heaviest = max(self.heaviest, other.heaviest)
        self.largest_amount = max(self.largest_amount, other.largest_amount)
        self.groups.absorb(other.groups)
        self.cases.absorb(other.cases)
        self.controls.absorb(other.controls)

    @property
    def weight(self) -> float:
        return float(self.by_bucket.sum())

    @property
    def n_units(self) -> int:
        n_rows = int(self.totals["rows"])
        return min(self.groups.n_distinct(), n_rows) if self.is_grouped else n_rows

    @property
    def n_weighted_units(self) -> int:
        if self.is_grouped:
            return round(self.n_units * np.mean(self.groups.weight > 0))
        return int(self.totals["cases"] + self.totals["controls"])

    def count_cases(self) -> tuple[int, int]:
        """The units that hold a case, and those that hold a control."""
        cases, controls = int(self.totals["cases"]), int(self.totals["controls"])
        if self.is_grouped:
            cases = min(self.cases.n_distinct(), cases, self.n_units)
            controls = min(self.controls.n_distinct(), controls, self.n_units)
        return cases, controls

    @property
    def effective_rows(self) -> float:
        return self.weight**2 / self.totals["squares"] if self.weight else 0.0

    @property
    def effective_units(self) -> float:
        if not (self.is_grouped and self.weight):
            return self.effective_rows
        if self.groups.is_complete:
            return float(kish_count(self.groups.weight))
        # Groups fall into buckets at random, so the buckets' spread shows their squared weights.
        # The groups that were kept show them more precisely, unless they lack a large one.
        of_buckets = self.weight**2 / (N_BUCKETS * self.by_bucket.var(ddof=1))
        of_kept = self.n_units * float(kish_count(self.groups.weight)) / self.groups.size
        return of_kept if of_kept < 1.2 * of_buckets else of_buckets

    @property
    def largest_share(self) -> float:
        """NaN where there are too many groups to weigh each, and none stands out."""
        if not self.weight:
            return np.nan
        if not self.is_grouped or self.groups.is_complete:
            return (self.groups.weight.max() if self.is_grouped else self.heaviest) / self.weight
        excess = self.by_bucket - np.median(self.by_bucket)
        stands_out = excess.max() > _STANDS_OUT * np.median(np.abs(excess))
        return excess.max() / self.weight if stands_out else np.nan
