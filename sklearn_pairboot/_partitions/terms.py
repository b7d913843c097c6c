"""What a metric needs of a piece, and the small tables on which it is then run as on any rows."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.columns import refuse
from .._cohort.outcome import Outcome
from .._counts import Array
from .._metrics.base import Metric
from .._metrics.calibration import ObservedExpected
from .._metrics.confusion import Confusion
from .._metrics.means import MeanLoss, RootMean
from .._metrics.own import OfMeans, Requesting
from .._metrics.ranking import AveragePrecision, KolmogorovSmirnov, RocAuc
from .._metrics.threshold import Thresholded
from .._metrics.trials import are_counts
from .._predict.model import Model
from .hashing import N_BUCKETS, sum_by_bucket
from .kinds import event_weight, tally_kinds
from .names import IN_MEMORY

Sums = Mapping[Hashable, Array]
Entries = Iterator[tuple[Hashable, Array]]


class SmallTable(NamedTuple):
    """Weighted rows that stand for many, with the predictions of one or more models."""

    sample: Sample
    predictions: list[Array]


@dataclass
class Term:
    """A `metric`, and the `core` that does its work inside any wrappers."""

    metric: Metric
    core: Any

    def predict(self, models: Sequence[Model], outcome: Outcome) -> list[Array]:
        if self.metric.traits.is_clipped:
            return self.metric.predict_all(models, outcome)
        # One by one, since a piece is too little to hold the models' scales against each other.
        return [self.metric.predict_all([model], outcome)[0] for model in models]


class Additive(Term, ABC):
    """A metric of sums."""

    @abstractmethod
    def sums(self, sample: Sample, predictions: Sequence[Array]) -> Entries:
        """Named arrays that add up over pieces, with the buckets on the last axis."""

    @abstractmethod
    def tables(self, sums: Sums, outcome: Outcome) -> list[SmallTable]:
        """For the scores. `outcome` has the classes of all rows."""

    @abstractmethod
    def trials(self, sample: Sample, predictions: Sequence[Array]) -> Entries:
        """By model and kind of trial, what `tally_kinds` gives. The kind None means no trials."""

    @abstractmethod
    def as_rows(
        self, j: int, kinds: list[Any], sums: Sums, outcome: Outcome
    ) -> tuple[Outcome, Array]:
        """The outcome and the prediction of a row of each kind, for model `j`."""


def _by_bucket(sample: Sample, values: Array | None) -> Array:
    if values is not None and values.ndim == 2:
        return np.array([_by_bucket(sample, np.ascontiguousarray(own)) for own in values.T])
    return sum_by_bucket(sample.unit, values, sample.weight)


def _of_means(weight: Array, observed: Array, totals: Array) -> SmallTable:
    unit = np.flatnonzero(weight).astype(np.uint32)
    sample = Sample(Outcome(observed[unit] / weight[unit]), unit, weight[unit])
    return SmallTable(sample, [(own[..., unit] / weight[unit]).T for own in totals])


def _of_kinds(
    j: int, names: Sequence[Any], kind: Array, unit: Array, weight: Array | None
) -> Entries:
    tallies = tally_kinds(kind, len(names), unit, weight)
    return (((j, name), own.copy()) for name, own in zip(names, tallies, strict=True) if own.any())


def binary(is_event: Array) -> Outcome:
    return Outcome(is_event, np.arange(2), is_event, 1)


class MeanTerm(Additive):
    """A function of the means of values that each row has."""

    def values(self, sample: Sample, predictions: Sequence[Array]) -> Sequence[Array]:
        is_loss = isinstance(self.core, MeanLoss)
        return self.core.losses(sample, predictions) if is_loss else predictions

    def sums(self, sample: Sample, predictions: Sequence[Array]) -> Entries:
        values = self.values(sample, predictions)
        yield "weight", _by_bucket(sample, None)
        yield "totals", np.array([_by_bucket(sample, own) for own in values])

    def tables(self, sums: Sums, outcome: Outcome) -> list[SmallTable]:
        return [_of_means(sums["weight"], sums.get("observed", sums["weight"]), sums["totals"])]

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> Entries:
        # A few rows show that most losses count nothing.
        few = np.arange(min(sample.n_rows, 16))
        first = self.values(sample.take(few), [own[few] for own in predictions])
        is_graded = [_hits(own) is None for own in first]
        for j, own in enumerate(first if all(is_graded) else self.values(sample, predictions)):
            if (is_hit := _hits(own)) is None:
                yield (j, None), np.ones(1)
                continue
            weight = sample.weight
            if own.ndim == 2:
                weight = own[:, 1] * (1.0 if weight is None else weight)
            yield from _of_kinds(j, range(2), is_hit, sample.unit, weight)

    def as_rows(
        self, j: int, kinds: list[Any], sums: Sums, outcome: Outcome
    ) -> tuple[Outcome, Array]:
        values = np.column_stack([kinds, np.ones(len(kinds))])
        return binary(np.array(kinds)), values if sums["totals"].ndim == 3 else values[:, 0]


def _hits(values: Array) -> Array | None:
    """Where each row has all or none of 1, or of its second value."""
    if values.shape[1:] not in ((), (2,)):
        return None
    top, bottom = (values, 1) if values.ndim == 1 else values.T
    return top != 0 if ((top == 0) | (top == bottom)).all() else None


class RatioTerm(MeanTerm):
    """Observed over expected."""

    def sums(self, sample: Sample, predictions: Sequence[Array]) -> Entries:
        yield from super().sums(sample, predictions)
        yield "observed", _by_bucket(sample, self.core.observed(sample.outcome))
        yield "events' weight", sum_by_bucket(sample.unit, None, event_weight(sample))

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> Entries:
        """The kinds are the numbers of events in a row, whatever the model."""
        counts = self.core.observed(sample.outcome)
        counts = counts if sample.exposure is None else counts * sample.exposure
        if not are_counts(counts):
            yield from (((j, None), np.ones(1)) for j in range(len(predictions)))
            return
        kind = counts.round().astype(np.uint8)
        names = range(int(kind.max()) + 1)
        for j in range(len(predictions)):
            yield from _of_kinds(j, names, kind, sample.unit, event_weight(sample))

    def as_rows(
        self, j: int, kinds: list[Any], sums: Sums, outcome: Outcome
    ) -> tuple[Outcome, Array]:
        counts = np.array(kinds)
        is_event = outcome.is_binary and outcome.positive is not None
        expected = np.full(counts.size, sums["totals"][j].sum() / sums["events' weight"].sum())
        return binary(counts) if is_event else Outcome(counts), expected


class CellTerm(Additive):
    """A metric of the confusion matrix. Cells go by labels, since a piece may lack some."""

    def predict(self, models: Sequence[Model], outcome: Outcome) -> list[Array]:
        found = super().predict(models, outcome)
        for model, codes in zip(models, found, strict=True):
            if (is_foreign := codes >= outcome.n_classes).any():
                refuse(
                    is_foreign,
                    model.predicted(outcome),
                    model.subject,
                    "predictions that are not among the classes of y",
                    "If these are classes too, list all classes in labels.",
                )
        return found

    def sums(self, sample: Sample, predictions: Sequence[Array]) -> Entries:
        outcome = sample.outcome
        assert outcome.classes is not None
        assert outcome.codes is not None
        labels = outcome.classes.tolist()
        for j, predicted in enumerate(predictions):
            cell = outcome.codes.astype(np.intp) * len(labels) + predicted
            used = np.flatnonzero(sizes := np.bincount(cell))
            place = (np.cumsum(sizes > 0) - 1)[cell] * N_BUCKETS + sample.unit
            rows = np.bincount(place, minlength=used.size * N_BUCKETS).reshape(used.size, -1)
            weight = rows
            if sample.weight is not None:
                weight = np.bincount(place, sample.weight, rows.size).reshape(rows.shape)
            for k, (actual, given) in enumerate(zip(*np.divmod(used, len(labels)), strict=True)):
                yield (j, labels[actual], labels[given]), np.array([rows[k], weight[k]], float)

    def tables(self, sums: Sums, outcome: Outcome) -> list[SmallTable]:
        assert outcome.classes is not None
        by_model: dict[int, list[tuple[int, int, Array]]] = {}
        cells: Any = sums.items()
        for (j, actual, given), own in cells:
            positions = outcome.position(actual), outcome.position(given)
            by_model.setdefault(j, []).append((*positions, own))
        found = []
        for j in sorted(by_model):
            in_order = sorted(by_model[j], key=lambda cell: cell[:2])
            actual, given, totals = map(np.array, zip(*in_order, strict=True))
            cell, unit = np.nonzero(totals[:, 0])
            own = Outcome(
                outcome.classes[actual[cell]], outcome.classes, actual[cell], outcome.positive
            )
            sample = Sample(own, unit.astype(np.uint32), totals[cell, 1, unit])
            found.append(SmallTable(sample, [given[cell]]))
        return found

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> Entries:
        """The kinds are each class, missed and hit."""
        classes, codes = sample.outcome.classes, sample.outcome.codes
        assert classes is not None
        assert codes is not None
        names = list(product(classes.tolist(), (False, True)))
        for j, predicted in enumerate(predictions):
            kind = 2 * codes.astype(np.intp) + (predicted == codes)
            yield from _of_kinds(j, names, kind, sample.unit, sample.weight)

    def as_rows(
        self, j: int, kinds: list[Any], sums: Sums, outcome: Outcome
    ) -> tuple[Outcome, Array]:
        assert outcome.classes is not None
        actual = np.array([outcome.position(label) for label, _ in kinds])
        predicted = (actual + [not is_hit for _, is_hit in kinds]) % outcome.n_classes
        return Outcome(
            outcome.classes[actual], outcome.classes, actual, outcome.positive
        ), predicted


class RankTerm(Term):
    """A metric of the order of the scores, which it reads from histograms."""

    @property
    def event(self) -> Hashable:
        """Metrics with the same event share their histograms."""
        return self.metric.traits.pos_label

    def predict(self, models: Sequence[Model], outcome: Outcome) -> list[Array]:
        found = super().predict(models, outcome)
        if found[0].ndim > 1:
            raise ValueError(
                f"Partitions computes {self.metric.name!r} for a binary y, but y has "
                f"{outcome.n_classes} classes. Use a loss such as 'log_loss', or {IN_MEMORY}."
            )
        return found

    def table(
        self, outcome: Outcome, rank: Array, is_case: Array, unit: Array, weight: Array
    ) -> SmallTable:
        assert outcome.classes is not None
        event = self.core.positive(outcome, is_symmetric=self.core.traits.is_symmetric)
        codes = (is_case == event).astype(np.int8)
        own = Outcome(codes, outcome.classes, codes, outcome.positive)
        return SmallTable(Sample(own, unit.astype(np.uint32), weight), [rank.astype(np.float64)])


def term_of(metric: Metric) -> Term:
    """Raises for a metric that no such tables give."""
    core: Any = metric
    while isinstance(core, Thresholded | Requesting | RootMean):
        core = core.parts[0]
    traits = metric.traits
    if traits.needs != "censored" and not traits.scores_groups:
        if isinstance(core, RocAuc | KolmogorovSmirnov | AveragePrecision):
            return RankTerm(metric, core)
        if type(core) is ObservedExpected:
            return RatioTerm(metric, core)
        if isinstance(core, Confusion):
            return CellTerm(metric, core)
        if isinstance(core, MeanLoss | OfMeans):
            return MeanTerm(metric, core)
    raise ValueError(
        f"Partitions cannot compute {metric.name!r} piece by piece. It takes mean losses, metrics "
        "of the confusion matrix, 'roc_auc', 'gini', 'ks', 'average_precision', "
        f"'observed_expected' and make_metric. Choose among those, or {IN_MEMORY}."
    )
