"""The entries of ``scoring`` for censored outcomes, which are also scikit-learn scorers."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, Literal, NoReturn, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest

from ..._cohort.cohort import Sample
from ..._cohort.columns import listing
from ..._cohort.pairing import check_pairing, count_rows
from ..._cohort.weights import read_weights
from ..._compat import TakesWeights
from ..._metrics.base import Metric, ScoringEntry
from ..._metrics.decisions import read_thresholds
from ..._metrics.scoring import score_sample
from ..._predict.fitted import Fitted
from ..._predict.model import Model
from .._censoring.models import Censoring, KaplanMeier, read_censoring
from .._outcomes.paths import read_histories
from .._outcomes.targets import FirstExit, Landmark, Question, Target, read_horizons, read_question
from .._risks.estimators import library_of
from .base import CensoredMetric
from .decisions import NetBenefitAt, ObservedExpectedAt
from .scores import AucAt, BrierAt, BrierOverTime, HarrellConcordance, IpaAt, UnoConcordance

_PARAMETERS = """\
    Parameters
    ----------
    horizons : float or array-like of shape (n_horizons,)
        Increasing times, in the unit of ``y``. Precomputed risks have a column for each,
        matched by the number in its name if it has one.
    target : int, State, Transition or FirstExit, default=1
        A cause or, for `Paths`, what is predicted.
    landmark : Landmark, default=None
        Score only those who are still followed, and in a given state, at a time.
    censoring : KaplanMeier or Cox, default=None
        By default ``KaplanMeier()``. It is fitted again in every resample and segment.
