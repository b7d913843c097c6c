"""The models' standing on one metric: which is the best, and which may be."""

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
from .._inference.tables import gain_interval, is_reliable
from .._result.choices import ranking_metric
from .._result.records import Settings
from .._result.result import MOST_RANKED

_PAIRS_AT_ONCE = 20_000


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
        return np.asarray(self._leads(values).min(axis=-1))

    def _columns(self, pairs: Any) -> tuple[Columns, Array]:
        """The overall differences of (model, reference) pairs, and the size of their scores."""
        every = replace(self.layout, segments=self.layout.segments[:1]).differences(pairs)
        overall = every._replace(of=lambda values: every.of(values[..., :1, :, :]))
        columns = overall.where(every.measure == self.measure)
        return columns, score_scale(self.evidence, self.layout, columns)

    def _compare(self, pairs: Any) -> tuple[Estimates, Array]:
        """Simultaneous intervals of (model, reference) pairs, and which can carry a statement."""
        columns, scale = self._columns(pairs)
        found = estimate(
            self.evidence, columns, scale, self.method, self.alpha, tested=True, simultaneous=True
        )
        # A model that loses by the same amount in every resample has lost.
        varying = replace(found, is_flat=np.zeros_like(found.is_flat))
        return found, is_reliable(varying, self.is_supported)

    def confidence_set(self) -> list[int]:
        """Drop the loser of the clearest pair, for as long as that pair is significant."""
        is_left = np.ones(len(self.layout.models), dtype=bool)
        pairs = np.transpose(np.triu_indices(is_left.size, 1))
        is_joint = self.evidence.is_joint
        least_p = np.zeros(len(pairs))
        if pairs.size and not is_joint:
            least_p = np.concatenate(list(map(self._least_p, _in_pieces(pairs))))
        while pairs.size:
            if is_joint:  # the others' p-values change with each model that goes
                clear = self._clear(pairs, None)[:1]
            else:  # Bonferroni's level only rises, so what is clear now stays so
                level = self.alpha / max(int(np.count_nonzero(~np.isnan(least_p))), 1)
                clear = self._clear(pairs[~(least_p >= level)], level)
            if not clear.size:
                break
            for winner, loser in clear.tolist():
                if is_left[winner]:
                    is_left[loser] = False
            is_open = is_left[pairs].all(axis=1)
            pairs, least_p = pairs[is_open], least_p[is_open]
        return np.flatnonzero(is_left).tolist()

    @np.errstate(all="ignore")
    def _least_p(self, pairs: Array) -> Array:
        """What each p-value is at least, which is quicker to find; NaN without a spread."""
        columns, scale = self._columns(pairs)
        rule = self.evidence.rule(self.method, columns)
        only_widen = all(each.part is not Part.OPTIMISM for each in self.evidence.allowances)
        return np.where(rule.std_error > ROUNDING * scale, rule.p_value() * only_widen, np.nan)

    def _clear(self, pairs: Array, level: float | None) -> Array:
        """As (winner, loser), clearest first: those below `level`, or else jointly significant."""
        ordered, keys = [pairs[:0]], [np.zeros((2, 0))]
        for piece in [pairs] if level is None else _in_pieces(pairs):
            found, is_judged = self._compare(piece)
            is_low = found.p_adjusted < self.alpha if level is None else found.p_value < level
            clear = is_judged & (found.is_flat | is_low) & (found.value != 0)
            value, own = found.value[clear], piece[clear]
            ordered.append(np.where(self.sign * value[:, None] > 0, own, own[:, ::-1]))
            noise = found.std_error[clear] / np.abs(value)
            keys.append(np.array([noise, np.nan_to_num(found.p_value[clear])]))
        return np.concatenate(ordered)[np.lexsort(np.hstack(keys))]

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


def _in_pieces(pairs: Array) -> list[Array]:
    return [pairs[j : j + _PAIRS_AT_ONCE] for j in range(0, len(pairs), _PAIRS_AT_ONCE)]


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


def cross_selected(standing: Array, scoring: Array) -> float:
    """The mean score, in `scoring`, of the model that is highest in the same row of `standing`.

    Tied leaders share the row. It is NaN if no row has a leader with a score.
    """
    leads = standing == standing.max(axis=1, keepdims=True)
    totals, n_leaders = np.where(leads, scoring, 0).sum(axis=1), leads.sum(axis=1)
    is_defined = (n_leaders > 0) & ~np.isnan(totals)
    return float(np.mean(totals[is_defined] / n_leaders[is_defined])) if any(is_defined) else np.nan
