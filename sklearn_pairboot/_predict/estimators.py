"""The ``estimators`` argument, as names and estimators."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from .precomputed import check_model_names

_NATIVE = {
    "lightgbm": ("booster.predict(X)", "LGBMClassifier or LGBMRegressor"),
    "xgboost": ("booster.predict(xgboost.DMatrix(X))", "XGBClassifier or XGBRegressor"),
    "statsmodels": ("result.predict(X)", "scikit-learn's own model of that kind, or a wrapper"),
}
"""How each package's own models predict, and what takes their place in a refit."""


def is_precomputed(estimators: Any) -> bool:
    """Whether ``X`` holds the predictions."""
    return isinstance(estimators, str) and estimators == "precomputed"


def name_estimators(estimators: Any) -> list[tuple[str, Any]]:
    """(name, estimator) pairs, unchecked; empty for precomputed predictions."""
    if isinstance(estimators, str) or estimators is None:
        return []
    if isinstance(estimators, Mapping):
        return [(str(name), estimator) for name, estimator in estimators.items()]
    items = list(estimators) if isinstance(estimators, list | tuple) else [estimators]
    if all(isinstance(item, tuple | list) and len(item) == 2 for item in items):
        return [(str(name), estimator) for name, estimator in items]
    return list(make_pipeline(*items).steps)


def with_estimators(estimators: Any, replacements: Mapping[str, Any]) -> Any:
    """A new argument of the same form as `estimators`, with some models replaced by name."""
    pairs = [(name, replacements.get(name, old)) for name, old in name_estimators(estimators)]
    if isinstance(estimators, Mapping):
        return dict(zip(estimators, (estimator for _, estimator in pairs), strict=True))
    if not isinstance(estimators, list | tuple):
        return pairs[0][1]
    bare = [estimator for _, estimator in pairs]
    if isinstance(estimators[0], tuple | list) or name_estimators(bare) != pairs:
        return pairs
    return bare


def read_estimators(estimators: Any) -> dict[str, Any]:
    """The estimators by name."""
    if isinstance(estimators, str):
        raise ValueError(
            f"estimators={estimators!r} is not understood. Pass estimators or 'precomputed'. To "
            "compare two metrics or scorers, write scoring=ScorerPair(a, b)."
        )
    pairs = name_estimators(estimators)
    check_model_names([name for name, _ in pairs], "estimators")
    for name, estimator in pairs:
        if isinstance(estimator, type):
            raise TypeError(f"Model {name!r} is a class. Pass an instance, with parentheses.")
        _refuse_native(name, estimator)
        methods = ("fit", "predict", "predict_proba", "decision_function", "score")
        if any(hasattr(estimator, method) for method in methods):
            continue
        if callable(estimator) or isinstance(estimator, str):
            raise TypeError(
                f"estimators holds a scorer ({estimator!r}). To compare two scorers, write "
                "PairedBootstrapComparison(model, scoring=ScorerPair(scorer_a, scorer_b))."
            )
        raise TypeError(
            f"Model {name!r} is a {type(estimator).__name__}, not an estimator. Predictions go "
            "to fit, as in PairedBootstrapComparison(scoring=...).fit(predictions, y)."
        )
    return dict(pairs)


def _refuse_native(name: str, estimator: Any) -> None:
    """Raise for models whose ``predict`` has other arguments, or another meaning, than ours."""
    if isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    for kind in type(estimator).__mro__:
        package = kind.__module__.partition(".")[0]
        if package in _NATIVE and (package == "statsmodels" or kind.__name__ == "Booster"):
            call, refitted = _NATIVE[package]
            raise TypeError(
                f"Model {name!r} is a {type(estimator).__name__} of {package}, not a scikit-learn "
                "estimator. Pass its predictions, as in PairedBootstrapComparison(scoring=...)"
                f".fit({{{name!r}: {call}, ...}}, y). To refit it, use {refitted}."
            )


def require_fitted(name: str, estimator: Any) -> None:
    """Raise if a scikit-learn estimator has not been fitted."""
    if isinstance(estimator, FrozenEstimator):
        estimator = estimator.estimator
    if not (isinstance(estimator, BaseEstimator) and hasattr(estimator, "fit")):
        return
    try:
        check_is_fitted(estimator)
    except NotFittedError as error:
        raise NotFittedError(
            f"Model {name!r} is not fitted. Fit it on training rows first, or pass refit=True "
            "to have it fitted in every resample. clone and set_params discard a fit: "
            "wrap a fitted model in sklearn.frozen.FrozenEstimator to keep it. A model "
            "that needs no fit can say so in __sklearn_is_fitted__."
        ) from error
