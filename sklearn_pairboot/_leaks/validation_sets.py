"""Refusing validation sets in ``params`` that hold rows on which the model is scored."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.pipeline import Pipeline

from .._caught_warnings import gathered
from .._cohort.containers import as_array
from .._counts import Array
from .._predict.isolation import private_copy
from .._predict.stand_in import take_rows
from .._refit.fitting import Fitter, Recipe
from .._refit.metadata import follows_rows, is_validation
from .._refit.task import Job
from .nested import seeded_globally
from .tracing import row_digests

_CHANCE = 1e-6  # of refusing a validation set that was drawn apart from X
_SAFETY = 2  # for a validation set of a somewhat different population
_SHORTEST_RUN = 20  # changes from one row to the next, for a slice to be no coincidence


def check_validation_sets(job: Job, tested: Array) -> None:
    """Raise if a model would stop early, or tune itself, on the `tested` rows."""
    rows = np.flatnonzero(tested)
    for recipe in job.recipes:
        for key, value in recipe.params.items():
            parts = [] if follows_rows(key, value, tested.size) else list(_arrays_in(key, value))
            if not is_validation(key):  # under any other name, only a table can be rows of X
                parts = [part for part in parts if len(getattr(part, "shape", ())) > 1]
            for known in _forms_of_rows(job, recipe, key) if parts else ():
                if any(_holds_rows(part, take_rows(known, rows)) for part in parts):
                    raise ValueError(
                        f"{key!r} in params holds rows of X that model {recipe.name!r} is scored "
                        "on, so it would learn from its own test. Remove those rows from X and y, "
                        "or let the model cut a validation set from its training rows, as "
                        "HistGradientBoostingClassifier(early_stopping=True) does."
                    )


def _arrays_in(key: str, value: Any) -> Iterator[Any]:
    """The tables and columns in any nesting of pairs and lists."""
    if hasattr(value, "get_features"):  # CatBoost's Pool
        try:
            yield from (value.get_features(), np.asarray(value.get_label()))
        except Exception as error:
            raise TypeError(
                f"{key!r} in params is a Pool whose rows cannot be read, to check that none of "
                "them is scored. Pass it as (X_val, y_val)."
            ) from error
    elif len(getattr(value, "shape", ())):
        yield value
    elif isinstance(value, Mapping):
        yield from _arrays_in(key, list(value.values()))
    elif isinstance(value, list | tuple) and value:
        first = value[0]
        is_row = isinstance(first, list | tuple) and all(map(np.isscalar, first))
        if np.isscalar(first) or (is_row and len(value) > 2):
            yield value
        else:
            for part in value:
                yield from _arrays_in(key, part)


def _forms_of_rows(job: Job, recipe: Recipe, key: str) -> Iterator[Any]:
    """X, y, and what the steps before the one that gets `key` make of X."""
    sample, model = job.scorer.sample, recipe.estimator
    yield job.X
    if sample.outcome.classes is None:
        yield sample.outcome.values  # amounts tell rows apart, however X was transformed
    if isinstance(model, Pipeline) and (head := key.partition("__")[0]) in model.named_steps:
        leading = model.steps[: list(model.named_steps).index(head)]
        steps = [(name, step) for name, step in leading if not hasattr(step, "fit_resample")]
        rows, features = np.arange(sample.n_rows), None
        # A step that cannot be fitted fails again in the resamples, which say why.
        with suppress(Exception), gathered(), seeded_globally(job.seed, 0):
            fitter = Fitter(job.X, sample, rows, rows[:1], job.seed, 0)
            fitted = fitter.fit(Recipe(recipe.name, Pipeline(steps), {})).estimator
            features = fitted.transform(private_copy(job.X))
        if features is not None:
            yield features


def _most_by_chance(known: Any, copies: Array, n_fresh: int) -> float:
    """How many of the rows that occur once in `known` a fresh sample may repeat."""
    n_rows, n_twice = known.shape[0], np.count_nonzero(copies == 2)
    # Pairs may be absent by luck; that is unlikely only where the columns tell rows far apart.
    n_missed = 1.0
    if not sparse.issparse(known) and np.prod(known.shape[1:]) > 1:
        columns = as_array(known, "X").reshape(n_rows, -1).T
        sizes = (np.unique(row_digests(column), return_counts=True)[1] for column in columns)
        shares_alike = [size @ (size - 1) / n_rows**2 for size in sizes]
        n_missed = min(float(np.prod(shares_alike)) * n_rows**2, 1.0)
    # Good and Turing: a fresh row equals one that occurs once with chance 2 n_twice / n_rows.
    expected = _SAFETY * n_fresh * 2 * (n_twice + n_missed) / n_rows
    return float(stats.poisson.isf(_CHANCE, expected)) if expected > _CHANCE else 0


def _holds_rows(given: Any, known: Any) -> bool:
    """Whether more rows of `given` are among the `known` than in a fresh sample of their kind."""
    tables = [t if hasattr(t, "shape") else as_array(t, "params") for t in (given, known)]
    if len({np.prod(table.shape[1:]) for table in tables}) > 1 or not tables[0].shape[0]:
        return False
    if any(map(sparse.issparse, tables)):
        tables = [t if sparse.issparse(t) else sparse.csr_array(as_array(t, "X")) for t in tables]
    own, others = map(row_digests, tables)
    kinds, copies = np.unique(others, return_counts=True)
    n_found = np.count_nonzero(np.isin(kinds[copies == 1], own))
    if n_found and n_found > _most_by_chance(tables[1], copies, own.size):
        return True
    is_table = np.prod(tables[0].shape[1:]) > 1
    if not is_table or np.count_nonzero(own[1:] != own[:-1]) < _SHORTEST_RUN:
        return False
    # Where all rows have their like, only their order or their labels give them away.
    if isinstance(given, pd.DataFrame) and isinstance(known, pd.DataFrame):
        labelled = pd.MultiIndex.from_arrays([given.index.to_flat_index(), own])
        if labelled.isin(pd.MultiIndex.from_arrays([known.index.to_flat_index(), others])).all():
            return True
    return own.tobytes() in others.tobytes()
