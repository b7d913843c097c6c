"""The ``scoring`` argument, as metrics."""

import difflib
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import joblib
import numpy as np
from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from sklearn.pipeline import Pipeline

from .._cohort.cohort import Sample
from .._cohort.columns import factorize, listing
from .._cohort.outcome import Outcome, read_outcome
from .._cohort.pairing import check_pairing
from .._compat import ScorerParts, take_apart
from .._counts import Batch
from .._predict.cells import free_outcome
from .._predict.model import Model
from .._predict.precomputed import Precomputed
from .arguments import ANY_COLUMN, parameters_of, read_column, unbind
from .base import Metric, ScoringEntry
from .means import GivenMean
from .own import Requesting
from .reweighted import Reweighted
from .table import OWN_METRICS, SYNONYMS, kernel_for, kernel_of
from .user_scorers import ReplayedFunction, ReplayedScorer, own_score

_OUTCOME = re.compile(r"(?i)y_?(true|test|obs|1)?|labels?(_true)?|targets?|actuals?|truth|observed")
_ESTIMATOR = re.compile(r"(?i).*(estimator|model|classifier|regressor|ranker).*|est|clf|pipe.*")

_USUAL_SCORES = {
    ClassifierMixin.score: "accuracy",
    DummyClassifier.score: "accuracy",
    RegressorMixin.score: "r2",
    DummyRegressor.score: "r2",
}


def read_scoring(
    scoring: Any, estimators: Sequence[Any] = ()
) -> list[tuple[str | None, ScoringEntry]]:
    """The entries of `scoring`, each with the name that the user gave it, if any."""
    if scoring is None:
        return [(None, _default_metric(estimators))]
    if isinstance(scoring, Mapping):
        entries: list[tuple[str | None, Any]] = [(str(k), v) for k, v in scoring.items()]
    elif isinstance(scoring, set | frozenset):
        entries = [(None, entry) for entry in sorted(scoring, key=str)]
    else:
        entries = [(None, e) for e in (scoring if isinstance(scoring, list | tuple) else [scoring])]
    if not entries:
        raise ValueError("scoring is empty. Name at least one metric.")
    return [
        (name, _default_metric(estimators) if entry is None else read_entry(entry))
        for name, entry in entries
    ]


def expand_metrics(
    entries: Sequence[tuple[str | None, ScoringEntry]], models: Sequence[Model]
) -> list[Metric]:
    """Every metric, under its final name."""
    metrics = []
    for name, entry in entries:
        parts = entry.expand(models)
        for part in parts:
            label = (
                part.name if name is None else name if len(parts) == 1 else f"{name}:{part.name}"
            )
            base = part.traits.base_name
            if base is not None and name is not None:
                base = name if len(parts) == 1 else f"{name}:{base}"
            metrics.append(part.with_traits(name=label, base_name=base))
    names = [metric.name for metric in metrics]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"scoring holds {listing(repeated)} twice. Pass a dict to give each its own name."
        )
    return [metric.among(metrics) for metric in metrics]


def read_entry(entry: Any) -> ScoringEntry:
    """One name, scorer, callable or metric object."""
    if isinstance(entry, ScoringEntry):
        return entry
    if isinstance(entry, str):
        return _named(entry)
    if not callable(entry):
        raise TypeError(
            f"scoring holds {entry!r:.60}, which is not a metric's name, a scorer or a callable "
            "of (estimator, X, y)."
        )
    return _from_scorer(entry)


def read_metric(entry: Any, needed_by: str) -> Metric:
    """An entry that must be a single metric."""
    parts = read_entry(entry).expand([])
    if len(parts) != 1:
        raise ValueError(f"{needed_by} takes one metric, but {entry!r} holds {len(parts)}.")
    if parts[0].traits.side_names:
        raise ValueError(f"{needed_by} takes one metric, but a ScorerPair holds two.")
    return parts[0]


