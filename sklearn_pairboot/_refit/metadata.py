"""Which weights, groups and ``params`` each model's ``fit`` is given."""

import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from .._arguments.problem import Problem
from .._cohort.columns import listing
from .._cohort.pairing import check_pairing, count_rows
from .._compat import own_fit_requests, take_apart
from .._leaks.fit_params import argument_of, follows_rows, length_of, per_row_parts
from .._leaks.nested import is_pairwise, is_routed, walk
from .._metrics.scoring import MetricFunction
from .rankers import route_queries
from .weights import refuse_samplers, route_weights

_OF_ROWS = re.compile(r"sample_weight|groups|qid|group_id")
_OFFSETS = ("base_margin", "init_score", "baseline", "offset", "offsets")
_ANSWERS = ("predict", "predict_proba", "decision_function", "transform")


def route(problem: Problem) -> list[dict[str, Any]]:
    """The keyword arguments of each model's ``fit``, for all rows."""
    estimators, params, sample = problem.estimators, problem.params, problem.cohort.sample
    X, groups, weight, n_rows = (
        problem.inputs["X"],
        problem.inputs["groups"],
        sample.weight,
        sample.n_rows,
    )
    for key, value in params.items():
        for part in per_row_parts(key, value, n_rows):
            check_pairing({"X": X, f"params[{key!r}]": part}, n_rows)
        _check_address(key, params, estimators)
    found, unused = [], set(params) - problem.params_of_scorers
    for name, estimator in estimators.items():
        own: dict[str, Any] = {}
        found.append(own)
        if isinstance(estimator, FrozenEstimator):
            continue
        routing = get_routing_for_object(estimator) if is_routed() else None
        # What is addressed to this model comes last, and so replaces what goes to all.
        for key in sorted(params, key=lambda key: key.startswith(f"{name}__")):
            inner = _addressed(key, name, estimators)
            if inner == key and routing is not None:
                inner = _requested_as(estimator, key)
            if inner is not None:
                _check_follows_rows(name, estimator, key, params[key], X)
                own[inner] = params[key]
                unused.discard(key)
        is_router = isinstance(routing, MetadataRouter)
        if is_router and groups is not None and _requested_as(estimator, "groups"):
            own.setdefault("groups", np.asarray(groups))
        for key, column in sample.outcome.columns.items() if is_router else ():
            if _requested_as(estimator, key) == key:
                own.setdefault(key, column)
        if weight is not None:
            own |= dict.fromkeys(route_weights(name, estimator, routing), weight)
        own |= route_queries(name, estimator, X, own, problem.cohort.inner_group, weight)
        _check_inner_scorers(name, estimator, own)
    if unused:
        raise ValueError(
            f"params holds {listing(sorted(unused))}, which no model's fit asks for. With metadata "
            "routing on, request it with set_fit_request or set_score_request."
        )
    return found


def _check_inner_scorers(name: str, estimator: Any, given: Mapping[str, Any]) -> None:
    """A search whose scorer lacks a column would only warn, and keep its first candidate."""
    for found, params in walk(estimator):
        scoring = params.get("scoring")
        for scorer in scoring.values() if isinstance(scoring, Mapping) else [scoring]:
            if (parts := take_apart(scorer)) is None or not isinstance(
                parts.function, MetricFunction
            ):
                continue
            for needed in parts.function.needed:
                if not is_routed() or parts.requests.get(needed) not in given:
                    raise ValueError(
                        f"Model {name!r} holds a {type(found).__name__} whose scorer needs "
                        f"{needed!r}. Call sklearn.set_config(enable_metadata_routing=True), and "
                        "pass it to fit: as groups, or in score_params or params."
                    )


def _addressed(key: str, name: str, estimators: Mapping[str, Any]) -> str | None:
    """What model `name` gets of `key`: ``model__key`` goes to that model alone."""
    head, _, rest = key.partition("__")
    if not rest or head not in estimators:
        return key
    is_own_step = head in getattr(estimators[head], "named_steps", ()) and "__" not in rest
    return None if head != name else key if is_own_step else rest


def _check_address(key: str, params: Mapping[str, Any], estimators: Mapping[str, Any]) -> None:
    head, _, rest = key.partition("__")
    if not rest or "__" in rest or head not in estimators:
        return
    for name, estimator in estimators.items():
        is_open = name != head and f"{name}__{key}" not in params
        is_fitted_here = not isinstance(estimator, FrozenEstimator)
        if is_open and is_fitted_here and head in getattr(estimator, "named_steps", ()):
            raise ValueError(
                f"params[{key!r}] could be for the model {head!r} alone, or also for the step "
                f"{head!r} of model {name!r}. Add {f'{name}__{key}'!r} if it is for both; if not, "
                "give the model another name."
            )


def _requested_as(estimator: Any, key: str) -> str | None:
    """The argument of ``fit`` under which `estimator` has asked for the metadata `key`."""
    routing = get_routing_for_object(estimator)
    is_router = isinstance(routing, MetadataRouter)
    for name, alias in (own_fit_requests(estimator) if is_router else routing.fit.requests).items():
        if alias == key or (alias is True and name == key):
            return name
    return key if is_router and routing.consumes("fit", [key]) else None


def _receivers(estimator: Any, key: str) -> Iterator[tuple[Any, str]]:
    """Each part of a model, with the name under which it would get `key`."""
    for found, _ in walk(estimator):
        requested = is_routed() and _requested_as(found, argument_of(key))
        yield found, requested or argument_of(key)
    yield estimator, argument_of(key)  # a model without get_params


def _predicts_with(estimator: Any, argument: str) -> bool:
    methods = (getattr(estimator, name) for name in _ANSWERS if hasattr(estimator, name))
    return any(argument in list(inspect.signature(method).parameters)[1:] for method in methods)


def _check_follows_rows(name: str, estimator: Any, key: str, value: Any, X: Any) -> None:
    """Raise for a parameter whose meaning would change on a resample's rows."""
    n_rows, subject = count_rows(X, "X"), f"params[{key!r}]"
    is_per_row = follows_rows(key, value, n_rows)
    if not is_per_row and length_of(value) is None:
        return
    for found, argument in _receivers(estimator, key):
        if argument == "sample_weight":
            refuse_samplers(name, estimator)
        elif argument in _OFFSETS or (is_per_row and _predicts_with(found, argument)):
            raise ValueError(
                f"{subject} is part of each row's prediction, but params reach only fit, so model "
                f"{name!r} would predict without it. For the log of an exposure, leave it out and "
                "pass exposure= to fit. Otherwise make it a column of X, and wrap the model so "
                "that its fit and predict both read that column."
            )
        elif argument in ("group", "pairs") and not is_per_row:
            raise ValueError(
                f"{subject} refers to rows by their positions, but every resample trains on other "
                "rows. Leave it out, and pass each row's query as groups: LightGBM's ranker then "
                "gets their sizes, XGBoost's its qid and CatBoost's its group_id. Wrap any other "
                "model so that its fit counts them in a column of X."
            )
    is_square = getattr(X, "shape", ())[1:] == (n_rows,) and not is_pairwise(estimator)
    if is_per_row and is_square and not _OF_ROWS.fullmatch(argument_of(key)):
        raise ValueError(
            f"{subject} has {n_rows} entries, and X has as many rows as columns, so it is unclear "
            "which they belong to. Make a value per row a column of X, and give a value per "
            "column to the model's constructor."
        )
