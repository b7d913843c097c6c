"""Metrics that are a mean of per-row values, or a function of such means."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.columns import as_numbers, listing
from .._cohort.outcome import Outcome
from .._cohort.weights import per_exposure
from .._counts import Array, Batch
from .._predict.model import Model
from .._predict.precomputed import Precomputed
from .base import Evaluator, Metric
from .kernels.sums import Means
from .traits import Direction, Traits
from .trials import Trials, binomial
from .wrapper import Wrapper

NEGLIGIBLE = 1e-12
"""A difference of two sums that is below this share of them is rounding error."""


class MeanLoss(Metric):
    """The weighted mean of what `predict` returns, averaged over outputs if there are several."""

    traits = Traits(
        direction="lower",
        bounds=(0.0, math.inf),
        is_loss=True,
        predicts_losses=True,
        analytic_method="t",
    )

    def by_output(self, sample: Sample, predictions: Sequence[Array]) -> Callable[[Batch], Array]:
        """The function that gives means of shape (n_models, n_outputs, batch.size)."""
        columns = [column for losses in predictions for column in outputs(losses)]
        means = Means(sample, columns)
        return lambda batch: means(batch).reshape(len(predictions), -1, batch.size)

    def losses(self, sample: Sample, predictions: Sequence[Array]) -> Sequence[Array]:
        return [p if p.ndim == 1 else p.mean(axis=1) for p in predictions]

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        return Means(sample, self.losses(sample, predictions))

    def influence(self, sample: Sample, predictions: Sequence[Array]) -> Array:
        losses = np.column_stack(self.losses(sample, predictions))
        share = sample.mass / sample.mass.sum()
        return share[:, None] * (losses - share @ losses)

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        every = np.ones(sample.n_rows, dtype=bool)
        return [
            binomial(sample, every, losses == 1) if _is_pass_or_fail(losses) else Trials()
            for losses in self.losses(sample, predictions)
        ]


def _is_pass_or_fail(losses: Array) -> bool:
    return losses.size > 0 and losses[0] in (0, 1) and bool(((losses == 0) | (losses == 1)).all())


def outputs(values: Array) -> Array:
    """`values` with one row per output."""
    return values.reshape(len(values), -1).T


class Derived(Wrapper):
    """A function of the mean of a `loss`, or of its quantiles."""

    def __init__(self, loss: MeanLoss, **changes: Any) -> None:
        super().__init__(loss, analytic_method=None, **changes)

    @property
    def loss(self) -> Any:
        return self.parts[0]


class RootMean(Derived):
    """The square root of a mean loss, output by output."""

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        means = self.loss.by_output(sample, predictions)
        return lambda batch: np.sqrt(means(batch)).mean(axis=1)


class Skill(Derived):
    """One minus the ratio of a model's loss to that of the resample's best constant."""

    def __init__(self, loss: MeanLoss) -> None:
        reason = "only one class" if loss.traits.needs == "classes" else "y is constant"
        super().__init__(
            loss,
            direction="higher",
            bounds=(-math.inf, 1.0),
            is_loss=False,
            undefined_reason=reason,
        )

    @abstractmethod
    def null_loss(self, sample: Sample) -> Callable[[Batch], Array]:
        """The function that gives the constant's loss, of shape (n_outputs, batch.size)."""

    def model_loss(self, sample: Sample, predictions: Sequence[Array]) -> Callable[[Batch], Array]:
        return self.loss.by_output(sample, predictions)

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        loss, null_loss = self.model_loss(sample, predictions), self.null_loss(sample)

        def evaluate(batch: Batch) -> Array:
            null = null_loss(batch)
            return (1 - loss(batch) / np.where(null > 0, null, np.nan)).mean(axis=1)

        return evaluate


class GivenMean(MeanLoss):
    """The mean of values that the user computed: ``"mean_loss"`` or ``"mean_score"``."""

    traits = MeanLoss.traits._replace(
        needs="nothing", bounds=(-math.inf, math.inf), counts_trials=True
    )
    column: Any = None

    def __init__(self, *, is_loss: bool) -> None:
        self.noun, self.nouns = ("loss", "losses") if is_loss else ("score", "scores")
        direction: Direction = "lower" if is_loss else "higher"
        self.traits = self.traits._replace(direction=direction, is_loss=is_loss)

    def expand(self, models: Sequence[Model]) -> list[Metric]:
        given = [model for model in models if isinstance(model, Precomputed)]
        if not given:
            raise ValueError(
                f"scoring='mean_{self.noun}' reads per-row {self.nouns} from X, so estimators must "
                "be 'precomputed'. To score estimators, name the metric, such as 'log_loss'."
            )
        columns = [self._columns(model) for model in given]
        for model, own in zip(given, columns, strict=True):
            if set(own) != set(columns[0]) or len(set(own)) < len(own):
                raise ValueError(
                    f"{model.subject} has the {self.nouns} {listing(own)}, but {given[0].name!r} "
                    f"has {listing(columns[0])}. Every model needs each {self.noun} once."
                )
        if columns[0] == [None]:
            return [self]
        return [self.with_traits(name=str(column)).updated(column=column) for column in columns[0]]

    def predict(self, model: Model, outcome: Outcome) -> Array:
        assert isinstance(model, Precomputed)
        losses = model.array
        if losses.ndim == 2:
            losses = losses[:, self._columns(model).index(self.column)]
        return as_numbers(losses, model.subject).astype(np.float64, copy=False)

    def losses(self, sample: Sample, predictions: Sequence[Array]) -> Sequence[Array]:
        if sample.exposure is None:
            return predictions
        return [per_exposure(total, sample.exposure, "X") for total in predictions]

    def _columns(self, model: Precomputed) -> list[Any]:
        if model.column_names is not None:
            return model.column_names
        if model.array.ndim == 1:
            return [None]
        return [f"{self.noun}_{i}" for i in range(model.array.shape[1])]
