"""Exact tests of the number of events among independent rows."""

import numpy as np
from scipy.special import betainc

from .._counts import Array
from .proportions import exact_limits


@np.errstate(all="ignore")
def binomial_test(events: Array, rows: Array, risk: Array, alpha: float) -> tuple[Array, ...]:
    """Clopper and Pearson's limits for the rate over the mean `risk`, and Jeffreys' p-value."""
    low, high = exact_limits(events / rows, rows, alpha)
    p_value = betainc(events + 0.5, rows - events + 0.5, risk)
    # A risk of 0 is refuted by an event, and by nothing else.
    return low / risk, high / risk, np.where((risk == 0) & (events == 0), np.nan, p_value)
