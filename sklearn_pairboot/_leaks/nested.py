"""Reaching the estimators inside an estimator. Only clones are ever changed."""

import copy
import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Literal, get_args

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._resampling.schemes import Purpose, stream
from .._resampling.splits import is_unseeded

FitMethod = Callable[..., Any]
Hook = Callable[[Any, FitMethod, Any, Any, dict[str, Any]], Any]
"""Called in place of a method, with the estimator, that method, X, y and the other arguments."""


Role = Literal["given weights", "weights", "guard", "queries"]
"""An estimator has one hook of each role at most. They run in this order."""


def is_routed() -> bool:
    """Whether scikit-learn's metadata routing is on."""
    return bool(sklearn.get_config()["enable_metadata_routing"])


def estimators_in(value: Any) -> Iterator[Any]:
    """The estimators in any nesting of lists and dicts, except frozen ones."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        for item in value:
            yield from estimators_in(item)
    elif hasattr(value, "get_params") and not isinstance(value, type | FrozenEstimator):
        yield value


def walk(estimator: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Everything that fitting `estimator` may fit, with its parameters; search grids included."""
    for found in estimators_in(estimator):
        params = found.get_params(deep=False)
        yield found, params
        yield from walk(params)


def grids_of(search: Any) -> list[Mapping[str, Any]]:
    """The spaces that `search` tries; none if it is no search."""
    grids = [getattr(search, name, None) for name in ("param_grid", "param_distributions")]
    return [part for g in grids if g for part in (g if isinstance(g, list | tuple) else [g])]


def is_pairwise(estimator: Any) -> bool:
    """Whether X is a kernel or distances, with a column for each training row."""
    with suppress(AttributeError):  # a model from outside scikit-learn may have no tags
        return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise
    return False


@contextmanager
def seeded_globally(seed: int, number: int) -> Iterator[Callable[..., None]]:
    """Seed NumPy's global state, then restore it, for code such as ``mutual_info_classif``.

    Threads share that state, so only a process's main thread may set it. Within the block, the
    function that is yielded seeds it again, or sets it to a given state.
    """
    if threading.current_thread() is not threading.main_thread():
        yield lambda to=None: None
        return
    state = np.random.get_state(legacy=False)  # noqa: NPY002
    start, is_held = int(stream(seed, Purpose.GLOBAL_STATE, number).integers(2**32)), True

    def rewind(to: Any = None) -> None:
        if is_held:
            np.random.seed(start) if to is None else np.random.set_state(to)  # noqa: NPY002

    rewind()
    try:
        yield rewind
    finally:
        is_held = False
        np.random.set_state(state)  # noqa: NPY002


def seed_unseeded(estimator: Any, generator: np.random.Generator) -> None:
    """Give a seed to every estimator and splitter that has none."""
    for found, params in walk(estimator):
        if params.get("random_state", 0) is None:
            found.set_params(random_state=int(generator.integers(2**31)))
        if is_unseeded(params.get("cv")):
            params["cv"].random_state = int(generator.integers(2**31))


def clone_model(model: Any) -> Any:
    """An unfitted copy that scikit-learn can clone, also inside searches.

    Its ``clone`` rejects an estimator whose ``get_params`` returns copies, as CatBoost's does.
    """
    ready = {}
    for found, params in walk(model):
        if not hasattr(found, "__sklearn_clone__") and any(
            value is not params[name] for name, value in found.get_params(deep=False).items()
        ):
            kind: Any = type(found)
            ready[id(found)] = _subclass(kind, frozenset(), False)(**params)
    if ready:
        frozen = {id(p): p for p in fitted_parts(model) if isinstance(p, FrozenEstimator)}
        model = copy.deepcopy(model, ready | frozen)
    return clone(model, safe=False)


def intercept(
    estimator: Any, method: str, role: Role, hook: Hook, *, adds_weights: bool = False
) -> None:
    """Send calls of `method` through `hook`, in the estimator and in its clones.

    A wrapper would change the parameter names, attributes and ``isinstance`` checks that searches
    and pipelines rely on, so the estimator becomes an instance of a subclass instead.
    """
    kind = type(estimator)
    base, methods, has_weights = vars(kind).get("_made_of", (kind, frozenset(), False))
    estimator.__class__ = _subclass(base, methods | {method}, has_weights or adds_weights)
    estimator._pairboot_hooks = _hooks(estimator) | {role: (method, hook)}


def _hooks(estimator: Any) -> dict[Role, tuple[str, Hook]]:
    return vars(estimator).get("_pairboot_hooks", {})


def is_guarded(estimator: Any) -> bool:
    """Whether `estimator` has a guard, or the one that it is a clone of."""
    return "guard" in _hooks(estimator)


def fitted_parts(estimator: Any) -> Iterator[Any]:
    """`estimator` and every estimator that it holds, fitted copies included."""
    seen, waiting = set(), [estimator]
    while waiting:
        found = waiting.pop()
        if id(found) in seen or isinstance(found, str | type):
            continue
        seen.add(id(found))
        if isinstance(found, FrozenEstimator):
            yield found
        elif isinstance(found, Mapping):
            waiting += found.values()
        elif isinstance(found, list | tuple):
            waiting += found
        elif isinstance(found, np.ndarray):
            waiting += list(np.asarray(found).flat) if found.dtype == object else []
        elif hasattr(found, "__dict__") and (
            hasattr(found, "get_params") or type(found).__module__.startswith("sklearn.")
        ):
            yield found
            waiting += vars(found).values()


def release(estimator: Any) -> Any:
    """Undo `intercept`, in every part of a fitted estimator that is handed to the user."""
    for found in fitted_parts(estimator):
        if made_of := vars(type(found)).get("_made_of"):
            vars(found).pop("_pairboot_hooks", None)
            found.__class__ = made_of[0]
    return estimator


def _hooked(base: Any, method: str, adds_weights: bool) -> FitMethod:
    original = getattr(base, method)
    positional = list(inspect.signature(original).parameters)[3:]

    def call(self: Any, X: Any, y: Any = None, *args: Any, **params: Any) -> Any:
        params |= dict(zip(positional, args, strict=False))
        fit, hooks = functools.partial(original, self), _hooks(self)
        for role in reversed(get_args(Role)):
            if role in hooks and hooks[role][0] == method:
                fit = functools.partial(_through, hooks[role][1], self, fit)
        return fit(X, y, **params)

    def weighted(self: Any, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return call(self, X, y, **weights, **params)

    return weighted if adds_weights and method == "fit" else functools.wraps(original)(call)


def _through(hook: Hook, estimator: Any, fit: FitMethod, X: Any, y: Any, /, **params: Any) -> Any:
    return hook(estimator, fit, X, y, params)


@functools.cache
def _subclass(base: Any, methods: frozenset[str], adds_weights: bool) -> Any:
    made_of = (base, methods, adds_weights)

    def twin_of(self: Any) -> Any:
        if hasattr(base, "__sklearn_clone__"):
            twin = base.__sklearn_clone__(self)
        else:
            twin = type(self)(**clone(self.get_params(deep=False), safe=False))
        if hooks := _hooks(self):
            twin._pairboot_hooks = hooks
        return twin

    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        return _blank, made_of, self.__getstate__()

    namespace = {
        **{method: _hooked(base, method, adds_weights) for method in methods},
        "_made_of": made_of,
        "__sklearn_clone__": twin_of,
        "__reduce_ex__": reduce,
        "__module__": base.__module__,
    }
    return type(base)(base.__name__, (base,), namespace)


def _blank(*made_of: Any) -> Any:
    return object.__new__(_subclass(*made_of))
