"""Losses of predicted numbers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
from scipy.special import xlogy

from .._cohort.cohort import Sample
from .._cohort.columns import refuse
from .._cohort.outcome import Outcome
from .._counts import Array, Batch, ranked_at, subset
from .._predict.model import Model
from .._predict.precomputed import Precomputed
from .base import Evaluator, Metric
from .kernels.quantiles import Quantile
from .kernels.sums import Means
from .means import NEGLIGIBLE, Derived, MeanLoss, Skill, outputs
from .traits import PRICING_CURVES


class RegressionLoss(MeanLoss):
    """Absolute error, and the base of the other losses."""

    traits = MeanLoss.traits._replace(needs="numbers")

    def predict(self, model: Model, outcome: Outcome) -> Array:
        y, predicted = outcome.numbers, model.values(outcome)
        if isinstance(model, Precomputed) and outcome.is_binary and outcome.positive is not None:
            event = outcome.is_class(outcome.positive)
            if (y[event] != 1).any():
                raise ValueError(
                    f"{self.name!r} reads y as numbers, but pos_label says that the columns are "
                    "probabilities of a class other than 1. Use 'brier_score', or recode y."
                )
        if outcome.is_weightless is not None:
            # These rows take no part, so any value inside the domain will do.
            y, predicted = (np.where(outcome.is_weightless, 1.0, a.T).T for a in (y, predicted))
        self.check(y, predicted, model.subject)
        return self.of(y, predicted)

    def check(self, y: Array, predicted: Array, subject: str) -> None:
        """Raise if values lie outside the loss's domain."""

    def of(self, y: Array, predicted: Array) -> Array:
        return np.abs(y - predicted)

    def _require_above(self, values: Array, subject: str, limit: int, *, or_at: bool) -> None:
        refuse(
            values < limit if or_at else values <= limit,
            values,
            subject,
            f"values {'below' if or_at else 'at or below'} {limit}",
            f"{self.name!r} is not defined there; 'mean_squared_error' is defined everywhere.",
        )


class Residual(RegressionLoss):
    def of(self, y: Array, predicted: Array) -> Array:
        return y - predicted


class PercentageError(RegressionLoss):
    def of(self, y: Array, predicted: Array) -> Array:
        return np.abs(y - predicted) / np.maximum(np.abs(y), np.finfo(np.float64).eps)


class SquaredLogError(RegressionLoss):
    def check(self, y: Array, predicted: Array, subject: str) -> None:
        self._require_above(y, "y", -1, or_at=False)
        self._require_above(predicted, subject, -1, or_at=False)

    def of(self, y: Array, predicted: Array) -> Array:
        return np.square(np.log1p(y) - np.log1p(predicted))


class Pinball(RegressionLoss):
    def __init__(self, alpha: float = 0.5) -> None:
        if not 0 <= alpha <= 1:
            raise ValueError(f"The pinball loss needs an alpha from 0 to 1, got {alpha!r}.")
        self.alpha = alpha

    def of(self, y: Array, predicted: Array) -> Array:
        error = y - predicted
        return np.maximum(self.alpha * error, (self.alpha - 1) * error)


class Deviance(RegressionLoss):
    """Tweedie deviance: squared error at power 0, Poisson at 1, gamma at 2."""

    def __init__(self, power: float = 0) -> None:
        if 0 < power < 1:
            raise ValueError(f"No Tweedie deviance has a power between 0 and 1, got {power!r}.")
        self.power = power
        self.traits = self.traits._replace(scores_counts=power >= 1)

    def check(self, y: Array, predicted: Array, subject: str) -> None:
        if self.power >= 1:
            self._require_above(y, "y", 0, or_at=self.power < 2)
        if self.power != 0:
            self._require_above(predicted, subject, 0, or_at=False)

    def of(self, y: Array, predicted: Array) -> Array:
        p = self.power
        if p == 0:
            return np.square(y - predicted)
        if p == 1:
            return 2 * (xlogy(y, y / predicted) - y + predicted)
        if p == 2:
            return 2 * (np.log(predicted / y) + y / predicted - 1)
        saturated = np.maximum(y, 0) ** (2 - p) / ((1 - p) * (2 - p))
        return 2 * (saturated - y * predicted ** (1 - p) / (1 - p) + predicted ** (2 - p) / (2 - p))


