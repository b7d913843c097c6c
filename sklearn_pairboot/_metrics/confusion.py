"""Metrics of predicted labels."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._counts import Array, Batch
from .._predict.model import Model
from .base import Evaluator, Metric
from .kernels.sums import CellSums
from .means import MeanLoss
from .traits import Traits
from .trials import Trials, binomial


class Tallies(NamedTuple):
    """Weights of hits, misses and false alarms, with the classes along the first axis."""

    tp: Array
    fn: Array
    fp: Array
    weightless: Array
    """Positive where the class occurs in rows of weight zero: scikit-learn counts it as seen."""

    @property
    def actual(self) -> Array:
        return self.tp + self.fn

    @property
    def predicted(self) -> Array:
        return self.tp + self.fp


def _cells(sample: Sample, predicted: Array) -> CellSums:
    outcome = sample.outcome
    if outcome.codes is None:
        actual = outcome.values.astype(bool)
        n_classes = actual.shape[1]
        rows, label = np.nonzero(actual | predicted)
        kind = np.where(actual[rows, label], ~predicted[rows, label], 2)
    else:
        n_classes = max(outcome.n_classes, int(predicted.max()) + 1)
        is_wrong = predicted != outcome.codes
        wrong = np.flatnonzero(is_wrong)
        rows = np.concatenate([np.arange(predicted.size), wrong])
        label = np.concatenate([outcome.codes, predicted[wrong]])
        kind = np.concatenate([is_wrong, np.full(wrong.size, 2)])
    weight = sample.mass[rows]
    cell = np.where(weight > 0, kind, 3) * n_classes + label
    return CellSums(cell, sample.unit[rows], np.where(weight > 0, weight, 1.0), 4 * n_classes)


class Confusion(Metric):
    """A function of each class's hits, misses and false alarms."""

    traits = Traits(bounds=(0.0, 1.0), counts_trials=True, undefined_reason="only one class")
    takes_multilabel = False
    average = "macro"

    def predict(self, model: Model, outcome: Outcome) -> Array:
        if self.average == "binary":
            self.positive(outcome)
        if outcome.codes is None and not self.takes_multilabel:
            raise ValueError(f"{self.name!r} needs one column of class labels in y.")
        self.require_labels(outcome)
        return model.labels(outcome)

    def of(self, table: Tallies, outcome: Outcome) -> Array:
        raise NotImplementedError

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        def cells(predicted: Array) -> CellSums:
            # The labels are kept too, so that no other array can take their id.
            key = ("confusion", id(predicted))
            return sample.shared(key, lambda: (_cells(sample, predicted), predicted))[0]

        sums = [cells(predicted) for predicted in predictions]

        def evaluate(batch: Batch) -> Array:
            tables = (Tallies(*each(batch).reshape(4, -1, batch.size)) for each in sums)
            return np.array([self.of(table, sample.outcome) for table in tables])

        return evaluate

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        """The rows of the rarest class, of which an average over classes makes the most."""
        codes = sample.outcome.codes
        if codes is None or not sample.mass.any():
            return super().trials(sample, predictions)
        totals = np.bincount(codes, sample.mass)
        tried, extent = np.ones(codes.size, dtype=bool), 1.0
        if self.average == "macro":
            tried = codes == np.argmin(np.where(totals > 0, totals, np.inf))
            extent = np.ptp(self.traits.bounds) / np.count_nonzero(totals)
        found = (binomial(sample, tried, predicted == codes, extent) for predicted in predictions)
        return [each._replace(is_proportion=False) for each in found]


