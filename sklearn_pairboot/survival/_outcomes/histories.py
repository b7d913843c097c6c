"""Every censored outcome in one form: the states that each subject passed through."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._cohort.columns import listing
from ..._cohort.containers import as_column, is_categorical
from ..._cohort.outcome import Outcome
from ..._counts import Array
from .moves import Moves


@dataclass(frozen=True, eq=False, kw_only=True)
class Histories(Outcome):
    """A row per subject. An event of cause k is a move from state 0 to the absorbing state k.

    Attributes
    ----------
    values : ndarray
        All the rest as numbers, for the fingerprint.
    end : ndarray of shape (n_subjects,)
        When the subject was absorbed or censored.
    entry : ndarray of shape (n_subjects,) or None
        When the subject came under observation, if that is after 0 for any in the whole cohort.
    first_state, last_state : ndarray of shape (n_subjects,)
        As positions in `labels`.
    moves : Moves
    labels : tuple
        The states of the whole cohort.
    graph : tuple
        The moves made in the whole cohort, as pairs of labels.
    is_absorbing : ndarray of shape (len(labels),)
    covariates : dict
        The other columns of y, unchecked until a censoring model asks for one.
    """

    end: Array
    entry: Array | None = None
    first_state: Array
    last_state: Array
    moves: Moves
    labels: tuple[Hashable, ...]
    graph: tuple[tuple[Hashable, Hashable], ...]
    is_absorbing: Array
    covariates: Mapping[Any, Any]

    @classmethod
    def of(cls, **parts: Any) -> Self:
        """Fill in `values` and `graph`."""
        moves, labels = parts["moves"], parts["labels"]
        columns = [parts["end"], parts["first_state"], moves.digests()]
        columns += [_as_digits(column) for column in parts["covariates"].values()]
        made = np.divmod(np.unique(moves.source * len(labels) + moves.destination), len(labels))
        graph = tuple((labels[h], labels[j]) for h, j in zip(*made, strict=True))
        return cls(np.column_stack(columns), graph=graph, **parts)

    def take(self, rows: Array) -> Self:
        names = ("values", "end", "first_state", "last_state")
        arrays = {name: getattr(self, name)[rows] for name in names}
        covariates = {name: column[rows] for name, column in self.covariates.items()}
        arrays["entry"] = None if self.entry is None else self.entry[rows]
        return replace(self, moves=self.moves.take(rows), covariates=covariates, **arrays)

    @property
    def is_absorbed(self) -> Array:
        return self.is_absorbing[self.last_state]

    def code(self, state: Hashable) -> int:
        """Position of `state` among the labels; -1 if nobody is ever in it."""
        return self.labels.index(state) if state in self.labels else -1

    def state_at(self, time: float) -> Array:
        """The last state that each subject is known to have reached by `time`."""
        moves, states = self.moves, self.first_state.copy()
        made = moves.count(moves.time <= time)
        states[made > 0] = moves.destination[(moves.bounds[:-1] + made - 1)[made > 0]]
        return states

    def covariate(self, name: Any) -> Any:
        """A column for the censoring model: an array, or a pandas Categorical."""
        if name not in self.covariates:
            raise ValueError(
                f"The censoring model names the column {name!r}, but y has "
                f"{listing(self.covariates) or 'no other columns'} beside the outcome. Add it to "
                "y, not to X: one censoring model serves all the models."
            )
        return self.covariates[name]

    def tallies(self) -> dict[str, Array]:
        # The target varies from metric to metric; these columns describe the first cause.
        is_first = self.last_state == self.code(1)
        return {
            "events": is_first,
            "competing_events": self.is_absorbed & ~is_first,
            "censored": ~self.is_absorbed,
        }

    def stratifying_labels(self) -> Array:
        return self.last_state


def read_covariate(column: Any, name: Any) -> Any:
    """A copy that can be indexed by rows. Categories stay categories, even if they are numbers."""
    values = as_column(column, f"Column {name!r} of y").copy()
    return pd.Categorical(values) if is_categorical(column) else values


def value_codes(column: Any) -> Array:
    """A number for each distinct value, of a column that may hold anything."""
    values = np.asarray(column)
    try:
        return pd.factorize(values)[0]
    except TypeError:  # lists and the like have no hash
        return pd.factorize(np.array([str(value) for value in values], object))[0]


def _as_digits(column: Any) -> Array:
    values = np.asarray(column)
    return values if values.dtype.kind in "biuf" else value_codes(values)
