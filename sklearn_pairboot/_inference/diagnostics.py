"""Reasons to doubt a result, each with what to do."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import compress

import numpy as np

from .._counts import Array
from .._notice import FEWEST_CASES, Notice, Reason, figure
from .estimates import Estimates
from .layout import Layout
from .options import Margins
from .tables import MOST_UNDEFINED, TableColumns

FEWEST_UNITS = 5
FEWEST_BLOCKS = 3
_FEW_CASES = 20
FEW_UNITS = 20
_DOMINANT_SHARE = 0.2
_MANY_UNDEFINED = 0.01
_MUCH_WIDER = 1.5
_NOISY_END = 0.05  # of the interval's width
_MUCH_OF_A_RUN = 0.2  # of its thresholds or horizons


def support_notices(
    layout: Layout, support: TableColumns, cases: Array, unit: str
) -> Iterator[Notice]:
    """Too few units or events. `cases` is (segment, metric, [cases, controls]), or NaN."""
    for s, segment in enumerate(layout.segments):
        units, effective = support["units"][s], support["effective_units"][s]
        share = support["largest_unit_share"][s]
        if units < FEW_UNITS:
            effect = "there is no verdict" if units < FEWEST_UNITS else "the interval is rough"
            message = (
                f"Only {units} {unit}(s) to resample, so {effect}. Add data, or pool segments."
            )
            yield Notice("few_units", message, segment)
        if units and (
            share > max(_DOMINANT_SHARE, 2 / units) or effective < min(FEW_UNITS, units / 2)
        ):
            message = (
                f"One {unit} holds {share:.0%} of the weight, and the {units} {unit}s count as "
                f"about {effective:.0f}. Check that the conclusion stands without the largest."
            )
            yield Notice("dominant_units", message, segment)
        scarce = np.flatnonzero(cases[s].min(axis=1) < _FEW_CASES)
        is_shared = scarce.size == len(cases[s]) > 1 and (cases[s] == cases[s, 0]).all()
        for m in scarce[:1] if is_shared else scarce:
            n_cases, n_controls = cases[s, m]
            effect = "the interval may be too narrow"
            if min(n_cases, n_controls) < FEWEST_CASES:
                effect = f"there is no verdict, which takes {FEWEST_CASES} of each"
            message = (
                f"{n_cases:.0f} {unit}(s) hold an event and {n_controls:.0f} a non-event, so "
                f"{effect}. Add data, or pool segments."
            )
            yield Notice(
                "few_events", message, segment, None if is_shared else layout.measures[m].name
            )


def is_extreme(shifts: Array) -> Array:
    """Where the replicates' `shifts` from a score are those of a maximum or a minimum.

    Most resamples hold its row and repeat it, and the others all lie to one side.
    """
    is_one_sided = (shifts > 0).any(axis=0) != (shifts < 0).any(axis=0)
    return is_one_sided & (np.mean(shifts == 0, axis=0) > 0.5)


def time_notices(method: str, n_periods: int, factor: float) -> Iterator[Notice]:
    """Periods that differ enough to widen the default `factor` times: few of them, or ignored."""
    if not factor > _MUCH_WIDER:
        return
    if method == "auto":
        message = (
            f"The dates hold only {n_periods} periods, and these differ, so allowing for time "
            f"makes an interval {factor:.1f} times as wide. To ask about these dates only, pass "
            "resampling='units'."
        )
        yield Notice("few_periods", message)
    else:
        message = (
            f"The periods differ by more than their rows explain, which method={method!r} ignores. "
            f"Use method='auto', whose interval is up to {factor:.1f} times as wide for that; or "
            "pass resampling='units' to ask about these dates only."
        )
        yield Notice("time_ignored", message)


def block_notices(layout: Layout, n_blocks: Array, length: int) -> Iterator[Notice]:
    """Segments that are short beside the blocks."""
    for s in np.flatnonzero(n_blocks < FEWEST_UNITS):
        effect = "there is no verdict" if n_blocks[s] < FEWEST_BLOCKS else "the interval is rough"
        message = (
            f"These rows span only {n_blocks[s]:.1f} blocks of {length} periods, so {effect}. Use "
            "longer windows or, if the dependence allows it, shorter blocks."
        )
        yield Notice("few_blocks", message, layout.segments[s])


def _at(layout: Layout, found: Estimates, column: np.intp, code: str, message: str) -> Notice:
    segment, measure = found.columns.segment[column], found.columns.measure[column]
    return Notice(code, message, layout.segments[segment], layout.measures[measure].name)


def undefined_notices(
    by_cell: Mapping[tuple[str, str], Mapping[Reason, int]], n_resamples: int
) -> Iterator[Notice]:
    """Too many undefined replicates, from their counts by segment, metric and reason."""
    for cell, counts in by_cell.items():
        share = sum(counts.values()) / n_resamples
        if share > _MANY_UNDEFINED:
            effect = (
                "there is no verdict" if share > MOST_UNDEFINED else "the interval may be narrow"
            )
            reason = max(counts, key=counts.__getitem__)
            message, detail = (
                f"{sum(counts.values())} of {n_resamples} replicates ({share:.0%}) are undefined "
                f"and left out, so {effect}. Most common reason: {text.rstrip('.')}. See "
                "undefined_; add data, or pool segments."
                for text in (reason.summary, str(reason))
            )
            yield Notice("undefined_replicates", message, *cell, detail=detail)


def spread_notices(
    layout: Layout,
    found: Estimates,
    is_reliable: Array,
    unchanged: Collection[tuple[int, int]],
    *,
    are_folds_given: bool = False,
) -> Iterator[Notice]:
    """Replicates that do not vary, and interval ends that vary with the seed."""
    is_difference = found.columns.reference is not None
    quantity = "difference" if is_difference else "score"
    models = [layout.models[model] for model in found.columns.model]
    for j in np.flatnonzero(found.is_flat):
        message = (
            f"Every resample gives {models[j]!r} the same {quantity}"
            ", so there is no verdict, and no evidence of equivalence. Check that the predictions "
            "are the intended ones; if so, these data cannot measure the uncertainty."
        )
        if (found.columns.segment[j], found.columns.model[j]) in unchanged:
            where = "" if (0, found.columns.model[j]) in unchanged else " in this segment"
            message = (
                f"{models[j]!r} is unchanged{where}: its predictions are the baseline's on every "
                "row, so there is no difference to judge. Check that they are the intended ones."
            )
        yield _at(layout, found, j, "zero_spread", message)
    is_noisy = found.mc_error > _NOISY_END * (found.high - found.low)
    is_close = is_difference & (np.minimum(abs(found.low), abs(found.high)) < found.mc_error)
    measures, is_whole = (
        [layout.measures[m] for m in found.columns.measure],
        found.columns.segment == 0,
    )
    is_close &= np.array([m.has_winner and m.direction != "target" for m in measures], dtype=bool)
    is_unsteady = is_reliable & (is_noisy | is_close) & is_whole
    # Along a curve, some end is bound to pass near zero.
    runs = [(m.base_name or m.name, model) for m, model in zip(measures, models, strict=True)]
    n_all, n_unsteady = (Counter(compress(runs, kept)) for kept in (is_whole, is_unsteady))
    for j in np.flatnonzero(is_unsteady):
        if n_unsteady[runs[j]] < _MUCH_OF_A_RUN * n_all[runs[j]]:
            continue
        message = (
            f"With another seed, the ends of the interval for {models[j]!r} would move by about "
            f"{figure(found.mc_error[j], 2)}{', enough to change the verdict' * int(is_close[j])}. "
            + ("Cross-validate with more repeats." if are_folds_given else "Raise n_resamples.")
        )
        yield _at(layout, found, j, "monte_carlo_error", message)


def outside_notices(layout: Layout, found: Estimates) -> Iterator[Notice]:
    """Estimates that their own interval does not hold."""
    quantity = "score" if found.columns.reference is None else "difference"
    for j in np.flatnonzero(found.is_outside):
        message = (
            f"The {quantity} of {layout.models[found.columns.model[j]]!r} lies outside its own "
            "interval, so it carries no verdict. Resampling shifts this metric, as it does one "
            "that is biased in small samples, or that reacts to repeated rows. Use a mean over "
            "rows or groups."
        )
        yield _at(layout, found, j, "estimate_outside_interval", message)


def verdict_notices(results: TableColumns, alpha: float) -> Iterator[Notice]:
    """Verdicts that adjustment overturns, and segments that contradict the whole."""
    segment, metric, challenger = results["segment"], results["metric"], results["challenger"]
    verdict = results["verdict"]
    is_whole = segment == segment[:1]
    is_lost = results["p_adjusted"] >= alpha
    for j in np.flatnonzero(((verdict == "better") | (verdict == "worse")) & is_lost):
        message = (
            f"{challenger[j]!r} is {verdict[j]} taken alone, but not after allowing for the number "
            "of comparisons. Unless it was singled out in advance, treat it as a lead to confirm "
            "on new data."
        )
        yield Notice("not_significant_after_adjustment", message, segment[j], metric[j])
    winners = {(metric[j], challenger[j]) for j in np.flatnonzero(is_whole & (verdict == "better"))}
    for j in np.flatnonzero(~is_whole & (verdict == "worse")):
        if (metric[j], challenger[j]) in winners:
            message = (
                f"{challenger[j]!r} is better overall but worse in this segment. Look into it "
                "before relying on it there."
            )
            yield Notice("worse_in_segment", message, segment[j], metric[j])


def margin_notices(
    layout: Layout, results: TableColumns, margins: Margins | None
) -> Iterator[Notice]:
    """Percentages of a baseline's score of 0."""
    if margins is None:
        return
    shares = compress(layout.measures, margins.is_relative)
    names = {measure.name for measure in shares if measure.direction != "target"}
    cells = zip(results["segment"], results["metric"], strict=True)
    for segment, name in dict.fromkeys(compress(cells, results["baseline_score"] == 0)):
        if name in names:
            message = (
                "The margin is a percentage of the baseline's score, which is 0, so any loss "
                "exceeds it and any gain beats it. Pass a number on the metric's scale."
            )
            yield Notice("zero_margin", message, segment, name)