class ClassRatio(Confusion):
    """``hit * tp / (hit * tp + miss * fn + alarm * fp)``: precision, recall, F-beta or Jaccard.

    A binary or micro ratio of 0/0 is undefined unless `zero_division` gives it a value. Within an
    average over classes it counts as 0, as in scikit-learn.
    """

    takes_multilabel = True
    events = "events"

    def __init__(
        self, miss: float, alarm: float, average: str = "binary", zero_division: Any = "warn"
    ) -> None:
        self.miss, self.alarm, self.average = miss, alarm, average
        is_single = average in ("binary", "micro")
        default = math.nan if is_single else 0.0
        self.zero_division = default if zero_division == "warn" else float(zero_division)
        missing = [self.events] * (miss > 0) + [f"predicted {self.events}"] * (alarm > 0)
        self.traits = self.traits._replace(
            averages_classes=average == "macro",
            depends_on_prevalence=alarm > 0 or average in ("micro", "weighted"),
            undefined_reason="no " + " and no ".join(missing),
        )

    def ratio(self, tp: Array, fn: Array, fp: Array) -> Array:
        whole = tp + self.miss * fn + self.alarm * fp
        return np.divide(tp, whole, out=np.full(tp.shape, self.zero_division), where=whole > 0)

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        if self.average != "binary":
            return super().trials(sample, predictions)
        event = self.positive(sample.outcome)
        is_event, found = sample.outcome.is_class(event), []
        for predicted in predictions:
            is_flagged = predicted == event
            is_hit = is_event & is_flagged
            tried = (is_event & (self.miss > 0)) | (is_flagged & (self.alarm > 0))
            is_proportion = {self.miss, self.alarm} <= {0, 1}
            found.append(binomial(sample, tried, is_hit)._replace(is_proportion=is_proportion))
        return found

    def of(self, table: Tallies, outcome: Outcome) -> Array:
        actual = table.actual
        if self.average == "binary":
            scores = self.ratio(*(part[self.positive(outcome)] for part in table[:3]))
        elif self.average == "micro":
            scores = self.ratio(*(part.sum(axis=0) for part in table[:3]))
        else:
            ratios = self.ratio(*table[:3])
            is_seen = (actual + table.fp + table.weightless > 0) | (outcome.codes is None)
            weight = (actual if self.average == "weighted" else is_seen) * ~np.isnan(ratios)
            scores = np.nansum(ratios * weight, axis=0) / weight.sum(axis=0)
        return scores if outcome.codes is None else np.where(actual.any(axis=0), scores, np.nan)


class OfOtherClass(ClassRatio):
    """A binary ratio with the classes swapped: specificity and negative predictive value."""

    events = "non-events"

    def positive(self, outcome: Outcome, *, is_symmetric: bool = False) -> int:
        return 1 - super().positive(outcome)


class BalancedAccuracy(Confusion):
    def __init__(self, adjusted: bool = False) -> None:
        self.adjusted = adjusted
        self.traits = self.traits._replace(
            bounds=(-1.0 if adjusted else 0.0, 1.0),
            guess=(0.0, 0.0 if adjusted else 1.0),
            depends_on_prevalence=False,
            averages_classes=True,
        )

    def of(self, table: Tallies, outcome: Outcome) -> Array:
        n_seen = np.count_nonzero(table.actual, axis=0)
        recall = np.where(n_seen > 1, np.nansum(table.tp / table.actual, axis=0) / n_seen, np.nan)
        return (n_seen * recall - 1) / (n_seen - 1) if self.adjusted else recall


