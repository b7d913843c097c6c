"""Why a row has no verdict, and the diagnostics' codes in plain words."""

from typing import TYPE_CHECKING

from .._inference.diagnostics import FEWEST_CASES, FEWEST_UNITS
from .._inference.tables import MOST_UNDEFINED
from .._notice import WHOLE_COHORT
from .table import Row, has_no_spread

if TYPE_CHECKING:
    from .result import ComparisonResult

_WORDS = {
    "biased_in_each_study": "a metric that is biased in each study",
    "censored_on_entry": "paths that end on entering a state",
    "different_metrics": "scorers that measure different things",
    "estimate_outside_interval": "an estimate outside its interval",
    "extreme_value": "an extreme value",
    "fit_warning": "warnings in training",
    "needs_predictions": "what fold scores cannot show",
    "monte_carlo_error": "sensitivity to the seed",
    "not_significant_after_adjustment": "verdicts that adjustment removes",
    "outcome_strata": "strata that fix the outcome",
    "selected_on_these_rows": "selection on these rows",
    "strong_dependence": "slow drift",
    "time_ignored": "an interval that ignores time",
    "totals_for_rates": "totals given for rates",
    "trains_on_future": "training on the future",
    "worse_calibrated": "a winner that is worse calibrated",
    "zero_margin": "a margin of zero",
    "zero_spread": "no spread over resamples",
}
_SIDES = ("baseline", "challenger", "model")
_OF_A_MODEL = ("reversed_scores", "swapped_classes", "totals_for_rates")
_OF_A_PLACE = (
    "extreme_value",
    "strong_dependence",  # in reports of release 0.1.0
    "few_blocks",
    "few_folds",
    "few_test_units",
    "few_resamples",
    "unusable_studies",
)


def in_words(code: str) -> str:
    return _WORDS.get(code, code.replace("_", " "))


class Reasons:
    """Called with a row of the results or of the calibration table that has no verdict."""

    def __init__(self, result: "ComparisonResult") -> None:
        self.result = result
        self._units = {row["segment"]: row["units"] for row in result.tables.support}
        self._cases = {(r["segment"], r["metric"]): r for r in result.tables.metric_support}
        self._codes = {(notice.code, notice.segment, notice.metric) for notice in result.notices}
        self._misread = {(n.code, n.misread) for n in result.notices if n.code in _OF_A_MODEL}

    def __call__(self, row: Row) -> str:
        result, segment, name = self.result, row["segment"], row["metric"]
        value, low, high = row.get("difference", row.get("score")), row["ci_low"], row["ci_high"]
        cases = self._cases.get((segment, name), {})
        n_cases, n_controls = cases.get("case_units"), cases.get("control_units")
        metric, models = result.metrics[name], {row.get(k) for k in _SIDES} - {None}
        certain = {
            "the scorers differ": not metric.has_winner,
            "its parts may cancel": metric.direction == "target" and len(metric.parts) > 1,
            "unchanged": result.is_unchanged(row.get("challenger"), segment),
            "no better direction": row.get("direction") == "target",
            f"too few {result.design.unit}s": self._units.get(segment, FEWEST_UNITS) < FEWEST_UNITS,
            "too few events": n_cases is not None and n_cases < FEWEST_CASES,
            "too few non-events": n_controls is not None and n_controls < FEWEST_CASES,
            "biased in each study": ("biased_in_each_study", segment, name) in self._codes,
            "too few studies": row.get("n_studies") in (0, 1),
            "undefined": value is None,
            "often undefined": row["n_undefined"]
            > MOST_UNDEFINED * row.get("n_fits", result.design.n_resamples),
            "no spread": has_no_spread(row),
        }
        if reason := next(filter(certain.get, certain), None):
            return reason
        if own := sorted({code for code, model in self._misread if model in models}):
            return " and ".join(map(in_words, own))
        if None not in (value, low, high) and not low <= value <= high:
            return in_words("estimate_outside_interval")
        # Two scorers share one model, and reports of release 0.1.0 do not say whose a doubt is.
        codes = sorted({code for code, model in self._misread if model not in result.models})
        places = [(where, what) for where in (segment, WHOLE_COHORT) for what in (name, None)]
        codes += [c for c in _OF_A_PLACE if any((c, *place) in self._codes for place in places)]
        return " or ".join(map(in_words, codes)) or "see the diagnostics"
