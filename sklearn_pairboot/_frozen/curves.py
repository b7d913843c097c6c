"""Curves that take another pass over a study's rows or draws, so are traced only on request."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._counts import Array
from .._findings.study import Study
from .._inference.evidence import ANALYTIC_METHODS, FEWEST_RESAMPLES
from .._inference.stability import readings, sizes_to_read
from .._metrics import curves
from .._metrics.calibration import ObservedExpected
from .._metrics.ranking import LorenzGini
from .._predict.model import SCORE, Model
from .._result.curves import ALONG_THRESHOLDS, STABILITY, Curve, CurveKey, NotApplicableError
from .._result.result import ComparisonResult
from .._result.table import ResultTable
from .study import FrozenStudy

_CUMULATIVE = {"roc": curves.Roc, "precision_recall": curves.PrecisionRecall}


def trace(
    study: Study,
    result: ComparisonResult,
    keys: Sequence[CurveKey],
    sides: Sequence[str],
    *,
    is_optional: bool,
) -> list[Curve]:
    """The curves of `sides`, in one pass. If `is_optional`, without those that do not apply."""
    found, sketches = study.traced, {}
    for key in keys:
        if (key, *sides) in found:
            continue
        with suppress(*[NotApplicableError] * is_optional):
            key.check(result.design, result.outcome)
            if key.kind == STABILITY:
                found[key, *sides] = _stability(study, result, key)
            else:
                assert isinstance(study, FrozenStudy)
                sketches[key] = _sketch(study, key, sides)
    if sketches:
        assert isinstance(study, FrozenStudy)
        scheme, owners = study.scheme, [model.name for model in study.models]
        n_batches = scheme.n_batches if scheme.size >= FEWEST_RESAMPLES else 0
        wanted = [line for by_model, _ in sketches.values() for line in by_model.values()]
        batches = map(scheme.batch, range(n_batches))
        tables = iter(curves.trace(wanted, scheme.n_units, batches, result.settings.alpha))
        for key, (by_model, chance) in sketches.items():
            lines = {name: ResultTable(next(tables)) for name in by_model}
            found[key, *sides] = Curve(key, lines, owners, chance)
    return [found[key, *sides] for key in keys if (key, *sides) in found]


def _inputs(study: Study, kind: str, model: Model) -> tuple[Array, Array]:
    """One model's predictions and the outcome, as numbers, for the whole cohort."""
    outcome = study.cohort.sample.outcome
    if kind in ALONG_THRESHOLDS:
        positive = outcome.require_positive("The curve")
        return model.scores(SCORE, outcome, positive), outcome.is_class(positive).astype(float)
    if kind == "lorenz":
        lorenz = LorenzGini().with_traits(name=kind)
        return lorenz.predict(model, outcome), lorenz.observed(outcome)
    level = ObservedExpected().with_traits(name=kind)
    expected = level.expected(model, outcome, must_be_probability=True)
    if outcome.is_binary:
        outcome.require_positive("The curve")
        model.check_probabilities(expected)
    return expected, level.observed(outcome)


@np.errstate(all="ignore")
def _sketch(
    study: FrozenStudy, key: CurveKey, sides: Sequence[str]
) -> tuple[dict[str, curves.Curve], float | None]:
    """Each model's predictions sorted for the curve, and the level of chance."""
    kind, s = key.kind, study.layout.segments.index(key.segment)
    sample = study.cohort.samples[s]
    if sample.outcome.values.ndim > 1:
        raise key.refusal("needs y to be binary, or one column of numbers.")
    rows = study.cohort.segments[s - 1].rows if s else slice(None)
    pairs = zip(study.layout.models, study.models, strict=True)
    by_model: dict[str, curves.Curve] = {}
    for name, model in {model.name: model for side, model in pairs if side in sides}.items():
        try:
            score, observed = (values[rows] for values in _inputs(study, kind, model))
        except ValueError as error:
            raise key.refusal(f"cannot be drawn. {error}") from error
        mean = (sample.mass * observed).sum() / sample.mass.sum()
        is_one_sided = mean == 0 or (mean == 1 and kind in ALONG_THRESHOLDS)
        if np.isnan(mean) or (is_one_sided and kind != "calibration"):
            raise key.refusal(f"is undefined{key.place}: it lacks events or non-events.")
        if kind == "calibration":
            by_model[name] = curves.Calibration(
                sample,
                score,
                observed,
                is_binary=sample.outcome.is_binary,
                n_bins=key.n_bins,
                strategy=key.strategy,
            )
        else:
            by_model[name] = _CUMULATIVE.get(kind, curves.Lorenz)(sample, score, observed)
    return by_model, float(mean) if kind == "precision_recall" else None


def _stability(study: Study, result: ComparisonResult, key: CurveKey) -> Curve:
    evidence, layout, (method, _, simultaneous) = study.evidence, study.layout, result.settings
    segment = layout.segments.index(key.segment)
    if method in ANALYTIC_METHODS:
        raise key.refusal(f"follows resampled intervals, but method={method!r} is a formula.")
    if len(sizes_to_read(evidence)) < 2:
        raise key.refusal(
            "needs more resamples than the fewest that give an interval (with refit='cv', more "
            f"than one repeat), but got {len(evidence.replicates)}. Raise n_resamples."
        )
    if simultaneous and segment:
        raise key.refusal("follows simultaneous intervals on the whole cohort only.")
    by_model = readings(evidence, layout, segment, *result.settings)
    lines = {name: ResultTable.from_rows(rows) for name, rows in by_model.items()}
    return Curve(key, lines, layout.models)