class Agreement(Confusion):
    """Agreement beyond chance: Matthews' correlation or Cohen's kappa."""

    traits = Confusion.traits._replace(bounds=(-1.0, 1.0), guess=(0.0, 0.0))

    def __init__(self, *, is_correlation: bool) -> None:
        self.is_correlation = is_correlation

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        """What one row moves it by depends on the shares of the classes."""
        outcome, codes = sample.outcome, sample.outcome.codes
        if codes is None or not sample.mass.any():
            return super().trials(sample, predictions)
        if not outcome.is_binary:
            shares, every = np.bincount(codes, sample.mass) / sample.mass.sum(), codes >= 0
            extent = 1 / spread if (spread := 1 - shares @ shares) else np.nan
            each = (binomial(sample, every, own == codes, extent) for own in predictions)
            return [own._replace(is_proportion=False) for own in each]
        found = super().trials(sample, predictions)
        actual = np.average(outcome.is_class(1), weights=sample.mass)
        for j, predicted in enumerate(predictions):
            flagged = np.average(predicted == 1, weights=sample.mass)
            crossed = np.array([actual * (1 - flagged), flagged * (1 - actual)])
            spread = np.sqrt(crossed.prod()) if self.is_correlation else crossed.mean()
            found[j] = found[j]._replace(extent=np.fmin(actual * (1 - actual) / spread, 1))
        return found

    def of(self, table: Tallies, outcome: Outcome) -> Array:
        actual = table.actual / table.actual.sum(axis=0)
        predicted = table.predicted / table.predicted.sum(axis=0)
        by_chance = (actual * predicted).sum(axis=0)
        excess = table.tp.sum(axis=0) / table.actual.sum(axis=0) - by_chance
        if not self.is_correlation:
            return np.where(by_chance < 1, excess / (1 - by_chance), np.nan)
        of_actual, of_predicted = ((s * (1 - s)).sum(axis=0) for s in (actual, predicted))
        # A constant prediction has no correlation: 0 is the limit from every side.
        correlation = np.where(of_predicted > 0, excess / np.sqrt(of_actual * of_predicted), 0.0)
        return np.where(of_actual > 0, correlation, np.nan)


class LikelihoodRatio(Confusion):
    average = "binary"

    def __init__(self, of_positive: bool) -> None:
        self.of_positive = of_positive
        lacking = "false positives" if of_positive else "true negatives"
        self.traits = Traits(
            direction="higher" if of_positive else "lower",
            bounds=(0.0, math.inf),
            takes_weights=False,
            depends_on_prevalence=False,
            undefined_reason=f"only one class, or no {lacking}",
        )

    def of(self, table: Tallies, outcome: Outcome) -> Array:
        event = self.positive(outcome)
        right, wrong = table.tp / table.actual, table.fn / table.actual
        if self.of_positive:
            return right[event] / wrong[1 - event]
        return wrong[event] / right[1 - event]


class LabelMean(MeanLoss):
    """The mean of a per-row function of the actual and the predicted labels."""

    def __init__(self, of_row: Callable[[Array, Array], Array], *, is_loss: bool) -> None:
        self.of_row = of_row
        self.traits = self.traits._replace(
            direction="lower" if is_loss else "higher",
            bounds=(0.0, 1.0),
            guess=(1.0, -1.0) if is_loss else (0.0, 1.0),
            is_loss=is_loss,
            counts_trials=True,
            needs_cases=False,
        )

    def predict(self, model: Model, outcome: Outcome) -> Array:
        self.require_labels(outcome)
        predicted = model.labels(outcome)
        actual = outcome.values.astype(bool) if outcome.codes is None else outcome.codes
        rows = self.of_row(actual.reshape(len(actual), -1), predicted.reshape(len(actual), -1))
        return rows.astype(np.float64)


def all_right(actual: Array, predicted: Array) -> Array:
    return (actual == predicted).all(axis=1)


def any_wrong(actual: Array, predicted: Array) -> Array:
    return (actual != predicted).any(axis=1)


def share_wrong(actual: Array, predicted: Array) -> Array:
    return (actual != predicted).mean(axis=1)


def ratio_within_row(ratio: ClassRatio, actual: Array, predicted: Array) -> Array:
    """The ``average="samples"`` form of a ratio."""
    if actual.dtype != bool:
        raise ValueError("average='samples' needs a multilabel y. Use 'macro' or 'micro' instead.")
    parts = (actual & predicted, actual & ~predicted, ~actual & predicted)
    return ratio.ratio(*(part.sum(axis=1) for part in parts))
