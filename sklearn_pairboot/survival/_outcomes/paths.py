"""An outcome given as a row per stay in a state."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._cohort.columns import listing
from ..._cohort.pairing import RowIds
from ..._counts import Array
from .events import read_event_times
from .histories import Histories
from .stays import COLUMNS, read_stays


class Paths:
    """The histories of subjects who move between states, for use as ``y``.

    The subjects, in order of first appearance, are the rows: predictions, ``groups`` and the like
    have one entry for each, and a subject's whole history is drawn together. Indexing selects
    subjects, so scikit-learn's splitters work. Any state graph will do, returns included.

    Parameters
    ----------
    frame : DataFrame
        A row per stay, in any order, with the columns ``id``, ``from``, ``to``, ``start`` and
        ``stop``. ``to == from`` means censored at ``stop``. Other columns may serve the censoring
        model, if they are constant within a subject.
    absorbing : list of labels, default=None
        The states that cannot be left; by default, those in which no stay is recorded. A path that
        ends on entering any other state is censored at that moment.

    Attributes
    ----------
    ids : ndarray of shape (n_subjects,)
        The order in which everything else must list the subjects.
    states, absorbing : tuple
    frame : pandas.DataFrame
        The stays, by subject and time. If a subject was selected twice, ``id`` counts from 0.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_pairboot.survival import Paths
    >>> stays = [(7, "well", "ill", 0, 3), (7, "ill", "dead", 3, 5), (4, "well", "well", 0, 9)]
    >>> Paths(pd.DataFrame(stays, columns=["id", "from", "to", "start", "stop"]))
    <Paths of 2 subjects; states 'dead', 'ill', 'well'; absorbing 'dead'>
    """

    def __init__(self, frame: Any, *, absorbing: Iterable[Hashable] | None = None) -> None:
        self._histories = Stays.of(**read_stays(frame, absorbing))

    @classmethod
    def _of(cls, histories: "Stays") -> Self:
        paths = cls.__new__(cls)
        paths._histories = histories
        return paths

    @property
    def ids(self) -> Array:
        return self._histories.ids.copy()

    @property
    def states(self) -> tuple[Hashable, ...]:
        return self._histories.labels

    @property
    def absorbing(self) -> tuple[Hashable, ...]:
        return tuple(self.states[i] for i in np.flatnonzero(self._histories.is_absorbing))

    @property
    def frame(self) -> pd.DataFrame:
        return self._histories.to_frame()

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    def __len__(self) -> int:
        return self._histories.end.size

    def __getitem__(self, subjects: Any) -> Self:
        return self._of(self._histories.take(np.atleast_1d(np.arange(len(self))[subjects])))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        """The last state of each subject, as a position in `states`: splitters ask for labels."""
        return np.array(self._histories.stratifying_labels(), dtype=dtype)

    def __repr__(self) -> str:
        return (
            f"<Paths of {len(self)} subjects; states {listing(self.states)}; "
            f"absorbing {listing(self.absorbing) or 'none'}>"
        )


def read_histories(y: Any, *, are_causes: bool = False) -> Histories:
    """Any censored outcome."""
    return y._histories if isinstance(y, Paths) else read_event_times(y, are_causes=are_causes)


@dataclass(frozen=True, eq=False, kw_only=True)
class Stays(Histories):
    """The outcome behind `Paths`."""

    ids: Array
    origin: float
    varying: Mapping[Any, Any]
    """The columns that change within a subject, each with the first such id."""

    def take(self, rows: Array) -> Self:
        return replace(super().take(rows), ids=self.ids[rows])

    def paired_by(self, y: Any) -> RowIds:
        return RowIds(self.ids, "id")

    def for_fitting(self, rows: Array, estimator: Any = None) -> Paths:
        return Paths._of(self.take(rows))

    def covariate(self, name: Any) -> Any:
        if name in self.varying:
            raise ValueError(
                f"Column {name!r} of Paths changes within subject {self.varying[name]!r}, but the "
                "censoring model takes one value per subject. Repeat the first in every stay."
            )
        return super().covariate(name)

    def tallies(self) -> dict[str, Array]:
        return {"events": np.diff(self.moves.bounds) > 0, "censored": ~self.is_absorbed}

    def to_frame(self) -> pd.DataFrame:
        # Each move ends a stay; what is left of follow-up is a censored stay in the last state.
        moves = self.moves
        subject, source, destination, stop = (
            np.insert(of_moves, moves.bounds[1:], of_last)
            for of_moves, of_last in (
                (moves.subject, np.arange(self.end.size)),
                (moves.source, self.last_state),
                (moves.destination, self.last_state),
                (moves.time, self.end),
            )
        )
        start = np.where(np.diff(subject, prepend=-1) > 0, self.origin, np.roll(stop, 1))
        kept = start < stop
        ids = self.ids if pd.Index(self.ids).is_unique else np.arange(self.ids.size)
        subject, labels = subject[kept], pd.Index(self.labels)
        columns = (
            ids[subject],
            labels[source[kept]],
            labels[destination[kept]],
            start[kept],
            stop[kept],
        )
        others = {name: column[subject] for name, column in self.covariates.items()}
        return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)) | others)
