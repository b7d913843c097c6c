"""Curves that take another pass over a study's rows or draws, so are traced only on request."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._counts import Array
from .._findings.study import Study
from .._inference.allowances import Allowance
from .._inference.diagnostics import FEWEST_UNITS
from .._inference.estimates import Estimates, estimate, score_scale
from .._inference.evidence import ANALYTIC_METHODS, Resampled
from .._inference.layout import Layout, Measure
from .._inference.proportions import (
    ExactLimits,
    exact_limits,
    implied_size,
    is_sparse,
    unseen_share,
)
from .._inference.stability import readings, sizes_to_read
from .._metrics.calibration import ObservedExpected
from .._metrics.curves import CurveMetric, Illustrated, Line, curve_metric
from .._metrics.grid import MetricGrid
from .._metrics.wrapper import Stack
from .._parallel import Workers
from .._predict.model import Model
from .._predict.runs import every_run
from .._result.curves import (
    ALONG_THRESHOLDS,
    DECISION,
    LIFT_KINDS,
    STABILITY,
    Curve,
    CurveKey,
    NotApplicableError,
)
from .._result.decisions import tabulated_thresholds
from .._result.result import ComparisonResult
from .._result.table import ResultTable
from .allowances import dependence_allowances
from .bands import band_scheme
from .lift import binnings, lift_curves
from .loop import FrozenRun
from .profiles import histograms, smooth_curve, within_bins
from .rare import expectations, large_events, may_be_rare, rare_allowance
from .rescoring import Rescoring
from .runs import mean_lines, read_runs, run_allowances
from .study import FrozenStudy

_MOST_UNDEFINED = 0.10


class _Sketch(NamedTuple):
    """A curve before resampling: each model's line, and the level of chance."""

    metric: CurveMetric
    segment: int
    models: list[Model]
    predictions: list[Array]
    """Of every run of the models, on the segment's rows."""
    lines: dict[str, Line]
    chance: float | None
    of_runs: list[Line]


def trace(
    study: Study,
    result: ComparisonResult,
    keys: Sequence[CurveKey],
    sides: Sequence[str],
    workers: Workers,
    *,
    is_optional: bool,
    is_paired: bool,
) -> list[Curve]:
    """The curves of `sides`, in one pass. If `is_optional`, without those that do not apply.

    If `is_paired`, with their differences from the baseline.
    """
    found, sketches, charts = study.traced, {}, {}
    for key in keys:
        if (key, is_paired, *sides) in found:
            continue
        with suppress(*[NotApplicableError] * is_optional):
            if key.kind == DECISION and tabulated_thresholds(result, key):
                found[key, is_paired, *sides] = result.curve(key)
                continue
            key.check(result.design, result.outcome)
            if key.kind == STABILITY:
                found[key, is_paired, *sides] = _stability(study, result, key)
            elif key.kind in LIFT_KINDS:
                assert isinstance(study, FrozenStudy)
                charts[key] = binnings(study, key, sides)
            else:
                assert isinstance(study, FrozenStudy)
                sketches[key] = (_sketch if key.metric is None else _at_horizon)(study, key, sides)
    if charts:
        assert isinstance(study, FrozenStudy)
        for curve in lift_curves(study, charts, result.settings, workers):
            found[curve.key, is_paired, *sides] = curve
    if sketches:
        assert isinstance(study, FrozenStudy)
        for sample in study.cohort.samples:
            sample.forget()  # or later curves would do these ones' shared work again
        method, alpha, _ = result.settings
        heights = _resample(study, list(sketches.values()), alpha, workers)
        method = "auto" if method in ANALYTIC_METHODS else method  # no formula covers a curve
        for key, sketch in sketches.items():
            evidence = _evidence(study, sketch, heights, method, workers)
            bands = _Bands(study, sketch, evidence, method, alpha)
            found[key, is_paired, *sides] = bands.curve(key, is_paired)
    return [found[key, is_paired, *sides] for key in keys if (key, is_paired, *sides) in found]


@np.errstate(all="ignore")
def _sketch(study: FrozenStudy, key: CurveKey, sides: Sequence[str]) -> _Sketch:
    s, outcome = study.layout.segments.index(key.segment), study.cohort.sample.outcome
    if outcome.values.ndim > 1:
        raise key.refusal("needs y to be binary, or one column of numbers.")
    sample, rows = study.cohort.samples[s], study.cohort.segments[s - 1].rows if s else slice(None)
    models = study.models_of(sides)
    named = [m.traits.threshold for m in study.metrics if m.traits.threshold is not None]
    try:
        metric = curve_metric(key.kind, outcome, key.n_bins, key.strategy, named)
        predictions = [own[rows] for own in metric.predict_all(every_run(models), outcome)]
    except ValueError as error:
        raise key.refusal(f"cannot be drawn. {error}") from error
    mean = (sample.mass * ObservedExpected().observed(sample.outcome)).sum() / sample.mass.sum()
    is_one_sided = mean == 0 or (mean == 1 and key.kind in ALONG_THRESHOLDS)
    if np.isnan(mean) or (is_one_sided and key.kind != "calibration"):
        raise key.refusal(f"is undefined{key.place}: it lacks events or non-events.")
    of_runs = metric.prepare(sample, predictions)
    lines = mean_lines(models, of_runs, key)
    chance = float(mean) if key.kind in ("precision_recall", DECISION) else None
    return _Sketch(metric.like(of_runs), s, models, predictions, lines, chance, of_runs)


