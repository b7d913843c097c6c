"""Digests of a model: by the names of its code, and by all that this code can read."""

import dis
import os
import re
import sys
from collections.abc import Iterator
from numbers import Real
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn.frozen import FrozenEstimator

from .._compat import Hasher
from .._predict.isolation import has_changeable_cells
from .._version import current_versions

_LIBRARIES = {
    *("sklearn", "sklearn_pairboot", "numpy", "scipy", "pandas", "polars", "pyarrow", "joblib"),
    *("lightgbm", "xgboost", "catboost", "imblearn", "sksurv", "builtins", "abc", "collections"),
    *("copy", "copyreg", "functools", "itertools", "math", "numbers", "operator", "_operator"),
    *("re", "types", "typing", "warnings", "_warnings", "_functools", "logging"),
}
"""Known by their versions: unless they are told to read, they compute from their arguments."""
_READS = re.compile(
    r"_*(open|input|eval|exec|globals|import|builtins|now|today|os|sys|io|memmap)_*"
    r"|(load|read|scan|fetch)(_\w+|txt)?|\w*(from(_?file|txt|regex)|File|Store|DataSource)"
    r"|LazyFrame|LazyGroupBy|SQLContext|\w*(Dataset|Scanner|Reader)"
)
_KNOWN = _LIBRARIES | sys.stdlib_module_names
_INSTALLED = re.compile(r"\b(site|dist)-packages\b")
_BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"}
_WRITTEN_IN_PYTHON = 1 << 9  # the flag of a heap type
_MOST_CODE = 2000  # functions and classes; more is a library that we do not know


class _NameHasher(Hasher):
    def __init__(self) -> None:
        super().__init__(hash_name="sha1", coerce_mmap=True)

    def save(self, obj: Any) -> None:
        if isinstance(obj, frozenset):
            obj = sorted(map(repr, obj))
        elif isinstance(obj, FunctionType | type):
            obj = _name(obj)
        elif isinstance(obj, stats.rv_continuous | stats.rv_discrete):
            # The rest of it is NumPy's global state, which a search does not draw from.
            obj = (
                type(obj),
                {k: v for k, v in vars(obj).items() if isinstance(v, Real | np.ndarray)},
            )
        elif isinstance(obj, FrozenEstimator):
            obj = (FrozenEstimator, type(obj.estimator))  # a fit may hold timings
        super().save(obj)

    def memoize(self, obj: Any) -> None:
        # Whether equal tuples are one object differs between runs, and must not count.
        if not isinstance(obj, tuple):
            super().memoize(obj)


def digest_of_names(value: Any) -> str:
    """A digest that knows code by its name alone."""
    return str(_NameHasher().hash(value))


class Sources(NamedTuple):
    """A `digest` of a model's own code, and of every variable that this code names."""

    digest: str
    is_whole: bool
    """False wherever that may not be all that a fit reads: then only fitting can tell the rest."""


def read_sources(model: Any, X: Any) -> Sources:
    hasher = _SourceHasher()
    hasher.expect(_package(type(X)) in _LIBRARIES and not has_changeable_cells(X))
    digest = hasher.hash([model, current_versions(), sys.version])
    return Sources(digest_of_names([digest, list(hasher.files.values())]), hasher.is_whole)


def _package(obj: Any) -> str:
    # A decorator takes over the __module__ of what it wraps, but not its globals.
    name = obj.__globals__.get("__name__") if isinstance(obj, FunctionType) else obj.__module__
    return str(name).partition(".")[0]


def _version(module: str | None) -> str:
    return str(getattr(sys.modules.get((module or "").partition(".")[0]), "__version__", ""))


def _name(code: Any) -> tuple[str, str, str]:
    return code.__module__, code.__qualname__, _version(code.__module__)


