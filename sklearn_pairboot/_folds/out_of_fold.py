"""Precomputed predictions that are out of fold, scored fold by fold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from .._arguments.problem import Problem
from .._cohort.cohort import Sample
from .._cohort.fingerprint import fingerprint
from .._cohort.outcome import Outcome
from .._counts import Array
from .._metrics.base import Metric
from .._metrics.doubts import misreadings
from .._metrics.grid import segment_predictions
from .._notice import Notice
from .._parallel import Workers
from .._predict.model import Model, twins
from .._predict.precomputed import Precomputed, read_precomputed, refuse_missing_predictions
from .._predict.rows import take_rows
from .._refit.assessor import Assessor
from .._refit.held_out import Predicted
from .._refit.schemes.choice import finished_folds
from .._refit.study import RefitStudy
from .._refit.task import Refit
from .._resampling.splits import Split
from .._result.records import Settings
from .run import FinishedRun
from .splitters import Splits, as_splitter, require_repeatable, split_again, without_features

_REMEDY = "pass the splits that were used, as cv=[(train, test), ...]"


def check_options(resampling: Any) -> None:
    """Raise for a way to resample, which the folds leave no room for."""
    if resampling is not None:
        raise ValueError(
            "With cv, the folds of the predictions are the resamples, so resampling must be None "
            "or 'units'. To allow for time, pass dates to fit."
        )


@dataclass
class _Folds:
    """The `models` and their `predictions` on the tested rows, whose `position` each row has."""

    assessor: Assessor
    models: Sequence[Model]
    predictions: list[list[Any]]
    position: Array
    segments: list[Array]

    def of(self, test: Array) -> list[list[Any]]:
        return segment_predictions(self.predictions, self.position[test])

    def outcome_of(self, number: int, split: Split) -> Refit:
        predictions, at = self.of(split.test), self.position[split.test]
        values, reasons = self.assessor.score(split.test, predictions, [split.counts])
        arrays = [own if isinstance(own[0], np.ndarray) else None for own in predictions]
        read = (model.readings.values for model in self.models)
        kept = Predicted(arrays, [None if each is None else each[at] for each in read])
        alike = twins(self.models, values[0], self.segments, int(self.position[-1]) + 1)
        return Refit(values, reasons, kept, twins=alike, has_failed=[False] * len(self.models))


def run_out_of_fold(
    problem: Problem,
    cv: Any,
    n_resamples: int | None,
    settings: Settings,
    seed: int,
    workers: Workers,
) -> RefitStudy:
    """The study of ``refit="cv"``, had its fits made these predictions."""
    cohort, sample = problem.cohort, problem.cohort.sample
    cv, splits = _read_cv(cv, problem)
    scheme = finished_folds(cohort, splits, cv, problem.allows_for_time)
    rows = np.flatnonzero(scheme.tested)
    tested = sample.take(rows)
    models, predictions = _predict(problem, rows, tested.outcome)
    assessor = Assessor(problem.metrics, sample, [segment.rows for segment in cohort.segments])
    position = np.cumsum(scheme.tested) - 1
    folds = _Folds(assessor, models, predictions, position, assessor.within_segments(rows))
    first, usage = splits[0][1], problem.usage(is_frozen=False)
    pairs = zip(problem.metrics, folds.of(first), strict=True)
    assessor.metrics = [metric.examined(sample.take(first), own, usage) for metric, own in pairs]
    digest = fingerprint(cohort, [part for model in models for part in model.contents()])
    run = FinishedRun(assessor, folds.outcome_of, seed, workers)
    study = run.study(problem, scheme, settings, "predictions", digest)
    fold = np.empty(rows.size, dtype=np.intp)
    for number, (_, test) in enumerate(splits):
        fold[position[test]] = number
    study.notices += _doubts(assessor.metrics, tested, list(dict.fromkeys(models)), fold)
    if n_resamples not in (None, scheme.size):
        message = (
            f"n_resamples={n_resamples}, but the predictions come of {scheme.size} folds, and "
            "each was used once. Leave it out."
        )
        study.notices.append(Notice("unused_n_resamples", message))
    return study


def _read_cv(cv: Any, problem: Problem) -> tuple[Any, Splits]:
    """The splitter that made the predictions, and its splits, which test no unit twice."""
    cohort, groups = problem.cohort, problem.inputs["groups"]
    outcome, unit = cohort.sample.outcome, cohort.sample.unit
    if isinstance(cv, Integral) and _may_hide_classes(problem):
        raise ValueError(
            f"cv={cv} meant StratifiedKFold({cv}) for a classifier and KFold({cv}) for a "
            "regressor, and these predictions, though scored as numbers, may be of either. Pass "
            "that splitter."
        )
    cv = as_splitter(cv, has_classes=outcome.classes is not None, has_groups=groups is not None)
    require_repeatable(cv, _REMEDY)
    X = without_features(unit.size, problem.inputs.values())
    splits = split_again(cv, X, cohort, groups, _REMEDY)
    n_tests = np.bincount(np.concatenate([test for _, test in splits]))
    if n_tests.max() > 1:
        raise ValueError(
            f"cv tests {np.count_nonzero(n_tests > 1):,} rows more than once, but a row has one "
            "prediction, which comes of one fit. Pass the predictions and the splits of one "
            "repeat; or, to use every repeat, pass the folds' scores to compare_folds."
        )
    return cv, splits


def _may_hide_classes(problem: Problem) -> bool:
    """Whether a y that is read as numbers may have been a classifier's."""
    sample = problem.cohort.sample
    y, is_plain = sample.outcome.values, type(sample.outcome) is Outcome and sample.exposure is None
    if (
        not is_plain
        or sample.outcome.classes is not None
        or y.ndim > 1
        or y.dtype.kind not in "biuf"
    ):
        return False
    if (y % 1).any():
        return False
    given = (model.array for model in problem.models if isinstance(model, Precomputed))
    return pd.unique(y).size == 2 or any(p.ndim == 2 or np.isin(p, y).all() for p in given)


