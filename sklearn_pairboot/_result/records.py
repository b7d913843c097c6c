"""The typed facts of a result. No program has to read one out of a label or a sentence."""

import datetime
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._counts import Array
from .._inference.layout import can_be_on_target
from .table import Row
from .values import FrozenMap, Record

COUNTED_GROUPS = 2**14
"""Of rows that are read in pieces, so many groups or more are estimated, with an error of 0.8%."""


class Settings(NamedTuple):
    """How replicates are summarised."""

    method: str = "auto"
    alpha: float = 1 - 0.95
    simultaneous: bool = False

    def overturns(self, row: Row) -> bool:
        """Whether a row of the results has a verdict that adjustment takes away."""
        return row["verdict"] in ("better", "worse") and (row["p_adjusted"] or 0) >= self.alpha

    def interval_name(self, *, of_difference: bool = False) -> str:
        """Such as "95% interval". Only the differences' intervals can be simultaneous."""
        kind = "simultaneous " if of_difference and self.simultaneous else ""
        return f"{100 * (1 - self.alpha):.10g}% {kind}interval"


@dataclass(frozen=True, kw_only=True)
class Design(Record):
    """How the resamples were made. What does not apply to a design is None.

    Attributes
    ----------
    resampling : str
        "bootstrap", "given" or "blocks"; with `refit`, "cross-validation", "given split",
        "out-of-bag" or ".632+"; from ``combine``, "studies".
    n_studies : int or None
        How many were combined. They are the result's segments.
    block_length, period : int and str, or None
        With ``Blocks``, the periods in a block, and their pandas name if one was given.
    n_periods, n_crossed_groups : int or None
        Where the default interval allows for time, or for a second grouping: how many there are.
    n_runs, n_imputations : mapping or None
        By model that was given as ``Seeds``, or as ``Imputations``: how many it has.
    question, interval : str or None
        With `refit`, sentences for people: what is answered, and how the interval was made.
    refitted, frozen : tuple of str or None
        With `refit`, the models that were trained again, and those held fixed.
    training_share : float or None
        With `refit`, the mean share of the units seen by each fit that the estimate comes of.
    counts_as_weights : bool or None
        With a `refit` that bootstraps, whether the models got each drawn row's count as a weight.
    folds_from : str or None
        Where others made the fits of a cross-validation: "predictions" or "scores".
    n_buckets, n_passes : int or None
        Where the rows were read in pieces: the buckets of units that were drawn in their place,
        and how often the source was read.
    binning_error : float or None
        There, by how much at most a histogram has moved the score of a ranking metric.
    n_fits, most_fits : mapping and int, or None
        After a race, the folds that each model was fitted on, and how many it could have had.
    dropped : tuple of str or None
        The models that a race ruled out. The others were stopped when its choice was settled.
    has_percentile_ends : bool
        With `refit`, whether the intervals' ends are percentiles of the replicates.
    """

    unit: str = "row"
    n_strata: int = 1
    n_resamples: int = 0
    refit: bool | str = False
    resampling: str
    n_studies: int | None = None
    block_length: int | None = None
    period: str | None = None
    n_periods: int | None = None
    n_crossed_groups: int | None = None
    n_runs: Mapping[str, int] | None = None
    n_imputations: Mapping[str, int] | None = None
    question: str | None = None
    interval: str | None = None
    training_rows: int | None = None
    test_rows: int | None = None
    training_share: float | None = None
    counts_as_weights: bool | None = None
    refitted: tuple[str, ...] | None = None
    frozen: tuple[str, ...] | None = None
    folds_from: str | None = None
    n_buckets: int | None = None
    n_passes: int | None = None
    binning_error: float | None = None
    n_fits: Mapping[str, int] | None = None
    most_fits: int | None = None
    dropped: tuple[str, ...] | None = None
    has_percentile_ends: bool = False

    @property
    def is_refitted(self) -> bool:
        return self.refit is not False

    @property
    def why_not_fixed(self) -> str:
        """Why what takes fixed predictions is refused, and the remedy."""
        if self.folds_from == "scores":
            return "fold scores hold no predictions. Pass those to PairedBootstrapComparison."
        if self.folds_from == "predictions":
            return (
                "with cv each fold has its own fits. Leave cv out to take these predictions as "
                "fixed; the intervals then leave out what training adds."
            )
        return (
            "with refit each resample has its own fits. Fit the models once, and compare them on "
            "held-out rows with refit=False."
        )


