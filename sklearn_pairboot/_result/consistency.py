"""Whether the parts of a stored report agree, so that no gate passes on a damaged one."""

from itertools import product

import numpy as np

from .._inference.layout import SIGN_OF_GAIN
from .._inference.tables import STATUSES, gain_interval, margin_claims
from .fields import damaged
from .result import ComparisonResult
from .table import ResultTable, Row


def _keys(table: ResultTable, *names: str) -> list[tuple[str, ...]]:
    return list(zip(*(table.columns[name] for name in names), strict=True))


def check_consistency(result: ComparisonResult) -> None:
    """Raise unless the tables have the rows that the names call for, and agree in their claims."""
    tables, metrics, labels = result.tables, result.metrics, result.segment_labels
    if len(set(result.models)) < len(result.models) or not metrics:
        raise damaged("it must name each model once, and at least one metric")
    named = set(result.unchanged).union(*(s.unchanged for s in result.segments.values()))
    same = [r for r in tables.results if result.is_unchanged(r["challenger"], r["segment"])]
    if not named <= set(result.challengers) or any(row["difference"] for row in same):
        raise damaged("unchanged names a model that is no challenger, or whose scores differ")
    targeted = [name for name, metric in metrics.items() if metric.target is not None]
    for name, key, of_metrics, of_models in (
        ("results", "challenger", metrics, result.challengers),
        ("scores", "model", metrics, result.models),
        ("calibration", "model", targeted, result.models),
    ):
        found = _keys(tables._asdict()[name], "segment", "metric", key)
        if found != list(product(labels, of_metrics, of_models)):
            raise damaged(f"{name} does not have one row for each segment, metric and {key}")
    if tables.support and list(tables.support.columns["segment"]) != labels:
        raise damaged("support does not have one row for each segment")
    cells = set(product(labels, metrics))
    for name, table in tables._asdict().items():
        if "metric" in table.columns and not cells.issuperset(_keys(table, "segment", "metric")):
            raise damaged(f"{name} names a segment or a metric that the report does not have")
    for row in tables.support:
        if not row["rows"] or row["effective_units"] is None:
            raise damaged(f"support lacks the size of {row['segment']!r}")
    scores = {(r["segment"], r["metric"], r["model"]): r["score"] for r in tables.scores}
    for i, row in enumerate(tables.results):
        # Under refit, these are means over only the resamples in which both are defined.
        is_apart = result.design.is_refitted and (row["n_undefined"] or result.design.n_fits)
        # A summary of studies weighs them as it does their differences.
        is_apart = is_apart or (result.design.n_studies and row["segment"] == labels[0])
        for side in () if is_apart else ("baseline", "challenger"):
            score = scores.get((row["segment"], row["metric"], row[side]))
            if not _agree(row[f"{side}_score"], score):
                raise damaged(f"the {side}_score of results[{i}] is not the one in scores")
        if not _follows(result, row):
            raise damaged(f"the claims of results[{i}] do not follow from its interval")
    for i, row in enumerate(tables.calibration):
        is_blank = row["status"] != "none" and None in (row["ci_low"], row["ci_high"])
        target = metrics[row["metric"]].target
        if is_blank or row["status"] not in STATUSES or row["target"] != target:
            raise damaged(f"calibration[{i}] lacks its interval, its target or a known status")
    _check_samples(result)


def _check_samples(result: ComparisonResult) -> None:
    tables, models = result.tables, result.models
    if tables.backtest and _keys(tables.backtest, "segment", "model") != list(
        product(result.segment_labels, models)
    ):
        raise damaged("backtest does not have one row for each segment and model")
    for i, row in enumerate(tables.backtest):
        is_blank = row["status"] != "none" and None in (row["ci_low"], row["ci_high"])
        if is_blank or row["status"] not in STATUSES:
            raise damaged(f"backtest[{i}] lacks its interval or a known status")
    for name, table in (("contrasts", tables.contrasts), ("declines", tables.declines)):
        for i, row in enumerate(table):
            is_named = {row["segment"], row["reference"]} <= result.segments.keys()
            if not is_named or row["model"] not in models or row["is_worse"] is None:
                raise damaged(f"{name}[{i}] lacks a known segment, reference, model or finding")
            is_clear = (row["p_adjusted"] or 1) < result.settings.alpha and row["difference"]
            if (row["is_worse"] or row.get("is_better")) and not is_clear:
                raise damaged(f"the finding of {name}[{i}] does not follow from its p-value")
    for i, row in enumerate(tables.declines):
        if None in (row["difference"], row["p_adjusted"], row["may_be_outcome"]):
            raise damaged(f"declines[{i}] lacks its difference, its p-value or may_be_outcome")


def _agree(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return first is second
    return abs(first - second) <= 1e-9 * abs(second)


def _follows(result: ComparisonResult, row: Row) -> bool:
    metric = result.metrics[row["metric"]]
    if (row["direction"], row["baseline"]) != (metric.direction, result.baseline):
        return False
    if row["verdict"] == "none":
        return True
    needed = ("ci_low", "ci_high", "difference", "improvement", "baseline_score")
    if not metric.can_be_won or any(row[key] is None for key in needed):
        return False
    sign = np.float64(SIGN_OF_GAIN[metric.direction])
    least, most = gain_interval(sign, row["ci_low"], row["ci_high"])  # type: ignore[arg-type]
    margin = metric.margin_in(row)
    claims = margin_claims(least, most, np.nan if margin is None else margin)
    verdict = "better" if least > 0 else "worse" if most < 0 else "unresolved"
    return row["verdict"] == verdict and all(row.get(k, False) == v for k, v in claims.items())
