"""Metrics that score each group, such as a query, and average over the groups."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np
from scipy.special import gammaln

from .._cohort.cohort import Sample
from .._cohort.columns import refuse
from .._cohort.groups import lies_within
from .._cohort.outcome import Outcome
from .._counts import Array
from .._predict.model import Model
from .base import Evaluator, Metric
from .own import MalformedMetricError, OfMeans, UsersFunction
from .traits import Traits

_OF_GROUPS: dict[str, Any] = {
    "scores_groups": True,
    "depends_on_prevalence": False,
    "predicts_losses": True,
    "analytic_method": "t",
    "undefined_reason": "no group has a score",
}


class _Groups:
    """The rows by group. `order` lists them group after group, from each one's `start`."""

    def __init__(self, group: Array) -> None:
        self.order = np.argsort(group, kind="stable")
        self.group = group
        self.start = np.flatnonzero(_is_new(group[self.order]))
        self.size = np.diff(self.start, append=group.size)

    def spread(self, by_group: Array) -> Array:
        """A value per group, for each place in `order`."""
        return np.repeat(by_group, self.size)

    def total(self, by_place: Array) -> Array:
        return np.add.reduceat(by_place, self.start)

    def descending(self, values: Array) -> Array:
        """As `order`, with each group's rows from the highest of `values` down."""
        return np.lexsort([-values, self.group])


def _is_new(values: Array) -> Array:
    return np.concatenate([[True], values[1:] != values[:-1]])


class _GroupMean(OfMeans):
    """A group's first row carries its score and a count of 1, and its other rows nothing.

    So any sample of whole groups gives their mean, whatever its units are. Designs that would
    cut a group are refused.
    """

    def __init__(self, traits: Traits) -> None:
        self.traits, self.combine = traits._replace(**_OF_GROUPS), np.divide

    @abstractmethod
    def by_group(self, model: Model, outcome: Outcome, groups: _Groups) -> Array:
        """Each group's score, or NaN."""

    def check_cohort(self, sample: Sample) -> None:
        group = sample.outcome.group
        assert group is not None
        if sample.exposure is not None:
            raise ValueError(
                f"exposure weights rows, but {self.name!r} is a mean over groups. To weight the "
                "groups, pass sample_weight."
            )
        if sample.weight is not None and not lies_within(group, sample.weight):
            raise ValueError(
                f"{self.name!r} is a mean over groups, so sample_weight must be the same on all "
                "rows of a group, and is that group's weight."
            )

    def predict(self, model: Model, outcome: Outcome) -> Array:
        return self.predict_all([model], outcome)[0]

    def predict_all(self, models: Sequence[Model], outcome: Outcome) -> list[Array]:
        assert outcome.group is not None
        groups = _Groups(outcome.group)
        first = groups.order[groups.start]
        scores = np.array([self.by_group(model, outcome, groups) for model in models])
        if outcome.is_weightless is not None:
            scores[:, outcome.is_weightless[first]] = np.nan
        is_scored = ~np.isnan(scores).all(axis=0)
        for model, own in zip(models, scores, strict=True):
            if (is_bad := is_scored & ~np.isfinite(own)).any():
                raise ValueError(
                    f"For model {model.name!r}, {self.name!r} is {own[is_bad][0]} in "
                    f"{is_bad.sum()} group(s), first in that of row {first[is_bad].min()}. A group "
                    "is left out only if it is NaN for every model: return a number for it."
                )
        values = np.zeros((len(models), groups.order.size, 2))
        values[:, first[is_scored], 0], values[:, first[is_scored], 1] = scores[:, is_scored], 1
        return list(values)

    def prepare(self, sample: Sample, predictions: Sequence[Array]) -> Evaluator:
        _GroupMean.check_cohort(self, sample)  # a scorer may have weights of its own
        return super().prepare(sample, predictions)


class _UsersGroupMean(_GroupMean):
    def __init__(self, function: UsersFunction) -> None:
        super().__init__(function.traits._replace(identity=(function.traits.identity, "by group")))
        self.function = function

    def by_group(self, model: Model, outcome: Outcome, groups: _Groups) -> Array:
        call = self.function.bound(self, model, outcome)
        scores = np.empty(groups.size.size)
        for g, rows in enumerate(np.split(groups.order, groups.start[1:])):
            try:
                score = call(rows)
            except Exception as error:
                error.add_note(f"{self.name!r} raised this for the group of row {rows[0]}.")
                raise
            if np.size(score) != 1 or np.asarray(score).dtype.kind not in "biuf":
                raise MalformedMetricError(
                    f"{self.name!r} must return one number for a group, got {score!r:.60}."
                )
            scores[g] = np.asarray(score).item()
        return scores


