"""Which weights, groups and ``params`` each model's ``fit`` is given."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sklearn
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from ..._cohort.columns import listing
from ..._cohort.pairing import check_pairing
from ..._counts import Array
from ..._predict.stand_in import take_rows
from .nested import intercept, walk


def _is_per_row(value: Any, n_rows: int) -> bool:
    if isinstance(value, list | tuple):
        return len(value) == n_rows
    return tuple(getattr(value, "shape", ()))[:1] == (n_rows,)


def take_params(params: Mapping[str, Any], rows: Array, n_rows: int) -> dict[str, Any]:
    """Fit parameters for some rows: those with a value per row follow them."""
    return {k: take_rows(v, rows) if _is_per_row(v, n_rows) else v for k, v in params.items()}


def _takes_weights(estimator: Any, *, is_final: bool) -> bool:
    if isinstance(estimator, FrozenEstimator) or not hasattr(estimator, "fit"):
        return False
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters:
        return True
    # Searches and other wrappers hand their keyword arguments on.
    return is_final and any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def _weight_keys(estimator: Any, *, is_final: bool = True) -> list[str]:
    """The names under which every step that takes weights gets them."""
    if not isinstance(estimator, Pipeline):
        if _takes_weights(estimator, is_final=is_final):
            return ["sample_weight"]
        if is_final and hasattr(estimator, "fit") and not isinstance(estimator, FrozenEstimator):
            raise TypeError(f"{type(estimator).__name__}.fit has no sample_weight parameter")
        return []
    last = estimator.steps[-1][0]
    return [
        f"{name}__{key}"
        for name, step in estimator.steps
        for key in _weight_keys(step, is_final=is_final and name == last)
    ]


def _check_wrapped(estimator: Any) -> None:
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    if isinstance(estimator, FrozenEstimator):
        return
    inner = [getattr(estimator, name, None) for name in ("estimator", "regressor")]
    inner += [model for _, model in getattr(estimator, "estimators", None) or []]
    # Bagging draws its samples by the weights where its estimator cannot take them.
    for model in [] if hasattr(estimator, "n_estimators") else inner:
        _weight_keys(model)
        if hasattr(model, "fit"):
            _check_wrapped(model)


def _spread(pipeline: Any, fit: Callable[..., Any], X: Any, y: Any, params: dict[str, Any]) -> Any:
    if (weight := params.pop("sample_weight", None)) is not None:
        params = dict.fromkeys(_weight_keys(pipeline), weight) | params
    return fit(X, y, **params)


def accept_weights(estimator: Any) -> None:
    """Let the pipelines inside `estimator` take a plain ``sample_weight``.

    A search then weights its scorer as well as its fits, which ``step__sample_weight`` does not.
    """
    for found, _ in list(walk(estimator)):
        if isinstance(found, Pipeline) and found is not estimator:
            intercept(found, "fit", _spread, adds_weights=True)


def route(
    estimators: Mapping[str, Any], params: Any, weight: Array | None, groups: Any, X: Any
) -> list[dict[str, Any]]:
    """The keyword arguments of each model's ``fit``, for all rows."""
    if params is not None and not isinstance(params, Mapping):
        raise TypeError(f"params must be a dict of arguments for fit, got {params!r:.60}.")
    params = dict(params or {})
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    per_row = {f"params[{k!r}]": v for k, v in params.items() if _is_per_row(v, n_rows)}
    check_pairing({"X": X, **per_row}, n_rows)
    if weight is not None and any(key.endswith("sample_weight") for key in params):
        raise ValueError(
            "Weights are given both in params and as sample_weight or exposure, which are used "
            "for fitting too. Pass them once."
        )
    is_routed = sklearn.get_config()["enable_metadata_routing"]
    found, unused = [], set(params)
    for name, estimator in estimators.items():
        own: dict[str, Any] = {}
        found.append(own)
        if isinstance(estimator, FrozenEstimator):
            continue
        routing = get_routing_for_object(estimator) if is_routed else None
        for key, value in params.items():
            inner = _addressed(key, name, estimators)
            if inner == key and routing is not None:
                inner = _requested_as(routing, key)
            if inner is not None:
                own[inner] = value
                unused.discard(key)
        is_router = isinstance(routing, MetadataRouter)
        if is_router and groups is not None and _requested_as(routing, "groups"):
            own.setdefault("groups", np.asarray(groups))
        if weight is not None:
            own |= dict.fromkeys(_route_weights(name, estimator, routing, is_router), weight)
    if unused:
        raise ValueError(
            f"params holds {listing(sorted(unused))}, which no model's fit asks for. With metadata "
            "routing on, request it with set_fit_request."
        )
    return found


def _addressed(key: str, name: str, estimators: Mapping[str, Any]) -> str | None:
    """What model `name` gets of `key`: ``model__key`` goes to that model alone."""
    head, _, rest = key.partition("__")
    if not rest or head not in estimators:
        return key
    is_own_step = head in getattr(estimators[head], "named_steps", ()) and "__" not in rest
    return None if head != name else key if is_own_step else rest


def _requested_as(routing: Any, key: str) -> str | None:
    if isinstance(routing, MetadataRouter):
        return key if routing.consumes("fit", [key]) else None
    requests = routing.fit.requests.items()
    return next((k for k, alias in requests if alias == key or (alias is True and k == key)), None)


def _route_weights(name: str, estimator: Any, routing: Any, is_router: bool) -> list[str]:
    try:
        _check_wrapped(estimator)
        keys = _weight_keys(estimator)
    except TypeError as error:
        raise TypeError(
            f"Model {name!r} would ignore sample_weight or exposure in training: {error}. Choose "
            "an estimator that takes weights."
        ) from None
    if is_router and not routing.consumes("fit", ["sample_weight"]):
        raise ValueError(
            f"Metadata routing is on, and nothing in model {name!r} requests sample_weight. Call "
            "set_fit_request(sample_weight=True) on its final estimator."
        )
    return ["sample_weight"] if is_router else keys
