"""What is traced on request, from the rows or the draws, and then kept in a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._notice import WHOLE_COHORT
from .records import Design, OutcomeInfo
from .table import ResultTable
from .values import FrozenMap, Record

ALONG_THRESHOLDS = ("roc", "precision_recall")
CURVE_KINDS = (*ALONG_THRESHOLDS, "lorenz", "calibration")
STABILITY = "stability"


class NotApplicableError(ValueError):
    """This comparison has nothing to show in this kind of plot."""


class CurveKey(NamedTuple):
    """Which curve. Only "calibration" has bins; the other kinds keep their defaults."""

    kind: str
    segment: str = WHOLE_COHORT
    n_bins: int = 10
    strategy: str = "quantile"

    @property
    def place(self) -> str:
        """What a title or an error has to add for the segment."""
        return "" if self.segment == WHOLE_COHORT else f", in {self.segment}"

    def refusal(self, reason: str) -> NotApplicableError:
        return NotApplicableError(f"kind={self.kind!r} {reason}")

    def check(self, design: Design, outcome: OutcomeInfo) -> None:
        """Raise if no comparison of this design and outcome has such a curve."""
        if self.kind == STABILITY:
            return
        if design.is_refitted:
            raise self.refusal(
                "draws fixed predictions, but with refit each resample has its own. Use "
                "kind='intervals', or compare fitted models on held-out rows."
            )
        if design.n_buckets is not None:
            raise self.refusal(
                "needs the rows, but these were read in pieces and not kept. Use "
                "kind='intervals', or compare a sample of them in memory."
            )
        if outcome.kind == "censored":
            raise self.refusal("does not allow for censoring. Use kind='horizons'.")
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
        The height of random scores, where that is a level line.
    differences : mapping
        By challenger, ci_low and ci_high of its line less the baseline's. Bins have none, since
        they are each model's own.
    """

    key: CurveKey
    lines: Mapping[str, ResultTable]
    owners: Sequence[str]
    chance: float | None = None
    differences: Mapping[str, ResultTable] = field(default_factory=FrozenMap)
