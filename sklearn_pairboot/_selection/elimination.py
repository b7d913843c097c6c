"""Drop the loser of the clearest pair, where the resamples show how all pairs vary together.

A pair's own test does not depend on which others are left, so it is made once. Only its adjustment
does, and that mostly needs no more than each resample's largest distance.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._counts import Array
from .._inference.layout import Columns
from .._inference.multiplicity import adjusted, standardised, trust_in_joint


class PairTests(NamedTuple):
    """An entry per pair of models, mostly as in `Estimates`, before any adjustment."""

    pairs: Array
    lead: Array
    """Positive where the first of the pair is the better."""
    std_error: Array
    p_value: Array
    z: Array
    freedom: Array
    mean: Array
    deviation: Array
    is_flat: Array
    is_outside: Array
    is_judged: Array
    """Whether it can carry a statement, at a level at which it is not outside its interval."""

    @property
    def ranked(self) -> Array:
        """Each pair as (winner, loser)."""
        return np.where(self.lead[:, None] > 0, self.pairs, self.pairs[:, ::-1])

    @np.errstate(all="ignore")
    def clearest_first(self, level: float) -> Array:
        """Where the pairs stand that may drop a model: flat, or with a p-value below `level`."""
        is_low = self.is_flat | (self.p_value < level)
        at = np.flatnonzero(self.is_judged & is_low & (self.lead != 0))
        noise = self.std_error[at] / np.abs(self.lead[at])
        return at[np.lexsort([noise, np.nan_to_num(self.p_value[at])])]


@dataclass
class JointElimination:
    """`columns` gives the differences of any pairs, and `test` their tests at any level."""

    tests: PairTests
    replicates: Array
    columns: Callable[[Array], Columns]
    test: Callable[[Array, float], PairTests]
    alpha: float

    def __post_init__(self) -> None:
        # By resample, at least the largest distance among the pairs left: that can only fall.
        self._largest = np.full(len(self.replicates), np.inf)

    @np.errstate(all="ignore")
    def survivors(self, n_models: int) -> Array:
        """Whether each model is left."""
        tests, is_left = self.tests, np.ones(n_models, dtype=bool)
        (first, second), losers = tests.pairs.T.copy(), tests.ranked[:, 1]
        family = np.flatnonzero(~np.isnan(tests.p_value) & ~tests.is_flat)
        hopeful = tests.clearest_first(self.alpha)
        while hopeful.size and (clear := self._first_clear(hopeful, family)) is not None:
            is_left[loser := losers[clear]] = False
            is_open = (first != loser) & (second != loser)
            hopeful, family = hopeful[is_open[hopeful]], family[is_open[family]]
        return is_left

    def _first_clear(self, hopeful: Array, family: Array) -> int | None:
        """The first of `hopeful` that is significant among the tests of `family`, if any."""
        tests, top = self.tests, int(hopeful[0])
        if not tests.is_outside[top] and (tests.is_flat[top] or family.size < 2):
            return top
        p_values, z, level = tests.p_value[family], tests.z[family], self.alpha
        p_adjusted = tests.p_value.copy()
        if family.size > 1:
            trust = trust_in_joint(tests.freedom[family]) * tests.std_error[family].all()
            if not tests.is_outside[top]:
                least = p_values[z >= tests.z[top]].max()
                if self._is_surely_clear(top, family, least, trust):
                    return top
                if tests.z[top] >= z.max() and least <= p_values.min():
                    return None  # that bound was exact, and holds for all the others
            distances = self._distances(self.replicates, family)
            p_adjusted[family], level = adjusted(p_values, z, distances, trust, self.alpha)
        clear = hopeful[tests.is_flat[hopeful] | (p_adjusted[hopeful] < self.alpha)]
        if (is_outside := tests.is_outside[clear]).any():  # the joint interval is wider
            is_outside[is_outside] = self.test(tests.pairs[clear[is_outside]], level).is_outside
        return next(map(int, clear[~is_outside]), None)

    def _is_surely_clear(self, pair: int, family: Array, least: float, trust: float) -> bool:
        """By a bound on its adjusted p-value, whose joint part is at `least` that."""
        z, largest = self.tests.z[pair], self._largest
        plain = min(self.tests.p_value[pair] * family.size, 1)

        def is_low() -> bool:
            joint = max((1 + np.count_nonzero(largest >= z)) / (largest.size + 1), least)
            return bool(trust * joint + (1 - trust) * plain < self.alpha)

        if trust and not is_low() and (stale := np.flatnonzero(largest >= z)).size:
            rows = self.replicates if stale.size == largest.size else self.replicates[stale]
            largest[stale] = np.concatenate([d.max(axis=1) for d in self._distances(rows, family)])
        return is_low()

    def _distances(self, replicates: Array, family: Array) -> Iterator[Array]:
        tests = self.tests
        columns = self.columns(tests.pairs[family])
        yield from standardised(replicates, columns, tests.mean[family], tests.deviation[family])
