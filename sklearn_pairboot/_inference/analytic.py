"""Variances from each unit's share in the error of a score."""

import numpy as np

from .._counts import Array, tally


def compress(terms: Array) -> Array:
    """A square matrix whose columns have the same sums of squares and products as `terms`."""
    n_columns = terms.shape[1]
    square = np.zeros((n_columns, n_columns))
    if not np.isfinite(terms).all():
        return square + np.nan
    square[: len(terms)] = np.linalg.qr(terms, mode="r")
    return square


def t_terms(
    shares: Array, stratum: Array, stratum_sizes: Array, copies: Array | None = None
) -> tuple[Array, int]:
    """Terms of the variance of weighted means, and its degrees of freedom.

    `shares` and `stratum` cover the units of one segment; the other units of the strata, whose
    shares are zero, are accounted for. For unweighted rows this is the paired t-test. A share
    may be the total of so many `copies`, each of which is a unit.
    """
    present = tally(stratum, copies, n_strata := stratum_sizes.size)
    n_units, root = int(present.sum()), 1.0 if copies is None else np.sqrt(copies)[:, None]
    sums = np.column_stack([np.bincount(stratum, column, n_strata) for column in shares.T])
    means = sums / stratum_sizes[:, None]
    size = np.minimum(stratum_sizes, n_units)
    inflation = np.sqrt(size / (size - 1))[:, None]
    of_absent = np.sqrt(stratum_sizes - present)[:, None] * means * inflation
    terms = np.vstack([(shares / root - means[stratum] * root) * inflation[stratum], of_absent])
    return terms, max(n_units - int(np.count_nonzero(present)), 1)


def delong_terms(of_cases: Array, of_controls: Array, n_units: tuple[int, ...]) -> Array:
    """Terms of Obuchowski's (1997) variance, which is DeLong's where each unit is one row.

    `n_units` counts all, those with a case, and those with a control.
    """
    both, cases, controls = np.divide(n_units, np.subtract(n_units, 1))
    return np.vstack(
        [
            np.sqrt(both) * (of_cases + of_controls),
            np.sqrt(cases - both) * of_cases,
            np.sqrt(controls - both) * of_controls,
        ]
    )
