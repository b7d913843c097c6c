"""Columns as numbers or labels, refusing what is missing or ambiguous."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._counts import Array

_INVISIBLE = re.compile(r"[\u200b\u2060\ufeff]|(?<=\d)\.0$")


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that users would type."""
    is_time = isinstance(value, np.datetime64 | np.timedelta64)
    return value.item() if isinstance(value, np.generic) and not is_time else value


def listing(values: Iterable[Any], limit: int = 6) -> str:
    """The first few values, for a message."""
    shown = [repr(plain(value)) for value, _ in zip(values, range(limit + 1), strict=False)]
    return ", ".join([*shown[:limit], "..."] if len(shown) > limit else shown)


class RowError(ValueError):
    """Its arguments are the text before a row's number, the number, and the text after it."""

    def __str__(self) -> str:
        return "".join(map(str, self.args))


def refuse(bad: Array, values: Array, subject: str, what: str, advice: str) -> None:
    """Raise if any of `values` is `bad`, naming their number and the first."""
    if bad.any():
        first = np.unravel_index(np.argmax(bad), bad.shape)
        raise RowError(
            f"{subject} has {np.count_nonzero(bad)} {what} "
            f"(first: {plain(values[first])!r} in row ",
            int(first[0]),
            f"). {advice}",
        )


def refuse_missing(missing: Array, values: Array, name: str) -> None:
    """Raise if any of `values` is `missing`."""
    advice = "No row is dropped in silence: fill them in, or remove those rows from every input."
    refuse(missing, values, name, "missing values", advice)


def to_floats(values: Array, name: str) -> Array:
    """Floats, with NaN where a value is missing. Narrow floats keep their type."""
    if values.dtype.kind == "f":
        return values
    if values.dtype.kind in "biu":
        return values.astype(np.float64)
    if values.dtype.kind == "M":
        values = np.asarray(pd.DatetimeIndex(values.ravel()), dtype=object).reshape(values.shape)
    if values.dtype.kind not in "OUST":
        raise TypeError(f"{name} must hold real numbers, got values of type {values.dtype}.")
    flat = values.astype(object).ravel()
    missing = pd.isna(flat)
    try:
        numbers = np.where(missing, np.nan, flat).astype(np.float64)
    except (TypeError, ValueError):
        numbers = np.asarray(pd.to_numeric(flat, errors="coerce"), dtype=np.float64)
        refuse(
            (np.isnan(numbers) & ~missing).reshape(values.shape),
            values,
            name,
            "values that are not numbers",
            "Convert them first; pandas.read_csv has decimal=, thousands= and na_values=. Grades "
            "can rank the rows if they are an ordered categorical.",
        )
    return numbers.reshape(values.shape)


def as_numbers(values: Array, name: str) -> Array:
    """Finite floats."""
    numbers = to_floats(values, name)
    if not np.isfinite(numbers).all():
        refuse_missing(np.isnan(numbers), values, name)
        refuse(np.isinf(numbers), values, name, "infinite values", "Correct them first.")
    return numbers


def canonical(label: Any) -> Any:
    """Text with its accents composed: Unicode has two ways to write the same letter."""
    is_plain = not isinstance(label, str) or label.isascii()
    return label if is_plain else unicodedata.normalize("NFC", label)


def factorize(values: Array, name: str, *, allow_missing: bool = False) -> tuple[Array, Array]:
    """Codes in order of first appearance (-1 where missing), and the distinct values."""
    try:
        codes, found = pd.factorize(values.astype(object) if values.dtype.kind in "UST" else values)
    except TypeError as error:
        raise TypeError(f"{name} must hold one label per row, but: {error}.") from error
    distinct = np.asarray(found)
    if distinct.dtype == object:
        is_text = np.array([isinstance(value, str) for value in distinct], dtype=bool)
        texts, keys = distinct[is_text], distinct.copy()
        keys[is_text] = np.array([canonical(t) if t.strip() else None for t in texts], dtype=object)
        if (keys[is_text] != texts).any():
            merged = pd.factorize(keys)[0]
            codes = np.append(merged, -1)[codes]
            first = np.unique(merged, return_index=True)[1][int(merged.min() < 0) :]
            distinct, is_text = distinct[first], is_text[first]
        if not is_text.all():
            inferred = np.asarray(pd.Series(distinct).infer_objects())
            distinct = inferred if pd.unique(inferred).size == distinct.size else distinct
    if not allow_missing:
        refuse_missing(codes < 0, values, name)
    return codes, distinct


def refuse_rounded_ids(values: Array, name: str) -> None:
    """Raise for ids in floats that are too coarse to tell neighbouring ids apart."""
    if values.dtype.kind == "f":
        refuse(
            np.abs(values) > 2.0 ** (np.finfo(values.dtype).nmant + 1),
            values,
            name,
            f"ids too large for their type, {values.dtype}",
            "Different ids may have been rounded to one. Read the column as integers or as text.",
        )


def near_duplicates(distinct: Array, *, ignore_case: bool = True) -> tuple[Any, Any] | None:
    """Two values that differ only in spaces, type or case, if there are any."""
    if distinct.dtype.kind not in "OUT":
        return None
    seen: dict[str, Any] = {}
    for value in distinct.tolist():
        text = " ".join(_INVISIBLE.sub("", canonical(str(value))).split())
        key = text.casefold() if ignore_case else text
        if key in seen:
            return seen[key], value
        seen[key] = value
    return None


def refuse_near_duplicates(distinct: Array, name: str, *, ignore_case: bool = True) -> None:
    """Raise if two labels are probably one label typed in two ways."""
    if pair := near_duplicates(distinct, ignore_case=ignore_case):
        raise ValueError(
            f"{name} holds both {pair[0]!r} and {pair[1]!r}, which differ only in case, spaces or "
            "type. If they mean the same, clean the column (such as with .str.strip().str.lower())"
            "; if not, give them clearly different names."
        )
