"""Which kernel computes which name or scikit-learn function."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn import metrics

from .._compat import ScorerParts, function_of
from .._predict.model import PREDICT
from . import confusion, probability, ranking, regression
from .arguments import parameters_of, unbind
from .base import Metric
from .calibration import ObservedExpected, Recalibrated
from .means import GivenMean, RootMean
from .multiclass import OneVsOne, OneVsRest
from .smooth import Ici

Builder = Callable[..., Metric | None]
"""Takes the keyword arguments that its kernel honours. Returns None for values that it does not."""

OWN_METRICS: dict[str, Callable[[], Metric]] = {
    "gini": ranking.Gini,
    "ks": ranking.KolmogorovSmirnov,
    "lorenz_gini": ranking.LorenzGini,
    "normalized_gini": ranking.NormalizedGini,
    "observed_expected": ObservedExpected,
    "calibration_intercept": partial(Recalibrated, is_slope=False),
    "calibration_slope": partial(Recalibrated, is_slope=True),
    "ici": Ici,
    "specificity": partial(confusion.OfOtherClass, miss=1, alarm=0),
    "negative_predictive_value": partial(confusion.OfOtherClass, miss=0, alarm=1),
    "mean_loss": partial(GivenMean, is_loss=True),
    "mean_score": partial(GivenMean, is_loss=False),
}

SYNONYMS = {
    "sensitivity": "recall",
    "ppv": "precision",
    "positive_predictive_value": "precision",
    "npv": "negative_predictive_value",
    "accuracy_ratio": "gini",
}


def _class_ratio(
    miss: float,
    alarm: float,
    /,
    average: Any = "binary",
    zero_division: Any = "warn",
    pos_label: Any = None,
) -> Metric | None:
    if average not in ("binary", "micro", "macro", "weighted", "samples"):
        return None
    ratio = confusion.ClassRatio(miss, alarm, average, zero_division)
    if average != "samples":
        return ratio.with_traits(pos_label=pos_label if average == "binary" else None)
    if math.isnan(ratio.zero_division):
        return None
    return confusion.LabelMean(partial(confusion.ratio_within_row, ratio), is_loss=False)


def _f_beta(
    beta: float, average: Any = "binary", zero_division: Any = "warn", pos_label: Any = None
) -> Metric | None:
    alarm = 1 / (1 + beta**2)
    return _class_ratio(1 - alarm, alarm, average, zero_division, pos_label)


def _roc_auc(average: Any = "macro", multi_class: str = "raise", max_fpr: Any = None) -> Any:
    averages = ("macro", "weighted") if multi_class == "ovo" else ("macro", "weighted", "micro")
    is_known = average in averages and multi_class in ("raise", "ovr", "ovo")
    if is_known and max_fpr not in (None, 1):
        return ranking.PartialAuc(max_fpr, average=average)
    kinds = {"raise": ranking.RocAuc, "ovr": OneVsRest, "ovo": OneVsOne}
    return kinds[multi_class](average) if is_known else None


def _average_precision(average: Any = "macro", pos_label: Any = None) -> Metric | None:
    if average not in ("macro", "weighted", "micro"):
        return None
    return ranking.AveragePrecision(average).with_traits(pos_label=pos_label)


def _brier(pos_label: Any = None, scale_by_half: Any = "auto") -> probability.BrierLoss:
    return probability.BrierLoss(scale_by_half).with_traits(pos_label=pos_label)


_OF_PREDICTIONS: dict[str, Builder] = {
    "mean_squared_error": lambda: regression.Deviance(0),
    "root_mean_squared_error": lambda: RootMean(regression.Deviance(0)),
    "mean_absolute_error": regression.RegressionLoss,
    "mean_absolute_percentage_error": regression.PercentageError,
    "mean_squared_log_error": regression.SquaredLogError,
    "root_mean_squared_log_error": lambda: RootMean(regression.SquaredLogError()),
    "mean_pinball_loss": regression.Pinball,
    "mean_poisson_deviance": lambda: regression.Deviance(1),
    "mean_gamma_deviance": lambda: regression.Deviance(2),
    "mean_tweedie_deviance": regression.Deviance,
    "median_absolute_error": lambda: regression.ErrorQuantile(0.5),
    "max_error": lambda: regression.ErrorQuantile(1.0),
    "r2_score": lambda: regression.DevianceExplained(regression.Deviance(0)),
    "explained_variance_score": regression.ExplainedVariance,
    "d2_tweedie_score": lambda power=0: regression.DevianceExplained(regression.Deviance(power)),
    "d2_pinball_score": lambda alpha=0.5: regression.PinballExplained(regression.Pinball(alpha)),
    "d2_absolute_error_score": lambda: regression.PinballExplained(regression.Pinball()),
    "accuracy_score": lambda: confusion.LabelMean(confusion.all_right, is_loss=False),
    "zero_one_loss": lambda: confusion.LabelMean(confusion.any_wrong, is_loss=True),
    "hamming_loss": lambda: confusion.LabelMean(confusion.share_wrong, is_loss=True),
    "precision_score": partial(_class_ratio, 0, 1),
    "recall_score": partial(_class_ratio, 1, 0),
    "f1_score": partial(_class_ratio, 0.5, 0.5),
    "jaccard_score": partial(_class_ratio, 1, 1),
    "fbeta_score": _f_beta,
    "balanced_accuracy_score": confusion.BalancedAccuracy,
    "matthews_corrcoef": lambda: confusion.Agreement(is_correlation=True),
    "cohen_kappa_score": lambda: confusion.Agreement(is_correlation=False),
}

_OF_SCORES: dict[str, Builder] = {
    "roc_auc_score": _roc_auc,
    "average_precision_score": _average_precision,
    "top_k_accuracy_score": probability.TopKAccuracy,
    "brier_score_loss": _brier,
    "log_loss": probability.LogLoss,
    "d2_brier_score": lambda pos_label=None: probability.ProbabilitySkill(_brier(pos_label)),
    "d2_log_loss_score": lambda: probability.ProbabilitySkill(probability.LogLoss()),
}


def _by_function(builders: dict[str, Builder]) -> dict[int, Builder]:
    return {id(getattr(metrics, n)): build for n, build in builders.items() if hasattr(metrics, n)}


_PREDICTION_KERNELS = _by_function(_OF_PREDICTIONS)
_SCORE_KERNELS = _by_function(_OF_SCORES)

# scikit-learn exposes the two likelihood ratios as scorers only.
_PREDICTION_KERNELS |= {
    id(function_of("positive_likelihood_ratio")): lambda: confusion.LikelihoodRatio(True),
    id(function_of("neg_negative_likelihood_ratio")): lambda: confusion.LikelihoodRatio(False),
}


def kernel_of(function: Callable[..., Any]) -> Metric | None:
    """The kernel of a function's default form, which tells what kind of metric it is."""
    function, arguments = unbind(function, {})
    if 0 in arguments:  # y or the predictions would land in another's place
        return None
    build = _SCORE_KERNELS.get(id(function)) or _PREDICTION_KERNELS.get(id(function))
    return None if build is None else build(1) if build is _f_beta else build()


def kernel_for(parts: ScorerParts) -> Metric | None:
    """The kernel that computes exactly what the scorer's function does, if there is one."""
    function, arguments = unbind(parts.function, parts.kwargs)
    of_scores = set(parts.methods) <= {"predict_proba", "decision_function"}
    if parts.requests or (not of_scores and parts.methods != PREDICT):
        return None
    build = (_SCORE_KERNELS if of_scores else _PREDICTION_KERNELS).get(id(function))
    if build is None:
        return None
    kwargs = {}
    if arguments:
        defaults, honoured = parameters_of(function), parameters_of(build)
        for key, value in arguments.items():
            if not isinstance(key, str) or key not in defaults:
                return None
            if key in honoured:
                kwargs[key] = value
            elif repr(value) != repr(defaults[key].default):
                return None
    if build is _f_beta and "beta" not in kwargs:
        return None
    metric = build(**kwargs)
    return None if metric is None else metric.with_traits(methods=parts.methods)
