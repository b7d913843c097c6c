"""How one result's metrics, figures and verdicts read, alike in every table, sentence and plot."""

import re
from collections import Counter
from copy import copy
from functools import cached_property
from statistics import median_high

from sklearn import metrics

from .._notice import figure
from .._result.decisions import treat_all
from .._result.reasons import Reasons
from .._result.records import MetricInfo
from .._result.result import ComparisonResult
from .._result.table import Row, has_no_spread
from .wording import MISSING, magnitude, number, short, target_name

OFF_TARGET = ("above target", "below target")
LEVEL_PLACES = 2  # a ratio is read to the percent, however wide its interval
_PHRASES = dict.fromkeys(["roc_auc_score", "roc_auc"], "AUC")
_PHRASES |= dict.fromkeys(["brier_score_loss", "brier_score", "brier"], "Brier score")
_PHRASES |= {"observed_expected": "observed/expected", "matthews_corrcoef": "Matthews correlation"}
_PHRASES |= {"neg": "negated", "ovr": "one-vs-rest", "ovo": "one-vs-one", "ndcg": "nDCG"}
_PHRASES |= {word: word.upper() for word in ["auc", "ks", "ipa", "ici", "ppv", "npv", "f1", "r2"]}
_PHRASES |= {w: w.title() for w in ["d2", "gini", "lorenz", "poisson", "tweedie"]}
_PHRASE = re.compile(rf"(?<![^_])({'|'.join(_PHRASES)})(?![^_])")
_OWN = re.compile(
    r"(lorenz_|normalized_)?gini|calibration_(slope|intercept)|mean_(loss|score)|(raw_)?partial_auc"
    r"|(posi|nega)tive_predictive_value|specificity|sensitivity|integrated_brier"
    r"|(harrell_)?concordance|net_benefit|accuracy_ratio|reciprocal_rank|tweedie_deviance|lift"
)
_CONCORDANCES = {"concordance": "Uno's concordance", "harrell_concordance": "Harrell's concordance"}
_KEY = re.compile(r"(.+:)?(\w+)(?:\[(.*)\])?(?:@(.+))?", re.DOTALL)
_PERIODS = {"h": "hour", "D": "day", "W": "week", "M": "month", "Q": "quarter", "Y": "year"}
_LEVEL = ("{} underpredicted", "{} overpredicted")
_MISCALIBRATIONS: dict[str | None, tuple[str, str]]
_MISCALIBRATIONS = dict.fromkeys(["observed_expected", "calibration_intercept"], _LEVEL)
_MISCALIBRATIONS["calibration_slope"] = ("predictions vary too little", "predictions vary too much")


def _plain(key: str) -> str:
    """A metric's key in words. One that is not scikit-learn's or ours is the user's, and stays."""
    if not (parts := _KEY.fullmatch(key)):
        return key
    prefix, stem, target, at = parts.groups("")
    bare = stem.removeprefix("neg_")
    is_scorer = {bare, f"neg_{bare}"} & {*metrics.get_scorer_names(), *metrics.__all__}
    if not (is_scorer or stem in _PHRASES or _OWN.fullmatch(bare)):
        return key
    words = _PHRASE.sub(lambda found: _PHRASES[found[0]], stem).replace("_", " ")
    if target and stem in _CONCORDANCES:  # without a target, it is a column of the user's
        words = _CONCORDANCES[stem]
    target = target_name(target)
    return f"{prefix} {words}".lstrip() + f" ({target})" * bool(target) + f" at {at}" * bool(at)


def brief(names: list[str], longest: int) -> dict[str, str]:
    """Each name shortened; with its position, where two would else read the same."""
    cuts = [short(name, longest) for name in names]
    return {names[i]: cut + f" ({i + 1})" * (cuts.count(cut) > 1) for i, cut in enumerate(cuts)}


def places_of(rows: list[Row]) -> int | None:
    """The decimal place of the second digit of the rows' typical uncertainty, if they have one."""
    ends = [(row["ci_low"], row["ci_high"]) for row in rows if not has_no_spread(row)]
    spreads = [high / 2 - low / 2 for low, high in ends if None not in (low, high) and high > low]
    return 1 - magnitude(median_high(spreads)) if spreads else None


