"""A scorer that has said, with ``set_score_request``, which weights it takes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._cohort.weights import read_weights
from .._counts import Array
from .._predict.model import Model
from .base import Evaluator, Metric, Usage
from .wrapper import Wrapper


class Reweighted(Wrapper):
    """Weighted by the metadata `source` in place of ``sample_weight``; by none if that is False."""

    weight: Array | None = None
    """For all rows of the cohort."""

    def __init__(self, metric: Metric, source: str | bool) -> None:
        own = (source,) if isinstance(source, str) else ()
        takes_weights = metric.traits.takes_weights or not own
        super().__init__(metric, requests=metric.traits.requests + own, takes_weights=takes_weights)
        self.source, self.keeps_weights = source, source == "sample_weight"

    def examined(self, sample: Sample, predictions: Sequence[Any], usage: Usage) -> Self:
        if self.keeps_weights and sample.row_weight is not None:
            return super().examined(sample, predictions, usage)
        name = f"{self.source!r}, which {self.name!r} requests,"
        given = usage.inputs.get(self.source) if isinstance(self.source, str) else None
        if given is not None:
            usage.check_pairing({name: given})
        metric = self.updated(weight=read_weights(given, name), keeps_weights=False)
        return Wrapper.examined(metric, metric._weighted(sample), predictions, usage)

    def predict_all(self, models: Sequence[Model], outcome: Outcome) -> list[Any]:
        if outcome.is_weightless is not None and not self.keeps_weights:
            outcome = replace(outcome, is_weightless=None)
        return super().predict_all(models, outcome)

    def _weighted(self, sample: Sample) -> Sample:
        if self.keeps_weights:
            return sample
        weight = sample.exposure
        if self.weight is not None:
            own = self.weight if sample.origin is None else self.weight[sample.origin]
            weight = own if weight is None else own * weight
        if sample.copies is not None:
            weight = sample.copies * (1.0 if weight is None else weight)
        return replace(sample, weight=weight)

    def prepare(self, sample: Sample, predictions: Sequence[Any]) -> Evaluator:
        return super().prepare(self._weighted(sample), predictions)

    def influence(self, sample: Sample, predictions: Sequence[Any]) -> Array:
        return super().influence(self._weighted(sample), predictions)

    def count_cases(self, sample: Sample) -> tuple[int, int] | None:
        return super().count_cases(self._weighted(sample))
