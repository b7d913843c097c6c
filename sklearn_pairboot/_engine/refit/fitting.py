"""Fitting every model on one resample."""

import copy
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sklearn
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from ..._cohort.cohort import Sample
from ..._counts import Array
from ..._predict.fitted import Fitted
from ..._predict.stand_in import take_rows
from ..._resampling.schemes import stream
from .leaks import guard, may_split
from .metadata import accept_weights, take_params
from .nested import is_pairwise, seed_unseeded, walk
from .store import digest
from .tracing import Tracer


@dataclass
class Recipe:
    """An unfitted model, and the arguments of its ``fit`` for all rows."""

    name: str
    estimator: Any
    params: dict[str, Any]
    shared: tuple[str, ...] = ()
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


def _of_step(params: Mapping[str, Any], step: str) -> dict[str, Any]:
    prefix = f"{step}__"
    return {key.removeprefix(prefix): v for key, v in params.items() if key.startswith(prefix)}


def _leading_keys(recipe: Recipe) -> list[str]:
    pipeline, keys = recipe.estimator, [""]
    if type(pipeline) is not Pipeline or pipeline.memory or pipeline.transform_input:
        return []
    if any(key.partition("__")[0] not in pipeline.named_steps for key in recipe.params):
        return []  # routed by request, or wrong: the Pipeline knows which
    for name, step in pipeline.steps[:-1]:
        try:
            keys.append(digest([keys[-1], step, _of_step(recipe.params, name)]))
        except Exception:  # noqa: BLE001 - a step that cannot be compared is fitted on its own
            break
    return keys[1:]


def find_shared_steps(recipes: list[Recipe]) -> None:
    """Mark the leading steps that need fitting only once per resample."""
    keys = [_leading_keys(recipe) for recipe in recipes] if len(recipes) > 1 else [[]]
    for recipe, own in zip(recipes, keys, strict=True):
        recipe.shared = tuple(key for key in own if sum(key in other for other in keys) > 1)


class _Refitted(Fitted):
    """Predicts with `tail` from `features`, which shared steps have already made of X."""

    def __init__(self, name: str, estimator: Any, X: Any, tail: Any, features: Any) -> None:
        super().__init__(name, estimator, X)
        self.tail, self.features = tail, features

    def output(self, method: str) -> Any:
        if method not in self.outputs:
            self.outputs[method] = getattr(self.tail, method)(_own(self.features))
        return self.outputs[method]


def _own(data: Any) -> Any:
    """A copy, since steps with ``copy=False`` overwrite their input."""
    return copy.copy(data) if not hasattr(data, "tocsr") else data.copy()


class _Stage(NamedTuple):
    step: Any
    train: Any
    test: Any


class Fitter:
    """Fits recipes on the rows `train`, to predict the rows `test`."""

    def __init__(
        self, X: Any, sample: Sample, train: Array, test: Array, seed: int, number: int
    ) -> None:
        self.sample, self.train, self.seed, self.number = sample, train, seed, number
        self.start = _Stage(None, take_rows(X, train), take_rows(X, test))
        self.stages: dict[str, _Stage] = {}
        self.estimator: Any = None  # the one being fitted, which may need y in its own form
        self.has_ties = bool(np.bincount(sample.unit[train]).max() > 1)

    def _y(self) -> Any:
        y, X = self.sample.outcome.for_fitting(self.train, self.estimator), self.start.train
        if isinstance(y, pd.DataFrame) and isinstance(X, pd.DataFrame | pd.Series):
            y.index = X.index.copy(deep=True)  # estimators and scorers may pair them by label
        return y

    def _prepare(self, estimator: Any, *key: int) -> None:
        generator = stream(self.seed, 4, self.number, *key)
        seed_unseeded(estimator, generator)
        trace = cache(lambda: Tracer(self.train, self.sample.unit[self.train], self._y()))
        guard(estimator, trace, self.has_ties, int(generator.integers(2**31)))

    def fit(self, recipe: Recipe) -> Fitted:
        name, stage, depth = recipe.name, self.start, len(recipe.shared)
        if isinstance(recipe.estimator, FrozenEstimator):
            return _Refitted(name, recipe.estimator, stage.test, recipe.estimator, stage.test)
        if recipe.is_pairwise:
            stage = _Stage(None, *(_safe_indexing(side, self.train, axis=1) for side in stage[1:]))
        self.estimator, test = recipe.estimator, stage.test
        model = tail = clone(recipe.estimator, safe=False)
        params = take_params(recipe.params, self.train, self.sample.n_rows)
        if self.sample.weight is not None and not sklearn.get_config()["enable_metadata_routing"]:
            accept_weights(model)
        if not recipe.is_plain:
            # Leading steps are seeded by their place, so that sharing them changes no result.
            steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
            for place, step in enumerate(steps[:-1]):
                if place >= depth or recipe.shared[place] not in self.stages:
                    self._prepare(step, 0, place)
            self._prepare(steps[-1], 1, zlib.crc32(name.encode()))
        for place, key in enumerate(recipe.shared):
            label, step = model.steps[place]
            if key not in self.stages:
                self.stages[key] = self._fit_step(step, stage, _of_step(params, label))
            stage = self.stages[key]
            model.steps[place] = (label, stage.step)
        if depth:
            tail = Pipeline(model.steps[depth:])
            params = {k: v for k, v in params.items() if k.partition("__")[0] in tail.named_steps}
        tail.fit(_own(stage.train), self._y(), **params)
        if depth:
            model.steps[depth:] = tail.steps
        return _Refitted(name, model, test, tail, stage.test)

    def _fit_step(self, step: Any, before: _Stage, params: dict[str, Any]) -> _Stage:
        if step is None or isinstance(step, str):
            return before._replace(step=step)
        if hasattr(step, "fit_transform"):
            train = step.fit_transform(_own(before.train), self._y(), **params)
        else:
            train = step.fit(_own(before.train), self._y(), **params).transform(_own(before.train))
        return _Stage(step, train, step.transform(_own(before.test)))
