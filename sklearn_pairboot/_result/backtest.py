"""The table of ``backtest``, with its tolerance."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from .._inference.layout import Measure
from .._inference.options import read_margins
from .records import MetricInfo, NotStoredError
from .table import ResultTable

if TYPE_CHECKING:
    from .result import ComparisonResult

EXACT, UNREAD = "exact binomial", "none: no probabilities or expected values"
_RATIO = "observed_expected"


def tolerance(result: "ComparisonResult", margin: Any = None) -> MetricInfo:
    """The ratio as a metric, with `margin` or else the comparison's own for observed/expected."""
    ratios = (m for m in result.metrics.values() if m.calibration_measure == _RATIO)
    size = next((metric.margin for metric in ratios if metric.target == 1), None)
    if margins := read_margins(margin, [Measure(_RATIO, "target", target=1.0)]):
        size = float(margins.size[0])
        if size > 1 and not margins.is_relative[0]:
            raise ValueError(
                f"margin={margin!r} would tolerate any ratio from 0 to {1 + size:g}. For 0.75 to "
                "1.25, pass 0.25 or '25%'."
            )
    return MetricInfo(direction="target", target=1.0, margin=size, calibration_measure=_RATIO)


def is_shown(result: "ComparisonResult") -> bool:
    """Whether a report shows it. Metrics of order alone leave open whether a column holds risks."""
    kinds = (metric.curve_kinds for metric in result.metrics.values())
    return result.outcome.kind != "binary" or any("calibration" in own for own in kinds)


def is_in_conclusion(result: "ComparisonResult") -> bool:
    """Whether the conclusion draws on it, for want of a metric that checks the level."""
    measures = {metric.calibration_measure for metric in result.metrics.values()}
    return is_shown(result) and not measures & {_RATIO, "calibration_intercept"}


def backtest_frame(table: ResultTable, ratio: MetricInfo) -> pd.DataFrame:
    frame = table.frame()
    if ratio.margin is not None:
        frame["within_margin"] = [ratio.tolerates({**row, "target": 1.0}) for row in table]
    return frame


def stored_backtest(result: "ComparisonResult") -> ResultTable:
    if result.design.n_studies:
        raise NotStoredError(
            "backtest is for one study: ask that study's own comparison. With 'observed_expected' "
            "among the metrics, calibration_ has each study's ratio and their summary."
        )
    if not result.tables.backtest:
        raise NotStoredError(
            "backtest needs the rows, which a result does not hold, and none was stored with it. "
            "Ask the fitted comparison. Its to_json stores one for fixed probabilities, and for "
            "counts and amounts with exposure or with 'observed_expected' among the metrics."
        )
    return result.tables.backtest