"""


class CensoredScoring(TakesWeights, ScoringEntry, BaseEstimator):
    """A metric for each horizon. `BaseEstimator` gives it parameters, cloning and a repr."""

    _metric: type[CensoredMetric]

    def __init__(
        self,
        horizons: Any,
        *,
        target: Target = 1,
        landmark: Landmark | None = None,
        censoring: Censoring | None = None,
    ) -> None:
        self.horizons = horizons
        self.target = target
        self.landmark = landmark
        self.censoring = censoring

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__doc__:  # Python 3.13 strips the indentation of docstrings, earlier ones do not
            is_indented = "    {parameters}\n" in cls.__doc__
            shared = _PARAMETERS if is_indented else textwrap.dedent(_PARAMETERS)
            cls.__doc__ = cls.__doc__.replace("    " * is_indented + "{parameters}\n", shared)

    def _question(self) -> Question:
        return read_question(self.target, self.landmark, read_horizons(self.horizons))

    def _metrics(self) -> list[CensoredMetric]:
        question, censoring = self._question(), read_censoring(self.censoring)
        return [self._metric(question, censoring, k) for k in range(len(question.horizons))]

    def expand(self, models: Sequence[Model]) -> list[Metric]:
        """The metrics that a comparison computes."""
        return list(self._metrics())

    @property
    def names(self) -> list[str]:
        """The labels of the metrics, for ``aggregate``, ``margin`` and the tables."""
        return [metric.name for metric in self._metrics()]

    def to_scorer(self) -> Self:
        """Itself, if it is a single metric."""
        if len(self.names) > 1:
            raise ValueError(
                f"A scorer gives one number, but {self!r} holds {listing(self.names)}. Keep one "
                "horizon or threshold, or use IntegratedBrier."
            )
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for ``sample_weight``: a weighted fit must not be scored without its weights."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def __call__(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any = None
    ) -> float | dict[str, float]:
        """Score a fitted estimator so that greater is better: Brier scores are negated.

        The censoring model is fitted on `y`. Several horizons give a dict by name, which
        scikit-learn takes as several metrics.
        """
        metrics = self._metrics()
        # hazardous takes no column named "cause", and has itself read the codes as causes.
        outcome = read_histories(y, are_causes=library_of(estimator) == "hazardous")
        inputs = {"X": X, "y": outcome.paired_by(y), "sample_weight": sample_weight}
        n_rows = count_rows(X, "X")
        check_pairing({name: data for name, data in inputs.items() if data is not None}, n_rows)
        weight = read_weights(sample_weight, "sample_weight")
        sample = Sample(outcome, np.arange(n_rows, dtype=np.uint32), weight)
        metrics[0].check_cohort(sample)
        model, scores = Fitted(type(estimator).__name__, estimator, X), {}
        for metric in metrics:
            score = score_sample(metric, sample, model) * (-1 if metric.traits.is_loss else 1)
            scores[metric.name] = score if math.isfinite(score) else math.nan
            sample.forget()
        return scores if len(scores) > 1 else scores[metrics[0].name]


class Brier(CensoredScoring):
    """The mean squared error of the predicted risks, weighted for censoring. Lower is better.

    {parameters}

    Examples
    --------
    >>> from sklearn_pairboot.survival import Brier
    >>> Brier([12, 24], target=2).names
    ['brier[2]@12', 'brier[2]@24']
    """

    _metric = BrierAt


class AUC(CensoredScoring):
    """The chance that a case by the horizon has a higher risk than a control.

    Controls include those with a competing event. Any scores will do in place of risks, and one
    column may serve all horizons.

    {parameters}

    Examples
    --------
    >>> from sklearn_pairboot.survival import AUC, KaplanMeier
    >>> AUC(12, censoring=KaplanMeier(strata="centre")).names
    ['auc[1]@12']
    """

    _metric = AucAt


class IPA(CensoredScoring):
    """The index of prediction accuracy: 1 - Brier / the Brier score of the average risk.

    The average is each resample's own Kaplan-Meier or Aalen-Johansen risk. Higher is better.

    {parameters}

    Examples
    --------
    >>> from sklearn_pairboot.survival import IPA
    >>> IPA(12).names
    ['ipa[1]@12']
    """

    _metric = IpaAt


class IntegratedBrier(CensoredScoring):
    """The mean Brier score from the first horizon to the last, by trapezoids. One metric.

    {parameters}

    Examples
    --------
    >>> from sklearn_pairboot.survival import IntegratedBrier
    >>> IntegratedBrier([6, 12, 18, 24]).names
    ['integrated_brier[1]@6-24']
    """

    def _metrics(self) -> list[CensoredMetric]:
        question = self._question()
        if len(question.horizons) < 2:
            raise ValueError("IntegratedBrier needs at least two horizons. For one, use Brier.")
        return [BrierOverTime(question, read_censoring(self.censoring), len(question.horizons) - 1)]


class ObservedExpected(CensoredScoring):
    """The observed risk by the horizon over the mean predicted risk. 1 is ideal.

    The observed risk is Kaplan-Meier's or, with competing causes, Aalen-Johansen's. Above 1, the
    model predicts too little. It has no better direction, so it is no scorer for a search.

    {parameters}

    Examples
    --------
    >>> from sklearn_pairboot.survival import ObservedExpected
    >>> ObservedExpected([12, 24]).names
    ['observed_expected[1]@12', 'observed_expected[1]@24']
    """

    _metric = ObservedExpectedAt

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> NoReturn:
        """Raise, as `to_scorer` does."""
        self.to_scorer()

    def to_scorer(self) -> NoReturn:
        """Raise: a search would favour the model that predicts the least."""
        raise ValueError(
            "ObservedExpected is ideal at 1, but a scorer's greater value must be the better. Use "
            "Brier to choose a model, and ObservedExpected in a comparison."
        )


class NetBenefit(CensoredScoring):
    """What treating those with ``risk >= t`` gains, in cases per subject. Higher is better.

    That is the share treated, times ``F - (1 - F) * t / (1 - t)``, where F is their own
    Kaplan-Meier or Aalen-Johansen risk by the horizon. Treating nobody scores 0.

    Parameters
    ----------
    horizon : float
        In the unit of ``y``.
    thresholds : float or array-like of shape (n_thresholds,)
        The risks t at which one would treat, from 0 to below 1. Each is a metric.
    target : int, State, Transition or FirstExit, default=1
        A cause or, for `Paths`, what is predicted.
    landmark : Landmark, default=None
        Score only those who are still followed, and in a given state, at a time.
    censoring : KaplanMeier or Cox, default=None
        With strata or covariates, and under delayed entry, the treated cases and controls are
        counted with the weights of the whole sample instead.

    Examples
    --------
    >>> from sklearn_pairboot.survival import NetBenefit
    >>> NetBenefit(60, [0.1, 0.2]).names
    ['net_benefit[1]@60 (risk>=0.1)', 'net_benefit[1]@60 (risk>=0.2)']
    """

    def __init__(
        self,
        horizon: float,
        thresholds: Any,
        *,
        target: Target = 1,
        landmark: Landmark | None = None,
        censoring: Censoring | None = None,
    ) -> None:
        self.horizon = horizon
        self.thresholds = thresholds
        self.target = target
        self.landmark = landmark
        self.censoring = censoring

    def _metrics(self) -> list[CensoredMetric]:
        if len(horizons := read_horizons(self.horizon)) > 1:
            raise ValueError(
                f"NetBenefit takes one horizon, got {listing(horizons)}. Put one NetBenefit for "
                "each in scoring."
            )
        question = read_question(self.target, self.landmark, horizons)
        censoring, given = read_censoring(self.censoring), read_thresholds(self.thresholds)
        ordered = tuple(sorted(given))
        return [NetBenefitAt(question, censoring, ordered, ordered.index(t)) for t in given]


class Concordance(CensoredScoring):
    """The chance that, of two subjects, the one with the earlier event has the higher risk.

    It is cause-specific: other causes count as censoring. Any scores will do in place of risks,
    and one column may serve all horizons.

    Parameters
    ----------
    horizons : float, array-like of shape (n_horizons,) or None
        Only events up to a horizon count; with None, all do.
    target : int or FirstExit, default=1
        The event.
    weighting : {"uno", "harrell"}, default="uno"
        Uno's weighs pairs by a Kaplan-Meier curve of censoring, fitted again in every resample.
        Harrell's does not, so its value depends on how much is censored.
    landmark : Landmark, default=None
        Score only those who are still followed at a time.

    Examples
    --------
    >>> from sklearn_pairboot.survival import Concordance
    >>> Concordance(12).names + Concordance(None, weighting="harrell").names
    ['concordance[1]@12', 'harrell_concordance[1]']
    """

    def __init__(
        self,
        horizons: Any,
        *,
        target: int | FirstExit = 1,
        weighting: Literal["uno", "harrell"] = "uno",
        landmark: Landmark | None = None,
    ) -> None:
        self.horizons = horizons
        self.target = target
        self.weighting = weighting
        self.landmark = landmark

    def _metrics(self) -> list[CensoredMetric]:
        kinds = {"uno": UnoConcordance, "harrell": HarrellConcordance}
        if self.weighting not in list(kinds):
            raise ValueError(f"weighting must be 'uno' or 'harrell', got {self.weighting!r}.")
        horizons = (math.inf,) if self.horizons is None else read_horizons(self.horizons)
        question = read_question(self.target, self.landmark, horizons)
        if not isinstance(question.target, int | FirstExit):
            raise ValueError(
                f"Concordance orders times to one event, so its target is a cause or a FirstExit, "
                f"not {self.target!r}. Use AUC for that."
            )
        return [kinds[self.weighting](question, KaplanMeier(), k) for k in range(len(horizons))]
