"""Refusing columns that are not the predictions they would be taken for."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._cohort.columns import listing
from .._cohort.containers import as_array
from .._cohort.outcome import Outcome
from .._counts import Array, tally

ROUNDED = 0.00501
"""How far from its value a probability lies at most, once rounded to two places."""

_ID = re.compile(
    r"(?i:(?:^|[\W_])(?:id|ids|key|index|idx|no|nr|num|number|row|rownames|level_0)$|id$|^unnamed"
    r"|(?:^|[\W_])id[\W_]|^__index|^$)|[a-z](?:Key|No|Nr|Number)$|^ID[a-z]"
)
_FEW_CLASSES = 20
_OFTEN = 10  # rows
_ENOUGH = 30  # rows, for distinct whole numbers to be no accident


def refuse_ids(columns: Sequence[tuple[Any, Any]], subject: str, *, are_models: bool) -> None:
    """Raise if a table still holds the id of its rows. Its columns are models, or one model's."""
    if len(columns) < 2:
        return
    arrays = [as_array(column, subject).ravel() for _, column in columns]
    fractions = [v[:1000].astype(np.float64) for v in arrays if _has_fractions(v)]
    # One model of amounts may predict whole numbers, and one of text a sentence for each row.
    stands_out = any(not are_models or 0 <= each.min() <= each.max() <= 1 for each in fractions)
    for (name, _), values in zip(columns, arrays, strict=True):
        if _has_fractions(values) or not _are_distinct(values[:1000]):
            continue
        is_counter = values.dtype.kind in "iu" and bool((np.diff(values) == 1).all())
        looks_like_one = values.size >= _ENOUGH and (stands_out or (is_counter and fractions))
        if looks_like_one or (isinstance(name, str) and _ID.search(name)):
            raise ValueError(
                f"{subject} has the column {name!r}, which holds ids and not predictions. Rows "
                f"pair by position, so join the tables first, as in a.merge(b, on={name!r}, "
                "validate='1:1'), and pass the columns of predictions alone. If it does hold "
                f"predictions, pass {'X as a dict' if are_models else 'that table as an array'}."
            )


def _has_fractions(values: Array) -> bool:
    try:
        start = values[:1000].astype(np.float64)  # numbers may have been left as text
    except (TypeError, ValueError):
        return False
    return bool((np.isfinite(start) & (start != np.round(start))).any())


def _are_distinct(values: Array) -> bool:
    """Predicted classes have names such as label_id too, but they repeat, as points do."""
    if pd.api.types.infer_dtype(values) not in ("integer", "floating", "string", "bytes"):
        return False
    return pd.unique(values).size > max(0.98 * values.size, 2)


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
    foreign = np.bincount(codes, outcome.copies)[
        [label not in classes for label in distinct.tolist()]
    ]
    is_common = foreign.sum() > 0.1 * outcome.count() and len(classes) <= _FEW_CLASSES
    if is_common or foreign.max(initial=0) >= _OFTEN:
        raise _other_coding(distinct, outcome.classes, subject)
    refuse_shifted_labels(predicted, outcome.values, subject, outcome.copies)


def refuse_shifted_labels(
    predicted: Array, y: Array, subject: str, copies: Array | None = None
) -> None:
    """Raise where counting three or more classes from 1 more or less makes most labels right."""
    are_numbers = {predicted.dtype.kind, y.dtype.kind} <= set("iuf")
    if not (are_numbers and y.ndim == 1 and predicted.shape == y.shape):
        return
    error = y.astype(np.float64) - predicted
    n_right = tally(error == 0, copies, 2)[1]
    for shift, end in ((1, y.max()), (-1, y.min())):
        if (
            n_shifted := tally(error == shift, copies, 2)[1]
        ) > 2 * n_right and end not in predicted:
            classes, codes = np.unique(y, return_inverse=True)
            if 2 < classes.size <= _FEW_CLASSES and n_shifted > tally(codes, copies).max():
                raise _other_coding(pd.unique(predicted), classes, subject)


def _other_coding(predicted: Array, classes: Array, subject: str) -> ValueError:
    return ValueError(
        f"{subject} predicts the labels {listing(sorted(predicted.tolist(), key=str))}, but y "
        f"holds {listing(classes)}. Code the predictions as y is coded, such as with the "
        "encoder's inverse_transform. If the codes do agree, list all classes in labels."
    )
