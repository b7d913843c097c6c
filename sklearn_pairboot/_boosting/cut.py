"""Which rows a booster validates on."""

import math
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from .._counts import Array
from .._resampling.splits import rarest_rows


def validation_mask(
    unit: Array, labels: Array, weight: Array | None, share: float, seed: Any
) -> Array:
    """True in the rows of a `share` of the units that have weight, stratified by `labels`.

    Every label stays in training, or a booster would have no column for it. A label that has a
    unit to spare is validated on too, or a ranking metric would be undefined. scikit-learn's
    stratified splitters promise neither.
    """
    unit = pd.factorize(unit)[0]  # so that the names of the groups do not matter
    rows = np.arange(unit.size) if weight is None else np.flatnonzero(weight)
    units, own = np.unique(unit[rows], return_inverse=True)
    weightless = [np.argmax(labels == label) for label in np.setdiff1d(labels, labels[rows])]
    labels = labels[rows]
    turn = check_random_state(seed).permutation(units.size)
    stratum = pd.Series(labels[rarest_rows(labels, own)][np.argsort(turn)])
    strata = stratum.groupby(stratum)
    # Taking the units in this order keeps the strata in proportion, and starts with one of each.
    queue = np.argsort((strata.cumcount() / strata.transform("size")).to_numpy(), kind="stable")
    last_of_each_label = pd.Series(turn[own]).groupby(labels).max().to_numpy()
    is_needed = np.isin(turn, last_of_each_label) | np.isin(units, unit[weightless])
    queue = queue[~np.isin(queue, turn[is_needed])]
    if not queue.size:
        raise ValueError(
            f"EarlyStopping has {units.size} sample(s) or group(s) with weight, and training needs "
            "them all, so none is left to validate on. Give it more, or fit the model on its own."
        )
    held = queue[: max(math.ceil(round(share * units.size, 9)), 1)]
    return np.isin(unit, units[np.isin(turn, held)])
