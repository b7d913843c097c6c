"""From a table of stays to each subject's history, refusing what cannot have happened."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..._cohort.columns import factorize, listing, plain, refuse_near_duplicates
from ..._cohort.containers import as_column
from ..._counts import Array
from .events import read_times, table_columns
from .histories import read_covariate, value_codes
from .moves import Moves
from .names import FLAGS, key
from .targets import time_text

COLUMNS = ("id", "from", "to", "start", "stop")
_CENSORING = {"cens", "censor", "censored", "censoring", "lost", "ltfu", "losttofollowup"}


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


def read_stays(frame: Any, absorbing: Iterable[Hashable] | None) -> dict[str, Any]:
    """The checked parts of the outcome behind `Paths`."""
    columns = table_columns(frame) or {}
    if missing := [name for name in COLUMNS if name not in columns]:
        raise ValueError(
            f"Paths needs a frame with the columns {listing(COLUMNS)}, but {listing(missing)} "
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

    moves = Moves(ids.size, *(part[is_move] for part in (subject, stop, source, destination)))
    # A stay recorded in an absorbing state adds nothing: the outcome was settled on entry.
    end = np.where(is_absorbing[source[last]], start[last], stop[last])
    covariates, varying = {}, {}
    for name in (name for name in columns if name not in COLUMNS):
        column = read_covariate(columns[name], name)[order]
        codes = value_codes(column)
        if key(name) in FLAGS and is_move.all() and pd.Series(column).eq(0).any():
            raise ValueError(
                f"Column {name!r} of Paths may say which stays are censored, but every stay ends "
                "in a move. For a censored stay, set 'to' equal to 'from'. If the column means "
                "something else, drop or rename it."
            )
        if (changes := codes != codes[first][subject]).any():
            varying[name] = plain(ids[subject[changes.argmax()]])
        else:
            covariates[name] = column[first]
    return {
        "end": end,
        "moves": moves,
        "first_state": source[first],
        "last_state": destination[last],
        "labels": labels,
        "is_absorbing": is_absorbing,
        "covariates": covariates,
        "ids": ids,
        "origin": start.min(),
        "varying": varying,
    }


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
            "entry is not supported for Paths: count each subject's time from their own entry."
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
    for state in (labels[code] for code in codes[~has_stays]):
        if key(state) in _CENSORING or (state in (0, "0") and is_move.all()):
            raise ValueError(
                f"Paths has moves to the state {state!r}, which may mean censoring. For a censored "
                "stay, set 'to' equal to 'from'. If it is a state, list it in "
                "Paths(frame, absorbing=[...])."
            )
    is_unclear = has_stays & ~np.isin(codes, source[is_move]) & np.isin(codes, ended_in)
    if is_unclear.any():
        raise ValueError(
            f"Nobody leaves state {labels[is_unclear.argmax()]!r}; some paths end on entering it, "
            "and others are censored in it. Say which states cannot be left, with "
            "Paths(frame, absorbing=[...])."
        )
    return ~has_stays
