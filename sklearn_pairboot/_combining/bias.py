"""What would bias a mean over studies. Unlike their noise, it does not shrink with their number."""

import math

import numpy as np

from .._counts import Array
from .._inference.allowances import Part
from .._inference.diagnostics import FEWEST_CASES, FEWEST_UNITS
from .._result.result import ComparisonResult

_MANY_CASES = 100  # weights by their errors then bias a count by about 1%
_FEWEST_TO_CORRELATE = 6
_CLEARLY = 2.58  # standard errors
_MOST_BIAS = 0.5  # an intercept is then off by a quarter of the summary's standard error


def fewest_cases(study: ComparisonResult, metric: str) -> float:
    """The units of the rarer class behind a metric; infinite where it has no classes."""
    names = {metric, *study.metrics[metric].parts}
    rows = [row for row in study.tables.metric_support.overall if row["metric"] in names]
    counts = [row[key] for row in rows for key in ("case_units", "control_units")]
    return min((n for n in counts if n is not None), default=math.inf)


def is_too_small(study: ComparisonResult, metric: str) -> bool:
    """Whether a study has too few units or events for a verdict of its own."""
    has_few_units = any(row["units"] < FEWEST_UNITS for row in study.tables.support.overall)
    return has_few_units or fewest_cases(study, metric) < FEWEST_CASES


def has_noisy_error(study: ComparisonResult, metric: str) -> bool:
    """Whether a few events, or a few large amounts, decide both its value and its error."""
    cases = fewest_cases(study, metric)
    is_of_totals = cases < math.inf or study.metrics[metric].target is not None
    is_of_amounts = study.outcome.kind == "numbers" and is_of_totals
    return is_of_amounts or cases < _MANY_CASES or is_too_small(study, metric)


def errors_follow(values: Array, errors: Array, sizes: Array) -> bool:
    """Whether the errors, beyond what the sizes explain, are seen to go with the values."""
    if not errors.all():
        return bool(errors.any())
    spreads = np.log(errors**2 * sizes)
    if values.size < _FEWEST_TO_CORRELATE or not (np.ptp(values) and np.ptp(spreads)):
        return False
    return abs(np.corrcoef(values, spreads)[0, 1]) > np.tanh(_CLEARLY / np.sqrt(values.size - 3))


def _kinds(study: ComparisonResult, metric: str) -> set[str | None]:
    return {study.metrics[name].bias for name in (metric, *study.metrics[metric].parts)}


def is_always_biased(studies: list[ComparisonResult], metric: str) -> bool:
    """By its nature or, as a scorer of the user's, by what most of the studies found."""
    found = [
        any(
            (row["metric"], row["part"]) == (metric, Part.OPTIMISM)
            for row in study.tables.widenings.overall
        )
        for study in studies
    ]
    is_usual = 2 * sum(found) > len(found)
    return is_usual or any("always" in _kinds(study, metric) for study in studies)


def is_biased_by_few_events(
    studies: list[ComparisonResult], metric: str, errors: Array, weights: Array
) -> bool:
    """A bias of one over the events, against the summary's noise. `errors` are of a score."""
    if not any("few events" in _kinds(study, metric) for study in studies):
        return False
    shares = 1 / np.maximum([fewest_cases(study, metric) for study in studies], 1)
    if studies[0].metrics[metric].target is not None:
        shares = np.fmax(shares, errors**2)  # uneven amounts count as fewer events
    return bool(weights @ shares > _MOST_BIAS * np.sqrt(weights**2 @ shares))
