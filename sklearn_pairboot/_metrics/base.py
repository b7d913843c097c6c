"""What every metric provides."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.columns import listing
from .._cohort.outcome import Outcome
from .._counts import Array, Batch
from .._notice import Notice
from .._predict.model import PREDICT, Model

Evaluator = Callable[[Batch], Array]
"""Scores of shape (n_models, batch.size), NaN where undefined."""

Direction = Literal["higher", "lower", "target"]
Needs = Literal["classes", "numbers", "any", "nothing"]


class Setting(NamedTuple):
    """What a user's scorer is going to be asked to do."""

    n_rows: int
    """Of the whole cohort."""
    inputs: dict[str, Any]
    """The arguments of ``fit`` as they were given, by name."""
    is_frozen: bool = True
    in_blocks: bool = False
    shuffles: bool = False
    """Whether outcomes will also be paired with other rows' predictions."""


class Scoring(ABC):
    """An entry of ``scoring``: one metric, or several, such as one per horizon."""

    @abstractmethod
    def expand(self, models: Sequence[Model]) -> list["Metric"]:
        """The metrics. `models` is empty where they are yet to be fitted."""

    def to_scorer(self) -> Any:
        """A scikit-learn scorer of its own making, or None to have one built."""
        return None


class Metric(Scoring):
    """A function of predictions and counts.

    `predict` checks one model's predictions and returns what the metric needs of them, row by
    row. `prepare` sorts and encodes these once for a sample, and returns the function that scores
    batches of counts. That function must not depend on the scale of the counts.
    """

    name = "score"
    base_name: str | None = None
    """With a `horizon`, the name that the metric shares with those at the other horizons."""
    horizon: float | None = None
    direction: Direction = "higher"
    bounds: tuple[float, float] = (-math.inf, math.inf)
    target: float | None = None
    """The ideal value, where `direction` is "target"."""
    chance: float | None = None
    """What random scores get; a model far below it is probably reversed."""
    sign = 1
    """-1 for scikit-learn's negated losses."""
    identity: Hashable = None
    """Equal for two metrics that measure the same thing."""

    needs: Needs = "classes"
    """What y must hold."""
    methods: Sequence[str] = PREDICT
    pos_label: Any = None
    """The scorer's own, which overrides the comparison's."""
    is_symmetric = False
    """Whether calling the other class the event changes nothing."""
    takes_weights = True
    takes_exposure = True
    is_loss = False
    """Whether a difference also makes sense as a percentage."""
    has_winner = True
    is_replayed = False
    is_users = False
    """Whether it runs code of the user's, which may take rows of any kind."""
    depends_on_prevalence = True
    averages_classes = False
    scores_counts = False
    """Whether a row with a y other than 0 counts as an event."""
    analytic_method: str | None = None
    undefined_reason = "no rows with weight"

    def expand(self, models: Sequence[Model]) -> list["Metric"]:
        return [self]

    def read_outcome(self, y: Any) -> Outcome | None:
        """The outcome, for a metric that has its own kind."""
        return None

    def check_cohort(self, sample: Sample) -> None:
        """Raise if the metric cannot apply to the whole cohort, before anything is predicted."""

    def bounds_on(self, sample: Sample) -> tuple[float, float]:
        """The range of the metric on resamples of `sample`."""
        return self.bounds

    @abstractmethod
    def predict(self, model: Model, outcome: Outcome) -> Any:
        """One model's checked predictions, which can be indexed by rows."""

    def predict_all(self, models: Sequence[Model], outcome: Outcome) -> list[Any]:
        return [self.predict(model, outcome) for model in models]

    def examined(self, sample: Sample, predictions: Sequence[Any], setting: Setting) -> Self:
        """The metric, set up for what trials on these predictions show of a user's scorer."""
        return self

    @abstractmethod
    def prepare(self, sample: Sample, predictions: Sequence[Any]) -> Evaluator:
        """The function that scores every model on batches of counts, before `sign`."""

    def evaluator(self, sample: Sample, predictions: Sequence[Any]) -> Evaluator:
        """`prepare`, on the metric's own scale."""
        evaluate = self.prepare(sample, predictions)
        return evaluate if self.sign == 1 else _Negated(evaluate)

    def influence(self, sample: Sample, predictions: Sequence[Any]) -> Array:
        """Each row's share in each model's error, before `sign`, for `analytic_method`."""
        raise NotImplementedError

    def count_cases(self, sample: Sample) -> tuple[int, int] | None:
        """How many units hold a case and how many a control, where that has a meaning."""
        outcome = sample.outcome
        if outcome.is_binary:
            is_case = outcome.is_class(1 if outcome.positive is None else outcome.positive)
            return sample.shared(
                "cases", lambda: (sample.count_units(is_case), sample.count_units(~is_case))
            )
        is_of_amounts = self.scores_counts or (
            sample.exposure is not None and self.needs != "nothing"
        )
        if is_of_amounts and outcome.classes is None and outcome.values.ndim == 1:
            # Claims and other mostly-zero amounts carry their information in few rows.
            is_case = outcome.values != 0
            counted = is_case if sample.weight is None else is_case[sample.weight > 0]
            if 2 * np.count_nonzero(counted) < counted.size:
                return sample.count_units(is_case), sample.count_units(~is_case)
        return None

    def notices(self, sample: Sample, models: Sequence[Model]) -> list[Notice]:
        """Doubts about the models' predictions."""
        return []

    def details(self, sample: Sample) -> dict[str, Any]:
        """Facts about the sample that belong to this metric, for ``metric_support_``."""
        return {}

    def updated(self, **attributes: Any) -> Self:
        """A copy with other attributes."""
        other = copy.copy(self)
        vars(other).update(attributes)
        return other

    def with_event(self, pos_label: Any) -> Self:
        """The metric with its own event, unless that is None."""
        return self if pos_label is None else self.updated(pos_label=pos_label)

    def negated(self) -> Self:
        """The same metric with the opposite sign."""
        opposite = {"higher": "lower", "lower": "higher", "target": "target"}
        return self.updated(
            sign=-self.sign,
            direction=opposite[self.direction],
            bounds=(-self.bounds[1], -self.bounds[0]),
            target=None if self.target is None else -self.target,
            chance=None,
        )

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
        if self.pos_label is not None:
            return outcome.position(self.pos_label)
        if is_symmetric and outcome.positive is None:
            return 1
        return outcome.require_positive(repr(self.name))

    def __repr__(self) -> str:
        return f"<metric {self.name}>"


class _Negated:
    def __init__(self, evaluate: Evaluator) -> None:
        self.evaluate = evaluate

    def __call__(self, batch: Batch) -> Array:
        return -self.evaluate(batch)
