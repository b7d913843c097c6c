"""Refusing columns that are not the predictions they would be taken for."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._cohort.columns import listing
from .._cohort.containers import as_array
from .._cohort.outcome import Outcome
from .._counts import Array

ROUNDED = 0.00501
"""How far from its value a probability lies at most, once rounded to two places."""

_ID = re.compile(
    r"(?i:(?:^|[\W_])(?:ids?|uu?id|key|index|idx|no|nr|num|number|row|level_0)$|^id[\W_]|^unnamed"
    r"|^__index|^$)|[a-z](?:I[Dd]|Key|No|Nr|Number)$|^ID[a-z]"
)
_FEW_CLASSES = 20
_OFTEN = 10  # rows


def refuse_ids(columns: Sequence[tuple[Any, Any]], subject: str) -> None:
    """Raise if a table of predictions still holds the id of its rows."""
    for name, column in columns if len(columns) > 1 else ():
        if not (isinstance(name, str) and _ID.search(name)):
            continue
        values = as_array(column, subject).ravel()
        is_whole = values.dtype.kind != "f" or (values == np.round(values)).all()
        # Predicted classes have names such as label_id too, but they repeat.
        if is_whole and pd.unique(values).size > max(0.9 * values.size, 2):
            raise ValueError(
                f"{subject} has the column {name!r}, which holds ids and not predictions. Rows "
                f"pair by position, so join the tables first, as in a.merge(b, on={name!r}, "
                f"validate='1:1'), and pass the columns of predictions alone. If it does hold "
                "predictions, rename it."
            )


def refuse_unopposed(scores: Array, subject: str) -> None:
    """Raise unless the two columns of a binary outcome rank the rows in opposite ways."""
    if (np.abs(scores.sum(axis=1) - 1) <= 2 * ROUNDED).all():
        return
    first = scores[np.lexsort([-scores[:, 0], scores[:, 1]]), 0]
    if (np.diff(first) > 1e-6 * np.abs(first[1:])).any():
        raise ValueError(
            f"{subject} has two columns that are not the probabilities of two classes. Pass one "
            "score for the event: of two logits, their difference. If one column is an id, join "
            "the tables on it first, as in a.merge(b, on='id'), and leave it out."
        )


def refuse_other_coding(predicted: Array, outcome: Outcome, subject: str) -> None:
    """Raise where predicted labels of several classes are coded otherwise than y is."""
    assert outcome.classes is not None
    codes, found = pd.factorize(predicted)
    distinct, classes = np.asarray(found), set(outcome.classes.tolist())
    never = classes.difference(distinct.tolist())
    if not never or codes.min() < 0:
        return
    # By chance, a small sample can lack a class that is predicted now and then.
    foreign = np.bincount(codes)[[label not in classes for label in distinct.tolist()]]
    is_common = foreign.sum() > 0.1 * codes.size and len(classes) <= _FEW_CLASSES
    if is_common or foreign.max(initial=0) >= _OFTEN or _is_shifted(predicted, outcome, never):
        raise ValueError(
            f"{subject} predicts the labels {listing(sorted(distinct.tolist(), key=str))}, but y "
            f"holds {listing(outcome.classes)}. Code the predictions as y is coded, such as with "
            "the encoder's inverse_transform. If the codes do agree, list all classes in labels."
        )


def _is_shifted(predicted: Array, outcome: Outcome, never: set[Any]) -> bool:
    """Whether counting the classes from one more or less would make most predictions right."""
    y = outcome.values
    if outcome.codes is None or not {predicted.dtype.kind, y.dtype.kind} <= set("iuf"):
        return False
    error = y.astype(np.float64) - predicted
    as_given = max(2 * np.count_nonzero(error == 0), np.bincount(outcome.codes).max())
    return any(
        end in never and np.count_nonzero(error == shift) > as_given
        for shift, end in ((1, y.max()), (-1, y.min()))
    )