@np.errstate(all="ignore")
def _at_horizon(study: FrozenStudy, key: CurveKey, sides: Sequence[str]) -> _Sketch:
    cohort, s = study.cohort, study.layout.segments.index(key.segment)
    m = [metric.name for metric in study.metrics].index(str(key.metric))
    if not isinstance(source := study.metrics[m], Illustrated):
        raise key.refusal(f"cannot be drawn for {key.metric!r}, which is a pair of scorers.")
    sample, rows = cohort.samples[s], cohort.segments[s - 1].rows if s else slice(None)
    models = study.models_of(sides)
    every = dict(zip(every_run(study.models), study.predictions[m], strict=True))
    predicted = {run: every[run] for run in every_run(models)}
    try:
        metric, scores = source.illustration(
            key.kind, key.n_bins, key.strategy, cohort.sample, sample, predicted
        )
    except ValueError as error:
        raise key.refusal(f"cannot be drawn{key.place}. {error}") from error
    predictions = [own[rows] for own in scores]
    of_runs = metric.prepare(sample, predictions)
    lines = mean_lines(models, of_runs, key)
    return _Sketch(metric.like(of_runs), s, models, predictions, lines, None, of_runs)


def _resample(
    study: FrozenStudy, sketches: list[_Sketch], alpha: float, workers: Workers
) -> dict[Line, list[Array]]:
    """Each line's heights on the sample, then under each of the study's schemes."""
    lines = Stack(line for sketch in sketches for line in sketch.of_runs)
    ends = np.cumsum([line.x.size for line in lines])
    grid = MetricGrid({(0, 0): lines})
    run = FrozenRun(grid, [sketches[0].metric], (1, 1, ends[-1]), study.cohort.n_units)
    drawn = run.replicate([band_scheme(study, alpha, int(ends[-1])), study.deletions], workers)
    found = [run.estimates, *(own.values for own in drawn)]
    parts = zip(*(np.split(values, ends[:-1], axis=-1) for values in found), strict=True)
    return dict(zip(lines, map(list, parts), strict=True))


@np.errstate(all="ignore")
def _evidence(
    study: FrozenStudy,
    sketch: _Sketch,
    heights: Mapping[Line, list[Array]],
    method: str,
    workers: Workers,
) -> Resampled:
    """The points of all lines stand where models would, so they get the intervals of any score."""
    by_scheme = zip(*map(heights.__getitem__, sketch.of_runs), strict=True)
    centre, drawn, deleted = (np.concatenate(values, axis=-1) for values in by_scheme)
    cohort, s = study.cohort, sketch.segment
    runs = read_runs(sketch.models, [line.x.size for line in sketch.lines.values()])
    allowances: list[Allowance] = []
    if method == "auto":
        rows = cohort.segments[s - 1].rows if s else np.arange(cohort.sample.n_rows)
        rescoring = Rescoring(
            [sketch.metric],
            [sketch.predictions],
            cohort.samples[s],
            [],
            centre.size,
            study.seed,
            workers.n_jobs,
            runs.mean,
        )
        whole = cohort.sample
        allowances += _exact_limits(study, sketch)
        # Shares of a class have exact limits instead, which know little of weights.
        is_weighted = whole.row_weight is not None and sketch.metric.traits.counts_hits
        is_weighted &= sketch.metric.traits.feels_events(whole.outcome)
        if (is_weighted or not whole.outcome.is_binary) and may_be_rare(whole, [rows]):
            events = large_events(whole, expectations(every_run(sketch.models), whole.outcome))
            allowances += rare_allowance(rescoring, centre, events and events.take(rows), {0: None})
        in_blocks = study.design.resampling == "blocks"
        allowances += dependence_allowances(rescoring, centre, cohort, rows, in_blocks=in_blocks)
        allowances += run_allowances(runs, centre, drawn)
    return replace(
        study.evidence,
        estimates=runs.mean(centre),
        replicates=runs.mean(drawn),
        jackknife=runs.mean(deleted),
        segment_units=study.evidence.segment_units[[s]],
        event_freedom=np.full((1, 1), np.nan),
        allowances=allowances,
    )


def _exact_limits(study: FrozenStudy, sketch: _Sketch) -> list[ExactLimits]:
    """Those of the tables, for lines whose points count trials."""
    trials = [each for line in sketch.lines.values() for each in line.trials]
    if not trials:
        return []
    same = [study.layout.baseline, *(j for s, j in study.unchanged if s == sketch.segment)]
    names = {study.models[j].name for j in same}
    twins = [0 if name in names else 1 + i for i, name in enumerate(sketch.lines)]
    twin = np.repeat(twins, [line.x.size for line in sketch.lines.values()])
    return [ExactLimits.of(np.array([[trials]], dtype=float), twin[None])]


