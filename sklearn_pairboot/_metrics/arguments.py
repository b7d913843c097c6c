"""The arguments that a user has fixed in a scorer, and which of them hold a value per row."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain, combinations
from types import FunctionType
from typing import Any

import numpy as np
import pandas as pd

from .._cohort.columns import listing, refuse_missing
from .._counts import Array
from .._predict.cells import as_rows
from .._predict.isolation import private_copy
from .probes import is_defined, is_same

Slot = int | str
"""The position of a leading argument, or a keyword."""

ANY_COLUMN = "**"
"""Among the columns of a metric, says that it takes them all."""

_MOST_COLUMNS = 6  # that are tried in every combination


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """The parameters of `function`, or none if it will not say."""
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def takes_arguments(function: Callable[..., Any], n: int, *, is_exact: bool = False) -> bool:
    """Whether `function` may take `n` positional arguments; if `is_exact`, and need no others."""
    if isinstance(function, np.ufunc):
        return function.nin == n
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return True
    try:
        (signature.bind if is_exact else signature.bind_partial)(*range(n))
    except TypeError:
        return False
    return True


def named_parameters(function: Callable[..., Any], n_leading: int) -> dict[str, bool]:
    """The keywords that are open after so many positional arguments, and whether each is needed."""
    fixed = unbind(function, {})[1]
    return {
        name: p.default is p.empty
        for place, (name, p) in enumerate(parameters_of(function).items())
        if p.kind == p.KEYWORD_ONLY or (p.kind == p.POSITIONAL_OR_KEYWORD and place >= n_leading)
        if name not in fixed
    }


def read_column(column: Any, name: str) -> Array:
    """An entry of ``score_params``, as a copy."""
    values: Array = private_copy(as_rows(column, name))
    refuse_missing(pd.isna(values), values, name)
    return values


def unbind(
    function: Callable[..., Any], given: Mapping[str, Any]
) -> tuple[Callable[..., Any], dict[Slot, Any]]:
    """The function inside any partials, and the arguments that they and `given` fix."""
    leading: tuple[Any, ...] = ()
    keywords: dict[Any, Any] = dict(given)
    while type(function) is partial:  # a subclass may call in its own way
        leading, keywords = function.args + leading, function.keywords | keywords
        function = function.func
    return function, dict(enumerate(leading)) | keywords


def is_of_sklearn(function: Callable[..., Any]) -> bool:
    """Whether `function` is scikit-learn's own; ``wraps`` copies a module's name, but not this."""
    modules = [
        getattr(function, "__globals__", {}).get("__name__"),
        type(function) is FunctionType and function.__module__,
    ]
    return all(str(module).startswith("sklearn.") for module in modules)


def could_be_column(value: Any, n_rows: int) -> bool:
    """Whether `value` is as long as the cohort."""
    if isinstance(value, str | bytes | Mapping | set | frozenset | type):
        return False
    if (shape := getattr(value, "shape", None)) is not None:
        return isinstance(shape, tuple) and shape[:1] == (n_rows,)
    return hasattr(value, "__len__") and hasattr(value, "__getitem__") and len(value) == n_rows


def find_columns(
    candidates: Mapping[Slot, Any],
    score: Callable[[tuple[Slot, ...], Array], Array],
    n_rows: int,
    name: str,
) -> tuple[Slot, ...]:
    """Those of `candidates` that belong to the rows, and are not, say, costs of as many classes.

    ``score(keys, rows)`` cuts the arguments under `keys` along with the rows. With the right ones
    cut, the scorer takes any number of rows, and their order makes no difference.
    """
    certain = tuple(key for key in candidates if key == "sample_weight")
    doubtful = [key for key in candidates if key not in certain]
    if n_rows == 1 or not 0 < len(doubtful) <= _MOST_COLUMNS:
        return tuple(candidates)
    rows, generator = np.arange(n_rows), np.random.default_rng(0)
    orders = [generator.permutation(n_rows) for _ in range(3)]
    fewer = np.sort(orders[0][: (3 * n_rows + 1) // 4])
    sizes = range(len(doubtful) + 1)
    choices = [certain + c for c in chain.from_iterable(combinations(doubtful, k) for k in sizes)]
    possible = [
        keys
        for keys in choices
        if is_defined(score(keys, rows))
        and (is_defined(score(keys, fewer)) or is_defined(score(keys, rows.repeat(2))))
    ]
    steady = [
        keys
        for keys in possible
        if all(is_same(score(keys, order), score(keys, rows)) for order in orders)
    ]
    if not steady:  # ties or a series make the order matter anyway
        return possible[0] if possible else choices[-1]
    for keys in steady[1:]:
        either = [k for k in keys if k not in steady[0] and not _is_grid(k, candidates[k])]
        if either and set(keys) == {*steady[0], *either}:
            cut, whole = score(keys, fewer), score(steady[0], fewer)
            if is_defined(cut) and not is_same(cut, whole):
                raise ValueError(
                    f"The scorer {name!r} is given {listing(either)}, as long as there are rows, "
                    "but never pairs it with them, so it could be a column or a constant. If it "
                    "belongs to the rows, use it row by row, or pass it to fit as exposure or "
                    "sample_weight; if not, let the function read it from a variable."
                )
    return steady[0]


def _is_grid(key: Slot, value: Any) -> bool:
    """Whether an argument lists classes, or thresholds in rising order."""
    values = np.asarray(value, dtype=object)
    is_numeric = values.ndim == 1 and all(isinstance(v, int | float) for v in values)
    return key in ("labels", "classes") or (is_numeric and bool((np.diff(values) > 0).all()))
