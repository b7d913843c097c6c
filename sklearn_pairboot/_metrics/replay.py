"""Any other scorer: predict once, then call it on the rows of each resample."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context

from .._cohort.cohort import Sample
from .._cohort.containers import as_array, frame_columns, is_frame
from .._cohort.outcome import Outcome, Unobserved
from .._cohort.pairing import check_pairing
from .._counts import Array, Batch
from .._predict.isolation import private_copy
from .._predict.stand_in import Rows, state_of
from .arguments import Key, could_be_column, find_columns, is_of_sklearn, parameters_of, unbind
from .base import Evaluator, Metric, Needs, Setting
from .merged import Subsampled, UnitValues
from .probes import Merging, Probe, is_defined
from .substitutions import substitutions


class Replayed(Metric):
    """A user's function, called once per resample and model with the `arguments` fixed in it."""

    needs: Needs = "any"
    is_replayed = True
    undefined_reason = "the scorer returned NaN or infinity"

    requests: Mapping[str, str] = {}
    """Parameters, and the metadata that the scorer has requested for them."""
    per_row: tuple[Key, ...] = ()
    """The arguments that are cut along with the rows."""
    changes_arguments = True
    keeps_substitutions = False
    """Whether what scikit-learn makes up for an undefined score is part of this scorer."""
    merging: Merging | None = None
    scores_units = False
    """Whether there are enough resamples of each prediction to repay a call for every unit."""

    def __init__(self, function: Callable[..., Any], keywords: Mapping[str, Any]) -> None:
        self.parameters = dict(parameters_of(function))
        self.function, self.arguments = unbind(function, keywords)
        self.is_users = not is_of_sklearn(self.function)
        self.takes_weights = "sample_weight" in self.parameters

    def pinned(self, outcome: Outcome) -> dict[Key, Any]:
        """Arguments that come of the whole cohort."""
        return {}

    def rows_of(self, prediction: Any) -> Any:
        """`prediction` in the form that `call` takes."""
        return prediction

    def call(self, score: Callable[..., Any], prediction: Any, rows: Array, y: Rows | None) -> Any:
        """`score`, which is the function with its arguments, on some `rows`."""
        raise NotImplementedError

    def visible(self, prediction: Any, rows: Array) -> Any:
        """The features that the function sees, if any."""
        return None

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

    def examined(self, sample: Sample, predictions: Sequence[Any], setting: Setting) -> Self:
        """Find the arguments that follow the rows, and what the scorer makes of copies."""
        with substitutions("ignore all"), np.errstate(all="ignore"):
            metric = self._with_columns(sample, predictions, setting)
            if not self.is_users:
                return metric.updated(changes_arguments=False)
            replay = _Replay(metric, sample, predictions)
            rows = np.arange(sample.n_rows)
            observed = replay.tried(rows)
            metric = metric.updated(
                changes_arguments=replay.changes_arguments(),
                keeps_substitutions=isinstance(replay.strictly(rows)[1], Warning),
            )
            probe = Probe(replay.tried, sample.unit, setting.in_blocks)
            if sample.n_rows > 2 and probe.reads_by_position(setting.n_rows):
                raise ValueError(
                    f"The scorer {self.name!r} works on exactly {setting.n_rows} rows, so it reads "
                    "a value per row from a variable, which cannot follow the rows into a "
                    "resample. Make that array a parameter of the function, and pass it as in "
                    "make_scorer(function, sex=array) or partial(scorer, sex=array)."
                )
            if not is_defined(observed):
                return metric  # scoring will say why
            if probe.merging in (None, "other") and (
                column := probe.merged_column(partial(replay.columns, predictions[0]))
            ):
                raise ValueError(
                    f"The scorer {self.name!r} scores the rows of each value of {column} together, "
                    "but resamples would take those groups apart. Pass that column to fit as "
                    "groups."
                )
        if probe.merging and setting.shuffles:
            raise ValueError(
                f"refit='.632+' pairs every outcome with every prediction, which {self.name!r} "
                "cannot score, since it scores each group on its own. Use refit='cv'."
            )
        return metric.updated(merging=probe.merging, scores_units=setting.is_frozen)

    def _with_columns(self, sample: Sample, predictions: Sequence[Any], setting: Setting) -> Self:
        defaults: dict[Key, Any] = {
            name: parameter.default for name, parameter in self.parameters.items()
        }
        requested: dict[Key, Any] = {
            name: setting.inputs[alias]
            for name, alias in self.requests.items()
            if setting.inputs.get(alias) is not None
        }
        candidates = {
            key: value
            for key, value in (defaults | self.arguments | requested).items()
            if could_be_column(value, setting.n_rows)
        }
        if sample.weight is not None:
            candidates.pop("sample_weight", None)
        metric = self.updated(arguments=private_copy(self.arguments | requested | candidates))
        replays: dict[tuple[Key, ...], _Replay] = {}

        def score(keys: tuple[Key, ...], rows: Array) -> Array:
            if keys not in replays:
                replays[keys] = _Replay(metric.updated(per_row=keys), sample, predictions)
            return replays[keys].tried(rows)

        per_row = find_columns(candidates, score, sample.n_rows, self.name)
        named = {f"The argument {key!r} of {self.name!r}": candidates[key] for key in per_row}
        indexed = {
            name: data
            for name, data in (setting.inputs | named).items()
            if isinstance(data, pd.Series | pd.DataFrame) and len(data) == setting.n_rows
        }
        if named:
            check_pairing(indexed, setting.n_rows)
        return metric.updated(per_row=per_row)


