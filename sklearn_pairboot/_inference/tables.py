"""The columns of the result tables, verdicts included."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._counts import Array
from .allowances import Part
from .estimates import Estimates
from .layout import SIGN_OF_GAIN, Columns, Layout
from .options import Margins

TableColumns = dict[str, Any]

MOST_UNDEFINED = 0.10
"""The share of undefined replicates above which there is no verdict."""
NOTICEABLE = 0.03
"""The change in an interval's width from which a part is named."""
VERDICTS = ["unresolved", "better", "worse", "none"]
STATUSES = ["consistent with target", "above target", "below target", "none"]


def _names(names: list[str], positions: Array) -> Array:
    return np.array(names, dtype=object)[positions]


def _keys(layout: Layout, columns: Columns) -> TableColumns:
    return {
        "segment": _names(layout.segments, columns.segment),
        "metric": _names([measure.name for measure in layout.measures], columns.measure),
    }


def _pair(layout: Layout, columns: Columns) -> TableColumns:
    assert columns.reference is not None
    return {
        "baseline": _names(layout.models, columns.reference),
        "challenger": _names(layout.models, columns.model),
    }


def _interval(found: Estimates) -> TableColumns:
    return {"std_error": found.std_error, "ci_low": found.low, "ci_high": found.high}


def is_reliable(found: Estimates, is_supported: Array) -> Array:
    """Where the data can carry a statement. `is_supported` is by segment, measure and model."""
    columns = found.columns
    reference = columns.model if columns.reference is None else columns.reference
    return (
        is_supported[columns.segment, columns.measure, columns.model]
        & is_supported[columns.segment, columns.measure, reference]
        & ~found.is_outside
        & (found.n_undefined <= MOST_UNDEFINED * found.n_resamples)
        & ~found.is_flat
        & ~found.is_distorted
        & ~np.isnan(found.low)
    )


def gain_interval(sign: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The ends of a difference's interval, turned so that positive favours the challenger."""
    return np.minimum(sign * low, sign * high), np.maximum(sign * low, sign * high)


def margin_claims(least: Array, most: Array, margin: Array | float) -> TableColumns:
    """What the interval of a gain shows against a margin; nothing where that is NaN."""
    return {
        "non_inferior": least > -margin,
        "equivalent": (least > -margin) & (most < margin),
        "beats_margin": least > margin,
    }


def scores_table(layout: Layout, levels: Estimates) -> TableColumns:
    return {
        **_keys(layout, levels.columns),
        "model": _names(layout.models, levels.columns.model),
        "score": levels.value,
        **_interval(levels),
        "n_undefined": levels.n_undefined,
    }


def results_table(
    layout: Layout, scores: Array, found: Estimates, is_supported: Array, margins: Margins | None
) -> TableColumns:
    """`scores` are the estimates of the evidence."""
    columns = found.columns
    assert columns.reference is not None

    def score(model: Array, partner: Array) -> Array:
        """On the resamples behind the difference, if there is one and it leaves any out."""
        own = layout.own(scores)[columns.segment, columns.measure, model]
        at = columns.segment, columns.measure, layout.position(model, partner)
        is_apart = (found.n_resamples - found.n_undefined < found.n_drawn) & ~np.isnan(found.value)
        return np.where(is_apart, layout.with_aggregates(scores)[at], own)

    directions = [measure.direction for measure in layout.measures]
    sign = np.array([SIGN_OF_GAIN[direction] for direction in directions])[columns.measure]
    has_winner = np.array([measure.has_winner for measure in layout.measures])[columns.measure]
    is_judged = is_reliable(found, is_supported) & has_winner & ~np.isnan(sign)
    least, most = gain_interval(sign, found.low, found.high)
    outcome = np.where(is_judged, (least > 0) + 2 * (most < 0), 3)
    table = {
        **_keys(layout, columns),
        "direction": _names(directions, columns.measure),
        **_pair(layout, columns),
        "baseline_score": score(columns.reference, columns.model),
        "challenger_score": score(columns.model, columns.reference),
        "difference": found.value,
        "improvement": sign * found.value + 0.0,
        **_interval(found),
        "mc_error": found.mc_error,
        "p_value": found.p_value,
        "p_adjusted": found.p_adjusted,
        "verdict": _names(VERDICTS, outcome),
        "n_undefined": found.n_undefined,
    }
    if margins is not None:
        claims = margin_claims(least, most, margins.at(columns.measure, table["baseline_score"]))
        # Plain booleans: pandas' all() skips NA, and would pass a row without a verdict.
        table |= {name: is_shown & is_judged for name, is_shown in claims.items()}
    return table


def percentages_table(layout: Layout, found: Estimates) -> TableColumns:
    return {
        **_keys(layout, found.columns),
        **_pair(layout, found.columns),
        "percent_difference": found.value,
        **_interval(found),
    }


def variance_table(
    layout: Layout, columns: Columns, of_training: Array, of_test: Array
) -> TableColumns:
    return {
        **_keys(layout, columns),
        "challenger": _names(layout.models, columns.model),
        "training_variance": of_training,
        "test_variance": of_test,
    }


def widening_rows(
    layout: Layout, columns: Columns, factors: Mapping[Part, Array]
) -> Iterator[dict[str, Any]]:
    """The parts that changed an interval noticeably. One without any width has no factor."""
    keys, parts = _keys(layout, columns), list(factors)
    found = np.array(list(factors.values())).T
    for j, k in np.argwhere(np.abs(found - 1) >= NOTICEABLE):
        if found[j, k] > 1 or parts[k] is Part.EXACT:
            yield {name: column[j] for name, column in keys.items()} | {
                "model": layout.models[columns.model[j]],
                "quantity": "score" if columns.reference is None else "difference",
                "part": parts[k].value,
                "factor": found[j, k] if np.isfinite(found[j, k]) else np.nan,
            }


def calibration_table(layout: Layout, levels: Estimates, is_supported: Array) -> TableColumns:
    """Each model's level against the target, for the metrics that have one."""
    targets = [np.nan if m.target is None else m.target for m in layout.measures]
    target = np.array(targets, dtype=np.float64)[levels.columns.measure]
    side = (levels.low > target) + 2 * (levels.high < target)
    has_status = np.array([m.has_status for m in layout.measures])[levels.columns.measure]
    is_judged = is_reliable(levels, is_supported) & has_status
    table = scores_table(layout, levels) | {
        "target": target,
        "status": _names(STATUSES, np.where(is_judged, side, 3)),
    }
    return {name: column[~np.isnan(target)] for name, column in table.items()}
