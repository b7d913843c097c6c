"""Curves of frozen models, on the comparison's own resamples."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._counts import Array
from .._inference.evidence import FEWEST_RESAMPLES
from .._metrics import curves
from .._metrics.calibration import ObservedExpected
from .._metrics.ranking import LorenzGini
from .._predict.model import SCORE, Model
from .._report.plots.curves import CurveDisplay
from .._report.plots.display import Panel
from .._studies.frozen import FrozenStudy
from .request import Request

_ALONG_THRESHOLDS = {"roc": curves.Roc, "precision_recall": curves.PrecisionRecall}


class Sketch(NamedTuple):
    """A plot whose curves are yet to be traced."""

    by_model: dict[str, curves.Curve]
    panel: Panel
    x_label: str


def _frozen(request: Request) -> FrozenStudy:
    if not isinstance(request.study, FrozenStudy):
        raise request.refusal(
            "draws fixed predictions, but with refit each resample has its own. Use "
            "kind='intervals', or compare fitted models on held-out rows."
        )
    return request.study


def _inputs(request: Request, model: Model) -> tuple[Array, Array]:
    """One model's predictions and the outcome, as numbers, for the whole cohort."""
    outcome, kind = request.study.cohort.sample.outcome, request.kind
    if kind in _ALONG_THRESHOLDS:
        positive = outcome.require_positive("The curve")
        return model.scores(SCORE, outcome, positive), outcome.is_class(positive).astype(float)
    if kind == "lorenz":
        lorenz = LorenzGini().updated(name=kind)
        return lorenz.predict(model, outcome), lorenz.observed(outcome)
    level = ObservedExpected().updated(name=kind)
    expected = level.expected(model, outcome, must_be_probability=True)
    if outcome.is_binary:
        outcome.require_positive("The curve")
        model.check_probabilities(expected)
    return expected, level.observed(outcome)


def _labels(request: Request) -> tuple[str, str, str]:
    """The title and the two axes."""
    sample = request.study.cohort.sample
    base = "rows" if sample.weight is None else "weight"
    observed, predicted = "Mean outcome", "Mean prediction"
    if sample.exposure is not None:
        base = "weighted exposure" if request.content.outcome["is_weighted"] else "exposure"
        observed, predicted = "Observed rate", "Mean predicted rate"
    if sample.outcome.is_binary:
        observed, predicted = "Observed share of events", "Mean predicted probability"
    total = "events" if sample.outcome.is_binary else "the outcome's total"
    return {
        "roc": ("ROC curve", "False positive rate", "True positive rate"),
        "precision_recall": ("Precision against recall", "Recall", "Precision"),
        "calibration": ("Calibration", predicted, observed),
        "lorenz": (
            "Lorenz curve",
            f"Share of {base}, lowest prediction first",
            f"Share of {total}",
        ),
    }[request.kind]


@np.errstate(all="ignore")
def sketch(request: Request) -> Sketch:
    """Check that the curve applies, and sort each model's predictions for it."""
    study, kind, s = _frozen(request), request.kind, request.one_segment
    sample, nature = study.cohort.samples[s], request.content.outcome["kind"]
    if nature == "censored":
        raise request.refusal("does not allow for censoring. Use kind='horizons'.")
    if kind in _ALONG_THRESHOLDS and nature != "binary":
        raise request.refusal(
            "needs a binary y, scored by a metric of classes such as 'roc_auc'. For counts and "
            "amounts use kind='lorenz'."
        )
    if nature not in ("binary", "numbers") or sample.outcome.values.ndim > 1:
        raise request.refusal("needs y to be binary, or one column of numbers.")
    rows = study.cohort.segments[s - 1].rows if s else slice(None)
    sides, wanted = zip(study.layout.models, study.models, strict=True), request.models
    by_model: dict[str, curves.Curve] = {}
    # Two scorers of one model are two sides, but share one curve.
    for name, model in {model.name: model for side, model in sides if side in wanted}.items():
        try:
            score, observed = (values[rows] for values in _inputs(request, model))
        except ValueError as error:
            raise request.refusal(f"cannot be drawn. {error}") from error
        mean = (sample.mass * observed).sum() / sample.mass.sum()
        is_one_sided = mean == 0 or (mean == 1 and kind in _ALONG_THRESHOLDS)
        if np.isnan(mean) or (is_one_sided and kind != "calibration"):
            raise request.refusal(f"is undefined{request.place}: it lacks events or non-events.")
        if kind == "calibration":
            by_model[name] = curves.Calibration(
                sample,
                score,
                observed,
                is_binary=nature == "binary",
                n_bins=request.n_bins,
                strategy=request.strategy,
            )
        else:
            by_model[name] = _ALONG_THRESHOLDS.get(kind, curves.Lorenz)(sample, score, observed)
    title, x_label, y_label = _labels(request)
    chance = float(mean) if kind == "precision_recall" else None
    return Sketch(by_model, Panel(kind, title + request.place, y_label, chance), x_label)


def displays(request: Request, sketches: Sequence[Sketch]) -> list[CurveDisplay]:
    """Trace all the sketches in one pass over the resamples."""
    if not sketches:
        return []
    study = _frozen(request)
    scheme, interval = study.scheme, request.content.interval_name()
    batches = map(scheme.batch, range(scheme.n_batches if scheme.size >= FEWEST_RESAMPLES else 0))
    wanted = [curve for each in sketches for curve in each.by_model.values()]
    tables = iter(curves.trace(wanted, scheme.n_units, batches, request.settings.alpha))
    models, found = [model.name for model in study.models], []
    for by_model, panel, x_label in sketches:
        frames = [pd.DataFrame({"panel": panel.name, "model": m} | next(tables)) for m in by_model]
        table = pd.concat(frames, ignore_index=True)
        found.append(CurveDisplay(table, panel, models, x_label, interval))
    return found


def curve(request: Request) -> CurveDisplay:
    return displays(request, [sketch(request)])[0]
