"""Matching the columns of a model's predictions to classes or outputs, by name."""

import re
from collections.abc import Sequence
from typing import Any

from .._cohort.columns import canonical, listing


def _key(label: Any) -> str:
    """A name without its case and separators; booleans and whole floats as integers."""
    text = re.sub(r"(?<=\d)\.0$", "", canonical(str(label)).casefold())
    text = re.sub(r"(?<![a-z])true(?![a-z])", "1", re.sub(r"(?<![a-z])false(?![a-z])", "0", text))
    return re.sub(r"[\s_.()\[\]=:]|(?<=[^\W_])-", "", text)


def _shared_length(keys: list[str]) -> int:
    """The length of the prefix that all keys share."""
    differs = [len(set(letters)) > 1 for letters in zip(*keys, strict=False)]
    return [*differs, True].index(True)


def _trimmings(keys: list[str]) -> list[list[str]]:
    """The keys as they are, then less more and more of a prefix and suffix that they share."""
    prefix = _shared_length(keys)
    suffix = _shared_length([key[::-1] for key in keys])
    return [
        [key[start : len(key) - cut] for key in keys]
        for start in range(prefix + 1)
        for cut in range(suffix + 1)
    ]


def match_names(
    columns: Sequence[Any], wanted: Sequence[Any]
) -> tuple[list[int], list[str]] | None:
    """The column of each of `wanted`, and what is left of every name, if the names cover them."""
    names = [str(column) for column in columns]
    for spell in (str, _key):
        targets = [spell(label) for label in wanted]
        # Outputs named "true_height" and "true_width" share an affix of their own.
        spellings = _trimmings(targets) if len(targets) == len(names) else [targets]
        for cores in _trimmings([spell(name) for name in names]):
            for cut in spellings:
                is_distinct = len(set(cores)) == len(cores) and len(set(cut)) == len(cut)
                if is_distinct and set(cut) <= set(cores):
                    return [cores.index(target) for target in cut], cores
    return None


def counts_positions(columns: Sequence[Any]) -> bool:
    """Whether names only number the columns, as ``V1, V2, V3`` do."""
    numberings = [[str(i + first) for i in range(len(columns))] for first in (0, 1)]
    return any(cores in numberings for cores in _trimmings([_key(column) for column in columns]))


def refuse_contradiction(columns: Sequence[Any], labels: Sequence[Any], subject: str) -> None:
    """Raise if a column is named after another class than `labels` gives it."""
    keys = [_key(label) for label in labels]
    cores = _trimmings([_key(column) for column in columns])[-1]
    for column, core, key in zip(columns, cores, keys, strict=True):
        words = {core, *map(_key, re.split(r"[\W_]+", str(column)))}
        if key not in words and words.intersection(keys):
            raise ValueError(
                f"{subject} has the columns {listing(columns)}, which are not in the order of "
                f"labels: {listing(labels)}. Name each column exactly after its class."
            )


def unmatched(
    columns: Sequence[Any], wanted: Sequence[Any], subject: str, advice: str
) -> ValueError:
    """The error for names that say something, but not which of `wanted` each column is."""
    return ValueError(
        f"{subject} has the columns {listing(columns)}, which match only partly, or not at all, "
        f"those that y calls for: {listing(wanted)}. Name each column exactly after one, or "
        f"{advice}. If one is an id, join the tables on it first, as in a.merge(b, on='id'), and "
        "leave it out."
    )
