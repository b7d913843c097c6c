"""An outcome given as a row per stay in a state."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .._cohort.columns import as_column, factorize, listing, plain, refuse_near_duplicates
from .._counts import Array
from ._events import read_times, table_columns
from ._histories import Histories, read_covariate
from ._targets import time_text

_COLUMNS = ("id", "from", "to", "start", "stop")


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
        self._histories = _read_stays(frame, absorbing)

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Stays(Histories):
    """The outcome behind `Paths`."""

    ids: Array
    origin: float
    varying: Mapping[Any, Any]
    """The columns that change within a subject, each with the first such id."""

    @staticmethod
    def behind(paths: Paths) -> "Stays":
        return paths._histories

    def take(self, rows: Array) -> Self:
        return replace(super().take(rows), ids=self.ids[rows])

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
        return {"events": np.isfinite(self.moves[:, 0]), "censored": ~self.is_absorbed}

    def to_frame(self) -> pd.DataFrame:
        starts = np.column_stack([np.full(self.end.size, self.origin), self.moves[:, :-1]])
        subject, stay = np.nonzero(starts < self.end[:, None])
        ids = self.ids if pd.Index(self.ids).is_unique else np.arange(self.ids.size)
        labels = pd.Index(self.labels)
        columns = (
            ids[subject],
            labels[self.states[subject, stay]],
            labels[self.states[subject, stay + 1]],
            starts[subject, stay],
            np.minimum(self.moves[subject, stay], self.end[subject]),
        )
        others = {name: column[subject] for name, column in self.covariates.items()}
        return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)) | others)


def _read_states(source: Any, destination: Any) -> tuple[Array, Array, tuple[Hashable, ...]]:
    """Both columns as positions in the sorted states."""
    (from_codes, from_seen), (to_codes, to_seen) = (
        factorize(as_column(column, name), name)
        for name, column in (
            ("Column 'from' of Paths", source),
            ("Column 'to' of Paths", destination),
        )
    )
    seen = {*from_seen.tolist(), *to_seen.tolist()}
    refuse_near_duplicates(np.array(list(seen), dtype=object), "Paths")
    labels = tuple(sorted(seen, key=lambda state: (isinstance(state, str), state)))
    lookups = [np.array([labels.index(s) for s in part.tolist()]) for part in (from_seen, to_seen)]
    return lookups[0][from_codes], lookups[1][to_codes], labels


def _read_stays(frame: Any, absorbing: Iterable[Hashable] | None) -> Stays:
    columns = table_columns(frame) or {}
    if missing := [name for name in _COLUMNS if name not in columns]:
        raise ValueError(
            f"Paths needs a frame with the columns {listing(_COLUMNS)}, but {listing(missing)} "
            f"is not among {listing(columns, 10) or 'those given'}."
        )
    subject, ids = factorize(as_column(columns["id"], "id"), "Column 'id' of Paths")
    if not subject.size:
        raise ValueError("Paths has no rows.")
    refuse_near_duplicates(ids, "Column 'id' of Paths", ignore_case=False)
    source, destination, labels = _read_states(columns["from"], columns["to"])
    start, stop = (read_times(columns[name], name) for name in ("start", "stop"))
    order = np.lexsort((stop, start, subject))
    subject, source, destination, start, stop = (
        column[order] for column in (subject, source, destination, start, stop)
    )
    first = np.flatnonzero(np.diff(subject, prepend=-1))
    last = np.append(first[1:], subject.size) - 1
    is_move = source != destination

    def refuse(bad: Array, problem: Callable[[int], str]) -> None:
        if bad.any():
            stay = int(bad.argmax())
            raise ValueError(
                f"Subject {plain(ids[subject[stay]])!r} of Paths has, from "
                f"{time_text(start[stay])} to {time_text(stop[stay])} (row {order[stay]}), "
                f"{problem(stay)} Subjects with this fault: {np.unique(subject[bad]).size}."
            )

    _check_sequence(refuse, first, source, destination, start, stop, labels)
    is_absorbing = _read_absorbing(
        absorbing, labels, source, is_move, destination[last][is_move[last]]
    )
    refuse(
        is_absorbing[source] & is_move,
        lambda i: f"a move out of the absorbing state {labels[source[i]]!r}. Correct either.",
    )

    rank = np.arange(subject.size) - first[subject]
    moves = np.full((ids.size, rank.max() + 2), np.inf)
    moves[subject[is_move], rank[is_move]] = stop[is_move]
    states = np.repeat(destination[last, None], rank.max() + 3, axis=1)
    states[subject, rank] = source
    # A stay recorded in an absorbing state adds nothing: the outcome was settled on entry.
    end = np.where(is_absorbing[source[last]], start[last], stop[last])
    covariates, varying = {}, {}
    for name in (name for name in columns if name not in _COLUMNS):
        column = read_covariate(columns[name], name)[order]
        codes = pd.factorize(np.asarray(column).astype(str))[0]
        if (changes := codes != codes[first][subject]).any():
            varying[name] = plain(ids[subject[changes.argmax()]])
        else:
            covariates[name] = column[first]
    return Stays.of(
        end=end,
        moves=moves,
        states=states,
        labels=labels,
        is_absorbing=is_absorbing,
        covariates=covariates,
        ids=ids,
        origin=start.min(),
        varying=varying,
    )


def _check_sequence(
    refuse: Callable[[Array, Callable[[int], str]], None],
    first: Array,
    source: Array,
    destination: Array,
    start: Array,
    stop: Array,
    labels: tuple[Hashable, ...],
) -> None:
    follows = np.ones(source.size, bool)
    follows[first] = False
    before, entered = np.roll(stop, 1), np.roll(destination, 1)
    refuse(
        stop <= start,
        lambda i: (
            "a stay that does not stop after it starts. If two things happened on one day, move "
            "the first a little earlier."
        ),
    )
    advice = "Each stay must start when, and in the state where, the one before it stopped."
    refuse(
        follows & (start < before),
        lambda i: f"a stay that overlaps the one that stops at {float(before[i])!r}. {advice}",
    )
    refuse(
        follows & (start > before),
        lambda i: f"a stay after a gap since {float(before[i])!r}. {advice}",
    )
    refuse(
        follows & (source != entered),
        lambda i: (
            f"a disconnected stay in state {labels[source[i]]!r}, after one that led to "
            f"{labels[entered[i]]!r}. {advice}"
        ),
    )
    refuse(
        follows & np.roll(source == destination, 1),
        lambda i: "a stay after being censored (to == from). Join the rows of one stay into one.",
    )
    refuse(
        ~follows & (start > start.min()),
        lambda i: (
            f"a first stay that starts later than the others' {time_text(start.min())}. Delayed "
            "entry is not supported: count each subject's time from their own entry."
        ),
    )


def _read_absorbing(
    given: Any, labels: tuple[Hashable, ...], source: Array, is_move: Array, ended_in: Array
) -> Array:
    codes = np.arange(len(labels))
    if given is not None:
        named = (
            list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        )
        if unknown := [state for state in named if state not in labels]:
            raise ValueError(
                f"absorbing lists {listing(unknown)}, but the states are {listing(labels, 20)}."
            )
        return np.array([state in named for state in labels])
    has_stays = np.isin(codes, source)
    is_unclear = has_stays & ~np.isin(codes, source[is_move]) & np.isin(codes, ended_in)
    if is_unclear.any():
        raise ValueError(
            f"Nobody leaves state {labels[is_unclear.argmax()]!r}; some paths end on entering it, "
            "and others are censored in it. Say which states cannot be left, with "
            "Paths(frame, absorbing=[...])."
        )
    return ~has_stays
