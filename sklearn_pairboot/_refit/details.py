"""What a study keeps of each fit on request: its choices, predictions and apparent score."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from .._cohort.columns import listing
from .._counts import Array
from .._inference.layout import Layout
from .._predict.fitted import Fitted
from .._resampling.splits import Split
from .._result.records import NotStoredError
from .assessor import Assessor
from .choices import Choice
from .stored import METHODS, Fit

Detail = Literal["params", "predictions", "scores"]


def read_keep(keep: Any) -> frozenset[Detail]:
    """The ``keep`` argument."""
    known = get_args(Detail)
    if keep is None or isinstance(keep, bool | np.bool_):
        return frozenset(known if keep else ())
    names = list(keep) if isinstance(keep, list | tuple | set | frozenset) else [keep]
    if not all(isinstance(name, str) and name in known for name in names):
        raise ValueError(f"keep must be True, or any of {listing(known)}; got {keep!r:.60}.")
    return frozenset(names)


@dataclass
class FitDetails:
    """Of one side in one resample. `scores` are the apparent and the test ones, by metric."""

    choices: list[Choice] = field(default_factory=list)
    predictions: dict[str, Array] = field(default_factory=dict)
    scores: tuple[Array, Array] | None = None


def describe_fits(
    wanted: Collection[Detail],
    assessor: Assessor,
    fits: Sequence[Fit],
    split: Split,
    scores: Array,
) -> list[FitDetails]:
    """`scores` are those on the test rows, by metric and side. No failure here costs a score."""
    found = [FitDetails() for _ in fits]
    for side, (details, fit) in enumerate(zip(found, fits, strict=True)):
        if "params" in wanted:
            details.choices = fit.choices()
        if "predictions" in wanted:
            details.predictions = dict(_columns(fit.tested, split.test.size))
        if "scores" in wanted:
            details.scores = _apparent(assessor, fit, side, split), scores[:, side]
    return found


def _apparent(assessor: Assessor, fit: Fit, side: int, split: Split) -> Array:
    first = np.unique(assessor.sample.unit[split.train], return_index=True)[1]
    drawn = np.ones(first.size) if split.train_counts is None else split.train_counts[first]
    model, found = fit.on("train"), np.full(len(assessor.metrics), np.nan)
    for m, metric in enumerate(assessor.metrics):
        alone = Assessor([metric.side(side)], assessor.sample, [])
        with suppress(Exception):
            predictions = alone.predict([model], split.train)
            views = [drawn.astype(np.uint8)[None]]
            found[m] = alone.score(split.train, predictions, views).values.item()
    return found


def _columns(model: Fitted, n_rows: int) -> Iterator[tuple[str, Array]]:
    """A column for each number that the model gives a row, named after its method and class."""
    classes = list(model.known_classes(np.zeros(0)))
    for method in METHODS:
        with suppress(Exception):
            output = model.output(method)
            values = np.asarray(output.toarray() if sparse.issparse(output) else output)
            if isinstance(output, list) and method != "predict" and values.ndim == 3:
                values = values[..., -1].T  # a table of two classes for each label
            values = values.reshape(n_rows, -1)
            is_by_class = method != "predict" and values.shape[1] == len(classes)
            is_by_class &= all(map(np.isscalar, classes))
            for k, column in enumerate(values.T):
                suffix = f"_{classes[k] if is_by_class else k}" * (values.shape[1] > 1)
                yield method + suffix, column


@dataclass
class FoldTables:
    """The details of all fits, as tables. They hold rows, so they never enter a result."""

    wanted: frozenset[Detail] = frozenset()
    resamples: dict[int, tuple[Array, dict[int, FitDetails]]] = field(default_factory=dict)
    """Each one's test rows, and its details by side."""

    def add(
        self,
        resample: int,
        test: Array,
        details: Mapping[int, FitDetails],
        entrants: Sequence[int] | None,
    ) -> None:
        """`entrants` are the models that `details` number, if these are not all."""
        by_side = self.resamples.setdefault(resample, (test, {}))[1]
        by_side |= {entrants[j] if entrants else j: own for j, own in details.items()}

    def table(self, detail: Detail, layout: Layout) -> pd.DataFrame:
        if detail not in self.wanted:
            raise NotStoredError(
                f"fold_{detail}_ was not kept. Fit with refit=True and keep={detail!r}, or "
                "keep=True for all tables."
            )
        fits = [
            (number, layout.models[side], test, details)
            for number, (test, by_side) in sorted(self.resamples.items())
            for side, details in sorted(by_side.items())
        ]
        keys = ["resample", "model"]
        if detail == "params":
            rows = [(*fit[:2], *choice) for fit in fits for choice in fit[3].choices]
            table = pd.DataFrame(rows, columns=[*keys, *Choice._fields], dtype=object)
            return table.astype({"resample": np.int64})
        if detail == "scores":
            scores = [
                (number, name, measure.name, *pair)
                for number, name, _, details in fits
                for both in [layout.with_aggregates(np.transpose(details.scores or ()))]
                for measure, pair in zip(layout.measures, both, strict=True)
            ]
            return pd.DataFrame(scores, columns=[*keys, "metric", "apparent_score", "test_score"])
        parts = [
            pd.DataFrame({"resample": number, "model": name, "row": test} | details.predictions)
            for number, name, test, details in fits
        ]
        return pd.concat(parts, ignore_index=True)
