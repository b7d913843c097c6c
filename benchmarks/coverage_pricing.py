"""How often the pricing metrics and the bands of the lift charts are wrong. Prints Markdown.

Each data set is a sample from a large book, whose own scores are the truth. It takes the options
of coverage_frozen.py.
"""

from functools import cache, partial

import coverage_frozen
import coverage_measures as measures
import numpy as np
import real_data
from scenarios import risks
from scipy.optimize import brentq
from sklearn.metrics import mean_tweedie_deviance

from sklearn_pairboot import lift, tweedie_deviance
from sklearn_pairboot._result.curves import CurveKey

BOOK = 1_000_000
BINS = {"first": 0.0, "middle": 0.5, "last": 1.0}


def lorenz(y, p, w):
    """The shares of the weight and of the outcome, from the highest prediction down."""
    step = np.unique(-p, return_inverse=True)[1]
    return [np.append(0, np.bincount(step, own).cumsum()) / own.sum() for own in (w, w * y)]


def top_lift(y, p, w):
    return np.interp(0.1, *lorenz(y, p, w)) / 0.1


def normalized_gini(y, p, w):
    own, perfect = (2 * np.trapezoid(*lorenz(y, order, w)[::-1]) - 1 for order in (p, y))
    return own / perfect


def slope(y, p, w):
    x = np.log(p)
    seen = np.average(x, weights=w * y)
    return brentq(lambda b: np.average(x, weights=w * p**b) - seen, -5, 5)


METRICS = {
    "lift": (lift(0.1), top_lift),
    "Gini": ("normalized_gini", normalized_gini),
    "Tweedie": (
        tweedie_deviance(1.5),
        lambda y, p, w: mean_tweedie_deviance(y, p, sample_weight=w, power=1.5),
    ),
    "slope": ("calibration_slope", slope),
    "intercept": ("calibration_intercept", lambda y, p, w: np.log((w @ y) / (w @ p))),
}


