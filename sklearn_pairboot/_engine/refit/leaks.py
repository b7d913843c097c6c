"""Keeps copies of a row, and members of a group, on one side of every inner split."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.model_selection import PredefinedSplit, train_test_split
from sklearn.multioutput import ClassifierChain, RegressorChain
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ..._counts import Array
from ..._predict.stand_in import take_rows
from ..._resampling.folds import DEFAULT_FOLDS, rarest_rows
from .inner_splits import split_units
from .metadata import take_params
from .nested import intercept, walk
from .tracing import Rows, Tracer, identical_rows

_HISTOGRAM = HistGradientBoostingClassifier | HistGradientBoostingRegressor
_STOPS_EARLY_ABOVE = 10_000  # rows, for early_stopping="auto"
_SWITCHES = {"cv", "early_stopping", "n_iter_no_change", "probability"}
_CHANGED = ("cv", "early_stopping", "scoring", "store_cv_results")  # for one fit only

Fit = Callable[..., Any]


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


def guard(estimator: Any, trace: Callable[[], Tracer], has_ties: bool, seed: int) -> None:
    """Guard whatever may split its rows. `has_ties` says whether there are copies or groups."""
    for found, params in list(walk(estimator)):
        if isinstance(found, TargetEncoder):
            # Even without ties: left alone, it may shuffle from NumPy's global state.
            intercept(found, "fit_transform", _Guard(trace(), seed, False))
        elif has_ties and _SWITCHES & params.keys() and hasattr(found, "__sklearn_clone__"):
            has_inner = any(_SWITCHES & inner.keys() for _, inner in walk(params))
            intercept(found, "fit", _Guard(trace(), seed, has_inner))


def _unguarded(estimator: Any, problem: str) -> None:
    warnings.warn(f"{type(estimator).__name__} {problem}", UnguardedSplit, stacklevel=2)


def _hidden_split(estimator: Any, n_rows: int) -> str | None:
    """The option that makes `estimator` hold rows out by a splitter that cannot be replaced."""
    if isinstance(estimator, RidgeCV | RidgeClassifierCV) and estimator.cv is None:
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
    return not (isinstance(cv, str) or means_no_split)


@dataclass
class _Guard:
    """Chooses the remedy when the fit starts, since a search may have changed the options."""

    tracer: Tracer
    seed: int
    has_inner: bool

    def __call__(self, estimator: Any, fit: Fit, X: Any, y: Any, params: dict[str, Any]) -> Any:
        options = {name: vars(estimator)[name] for name in _CHANGED if name in vars(estimator)}
        try:
            return self._fit(estimator, fit, X, y, params)
        finally:
            vars(estimator).update(options)

    def _fit(self, estimator: Any, fit: Fit, X: Any, y: Any, params: dict[str, Any]) -> Any:
        hidden = _hidden_split(estimator, X.shape[0] if hasattr(X, "shape") else len(X))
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
            return self._cross_fit(estimator, X, y, rows, params.get("groups"))
        if hidden is None:
            return self._split(estimator, fit, X, y, rows, params)
        if isinstance(estimator, _HISTOGRAM):
            return self._validate_apart(estimator, fit, X, y, rows, params)
        if np.unique(rows.unit).size < np.unique(rows.copy).size:
            if hidden == "cv=None" and not getattr(estimator, "alpha_per_target", False):
                estimator.cv, estimator.store_cv_results = DEFAULT_FOLDS, False
                estimator.scoring = estimator.scoring or (
                    None if is_classifier(estimator) else "neg_mean_squared_error"
                )
                return self._split(estimator, fit, X, y, rows, params)
            _unguarded(
                estimator,
                f"holds rows out for {hidden} by a split that cannot be given groups, so it may "
                "overfit. Turn that off, and tune or calibrate with an estimator that takes cv.",
            )
        return _fit_distinct(estimator, fit, X, y, rows, params)

    def _split(
        self, estimator: Any, fit: Fit, X: Any, y: Any, rows: Rows, params: dict[str, Any]
    ) -> Any:
        cv = estimator.cv
        is_share = isinstance(cv, float)
        splits = estimator.cv = split_units(
            cv,
            X,
            y,
            rows.unit,
            classifies=is_classifier(estimator) or _is_for_classifier(estimator),
            groups=params.get("groups"),
            seed=getattr(estimator, "random_state", self.seed) if is_share else None,
        )
        if self.has_inner and rows.position is not None:
            trains = self.tracer.announce(rows.position, y, [train for train, _ in splits])
            splits[:] = zip(trains, [test for _, test in splits], strict=True)
        is_routed = sklearn.get_config()["enable_metadata_routing"]
        if is_routed and not get_routing_for_object(estimator).consumes("fit", ["groups"]):
            params.pop("groups", None)  # the splitter that asked for them has done its work
        return fit(X, y, **params)

    def _cross_fit(self, encoder: Any, X: Any, y: Any, rows: Rows, groups: Any) -> Array:
        seed = encoder.random_state
        seed = self.seed if seed is None or isinstance(seed, str) else seed
        encoded = np.array(encoder.fit(X, y).transform(X))
        classifies = encoder.target_type_ != "continuous"
        options = {"groups": groups, "seed": seed if encoder.shuffle else None}
        splits = split_units(encoder.cv, X, y, rows.unit, classifies=classifies, **options)
        if not np.array_equal(np.sort(np.concatenate([t for _, t in splits])), range(len(encoded))):
            raise ValueError("The cv of a TargetEncoder must test every row exactly once.")
        for train, test in splits:
            part = TargetEncoder(target_type=encoder.target_type_, smooth=encoder.smooth)
            part.fit(take_rows(X, train), take_rows(y, train))
            values = np.asarray(part.transform(take_rows(X, test)))
            if encoder.target_type_ == "multiclass":
                # A class that this fold's training rows lack has a share of zero.
                present = np.tile(np.isin(encoder.classes_, part.classes_), encoder.n_features_in_)
                encoded[test] = 0
                encoded[np.ix_(test, present)] = values
            else:
                encoded[test] = values
        return encoded

    def _validate_apart(
        self, booster: Any, fit: Fit, X: Any, y: Any, rows: Rows, params: dict[str, Any]
    ) -> Any:
        if params.get("X_val") is not None:
            return fit(X, y, **params)
        unit = np.unique(rows.unit, return_inverse=True)[1]
        share, n_units = booster.validation_fraction, unit.max() + 1
        classes = None
        if is_classifier(booster):
            codes = np.unique(np.asarray(y), return_inverse=True)[1].ravel()
            classes = codes[rarest_rows(codes, unit)]
        n_held = np.ceil(n_units * (share if isinstance(share, float) else share / unit.size))
        can_stratify = classes is not None and (
            np.bincount(classes)[classes].min() > 1 and n_held > classes.max()
        )
        _, held = train_test_split(
            np.arange(n_units),
            test_size=int(n_held),
            stratify=classes if can_stratify else None,
            random_state=booster.random_state,
        )
        is_held = np.isin(unit, held)
        train, test = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        validation = {"X_val": take_rows(X, test), "y_val": take_rows(y, test)}
        if params.get("sample_weight") is not None:
            validation["sample_weight_val"] = take_rows(params["sample_weight"], test)
        booster.early_stopping = True  # "auto" would look at the rows that are left
        params = take_params(params, train, unit.size) | validation
        return fit(take_rows(X, train), take_rows(y, train), **params)


def _is_for_classifier(estimator: Any) -> bool:
    """Whether a selector splits for a classifier."""
    inner = getattr(estimator, "estimator", None)
    return hasattr(inner, "__sklearn_tags__") and is_classifier(inner)


def _fit_distinct(
    estimator: Any, fit: Fit, X: Any, y: Any, rows: Rows, params: dict[str, Any]
) -> Any:
    """Fit on one of each row, weighted by its copies."""
    _, first, kind = np.unique(rows.copy, return_index=True, return_inverse=True)
    if first.size == kind.size:
        return fit(X, y, **params)
    weight = np.bincount(kind, params.get("sample_weight")).astype(np.float64)
    params = take_params(params, first, kind.size)
    if has_fit_parameter(estimator, "sample_weight"):
        params["sample_weight"] = weight
    return fit(take_rows(X, first), None if y is None else take_rows(y, first), **params)
