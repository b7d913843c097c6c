"""What the metrics of censored outcomes share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from ..._cohort.cohort import Sample
from ..._cohort.outcome import Outcome
from ..._counts import Array, Batch
from ..._metrics.base import Evaluator, Metric
from ..._metrics.curves import CurveMetric, Illustrated
from ..._metrics.traits import Traits
from ..._notice import Notice
from ..._predict.model import Model
from ..._predict.precomputed import Precomputed
from .._censoring.follow_up import FollowUp, Status, follow_up, histories_of, status_at
from .._censoring.models import Censoring, Cox, KaplanMeier
from .._censoring.risk_sets import Flaw, RiskSets, risk_set_flaw
from .._censoring.weighting import Weighting
from .._outcomes.histories import Histories
from .._outcomes.paths import read_histories
from .._outcomes.targets import FirstExit, Question, time_text
from .._outcomes.unread import refuse_unread_columns
from .._risks.reading import read_risks, risk_notices
from .._risks.tables import fills
from .checks import check_censoring, check_horizons, check_target
from .curves import CurveAt, RocAt, bins_at
from .doubts import outcome_notices, reversal_notices, weight_notices
from .kernels import WeightedCells, WeightedMeans
from .subsets import ProductLimits, Shares, from_the_top, unaccounted

_DELAYED = " with delayed entry (assumed independent of outcome and predictions)"


def _undefined(reason: str, n_models: int, batch: Batch) -> Array:
    batch.failures.update(dict.fromkeys(range(batch.size), reason))
    return np.full((n_models, batch.size), np.nan)


class CensoredMetric(Illustrated):
    """A score at the horizon at `position`. The other horizons share its risks and weights."""

    kind: str
    traits = Traits(needs="censored")
    is_cause_specific = False
    """Whether other causes count as censoring, and weights are needed at events only."""

    def __init__(self, question: Question, censoring: Censoring, position: int) -> None:
        self.question, self.censoring, self.position = question, censoring, position
        self.horizon, self.widest = question.horizons[position], question
        self.curve = f"{self.kind}[{question}]"
        self.traits = self.traits._replace(
            name=self.curve + self.suffix(),
            base_name=self.curve,
            horizon=self.horizon,
            curves=("roc" if self.traits.is_ranked else "calibration",),
            identity=(self.kind, question.target, question.landmark, self.suffix(), censoring),
            # A censoring model that is fitted to few rows biases the score of those rows.
            needs_pooling=self.traits.needs_pooling
            or (self.traits.is_loss and isinstance(censoring, Cox)),
        )

    def suffix(self) -> str:
        """What the name says of the horizon."""
        return f"@{time_text(self.horizon)}" if np.isfinite(self.horizon) else ""

    def among(self, metrics: Sequence[Metric]) -> Self:
        """Risks that have a column for each of another metric's horizons may hold its own."""
        own = self.question
        wider = [
            other.question
            for other in metrics
            if isinstance(other, CensoredMetric)
            and other.question._replace(horizons=own.horizons) == own
            and set(own.horizons) < set(other.question.horizons)
        ]
        return self.updated(widest=max(wider, key=lambda each: len(each.horizons), default=own))

    def read_outcome(self, y: Any) -> Histories:
        return read_histories(y)

    def check_cohort(self, sample: Sample) -> None:
        histories, used = histories_of(sample), self.censoring._columns
        refuse_unread_columns(histories, used, is_weighted=sample.weight is not None)
        check_target(histories, self.question)
        followed = self.followed(sample)
        check_horizons(self.question, followed, needs_survivors=not self.is_cause_specific)
        check_censoring(histories, self.question, followed, self.censoring)
        if flaw := self.entry_flaw(sample):
            raise ValueError(f"With delayed entry, {self.name} cannot be estimated: {flaw.detail}")

    def risks(self, model: Model, histories: Outcome) -> Array:
        """A column for each of the horizons."""
        assert isinstance(histories, Histories)
        own, is_ranked = self.question, self.traits.is_ranked
        asked = self.widest if self.widest != own and fills(model, self.widest) else own
        risks: Array = model.shared(
            (asked, is_ranked), lambda: read_risks(model, histories, asked, is_ranked=is_ranked)
        )
        return risks if asked is own else risks[:, np.isin(asked.horizons, own.horizons)]

    def predict(self, model: Model, outcome: Outcome) -> Array:
        return self.risks(model, outcome)[:, self.position]

    def followed(self, sample: Sample) -> FollowUp:
        """The subjects that are scored."""
        return follow_up(
            sample, self.question, self.censoring, is_cause_specific=self.is_cause_specific
        )

    def status(self, sample: Sample, position: int | None = None) -> Status:
        """Who is a case and who a control, by default at the metric's own horizon."""
        horizon = self.horizon if position is None else self.question.horizons[position]
        return status_at(sample, self.question, self.followed(sample), horizon)

    def weighting(self, sample: Sample, censoring: Censoring | None = None) -> Weighting:
        """The sample's censoring model, by default the metric's own."""
        model, followed = censoring or self.censoring, self.followed(sample)
        horizons = self.question.horizons
        return sample.shared(
            (model, followed, horizons),
            lambda: Weighting(
                model._weights(histories_of(sample), followed, horizons), len(horizons)
            ),
        )

    def means(
        self,
        sample: Sample,
        position: int,
        columns: Sequence[Array],
        censoring: Censoring | None = None,
    ) -> Evaluator:
        """The weighted means of `columns`, in which the censored count as 0."""
        weighting = self.weighting(sample, censoring)
        weights, is_known = weighting.weights, np.logical_or(*self.status(sample, position))
        chosen = weights.order[is_known[weights.order]]
        job = WeightedMeans(self.followed(sample), weights.slots(position), chosen, columns)
        return weighting.schedule(position, job)

    def cells(self, sample: Sample, cell: Array, n_cells: int) -> Shares:
        """The weighted cases and controls in each cell of the followed subjects."""
        weighting = self.weighting(sample)
        slots = weighting.weights.slots(self.position)
        job = WeightedCells(self.followed(sample), slots, self.status(sample), cell, n_cells)
        return weighting.schedule(self.position, job)

    def has_own_curves(self, sample: Sample) -> bool:
        """Whether a subset's risk is its own product limit, and not from the sample's weights.

        That would ignore the censoring model's columns, and under delayed entry would start from
        a handful of subjects.
        """
        return self.censoring == KaplanMeier() and self.followed(sample).entry is None

    def shares(
        self, sample: Sample, cell: Array, n_cells: int, *, are_nested: bool
    ) -> tuple[Shares, Array]:
        """Of subsets as `ProductLimits` takes them, and how many in each are `unaccounted`."""
        followed, subsets = self.followed(sample), (cell, n_cells, are_nested)
        if self.has_own_curves(sample):
            is_case, is_late = self.status(sample).is_case, followed.is_at_risk(self.horizon)
            lost = unaccounted(followed, self.horizon, *subsets)
            return ProductLimits(followed, is_case, is_late, *subsets), lost
        cells, lost = self.cells(sample, cell, n_cells), np.zeros(n_cells - are_nested)
        return (lambda batch: from_the_top(cells(batch))) if are_nested else cells, lost

    def entry_flaw(self, sample: Sample) -> Flaw | None:
        """What is wrong with the risk sets under delayed entry, if anything."""
        followed, span = self.followed(sample), (self.question.start, self.horizon)
        if followed.entry is None:
            return None
        return sample.shared(
            ("flaw", followed, self.question.target, span),
            lambda: risk_set_flaw(followed, self.status(sample).is_case, *span),
        )

    def obstacle(self, sample: Sample) -> str | None:
        """Why a segment or a test fold has no score, if it has none.

        One that ends in censoring before the horizon would lack those still at risk. A resample
        that merely fails to draw them keeps its score, so that the interval shows how much hangs
        on them.
        """
        if not self.is_cause_specific and self.horizon > self.followed(sample).limit:
            return (
                "follow-up ends in censoring before the horizon, so there are no censoring weights"
            )
        flaw = self.entry_flaw(sample)
        return flaw.reason if flaw else None

    def evaluator(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        if reason := self.obstacle(sample):
            return partial(_undefined, reason, len(predictions))
        return super().evaluator(sample, predictions)

    def completed(self, sample: Sample) -> Sample:
        """The followed subjects with a binary outcome, weighted to stand for those not known."""

        def complete() -> Sample:
            followed, codes = self.followed(sample), self.status(sample).is_case.astype(np.intp)
            outcome = Outcome(codes, np.arange(2), codes, positive=1)
            return Sample(outcome, followed.unit, followed.mass * self.observed_weights(sample))

        return sample.shared(("completed", self.question, self.censoring, self.horizon), complete)

    def is_estimable(self, sample: Sample) -> bool:
        """Whether the sample has subjects to score, and weights for them."""
        return bool(self.followed(sample).rows.size) and not self.obstacle(sample)

    def population(self, sample: Sample) -> Sample:
        """The followed subjects, weighted as the cohort whose risks are predicted.

        Those who lived to enter late have lower risks than the cohort that they came from.
        """
        followed, completed = self.followed(sample), self.completed(sample)
        return replace(completed, weight=followed.mass) if followed.entry is None else completed

    def mean_risk(self, sample: Sample, predicted: Array) -> float | None:
        if self.traits.is_ranked or not self.is_estimable(sample):
            return None
        followed = self.followed(sample)
        mass = followed.mass if followed.entry is None else self.population(sample).mass
        risk = predicted if predicted.ndim == 1 else predicted[:, self.position]
        return float(np.average(risk[followed.rows], weights=mass))

    def observed_risk(self, sample: Sample) -> float:
        """The weighted share of cases, among whom no other cause counts as censoring."""
        plain = _AtHorizon(self.question, self.censoring, self.position)
        if self.horizon == np.inf or not plain.is_estimable(sample):
            return np.nan
        weights = plain.observed_weights(sample) * plain.status(sample).is_case
        return float(np.average(weights, weights=plain.followed(sample).mass))

    def illustration(
        self,
        kind: str,
        n_bins: int,
        strategy: str,
        cohort: Sample,
        sample: Sample,
        predicted: Mapping[Model, Array],
    ) -> tuple[CurveMetric, list[Array]]:
        # Not itself: a concordance takes other causes for censoring, which a curve must not.
        plain = _AtHorizon(self.question, self.censoring, self.position)
        if reason := plain.obstacle(sample):
            raise ValueError(f"At the horizon of {self.name}, {reason}.")
        is_case, is_control = plain.status(sample)
        if not (is_case.any() and is_control.any() if kind == "roc" else is_case.size):
            raise ValueError(f"At the horizon of {self.name}, it lacks cases or controls.")
        scores = [own if own.ndim == 1 else own[:, self.position] for own in predicted.values()]
        if kind == "roc":
            return CurveAt(plain, RocAt), scores
        if self.traits.is_ranked:
            if not all(isinstance(model, Precomputed) for model in predicted):
                raise ValueError(
                    f"{self.name} only ranks, so the estimators gave no risks. Add Brier or "
                    "ObservedExpected at this horizon to scoring."
                )
            scores = plain.predict_all(list(predicted), cohort.outcome)
        return CurveAt(plain, partial(bins_at, n_bins=n_bins, strategy=strategy)), scores

    def roles(self, sample: Sample) -> Status:
        """The cases, and those they are compared with."""
        return self.status(sample)

    def count_cases(self, sample: Sample) -> tuple[int, int]:
        def count(role: Array) -> int:
            selected = np.zeros(sample.n_rows, bool)
            selected[self.followed(sample).rows] = role
            return sample.count_units(selected)

        is_case, is_control = self.roles(sample)
        return count(is_case), count(is_control)

    def observed_weights(self, sample: Sample) -> Array:
        """What censoring multiplies each subject's weight by; for concordance, each case's."""
        weighting, position = self.weighting(sample), self.position

        def observe() -> list[Array]:
            counts = Batch.observed(int(sample.unit.max(initial=0)) + 1).blocks[0]
            fits = enumerate(weighting.weights.fit(counts, 1, False))
            return [fit.inverse[:, 0].copy()[weighting.weights.slots(k)] for k, fit in fits]

        inverse = sample.shared((weighting, "observed"), observe)[position]
        is_case, is_control = self.status(sample)
        if self.is_cause_specific:
            return np.square(np.where(is_case, inverse, 0.0))
        return np.where(is_case | is_control, inverse, 0.0)

    def details(self, sample: Sample) -> dict[str, Any]:
        followed = follow_up(sample, self.question, self.censoring, is_cause_specific=False)
        is_case, is_control = status_at(sample, self.question, followed, self.horizon)
        has_ended = followed.until <= self.horizon
        n_competing = int(np.count_nonzero(is_control & has_ended))
        landmark, entry = self.question.landmark, dict[str, float]()
        if histories_of(sample).entry is not None:
            entry = {"entered_late": 0, "fewest_at_risk": np.nan}
        if followed.entry is not None:
            entry["entered_late"] = int(np.count_nonzero(followed.entry > -np.inf))
            sets = RiskSets.of(followed, self.question.start, self.horizon)
            entry["fewest_at_risk"] = sets.fewest_early
        return {
            "curve": self.curve,
            "target": str(self.question.target),
            "horizon": self.horizon,
            "landmark": None if landmark is None else str(landmark),
            "cases": int(np.count_nonzero(is_case)),
            "competing_events": n_competing,
            "competing_share": n_competing / followed.rows.size if followed.rows.size else np.nan,
            "censored": int(np.count_nonzero(has_ended & followed.is_censored)),
            "at_risk": int(np.count_nonzero(followed.is_at_risk(self.horizon))),
            **entry,
            "event_rate": self.observed_risk(sample),
            "largest_weight": float(self.observed_weights(sample).max(initial=0.0)) or np.nan,
            "censoring": str(self.censoring) + _DELAYED * (followed.entry is not None),
            "note": self.note(sample),
        }

    def note(self, sample: Sample) -> str:
        """What a reader of the report might otherwise take wrongly."""
        target, histories = self.question.target, histories_of(sample)
        if isinstance(target, FirstExit) and self.question.landmark is None:
            n_others = np.count_nonzero(histories.first_state != histories.code(target.source))
            if n_others:
                return f"Leaves out {n_others} subject(s) who start in another state."
        return ""

    def notices(self, sample: Sample, models: Sequence[Model]) -> list[Notice]:
        histories, followed = histories_of(sample), self.followed(sample)
        found = sample.shared("outcome notices", lambda: outcome_notices(histories))
        notices, found[:] = found[:], []  # once for all metrics
        weights = self.observed_weights(sample)
        notices += weight_notices(
            self.name, followed, self.horizon, weights, self.is_cause_specific
        )
        if not self.traits.is_ranked:
            risks = {m.name: self.risks(m, histories)[followed.rows, self.position] for m in models}
            notices += reversal_notices(self.name, risks, self.status(sample))
            for model in models:
                scored = self.predict(model, histories)
                notices += risk_notices(self.name, model, self.question, scored)
        return notices


class _AtHorizon(CensoredMetric):
    """The cases, controls and weights of a question, for its curves."""

    kind = "risk"

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        return self.means(sample, self.position, [self.status(sample).is_case])
