"""From a finished study to its result."""

import datetime
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.columns import plain
from .._cohort.outcome import Outcome, Unobserved
from .._result.disclosure import without_lone_rows
from .._result.records import MetricInfo, OutcomeInfo, Provenance, SegmentInfo, Settings
from .._result.result import ComparisonResult
from .._result.table import ON_REQUEST, ResultTable, Tables
from .._version import current_versions
from .study import Study


class Conclusion:
    """What a study found: in full for the owner of the data, and as a `result` for anyone.

    Only what the diagnostics need is made at once. On a small job the rest would cost as much as
    the resampling, and on a large one the fingerprints read every row.
    """

    def __init__(
        self,
        study: Study,
        settings: Settings,
        seed: int | None,
        refit: bool | str,
        own_names: list[str],
    ) -> None:
        self._own_names = own_names
        self.study, self.settings, self.refit = study, settings, refit
        self._tables, self.notices, self.replicates = study.findings(settings)
        self.answers: dict[str | tuple[str, ...] | None, ResultTable] = {}
        """Once asked for: contrasts by reference, declines by all theirs, the backtest by None."""
        today = datetime.datetime.now(datetime.UTC).date()
        self._provenance = Provenance(seed=seed, date=today, versions=current_versions())

    def table(self, name: str) -> ResultTable:
        """One of the `Tables`, with all its detail."""
        if name not in self._tables:
            study = self.study
            makers: dict[str, Callable[[], ResultTable]] = {
                "percentages": lambda: study.percentages(self.settings),
                "support": lambda: ResultTable(study.support),
                "metric_support": lambda: ResultTable.from_rows(study.metric_support()),
                "mean_risks": study.mean_risks,
                "undefined": lambda: study.undefined(with_detail=True),
                "variance": study.variance,
                "widenings": lambda: study.widenings(self.settings),
            }
            self._tables[name] = makers[name]()
        return self._tables[name]

    @cached_property
    def result(self) -> ComparisonResult:
        """Without notes or curves, which depend on what is asked for later."""
        study, cohort, layout = self.study, self.study.cohort, self.study.layout
        tables = Tables(**{k: self.table(k) for k in Tables._fields if k not in ON_REQUEST})
        tables = tables._replace(undefined=study.undefined(with_detail=False))
        tables, notices, replicates = without_lone_rows(tables, self.notices, self.replicates)
        # Two scorers can agree on the few rows of a segment, and still be a change.
        is_paired = any(metric.traits.side_names for metric in study.metrics)
        unchanged = [
            tuple(
                layout.models[j]
                for j in layout.challengers
                if (0 if is_paired else s, j) in study.unchanged
            )
            for s in range(len(layout.segments))
        ]
        return ComparisonResult(
            models=layout.models,
            baseline=layout.models[layout.baseline],
            metrics=_metrics(study, self._own_names),
            segments={
                s.label: SegmentInfo(s.column, s.level, s.is_window, names)
                for s, names in zip(cohort.segments, unchanged[1:], strict=True)
            },
            tables=tables,
            design=replace(
                study.design,
                unit=cohort.unit_name,
                n_strata=int(cohort.stratum.max()) + 1,
                n_resamples=len(replicates.scores),
                refit=self.refit,
                n_periods=None if cohort.period is None else int(cohort.period.max()) + 1,
                n_crossed_groups=None if cohort.crossed is None else int(cohort.crossed.max()) + 1,
            ),
            settings=self.settings,
            outcome=_outcome(cohort.sample),
            unchanged=unchanged[0],
            notices=notices,
            provenance=replace(
                self._provenance,
                fingerprint=study.fingerprint,
                data_fingerprint=study.data_fingerprint,
            ),
            replicates=replicates,
        )


def _outcome(sample: Sample) -> OutcomeInfo:
    outcome, kind, event = sample.outcome, "numbers", None
    if type(outcome) is not Outcome:
        kind = "none" if isinstance(outcome, Unobserved) else "censored"
    elif outcome.classes is not None or outcome.is_multilabel:
        kind = "binary" if outcome.is_binary else "classes"
    if outcome.classes is not None and outcome.is_binary and outcome.positive is not None:
        event = plain(outcome.classes[outcome.positive])
    is_weighted = (weight := sample.row_weight) is not None and (
        sample.exposure is None or not np.allclose(weight, sample.exposure, rtol=1e-14, atol=0)
    )
    total = None
    if kind == "numbers" and sample.exposure is not None and outcome.values.ndim == 1:
        total = float(f"{sample.weight @ outcome.numbers:.12g}")  # of rates, so with rounding error
    return OutcomeInfo(kind, event, is_weighted, total)


def _metrics(study: Study, own_names: list[str]) -> dict[str, MetricInfo]:
    layout, margins, found = study.layout, study.margins, {}
    scores = layout.own(study.evidence.estimates)[0, :, layout.baseline]
    for m, measure in enumerate(layout.measures):
        facts: dict[str, Any] = {}
        if m < len(study.metrics):
            metric = study.metrics[m]
            facts = {"base_name": metric.traits.base_name, "horizon": metric.traits.horizon}
            facts["threshold"] = metric.traits.threshold
            facts["bias"] = metric.traits.bias
            facts["curve_kinds"] = metric.traits.curve_kinds
            is_of_calibration = measure.has_status or metric.traits.is_distance
            if is_of_calibration and isinstance(metric.traits.identity, str):
                facts["calibration_measure"] = metric.traits.identity
        if margins is not None and not np.isnan(margins.size[m]):
            reference = scores[m] if measure.direction != "target" else measure.target
            facts["margin"] = float(margins.at(m, reference))
            facts["relative_margin"] = float(margins.size[m]) if margins.is_relative[m] else None
        found[measure.name] = MetricInfo(
            direction=measure.direction,
            target=measure.target,
            has_winner=measure.has_winner,
            bounds=(float(measure.bounds[0]), float(measure.bounds[1])),
            is_user_named=bool(measure.parts) or measure.name in own_names,
            parts={layout.measures[part].name: weight for part, weight in measure.parts.items()},
            **facts,
        )
    return found
