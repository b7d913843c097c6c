"""Variances from each unit's share in the error of a score."""

import numpy as np

from .._counts import Array


def compress(terms: Array) -> Array:
    """A square matrix whose columns have the same sums of squares and products as `terms`."""
    n_columns = terms.shape[1]
    square = np.zeros((n_columns, n_columns))
    if not np.isfinite(terms).all():
        return square + np.nan
    square[: len(terms)] = np.linalg.qr(terms, mode="r")
    return square


def t_terms(shares: Array, stratum: Array, stratum_sizes: Array) -> tuple[Array, int]:
    """Terms of the variance of weighted means, and its degrees of freedom.

    `shares` and `stratum` cover the units of one segment; the other units of the strata, whose
    shares are zero, are accounted for. For unweighted rows this is the paired t-test.
    """
    n_units, n_strata = len(shares), stratum_sizes.size
    present = np.bincount(stratum, minlength=n_strata)
    sums = np.column_stack([np.bincount(stratum, column, n_strata) for column in shares.T])
    means = sums / stratum_sizes[:, None]
    size = np.minimum(stratum_sizes, n_units)
    inflation = np.sqrt(size / (size - 1))[:, None]
    of_absent = np.sqrt(stratum_sizes - present)[:, None] * means * inflation
    terms = np.vstack([(shares - means[stratum]) * inflation[stratum], of_absent])
    return terms, max(n_units - int(np.count_nonzero(present)), 1)


def delong_terms(
    of_cases: Array, of_controls: Array, n_case_units: int, n_control_units: int
) -> Array:
    """Terms of Obuchowski's (1997) variance, which is DeLong's where each unit is one row."""
    n_units = np.array([len(of_cases), n_case_units, n_control_units], dtype=np.float64)
    both, cases, controls = n_units / (n_units - 1)
    return np.vstack(
        [
            np.sqrt(both) * (of_cases + of_controls),
            np.sqrt(cases - both) * of_cases,
            np.sqrt(controls - both) * of_controls,
        ]
    )
