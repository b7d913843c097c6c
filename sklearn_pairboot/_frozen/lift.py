"""Lift and double lift charts. Each bin is a segment, whose observed rate gets its interval."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._cohort.segments import Segment
from .._counts import Array, subset, tally
from .._inference.allowances import Allowance
from .._inference.diagnostics import FEWEST_UNITS
from .._inference.estimates import estimate, score_scale
from .._inference.evidence import ANALYTIC_METHODS
from .._inference.layout import Layout, Measure
from .._inference.runs import Runs
from .._metrics.bins import BinRates, ObservedRate, disagreement, equal_bins
from .._metrics.grid import MetricGrid
from .._parallel import Workers
from .._predict.model import Model
from .._result.curves import Curve, CurveKey
from .._result.records import Settings
from .._result.table import ResultTable
from .allowances import dependence_allowances, exact_allowance
from .bands import band_scheme
from .loop import FrozenRun
from .rare import expectations, large_events, may_be_rare, rare_rates
from .rescoring import Rescoring
from .study import FrozenStudy

_RATE = ObservedRate()


class Binning(NamedTuple):
    """One panel of a chart, before resampling."""

    place: Array
    """Each row's bin, from 1; 0 for a row without weight, or outside the segment."""
    columns: dict[str, Array]
    """What is known of each bin without the outcome."""


def binnings(study: FrozenStudy, key: CurveKey, sides: Sequence[str]) -> dict[str, Binning]:
    """By model, its bins for this kind of chart."""
    layout, sample = study.layout, study.cohort.sample
    if key.strategy != "quantile":
        raise key.refusal("has bins of equal exposure. For equal widths use kind='calibration'.")
    s = layout.segments.index(key.segment)
    rows = study.cohort.segments[s - 1].rows if s else np.arange(sample.n_rows)
    rows = rows[sample.mass[rows] > 0]
    if not rows.size:
        raise key.refusal(f"is undefined{key.place}: no row has weight.")
    mass = sample.mass[rows]

    def predicted(model: Model) -> Array:
        try:
            _RATE.observed(sample.outcome)
            values = _RATE.predict(model, sample.outcome)[rows]
        except ValueError as error:
            raise key.refusal(f"draws predicted levels, and cannot. {error}") from error
        if key.kind == "double_lift" and values.min() < 0:
            raise key.refusal(
                f"sorts by a ratio, but model {model.name!r} has negative predictions. Raise them "
                "to 0, or use kind='lift'."
            )
        return values

    def binned(score: Array, **predictions: Array) -> Binning:
        bins, place = equal_bins(score, mass, key.n_bins), np.zeros(sample.n_rows, np.intp)
        place[rows], weight = bins + 1, np.bincount(bins, mass)
        means = {name: np.bincount(bins, mass * own) / weight for name, own in predictions.items()}
        sizes = tally(bins, subset(sample.copies, rows))
        return Binning(place, means | {"share": weight / weight.sum(), "rows": sizes})

    models = {model.name: model for model in study.models_of(sides)}
    if key.kind == "lift":
        levels = {name: predicted(model) for name, model in models.items()}
        return {name: binned(own, predicted=own) for name, own in levels.items()}
    baseline = study.models[layout.baseline]
    levels = {name: predicted(model) for name, model in models.items() if name != baseline.name}
    if not levels:
        raise key.refusal(
            "needs a challenger's predictions beside the baseline's. Use kind='lift'."
        )
    old = predicted(baseline)
    return {
        name: binned(disagreement(new, old), predicted=new, baseline_predicted=old)
        for name, new in levels.items()
    }


