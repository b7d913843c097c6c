"""Losses of predicted probabilities, and top-k accuracy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import xlogy

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._counts import Array, Batch
from .._notice import Notice
from .._predict.model import PROBABILITY, SCORE, Model
from .base import Metric
from .doubts import label_notices
from .kernels.sums import Means, class_totals
from .means import MeanLoss, Skill
from .traits import Traits


def coarsest_epsilon(probabilities: Sequence[Array]) -> float:
    return max(float(np.finfo(each.dtype).eps) for each in probabilities)


class OfRisks(Metric):
    """A metric of the probabilities of a binary outcome's event."""

    traits = Traits(methods=PROBABILITY)

    def is_event(self, outcome: Outcome) -> Array:
        return outcome.is_class(self.positive(outcome))

    def predict(self, model: Model, outcome: Outcome) -> Array:
        event = self.positive(outcome)

        def risks() -> Array:
            found = model.scores(PROBABILITY, outcome, event)
            model.check_probabilities(found)
            return found

        # One array for all thresholds, which can then share their work.
        return model.shared(("risks", event), risks)


class ProbabilityLoss(MeanLoss):
    traits = MeanLoss.traits._replace(methods=PROBABILITY, curves=("calibration",))

    def probabilities(self, model: Model, outcome: Outcome) -> tuple[Array, Array]:
        """Probabilities, and indicators of the same shape of what happened."""
        positive = self.positive(outcome, is_symmetric=True) if outcome.is_binary else None
        self.require_labels(outcome)
        probabilities = model.scores(self.traits.methods, outcome, positive)
        model.check_probabilities(probabilities)
        if outcome.codes is None:
            return probabilities, outcome.values.astype(bool)
        if positive is not None:
            return probabilities, outcome.codes == positive
        return probabilities, outcome.codes[:, None] == np.arange(outcome.n_classes)

    def of_shares(self, shares: Array) -> Array:
        """The mean loss of predicting the classes' `shares`, which lie along the first axis."""
        raise NotImplementedError

    def notices(self, sample: Sample, models: Sequence[Model]) -> list[Notice]:
        return label_notices(self, sample.outcome, models)


class BrierLoss(ProbabilityLoss):
    """Summed over the classes, and by default halved where there are two."""

    traits = ProbabilityLoss.traits._replace(bounds=(0.0, 2.0))

    def __init__(self, scale_by_half: Any = "auto") -> None:
        self.scale_by_half = scale_by_half

    def _scale(self, n_classes: int) -> float:
        halve = n_classes < 3 if self.scale_by_half == "auto" else self.scale_by_half
        return 0.5 if halve else 1.0

    def predict(self, model: Model, outcome: Outcome) -> Array:
        probabilities, happened = self.probabilities(model, outcome)
        errors = np.square(np.subtract(probabilities, happened, dtype=np.float64))
        if errors.ndim == 1:
            return errors * (2 * self._scale(2))
        return errors.sum(axis=1) * self._scale(errors.shape[1])

    def of_shares(self, shares: Array) -> Array:
        return (shares * (1 - shares)).sum(axis=0) * self._scale(len(shares))


class LogLoss(ProbabilityLoss):
    """Probabilities are held off 0 by the epsilon of their type, as in scikit-learn.

    All models get that of the coarsest type among them, or the type would decide the winner.
    """

    traits = ProbabilityLoss.traits._replace(is_clipped=True)

    def _of_outcome(self, model: Model, outcome: Outcome) -> Array:
        """The probability that the model gave to what happened; 1 for a label that did not."""
        key = ("of outcome", self.traits.methods, self.traits.pos_label)
        return model.shared(key, lambda: self._pick_outcome(model, outcome))

    def _pick_outcome(self, model: Model, outcome: Outcome) -> Array:
        probabilities, happened = self.probabilities(model, outcome)
        if probabilities.ndim == 1:
            return np.where(happened, probabilities, 1 - probabilities)
        if outcome.codes is not None:
            return probabilities[happened]
        return np.where(happened, probabilities, 1)

    def predict(self, model: Model, outcome: Outcome) -> Array:
        return self.predict_all([model], outcome)[0]

    def predict_all(self, models: Sequence[Model], outcome: Outcome) -> list[Array]:
        given = [self._of_outcome(model, outcome) for model in models]
        floor = coarsest_epsilon(given)
        losses = [0.0 - np.log(np.maximum(each, floor, dtype=np.float64)) for each in given]
        return [each if each.ndim == 1 else each.sum(axis=1) for each in losses]

    def notices(self, sample: Sample, models: Sequence[Model]) -> list[Notice]:
        counts = {model.name: self.count_certain_errors(sample, model) for model in models}
        return super().notices(sample, models) + self.certain_notices(counts)

    def count_certain_errors(self, sample: Sample, model: Model) -> int:
        is_ruled_out = self._of_outcome(model, sample.outcome).T == 0
        return sample.outcome.count(is_ruled_out & (sample.mass > 0))

    def certain_notices(self, counts: dict[str, int]) -> list[Notice]:
        notices = []
        for name, n_errors in counts.items():
            if n_errors:
                message = (
                    f"Model {name!r} is certain and wrong in {n_errors} row(s): it gives "
                    "what happened a probability of 0. Its log loss is then infinite, and the "
                    "figure shown depends on where probabilities are clipped. Use 'brier_score', "
                    "or clip them to limits that you can defend."
                )
                notices.append(Notice("certain_errors", message, metric=self.name))
        return notices

    def of_shares(self, shares: Array) -> Array:
        return -xlogy(shares, shares).sum(axis=0)


class ProbabilitySkill(Skill):
    """The D2 of the Brier score or the log loss."""

    def null_loss(self, sample: Sample) -> Callable[[Batch], Array]:
        if sample.outcome.codes is None:
            shares = Means(sample, list(sample.outcome.numbers.T))
            return lambda batch: self.loss.of_shares(shares(batch))[None]
        totals = class_totals(sample)
        return lambda batch: self.loss.of_shares(totals(batch) / totals(batch).sum(axis=0))[None]


class TopKAccuracy(MeanLoss):
    """Ties go to the later class, as in scikit-learn."""

    traits = Traits(
        bounds=(0.0, 1.0),
        methods=SCORE,
        predicts_losses=True,
        counts_trials=True,
        needs_cases=False,
        analytic_method="t",
    )

    def __init__(self, k: int = 2) -> None:
        self.k = k

    def predict(self, model: Model, outcome: Outcome) -> Array:
        codes = outcome.codes
        if codes is None:
            raise ValueError(f"{self.name!r} needs one column of class labels in y.")
        scores = model.scores(self.traits.methods, outcome, 1 if outcome.is_binary else None)
        if outcome.is_binary:
            threshold = 0.5 if scores.min() >= 0 and scores.max() <= 1 else 0.0
            return (((scores > threshold) == codes) | (self.k > 1)).astype(np.float64)
        own = np.take_along_axis(scores, codes[:, None], axis=1)
        is_later = np.arange(outcome.n_classes) > codes[:, None]
        ahead = (scores > own) | ((scores == own) & is_later)
        return (ahead.sum(axis=1) < self.k).astype(np.float64)
