"""Getting ``sample_weight`` to every part of a model that takes it."""

import inspect
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import sklearn  # loads submodules on first use, which frozen comparisons never make
from sklearn.base import is_classifier
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.metadata_routing import WARN, MetadataRouter, get_routing_for_object

from .._compat import own_fit_requests
from .._counts import Array
from .._leaks.inner_splits import CutsByGroups
from .._leaks.nested import FitMethod, estimators_in, grids_of, intercept, is_routed, walk

_WRAPPED = ("estimator", "regressor", "estimators", "final_estimator")


def _branches(step: Any) -> list[Any]:
    """The transformers that `step` runs side by side, on the rows that it is given."""
    if isinstance(step, FeatureUnion):
        return list(estimators_in(step.transformer_list))
    if isinstance(step, sklearn.compose.ColumnTransformer):
        return list(estimators_in([step.transformers, step.remainder]))
    return []


def _needs_routing(estimator: Any) -> bool:
    """Whether `estimator` hands weights on only with metadata routing."""
    selection, multiclass = sklearn.feature_selection, sklearn.multiclass
    return isinstance(
        estimator,
        selection.RFECV
        | selection.SequentialFeatureSelector
        | multiclass.OneVsRestClassifier
        | multiclass.OneVsOneClassifier
        | multiclass.OutputCodeClassifier
        | sklearn.multioutput.ClassifierChain
        | sklearn.model_selection.FixedThresholdClassifier
        | sklearn.model_selection.TunedThresholdClassifierCV,
    )


def _names_weights(estimator: Any, method: str = "fit") -> bool:
    return "sample_weight" in inspect.signature(getattr(estimator, method)).parameters


def _hands_on(estimator: Any) -> bool:
    parameters = inspect.signature(estimator.fit).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def _is_fixed(estimator: Any) -> bool:
    return isinstance(estimator, FrozenEstimator) or not hasattr(estimator, "fit")


def _wrapped(estimator: Any) -> list[Any]:
    return list(estimators_in([getattr(estimator, name, None) for name in _WRAPPED]))


def _step_takes_weights(step: Any) -> bool:
    if _is_fixed(step) or getattr(step, "prefit", False):
        return False
    if _names_weights(step):
        return True
    # An imputer fits its model on other rows than it is given.
    if not _hands_on(step) or hasattr(step, "missing_values"):
        return False
    return any(map(_weight_keys, _branches(step))) or any(map(_ends_in_weights, _wrapped(step)))