class _SourceHasher(_NameHasher):
    def __init__(self) -> None:
        super().__init__()
        self._seen: dict[int, tuple[int, Any]] = {}
        self.files: dict[str, bytes] = {}
        self.is_whole = True

    def expect(self, is_readable: Any) -> bool:
        """Note where the code may read what no digest of it holds."""
        self.is_whole &= bool(is_readable)
        return bool(is_readable)

    def save(self, obj: Any) -> None:
        try:
            if isinstance(obj, str):
                self.expect(obj not in ("file", "filename") and not os.path.isfile(obj))
            elif id(obj) in self._seen:
                obj = ("seen", self._seen[id(obj)][0])
            elif (contents := self._contents(obj)) is not None:
                self._seen[id(obj)] = len(self._seen), obj
                obj = contents if self.expect(len(self._seen) < _MOST_CODE) else None
            super().save(obj)
        except Exception:  # noqa: BLE001 - whatever cannot be read through
            self.is_whole = False

    def _is_own(self, module: str) -> bool:
        """Whether this is the user's Python code. Any other is not read through."""
        package = module.partition(".")[0]
        if package in _LIBRARIES:
            return False
        source = getattr(sys.modules.get(module), "__file__", None) or ".py"
        if package in sys.stdlib_module_names or not source.endswith((".py", "<stdin>")):
            return self.expect(False)
        if not _INSTALLED.search(source):
            return True
        if source not in self.files:
            self.files[source] = Path(source).read_bytes()  # an edit may keep the version
        return self.expect(False)

    def _contents(self, obj: Any) -> tuple[Any, ...] | None:
        """What stands for `obj`, where its pickle would say too little."""
        if isinstance(obj, FunctionType):
            return self._of_function(obj)
        if isinstance(obj, type):
            return self._of_class(obj)
        if isinstance(obj, ModuleType):
            if not self._is_own(obj.__name__):
                self.expect(not _READS.fullmatch(obj.__name__.rpartition(".")[2]))
                return obj.__name__, _version(obj.__name__)
            return (obj.__name__, {k: v for k, v in vars(obj).items() if not k.startswith("__")})
        if isinstance(obj, BuiltinFunctionType):
            self.expect(not self._is_own(obj.__module__ or "builtins"))
            self.expect(not _READS.fullmatch(obj.__name__))
            return None
        if isinstance(obj, property):
            return obj.fget, obj.fset
        if isinstance(obj, staticmethod | classmethod):
            return type(obj), obj.__func__
        return self._of_instance(obj) if self.expect(not isinstance(obj, FrozenEstimator)) else None

    def _of_instance(self, obj: Any) -> tuple[Any, ...] | None:
        kind, own = type(obj), getattr(obj, "__dict__", {})
        if not self._is_own(kind.__module__):
            if "__wrapped__" in own:
                return kind, own["__wrapped__"]
            # The state of an unknown library's object may differ in every run.
            is_known = _package(kind) in _KNOWN or hasattr(kind, "get_params")
            return None if is_known else (kind,)
        # Its own way to be pickled may leave a setting out, so all must be attributes or items.
        bases = kind.__mro__[:-1]
        compiled = [base for base in bases if not base.__flags__ & _WRITTEN_IN_PYTHON]
        is_plain = all(base.__module__ == "builtins" for base in compiled)
        if not self.expect(is_plain and not any(vars(base).get("__slots__") for base in bases)):
            return None
        return kind, dict(own), [base(obj) for base in compiled]

    def _of_class(self, kind: type) -> tuple[Any, ...]:
        if self._is_own(kind.__module__):
            members = {k: v for k, v in vars(kind).items() if k not in _BOOKKEEPING}
            return _name(kind), type(kind), kind.__bases__, members
        self.expect(not _READS.fullmatch(kind.__name__))
        patches = [
            member
            for member in vars(kind).values()
            if isinstance(member, FunctionType) and _package(member) not in _KNOWN
        ]
        return _name(kind), kind.__bases__, patches

    def _of_function(self, function: FunctionType) -> tuple[Any, ...]:
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        if not self._is_own(str(function.__globals__.get("__name__"))):
            self.expect(not _READS.fullmatch(function.__name__))
            home = sys.modules.get(function.__module__)
            is_public = getattr(home, function.__name__, None) is function
            is_public &= function.__module__.partition(".")[0] in _LIBRARIES
            return _name(function), [] if is_public else cells
        defaults = function.__defaults__, function.__kwdefaults__
        code = self._of_code(function.__code__, function)
        return _name(function), defaults, vars(function), cells, *code

    def _of_code(self, code: CodeType, function: FunctionType) -> Iterator[Any]:
        self.expect(not any(map(_READS.fullmatch, code.co_names)))
        yield (
            code.co_code,
            code.co_exceptiontable,
            code.co_names,
            code.co_varnames,
            code.co_argcount,
        )
        for step in dis.get_instructions(code):
            self.expect(step.opname != "IMPORT_NAME")
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield function.__globals__.get(step.argval, step.argval)
        for part in code.co_consts:
            yield from self._of_code(part, function) if isinstance(part, CodeType) else [part]
