"""Models that come as several sets of predictions for the same rows."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from .._cohort.containers import frame_columns, is_frame
from .._cohort.outcome import Outcome
from .._counts import Array
from .mistaken import refuse_ids
from .model import Model


class Several:
    """What `Seeds` and `Imputations` share. `noun` is what one of their entries is called."""

    noun: str

    def __init__(self, predictions: Any) -> None:
        name, noun = type(self).__name__, self.noun
        self.predictions = _entries(predictions, name, noun)
        if any(isinstance(entry, Several) for entry in self.predictions):
            raise TypeError(
                f"{name} cannot hold Seeds or Imputations. For seeds within imputations, train "
                "with another seed on each imputed data set, and pass those as Imputations."
            )
        if any(callable(getattr(entry, "predict", None)) for entry in self.predictions):
            raise TypeError(
                f"{name} holds predictions, not estimators. Pass what each predicts for the test "
                f"rows, as in {name}([model.predict(X) for model in models])."
            )
        if any(map(pd.api.types.is_scalar, self.predictions)):
            raise TypeError(
                f"Each {noun} in {name} must hold a prediction for every row, but one is a single "
                f"value. Pass a list of columns, as in {name}([first, second, third])."
            )
        if len(self.predictions) < 2:
            raise ValueError(
                f"{name} needs at least two {noun}s to measure how they vary, got "
                f"{len(self.predictions)}. Add more; or pass the predictions without {name}, to "
                "ask about that one set."
            )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.predictions)} {self.noun}s>"


class Seeds(Several):
    """A precomputed model that was trained several times, each time with another seed.

    Its score is the mean of the runs' scores, not the score of their mean prediction. Intervals
    allow for the test rows and for the variation among runs, so they are about the training
    procedure on this training set. The runs of different models count as independent.

    Parameters
    ----------
    predictions : list, DataFrame or ndarray
        At least two runs, each in any form that a precomputed model takes. A frame has a column
        per run. An array is read as a list is: its first axis counts the runs.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pairboot import PairedBootstrapComparison, Seeds
    >>> rng = np.random.default_rng(0)
    >>> runs = {"old": [0.70, 0.76, 0.73], "new": [0.79, 0.72, 0.75]}
    >>> passed = {name: Seeds([rng.random(5000) < p for p in own]) for name, own in runs.items()}
    >>> comparison = PairedBootstrapComparison(scoring="mean_score", random_state=0).fit(passed)
    >>> comparison.results_.verdict.item(), comparison.design_["n_runs"]
    ('unresolved', {'old': 3, 'new': 3})
    """

    noun = "run"


class Imputations(Several):
    """A precomputed model with predictions for each of several imputed copies of the test rows.

    Its score is the mean over the imputations, and intervals follow Rubin's rules. The k-th entry
    of every model must come of the same imputed data set, since their differences are paired.

    Parameters
    ----------
    predictions : list, DataFrame or ndarray
        At least two imputations, given as for `Seeds`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pairboot import Imputations, PairedBootstrapComparison
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=500)
    >>> y, is_missing = x + rng.normal(size=500), rng.random(500) < 0.2
    >>> filled = [np.where(is_missing, rng.normal(y / 2, 0.5**0.5), x) for _ in range(20)]
    >>> predictions = {"old": np.zeros(500), "new": Imputations(filled)}
    >>> comparison = PairedBootstrapComparison(scoring="r2", random_state=0).fit(predictions, y)
    >>> comparison.results_.verdict.item()
    'better'
    """

    noun = "imputation"


def _entries(given: Any, name: str, noun: str) -> tuple[Any, ...]:
    if is_frame(given):
        columns = frame_columns(given)
        if len(columns) > len(given):
            raise ValueError(
                f"{name} reads each column of a frame as one {noun}, but this would be "
                f"{len(columns):,} {noun}s of {len(given):,} row(s). Transpose it or, if that is "
                "meant, pass a list of its columns."
            )
        refuse_ids(columns, name, are_models=True)
        return tuple(column for _, column in columns)
    if isinstance(given, Mapping | Set | str | bytes) or not isinstance(given, Iterable):
        raise TypeError(
            f"{name} takes a list with the predictions of each {noun}, got a "
            f"{type(given).__name__}. For a dict of them, pass list(predictions.values())."
        )
    entries = tuple(given)
    # A list of arrays is taken at its word; a table may well be on its side.
    is_table = hasattr(given, "shape") or all(isinstance(each, list | tuple) for each in entries)
    if is_table and entries and (row := np.asarray(entries[0], dtype=object).shape):
        _refuse_sideways((len(entries), *row), name, noun)
    return entries


def _refuse_sideways(shape: tuple[int, ...], name: str, noun: str) -> None:
    if shape[0] >= shape[1]:
        raise ValueError(
            f"{name} got an array of shape {shape}, which would be {shape[0]:,} {noun}s of "
            f"{shape[1]:,} row(s). If each column is one {noun}, pass list(array.T); if each row "
            f"is, list(array). For class probabilities, pass a list with a table for each {noun}."
        )


class Repeated(Model):
    """A model that is scored through its `runs`, and has no one set of predictions to give."""

    def __init__(self, name: str, runs: Sequence[Model], kind: type[Several]) -> None:
        super().__init__(name)
        self.runs, self.kind = runs, kind

    def known_classes(self, seen: Array) -> Iterable[Any]:
        return [label for run in self.runs for label in run.known_classes(seen)]

    def snapshot(self) -> "Repeated":
        return Repeated(self.name, [run.snapshot() for run in self.runs], self.kind)

    def contents(self) -> list[Any]:
        return [part for run in self.runs for part in run.contents()]

    def predicted(self, outcome: Outcome) -> NoReturn:
        raise ValueError(
            f"{self.subject} is {self.kind.__name__} of {len(self.runs)} {self.kind.noun}s, and "
            f"this needs one set of predictions. Compare one {self.kind.noun} on its own."
        )

    def _respond(self, methods: Sequence[str], outcome: Outcome, positive: int | None) -> NoReturn:
        self.predicted(outcome)


def runs_of(model: Model) -> Sequence[Model]:
    """The sets of predictions behind a model's score."""
    return model.runs if isinstance(model, Repeated) else [model]


