"""Training runs, imputations and sets of studies whose true scores are known.

Scenarios are as in scenarios.py. One of studies gives a list of such data sets as "studies", with
the "truth" on average over studies and in a "new" one.

The intervals were shaped on normal estimates with known variances, in the patterns of the `TUNING`
cells. The `HELD_OUT` ones were run only to confirm them. The weights by size came of the
patterns of `STUDIES_SPARSE`.
"""

import warnings
from functools import cache, partial

import awkward_scenarios
import numpy as np
import scenarios
from scipy.special import ndtr
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from sklearn_pairboot import Imputations, Seeds, net_benefit


def data_set(kind, runs, y, scoring, truth, **more):
    """A model with one run is a fixed one."""
    X = {
        name: kind(list(own)) if len(own) > 1 else own[0]
        for name, own in zip("ab", runs, strict=True)
    }
    return {"X": X, "y": y, "scoring": scoring, "truth": truth, **more}


def item_scores(rng, sizes, spreads, n=200, group_size=1, is_skewed=False):
    """`spreads` are the runs' standard deviations, in standard errors of a mean of n rows."""
    group = np.arange(n) // group_size
    shared, runs = rng.normal(size=n), []
    for size, spread in zip(sizes, spreads, strict=True):
        luck = 1 - rng.exponential(size=(size, 1)) if is_skewed else rng.normal(size=(size, 1))
        own = np.sqrt(0.5) * rng.normal(size=(size + 1, n))[:, group]
        runs.append(shared + own[0] + own[1:] + spread * luck / np.sqrt(n))
    return data_set(Seeds, runs, None, "mean_score", (0, 0), fit={"groups": group})


def binormal(rng, sizes, spread, n=500, prevalence=0.3):
    """A run whose events lie d higher has an AUC of Phi(d / sqrt 2)."""
    y = (rng.random(n) < prevalence).astype(int)
    shared = np.sqrt(0.7) * rng.normal(size=n)
    runs = [
        rng.normal(1.2, spread, (size, 1)) * y
        + shared
        + np.sqrt(0.1) * rng.normal(size=n)
        + np.sqrt(0.2) * rng.normal(size=(size, n))
        for size in sizes
    ]
    return data_set(Seeds, runs, y, "roc_auc", [ndtr(1.2 / np.sqrt(2 + spread**2))] * 2)


@cache
def networks(n_runs=100):
    """Whether each of two equal kinds of network gets each held-out digit right, by seed."""
    X, y = load_digits(return_X_y=True)
    model = MLPClassifier(16, max_iter=30, learning_rate_init=0.01)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return np.array(
            [
                model.set_params(random_state=seed).fit(X[:300] / 16, y[:300]).predict(X[300:] / 16)
                == y[300:]
                for seed in range(n_runs)
            ]
        )


def digits(rng, sizes, n=1000):
    """Both models draw their runs from one pool, and the rows from its test set."""
    pool = networks()
    rows = rng.integers(pool.shape[1], size=n)
    runs = [pool[rng.integers(len(pool), size=size)][:, rows] for size in sizes]
    return data_set(Seeds, runs, None, "mean_score", [pool.mean()] * 2)


def impute(rng, x, is_missing, known, m):
    """Draws from the posterior of a normal regression of `x` on the columns `known`."""
    design = np.column_stack([np.ones(x.size), *known])
    seen, values = design[~is_missing], x[~is_missing]
    inverse = np.linalg.inv(seen.T @ seen)
    fitted = inverse @ seen.T @ values
    squares = np.square(values - seen @ fitted).sum()
    sigma = np.sqrt(squares / rng.chisquare(len(seen) - fitted.size, (m, 1)))
    slopes = fitted + sigma * rng.normal(size=(m, fitted.size)) @ np.linalg.cholesky(inverse).T
    return np.where(is_missing, slopes @ design.T + sigma * rng.normal(size=(m, x.size)), x)


def imputed_regression(rng, m, missing, slopes=(0.5, 1.5), n=300):
    """The models weigh the incomplete feature by `slopes`, where 1 is right."""
    first, second, noise = rng.normal(size=(3, n))
    y = first + second + noise
    filled = impute(rng, second, rng.random(n) < missing, [first, y], m)
    runs = [first + slope * filled if slope else [first] for slope in slopes]
    return data_set(Imputations, runs, y, "mean_squared_error", 1 + (1 - np.array(slopes)) ** 2)


def imputed_marker(rng, m, n=500):
    """A marker that is missing more often where the known feature is low."""
    y = (rng.random(n) < 0.3).astype(int)
    known, marker = 0.8 * y + rng.normal(size=(2, n))
    filled = impute(rng, marker, rng.random(n) < ndtr(-known), [known, y], m)
    truth = ndtr(0.8 * np.array([np.sqrt(0.5), 1]))
    return data_set(Imputations, [[known], known + filled], y, "roc_auc", truth)


def mean_studies(rng, sizes, tau):
    """`tau` is the spread of the true differences, in standard errors of the smallest study."""
    *gains, new = rng.normal(0, tau / np.sqrt(min(sizes)), len(sizes) + 1)
    studies = []
    for n, gain in zip(sizes, gains, strict=True):
        old = rng.normal(size=n)
        X = {"a": old, "b": old + rng.normal(gain, 1, n)}
        studies.append({"X": X, "y": None, "scoring": "mean_score"})
    return {"studies": studies, "truth": (0, 0), "new": new}


