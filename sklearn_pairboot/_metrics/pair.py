"""A different metric for each of two sides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from .._cohort.outcome import Outcome
from .._predict.model import Model
from .base import Metric, ScoringEntry
from .scoring import read_metric, refuse_mixed_outcomes
from .wrapper import Wrapper


@dataclass(frozen=True)
class ScorerPair(ScoringEntry):
    """Score the baseline in one way and the challenger in another.

    With one model, both scorers score it and the two sides are named after them. If they wrap
    different metrics, the difference has an interval and a p-value but no winner.

    Parameters
    ----------
    baseline, challenger : str, scorer or callable
        Single entries of ``scoring``, with the same better direction.

    Examples
    --------
    >>> from sklearn_pairboot import ScorerPair, at_threshold
    >>> ScorerPair(at_threshold("f1", 0.5), at_threshold("f1", 0.3))
    ScorerPair(baseline=<metric f1@0.5>, challenger=<metric f1@0.3>)
    """

    baseline: Any
    challenger: Any

    def expand(self, models: Sequence[Model]) -> list[Metric]:
        return [_Pair(*(read_metric(s, "ScorerPair") for s in (self.baseline, self.challenger)))]


class _Pair(Wrapper):
    def __init__(self, first: Metric, second: Metric) -> None:
        one, other = first.traits, second.traits
        if one.direction != other.direction:
            raise ValueError(
                f"ScorerPair needs the same direction on both sides, but {one.name!r} is better "
                f"when {one.direction} and {other.name!r} when {other.direction}."
            )
        refuse_mixed_outcomes([first, second])
        names = (one.name, other.name) if one.name != other.name else None
        super().__init__(first, second, side_names=names or (f"{one.name}-1", f"{one.name}-2"))

    def with_baseline(self, model: int) -> Self:
        return self.updated(parts=self.parts[::-1]) if model else self

    def predict_all(self, models: Sequence[Model], outcome: Outcome) -> list[Any]:
        if self.traits.is_clipped:
            return [part.predict_all(models, outcome)[j] for j, part in enumerate(self.parts)]
        return super().predict_all(models, outcome)
