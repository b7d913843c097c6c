"""Which arguments of ``fit`` have an entry per row, and so follow the rows into a split."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from .._counts import Array
from .._predict.rows import take_rows

_OF_VALIDATION = re.compile(
    r"eval_.*|.*_eval_set|validation_(data|set)|(x|y|sample_weight)_val(id)?", re.IGNORECASE
)
_OF_COLUMNS = re.compile(
    r"(cat|categorical|text|embedding)_features?|feature_(names?|weights)|(coef|intercept)_init"
    r"|callbacks|classes"
)


def argument_of(key: str) -> str:
    """A key of ``params`` without the names of models and steps."""
    return key.rpartition("__")[2]


def is_validation(key: str) -> bool:
    """Whether a fit parameter describes other rows than those trained on."""
    return bool(_OF_VALIDATION.fullmatch(argument_of(key)))


def length_of(value: Any) -> int | None:
    if hasattr(value, "shape"):
        return value.shape[0] if len(value.shape) else None
    is_sized = isinstance(value, Sequence) or hasattr(value, "__array__")
    return len(value) if is_sized and not isinstance(value, str | bytes) else None


def _map_rows(key: str, value: Any, n_rows: int, change: Any) -> Any:
    """`value`, with `change` made to it, or to its parts, where they have an entry per row."""
    if is_validation(key) or _OF_COLUMNS.fullmatch(argument_of(key)):
        return value  # whatever its length
    if length_of(value) == n_rows:
        return change(value)
    if type(value) is dict:
        return {name: _map_rows(key, part, n_rows, change) for name, part in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_map_rows(key, part, n_rows, change) for part in value)
    return value


def per_row_parts(key: str, value: Any, n_rows: int) -> list[Any]:
    found: list[Any] = []
    _map_rows(key, value, n_rows, found.append)
    return found


def follows_rows(key: str, value: Any, n_rows: int) -> bool:
    """Whether a fit parameter, or a part of it, is cut down to the rows trained on."""
    return bool(per_row_parts(key, value, n_rows))


def take_params(params: Mapping[str, Any], rows: Array, n_rows: int) -> dict[str, Any]:
    """Fit parameters for some rows: those with a value per row follow them."""
    return {
        key: _map_rows(key, value, n_rows, lambda part: take_rows(part, rows))
        for key, value in params.items()
    }
