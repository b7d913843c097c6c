"""How much data stands behind each segment."""

from typing import Any

import numpy as np
import pandas as pd

from .._notice import WHOLE_COHORT
from .cohort import Cohort, Sample


def segment_labels(cohort: Cohort) -> list[str]:
    """The label of each of ``cohort.samples``."""
    return [WHOLE_COHORT, *(segment.label for segment in cohort.segments)]


def support_columns(cohort: Cohort) -> dict[str, Any]:
    """The columns of ``support_``; NaN where one does not apply."""
    rows = [_support(sample) for sample in cohort.samples]
    columns: dict[str, Any] = {"segment": segment_labels(cohort)}
    columns |= {name: np.array([row[name] for row in rows]) for name in rows[0]}
    if cohort.dates is None:
        never = np.full(len(rows), "NaT", dtype="datetime64[s]")
        return columns | {"first_date": never, "last_date": never}
    spans = [cohort.dates, *(cohort.dates[segment.rows] for segment in cohort.segments)]
    columns["first_date"] = pd.DatetimeIndex(
        [dates.min() for dates in spans], dtype=cohort.dates.dtype
    )
    columns["last_date"] = pd.DatetimeIndex(
        [dates.max() for dates in spans], dtype=cohort.dates.dtype
    )
    return columns


def _support(sample: Sample) -> dict[str, float]:
    mass = sample.sum_by_unit(sample.mass if sample.unit_copies is None else sample.row_mass)
    total, tallies = sample.mass.sum(), sample.outcome.tallies()
    copies = 1 if sample.copies is None else sample.copies
    return {
        "rows": sample.outcome.count(),
        "units": sample.n_units,
        "effective_units": total / (sample.squares_by_unit(sample.mass) / total) if total else 0.0,
        "weight": float(sample.n_rows) if sample.weight is None else sample.weight.sum(),
        **{
            name: (tallies[name] * copies).sum() if name in tallies else np.nan
            for name in ("events", "competing_events", "censored")
        },
        "exposure": np.nan if sample.exposure is None else (sample.exposure * copies).sum(),
        "largest_unit_share": mass.max() / total if total else np.nan,
    }


def strata_fix_outcome(cohort: Cohort) -> bool:
    """Whether the strata hold the number of some class (of groups that have it) fixed."""
    if cohort.stratify_labels is None:
        return False
    outcome = cohort.sample.outcome
    labels = outcome.stratifying_labels()
    if labels is None:  # of counts and amounts, whether there was any
        labels = (outcome.values != 0).reshape(len(outcome.values), -1).any(axis=1)
    if labels.min() == labels.max():
        return False
    n_labels = int(labels.max()) + 1
    cells = pd.unique(cohort.stratify_labels.astype(np.int64) * n_labels + labels)
    stratum, label = np.divmod(cells, n_labels)
    in_mixed_stratum = np.bincount(stratum)[stratum] > 1
    return bool(np.setdiff1d(label, label[in_mixed_stratum]).size)