def _middle(values: Array, copies: Array | None) -> float:
    if not values.size:
        return 1.0
    if copies is None:
        return float(np.median(values[:: 1 + values.size // 1000]))
    return float(ranked_at(values, copies, copies.sum() // 2))


def _spread(sample: Sample, columns: Array, deviance: Deviance) -> Callable[[Batch], Array]:
    """The mean deviance of each of `columns` from its own mean in the resample."""
    # The mean deviance from a fixed centre exceeds it by the deviance of the mean from that centre.
    # A median lies near the mean of every resample, also of those that leave an outlier out.
    with np.errstate(all="ignore"):
        columns = np.where(sample.mass > 0, columns, columns[:, [sample.mass.argmax()]])
        usable = (sample.mass > 0) & ((columns > 0) | (deviance.power == 0))
        pairs = zip(columns, usable, strict=True)
        centre = np.array(
            [[_middle(own[rows], subset(sample.copies, rows))] for own, rows in pairs]
        )
        means = Means(sample, [*deviance.of(columns, centre), *(columns - centre)])

    def evaluate(batch: Batch) -> Array:
        from_centre, shift = np.split(means(batch), 2)
        excess = shift**2 if deviance.power == 0 else deviance.of(centre + shift, centre)
        spread = from_centre - excess
        return np.where(spread > NEGLIGIBLE * from_centre, spread, 0 * spread)

    is_constant = np.ptp(columns, axis=1, keepdims=True) == 0
    return lambda batch: np.where(is_constant, 0.0, evaluate(batch))


class DevianceExplained(Skill):
    """R2 and the D2 of a Tweedie deviance."""

    def null_loss(self, sample: Sample) -> Callable[[Batch], Array]:
        return _spread(sample, outputs(sample.outcome.numbers), self.loss)


class ExplainedVariance(Skill):
    def __init__(self) -> None:
        super().__init__(Residual())

    def null_loss(self, sample: Sample) -> Callable[[Batch], Array]:
        return _spread(sample, outputs(sample.outcome.numbers), Deviance())

    def model_loss(self, sample: Sample, predictions: Sequence[Array]) -> Callable[[Batch], Array]:
        spread = _spread(sample, np.vstack([outputs(p) for p in predictions]), Deviance())
        return lambda batch: spread(batch).reshape(len(predictions), -1, batch.size)


class PinballExplained(Skill):
    """The D2 of the pinball loss, and at alpha 0.5 of the absolute error."""

    def null_loss(self, sample: Sample) -> Callable[[Batch], Array]:
        quantiles = [
            Quantile(sample, y, self.loss.alpha, with_loss=True)
            for y in outputs(sample.outcome.numbers)
        ]
        return lambda batch: np.array([quantile(batch)[1] for quantile in quantiles])


class ErrorQuantile(Derived):
    """The median or, at `alpha` 1, the largest absolute error."""

    def __init__(self, alpha: float) -> None:
        super().__init__(RegressionLoss(), takes_weights=alpha < 1, is_extreme=alpha == 1)
        self.alpha = alpha

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        if self.alpha == 1:  # one row among very many would be lost in the rounding of their sum
            sample = replace(sample, weight=None)
        quantiles = [[Quantile(sample, e, self.alpha) for e in outputs(p)] for p in predictions]
        return lambda batch: np.mean([[q(batch)[0] for q in row] for row in quantiles], axis=1)


def tweedie_deviance(power: float) -> Metric:
    """The mean Tweedie deviance, as ``mean_tweedie_deviance`` gives it. Lower is better.

    Parameters
    ----------
    power : float
        1 for claim counts, 2 for severities, and between them for costs that are often zero;
        0 is the squared error. No power lies between 0 and 1. Fix it in advance.

    Returns
    -------
    metric
        An entry for ``scoring``.

    Examples
    --------
    >>> from sklearn_pairboot import tweedie_deviance
    >>> tweedie_deviance(1.5)
    <metric tweedie_deviance@1.5>
    """
    if not isinstance(power, Real) or not math.isfinite(power):
        raise ValueError(f"power must be a finite number, such as 1.5, got {power!r}.")
    metric = Deviance(float(power)).with_traits(curves=PRICING_CURVES)
    return metric.known_as(f"tweedie_deviance@{float(power):g}")
