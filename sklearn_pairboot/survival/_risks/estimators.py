"""Risks from fitted estimators: scikit-survival's, hazardous's, and any with ``predict_risk``."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ..._cohort.columns import listing
from ..._cohort.pairing import count_rows
from ..._counts import Array
from ..._predict.fitted import Fitted
from ..._predict.isolation import private_copy
from ..._predict.rows import take_rows
from .._outcomes.targets import Question, time_text

INCIDENCE, SURVIVAL = "predict_cumulative_incidence", "predict_survival_function"
OWN = "predict_risk"
_CHUNK = 1024  # rows whose whole survival curves are held at once


def library_of(estimator: Any) -> str | None:
    """The package of the final estimator, fitted or not, if it needs y in a form of its own."""
    if isinstance(estimator, Pipeline):
        return library_of(estimator.steps[-1][1])
    packages = [kind.__module__.partition(".")[0] for kind in type(estimator).__mro__]
    if known := {"sksurv", "hazardous"}.intersection(packages):
        return min(known)
    is_wrapper = packages[0] == "sklearn" and hasattr(estimator, "estimator")
    return library_of(estimator.estimator) if is_wrapper else None


def _steps(estimator: Any) -> list[Any]:
    """The fitted steps inside any pipelines and searches, which pass on few methods."""
    if hasattr(type(estimator), OWN):
        return [estimator]  # a user's subclass or wrapper, whatever it holds
    if isinstance(estimator, FrozenEstimator):
        return _steps(estimator.estimator)
    if isinstance(estimator, Pipeline):
        *leading, last = (step for _, step in estimator.steps)
        # Samplers, which have no transform, act only in fitting.
        return [step for step in leading if hasattr(step, "transform")] + _steps(last)
    if hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_)
    return [estimator]


def _features(model: Fitted) -> Any:
    """What the final step is given."""
    X = private_copy(model.X)
    for step in _steps(model.estimator)[:-1]:
        X = step.transform(X)
    return X


def curve_method(model: Fitted) -> str | None:
    """The method by which the model predicts probabilities over time, if it does."""
    estimator = _steps(model.estimator)[-1]
    if library_of(estimator) == "sksurv" and not (
        getattr(estimator, "fit_baseline_model", True)
        and getattr(estimator, "loss", "coxph") == "coxph"
        and not getattr(estimator, "low_memory", False)
    ):
        return None  # the method is there, but raises
    return next((name for name in (INCIDENCE, SURVIVAL) if hasattr(estimator, name)), None)


def has_own_risks(model: Fitted) -> bool:
    """Whether the model answers each question itself."""
    return hasattr(_steps(model.estimator)[-1], OWN)


def own_risks(model: Fitted, question: Question) -> Any:
    """What ``predict_risk`` gives."""
    estimator, (target, landmark, horizons) = _steps(model.estimator)[-1], question
    return estimator.predict_risk(
        _features(model), np.array(horizons), target=target, landmark=landmark
    )


def risk_scores(model: Fitted) -> Array:
    """What ``predict`` gives, as scores that rise with the risk."""
    estimator = _steps(model.estimator)[-1]
    if library_of(estimator) != "sksurv":
        raise TypeError(
            f"{model.subject} ({type(estimator).__name__}) gives no risks at these horizons by "
            f"{INCIDENCE}, {SURVIVAL} or predict_risk, and its predict could be a risk or a time. "
            "Pass precomputed scores, higher for higher risk."
        )
    scores = np.asarray(model.output("predict"))
    # scikit-survival marks the estimators that predict a time, and negates them in its own score.
    return scores if getattr(estimator, "_predict_risk_score", True) else -scores


def curve_risks(
    model: Fitted, question: Question, labels: Sequence[Hashable], eligible: Array
) -> Array:
    """The target's probability at each horizon, given no event by any landmark.

    Boosted curves need not be monotone, so conditional risks may leave the unit interval.
    """
    landmark, state = question.landmark, question.state
    times = question.horizons if landmark is None else (landmark.time, *question.horizons)
    if curve_method(model) == INCIDENCE:
        survival, risks = _incidence(model, times, state, labels)
    else:
        survival = model.derived(
            (SURVIVAL, times), lambda model: np.array(list(_survival(model, np.array(times))))
        )
        risks = survival if state == 0 else 1 - survival
    if landmark is None:
        return risks
    remaining = np.where(eligible, survival[:, 0], 1.0)[:, None]
    if (is_ruled_out := remaining[:, 0] == 0).any():
        raise ValueError(
            f"{model.subject} gives {is_ruled_out.sum()} subject(s) no chance of being free of "
            f"events at the landmark {time_text(landmark.time)}, though they are (the first is row "
            f"{is_ruled_out.argmax()}), so it has no risks for them. Choose an earlier landmark, "
            "or smooth the model."
        )
    return (risks[:, 1:] if state == 0 else risks[:, 1:] - risks[:, :1]) / remaining


def _incidence(
    model: Fitted, times: tuple[float, ...], cause: Any, labels: Sequence[Any]
) -> tuple[Array, Array]:
    """Survival, and the cumulative incidence of `cause`."""
    estimator = _steps(model.estimator)[-1]
    curves = model.derived(
        (INCIDENCE, times),
        lambda model: np.array(getattr(estimator, INCIDENCE)(_features(model), np.array(times))),
    )
    # Without event_ids_, a cause is a position, and a model that omits survival would shift them.
    known = np.asarray(getattr(estimator, "event_ids_", [])).tolist()
    n_curves = len(known) or max(labels) + 1
    if curves.ndim != 3 or curves.shape[1] < n_curves or curves.shape[2] != len(times):
        raise ValueError(
            f"{model.subject} gives a {INCIDENCE} of shape {curves.shape}, where "
            f"(n_subjects, 1 + n_causes, n_times) is needed, with survival first: here, "
            f"{n_curves} curves at {len(times)} time(s)."
        )
    known = known or list(range(curves.shape[1]))
    if cause not in known:
        raise ValueError(
            f"{model.subject} knows the causes {listing(known[1:])}, but the target is {cause!r}. "
            "Code y as it was coded in training."
        )
    return curves[:, 0], curves[:, known.index(cause)]


def _survival(model: Fitted, times: Array) -> Iterator[Array]:
    """Each subject's survival at `times`."""
    predict, X = getattr(_steps(model.estimator)[-1], SURVIVAL), _features(model)
    rows = np.arange(count_rows(X, "X"))
    for start in rows[::_CHUNK]:
        for curve in predict(take_rows(X, rows[start : start + _CHUNK])):
            if not (callable(curve) and hasattr(curve, "x")):
                raise TypeError(
                    f"{model.subject} gives no step functions like scikit-survival's from "
                    f"{SURVIVAL}. Pass one minus its survival at the horizons as precomputed "
                    "predictions."
                )
            if times[-1] > curve.x[-1]:
                raise ValueError(
                    f"{model.subject} was trained on follow-up to {time_text(curve.x[-1])}, so it "
                    f"cannot predict at {time_text(times[-1])}. Choose earlier horizons."
                )
            # Before its first step a curve would repeat that step's value.
            yield np.where(times < curve.x[0], 1.0, curve(times))
