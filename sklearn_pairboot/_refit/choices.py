"""What the parts of a fitted model chose for themselves."""

from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator

_TUNED = ("alpha_", "l1_ratio_", "C_", "n_features_", "n_nonzero_coefs_", "best_threshold_")
"""Where scikit-learn's ``*CV`` estimators put their choices."""


class Choice(NamedTuple):
    """`step` is the path to the part that chose, and empty for the model itself."""

    step: str
    parameter: str
    value: Any


def choices_of(model: Any) -> list[Choice]:
    """Of every search, selector and ``*CV`` estimator in `model`, at any depth."""
    return [
        Choice("__".join(path), parameter, _plain(value))
        for path, part in _parts(model, (), set())
        for parameter, value in _chosen(part).items()
    ]


def _chosen(part: Any) -> dict[str, Any]:
    own = vars(part)
    if "best_name_" in own:
        return {"model": own["best_name_"]}
    if isinstance(params := getattr(part, "best_params_", None), Mapping):
        return dict(params)
    if type(part).__name__.endswith("CV"):
        return {k.removesuffix("_"): own[k] for k in _TUNED if own.get(k) is not None}
    return {}


def _parts(value: Any, path: tuple[str, ...], seen: set[int]) -> Iterator[tuple[Any, Any]]:
    inner: list[tuple[tuple[str, ...], Any]] = []
    if id(value) in seen or isinstance(value, type | FrozenEstimator):
        return
    if hasattr(value, "get_params") and hasattr(value, "__dict__"):
        yield path, value
        # An ensemble holds its members twice, and their names say more than their places.
        for name in sorted(vars(value), key=lambda name: not name.startswith("named_")):
            is_inside = name == "best_estimator_" or _are_named(vars(value)[name])
            inner.append((() if is_inside else (name.strip("_"),), vars(value)[name]))
    elif isinstance(value, Mapping):
        inner = [((str(name),), item) for name, item in value.items()]
    elif isinstance(value, list) and _are_named(value):
        inner = [((item[0],), item[1]) for item in value]
    elif isinstance(value, list) and value and hasattr(value[0], "__dict__"):
        inner = [((str(place),), item) for place, item in enumerate(value)]
    elif type(value).__module__.startswith("sklearn.calibration"):
        inner = [((), item) for item in vars(value).values()]
    else:
        return
    seen.add(id(value))
    for names, item in inner:
        yield from _parts(item, path + names, seen)


def _are_named(steps: Any) -> bool:
    return isinstance(steps, Mapping) or (
        isinstance(steps, list)
        and all(isinstance(s, tuple) and len(s) > 1 and isinstance(s[0], str) for s in steps)
    )


def _plain(value: Any) -> Any:
    """A value that can be counted and stored: an estimator or a function becomes its text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.item() if value.size == 1 else value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if value is None or isinstance(value, str | Number):
        return value
    return getattr(value, "__name__", None) or " ".join(repr(value).split())
