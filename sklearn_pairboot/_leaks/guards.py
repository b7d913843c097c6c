"""Keeps copies of a row, and members of a group, on one side of every inner split."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import sklearn  # loads ensemble and linear_model on first use, which frozen comparisons never make
from sklearn.base import is_classifier
from sklearn.model_selection import PredefinedSplit
from sklearn.multioutput import ClassifierChain, RegressorChain
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .._cohort.pairing import count_rows
from .._compat import rounds_passed_through
from .._resampling.splits import DEFAULT_FOLDS
from .inner_splits import Listed, RepeatsFolds, repeat_folds, split_units
from .nested import FitMethod, intercept, is_guarded, is_pairwise, is_routed, walk
from .remedies import cross_fit, fit_distinct, ridge_criterion, validate_apart
from .tracing import TracedRows, Tracer, identical_rows

_STOPS_EARLY_ABOVE = 10_000  # rows, for early_stopping="auto"
_SWITCHES = {"cv", "early_stopping", "n_iter_no_change", "probability"}
# Remedies set these for one fit only.
_CHANGED = ("class_weight", "cv", "early_stopping", "gamma", "scoring", "store_cv_results")


class UnguardedSplit(UserWarning):
    """An inner split that copies or groups may cross. It becomes a diagnostic."""


def check_inner_splits(name: str, estimator: Any) -> None:
    """Raise for inner splits that are tied to particular rows."""
    for found, params in walk(estimator):
        cv = params.get("cv")
        if isinstance(cv, PredefinedSplit) or (
            isinstance(cv, Iterable) and not isinstance(cv, str)
        ):
            raise ValueError(
                f"Model {name!r} holds a {type(found).__name__} whose cv lists fixed rows, but "
                "every resample trains on other rows. Give it a number of folds or a splitter."
            )


def may_split(estimator: Any) -> bool:
    """Whether anything in `estimator` has an option that holds rows out."""
    return any(_SWITCHES & params.keys() for _, params in walk(estimator))


def guard(estimator: Any, trace: Callable[[], Tracer], has_ties: bool, seed: int) -> None:
    """Guard whatever may split its rows. `has_ties` says whether there are copies or groups."""
    for found, _ in walk(estimator) if has_ties else ():
        if isinstance(found, sklearn.ensemble.StackingRegressor) and found.final_estimator is None:
            found.final_estimator = sklearn.linear_model.RidgeCV()  # its default: leave one out
    for found, params in list(walk(estimator)):
        if isinstance(found, TargetEncoder):
            # Even without ties: left alone, it may shuffle from NumPy's global state. Inside a
            # selector, only the guard that it has already knows of the outer resample's copies.
            if has_ties:
                intercept(found, "fit_transform", "guard", _Guard(trace(), seed, False))
            elif not is_guarded(found):
                intercept(found, "fit_transform", "guard", partial(_encode_seeded, seed))
        elif has_ties and _SWITCHES & params.keys() and hasattr(found, "__sklearn_clone__"):
            intercept(found, "fit", "guard", _Guard(trace(), seed, may_split(params)))


def _encode_seeded(
    seed: int, encoder: Any, fit: FitMethod, X: Any, y: Any, params: dict[str, Any]
) -> Any:
    own = np.arange(count_rows(X, "X"))
    return cross_fit(encoder, X, y, TracedRows(None, own, own), params.get("groups"), seed)


def _unguarded(estimator: Any, problem: str) -> None:
    warnings.warn(f"{type(estimator).__name__} {problem}", UnguardedSplit, stacklevel=2)


def _hidden_split(estimator: Any, n_rows: int) -> str | None:
    """The option that makes `estimator` hold rows out by a splitter that cannot be replaced."""
    ridges = sklearn.linear_model.RidgeCV | sklearn.linear_model.RidgeClassifierCV
    if isinstance(estimator, ridges) and estimator.cv is None:
        return "cv=None"
    if getattr(estimator, "probability", None) is True:
        return "probability=True"
    if not getattr(estimator, "validation_fraction", None):
        return None
    if not hasattr(estimator, "early_stopping"):
        return "n_iter_no_change" if getattr(estimator, "n_iter_no_change", None) else None
    stops = estimator.early_stopping
    return "early_stopping" if (n_rows > _STOPS_EARLY_ABOVE if stops == "auto" else stops) else None


def _has_splitter(estimator: Any) -> bool:
    cv = getattr(estimator, "cv", "none")
    means_no_split = cv is None and isinstance(estimator, ClassifierChain | RegressorChain)
    return not (isinstance(cv, str) or means_no_split or (isinstance(cv, Integral) and int(cv) < 2))


@dataclass
class _Guard:
    """Chooses the remedy when the fit starts, since a search may have changed the options."""

    tracer: Tracer
    seed: int
    has_inner: bool

    def __call__(
        self, estimator: Any, fit: FitMethod, X: Any, y: Any, params: dict[str, Any]
    ) -> Any:
        options = {name: vars(estimator)[name] for name in _CHANGED if name in vars(estimator)}
        try:
            return self._fit(estimator, fit, X, y, params)
        finally:
            vars(estimator).update(options)

    def _fit(self, estimator: Any, fit: FitMethod, X: Any, y: Any, params: dict[str, Any]) -> Any:
        hidden = _hidden_split(estimator, count_rows(X, "X"))
        if not hidden and not _has_splitter(estimator):
            return fit(X, y, **params)
        rows = self.tracer.locate(X, y)
        if rows is None:
            _unguarded(
                estimator,
                "sits behind a step that drops or adds rows, so only rows that look identical "
                "were kept together in its split, and groups were not. Move it before that step.",
            )
            rows = identical_rows(X, y)
        if isinstance(estimator, TargetEncoder):
            return cross_fit(estimator, X, y, rows, params.get("groups"), self.seed)
        if hidden is None:
            return self._split(estimator, fit, X, y, rows, params)
        ensemble = sklearn.ensemble
        if isinstance(
            estimator,
            ensemble.HistGradientBoostingClassifier | ensemble.HistGradientBoostingRegressor,
        ):
            return validate_apart(estimator, fit, X, y, rows, params)
        if is_pairwise(estimator):
            _unguarded(
                estimator,
                f"holds rows of a precomputed kernel out for {hidden}, by a split that copies and "
                "groups may cross. Turn that off, and calibrate with CalibratedClassifierCV.",
            )
            return fit(X, y, **params)
        if np.unique(rows.unit).size < np.unique(rows.copy).size:
            if hidden == "cv=None" and not getattr(estimator, "alpha_per_target", False):
                estimator.cv, estimator.store_cv_results = DEFAULT_FOLDS, False
                if estimator.scoring is not None:
                    return self._split(estimator, fit, X, y, rows, params)
                estimator.scoring = partial(ridge_criterion, DEFAULT_FOLDS / rows.unit.size)
                with sklearn.config_context(enable_metadata_routing=False):
                    return self._split(estimator, fit, X, y, rows, params)
            _unguarded(
                estimator,
                f"holds rows out for {hidden} by a split that cannot be given groups, so it may "
                "overfit. Turn that off, and tune or calibrate with an estimator that takes cv.",
            )
        if not has_fit_parameter(estimator, "sample_weight"):
            if np.unique(rows.copy).size < rows.copy.size:
                _unguarded(
                    estimator,
                    f"holds rows out for {hidden} by a split that copies may cross, and takes no "
                    "weights in their place. Turn that off, or use refit='cv'.",
                )
            return fit(X, y, **params)
        return fit_distinct(estimator, fit, X, y, rows, params)

    def _split(
        self,
        estimator: Any,
        fit: FitMethod,
        X: Any,
        y: Any,
        rows: TracedRows,
        params: dict[str, Any],
    ) -> Any:
        cv = estimator.cv
        is_share = isinstance(cv, float)
        classifies = is_classifier(estimator) or _is_for_classifier(estimator)
        if isinstance(estimator, RepeatsFolds) and (repeated := estimator._repeated_folds()):
            n_folds, size = repeated
            estimator.cv = repeat_folds(
                n_folds, size, X, y, rows, classifies=classifies, seed=self.seed
            )
        else:
            seed = getattr(estimator, "random_state", self.seed) if is_share else None
            groups = params.get("groups")
            estimator.cv = split_units(
                cv, X, y, rows, classifies=classifies, groups=groups, seed=seed
            )
        rounds: AbstractContextManager[None] = nullcontext()
        if self.has_inner and rows.position is not None:
            announce = partial(self.tracer.announce, rows.position, y)
            estimator.cv = announce(estimator.cv)
            if hasattr(estimator, "min_resources"):
                rounds = rounds_passed_through(estimator, announce)
        if is_routed() and not get_routing_for_object(estimator).consumes("fit", ["groups"]):
            params.pop("groups", None)  # the splitter that asked for them has done its work
        if type(estimator).__module__.startswith("sklearn."):
            with rounds:
                return fit(X, y, **params)
        estimator.cv = Listed(estimator.cv)
        try:
            with rounds:
                return fit(X, y, **params)
        except (TypeError, ValueError) as error:
            error.add_note(
                f"{type(estimator).__name__} was given its cv as a list of splits, to keep copies "
                "and groups together. If it needs a number, have it read cv with check_cv."
            )
            raise


def _is_for_classifier(estimator: Any) -> bool:
    """Whether a selector splits for a classifier."""
    inner = getattr(estimator, "estimator", None)
    return hasattr(inner, "__sklearn_tags__") and is_classifier(inner)
