"""How the result was made, and what it does not cover."""

from collections import Counter
from collections.abc import Iterator

from .._result.result import ComparisonResult
from .._result.table import grouped
from .blocks import Block, Facts, shortened, table
from .cohort import horizon_rows
from .wording import MISSING, amount, counted, date, given_margin, listing, quoted, share

_LINEAR = "linear interpolation between order statistics (Hyndman and Fan's type 7)"
_NO_QUANTILES = "none: the interval is the estimate plus or minus a multiple of its standard error"
_INTERVALS = {
    "auto": (
        "percentiles of the replicates, widened for few units or events and heavy tails (this "
        "package's own adaptation of Hesterberg's expanded percentile interval)",
        "Weibull positions (Hyndman and Fan's type 6), extrapolated beyond the 1% tails",
    ),
    "percentile": ("percentiles of the replicates", _LINEAR),
    "basic": ("percentiles of the replicates, reflected about the estimate", _LINEAR),
    "bca": ("bias-corrected and accelerated percentiles", _LINEAR),
    "normal": ("normal, with the replicates' standard deviation", _NO_QUANTILES),
    "delong": ("normal, with DeLong's variance (Obuchowski's for groups)", _NO_QUANTILES),
    "t": ("Student's t on the units' contributions", _NO_QUANTILES),
}
_FORMULAS = ("delong", "t")
_BAGGED = ("out-of-bag", ".632+")


def method_facts(result: ComparisonResult) -> Iterator[tuple[str, str]]:
    """The record from which a reviewer can judge and repeat the run."""
    design, settings = result.design, result.settings
    question = "How do these models, as they are, score on new data drawn like these?"
    yield "Question", design.question or question
    yield "Refitting", _refitting(result)
    for model, rows in grouped(
        horizon_rows(result.tables.metric_support.overall), "censoring"
    ).items():
        names = listing(list(dict.fromkeys(result.run_of(row["metric"]) for row in rows)))
        weights = f"weights from {model}, refitted in each resample and segment for all models"
        yield "Censoring", f"for {names}: {'no weights' if model == 'none' else weights}"
    yield "Resampling", _resampling(result)
    yield (
        "Strata",
        "none given" if design.n_strata == 1 else f"{design.n_strata:,}, each of fixed size",
    )
    yield "Resamples", f"{design.n_resamples:,}; {_undefined(result)}"
    interval, quantiles = _INTERVALS[result.settings.method]
    named = f"{settings.interval_name(of_difference=True)}, two-sided, method={settings.method!r}"
    yield "Interval", f"{named}: {design.interval or interval}"
    if result.design.is_refitted:
        quantiles = _LINEAR if design.has_percentile_ends else _NO_QUANTILES
    yield "Quantile rule", quantiles
    yield "Rounding", "to two digits of each interval's half-width, so figures may not add up"
    yield "Monte Carlo error", _monte_carlo(result)
    if len(result.tables.results) > 1:
        yield "Adjustment", _adjustment(result)
    for name, metric in result.metrics.items():
        if metric.parts:
            terms = [f"{weight:g} x {part}" for part, weight in metric.parts.items()]
            yield "Aggregate", f"{name} = {' + '.join(terms)}"
    margins = {name: metric for name, metric in result.metrics.items() if metric.margin is not None}
    if given := [f"{given_margin(metric)} for {name}" for name, metric in margins.items()]:
        yield "Margin", listing(given, len(given))
    run = result.provenance
    known = {
        "Seed": run.seed,
        "Date of the run": run.date,
        "Versions": ", ".join(f"{name} {v}" for name, v in run.versions.items()) or None,
        "Input SHA-256": run.fingerprint,
        "Test data SHA-256": run.data_fingerprint,
    }
    yield from ((label, str(value)) for label, value in known.items() if value is not None)


def method_blocks(result: ComparisonResult, limit: int | None) -> Iterator[Block]:
    """`method_facts`, and with a given split the two sources of variance."""
    yield Facts(list(method_facts(result)))
    if parts := list(result.tables.variance):
        rows, notes = shortened(parts, limit, lambda _: 0, "the earliest", "variance_")
        columns = [(k.capitalize(), [str(r[k]) for r in rows]) for k in ("segment", "metric")]
        columns.append(("Model", [str(row["challenger"]) for row in rows]))
        for side in ("training", "test"):
            values = [row[f"{side}_variance"] for row in rows]
            columns.append(
                (f"From {side} data", [MISSING if v is None else f"{v:.2g}" for v in values])
            )
        what = "difference" if result.tables.results else "score"
        yield table(
            f"Parts of each {what}'s variance", columns, words=("Metric", "Model"), notes=notes
        )


def _refitting(result: ComparisonResult) -> str:
    if not result.design.is_refitted:
        return "none: the models were held fixed"
    text = f"refit={result.design.refit!r}"
    design = result.design
    groups = {"fitted again in each resample": design.refitted, "held fixed": design.frozen}
    for said, names in groups.items():
        if names:
            text += f"; {said}: {listing([quoted(name) for name in names], len(names))}"
    return text