def every_run(models: Iterable[Model]) -> list[Model]:
    """Those of all `models`, one model after the other."""
    return [run for model in models for run in runs_of(model)]


def count_runs(models: Iterable[Model], kind: type[Several]) -> dict[str, int]:
    """By name, the number of runs of each model that was given as `kind`."""
    return {m.name: len(m.runs) for m in models if isinstance(m, Repeated) and m.kind is kind}


def refuse_runs(models: Iterable[Model], reason: str) -> None:
    """Raise if any model was given as `Seeds` or `Imputations`."""
    for model in models:
        if isinstance(model, Repeated):
            raise ValueError(f"{model.subject} is {model.kind.__name__}, but {reason}")


def refuse_out_of_fold(X: Any) -> None:
    """Raise if `X`, which came with ``cv``, holds `Seeds` or `Imputations`."""
    for given in X.values() if isinstance(X, Mapping) else [X]:
        if isinstance(given, Several):
            raise ValueError(
                f"cv cannot be used with {type(given).__name__}, which are for predictions on "
                "held-out rows. Leave cv out; or pass the estimators with refit=True, which "
                "trains, and imputes, anew in each fold."
            )


def check_imputations(models: Iterable[Model]) -> None:
    """Raise unless the models' imputations can be paired."""
    if len(set((counts := count_runs(models, Imputations)).values())) > 1:
        found = ", ".join(f"{n} for {name!r}" for name, n in counts.items())
        raise ValueError(
            f"The numbers of Imputations differ: {found}. They are paired by position, so give "
            "every model the same imputed data sets, in the same order."
        )
