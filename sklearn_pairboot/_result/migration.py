"""Release 0.1.0 left some facts in labels and sentences. Only here are they read out of them."""

import re
from dataclasses import replace

from .records import SegmentInfo
from .result import ComparisonResult

_BIASES = {"ks": "always"} | dict.fromkeys(
    ["average_precision", "calibration_intercept", "calibration_slope"], "few events"
)


def completed(result: ComparisonResult) -> ComparisonResult:
    """The result of a report without "segments", with the facts that later ones store."""
    segments = {}
    for row in result.tables.support.in_segments:
        column, _, level = row["segment"].partition("=")
        has_dates = any(each["first_date"] for each in result.tables.support.overall)
        is_window = has_dates and re.fullmatch(r"window(_\d+)?", column) is not None
        segments[row["segment"]] = SegmentInfo(column, level, is_window)
    metrics = {
        name: replace(
            metric, calibration_measure=name if metric.has_status else None, bias=_BIASES.get(name)
        )
        for name, metric in result.metrics.items()
    }
    for row in result.tables.metric_support.overall:
        if (curve := row.get("curve")) and (name := row["metric"]) in metrics:
            # Two entries of a `scoring` dict can share a curve, and differ only by their prefix.
            prefix, found, _ = name.rpartition(curve)
            base_name = prefix + curve if found else name
            metrics[name] = replace(metrics[name], base_name=base_name, horizon=row["horizon"])
    has_percentile_ends = "percentiles" in (result.design.interval or "").lower()
    design = replace(result.design, has_percentile_ends=has_percentile_ends)
    return replace(result, segments=segments, metrics=metrics, design=design)
