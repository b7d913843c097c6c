"""Any other scorer: predict once, then call it on the rows of each resample."""

import copy
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import config_context

from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome, Unobserved
from .._counts import Array, Batch
from .._predict.isolation import private_copy
from .._predict.rows import Borrowed, Place, Rows, columns_in, private_rows, take_rows
from .._predict.stand_in import state_of
from .._warning_filters import substitutions
from .arguments import (
    Slot,
    could_be_column,
    find_columns,
    is_of_sklearn,
    named_parameters,
    parameters_of,
    unbind,
)
from .base import Evaluator, Metric, Usage
from .merged import Subsampled, UnitValues
from .probes import Merging, Probe, SeenColumn, is_defined, is_same
from .traits import Traits


class Replayed(Metric):
    """A user's function, called once per resample and model with the `arguments` fixed in it."""

    requests: Mapping[str, str] = {}
    """Parameters, and the metadata that the scorer has requested for them."""
    per_row: tuple[Slot, ...] = ()
    """The arguments that are cut along with the rows."""
    changes_arguments = True
    keeps_substitutions = False
    """Whether what scikit-learn makes up for an undefined score is part of this scorer."""
    merging: Merging | None = None
    scores_units = False
    """Whether there are enough resamples of each prediction to repay a call for every unit."""

    def __init__(
        self,
        function: Callable[..., Any],
        keywords: Mapping[str, Any],
        n_leading: int,
        routed: Collection[str] = (),
    ) -> None:
        """It is called with `n_leading` arguments; requests have settled the `routed` ones."""
        self.parameters = dict(parameters_of(function))
        self.function, self.arguments = unbind(function, keywords)
        settled = {*keywords, *routed, "sample_weight", "pos_label"}
        named = {k: v for k, v in named_parameters(function, n_leading).items() if k not in settled}
        named = {} if is_of_sklearn(self.function) else named
        is_decorated = hasattr(self.function, "__wrapped__")  # which may supply arguments itself
        self.traits = Traits(
            needs="any",
            columns=tuple(named),
            needed_columns=tuple(k for k, is_needed in named.items() if is_needed > is_decorated),
            takes_weights="sample_weight" in self.parameters,
            is_replayed=True,
            is_users=not is_of_sklearn(self.function),
            undefined_reason="the scorer returned NaN or infinity",
        )

    def pinned(self, outcome: Outcome) -> dict[Slot, Any]:
        """Arguments that come of the whole cohort."""
        return {}

    def passed(self, outcome: Outcome) -> dict[Slot, Any]:
        """Its arguments from ``score_params``."""
        sources = {name: name for name in self.traits.columns} | dict(self.requests)
        return {k: outcome.columns[name] for k, name in sources.items() if name in outcome.columns}

    def rows_of(self, prediction: Any) -> Any:
        """`prediction` in the form that `call` takes."""
        return prediction

    def call(self, score: Callable[..., Any], prediction: Any, rows: Array, y: Rows | None) -> Any:
        """`score`, which is the function with its arguments, on some `rows`."""
        raise NotImplementedError

    def visible(self, prediction: Any, rows: Array) -> Any:
        """The features that the function sees, if any."""
        return None

    def borrowing(self, prediction: Any, place: Place, donors: Array) -> Any:
        """`prediction`, with one column of its `visible` features from other rows."""
        raise NotImplementedError

    def check_cohort(self, sample: Sample) -> None:
        if sample.weight is not None and self.arguments.get("sample_weight") is not None:
            raise ValueError(
                f"The scorer {self.name!r} has a sample_weight of its own, and fit was given "
                "weights too. Give their product to fit, and none to the scorer."
            )

    def prepare(self, sample: Sample, predictions: Sequence[Any]) -> Evaluator:
        replay = _Replay(self, sample, predictions)
        if self.merging is None:
            return _Called(replay, replay.resamples)
        is_total = self.merging == "total"
        if self.scores_units and self.merging != "other":
            with substitutions("ignore all"):  # such as of a mean of nothing, if a unit is skipped
                if values := UnitValues.of(replay.score, sample.unit, is_total):
                    return values
        with replay.calling():
            return _Called(replay, Subsampled(replay.score, sample.unit, is_total))

    def examined(self, sample: Sample, predictions: Sequence[Any], usage: Usage) -> Self:
        """Find the arguments that follow the rows, and what the scorer makes of copies."""
        with substitutions("ignore all"), np.errstate(all="ignore"):
            metric = self._with_columns(sample, predictions, usage)
            if usage.shuffles and _Replay(metric, sample, predictions).is_total():
                raise ValueError(
                    f"refit='.632+' blends scores on different numbers of rows, but {self.name!r} "
                    "is a total, which grows with that number. Make it a mean, or use refit='cv'."
                )
            if not self.traits.is_users:
                return metric.updated(changes_arguments=False)
            metric = metric._with_habits(sample, predictions)
            replay = _Replay(metric, sample, predictions)
            probe = Probe(replay.tried, replay.columns, sample.unit, usage.in_blocks)
            if sample.n_rows > 2 and probe.reads_by_position(usage.n_rows):
                raise ValueError(
                    f"The scorer {self.name!r} relies on the position of its rows, which resamples "
                    "change. If it reads a value per row from a variable, make that array a "
                    "parameter, and pass it as in make_scorer(function, sex=array) or to fit as "
                    "score_params={'sex': array}. If it reshapes rows into queries, pass those to "
                    "fit as groups."
                )
            if not is_defined(probe.observed):
                return metric  # scoring will say why
            if probe.merging in (None, "other") and (column := probe.merged_column()):
                raise ValueError(
                    f"The scorer {self.name!r} scores the rows of each value of {column} together, "
                    "but resamples would take those groups apart. Pass that column to fit as "
                    "groups."
                )
            if not usage.is_frozen and all(_are_floats(each) for each in predictions):
                scaled = _Replay(metric, sample, [0.9 * each for each in predictions])
                is_moved = not is_same(scaled.tried(probe.rows), probe.observed)
                metric = metric.with_traits(reads_levels=is_moved and probe.merging is None)
        if probe.merging and usage.shuffles:
            raise ValueError(
                f"refit='.632+' pairs every outcome with every prediction, which {self.name!r} "
                "cannot score, since it scores each group on its own. Use refit='cv'."
            )
        return metric.updated(merging=probe.merging, scores_units=usage.is_frozen)

    def _with_habits(self, sample: Sample, predictions: Sequence[Any]) -> Self:
        """Watch one call on the whole sample."""
        arguments = _copied(self.arguments)
        watched = [v for k, v in arguments.items() if _is_data(v) and k not in self.per_row]
        before = state_of(watched)
        unguarded = self.updated(arguments=arguments, changes_arguments=False)
        with substitutions("raise"):
            _, failure = _Replay(unguarded, sample, predictions).score(np.arange(sample.n_rows))
        return self.updated(
            changes_arguments=failure is not None or state_of(watched) != before,
            keeps_substitutions=isinstance(failure, Warning),
        )

    def _with_columns(self, sample: Sample, predictions: Sequence[Any], usage: Usage) -> Self:
        defaults: dict[Slot, Any] = {
            name: parameter.default for name, parameter in self.parameters.items()
        }
        requested: dict[Slot, Any] = {
            name: usage.inputs[alias]
            for name, alias in self.requests.items()
            if usage.inputs.get(alias) is not None and alias not in sample.outcome.columns
        }
        passed = self.passed(sample.outcome)
        for key, value in (defaults | self.arguments).items():
            if usage.n_cells and key not in passed and could_be_column(value, usage.n_cells):
                raise ValueError(
                    f"The argument {key!r} of {self.name!r} has an entry for each row, but counts "
                    "does not repeat it. Pass it in score_params or, if it is no column, bind it "
                    "inside the function."
                )
        candidates = {
            key: value
            for key, value in (defaults | self.arguments | requested).items()
            if could_be_column(value, usage.n_rows) and key not in passed
        }
        if sample.weight is not None:
            candidates.pop("sample_weight", None)
        given = self.arguments | requested | candidates
        metric = self.updated(arguments=_copied(given))
        replays: dict[tuple[Slot, ...], _Replay] = {}

        def score(keys: tuple[Slot, ...], rows: Array) -> Array:
            if keys not in replays:
                replays[keys] = _Replay(metric.updated(per_row=keys), sample, predictions)
            return replays[keys].tried(rows)

        per_row = find_columns(candidates, score, sample.n_rows, self.name)
        named = {f"The argument {key!r} of {self.name!r}": candidates[key] for key in per_row}
        if named:
            usage.check_pairing(named)
        return metric.updated(per_row=per_row)


