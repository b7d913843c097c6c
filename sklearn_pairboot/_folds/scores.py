"""Fold scores as users hold them, read into one table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from .._cohort.columns import listing, to_floats
from .._cohort.containers import as_array, frame_columns, is_frame
from .._cohort.pairing import check_pairing
from .._counts import Array
from .._predict.precomputed import check_model_names
from .splitters import Splits, are_same

UNNAMED = "score"
"""What scikit-learn calls a single metric."""
_PREFIX = "test_"


@dataclass
class ScoreTable:
    """The scores, and what came with them.

    Attributes
    ----------
    values : ndarray of shape (n_folds, n_keys, n_models)
    are_of_scorers : bool
        Whether they stand as scorers gave them, so that greater is better.
    splits : list or None
        Where they came with the scores.
    is_paired : bool
        Whether the models are known to have had the same folds, whatever their splitter.
    estimator : estimator or None
        One that was fitted, which tells whether y had classes, and how many.
    """

    models: list[str]
    keys: list[str]
    values: Array
    are_of_scorers: bool
    splits: Splits | None = None
    is_paired: bool = False
    estimator: Any = None

    def __post_init__(self) -> None:
        if len(self.values) < 2:
            raise ValueError(
                f"Each model has {len(self.values)} score(s), but the interval comes of the spread "
                "between folds. For one split, compare the predictions for its test rows with "
                "PairedBootstrapComparison."
            )

    @property
    def is_of_classifiers(self) -> bool | None:
        return None if self.estimator is None else is_classifier(self.estimator)

    @property
    def n_classes(self) -> int | None:
        classes = getattr(self.estimator, "classes_", None)
        return len(classes) if isinstance(classes, np.ndarray) else None


def read_scores(scores: Any) -> ScoreTable:
    """From a dict or a frame, with an entry for each model."""
    entries = _entries(scores)
    if entries is None:
        raise TypeError(
            "scores must be a dict of names to cross_validate results or to fold scores, a frame "
            f"with a column of fold scores per model, or a fitted search; got {scores!r:.60}."
        )
    names = [name for name, _ in entries]
    check_model_names(names, "scores")
    if "fit_time" in names or "mean_fit_time" in names:
        raise ValueError(
            "scores is one result of cross_validate, or a search's cv_results_. Pass a dict with "
            "a result for each model, as in {'old': cross_validate(old, ...), 'new': ...}; or the "
            "search itself."
        )
    parts = [dict(_entries(entry) or [(UNNAMED, entry)]) for _, entry in entries]
    columns = list(map(_test_columns, parts))
    for name, own in zip(names, columns, strict=True):
        if own.keys() != columns[0].keys():
            raise ValueError(
                f"Model {name!r} has the scores {listing(own)}, but {names[0]!r} has "
                f"{listing(columns[0])}. Cross-validate every model with the same scoring."
            )
    keys = list(columns[0])
    given = {
        (name, key): own[key] for key in keys for name, own in zip(names, columns, strict=True)
    }
    values = _stacked(given).reshape(-1, len(keys), len(names))
    indices = {
        n: _splits(p["indices"]) for n, p in zip(names, parts, strict=True) if "indices" in p
    }
    for name, splits in list(indices.items())[1:]:
        if not are_same(splits, indices[first := next(iter(indices))]):
            raise ValueError(
                f"The indices show that models {first!r} and {name!r} had different folds, so "
                "their scores do not pair. Cross-validate them again with one splitter, which "
                "needs a whole number as random_state if it shuffles."
            )
    return ScoreTable(
        names,
        keys,
        values,
        are_of_scorers=all(any(key.startswith(_PREFIX) for key in part) for part in parts),
        splits=next(iter(indices.values()), None),
        is_paired=len(indices) == len(names),
        estimator=next((next(iter(p["estimator"])) for p in parts if "estimator" in p), None),
    )


def _entries(table: Any) -> list[tuple[str, Any]] | None:
    if not (isinstance(table, Mapping) or is_frame(table)):
        return None
    entries = table.items() if isinstance(table, Mapping) else frame_columns(table)
    return [(str(name), entry) for name, entry in entries]


def _test_columns(part: dict[str, Any]) -> dict[str, Any]:
    """Of a result of ``cross_validate``, the test scores; of any other table, all."""
    tests = {k.removeprefix(_PREFIX): v for k, v in part.items() if k.startswith(_PREFIX)}
    return tests or part


def _splits(indices: Mapping[str, Any]) -> Splits:
    return list(zip(indices["train"], indices["test"], strict=True))


def _stacked(given: Mapping[tuple[str, str], Any]) -> Array:
    """A column for each (model, key)."""
    columns: list[Array] = []
    for (name, key), data in given.items():
        subject = f"Model {name!r}" + f", under {key!r}," * (key != UNNAMED)
        if isinstance(data, str) or not hasattr(data, "__len__") or np.ndim(data) != 1:
            raise ValueError(
                f"{subject} needs a score for each fold, as cross_val_score gives them; got "
                f"{data!r:.60}. List the folds of all repeats in one row, in the splitter's order."
            )
        column = to_floats(as_array(data, subject), subject).astype(np.float64)
        if np.isinf(column).any():
            raise ValueError(f"{subject} has an infinite score. Mark a fold that failed with NaN.")
        if columns and column.size != columns[0].size:
            raise ValueError(
                f"{subject} has {column.size} scores, but model {next(iter(given))[0]!r} has "
                f"{columns[0].size}. Every model needs the same folds; mark one that failed with "
                "NaN."
            )
        if column.size > 2 and column[0] in (0, 1) and (np.diff(column) == 1).all():
            raise ValueError(f"{subject} holds the folds' numbers, not scores. Leave it out.")
        columns.append(column)
    indexed = {f"model {name!r}": v for (name, _), v in given.items() if isinstance(v, pd.Series)}
    check_pairing(indexed, columns[0].size)
    return np.column_stack(columns)
