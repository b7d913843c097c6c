"""Risks from fitted estimators: scikit-survival's, hazardous's, and any with ``predict_risk``."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from .._cohort.columns import listing
from .._cohort.pairing import count_rows
from .._counts import Array
from .._predict.fitted import Fitted
from ._targets import Move, Question, State, time_text

_CHUNK = 1024  # rows whose whole survival curves are held at once
_CURVES = ("predict_cumulative_incidence", "predict_survival_function")


def library_of(estimator: Any) -> str | None:
    """The package of the final estimator, fitted or not, if it needs y in a form of its own."""
    if isinstance(estimator, Pipeline):
        return library_of(estimator.steps[-1][1])
    library = type(estimator).__module__.partition(".")[0]
    if library in ("sksurv", "hazardous"):
        return library
    return (
        library_of(estimator.estimator)
        if library == "sklearn" and hasattr(estimator, "estimator")
        else None
    )


def final_step(model: Fitted) -> tuple[Any, Any]:
    """The estimator inside any pipelines and searches, which pass on few methods, and its input."""

    def unwrap() -> tuple[Any, Any]:
        estimator, X = model.estimator, model.X
        while True:
            if isinstance(estimator, FrozenEstimator):
                estimator = estimator.estimator
            elif isinstance(estimator, Pipeline):
                for _, step in estimator.steps[:-1]:
                    # Samplers, which have no transform, act only in fitting.
                    X = step.transform(X) if hasattr(step, "transform") else X
                estimator = estimator.steps[-1][1]
            elif hasattr(estimator, "best_estimator_"):
                estimator = estimator.best_estimator_
            else:
                return estimator, X

    return model.shared("final step", unwrap)


def has_curves(model: Fitted) -> bool:
    """Whether the model predicts a time to an event, as opposed to a score alone."""
    return any(hasattr(final_step(model)[0], method) for method in _CURVES)


def _kept(model: Fitted, key: tuple[Any, ...], predict: Any) -> Any:
    if key not in model.outputs:
        model.outputs[key] = predict()
    return model.outputs[key]


def own_risks(model: Fitted, question: Question) -> Any:
    """What ``predict_risk`` gives; None if the estimator has no such method."""
    estimator, X = final_step(model)
    if not hasattr(estimator, "predict_risk"):
        return None
    target, landmark, horizons = question
    return _kept(
        model,
        ("predict_risk", *question),
        lambda: estimator.predict_risk(X, np.array(horizons), target=target, landmark=landmark),
    )


def risk_scores(model: Fitted) -> Array:
    """What ``predict`` gives, as scores that rise with the risk."""
    estimator = final_step(model)[0]
    if library_of(estimator) != "sksurv":
        raise TypeError(
            f"{model.subject} ({type(estimator).__name__}) has no {', '.join(_CURVES)} or "
            "predict_risk for these horizons, and its predict could be a risk or a time. Pass "
            "precomputed scores, higher for higher risk."
        )
    scores = np.asarray(model.output("predict"))
    # scikit-survival marks the estimators that predict a time, and negates them in its own score.
    return scores if getattr(estimator, "_predict_risk_score", True) else -scores


def curve_risks(model: Fitted, question: Question, n_causes: int) -> Array:
    """The target's probability at each horizon, given no event by any landmark."""
    target, landmark, horizons = question
    cause = target.state if isinstance(target, State) else target
    cause = target.destination if isinstance(target, Move) else cause
    times = horizons if landmark is None else (landmark.time, *horizons)
    estimator, X = final_step(model)
    if hasattr(estimator, _CURVES[0]):
        curves = _kept(
            model,
            (_CURVES[0], times),
            lambda: np.asarray(estimator.predict_cumulative_incidence(X, times=np.array(times))),
        )
        known = np.asarray(getattr(estimator, "event_ids_", range(curves.shape[1]))).tolist()
        if curves.ndim != 3:
            raise ValueError(
                f"{model.subject} gives a {_CURVES[0]} of shape {curves.shape}, where "
                "(n_subjects, 1 + n_causes, n_times) is needed, with survival first."
            )
        if cause not in known:
            raise ValueError(
                f"{model.subject} knows the causes {listing(known[1:])}, but the target is "
                f"{target!r}. Code y as it was coded in training."
            )
        survival, risks = curves[:, 0], curves[:, known.index(cause)]
    elif n_causes > 1 and cause != 0:
        raise ValueError(
            f"{model.subject} predicts survival from one event, but y has competing causes, and "
            "one minus survival is then not the risk of a cause. Use a model of cumulative "
            "incidence, or pass the risks that you mean as precomputed predictions."
        )
    else:
        survival = _kept(
            model, (_CURVES[1], times), lambda: np.array(list(_survival(model, np.array(times))))
        )
        risks = survival if cause == 0 else 1 - survival
    if landmark is None:
        return risks
    gained = risks[:, 1:] if cause == 0 else risks[:, 1:] - risks[:, :1]
    return gained / survival[:, :1]


def _survival(model: Fitted, times: Array) -> Iterator[Array]:
    """Each subject's survival at `times`."""
    estimator, X = final_step(model)
    n_rows = count_rows(X, "X")
    for start in range(0, n_rows, _CHUNK):
        part = X if n_rows <= _CHUNK else _safe_indexing(X, slice(start, start + _CHUNK))
        for curve in estimator.predict_survival_function(part):
            if not (callable(curve) and hasattr(curve, "x")):
                raise TypeError(
                    f"{model.subject} gives no step functions like scikit-survival's from "
                    f"{_CURVES[1]}. Pass one minus its survival at the horizons as precomputed "
                    "predictions."
                )
            if times[-1] > curve.x[-1]:
                raise ValueError(
                    f"{model.subject} was trained on follow-up to {time_text(curve.x[-1])}, so it "
                    f"cannot predict at {time_text(times[-1])}. Choose earlier horizons."
                )
            # Before its first step a curve would repeat that step's value.
            yield np.where(times < curve.x[0], 1.0, curve(times))