def _are_floats(predictions: Any) -> bool:
    return isinstance(predictions, np.ndarray) and predictions.dtype.kind == "f"


def _is_data(value: Any) -> bool:
    kinds = (np.ndarray, list, dict, set)
    return isinstance(value, kinds) or sparse.issparse(value) or hasattr(value, "to_numpy")


def _copied(arguments: dict[Slot, Any]) -> dict[Slot, Any]:
    """Other objects, such as a model or a logger, are the scorer's own affair."""
    return {key: private_copy(v) if _is_data(v) else v for key, v in arguments.items()}


class _Replay:
    """Calls a scorer on rows of one sample. Whatever it is given is its own to change."""

    def __init__(self, metric: Replayed, sample: Sample, predictions: Sequence[Any]) -> None:
        self.metric, self.unit = metric, sample.unit
        self.predictions = [metric.rows_of(prediction) for prediction in predictions]
        outcome, origin = sample.outcome, sample.origin
        self.y = None if isinstance(outcome, Unobserved) else private_rows(outcome.values)
        arguments = metric.arguments | metric.pinned(outcome)
        columns = {key: arguments[key] for key in metric.per_row}
        if origin is not None:
            columns = {key: take_rows(column, origin) for key, column in columns.items()}
        columns |= metric.passed(outcome)
        if sample.weight is not None:
            columns["sample_weight"] = sample.weight
        self.per_row = {key: private_rows(column) for key, column in columns.items()}
        self.fixed: dict[Any, Any] = {k: v for k, v in arguments.items() if k not in columns}
        self.copied = [k for k, v in self.fixed.items() if metric.changes_arguments and _is_data(v)]
        self.n_leading = sum(isinstance(key, int) for key in arguments)
        is_constant = not (self.per_row or self.copied or self.n_leading)
        self.constant = partial(metric.function, **self.fixed) if is_constant else None

    @contextmanager
    def calling(self, is_checked: bool = False) -> Iterator[None]:
        """`is_checked`: whether a call on the observed sample has checked the parameters."""
        with (
            substitutions("keep" if self.metric.keeps_substitutions else "raise"),
            config_context(skip_parameter_validation=is_checked or None),
        ):
            yield

    def _fill(self, scores: Array, rows: Array) -> Exception | str | None:
        """Write each model's score, and return why any is NaN."""
        if not rows.size:
            scores[:] = np.nan
            return "no rows"
        failure, call = None, self.metric.call
        function = self.constant or partial(self._with_arguments, rows)
        for model, prediction in enumerate(self.predictions):
            try:
                score = call(function, prediction, rows, self.y)
                scores[model] = score if isinstance(score, float) else _one_number(score)
            except Exception as error:  # noqa: BLE001 - kept as the replicate's reason
                scores[model], failure = np.nan, error
        return failure

    def _with_arguments(self, rows: Array, *data: Any) -> Any:
        options = self.fixed.copy()
        for key, column in self.per_row.items():
            options[key] = column[rows]
        for key in self.copied:
            options[key] = private_copy(options[key])
        if self.n_leading:
            data = (*map(options.pop, range(self.n_leading)), *data)
        return self.metric.function(*data, **options)

    def score(self, rows: Array) -> tuple[Array, Exception | str | None]:
        """Each model's score, and why any is NaN."""
        scores = np.empty(len(self.predictions))
        return scores, self._fill(scores, rows)

    def resamples(self, batch: Batch) -> Array:
        scores = np.empty((batch.size, len(self.predictions)))
        for position, own in enumerate(scores):
            if (failure := self._fill(own, batch.rows(position, self.unit))) is not None:
                batch.failures[position] = failure
        return scores.T

    def tried(self, rows: Array) -> Array:
        """The scores, with NaN for any that is not finite."""
        scores = self.score(rows)[0]
        return np.where(np.isfinite(scores), scores, np.nan)

    def is_total(self) -> bool:
        """Whether twice the rows give twice the score."""
        rows = np.arange(self.unit.size)
        once = self.tried(rows)
        return bool(once.any()) and is_same(self.tried(rows.repeat(2)), 2 * once)

    def columns(self) -> list[SeenColumn]:
        """Every column by which the scorer could group its rows."""
        rows = np.arange(self.unit.size)
        tables: list[tuple[str, Slot | None, Any]] = [
            *((f"its argument {key!r}", key, column[rows]) for key, column in self.per_row.items()),
            ("X", None, self.metric.visible(self.predictions[0], rows)),
            ("y", None, None if self.y is None else self.y[rows]),
        ]
        return [
            SeenColumn(label, values, partial(self._tried_borrowing, name, key, place))
            for name, key, table in tables
            for label, place, values in columns_in(table, name)
            if values.ndim == 1
        ]

    def _tried_borrowing(
        self, table: str, key: Slot | None, place: Place, rows: Array, donors: Array
    ) -> Array:
        other = copy.copy(self)
        if key is not None:
            other.per_row = self.per_row | {key: Borrowed(self.per_row[key], place, donors)}
        elif table == "y" and self.y is not None:
            other.y = Borrowed(self.y, place, donors)
        else:
            other.predictions = [self.metric.borrowing(p, place, donors) for p in self.predictions]
        return other.tried(rows)


class _Called:
    """An evaluator that calls the scorer."""

    def __init__(self, replay: _Replay, evaluate: Evaluator) -> None:
        self.replay, self.evaluate = replay, evaluate

    def __call__(self, batch: Batch) -> Array:
        with self.replay.calling(is_checked=batch.size > 1):
            return self.evaluate(batch)


def _one_number(score: Any) -> float:
    if isinstance(score, Mapping):
        raise TypeError("the scorer returned a dict; pass a dict of scorers instead")
    values = np.asarray(score)
    if values.size != 1 or score is None:
        raise TypeError(f"the scorer must return one number, got {score!r:.80}")
    return float(values.item())
