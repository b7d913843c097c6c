"""Whether the user's splits move through time, which makes their scores a series."""

from collections.abc import Sequence

import numpy as np

from .._counts import Array


def time_order(splits: Sequence[tuple[Array, Array]], when: Array | None) -> Array | None:
    """The splits from the earliest test rows to the latest; None unless each trains on its past.

    `when` is each row's date. Without it, time may follow the rows either way, or only the splits.
    """
    n_rows = max(rows.max() for split in splits for rows in split) + 1
    for clock in [np.arange(n_rows), -np.arange(n_rows)] if when is None else [when]:
        starts = np.array([clock[test].min() for _, test in splits])
        ends = np.array([clock[train].max() for train, _ in splits])
        # A split may cut through the rows of one date.
        if (ends <= starts).all() and starts.min() < starts.max():
            return np.argsort(starts, kind="stable")
    if when is None:
        for order in np.arange(len(splits)), np.arange(len(splits))[::-1]:
            if _learns_only_from_earlier([splits[j] for j in order], n_rows):
                return order
    return None


def _learns_only_from_earlier(splits: Sequence[tuple[Array, Array]], n_rows: int) -> bool:
    """Whether some splits train on the test rows of earlier ones, and none on those of later."""
    was_trained, was_tested = np.zeros((2, n_rows), dtype=bool)
    moves_on = False
    for train, test in splits:
        if was_trained[test].any():
            return False
        moves_on |= bool(was_tested[train].any())
        was_trained[train] = was_tested[test] = True
    return moves_on
