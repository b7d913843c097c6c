"""The comparison of rows that were read in pieces."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome, Unobserved
from .._cohort.support import segment_labels
from .._counts import Array, Batch
from .._findings.study import Study
from .._inference.evidence import ANALYTIC_METHODS, Evidence
from .._inference.tables import TableColumns
from .._metrics.base import Metric
from .._resampling.schemes import Scheme
from .census import Census
from .terms import SmallTable


@dataclass(eq=False, kw_only=True)
class ScannedStudy(Study):
    """Its cohort holds only witnesses, so whatever counts rows or units comes from `censuses`.

    Attributes
    ----------
    censuses : list of Census
        By segment.
    tables : dict
        By metric and first model, the small tables of all rows.
    is_resolved : ndarray of shape (n_segments, n_metrics)
        Whether the histograms were fine enough for a verdict.
    """

    censuses: list[Census]
    checksums: dict[str, int]
    scheme: Scheme
    tables: dict[tuple[int, int], SmallTable]
    is_resolved: Array

    def iter_resamples(self) -> Iterator[Any]:
        raise ValueError(
            "iter_resamples lists rows, but these were read in pieces and not kept. To check a "
            "replicate, compare a sample of them in memory."
        )

    def contents(self) -> list[Any]:
        return [self.checksums["all"]]

    def _digest(self, checksum: int) -> str:
        facts = int(self.censuses[0].totals["rows"]), checksum % 2**64
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    @cached_property
    def fingerprint(self) -> str:
        return self._digest(*self.contents())

    @property
    def data_fingerprint(self) -> str | None:
        is_unobserved = isinstance(self.cohort.sample.outcome, Unobserved)
        return None if is_unobserved else self._digest(self.checksums["data"])

    @np.errstate(all="ignore")
    def choosing_and_scoring(self) -> tuple[Array, Array]:
        """Each resample's scores, and those of the buckets that it did not draw."""
        batches = [self.scheme.batch(k).left_out() for k in range(self.scheme.n_batches)]
        batches.insert(0, Batch.observed(self.scheme.n_units))
        found = np.vstack(
            [
                np.hstack(list(map(self.metrics[m].evaluator(*self.tables[m, j]), batches)))
                for m, j in sorted(self.tables)
            ]
        )
        # A ranking's table lacks a little of its exact score.
        found = found[:, 1:] + (self.evidence.estimates.ravel()[: len(found), None] - found[:, :1])
        left_out = found.T.reshape(self.scheme.size, 1, len(self.metrics), -1)
        return self.evidence.replicates, np.where(np.isfinite(left_out), left_out, np.nan)

    def evidence_for(self, method: str) -> Evidence:
        if method in ANALYTIC_METHODS:
            raise ValueError(
                f"method={method!r} needs the rows, but these were read in pieces and not kept. "
                "Use method='auto' or 'normal'."
            )
        return self.evidence

    @cached_property
    def support(self) -> TableColumns:
        sample, each = self.cohort.sample, self.censuses
        has_events, unknown = "events" in sample.outcome.tallies(), np.full(len(each), np.nan)
        never = np.full(len(each), "NaT", dtype="datetime64[s]")

        def totals(name: str) -> Array:
            return np.array([own.totals[name] for own in each])

        return {
            "segment": segment_labels(self.cohort),
            "rows": totals("rows"),
            "units": np.array([own.n_units for own in each]),
            "effective_units": np.array([own.effective_units for own in each]),
            "weight": np.array([own.weight for own in each]),
            "events": totals("events") if has_events else unknown,
            "competing_events": unknown,
            "censored": unknown,
            "exposure": unknown if sample.exposure is None else totals("exposure"),
            "largest_unit_share": np.array([own.largest_share for own in each]),
            "first_date": never,
            "last_date": never,
        }

    @cached_property
    def weighted_units(self) -> Array:
        return np.array([own.n_weighted_units for own in self.censuses])

    @cached_property
    def cases(self) -> Array:
        sample = self.cohort.sample
        found = np.array([own.count_cases() for own in self.censuses], dtype=np.float64)
        if sample.outcome.is_binary:
            return found[:, None].repeat(len(self.metrics), axis=1)
        are_few = [own.totals["cases"] < own.totals["controls"] for own in self.censuses]
        applies = np.outer(are_few, [_counts_amounts(metric, sample) for metric in self.metrics])
        return np.where(applies[..., None], found[:, None], np.nan)

    @cached_property
    def is_supported(self) -> Array:
        return super().is_supported & self.layout.least_of_parts(self.is_resolved)


def _counts_amounts(metric: Metric, like: Sample) -> bool:
    """Whether it takes amounts that are mostly 0 as events."""
    exposure = None if like.exposure is None else np.ones(3)
    mostly_zero = Sample(Outcome(np.eye(3)[0]), np.arange(3, dtype=np.uint32), None, exposure)
    return like.outcome.classes is None and metric.count_cases(mostly_zero) is not None
