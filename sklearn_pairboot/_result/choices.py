"""Arguments that choose what to show of a result."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from .._cohort.columns import listing


def chosen(given: Any, known: Sequence[str], argument: str) -> list[str]:
    """Those of `known` that `given` names, in their own order; all of them for None."""
    if given is None:
        return list(known)
    is_one = isinstance(given, str) or not hasattr(given, "__iter__")
    names = {str(name) for name in ([given] if is_one else given)}
    if not names or not names <= set(known):
        raise ValueError(f"{argument}={given!r} is not among {listing(known, 20)}.")
    return [name for name in known if name in names]


def check_max_rows(max_rows: Any) -> None:
    if max_rows is not None and (not isinstance(max_rows, Integral) or int(max_rows) < 1):
        raise ValueError(f"max_rows must be a positive whole number or None, got {max_rows!r}.")


def ranking_metric(given: Any, can_be_won: Mapping[str, bool]) -> str:
    """The metric that is to rank the models. `given` may be None where there is only one."""
    names = list(can_be_won)
    if given is None and len(names) > 1:
        raise ValueError(f"Say which metric ranks the models: metric is one of {listing(names)}.")
    if given is not None and given not in names:
        raise ValueError(f"metric={given!r} is not among the metrics: {listing(names, 20)}.")
    if not can_be_won[name := names[0] if given is None else given]:
        raise ValueError(
            f"{name!r} names no winner, so it cannot rank models. Use a score or a loss."
        )
    return name
