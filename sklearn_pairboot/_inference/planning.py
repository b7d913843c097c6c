"""How many units it would take to settle a comparison against a margin."""

import numpy as np
from scipy.special import chdtri, ndtr, ndtri

from .._counts import Array
from .evidence import Evidence
from .layout import Columns
from .tables import TableColumns, gain_interval

ASSUMPTION = (
    "New units are like these, and the interval narrows with the square root of their number. "
    "Where time or a second grouping widened it, the dates or that grouping's levels must grow in "
    "the same proportion. units_needed also takes the observed difference as true."
)


@np.errstate(all="ignore")
def spread_freedom(evidence: Evidence, columns: Columns) -> Array:
    """The degrees of freedom of each difference's spread, whichever method made its interval."""
    return np.asarray(evidence.rule("auto", columns).freedom)


def _precision_for(power: float, z: float, ratio: Array) -> Array:
    """How many standard errors the nearer limit must lie away, the other being `ratio` as far."""
    low = np.full(ratio.shape, z + ndtri(power))
    high = np.full(ratio.shape, z + ndtri((1 + power) / 2))
    for _ in range(50):
        middle = (low + high) / 2
        is_enough = ndtr(middle - z) - ndtr(z - middle * ratio) >= power
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return high


def _error_for(gain: Array, margin: Array, z: float, power: float) -> Array:
    """The standard error at which a true `gain` is settled against `margin` with this power."""
    size = np.abs(gain)
    # The far end has to be inside too, which matters where the gain is small beside the margin.
    near, far = np.abs(size - margin), np.where(size < margin, size + margin, np.inf)
    return near / _precision_for(power, z, far / near)


@np.errstate(all="ignore")
def units_table(
    results: TableColumns, units: Array, freedom: Array, margin: Array, alpha: float, power: float
) -> TableColumns:
    """For each row of `results`, the claim that the estimate points to and the units it needs."""
    gain = results["improvement"]
    sign = np.where(results["direction"] == "lower", -1, 1)
    least, most = gain_interval(sign, results["ci_low"], results["ci_high"])
    z = -ndtri(alpha / 2)
    # From the interval rather than the standard error, so that its widening carries over.
    error = (most - least) / (2 * z)
    is_within = np.abs(gain) < margin
    is_settled = (least > margin) | (most < -margin) | ((least > -margin) & (most < margin))
    # The need rises towards the margin from both sides, so its extremes lie at these two gains.
    nearest_zero, furthest = np.clip(0, least, most), np.maximum(-least, most)
    point, *ends = (
        units * (error / _error_for(each, margin, z, power)) ** 2
        for each in (gain, nearest_zero, furthest)
    )
    # The spread is taken at its limit too: with skewed losses it errs together with the gain.
    low = np.minimum(*ends) * freedom / chdtri(freedom, alpha / 2)
    high = np.maximum(*ends) * freedom / chdtri(freedom, 1 - alpha / 2)
    needed = np.ceil(point)
    is_known = (results["verdict"] != "none") & ~np.isnan(margin)
    claim = np.where(is_within, "equivalent", np.where(gain > 0, "beats_margin", "inferior"))
    more = np.where(is_settled, 0, np.maximum(needed - units, 1))
    table = {name: results[name] for name in ("segment", "metric", "baseline", "challenger")}
    return table | {
        "improvement": gain,
        "margin": margin,
        "claim": np.where(is_known, claim, "none"),
        "units": units,
        "units_needed_low": np.where(is_known, np.ceil(low), np.nan),
        "units_needed_high": np.where(
            is_known, np.where(is_settled, np.ceil(high), np.inf), np.nan
        ),
        "units_needed": np.where(is_known, np.where(is_settled, needed, units + more), np.nan),
        "more_units": np.where(is_known, more, np.nan),
        "units_for_half_width": np.where(
            is_known, np.ceil(units * (z * error / margin) ** 2), np.nan
        ),
        "assumption": ASSUMPTION,
    }
