"""The plain options of a comparison, checked."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._inference.evidence import ANALYTIC_METHODS, FEWEST_RESAMPLES, RESAMPLING_METHODS
from .._parallel import Workers
from .._resampling.blocks import Blocks
from .._result.records import Settings

_FROZEN_RESAMPLES = 2000


def read_settings(
    method: Any, confidence_level: Any, simultaneous: Any, n_resamples: int
) -> Settings:
    """How to summarise `n_resamples` replicates."""
    methods = RESAMPLING_METHODS + ANALYTIC_METHODS
    if not isinstance(method, str) or method not in methods:
        raise ValueError(f"method must be one of {methods}, got {method!r}.")
    if not isinstance(confidence_level, Real) or not 0 < float(confidence_level) < 1:
        raise ValueError(
            f"confidence_level must be between 0 and 1, such as 0.95; got {confidence_level!r}."
        )
    if not isinstance(simultaneous, bool | np.bool_):
        raise TypeError(f"simultaneous must be True or False, got {simultaneous!r}.")
    alpha = 1 - float(confidence_level)
    if method in ("percentile", "basic", "bca") and n_resamples >= FEWEST_RESAMPLES:
        check_tails(alpha, n_resamples, "method='auto'")
    return Settings(method, alpha, bool(simultaneous))


def check_tails(alpha: float, n_resamples: int, alternative: str) -> None:
    """Raise if an interval would read quantiles that the replicates do not reach."""
    if alpha * (n_resamples + 1) <= 1:
        raise ValueError(
            f"confidence_level={1 - alpha:.10g} lies beyond the most extreme of {n_resamples} "
            f"replicates. Raise n_resamples well above {1 / alpha:,.0f}, or use {alternative}."
        )


def count_resamples(
    n_resamples: Any,
    resampling: Any,
    *,
    default: int = _FROZEN_RESAMPLES,
    fewest: int = FEWEST_RESAMPLES,
) -> int:
    """How many resamples a comparison takes."""
    if n_resamples is not None and not isinstance(n_resamples, Integral):
        raise TypeError(f"n_resamples must be a whole number, got {n_resamples!r}.")
    if resampling is None or isinstance(resampling, Blocks):
        if n_resamples is not None and int(n_resamples) < fewest:
            raise ValueError(
                f"n_resamples={n_resamples} is too few for an interval. Use at least "
                f"{fewest}; the default is {default:,}."
            )
        return default if n_resamples is None else int(n_resamples)
    if isinstance(resampling, str) or not isinstance(resampling, Sequence | np.ndarray):
        raise TypeError(
            "resampling must be None, 'units', Blocks(...), or a list with an array of 0-based "
            f"positions for each resample; got {resampling!r:.60}."
        )
    if n_resamples not in (None, len(resampling)):
        raise ValueError(
            f"n_resamples={n_resamples}, but resampling holds {len(resampling)} resamples. "
            "Leave n_resamples out."
        )
    return len(resampling)


def refuse_unused(**options: Any) -> None:
    """Raise for options of a refit that are given to a frozen comparison."""
    for name, value in options.items():
        if value is not None:
            raise ValueError(
                f"{name} is for refitting, but refit=False fits nothing. Pass refit=True, "
                f"or leave {name} out."
            )


def read_workers(n_jobs: Any, verbose: Any) -> Workers:
    """The options that say how to run."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(
            f"n_jobs must be None, a positive number or -1 (all cores), got {n_jobs!r}."
        )
    if verbose != "auto" and not isinstance(verbose, Integral):
        raise ValueError(f"verbose must be 'auto', True or False, got {verbose!r}.")
    return Workers(None if n_jobs is None else int(n_jobs), verbose)
