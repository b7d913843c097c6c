"""A digest by which a reviewer can tell whether two runs had the same inputs."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from .cohort import Cohort
from .containers import as_array
from .dates import instants


def fingerprint(cohort: Cohort, others: Iterable[Any]) -> str:
    """SHA-256 of the cohort's values and of `others`, whatever containers they came in."""
    sample = cohort.sample
    dates = None if cohort.dates is None else instants(cohort.dates.as_unit("us")).view(np.int64)
    design = [sample.unit, cohort.stratum, sample.weight, sample.exposure, dates]
    segments = [segment.rows for segment in cohort.segments]
    digest = hashlib.sha256()
    for part in [sample.outcome.values, *design, *segments, *others]:
        values = np.empty(0) if part is None else as_array(np.atleast_1d(part), "input")
        digest.update(repr(values.shape).encode())
        if values.dtype.kind in "biuf":
            digest.update(np.ascontiguousarray(values, dtype="<f8").data)
        else:
            digest.update(repr(values.tolist()).encode())
    return digest.hexdigest()