class _Ranking(_GroupMean):
    """Of the order of each query's items, averaged over all the ways to break its ties."""

    def __init__(self, stem: str, k: Any) -> None:
        if k is not None and (isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 1):
            raise ValueError(f"k must be a positive whole number, or None for all; got {k!r}.")
        self.k = np.inf if k is None else int(k)
        traits = Traits(
            name=stem if k is None else f"{stem}@{k}",
            identity=(stem, self.k),
            bounds=(0.0, 1.0),
            needs="numbers",
            methods=("predict_proba", "decision_function", "predict"),
        )
        super().__init__(traits)

    def check_cohort(self, sample: Sample) -> None:
        super().check_cohort(sample)
        outcome = sample.outcome
        if outcome.values.ndim > 1:
            raise ValueError(
                f"{self.name!r} needs a row per item, with its relevance as y and its query as "
                f"groups, but y has shape {outcome.values.shape}."
            )
        advice = f"{self.name!r} reads y as relevance, which is 0 for an item that has none."
        refuse(outcome.numbers < 0, outcome.values, "y", "negative values", advice)
        if outcome.is_binary and outcome.positive == 0:
            raise ValueError(f"pos_label names the lower value of y, but {advice}")

    def _scores(self, model: Model, outcome: Outcome) -> Array:
        if not model.is_classifier:
            return model.values(outcome)
        if not outcome.is_binary:
            raise ValueError(
                f"{self.name!r} needs one score per item, but model {model.name!r} predicts "
                f"{outcome.n_classes} classes. Use a ranker or a regressor, or pass its expected "
                "relevance as a precomputed column."
            )
        return model.scores(self.traits.methods[:2], outcome, 1)

    def by_group(self, model: Model, outcome: Outcome, groups: _Groups) -> Array:
        scores = self._scores(model, outcome)
        order = groups.descending(scores)
        rank = np.arange(1, order.size + 1) - groups.spread(groups.start)
        ties = _Groups(np.cumsum(_is_new(scores[order]) | (rank == 1)))
        return self.of_order(outcome.numbers, order, rank, groups, ties)

    @abstractmethod
    def of_order(
        self, y: Array, order: Array, rank: Array, groups: _Groups, ties: _Groups
    ) -> Array:
        """`rank` is that of each place in `order`, and `ties` groups those places."""


class _Ndcg(_Ranking):
    def of_order(
        self, y: Array, order: Array, rank: Array, groups: _Groups, ties: _Groups
    ) -> Array:
        discount = (rank <= self.k) / np.log2(rank + 1)
        gain = groups.total(discount * ties.spread(ties.total(y[order]) / ties.size))
        ideal = groups.total(discount * y[groups.descending(y)])
        return np.minimum(gain / np.where(ideal > 0, ideal, 1), 1)


class _ReciprocalRank(_Ranking):
    def of_order(
        self, y: Array, order: Array, rank: Array, groups: _Groups, ties: _Groups
    ) -> Array:
        is_relevant = (y[order] > 0).astype(np.intp)
        ahead = np.cumsum(is_relevant) - is_relevant
        ahead -= groups.spread(ahead[groups.start])
        hits, size = ties.spread(ties.total(is_relevant)), ties.spread(ties.size)
        behind = size - 1 - (np.arange(order.size) - ties.spread(ties.start))
        is_first_tie = (ties.spread(ahead[ties.start]) == 0) & (hits > 0)
        places = np.flatnonzero(is_first_tie & (behind >= hits - 1) & (rank <= self.k))
        hits, size, behind = hits[places], size[places], behind[places]
        # The first relevant item is here if the others of its tie all lie behind it.
        chance = np.zeros(order.size)
        chance[places] = np.exp(_log_choices(behind, hits - 1) - _log_choices(size, hits))
        return np.minimum(groups.total(chance / rank), 1)


def _log_choices(n: Array, k: Array) -> Array:
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


def per_group(
    function: Callable[..., Any],
    *,
    direction: Literal["higher", "lower"],
    name: str | None = None,
    response_method: str | Sequence[str] = "predict",
) -> Metric:
    """A metric of your own that scores each of ``groups``, and takes their mean.

    Parameters
    ----------
    function : callable
        ``function(y, prediction, **columns)`` is called once per group and model, on that group's
        rows in their order, and returns a number. NaN for every model leaves the group out.
    direction : {"higher", "lower"}
        Which is better.
    name : str, default=None
        By default that of `function`.
    response_method : str or tuple of str, default="predict"
        As in `make_metric`.

    Returns
    -------
    metric
        An entry for ``scoring``.

    Examples
    --------
    >>> from sklearn_pairboot import per_group
    >>> def top_hit(y, score):
    ...     return y[score == score.max()].mean()
    >>> per_group(top_hit, direction="higher")
    <metric top_hit>
    """
    return _UsersGroupMean(UsersFunction(function, "function", direction, name, response_method))


def ndcg(k: int | None = None) -> Metric:
    """The mean over queries of the normalised discounted cumulative gain.

    A row is an item, y its relevance, and ``groups`` its query. Each query scores as in
    ``ndcg_score``: the gain is y itself, ties are averaged, and a query without a relevant item
    scores 0. A query of one relevant item scores 1.

    Parameters
    ----------
    k : int, default=None
        How many of the top places count; by default all.

    Returns
    -------
    metric
        An entry for ``scoring``, named like ``"ndcg@10"``.

    Examples
    --------
    >>> from sklearn_pairboot import ndcg
    >>> ndcg(10)
    <metric ndcg@10>
    """
    return _Ndcg("ndcg", k)


def reciprocal_rank(k: int | None = None) -> Metric:
    """The mean over queries of 1 over the rank of the first item whose y is above 0.

    A row is an item, and ``groups`` its query. Ties are averaged over all their orders, and a
    query without a relevant item in the top `k` places scores 0.

    Parameters
    ----------
    k : int, default=None
        How many of the top places count; by default all.

    Returns
    -------
    metric
        An entry for ``scoring``, named like ``"reciprocal_rank@10"``.

    Examples
    --------
    >>> from sklearn_pairboot import reciprocal_rank
    >>> reciprocal_rank(10)
    <metric reciprocal_rank@10>
    """
    return _ReciprocalRank("reciprocal_rank", k)
