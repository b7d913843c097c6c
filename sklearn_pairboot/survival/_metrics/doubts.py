"""Reasons to doubt a score of a censored outcome."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..._cohort.columns import listing
from ..._counts import Array
from ..._metrics.doubts import CLEARLY
from ..._notice import Notice
from .._censoring.follow_up import FollowUp, Status
from .._outcomes.histories import Histories
from .._outcomes.paths import Stays
from .._outcomes.targets import time_text

_EXTREME_WEIGHT = 10.0
_FEW_AT_RISK = 20
_FEW_IN_STRATUM = 5  # with fewer, over 1% of the resamples draw none of them
_OFF_BALANCE = 0.05


def outcome_notices(histories: Histories) -> list[Notice]:
    """Signs that y is not coded as it is read."""
    if isinstance(histories, Stays):
        moves = histories.moves
        ends_on_moving = moves.count(moves.time == histories.end[moves.subject]) > 0
        is_cut = ends_on_moving & ~histories.is_absorbed
        if is_cut.any():
            message, detail = (
                f"{is_cut.sum()} path(s) end on entering a state that can be left{ids}, and count "
                "as censored at that moment. If these subjects were followed further, add their "
                "last stays."
                for ids in ("", f" (ids {listing(histories.ids[is_cut], 3)})")
            )
            return [Notice("censored_on_entry", message, detail=detail)]
    return []


def weight_notices(
    metric: str,
    followed: FollowUp,
    horizon: float,
    weights: Array,
    is_of_pairs: bool,
) -> Iterator[Notice]:
    """Censoring weights that are large, rest on few subjects, or do not restore the cohort."""
    largest, stratum = weights.max(), followed.stratum
    if largest > _EXTREME_WEIGHT ** (2 if is_of_pairs else 1):
        message = (
            f"The largest censoring weight is {largest:,.1f}, so a few subjects stand for many and "
            "the interval may be too narrow. Try an earlier horizon or a simpler censoring model."
        )
        if followed.entry is not None:
            message = (
                f"The largest weight for delayed entry and censoring is {largest:,.1f}, so a few "
                "subjects stand for many and the interval may be too narrow. If few are at risk "
                "early, try a landmark; if late, an earlier horizon."
            )
        yield Notice("extreme_weights", message, metric=metric)
    at_risk = np.count_nonzero(followed.is_at_risk(horizon))
    if at_risk < _FEW_AT_RISK and largest > 1 and np.isfinite(horizon):
        message = (
            f"Only {at_risk} subject(s) are followed past {time_text(horizon)}, so the censoring "
            "weights are unstable from one resample to the next. Choose an earlier horizon."
        )
        yield Notice("unstable_weights", message, metric=metric)
    elif stratum.any():
        is_late = followed.until > horizon
        n_late = np.bincount(stratum, is_late)[np.unique(stratum[followed.is_censored & ~is_late])]
        if n_thin := np.count_nonzero(n_late < _FEW_IN_STRATUM):
            message = (
                f"In {n_thin} of the censoring model's strata, fewer than {_FEW_IN_STRATUM} "
                f"subjects are followed past {time_text(horizon)}, so the censoring weights are "
                "unstable. Merge strata, or choose an earlier horizon."
            )
            yield Notice("unstable_weights", message, metric=metric)
    mean = np.average(weights, weights=followed.mass)
    if not is_of_pairs and abs(mean - 1) > _OFF_BALANCE:
        message = (
            f"The censoring weights average {mean:.2f}, not 1, so the score may be biased: the "
            "censoring model fits badly, or some subjects had no chance of being followed this "
            "long. Try an earlier horizon or other covariates."
        )
        yield Notice("unbalanced_weights", message, metric=metric)


def reversal_notices(metric: str, risks: Mapping[str, Array], status: Status) -> Iterator[Notice]:
    """At one horizon, only the outcome can show that survival was passed for risk."""
    if min(map(np.count_nonzero, status)) < 2:
        return
    for name, risk in risks.items():
        cases, controls = (risk[role] for role in status)
        error = np.sqrt(cases.var() / cases.size + controls.var() / controls.size)
        if controls.mean() - cases.mean() > CLEARLY * error + 1e-12:
            message = (
                f"Model {name!r} gives cases clearly lower risks than controls, so it gets no "
                "verdict. Risks are never flipped: if these are survival probabilities, pass "
                "1 - survival."
            )
            yield Notice("reversed_scores", message, metric=metric, misread=name)
