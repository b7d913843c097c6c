"""How often intervals of net benefit and the ICI are wrong. Takes coverage_frozen.py's options."""

from functools import cache, partial

import harness  # isort: skip # noqa: F401
import numpy as np
from coverage_frozen import Section, main
from scenarios import data_set, risks
from scipy.special import expit, logit, ndtr, ndtri
from statsmodels.nonparametric.smoothers_lowess import lowess

from sklearn_pairboot import net_benefit

QUANTILES = ndtri((np.arange(2000) + 0.5) / 2000)
GRADES = ndtri([0, 0.2, 0.45, 0.7, 0.85, 0.95, 1])


def draw(rng, n, prevalence, strength, design):
    """Outcomes, calibrated risks, and the arguments of ``fit``. No design changes the truth."""
    if design == "case-control":
        y = np.repeat([1, 0], n // 2)
        fit = {"stratify": y, "sample_weight": np.where(y, prevalence, 1 - prevalence)}
        return y, risks(rng, y, prevalence, strength), fit
    if design == "groups":  # of ten rows, whose outcomes and errors correlate at 0.3
        group = np.arange(n) // 10
        noise = np.sqrt(0.3) * rng.normal(size=(4, n // 10))[:, group]
        noise += np.sqrt(0.7) * rng.normal(size=(4, n))
        y, d = (ndtr(noise[0]) < prevalence).astype(int), np.array(strength)[:, None]
        signal = d * y + np.sqrt(0.7) * noise[1] + np.sqrt(0.3) * noise[2:]
        return y, expit(logit(prevalence) + d * signal - d**2 / 2), {"groups": group}
    y = (rng.random(n) < prevalence).astype(int)
    fit = {"sample_weight": rng.lognormal(0, 0.7, n)} if design == "weights" else {}
    return y, risks(rng, y, prevalence, strength), fit


def true_benefit(threshold, prevalence, d, shift):
    cut = (logit(threshold) - shift - logit(prevalence)) / d + d / 2
    return prevalence * ndtr(d - cut) - (1 - prevalence) * ndtr(-cut) * threshold / (1 - threshold)


def benefit(rng, n, prevalence, threshold, strength=(1.0, 1.4), shift=(0, 0), design=None):
    """`shift` is added to each model's log-odds."""
    y, p, fit = draw(rng, n, prevalence, strength, design)
    truth = [true_benefit(threshold, prevalence, *own) for own in zip(strength, shift, strict=True)]
    p = expit(logit(p) + np.array(shift)[:, None])
    return data_set(net_benefit(threshold), p, y, truth, fit=fit)


def distorted(p, prevalence, shift, slope):
    return expit(logit(prevalence) + shift + slope * (logit(p) - logit(prevalence)))


@cache
def true_ici(prevalence, d, shift, slope):
    """From statsmodels' lowess of the true risks, at evenly spaced quantiles of their mixture."""
    if (shift, slope) == (0, 1):
        return 0.0
    signal = np.linspace(-6, 6 + d, 10_001)
    below = prevalence * ndtr(signal - d) + (1 - prevalence) * ndtr(signal)
    p = expit(logit(prevalence) + d * np.interp(ndtr(QUANTILES), below, signal) - d**2 / 2)
    said = distorted(p, prevalence, shift, slope)
    return np.abs(lowess(p, said, it=0, return_sorted=False) - said).mean()


def graded(p, prevalence, d):
    """Six grades, each with the true rate of its rows."""
    events, others = np.diff(ndtr(GRADES - d)), np.diff(ndtr(GRADES))
    rates = prevalence * events / (prevalence * events + (1 - prevalence) * others)
    return rates[np.searchsorted(GRADES, (logit(p) - logit(prevalence)) / d + d / 2) - 1]


def ici(rng, n, prevalence, strength, off=((0, 1), (0, 1)), design=None, in_grades=False):
    """`off` has each model's shift and slope on the log-odds. Power is counted against a tie."""
    y, p, fit = draw(rng, n, prevalence, strength, design)
    truth = [true_ici(prevalence, d, *own) for d, own in zip(strength, off, strict=True)]
    p = [distorted(own, prevalence, *how) for own, how in zip(p, off, strict=True)]
    if in_grades:
        p[0] = graded(p[0], prevalence, strength[0])
    more = {"null": 0} if truth[0] != truth[1] else {}
    return data_set("ici", p, y, truth, fit=fit, **more)


def cells(scenario, table):
    return {name: partial(scenario, **options) for name, options in table.items()}


def case(n, prevalence, **options):
    return {"n": n, "prevalence": prevalence, **options}


BENEFIT_TUNING = {
    "1,000 rows, 20% events, t = 0.2": case(1000, 0.2, threshold=0.2),
    "500 rows, 20% events, t = 0.03": case(500, 0.2, threshold=0.03),
    "500 rows, 20% events, t = 0.8": case(500, 0.2, threshold=0.8),
    "2,000 rows, 2% events, t = 0.2": case(2000, 0.02, threshold=0.2),
}
BENEFIT_HELD_OUT = {
    "200 rows, 30% events, t = 0.5": case(200, 0.3, threshold=0.5),
    "1,000 rows, 30% events, t = 0.9, one overpredicts": case(
        1000, 0.3, threshold=0.9, shift=(0, 0.7)
    ),
    "100 groups of 10, 10% events, t = 0.4": case(1000, 0.1, threshold=0.4, design="groups"),
    "200 cases and 200 controls, weighted to 5%, t = 0.1": case(
        400, 0.05, threshold=0.1, design="case-control"
    ),
}
ICI_TUNING = {
    "calibrated, AUC 0.61 and 0.92, 500 rows": case(500, 0.3, strength=(0.4, 2.0)),
    "calibrated, 2% events, 2,000 rows": case(2000, 0.02, strength=(0.5, 1.5)),
    "one has slope 0.6, 2,000 rows": case(2000, 0.3, strength=(1, 1), off=((0, 1), (0, 1 / 0.6))),
    "both slightly off, 1,000 rows": case(
        1000, 0.2, strength=(0.7, 1.4), off=((0.15, 1), (0, 1.3))
    ),
}
ICI_HELD_OUT = {
    "calibrated, six grades and a score, 5,000 rows": case(
        5000, 0.1, strength=(0.8, 1.4), in_grades=True
    ),
    "calibrated, AUC 0.56 and 0.80, 100 groups of 10": case(
        1000, 0.2, strength=(0.2, 1.2), design="groups"
    ),
    "calibrated, AUC 0.98 and 0.70, weights, 300 rows": case(
        300, 0.4, strength=(3.0, 0.75), design="weights"
    ),
    "one has twice the odds, 10% events, 1,000 rows": case(
        1000, 0.1, strength=(1, 1.2), off=((0, 1), (0.7, 1))
    ),
}
SECTIONS = [
    Section("Net benefit, tuning", cells(benefit, BENEFIT_TUNING)),
    Section("Net benefit, held out", cells(benefit, BENEFIT_HELD_OUT)),
    Section("ICI, tuning", cells(ici, ICI_TUNING)),
    Section("ICI, held out", cells(ici, ICI_HELD_OUT)),
]

if __name__ == "__main__":
    main(SECTIONS)
