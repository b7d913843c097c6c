"""Choosing among models: which may be the best, and what the winner will really score."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from .._counts import Array
from .estimates import Estimates, estimate, score_scale
from .evidence import Evidence
from .layout import SIGN_OF_GAIN, Columns, Layout
from .tables import gain_interval, is_reliable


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
        return self.layout.with_aggregates(values[..., :1, :, :])[..., 0, self.measure, :]

    @property
    def best(self) -> int:
        """The model with the best estimate; the first, in a tie."""
        return int(np.argmax(self.sign * self.overall(self.evidence.estimates)))

    def _compare(self, pairs: list[tuple[int, int]]) -> tuple[Estimates, Array]:
        """Simultaneous intervals of (model, reference) pairs, and which can carry a statement."""
        every = replace(self.layout, segments=self.layout.segments[:1]).differences(pairs)
        kept = every.measure == self.measure
        columns = Columns(
            lambda values: every.of(values[..., :1, :, :])[..., kept],
            *(np.asarray(part)[kept] for part in every[1:]),
        )
        scale = score_scale(self.evidence, self.layout, columns)
        found = estimate(
            self.evidence, columns, scale, self.method, self.alpha, tested=True, simultaneous=True
        )
        return found, is_reliable(found, self.is_supported)

    def confidence_set(self) -> list[int]:
        """Drop the loser of the clearest pair, for as long as that pair is significant."""
        left = list(range(len(self.layout.models)))
        while len(left) > 1:
            pairs = list(combinations(left, 2))
            found, is_judged = self._compare(pairs)
            clear = np.flatnonzero(is_judged & (found.p_adjusted < self.alpha) & (found.value != 0))
            if not clear.size:
                break
            distance = np.abs(found.value[clear]) / found.std_error[clear]
            j = clear[np.lexsort([-distance, found.p_value[clear]])[0]]
            left.remove(pairs[j][int(self.sign * found.value[j] > 0)])
        return left

    def non_inferior(self, margin: float) -> list[int]:
        """The best model, and those shown to be within `margin` of it."""
        best = self.best
        others = [model for model in range(len(self.layout.models)) if model != best]
        if not others:
            return [best]
        found, is_judged = self._compare([(model, best) for model in others])
        least, _ = gain_interval(np.array(self.sign), found.low, found.high)
        return sorted([best, *np.array(others)[is_judged & (least > -margin)].tolist()])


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


@np.errstate(all="ignore")
def other_folds(scores: Array) -> Array:
    """For each fold, along the first axis, the mean of the others."""
    is_defined = ~np.isnan(scores)
    known = np.where(is_defined, scores, 0)
    return (known.sum(axis=0) - known) / (is_defined.sum(axis=0) - is_defined)
