"""How often intervals are wrong under skewed weights. Takes coverage_frozen.py's options.

Each data set is a sample from a large book of loans, whose own scores are the truth. The weights
do not depend on the outcome, but for that of sampling, so they leave the truth as it is.
"""

from functools import cache, partial

import harness  # isort: skip # noqa: F401
import coverage_measures as measures
import numpy as np
from coverage_frozen import Section, main
from scenarios import risks
from sklearn import metrics

from sklearn_pairboot import net_benefit

BOOK = 2_000_000


@cache
def book(prevalence):
    """Two calibrated models that tie. They flag a loan at twice the mean risk."""
    rng, cut = np.random.default_rng(0), 2 * prevalence
    y = (np.arange(BOOK) < prevalence * BOOK).astype(int)
    p = risks(rng, y, prevalence, (1.2, 1.2))
    flags = p[1] >= cut
    of_risks = {
        "observed/expected": ("observed_expected", 1.0),
        "intercept": ("calibration_intercept", 0.0),
        "Brier": ("brier_score", metrics.brier_score_loss(y, p[1])),
        "net benefit": (net_benefit(cut), np.mean(flags * (y - (1 - y) * cut / (1 - cut)))),
        "AUC": ("roc_auc", metrics.roc_auc_score(y, p[1])),
    }
    of_flags = {"recall": ("recall", flags[y == 1].mean())}
    of_flags["precision"] = ("precision", y[flags].mean())
    return y, {False: (p, of_risks), True: ((p >= cut).astype(int), of_flags)}


def read(truth, comparison):
    found, results, scores = {}, comparison.results_, comparison.scores_
    statuses = iter(comparison.calibration_.status[1::2])
    for m, (name, (_, true)) in enumerate(truth.items()):
        result, score = results.iloc[m], scores.iloc[2 * m + 1]
        has_target = result.direction == "target"
        is_judged = np.bool_((next(statuses) if has_target else result.verdict) != "none")
        own = measures.reading(score.score, score.ci_low, score.ci_high, true, is_judged)
        found[name] = {"main": own, "own": own}
        if not has_target:
            found[name]["main"] = measures.of_differences(result, 0, is_judged)
            found[name]["sign"] = measures.SIGN_OF_GAIN[result.direction]
    return found


def loans(rng, n, prevalence, spread, kept=1.0, are_flags=False):
    """Of the loans without a default, a share is `kept`, and weighted up."""
    y, by_kind = book(prevalence)
    predictions, truth = by_kind[are_flags]
    rows = rng.integers(BOOK, size=n)
    rows = rows[(y[rows] == 1) | (rng.random(n) < kept)]
    weight = rng.lognormal(0, spread, rows.size) / np.where(y[rows], 1, kept)
    return {
        "X": dict(zip("ab", predictions[:, rows], strict=True)),
        "y": y[rows],
        "scoring": [entry for entry, _ in truth.values()],
        "fit": {"sample_weight": weight},
        "read": partial(read, truth),
    }


DESIGNS = {
    "10 events, spread 1.5": partial(loans, n=1000, prevalence=0.01, spread=1.5),
    "50 events, spread 1.5": partial(loans, n=1000, prevalence=0.05, spread=1.5),
    "50 events, spread 1, a tenth of the others": partial(
        loans, n=5000, prevalence=0.01, spread=1.0, kept=0.1
    ),
}
CELLS = DESIGNS | {f"{name}; flags": partial(own, are_flags=True) for name, own in DESIGNS.items()}

if __name__ == "__main__":
    main([Section("Skewed weights", CELLS)])
