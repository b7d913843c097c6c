"""Intervals and p-values of a set of columns, with the cases that no rule can handle."""

from dataclasses import dataclass

import numpy as np

from .._counts import Array
from .allowances import Part
from .evidence import Evidence
from .layout import ROUNDING, Columns, Layout
from .multiplicity import adjusted, standardised, trust_in_joint
from .rules import Moments, moments


@dataclass
class Estimates:
    """One value per column in each array."""

    columns: Columns
    drawn: Moments
    n_drawn: int
    """All the resamples, whether or not a column was scored in them."""
    value: Array
    std_error: Array
    low: Array
    high: Array
    mc_error: Array
    p_value: Array
    p_adjusted: Array
    z: Array
    """The normal deviate of each p-value."""
    freedom: Array
    n_undefined: Array
    n_resamples: Array
    """Those in which the column was scored, or found undefined."""
    is_flat: Array
    """Where every replicate is the same, and no part of the default has limits of its own."""
    is_distorted: Array
    is_outside: Array
    """Where the estimate lies outside its own interval, which no sound resampling gives."""


def score_scale(evidence: Evidence, layout: Layout, columns: Columns) -> Array:
    """The size of the scores behind each column, against which rounding error is judged."""
    sizes, at = np.abs(layout.own(evidence.estimates)), (columns.segment, columns.measure)
    reference = columns.model if columns.reference is None else columns.reference
    return np.fmax(sizes[*at, columns.model], sizes[*at, reference])


@np.errstate(all="ignore")
def estimate(
    evidence: Evidence,
    columns: Columns,
    scale: Array | float,
    method: str,
    alpha: float,
    *,
    tested: bool = False,
    simultaneous: bool = False,
    is_family: bool = True,
) -> Estimates:
    """Summarise `columns`; if `tested`, with p-values against zero, adjusted if `is_family`."""
    rule = evidence.widened(method, columns)
    replicates = evidence.replicates
    drawn = rule.base.drawn or moments(columns.drawn(replicates))
    freedom = np.broadcast_to(rule.base.freedom, columns.model.shape)
    has_no_spread = rule.base.std_error <= ROUNDING * scale
    is_flat = has_no_spread & ~rule.applies(Part.EXACT) & ~rule.applies(Part.RARE)
    is_blank = np.isnan(rule.estimate + rule.std_error) | (len(replicates) < evidence.fewest)
    level = np.full(is_flat.size, alpha)
    p_value = p_adjusted = z = np.full(is_flat.size, np.nan)
    if tested:
        p_value = np.clip(rule.p_value(), np.finfo(float).tiny, 1)
        p_value[is_flat] = np.where(rule.estimate[is_flat] == 0, 1.0, np.nan)
        p_value[is_blank] = np.nan
        p_adjusted, z = p_value.copy(), rule.base.z(p_value)
        is_tested = ~np.isnan(p_value) & ~is_flat
        for family in is_tested & (columns.segment == 0), is_tested & (columns.segment > 0):
            if family.sum() < 2 or not is_family:
                continue
            at = np.flatnonzero(family)
            is_joint = evidence.is_joint and not has_no_spread[family].any()
            p_adjusted[family], joint = adjusted(
                p_value[family],
                z[family],
                standardised(replicates, columns.where(at), drawn.mean[at], drawn.deviation[at]),
                trust_in_joint(freedom[family]) if is_joint else 0,
                alpha,
            )
            if simultaneous:
                level[family] = joint

    def limited(values: Array, where_flat: Array | float) -> Array:
        return np.where(is_blank, np.nan, np.where(is_flat, where_flat, values))

    low, high = (
        limited(np.minimum(np.maximum(end, columns.low), columns.high), rule.estimate)
        for end in rule.interval(level)
    )
    slack, sizes = ROUNDING * scale + 1e-9 * (high - low), evidence.sizes(columns)
    return Estimates(
        columns,
        drawn,
        len(replicates),
        rule.estimate,
        np.where(has_no_spread, 0.0, rule.std_error),
        low,
        high,
        limited(rule.mc_error(level), 0.0),
        p_value,
        p_adjusted,
        z,
        freedom,
        sizes - drawn.n,
        sizes,
        is_flat & ~is_blank,
        evidence.is_distorted(columns, rule.base.std_error),
        (rule.estimate < low - slack) | (rule.estimate > high + slack),
    )
