"""The models' standing on one metric: which is the best, and which may be."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._counts import Array
from .._findings.study import Study
from .._inference.allowances import Part
from .._inference.estimates import Estimates, estimate, score_scale
from .._inference.evidence import Evidence
from .._inference.layout import ROUNDING, SIGN_OF_GAIN, Columns, Layout
from .._inference.options import Margins
from .._inference.slabs import by_rows, slabs
from .._inference.tables import gain_interval, is_reliable
from .._result.choices import ranking_metric
from .._result.records import Settings
from .._result.result import MOST_RANKED
from .elimination import JointElimination, PairTests

_PAIRS_AT_ONCE, _REPLICATES_AT_ONCE = 10_000, 2_000_000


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

    def _leads(self, values: Array) -> Array:
        """(..., model, partner): each model's overall lead, on the resamples that the two share."""
        scores = self.layout.with_aggregates(values[..., :1, :, :])[..., 0, self.measure, :]
        model, partner = np.indices((len(self.layout.models),) * 2)
        at = self.layout.position
        return self.sign * (scores[..., at(model, partner)] - scores[..., at(partner, model)])

    @property
    def best(self) -> int:
        """The model that trails no other on the resamples that they share; the first, in a tie."""
        return int(np.argmax(np.nanmin(self._leads(self.evidence.estimates), axis=1)))

    def standing(self, values: Array) -> Array:
        """Like `overall`, but highest for the model that would be `best` by these scores."""
        if not self.layout.by_pair:
            return self.sign * self.overall(values)
        return by_rows(
            lambda own: self._leads(own).min(axis=-1), values, len(self.layout.models) ** 2
        )

    def _columns(self, pairs: Any) -> Columns:
        """The overall differences of (model, reference) pairs."""
        layout, m = self.layout, self.measure
        measure = replace(layout.measures[m], parts={})
        alone = replace(layout, segments=layout.segments[:1], measures=[measure]).differences(pairs)

        def of(values: Array) -> Array:
            return alone.of(layout.with_aggregates(values[..., :1, :, :])[..., m : m + 1, :])

        return alone._replace(of=of, measure=alone.measure + m)

    def _estimate(self, pairs: Any, alpha: float, *, is_family: bool) -> Estimates:
        columns, evidence = self._columns(pairs), self.evidence
        scale = score_scale(evidence, self.layout, columns)
        options = {"tested": True, "simultaneous": True, "is_family": is_family}
        return estimate(evidence, columns, scale, self.method, alpha, **options)

    def _is_judged(self, found: Estimates) -> Array:
        # A model that loses by the same amount in every resample has lost.
        return is_reliable(replace(found, is_flat=np.zeros_like(found.is_flat)), self.is_supported)

    def _in_pieces(self, pairs: Array) -> list[Array]:
        size = min(_PAIRS_AT_ONCE, _REPLICATES_AT_ONCE // len(self.evidence.replicates) + 1)
        return [pairs[j : j + size] for j in range(0, len(pairs), size)]

    def _test(self, pairs: Array, alpha: float) -> PairTests:
        """Each pair on its own."""
        pieces = []
        for piece in self._in_pieces(pairs):
            own = self._estimate(piece, alpha, is_family=False)
            is_judged = self._is_judged(replace(own, is_outside=np.zeros_like(own.is_outside)))
            test = own.std_error, own.p_value, own.z, own.freedom, *own.drawn[1:]
            flags = own.is_flat, own.is_outside, is_judged
            pieces.append((piece, self.sign * own.value, *test, *flags))
        return PairTests(*map(np.concatenate, zip(*pieces, strict=True)))

    def confidence_set(self) -> list[int]:
        """Drop the loser of the clearest pair, for as long as that pair is significant."""
        if (n_models := len(self.layout.models)) < 2:
            return [0]
        pairs = np.transpose(np.triu_indices(n_models, 1))
        if not self.evidence.is_joint:
            return np.flatnonzero(self._by_bonferroni(pairs)).tolist()
        tests, replicates = self._test(pairs, self.alpha), self.evidence.replicates[:, :1]
        elimination = JointElimination(tests, replicates, self._columns, self._test, self.alpha)
        return np.flatnonzero(elimination.survivors(n_models)).tolist()

    def _by_bonferroni(self, pairs: Array) -> Array:
        """Whether each model is left. The level only rises, so what is clear now stays so."""
        is_left = np.ones(len(self.layout.models), dtype=bool)
        least_p = np.concatenate(list(map(self._least_p, self._in_pieces(pairs))))
        while True:
            level = self.alpha / max(int(np.count_nonzero(~np.isnan(least_p))), 1)
            if not (hopeful := pairs[~(least_p >= level)]).size:
                return is_left
            tests = self._test(hopeful, self.alpha)
            if (is_outside := tests.is_outside).any():  # the joint interval is wider
                joint = self.alpha / max(int((~np.isnan(tests.p_value) & ~tests.is_flat).sum()), 1)
                is_outside[is_outside] = self._test(hopeful[is_outside], joint).is_outside
            clear = tests.clearest_first(level)
            if not (clear := clear[~is_outside[clear]]).size:
                return is_left
            for winner, loser in tests.ranked[clear].tolist():
                if is_left[winner]:
                    is_left[loser] = False
            is_open = is_left[pairs].all(axis=1)
            pairs, least_p = pairs[is_open], least_p[is_open]

    @np.errstate(all="ignore")
    def _least_p(self, pairs: Array) -> Array:
        """What each p-value is at least, which is quicker to find; NaN without a spread."""
        columns = self._columns(pairs)
        scale = score_scale(self.evidence, self.layout, columns)
        rule = self.evidence.rule(self.method, columns)
        only_widen = all(each.part is not Part.OPTIMISM for each in self.evidence.allowances)
        return np.where(rule.std_error > ROUNDING * scale, rule.p_value() * only_widen, np.nan)

    def first_good_enough(self, margins: Margins | None) -> int:
        """The first model that cannot be told from the best, or is shown to be within the margin.

        One that could not be compared with the best has shown nothing, and gives way to it;
        unless the lead of the best comes of how the rows were split.
        """
        best = self.best
        others = [model for model in range(len(self.layout.models)) if model != best]
        if not others:
            return best
        found = self._estimate([(model, best) for model in others], self.alpha, is_family=True)
        is_judged = self._is_judged(found)
        if margins is None:
            is_kept = np.isin(others, self.confidence_set())
        else:
            margin = margins.at(self.measure, self.overall(self.evidence.estimates)[best])
            is_kept = gain_interval(np.array(self.sign), found.low, found.high)[0] > -margin
        return int(min([best, *np.array(others)[(is_judged | found.is_distorted) & is_kept]]))


def _can_be_won(layout: Layout) -> dict[str, bool]:
    return {m.name: m.direction != "target" and m.has_winner for m in layout.measures}


def confidence_sets(study: Study, settings: Settings) -> dict[str, list[str]]:
    """For a result to keep: by each metric that names a winner, the models that may be the best."""
    models = study.layout.models
    return {
        name: [models[j] for j in read_contest(study, settings, name).confidence_set()]
        for name, can_be_won in _can_be_won(study.layout).items()
        if can_be_won and len(models) <= MOST_RANKED
    }


def read_contest(study: Study, settings: Settings, metric: Any) -> Contest:
    """The models' standing on `metric`, which may be None where there is only one."""
    can_be_won = _can_be_won(study.layout)
    position = list(can_be_won).index(ranking_metric(metric, can_be_won))
    method, alpha, _ = settings
    return Contest(
        study.evidence_for(method), study.layout, position, study.can_rank(method), method, alpha
    )


def cross_selected(
    choosing: Array,
    scoring: Array,
    standing: Callable[[Array], Array] = np.asarray,
    score: Callable[[Array], Array] = np.asarray,
) -> float:
    """The mean `score`, in `scoring`, of the model whose `standing` in `choosing` is the highest.

    Tied leaders share their row. It is NaN if no row has a leader with a score.
    """
    total, n = 0.0, 0
    for rows in slabs(len(choosing), choosing[:1].size):
        places = standing(choosing[rows])
        leads = places == places.max(axis=1, keepdims=True)
        totals, n_leaders = np.where(leads, score(scoring[rows]), 0).sum(axis=1), leads.sum(axis=1)
        is_defined = (n_leaders > 0) & ~np.isnan(totals)
        total, n = total + (totals[is_defined] / n_leaders[is_defined]).sum(), n + is_defined.sum()
    return float(total / n) if n else np.nan
