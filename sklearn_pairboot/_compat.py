"""Every private or undocumented name of another library that this package relies on."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, NamedTuple

import numba
from joblib.hashing import NumpyHasher
from joblib.parallel import LokyBackend, MultiprocessingBackend, get_active_backend
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing

from ._version import __version__

safe_indexing = _safe_indexing
Hasher: Any = NumpyHasher
_SCORER_TYPE = type(make_scorer(max))


class ScorerParts(NamedTuple):
    """The arguments of ``make_scorer``."""

    function: Callable[..., Any]
    sign: int
    kwargs: dict[str, Any]
    methods: tuple[str, ...]
    requests: dict[str, str]
    """Parameters, and the metadata that ``set_score_request`` has asked for them."""
    weights: str | bool | None
    """The metadata that it has asked for as ``sample_weight``; False if it has declined any."""
    declined: tuple[str, ...]
    """The parameters for which it has asked for none."""


def function_of(name: str) -> Any:
    """The function behind a scorer's name."""
    parts = take_apart(get_scorer(name))
    return parts and parts.function


def take_apart(scorer: Any) -> ScorerParts | None:
    """What `scorer` was made from, if ``make_scorer`` made it; else it is replayed whole."""
    if type(scorer) is not _SCORER_TYPE:  # a subclass may score in its own way
        return None
    try:
        methods = scorer._response_method or "predict"
        methods = (methods,) if isinstance(methods, str) else tuple(methods)
        made_from = scorer._score_func, scorer._sign, dict(scorer._kwargs), methods
    except AttributeError:
        return None
    is_set = hasattr(scorer, "_metadata_request")
    asked = scorer.get_metadata_routing().score.requests if is_set else {}
    requests = {name: name if alias is True else alias for name, alias in asked.items() if alias}
    weights = requests.pop("sample_weight", False if asked.get("sample_weight") is False else None)
    declined = tuple(name for name, alias in asked.items() if alias is False)
    return ScorerParts(*made_from, requests, weights, declined)


def own_fit_requests(estimator: Any) -> dict[str, Any]:
    """What ``set_fit_request`` has asked for. A router's public routing mixes in its parts'."""
    asked = getattr(estimator, "_metadata_request", None)
    return {} if asked is None else asked.fit.requests


class TakesWeights:
    """Without metadata routing, a search asks every scorer in a dict whether it does."""

    def _accept_sample_weight(self) -> bool:
        return True


@contextmanager
def rounds_passed_through(search: Any, change: Callable[[Any], Any]) -> Iterator[None]:
    """A halving search thins its splits anew in each round. Have `change` see each round's."""
    run = search._run_search

    @wraps(run)
    def run_changed(evaluate: Callable[..., Any], **options: Any) -> Any:
        def changed(candidates: Any, cv: Any = None, *args: Any, **more: Any) -> Any:
            return evaluate(candidates, check_cv(change(list(cv.split(None, None)))), *args, **more)

        return run(changed, **options)

    search._run_search = run_changed
    try:
        yield
    finally:
        del search._run_search


def backend_starts_processes() -> bool:
    """Whether joblib's active backend would start workers on this machine."""
    return isinstance(get_active_backend()[0], LokyBackend | MultiprocessingBackend)


def backend_streams() -> bool:
    """Whether joblib's active backend can return results as they come."""
    return getattr(get_active_backend()[0], "supports_return_generator", False)


class _SealedEntries(CompileResultCacheImpl):
    """Numba runs whatever machine code a file holds, so each entry carries a checksum."""

    def get_filename_base(self, *parts: str) -> str:
        # A release may change an inlined piece and leave the kernel's own file as it was.
        return f"{super().get_filename_base(*parts)}.{__version__}"

    def _seal(self, payload: bytes) -> bytes:
        # A write that fails leaves the new index pointing at the code of an earlier source.
        source = (self.locator.get_source_stamp(), numba.__version__)
        return hashlib.sha256(repr(source).encode() + payload).digest()

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        payload = dumps(super().reduce(compiled))
        return self._seal(payload), payload

    def rebuild(self, context: Any, entry: tuple[bytes, bytes]) -> Any:
        seal, payload = entry
        is_whole = seal == self._seal(payload)
        return super().rebuild(context, pickle.loads(payload)) if is_whole else None


class _DispensableCache(FunctionCache):
    """The cache only saves time: what cannot be read is compiled, and saved again if it can be."""

    _impl_class = _SealedEntries

    def load_overload(self, arguments: Any, context: Any) -> Any:
        try:
            found = super().load_overload(arguments, context)
        except Exception:  # noqa: BLE001 - a damaged pickle may raise anything
            with suppress(OSError):
                self.flush()
            return None
        return found if found is not None and found.signature.args == tuple(arguments) else None

    def save_overload(self, arguments: Any, compiled: Any) -> None:
        with suppress(Exception):  # saving reads the index too
            super().save_overload(arguments, compiled)


def cache_on_disk(compiled: Any, function: Callable[..., Any]) -> None:
    """Numba's ``cache=True``, but for a damaged entry being compiled again."""
    compiled._cache = _DispensableCache(function)
