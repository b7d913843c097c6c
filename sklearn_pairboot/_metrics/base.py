"""What every metric provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Self, final

import pandas as pd

from .._cohort.cohort import Sample
from .._cohort.columns import listing
from .._cohort.outcome import Outcome
from .._cohort.pairing import check_pairing
from .._counts import Array, Batch
from .._notice import Notice
from .._predict.model import Model
from .traits import Traits
from .trials import Trials

Evaluator = Callable[[Batch], Array]
"""Scores of shape (n_models, batch.size), NaN where undefined."""


class Usage(NamedTuple):
    """What a user's scorer is going to be asked to do."""

    n_rows: int
    """Of the whole cohort."""
    inputs: dict[str, Any]
    """The arguments of ``fit`` as they were given, by name."""
    is_frozen: bool = True
    in_blocks: bool = False
    shuffles: bool = False
    """Whether outcomes will also be paired with other rows' predictions."""
    n_cells: int | None = None
    """How many rows were given, where ``counts`` has dropped or repeated some."""

    def check_pairing(self, columns: dict[str, Any]) -> None:
        """Raise unless a scorer's own `columns` pair with the rows."""
        indexed = {
            name: data
            for name, data in self.inputs.items()
            if isinstance(data, pd.Series | pd.DataFrame) and len(data) == self.n_rows
        }
        check_pairing(indexed | columns, self.n_rows)


class ScoringEntry(ABC):
    """An entry of ``scoring``: one metric, or several, such as one per horizon."""

    @abstractmethod
    def expand(self, models: Sequence[Model]) -> list["Metric"]:
        """The metrics. `models` is empty where they are yet to be fitted."""

    def to_scorer(self) -> Any:
        """A scikit-learn scorer of its own making, or None to have one built."""
        return None


