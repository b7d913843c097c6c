"""How the result was made, and what it does not cover."""

from collections.abc import Iterator

from .._notice import WHOLE_COHORT, figure
from .._result.records import COUNTED_GROUPS, Design
from .._result.table import grouped
from . import runs, studies
from .blocks import Table, shortened, table
from .cohort import horizon_rows
from .voice import Voice
from .wording import amount, counted, listing, number, quoted, short

_LINEAR = "linear interpolation between order statistics (Hyndman and Fan's type 7)"
_INTERVALS = {
    "auto": "percentiles of the replicates, widened where the data call for it (this package's own "
    "adaptation of Hesterberg's expanded percentile interval)",
    "percentile": "percentiles of the replicates",
    "basic": "percentiles of the replicates, reflected about the estimate",
    "bca": "bias-corrected and accelerated percentiles",
    "normal": "normal, with the replicates' standard deviation",
    "delong": "normal, with DeLong's variance (Obuchowski's for groups)",
    "t": "Student's t on the units' contributions",
}
_QUANTILES = dict.fromkeys(["percentile", "basic", "bca"], _LINEAR)
_QUANTILES["auto"] = (
    "Weibull positions (Hyndman and Fan's type 6), extrapolated beyond the 1% tails"
)
_FORMULAS = ("delong", "t")
_BAGGED = ("out-of-bag", ".632+")


def method(say: Voice) -> Iterator[tuple[str, str]]:
    """What a reviewer needs to judge the run."""
    result = say.result
    yield from studies.method(say) if result.design.n_studies else _of_one_study(say)
    if widened := _widenings(say):
        yield "Widened for", widened
    if len(result.tables.results) > 1:
        yield "Adjustment", _adjustment(say)
    for name, metric in result.metrics.items():
        if terms := [f"{figure(w)} x {say.names.get(k, k)}" for k, w in metric.parts.items()]:
            yield "Aggregate", f"{name} = {' + '.join(terms)}"


def _of_one_study(say: Voice) -> Iterator[tuple[str, str]]:
    result, design, settings = say.result, say.result.design, say.result.settings
    question = "How do these models, as they are, score on new data drawn like these?"
    yield "Question", design.question or runs.question(design) or question
    yield from runs.method(design)
    groups = {"fitted again in each resample": design.refitted, "held fixed": design.frozen}
    parts = [f"{k}: {listing(list(map(quoted, v)), len(v))}" for k, v in groups.items() if v]
    if design.folds_from is not None:
        yield "Refitting", f"none here: the {design.folds_from} of each fold were given"
    elif design.is_refitted:
        is_renamed = design.refit is True and design.resampling == "out-of-bag"
        called = f"refit={design.refit!r}" + ", which is now refit='out-of-bag'" * is_renamed
        yield "Refitting", "; ".join([called, *parts])
    censored = grouped(horizon_rows(result.tables.metric_support.overall), "censoring")
    for model, rows in censored.items():
        names = listing(list(dict.fromkeys(say.names[result.run_of(r["metric"])] for r in rows)))
        weights = f"weights from {model}, refitted in each resample and segment for all models"
        yield "Censoring", f"for {names}: {'no weights' if model == 'none' else weights}"
    if _has_ici(say):
        yield "ICI", "the risks' mean distance from their lowess curve (span 2/3, no iterations)"
    yield "Resampling", _resampling(say)
    if design.n_buckets is not None:
        yield "Read in pieces", _pieces(say)
    yield "Resamples", "; ".join([f"{design.n_resamples:,}", *_undefined(say)])
    if design.n_fits:
        yield "Race", _race(design)
    named = f"{settings.interval_name(of_difference=True)}, two-sided, method={settings.method!r}"
    yield "Interval", f"{named}: {design.interval or _INTERVALS[settings.method]}"


def _has_ici(say: Voice) -> bool:
    return any(metric.calibration_measure == "ici" for metric in say.result.metrics.values())