def refuse_mixed_outcomes(metrics: Sequence[Metric]) -> None:
    """Raise if only some of the metrics allow for censoring."""
    plain = [metric.name for metric in metrics if metric.traits.needs != "censored"]
    if 0 < len(plain) < len(metrics):
        raise ValueError(
            f"scoring mixes metrics of censored outcomes with {listing(plain)}, which would "
            "ignore the censoring. Run those in a comparison of their own."
        )


@cache
def _named(name: str) -> Metric:
    if name in OWN_METRICS:
        return OWN_METRICS[name]().known_as(name)
    if name in SYNONYMS:
        return _named(SYNONYMS[name]).with_traits(name=name)
    known = get_scorer_names()
    if name in known:
        return _from_scorer(get_scorer(name)).with_traits(name=name)
    if f"neg_{name}" in known:
        return _named(f"neg_{name}").negated().with_traits(name=name)
    own = [*OWN_METRICS, *SYNONYMS]
    names = [*own, *known, *(other[4:] for other in known if other.startswith("neg_"))]
    close = [other for other in names if name.lower() in other][:3]
    close = close or difflib.get_close_matches(name.lower(), names)
    hint = f"Did you mean {listing(close)}? " if close else ""
    raise ValueError(
        f"scoring={name!r} is not a known metric. {hint}Valid are the names in "
        f"sklearn.metrics.get_scorer_names(), with or without 'neg_', and {', '.join(own)}."
    )


def _from_scorer(scorer: Any) -> Metric:
    parts = take_apart(scorer)
    if parts is None:
        name = _name_of(scorer)
        if _takes_predictions(scorer):
            shown = name if name.isidentifier() and hasattr(scorer, "__name__") else "function"
            raise TypeError(
                f"scoring holds {name}, a function of (y_true, y_pred), where a scorer of "
                f"(estimator, X, y) is needed. Write make_scorer({shown}), with "
                "greater_is_better=False for a loss and response_method='predict_proba' for "
                "probabilities."
            )
        return ReplayedScorer(scorer).with_traits(name=name.strip("<>"), identity=scorer)
    if isinstance(parts.function, MetricFunction):
        metric = parts.function.metric.with_event(parts.kwargs.get("pos_label"))
        name, sources = metric.name, parts.requests
        if sources and metric.traits.columns:
            is_query = metric.traits.scores_groups
            metric = Requesting(
                metric, {k: v for k, v in sources.items() if k != "groups" or not is_query}
            )
    else:
        metric = kernel_for(parts) or ReplayedFunction(parts, kernel_of(parts.function))
        metric, name = metric.with_traits(identity=_identity(parts)), _name_of(parts.function)
    if parts.weights is not None:
        metric = Reweighted(metric, parts.weights)
    if parts.sign < 0:
        return metric.negated().with_traits(name=f"neg_{name.strip('<>')}")
    return metric.with_traits(name=name.strip("<>"))


def _name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _takes_predictions(function: Any) -> bool:
    """Whether a callable is a metric of (y_true, y_pred), by the number and names of parameters."""
    parameters = list(parameters_of(function).values())
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if positional and _OUTCOME.fullmatch(positional[0].name):
        return True
    if not parameters or any(p.kind == p.VAR_POSITIONAL for p in parameters):
        return False
    if len(positional) < 3:
        return True
    first, second, third = positional[:3]
    is_scorer = _ESTIMATOR.fullmatch(first.name) or second.name == "X"
    return third.default is not third.empty and not (is_scorer or _OUTCOME.fullmatch(third.name))


def _identity(parts: ScorerParts) -> Hashable:
    """The function, and those of its arguments that are not its defaults."""
    function, arguments = unbind(parts.function, parts.kwargs)
    defaults = {k: p.default for k, p in parameters_of(function).items()} if arguments else {}
    options = [
        (str(key), _content(value))
        for key, value in arguments.items()
        if not (key == "pos_label" and value is None)
        and (key not in defaults or _content(value) != _content(defaults[str(key)]))
    ]
    if parts.weights not in (None, "sample_weight"):
        options.append(("sample_weight", parts.weights))
    return function, tuple(sorted(options)), tuple(sorted(parts.requests.items()))


