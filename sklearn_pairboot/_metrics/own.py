"""Metrics that a user writes as values per row, and that run on the kernels."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.columns import listing, plain, refuse, to_floats
from .._cohort.outcome import Outcome
from .._counts import Array, Batch, rows_from_counts
from .._predict.isolation import private_copy
from .._predict.model import PREDICT, SCORE, Model
from .arguments import ANY_COLUMN, is_of_sklearn, named_parameters, parameters_of, takes_arguments
from .base import Evaluator, Metric, Usage
from .kernels.sums import Means, Sums
from .traits import Traits
from .trials import Trials, binomial
from .user_scorers import as_predicted, free_form
from .wrapper import Wrapper

_PROBED_ROWS, _PROBED_COPIES = 16, 10_000


class MalformedMetricError(ValueError):
    """A function of the user's returns what no predictions could make a score of."""


class OfMeans(Metric):
    """A function, `combine`, of the weighted means of the columns that `predict` returns."""

    combine: Callable[..., Any] | None = None
    is_ratio = True
    """Whether the score is the mean of the one column, or that of the first over the second's."""

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        if (combine := self.combine) is None:
            return Means(sample, predictions)
        # What does not depend on the prediction, such as a denominator, is summed once.
        columns, k = [column for own in predictions for column in own.T], predictions[0].shape[1]
        source = [j % k if np.array_equal(c, columns[j % k]) else j for j, c in enumerate(columns)]
        distinct, place = np.unique(source, return_inverse=True)
        sums = Sums(sample, [columns[j] for j in distinct])
        weight = None if _ignores_scale(combine, k) else Sums(sample, [np.ones(sample.n_rows)])

        def evaluate(batch: Batch) -> Array:
            means = sums(batch) if weight is None else sums(batch) / weight(batch)
            by_model = means[place].reshape(len(predictions), k, batch.size)
            return np.array([combine(*own) for own in by_model], dtype=np.float64)

        return evaluate

    def examined(self, sample: Sample, predictions: Sequence[Array], usage: Usage) -> Self:
        """Learn from all rows what a built-in metric declares: its range, and if it is a share."""
        if not (usage.is_frozen and self.is_ratio):
            return self
        top, bottom = np.hstack([_terms(values) for values in predictions])
        if (top < 0).any() or (bottom < 0).any():
            return self
        is_share = bool(((top == 0) | (top == bottom)).all())
        sign = self.traits.sign
        is_gain = (self.traits.direction == "higher") == (sign > 0)
        end = 1.0 if is_share or (is_gain and (top <= bottom).all()) else math.inf
        return self.with_traits(
            bounds=(0.0, end) if sign > 0 else (-end, 0.0),
            counts_trials=is_share,
            needs_cases=not (is_share and self.combine is None),
        )

    def trials(self, sample: Sample, predictions: Sequence[Array]) -> list[Trials]:
        return [
            binomial(sample, bottom / bottom.max(), top > 0)
            for top, bottom in map(_terms, predictions)
        ]

    def influence(self, sample: Sample, predictions: Sequence[Array]) -> Array:
        weighted = (_terms(values) * sample.mass for values in predictions)
        return np.column_stack([(a - b * a.sum() / b.sum()) / b.sum() for a, b in weighted])


def _terms(values: Array) -> Array:
    """What each row adds to the numerator and to the denominator."""
    return np.array([values, np.ones(len(values))]) if values.ndim == 1 else values.T


