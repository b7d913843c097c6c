"""Finished resamples on disk, under a digest of everything that decides them."""

import dis
import os
import sys
import sysconfig
from types import CodeType, FunctionType
from typing import Any

import joblib
import numpy as np
import sklearn
from joblib.hashing import NumpyHasher

from ..._version import __version__

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_DATA = (str, bytes, int, float, tuple, frozenset, list, dict, np.ndarray, np.generic, FunctionType)


def _is_users(definition: Any) -> bool:
    module = definition.__module__ or ""
    if module.partition(".")[0] in ("sklearn", "sklearn_pairboot", *sys.stdlib_module_names):
        return False
    path = getattr(sys.modules.get(module), "__file__", None)
    return path is None or not path.startswith(_INSTALLED)


class _Hasher(NumpyHasher):
    """Reads the user's functions and classes by their code: a name says nothing of an edit."""

    def __init__(self) -> None:
        super().__init__(hash_name="sha1", coerce_mmap=True)
        self.described: set[Any] = set()

    def save(self, obj: Any) -> None:
        if isinstance(obj, CodeType):
            obj = (obj.co_code, obj.co_consts, obj.co_names)
        elif isinstance(obj, frozenset):
            obj = sorted(map(repr, obj))
        elif isinstance(obj, FunctionType | type):
            if _is_users(obj) or "<" in obj.__qualname__:
                is_new = obj not in self.described
                self.described.add(obj)
                obj = (obj.__qualname__, _contents(obj) if is_new else None)
            else:
                package = sys.modules.get((obj.__module__ or "").partition(".")[0])
                obj = (obj.__module__, obj.__qualname__, str(getattr(package, "__version__", "")))
        super().save(obj)

    def memoize(self, obj: Any) -> None:
        # Whether equal tuples are one object differs between runs, and must not count.
        if not isinstance(obj, tuple):
            super().memoize(obj)


def _function_of(member: Any) -> Any:
    """The function behind a property, a static or class method, or a decorator."""
    for name in ("fget", "fn", "__func__", "__wrapped__"):
        member = getattr(member, name, member)
    return member


def _contents(definition: Any) -> list[Any]:
    if isinstance(definition, type):
        return [definition.__bases__, _reachable_code([definition])]
    named = [definition.__globals__.get(name) for name in _global_names(definition.__code__)]
    return [
        definition.__code__,
        definition.__defaults__,
        definition.__kwdefaults__,
        [cell.cell_contents for cell in definition.__closure__ or ()],
        [value for value in named if isinstance(value, _DATA) or hasattr(value, "iloc")],
        _reachable_code(named),
    ]


def _reachable_code(values: list[Any]) -> list[Any]:
    """The code of the user's functions and classes among `values`, and of those that they name.

    The variables that a class reads are left out: counters and logs change in every fit.
    """
    found, seen, waiting = [], set(), list(values)
    while waiting:
        value = waiting.pop()
        if not isinstance(value, FunctionType | type) or value in seen or not _is_users(value):
            continue
        seen.add(value)
        if isinstance(value, type):
            members = [member for member in vars(value).values() if not isinstance(member, type)]
            waiting += [*value.__bases__, *map(_function_of, members)]
        else:
            found.append((value.__name__, value.__code__, value.__defaults__))
            waiting += map(value.__globals__.get, _global_names(value.__code__))
    return found


def _global_names(code: CodeType) -> list[str]:
    names = [i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL"]
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return names + [name for constant in inner for name in _global_names(constant)]


def digest(value: Any) -> str:
    """Equal for equal data, parameters and code, in any process."""
    return str(_Hasher().hash(value))


def _resample(study: str, split: str, result: Any) -> Any:
    return result


def read_memory(memory: Any) -> Any:
    """A ``joblib.Memory`` that has a place on disk, or None."""
    if isinstance(memory, str | os.PathLike):
        return joblib.Memory(os.fspath(memory), verbose=0)
    if memory is not None and not isinstance(memory, joblib.Memory):
        raise TypeError(f"memory must be a folder or a joblib.Memory, got {memory!r:.60}.")
    return None if memory is None or memory.location is None else memory


class Store:
    """Only the calling process reads and writes, so workers need no shared disk."""

    def __init__(self, memory: Any, study: Any) -> None:
        self.entry = memory.cache(_resample, ignore=["result"], verbose=0)
        # joblib takes the first look-up in a folder for a miss, until it has recorded the function.
        self.entry("", "", None)
        try:
            self.study = digest([study, __version__, sklearn.get_config()])
        except Exception as error:
            raise TypeError(
                "memory needs models, scorers and data that can be pickled, to tell when they "
                f"change, but: {error}. Leave memory out."
            ) from error

    def has(self, split: str) -> bool:
        return bool(self.entry.check_call_in_cache(self.study, split, None))

    def load(self, split: str) -> Any:
        """The stored result, or None if it cannot be read."""
        return self.entry(self.study, split, None)

    def save(self, split: str, result: Any) -> None:
        self.entry.call(self.study, split, result)
