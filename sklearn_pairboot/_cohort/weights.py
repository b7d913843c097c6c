"""Sample weights and exposure."""

from typing import Any

import numpy as np

from .._counts import Array, subset, tally
from .columns import as_numbers, refuse
from .containers import as_column


def read_weights(data: Any, name: str) -> Array | None:
    """Non-negative floats, not all zero."""
    if data is None:
        return None
    # Floats from the start: the squares of large whole numbers overflow.
    weights = as_numbers(as_column(data, name), name).astype(np.float64)
    refuse(weights < 0, weights, name, "negative values", "Weights must be zero or more.")
    if not weights.any():
        raise ValueError(f"{name} is zero in all rows, so there is nothing to score.")
    return weights


def per_exposure(totals: Array, exposure: Array, name: str) -> Array:
    """Totals as rates. A row without exposure has no weight, and may hold no total."""
    if totals.ndim == 2:
        exposure = exposure[:, None]
    refuse(
        (exposure == 0) & (totals != 0),
        totals,
        name,
        "non-zero totals in rows whose exposure is 0",
        "A total needs exposure to have a rate: correct the exposure, or remove those rows.",
    )
    return np.divide(totals, exposure, out=np.zeros(totals.shape), where=exposure > 0)


def refuse_rates_as_totals(totals: Array, exposure: Array, copies: Array | None) -> None:
    """Raise where counts were divided by the exposure already, as scikit-learn would have them."""
    if totals.ndim == 2:
        return
    totals, exposure, copies = (
        totals[totals != 0],
        exposure[totals != 0],
        subset(copies, totals != 0),
    )
    counts = totals * exposure
    # A file may hold the rates to four places, which a large exposure would blur.
    is_small = exposure < 100
    slack = 1e-6 + 1e-13 * counts + 6e-5 * exposure * is_small
    are_whole = (np.abs(counts - np.round(counts)) < slack) & (counts > 0.5) & (counts < 1e10)
    # Amounts in cents times a round exposure are whole too.
    is_unround = np.abs(totals - np.where(is_small, totals.round(2), totals.round(4))) > 1e-7
    if are_whole.all() and tally(is_unround, copies, 2)[1] >= 5:
        raise ValueError(
            "y times exposure is a whole number in every row, and y is not, so y seems to hold "
            "rates. With exposure, y holds the totals: pass those, or pass the exposure as "
            "sample_weight instead."
        )
