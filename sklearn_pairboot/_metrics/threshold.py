"""Metrics of labels, for a cut on the scores."""

from collections.abc import Sequence
from functools import partial
from itertools import permutations
from numbers import Real
from typing import Any, Self

import numpy as np

from .._cohort.outcome import Outcome
from .._counts import Array
from .._predict.model import PREDICT, SCORE, Model
from .._predict.precomputed import Precomputed
from .base import Metric
from .scoring import read_metric
from .wrapper import Wrapper

_TIMES_LARGER = 20  # percentages are 100 times larger
_MOST_OUTSIDE = 0.05  # a linear model strays from [0, 1] too, but rarely far


class Thresholded(Wrapper):
    event: Any = None
    """The class whose score is cut, if not the comparison's event."""

    def __init__(self, inner: Metric, threshold: float) -> None:
        name = f"{inner.name}@{threshold:g}"
        super().__init__(inner, name=name, needs="classes", methods=SCORE[::-1], is_symmetric=False)
        self.traits = self.traits._replace(variant=(threshold, inner.traits.sign))
        self.threshold = threshold

    def with_event(self, pos_label: Any) -> Self:
        metric = self if self.traits.pos_label is not None else super().with_event(pos_label)
        return metric if pos_label is None else metric.updated(event=pos_label)

    def presented(self, models: Sequence[Model], outcome: Outcome) -> list[Model]:
        # The cut is on the event, whichever class the inner metric then looks at.
        of_event = self.with_traits(pos_label=self.event)
        event = None if outcome.classes is None else of_event.positive(outcome)

        def scores(model: Model) -> Array:
            return model.scores(self.traits.methods, outcome, event)

        def cut(model: Model) -> Model:
            is_flagged = scores(model) >= self.threshold
            if outcome.classes is None or event is None:
                return Precomputed(model.name, is_flagged)
            return Precomputed(model.name, outcome.classes[np.where(is_flagged, event, 1 - event)])

        columns = {m.name: scores(m) for m in models if isinstance(m, Precomputed)}
        self._refuse_mixed_scales(columns, outcome.copies)
        return [m.shared(("cut", self.threshold, event), partial(cut, m)) for m in models]

    def _refuse_mixed_scales(self, columns: dict[str, Array], copies: Array | None) -> None:
        def mean(values: Array) -> Any:
            return np.average(values, axis=0, weights=copies).mean()

        ends = {name: (column.min(), column.max()) for name, column in columns.items()}
        in_unit = {name for name, (low, high) in ends.items() if low >= 0 and high <= 1}
        for first, second in permutations(columns, 2):
            (low, high), (other_low, other_high) = ends[first], ends[second]
            own, other = columns[first], columns[second]
            if second in in_unit or low == high or other_low == other_high:
                continue
            if 0 < self.threshold <= 1 and np.isin(own, (0, 1)).all():
                continue  # labels stay as they are
            is_larger = mean(np.abs(other)) > _TIMES_LARGER * mean(np.abs(own))
            is_apart = high < other_low or (is_larger and self.threshold != 0)
            if is_apart or (first in in_unit and mean(np.abs(other - 0.5) > 1) > _MOST_OUTSIDE):
                raise ValueError(
                    f"{self.name!r} cuts every model at {self.threshold:g}, but model {first!r} "
                    f"runs from {low:.3g} to {high:.3g} and {second!r} from {other_low:.3g} to "
                    f"{other_high:.3g}, so the cut means different decisions. Put them on one "
                    "scale (divide percentages by 100), or give each its own cut with "
                    "ScorerPair(at_threshold(...), at_threshold(...))."
                )


def at_threshold(scoring: Any, threshold: float) -> Metric:
    """A metric of labels, for the decision ``score >= threshold``.

    Parameters
    ----------
    scoring : str or scorer
        Any metric of predicted labels, such as ``"f1"``, ``"recall"`` or ``"specificity"``.
    threshold : float
        The cut on the probability of ``pos_label``; for an estimator without probabilities, on
        its decision function; for precomputed predictions, on the column. Fix it in advance: the
        interval does not cover choosing it on the same rows.

    Returns
    -------
    metric
        An entry for ``scoring``, named like ``"f1@0.3"``.

    Examples
    --------
    >>> from sklearn_pairboot import at_threshold
    >>> at_threshold("f1", 0.3)
    <metric f1@0.3>
    """
    inner = read_metric(scoring, "at_threshold")
    if inner.traits.methods != PREDICT or inner.traits.needs not in ("classes", "any"):
        raise ValueError(
            f"at_threshold needs a metric of predicted labels, such as 'f1'; {inner.name!r} reads "
            "scores or numbers, and needs no threshold."
        )
    if not isinstance(threshold, Real) or np.isnan(threshold):
        raise ValueError(f"threshold must be a number, got {threshold!r}.")
    return Thresholded(inner, float(threshold))
