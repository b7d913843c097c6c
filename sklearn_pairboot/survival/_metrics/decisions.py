"""Whether risks are right in level, and what acting on them would gain."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._cohort.cohort import Sample
from ..._counts import Array, Batch
from ..._metrics.base import Evaluator
from ..._metrics.kernels.sums import Sums
from ..._metrics.trials import Trials, binomial, payoffs
from ..._notice import FEWEST_CASES, Notice, figure
from ..._predict.model import Model
from .._censoring.follow_up import histories_of
from .._censoring.models import Censoring, Cox
from .._outcomes.targets import Question, time_text
from .base import CensoredMetric

MOST_UNACCOUNTED = 10  # subjects


def _outweighing(weight: Array, is_case: Array, time: Array) -> float:
    """How many times the weights that move the risk exceed the rarer result's, and at least 1.

    `binomial` goes by the rarer result. But survivors are light and alike even where their share
    hangs on a few heavy events. As in Greenwood's formula, a subject moves the risk by how far its
    result lies from that of all who lasted as long.
    """
    stage = np.unique(-time, return_inverse=True)[1]
    cases, everyone = (np.cumsum(np.bincount(stage, w)) for w in (weight * is_case, weight))
    moves = weight * np.square(is_case - cases[stage] / np.maximum(everyone[stage], 1e-300))
    rarer = weight * (is_case == (2 * cases[-1] < everyone[-1]))
    if not (rarer.any() and moves.any()):
        return 1.0
    return max(np.average(weight, weights=moves) / np.average(weight, weights=rarer), 1.0)


class ObservedExpectedAt(CensoredMetric):
    kind = "observed_expected"
    traits = CensoredMetric.traits._replace(
        direction="target",
        target=1.0,
        bounds=(0.0, math.inf),
        counts_trials=True,
        needs_cases=False,
        needs_pooling=True,
        undefined_reason="nothing is expected, or no fit of the censoring model",
    )

    def __init__(self, question: Question, censoring: Censoring, position: int) -> None:
        super().__init__(question, censoring, position)
        self.traits = self.traits._replace(identity=self.kind, variant=self.traits.identity)

    def expected(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        """Each model's mean risk."""
        followed, everyone = self.followed(sample), np.ones(sample.n_rows)
        if followed.entry is None:
            is_scored = np.bincount(followed.rows, minlength=sample.n_rows)
            sums = Sums(sample, [is_scored * column for column in (everyone, *predictions)])
        else:
            columns = [column[followed.rows] for column in (everyone, *predictions)]
            sums = self.means(sample, self.position, columns)  # type: ignore[assignment]

        def evaluate(batch: Batch) -> Array:
            found = sums(batch)
            return found[1:] / found[0]

        return evaluate

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        observed = self.means(sample, self.position, [self.status(sample).is_case])
        expected = self.expected(sample, predictions)
        return lambda batch: observed(batch) / expected(batch)

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        """Censoring and late entry leave fewer subjects, who weigh more."""
        if not self.is_estimable(sample):
            return super().trials(sample, predictions)
        known, followed = self.completed(sample), self.followed(sample)
        rows, is_case = followed.rows, known.outcome.is_class(1)
        found = binomial(known, np.ones(rows.size, bool), is_case, given=sample.mass[rows])
        stage = np.where(followed.is_at_risk(self.horizon), np.inf, followed.time)
        found = found._replace(units=found.units / _outweighing(known.mass, is_case, stage))
        if 0 < min(self.count_cases(sample)) < FEWEST_CASES:  # however many events these few hold
            found = found._replace(rows=min(found.units, found.rows))
        mass = self.population(sample).mass
        return [found._replace(extent=mass.sum() / (mass @ risk[rows])) for risk in predictions]


class NetBenefitAt(CensoredMetric):
    """At the threshold at `index`. The other thresholds share its pass over the subjects."""

    kind = "net_benefit"
    traits = CensoredMetric.traits._replace(
        counts_trials=True,
        needs_pooling=True,
        undefined_reason="no subjects to score, or no fit of the censoring model",
    )

    def __init__(
        self, question: Question, censoring: Censoring, thresholds: tuple[float, ...], index: int
    ) -> None:
        super().__init__(question, censoring, 0)
        self.thresholds, self.index, threshold = thresholds, index, thresholds[index]
        self.odds = threshold / (1 - threshold)
        # Its run is that of the thresholds, not of the horizons.
        self.traits = self.traits._replace(
            name=f"{self.name} (risk>={figure(threshold, 6)})",
            base_name=self.name,
            horizon=None,
            threshold=threshold,
            identity=(self.traits.identity, threshold),
            bounds=(0 - self.odds, 1.0),
            curves=(*self.traits.curves, "decision"),
        )

    def is_unbounded_on(self, sample: Sample) -> bool:
        return isinstance(self.censoring, Cox)  # its weights need not average 1

    def benefits(self, sample: Sample, risk: Array) -> tuple[Evaluator, Array]:
        """One model's at every threshold, and how many of the treated each leaves unaccounted."""

        def prepare() -> tuple[Evaluator, Array]:
            thresholds = np.array(self.thresholds)
            cell = np.searchsorted(thresholds, risk[self.followed(sample).rows], side="right")
            shares, lost = self.shares(sample, cell, thresholds.size + 1, are_nested=True)
            odds = (thresholds / (1 - thresholds))[:, None]
            harm = np.where(lost[:, None] > MOST_UNACCOUNTED, np.nan, odds)

            def evaluate(batch: Batch) -> Array:
                cases, controls = shares(batch)
                return cases - harm * controls

            return lambda batch: batch.shared(evaluate, lambda: evaluate(batch)), lost

        # By value, since each metric of a refit holds its own copy of the predictions.
        key = (self.kind, self.question, self.censoring, self.thresholds, risk.tobytes())
        return sample.shared(key, prepare)

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        found = [self.benefits(sample, risk) for risk in predictions]
        is_cut_short = any(lost[self.index] > MOST_UNACCOUNTED for _, lost in found)

        def evaluate(batch: Batch) -> Array:
            if is_cut_short:
                reason = (
                    "follow-up of those at or above the threshold ends in censoring before the "
                    "horizon, so take an earlier horizon or lower thresholds"
                )
                batch.failures.update(dict.fromkeys(range(batch.size), reason))
            return np.array([benefits(batch)[self.index] for benefits, _ in found])

        return evaluate

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        if not self.is_estimable(sample):
            return super().trials(sample, predictions)
        return [payoffs(self.completed(sample), 1, self.odds)] * len(predictions)

    def details(self, sample: Sample) -> dict[str, Any]:
        key = ("details", self.kind, self.question, self.censoring)
        return sample.shared(key, lambda: CensoredMetric.details(self, sample))

    def note(self, sample: Sample) -> str:
        own = "The risk among those treated is their own product-limit estimate."
        return f"{own * self.has_own_curves(sample)} {super().note(sample)}".strip()

    def notices(self, sample: Sample, models: Sequence[Model]) -> list[Notice]:
        notices = [] if self.index else super().notices(sample, models)  # they hold for all
        for model in models:
            lost = self.benefits(sample, self.predict(model, histories_of(sample)))[1][self.index]
            if lost:
                message = (
                    f"Follow-up of those whom {model.name!r} would treat ends in censoring before "
                    f"{time_text(self.horizon)}. Their risk keeps its last value, which may miss "
                    f"up to {math.ceil(lost)} case(s). Choose an earlier horizon or lower "
                    "thresholds."
                )
                notices.append(Notice("short_follow_up", message, metric=self.name))
        return notices
