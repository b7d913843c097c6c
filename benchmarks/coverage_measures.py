"""What the frozen coverage study reads from one comparison, and the rates it makes of them.

A reading is an array of shape (members, 5): the estimate, its two ends, the truth, and whether it
got a verdict. Only a family has several members, and it misses where any of them does.
"""

import json

import numpy as np
from scenarios import PLACES

OTHER_METHODS = {"percentile": "Percentile", "bca": "BCa", "delong": "DeLong"}
COLUMNS = (
    "Scenario",
    "No verdict",
    "False verdicts",
    "False `non_inferior`",
    "Power",
    "Width",
    "Own score covered",
    "Width",
)
EFFECT = 2.8  # standard deviations: an exact normal 95% interval has a power of 80% there
SIGN_OF_GAIN = {"higher": 1, "lower": -1}


def reading(estimate, low, high, truth, is_judged):
    columns = np.broadcast_arrays(estimate, low, high, truth, is_judged & ~np.isnan(low))
    return np.column_stack(columns).astype(float)


def of_differences(rows, truth, is_judged):
    return reading(rows["difference"], rows["ci_low"], rows["ci_high"], truth, is_judged)


def read_comparison(comparison, data, other_methods):
    """The last segment's difference and its challenger's own score, or a lone model's."""
    score, truth, found = comparison.scores_.iloc[-1], data["truth"], {}
    result = comparison.results_.iloc[-1] if len(truth) > 1 else None
    has_target = result is None or result.direction == "target"
    answer = comparison.calibration_.status.iloc[-1] if has_target else result.verdict
    is_judged = np.bool_(answer != "none")
    found["main"] = found["own"] = reading(
        score.score, score.ci_low, score.ci_high, truth[-1], is_judged
    )
    if "null" in data:
        found["null"] = data["null"]
    if result is None:
        return {"": found}
    found["main"] = of_differences(result, truth[1] - truth[0], is_judged)
    if not has_target:
        found["sign"] = SIGN_OF_GAIN[result.direction]
    for method in other_methods:
        if method != "delong" or result.metric == "roc_auc":
            other = comparison.confidence_interval(method=method).iloc[-1]
            found[method] = of_differences(other, truth[1] - truth[0], is_judged)
    return {"": found}


def read_family(comparison, data):
    truth, found = data["difference"], {}
    tables = {
        "pointwise": comparison.results_,
        "simultaneous": comparison.confidence_interval(simultaneous=True),
    }
    for name, table in tables.items():
        rows = table[(table.segment != "all") == ("by" in data["fit"])]
        main = of_differences(rows, truth, rows.verdict != "none")
        found[name] = {"main": main, "sign": SIGN_OF_GAIN[rows.direction.iloc[0]]}
    if abs(truth) < 1e-9:
        # As an interval that misses zero just where the adjusted p-value rejects it.
        estimate, is_rejected = rows.difference, rows.p_adjusted < 0.05
        low = np.where(is_rejected & (estimate > 0), estimate, -np.inf)
        high = np.where(is_rejected & (estimate < 0), estimate, np.inf)
        found["`p_adjusted`"] = {"main": reading(estimate, low, high, 0, rows.p_adjusted.notna())}
    return found


def read_bands(comparison, data):
    """The paired band and the challenger's own, at some points of a curve."""
    [curve] = json.loads(comparison.to_json(plots=[data["curve"]]))["curves"]
    base, own = ({k: np.array(v, float) for k, v in curve["lines"][m].items()} for m in "ab")

    def point(band, heights, i, truth):
        low, high = (np.array(band[end], float)[i] for end in ("ci_low", "ci_high"))
        return reading(heights[i], low, high, truth, np.True_)

    found = {}
    if data["curve"] == "calibration":
        # The model is calibrated, so a bin's true rate is its mean prediction. It has no pair.
        for name, i in {"first bin": 0, "fifth bin": 4, "last bin": -1}.items():
            band = point(own, own["y"], i, own["x"][i])
            found[name] = {"main": band, "own": band}
        return found
    for x, first, second in zip(PLACES, *data["truth"], strict=True):
        [i] = np.flatnonzero(np.isclose(own["x"], x))
        found[f"x = {x}"] = {
            "main": point(curve["differences"]["b"], own["y"] - base["y"], i, second - first),
            "own": point(own, own["y"], i, second),
        }
    return found