class Metric(ScoringEntry):
    """A function of predictions and counts.

    `predict` checks one model's predictions and returns what the metric needs of them, row by
    row. `prepare` sorts and encodes these once for a sample, and returns the function that scores
    batches of counts. That function must not depend on the scale of the counts.
    """

    traits = Traits()

    @property
    def name(self) -> str:
        return self.traits.name

    def expand(self, models: Sequence[Model]) -> list["Metric"]:
        return [self]

    def read_outcome(self, y: Any) -> Outcome | None:
        """The outcome, for a metric that has its own kind."""
        return None

    def check_cohort(self, sample: Sample) -> None:
        """Raise if the metric cannot apply to the whole cohort, before anything is predicted."""

    def is_unbounded_on(self, sample: Sample) -> bool:
        """Whether resamples of `sample` may lie outside the usual bounds."""
        return False

    @final
    def bounds_on(self, sample: Sample) -> tuple[float, float]:
        return (-math.inf, math.inf) if self.is_unbounded_on(sample) else self.traits.bounds

    def side(self, model: int) -> "Metric":
        """The metric that scores the model at this position."""
        return self

    def with_baseline(self, model: int) -> Self:
        """The metric for models of which the one at this position is the baseline."""
        return self

    def among(self, metrics: Sequence["Metric"]) -> Self:
        """The metric as one of `metrics`, which are to read the same predictions."""
        return self

    @abstractmethod
    def predict(self, model: Model, outcome: Outcome) -> Any:
        """One model's checked predictions, which can be indexed by rows."""

    def predict_all(self, models: Sequence[Model], outcome: Outcome) -> list[Any]:
        return [self.predict(model, outcome) for model in models]

    def examined(self, sample: Sample, predictions: Sequence[Any], usage: Usage) -> Self:
        """The metric, set up for what trials on these predictions show of a user's scorer."""
        return self

    @abstractmethod
    def prepare(self, sample: Sample, predictions: Sequence[Any]) -> Evaluator:
        """The function that scores every model on batches of counts, before `sign`."""

    def evaluator(self, sample: Sample, predictions: Sequence[Any]) -> Evaluator:
        """`prepare`, on the metric's own scale."""
        evaluate = self.prepare(sample, predictions)
        return evaluate if self.traits.sign == 1 else partial(_negative, evaluate)

    def influence(self, sample: Sample, predictions: Sequence[Any]) -> Array:
        """Each row's share in each model's error, before `sign`, for `analytic_method`."""
        raise NotImplementedError

    def trials(self, sample: Sample, predictions: Sequence[Any]) -> list[Trials]:
        """What each model's score counts, before `sign`, if it `counts_trials`."""
        return [Trials()] * len(predictions)

    @final
    def signed_trials(self, sample: Sample, predictions: Sequence[Any]) -> list[Trials]:
        """`trials`, on the metric's own scale."""
        found, sign = self.trials(sample, predictions), self.traits.sign
        return found if sign == 1 else [each._replace(extent=-each.extent) for each in found]

    def held_out(self) -> "Metric | None":
        """For a biased score: what chooses on the units drawn, and scores those left out."""
        return None

    def count_cases(self, sample: Sample) -> tuple[int, int] | None:
        """How many units hold a case and how many a control, where that has a meaning."""
        outcome = sample.outcome
        if outcome.is_binary:
            is_case = outcome.is_class(1 if outcome.positive is None else outcome.positive)
            return sample.shared(
                "cases", lambda: (sample.count_units(is_case), sample.count_units(~is_case))
            )
        is_of_amounts = self.traits.scores_counts or (
            sample.exposure is not None and self.traits.needs != "nothing"
        )
        if is_of_amounts and outcome.classes is None and outcome.values.ndim == 1:
            # Claims and other mostly-zero amounts carry their information in few rows.
            is_case = outcome.values != 0
            has_weight = sample.mass > 0
            if 2 * outcome.count(is_case & has_weight) < outcome.count(has_weight):
                return sample.count_units(is_case), sample.count_units(~is_case)
        return None

    def notices(self, sample: Sample, models: Sequence[Model]) -> list[Notice]:
        """Doubts about the sample, and about the predictions of `models` if there are any yet."""
        return []

    def details(self, sample: Sample) -> dict[str, Any]:
        """Facts about the sample that belong to this metric, for ``metric_support_``."""
        return {}

    def mean_risk(self, sample: Sample, predicted: Any) -> float | None:
        """At a horizon, what one model predicts for the ``event_rate`` of `details`."""
        return None

    @final
    def updated(self, **attributes: Any) -> Self:
        """A copy with other attributes."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **attributes)
        return other

    def with_traits(self, **changes: Any) -> Self:
        return self.updated(traits=self.traits._replace(**changes))

    @final
    def known_as(self, name: str) -> Self:
        return self.with_traits(name=name, identity=name)

    def with_event(self, pos_label: Any) -> Self:
        """The metric with its own event, unless that is None."""
        return self if pos_label is None else self.with_traits(pos_label=pos_label)

    @final
    def negated(self) -> Self:
        return self.updated(traits=self.traits.negated())

    @final
    def require_labels(self, outcome: Outcome) -> None:
        """Raise unless the outcome is multilabel or has classes."""
        if outcome.codes is None and not outcome.is_multilabel:
            raise ValueError(f"{self.name!r} needs class labels, or indicators of 0 and 1, in y.")

    def positive(self, outcome: Outcome, *, is_symmetric: bool = False) -> int:
        """Position of the event among the classes of a binary outcome."""
        if not outcome.is_binary:
            found = "several columns" if outcome.classes is None else listing(outcome.classes)
            raise ValueError(
                f"{self.name!r} needs a binary y, but y has {found}. For several classes use a "
                "metric with an average, such as 'f1_macro' or 'roc_auc_ovr'; for counts and "
                "amounts, 'lorenz_gini' or a deviance."
            )
        if self.traits.pos_label is not None:
            return outcome.position(self.traits.pos_label)
        if is_symmetric and outcome.positive is None:
            return 1
        return outcome.require_positive(repr(self.name))

    def __repr__(self) -> str:
        return f"<metric {self.name}>"


def _negative(evaluate: Evaluator, batch: Batch) -> Array:
    return -evaluate(batch)
