"""One prediction for each row by fits that did not see it, and what the interval learns from those.

The spread between fits cannot show what rows share through time, a large claim that the sample
lacks, how few trials a share rests on, or the bias of a maximum. The parts of the frozen interval
can.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from .._counts import Array, is_total
from .._frozen.allowances import optimism_allowance, rare_allowances
from .._frozen.dependence import time_allowance
from .._frozen.rare import may_be_rare
from .._frozen.rescoring import Rescoring
from .._inference.allowances import Allowance
from .._inference.layout import Layout
from .._inference.optimism import Optimism
from .._metrics.base import Metric
from .._predict.fitted import Fitted
from .._predict.precomputed import Precomputed
from .._resampling.schemes import Bootstrap
from .assessor import Assessor
from .task import Refit, RefitJob
from .trials import trial_limits

_DRAWS = 256


class Predicted(NamedTuple):
    """What the models of one resample made of its test rows."""

    by_metric: list[list[Any] | None]
    """Each model's predictions, as the metric takes them."""
    amounts: list[Array | None]
    """Each model's predicted numbers, if a metric has read any."""


def keep_predictions(
    job: RefitJob, models: Sequence[Fitted], rows: Array, predictions: list[Any]
) -> Predicted:
    return Predicted(predictions, [model.readings.values for model in models])


def keep_arrays(
    job: RefitJob, models: Sequence[Fitted], rows: Array, predictions: list[Any]
) -> Predicted:
    """Leaves out what holds a fitted model, as the predictions for a user's callable do."""
    arrays = [own if all(isinstance(p, np.ndarray) for p in own) else None for own in predictions]
    return keep_predictions(job, models, rows, arrays)


def comparable(metric: Metric, predictions: list[Array]) -> list[Array]:
    """Predictions that may stand beside those of other fits, whose levels differ."""
    return [
        (rankdata(p).reshape(p.shape) - 0.5) / p.size if metric.side(j).traits.is_ranked else p
        for j, p in enumerate(predictions)
    ]


class HeldOut:
    """Takes each row's predictions from the first resample that tests it, if they are needed.

    `period` is each row's, where they are to show what rows share through time.
    """

    def __init__(self, assessor: Assessor, period: Array | None, seed: int) -> None:
        self.assessor, self.period, self.seed = assessor, period, seed
        sample = assessor.sample
        # The refit intervals are wide enough as they are where a class is rare.
        self.has_claims = not sample.outcome.is_binary and may_be_rare(sample, assessor.segments)
        self.has_maximum = any(metric.held_out() for metric in assessor.metrics)
        self.is_rescored = period is not None or self.has_claims or self.has_maximum
        self.counted = [m for m, own in enumerate(assessor.metrics) if own.traits.counts_trials]
        self.is_needed = self.is_rescored or bool(self.counted)
        self._is_seen = np.zeros(sample.n_rows, dtype=bool)
        self._fits: list[tuple[Array, Array, Predicted]] = []

    def add(self, test: Array, refit: Refit) -> None:
        is_whole = refit.failure is None and not any(refit.has_failed)
        if not self.is_needed or not is_whole or self._is_seen[test].all():
            return
        for metric, own in zip(self.assessor.metrics, refit.kept.by_metric, strict=True):
            if own is None and self.period is not None:
                raise ValueError(
                    f"With dates, the interval allows for time from the predictions of several "
                    f"fits, but {metric.name!r} needs the fitted model itself. Write it with "
                    "make_scorer, pass folds in time order such as cv=TimeSeriesSplit(), or pass "
                    "resampling='units' to ask about these dates only."
                )
        self._fits.append((test, ~self._is_seen[test], refit.kept))
        self._is_seen[test] = True

    def _rows(self) -> Array:
        return np.concatenate([test[is_new] for test, is_new, _ in self._fits])

    def _joined(self, m: int) -> list[Any]:
        metric, first = self.assessor.metrics[m], self._fits[0][2].by_metric[m]
        if len(self._fits) == 1:
            return first  # type: ignore[return-value]
        parts = [
            [own[is_new] for own in comparable(metric, kept.by_metric[m])]  # type: ignore[arg-type]
            for _, is_new, kept in self._fits
        ]
        return list(map(np.concatenate, zip(*parts, strict=True)))

    def _amounts(self) -> list[Precomputed]:
        """The models, as columns of their predicted numbers; none if some have made none."""
        if any(own is None for own in self._fits[0][2].amounts):
            return []
        columns = np.hstack([np.array(kept.amounts)[:, is_new] for _, is_new, kept in self._fits])
        return [Precomputed(str(j), column) for j, column in enumerate(columns)]

    def exact_limits(
        self, layout: Layout, unchanged: Collection[tuple[int, int]]
    ) -> Sequence[Allowance]:
        if not self._fits:
            return []
        kept = self._fits[0][2].by_metric
        predictions = {m: self._joined(m) for m in self.counted if kept[m] is not None}
        return trial_limits(self.assessor, self._rows(), predictions, layout, unchanged)

    @np.errstate(all="ignore")
    def allowances(self, layout: Layout, estimates: Array, n_jobs: int | None) -> list[Allowance]:
        """`estimates` are the scheme's, by segment, metric and model."""
        if not self._fits or not self.is_rescored:
            return []
        assessor, kept = self.assessor, self._fits[0][2].by_metric
        chosen = [m for m, own in enumerate(kept) if own is not None]
        if not chosen:
            return []
        rows = self._rows()
        predictions = {m: self._joined(m) for m in chosen}
        sample = assessor.sample.take(rows)
        units, unit = np.unique(sample.unit, return_inverse=True)
        views = np.repeat(np.array([[1], [2]], np.uint8), units.size, axis=1)
        given = [predictions.get(m) for m in range(len(kept))]
        centre, doubled = assessor.score(rows, given, [views]).values[:, :, chosen]
        # A total is reported for one test set, and these rows fill several.
        share = np.mean([test.size for test, _, _ in self._fits]) / rows.size
        scale = np.where(is_total(centre[0], doubled[0]), share, 1)

        def arrange(values: Array) -> Array:
            placed = np.full((*values.shape[:-2], *estimates.shape[1:]), np.nan)
            placed[..., chosen, :] = values * scale
            return layout.held(placed)

        rescoring = Rescoring(
            [assessor.metrics[m] for m in chosen],
            list(predictions.values()),
            replace(sample, unit=unit.astype(np.uint32)),
            assessor.within_segments(rows),
            estimates.shape[-1],
            self.seed,
            n_jobs,
            arrange,
        )
        found: list[Allowance] = []
        if self.has_claims and (models := self._amounts()):
            for model in models:
                model.values(sample.outcome)
            found += rare_allowances(rescoring, centre, models)
        if self.has_maximum:
            # The bias is that of the estimate, which is larger on each small test set.
            own = estimates[:, chosen]
            draws = Bootstrap(np.zeros(units.size, dtype=np.intp), _DRAWS, self.seed)
            [optimism] = optimism_allowance(rescoring, own, own[None], draws)
            bias = arrange(optimism.measured)
            gaps = arrange(optimism.gaps)
            found.append(
                Optimism(layout.held(estimates), bias, 0 * bias, 1, gaps, is_refitted=True)
            )
        if self.period is not None:
            # The scheme's own standard error also holds what training adds.
            period = self.period[rows]
            found.append(time_allowance(rescoring, centre, period, has_units=True, is_plain=False))
        return found
