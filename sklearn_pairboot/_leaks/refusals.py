"""Which parts of an estimator hold rows out, and refusing those that no guard can reach."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import product
from numbers import Integral
from typing import Any

import sklearn  # loads ensemble and linear_model on first use, which frozen comparisons never make
from sklearn.model_selection import PredefinedSplit
from sklearn.multioutput import ClassifierChain, RegressorChain

from .inner_splits import CutsByGroups
from .nested import clone_model, estimators_in, grids_of, walk

_STOPS_EARLY_ABOVE = 10_000  # rows, for early_stopping="auto"
_STOPPERS = ("early_stopping", "early_stopping_rounds", "n_iter_no_change")  # the first decides
_SHARES = ("validation_fraction", "validation_size")
SPLIT_OPTIONS = {"cv", "probability", "eval_fraction", *_SHARES}
"""An estimator that has none of these holds no rows out."""
_SWITCHES = {*SPLIT_OPTIONS, *_STOPPERS, "alpha_per_target"}
_CHANGE_ROWS = ("AdaBoostRegressor", "IterativeImputer", "RANSACRegressor")
_REMEDIES = {
    "cv=None": "Give it cv=5, without alpha_per_target; MultiOutputRegressor tunes each target.",
    "probability=True": "Leave that out. For probabilities, wrap it in "
    "CalibratedClassifierCV(..., ensemble=False), whose folds keep groups whole.",
    "eval_fraction": "Leave that out, and wrap it in sklearn_pairboot.EarlyStopping, which holds "
    "out whole groups.",
}
_STOP_OTHERWISE = (
    "Turn that off and tune the number of iterations with GridSearchCV, or use "
    "sklearn_pairboot.EarlyStopping around LightGBM, XGBoost or CatBoost, or "
    "HistGradientBoostingClassifier or HistGradientBoostingRegressor: these keep groups whole."
)


class GroupsWouldCross(BaseException):
    """Raised inside a fit. A search would take an ``Exception`` for one bad candidate."""


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Turn a refusal within model `name` into the user's error."""
    try:
        yield
    except GroupsWouldCross as refusal:
        raise ValueError(f"In model {name!r}, {refusal}") from None


def hidden_split(estimator: Any, n_rows: int) -> str | None:
    """The option that makes `estimator` hold rows out by a splitter that cannot be replaced."""
    ridges = sklearn.linear_model.RidgeCV | sklearn.linear_model.RidgeClassifierCV
    params = estimator.get_params(deep=False)
    if isinstance(estimator, ridges) and estimator.cv is None:
        return "cv=None"
    if isinstance(estimator, CutsByGroups):
        return "validation_fraction"
    if params.get("probability") in (True,):
        return "probability=True"
    if params.get("eval_fraction"):
        return "eval_fraction"
    option = next((name for name in _STOPPERS if name in params), None)
    if option is None or not any(map(params.get, _SHARES)):
        return None
    stops = n_rows > _STOPS_EARLY_ABOVE if params[option] == "auto" else params[option]
    return option if stops else None


def has_splitter(estimator: Any) -> bool:
    cv = getattr(estimator, "cv", "none")
    means_no_split = cv is None and isinstance(estimator, ClassifierChain | RegressorChain)
    return not (isinstance(cv, str) or means_no_split or (isinstance(cv, Integral) and int(cv) < 2))


def require_remedy(estimator: Any, hidden: str | None, changer: str | None) -> None:
    """Refuse a split that has no remedy, or whose rows a `changer` has parted from their groups."""
    kind, ensemble = type(estimator).__name__, sklearn.ensemble
    boosters = ensemble.HistGradientBoostingClassifier | ensemble.HistGradientBoostingRegressor
    is_ridge = hidden == "cv=None" and not getattr(estimator, "alpha_per_target", False)
    if hidden and not (is_ridge or isinstance(estimator, boosters | CutsByGroups)):
        raise GroupsWouldCross(
            f"{kind} holds rows out for {hidden} by a split that cannot be given groups, so a "
            f"group would be on both sides. {_REMEDIES.get(hidden, _STOP_OTHERWISE)}"
        )
    if changer:
        advice = (
            "Let the split come first: put a search or calibration around that step, and an "
            "encoder before it. Or use an estimator that holds no rows out."
        )
        if isinstance(estimator, boosters):
            advice = "Set early_stopping=False, or use class_weight in place of a sampler."
        elif isinstance(estimator, CutsByGroups):
            advice = "Use the booster on its own, or its class weights in place of a sampler."
        raise GroupsWouldCross(
            f"{kind} holds rows out for {hidden or 'its cv'}, but behind {changer}, which drops "
            f"or adds rows, their groups are unknown and would be on both sides. {advice}"
        )


def check_inner_splits(name: str, estimator: Any, has_groups: bool) -> None:
    """Raise for inner splits that are tied to particular rows, or that groups would cross."""
    # A search may fill in what its estimator leaves open.
    searched = [params.get("estimator") for found, params in walk(estimator) if grids_of(found)]
    unsettled = {id(found) for found, _ in walk(searched)}
    for found, params in walk(estimator):
        if isinstance(found, CutsByGroups) and id(found) not in unsettled:
            found._check_options()
        cv = params.get("cv")
        if isinstance(cv, PredefinedSplit | Iterable) and not isinstance(cv, str):
            raise ValueError(
                f"Model {name!r} holds a {type(found).__name__} whose cv lists fixed rows, but "
                "every resample trains on other rows. Give it a number of folds or a splitter."
            )
    if has_groups:
        with refusing(name):
            _check_parts(estimator, None)


def _check_parts(parts: Any, changer: str | None) -> None:
    for found in estimators_in(parts):
        # What depends on the number of rows is for the guard to tell.
        if (hidden := hidden_split(found, 0)) or has_splitter(found):
            require_remedy(found, hidden, changer)
        params, kind, behind = found.get_params(deep=False), type(found).__name__, changer
        if "steps" in params:
            for step in estimators_in(params["steps"]):
                _check_parts(step, behind)
                behind = type(step).__name__ if hasattr(step, "fit_resample") else behind
        elif "estimator" in params and (grids := grids_of(found)):
            _check_parts([c for grid in grids for c in _candidates(found.estimator, grid)], behind)
        else:
            is_changer = kind in _CHANGE_ROWS or "sampling_strategy" in params
            _check_parts(params, kind if is_changer else behind)


def _candidates(estimator: Any, grid: Mapping[str, Any]) -> Iterator[Any]:
    """A search's candidates, as far as they differ in their parts or in how these split."""
    choices = {}
    for key, values in grid.items():
        if key.rpartition("__")[2] in _SWITCHES or any(True for _ in estimators_in(values)):
            drawn = [values.rvs(random_state=0)] if hasattr(values, "rvs") else values
            choices[key] = drawn if isinstance(drawn, Iterable) else getattr(drawn, "choices", [1])
    for values in product(*choices.values()):
        with suppress(AttributeError, TypeError, ValueError):  # the search will say what is wrong
            chosen = clone_model([estimator, *values])
            chosen[0].set_params(**dict(zip(choices, chosen[1:], strict=True)))
            yield chosen[0]
