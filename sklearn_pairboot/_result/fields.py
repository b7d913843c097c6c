"""Typed access to parsed JSON, with errors that say where a report is damaged."""

import re
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from types import NoneType
from typing import Any

import pandas as pd

from .table import Kind
from .values import frozen

_NAMES = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
_NAMES |= {list: "a list", dict: "an object", NoneType: "null"}
_REQUIRED: Any = object()


def damaged(problem: str) -> ValueError:
    return ValueError(
        f"This report is damaged: {problem}. Use an intact copy, or write it again with to_json."
    )


def typed(value: Any, types: Collection[type], where: str) -> Any:
    """`value`, if it is of one of `types`. A bool is no number here."""
    if type(value) not in types:
        expected = [_NAMES[kind] for kind in types if kind is not int or float not in types]
        raise damaged(f"{where} must be {' or '.join(expected)}, but is {value!r:.60}")
    if type(value) in (int, float) and not abs(value) <= sys.float_info.max:
        raise damaged(f"{where} is not a finite number")
    return value


def cell(value: Any, kind: Kind, where: str) -> Any:
    """`value` as a column of this `kind` holds it."""
    typed(value, kind.types, where)
    if kind is Kind.COUNT and not 0 <= value < 2**63:
        raise damaged(f"{where} must be a count, but is {value}")
    if kind is not Kind.DATE or value is None:
        return value
    with suppress(ValueError):
        if re.match(r"\d{4}-\d\d-\d\d", value):
            return pd.Timestamp(value)
    raise damaged(f"{where} must be an ISO date, but is {value!r:.60}")


class Fields:
    """A JSON object. Each key is taken once, so that `rest` is what nobody asked for."""

    def __init__(self, value: Any, where: str) -> None:
        self.left, self.where = dict(typed(value, [dict], where or "the report")), where

    def _path(self, key: str) -> str:
        return f"{self.where}.{key}" if self.where else key

    def take(self, key: str, *types: type | None, default: Any = _REQUIRED) -> Any:
        """The value of `key`, which must be of one of `types`, if any are given."""
        if key not in self.left:
            if default is _REQUIRED:
                raise damaged(f"{self._path(key)} is missing")
            return default
        value, allowed = self.left.pop(key), [kind or NoneType for kind in types]
        allowed += [int] * (float in allowed)
        return typed(value, allowed, self._path(key)) if types else value

    def cell(self, key: str, kind: Kind) -> Any:
        return cell(self.take(key), kind, self._path(key))

    def choice(self, key: str, options: Collection[str]) -> str:
        if (value := self.take(key, str)) not in options:
            raise damaged(f"{self._path(key)} is {value!r:.60}, not one of {list(options)!r:.200}")
        return value

    def object(self, key: str) -> "Fields":
        return Fields(self.take(key), self._path(key))

    def objects(self, key: str, default: Any = _REQUIRED) -> list["Fields"]:
        items = self.take(key, list, default=default)
        return [Fields(item, f"{self._path(key)}[{i}]") for i, item in enumerate(items)]

    def texts(self, key: str, default: Any = _REQUIRED) -> Any:
        items = self.take(key, list, default=default)
        return items and [typed(item, [str], f"each of {self._path(key)}") for item in items]

    def mapping(self, key: str, *types: type) -> dict[str, Any]:
        inner = self.object(key)
        return {name: inner.take(name, *types) for name in list(inner.left)}

    @property
    def rest(self) -> Mapping[str, Any]:
        return frozen(self.left)
