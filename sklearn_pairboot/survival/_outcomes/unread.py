"""The other columns of y: refusing those that would change the answer if they were read."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ..._counts import Array
from .events import FEW, NAME_THE_ENTRY, EventTimes
from .histories import Histories, value_codes
from .names import CENSORED, ENTRY, FLAGS, key, mentions_entry, names_end, names_entry, words

_WEIGHTS = {"weights", "sampleweight", "sampleweights", "caseweight", "samplingweight"}
_WEIGHTS |= {"surveyweight", "ipw", "iptw"}  # "weight" alone is as often a patient's
_NOT_IN_PATHS = (
    "Delayed entry is not supported for Paths. Count time from each subject's own entry; or keep "
    "those who entered by some time s, and score them with landmark=Landmark(s)."
)


def refuse_unread_columns(
    histories: Histories, used: Collection[Any], *, is_weighted: bool
) -> None:
    """Raise if a column seems to be part of the outcome. The censoring model names those `used`."""
    for name, column in histories.covariates.items():
        is_used, advice = name in used, None
        if key(name) == ENTRY and isinstance(histories, EventTimes):
            if histories.entry is None and not is_used and (_numbers(column) > 0).any():
                advice = (
                    f"lies past the time for {np.sum(_numbers(column) > histories.end)} subjects. "
                    "Delayed entry is on the clock of the time: if that counts from entry, add the "
                    "entry to it."
                )
        elif mentions_entry(name) and _is_entry(name, column, histories.end, is_used):
            remedy = NAME_THE_ENTRY if isinstance(histories, EventTimes) else _NOT_IN_PATHS
            advice = f"looks like the time of entry. {remedy}"
        elif is_used:
            continue
        elif names_end(name) and _is_later(column, histories.end):
            advice = (
                "looks like the end of an interval. Interval censoring is not supported: y takes "
                "one time per subject, that of the event or of censoring."
            )
        elif key(name) in FLAGS and _is_rival_flag(name, column, histories):
            advice = (
                "may say who was censored, but disagrees with the event. Keep one such column, "
                "with 0 for censoring."
            )
        elif key(name) in _WEIGHTS and not is_weighted and np.unique(value_codes(column)).size > 1:
            advice = f"looks like weights, which y does not carry. Pass sample_weight=y[{name!r}]."
        if advice:
            raise ValueError(
                f"Column {name!r} of y {advice} If it means something else, drop or rename it."
            )


def _numbers(column: Any) -> Array:
    """NaN for what is no number, such as a date, which cannot be on the clock of follow-up."""
    values = np.asarray(column)
    if values.dtype.kind in "iuf":
        return values.astype(np.float64)
    if values.dtype.kind in "mMb":
        return np.full(values.size, np.nan)
    is_number = [isinstance(v, int | float | str) and not isinstance(v, bool) for v in values]
    kept = pd.Series(values, dtype=object).where(np.array(is_number))
    return pd.to_numeric(kept, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def _is_entry(name: Any, column: Any, end: Array, is_used: bool) -> bool:
    if pd.api.types.infer_dtype(column).startswith("timedelta"):
        return names_entry(name)
    entry = _numbers(column)
    if not ((entry > 0) & (entry <= end)).any():
        return False
    # Nobody enters after the end, whereas an age or a calendar time at entry may well exceed it.
    fits = np.mean(entry > end) <= FEW and not (is_used and "age" in words(name))
    return bool((fits or not is_used) if names_entry(name) else (fits and not is_used))


def _is_later(column: Any, end: Array) -> bool:
    stop = _numbers(column)
    is_same = np.isclose(stop, end)
    return bool(((stop > end) & ~is_same).any() and np.mean((stop < end) & ~is_same) <= FEW)


def _is_rival_flag(name: Any, column: Any, histories: Histories) -> bool:
    if not isinstance(histories, EventTimes):
        return False  # Paths has checked its stays
    flag = value_codes(column) + 1
    n_flags, is_censored = np.unique(flag).size, ~histories.is_absorbed
    if n_flags > 1 and not is_censored.any():
        return True
    if pd.api.types.infer_dtype(np.asarray(column)) == "string":
        return False
    if key(name) in CENSORED:
        return bool(pd.Series(column[~is_censored]).eq(1).any())
    # An event that was derived from the column, or the reverse, was chosen knowingly.
    n_pairs = np.unique(flag * len(histories.labels) + histories.last_state).size
    return n_flags > 1 and n_pairs > max(n_flags, np.unique(histories.last_state).size)