def calibration_notices(
    results: TableColumns, calibration: TableColumns, alpha: float
) -> Iterator[Notice]:
    """A challenger that wins overall, yet is off target and clearly more so than the baseline.

    Two similar models differ clearly by next to nothing, so the gap must also exceed the level's
    own standard error.
    """
    is_whole = results["segment"] == results["segment"][:1]
    is_win = is_whole & (results["verdict"] == "better") & ~(results["p_adjusted"] >= alpha)
    winners = set(results["challenger"][is_win])
    keys = zip(calibration["segment"], calibration["metric"], calibration["model"], strict=True)
    off_target = {
        key: (calibration["target"][j], calibration["std_error"][j])
        for j, key in enumerate(keys)
        if calibration["status"][j] in ("above target", "below target")
    }
    for j in np.flatnonzero((results["ci_low"] > 0) | (results["ci_high"] < 0)):
        segment, metric, name = (results[key][j] for key in ("segment", "metric", "challenger"))
        target, error = off_target.get((segment, metric, name), (np.nan, np.nan))
        old, new = results["baseline_score"][j], results["challenger_score"][j]
        if name in winners and abs(new - target) - abs(old - target) > error:
            message = (
                f"{name!r} wins overall but is worse calibrated here than the baseline. "
                "Recalibrate it before using its values as levels."
            )
            yield Notice("worse_calibrated", message, segment, metric)
