"""Keeps the members of a group on one side of every inner split."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import sklearn  # loads ensemble and linear_model on first use, which frozen comparisons never make
from sklearn.base import is_classifier
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.metadata_routing import get_routing_for_object

from .._cohort.pairing import count_rows
from .._compat import rounds_passed_through
from .._resampling.splits import DEFAULT_FOLDS
from .inner_splits import CutsByGroups, Listed, RepeatsFolds, read_units, repeat_folds, split_units
from .nested import FitMethod, intercept, is_guarded, is_routed, walk
from .refusals import SPLIT_OPTIONS, has_splitter, hidden_split, require_remedy
from .remedies import cross_fit, ridge_criterion, validate_apart
from .tracing import TracedRows, Tracer, joined

# Remedies set these for one fit only.
_CHANGED = ("class_weight", "cv", "early_stopping", "scoring", "store_cv_results")


def may_split(estimator: Any) -> bool:
    """Whether anything in `estimator` has an option that holds rows out."""
    return any(SPLIT_OPTIONS & params.keys() for _, params in walk(estimator))


def guard(estimator: Any, trace: Callable[[], Tracer], seed: int) -> None:
    """Guard whatever may split its rows."""
    for found, _ in walk(estimator):
        if isinstance(found, sklearn.ensemble.StackingRegressor) and found.final_estimator is None:
            found.final_estimator = sklearn.linear_model.RidgeCV()  # its default: leave one out
    for found, params in list(walk(estimator)):
        if SPLIT_OPTIONS & params.keys() and hasattr(found, "fit"):
            method = "fit_transform" if isinstance(found, TargetEncoder) else "fit"
            intercept(found, method, "guard", _Guard(trace(), seed, may_split(params)))


def seed_encoders(estimator: Any, seed: int) -> None:
    """From scikit-learn 1.9, a default ``TargetEncoder`` shuffles and takes no seed."""
    for found, params in walk(estimator):
        is_open = isinstance(found, TargetEncoder) and not is_guarded(found)
        if is_open and isinstance(params["cv"], Integral) and isinstance(found.random_state, str):
            intercept(found, "fit_transform", "guard", partial(_encode_seeded, seed))


def _encode_seeded(
    seed: int, encoder: Any, fit: FitMethod, X: Any, y: Any, params: dict[str, Any]
) -> Any:
    rows = TracedRows(None, np.arange(count_rows(X, "X")))
    return cross_fit(encoder, X, y, rows, params.get("groups"), seed)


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
        hidden = hidden_split(estimator, count_rows(X, "X"))
        if not hidden and not has_splitter(estimator):
            return fit(X, y, **params)
        rows = self.tracer.locate(X, y)
        require_remedy(estimator, hidden, "a step or a wrapper" if rows is None else None)
        assert rows is not None
        if isinstance(estimator, TargetEncoder):
            return cross_fit(estimator, X, y, rows, params.get("groups"), self.seed)
        if isinstance(estimator, CutsByGroups):
            groups = joined([rows.unit, read_units(params.get("groups"), X)])
            return fit(X, y, **params | {"groups": groups})
        if hidden is None:
            return self._split(estimator, fit, X, y, rows, params)
        if hidden != "cv=None":
            return validate_apart(estimator, fit, X, y, rows, params)
        estimator.cv, estimator.store_cv_results = DEFAULT_FOLDS, False
        if estimator.scoring is not None:
            return self._split(estimator, fit, X, y, rows, params)
        estimator.scoring = partial(ridge_criterion, DEFAULT_FOLDS / rows.unit.size)
        with sklearn.config_context(enable_metadata_routing=False):
            return self._split(estimator, fit, X, y, rows, params)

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
                f"{type(estimator).__name__} was given its cv as a list of splits, to keep groups "
                "together. If it needs a number, have it read cv with check_cv."
            )
            raise


def _is_for_classifier(estimator: Any) -> bool:
    """Whether a selector splits for a classifier."""
    inner = getattr(estimator, "estimator", None)
    return hasattr(inner, "__sklearn_tags__") and is_classifier(inner)
