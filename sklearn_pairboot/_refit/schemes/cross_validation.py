"""Cross-validation: the mean over folds, with predictions pooled where a fold is too small."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import stdtrit

from ..._arguments.problem import Problem
from ..._cohort.cohort import Cohort
from ..._cohort.dates import instants
from ..._cohort.support import strata_fix_outcome
from ..._counts import Array
from ..._inference.layout import Columns, Layout, changes
from ..._inference.refit import (
    Drifting,
    Refitted,
    WeakModels,
    defined_mean,
    n_defined,
    other_folds,
    series_of_folds,
)
from ..._inference.rules import Rule, standard_deviation
from ..._notice import Notice, figure
from ..._resampling.schemes import Purpose, stream
from ..._resampling.splits import DEFAULT_FOLDS, Split, deal, is_stratified, rarest_rows
from ..._resampling.time_order import time_order
from ..._result.records import Design
from ..collector import Collector
from ..heats import Course
from ..held_out import keep_arrays
from .balance import MOST_BALANCED, are_balanced, outcome_classes
from .base import QUESTION, RefitScheme
from .pooling import FoldScores, FoldSummary

_RARE = 5  # units of a class per fold, below which over 1% of random folds would lack it
_FEWEST_FOLDS = 2.5  # that a segment lies in, by Kish's count


@dataclass
class CrossValidated(Refitted):
    """Nadeau and Bengio's corrected t, on the degrees of freedom of one repeat.

    Attributes
    ----------
    freedom : ndarray of shape (n_segments, n_measures)
    spread : ndarray like `replicates`
        The folds' scores or, where predictions are pooled, their jackknife pseudo-values.
    repeats : list of range
    class_terms : ndarray of shape (n_classes, n_segments, n_metrics, n_models)
        Their squares add up to the variance that balancing the folds on classes hides.
    size_bias : ndarray like `estimates`
        What the small size of a fold adds to a metric of order.
    is_series : bool
        Whether each fold trains on its past only.
    confined : tuple of int
        The segments that lie in too few folds for these to show any spread.
    """

    layout: Layout
    spread: Array
    repeats: list[range]
    test_ratio: float
    class_terms: Array
    size_bias: Array
    is_series: bool = False
    confined: tuple[int, ...] = ()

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
        std_error[np.isin(columns.segment, self.confined)] = np.nan
        # Repeats are independent given the data, so they show what another seed would do.
        means = np.array([defined_mean(folds[repeat]) for repeat in self.repeats])
        drift = standard_deviation(means) / np.sqrt(n_defined(means))
        freedom = self.freedom[columns.segment, columns.measure]
        return Drifting(columns.of(self.estimates), std_error, freedom, drift)

    def weak_models(self) -> list[WeakModels]:
        if self.is_series:
            return []
        folds = self.layout.own(self.spread[:, 0])
        errors = standard_deviation(folds) * np.sqrt(1 / n_defined(folds) + self.test_ratio)
        return [WeakModels(self.layout.measures, self.layout.own(self.estimates[0]), errors)]

    def is_distorted(self, columns: Columns, std_error: Array) -> Array:
        shown, plain = columns.of(self.estimates), columns.of(self.estimates - self.size_bias)
        reach = stdtrit(self.freedom[columns.segment, columns.measure], 0.975) * std_error
        is_shifted = (np.abs(shown - plain) > std_error) & (columns.reference is not None)
        # Without the bias, too little is left for a verdict, or less than the bias itself.
        is_lost = np.sign(shown) * plain < np.maximum(reach, np.abs(shown) / 2)
        return is_shifted & is_lost & (np.abs(shown) > reach)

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
    allows_for_time = False
    is_random = False

    def _split(self, train: Array, test: Array) -> Split:
        units = np.flatnonzero(np.bincount(self.unit[test]))
        counts = np.ones((1, units.size), np.uint8)
        if self.balanced is not None:
            doubled = np.arange(-1, self.balanced.max() + 1)[:, None]
            counts = counts + (self.balanced[units] == doubled)
        return Split(train, test, counts)

    def _unit_classes(self, labels: Array | None) -> Array | None:
        if labels is None:
            return None
        labels = labels[self.has_weight]
        of_units = labels[rarest_rows(labels, self.unit[self.has_weight])]
        classes = np.unique(of_units, return_inverse=True)[1]
        return classes if 0 < classes.max() < MOST_BALANCED else None

    def check_size(self, problem: Problem) -> None:
        # The folds will show whether there is more than one kind of partner.
        layout = replace(problem.layout, kinds=(0,) * len(problem.layout.models))
        replace(problem, layout=layout).check_size(self.size)

    def course(self) -> Course | None:
        stops = [repeat.stop for repeat in self.repeats if repeat.stop >= DEFAULT_FOLDS]
        return Course(stops, self.test_ratio) if len(stops) > 1 else None

    def first(self, n: int) -> Self:
        part = copy.copy(self)
        part.size, part.repeats = n, [repeat for repeat in self.repeats if repeat.stop <= n]
        return part

    def describe(self, method: str) -> Design:
        share = 1 / (1 + self.test_ratio) if self.is_random else self.training_share()
        return Design(
            resampling="cross-validation",
            question=QUESTION.format(f"data like these ({share:.0%} as many rows)"),
            interval=f"Corrected t interval from {self.size} folds of {self.description}, on "
            f"{self.most_freedom} degrees of freedom; segments use each repeat's pooled "
            "predictions, but rows of different fits are never ranked together.",
        )

    def collect(self, collector: Collector) -> CrossValidated:
        sizes = np.zeros(0) if self.balanced is None else np.bincount(self.balanced)
        folds = FoldScores(collector, self.repeats)
        doubled = np.zeros((self.size, sizes.size, *collector.shape))
        refits = collector.resamples(self, self.size, sizes.size + 1, keep_arrays)
        for j, ((values, refit), split) in enumerate(zip(refits, self, strict=True)):
            folds.add(j, split.test, values[0], refit)
            collector.held_out.add(split.test, refit)
            doubled[j] = values[1:] - values[0]
        folds.pair(doubled)
        doubling = sum(np.nan_to_num(collector.layout.held(own)) for own in doubled)
        n_folds = np.where(self.is_random, np.inf, folds.uneven_folds())
        found = folds.summary(self.most_freedom, np.isfinite(n_folds))
        # Doubling a class of share p moves a mean by p / (1 + p) of that class's distance from it.
        share = (sizes / max(sizes.sum(), 1))[:, None, None, None]
        distance = doubling / np.maximum(n_defined(folds.scores), 1) * (1 + share) / share
        freedom = np.minimum(self.freedom(self.most_freedom)[:, None], found.freedom)
        freedom = np.minimum(freedom, n_folds[:, None] - 1)
        evidence = CrossValidated(
            estimates=found.estimates,
            replicates=found.replicates,
            freedom=collector.layout.least_of_parts(freedom),
            layout=collector.layout,
            spread=found.spread,
            repeats=self.repeats,
            test_ratio=self.test_ratio,
            class_terms=distance * np.sqrt(share / self.tested_units[0]),
            size_bias=found.size_bias,
            is_series=self.time_order is not None,
            confined=tuple(np.flatnonzero(n_folds < _FEWEST_FOLDS)),
        )
        if (order := self.time_order) is not None and self.allows_for_time:
            has_rows = folds.has_rows[order, :, 0, 0]
            evidence.allowances = [series_of_folds(found.estimates, found.spread[order], has_rows)]
        with np.errstate(all="ignore"):
            collector.notices += _notices(collector, evidence, found)
        return evidence


class RandomFolds(Folds):
    """Repeats of K-fold cross-validation of the units, balanced on strata and on rare classes."""

    is_random = True

    def __init__(self, cohort: Cohort, n_folds: int | None, size: int, seed: int) -> None:
        super().__init__(cohort)
        classes = self._unit_classes(cohort.sample.outcome.stratifying_labels())
        n_units = self.units.size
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

    def __init__(
        self, cohort: Cohort, splits: list[tuple[Array, Array]], cv: Any, allows_for_time: bool
    ) -> None:
        super().__init__(cohort)
        when = None if cohort.dates is None else instants(cohort.dates)
        self.time_order, self.allows_for_time = time_order(splits, when), allows_for_time
        self.splits, self.size = splits, len(splits)
        kind = type(cv).__name__ if hasattr(cv, "split") else "the given splits"
        self.description = f"cross-validation by {kind}"
        self.description += "" if self.time_order is None else " in time order"
        classes, tests = outcome_classes(cohort.sample.outcome), [test for _, test in splits]
        if classes is not None and not strata_fix_outcome(cohort):
            can_be_dealt = self.time_order is None
            if is_stratified(cv) or (can_be_dealt and are_balanced(tests, classes, self.unit)):
                self.balanced = self._unit_classes(classes)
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

    def course(self) -> Course | None:
        # The first of any other splits need not stand for them all.
        sizes = {sum(self.splits[j][1].size for j in repeat) for repeat in self.repeats}
        return super().course() if sizes == {self.has_weight.sum()} else None

    def __iter__(self) -> Iterator[Split]:
        return (self._split(train, test) for train, test in self.splits[: self.size])


def _notices(
    collector: Collector, evidence: CrossValidated, found: FoldSummary
) -> Iterator[Notice]:
    layout, levels, differences = (
        collector.layout,
        collector.layout.levels(),
        collector.layout.differences(),
    )
    errors = evidence.rule("auto", levels).std_error.reshape(-1, len(layout.models))
    means, pooled = layout.own(evidence.estimates)[0], layout.own(found.on_many_rows)[0]
    for m, metric in enumerate(collector.assessor.metrics):
        if found.is_sparse[0, m] and found.is_replaced[0, m]:
            way = (
                "over the folds that define it"
                if metric.traits.is_ranked
                else "on each repeat's pooled predictions"
            )
            message = (
                f"Many folds are too small for this metric, so it was computed {way}, and the "
                "replicates are jackknife pseudo-values. Fewer folds avoid it."
            )
            yield Notice("pooled_folds", message, metric=metric.name)
        elif (gap := np.abs(pooled[m] - means[m]) / errors[m])[errors[m] > 0].max(initial=0) > 1:
            worst = np.argmax(np.where(errors[m] > 0, gap, 0))
            message = (
                f"{layout.models[worst]!r} scores {figure(means[m, worst], 3)} as a mean over "
                f"folds but {figure(pooled[m, worst], 3)} on all their rows together, so this "
                "metric depends on the size of a fold. Use fewer folds, or a mean loss."
            )
            yield Notice("small_folds", message, metric=metric.name)
    for s in evidence.confined:
        message = (
            "These rows lie in only one or two folds, whose spread says nothing, so there is no "
            "interval. Use more folds or wider segments; or compare the out-of-fold predictions as "
            "frozen, with dates, to ask about these fits."
        )
        yield Notice("few_folds", message, layout.segments[s])
    for s, m in np.argwhere(found.is_sparse & ~found.is_replaced):
        if s in evidence.confined:
            continue
        message = (
            "Many folds leave this metric undefined, and it cannot be computed across folds. If "
            "they are too small for it, use fewer."
        )
        yield Notice("small_folds", message, layout.segments[s], layout.measures[m].name)
    is_distorted = evidence.is_distorted(differences, evidence.rule("auto", differences).std_error)
    for j in np.flatnonzero(is_distorted):
        message = (
            f"The difference of {layout.models[differences.model[j]]!r} comes of the size of a "
            "fold, which flatters a model that has fewer ties, so there is no verdict. Use fewer "
            "folds, or 'roc_auc'."
        )
        segment, measure = differences.segment[j], layout.measures[differences.measure[j]]
        yield Notice("small_folds", message, layout.segments[segment], measure.name)
