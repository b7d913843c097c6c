"""How LightGBM, XGBoost and CatBoost each stop early."""

import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_class_weight

from .._counts import Array

PATIENCE = 50


class Side(NamedTuple):
    """The training or the validation rows, with their arguments of ``fit``."""

    X: Any
    y: Array
    params: dict[str, Any]

    def weight(self, of_classes: Array | None = None) -> Array | None:
        weight = self.params.get("sample_weight")
        if of_classes is None:
            return weight
        return of_classes[self.y] * (1 if weight is None else weight)


def _given(options: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: options[name] for name in names if options.get(name) is not None}


def _listed(**arguments: Any) -> dict[str, list[Any]]:
    """Arguments that have an entry for each validation set."""
    return {name: [value] for name, value in arguments.items() if value is not None}


def _scaled_positives(options: Mapping[str, Any], classes: Array | None) -> Array | None:
    scale = options.get("scale_pos_weight")
    return None if scale is None or classes is None or classes.size != 2 else np.array([1, scale])


class Library(ABC):
    """One package's way to fit `model`. Its methods change the model, so give them a clone."""

    offset: ClassVar[str]
    """The argument of ``fit`` that holds each row's starting score."""
    patience: ClassVar[tuple[str, ...]]
    """The parameter for the rounds to wait, with its synonyms."""
    useless: ClassVar[dict[str, tuple[Any, ...]]]
    """Values of parameters with which predictions would not be those of the best round."""
    takes_codes: ClassVar[bool] = True
    """Whether it is given the positions of the classes, in place of their labels."""

    def __init__(self, model: Any) -> None:
        self.model, self.options = model, model.get_params()

    def check(self, params: Mapping[str, Any]) -> None:
        """Raise if the model, with these arguments of ``fit``, cannot stop at its best round."""
        options, kind = {**self.options, **params}, type(self.model).__name__
        for name, value in _given(options, self.patience).items():
            if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
                raise ValueError(
                    f"{kind} has {name}={value!r}, but EarlyStopping needs a positive number of "
                    f"rounds to wait. Give it one, or leave it out for {PATIENCE}."
                )
        for name, value in _given(options, self.useless).items():
            if value in self.useless[name]:
                raise ValueError(
                    f"{kind} with {name}={value!r} cannot go back to its best round. Leave that "
                    "out; or tune the number of rounds with GridSearchCV, without EarlyStopping."
                )
        if options.get("eval_fraction"):
            raise ValueError(
                f"{kind} has eval_fraction, but EarlyStopping cuts the validation set. Pass that "
                "share as its validation_fraction instead."
            )

    @abstractmethod
    def fit(self, train: Side, held: Side, classes: Array | None) -> int:
        """Fit the model, and return the number of rounds that it predicts with.

        Validation rows get the class weights of the training rows. Without them, the loss would
        count the weighting itself as an error, and could be least after the first round.
        """


class LightGBM(Library):
    offset = "init_score"
    patience = (
        "early_stopping_round",
        "early_stopping_rounds",
        "early_stopping",
        "n_iter_no_change",
    )
    useless: ClassVar = dict.fromkeys(("boosting_type", "boosting", "boost"), ("dart",))

    def fit(self, train: Side, held: Side, classes: Array | None) -> int:
        model, options = self.model, self.options
        if own := _given(options, self.patience):
            model.set_params(**{name: int(rounds) for name, rounds in own.items()})  # not NumPy's
        elif not any(hasattr(c, "stopping_rounds") for c in train.params.get("callbacks") or ()):
            model.set_params(early_stopping_round=PATIENCE)
        if not _given(options, ("verbose", "verbosity")):
            model.set_params(verbose=-1)
        of_classes = None if classes is None else self._weigh_classes(train.y, classes)
        validation: dict[str, Any] = _listed(
            eval_sample_weight=held.weight(of_classes), eval_init_score=held.params.get(self.offset)
        )
        if "eval_X" in inspect.signature(model.fit).parameters:  # from 4.7, which encodes no eval_y
            validation |= {"eval_X": held.X, "eval_y": held.y}
        else:
            validation["eval_set"] = [(held.X, held.y)]
        model.fit(train.X, train.y, **train.params, **validation)
        return int(model.best_iteration_ or model.n_iter_)

    def _weigh_classes(self, codes: Array, classes: Array) -> Array:
        """Key the model's class weights by code, and return all that it weighs each class by."""
        weights = compute_class_weight(
            self.options.get("class_weight"), classes=classes, y=classes[codes]
        )
        if isinstance(self.options.get("class_weight"), Mapping):
            self.model.set_params(class_weight=dict(enumerate(weights)))
        balances = _given(self.options, ("is_unbalance", "unbalance", "unbalanced_sets")).values()
        if classes.size == 2 and any(str(value).lower() == "true" for value in balances):
            weights = weights / np.bincount(codes) * np.bincount(codes).max()
        scale = _scaled_positives(self.options, classes)
        return weights if scale is None else weights * scale