@dataclass(frozen=True, kw_only=True)
class MetricInfo(Record):
    """What a result knows of a metric.

    Attributes
    ----------
    margin : float or None
        On the metric's scale, for the whole cohort. With a `target`, the tolerance around it.
    relative_margin : float or None
        Where the margin was given as a percentage, that share: 0.02 for "2%".
    parts : mapping
        For an aggregate, the weight of each metric.
    base_name, horizon : str and float, or None
        For a censored metric: the name that its horizons share, and its own, infinite if it
        takes all follow-up.
    threshold : float or None
        For a net benefit, whose thresholds share the `base_name`.
    curve_kinds : tuple of str
        The curves that illustrate it in a report.
    is_user_named : bool
        Whether the user chose its name, which reports then leave as it is.
    calibration_measure : str or None
        Which one it is, such as "observed_expected", whatever its name.
    bounds : tuple of float
        The range of its values, as far as that is known.
    bias : str or None
        When its estimate is off to one side: "always", or with "few events".
    """

    direction: str
    target: float | None = None
    margin: float | None = None
    has_winner: bool = True
    parts: Mapping[str, float] = field(default_factory=FrozenMap)
    relative_margin: float | None = None
    base_name: str | None = None
    horizon: float | None = None
    threshold: float | None = None
    curve_kinds: tuple[str, ...] = ()
    is_user_named: bool = False
    calibration_measure: str | None = None
    bounds: tuple[float, float] = (-math.inf, math.inf)
    bias: str | None = None

    @property
    def has_status(self) -> bool:
        return can_be_on_target(self.target, self.has_winner, len(self.parts))

    @property
    def can_be_won(self) -> bool:
        return self.has_winner and self.direction != "target"

    def margin_in(self, row: Row) -> float | None:
        """The margin of a row of the results. A percentage is of that row's baseline score."""
        if self.direction == "target":
            return None
        if self.relative_margin is None or row["baseline_score"] is None:
            return self.margin
        return self.relative_margin * abs(row["baseline_score"])

    def tolerates(self, level: Row) -> bool:
        """Whether a row of the calibration table is shown to be within the margin of its target."""
        if self.margin is None or not self.has_status or level["status"] == "none":
            return False
        return all(abs(level[end] - level["target"]) < self.margin for end in ("ci_low", "ci_high"))


class SegmentInfo(NamedTuple):
    """The rows in which a column of ``by`` has one level, or that lie in one window.

    `unchanged` are the challengers whose predictions are the baseline's on all of them.
    """

    column: str
    level: str
    is_window: bool = False
    unchanged: tuple[str, ...] = ()


class OutcomeInfo(NamedTuple):
    """`kind` is "binary", "classes", "numbers", "censored" or "none".

    `total` is that of counts or amounts with an exposure, weighted if there are weights.
    """

    kind: str = "none"
    event: Any = None
    is_weighted: bool = False
    total: float | None = None


@dataclass(frozen=True, kw_only=True)
class Provenance(Record):
    """What a reviewer needs to repeat a run. What is not known is None.

    Attributes
    ----------
    date : datetime.date or None
        Of the run, in UTC.
    fingerprint : str or None
        SHA-256 of all inputs: the data, the segments, and the predictions or features.
    data_fingerprint : str or None
        SHA-256 of the test data alone. It is None without an outcome.
    """

    seed: int | None = None
    date: datetime.date | None = None
    fingerprint: str | None = None
    data_fingerprint: str | None = None
    versions: Mapping[str, str] = field(default_factory=FrozenMap)


@dataclass(frozen=True, eq=False)
class Replicates:
    """A row per resample; a column per row of the results, and of the scores.

    The arrays are taken over, not copied, and become read-only.
    """

    differences: Array
    scores: Array

    def __post_init__(self) -> None:
        self.differences.flags.writeable = self.scores.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.differences, self.scores)


class NotStoredError(AttributeError, ValueError):
    """Like scikit-learn's ``NotFittedError``, it is both, so that ``hasattr`` works."""


def stored(replicates: Replicates | None) -> Replicates:
    """A result's `replicates`, if it has them."""
    if replicates is None:
        raise NotStoredError(
            "The replicates were not stored with this result. Write the fitted comparison with "
            "to_json(replicates=True) to keep them. A summary of studies has none."
        )
    return replicates


class Archive(NamedTuple):
    """What a stored report says beyond the result's own fields, to be written again as it was.

    That is its sentences, and any keys that a later release added: at its top, in "method", in
    "method.design" and in each metric.
    """

    report: Mapping[str, Any] = FrozenMap()
    method: Mapping[str, Any] = FrozenMap()
    design: Mapping[str, Any] = FrozenMap()
    metrics: Sequence[Mapping[str, Any]] = ()
