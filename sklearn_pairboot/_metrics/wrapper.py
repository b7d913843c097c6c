"""The one way in which a metric is made of others."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, Self, TypeVar

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._counts import Array, Batch
from .._notice import Notice
from .._predict.model import Model
from .base import Evaluator, Metric, Usage
from .traits import Traits
from .trials import Trials

T = TypeVar("T")
E = TypeVar("E", bound=Evaluator)


class Wrapper(Metric):
    """Has the traits of its `parts` but for some `changes`, and passes every hook on to them.

    A single part scores all the models. Of two, each scores one.
    """

    def __init__(self, *parts: Metric, **changes: Any) -> None:
        self.parts: Sequence[Any] = parts
        # The parts apply their own signs.
        self.traits = reduce(Traits.beside, (p.traits for p in parts))._replace(sign=1, **changes)

    def presented(self, models: Sequence[Model], outcome: Outcome) -> Sequence[Model]:
        """The models as the parts are to see them."""
        return models

    def _shares(self, by_model: Sequence[T]) -> Iterator[tuple[Metric, Sequence[T]]]:
        for j, part in enumerate(self.parts):
            yield part, by_model if len(self.parts) == 1 else by_model[j : j + 1]

    def with_traits(self, **changes: Any) -> Self:
        other = super().with_traits(**changes)
        if "name" in changes and len(self.parts) == 1:  # for the part's errors
            other.parts = [self.parts[0].with_traits(name=other.name)]
        return other

    def with_event(self, pos_label: Any) -> Self:
        parts = [part.with_event(pos_label) for part in self.parts]
        return super().with_event(pos_label).updated(parts=parts)

    def among(self, metrics: Sequence[Metric]) -> Self:
        return self.updated(parts=[part.among(metrics) for part in self.parts])

    def mean_risk(self, sample: Sample, predicted: Any) -> float | None:
        return self.parts[0].mean_risk(sample, predicted) if len(self.parts) == 1 else None

    def side(self, model: int) -> Metric:
        return self if len(self.parts) == 1 else self.parts[model]

    def read_outcome(self, y: Any) -> Outcome | None:
        return self.parts[0].read_outcome(y)

    def check_cohort(self, sample: Sample) -> None:
        for part in self.parts:
            part.check_cohort(sample)

    def is_unbounded_on(self, sample: Sample) -> bool:
        return any(part.is_unbounded_on(sample) for part in self.parts)

    def predict(self, model: Model, outcome: Outcome) -> Any:
        return self.predict_all([model], outcome)[0]

    def predict_all(self, models: Sequence[Model], outcome: Outcome) -> list[Any]:
        shares = self._shares(self.presented(models, outcome))
        return [each for part, own in shares for each in part.predict_all(own, outcome)]

    def examined(self, sample: Sample, predictions: Sequence[Any], usage: Usage) -> Self:
        shares = self._shares(predictions)
        return self.updated(parts=[part.examined(sample, own, usage) for part, own in shares])

    def prepare(self, sample: Sample, predictions: Sequence[Any]) -> Evaluator:
        found = [part.evaluator(sample, own) for part, own in self._shares(predictions)]
        return found[0] if len(found) == 1 else Stack(found)

    def influence(self, sample: Sample, predictions: Sequence[Any]) -> Array:
        shares = self._shares(predictions)
        return np.hstack([part.traits.sign * part.influence(sample, own) for part, own in shares])

    def trials(self, sample: Sample, predictions: Sequence[Any]) -> list[Trials]:
        shares = self._shares(predictions)
        return [each for part, own in shares for each in part.signed_trials(sample, own)]

    def held_out(self) -> Metric | None:
        parts = [part.held_out() for part in self.parts]
        if not any(parts):
            return None
        return self.updated(parts=[new or old for new, old in zip(parts, self.parts, strict=True)])

    def count_cases(self, sample: Sample) -> tuple[int, int] | None:
        return self._thinnest(sample).count_cases(sample)

    def notices(self, sample: Sample, models: Sequence[Model]) -> list[Notice]:
        shares = self._shares(self.presented(models, sample.outcome))
        found = (notice for part, own in shares for notice in part.notices(sample, own))
        return list(dict.fromkeys(n._replace(metric=n.metric and self.name) for n in found))

    def details(self, sample: Sample) -> dict[str, Any]:
        """The numbers of the part with the least support, and the words of all."""
        each = [part.details(sample) for part in self.parts]
        found = each[self.parts.index(self._thinnest(sample))]
        words = {k: [own[k] for own in each if isinstance(own.get(k), str)] for k in found}
        return found | {k: "; ".join(filter(None, dict.fromkeys(w))) for k, w in words.items() if w}

    def _thinnest(self, sample: Sample) -> Metric:
        if len(self.parts) == 1:
            return self.parts[0]
        return min(self.parts, key=lambda part: min(part.count_cases(sample) or [np.inf]))


class Stack(list[E]):
    """Evaluators whose rows stand one under the other."""

    def __call__(self, batch: Batch) -> Array:
        return np.vstack([evaluate(batch) for evaluate in self])
