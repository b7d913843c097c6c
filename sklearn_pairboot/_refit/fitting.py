"""Fitting every model on one resample."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._cohort.cohort import Sample
from .._compat import safe_indexing
from .._counts import Array
from .._leaks.fit_params import take_params
from .._leaks.guards import guard, may_split, seed_encoders
from .._leaks.nested import is_pairwise, is_routed, seed_unseeded, walk
from .._leaks.tracing import Tracer
from .._predict.fitted import Fitted
from .._predict.isolation import private_copy
from .._predict.rows import take_rows
from .._resampling.schemes import Purpose, stream
from .sharing import Identities, can_share, leading_keys, params_of_step
from .weights import accept_weights, with_counts

_LEADING_STEP, _FINAL_STEP = 0, 1  # keys of the streams that seed them

Side = Literal["test", "train", "all"]
"""The rows that a fitted model stands on. All are those that have weight."""


@dataclass
class Recipe:
    """An unfitted model, and the arguments of its ``fit`` for all rows."""

    name: str
    estimator: Any
    params: dict[str, Any]
    shared: tuple[bytes, ...] = ()
    """A key for each leading step that another model also starts with."""

    @cached_property
    def is_pairwise(self) -> bool:
        """Whether X's columns stand for rows. A frozen model's stand for its own training rows."""
        return not isinstance(self.estimator, FrozenEstimator) and is_pairwise(self.estimator)

    @cached_property
    def is_plain(self) -> bool:
        """Whether there is nothing to seed or guard, which saves looking in every resample."""
        seeds = (params.get("random_state", 0) for _, params in walk(self.estimator))
        return not (may_split(self.estimator) or any(seed is None for seed in seeds))


def find_shared_steps(recipes: list[Recipe], sample: Sample) -> None:
    """Mark the leading steps that need fitting only once per resample."""
    # Where X's columns stand for rows, a model's first step is given other columns.
    able = [r for r in recipes if can_share(r.estimator, r.params) and not r.is_pairwise]
    if len(able) < 2:
        return
    identities, rows = Identities(), np.arange(sample.n_rows)
    keys = [
        leading_keys(
            r.estimator, r.params, sample.outcome.for_fitting(rows, r.estimator), identities
        )
        for r in able
    ]
    for recipe, own in zip(able, keys, strict=True):
        recipe.shared = tuple(key for key in own if sum(key in other for other in keys) > 1)


class _Stage(NamedTuple):
    """What some steps have made of the rows. Estimators are given only copies of it."""

    step: Any
    train: Any
    test: Any
    y: Any = None
    copy: Callable[[Any], Any] = private_copy
    global_state: Any = None
    """NumPy's, as the steps left it."""


class _Refitted(Fitted):
    """Predicts with `tail` from what shared steps have already made of X."""

    def __init__(
        self,
        name: str,
        estimator: Any,
        X: Any,
        tail: Any,
        stage: _Stage,
        rewind: Callable[[], None],
    ) -> None:
        super().__init__(name, estimator, X)
        self.rewind = rewind
        self.tail, self.features, self.copy = tail, stage.test, stage.copy

    def _call(self, method: str) -> Any:
        self.rewind()
        return getattr(self.tail, method)(self.copy(self.features))


