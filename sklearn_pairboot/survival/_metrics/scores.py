"""The scores at a horizon, as functions of counts."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._cohort.cohort import Sample
from ..._cohort.outcome import Outcome
from ..._counts import Array, Batch
from ..._metrics.base import Evaluator
from ..._predict.model import Model
from .._censoring.follow_up import Status, follow_up, status_at
from .._censoring.models import KaplanMeier
from .._outcomes.targets import time_text
from .base import CensoredMetric
from .concordance import Concordances
from .kernels import WeightedAreas


class BrierAt(CensoredMetric):
    kind = "brier"
    traits = CensoredMetric.traits._replace(
        direction="lower",
        bounds=(0.0, math.inf),  # Cox weights need not average 1
        is_loss=True,
        undefined_reason="no subjects to score, or no fit of the censoring model",
    )

    def errors(self, sample: Sample, position: int, risks: Sequence[Array]) -> list[Array]:
        """Each model's squared errors."""
        is_case, rows = self.status(sample, position).is_case, self.followed(sample).rows
        return [np.square(is_case - risk[rows]) for risk in risks]

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        return self.means(sample, self.position, self.errors(sample, self.position, predictions))


class IpaAt(BrierAt):
    kind = "ipa"
    traits = CensoredMetric.traits._replace(
        bounds=(-math.inf, 1.0), needs_pooling=True, undefined_reason="no cases or no controls"
    )

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        position, roles = self.position, list(self.status(sample))
        means = self.means(sample, position, roles + self.errors(sample, position, predictions))
        # With plain Kaplan-Meier weights, the share of cases is the Aalen-Johansen risk.
        plain = KaplanMeier()
        marginal = (
            means if self.censoring == plain else self.means(sample, position, roles[:1], plain)
        )

        def evaluate(batch: Batch) -> Array:
            cases, controls, *briers = means(batch)
            risk = marginal(batch)[0]
            null = cases * (1 - risk) ** 2 + controls * risk**2
            return np.where((cases > 0) & (controls > 0), 1 - np.array(briers) / null, np.nan)

        return evaluate


class BrierOverTime(BrierAt):
    """Its `position` is the last, which is where support is thinnest."""

    kind = "integrated_brier"

    def suffix(self) -> str:
        return f"@{time_text(self.question.horizons[0])}-{time_text(self.horizon)}"

    def predict(self, model: Model, outcome: Outcome) -> Array:
        return self.risks(model, outcome)

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        times = np.array(self.question.horizons)
        briers = [
            self.means(sample, k, self.errors(sample, k, [risks[:, k] for risks in predictions]))
            for k in range(times.size)
        ]
        return lambda batch: (
            np.trapezoid([brier(batch) for brier in briers], times, axis=0) / np.ptp(times)
        )

    def note(self, sample: Sample) -> str:
        return f"Counts are at the last horizon. {super().note(sample)}".strip()


class AucAt(CensoredMetric):
    kind = "auc"
    traits = CensoredMetric.traits._replace(
        bounds=(0.0, 1.0),
        chance=0.5,
        is_ranked=True,
        depends_on_prevalence=False,
        undefined_reason="no cases or no controls",
    )

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        weighting, followed = self.weighting(sample), self.followed(sample)
        scores = [score[followed.rows] for score in predictions]
        slots = weighting.weights.slots(self.position)
        job = WeightedAreas(followed, slots, self.status(sample), scores)
        return weighting.schedule(self.position, job)


class UnoConcordance(AucAt):
    kind = "concordance"
    is_cause_specific = True
    traits = AucAt.traits._replace(undefined_reason="no case with someone followed longer")

    def pairs(
        self, sample: Sample, predictions: Sequence[Array], slots: Array | None
    ) -> Concordances:
        """The job that counts concordant pairs."""
        followed = self.followed(sample)
        return Concordances(followed, slots, self.horizon, [p[followed.rows] for p in predictions])

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        weighting = self.weighting(sample)
        job = self.pairs(sample, predictions, weighting.weights.slots(self.position))
        return weighting.schedule(self.position, job)

    def roles(self, sample: Sample) -> Status:
        followed, is_case = self.followed(sample), self.status(sample).is_case
        first = followed.time[is_case].min(initial=self.horizon)
        return Status(
            is_case, (followed.time > first) | (followed.is_censored & (followed.time == first))
        )

    def note(self, sample: Sample) -> str:
        followed = follow_up(sample, self.question, self.censoring, is_cause_specific=False)
        has_other_cause = status_at(sample, self.question, followed, np.inf).is_control.any()
        own = "Cause-specific: other causes count as censoring." if has_other_cause else ""
        return f"{own} {super().note(sample)}".strip()


class HarrellConcordance(UnoConcordance):
    kind = "harrell_concordance"

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        job = self.pairs(sample, predictions, None)
        return lambda batch: batch.map(job)

    def entry_flaw(self, sample: Sample) -> None:
        """It needs no curve: pairs count as they are seen."""

    def observed_weights(self, sample: Sample) -> Array:
        return np.ones(self.followed(sample).rows.size)

    def details(self, sample: Sample) -> dict[str, Any]:
        return super().details(sample) | {"censoring": "none"}
