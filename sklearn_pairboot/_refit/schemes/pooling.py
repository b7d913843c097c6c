"""How the folds of a cross-validation make one score.

That is their mean, unless a fold holds too few rows: then a repeat's predictions are pooled. But
each fit's level runs against the outcomes of its own test rows, so pooling would ruin a metric of
the order of rows, and that one always stays within folds.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._arguments.problem import check_size
from ..._counts import LANES, Array, kish_count
from ..._inference.refit import defined_mean, n_defined
from ..._inference.tables import MOST_UNDEFINED
from ..._metrics.base import Metric
from ..._predict.model import PREDICT
from ..collector import Collector
from ..held_out import comparable
from ..task import Refit

_EVEN = 0.8


class FoldSummary(NamedTuple):
    """Scores as `CrossValidated` takes them; then facts by segment and metric."""

    estimates: Array
    replicates: Array
    spread: Array
    size_bias: Array
    on_many_rows: Array
    """What each estimate would be without small folds, or NaN."""
    freedom: Array
    is_sparse: Array
    """Where many folds, but not all, leave the metric undefined."""
    is_replaced: Array
    """Where the replicates are pseudo-values."""


def _poolable(metric: Metric, predictions: list[Array] | None) -> list[Array] | None:
    if predictions is None or (metric.traits.is_ranked and not metric.traits.needs_pooling):
        return None
    # Pooled ranks never become an estimate. They show what the size of a fold does to it.
    return comparable(metric, predictions)


class FoldScores:
    """Each fold's scores, those of its repeat's pooled predictions, and its pseudo-values.

    They are collected by model. Then `pair` gives them, and the collector, the layout by pair.
    """

    def __init__(self, collector: Collector, repeats: list[range]) -> None:
        self.collector, self.repeats = collector, repeats
        self._layout, collector.layout = collector.layout, replace(collector.layout, by_pair=False)
        size, (n_segments, _, n_models) = repeats[-1].stop, collector.shape
        self.scores = np.full((size, *collector.shape), np.nan)
        self.is_fitted = np.zeros((size, 1, 1, n_models), dtype=bool)
        self.has_rows = np.ones((size, n_segments, 1, 1), dtype=bool)
        self.mass = np.zeros((size, n_segments, 1, 1))
        self._ends = {repeat[-1] for repeat in repeats}
        self._waiting: dict[int, tuple[Array, list[Any]]] = {}
        self._pools: list[tuple[Array, Array, Array, Array]] = []

    def add(self, fold: int, test: Array, scores: Array, refit: Refit) -> None:
        """Folds come in order, so that only one repeat's predictions are held."""
        assessor = self.collector.assessor
        mass, within = assessor.sample.mass[test], assessor.within_segments(test)
        self.scores[fold] = scores
        self.mass[fold, :, 0, 0] = [mass.sum(), *(mass[rows].sum() for rows in within)]
        self.has_rows[fold, 1:, 0, 0] = [rows.size for rows in within]
        if refit.values is not None:
            self.is_fitted[fold] = np.logical_not(refit.has_failed)
            if any(kept := list(map(_poolable, assessor.metrics, refit.kept.by_metric))):
                self._waiting[fold] = (test, kept)
        if fold in self._ends and self._waiting:
            folds = np.array(list(self._waiting))
            # Each pair of models is pooled over the folds in which both were fitted.
            own = np.unique(self.is_fitted[folds, 0, 0].T, axis=0)
            shared = np.unique((own[:, None] & own).reshape(-1, folds.size), axis=0)
            for pattern in shared[shared.any(axis=1)]:
                found = _pool(self.collector, [self._waiting[j] for j in folds[pattern]])
                self._pools.append((folds, pattern, *found))
            self._waiting = {}

    def pair(self, others: Array) -> None:
        """Models are of one kind if all their scores, and `others`, are undefined alike."""
        pools = (values for pool in self._pools for values in pool[2:])
        gaps = [~self.is_fitted, *map(np.isnan, (self.scores, others, *pools))]
        packed = np.packbits(np.vstack([own.reshape(-1, own.shape[-1]) for own in gaps]), axis=0)
        kinds = np.unique(packed.T, axis=0, return_inverse=True)[1].ravel()
        self.collector.layout = layout = replace(self._layout, kinds=tuple(kinds.tolist()))
        check_size(layout, len(self.scores))
        self.scores = layout.held(self.scores)
        self.is_fitted = ~np.isnan(layout.held(np.where(self.is_fitted, 0, np.nan)))
        self.pooled, self.pseudo = np.full((2, *self.scores.shape), np.nan)
        for folds, pattern, *found in self._pools:
            own, is_served = folds[pattern], (pattern == self.is_fitted[folds, 0, 0].T).all(axis=1)
            for values, new in zip((self.pooled, self.pseudo), found, strict=True):
                values[own] = np.where(is_served, layout.held(new), values[own])

    @np.errstate(all="ignore")
    def _adds_up(self, *, as_mean: bool) -> Array:
        """By metric, whether the pooled score is the folds' total, or their weighted mean."""
        weight = self.is_fitted * (self.mass[:, :1] if as_mean else 1)
        terms = np.where(self.is_fitted, self.scores[:, :1], 0) * weight
        found = np.array(
            [terms[r].sum(axis=0) / (weight[r].sum(axis=0) if as_mean else 1) for r in self.repeats]
        )
        pooled = np.array([defined_mean(self.pooled[repeat, :1]) for repeat in self.repeats])
        is_known, agrees = ~np.isnan(found + pooled), np.isclose(found, pooled, atol=0)
        return (is_known.any(axis=(0, 1, 3)) & (agrees | ~is_known).all(axis=(0, 1, 3)))[:, None]

    @np.errstate(all="ignore")
    def uneven_folds(self) -> Array:
        """For a segment that lies mostly in some folds, as how many those count; else infinity."""
        effective = kish_count(self.mass[:, :, 0, 0])
        return np.where(effective < _EVEN * effective[0], effective, np.inf)

    @np.errstate(all="ignore")
    def summary(self, most_freedom: int, is_uneven: Array) -> FoldSummary:
        """Also drops the reasons of the replicates that pooling defines."""
        assessor = self.collector.assessor
        traits = [metric.traits for metric in assessor.metrics]
        has_classes = assessor.sample.outcome.classes is not None
        is_ranked = np.array([[t.is_ranked] for t in traits])
        # A user's function that ignores the scale of scores or amounts may well rank them.
        is_plain = np.array(
            [
                [not t.is_users or t.reads_levels or (has_classes and t.methods == PREDICT)]
                for t in traits
            ]
        )
        is_mean = self._adds_up(as_mean=True)
        is_total = self._adds_up(as_mean=False) & ~is_mean
        scores = np.where(is_total & self.is_fitted & ~self.has_rows, 0, self.scores)
        # A sliver of a segment in one fold must not count like its bulk in another.
        weight = np.where(np.isnan(scores), np.nan, self.mass)
        weight /= defined_mean(weight)
        is_weighted = is_uneven[:, None, None] & is_ranked
        mean = np.where(is_weighted, defined_mean(weight * scores), defined_mean(scores))
        scores = np.where(is_weighted, mean + weight * (scores - mean), scores)
        pooled = defined_mean(self.pooled)
        can_pool = (is_plain | is_mean) & ~is_total & ~is_ranked & ~np.isnan(pooled)

        # All models are treated alike, so that their scores stay comparable.
        share = n_defined(scores) / self.is_fitted.sum(axis=0)
        # Folds that serve another model are not too small. A model that none of them defines, as
        # with the slope of a constant, would get its pooled score from how its fits differ.
        can_pool &= (share > 0) | ~_for_any(2 * n_defined(scores) > self.has_rows.sum(axis=0))
        is_sparse = _for_any((share < 1 - MOST_UNDEFINED) & (can_pool | (share > 0)))
        is_pooled = can_pool & (is_sparse | np.array([[t.needs_pooling] for t in traits]))
        is_pooled[1:] = can_pool[1:]
        # The folds that define a metric of order stand for all, on as many degrees of freedom.
        freedom = (most_freedom + 1) * share - 1
        is_stretched = is_ranked & is_sparse & (freedom >= 1)
        stretched = np.where(self.is_fitted, mean + np.nan_to_num(scores - mean) / share, np.nan)
        spread = np.where(is_pooled, self.pseudo, np.where(is_stretched, stretched, scores))
        is_replaced = is_stretched | (is_pooled & _for_any(is_pooled & (share < 1)))

        is_left = (np.isnan(scores) & ~is_replaced | ~self.is_fitted).any(axis=-1)
        reasons = self.collector.reasons
        for cell, by_fold in reasons.items():
            reasons[cell] = {j: why for j, why in by_fold.items() if is_left[j][cell]}
        return FoldSummary(
            estimates=np.where(is_pooled, pooled, mean),
            replicates=np.where(is_replaced, spread, scores),
            spread=spread,
            size_bias=np.nan_to_num(is_ranked * (mean - pooled)),
            on_many_rows=np.where(can_pool | is_ranked, pooled, np.nan),
            freedom=np.where(is_stretched, freedom, most_freedom).min(axis=-1),
            is_sparse=is_sparse[..., 0],
            is_replaced=is_replaced.any(axis=-1),
        )


def _for_any(by_model: Array) -> Array:
    return np.asarray(by_model.any(axis=-1, keepdims=True))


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
