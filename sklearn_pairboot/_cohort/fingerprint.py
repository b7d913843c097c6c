"""A digest by which a reviewer can tell whether two runs had the same inputs."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from .cohort import Cohort
from .containers import as_array
from .dates import instants
from .outcome import Unobserved


def fingerprint(cohort: Cohort, others: Iterable[Any]) -> str:
    """SHA-256 of the cohort's values and of `others`, whatever containers they came in."""
    segments = [segment.rows for segment in cohort.segments]
    return _digest([*_test_data(cohort, cohort.sample.unit, cohort.stratum), *segments, *others])


def data_fingerprint(cohort: Cohort) -> str | None:
    """The same of the test data alone; None if there is no outcome to tell two test sets apart."""
    if isinstance(cohort.sample.outcome, Unobserved):
        return None
    # Dates as units are a way to resample, not a fact of the data.
    is_grouped = cohort.unit_name == "group"
    unit = cohort.sample.unit if is_grouped else np.arange(cohort.sample.n_rows)
    return _digest(_test_data(cohort, unit, cohort.stratify_labels))


def _test_data(cohort: Cohort, unit: Any, strata: Any) -> list[Any]:
    sample = cohort.sample
    dates = None if cohort.dates is None else instants(cohort.dates.as_unit("us")).view(np.int64)
    more = [column for column in (cohort.crossed, sample.copies) if column is not None]
    more += [column for _, column in sorted(sample.outcome.columns.items())]
    return [sample.outcome.values, unit, strata, sample.weight, sample.exposure, dates, *more]


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        try:
            values = np.empty(0) if part is None else as_array(np.atleast_1d(part), "input")
        except ValueError:  # rows of different lengths, such as lists of recommendations
            values = np.fromiter(part, object)
        digest.update(repr(values.shape).encode())
        if values.dtype.kind in "biuf":
            digest.update(np.ascontiguousarray(values, dtype="<f8").data)
        else:
            digest.update(repr(values.tolist()).encode())
    return digest.hexdigest()
