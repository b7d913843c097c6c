"""Cross-validation: the mean over folds, with predictions pooled where a fold is too small."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._cohort.cohort import Cohort
from ..._cohort.support import strata_fix_outcome
from ..._counts import LANES, Array
from ..._inference.layout import Columns
from ..._inference.refit import Drifting, Refitted, changes, defined_mean, n_defined, other_folds
from ..._inference.rules import Rule, standard_deviation
from ..._inference.tables import MOST_UNDEFINED
from ..._notice import Notice, figure
from ..._resampling.schemes import Purpose, stream
from ..._resampling.splits import DEFAULT_FOLDS, Split, deal, rarest_rows
from ..._result.records import Design
from ..collector import Collector
from ..task import Job
from .base import QUESTION, RefitScheme

_RARE = 5  # units of a class per fold, below which over 1% of random folds would lack it
_MOST_BALANCED = 63  # classes


@dataclass
class CrossValidated(Refitted):
    """Nadeau and Bengio's corrected t, on the degrees of freedom of one repeat.

    Attributes
    ----------
    spread : ndarray like `replicates`
        The folds' scores or, where predictions are pooled, their jackknife pseudo-values.
    repeats : list of range
    class_terms : ndarray of shape (n_classes, n_segments, n_metrics, n_models)
        Their squares add up to the variance that balancing the folds on classes hides.
    """

    spread: Array
    repeats: list[range]
    test_ratio: float
    class_terms: Array

    @property
    def fewest(self) -> int:
        return 2

    def stops(self) -> list[int]:
        return [repeat.stop for repeat in self.repeats]  # part of one would leave rows untested

    def first(self, n: int) -> Self:
        return replace(
            super().first(n),
            estimates=self.estimates + (defined_mean(self.spread[:n]) - defined_mean(self.spread)),
            spread=self.spread[:n],
            repeats=[repeat for repeat in self.repeats if repeat.stop <= n],
        )

    def rule(self, method: str, columns: Columns) -> Rule:
        folds = changes(columns, self.estimates, self.spread - self.estimates)
        variance, ratio = standard_deviation(folds) ** 2, self.test_ratio
        hidden = np.nansum(changes(columns, self.estimates, self.class_terms) ** 2, axis=0)
        corrected = variance * (1 / n_defined(folds) + ratio)
        std_error = np.sqrt(np.maximum(corrected, variance * ratio / (1 + ratio) + hidden))
        # Repeats are independent given the data, so they show what another seed would do.
        means = np.array([defined_mean(folds[repeat]) for repeat in self.repeats])
        drift = standard_deviation(means) / np.sqrt(len(means))
        freedom = self.freedom[columns.segment]
        return Drifting(columns.of(self.estimates), std_error, freedom, drift)

    def choosing_and_scoring(self) -> tuple[Array, Array]:
        folds = self.spread - defined_mean(self.spread) + self.estimates
        return np.concatenate([other_folds(folds[repeat]) for repeat in self.repeats]), folds


class Folds(RefitScheme):
    """Splits without copies.

    Attributes
    ----------
    repeats : list of range
        Runs of folds whose test rows do not overlap, and so can be pooled.
    test_ratio : float
        Test size over training size.
    balanced : ndarray of shape (n_units,) or None
        Each unit's class, where the folds hold the classes' shares fixed though the study did
        not. A fold is then also scored with each class doubled, to measure what that hides.
    """

    repeats: list[range]
    test_ratio: float
    most_freedom: int
    description: str
    balanced: Array | None = None

    def _split(self, train: Array, test: Array) -> Split:
        units = np.unique(self.unit[test])
        counts = np.ones((1, units.size), np.uint8)
        if self.balanced is not None:
            doubled = np.arange(-1, self.balanced.max() + 1)[:, None]
            counts = counts + (self.balanced[units] == doubled)
        return Split(train, test, counts)

    def _unit_classes(self) -> Array | None:
        labels = self.cohort.sample.outcome.stratifying_labels()
        if labels is None:
            return None
        labels = labels[self.has_weight]
        of_units = labels[rarest_rows(labels, self.unit[self.has_weight])]
        classes = np.unique(of_units, return_inverse=True)[1]
        return classes if 0 < classes.max() < _MOST_BALANCED else None

    def describe(self, method: str) -> Design:
        share = 1 / (1 + self.test_ratio)
        return Design(
            resampling="cross-validation",
            question=QUESTION.format(f"data like these ({share:.0%} as many rows)"),
            interval=f"Corrected t interval from {self.size} folds of {self.description}, on "
            f"{self.most_freedom} degrees of freedom; segments use each repeat's pooled "
            "predictions.",
        )

    def collect(self, collector: Collector) -> CrossValidated:
        """The folds' mean; or the pooled score for segments, and for metrics that folds distort."""
        sizes = np.zeros(0) if self.balanced is None else np.bincount(self.balanced)
        scores, pooled, pseudo = (np.full((self.size, *collector.shape), np.nan) for _ in range(3))
        doubling = np.zeros((sizes.size, *collector.shape))
        is_fitted = np.zeros(self.size, dtype=bool)
        ends = {repeat[-1] for repeat in self.repeats}
        waiting: dict[int, tuple[Array, list[Any]]] = {}
        refits = collector.resamples(self, self.size, sizes.size + 1, _keep_arrays)
        for j, ((values, refit), split) in enumerate(zip(refits, self, strict=True)):
            scores[j], is_fitted[j] = values[0], refit.failure is None
            doubling += np.nan_to_num(values[1:] - values[0])
            if is_fitted[j] and any(refit.kept):
                waiting[j] = (split.test, refit.kept)
            if j in ends and waiting:
                folds = list(waiting)
                pooled[folds], pseudo[folds] = _pool(collector, list(waiting.values()))
                waiting = {}

        # All models are pooled if one is, so that their scores stay comparable.
        n_scored, can_pool = n_defined(scores), n_defined(pooled) > 0
        is_sparse = can_pool & (n_scored < (1 - MOST_UNDEFINED) * is_fitted.sum())
        is_distorted = np.array(
            [[metric.traits.needs_pooling] for metric in collector.assessor.metrics]
        )
        is_pooled = can_pool & (is_sparse.any(axis=-1, keepdims=True) | is_distorted)
        is_pooled[1:] = can_pool[1:]
        has_gaps = (is_pooled & (n_scored < is_fitted.sum())).any(axis=-1, keepdims=True)
        is_replaced = is_pooled & has_gaps
        is_left = (np.isnan(scores) & ~is_replaced).any(axis=-1) | ~is_fitted[:, None, None]
        for cell, reasons in collector.reasons.items():
            collector.reasons[cell] = {j: why for j, why in reasons.items() if is_left[j][cell]}

        # Doubling a class of share p moves a mean by p / (1 + p) of that class's distance from it.
        share = (sizes / max(sizes.sum(), 1))[:, None, None, None]
        distance = doubling / np.maximum(n_scored, 1) * (1 + share) / share
        evidence = CrossValidated(
            estimates=np.where(is_pooled, defined_mean(pooled), defined_mean(scores)),
            replicates=np.where(is_replaced, pseudo, scores),
            freedom=self.freedom(self.most_freedom),
            spread=np.where(is_pooled, pseudo, scores),
            repeats=self.repeats,
            test_ratio=self.test_ratio,
            class_terms=distance * np.sqrt(share / self.tested_units[0]),
        )
        overall = collector.layout.own(defined_mean(pooled))[0]
        with np.errstate(all="ignore"):
            collector.notices += _notices(collector, evidence, overall, is_sparse[0].any(axis=-1))
        return evidence


