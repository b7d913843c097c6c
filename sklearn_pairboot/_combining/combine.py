"""The public function: the results of several studies as one result."""

import datetime
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._cohort.columns import listing
from .._inference.diagnostics import verdict_notices
from .._notice import WHOLE_COHORT, Notice, warn_of
from .._result.records import Design, MetricInfo, OutcomeInfo, Provenance, SegmentInfo, Settings
from .._result.result import ComparisonResult
from .._result.table import COLUMNS, ResultTable, Row, Tables, grouped
from .._version import current_versions
from .agreement import Studies, read_studies, shared_metrics
from .pooling import Pooling

_TOTALS = ("rows", "units", "effective_units", "weight", "exposure")
_TOTALS_OF_EVENTS = ("events", "competing_events", "censored")
_MADE_ANEW = ("not_significant_after_adjustment",)
_BIASES = {
    "always": "This metric is off to one side in every sample, as a maximum or a distance is.",
    "few events": "With as few events or large amounts as these studies have, this metric is off "
    "to one side in each.",
}


def combine(
    studies: Mapping[Any, Any], *, metric: Any = None, margin: Any = None, notes: Any = None
) -> ComparisonResult:
    """Sum up one comparison over several independent data sets or centres.

    The true difference may vary between studies. The summary is its mean over studies like these,
    and the prediction interval says what it may be in a new one. See :doc:`several`.

    Parameters
    ----------
    studies : dict
        Names to fitted comparisons or results: at least two, on different rows, of the same
        models and baseline and at one confidence level. Only their overall rows are used.
    metric : str or list of str, default=None
        By default all, which every study must then have.
    margin : float, str or dict, default=None
        As for a comparison. By default the studies' own, which must then agree.
    notes : str or dict, default=None
        Text for the report.

    Returns
    -------
    result : ComparisonResult
        In ``results_``, ``scores_``, ``percentages_`` and ``calibration_`` the summaries come
        first, as the segment "all", and then each study under its name, with its ``weight``. A
        summary has ``n_studies``, the standard deviation ``tau`` between them, ``i_squared``,
        ``prediction_low`` and ``prediction_high``. ``plot()`` draws a forest plot.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pairboot import PairedBootstrapComparison, combine
    >>> rng = np.random.default_rng(0)
    >>> studies = {}
    >>> for name, gain in {"north": 0.5, "south": 0.7, "east": 0.4, "west": 0.6}.items():
    ...     scores = {"old": rng.normal(0, 1, 500), "new": rng.normal(gain, 1, 500)}
    ...     comparison = PairedBootstrapComparison(scoring="mean_score", random_state=0)
    ...     studies[name] = comparison.fit(scores)
    >>> combine(studies).results_[["segment", "verdict"]].iloc[0].tolist()
    ['all', 'better']
    """
    studies = read_studies(studies)
    metrics, first = shared_metrics(studies, metric, margin), next(iter(studies.values()))
    pooling = Pooling(studies, metrics)
    (results, percentages), (scores, calibration) = pooling.differences(), pooling.scores()
    tables = Tables(
        results=results,
        scores=scores,
        percentages=percentages,
        calibration=calibration,
        support=_support(studies),
        metric_support=_of_each(studies, "metric_support", metrics),
        undefined=_of_each(studies, "undefined", metrics),
        widenings=_of_each(studies, "widenings", metrics, pooling.widenings),
    )
    columns = {name: np.array(column, dtype=object) for name, column in results.columns.items()}
    columns["p_adjusted"] = columns["p_adjusted"].astype(np.float64)
    own = [*_withheld(pooling), *_doubts(studies), *verdict_notices(columns, pooling.alpha)]
    carried = [
        notice._replace(segment=name)
        for name, study in studies.items()
        for notice in study.notices
        if notice.segment == WHOLE_COHORT and notice.metric in (None, *metrics)
        if notice.code not in _MADE_ANEW
    ]
    warn_of([notice for notice in own if notice.segment == WHOLE_COHORT])
    return ComparisonResult(
        models=first.models,
        baseline=first.baseline,
        metrics={name: _with_margin(name, info, studies, scores) for name, info in metrics.items()},
        segments={
            name: SegmentInfo("study", name, unchanged=tuple(study.unchanged))
            for name, study in studies.items()
        },
        tables=tables,
        design=_design([study.design for study in studies.values()]),
        settings=Settings(alpha=pooling.alpha),
        outcome=_outcome([study.outcome for study in studies.values()]),
        unchanged=[m for m in first.unchanged if all(m in s.unchanged for s in studies.values())],
        notices=own + carried,
        provenance=_provenance(studies),
        notes=notes,
    )