def _take(data: Any, rows: Array) -> Any:
    if isinstance(data, Mapping):
        return {key: _take(part, rows) for key, part in data.items()}
    return take_rows(data, rows)


def _predict(
    problem: Problem, rows: Array, outcome: Outcome
) -> tuple[list[Precomputed], list[list[Any]]]:
    """Each side on the tested `rows`, and its predictions by metric. Others may hold anything."""
    given = [model for model in problem.models if isinstance(model, Precomputed)]
    if is_part := rows.size < problem.cohort.sample.n_rows:
        taken = {model.name: _take(model.data, rows) for model in given}
        again = read_precomputed(taken, given[0].labels_order)
        given = [model for model in again if isinstance(model, Precomputed)]
    models = [given[position] for position in problem.model_of_side]
    try:
        if problem.metrics[0].traits.needs != "censored":
            refuse_missing_predictions(given)
        with np.errstate(all="ignore"):
            return models, [metric.predict_all(models, outcome) for metric in problem.metrics]
    except ValueError as error:
        if is_part:
            error.add_note(f"Rows are counted among the {rows.size:,} that cv tests.")
        raise


def _doubts(
    metrics: Sequence[Metric], sample: Sample, models: Sequence[Model], fold: Array
) -> Iterator[Notice]:
    """Those that frozen predictions would raise: a column may be misread here just as well."""
    found = []
    for metric in metrics:
        of_rows = metric.notices(sample, [])
        found += [notice for notice in metric.notices(sample, models) if notice not in of_rows]
    by_name = {model.name: model for model in models}
    for notice in [*found, *misreadings(sample, models)]:
        if notice.misread not in by_name or not _follows_folds(by_name[notice.misread], fold):
            yield notice


def _follows_folds(model: Model, fold: Array) -> bool:
    """Whether the predictions differ so much by fold that a sound model may look reversed.

    A fit's level runs against its own test rows. Over k folds, that is worth up to sqrt(k - 1)
    standard errors, times the root of the share of the predictions' variance that lies between.
    """
    values = model.contents()[0].reshape(fold.size, -1)[:, -1]
    is_numeric = values.dtype.kind in "biuf"
    values = np.nan_to_num(values.astype(np.float64)) if is_numeric else pd.factorize(values)[0]
    means = np.bincount(fold, values) / np.bincount(fold)
    return bool(means[fold].var() * max(fold.max(), 2) > values.var())
