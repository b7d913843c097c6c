"""From a finished study to its result."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.columns import plain
from .._cohort.outcome import Outcome, Unobserved
from .._notice import Notice
from .._result.disclosure import without_lone_rows
from .._result.records import (
    MetricInfo,
    OutcomeInfo,
    Provenance,
    Replicates,
    SegmentInfo,
    Settings,
)
from .._result.result import ComparisonResult
from .._result.table import Tables
from .._version import current_versions
from .base import Study
from .tracing import curve_kinds


def conclude(
    study: Study,
    findings: tuple[Tables, Sequence[Notice], Replicates],
    settings: Settings,
    seed: int,
    refit: bool | str,
) -> ComparisonResult:
    """The result, without what only the owner of the data may see.

    The fingerprints and curves take further passes over the rows, so they are added on request.
    """
    cohort, layout, (tables, notices, replicates) = study.cohort, study.layout, findings
    if study.reasons:
        tables = tables._replace(undefined=study.undefined(with_detail=False))
    tables, notices, replicates = without_lone_rows(tables, notices, replicates)
    return ComparisonResult(
        models=layout.models,
        baseline=layout.models[layout.baseline],
        metrics=_metrics(study),
        segments={s.label: SegmentInfo(s.column, s.level, s.is_window) for s in cohort.segments},
        tables=tables,
        design=replace(
            study.design,
            unit=cohort.unit_name,
            n_strata=int(cohort.stratum.max()) + 1,
            n_resamples=len(replicates.scores),
            refit=refit,
        ),
        settings=settings,
        outcome=_outcome(cohort.sample),
        unchanged=[layout.models[model] for model in study.unchanged],
        notices=notices,
        provenance=Provenance(
            seed=seed, date=datetime.datetime.now(datetime.UTC).date(), versions=current_versions()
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
    is_weighted = sample.weight is not None and (
        sample.exposure is None or bool((sample.weight != sample.exposure).any())
    )
    return OutcomeInfo(kind, event, is_weighted)


def _metrics(study: Study) -> dict[str, MetricInfo]:
    layout, margins, found = study.layout, study.margins, {}
    scores = layout.with_aggregates(study.evidence.estimates)[0, :, layout.baseline]
    for m, measure in enumerate(layout.measures):
        facts: dict[str, Any] = {}
        if m < len(study.metrics):
            metric = study.metrics[m]
            facts = {"base_name": metric.base_name, "horizon": metric.horizon}
            facts["curve_kinds"] = curve_kinds(metric)
        if margins is not None and not np.isnan(margins.size[m]):
            reference = scores[m] if measure.direction != "target" else measure.target
            facts["margin"] = float(margins.at(m, reference))
            facts["relative_margin"] = float(margins.size[m]) if margins.is_relative[m] else None
        found[measure.name] = MetricInfo(
            direction=measure.direction,
            target=measure.target,
            has_winner=measure.has_winner,
            parts={layout.measures[part].name: weight for part, weight in measure.parts.items()},
            **facts,
        )
    return found
