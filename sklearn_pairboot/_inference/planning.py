"""How many units it would take to settle a comparison against a margin."""

import numpy as np
from scipy.special import ndtri

from .._counts import Array
from .tables import Table, gain_interval

ASSUMPTION = (
    "The true difference equals the observed one, new units are like these, and the interval "
    "narrows with the square root of their number."
)


@np.errstate(all="ignore")
def units_table(results: Table, units: Array, margin: Array, alpha: float, power: float) -> Table:
    """For each row of `results`, the claim that the estimate points to and the units it needs."""
    gain = results["improvement"]
    sign = np.where(results["direction"] == "lower", -1, 1)
    least, most = gain_interval(sign, results["ci_low"], results["ci_high"])
    z = -ndtri(alpha / 2)
    # From the interval rather than the standard error, so that its widening carries over.
    error = (most - least) / (2 * z)
    is_within = np.abs(gain) < margin
    is_settled = (least > margin) | (most < -margin) | ((least > -margin) & (most < margin))
    # Equivalence needs both ends inside. Near a gain of 0 either may fail, so the risk is shared.
    risk = (1 - power) * np.where(is_within, (1 + np.abs(gain) / margin) / 2, 1)
    needed = np.ceil(units * ((z - ndtri(risk)) * error / (np.abs(gain) - margin)) ** 2)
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
