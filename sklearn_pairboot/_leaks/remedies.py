"""Leak-free fits of estimators whose inner split cannot be replaced."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import train_test_split
from sklearn.utils import compute_sample_weight

from .._counts import Array
from .._predict.rows import take_rows
from .._resampling.splits import rarest_rows
from .fit_params import take_params
from .inner_splits import split_units
from .nested import FitMethod
from .tracing import TracedRows


def cross_fit(encoder: Any, X: Any, y: Any, rows: TracedRows, groups: Any, seed: int) -> Array:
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
        part = clone(encoder).set_params(target_type=encoder.target_type_)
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
    booster: Any, fit: FitMethod, X: Any, y: Any, rows: TracedRows, params: dict[str, Any]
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
        if booster.class_weight is not None:
            # As the booster does before its own split: on all rows, and by the classes' positions.
            weight = compute_sample_weight(booster.class_weight, codes)
            if params.get("sample_weight") is not None:
                weight = weight * np.asarray(params["sample_weight"])
            booster.class_weight, params = None, params | {"sample_weight": weight}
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


def ridge_criterion(scale: float, ridge: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """A fold's share of the squared error by which a leave-one-out ridge chooses its penalty."""
    target = np.asarray(y).reshape(len(y), -1)
    if is_classifier(ridge):  # which regresses on 1 for a row's class and -1 for the others
        fitted = ridge.decision_function(X).reshape(len(target), -1)
        if target.shape[1] == 1:
            target = target == ridge.classes_[-fitted.shape[1] :]
        target = 2.0 * target - 1
    else:
        fitted = ridge.predict(X).reshape(target.shape)
    errors = np.mean((target - fitted) ** 2, axis=1)
    return -scale * float(np.sum(errors if sample_weight is None else errors * sample_weight))
