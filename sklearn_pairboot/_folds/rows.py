"""The rows and splits behind fold scores: the real ones if given, or else stand-ins."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut

from .._arguments.inputs import assemble_cohort
from .._cohort.cohort import Cohort, read_cohort
from .._cohort.outcome import Unobserved
from .._cohort.pairing import count_rows
from .._notice import Notice
from .._resampling.splits import takes_groups
from .metrics import Scored
from .scores import ScoreTable
from .splitters import (
    Splits,
    as_splitter,
    require_repeatable,
    sketch,
    split_again,
    without_features,
)

_DEFAULT_FOLDS = 5  # scikit-learn's
_REMEDY = "call cross_validate with return_indices=True, or pass the splits that were used as cv"


@dataclass
class Rows:
    """`cv` is the splitter where one is known. Unless `are_real`, only the splits' shape is."""

    cohort: Cohort
    splits: Splits
    cv: Any
    are_real: bool
    notices: list[Notice]

    @property
    def has_outcome(self) -> bool:
        return not isinstance(self.cohort.sample.outcome, Unobserved)


def read_rows(table: ScoreTable, metrics: list[Scored], cv: Any, y: Any, groups: Any) -> Rows:
    """The splits that the scores came of, one for each."""
    n_folds, notices = len(table.values), []
    if cv is None and table.splits is None:
        cv = _DEFAULT_FOLDS
        notices.append(_assume_default(n_folds))
    cohort = None if y is None and groups is None else _real_cohort(metrics, y, groups)
    has_classes = table.is_of_classifiers
    if has_classes is None:
        has_classes = any(metric.traits.needs == "classes" for metric in metrics)
    if y is not None and cohort is not None:
        has_classes = has_classes and not cohort.sample.outcome.is_multilabel
    cv = as_splitter(cv, has_classes=has_classes, has_groups=groups is not None)
    if not table.is_paired:
        require_repeatable(cv, _REMEDY)
    splits = cv if table.splits is None else table.splits
    if hasattr(cv, "split") and not isinstance(cv, str) and cohort is None:
        drawn = sketch(cv, n_folds)
        # Indices do not show how few the groups are.
        if drawn and (table.splits is None or isinstance(cv, LeaveOneGroupOut)):
            splits = drawn.splits
            notices += [_assume_sizes(cv)] * (not drawn.is_exact)
        elif table.splits is None:
            raise ValueError(
                f"The interval needs the sizes of the folds, which this {type(cv).__name__} has "
                f"only with the rows. Pass y, and any groups; or {_REMEDY}."
            )
    if are_real := cohort is not None:
        if takes_groups(cv) and groups is None:
            splits = cv  # which asks for them
    else:
        splits = splits if isinstance(splits, str) or not np.iterable(splits) else list(splits)
        cohort = _stand_in(splits, cv)
    assert cohort is not None
    X = without_features(cohort.sample.n_rows, [y, groups])
    splits = split_again(splits, X, cohort, groups, _REMEDY)
    if len(splits) != n_folds:
        raise ValueError(
            f"Each model has {n_folds} scores, but cv makes {len(splits)} splits. Pass the cv that "
            "made the scores, with its repeats. A frame needs a row for each fold."
        )
    return Rows(cohort, splits, cv, are_real, notices)


def _assume_default(n_folds: int) -> Notice:
    if n_folds != _DEFAULT_FOLDS:
        raise ValueError(
            f"cv is needed: {n_folds} scores may come of {n_folds} folds, of repeats of fewer, or "
            "of random splits, and the interval depends on how much their training rows overlap. "
            "Pass the cv that made them, or call cross_validate with return_indices=True."
        )
    message = (
        "No cv was given, so the scores are taken for those of scikit-learn's default: five folds, "
        "the same for every model. Pass the cv that made them."
    )
    return Notice("assumed_folds", message)


def _assume_sizes(cv: Any) -> Notice:
    message = (
        f"The sizes of the folds of {type(cv).__name__} were taken from its settings. They depend "
        "a little on the rows, and the interval with them. Pass y, and any groups."
    )
    return Notice("assumed_folds", message)


def _real_cohort(metrics: list[Scored], y: Any, groups: Any) -> Cohort:
    if y is None:
        n_rows = count_rows(groups, "groups")
        cohort = read_cohort(Unobserved.of(n_rows), {}, groups=groups)
    else:
        outcome = next(filter(None, (metric.read_outcome(y) for metric in metrics)), None)
        X = without_features(count_rows(y, "y") if outcome is None else len(outcome.values), [y])
        design = {"groups": groups}
        cohort = assemble_cohort(X, y, [], metrics, None, None, design, None, allows_for_time=False)
    if cohort.crossed is not None:
        raise ValueError("groups holds two columns that cross. Pass the one that cv was given.")
    return cohort


def _stand_in(splits: Any, cv: Any) -> Cohort:
    """As many rows as the splits name. What is wrong with them is said when they are read."""
    n_rows = 2
    for split in splits if isinstance(splits, list) else ():
        for rows in map(np.asarray, split) if np.iterable(split) else ():
            if rows.size and rows.dtype.kind in "biu":
                n_rows = max(n_rows, rows.size if rows.dtype == bool else int(rows.max()) + 1)
    return read_cohort(
        Unobserved.of(n_rows), {}, groups=np.arange(n_rows) if takes_groups(cv) else None
    )