class RandomFolds(Folds):
    """Repeats of K-fold cross-validation of the units, balanced on strata and on rare classes."""

    def __init__(self, cohort: Cohort, n_folds: int | None, size: int, seed: int) -> None:
        super().__init__(cohort)
        classes, n_units = self._unit_classes(), self.units.size
        rarest = n_units if classes is None else int(np.bincount(classes).min())
        if n_folds is None:
            n_folds = min(DEFAULT_FOLDS, n_units)
            is_binary = classes is not None and classes.max() == 1
            if is_binary and rarest >= _RARE and n_units > DEFAULT_FOLDS:
                n_folds = min(n_folds, rarest)  # so that every fold has an event
        elif n_folds > n_units:
            raise ValueError(
                f"cv={n_folds} folds cannot be made of {n_units} {cohort.unit_name}s "
                f"(n_samples={self.has_weight.sum()}). Lower cv, or leave it out."
            )
        self.n_folds, self.seed, self.keys = n_folds, seed, [self.stratum]
        self.description = f"{n_folds}-fold cross-validation"
        if n_folds == n_units:
            size = n_folds  # a repeat would make the same splits, and look like more evidence
            self.description = f"leave-one-{cohort.unit_name}-out cross-validation"
        elif classes is not None and rarest < _RARE * n_folds:
            self.keys.append(classes)
            self.balanced = None if strata_fix_outcome(cohort) else classes
        self.size = size
        self.repeats = [range(j, min(j + n_folds, size)) for j in range(0, size, n_folds)]
        self.test_ratio, self.most_freedom = 1 / (n_folds - 1), min(n_folds, size) - 1

    def __iter__(self) -> Iterator[Split]:
        rows = np.flatnonzero(self.has_weight)
        for number, repeat in enumerate(self.repeats):
            generator = stream(self.seed, Purpose.FOLDS, number)
            fold = deal(self.keys, self.n_folds, generator)[self.unit[rows]]
            for k in range(len(repeat)):
                yield self._split(rows[fold != k], rows[fold == k])