class Voice:
    """A metric has one name in `names` and one number of decimals, wherever it is shown."""

    def __init__(self, result: ComparisonResult) -> None:
        self.result, self.why = result, Reasons(result)
        period, nouns = result.design.period, ("segment", "segments")
        self.segment, self.segments = ("study", "studies") if result.design.n_studies else nouns
        self.unit = _PERIODS.get(period, f"{period!r} period") if period else result.design.unit
        keys = {k: m for name, m in result.metrics.items() for k in (name, result.run_of(name))}
        names = {
            key: key if m.is_user_named else " vs ".join(map(_plain, key.split(" vs ")))
            for key, m in keys.items()
        }
        if len({row.get("target") for row in result.tables.metric_support} - {None}) == 1:
            names = {k: n if n == k else n.replace(" (cause 1)", "") for k, n in names.items()}
        uses = Counter(names.values())
        self.names = {key: name if uses[name] == 1 else key for key, name in names.items()}
        self._overall = result.tables.scores.overall, result.tables.results.overall
        self._places = {name: self._places_of(name) for name in result.metrics}

    @cached_property
    def levels(self) -> dict[tuple[str, str, str], Row]:
        """The scores, by segment, metric and model."""
        return {(r["segment"], r["metric"], r["model"]): r for r in self.result.tables.scores}

    @cached_property
    def treat_all(self) -> dict[tuple[str, str], float]:
        """By segment and net benefit, that of acting on everyone."""
        return {
            (row["segment"], row["metric"]): treat_all(rate, at)
            for row in self.result.tables.metric_support
            if (rate := row.get("event_rate")) is not None
            and (at := self.metric(row).threshold) is not None
            and self.metric(row).direction == "higher"
        }

    def _places_of(self, name: str) -> int | None:
        run = self.result.runs.get(self.result.run_of(name), [name])
        own, paired = (places_of([row for row in t if row["metric"] in run]) for t in self._overall)
        if self.result.metrics[name].target is not None:  # it is judged by its level
            return own if own is None else max(own, LEVEL_PLACES)
        # Models that are all but equal would else stretch their scores to many digits.
        return own if own is None or paired is None else min(paired, own + 2)

    def of_part(self, part: ComparisonResult) -> "Voice":
        """The same names and decimals, for a result that holds only some of the metrics."""
        other = copy(self)
        other.result = part
        return other

    def metric(self, row: Row) -> MetricInfo:
        return self.result.metrics[row["metric"]]

    def starred(self, row: Row) -> str:
        """A row's verdict or status, with a star if adjustment takes it away."""
        if "status" in row:  # release 0.1.0 gave one to mixed measures too
            return row["status"] if self.metric(row).has_status else "none"
        return row["verdict"] + "*" * self.result.settings.overturns(row)

    def score(self, row: Row, key: str = "score") -> str:
        marks = [0] * (self.metric(row).target is None)
        return number(row[key], self._places[row["metric"]], apart_from=marks)

    def difference(self, row: Row) -> str:
        marks = [0] * (row["verdict"] in ("better", "worse"))
        return number(row["difference"], self._places[row["metric"]], "+", marks)

    def interval(self, row: Row) -> str:
        """Ends that visibly keep their side of zero or the target, and of the margin."""
        if None in (ends := (row["ci_low"], row["ci_high"])):
            return MISSING
        if has_no_spread(row):
            return "no spread"  # an interval of no width would read as certainty
        metric, sign = self.metric(row), "+" * ("difference" in row)
        centre, reach = (0, metric.margin_in(row)) if sign else (metric.target, metric.margin)
        marks = [] if centre is None else [centre + side * (reach or 0) for side in (-1, 0, 1)]
        return " to ".join(number(end, self._places[row["metric"]], sign, marks) for end in ends)

    def ideal(self, name: str) -> str:
        """What a good value of the metric is."""
        metric = self.result.metrics[name]
        if metric.direction != "target":
            return f"{metric.direction} is better" if metric.has_winner else "no winner"
        return f"{figure(metric.target or 0)} is ideal" if metric.has_status else "no winner"

    def reading(self, name: str, yardstick: str = "") -> str:
        """`ideal` or else a `yardstick`, and the margin as it was given."""
        metric = self.result.metrics[name]
        share, margin = metric.relative_margin, metric.margin
        size = f"{figure(100 * share)}%" if share else margin and figure(margin)
        return (yardstick or self.ideal(name)) + f"; margin {size}" * bool(size)

    def margin_claim(self, row: Row) -> str | None:
        """The strongest statement about the margin that a row of the results supports."""
        margin = self.metric(row).margin_in(row)
        if margin is None or row["verdict"] == "none":
            return None
        if row["non_inferior"]:
            stronger = "equivalent" if row["equivalent"] else "non-inferior"
            return "beats margin" if row["beats_margin"] else stronger
        nearest = min(abs(row["ci_low"]), abs(row["ci_high"]))
        is_beyond = row["verdict"] == "worse" and nearest > margin
        return "loss exceeds margin" if is_beyond else "loss may exceed margin"

    def miscalibration(self, level: Row) -> str | None:
        """What it means that a level is off its target, for the measures that we know."""
        name = self.metric(level).calibration_measure
        return self.meaning(name, level["status"]) if name in _MISCALIBRATIONS else None

    def meaning(self, measure: str | None, status: str) -> str:
        is_risk = self.result.outcome.kind in ("binary", "censored")
        meaning = _MISCALIBRATIONS[measure][OFF_TARGET.index(status)]
        return meaning.format("risk is" if is_risk else "the outcome is")

    def verdict(self, row: Row) -> str:
        """Of a row of the results, or of the calibration table."""
        verdict, metric = self.starred(row), self.metric(row)
        if verdict == "none":
            return f"no verdict ({self.why(row)})"
        if "verdict" in row:
            return ", ".join(filter(None, [verdict, self.margin_claim(row)]))
        if verdict in OFF_TARGET:
            verdict = self.miscalibration(row) or verdict
        tolerance = ", within margin" if metric.tolerates(row) else ", not shown within margin"
        return verdict + tolerance * (metric.margin is not None)