class Book:
    """Totals, two models' rates, and exposure. A fleet is `fleet` consecutive rows."""

    def __init__(self, totals, predictions, exposure=None, fleet=1, metrics=tuple(METRICS)):
        self.totals, self.predictions = np.asarray(totals), np.asarray(predictions)
        self.exposure, self.fleet = None if exposure is None else np.asarray(exposure), fleet
        w = np.ones(self.totals.size) if exposure is None else self.exposure
        self.truth = {
            name: [METRICS[name][1](self.totals / w, p, w) for p in self.predictions]
            for name in metrics
        }
        old, new = self.predictions
        self.scores = {"lift": new, "double_lift": np.log(new / old).round(6)}
        self.running = {}
        for kind, score in self.scores.items():
            order = np.argsort(score)
            sums = (np.append(0, own[order].cumsum()) for own in (self.totals, w))
            self.running[kind] = score[order], *sums

    def bin_rates(self, kind, rows, sizes):
        """The book's rates between the cuts that give bins of these `sizes` in the sample."""
        own, ends = np.sort(self.scores[kind][rows]), np.cumsum(sizes)[:-1]
        score, totals, weight = self.running[kind]
        at = [0, *np.searchsorted(score, (own[ends - 1] + own[ends]) / 2), score.size]
        return np.diff(totals[at]) / np.diff(weight[at])

    def read(self, rows, comparison):
        found, results, scores = {}, comparison.results_, comparison.scores_
        status = {row.metric: row.status for row in comparison.calibration_.itertuples()}  # of b
        for m, (name, (old, new)) in enumerate(self.truth.items()):
            result, score = results.iloc[m], scores.iloc[2 * m + 1]
            is_judged = np.bool_(status.get(name, result.verdict) != "none")
            own = measures.reading(score.score, score.ci_low, score.ci_high, new, is_judged)
            found[name] = {"main": own, "own": own}
            # Intercepts differ by the ratio of the predictions alone, whatever the claims.
            if name != "intercept":
                found[name]["main"] = measures.of_differences(result, new - old, is_judged)
            if name not in status:
                found[name]["sign"] = measures.SIGN_OF_GAIN[result.direction]
        # What `plot` draws, without the drawing.
        keys = list(map(CurveKey, self.scores))
        for curve in comparison._with_curves(keys, is_optional=False, models=["b"]).curves:
            line = curve.lines["b"].columns
            truth = self.bin_rates(curve.key.kind, rows, line["rows"])
            for name, place in BINS.items():
                i = int(place * (truth.size - 1))
                band = (np.float64(line[column][i]) for column in ("y", "ci_low", "ci_high"))
                chart = curve.key.kind.replace("_", " ")
                found[f"{chart}, {name} bin"] = {
                    "main": measures.reading(*band, truth[i], np.True_)
                }
        return found

    def sample(self, rng, n):
        fleets = rng.integers(self.totals.size // self.fleet, size=n // self.fleet)
        rows = (fleets[:, None] * self.fleet + np.arange(self.fleet)).ravel()
        fit = {} if self.exposure is None else {"exposure": self.exposure[rows]}
        if self.fleet > 1:
            fit["groups"] = np.arange(rows.size) // self.fleet
        return {
            "X": dict(zip("ab", self.predictions[:, rows], strict=True)),
            "y": self.totals[rows],
            "scoring": {name: METRICS[name][0] for name in self.truth},
            "fit": fit,
            "read": partial(self.read, rows),
        }


SEVERITIES = {
    "lognormal": lambda rng, n: rng.lognormal(-1.125, 1.5, n),
    "Pareto": lambda rng, n: 1.5 * rng.pareto(2.5, n),
}


@cache
def simulated(frequency, severity=None, fleet=1, n_classes=None):
    """Each model misses a risk factor, so they tie; or the first is a tariff of some classes."""
    rng = np.random.default_rng(0)
    common, *own = rng.normal(size=(3, BOOK))
    rates = frequency * np.exp(0.6 * common + 0.4 * np.array(own) - 0.26)
    true = frequency * np.exp(0.6 * common + 0.4 * sum(own) - 0.34)
    exposure = rng.uniform(0.1, 1.9, BOOK)
    if fleet > 1:
        true *= rng.gamma(2, 0.5, BOOK // fleet).repeat(fleet)
    totals = rng.poisson(true * exposure)
    if severity:
        owner = np.arange(BOOK).repeat(totals)
        totals = np.bincount(owner, SEVERITIES[severity](rng, owner.size), BOOK)
    if n_classes:
        band = np.argsort(np.argsort(rates[0])) * n_classes // BOOK
        rates[0] = (np.bincount(band, rates[0]) / np.bincount(band))[band]
    return Book(totals, rates, exposure, fleet)


@cache
def claim_sizes(spread):
    rng = np.random.default_rng(0)
    common, *own = rng.normal(size=(3, BOOK))
    sizes = np.exp(0.4 * common + 0.3 * sum(own)) * rng.lognormal(-(spread**2) / 2, spread, BOOK)
    return Book(sizes, np.exp(0.4 * common + 0.3 * np.array(own) + 0.045))


@cache
def lapses(prevalence):
    rng = np.random.default_rng(0)
    y = (rng.random(BOOK) < prevalence).astype(int)
    return Book(y, risks(rng, y, prevalence, (1.0, 1.0)), metrics=("lift", "Gini"))


@cache
def motor(folder, outcome, old, new):
    file = real_data.policies(folder)
    return Book(file[outcome], [file[old], file[new]], file.exposure)


def drawn(rng, book, n, **shape):
    return book(**shape).sample(rng, n)


def real(rng, folder, columns, n):
    return motor(folder, *columns).sample(rng, n)


policies = partial(drawn, book=simulated)
motor_costs = partial(real, columns=("claim_cost", "pp_tariff", "pp_glm"))

TUNING = {
    "30 claims, counts": partial(policies, n=1000, frequency=0.03),
    "80 claims, lognormal costs": partial(policies, n=2000, frequency=0.04, severity="lognormal"),
    "motor costs, 4,000 policies": partial(motor_costs, n=4000),
    "binary, 50 events": partial(drawn, book=lapses, n=1000, prevalence=0.05),
}
HELD_OUT = {
    "200 claims in fleets, counts, 5 classes": partial(
        policies, n=2000, frequency=0.1, fleet=10, n_classes=5
    ),
    "120 claims, Pareto costs": partial(policies, n=1500, frequency=0.08, severity="Pareto"),
    "300 lognormal severities": partial(drawn, book=claim_sizes, n=300, spread=1.0),
    "motor counts, 5,000 policies": partial(
        real, columns=("n_claims", "freq_glm", "freq_gbm"), n=5000
    ),
    "motor costs, 12,000 policies": partial(motor_costs, n=12_000),
}

if __name__ == "__main__":
    coverage_frozen.main(
        [coverage_frozen.Section("Tuning", TUNING), coverage_frozen.Section("Held out", HELD_OUT)]
    )
