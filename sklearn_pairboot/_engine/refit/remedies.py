"""Leak-free fits of estimators whose inner split cannot be replaced."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.validation import has_fit_parameter

from ..._counts import Array
from ..._predict.stand_in import take_rows
from ..._resampling.folds import rarest_rows
from .inner_splits import split_units
from .metadata import take_params
from .tracing import Rows

Fit = Callable[..., Any]


def cross_fit(encoder: Any, X: Any, y: Any, rows: Rows, groups: Any, seed: int) -> Array:
    """What ``TargetEncoder.fit_transform`` returns, from folds that keep units whole."""
    if not isinstance(encoder.random_state, str | None):
        seed = encoder.random_state
    encoded = np.array(encoder.fit(X, y).transform(X))
    classifies = encoder.target_type_ != "continuous"
    options = {"groups": groups, "seed": seed if encoder.shuffle else None}
    splits = split_units(encoder.cv, X, y, rows, classifies=classifies, **options)
    if not np.array_equal(np.sort(np.concatenate([t for _, t in splits])), range(len(encoded))):
        raise ValueError("The cv of a TargetEncoder must test every row exactly once.")
    for train, test in splits:
        part = TargetEncoder(encoder.categories, encoder.target_type_, encoder.smooth)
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


def validate_apart(
    booster: Any, fit: Fit, X: Any, y: Any, rows: Rows, params: dict[str, Any]
) -> Any:
    """Stop a histogram booster early on whole units that it does not train on."""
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


def fit_distinct(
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