def read(comparison, data, other_methods):
    """By row of the table, the readings of one data set."""
    if "read" in data:
        return data["read"](comparison)
    if "curve" in data:
        return read_bands(comparison, data)
    if "difference" in data:
        return read_family(comparison, data)
    return read_comparison(comparison, data, other_methods)


class Rates:
    """Of one reading over the data sets that could be fitted, out of `n_data_sets`."""

    def __init__(self, readings, n_data_sets):
        self.estimate, self.low, self.high, self.truth, judged = np.moveaxis(readings, -1, 0)
        self.is_judged, self.n_intervals = judged == 1, n_data_sets * judged.shape[1]
        self.n_judged = self.is_judged.any(axis=1).sum()
        self.is_above, self.is_below = self.low > self.truth + 1e-12, self.high < self.truth - 1e-12

    def of_judged(self, is_wrong):
        return 100 * (is_wrong & self.is_judged).any(axis=1).sum() / self.n_judged

    def of_all(self, is_counted):
        return 100 * (is_counted & self.is_judged).sum() / self.n_intervals

    def misses(self):
        return self.of_judged(self.is_above | self.is_below)

    def sides(self):
        return f" ({self.of_judged(self.is_above):.1f}, {self.of_judged(self.is_below):.1f})"

    def width(self, level):
        ideal = np.ptp(
            np.nanquantile(self.estimate - self.truth, [0.5 - level / 2, 0.5 + level / 2])
        )
        return np.median((self.high - self.low)[self.is_judged]) / ideal if ideal else np.nan

    def power(self, null, sign):
        """Against `null`; or else were the challenger better, then worse, by `EFFECT`."""
        if null is not None:
            return (
                f"{self.of_all(np.where(self.truth > null, self.low > null, self.high < null)):.0f}"
            )
        effect = EFFECT * np.nanstd(self.estimate - self.truth)
        shown = self.low + effect > self.truth, self.high - effect < self.truth
        return ", ".join(f"{self.of_all(each):.0f}" for each in shown[::sign])


def figure(value, digits, is_off=False):
    text = f"{value:.{digits}f}" if np.isfinite(value) else ""
    return f"**{text}**" if text and is_off else text


def summarise(found, n_data_sets, level, widest, other_methods):
    """A row of the table, without its name. `found` holds each reading of every data set."""
    main, is_marked = Rates(found["main"], n_data_sets), level == 0.95
    no_verdict = f"{100 - main.of_all(True):.0f}"
    if not main.n_judged:
        return [no_verdict, *[""] * (len(COLUMNS) - 2 + len(other_methods))]

    def width(rates):
        ratio = rates.width(level)
        return figure(ratio, 2, is_marked and round(ratio, 2) > widest)

    sign, null = (found[key][0] if key in found else None for key in ("sign", "null"))
    # With the margin at the true loss, non_inferior is the interval of the gain lying above it.
    flatters = main.is_above if sign == 1 else main.is_below
    row = [
        no_verdict,
        figure(main.misses(), 1, is_marked and round(main.misses(), 1) > 6.5) + main.sides(),
        figure(main.of_judged(flatters), 1) if sign else "",
        main.power(null, sign or 1) if width(main) or null is not None else "",
        width(main),
    ]
    if "own" in found and (own := Rates(found["own"], n_data_sets)).n_judged:
        covered = 100 - own.misses()
        is_off = is_marked and not 93.5 <= round(covered, 1) <= 97.5
        row += [figure(covered, 1, is_off) + own.sides(), width(own)]
    else:
        row += ["", ""]
    return row + [
        figure(Rates(found[method], n_data_sets).misses(), 1) if method in found else ""
        for method in other_methods
    ]
