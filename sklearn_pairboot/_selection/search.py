"""The best candidates of a fitted search, as the arguments of a comparison."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import (
    KFold,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
)

from .._inference.refit import other_folds
from .._metrics.base import Metric
from .._metrics.scoring import expand_metrics, read_scoring
from .._refit.sharing import Identities
from .contest import cross_selected

# These say nothing about the rows, so fresh folds can take their place.
_PLAIN_SPLITTERS = (
    KFold,
    StratifiedKFold,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedShuffleSplit,
)


class Candidates(dict[str, Any]):
    """Models by name, which remember the search that they lead, through ``clone`` too.

    Attributes
    ----------
    n_searched : int
    metric : Metric
        What the search ranked by, greater being better.
    score : float
        What the search's choice among all candidates scores on a fold that had no part in it.
    """

    n_searched: int
    metric: Metric
    score: float

    def selected_score(self, metric: Metric) -> float:
        """`score` on the scale of `metric`; NaN if the search used another."""
        own, other = self.metric.traits, metric.traits
        is_same = own.identity is not None and own.meaning == other.meaning
        return self.score * own.sign * other.sign if is_same else np.nan


def _ranking_scorer(search: Any) -> tuple[str, Any]:
    """The suffix of the ranking metric in ``cv_results_``, and that metric."""
    if "mean_test_score" in search.cv_results_:
        return "score", search.scoring
    if not search.refit:
        raise ValueError(
            "The search has several metrics and none ranks its candidates. Fit it with "
            "refit='<metric>'."
        )
    # A function chooses one candidate and ranks none, so the first metric ranks the others.
    means = (key for key in search.cv_results_ if key.startswith("mean_test_"))
    name = search.refit if isinstance(search.refit, str) else next(means).removeprefix("mean_test_")
    if callable(search.scoring):
        return name, {name: partial(_one_of, search.scoring, name)}
    return name, search.scoring[name] if isinstance(search.scoring, Mapping) else name


def _one_of(scorer: Any, name: str, estimator: Any, X: Any, y: Any) -> Any:
    return scorer(estimator, X, y)[name]


def _check_search(search: Any) -> None:
    if any(kind.__module__.startswith("optuna") for kind in type(search).__mro__):
        raise TypeError(
            f"from_search reads scikit-learn's searches, not Optuna's {type(search).__name__}. "
            "Take its best trials, and pass {f'trial {t.number}': clone(model).set_params("
            "**t.params) for t in trials} to PairedBootstrapComparison, with refit='cv' and "
            "simultaneous=True."
        )
    if not hasattr(search, "cv_results_"):
        raise NotFittedError(
            f"from_search takes a fitted search, such as GridSearchCV, but this "
            f"{type(search).__name__} has no cv_results_. Fit it first."
        )
    if not isinstance(search.cv_results_, Mapping) or "params" not in search.cv_results_:
        raise TypeError(
            f"from_search takes a search such as GridSearchCV, but this {type(search).__name__} "
            "lists no candidates in cv_results_['params']. Pass the models themselves to "
            "PairedBootstrapComparison, with refit='cv'."
        )


def _name(params: Mapping[str, Any]) -> str:
    short = [key.rpartition("__")[2] for key in params]
    keys = short if len(set(short)) == len(short) else params
    texts = (
        f"{v:.4g}" if isinstance(v, float) else " ".join(str(v).split()) for v in params.values()
    )
    return ", ".join(f"{key}={text}" for key, text in zip(keys, texts, strict=True)) or "defaults"


def named_candidates(
    params: Sequence[Mapping[str, Any]], order: Iterable[int]
) -> Iterator[tuple[str, int]]:
    """The name and position of each candidate in `order`, but for those that repeat another."""
    seen, names, identities = set(), set(), Identities()
    for i in order:
        if (key := identities.key(params[i])) not in seen:
            seen.add(key)
            name = _name(params[i])
            names.add(name := f"{name} #{len(seen)}" if name in names else name)
            yield name, i


def search_options(search: Any, top: Any, refit: bool | str) -> dict[str, Any]:
    """The arguments that compare the `top` candidates, the search's choice first.

    `refit` is the user's choice of scheme, which may have no use for the search's `cv`.
    """
    _check_search(search)
    if isinstance(top, bool) or not isinstance(top, Integral) or int(top) < 1:
        raise ValueError(f"top must be a positive whole number, got {top!r}.")
    results, (suffix, scoring) = search.cv_results_, _ranking_scorer(search)
    means = np.asarray(results[f"mean_test_{suffix}"], dtype=np.float64)
    # In a halving search, having survived more rounds comes before a score on fewer rows.
    rounds = np.asarray(results.get("iter", np.zeros(means.size)))
    order = [i for i in np.lexsort([-means, -rounds]) if not np.isnan(means[i])]
    if not order:
        raise ValueError("No candidate of the search has a score. Fit it with error_score='raise'.")
    candidates, params = Candidates(), results["params"]
    ranked = [search.best_index_, *order] if callable(search.refit) else order
    for name, i in islice(named_candidates(params, ranked), min(int(top), len(ranked))):
        candidates[name] = clone(search.estimator).set_params(**clone(params[i], safe=False))
    opening = [i for i in order if rounds[i] == 0]
    folds = np.array([results[f"split{k}_test_{suffix}"] for k in range(search.n_splits_)])
    candidates.n_searched = len(opening)
    candidates.metric = expand_metrics(read_scoring(scoring, [search.estimator]), [])[0]
    candidates.score = np.nan
    if not rounds.any():
        candidates.score = cross_selected(other_folds(folds[:, opening]), folds[:, opening])
    options = {"estimators": candidates, "scoring": scoring, "refit": True, "simultaneous": True}
    options["race"] = "auto"
    is_plain = isinstance(search.cv, Integral | None) or type(search.cv) in _PLAIN_SPLITTERS
    if not is_plain and (refit is True or (refit == "cv" and search.n_splits_ > 1)):
        options["cv"] = search.cv
    return options
