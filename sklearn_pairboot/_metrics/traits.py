"""All that the rest of the package knows of a metric, without running it."""

import math
import operator
from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple

from .._cohort.outcome import Outcome
from .._counts import Array
from .._predict.model import PREDICT, PROBABILITY

Direction = Literal["higher", "lower", "target"]
Needs = Literal["classes", "numbers", "any", "censored", "nothing"]

PRICING_CURVES = ("lift", "double_lift")

_OPPOSITE: dict[str, Direction] = {"higher": "lower", "lower": "higher", "target": "target"}


class Traits(NamedTuple):
    """The facts about one metric. Numbers are on its reported scale, after `sign`."""

    name: str = "score"
    base_name: str | None = None
    """With a `horizon` or a `threshold`, the name that it shares with those at the others."""
    horizon: float | None = None
    threshold: float | None = None
    """Of a net benefit, whose `details` then hold the ``event_rate``."""
    identity: Hashable = None
    """Equal for two metrics that measure the same thing."""
    variant: Hashable = None
    """What else its value depends on, such as a threshold."""

    direction: Direction = "higher"
    bounds: tuple[float, float] = (-math.inf, math.inf)
    target: float | None = None
    """The ideal value, where `direction` is "target"."""
    chance: float | None = None
    """What random scores get; a model far worse is probably reversed."""
    guess: tuple[float, float] | None = None
    """Random labels of k classes get ``guess[0] + guess[1] / k``."""
    sign: int = 1
    """-1 for scikit-learn's negated losses."""
    is_loss: bool = False
    """Whether a difference also makes sense as a percentage."""
    has_winner: bool = True

    needs: Needs = "classes"
    """What y must hold."""
    methods: tuple[str, ...] = PREDICT
    pos_label: Any = None
    """The scorer's own, which overrides the comparison's."""
    takes_weights: bool = True
    requests: tuple[str, ...] = ()
    """The metadata that it has asked for."""
    columns: tuple[str, ...] = ()
    """The entries of ``score_params`` that it can take."""
    needed_columns: tuple[str, ...] = ()
    scores_groups: bool = False
    """Whether it needs each group whole."""
    is_symmetric: bool = False
    """Whether calling the other class the event changes nothing."""
    is_ranked: bool = False
    """Whether only the order of the rows' predictions matters."""
    ignores_reversal: bool = False
    """Whether that order may as well be reversed."""
    reads_levels: bool = False
    """Whether a user's function has been seen to change with the scale of the predictions."""
    is_clipped: bool = False
    """Whether it holds probabilities off 0, by an amount that all models must share."""
    is_replayed: bool = False
    is_users: bool = False
    """Whether it runs code of the user's, which may take rows of any kind."""
    side_names: tuple[str, ...] = ()
    """Of a pair of scorers: what to call the two sides where they score one model."""

    depends_on_prevalence: bool = True
    predicts_losses: bool = False
    """Whether what `predict` returns depends on the outcome."""
    counts_trials: bool = False
    """Whether `trials` may find any."""
    counts_order: bool = False
    """Whether they are only those of an order that seems perfect."""
    needs_cases: bool = True
    """Whether a verdict takes some units of each class, even with exact limits."""
    is_extreme: bool = False
    """Whether it is the largest of its rows' values, which no resample can exceed."""
    averages_classes: bool = False
    scores_counts: bool = False
    """Whether a row with a y other than 0 counts as an event."""
    needs_pooling: bool = False
    """Whether its level on a small fold says little of its level on many rows."""
    is_distance: bool = False
    """Whether it is a fitted curve's distance from an ideal, which noise alone keeps above 0."""
    bias: Literal["always", "few events"] | None = None
    """When its estimate is off to one side, by enough to show in a mean over studies."""
    analytic_method: str | None = None
    undefined_reason: str = "no rows with weight"
    curves: tuple[str, ...] = ()

    @property
    def curve_kinds(self) -> tuple[str, ...]:
        """The curves that illustrate it. Whatever reads probabilities has that of calibration."""
        return _union(self.curves, ("calibration",) * (self.methods == PROBABILITY))

    @property
    def meaning(self) -> Hashable:
        """Equal for two metrics whose values differ at most by their signs."""
        return self.identity, self.variant

    def without_skill(self, n_classes: int) -> float:
        """The score of a model that has learnt nothing, or NaN where that depends on the rows."""
        if self.guess is not None and n_classes:
            return self.guess[0] + self.guess[1] / n_classes
        return math.nan if self.chance is None else self.chance

    @property
    def of_chance(self) -> float:
        """What random scores get, or else the worst score."""
        return self.bounds[self.sign < 0] if self.chance is None else self.chance

    @property
    def counts_hits(self) -> bool:
        """Whether it has exact limits wherever hits or misses are few."""
        return self.counts_trials and not self.counts_order

    def lacking(self, is_undefined: Array) -> list[int]:
        """Of the models without an overall score, those that leave nothing to report.

        Each model meets a target on its own, so one slope stands beside a constant's lack of one.
        """
        is_spared = self.direction == "target" and not is_undefined.all()
        return [] if is_spared else is_undefined.nonzero()[0].tolist()

    def feels_events(self, outcome: Outcome) -> bool:
        """Whether it depends on how many events there are."""
        feels_one = self.depends_on_prevalence or (self.scores_counts and not outcome.is_binary)
        return feels_one and self.needs != "nothing"

    def needs_events(self, outcome: Outcome) -> bool:
        """Whether events that the sample lacks could move it by more than exact limits allow."""
        is_covered = outcome.is_binary and (self.counts_hits or self.direction == "target")
        return self.feels_events(outcome) and not is_covered

    def negated(self) -> "Traits":
        return self._replace(
            sign=-self.sign,
            direction=_OPPOSITE[self.direction],
            bounds=(-self.bounds[1], -self.bounds[0]),
            target=None if self.target is None else -self.target,
            chance=None if self.chance is None else 0 - self.chance,
            guess=None if self.guess is None else (-self.guess[0], -self.guess[1]),
        )

    def beside(self, other: "Traits") -> "Traits":
        """What holds where these traits are the baseline's metric's and `other` a challenger's."""
        rules = map(_OF_TWO.__getitem__, self._fields)
        both = Traits._make(rule(a, b) for rule, a, b in zip(rules, self, other, strict=True))
        is_alike = both.identity is not None
        if self.threshold != other.threshold:
            both = both._replace(base_name=None)
        return both._replace(has_winner=is_alike, is_loss=is_alike and both.is_loss)


