"""What a metric needs of a piece, and the small tables on which it is then run as on any rows."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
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
from .._predict.model import Model
from .hashing import N_BUCKETS, sum_by_bucket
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

    def trial_tables(self, sums: Sums, outcome: Outcome) -> list[SmallTable | None]:
        """By model, a table whose rows are each a success or a failure, if its own are."""
        return list(self.tables(sums, outcome))


def _by_bucket(sample: Sample, values: Array | None) -> Array:
    if values is not None and values.ndim == 2:
        return np.array([_by_bucket(sample, np.ascontiguousarray(own)) for own in values.T])
    return sum_by_bucket(sample.unit, values, sample.weight)


def _of_means(weight: Array, observed: Array, totals: Array) -> SmallTable:
    unit = np.flatnonzero(weight).astype(np.uint32)
    sample = Sample(Outcome(observed[unit] / weight[unit]), unit, weight[unit])
    return SmallTable(sample, [(own[..., unit] / weight[unit]).T for own in totals])


def _of_trials(hits: Array, tried: Array) -> tuple[Sample, Array]:
    """A row for the misses of each bucket and one for its hits, and which it is."""
    weight = np.array([np.where(tried - hits > 1e-12 * tried, tried - hits, 0), hits])
    is_hit, unit = np.nonzero(weight)
    outcome = Outcome(is_hit, np.arange(2), is_hit, 1)
    return Sample(outcome, unit.astype(np.uint32), weight[is_hit, unit]), is_hit.astype(np.float64)


class MeanTerm(Additive):
    """A function of the means of values that each row has."""

    def values(self, sample: Sample, predictions: Sequence[Array]) -> Sequence[Array]:
        is_loss = isinstance(self.core, MeanLoss)
        return self.core.losses(sample, predictions) if is_loss else predictions

    def sums(self, sample: Sample, predictions: Sequence[Array]) -> Entries:
        values = self.values(sample, predictions)
        yield "weight", _by_bucket(sample, None)
        yield "totals", np.array([_by_bucket(sample, own) for own in values])
        if isinstance(self.core, MeanLoss) and self.metric.traits.counts_trials:
            yield "graded", np.array([np.count_nonzero(own * (own - 1)) for own in values])
        elif values[0].shape[1:] == (2,):
            weight = 1.0 if sample.weight is None else sample.weight
            yield "squares", np.array([np.square(own[:, 1] * weight).sum() for own in values])

    def tables(self, sums: Sums, outcome: Outcome) -> list[SmallTable]:
        return [_of_means(sums["weight"], sums.get("observed", sums["weight"]), sums["totals"])]

    def trial_tables(self, sums: Sums, outcome: Outcome) -> list[SmallTable | None]:
        found: list[SmallTable | None] = []
        for j, own in enumerate(sums["totals"]):
            sample, is_hit = _of_trials(*(own if own.ndim == 2 else (own, sums["weight"])))
            values = np.column_stack([is_hit, np.ones(is_hit.size)]) if own.ndim == 2 else is_hit
            is_graded = "graded" in sums and sums["graded"][j]
            found.append(None if is_graded else SmallTable(sample, [values]))
        return found


class RatioTerm(MeanTerm):
    """Observed over expected."""

    def sums(self, sample: Sample, predictions: Sequence[Array]) -> Entries:
        yield from super().sums(sample, predictions)
        yield "observed", _by_bucket(sample, self.core.observed(sample.outcome))
        yield "exposure", sum_by_bucket(sample.unit, sample.exposure, None)

    def trial_tables(self, sums: Sums, outcome: Outcome) -> list[SmallTable | None]:
        sample = _of_trials(sums["observed"], sums["weight"])[0]
        means = sums["totals"][:, sample.unit] / sums["weight"][sample.unit]
        return [SmallTable(sample, [own]) for own in means]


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
