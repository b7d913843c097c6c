"""The tables of a combined result: a summary of each quantity, then each study's own row."""

import math
from collections.abc import Mapping
from itertools import chain, compress
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._counts import Array
from .._inference.allowances import Part
from .._inference.diagnostics import FEWEST_CASES, FEWEST_UNITS
from .._inference.layout import SIGN_OF_GAIN
from .._inference.multiplicity import holm
from .._inference.random_effects import pool
from .._inference.tables import NOTICEABLE, STATUSES, VERDICTS, gain_interval, margin_claims
from .._notice import WHOLE_COHORT
from .._result.records import MetricInfo
from .._result.result import ComparisonResult
from .._result.table import COLUMNS, MARGIN_COLUMNS, POOLED_COLUMNS, ResultTable, Row
from .agreement import Studies

_ENDS = ("ci_low", "ci_high")
_MANY_CASES = 100  # weights then bias a count by about 1%

Draft = dict[str, Any]
"""A row that is still being written."""


def _fewest_cases(study: ComparisonResult, metric: str) -> float:
    """The units of the rarer class behind a metric; infinite where it has no classes."""
    names = {metric, *study.metrics[metric].parts}
    rows = [row for row in study.tables.metric_support.overall if row["metric"] in names]
    counts = [row[key] for row in rows for key in ("case_units", "control_units")]
    return min((n for n in counts if n is not None), default=math.inf)


def is_too_small(study: ComparisonResult, metric: str) -> bool:
    """Whether a metric has no verdict in a study for want of units or events."""
    tables = study.tables
    rows = [*tables.results.overall, *tables.calibration.overall]
    if any(r["metric"] == metric and r.get("verdict", r.get("status")) != "none" for r in rows):
        return False
    has_few_units = any(row["units"] < FEWEST_UNITS for row in tables.support.overall)
    return has_few_units or _fewest_cases(study, metric) < FEWEST_CASES


def _sizes(studies: list[ComparisonResult], metric: str) -> Array | None:
    """Their effective units, if some have so few events that their errors follow their values."""
    sizes = [row["effective_units"] for study in studies for row in study.tables.support.overall]
    has_few = min(_fewest_cases(study, metric) for study in studies) < _MANY_CASES
    return np.array(sizes) if has_few and len(sizes) == len(studies) else None


