"""Events, or large claims, of a kind that the sample happens to lack."""

from dataclasses import dataclass

import numpy as np

from .._counts import Array
from .allowances import Allowance, Lengthened, Part, Widened
from .layout import Columns, changes
from .rules import Alpha, Rule


@dataclass
class RareOutcomes(Allowance):
    """Allows for as many more large events as may be expected where none is seen: 3.7 at 95%.

    Attributes
    ----------
    centre : ndarray of shape (n_segments, n_metrics, n_models)
    effects : ndarray of shape (n_rows, n_segments, n_metrics, n_models)
        What one more would add to `centre`, at each of some equally likely rows.
    own_effects : ndarray or None
        As much of those as own scores need, if any.
    are_weighted : bool
        Whether the events are of one size but unequal weight, which exact limits may miss.
    """

    centre: Array
    effects: Array
    own_effects: Array | None
    are_weighted: bool
    part = Part.RARE

    def rule(self, columns: Columns, so_far: Widened) -> Rule | None:
        if (effects := self.own_effects if columns.reference is None else self.effects) is None:
            return None
        effects = np.nan_to_num(changes(columns, self.centre, effects))
        down, up = (
            np.hypot.reduce(np.maximum(side * effects, 0), axis=0) / np.sqrt(len(effects))
            for side in (-1, 1)
        )

        def reach(alpha: Alpha) -> tuple[Array, Array]:
            n_events = -np.log(alpha / 2)
            return n_events * down, n_events * up

        applies = down + up > 1e-9 * np.abs(so_far.estimate)
        if not (self.are_weighted and columns.reference is None):
            applies &= ~so_far.applies(Part.EXACT)
        return Lengthened(so_far.base, applies, reach) if applies.any() else None
