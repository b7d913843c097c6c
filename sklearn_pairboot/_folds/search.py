"""The fold scores that a fitted search has kept of its candidates."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV

from .._findings.study import Study
from .._metrics.base import Metric
from .._metrics.scoring import expand_metrics, read_scoring
from .._notice import Notice
from .._result.records import Settings
from .._selection.contest import read_contest
from .._selection.search import named_candidates
from .._selection.winner import find_winner
from .scores import UNNAMED, ScoreTable


def read_search(search: Any) -> tuple[ScoreTable, list[Notice]]:
    """The candidates, the search's choice first and then by rank; its ranking metric is first."""
    _check(search)
    results = search.cv_results_
    keys = [k.removeprefix("split0_test_") for k in results if k.startswith("split0_test_")]
    keys.sort(key=lambda key: key != search.refit)
    values = np.array(
        [[results[f"split{j}_test_{key}"] for key in keys] for j in range(search.n_splits_)],
        dtype=np.float64,
    )
    # A fold that defines a metric for no candidate is nobody's failure.
    is_known = np.isfinite(values[:, 0])
    is_complete: Any = (is_known | ~is_known.any(axis=1, keepdims=True)).all(
        axis=0
    ) & is_known.any()
    if not is_complete.any():
        raise ValueError(
            "No candidate of the search has a score in every fold. Fit it with "
            "error_score='raise' to see why."
        )
    order = np.argsort(-np.where(is_known, values[:, 0], 0).sum(axis=0), kind="stable").tolist()
    if hasattr(search, "best_index_") and is_known.all(axis=0).any():
        order.insert(0, int(search.best_index_))
    kept = dict(named_candidates(results["params"], (i for i in order if is_complete[i])))
    values = values[..., list(kept.values())]
    table = ScoreTable(
        list(kept),
        keys,
        np.where(np.isfinite(values), values, np.nan),
        are_of_scorers=True,
        # These ask their splitter once for all candidates. Others may ask again for each batch.
        is_paired=type(search) in (GridSearchCV, RandomizedSearchCV),
        estimator=getattr(search, "best_estimator_", search.estimator),
    )
    message = (
        f"{np.count_nonzero(~is_complete):,} of the {is_complete.size:,} candidates lack a score "
        "in some fold, so the search could not choose them, and they are left out. Fit it with "
        "error_score='raise' to see why."
    )
    return table, [Notice("failed_candidates", message)] * (not is_complete.all())


def _check(search: Any) -> None:
    kind, results = type(search).__name__, getattr(search, "cv_results_", None)
    if results is None:
        raise ValueError(
            f"compare_folds takes a fitted search, such as GridSearchCV, but this {kind} has no "
            "cv_results_. Fit it first; for any other model, pass its cross_validate result."
        )
    if not isinstance(results, dict) or "params" not in results or not hasattr(search, "n_splits_"):
        raise TypeError(
            f"This {kind} does not list its candidates and their folds as GridSearchCV does. Pass "
            "a dict of names to fold scores, with cv and simultaneous=True."
        )
    if "iter" in results:
        raise ValueError(
            f"A halving search, as this {kind} is, scores its rounds on different rows or "
            "resources, so the scores of its candidates do not pair. Fit its best again with "
            "PairedBootstrapComparison.from_search."
        )
    if not np.isnan(np.nan if search.error_score == "raise" else search.error_score):
        folds = [v for k, v in results.items() if k.startswith("split") and "_test_" in k]
        if (np.array(folds) == search.error_score).any():
            raise ValueError(
                f"Some folds hold the search's error_score={search.error_score!r}, which cannot "
                "be told from a real score. Fit it with error_score=np.nan."
            )


def metrics_of(search: Any, keys: list[str]) -> dict[str, Metric]:
    """What the search measured under its `keys`, as far as it says."""
    metrics = expand_metrics(read_scoring(search.scoring, [search.estimator]), [])
    if keys == [UNNAMED]:
        return {UNNAMED: metrics[0]}
    return {metric.name: metric for metric in metrics if metric.name in keys}


def selection_notices(study: Study, settings: Settings) -> list[Notice]:
    """Say that the best of a search scores too well on the folds that ranked it."""
    if (n_models := len(study.layout.models)) < 2:
        return []
    message = (
        f"The best of these {n_models:,} candidates was chosen on these folds, so its own score "
        "and its lead are too good. confidence_set() allows for that"
    )
    name = study.layout.measures[0].name
    with suppress(ValueError):  # folds that overlap leave none to choose on
        winner = find_winner(study, read_contest(study, settings, name), None)
        message += (
            f". On a fold that had no part in the choice, it scores {name} {winner.score:.4g}, "
            f"not {winner.apparent_score:.4g}"
        )
    return [Notice("selected_on_these_rows", f"{message}.")]