def _ends_in_weights(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return _ends_in_weights(model.steps[-1][1])
    return _step_takes_weights(model)


def _weight_keys(estimator: Any, *, is_final: bool = False) -> list[str]:
    """The names under which every step that takes weights gets them."""
    if isinstance(estimator, Pipeline):
        last = estimator.steps[-1][0]
        return [
            f"{name}__{key}"
            for name, step in estimator.steps
            for key in _weight_keys(step, is_final=is_final and name == last)
        ]
    if not is_final or _is_fixed(estimator):
        return ["sample_weight"] if _step_takes_weights(estimator) else []
    if not (_names_weights(estimator) or _hands_on(estimator)):
        raise TypeError(
            f"{type(estimator).__name__}.fit has no sample_weight parameter. Choose an estimator "
            "that takes weights"
        )
    return ["sample_weight"]


def takes_counts(model: Any) -> bool:
    """Whether all that `model` learns takes weights, so that they can stand for copies of rows.

    A ``fit`` that only hands on its keywords, or a scorer, may drop or reject them; and classes
    may be "balanced" without regard to them. Bagging reads them as copies to draw from.
    """
    if _is_fixed(model):
        return True
    if isinstance(model, Pipeline) and not is_routed():
        return all(takes_counts(step) for _, step in model.steps)
    parts = [(part, params) for part, params in walk(model) if hasattr(part, "fit")]
    if is_routed() and (len(parts) > 1 or (parts and _is_particular(model))):
        return False
    return _names_weights(model) and all(
        _names_weights(part)
        and not isinstance(part, BaggingClassifier | BaggingRegressor)
        and params.get("scoring") in (None, "loss")
        and not isinstance(params.get("class_weight"), str)
        for part, params in parts
    )


def _is_particular(model: Any) -> bool:
    """Whether, under metadata routing, a plain model cannot simply be given weights."""
    return hasattr(model, "cv") or _declines_weights(model)


def with_counts(model: Any, params: dict[str, Any], counts: Array) -> dict[str, Any]:
    """The arguments of ``fit``, with every step's weights multiplied by `counts`."""
    weights = {key: params.get(key) for key in _weight_keys(model)}
    return params | {
        key: counts * (1.0 if weight is None else np.asarray(weight, dtype=np.float64))
        for key, weight in weights.items()
    }


def _predictors(model: Any) -> Iterator[Any]:
    """`model`, and the models inside it whose predictions become its own."""
    yield model
    while isinstance(model, Pipeline):
        model = model.steps[-1][1]
    # Bagging draws its samples by the weights where its estimator cannot take them.
    if _is_fixed(model) or hasattr(model, "n_estimators"):
        return
    for grid in grids_of(model):
        for key, candidates in grid.items():
            if _is_predictors_place(model.estimator, key):
                yield from estimators_in(candidates)
    for inner in _wrapped(model):
        yield from _predictors(inner)


def _is_predictors_place(estimator: Any, key: str) -> bool:
    """Whether a search's parameter `key` replaces a model that predicts."""
    head, _, rest = key.partition("__")
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return head == name and (not rest or _is_predictors_place(last, rest))
    return key in _WRAPPED


def refuse_samplers(name: str, estimator: Any) -> None:
    """Raise if a step would part the rows from their weights."""
    for found, _ in walk(estimator):
        if hasattr(found, "fit_resample") and not isinstance(found, Pipeline):
            raise TypeError(
                f"Model {name!r} holds the sampler {type(found).__name__}, which adds or drops "
                "rows, so sample_weight or exposure cannot follow them. Replace the sampler by "
                "class_weight='balanced' in the final estimator, or leave the weights out."
            )


def _check_requests(estimator: Any) -> None:
    """Raise for the parts of `estimator` that routing would leave without weights."""
    served = {id(found.model) for found, _ in walk(estimator) if isinstance(found, CutsByGroups)}
    for found, _ in walk(estimator):
        takes_weights = hasattr(found, "fit") and _names_weights(found) and id(found) not in served
        if takes_weights and not hasattr(found, "get_metadata_routing"):
            raise TypeError(
                f"{type(estimator).__name__} hands them on by metadata routing, in which "
                f"{type(found).__name__} takes no part. Choose another estimator in its place"
            )


def _check_delivery(name: str, estimator: Any) -> None:
    """Raise where routing drops what a step requests, as scikit-learn 1.7 does for selectors."""
    for found, _ in walk(estimator):
        if not (isinstance(found, Pipeline) and _requests_weights(found)):
            continue
        sent = found.get_metadata_routing().route_params(caller="fit", params={"sample_weight": 1})
        for label, step in found.steps:
            if label in sent and _requests_weights(step) and not any(sent[label].values()):
                raise ValueError(
                    f"{name} holds a Pipeline whose metadata routing, in this version of "
                    f"scikit-learn, gives no weights to {type(step).__name__}. Upgrade it."
                )


def _requests_weights(estimator: Any) -> bool:
    return bool(get_routing_for_object(estimator).consumes("fit", ["sample_weight"]))


def _declines_weights(estimator: Any) -> bool:
    """Whether it has asked for no weights, or for other metadata in their place."""
    return own_fit_requests(estimator).get("sample_weight") not in (
        None,
        True,
        "sample_weight",
        WARN,
    )


def route_weights(name: str, estimator: Any, routing: Any) -> list[str]:
    """The arguments of ``fit`` that carry the weights. `routing` is None unless that is on."""
    is_declined = routing is not None and any(
        _declines_weights(part) for part, _ in walk(estimator)
    )
    if is_declined and not _requests_weights(estimator):
        return []
    refuse_samplers(name, estimator)
    # From scikit-learn 1.10, a plain model is a router too, for the sake of its callbacks.
    is_router = isinstance(routing, MetadataRouter) and any(
        found is not estimator or "cv" in params for found, params in walk(estimator)
    )
    try:
        keys, *_ = (_weight_keys(model, is_final=True) for model in _predictors(estimator))
        for found, params in walk(estimator):
            if is_router or (_needs_routing(found) and _step_takes_weights(found)):
                _check_requests(estimator if is_router else found)
                scoring = params.get("scoring")
                if (
                    not is_router
                    and callable(scoring)
                    and not hasattr(scoring, "set_score_request")
                ):
                    raise TypeError(
                        f"{type(found).__name__} cannot give them to a plain function as its "
                        "scoring. Build that with make_scorer"
                    )
    except TypeError as error:
        raise TypeError(
            f"Model {name!r} would ignore sample_weight or exposure in training: {error}."
        ) from None
    if is_router and not _requests_weights(estimator):
        raise ValueError(
            f"Metadata routing is on, and nothing in model {name!r} requests sample_weight. Call "
            "set_fit_request(sample_weight=True) on its final estimator."
        )
    if is_router:
        _check_delivery(f"Model {name!r}", estimator)
    return ["sample_weight"] if is_router else keys


def accept_weights(estimator: Any) -> None:
    """Let what `estimator` is composed of take a plain ``sample_weight``, and hand it on.

    A search then weights its scorer as well as its fits, which ``step__sample_weight`` does not.
    """
    for found, _ in list(walk(estimator)):
        if isinstance(found, Pipeline) and found is not estimator:
            intercept(found, "fit", "weights", _to_steps, adds_weights=True)
        elif _branches(found):
            intercept(found, "fit_transform", "weights", _to_branches)
        elif _needs_routing(found):
            intercept(found, "fit", "weights", _by_routing)


def _to_steps(pipeline: Any, fit: FitMethod, X: Any, y: Any, params: dict[str, Any]) -> Any:
    if not is_routed() and (weight := params.pop("sample_weight", None)) is not None:
        params = dict.fromkeys(_weight_keys(pipeline, is_final=True), weight) | params
    return fit(X, y, **params)


def _to_branches(union: Any, fit: FitMethod, X: Any, y: Any, params: dict[str, Any]) -> Any:
    if not is_routed() and (weight := params.pop("sample_weight", None)) is not None:
        for branch in filter(_weight_keys, _branches(union)):
            method = "fit_transform" if hasattr(branch, "fit_transform") else "fit"
            intercept(branch, method, "given weights", partial(_given, weight))
    return fit(X, y, **params)


def _given(
    weight: Array, branch: Any, fit: FitMethod, X: Any, y: Any, params: dict[str, Any]
) -> Any:
    return fit(X, y, **dict.fromkeys(_weight_keys(branch), weight) | params)


def _by_routing(wrapper: Any, fit: FitMethod, X: Any, y: Any, params: dict[str, Any]) -> Any:
    if is_routed() or params.get("sample_weight") is None:
        return fit(X, y, **params)
    kind = type(wrapper).__name__
    with sklearn.config_context(enable_metadata_routing=True):
        try:
            _request_weights(wrapper)
            _check_delivery(kind, wrapper)
            return fit(X, y, **params)
        except (UnsetMetadataPassedError, NotImplementedError) as error:
            raise TypeError(
                f"{kind} hands sample_weight on by metadata routing, which fails for a model "
                "inside it. Choose another model there; to select features with this one, use "
                "RFE or SelectFromModel."
            ) from error


def _request_weights(wrapper: Any) -> None:
    for found, params in list(walk(wrapper)):
        for setter in ("set_fit_request", "set_score_request"):
            if hasattr(found, setter) and _names_weights(found, setter):
                getattr(found, setter)(sample_weight=True)
        scoring = params.get("scoring") if "cv" in params else None
        if scoring is None and isinstance(found, sklearn.feature_selection.RFECV):
            scoring = "accuracy" if is_classifier(found.estimator) else "r2"  # its default
        if hasattr(scoring, "set_score_request") or scoring in get_scorer_names():
            found.scoring = get_scorer(scoring).set_score_request(sample_weight=True)
