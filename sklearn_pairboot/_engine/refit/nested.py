"""Reaching the estimators inside an estimator. Only clones are ever changed."""

import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from ..._resampling.folds import is_unseeded
from ..._resampling.schemes import stream

Hook = Callable[[Any, Callable[..., Any], Any, Any, dict[str, Any]], Any]
"""Called in place of a method, with the estimator, that method, X, y and the other arguments."""


def _estimators_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        for item in value:
            yield from _estimators_in(item)
    elif hasattr(value, "get_params") and not isinstance(value, type | FrozenEstimator):
        yield value


def walk(estimator: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Everything that fitting `estimator` may fit, with its parameters; search grids included."""
    for found in _estimators_in(estimator):
        params = found.get_params(deep=False)
        yield found, params
        yield from walk(params)


def is_pairwise(estimator: Any) -> bool:
    """Whether X is a kernel or distances, with a column for each training row."""
    with suppress(AttributeError):  # a model from outside scikit-learn may have no tags
        return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise
    return False


@contextmanager
def seeded_globally(seed: int, number: int) -> Iterator[None]:
    """Seed NumPy's global state, then restore it, for code such as ``mutual_info_classif``.

    Threads share that state, so only a process's main thread may set it.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    state = np.random.get_state(legacy=False)  # noqa: NPY002
    np.random.seed(int(stream(seed, 6, number).integers(2**32)))  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def seed_unseeded(estimator: Any, generator: np.random.Generator) -> None:
    """Give a seed to every estimator and splitter that has none."""
    for found, params in walk(estimator):
        if params.get("random_state", 0) is None:
            found.set_params(random_state=int(generator.integers(2**31)))
        if is_unseeded(params.get("cv")):
            params["cv"].random_state = int(generator.integers(2**31))


def intercept(estimator: Any, method: str, hook: Hook, *, adds_weights: bool = False) -> None:
    """Send calls of `method` through `hook`, in the estimator and in its clones.

    A wrapper would change the parameter names, attributes and ``isinstance`` checks that searches
    and pipelines rely on, so the estimator becomes an instance of a subclass instead.
    """
    if not is_intercepted(estimator):
        estimator.__class__ = _subclass(estimator.__class__, method, adds_weights)
    estimator._hook = hook


def is_intercepted(estimator: Any) -> bool:
    """Whether `intercept` has changed `estimator`, or the one that it is a clone of."""
    return "_hook" in vars(estimator)


def release(estimator: Any) -> Any:
    """Undo `intercept`, in every part of a fitted estimator that is handed to the user."""
    seen, waiting = set(), [estimator]
    while waiting:
        found = waiting.pop()
        if id(found) in seen or isinstance(found, str | type | FrozenEstimator):
            continue
        seen.add(id(found))
        if isinstance(found, Mapping):
            waiting += found.values()
        elif isinstance(found, list | tuple):
            waiting += found
        elif isinstance(found, np.ndarray):
            waiting += list(np.asarray(found).flat) if found.dtype == object else []
        elif hasattr(found, "__dict__") and (
            hasattr(found, "get_params") or type(found).__module__.startswith("sklearn.")
        ):
            if is_intercepted(found):
                del found._hook
                found.__class__ = type(found).__base__
            waiting += vars(found).values()
    return estimator


@functools.cache
def _subclass(base: Any, method: str, adds_weights: bool) -> type:
    original = getattr(base, method)
    positional = list(inspect.signature(original).parameters)[3:]

    def call(self: Any, X: Any, y: Any = None, *args: Any, **params: Any) -> Any:
        params |= dict(zip(positional, args, strict=False))
        if not is_intercepted(self):
            return original(self, X, y, **params)
        return self._hook(self, functools.partial(original, self), X, y, params)

    def weighted(self: Any, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return call(self, X, y, **weights, **params)

    def clone(self: Any) -> Any:
        twin = base.__sklearn_clone__(self)
        if is_intercepted(self):
            twin._hook = self._hook
        return twin

    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        return _blank, (base, method, adds_weights), self.__getstate__()

    namespace = {
        method: weighted if adds_weights else functools.wraps(original)(call),
        "__sklearn_clone__": clone,
        "__reduce_ex__": reduce,
        "__module__": base.__module__,
    }
    return type(base)(base.__name__, (base,), namespace)


def _blank(base: type, method: str, adds_weights: bool) -> Any:
    return object.__new__(_subclass(base, method, adds_weights))