def auc_studies(rng, sizes, spread, prevalence=0.3):
    """Each model's strength varies between centres."""
    *strengths, new = rng.normal(1.2, spread, (len(sizes) + 1, 2))
    studies = []
    for n, strength in zip(sizes, strengths, strict=True):
        y, risks = scenarios.draw_cohort(rng, n, prevalence, strength)
        studies.append(scenarios.data_set("roc_auc", risks, y, None))
    truth = [ndtr(1.2 / np.sqrt(2 + spread**2))] * 2
    return {"studies": studies, "truth": truth, "new": np.diff(ndtr(new / np.sqrt(2))).item()}


def like_studies(rng, scenario, sizes):
    """Samples of one population."""
    studies = [scenario(rng, n=n) for n in sizes]
    truth = studies[0]["truth"]
    return {"studies": studies, "truth": truth, "new": truth[1] - truth[0]}


def claim_costs(rng, n):
    """A claim in 20 policies, of lognormal size; the second tariff is right."""
    costs, rate, exposure = awkward_scenarios.draw_costs(rng, n, 0.042, 1.5)
    found = scenarios.data_set("observed_expected", [1.1 * rate, rate], costs, (1 / 1.1, 1))
    return found | {"fit": {"exposure": exposure}}


def small_centre(rng, n, prevalence=0.05, threshold=0.1, strength=(1.0, 1.4)):
    y, risks = scenarios.draw_cohort(rng, n, prevalence, strength)
    # The risks are calibrated and binormal, so the cut is where the likelihood ratio is this.
    odds, d = threshold / (1 - threshold), np.array(strength)
    cut = np.log(odds * (1 - prevalence) / prevalence) / d + d / 2
    truth = prevalence * ndtr(d - cut) - (1 - prevalence) * odds * ndtr(-cut)
    return scenarios.data_set(net_benefit(threshold), risks, y, truth)


def cell(scenario, *arguments, **options):
    return lambda rng: scenario(rng, *arguments, **options)


SEEDS_TUNING = {
    "3 and 3 runs, seeds matter little": cell(item_scores, (3, 3), (0.5, 0.5)),
    "3 and 3 runs, seeds dominate": cell(item_scores, (3, 3), (6, 6)),
    "5 and 5 runs": cell(item_scores, (5, 5), (4, 4)),
    "10 and 10 runs": cell(item_scores, (10, 10), (4, 4)),
    "3 unsteady and 10 steady runs": cell(item_scores, (3, 10), (6, 2)),
    "a fixed model and 3 runs": cell(item_scores, (1, 3), (0, 5)),
}
SEEDS_HELD_OUT = {
    "AUC, 4 and 7 runs": cell(binormal, (4, 7), 0.15),
    "networks on digits, 3 and 3 runs": cell(digits, (3, 3)),
    "networks on digits, 5 and 5 runs": cell(digits, (5, 5)),
    "skewed runs, 5 and 5, 40 groups": cell(
        item_scores, (5, 5), (8, 8), group_size=5, is_skewed=True
    ),
    "skewed runs, 3 and 10": cell(item_scores, (3, 10), (6, 6), is_skewed=True),
}
IMPUTATIONS = {
    "squared error, 30% missing, 5 imputations": cell(imputed_regression, 5, 0.3),
    "squared error, 60% missing, 3 imputations": cell(imputed_regression, 3, 0.6),
    "one complete model, 50% missing, 20 imputations": cell(imputed_regression, 20, 0.5, (0, 1)),
    "AUC, a marker missing at random, 10 imputations": cell(imputed_marker, 10),
}
STUDIES_TUNING = {
    "5 equal, no spread": cell(mean_studies, [100] * 5, 0),
    "5 equal": cell(mean_studies, [100] * 5, 2),
    "4 small and one 100 times as large": cell(mean_studies, [50] * 4 + [5000], 0.55),
    "3, one 100 times as large": cell(mean_studies, [50, 50, 5000], 1),
    "2, one 10 times as large": cell(mean_studies, [100, 1000], 3),
}
STUDIES_HELD_OUT = {
    "AUC, 5 of 150 to 3,000 rows": cell(auc_studies, [150, 250, 400, 800, 3000], 0.15),
    "Brier, 5 of 12 to 45 events": cell(
        like_studies,
        partial(scenarios.cohort, metric="brier_score", prevalence=0.03),
        [400, 500, 700, 1000, 1500],
    ),
    "observed/expected, 10 of about 12 events": cell(
        like_studies,
        partial(scenarios.cohort, metric="observed_expected", prevalence=0.03),
        [400] * 10,
    ),
}
STUDIES_SPARSE = {
    "observed/expected, 20 of about 4 events": cell(
        like_studies,
        partial(scenarios.cohort, metric="observed_expected", prevalence=0.01),
        [400] * 20,
    ),
    "observed/expected of costs, 12 of 10 to 60 claims": cell(
        like_studies, claim_costs, [200, 400, 400, 1200] * 3
    ),
    "net benefit, 25 of about 4 events": cell(like_studies, small_centre, [90] * 25),
}