def _content(value: Any) -> Hashable:
    """A repr would not do: it shortens arrays, and hides the state of most objects."""
    if isinstance(value, str | int | float | None):
        return value
    try:
        return str(joblib.hash(value))
    except Exception:  # noqa: BLE001 - what cannot be pickled equals only itself
        return id(value)


def _default_metric(estimators: Sequence[Any]) -> Metric:
    if not estimators:
        raise ValueError(
            "scoring is needed with precomputed predictions. Try 'roc_auc', 'brier_score' or "
            "'log_loss' for probabilities, 'accuracy' or 'f1' for labels, 'mean_squared_error' "
            "for numbers, 'mean_loss' for per-row losses, or 'mean_score' for per-row scores."
        )
    first, *others = (_meaning_of_score(estimator) for estimator in estimators)
    meaning = first.traits.meaning, first.traits.sign
    if any((other.traits.meaning, other.traits.sign) != meaning for other in others):
        raise ValueError(
            "The models have different score methods, which need not measure the same thing. "
            "Pass scoring, so that all are scored alike."
        )
    return first


def _meaning_of_score(estimator: Any) -> Metric:
    """What ``estimator.score`` computes."""
    if isinstance(estimator, FrozenEstimator):
        return _meaning_of_score(estimator.estimator)
    if not hasattr(estimator, "score"):
        last = estimator.steps[-1][1] if isinstance(estimator, Pipeline) else estimator
        raise TypeError(f"{type(last).__name__} has no score method. Pass scoring.")
    method = getattr(estimator.score, "__func__", estimator.score)
    if usual := _USUAL_SCORES.get(method):
        return _named(usual)
    # A subclass, or another library's search, may score in its own way.
    library = (getattr(method, "__module__", None) or "").partition(".")[0]
    if isinstance(estimator, Pipeline) and library in ("sklearn", "imblearn"):
        return _meaning_of_score(estimator.steps[-1][1])
    # Searches and the likes of LogisticRegressionCV score with their own `scoring`.
    scoring = getattr(estimator, "scoring", None)
    inner = getattr(estimator, "best_estimator_", getattr(estimator, "estimator", None))
    if library == "sklearn" and hasattr(estimator, "error_score") and hasattr(estimator, "refit"):
        if scoring is None:
            return _meaning_of_score(inner)
        if isinstance(scoring, Mapping | list | tuple | set) and isinstance(estimator.refit, str):
            scoring = scoring[estimator.refit] if isinstance(scoring, Mapping) else estimator.refit
        return read_metric(scoring, "scoring=None")
    of_inner = _meaning_of_score(inner).traits.meaning if hasattr(inner, "score") else None
    identity = (method, _content(scoring), of_inner, _chosen_measure(estimator))
    return ReplayedScorer(own_score).with_traits(identity=identity)


def _chosen_measure(estimator: Any) -> Hashable:
    """The parameter that picks the metric, where one ``score`` method computes several."""
    powers = {PoissonRegressor: 1, GammaRegressor: 2, TweedieRegressor: None}
    for kind, power in powers.items():
        if isinstance(estimator, kind):
            return estimator.power if power is None else power
    if hasattr(estimator, "eval_metric"):  # XGBoost's ranker
        is_map = getattr(estimator, "objective", None) == "rank:map"
        return _content(estimator.eval_metric or ("map" if is_map else None))
    return None


def score_sample(metric: Metric, sample: Sample, model: Model) -> float:
    """One model's score on rows that are each their own unit."""
    evaluate = metric.evaluator(sample, metric.predict_all([model], sample.outcome))
    with np.errstate(all="ignore"):
        return float(evaluate(Batch.observed(sample.n_rows))[0, 0])


