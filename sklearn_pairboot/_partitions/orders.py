"""The order that a categorical column of ``by`` declares for its segments."""

from collections.abc import Sequence
from typing import Any, Self

import pandas as pd

from .._counts import Array
from .arrow import pyarrow, values_of


class Orders:
    """As when frames are joined, an order holds only if all pieces declare the same."""

    def __init__(self) -> None:
        self.categories: dict[str, pd.Index | None] = {}

    @classmethod
    def of(cls, table: Any, names: Sequence[str]) -> Self:
        found = cls()
        for name in names:
            kind = table[name].type
            is_ordered = pyarrow().types.is_dictionary(kind) and kind.ordered
            for chunk in filter(len, table[name].chunks):
                found._note(name, pd.Index(values_of(chunk.dictionary)) if is_ordered else None)
        return found

    def _note(self, name: str, categories: pd.Index | None) -> None:
        known = self.categories.setdefault(name, categories)
        if known is not None and (categories is None or not known.equals(categories)):
            self.categories[name] = None

    def absorb(self, other: Self) -> None:
        for name, categories in other.categories.items():
            self._note(name, categories)

    def apply(self, name: str, values: Array) -> Any:
        """The column as ``by`` takes it."""
        if (categories := self.categories[name]) is None:
            return values
        return pd.Series(pd.Categorical(values, categories.dropna().unique(), ordered=True))