class Fitter:
    """Fits recipes on the rows `train`, to predict the rows `test`.

    `copy` copies rows of X, and `counts` multiply the weights of the training rows. `rewind` is
    that of `seeded_globally`: what one model draws from the global state must not move another.
    """

    def __init__(
        self,
        X: Any,
        sample: Sample,
        train: Array,
        test: Array,
        seed: int,
        number: int,
        copy: Callable[[Any], Any] = private_copy,
        counts: Array | None = None,
        rewind: Callable[..., None] = lambda to=None: None,
    ) -> None:
        self.counts, self.rewind = counts, rewind
        self.X, self.sample, self.train, self.seed, self.number = X, sample, train, seed, number
        self.start = _Stage(None, take_rows(X, train), take_rows(X, test), copy=copy)
        self.stages: dict[bytes, _Stage] = {}
        self.estimator: Any = None  # the one being fitted, which may need y in its own form
        self.has_groups = bool(np.bincount(sample.unit[train]).max() > 1)

    def _y(self) -> Any:
        y, X = self.sample.outcome.for_fitting(self.train, self.estimator), self.start.train
        if isinstance(y, pd.DataFrame) and isinstance(X, pd.DataFrame | pd.Series):
            y.index = X.index.copy(deep=True)  # estimators and scorers may pair them by label
        return y

    def _prepare(self, estimator: Any, *key: int) -> None:
        generator = stream(self.seed, Purpose.MODEL_SEEDS, self.number, *key)
        seed_unseeded(estimator, generator)
        seed = int(generator.integers(2**31))
        if self.has_groups:
            guard(estimator, cache(lambda: Tracer(self.sample.unit[self.train], self._y())), seed)
        else:
            seed_encoders(estimator, seed)

    def fit(self, recipe: Recipe) -> Fitted:
        name, stage, depth = recipe.name, self.start, len(recipe.shared)
        if isinstance(recipe.estimator, FrozenEstimator):
            return self.standing(recipe, recipe.estimator, "test")
        if recipe.is_pairwise:
            stage = _Stage(None, self.features(recipe, "train"), self.features(recipe, "test"))
        self.estimator, test = recipe.estimator, stage.test
        stage = stage._replace(y=self._y())
        model = tail = clone(recipe.estimator, safe=False)
        params = private_copy(take_params(recipe.params, self.train, self.sample.n_rows))
        if self.counts is not None:
            params = with_counts(model, params, self.counts)
        if self.sample.weight is not None and not is_routed():
            accept_weights(model)
        if not recipe.is_plain:
            # Leading steps are seeded by their place, so that sharing them changes no result.
            steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
            for place, step in enumerate(steps[:-1]):
                if place >= depth or recipe.shared[place] not in self.stages:
                    self._prepare(step, _LEADING_STEP, place)
            self._prepare(steps[-1], _FINAL_STEP, zlib.crc32(name.encode()))
        for place, key in enumerate(recipe.shared):
            label, step = model.steps[place]
            if key not in self.stages:
                self.rewind(stage.global_state)
                self.stages[key] = _fit_step(step, stage, params_of_step(params, label))
            stage = self.stages[key]
            model.steps[place] = (label, stage.step)
        if depth:
            tail = Pipeline(model.steps[depth:])
            params = {k: v for k, v in params.items() if k.partition("__")[0] in tail.named_steps}
        self.rewind(stage.global_state)
        tail.fit(stage.copy(stage.train), private_copy(stage.y), **params)
        if depth:
            model.steps[depth:] = tail.steps
        return _Refitted(name, model, test, tail, stage, self.rewind)

    def features(self, recipe: Recipe, side: Side) -> Any:
        """What the model of `recipe` is given for some rows."""
        if side == "all":
            X = take_rows(self.X, self.sample.weighted_rows())
        else:
            X = self.start.test if side == "test" else self.start.train
        return safe_indexing(X, self.train, axis=1) if recipe.is_pairwise else X

    def standing(self, recipe: Recipe, estimator: Any, side: Side) -> Fitted:
        """The fitted `estimator` of `recipe`, on some rows."""
        X = self.features(recipe, side)
        return _Refitted(recipe.name, estimator, X, estimator, _Stage(None, None, X), self.rewind)


def _fit_step(step: Any, before: _Stage, params: dict[str, Any]) -> _Stage:
    if step is None or isinstance(step, str):
        return before._replace(step=step)
    # As in a Pipeline, later steps see what this one does to its y.
    X, y = before.copy(before.train), private_copy(before.y)
    if hasattr(step, "fit_transform"):
        train = step.fit_transform(X, y, **params)
    else:
        train = step.fit(X, y, **params).transform(X)
    train = private_copy(train)  # the step may write its next output to the same place
    state = np.random.get_state(legacy=False)  # noqa: NPY002
    test = private_copy(step.transform(before.copy(before.test)))
    return _Stage(step, train, test, y, global_state=state)
