"""What is traced on request, from the rows or the draws, and then kept in a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._notice import WHOLE_COHORT
from .records import Design, OutcomeInfo
from .table import ResultTable
from .values import FrozenMap, Record

ALONG_THRESHOLDS = ("roc", "precision_recall")
DECISION = "decision"
LIFT_KINDS = ("lift", "double_lift")
CURVE_KINDS = (*ALONG_THRESHOLDS, DECISION, "lorenz", "calibration", *LIFT_KINDS)
STABILITY = "stability"
AT_HORIZONS = ("roc", "calibration")
"""The curves that are traced for a censored outcome."""


class NotApplicableError(ValueError):
    """This comparison has nothing to show in this kind of plot."""


class CurveKey(NamedTuple):
    """Which curve. Only "calibration" and the lifts have bins; others keep their defaults."""

    kind: str
    segment: str = WHOLE_COHORT
    n_bins: int = 10
    strategy: str = "quantile"
    metric: str | None = None
    """For a censored outcome, the one whose target, horizon and censoring model the curve has."""

    @property
    def place(self) -> str:
        """What a title or an error has to add for the segment."""
        return "" if self.segment == WHOLE_COHORT else f", in {self.segment}"

    def refusal(self, reason: str) -> NotApplicableError:
        return NotApplicableError(f"kind={self.kind!r} {reason}")

    def check(self, design: Design, outcome: OutcomeInfo) -> None:
        """Raise if no comparison of this design and outcome has such a curve."""
        if design.n_studies:
            raise self.refusal("is for one study. Plot from that study's own comparison.")
        if self.kind == STABILITY:
            return
        if self.kind == DECISION and outcome.kind == "censored":
            raise self.refusal("needs survival.NetBenefit(horizon, thresholds) in scoring.")
        if self.kind == DECISION and design.is_refitted:
            raise self.refusal("needs net_benefit(thresholds) in scoring, with refit or cv.")
        if self.kind == DECISION and outcome.kind != "binary":
            raise self.refusal("needs a binary y, scored by a metric such as net_benefit(0.1).")
        if design.is_refitted:
            raise self.refusal(f"draws fixed predictions, but {design.why_not_fixed}")
        if design.n_buckets is not None:
            raise self.refusal(
                "needs the rows, but these were read in pieces and not kept. Use "
                "kind='intervals', or compare a sample of them in memory."
            )
        if outcome.kind == "censored":
            if self.kind not in AT_HORIZONS:
                raise self.refusal(
                    "does not allow for censoring. Use kind='roc', 'calibration' or 'horizons'."
                )
            if self.metric is None:
                raise self.refusal("needs a metric with a horizon, such as AUC(12).")
            return
        if self.kind in ALONG_THRESHOLDS and outcome.kind != "binary":
            raise self.refusal(
                "needs a binary y, scored by a metric of classes such as 'roc_auc'. For counts "
                "and amounts use kind='lorenz'."
            )
        if outcome.kind not in ("binary", "numbers"):
            raise self.refusal("needs y to be binary, or one column of numbers.")


@dataclass(frozen=True, eq=False)
class Curve(Record):
    """A line for each model, with its pointwise band.

    Attributes
    ----------
    lines : mapping
        By model, the columns x, y, ci_low and ci_high, and for bins their rows. For "stability":
        metric, quantity, n_resamples, ci_low, ci_high and mc_error.
    owners : sequence of str
        The line of each of the result's models. Two scorers of one model share its line.
    chance : float or None
        The height of random scores, where that is a level line. For "decision" it is the rate of
        events, from which the net benefit of acting on all follows.
    differences : mapping
        By challenger, ci_low and ci_high of its line less the baseline's. Bins have none, since
        they are each model's own.
    smooth, histograms : mapping
        For "calibration", by model: x and y of its lowess curve; and for each ``scale`` of the
        axes, the ``share`` of its predictions between ``left`` and ``right``.
    """

    key: CurveKey
    lines: Mapping[str, ResultTable]
    owners: Sequence[str]
    chance: float | None = None
    differences: Mapping[str, ResultTable] = field(default_factory=FrozenMap)
    smooth: Mapping[str, ResultTable] = field(default_factory=FrozenMap)
    histograms: Mapping[str, ResultTable] = field(default_factory=FrozenMap)
