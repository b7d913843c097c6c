"""From cross-validation folds to evidence, pooling predictions where a fold is too small."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._counts import LANES, Array
from .._inference.refit import CrossValidated, defined_mean
from .._inference.tables import MOST_UNDEFINED
from .._notice import Notice
from .._resampling.folds import Folds
from .schemes import Collector, paired
from .scoring import Scorer


def _pool(scorer: Scorer, folds: Sequence[tuple[Array, list[Any]]]) -> tuple[Array, Array]:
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
    fold = fold[np.unique(scorer.sample.unit[rows], return_index=True)[1]]
    deleted = np.arange(-1, n_folds if n_folds > 1 else 0)[:, None]
    views = ((fold != deleted[j : j + LANES]).view(np.uint8) for j in range(0, deleted.size, LANES))
    values = paired(scorer.score(rows, predictions, views).values)
    whole = values[0]
    return whole, values if n_folds == 1 else whole + (n_folds - 1) * (whole - values[1:])


def cross_validated(collector: Collector, plan: Folds) -> CrossValidated:
    """The folds' mean; or the pooled score for segments, and for metrics that folds distort."""
    scorer, shape = collector.run.job.scorer, collector.shape
    sizes = np.zeros(0) if plan.balanced is None else np.bincount(plan.balanced)
    scores, pooled, pseudo = (np.full((plan.size, *shape), np.nan) for _ in range(3))
    doubling = np.zeros((sizes.size, *shape))
    is_fitted = np.zeros(plan.size, dtype=bool)
    ends = {repeat[-1] for repeat in plan.repeats}
    waiting: dict[int, tuple[Array, list[Any]]] = {}
    results = collector.results(plan, sizes.size + 1, "arrays")
    for j, ((values, result), split) in enumerate(zip(results, plan, strict=True)):
        scores[j], is_fitted[j] = values[0], result.failure is None
        doubling += np.nan_to_num(values[1:] - values[0])
        if is_fitted[j] and any(result.extra):
            waiting[j] = (split.test, result.extra)
        if j in ends and waiting:
            pooled[list(waiting)], pseudo[list(waiting)] = _pool(scorer, list(waiting.values()))
            waiting = {}

    n_defined = np.count_nonzero(~np.isnan(scores), axis=0)
    is_sparse = n_defined < (1 - MOST_UNDEFINED) * is_fitted.sum()
    is_pooled = is_sparse | np.array([[metric.traits.needs_pooling] for metric in scorer.metrics])
    is_pooled[1:] = True
    is_pooled &= ~np.isnan(pooled).all(axis=0)
    spread = np.where(is_pooled, pseudo, scores)
    is_replaced = is_pooled & (n_defined < is_fitted.sum())
    for cell, reasons in collector.reasons.items():
        if is_replaced[cell][0]:
            collector.reasons[cell] = {j: why for j, why in reasons.items() if not is_fitted[j]}

    # Doubling a class of share p moves a mean by p / (1 + p) of that class's distance from it.
    share = (sizes / max(sizes.sum(), 1))[:, None, None, None]
    distance = doubling / np.maximum(n_defined, 1) * (1 + share) / share
    evidence = CrossValidated(
        np.where(is_pooled, defined_mean(pooled), defined_mean(scores)),
        np.where(is_replaced, pseudo, scores),
        collector.freedom(plan, plan.freedom),
        spread,
        plan.repeats,
        plan.test_ratio,
        distance * np.sqrt(share / max(collector.tested_units(plan)[0], 1)),
    )
    was_sparse = (is_sparse & is_pooled)[0, :, 0]
    with np.errstate(all="ignore"):
        collector.notices += _notices(collector, evidence, defined_mean(pooled)[0], was_sparse)
    return evidence


def _notices(
    collector: Collector, evidence: CrossValidated, pooled: Array, was_sparse: Array
) -> Iterator[Notice]:
    layout = collector.layout
    errors = evidence.rule("auto", layout.levels()).std_error.reshape(-1, len(layout.models))
    for m, metric in enumerate(collector.run.job.scorer.metrics):
        means = evidence.estimates[0, m]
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
                f"{layout.models[worst]!r} scores {means[worst]:.3g} as a mean over folds but "
                f"{pooled[m, worst]:.3g} on their pooled predictions, so this metric depends on "
                "the size of a fold. Use fewer folds, or a mean loss."
            )
            yield Notice("small_folds", message, metric=metric.name)
