"""Everything that a report may say. It holds summaries only, never rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

Row = dict[str, Any]

TABLES = (
    "results",
    "scores",
    "percentages",
    "calibration",
    "support",
    "metric_support",
    "undefined",
    "diagnostics",
)


def records(frame: pd.DataFrame) -> list[Row]:
    """The rows of a table as plain Python values, with None for whatever is missing."""
    columns = []
    for _, column in frame.items():
        values = column.tolist()
        if (missing := column.isna()).any():
            values = [None if gone else v for v, gone in zip(values, missing, strict=True)]
        columns.append(values)
    names = list(frame.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def grouped(rows: Iterable[Row], key: str) -> dict[Any, list[Row]]:
    """The rows by their value of `key`, in order of first appearance."""
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups


@dataclass(frozen=True, kw_only=True)
class Content:
    """A fitted comparison's tables and record.

    Attributes
    ----------
    metrics : dict
        By name: direction, target, margin, has_winner, and an aggregate's parts.
    outcome : dict
        kind ("binary", "classes", "numbers", "censored" or "none"), event and is_weighted.
    """

    models: list[str]
    baseline: str
    metrics: dict[str, Row]
    outcome: Row
    results: list[Row]
    scores: list[Row]
    percentages: list[Row]
    calibration: list[Row]
    support: list[Row]
    metric_support: list[Row]
    undefined: list[Row]
    diagnostics: list[Row]
    design: Row
    method: str
    alpha: float
    simultaneous: bool
    seed: int
    fingerprint: str
    versions: dict[str, str]
    notes: Any

    @property
    def whole(self) -> str:
        """The label of the segment that holds every row."""
        return self.support[0]["segment"]

    def overall(self, rows: list[Row]) -> list[Row]:
        """Those of `rows` that describe the whole cohort."""
        whole = self.whole
        return [row for row in rows if row["segment"] == whole]

    def in_segments(self, rows: list[Row]) -> list[Row]:
        """The rest of `rows`."""
        whole = self.whole
        return [row for row in rows if row["segment"] != whole]

    @property
    def is_refitted(self) -> bool:
        return self.design["refit"] is not False

    @cached_property
    def horizons(self) -> list[Row]:
        """The rows of `metric_support` that belong to censored metrics."""
        return [row for row in self.metric_support if row.get("horizon") is not None]

    @cached_property
    def curves(self) -> dict[str, dict[str, float]]:
        """The horizon of each censored metric, by the name that a run of them shares."""
        curves: dict[str, dict[str, float]] = {}
        for row in self.overall(self.horizons):
            # Two entries of a `scoring` dict can share a label, and differ only by their prefix.
            prefix, found, _ = row["metric"].rpartition(row["curve"])
            name = prefix + row["curve"] if found else row["metric"]
            curves.setdefault(name, {})[row["metric"]] = row["horizon"]
        return curves

    def curve_of(self, metric: str) -> str:
        """The name of the run of horizons that holds `metric`; its own, if it stands alone."""
        runs = (name for name, run in self.curves.items() if metric in run and len(run) > 1)
        return next(runs, metric)

    def is_overturned(self, row: Row) -> bool:
        """Whether a row of `results` has a verdict that adjustment takes away."""
        return row["verdict"] in ("better", "worse") and (row["p_adjusted"] or 0) >= self.alpha

    def interval_name(self, *, of_difference: bool = False) -> str:
        """Such as "95% interval". Only the differences' intervals can be simultaneous."""
        kind = "simultaneous " if of_difference and self.simultaneous else ""
        return f"{100 * (1 - self.alpha):.10g}% {kind}interval"