def _common(values: Iterable[Any], otherwise: Any) -> Any:
    first, *others = values
    return first if all(other == first for other in others) else otherwise


def _design(designs: list[Design]) -> Design:
    return Design(
        resampling="studies",
        n_studies=len(designs),
        unit=_common((design.unit for design in designs), "unit"),
        n_resamples=max(design.n_resamples for design in designs),
        refit=_common((design.refit for design in designs), True),
    )


def _outcome(outcomes: list[OutcomeInfo]) -> OutcomeInfo:
    return OutcomeInfo(
        _common((outcome.kind for outcome in outcomes), "none"),
        _common((outcome.event for outcome in outcomes), None),
        any(outcome.is_weighted for outcome in outcomes),
    )


def _provenance(studies: Studies) -> Provenance:
    inputs = [study.provenance.fingerprint or "" for study in studies.values()]
    return Provenance(
        date=datetime.datetime.now(datetime.UTC).date(),
        fingerprint=hashlib.sha256("".join(inputs).encode()).hexdigest() if all(inputs) else None,
        versions=current_versions(),
    )


def _with_margin(
    name: str, metric: MetricInfo, studies: Studies, scores: ResultTable
) -> MetricInfo:
    """A relative margin on the metric's scale, from the baseline's first score in the table."""
    if metric.relative_margin is None:
        return metric
    cell = name, next(iter(studies.values())).baseline
    own = (row["score"] for row in scores if (row["metric"], row["model"]) == cell)
    score = next((score for score in own if score is not None), 0)
    reference = score if metric.target is None else metric.target
    return replace(metric, margin=metric.relative_margin * abs(reference))


def _rows_of(studies: Studies, table: str) -> list[Row]:
    return [
        {**row, "segment": name}
        for name, study in studies.items()
        for row in study.tables._asdict()[table].overall
    ]


def _of_each(
    studies: Studies, table: str, metrics: Mapping[str, MetricInfo], first: Iterable[Row] = ()
) -> ResultTable:
    rows = [row for row in _rows_of(studies, table) if row["metric"] in metrics]
    return ResultTable.from_rows([*first, *rows], COLUMNS[table])


def _support(studies: Studies) -> ResultTable:
    if len(rows := _rows_of(studies, "support")) < len(studies):
        return Tables().support
    columns = {key: [row[key] for row in rows] for key in _TOTALS + _TOTALS_OF_EVENTS}
    whole = {key: None if None in column else sum(column) for key, column in columns.items()}
    return ResultTable.from_rows([{"segment": WHOLE_COHORT, **whole}, *rows], COLUMNS["support"])


def _withheld(pooling: Pooling) -> Iterator[Notice]:
    for metric, kind in pooling.biased.items():
        message = (
            f"{_BIASES[kind]} A mean over studies keeps that bias and loses their noise, so there "
            "is no summary. Read each study's own interval, or compare on all their rows at once."
        )
        yield Notice("biased_in_each_study", message, metric=metric)
    for metric, unusable in pooling.unusable.items():
        if unusable:
            message = (
                f"A difference or score cannot be relied on in {listing(unusable, 20)}, so its "
                "summary carries no verdict. Mend those studies, or leave them out and say so in "
                "the notes."
            )
            yield Notice("unusable_studies", message, metric=metric)


def _doubts(studies: Studies) -> Iterator[Notice]:
    data = [{"name": k, "data": s.provenance.data_fingerprint} for k, s in studies.items()]
    for digest, alike in grouped(data, "data").items():
        if digest and len(alike) > 1:
            message = (
                f"{listing([row['name'] for row in alike], 20)} have the same outcomes, row for "
                "row. If they are the same rows, the summary is too sure. For several trainings "
                "or imputations of one data set, use Seeds or Imputations."
            )
            yield Notice("same_outcomes", message)
    if names := [name for name, study in studies.items() if study.design.n_runs]:
        message = (
            f"The models are Seeds in {listing(names, 20)}. If several studies score the same "
            "trained runs, their luck does not average out, and the summary is too sure. Compare "
            "on all rows at once, with the study as groups."
        )
        yield from [Notice("shared_runs", message)] * (len(names) > 1)
    if names := [
        name
        for name, study in studies.items()
        if study.settings.simultaneous and len(study.tables.results.overall) > 1
    ]:
        message = (
            f"The intervals of {listing(names, 20)} are simultaneous, so those studies seem less "
            "precise than they are, and tau too small. Fit them with simultaneous=False."
        )
        yield Notice("simultaneous_studies", message)
