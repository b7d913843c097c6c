"""Which metric each column of fold scores holds, and which way is better."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._cohort.cohort import Sample
from .._cohort.columns import listing
from .._cohort.outcome import Outcome, Unobserved
from .._counts import Array
from .._metrics.base import Evaluator, Metric
from .._metrics.means import GivenMean
from .._metrics.scoring import expand_metrics, read_metric, read_scoring
from .._metrics.traits import Traits
from .._notice import figure
from .._predict.model import Model
from .scores import ScoreTable

_LIKE_A_LOSS = re.compile(
    r"(?i)loss|err|cost|deviance|brier|pinball|perplexity|regret|distance|divergence"
    r"|(?<![a-z])(r?msl?e|[sw]?map?e|mase|medae|[wc]er|[em]ce|ici|c?rps|nll|fpr|fnr)(?![a-z])"
)
_SLACK = 1e-6  # scores in single precision may pass a bound


class Scored(Metric):
    """A metric whose `scores` are given, by fold and model. It is `known` if it has been named."""

    def __init__(self, traits: Traits, scores: Array, known: Metric | None) -> None:
        self.scores, self.known = scores, known
        self.traits = traits._replace(needed_columns=(), scores_groups=False)

    def _known_on(self, sample: Sample) -> Metric | None:
        return None if isinstance(sample.outcome, Unobserved) else self.known

    def read_outcome(self, y: Any) -> Outcome | None:
        return self.known.read_outcome(y) if self.known else None

    def is_unbounded_on(self, sample: Sample) -> bool:
        known = self._known_on(sample)
        return known.is_unbounded_on(sample) if known else not _fits(self.traits, self.scores)

    def count_cases(self, sample: Sample) -> tuple[int, int] | None:
        if isinstance(sample.outcome, Unobserved):  # whose zeros are no lack of events
            return None
        return self.known.count_cases(sample) if self.known else super().count_cases(sample)

    def details(self, sample: Sample) -> dict[str, Any]:
        known = self._known_on(sample)
        return known.details(sample) if known else {}

    def predict(self, model: Model, outcome: Outcome) -> Any:
        raise TypeError("Fold scores come without predictions.")

    def prepare(self, sample: Sample, predictions: Sequence[Any]) -> Evaluator:
        raise TypeError("Fold scores come without predictions.")


def read_metrics(table: ScoreTable, scoring: Any, of_search: Mapping[str, Metric]) -> list[Scored]:
    """The columns that `scoring` names, or else all. A search knows what it has measured."""
    columns = dict(zip(table.keys, table.values.swapaxes(0, 1), strict=True))
    keys = [scoring] if isinstance(scoring, str) else table.keys if scoring is None else scoring
    is_scorers = table.are_of_scorers
    if isinstance(keys, list | tuple) and keys:
        own_keys = [k for k in columns if scoring is None or k in of_search or not _by_name(k)]
        if all(key in own_keys for key in keys) and scoring not in ("mean_loss", "mean_score"):
            return [
                _named(of_search[key], columns[key], is_scorers)
                if key in of_search
                else _guessed(key, columns[key])
                for key in keys
            ]
    metrics, found = _read_scoring(scoring), []
    for metric in metrics:
        names = (metric.name, f"neg_{metric.name}", metric.name.removeprefix("neg_"))
        key = next((name for name in names if name in columns), None)
        if key is None and len(metrics) == len(columns) == 1:
            own = of_search.get(key := table.keys[0]) or _by_name(key)
            if own and not own.traits.is_users and own.traits.meaning != metric.traits.meaning:
                raise ValueError(
                    f"scoring names {metric.name!r}, but these are scores of {own.name!r}. Leave "
                    "scoring out: another metric takes the predictions."
                )
        if key is None:
            raise ValueError(
                f"scoring names {metric.name!r}, but the scores are {listing(columns)}. Pass the "
                "scoring that made them, or a part of it; a dict gives each name its metric."
            )
        found.append(_named(metric, columns[key], is_scorers))
    return found


def _read_scoring(scoring: Any) -> list[Metric]:
    metrics: list[Metric] = []
    for name, entry in read_scoring(scoring):
        if isinstance(entry, GivenMean):  # which has no columns to look at here
            metrics.append(entry.with_traits(name=name or entry.name, needs="any"))
        else:
            metrics += expand_metrics([(name, entry)], [])
    if any(metric.traits.side_names for metric in metrics):
        raise ValueError("A ScorerPair scores predictions. Pass each scorer's scores as a model.")
    return metrics


def _fits(traits: Traits, scores: Array) -> bool:
    low, high = traits.bounds
    return not ((scores < low - _SLACK) | (scores > high + _SLACK)).any()


def _is_turned(metric: Metric, scores: Array) -> bool:
    """Whether these can only be the negatives of a loss, as scorers give them, or the reverse."""
    traits = metric.traits
    is_loss = traits.is_loss or traits.direction == "lower"
    return is_loss and not _fits(traits, scores) and _fits(traits, -scores)


def _is_negated(metric: Metric, scores: Array, are_of_scorers: bool) -> bool:
    """Whether scores that a metric could take with either sign have been negated by a scorer."""
    traits = metric.traits
    if traits.direction != "lower" or not (_fits(traits, scores) and _fits(traits, -scores)):
        return False
    has_negative, has_positive = (scores < 0).any(), (scores > 0).any()
    if are_of_scorers and not has_positive:
        return True
    # A scorer of one of our metrics always negates it, so a positive score is in doubt too.
    if has_negative or (are_of_scorers and not isinstance(metric, GivenMean)):
        raise ValueError(
            f"Lower is better for {metric.name!r}, but these scores, from "
            f"{figure(np.nanmin(scores))} to {figure(np.nanmax(scores))}, may or may not have been "
            "negated by a scorer. If they were, pass that scorer as scoring, such as "
            "as_scorer(metric), or 'mean_score'. If not, negate them and do the same."
        )
    return False


def _named(metric: Metric, scores: Array, are_of_scorers: bool) -> Scored:
    traits = metric.traits
    if _is_turned(metric, scores) or _is_negated(metric, scores, are_of_scorers):
        scores = -scores
    if not _fits(traits, scores) and traits.direction != "target" and traits.needs != "any":
        low, high = map(figure, traits.bounds)
        raise ValueError(
            f"{metric.name!r} lies between {low} and {high}, but these scores run from "
            f"{figure(np.nanmin(scores))} to {figure(np.nanmax(scores))}. Check that scoring names "
            "their metric, and that all models have the same sign and scale."
        )
    return Scored(traits, scores, metric)


def _by_name(key: str) -> Metric | None:
    with suppress(ValueError):
        return read_metric(key, "scoring")
    return None


def _guessed(key: str, scores: Array) -> Scored:
    """Users choose the keys, so one is taken for a metric only if the scores bear that out."""
    if metric := _by_name(key):
        if _is_turned(metric, scores):
            metric = metric.negated().with_traits(name=key)
        if _fits(metric.traits, scores):
            return Scored(metric.traits, scores, metric)
    if _LIKE_A_LOSS.search(key) and (scores > 0).any():
        raise ValueError(
            f"{key!r} is named like a loss, but is not negated as a scorer's would be, so it is "
            f"unclear which way is better. Name its metric, as in scoring={{{key!r}: "
            "'mean_absolute_error'}; 'mean_loss' and 'mean_score' give only the direction."
        )
    return Scored(Traits(name=key, needs="any"), scores, None)
