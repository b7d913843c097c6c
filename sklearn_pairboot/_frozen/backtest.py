"""What was observed against what each model expected, whatever the comparison's metrics."""

from dataclasses import replace

import numpy as np

from .._arguments.problem import Problem
from .._cohort.cohort import Sample
from .._cohort.outcome import Outcome
from .._cohort.support import strata_fix_outcome
from .._counts import Array
from .._findings.study import Study
from .._inference.allowances import Part
from .._inference.backtest import binomial_test
from .._inference.layout import Measure
from .._inference.tables import STATUSES, TableColumns
from .._metrics.calibration import ObservedExpected
from .._parallel import Workers
from .._predict.model import Model
from .._predict.runs import refuse_runs
from .._resampling.blocks import Blocks
from .._resampling.schemes import Given
from .._result.backtest import EXACT, UNREAD
from .._result.table import ResultTable
from .study import FrozenStudy, run_frozen

_RATIO = ObservedExpected().known_as("observed_expected")


class NoBacktestError(ValueError):
    """This comparison can have none, so a report goes without."""


def is_worth_reporting(study: Study) -> bool:
    """Whether the outcome is binary, or holds amounts that are priced or checked for level."""
    sample, traits = study.cohort.sample, [metric.traits for metric in study.metrics]
    is_priced = sample.exposure is not None and not all(each.is_ranked for each in traits)
    is_checked = any("calibration" in each.curve_kinds for each in traits)
    return sample.outcome.is_binary or is_priced or is_checked


@np.errstate(all="ignore")
def backtest(study: Study, alpha: float, workers: Workers) -> ResultTable:
    """A row per segment and model."""
    study = _checked(study)
    cohort, layout, outcome = study.cohort, study.layout, study.cohort.sample.outcome
    observed, expected = _RATIO.observed(outcome), _expectations(study)
    read = [j for j, own in enumerate(expected) if not np.isnan(own[0])]
    is_binary = (
        cohort.sample.exposure is None
        and all(np.isin(part, (0, 1)).all() for part in (observed[:100], observed))
        and expected[read].max() <= 1
    )
    places: list[Array | slice] = [slice(None), *(segment.rows for segment in cohort.segments)]
    weight = np.ones(observed.size) if cohort.sample.weight is None else cohort.sample.weight
    size = np.array([[weight[rows].sum()] for rows in places])
    events = np.array([[weight[rows] @ observed[rows]] for rows in places])
    totals = np.array([expected[:, rows] @ weight[rows] for rows in places])

    is_exact = np.array([[is_binary and _is_binomial(study, part)] for part in cohort.samples])
    low, high, p_jeffreys = np.where(
        is_exact, np.broadcast_arrays(*binomial_test(events, size, totals / size, alpha)), np.nan
    )
    is_trusted = study.is_trusted[0].all(axis=0)
    is_judged = is_exact & ~np.isnan(totals)
    kind = np.full(totals.shape, EXACT, dtype=object)
    if not is_exact.all():
        drawn = _resampled(study, read, alpha, workers)
        at = np.ix_(np.flatnonzero(~is_exact), np.array(read))
        for target, values in [
            (low, drawn["ci_low"]),
            (high, drawn["ci_high"]),
            (is_judged, drawn["status"] != "none"),
            (kind, drawn["interval"]),
        ]:
            target[at] = values.reshape(len(places), -1)[~is_exact[:, 0]]
    ratio = events / np.where(totals > 0, totals, np.nan)
    low, high = np.where(np.isnan(ratio), np.nan, [low, high])
    side = np.where(is_judged & is_trusted & ~np.isnan(ratio), (low > 1) + 2 * (high < 1), 3)
    columns = {
        "segment": np.array(layout.segments, dtype=object)[:, None],
        "model": np.array(layout.models, dtype=object),
        "rows": np.array([[part.outcome.count()] for part in cohort.samples]),
        "observed": events,
        "expected": totals,
        "observed_rate": events / size,
        "expected_rate": totals / size,
        "ratio": ratio,
        "ci_low": low,
        "ci_high": high,
        "p_jeffreys": np.where(is_trusted, p_jeffreys, np.nan),
        "status": np.array(STATUSES)[side],
        "interval": np.where(np.isnan(totals), UNREAD, kind),
    }
    if not is_binary:
        del columns["p_jeffreys"]
    return ResultTable({k: np.broadcast_to(v, totals.shape).ravel() for k, v in columns.items()})


