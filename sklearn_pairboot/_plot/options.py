"""What to plot, checked."""

from numbers import Integral
from typing import Any

from .._result.choices import check_max_rows, chosen
from .._result.curves import LIFT_KINDS, CurveKey
from .._result.result import ComparisonResult

_ACROSS_SEGMENTS = ("intervals", "windows")


class PlotOptions:
    """The arguments of ``plot``. `key` holds the kind, and the segment of a kind that draws one."""

    def __init__(
        self,
        result: ComparisonResult,
        kind: str,
        metric: Any = None,
        segment: Any = None,
        model: Any = None,
        quantity: str | None = None,
        max_rows: int | None = 60,
        n_bins: int = 10,
        strategy: str = "quantile",
        scale: str = "auto",
    ) -> None:
        check_max_rows(max_rows)
        if quantity not in (None, "difference", "score"):
            raise ValueError(f"quantity must be 'difference' or 'score', got {quantity!r}.")
        if quantity == "difference" and not result.challengers:
            raise ValueError("With one model there is no difference. Use quantity='score'.")
        if not isinstance(n_bins, Integral) or not 1 <= n_bins <= 1000:
            raise ValueError(f"n_bins must be a whole number from 1 to 1000, got {n_bins!r}.")
        if strategy not in ("quantile", "uniform"):
            raise ValueError(f"strategy must be 'quantile' or 'uniform', got {strategy!r}.")
        if scale not in ("auto", "linear", "log"):
            raise ValueError(f"scale must be 'auto', 'linear' or 'log', got {scale!r}.")
        if scale != "auto" and kind != "calibration":
            raise ValueError(f"scale is for kind='calibration', not {kind!r}. Leave it out.")
        self.scale: str = scale
        self.segments: list[str] = chosen(segment, result.segment_labels, "segment")
        if kind not in _ACROSS_SEGMENTS and segment is not None and len(self.segments) > 1:
            raise ValueError(f"kind={kind!r} draws one segment at a time: {segment!r}.")
        bins = (n_bins, strategy) if kind in ("calibration", *LIFT_KINDS) else ()
        self.key: CurveKey = CurveKey(kind, self.segments[0], *bins)
        self.models: list[str] = chosen(model, result.models, "model")
        self.metrics: list[str] = result.chosen_metrics(metric)
        self.keys: list[CurveKey] = result.curve_keys(self.key, self.metrics)
        self.quantity: str | None = quantity
        self.max_rows: int | None = max_rows