@dataclass
class _Bands:
    """The intervals at each point of a curve."""

    study: FrozenStudy
    sketch: _Sketch
    evidence: Resampled
    method: str
    alpha: float

    @np.errstate(all="ignore")
    def curve(self, key: CurveKey, is_paired: bool) -> Curve:
        study, lines = self.study, self.sketch.lines
        owners, differences = [model.name for model in study.models], {}
        if is_paired and (baseline := lines[owners[study.layout.baseline]]).rows is None:
            unchanged = [owners[model] for s, model in study.unchanged if not s]
            differences = {
                name: self._difference(baseline, line, name in unchanged)
                for name, line in lines.items()
                if line is not baseline
            }
        own = {name: self._level(line) for name, line in lines.items()}
        curve = Curve(key, own, owners, self.sketch.chance, differences)
        is_one_run = len(self.sketch.of_runs) == len(lines)
        return self._profiled(curve) if key.kind == "calibration" and is_one_run else curve

    def _profiled(self, curve: Curve) -> Curve:
        sketch = self.sketch
        rows, known, sample = sketch.metric.as_observed(self.study.cohort.samples[sketch.segment])
        observed = ObservedExpected().observed(known.outcome)
        predictions = dict(zip(sketch.lines, (p[rows] for p in sketch.predictions), strict=True))
        smooth = {
            name: within_bins(smooth_curve(known, own, observed), curve.lines[name])
            for name, own in predictions.items()
        }
        return replace(curve, smooth=smooth, histograms=histograms(sample, predictions, smooth))

    def _level(self, line: Line) -> ResultTable:
        found = self._estimate(line)
        units = line.units(found.value)
        # Not the standard error that time or a second grouping adds to: those have their own part.
        size = implied_size(found.value, found.drawn.deviation, units)
        limits = exact_limits(found.value, size, self.alpha)
        if line.rows is not None:
            # An amount has no exact limit to fall back on, so a bin without spread has no band.
            found.low[found.is_flat & np.isnan(units)] = np.nan
        if line.bin_sizes is not None:
            found.low[line.bin_sizes < FEWEST_UNITS] = np.nan
        is_blind = is_sparse(found.value, units) | found.is_flat | (self.method == "auto")
        table = {"x": line.x, "y": found.value}
        table |= _band(line, found, limits, is_blind & ~np.isnan(units))
        return _rounded(table) if line.rows is None else ResultTable(table | {"rows": line.rows})

    def _difference(self, baseline: Line, line: Line, is_unchanged: bool) -> ResultTable:
        found = self._estimate(line, baseline)
        heights = {
            each: self.evidence.estimates[0, 0, self._points(each)] for each in (baseline, line)
        }
        units = np.minimum(*(each.units(own) for each, own in heights.items()))
        is_blind = found.is_flat | np.isin(list(heights.values()), (0, 1)).any(axis=0)
        reach = 0 if is_unchanged else unseen_share(units, self.alpha)
        limits = np.maximum(found.value - reach, -1), np.minimum(found.value + reach, 1)
        return _rounded(_band(line, found, limits, is_blind & ~np.isnan(units)))

    def _points(self, line: Line) -> Array:
        lines = list(self.sketch.lines.values())
        return sum(each.x.size for each in lines[: lines.index(line)]) + np.arange(line.x.size)

    def _estimate(self, line: Line, reference: Line | None = None) -> Estimates:
        """Of one line, or of its difference from `reference`."""
        metric, sample = self.sketch.metric, self.study.cohort.samples[self.sketch.segment]
        point = Measure(metric.name, "higher", metric.bounds_on(sample))
        layout = Layout([""], [point], [""] * self.evidence.estimates.size, 0)
        columns = layout.levels().where(self._points(line))
        if reference is not None:
            columns = layout.differences([*zip(*map(self._points, (line, reference)), strict=True)])
        if line.floors is not None:
            span = 1 - line.floors
            low, high = (line.floors, columns.high) if reference is None else (-span, span)
            columns = columns._replace(low=low, high=high)
        scale = score_scale(self.evidence, layout, columns)
        found = estimate(self.evidence, columns, scale, self.method, self.alpha)
        if line.trials:  # a band without width would read as certainty
            found.low[found.is_flat] = np.nan
        return found


def _band(
    line: Line, found: Estimates, limits: Sequence[Array], is_widened: Array
) -> dict[str, Array]:
    low = np.where(is_widened, np.minimum(found.low, limits[0]), found.low)
    high = np.where(is_widened, np.maximum(found.high, limits[1]), found.high)
    is_blank = np.isnan(low)
    if line.rows is None:  # a small bin is often missed, and has its exact limits
        is_blank |= found.n_undefined > _MOST_UNDEFINED * found.n_drawn
    return {"ci_low": np.where(is_blank, np.nan, low), "ci_high": np.where(is_blank, np.nan, high)}


def _rounded(shares: dict[str, Array]) -> ResultTable:
    """Thousands of these go into a stored report."""
    return ResultTable({name: column.round(10) for name, column in shares.items()})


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
