"""Telling the rankers of LightGBM, XGBoost and CatBoost which rows make a query."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._cohort.groups import lies_within
from .._counts import Array
from .._leaks.fit_params import argument_of, take_params
from .._leaks.nested import FitMethod, grids_of, intercept, is_routed, walk
from .._predict.rows import take_rows

_ARGUMENTS = {"LGBMRanker": "group", "XGBRanker": "qid", "CatBoostRanker": "group_id"}


def _argument(estimator: Any) -> str | None:
    """Under which a ranker's ``fit`` takes the queries; None for any other model."""
    names = (kind.__name__ for kind in type(estimator).__mro__)
    return next((_ARGUMENTS[name] for name in names if name in _ARGUMENTS), None)


def _locate(estimator: Any) -> tuple[Any, str]:
    """The model inside pipelines and searches, and the prefix by which its arguments reach it."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        model, prefix = _locate(last)
        return model, f"{name}__{prefix}"
    return _locate(estimator.estimator) if grids_of(estimator) else (estimator, "")


def route_queries(
    name: str, estimator: Any, X: Any, params: dict[str, Any], query: Array | None, weight: Any
) -> dict[str, Array]:
    """The argument of ``fit`` that gives a ranker each row's `query`, unless `params` has it."""
    ranker, prefix = _locate(estimator)
    argument = _argument(ranker)
    if argument is None or argument in map(argument_of, params):
        return {}
    kind = f"Model {name!r} holds the ranker {type(ranker).__name__}"
    if query is None:
        if argument == "qid" and _has_qid(X):
            return {}
        raise ValueError(f"{kind}, which trains on queries. Pass each row's query as groups.")
    if argument != "group" and weight is not None and not lies_within(query, weight):
        raise ValueError(
            f"{kind}, which weights whole queries, so sample_weight must be the same on all rows "
            "of one."
        )
    if any(hasattr(part, "fit_resample") for part, _ in walk(estimator) if part is not estimator):
        raise TypeError(f"{kind}, and a sampler, which would part the rows from their queries.")
    if is_routed() and ranker is not estimator:
        if not hasattr(ranker, "set_fit_request"):
            raise TypeError(
                f"{kind}, which takes no part in metadata routing, so its queries cannot reach "
                "it. Turn routing off."
            )
        ranker.set_fit_request(**{argument: True})
        prefix = ""
    intercept(ranker, "fit", "queries", _by_query)
    return {prefix + argument: query}


def _has_qid(X: Any) -> bool:
    """XGBoost reads the queries from a column of that name, and then refuses any others."""
    return "qid" in getattr(X, "columns", ())


def _by_query(ranker: Any, fit: FitMethod, X: Any, y: Any, params: dict[str, Any]) -> Any:
    """Fit on the rows sorted by query, with the queries in the library's own form."""
    argument = _argument(ranker)
    assert argument is not None
    order = np.argsort(params[argument], kind="stable")
    X, y, params = take_rows(X, order), take_rows(y, order), take_params(params, order, order.size)
    _, first, sizes = np.unique(params[argument], return_index=True, return_counts=True)
    if argument == "group":
        return fit(X, y, **params | {"group": sizes})
    if (weight := params.pop("sample_weight", None)) is not None:
        # CatBoost's pairwise losses ignore the weights of rows.
        of_queries = {"sample_weight": np.asarray(weight)[first]}
        params |= of_queries if argument == "qid" else {"group_weight": weight}
    if argument == "qid" and _has_qid(X):
        X = X.assign(qid=params.pop("qid"))
    return fit(X, y, **params)