class GivenFolds(Folds):
    """The splits of the user's own splitter."""

    def __init__(self, cohort: Cohort, splits: list[tuple[Array, Array]], cv: Any) -> None:
        super().__init__(cohort)
        self.splits, self.size = splits, len(splits)
        kind = type(cv).__name__ if hasattr(cv, "split") else "the given splits"
        self.description = f"cross-validation by {kind}"
        if "Stratified" in kind and not strata_fix_outcome(cohort):
            self.balanced = self._unit_classes()
        self.tested = np.zeros(self.unit.size, dtype=bool)
        starts, in_repeat = [0], np.zeros(self.units.size, dtype=bool)
        for number, (_, test) in enumerate(splits):
            if in_repeat[self.unit[test]].any():
                starts.append(number)
                in_repeat[:] = False
            in_repeat[self.unit[test]] = self.tested[test] = True
        self.repeats = list(map(range, starts, [*starts[1:], self.size]))
        n_train, n_test = np.sum([[train.size, test.size] for train, test in splits], axis=0)
        self.test_ratio = float(n_test / n_train)
        first = self.repeats[0]
        is_partition = sum(splits[j][1].size for j in first) == self.has_weight.sum()
        # Overlapping test sets are no more independent for being many.
        n_independent = len(first) if is_partition else max(len(first), DEFAULT_FOLDS)
        self.most_freedom = min(n_independent, self.size) - 1

    def __iter__(self) -> Iterator[Split]:
        return (self._split(train, test) for train, test in self.splits)


def _keep_arrays(job: Job, models: Any, rows: Array, predictions: list[list[Any]]) -> list[Any]:
    """The predictions of each metric that can be pooled."""
    return [own if all(isinstance(p, np.ndarray) for p in own) else None for own in predictions]


def _pool(collector: Collector, folds: Sequence[tuple[Array, list[Any]]]) -> tuple[Array, Array]:
    """The scores of one repeat's predictions together, and each fold's pseudo-value.

    For a mean loss on equal folds, a pseudo-value is the fold's own score.
    """
    rows = np.concatenate([test for test, _ in folds])
    predictions = [
        None if of_metric[0] is None else list(map(np.concatenate, zip(*of_metric, strict=True)))
        for of_metric in zip(*(of_fold for _, of_fold in folds), strict=True)
    ]
    n_folds = len(folds)
    fold = np.repeat(np.arange(n_folds), [test.size for test, _ in folds])
    fold = fold[np.unique(collector.assessor.sample.unit[rows], return_index=True)[1]]
    deleted = np.arange(-1, n_folds if n_folds > 1 else 0)[:, None]
    views = ((fold != deleted[j : j + LANES]).view(np.uint8) for j in range(0, deleted.size, LANES))
    values = collector.score(rows, predictions, views)
    whole = values[0]
    return whole, values if n_folds == 1 else whole + (n_folds - 1) * (whole - values[1:])


def _notices(
    collector: Collector, evidence: CrossValidated, pooled: Array, was_sparse: Array
) -> Iterator[Notice]:
    layout = collector.layout
    errors = evidence.rule("auto", layout.levels()).std_error.reshape(-1, len(layout.models))
    for m, metric in enumerate(collector.assessor.metrics):
        means = layout.own(evidence.estimates)[0, m]
        if was_sparse[m]:
            message = (
                "Many folds are too small for this metric, so it was computed on each repeat's "
                "pooled predictions, and the replicates are jackknife pseudo-values. Pooling mixes "
                "the scales of several fits, which lowers ranking metrics; fewer folds avoid it."
            )
            yield Notice("pooled_folds", message, metric=metric.name)
        elif (gap := np.abs(pooled[m] - means) / errors[m])[errors[m] > 0].max(initial=0) > 1:
            worst = np.argmax(np.where(errors[m] > 0, gap, 0))
            message = (
                f"{layout.models[worst]!r} scores {figure(means[worst], 3)} as a mean over folds "
                f"but {figure(pooled[m, worst], 3)} on their pooled predictions, so this metric "
                "depends on the size of a fold. Use fewer folds, or a mean loss."
            )
            yield Notice("small_folds", message, metric=metric.name)