@np.errstate(all="ignore")
def lift_curves(
    study: FrozenStudy,
    charts: Mapping[CurveKey, Mapping[str, Binning]],
    settings: Settings,
    workers: Workers,
) -> list[Curve]:
    """The charts, from one pass over the resamples."""
    panels = [(key, name, own) for key, chart in charts.items() for name, own in chart.items()]
    places = [own.place for *_, own in panels]
    ends = np.cumsum([place.max() for place in places])[:-1]
    rates = np.split(_rates(study, places, settings, workers), ends, axis=1)
    owners = [model.name for model in study.models]
    lines: dict[CurveKey, dict[str, ResultTable]] = {key: {} for key in charts}
    for (key, name, own), (y, low, high) in zip(panels, rates, strict=True):
        band = {"x": np.arange(1, y.size + 1), "y": y, "ci_low": low, "ci_high": high}
        lines[key][name] = ResultTable(band | own.columns)
        if key.kind == "double_lift":  # every model has a line, and the baseline's has no bins
            lines[key][owners[study.layout.baseline]] = ResultTable.from_rows(
                [], band | own.columns
            )
    return [Curve(key, own, owners) for key, own in lines.items()]


def _rates(study: FrozenStudy, places: list[Array], settings: Settings, workers: Workers) -> Array:
    """The observed rate and the two ends of its band, in the bins of all `places`."""
    cohort, sample, (method, alpha, _) = study.cohort, study.cohort.sample, settings
    method = "auto" if method in ANALYTIC_METHODS else method
    bins = [rows for place in places for rows in _members(place)]
    # The whole cohort comes first, as among any segments: bins learn from it what they lack.
    rates = BinRates(sample, [np.ones(sample.n_rows, np.intp), *places])
    run = FrozenRun(MetricGrid({(0, 0): rates}), [_RATE], (1, 1, len(bins) + 1), cohort.n_units)
    drawn = run.replicate([band_scheme(study, alpha, len(bins)), study.deletions], workers)
    centre, replicates, deleted = (
        values.swapaxes(-1, -3) for values in (run.estimates, *(own.values for own in drawn))
    )
    binned = replace(cohort, segments=tuple(Segment("bin", "", rows, False) for rows in bins))
    units = np.array([own.n_weighted_units for own in binned.samples])

    allowances: list[Allowance] = []
    if method == "auto":
        nothing = [[np.zeros(sample.n_rows)]]  # the rate does not depend on predictions
        rescoring = Rescoring([_RATE], nothing, sample, bins, 1, study.seed, workers.n_jobs)
        first = np.zeros((units.size, 1), np.intp)
        allowances += exact_allowance(rescoring, binned, 1, first, Runs(first[0], [], []))
        if (sample.row_weight is not None or not sample.outcome.is_binary) and may_be_rare(
            sample, bins
        ):
            events = large_events(sample, _expected(study))
            if events and (events.are_amounts or events.weight is not None or not allowances):
                allowances += rare_rates(rescoring, centre, events)
        in_blocks = study.design.resampling == "blocks"
        allowances += dependence_allowances(
            rescoring, centre, cohort, slice(None), in_blocks=in_blocks
        )
    evidence = replace(
        study.evidence,
        estimates=centre,
        replicates=replicates,
        jackknife=deleted,
        segment_units=np.minimum(units, study.evidence.segment_units[0]),
        event_freedom=np.full((units.size, 1), np.nan),
        allowances=allowances,
    )
    layout = Layout(
        [""] * units.size, [Measure(_RATE.name, "higher", _RATE.limits(sample))], [""], 0
    )
    columns = layout.levels().where(np.arange(1, units.size))
    found = estimate(evidence, columns, score_scale(evidence, layout, columns), method, alpha)
    is_blank = found.is_flat | (units[1:] < FEWEST_UNITS)
    return np.array([found.value, *np.where(is_blank, np.nan, [found.low, found.high])])


def _expected(study: FrozenStudy) -> Array:
    """By all the models, so that a band does not depend on which of them are drawn."""
    models = [model.snapshot() for model in study.models]
    for model in models:
        with suppress(ValueError):  # such as grades, which only rank
            _RATE.predict(model, study.cohort.sample.outcome)
    return expectations(models, study.cohort.sample.outcome)


def _members(place: Array) -> list[Array]:
    order = np.argsort(place.astype(np.uint16), kind="stable")
    return np.split(order, np.cumsum(np.bincount(place))[:-1])[1:]
