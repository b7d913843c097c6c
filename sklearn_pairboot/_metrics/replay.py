"""Any other scorer: predict once, then call it on the rows of each resample."""

import inspect
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from numbers import Real
from typing import Any

import numpy as np
from sklearn import config_context

from .._cohort.cohort import Sample
from .._cohort.columns import as_numbers, plain, refuse
from .._cohort.outcome import Outcome, Unobserved
from .._counts import Array, Batch
from .._predict.model import PREDICT, Model
from .._predict.precomputed import Precomputed
from .._predict.stand_in import StoredCalls, stored_calls
from .base import Evaluator, Metric, Needs
from .sklearn_private import ScorerParts

# How scikit-learn says that it returns a made-up number for the metric as a whole. What it
# substitutes for one class within an average ("in labels with no ...") stands.
_SUBSTITUTED = (
    r"(?s).*(due to no|Only one class|No positive class found|No (negative|positive) samples"
    r"|not well-defined|_likelihood_ratio`)"
)


class _Substitutions:
    """Warning filters are global, so all threads share one set, which the last to leave undoes."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.stack = ExitStack()

    @contextmanager
    def raised(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.stack.enter_context(warnings.catch_warnings())
                # These come of the draws, and would be repeated for thousands of them.
                warnings.filterwarnings("ignore", module=r"sklearn\.|numpy\.")
                warnings.filterwarnings("error", message=_SUBSTITUTED)
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.stack.close()


_substitutions = _Substitutions()


def parameters_of(function: Callable[..., Any]) -> Mapping[str, Any]:
    """The parameters of `function`, or none if it will not say."""
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


class Replayed(Metric):
    """A metric that is called once per resample and model."""

    needs: Needs = "any"
    is_replayed = True
    undefined_reason = "the scorer returned NaN or infinity"

    def options(self, outcome: Outcome) -> dict[str, Any]:
        """Keyword arguments of every call."""
        return {}

    def call(self, prediction: Any, rows: Array, y: Any, options: dict[str, Any]) -> Any:
        raise NotImplementedError

    def prepare(self, sample: Sample, predictions: Sequence[Any]) -> Evaluator:
        return _Replay(self, sample, predictions)


class _Replay:
    def __init__(self, metric: Replayed, sample: Sample, predictions: Sequence[Any]) -> None:
        self.metric, self.predictions = metric, predictions
        self.unit, self.weight = sample.unit, sample.weight
        self.y = None if isinstance(sample.outcome, Unobserved) else sample.outcome.values
        self.options = metric.options(sample.outcome)

    def __call__(self, batch: Batch) -> Array:
        scores = np.full((len(self.predictions), batch.size), np.nan)
        # The call on the observed sample has checked the scorer's parameters already.
        unchecked = config_context(skip_parameter_validation=batch.size > 1 or None)
        with _substitutions.raised(), unchecked:
            for position in range(batch.size):
                rows = batch.rows(position, self.unit)
                if not rows.size:
                    batch.failures[position] = "no rows"
                    continue
                for model, prediction in enumerate(self.predictions):
                    try:
                        scores[model, position] = self._score(prediction, rows)
                    except Exception as error:  # noqa: BLE001 - kept as the replicate's reason
                        batch.failures[position] = error
        return scores

    def _score(self, prediction: Any, rows: Array) -> float:
        options = self.options
        if self.weight is not None:
            options = options | {"sample_weight": self.weight[rows]}
        score = self.metric.call(
            prediction, rows, None if self.y is None else self.y[rows], options
        )
        if not isinstance(score, Real) and np.asarray(score).shape != ():
            raise TypeError(f"the scorer must return one number, got {score!r:.80}")
        if isinstance(score, Mapping):
            raise TypeError("the scorer returned a dict; pass a dict of scorers instead")
        return float(score)  # type: ignore[arg-type]


class ReplayedFunction(Replayed):
    """What ``make_scorer`` wraps: a function of the outcome and the predictions.

    `known` is the kernel of the same function with its default arguments, if there is one.
    """

    def __init__(self, parts: ScorerParts, known: Metric | None) -> None:
        self.function, self.kwargs, self.methods = parts.function, parts.kwargs, parts.methods
        self.known = known
        self.parameters = set(parameters_of(self.function))
        self.takes_weights = "sample_weight" in self.parameters
        self.pos_label = self.kwargs.get("pos_label")
        # The sign of a scorer says which way is better, unless the function is known to disagree.
        self.direction = "lower" if parts.sign < 0 else "higher"
        if known is not None:
            self.direction, self.is_loss, self.needs = known.direction, known.is_loss, known.needs
        elif "predict" not in self.methods or "pos_label" in self.parameters:
            self.needs = "classes"

    @property
    def _reads_scores(self) -> bool:
        return tuple(self.methods if self.known is None else self.known.methods) != PREDICT

    def _uses_pos_label(self, outcome: Outcome) -> bool:
        is_relevant = self.kwargs.get("average", "binary") == "binary" or self._reads_scores
        return outcome.is_binary and "pos_label" in self.parameters and is_relevant

    def predict(self, model: Model, outcome: Outcome) -> Array:
        methods = model.usable(self.methods)
        if self.known is not None and self._reads_scores and isinstance(model, Precomputed):
            methods = self.known.methods  # a column has no methods, so the scorer's do not matter
        if methods[0] == "predict":
            return self._predicted(model, outcome)
        positive = None
        if outcome.is_binary:
            # Told no pos_label, a function reads scores as those of the greater class.
            is_told = self._uses_pos_label(outcome) or self.pos_label is not None
            positive = self.positive(outcome) if is_told else 1
            if not is_told and self.known is None and outcome.positive == 0:
                raise ValueError(
                    f"{self.name!r} has no pos_label argument, so it would read the scores as "
                    "those of the other class. Give its function that argument, or code y as 0 "
                    "and 1."
                )
        return model.scores([m for m in methods if m != "predict"], outcome, positive)

    def _predicted(self, model: Model, outcome: Outcome) -> Array:
        if self.known is not None and self.needs == "numbers":
            return model.values(outcome)
        if self.known is not None and not self._reads_scores:
            model.labels(outcome)
        predicted = model.predicted(outcome)
        is_boxed = predicted.dtype == object and outcome.values.dtype.kind in "biuf"
        if is_boxed or predicted.dtype.kind == "f":
            predicted = as_numbers(predicted, model.subject)
            if "labels_pred" in self.parameters:  # a clustering score
                advice = "This metric needs labels. For probabilities or scores use at_threshold."
                refuse(predicted % 1 != 0, predicted, model.subject, "fractional values", advice)
        return predicted

    def options(self, outcome: Outcome) -> dict[str, Any]:
        # A resample may lack a class; what the scores refer to must not shift with it.
        pinned: dict[str, Any] = {}
        if outcome.classes is not None:
            if self._uses_pos_label(outcome):
                pinned["pos_label"] = plain(outcome.classes[self.positive(outcome)])
            if "labels" in self.parameters and self._reads_scores:
                pinned["labels"] = outcome.classes
        return self.kwargs | {k: v for k, v in pinned.items() if self.kwargs.get(k) is None}

    def call(self, prediction: Array, rows: Array, y: Any, options: dict[str, Any]) -> Any:
        return self.function(y, prediction[rows], **options)


class ReplayedScorer(Replayed):
    """A callable of (estimator, X, y)."""

    def __init__(self, scorer: Callable[..., Any]) -> None:
        self.scorer = scorer
        self.takes_weights = "sample_weight" in parameters_of(scorer)

    def predict(self, model: Model, outcome: Outcome) -> StoredCalls:
        return stored_calls(model, outcome)

    def call(self, prediction: StoredCalls, rows: Array, y: Any, options: dict[str, Any]) -> Any:
        return self.scorer(*prediction.arguments(rows), y, **options)


def own_score(estimator: Any, X: Any, y: Any, sample_weight: Array | None = None) -> Any:
    """The estimator's ``score``."""
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    return estimator.score(X, y, **weights)
