"""Net benefit: what acting on a risk is worth, at thresholds that share one pass over the rows."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from .._cohort.cohort import Sample
from .._counts import Array, Batch
from .._notice import figure
from .._predict.model import Model
from .base import Evaluator, Metric, ScoringEntry
from .kernels.sums import CellSums
from .probability import OfRisks
from .trials import Trials, payoffs

_NAME = "net_benefit"


class Benefits:
    """One model's net benefit at each of some ascending `thresholds`."""

    def __init__(self, sample: Sample, risk: Array, is_event: Array, thresholds: Array) -> None:
        # In the risks' own precision, as ``risk >= threshold`` has it.
        cuts = thresholds.astype(risk.dtype) if risk.dtype.kind == "f" else thresholds
        n_missed = thresholds.size - np.searchsorted(cuts, risk, "right")
        cell = 2 * n_missed + is_event
        self.cells = CellSums(cell, sample.unit, sample.mass, 2 * thresholds.size + 2)
        self.odds = (thresholds / (1 - thresholds))[:, None]

    def __call__(self, batch: Batch) -> Array:
        """Shape (n_thresholds, batch.size)."""
        treated = np.cumsum(self.cells(batch).reshape(-1, 2, batch.size), axis=0)
        false, true = treated[-2::-1].transpose(1, 0, 2)
        return (true - self.odds * false) / treated[-1].sum(axis=0)


class NetBenefit(OfRisks):
    """At one of the ascending `thresholds`, all of which are worked out together."""

    def __init__(self, threshold: float, thresholds: tuple[float, ...]) -> None:
        self.thresholds, self.position = thresholds, thresholds.index(threshold)
        self.odds = threshold / (1 - threshold)
        self.traits = self.traits._replace(
            name=f"{_NAME}@{figure(threshold, 6)}",
            base_name=_NAME,
            threshold=threshold,
            identity=(_NAME, threshold),
            bounds=(0 - self.odds, 1.0),
            counts_trials=True,
            curves=("decision",),
        )

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        def for_all() -> tuple[list[Benefits], Sequence[Array]]:
            is_event, thresholds = self.is_event(sample.outcome), np.array(self.thresholds)
            # The risks are kept too, so that no other array can take their id.
            return [Benefits(sample, p, is_event, thresholds) for p in predictions], predictions

        key = (_NAME, self.thresholds, self.positive(sample.outcome), *map(id, predictions))
        models = sample.shared(key, for_all)[0]

        def evaluate(batch: Batch) -> Array:
            found = batch.shared(id(models), lambda: np.array([own(batch) for own in models]))
            return found[:, self.position]

        return evaluate

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        return [payoffs(sample, self.positive(sample.outcome), self.odds)] * len(predictions)

    def details(self, sample: Sample) -> dict[str, Any]:
        def event_rate() -> float:
            with np.errstate(all="ignore"):
                return float(sample.mass @ self.is_event(sample.outcome) / sample.mass.sum())

        key = ("event rate", self.positive(sample.outcome))
        return {"event_rate": sample.shared(key, event_rate)}


class _Thresholds(ScoringEntry):
    def __init__(self, thresholds: tuple[float, ...]) -> None:
        self.thresholds = thresholds

    def expand(self, models: Sequence[Model]) -> list[Metric]:
        ascending = tuple(sorted(self.thresholds))
        return [NetBenefit(threshold, ascending) for threshold in self.thresholds]

    def __repr__(self) -> str:
        shown = [f"{threshold:g}" for threshold in self.thresholds]
        shown[2:-1] = ["..."] if len(shown) > 6 else shown[2:-1]
        return f"{_NAME}([{', '.join(shown)}])"


def read_thresholds(thresholds: Any) -> tuple[float, ...]:
    """One risk or several, each at least 0 and below 1, and no two with the same label."""
    given = np.atleast_1d(np.asarray(thresholds, dtype=object)).tolist()
    if not given or not all(isinstance(t, Real) and not isinstance(t, bool) for t in given):
        raise ValueError(
            "thresholds must be a risk or a list of risks, such as [0.05, 0.1, 0.2]; got "
            f"{thresholds!r:.60}."
        )
    found, labels = tuple(map(float, given)), set()
    for threshold in found:
        if not 0 <= threshold < 1:
            raise ValueError(
                f"thresholds must be at least 0 and below 1, got {threshold:g}. If these are "
                "percentages, divide by 100."
            )
        if (label := figure(threshold, 6)) in labels:
            raise ValueError(f"thresholds holds {label} twice, to six digits. List each once.")
        labels.add(label)
    return found


def net_benefit(thresholds: Any) -> ScoringEntry:
    """What acting on ``risk >= t`` is worth, in true positives per row.

    That is ``TP / n - FP / n * t / (1 - t)``: whoever acts from a risk of `t` holds a false
    positive to cost ``t / (1 - t)`` of what a true one gains. Acting on no one scores 0.

    Parameters
    ----------
    thresholds : float or array-like of float
        Risks of ``pos_label``, at least 0 and below 1. Take them from what the decision costs, and
        not from these data. Many take hardly longer than one.

    Returns
    -------
    metrics
        An entry for ``scoring``, with a metric for each threshold, named like
        ``"net_benefit@0.1"``. ``plot("decision")`` draws them.

    Examples
    --------
    >>> from sklearn_pairboot import PairedBootstrapComparison, net_benefit
    >>> y, risk = [1, 0, 1, 0] * 25, [0.9, 0.3, 0.25, 0.1] * 25
    >>> comparison = PairedBootstrapComparison(scoring=net_benefit([0.2, 0.5]), random_state=0)
    >>> comparison.fit({"model": risk}, y).scores_[["metric", "score"]]
                metric   score
    0  net_benefit@0.2  0.4375
    1  net_benefit@0.5  0.2500
    """
    return _Thresholds(read_thresholds(thresholds))