def record(say: Voice) -> Iterator[tuple[str, str]]:
    """What a reviewer needs to repeat it."""
    result, run = say.result, say.result.provenance
    quantiles = _QUANTILES.get(result.settings.method)
    if result.design.is_refitted or result.design.n_studies:
        quantiles = _LINEAR * result.design.has_percentile_ends
    errors = [
        f"{figure(error, 2)} for {say.names[metric]}"
        for metric, rows in grouped(result.tables.results.overall, "metric").items()
        if (error := max((row["std_error"] and row["mc_error"]) or 0 for row in rows))
    ]
    if result.design.n_fits and any(row["mc_error"] is None for row in result.tables.results):
        errors = []  # unknown for a model that ran one repeat, whose error is the largest
    known = {
        "Quantile rule": quantiles,
        "Rounding": "to two digits of each metric's uncertainty, so figures may not add up",
        "Monte Carlo error": errors and f"other draws would move an end by about {listing(errors)}",
        "Seed": run.seed is not None and str(run.seed),
        "Versions": ", ".join(f"{name} {version}" for name, version in run.versions.items()),
        "Input SHA-256": run.fingerprint,
        "Test data SHA-256": run.data_fingerprint,
    }
    yield from ((label, str(value)) for label, value in known.items() if value)


def variance_parts(say: Voice, limit: int | None) -> Iterator[Table]:
    """With a given split, the two sources of variance."""
    rows, notes = shortened(list(say.result.tables.variance), limit, source="variance_")
    columns = [("Segment", [row["segment"] for row in rows])]
    columns += [("Metric", [say.names[row["metric"]] for row in rows])]
    columns += [("Model", [row["challenger"] for row in rows])]
    for side in ("training", "test"):
        columns += [(f"From {side} data", [number(row[f"{side}_variance"]) for row in rows])]
    caption = f"Parts of each {'difference' if say.result.challengers else 'score'}'s variance"
    yield from [table(caption, *columns, numbers=slice(3, None), notes=notes)] * bool(rows)


def _race(design: Design) -> str:
    names: dict[tuple[bool, int], list[str]] = {}
    for name, n in (design.n_fits or {}).items():
        names.setdefault((name not in (design.dropped or ()), n), []).append(quoted(name))
    parts = [
        f"{'not ruled out' if is_kept else 'ruled out and dropped'} after {n:,} fits each: "
        + listing(own, len(own))
        for (is_kept, n), own in sorted(names.items())
    ]
    rule = f"of {amount(design.most_fits)} folds, each model ran only those that could change which"
    return "; ".join([f"{rule} is the first that is good enough", *parts])


def _resampling(say: Voice) -> str:
    design, unit = say.result.design, say.unit
    units = "whole groups" if unit == "group" else f"{unit}s"
    ways = {
        "bootstrap": f"{units} drawn with replacement",
        "given": f"{units} as listed in the given resamples",
        "blocks": f"circular blocks of {design.block_length} consecutive {units}",
        "cross-validation": f"cross-validation, with {units} divided among folds",
        "given split": f"the given split of {amount(design.training_rows)} training and "
        f"{amount(design.test_rows)} test rows, with {units} redrawn on each side",
    } | dict.fromkeys(_BAGGED, f"fits on {units} drawn with replacement, scored on those left out")
    strata = f", within {design.n_strata:,} strata of fixed size" * (design.n_strata > 1)
    shared = listing(_also_shared(say))
    shared = shared and f"; the default interval also allows for what rows share {shared}"
    way = ways.get(design.resampling, design.resampling)
    return f"{way}{strata}; the same for every model{shared}"


def _pieces(say: Voice) -> str:
    design = say.result.design
    said = [
        f"the source was read {counted(design.n_passes or 1, 'time')}",
        f"each {say.unit} was hashed into one of {amount(design.n_buckets)} buckets, which were "
        "drawn in their place",
        "sums are exact",
    ]
    if (error := design.binning_error) is not None:
        exactness = f"which moved no score by more than {error:.1e}" if error else "and are exact"
        said.append(f"ranking metrics come from histograms of the scores, {exactness}")
    if say.unit == "group":
        said.append(f"numbers of groups from {COUNTED_GROUPS:,} up are estimates")
    return "; ".join(said)


def _also_shared(say: Voice) -> list[str]:
    design = say.result.design
    ways = {
        f"within {amount(design.n_crossed_groups)} crossing groups": design.n_crossed_groups,
        f"through {amount(design.n_periods)} periods of time": (design.n_periods or 0) > 1,
    }
    return [way for way, is_so in ways.items() if is_so and say.result.settings.method == "auto"]