def _resampling(result: ComparisonResult) -> str:
    design, unit = result.design, result.design.unit
    units = "whole groups" if unit == "group" else f"{unit}s"
    ways = {
        "bootstrap": f"{units} drawn with replacement",
        "given": f"{units} as listed in the given resamples",
        "blocks": f"circular blocks of {design.block_length} consecutive {units}",
        "cross-validation": f"cross-validation, with {units} divided among folds",
        "given split": f"the given split of {amount(design.training_rows)} training and "
        f"{amount(design.test_rows)} test rows, with {units} redrawn on each side",
    } | dict.fromkeys(_BAGGED, f"fits on {units} drawn with replacement, scored on those left out")
    way = ways.get(design.resampling, design.resampling)
    return f"{way}; the same for every model"


def _undefined(result: ComparisonResult) -> str:
    if not result.tables.undefined:
        return "none undefined"
    parts = []
    for metric, rows in grouped(result.tables.undefined.overall, "metric").items():
        total, reasons = sum(row["count"] for row in rows), [row["reason"] for row in rows]
        parts.append(f"{amount(total)} for {metric} ({listing(reasons, 2)})")
    text = f"undefined and left out: {listing(parts)}" if parts else "none undefined overall"
    counts: Counter[tuple[str, str]] = Counter()
    for row in result.tables.undefined.in_segments:
        counts[row["segment"], row["metric"]] += row["count"]
    for (segment, metric), most in counts.most_common(1):
        text += (
            f"; some undefined in {counted(len({key[0] for key in counts}), 'segment')}, at most "
            f"{amount(most)} ({share(most / result.design.n_resamples)}, for {metric} in "
            f"{segment})"
        )
    return text


def _monte_carlo(result: ComparisonResult) -> str:
    if result.settings.method in _FORMULAS:
        return "none: the intervals come from a formula"
    errors = [
        f"{max(known):.2g} for {metric}"
        for metric, rows in grouped(result.tables.results.overall, "metric").items()
        if (known := [row["mc_error"] for row in rows if row["mc_error"] is not None])
    ]
    if not errors:
        return "not estimated; plot(kind='stability') shows it wherever there is an interval"
    return f"other draws would move the ends of an overall interval by about {listing(errors)}"


def _adjustment(result: ComparisonResult) -> str:
    is_joint = not result.design.is_refitted and result.settings.method not in _FORMULAS
    families = "the comparisons"
    if result.segments:
        families = "the overall comparisons, and apart from them over those in segments"
    reading = "each interval and verdict stands alone"
    if result.settings.simultaneous:
        reading = "the differences' intervals and verdicts hold together; other intervals do not"
    return f"{'Romano-Wolf' if is_joint else 'Holm'} p-values over {families}; {reading}"


def limits(result: ComparisonResult) -> Iterator[str]:
    """What this result does not cover."""
    design, kind = result.design, result.outcome.kind
    if result.design.is_refitted:
        yield (
            "One fitted model. The result is about ways of training; a "
            "model that you fit once may do better or worse. Choices made on these data outside "
            "the refitted steps are not covered."
        )
    if not result.design.is_refitted or design.frozen:
        yield (
            f"Training variability{' of the models held fixed' * design.is_refitted}. Training "
            "again could give another result. If these rows helped to train, tune or choose a "
            "fixed model, or its predictions are out-of-fold, the intervals claim too much."
        )
    period = "No dates were given"
    for whole in result.tables.support.overall:
        if whole["first_date"] is not None:
            period = f"The rows run from {date(whole['first_date'])} to {date(whole['last_date'])}"
    yield f"Drift over time. {period}; the result need not hold in another period or population."
    if design.resampling == "blocks":
        yield f"Dependence for longer than {counted(design.block_length or 1, design.unit)}."
    elif design.resampling == "given":
        yield "The design of the given resamples, which were used as they came."
    else:
        yield (
            f"Dependence between {design.unit}s, which were resampled as independent. If they "
            "share a subject or a day, the intervals may be too narrow."
        )
    if kind == "censored":
        yield (
            "Outcome maturity. Nothing is shown beyond the horizons or follow-up, and censoring is "
            "assumed to be independent of the outcome, given what the censoring model uses."
        )
    else:
        yield (
            "Outcome maturity. Outcomes were taken as final; any that are late, still open or "
            "never observed can change the result."
        )
    if not result.tables.calibration:
        yield "Calibration. No metric here tests whether the predictions are right in level."
    unset = [
        name
        for name, metric in result.metrics.items()
        if metric.margin is None and metric.can_be_won
    ]
    if result.tables.results and unset:
        yield (
            f"Whether a difference is large enough to matter. No margin was set for "
            f"{listing(unset)}, so a verdict gives only its direction."
        )
    if not result.segments:
        yield "Segments. None were examined, and an overall result can hide a loss in one."