def _checked(study: Study) -> FrozenStudy:
    outcome = study.cohort.sample.outcome
    if study.design.n_buckets is not None:
        raise NoBacktestError(
            "backtest needs the rows, but those of Partitions were read in pieces and not kept. "
            "Add 'observed_expected' to scoring, and read calibration_."
        )
    if not isinstance(study, FrozenStudy):
        raise NoBacktestError(
            f"backtest tests fixed predictions, but {study.design.why_not_fixed} Or add "
            "'observed_expected' to scoring, and read calibration_."
        )
    needs = {metric.traits.needs for metric in study.metrics}
    if "censored" in needs:
        raise NoBacktestError(
            "backtest counts events, which a censored outcome hides in part. Add "
            "survival.ObservedExpected(horizons) to scoring, and read calibration_."
        )
    has_classes = outcome.n_classes > 2 and ("classes" in needs or outcome.values.dtype.kind == "O")
    if type(outcome) is not Outcome or outcome.values.ndim > 1 or has_classes:
        raise NoBacktestError(
            "backtest needs y to be binary, or one column of counts or amounts. For one class "
            "among several, compare its probabilities with whether y is that class."
        )
    if needs == {"nothing"}:
        raise NoBacktestError("backtest needs predictions, but these columns are read as scores.")
    try:
        refuse_runs(study.models, "a backtest is of one model. Add 'observed_expected' to scoring.")
    except ValueError as error:
        raise NoBacktestError(str(error)) from None
    try:
        _RATIO.observed(outcome)
    except ValueError as error:
        raise NoBacktestError(f"backtest cannot read y. {error}") from error
    return study


def _expected(model: Model, sample: Sample, *, is_of_classes: bool) -> Array:
    values = _RATIO.predict(model.snapshot(), sample.outcome)
    if not sample.mass @ values > 0:
        raise ValueError(f"{model.subject} expects nothing.")
    if is_of_classes:
        model.check_probabilities(values)
        if ((values == 0) | (values == 1)).all():
            raise ValueError(f"{model.subject} holds labels. Pass its probabilities.")
    return values


def _expectations(study: FrozenStudy) -> Array:
    """By model and row; NaN for a model that gives scores or labels, unless all do."""
    sample, errors = study.cohort.sample, []
    is_of_classes = any(metric.traits.needs == "classes" for metric in study.metrics)
    found = np.full((len(study.models), sample.n_rows), np.nan)
    for own, model in zip(found, study.models, strict=True):
        try:
            own[:] = _expected(model, sample, is_of_classes=is_of_classes)
        except (TypeError, ValueError) as error:
            errors.append(error)
    if len(errors) == len(found):
        raise NoBacktestError(
            "backtest needs probabilities or expected values, and no model has given any. Map "
            f"scores or grades to their risks first. {errors[0]}"
        ) from errors[0]
    return found


def _is_binomial(study: FrozenStudy, sample: Sample) -> bool:
    """Whether the design makes the rows of `sample` independent, and each count once or not."""
    cohort = study.cohort
    return (
        study.design.resampling == "bootstrap"
        and cohort.crossed is None
        and (cohort.period is None or not cohort.period.any())
        and sample.n_units == sample.outcome.count()
        and (sample.row_weight is None or bool(np.isin(sample.row_weight, (0, 1)).all()))
    )


def _stand_in(study: FrozenStudy) -> str:
    cohort = study.cohort
    if study.design.resampling != "bootstrap":
        return "bootstrap of blocks" if study.design.resampling == "blocks" else "given resamples"
    units = "crossed " * (cohort.crossed is not None) + f"{cohort.unit_name}s"
    is_weighted = cohort.sample.row_weight is not None and cohort.sample.exposure is None
    is_timed = cohort.period is not None and bool(cohort.period.any())
    return f"bootstrap of {'weighted ' * is_weighted}{units}{' and dates' * is_timed}"


def _resampled(study: FrozenStudy, read: list[int], alpha: float, workers: Workers) -> TableColumns:
    """The default intervals of observed/expected for the models at `read`, from the same draws."""
    cohort, design, scheme = study.cohort, study.design, study.scheme
    if strata_fix_outcome(cohort):  # such draws never vary the very number that is tested
        cohort = replace(cohort, stratum=np.zeros_like(cohort.stratum), stratify_labels=None)
    resampling = scheme.resamples if isinstance(scheme, Given) else None
    blocks = design.block_length and Blocks(design.block_length, design.period)
    measure = Measure(_RATIO.name, "target", _RATIO.bounds_on(cohort.sample), 1.0)
    names = [study.layout.models[j] for j in read]
    problem = Problem(
        estimators={},
        models=[study.models[j].snapshot() for j in read],
        model_of_side=list(range(len(read))),
        cohort=cohort,
        metrics=[_RATIO],
        layout=replace(study.layout, measures=[measure], models=names, baseline=0),
        margins=None,
        inputs={},
        params={},
        allows_for_time=cohort.period is not None,
    )
    again = run_frozen(problem, blocks or resampling, scheme.size, "auto", study.seed, workers)
    is_sparse = again.evidence.widened("auto", again.layout.levels()).applies(Part.EXACT)
    kind = _stand_in(study)
    kinds = np.where(is_sparse, f"{kind}, with exact limits", kind)
    return again.calibration("auto", alpha) | {"interval": kinds}
