"""Whether predictions are right in level, not only in order."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from .._cohort.cohort import Sample
from .._cohort.columns import refuse
from .._cohort.outcome import Outcome
from .._counts import Array, Batch
from .._notice import FEWEST_CASES
from .._predict.model import PROBABILITY, SCORE, Model
from .._predict.precomputed import Precomputed
from .base import Evaluator, Metric
from .kernels.logistic import Recalibration
from .kernels.sums import Means
from .traits import Traits
from .trials import Trials, are_counts, binomial, poisson


class Expectation(Metric):
    """A metric of expected values: probabilities of an event, or counts and amounts."""

    traits = Traits(needs="any", scores_counts=True, needs_pooling=True)

    def _is_event(self, outcome: Outcome) -> bool:
        # Claim counts that happen to be 0 and 2, say, are still counts.
        is_labelled = outcome.positive is not None or outcome.values.dtype.kind not in "iuf"
        return outcome.classes is not None and is_labelled

    def observed(self, outcome: Outcome) -> Array:
        if outcome.values.ndim > 1:
            raise ValueError(f"{self.name!r} needs one column in y, got {outcome.values.shape[1]}.")
        if self._is_event(outcome):
            return outcome.is_class(self.positive(outcome)).astype(np.float64)
        return outcome.numbers

    def require_amounts(self, outcome: Outcome) -> None:
        """Raise unless y is an event, or one column of zero or more."""
        observed, advice = self.observed(outcome), f"{self.name!r} needs amounts of zero or more."
        refuse(observed < 0, observed, "y", "negative values", advice)

    def expected(self, model: Model, outcome: Outcome, *, must_be_probability: bool) -> Array:
        if model.is_classifier:
            methods = PROBABILITY if must_be_probability else SCORE[::-1]
            return model.scores(methods, outcome, self.positive(outcome))
        if isinstance(model, Precomputed) and self._is_event(outcome) and model.array.ndim == 2:
            return model.scores(PROBABILITY, outcome, self.positive(outcome))
        values = model.values(outcome)
        if (
            outcome.is_binary
            and not self._is_event(outcome)
            and outcome.numbers.min() >= 1 >= values.max()
        ):
            self.positive(outcome)  # probabilities beside a y of 1 and 2: labels, not counts
        return values


class ObservedExpected(Expectation):
    """The weighted sum of outcomes over that of predictions."""

    traits = Expectation.traits._replace(
        direction="target",
        target=1.0,
        bounds=(0.0, math.inf),
        methods=(*PROBABILITY, "predict"),
        counts_trials=True,
        needs_cases=False,
        undefined_reason="nothing is expected",
        curves=("calibration",),
    )

    def is_unbounded_on(self, sample: Sample) -> bool:
        return bool(self.observed(sample.outcome).min() < 0)

    def predict(self, model: Model, outcome: Outcome) -> Array:
        observed = self.observed(outcome)
        expected = self.expected(model, outcome, must_be_probability=True)
        if observed.min() >= 0:  # where y holds recoveries, they may be expected too
            advice = "y has none. If these are logarithms or log-odds, turn them back first."
            refuse(expected < 0, expected, model.subject, "negative values", advice)
        # Counts of 0 and 1 can have expectations above 1; labels cannot, nor does a count's mean
        # expectation lie far above every count, as percentages do.
        are_labels = outcome.values.dtype.kind not in "iuf"
        if self._is_event(outcome) and (are_labels or expected.mean() > 1):
            model.check_probabilities(expected)
        return expected

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        means = Means(sample, [self.observed(sample.outcome), *predictions])

        def evaluate(batch: Batch) -> Array:
            found = means(batch)
            return found[0] / np.where(found[1:] > 0, found[1:], np.nan)

        return evaluate

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        found = self.trials_of_total(sample, predictions)
        return [found._replace(extent=found.extent / (sample.mass @ p)) for p in predictions]

    def trials_of_total(self, sample: Sample, predictions: Sequence[Array]) -> Trials:
        """What the weighted sum of the outcomes counts."""
        observed, mass = self.observed(sample.outcome), sample.mass
        exposure = np.ones(1) if sample.exposure is None else sample.exposure
        counts = observed * exposure
        if self._is_event(sample.outcome) and max(p.max(initial=0) for p in predictions) <= 1:
            is_event = observed == 1
            found = binomial(sample, np.ones(sample.n_rows, dtype=bool), is_event)
            found = found._replace(extent=mass.sum())
            rarer = min(self.count_cases(sample) or [0])
        # Where nothing happened, only what was expected tells counts from amounts.
        elif are_counts(counts if counts.any() else np.ceil(np.max(predictions, 0) * exposure)):
            per_event = np.where(mass > 0, mass / exposure, 0)
            found, rarer = poisson(sample, counts, per_event), sample.count_units(counts > 0)
        else:
            return Trials()
        if 0 < rarer < FEWEST_CASES:  # however many events these few hold
            found = found._replace(rows=found.units)
        return found


class Recalibrated(Expectation):
    """The slope of a regression of y on the predictions, or its intercept at slope 1.

    The link is the logit for classes, and the logarithm for counts and amounts. With exposure y
    holds rates, and so has no classes, whatever the counts happen to be.
    """

    def __init__(self, *, is_slope: bool) -> None:
        self.is_slope = is_slope
        of_slope = ", or predictions that are constant or separate the classes"
        self.traits = self.traits._replace(
            direction="target",
            target=float(is_slope),
            methods=PROBABILITY,
            depends_on_prevalence=not is_slope,
            bias="few events",
            undefined_reason="only one class" + of_slope * is_slope,
        )

    def predict(self, model: Model, outcome: Outcome) -> Array:
        if outcome.classes is None:
            return self._logarithms(model, outcome)
        positive = self.positive(outcome, is_symmetric=self.is_slope)
        probabilities = model.scores(self.traits.methods, outcome, positive)
        refuse(
            (probabilities == 0) | (probabilities == 1),
            probabilities,
            model.subject,
            "probabilities of exactly 0 or 1",
            f"Their log-odds are infinite, so {self.name!r} is undefined. Use 'observed_expected',"
            " or clip them to limits that you can defend.",
        )
        return logit(probabilities.astype(np.float64))

    def _logarithms(self, model: Model, outcome: Outcome) -> Array:
        self.require_amounts(outcome)
        expected = model.values(outcome)
        if outcome.is_weightless is not None:  # any value among the others will do
            expected = np.where(outcome.is_weightless, np.abs(expected).max(), expected)
        refuse(
            expected <= 0,
            expected,
            model.subject,
            "values at or below 0",
            f"They have no logarithm, so {self.name!r} is undefined. Use 'observed_expected', or "
            "raise them to a floor that you can defend.",
        )
        return np.log(expected)

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        outcome = sample.outcome
        if outcome.classes is not None:
            is_event = outcome.is_class(self.positive(outcome, is_symmetric=self.is_slope))
            return self._fits(sample, predictions, is_event, is_log=False)
        if self.is_slope:
            fits = self._fits(sample, predictions, outcome.numbers, is_log=True)
        else:
            fits = ObservedExpected().prepare(sample, list(map(np.exp, predictions)))
        of_slope = ", or predictions that are constant or have all events at one end"

        def evaluate(batch: Batch) -> Array:
            found = fits(batch) if self.is_slope else np.log(fits(batch))
            undefined = np.flatnonzero(~np.isfinite(found).all(axis=0)).tolist()
            batch.failures |= dict.fromkeys(undefined, "no events" + of_slope * self.is_slope)
            return found

        return evaluate

    def _fits(
        self, sample: Sample, predictions: Sequence[Array], y: Array, *, is_log: bool
    ) -> Evaluator:
        fits = [
            Recalibration(sample, x, y, with_slope=self.is_slope, is_log=is_log)
            for x in predictions
        ]
        return lambda batch: np.array([batch.map(fit.of_block) for fit in fits])
