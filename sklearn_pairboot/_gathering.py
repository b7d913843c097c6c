"""From a fitted comparison to the content of its reports."""

import math
from typing import Any

from ._cohort.columns import plain
from ._cohort.outcome import Outcome, Unobserved
from ._report.content import TABLES, Content, Row, records
from ._report.privacy import redacted
from ._studies.base import Study


def outcome_kind(outcome: Outcome) -> str:
    """One of "binary", "classes", "numbers", "censored" and "none"."""
    if type(outcome) is not Outcome:
        return "none" if isinstance(outcome, Unobserved) else "censored"
    if outcome.classes is not None or outcome.is_multilabel:
        return "binary" if outcome.is_binary else "classes"
    return "numbers"


def _outcome(study: Study) -> Row:
    sample = study.cohort.sample
    outcome, event = sample.outcome, None
    if outcome.classes is not None and outcome.is_binary and outcome.positive is not None:
        event = plain(outcome.classes[outcome.positive])
    is_weighted = sample.weight is not None and (
        sample.exposure is None or bool((sample.weight != sample.exposure).any())
    )
    return {"kind": outcome_kind(outcome), "event": event, "is_weighted": is_weighted}


def _metrics(study: Study) -> dict[str, Row]:
    measures = study.layout.measures
    margins = [math.nan] * len(measures) if study.margins is None else study.margins.tolist()
    return {
        measure.name: {
            "direction": measure.direction,
            "target": measure.target,
            "margin": None if math.isnan(margin) else margin,
            "has_winner": measure.has_winner,
            "parts": {measures[part].name: weight for part, weight in measure.parts.items()},
        }
        for measure, margin in zip(measures, margins, strict=True)
    }


def gather(comparison: Any) -> Content:
    """All comes from the fit but the notes, which may be written once the result is known."""
    study, settings = comparison._study, comparison._settings
    tables = {name: records(getattr(comparison, f"{name}_")) for name in TABLES}
    return Content(
        models=study.layout.models,
        baseline=study.layout.models[study.layout.baseline],
        metrics=_metrics(study),
        outcome=_outcome(study),
        design=comparison.design_,
        method=settings.method,
        alpha=settings.alpha,
        simultaneous=settings.simultaneous,
        seed=comparison.seed_,
        fingerprint=study.fingerprint,
        versions=study.versions,
        notes=comparison.notes,
        **redacted(tables, {metric.undefined_reason for metric in study.metrics}),
    )