def _union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))


def _if_same(first: Any, second: Any) -> Any:
    return first if first == second else None


# Every trait needs its rule: without one, no pair can be made.
_OF_TWO: dict[str, Callable[[Any, Any], Any]] = {
    "name": lambda a, b: a if a == b else f"{a} vs {b}",
    "variant": lambda a, b: (a, b),
    "bounds": lambda a, b: (min(a[0], b[0]), max(a[1], b[1])),
    "needs": lambda a, b: a if a == "classes" or b == "any" else b,
    "undefined_reason": lambda a, b: a if a == b else f"{a}; or {b}",
    **dict.fromkeys(["methods", "curves", "side_names", "requests"], _union),
    **dict.fromkeys(["columns", "needed_columns"], _union),
    **dict.fromkeys(["base_name", "horizon", "identity", "pos_label", "analytic_method"], _if_same),
    **dict.fromkeys(["direction", "target", "chance", "guess", "sign"], _if_same),
    **dict.fromkeys(["is_loss", "has_winner", "takes_weights", "is_symmetric"], operator.and_),
    **dict.fromkeys(["is_clipped", "is_users", "ignores_reversal", "reads_levels"], operator.and_),
    **dict.fromkeys(["is_ranked", "is_replayed", "depends_on_prevalence"], operator.or_),
    **dict.fromkeys(["averages_classes", "scores_counts", "needs_pooling"], operator.or_),
    **dict.fromkeys(
        ["predicts_losses", "needs_cases", "is_extreme", "scores_groups"], operator.or_
    ),
    "counts_trials": operator.and_,
    "threshold": _if_same,
    **dict.fromkeys(["is_distance", "counts_order"], operator.or_),
    "bias": lambda a, b: a if a == "always" else b or a,
}
