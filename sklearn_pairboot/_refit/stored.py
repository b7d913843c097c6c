"""One model's fit on one resample, in a form that any metric can be scored from later."""

import io
import pickle
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._counts import Array
from .._leaks.nested import release
from .._predict.fitted import Fitted
from .._warning_filters import Caught, gathered
from .choices import Choice, choices_of
from .fitting import Fitter, Recipe, Side

METHODS = ("predict", "predict_proba", "decision_function")
_SMALL = 2**20  # bytes of a fitted model that is stored even if no metric has read it


@dataclass
class StoredFit:
    """It holds the fitted `model`, or else the answers of all its `methods`."""

    methods: tuple[str, ...]
    is_classifier: bool
    classes: list[Any]
    choices: list[Choice]
    warnings: Caught
    answers: dict[tuple[Side, str], tuple[Any, Caught]] = field(default_factory=dict)
    model: bytes | None = None


class Fit:
    """A model that has just been fitted."""

    def __init__(self, fitter: Fitter, recipe: Recipe) -> None:
        self.fitter, self.recipe = fitter, recipe
        self.tested = self._start()

    def _start(self) -> Fitted:
        return self.fitter.fit(self.recipe)

    def on(self, side: Side) -> Fitted:
        """The model, standing on other rows than the `tested` ones."""
        return self.fitter.standing(self.recipe, self.tested.estimator, side)

    def choices(self) -> list[Choice]:
        return choices_of(self.tested.estimator)


class RememberedFit(Fit):
    """Answers from its `record` where it can; else from the stored model, or by fitting again."""

    def __init__(self, fitter: Fitter, recipe: Recipe, record: StoredFit | None) -> None:
        self._live: Fitted | None = None
        self.is_new = self.is_read = False
        self.fitter, self.recipe, self._sides = fitter, recipe, dict[Side, Fitted]()
        self.record = record or self._fit()
        super().__init__(fitter, recipe)

    def _start(self) -> Fitted:
        return self.on("test")

    def on(self, side: Side) -> Fitted:
        return self._sides.setdefault(side, _Recalled(self, side))

    def choices(self) -> list[Choice]:
        return self.record.choices

    def _fit(self) -> StoredFit:
        with gathered() as caught:
            model = self._live = self.fitter.fit(self.recipe)
        self.is_new, estimator = True, model.estimator
        methods = tuple(method for method in METHODS if hasattr(estimator, method))
        classes = list(model.known_classes(np.zeros(0)))
        return StoredFit(methods, model.is_classifier, classes, choices_of(estimator), caught)

    def live(self, side: Side = "test") -> Fitted:
        """The fitted estimator itself, standing on some rows."""
        if self._live is None and self.record.model is not None:
            with suppress(Exception), gathered():
                estimator = _thaw(self.record.model, self.recipe)
                self._live = self.fitter.standing(self.recipe, estimator, "test")
        if self._live is None:
            self._fit()
        assert self._live is not None
        if side == "test":
            return self._live
        return self.fitter.standing(self.recipe, self._live.estimator, side)

    def answer(self, side: Side, method: str) -> Any:
        answers = self.record.answers
        if (side, method) not in answers:
            with gathered() as caught:
                answers[side, method] = self.live(side).output(method), caught
        return answers[side, method][0]

    def warnings_of_answers(self) -> Caught:
        """Of those that a metric has asked for."""
        known = self.record.answers
        return [w for key in self.tested.outputs for w in known.get(("test", key), (0, []))[1]]

    def finished(self) -> StoredFit:
        """The record of a new fit, with all that another metric may ask of it."""
        if isinstance(self.recipe.estimator, FrozenEstimator):
            return self.record  # it can be asked at any time
        with suppress(Exception):
            most = None if self.is_read else _SMALL
            self.record.model = _freeze(release(self.live().estimator), self.recipe, most)
        for side in self._sides if self.record.model is None else ():
            for method in self.record.methods:
                with suppress(Exception):
                    self.answer(side, method)
        return self.record

    def close(self) -> None:
        """Let go of the model now, without waiting for the collector of cycles."""
        self._sides.clear()
        del self.tested


class _Recalled(Fitted):
    def __init__(self, fit: RememberedFit, side: Side) -> None:
        self._fit, self._side = fit, side
        super().__init__(fit.recipe.name, None, None)

    @property
    def estimator(self) -> Any:
        self._fit.is_read = True
        return self._fit.live().estimator

    @estimator.setter
    def estimator(self, value: None) -> None:
        pass

    @property
    def X(self) -> Any:
        return self._fit.fitter.features(self._fit.recipe, self._side)

    @X.setter
    def X(self, value: None) -> None:
        pass

    @property
    def is_classifier(self) -> bool:
        return self._fit.record.is_classifier

    def known_classes(self, seen: Array) -> Iterable[Any]:
        return self._fit.record.classes

    def usable(self, methods: Sequence[str]) -> Sequence[str]:
        known = [method for method in methods if method in self._fit.record.methods]
        return known if known and set(methods) <= set(METHODS) else super().usable(methods)

    def _call(self, method: str) -> Any:
        return self._fit.answer(self._side, method)


def _dump(value: Any, file: Any, stand_in: Callable[[Any], Any]) -> None:
    pickler = pickle.Pickler(file, protocol=4)
    pickler.persistent_id = stand_in  # type: ignore[method-assign, assignment]
    pickler.dump(value)


def _code_in(recipe: Recipe) -> dict[tuple[str, str, int], Any]:
    """The classes and functions of an unfitted model, by a name that another run gives them too.

    Pickle cannot find a lambda by its name, nor a notebook's class from within a worker.
    """
    found: dict[tuple[str, str, int], Any] = {}

    def note(value: Any) -> int | None:
        if not isinstance(value, type | FunctionType):
            return None
        if not any(value is known for known in found.values()):
            name = value.__module__, value.__name__
            found[*name, sum(key[:2] == name for key in found)] = value
        return 0

    _dump(recipe.estimator, io.BytesIO(), note)
    return found


class _Bounded(io.BytesIO):
    def __init__(self, most: int | None) -> None:
        super().__init__()
        self.most = most

    def write(self, data: Any) -> int:
        if self.most is not None and self.tell() + len(data) > self.most:
            raise OverflowError
        return super().write(data)


def _freeze(estimator: Any, recipe: Recipe, most: int | None) -> bytes:
    code = _code_in(recipe)
    names, file = {id(value): name for name, value in code.items()}, _Bounded(most)
    _dump(estimator, file, lambda value: names.get(id(value)))
    return file.getvalue()


def _thaw(content: bytes, recipe: Recipe) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(content))
    unpickler.persistent_load = _code_in(recipe).__getitem__  # type: ignore[method-assign, assignment]
    return unpickler.load()
