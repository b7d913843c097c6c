"""Nested values that cannot be changed, and their plain form for JSON."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

V = TypeVar("V")


class FrozenMap(Mapping[str, V]):
    """A read-only copy of a dict. Unlike a ``MappingProxyType``, it can be pickled."""

    def __init__(self, items: Any = ()) -> None:
        self._items: dict[str, V] = dict(items)

    def __getitem__(self, key: str) -> V:
        return self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)


def frozen(value: Any) -> Any:
    """`value` with read-only copies of its dicts and lists, at any depth."""
    if isinstance(value, Mapping):
        return FrozenMap({key: frozen(item) for key, item in value.items()})
    return tuple(map(frozen, value)) if type(value) in (list, tuple) else value


class Record:
    """A base for frozen dataclasses, which copies the dicts and lists that they are given."""

    def __post_init__(self) -> None:
        vars(self).update({name: frozen(value) for name, value in vars(self).items()})


def jsonable(value: Any) -> Any:
    """`value` as new dicts, lists and scalars of strict JSON. What is not finite is None."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "biuf":
        return jsonable((value.astype(float) if value.dtype.kind == "f" else value).tolist())
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