class MetricFunction:
    """A metric as the function of (y_true, y_pred) that ``make_scorer`` takes."""

    def __init__(self, metric: Metric) -> None:
        self.metric = metric
        self.__name__ = metric.name

    def __call__(
        self,
        y_true: Any,
        y_pred: Any,
        *,
        sample_weight: Any = None,
        pos_label: Any = None,
        **columns: Any,
    ) -> float:
        metric, model = self.metric, Precomputed("y_pred", y_pred)
        has_classes = True if metric.traits.needs == "classes" or pos_label is not None else None
        is_open = metric.traits.is_users and not has_classes
        outcome = free_outcome(y_true, [model.array]) if is_open else None
        outcome = outcome or read_outcome(y_true, has_classes=has_classes, pos_label=pos_label)
        if outcome.is_binary and outcome.positive is None and metric.traits.is_symmetric:
            outcome = replace(outcome, positive=1)  # whose scores scikit-learn then passes
        unit = np.arange(len(outcome.values), dtype=np.uint32)
        weight = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
        sample = Sample(self._with_columns(outcome, columns), unit, weight)
        if metric.traits.scores_groups:
            metric.check_cohort(sample)
        return score_sample(metric, sample, model)

    @property
    def needed(self) -> tuple[str, ...]:
        """The metadata without which it cannot score."""
        traits = self.metric.traits
        return traits.needed_columns + ("groups",) * traits.scores_groups

    def _with_columns(self, outcome: Outcome, given: dict[str, Any]) -> Outcome:
        if missing := [name for name in self.needed if given.get(name) is None]:
            raise ValueError(
                f"The scorer of {self.metric.name!r} needs {listing(missing)}, which only metadata "
                "routing can bring: call sklearn.set_config(enable_metadata_routing=True), and "
                f"pass it as in search.fit(X, y, {missing[0]}=column)."
            )
        columns = {k: read_column(v, k) for k, v in given.items() if v is not None}
        check_pairing({"y": outcome.values} | columns, len(outcome.values))
        is_of_groups = self.metric.traits.scores_groups
        group = factorize(columns.pop("groups"), "groups")[0] if is_of_groups else None
        return replace(outcome, columns=columns, group=group)


def as_scorer(scoring: Any, *, pos_label: Any = None) -> Any:
    """Turn a metric into an ordinary scikit-learn scorer, for which greater is better.

    Parameters
    ----------
    scoring : str or metric
        One entry of ``scoring`` that has a better direction. Losses are negated.
    pos_label : label, default=None
        The event, where y is binary and not coded 0/1, -1/1 or as booleans.

    Returns
    -------
    scorer : callable
        For ``GridSearchCV``, ``cross_validate`` and the like. It takes ``sample_weight``. With
        metadata routing on, it requests the metric's columns, and ``groups`` if it scores those.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_pairboot import as_scorer
    >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
    >>> as_scorer("gini")(LogisticRegression().fit(X, y), X, y)
    0.5
    """
    entry = read_entry(scoring)
    if (scorer := entry.to_scorer()) is not None:
        return scorer
    if isinstance(entry, GivenMean):
        raise ValueError(
            f"{entry.name!r} reads {entry.nouns} from X, so it cannot score an estimator."
        )
    metric = read_metric(entry, "as_scorer")
    if metric.traits.direction == "target":
        raise ValueError(
            f"{metric.name!r} is best at {metric.traits.target}, not at its highest, so it has no "
            "better direction and cannot rank models. Use a loss such as 'log_loss' or "
            "'brier_score'."
        )
    is_loss = metric.traits.direction == "lower"
    if isinstance(scoring, str):
        scoring = SYNONYMS.get(scoring, scoring)
    if isinstance(scoring, str) and scoring not in OWN_METRICS and pos_label is None:
        return get_scorer(f"neg_{scoring}" if is_loss else scoring)
    if callable(scoring) and not is_loss and pos_label is None:
        return scoring
    if isinstance(metric, ReplayedScorer):
        raise ValueError("pos_label cannot reach a callable of (estimator, X, y). Leave it out.")
    function = MetricFunction(metric)
    scorer = make_scorer(
        function,
        response_method=metric.traits.methods,
        greater_is_better=not is_loss,
        **({} if pos_label is None else {"pos_label": pos_label}),
    )
    if names := {*function.needed, *metric.traits.columns} - {ANY_COLUMN}:
        with config_context(enable_metadata_routing=True):
            # Left unset, weights that a search is given raise an error, as for any scorer.
            scorer.set_score_request(sample_weight=None, **dict.fromkeys(sorted(names), True))
    return scorer