class UsersFunction:
    """A function of (y, prediction, **columns), and the reading of its arguments."""

    def __init__(
        self, function: Any, argument: str, direction: Any, name: Any, response_method: Any
    ) -> None:
        if not callable(function) or not takes_arguments(function, 2):
            raise TypeError(
                f"{argument} must be a function of (y, prediction), and perhaps of columns that "
                f"it names; got {function!r:.60}."
            )
        if not isinstance(direction, str) or direction not in ("higher", "lower"):
            raise ValueError(
                f"direction must be 'higher' or 'lower', whichever is better; got {direction!r}."
            )
        if name is not None and not (isinstance(name, str) and name):
            raise TypeError(f"name must be text, got {name!r:.60}.")
        is_several = isinstance(response_method, list | tuple)
        methods = tuple(response_method) if is_several else (response_method,)
        if methods != PREDICT and not (methods and all(method in SCORE for method in methods)):
            raise ValueError(
                "response_method must be 'predict', or one or both of 'predict_proba' and "
                f"'decision_function'; got {response_method!r}."
            )
        named = named_parameters(function, 2)
        if is_of_sklearn(function):
            named.pop("sample_weight", None)
        if "sample_weight" in named:
            raise ValueError(
                f"{argument} has a sample_weight parameter, but the weights of fit are applied to "
                "what it returns. Leave that parameter out."
            )
        self.function, self.takes_event = function, named.pop("pos_label", None) is not None
        is_open = any(p.kind == p.VAR_KEYWORD for p in parameters_of(function).values())
        self.traits = Traits(
            name=name or str(getattr(function, "__name__", "score")).strip("<>"),
            identity=(function, methods),
            direction=direction,  # type: ignore[arg-type]
            is_loss=direction == "lower",
            needs="any" if methods == PREDICT else "classes",
            methods=methods,
            columns=(*named, *[ANY_COLUMN] * is_open),
            needed_columns=tuple(name for name, is_needed in named.items() if is_needed),
            is_users=True,
            reads_levels=True,
            predicts_losses=True,
        )

    def bound(self, metric: Metric, model: Model, outcome: Outcome) -> Callable[[Any], Any]:
        """The function of rows that calls it on them, with arrays that are its own to change."""
        names = self.traits.columns
        columns = {k: v for k, v in outcome.columns.items() if k in names or ANY_COLUMN in names}
        prediction, fixed = self._read(metric, model, outcome), {}
        if self.takes_event and outcome.is_binary:
            assert outcome.classes is not None
            fixed["pos_label"] = plain(outcome.classes[metric.positive(outcome)])
        # Indexing by an array copies all but the contents of cells.
        y, prediction, columns = private_copy((outcome.values, prediction, columns))
        return lambda rows: self.function(
            y[rows], prediction[rows], **{k: v[rows] for k, v in columns.items()}, **fixed
        )

    def _read(self, metric: Metric, model: Model, outcome: Outcome) -> Array:
        if self.traits.methods != PREDICT:
            event = metric.positive(outcome) if outcome.is_binary else None
            if event == 0 and outcome.values.dtype.kind in "biuf" and not self.takes_event:
                raise ValueError(
                    f"{metric.name!r} has no pos_label argument, so it would read the scores as "
                    "those of the other class. Give its function that argument, or code the event "
                    "as 1 and the other class as 0."
                )
            return model.scores(self.traits.methods, outcome, event)
        if (free := free_form(model, outcome)) is not None:
            return free
        predicted = as_predicted(model, outcome, checks_coding=True)
        # The allowance for rare outcomes puts events where the models expect them.
        is_like_y = predicted.shape == outcome.values.shape and predicted.dtype.kind == "f"
        if is_like_y and outcome.is_binary and outcome.positive == 1 and (predicted % 1).any():
            model.readings.values = predicted
        return predicted


