"""Every censored outcome in one form: the states that each subject passed through."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .._cohort.columns import as_column, listing
from .._cohort.outcome import Outcome
from .._counts import Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Histories(Outcome):
    """A row per subject. An event of cause k is a move from state 0 to the absorbing state k.

    Attributes
    ----------
    values : ndarray
        All the rest as numbers, for the fingerprint.
    end : ndarray of shape (n_subjects,)
        When the subject was absorbed or censored.
    moves : ndarray of shape (n_subjects, most_moves + 1)
        When each move was made, padded with infinity.
    states : ndarray of shape (n_subjects, most_moves + 2)
        The state before each move, as a position in `labels`, padded with the last state.
    labels : tuple
        The states of the whole cohort.
    is_absorbing : ndarray of shape (len(labels),)
    covariates : dict
        The other columns of y, unchecked until a censoring model asks for one.
    """

    end: Array
    moves: Array
    states: Array
    labels: tuple[Hashable, ...]
    is_absorbing: Array
    covariates: Mapping[Any, Any]

    @classmethod
    def of(cls, **parts: Any) -> Self:
        """Fill in `values`."""
        columns = [parts["end"], parts["moves"], parts["states"]]
        columns += [_as_digits(column) for column in parts["covariates"].values()]
        return cls(np.column_stack(columns), **parts)

    def take(self, rows: Array) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in ("values", "end", "moves", "states")}
        covariates = {name: column[rows] for name, column in self.covariates.items()}
        return replace(self, covariates=covariates, **arrays)

    @property
    def is_absorbed(self) -> Array:
        return self.is_absorbing[self.states[:, -1]]

    def code(self, state: Hashable) -> int:
        """Position of `state` among the labels; -1 if nobody is ever in it."""
        return self.labels.index(state) if state in self.labels else -1

    def moves_by(self, time: float) -> Array:
        """How many moves each subject has made by `time`."""
        made = np.zeros(self.end.size, np.intp)
        for column in self.moves.T[:-1]:
            made += column <= min(time, np.finfo(float).max)
        return made

    def state_at(self, time: float) -> Array:
        """The last state that each subject is known to have reached by `time`."""
        return self.states[np.arange(self.end.size), self.moves_by(time)]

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
        is_first = self.states[:, 1] == self.code(1)
        has_moved = np.isfinite(self.moves[:, 0])
        return {
            "events": is_first,
            "competing_events": has_moved & ~is_first,
            "censored": ~self.is_absorbed,
        }

    def stratifying_labels(self) -> Array:
        return self.states[:, -1]


def read_covariate(column: Any, name: Any) -> Any:
    """A copy that can be indexed by rows. Categories stay categories, even if they are numbers."""
    if isinstance(getattr(column, "dtype", None), pd.CategoricalDtype):
        return pd.Categorical(column).copy()
    return as_column(column, f"Column {name!r} of y").copy()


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
