"""How many units it would take to settle a comparison against a margin."""

import numpy as np
from scipy.special import ndtr, ndtri

from .._counts import Array
from .tables import TableColumns, gain_interval

ASSUMPTION = (
    "The true difference equals the observed one, new units are like these, and the interval "
    "narrows with the square root of their number."
)


def _precision_for(power: float, z: float, ratio: Array) -> Array:
    """How many standard errors the nearer limit must lie away, the other being `ratio` as far."""
    low = np.full(ratio.shape, z + ndtri(power))
    high = np.full(ratio.shape, z + ndtri((1 + power) / 2))
    for _ in range(50):
        middle = (low + high) / 2
        is_enough = ndtr(middle - z) - ndtr(z - middle * ratio) >= power
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return high


@np.errstate(all="ignore")
def units_table(
    results: TableColumns, units: Array, margin: Array, alpha: float, power: float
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
    # The far end has to be inside too, which matters where the gain is small beside the margin.
    near, far = np.abs(np.abs(gain) - margin), np.where(is_within, np.abs(gain) + margin, np.inf)
    precision = _precision_for(power, z, far / near) / near
    needed = np.ceil(units * (precision * error) ** 2)
    is_known = (results["verdict"] != "none") & ~np.isnan(margin)
    claim = np.where(is_within, "equivalent", np.where(gain > 0, "beats_margin", "inferior"))
    more = np.where(is_settled, 0, np.maximum(needed - units, 1))
    table = {name: results[name] for name in ("segment", "metric", "baseline", "challenger")}
    return table | {
        "improvement": gain,
        "margin": margin,
        "claim": np.where(is_known, claim, "none"),
        "units": units,
        "units_needed": np.where(is_known, np.where(is_settled, needed, units + more), np.nan),
        "more_units": np.where(is_known, more, np.nan),
        "units_for_half_width": np.where(
            is_known, np.ceil(units * (z * error / margin) ** 2), np.nan
        ),
        "assumption": ASSUMPTION,
    }