def _is_data(value: Any) -> bool:
    kinds = (np.ndarray, list, dict, set, pd.Series, pd.DataFrame)
    return isinstance(value, kinds) or sparse.issparse(value)


class _Replay:
    """Calls a scorer on rows of one sample. Whatever it is given is its own to change."""

    def __init__(self, metric: Replayed, sample: Sample, predictions: Sequence[Any]) -> None:
        self.metric, self.unit = metric, sample.unit
        self.predictions = [metric.rows_of(prediction) for prediction in predictions]
        self.y = None if isinstance(sample.outcome, Unobserved) else Rows(sample.outcome.values)
        arguments = metric.arguments | metric.pinned(sample.outcome)
        self.per_row = {key: Rows(arguments[key], sample.origin) for key in metric.per_row}
        if sample.weight is not None:
            self.per_row["sample_weight"] = Rows(sample.weight)
        self.fixed = {key: value for key, value in arguments.items() if key not in self.per_row}
        self.changeable = [key for key, value in self.fixed.items() if _is_data(value)]
        self.n_leading = sum(isinstance(key, int) for key in arguments)

    @contextmanager
    def calling(self, is_checked: bool = False) -> Iterator[None]:
        """`is_checked`: whether a call on the observed sample has checked the parameters."""
        with (
            substitutions("keep" if self.metric.keeps_substitutions else "raise"),
            config_context(skip_parameter_validation=is_checked or None),
        ):
            yield

    def score(self, rows: Array) -> tuple[Array, Exception | str | None]:
        """Each model's score, and why any is NaN."""
        scores = np.full(len(self.predictions), np.nan)
        failure: Exception | str | None = None if rows.size else "no rows"
        for model, prediction in enumerate(self.predictions if rows.size else ()):
            try:
                score = partial(self._call, rows, self.metric.changes_arguments)
                scores[model] = _one_number(self.metric.call(score, prediction, rows, self.y))
            except Exception as error:  # noqa: BLE001 - kept as the replicate's reason
                failure = error
        return scores, failure

    def _call(self, rows: Array, copies: bool, *data: Any) -> Any:
        options: dict[Any, Any] = self.fixed
        if self.per_row or self.n_leading or (copies and self.changeable):
            options = options | {key: column[rows] for key, column in self.per_row.items()}
            options |= {key: private_copy(options[key]) for key in self.changeable if copies}
            data = (*map(options.pop, range(self.n_leading)), *data)
        return self.metric.function(*data, **options)

    def resamples(self, batch: Batch) -> Array:
        scores = np.empty((len(self.predictions), batch.size))
        for position in range(batch.size):
            scores[:, position], failure = self.score(batch.rows(position, self.unit))
            if failure is not None:
                batch.failures[position] = failure
        return scores

    def tried(self, rows: Array) -> Array:
        """The scores, with NaN for any that is not finite."""
        scores = self.score(rows)[0]
        return np.where(np.isfinite(scores), scores, np.nan)

    def strictly(self, rows: Array) -> tuple[Array, Exception | str | None]:
        with substitutions("raise"):
            return self.score(rows)

    def changes_arguments(self) -> bool:
        """Whether a call leaves any array, list or dict among the fixed arguments changed."""
        if not self.changeable:
            return False
        kept = self.fixed, self.metric
        given = {key: private_copy(self.fixed[key]) for key in self.changeable}
        before = state_of(given)
        self.fixed, self.metric = kept[0] | given, kept[1].updated(changes_arguments=False)
        self.score(np.arange(self.unit.size))
        self.fixed, self.metric = kept
        return state_of(given) != before

    def columns(self, prediction: Any) -> dict[str, Array]:
        """Every column by which the scorer could group its rows, under the user's name for it."""
        rows = np.arange(self.unit.size)
        tables = {f"its argument {key!r}": column[rows] for key, column in self.per_row.items()}
        tables |= {"X": self.metric.visible(prediction, rows), "y": self.y and self.y[rows]}
        found = {}
        for name, table in tables.items():
            if isinstance(table, pd.DataFrame):
                for level in range(table.index.nlevels):
                    found[f"the index of {name}"] = np.asarray(table.index.get_level_values(level))
            if is_frame(table):
                found |= {f"{name}[{k!r}]": as_array(c, name) for k, c in frame_columns(table)}
            elif isinstance(table, np.ndarray) and table.ndim == 2:
                found |= {f"{name}[:, {j}]": column for j, column in enumerate(table.T)}
            elif name not in ("X", "y") and not sparse.issparse(table):
                found[name] = np.asarray(table, dtype=object)
        return {name: column for name, column in found.items() if column.ndim == 1}


class _Called:
    """An evaluator that calls the scorer."""

    def __init__(self, replay: _Replay, evaluate: Evaluator) -> None:
        self.replay, self.evaluate = replay, evaluate

    def __call__(self, batch: Batch) -> Array:
        with self.replay.calling(is_checked=batch.size > 1):
            return self.evaluate(batch)


def _one_number(score: Any) -> float:
    if isinstance(score, Real):
        return float(score)
    if isinstance(score, Mapping):
        raise TypeError("the scorer returned a dict; pass a dict of scorers instead")
    values = np.asarray(score)
    if values.size != 1 or score is None:
        raise TypeError(f"the scorer must return one number, got {score!r:.80}")
    return float(values.item())