class XGBoost(Library):
    offset = "base_margin"
    patience = ("early_stopping_rounds",)
    useless: ClassVar = {"booster": ("dart", "gblinear")}

    def fit(self, train: Side, held: Side, classes: Array | None) -> int:
        model, options = self.model, self.options
        has_callback = any(hasattr(c, "save_best") for c in options.get("callbacks") or ())
        if not (has_callback or _given(options, self.patience)):
            model.set_params(early_stopping_rounds=PATIENCE)
        validation = _listed(
            eval_set=(held.X, held.y),
            sample_weight_eval_set=held.weight(_scaled_positives(options, classes)),
            base_margin_eval_set=held.params.get(self.offset),
        )
        model.fit(train.X, train.y, **{"verbose": False} | train.params, **validation)
        return int(model.best_iteration) + 1


class CatBoost(Library):
    offset = "baseline"
    patience = ("early_stopping_rounds", "od_wait")
    useless: ClassVar = {"use_best_model": (False,)}
    takes_codes = False  # its class_names and class_weights speak of the labels

    def fit(self, train: Side, held: Side, classes: Array | None) -> int:
        model, options = self.model, self.options | _given(train.params, train.params)
        if not _given(options, (*self.patience, "od_type", "od_pval")):
            model.set_params(early_stopping_rounds=PATIENCE)
        if not _given(options, ("verbose", "verbose_eval", "silent", "logging_level")):
            model.set_params(logging_level="Silent")
        if not _given(options, ("allow_writing_files", "train_dir", "save_snapshot", "plot")):
            model.set_params(allow_writing_files=False)
        # Left to itself, it keeps every round if the validation rows have one value of y.
        model.set_params(use_best_model=True)
        # Only a Pool carries weights and offsets. CatBoost adds the class weights itself.
        pool = sys.modules["catboost"].Pool(
            held.X,
            held.y,
            weight=held.weight(),
            baseline=held.params.get(self.offset),
            **_given(options, ("cat_features", "text_features", "embedding_features")),
        )
        model.fit(train.X, train.y, **train.params, eval_set=pool)
        return int(model.tree_count_)


_BOOSTERS = {
    f"{package}.{prefix}{task.title()}": (library, task)
    for package, prefix, library in [
        ("lightgbm", "LGBM", LightGBM),
        ("xgboost", "XGB", XGBoost),
        ("catboost", "CatBoost", CatBoost),
    ]
    for task in ("classifier", "regressor")
}


def _recognise(model: Any) -> tuple[Any, str | None]:
    names = (f"{k.__module__.partition('.')[0]}.{k.__name__}" for k in type(model).__mro__)
    return next((_BOOSTERS[name] for name in names if name in _BOOSTERS), (None, None))


def task_of(model: Any) -> str | None:
    """``"classifier"`` or ``"regressor"``; None for what is no booster."""
    return _recognise(model)[1]


def library_of(model: Any) -> Library:
    library, kind = _recognise(model)[0], type(model).__name__
    if library is not None and not kind.startswith("XGBRF"):  # a forest is one round
        return library(model)
    if isinstance(model, type):
        advice = f"the class {model.__name__}. Pass an instance, with parentheses."
    elif hasattr(model, "steps") or hasattr(model, "cv"):
        advice = f"a {kind}. Put EarlyStopping inside it, around the booster alone."
    elif hasattr(model, "validation_fraction"):
        advice = f"a {kind}, which stops early by its own parameters."
    else:
        advice = f"a {kind}."
    raise TypeError(
        "EarlyStopping takes a boosted classifier or regressor of LightGBM, XGBoost or CatBoost, "
        f"but model is {advice}"
    )


def require_validation_set(name: str, model: Any, arguments: Iterable[str]) -> None:
    """Raise for a booster that is set to stop early, if no `arguments` of ``fit`` say on what."""
    while isinstance(model, Pipeline):
        model = model.steps[-1][1]
    library = _recognise(model)[0]
    # A subclass may cut its own, and CatBoost goes on without one.
    is_bare = type(model).__module__.partition(".")[0] in ("lightgbm", "xgboost")
    if library is None or not is_bare or {"eval_set", "eval_X"} & set(arguments):
        return
    for option, rounds in _given(model.get_params(), library.patience).items():
        if isinstance(rounds, int | np.integer) and rounds > 0:
            raise ValueError(
                f"Model {name!r} has {option}={rounds}, but no validation set to stop on. Put "
                "sklearn_pairboot.EarlyStopping around the booster: it cuts one in each fit."
            )
