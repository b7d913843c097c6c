"""A finished run: the rows and draws from which its result is made."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._cohort.cohort import Cohort
from .._cohort.fingerprint import data_fingerprint, fingerprint
from .._cohort.support import strata_fix_outcome, support_columns
from .._counts import Array, Memo
from .._inference import diagnostics, tables
from .._inference.allowances import Part
from .._inference.estimates import Estimates, estimate, score_scale
from .._inference.evidence import Evidence
from .._inference.layout import Columns, Layout
from .._inference.options import Margins
from .._inference.proportions import ExactLimits
from .._inference.tables import TableColumns
from .._metrics.base import Metric
from .._metrics.doubts import CLEARLY, reversed_notice
from .._metrics.grid import Cell
from .._notice import Notice, Reason
from .._result.curves import Curve
from .._result.records import Design, Replicates, Settings
from .._result.table import COLUMNS, ResultTable, Tables

_AT_CHANCE = 1e-9  # a constant's score, but for rounding


def count_cases(cohort: Cohort, metrics: Sequence[Metric]) -> Array:
    """Units that hold a case and a control, by segment and metric; NaN without a meaning."""
    unknown = (np.nan, np.nan)
    counts = [[m.count_cases(sample) or unknown for m in metrics] for sample in cohort.samples]
    return np.array(counts, dtype=np.float64)


@dataclass(eq=False, kw_only=True)
class Study(Memo, ABC):
    """What frozen and refitted comparisons have in common.

    Attributes
    ----------
    reasons : mapping
        By cell and resample, why a replicate is undefined, where it is not the metric's usual one.
    unchanged : set of (int, int)
        Each segment and challenger whose predictions are the baseline's on every row there.
    traced : dict
        The curves that have been asked for so far.
    """

    cohort: Cohort
    metrics: list[Metric]
    layout: Layout
    margins: Margins | None
    evidence: Evidence
    reasons: Mapping[Cell, Mapping[int, Reason]] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    design: Design
    unchanged: set[tuple[int, int]] = field(default_factory=set)
    traced: dict[Any, Curve] = field(default_factory=dict)

    @abstractmethod
    def iter_resamples(self) -> Iterator[Any]:
        """Each resample's row indices."""

    @abstractmethod
    def contents(self) -> list[Any]:
        """What stands for the models in `fingerprint`."""

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the outcome, the design and the predictions or, with refit, the features."""
        return fingerprint(self.cohort, self.contents())

    @property
    def data_fingerprint(self) -> str | None:
        """A digest of the test data alone."""
        return data_fingerprint(self.cohort)

    @abstractmethod
    def choosing_and_scoring(self) -> tuple[Array, Array]:
        """Pairs of scores on disjoint test rows: one to choose a model by, one to judge that."""

    def check_planning(self) -> None:
        """Raise if more units would not narrow the intervals as ``units_needed`` assumes."""

    def variance(self) -> ResultTable:
        layout = self.layout
        columns = layout.differences() if layout.challengers else layout.levels()
        if (parts := self.evidence.variances(columns)) is None:
            return Tables().variance
        return ResultTable(tables.variance_table(layout, columns, *parts))

    def mean_risks(self) -> ResultTable:
        return Tables().mean_risks

    def evidence_for(self, method: str) -> Evidence:
        """What `method` draws its intervals from."""
        return self.evidence

    @cached_property
    def support(self) -> TableColumns:
        return support_columns(self.cohort)

    @cached_property
    def weighted_units(self) -> Array:
        """By segment; with crossed groups, of the grouping that has fewer there."""
        cohort = self.cohort
        found = np.array([sample.n_weighted_units for sample in cohort.samples])
        if cohort.crossed is None:
            return found
        second = replace(cohort.sample, unit=cohort.crossed)
        samples = [second, *(second.take(segment.rows) for segment in cohort.segments)]
        return np.minimum(found, [sample.n_weighted_units for sample in samples])

    @cached_property
    def cases(self) -> Array:
        return count_cases(self.cohort, self.metrics)

    @cached_property
    def is_supported(self) -> Array:
        """Whether there are enough units for a verdict, by segment and measure."""
        has_units = self.weighted_units >= diagnostics.FEWEST_UNITS
        return np.repeat(has_units[:, None], len(self.layout.measures), axis=1)

    def needed_cases(self, method: str) -> Array:
        """`cases`, with NaN where exact limits make up for too few."""
        is_exact = np.zeros(self.cases.shape[:2], dtype=bool)
        for allowance in self.evidence.allowances if method == "auto" else ():
            if isinstance(allowance, ExactLimits):
                is_exact = (allowance.is_proportion[:, : len(self.metrics)] == 1).all(axis=-1)
        is_spared = is_exact & [not metric.traits.needs_cases for metric in self.metrics]
        return np.where(is_spared[..., None], np.nan, self.cases)

    def has_enough(self, method: str) -> Array:
        """Whether there are enough units and cases for a verdict, by segment and measure."""
        is_lacking = self.needed_cases(method).min(axis=2) < diagnostics.FEWEST_CASES
        return self.is_supported & self.layout.least_of_parts(~(is_lacking | self.is_extreme))

    @cached_property
    def is_extreme(self) -> Array:
        """By metric, whether it is a largest or smallest value, which resamples cannot exceed."""
        found = np.array([metric.traits.is_extreme for metric in self.metrics])
        for m in (m for m, metric in enumerate(self.metrics) if metric.traits.is_users):
            shifts = self.evidence.replicates[:, 0, m] - self.evidence.estimates[0, m]
            found[m] |= diagnostics.is_extreme(shifts).any()
        return found

    @cached_property
    def below_chance(self) -> list[Notice]:
        """Scores that lie clearly below chance, of models that raised no doubt before."""
        known = {notice.misread for notice in self.notices}
        return [notice for notice in self._reversals() if notice.misread not in known]

    @cached_property
    def is_trusted(self) -> Array:
        """Whether each segment, measure and model is scored as the user means it to be."""
        models = self.layout.models
        is_trusted = np.ones((len(models), len(self.metrics)), dtype=bool)
        is_blind = np.array([metric.traits.ignores_reversal for metric in self.metrics])
        for notice in (n for n in (*self.notices, *self.below_chance) if n.misread is not None):
            # Two scorers of one model are named after themselves, and share what it predicts.
            touched = models.index(notice.misread) if notice.misread in models else slice(None)
            is_trusted[touched] &= is_blind & (notice.code == "reversed_scores")
        shape = (len(self.layout.segments), len(self.layout.measures), len(models))
        found = np.broadcast_to(self.layout.least_of_parts(is_trusted).T, shape)
        if any(metric.traits.is_users for metric in self.metrics):
            # A scorer that resampling shifts for one model distorts that model's differences too.
            found = found & ~self._levels("auto", 0.05).is_outside.reshape(shape)
        return found

    def can_judge(self, method: str) -> Array:
        """Whether a verdict can rest on each segment, measure and model."""
        return self.shared(
            ("can judge", method), lambda: self.has_enough(method)[:, :, None] & self.is_trusted
        ).copy()

    def can_rank(self, method: str) -> Array:
        """Like `can_judge`, for ruling a model out of those that may be the best."""
        return self.can_judge(method)

    def results(self, settings: Settings) -> tuple[Estimates, TableColumns]:
        """The differences, and the columns of ``results_``."""
        method, alpha, simultaneous = settings
        evidence, columns = self.evidence_for(method), self.layout.differences()
        scale = score_scale(evidence, self.layout, columns)
        found = estimate(
            evidence, columns, scale, method, alpha, tested=True, simultaneous=simultaneous
        )
        scores, can_judge = evidence.estimates, self.can_judge(method)
        table = tables.results_table(self.layout, scores, found, can_judge, self.margins)
        return found, table | self._fits(found)

    def _fits(self, found: Estimates) -> TableColumns:
        """After a race, the column that says how many folds each row rests on."""
        return {} if self.evidence.n_fits is None else {"n_fits": found.n_resamples}

    def _levels(self, method: str, alpha: float) -> Estimates:
        evidence, columns = self.evidence_for(method), self.layout.levels()
        scale = score_scale(evidence, self.layout, columns)
        return estimate(evidence, columns, scale, method, alpha)

    def findings(
        self, settings: Settings
    ) -> tuple[dict[str, ResultTable], list[Notice], Replicates]:
        """The diagnostics, and the tables and replicates from which they come."""
        method, alpha, _ = settings
        layout, evidence = self.layout, self.evidence_for(method)
        differences, results = self.results(settings)
        levels = self._levels(method, alpha)
        can_judge = self.can_judge(method)
        calibration = tables.calibration_table(layout, levels, can_judge)
        judged = differences if layout.challengers else levels
        notices = [
            *self.cohort.notices,
            *self.notices,
            *self.below_chance,
            *self._design_notices(),
            *self._time_notices(method, judged.columns),
            *diagnostics.support_notices(
                layout,
                self.support | {"units": self.weighted_units},
                self.needed_cases(method),
                self.cohort.unit_name,
            ),
            *diagnostics.undefined_notices(self._undefined, len(evidence.replicates)),
            *diagnostics.spread_notices(
                layout,
                judged,
                tables.is_reliable(judged, can_judge),
                self.unchanged,
                are_folds_given=self.design.folds_from is not None,
            ),
            *diagnostics.outside_notices(layout, differences),
            *diagnostics.outside_notices(layout, levels),
            *diagnostics.verdict_notices(results, alpha),
            *diagnostics.calibration_notices(results, calibration, alpha),
            *diagnostics.margin_notices(layout, results, self.margins),
        ]
        found = {
            "results": ResultTable(results),
            "scores": ResultTable(tables.scores_table(layout, levels) | self._fits(levels)),
            "calibration": ResultTable(calibration),
        }
        drawn = evidence.replicates
        kept = Replicates(differences.columns.drawn(drawn), levels.columns.of(drawn))
        return found, notices, kept

    def calibration(self, method: str, alpha: float) -> TableColumns:
        """The columns of ``calibration_``."""
        levels = self._levels(method, alpha)
        return tables.calibration_table(self.layout, levels, self.can_judge(method))

    def percentages(self, settings: Settings) -> ResultTable:
        # The analytic formulas are for sums of scores, so ratios always come from the resamples.
        method = settings.method if self.evidence_for(settings.method) is self.evidence else "auto"
        found = estimate(self.evidence, self.layout.percentages(), 100.0, method, settings.alpha)
        return ResultTable(tables.percentages_table(self.layout, found))

    @np.errstate(all="ignore")
    def widenings(self, settings: Settings) -> ResultTable:
        """``widenings_``."""
        rows: list[dict[str, Any]] = []
        layout, (method, alpha, _) = self.layout, settings
        for columns in (layout.differences(), layout.levels()) if method == "auto" else ():
            factors = self.evidence.widened(method, columns).factors(alpha)
            rows += tables.widening_rows(layout, columns, factors)
        return ResultTable.from_rows(rows, COLUMNS["widenings"])

    def metric_support(self) -> list[dict[str, Any]]:
        """The rows of ``metric_support_``."""
        return [
            {
                "segment": self.layout.segments[s],
                "metric": metric.name,
                "case_units": self.cases[s, m, 0],
                "control_units": self.cases[s, m, 1],
                **metric.details(sample),
            }
            for s, sample in enumerate(self.cohort.samples)
            for m, metric in enumerate(self.metrics)
        ]

    @cached_property
    def _undefined(self) -> dict[tuple[str, str], Counter[Reason]]:
        """Resamples in which a metric is undefined for some model, counted by cell and reason."""
        replicates, n_fits = self.evidence.replicates, self.evidence.n_fits
        if n_fits is not None:  # a model that has left a race is not undefined
            of_kind = np.zeros(self.layout.n_kinds, dtype=np.intp)
            np.maximum.at(of_kind, self.layout.kind_of, n_fits)
            has_run = (
                np.arange(len(replicates))[:, None] < np.minimum.outer(n_fits, of_kind).ravel()
            )
            replicates = np.where(has_run[:, None, None], replicates, 0)
        is_undefined = np.isnan(replicates.sum(axis=-1))
        by_cell = {}
        for s, m in np.argwhere(is_undefined.any(axis=0)).tolist():
            given, metric = self.reasons.get((s, m), {}), self.metrics[m]
            counts = Counter(given.values())
            n_usual = int(is_undefined[:, s, m].sum()) - len(given)
            counts[Reason(metric.traits.undefined_reason)] += n_usual
            by_cell[self.layout.segments[s], metric.name] = +counts
        return by_cell

    def undefined(self, *, with_detail: bool) -> ResultTable:
        """``undefined_``; for a result, without the text of exceptions."""
        counts: Counter[tuple[str, ...]] = Counter()
        for cell, by_reason in self._undefined.items():
            for reason, n in by_reason.most_common():
                counts[*cell, str(reason) if with_detail else reason.public_text] += n
        rows = [(*key, n) for key, n in counts.items()]
        return ResultTable(
            {k: [row[i] for row in rows] for i, k in enumerate(COLUMNS["undefined"])}
        )

    def _reversals(self) -> Iterator[Notice]:
        levels, layout, evidence = None, self.layout, self.evidence
        for m, metric in enumerate(self.metrics):
            # Each side of a pair has its own chance, and a negated metric has it upside down.
            sides = [metric.side(j).traits for j in range(len(layout.models))]
            gain = -1 if metric.traits.direction == "lower" else 1
            chance = np.array([side.chance for side in sides], dtype=float)
            scores = layout.own(evidence.estimates)[0, m]
            shortfall = gain * (chance - scores)
            shortfall[shortfall < _AT_CHANCE] = 0
            if not (shortfall > 0).any():
                continue
            levels = levels or self._levels("auto", 0.05)
            own = slice(m * scores.size, (m + 1) * scores.size)
            # One useless model in 40 has its interval below chance, so that alone is too little.
            is_below = gain * (chance - (levels.high if gain > 0 else levels.low)[own]) > 0
            is_clear = shortfall > CLEARLY * levels.std_error[own]
            # Of the whole range: a lift lies near its floor whenever the top rows lack a claim.
            is_far = 4 * shortfall >= np.ptp([side.bounds for side in sides], axis=1)
            for j in np.flatnonzero(is_far | (is_below & (is_clear | (shortfall > 0).all()))):
                where = "below" if gain > 0 else "above"
                found = f"scores {scores[j]:.3f}, well {where} the {chance[j]:g} of chance"
                yield reversed_notice(layout.models[j], found, metric.name)

    def _time_notices(self, method: str, columns: Columns) -> Iterator[Notice]:
        if self.cohort.period is None or self.design.resampling == "blocks":
            return
        n_periods = int(self.cohort.period.max()) + 1
        if method != "auto" or n_periods < diagnostics.FEWEST_UNITS:
            with np.errstate(all="ignore"):
                overall = self.evidence.widened("auto", columns.where(columns.segment == 0))
                factor = overall.factors(0.05).get(Part.TIME, np.ones(1))
            yield from diagnostics.time_notices(method, n_periods, np.fmax.reduce(factor))

    def _design_notices(self) -> Iterator[Notice]:
        sample = self.cohort.sample
        is_fixed = strata_fix_outcome(self.cohort)
        for metric, is_extreme in zip(self.metrics, self.is_extreme, strict=True):
            if is_extreme:
                message = (
                    "This metric is the most extreme of its rows. No resample can exceed it, so "
                    "its interval describes these rows only, and there is no verdict. Use a mean, "
                    "such as 'root_mean_squared_error', or a quantile."
                )
                yield Notice("extreme_value", message, metric=metric.name)
            if is_fixed and metric.traits.depends_on_prevalence:
                message = (
                    "stratify fixes the number of events, and this metric depends on it, so the "
                    "intervals leave out that source of error and are too narrow. Unless the "
                    "study itself fixed that number, do not stratify on the outcome."
                )
                yield Notice("outcome_strata", message, metric=metric.name)
            codes = sample.outcome.codes
            if metric.traits.averages_classes and codes is not None and not is_fixed:
                holders = sample.units_by_code(codes, sample.outcome.n_classes)
                if (rarest := holders[holders > 0].min()) < diagnostics.FEWEST_CASES:
                    message = (
                        f"A class is held by only {rarest} {self.cohort.unit_name}(s), so it "
                        "vanishes from many resamples, which then average over other classes. "
                        "Merge rare classes, or stratify on y."
                    )
                    yield Notice("vanishing_class", message, metric=metric.name)
            if not metric.traits.has_winner:
                message = (
                    "The two scorers measure different things, so their difference names no "
                    "winner. To rank models, score both with one metric."
                )
                yield Notice("different_metrics", message, metric=metric.name)
