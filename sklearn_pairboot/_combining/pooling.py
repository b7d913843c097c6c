"""The tables of a combined result: a summary of each quantity, then each study's own row."""

import math
from collections.abc import Mapping
from itertools import chain, compress
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._counts import Array
from .._inference.allowances import Part
from .._inference.diagnostics import FEWEST_CASES
from .._inference.layout import SIGN_OF_GAIN
from .._inference.multiplicity import holm
from .._inference.random_effects import errors_by_size, pool
from .._inference.tables import NOTICEABLE, STATUSES, VERDICTS, gain_interval, margin_claims
from .._notice import WHOLE_COHORT
from .._result.records import MetricInfo
from .._result.table import COLUMNS, MARGIN_COLUMNS, POOLED_COLUMNS, ResultTable, Row
from . import bias
from .agreement import Studies

_ENDS = ("ci_low", "ci_high")

Draft = dict[str, Any]
"""A row that is still being written."""


class Pooling:
    """Makes the tables, and keeps account of what a summary lacks.

    Every study that has a value counts, with or without a verdict of its own: to leave out those
    with few events would be to select on the outcome.

    Attributes
    ----------
    unusable : dict
        By metric, the studies that cannot be relied on for another reason than their size, such as
        a model that failed. They take away the summary's verdict.
    biased : dict
        The metrics that get no summary, each with the kind of its bias.
    """

    def __init__(self, studies: Studies, metrics: Mapping[str, MetricInfo]) -> None:
        self.studies, self.metrics = studies, metrics
        self.first = next(iter(studies.values()))
        self.alpha = self.first.settings.alpha
        self.unusable: dict[str, dict[str, None]] = {name: {} for name in metrics}
        self.widenings: list[Row] = []
        sizes = [r["effective_units"] for s in studies.values() for r in s.tables.support.overall]
        self._sizes = np.array(sizes) if len(sizes) == len(studies) else np.ones(len(studies))
        self._scores = self._own_rows("scores", "model")
        self._results = self._own_rows("results", "challenger")
        self._weights = {name: self._weights_by_size(name) for name in metrics}
        self.biased = {name: kind for name in metrics if (kind := self._bias(name))}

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

    def _read(self, rows: list[Draft], key: str) -> tuple[Array, Array, Array]:
        """Which studies have a value in the column `key`; their values, and their errors."""
        value, error, low, high = (_numbers(rows, k) for k in (key, "std_error", *_ENDS))
        # What widened an interval is uncertainty too, though the standard error leaves it out.
        error = np.fmax(error, (high - low) / (-2 * ndtri(self.alpha / 2)))
        is_used = np.isfinite(value + error)
        return is_used, value[is_used], error[is_used]

    def _weights_by_size(self, metric: str) -> Array | None:
        """One set for all of a metric's figures, unless the studies' own errors will do."""
        scores, differences = (
            [self._read(rows, key) for (name, _), rows in cells.items() if name == metric]
            for cells, key in [(self._scores, "score"), (self._results, "difference")]
        )
        if not any(bias.has_noisy_error(s, metric) for s in self.studies.values()) and not any(
            bias.errors_follow(value, error, self._sizes[is_used])
            for is_used, value, error in scores + differences
        ):
            return None
        judged = differences if differences and self.metrics[metric].target is None else scores
        found = []
        for is_used, value, error in judged:
            if is_used.sum() > 1 and error.any():
                errors = errors_by_size(error, self._sizes[is_used])
                spread = pool(value, errors, self.alpha).tau ** 2
                own = 1 / (errors[0] ** 2 * self._sizes[is_used][0] / self._sizes + spread)
                found.append(own / own.sum())
        return np.mean(found, axis=0) if found else self._sizes / self._sizes.sum()

    def _bias(self, metric: str) -> str | None:
        studies = list(self.studies.values())
        if bias.is_always_biased(studies, metric):
            return "always"
        for model in self.first.models:
            is_used, _, error = self._read(self._scores[metric, model], "score")
            if is_used.sum() < 2:
                continue
            weights = self._weights[metric]
            weights = (self._sizes if weights is None else weights)[is_used]
            used = list(compress(studies, is_used))
            if bias.is_biased_by_few_events(used, metric, error, weights / weights.sum()):
                return "few events"
        return None

    def _summary(
        self, rows: list[Draft], key: str, bounds: tuple[float, float], is_doubted: list[bool]
    ) -> tuple[Draft, bool]:
        """Of the column `key`, and whether it can be judged. The `rows` gain their weights."""
        metric, names = rows[0]["metric"], np.array(list(self.studies), dtype=object)
        is_used, value, error = self._read(rows, key)
        summary: Draft = {k: v if isinstance(v, str) else None for k, v in rows[0].items()}
        summary |= {"segment": WHOLE_COHORT} | dict.fromkeys(POOLED_COLUMNS)
        summary |= {"n_undefined": 0} if "n_undefined" in summary else {}
        for row in rows:
            row.update(dict.fromkeys(POOLED_COLUMNS), weight=0.0)
        if is_used.all() and not (np.ptp(value) or error.any()):  # as for an unchanged model
            for row in rows:
                row["weight"] = 1 / len(rows)
            same = dict.fromkeys([key, *_ENDS], value[0])
            return summary | same | {"std_error": 0.0, "n_studies": len(rows)}, False
        if metric in self.biased:
            return summary | {"n_studies": 0}, False
        is_small = np.array([bias.is_too_small(study, metric) for study in self.studies.values()])
        cases = sum(bias.fewest_cases(study, metric) for study in self.studies.values())
        is_unusable = ~is_used | (np.array(is_doubted) & ~(is_small & (cases >= FEWEST_CASES)))
        self.unusable[metric] |= dict.fromkeys(names[is_unusable])
        summary["n_studies"] = int(is_used.sum())
        if is_used.sum() < 2 or not error.any():
            return summary, False
        if (weights := self._weights[metric]) is not None:
            weights = weights[is_used] / weights[is_used].sum()
        if weights is not None or not error.all():
            error = errors_by_size(error, self._sizes[is_used])
        found = pool(value, error, self.alpha, weights)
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
        return summary, not is_unusable.any()

    def scores(self) -> tuple[ResultTable, ResultTable]:
        """The scores, and those of them that have a target."""
        levels, scores, calibration = self._own_rows("calibration", "model"), [], []
        for cell, rows in self._scores.items():
            metric = self.metrics[cell[0]]
            statuses = [row["status"] for row in levels.get(cell, ())]
            is_doubted = [s == "none" for s in statuses] if metric.has_status else [False]
            summary, is_sound = self._summary(rows, "score", metric.bounds, is_doubted)
            scores.append([summary, *rows])
            if (target := metric.target) is None:
                continue
            status = "none"
            if metric.has_status and is_sound:
                status = STATUSES[(summary["ci_low"] > target) + 2 * (summary["ci_high"] < target)]
            pairs = zip(scores[-1], [status, *statuses], strict=True)
            calibration.append([row | {"target": target, "status": own} for row, own in pairs])
        return _table(scores, "scores"), _table(calibration, "calibration")

    def differences(self) -> tuple[ResultTable, ResultTable]:
        """The results, and the percentages of those that are losses."""
        percentages, results, shares = self._own_rows("percentages", "challenger"), [], []
        for cell, rows in self._results.items():
            metric = self.metrics[cell[0]]
            is_doubted = [metric.can_be_won and row["verdict"] == "none" for row in rows]
            span = metric.bounds[1] - metric.bounds[0]
            summary, is_sound = self._summary(rows, "difference", (-span, span), is_doubted)
            results.append([self._judged(summary, rows, is_sound), *rows])
            if own := percentages.get(cell):
                bounds = (-100 if metric.bounds[0] >= 0 else -math.inf, math.inf)
                share, _ = self._summary(own, "percent_difference", bounds, is_doubted)
                shares.append([share, *own])
        for family in [own[0] for own in results], [row for own in results for row in own[1:]]:
            tested = [row for row in family if row["p_value"] is not None]
            for row, p_adjusted in zip(tested, holm(_numbers(tested, "p_value")), strict=True):
                row["p_adjusted"] = p_adjusted
        if any(metric.margin is not None for metric in self.metrics.values()):
            for row in chain.from_iterable(results):
                row.update(self._claims(row))
        return _table(results, "results"), _table(shares, "percentages")

    def _judged(self, summary: Draft, rows: list[Draft], is_sound: bool) -> Draft:
        """With its verdict, and the two scores under its own weights, so that they add up."""
        metric, summary["verdict"] = self.metrics[summary["metric"]], "none"
        if summary["difference"] is None:
            return summary
        used = [row for row in rows if row["weight"]]
        for side in ("baseline_score", "challenger_score"):
            summary[side] = _numbers(used, "weight") @ _numbers(used, side)
        summary["improvement"] = SIGN_OF_GAIN[metric.direction] * summary["difference"] + 0.0
        if metric.can_be_won and is_sound:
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
