"""The models' standing on one metric: which is the best, and which may be."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from .._cohort.columns import listing
from .._counts import Array
from .._findings.study import Study
from .._inference.estimates import Estimates, estimate, score_scale
from .._inference.evidence import Evidence
from .._inference.layout import SIGN_OF_GAIN, Layout
from .._inference.options import Margins
from .._inference.tables import gain_interval, is_reliable
from .._result.records import Settings


@dataclass
class Contest:
    """The models' overall scores on one measure, which has a better direction."""

    evidence: Evidence
    layout: Layout
    measure: int
    is_supported: Array
    method: str
    alpha: float

    @property
    def sign(self) -> float:
        return SIGN_OF_GAIN[self.layout.measures[self.measure].direction]

    def overall(self, values: Array) -> Array:
        """From (..., n_segments, n_metrics, n_models) to (..., n_models)."""
        return self.layout.own(values[..., :1, :, :])[..., 0, self.measure, :]

    @property
    def best(self) -> int:
        """The model that trails no other on the resamples that they share; the first, in a tie."""
        scores = self.layout.with_aggregates(self.evidence.estimates)[0, self.measure]
        model, partner = np.indices((len(self.layout.models),) * 2)
        at = self.layout.position
        lead = self.sign * (scores[at(model, partner)] - scores[at(partner, model)])
        return int(np.argmax(np.nanmin(lead, axis=1)))

    def _compare(self, pairs: list[tuple[int, int]]) -> tuple[Estimates, Array]:
        """Simultaneous intervals of (model, reference) pairs, and which can carry a statement."""
        every = replace(self.layout, segments=self.layout.segments[:1]).differences(pairs)
        overall = every._replace(of=lambda values: every.of(values[..., :1, :, :]))
        columns = overall.where(every.measure == self.measure)
        scale = score_scale(self.evidence, self.layout, columns)
        found = estimate(
            self.evidence, columns, scale, self.method, self.alpha, tested=True, simultaneous=True
        )
        # A model that loses by the same amount in every resample has lost.
        varying = replace(found, is_flat=np.zeros_like(found.is_flat))
        return found, is_reliable(varying, self.is_supported)

    def confidence_set(self) -> list[int]:
        """Drop the loser of the clearest pair, for as long as that pair is significant."""
        left = list(range(len(self.layout.models)))
        while len(left) > 1:
            pairs = list(combinations(left, 2))
            found, is_judged = self._compare(pairs)
            is_clear = found.is_flat | (found.p_adjusted < self.alpha)
            clear = np.flatnonzero(is_judged & is_clear & (found.value != 0))
            if not clear.size:
                break
            noise = found.std_error[clear] / np.abs(found.value[clear])
            j = clear[np.lexsort([noise, np.nan_to_num(found.p_value[clear])])[0]]
            left.remove(pairs[j][int(self.sign * found.value[j] > 0)])
        return left

    def first_good_enough(self, margins: Margins | None) -> int:
        """The first model that cannot be told from the best, or is shown to be within the margin.

        One that could not be compared with the best has shown nothing, and gives way to it;
        unless the lead of the best comes of how the rows were split.
        """
        best = self.best
        others = [model for model in range(len(self.layout.models)) if model != best]
        if not others:
            return best
        found, is_judged = self._compare([(model, best) for model in others])
        if margins is None:
            is_kept = np.isin(others, self.confidence_set())
        else:
            margin = margins.at(self.measure, self.overall(self.evidence.estimates)[best])
            is_kept = gain_interval(np.array(self.sign), found.low, found.high)[0] > -margin
        return int(min([best, *np.array(others)[(is_judged | found.is_distorted) & is_kept]]))


def read_contest(study: Study, settings: Settings, metric: Any) -> Contest:
    """The models' standing on `metric`, which may be None where there is only one."""
    measures = study.layout.measures
    names = [measure.name for measure in measures]
    if metric is None and len(names) > 1:
        raise ValueError(f"Say which metric ranks the models: metric is one of {listing(names)}.")
    if metric is not None and metric not in names:
        raise ValueError(f"metric={metric!r} is not among the metrics: {listing(names, 20)}.")
    position = 0 if metric is None else names.index(metric)
    if measures[position].direction == "target" or not measures[position].has_winner:
        raise ValueError(
            f"{names[position]!r} names no winner, so it cannot rank models. Use a score or a loss."
        )
    method, alpha, _ = settings
    return Contest(
        study.evidence_for(method), study.layout, position, study.can_rank(method), method, alpha
    )


def cross_selected(choosing: Array, scoring: Array, sign: float) -> float:
    """The mean score, in `scoring`, of the model that leads the same row of `choosing`.

    Tied leaders share the row. It is NaN if no row is defined.
    """
    is_defined = ~np.isnan(choosing + scoring).any(axis=1)
    gains, scoring = sign * choosing[is_defined], scoring[is_defined]
    leads = gains == gains.max(axis=1, keepdims=True)
    return (
        float(np.mean((scoring * leads).sum(axis=1) / leads.sum(axis=1))) if len(gains) else np.nan
    )