class Pooling:
    """Makes the tables, and keeps account of the studies that a summary had to leave out.

    Attributes
    ----------
    too_small, unusable : dict
        By metric, those studies. Leaving out the `unusable` ones may bias the summary, as that of
        a study in which a model failed, so it then gets no verdict.
    """

    def __init__(self, studies: Studies, metrics: Mapping[str, MetricInfo]) -> None:
        self.studies, self.metrics = studies, metrics
        self.first = next(iter(studies.values()))
        self.alpha = self.first.settings.alpha
        self.too_small = {m: [k for k, s in studies.items() if is_too_small(s, m)] for m in metrics}
        self.unusable: dict[str, dict[str, None]] = {name: {} for name in metrics}
        self.widenings: list[Row] = []

    def _own_rows(self, table: str, key: str) -> dict[tuple[str, str], list[Draft]]:
        """By metric and model, each study's overall row; none unless all studies have one."""
        found = [
            {
                (row["metric"], row[key]): {k: row[k] for k in COLUMNS[table]} | {"segment": name}
                for row in study.tables._asdict()[table].overall
            }
            for name, study in self.studies.items()
        ]
        cells = [(metric, model) for metric in self.metrics for model in self.first.models]
        return {c: [own[c] for own in found] for c in cells if all(c in own for own in found)}

    def _summary(
        self, rows: list[Draft], key: str, bounds: tuple[float, float], is_doubted: list[bool]
    ) -> Draft:
        """Of the column `key`, over the sound studies. The `rows` gain their weights."""
        metric, names = rows[0]["metric"], np.array(list(self.studies), dtype=object)
        value, error, low, high = (_numbers(rows, k) for k in (key, "std_error", *_ENDS))
        # What widened an interval is uncertainty too, though the standard error leaves it out.
        error = np.maximum(error, (high - low) / (-2 * ndtri(self.alpha / 2)))
        is_small = np.array([name in self.too_small[metric] for name in names])
        is_used = np.isfinite(value + error) & (high > low) & ~is_small & ~np.array(is_doubted)
        summary: Draft = {k: v if isinstance(v, str) else None for k, v in rows[0].items()}
        summary |= {"segment": WHOLE_COHORT} | dict.fromkeys(POOLED_COLUMNS)
        summary |= {"n_undefined": 0} if "n_undefined" in summary else {}
        for row in rows:
            row.update(dict.fromkeys(POOLED_COLUMNS), weight=0.0)
        if (np.array([value, low, high]) == value[0]).all():  # as for an unchanged model
            for row in rows:
                row["weight"] = 1 / len(rows)
            same = dict.fromkeys([key, *_ENDS], value[0])
            return summary | same | {"std_error": 0.0, "n_studies": len(rows)}
        self.unusable[metric] |= dict.fromkeys(names[~is_used & ~is_small])
        summary["n_studies"] = int(is_used.sum())
        if is_used.sum() < 2:
            return summary
        sizes = _sizes(list(compress(self.studies.values(), is_used)), metric)
        found = pool(value[is_used], error[is_used], self.alpha, sizes)
        for row, weight in zip(compress(rows, is_used), found.weights, strict=True):
            row["weight"] = weight
        ends = np.clip([*found.interval, *found.prediction], *bounds)
        summary |= zip([*_ENDS, "prediction_low", "prediction_high"], ends, strict=True)
        summary |= {key: found.estimate, "std_error": found.std_error}
        summary |= {"tau": found.tau, "i_squared": found.i_squared}
        summary |= {"p_value": found.p_value, "mc_error": 0.0} if "p_value" in summary else {}
        if found.widening >= 1 + NOTICEABLE and key != "percent_difference":
            model, part = summary.get("challenger", summary.get("model")), Part.WEIGHTS.value
            self.widenings.append(
                {"segment": WHOLE_COHORT, "metric": metric, "model": model, "quantity": key}
                | {"part": part, "factor": found.widening}
            )
        return summary

    def _can_judge(self, summary: Draft) -> bool:
        """Whether it has an interval, from every study that is large enough."""
        n_expected = len(self.studies) - len(self.too_small[summary["metric"]])
        return summary["tau"] is not None and summary["n_studies"] == n_expected

    def scores(self) -> tuple[ResultTable, ResultTable]:
        """The scores, and those of them that have a target."""
        levels, scores, calibration = self._own_rows("calibration", "model"), [], []
        for cell, rows in self._own_rows("scores", "model").items():
            metric = self.metrics[cell[0]]
            statuses = [row["status"] for row in levels.get(cell, ())]
            is_doubted = [s == "none" for s in statuses] if metric.has_status else [False]
            summary = self._summary(rows, "score", metric.bounds, is_doubted)
            scores.append([summary, *rows])
            if (target := metric.target) is None:
                continue
            status = "none"
            if metric.has_status and self._can_judge(summary):
                status = STATUSES[(summary["ci_low"] > target) + 2 * (summary["ci_high"] < target)]
            pairs = zip(scores[-1], [status, *statuses], strict=True)
            calibration.append([row | {"target": target, "status": own} for row, own in pairs])
        return _table(scores, "scores"), _table(calibration, "calibration")

    def differences(self) -> tuple[ResultTable, ResultTable]:
        """The results, and the percentages of those that are losses."""
        percentages, results, shares = self._own_rows("percentages", "challenger"), [], []
        for cell, rows in self._own_rows("results", "challenger").items():
            metric = self.metrics[cell[0]]
            is_doubted = [metric.can_be_won and row["verdict"] == "none" for row in rows]
            span = metric.bounds[1] - metric.bounds[0]
            summary = self._summary(rows, "difference", (-span, span), is_doubted)
            results.append([self._judged(summary, rows), *rows])
            if own := percentages.get(cell):
                bounds = (-100 if metric.bounds[0] >= 0 else -math.inf, math.inf)
                shares.append([self._summary(own, "percent_difference", bounds, is_doubted), *own])
        for family in [own[0] for own in results], [row for own in results for row in own[1:]]:
            tested = [row for row in family if row["p_value"] is not None]
            for row, p_adjusted in zip(tested, holm(_numbers(tested, "p_value")), strict=True):
                row["p_adjusted"] = p_adjusted
        if any(metric.margin is not None for metric in self.metrics.values()):
            for row in chain.from_iterable(results):
                row.update(self._claims(row))
        return _table(results, "results"), _table(shares, "percentages")

    def _judged(self, summary: Draft, rows: list[Draft]) -> Draft:
        """With its verdict, and the two scores under its own weights, so that they add up."""
        metric, summary["verdict"] = self.metrics[summary["metric"]], "none"
        if summary["difference"] is None:
            return summary
        used = [row for row in rows if row["weight"]]
        for side in ("baseline_score", "challenger_score"):
            summary[side] = _numbers(used, "weight") @ _numbers(used, side)
        summary["improvement"] = SIGN_OF_GAIN[metric.direction] * summary["difference"] + 0.0
        if metric.can_be_won and self._can_judge(summary):
            least, most = _gains(summary)
            summary["verdict"] = VERDICTS[int(least > 0) + 2 * int(most < 0)]
        return summary

    def _claims(self, row: Draft) -> dict[str, bool]:
        if (
            row["verdict"] == "none"
            or (margin := self.metrics[row["metric"]].margin_in(row)) is None
        ):
            return dict.fromkeys(MARGIN_COLUMNS, False)
        return margin_claims(*_gains(row), margin)


def _numbers(rows: list[Draft], key: str) -> Array:
    return np.array([row[key] for row in rows], dtype=np.float64)


def _gains(row: Row) -> tuple[Array, Array]:
    return gain_interval(np.array(SIGN_OF_GAIN[row["direction"]]), row["ci_low"], row["ci_high"])


def _table(by_cell: list[list[Draft]], name: str) -> ResultTable:
    """All the summaries, then the rows of one study after the other."""
    rows = [row for of_study in zip(*by_cell, strict=True) for row in of_study]
    return ResultTable.from_rows(rows, COLUMNS[name])
