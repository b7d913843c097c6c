"""Whether a result shows a claim. Whatever it does not show is a failure."""

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._notice import WHOLE_COHORT, figure
from .reasons import Reasons
from .records import MetricInfo
from .table import Row

if TYPE_CHECKING:
    from .result import ComparisonResult

_DEMANDS = {
    "better": "above 0",
    "non_inferior": "above -{margin}",
    "equivalent": "between -{margin} and +{margin}",
    "beats_margin": "above +{margin}",
}
_OF_NO_HARM = ("non_inferior", "equivalent")
_MOST_SHOWN = 20


@dataclass(frozen=True, repr=False)
class Check:
    """What ``check`` returns. It is true if the claim is shown, and its repr gives the reasons.

    Attributes
    ----------
    claim : str
        What was to be shown.
    failures : tuple of str
        Each place where it is not shown, and why.
    successes : tuple of str
        Each place where it is.
    skipped : tuple of str
        Each metric to which the claim does not apply, and why.
    """

    claim: str
    failures: tuple[str, ...]
    successes: tuple[str, ...]
    skipped: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.successes) and not self.failures

    def __repr__(self) -> str:
        lines = [f"failed: {reason}" for reason in self.failures]
        lines += [f"passed: {reason}" for reason in self.successes]
        if (rest := len(lines) - _MOST_SHOWN) > 0:
            lines[_MOST_SHOWN:] = [f"and {rest:,} more, in .failures and .successes"]
        lines += [f"skipped: {reason}" for reason in self.skipped]
        outcome = "passed" if self else "FAILED"
        return "\n- ".join([f"Check of {self.claim!r} {outcome}", *lines])


class _Finding(NamedTuple):
    is_shown: bool
    reason: str


def check(result: "ComparisonResult", claim: Any, metric: Any, segments: Any) -> Check:
    if not isinstance(claim, str) or claim not in _DEMANDS:
        raise ValueError(f"claim must be one of {tuple(_DEMANDS)}, got {claim!r}.")
    if not isinstance(segments, bool | np.bool_):
        raise TypeError(f"segments must be True or False, got {segments!r}.")
    names = result.chosen_metrics(metric)
    excuses = {name: why for name in names if (why := _excuse(result.metrics[name], claim))}
    skipped = [f"{name} {why}" for name, why in excuses.items()]
    applying = [name for name in names if name not in excuses]

    obstacles = []
    if not result.challengers:
        obstacles.append("there is only one model, so there is no challenger to judge")
    if metric is not None or not applying:  # a metric that is named must count
        obstacles, skipped = obstacles + skipped, []
    if segments and not result.segments:
        obstacles.append("segments=True, but there are no segments: fit with by")
    places = result.segment_labels if segments else [WHOLE_COHORT]
    findings = dict.fromkeys(_findings(result, claim, places, applying).values())
    return Check(
        claim,
        (*obstacles, *(reason for is_shown, reason in findings if not is_shown)),
        tuple(reason for is_shown, reason in findings if is_shown),
        tuple(skipped),
    )


def unmet_margins(result: "ComparisonResult") -> set[tuple[str, str]]:
    """Each metric and challenger on which ``check()`` fails."""
    names = [name for name, metric in result.metrics.items() if metric.margin is not None]
    findings = _findings(result, "non_inferior", [WHOLE_COHORT], names)
    return {cell[1:] for cell, finding in findings.items() if not finding.is_shown}


def _excuse(metric: MetricInfo, claim: str) -> str | None:
    """Why `claim` does not apply to `metric`, if it does not."""
    if metric.direction == "target" and claim not in _OF_NO_HARM:
        return "has no better direction"
    if claim == "better":
        return None if metric.has_winner else "sets two different scorers against each other"
    return "has no margin; set one with margin=" if metric.margin is None else None


def _findings(
    result: "ComparisonResult", claim: str, places: list[str], names: list[str]
) -> dict[tuple[str, str, str], _Finding]:
    """By segment, metric and challenger."""
    rows = {(r["segment"], r["metric"], r["challenger"]): r for r in result.tables.results}
    levels = {(r["segment"], r["metric"], r["model"]): r for r in result.tables.calibration}
    why, findings = Reasons(result), {}
    for cell in product(places, names, result.challengers):
        segment, name, challenger = cell
        metric, place = result.metrics[name], "" if segment == WHOLE_COHORT else f" in {segment}"
        row = (levels if metric.direction == "target" else rows).get(cell)
        if result.is_unchanged(challenger, segment) and (metric.can_be_won or metric.has_status):
            findings[cell] = _Finding(
                claim in _OF_NO_HARM,
                f"{challenger!r} is unchanged{place * (challenger not in result.unchanged)}: its "
                f"predictions are those of {result.baseline!r} on every row",
            )
            continue
        if row is None or "none" in (row.get("verdict"), row.get("status")):
            found = _Finding(False, f"no verdict ({why(row) if row else 'no target'})")
        elif metric.direction == "target":
            found = _Finding(
                metric.tolerates(row),
                f"its level is {figure(row['ci_low'], 4)} to {figure(row['ci_high'], 4)}, and must "
                f"lie within {figure(metric.margin or 0)} of {figure(row['target'])}",
            )
        else:
            found = _of_difference(row, metric, claim)
        findings[cell] = found._replace(reason=f"{challenger!r} on {name}{place}: {found.reason}")
    return findings


def _of_difference(row: Row, metric: MetricInfo, claim: str) -> _Finding:
    sign = -1 if metric.direction == "lower" else 1
    least, most = sorted(sign * row[end] for end in ("ci_low", "ci_high"))
    demand = _DEMANDS[claim].format(margin=figure(metric.margin_in(row) or 0))
    if claim != "better" and metric.margin_in(row) == 0:
        demand = demand.replace("-0", "0") + ": the margin is a percentage of a score of 0"
    ends = " to ".join("+" * (end >= 0) + figure(end, 4) for end in (least, most))
    return _Finding(
        row["verdict"] == "better" if claim == "better" else bool(row.get(claim)),
        f"the improvement is {ends}, and must lie {demand}",
    )