def _widenings(say: Voice) -> str:
    """The parts of the default interval that bear on the verdicts, and by how much at most."""
    result, said = say.result, []
    rows = [
        row
        for row in result.tables.widenings
        if row["quantity"] == "difference" or not result.challengers or say.metric(row).has_status
    ]
    for part, own in grouped(rows, "part").items():
        overall = [row for row in own if row["segment"] == WHOLE_COHORT]
        where = [say.names[metric] for metric in grouped(overall, "metric")]
        n_segments = len(grouped(own, "segment")) - bool(overall)
        places = [listing(where)] * bool(where) + [counted(n_segments, say.segment)] * bool(
            n_segments
        )
        factor = max((row["factor"] or 0 for row in overall or own), default=0)
        size = f"up to {factor:.2f} times as wide{' overall' * bool(overall and n_segments)}"
        said.append(f"{part} ({'; '.join(places + [size] * (factor > 1))})")
    return ", ".join(said)


def _undefined(say: Voice) -> Iterator[str]:
    undefined = say.result.tables.undefined
    for metric, rows in grouped(undefined.overall, "metric").items():
        total, reasons = sum(row["count"] for row in rows), listing([r["reason"] for r in rows], 2)
        yield f"{amount(total)} undefined and left out for {say.names[metric]} ({reasons})"
    if segments := grouped(undefined.in_segments, "segment"):
        yield f"some undefined in {counted(len(segments), 'segment')}"


def _adjustment(say: Voice) -> str:
    result = say.result
    is_joint = not result.design.is_refitted and result.settings.method not in _FORMULAS
    is_joint &= not (result.design.n_runs or result.design.n_imputations or result.design.n_studies)
    families = "the comparisons"
    if result.segments:
        families = f"the overall comparisons, and apart from them over those in {say.segments}"
    reading = "each interval and verdict stands alone"
    if result.settings.simultaneous:
        reading = "the differences' intervals and verdicts hold together; other intervals do not"
    way = "Romano-Wolf p-values" if is_joint else "Holm p-values"
    way += " (nearer Holm's with few units)" * (is_joint and result.settings.method == "auto")
    return f"{way} over {families}; {reading}"


def limits(say: Voice) -> list[str]:
    """What this result does not cover."""
    result, design = say.result, say.result.design
    if design.n_studies:
        return studies.limits()
    dependence = {
        "blocks": f"Dependence for longer than {counted(design.block_length or 1, say.unit)}.",
        "given": "The design of the given resamples, which were used as they came.",
    }
    independence = (
        f"Dependence between {say.unit}s, which were resampled as independent. If they share a "
        "subject or a day, the intervals may be too narrow."
    )
    if _also_shared(say):
        dependence = {}
        independence = "Dependence that the groups and dates given do not describe."
    unset = [result.run_of(k) for k, m in result.metrics.items() if not m.margin and m.can_be_won]
    unset = [short(say.names[key]) for key in dict.fromkeys(unset)]
    is_censored, has_fixed = result.outcome.kind == "censored", design.frozen or not design.refit
    has_fixed = has_fixed and len(design.n_runs or ()) < len(result.models)
    is_timed = (design.n_periods or 0) > 1 and result.settings.method == "auto"
    has_levels = result.tables.calibration or _has_ici(say)
    applies = {
        "One fitted model, which may do better or worse than its procedure. Nor are choices that "
        "were made on these data outside the refitted steps covered.": design.is_refitted,
        "Whether each fold's fits saw only its training rows, and the folds are those that were "
        "named. Neither can be checked from what was given.": design.folds_from is not None,
        "What takes rows and predictions to see: too few events, large amounts that the sample "
        "lacks, what rows share through time, and folds that are too small for a "
        "metric.": design.folds_from == "scores",
        "Training variability of the models held fixed. If these rows helped to train, tune or "
        "choose one, or its predictions are out-of-fold, the intervals claim too much.": has_fixed,
        "Drift. The result need not hold in another period or population.": not is_timed,
        "Drift that is too slow to show within these dates, and other populations.": is_timed,
        dependence.get(design.resampling, independence): True,
        "Anything beyond the horizons or follow-up. Censoring is assumed to be independent of the "
        "outcome, given what the censoring model uses.": is_censored,
        "Outcomes that are late, still open or never observed.": not is_censored,
        "Calibration. No metric here tests the predictions' level.": not has_levels,
        f"Whether a difference is large enough to matter. No margin was set for {listing(unset)}, "
        "so a verdict gives only its direction.": unset and result.challengers,
        "Segments. An overall result can hide a loss in one.": not result.segments,
    }
    return runs.limits(design) + [limit for limit, is_so in applies.items() if is_so]
