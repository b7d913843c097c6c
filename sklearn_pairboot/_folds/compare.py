"""The comparison of models from the scores of their folds."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._arguments.options import read_settings
from .._arguments.problem import Problem, baseline_position, measures_of
from .._cohort.fingerprint import fingerprint
from .._cohort.support import segment_labels
from .._counts import Array
from .._findings.conclusion import Conclusion
from .._frozen.curves import trace
from .._inference.layout import Layout
from .._inference.options import read_margins
from .._notice import Reason, warn_of
from .._parallel import Workers
from .._refit.assessor import Assessor
from .._refit.held_out import Predicted
from .._refit.schemes.choice import finished_folds
from .._refit.task import Refit
from .._resampling.splits import Split
from .._result.curves import STABILITY, CurveKey
from .._result.result import ComparisonResult
from .._result.table import Tables
from .._selection.contest import confidence_sets
from .doubts import doubts
from .metrics import Scored, read_metrics
from .rows import Rows, read_rows
from .run import FinishedRun
from .scores import ScoreTable, read_scores
from .search import metrics_of, read_search, selection_notices
from .shares import limits_from_outcome, may_lack_trials


def compare_folds(
    scores: Any,
    *,
    cv: Any = None,
    scoring: Any = None,
    y: Any = None,
    groups: Any = None,
    baseline: str | None = None,
    confidence_level: float = 0.95,
    simultaneous: bool | None = None,
    margin: Any = None,
    aggregate: Any = None,
    notes: Any = None,
) -> ComparisonResult:
    """Compare models from a cross-validation or a search that is finished. Nothing is fitted.

    The result is that of ``refit="cv"`` on the same folds, so it is about training procedures.
    Where that would have read the predictions too, a diagnostic says so.

    Parameters
    ----------
    scores : dict, DataFrame or fitted search
        By model, a result of ``cross_validate`` or the scores of its folds; a frame with a row
        per fold and a column per model; or a ``GridSearchCV`` or ``RandomizedSearchCV``. NaN
        marks a fold that failed.
    cv : int, splitter or list of splits, default=None
        What made the folds, as scikit-learn was given it. A search has its own, and results with
        ``return_indices=True`` need none. A splitter that shuffles needs an integer seed.
    scoring : str, scorer, list or dict, default=None
        What the scores measure. By default it is read from the search or from the scores' names,
        and else higher is better. Of several metrics it may name some. A loss is reported with
        the sign of its name here, though a scorer negated it. "mean_loss" and "mean_score" stand
        for any metric.
    y : array-like of shape (n_rows,), default=None
        The outcome that was cross-validated. It gives the folds' sizes and the number of classes,
        and shows too few events or a heavy tail.
    groups : array-like of shape (n_rows,), default=None
        What `cv` was given.
    baseline : str, default=None
        By default the first model, or the search's choice.
    confidence_level : float, default=0.95
        Of the two-sided intervals.
    simultaneous : bool, default=None
        Whether the intervals hold all together; by default, only for a search.
    margin : float, str or dict, default=None
        As in `PairedBootstrapComparison`.
    aggregate : dict, default=None
        As in `PairedBootstrapComparison`.
    notes : str or dict, default=None
        Text for the report.

    Returns
    -------
    result : ComparisonResult
        With the tables, reports, plots, `check` and `confidence_set`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import cross_validate
    >>> from sklearn_pairboot import compare_folds
    >>> X, y = load_diabetes(return_X_y=True)
    >>> models = {"stiff": Ridge(10), "supple": Ridge(0.1)}
    >>> scores = {name: cross_validate(model, X, y, cv=10) for name, model in models.items()}
    >>> compare_folds(scores, cv=10, scoring="r2", y=y).confidence_set()
    ['supple']
    """
    if is_search := hasattr(scores, "fit") and hasattr(scores, "get_params"):
        table, notices = read_search(scores)
        metrics = read_metrics(table, scoring, metrics_of(scores, table.keys))
        cv = next(each for each in (cv, scores.cv, scores.n_splits_) if each is not None)
    else:
        table, notices = read_scores(scores), []
        metrics = read_metrics(table, scoring, {})
    simultaneous = is_search if simultaneous is None else simultaneous
    settings = read_settings("auto", confidence_level, simultaneous, len(table.values))
    rows = read_rows(table, metrics, cv, y, groups)
    values = np.stack([metric.scores for metric in metrics], axis=1)
    problem = _pose(table, metrics, values, rows, baseline, aggregate, margin)
    scheme = finished_folds(rows.cohort, rows.splits, rows.cv, allows_for_time=True)
    assessor = Assessor(metrics, rows.cohort.sample, [])
    workers = Workers(None, False)
    run = FinishedRun(assessor, lambda j, split: _outcome(values[j], split), 0, workers)
    study = run.study(problem, scheme, settings, "scores", fingerprint(rows.cohort, [values]))
    study.unchanged = set()  # equal scores do not show equal predictions
    study.evidence.allowances = [
        *limits_from_outcome(metrics, rows, scheme.tested, study.layout),
        *study.evidence.allowances,
    ]
    study.is_sound = study.layout.least_of_parts(~np.array(list(map(may_lack_trials, metrics))).T).T
    lacking = doubts(
        study, settings, table, metrics, rows, are_balanced=scheme.balanced is not None
    )
    study.notices += [*notices, *rows.notices, *lacking]
    study.notices += selection_notices(study, settings) if is_search else []
    named = scores.scoring if is_search and not isinstance(scoring, Mapping) else scoring
    own_names = list(map(str, named)) if isinstance(named, Mapping) else []
    own_names = [name for name in own_names if any(name == metric.name for metric in metrics)]
    conclusion = Conclusion(study, settings, None, "cv", own_names)
    result = conclusion.result
    tables = result.tables if rows.are_real else result.tables._replace(support=Tables().support)
    keys, sets = [CurveKey(STABILITY)], confidence_sets(study, settings)
    curves = trace(study, result, keys, result.models, workers, is_optional=True, is_paired=True)
    warn_of(conclusion.notices)
    return replace(result, tables=tables, notes=notes, confidence_sets=sets, curves=curves)


def _pose(
    table: ScoreTable,
    metrics: list[Scored],
    values: Array,
    rows: Rows,
    baseline: Any,
    aggregate: Any,
    margin: Any,
) -> Problem:
    sample, is_missing = rows.cohort.sample, np.isnan(values)
    for m, j in np.argwhere(is_missing.all(axis=0)):
        raise ValueError(
            f"Model {table.models[j]!r} has no score of {metrics[m].name!r} in any fold. "
            "Cross-validate it with error_score='raise' to see why; if the folds are too small "
            "for the metric, use fewer."
        )
    # Two classes have the highest chance, so that no interval is too narrow for want of y.
    n_classes = sample.outcome.n_classes or table.n_classes or (0 if rows.has_outcome else 2)
    measures = measures_of(metrics, sample, aggregate, n_classes)
    # Pairs take the square of the number of models, and differ only where some lack a fold.
    by_pair = bool((is_missing != is_missing[..., :1]).any())
    position = baseline_position(baseline, table.models)
    return Problem(
        estimators={},
        models=[],
        model_of_side=[],
        cohort=rows.cohort,
        metrics=list(metrics),
        layout=Layout(segment_labels(rows.cohort), measures, table.models, position, by_pair),
        margins=read_margins(margin, measures),
        inputs={},
        params={},
        allows_for_time=True,
    )


def _outcome(scores: Array, split: Split) -> Refit:
    """What a fold would have left whose `scores`, by metric and model, are these."""
    is_missing = np.isnan(scores)
    # Where no model has any score, it is the fold that defines none.
    has_failed: Any = is_missing.all(axis=0) & ~is_missing.all()
    reasons = {(0, m): Reason("the score is NaN") for m, own in enumerate(is_missing) if own.any()}
    values = np.broadcast_to(scores, (len(split.counts), 1, *scores.shape))
    nothing = Predicted([None] * len(scores), [None])
    return Refit(values, reasons, nothing, has_failed=has_failed.tolist())