class _PerRow(OfMeans):
    def __init__(self, per_row: UsersFunction, combine: Callable[..., Any] | None) -> None:
        self.per_row, self.combine = per_row, combine
        self.is_ratio = combine is None or _divides(combine)
        self.traits = per_row.traits._replace(
            identity=(per_row.traits.identity, combine),
            scores_counts=True,
            analytic_method="t" if combine is None else None,
        )
        if combine is not None:
            reason = "combine gave NaN or infinity, as it does for a ratio of no rows"
            self.traits = self.traits._replace(undefined_reason=reason)

    def count_cases(self, sample: Sample) -> tuple[int, int] | None:
        outcome = sample.outcome
        has_cases = outcome.is_binary or outcome.values.dtype.kind in "iuf"
        return super().count_cases(sample) if has_cases else None

    def predict(self, model: Model, outcome: Outcome) -> Array:
        call, n_rows = self.per_row.bound(self, model, outcome), len(outcome.values)
        values = self._values(call, np.arange(n_rows))
        self._check_rowwise(call, values, outcome.copies)
        if outcome.is_weightless is not None:
            values[outcome.is_weightless] = 0
        refuse(
            ~np.isfinite(values),
            values,
            f"For model {model.name!r}, the per_row of {self.name!r}",
            "values that are NaN or infinite",
            "No row is dropped in silence. For a mean over some rows, return 0 for the others, "
            "with a second value that is 1 for those that count, and combine=np.divide.",
        )
        if self.combine is not None:
            _check_combine(self.combine, values.shape[1])
            return values
        if values.shape[1] > 1:
            raise MalformedMetricError(
                f"The per_row of {self.name!r} returns {values.shape[1]} values a row. Pass "
                "combine, a function of their means, or return one."
            )
        return values[:, 0]

    def _values(self, call: Callable[[Array], Any], rows: Array) -> Array:
        """Shape (rows.size, k)."""
        found = call(rows)
        with suppress(ValueError):  # a constant may stand among the columns
            found = np.broadcast_arrays(*found) if isinstance(found, tuple) else found
        try:
            values = np.asarray(found)
        except ValueError:
            values = np.empty((0, 0, 0))
        if values.shape == (rows.size,) * 2 and rows.size > 1:  # one more row tells its sides apart
            return self._values(call, np.append(rows, rows[0]))[:-1]
        if values.ndim not in (1, 2) or rows.size not in values.shape:
            shape = "one value" if values.ndim == 0 else "another shape"
            raise MalformedMetricError(
                f"The per_row of {self.name!r} must return a value for each "
                f"row, or a tuple of such arrays, but returned {shape}: {found!r:.60}. Leave the "
                "averaging out; for a function of all rows together, use make_scorer."
            )
        values = values.reshape(rows.size, -1) if len(values) == rows.size else values.T
        return to_floats(values, f"What the per_row of {self.name!r} returns").astype(np.float64)

    def _check_rowwise(
        self, call: Callable[[Array], Any], values: Array, copies: Array | None
    ) -> None:
        """Whatever it took from all rows would stay fixed in the resamples, and go unmeasured."""
        rows = np.linspace(len(values) - 1, 0, min(_PROBED_ROWS, len(values) // 2)).astype(np.intp)
        # Those with the largest values show a cut or a scale that was taken from the others.
        largest = np.argpartition(-np.abs(values[:, 0]), rows.size)[: rows.size]
        probes = [rows, largest] if rows.size else []
        if copies is not None:  # every cell, among rows in their true proportions
            probes.append(
                rows_from_counts(np.ceil(copies / copies.sum() * _PROBED_COPIES).astype(np.intp))
            )
        for some in probes:
            try:
                again = self._values(call, some)
            except Exception:  # noqa: BLE001 - it may need more rows, which proves nothing
                continue
            noise = 1e-6 * np.abs(np.nan_to_num(again, posinf=0, neginf=0)).max(axis=0)
            if again.shape != values[some].shape or not np.allclose(
                again, values[some], rtol=1e-5, atol=noise, equal_nan=True
            ):
                raise ValueError(
                    f"The per_row of {self.name!r} gives a row another value among other rows, so "
                    "it cannot be worked out once for all resamples. Move what it takes from all "
                    "rows, such as a mean, to combine; pass its columns in score_params; for a "
                    "quantile or a rank, use make_scorer."
                )


def _trial_means(k: int) -> Array:
    return np.random.default_rng(0).uniform(0.1, 0.9, (k, 5))


@np.errstate(all="ignore")
def _divides(combine: Callable[..., Any]) -> bool:
    means = _trial_means(2) * [1e-3, 1e-1, 1, 1e1, 1e3]
    with suppress(Exception):
        return np.array_equal(combine(*means.copy()), means[0] / means[1])
    return False


@np.errstate(all="ignore")
def _ignores_scale(combine: Callable[..., Any], k: int) -> bool:
    """Whether sums may stand for the means, as in ratios, which saves summing the weights."""
    means = np.random.default_rng(0).normal(size=(k, 64))
    means = np.hstack([means, np.abs(means), np.maximum(means, 0)])
    with suppress(Exception):
        first, *others = (combine(*means * 2.0**power) for power in (0, -100, 1, 100))
        is_steady = all(np.array_equal(first, other, equal_nan=True) for other in others)
        return is_steady and np.unique(first[np.isfinite(first)]).size > 32
    return False


@np.errstate(all="ignore")
def _check_combine(combine: Callable[..., Any], k: int) -> None:
    """Raise unless it takes `k` means, and scores each resample on its own."""
    if not takes_arguments(combine, k, is_exact=True):
        raise MalformedMetricError(
            f"per_row returns {k} value(s) a row, so combine must take {k} argument(s), one for "
            f"the mean of each; it takes {listing(parameters_of(combine))}."
        )
    advice = (
        "combine is given arrays, with a mean for each resample, and must return one score for "
        "each. Use NumPy's elementwise functions, such as np.maximum and np.where for max and if."
    )
    means = _trial_means(k)
    try:
        together = np.asarray(combine(*means.copy()), dtype=np.float64)
        apart = np.hstack([combine(*own[:, None]) for own in means.T])
    except (TypeError, ValueError) as error:
        raise MalformedMetricError(f"{advice} It raised: {error}") from error
    if not (together.shape == apart.shape == (5,) and np.allclose(together, apart, equal_nan=True)):
        raise MalformedMetricError(advice)


def make_metric(
    per_row: Callable[..., Any],
    combine: Callable[..., Any] | None = None,
    *,
    direction: Literal["higher", "lower"],
    name: str | None = None,
    response_method: str | Sequence[str] = "predict",
) -> Metric:
    """A metric of your own that is a mean over rows, or a function of such means.

    The rows' values are worked out once, so it is resampled as fast as a built-in metric.

    Parameters
    ----------
    per_row : callable
        ``per_row(y, prediction, **columns)`` takes arrays, and returns a value for each row, or a
        tuple of k such arrays. A row's values must depend on that row alone. Its further
        parameters name the columns that it gets from ``score_params``.
    combine : callable, default=None
        Takes the k weighted means as k arguments, each an array over resamples, and returns the
        scores. By default there is one mean, which is the score.
    direction : {"higher", "lower"}
        Which is better.
    name : str, default=None
        By default that of `per_row`.
    response_method : str or tuple of str, default="predict"
        Or "predict_proba" or "decision_function": for a binary outcome, the score of
        ``pos_label``, else a column per class.

    Returns
    -------
    metric
        An entry for ``scoring``. `as_scorer` makes a scikit-learn scorer of it.

    Examples
    --------
    >>> from sklearn_pairboot import make_metric
    >>> def amount_caught(y, flagged, amount):
    ...     return amount * y * flagged, amount * y
    >>> make_metric(amount_caught, lambda caught, total: caught / total, direction="higher")
    <metric amount_caught>
    """
    function = UsersFunction(per_row, "per_row", direction, name, response_method)
    if combine is not None:
        if not callable(combine):
            raise TypeError(f"combine must be a function of the means, got {combine!r:.60}.")
        sizes = [k for k in range(1, 33) if takes_arguments(combine, k, is_exact=True)]
        if len(sizes) == 1:
            _check_combine(combine, sizes[0])
    return _PerRow(function, combine)


class Requesting(Wrapper):
    """A metric whose scorer has named the sources of its columns with ``set_score_request``."""

    def __init__(self, metric: Metric, sources: Mapping[str, str]) -> None:
        own = metric.traits
        self.sources = {name: name for name in own.columns if name != ANY_COLUMN} | dict(sources)
        super().__init__(
            metric,
            columns=tuple(self.sources.values()),
            needed_columns=tuple(self.sources[name] for name in own.needed_columns),
            variant=(own.variant, *sources.items()),
        )

    def predict_all(self, models: Sequence[Model], outcome: Outcome) -> list[Any]:
        given = outcome.columns
        columns = {name: given[source] for name, source in self.sources.items() if source in given}
        return super().predict_all(models, replace(outcome, columns=columns))
