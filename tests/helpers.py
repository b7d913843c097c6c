"""What several test modules need."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from sklearn_pairboot import PairbootWarning, PairedBootstrapComparison

REFERENCE_DATA = Path(__file__).parents[2] / "shared" / "data"
FIT_ARGUMENTS = {"groups", "stratify", "sample_weight", "exposure", "by", "dates", "ids", "params"}
FIT_ARGUMENTS |= {"score_params", "counts"}


def compare(X, y=None, estimators="precomputed", **options):
    """A seeded, fitted comparison. Tests read diagnostics from its table, not from the warning."""
    design = {name: options.pop(name) for name in FIT_ARGUMENTS & set(options)}
    options = {"random_state": 0, "verbose": False} | options
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PairbootWarning)
        return PairedBootstrapComparison(estimators, **options).fit(X, y, **design)


def codes(comparison):
    return set(comparison.diagnostics_.code)


def logistic(penalty, **options):
    """scikit-learn 1.10 replaces C with its inverse, alpha."""
    strength = {"alpha": penalty} if hasattr(LogisticRegression(), "alpha") else {"C": 1 / penalty}
    return LogisticRegression(**strength, **options)


def reference_file(name):
    """A file of outside data, which is not part of the project; skipped without its folder."""
    if not REFERENCE_DATA.is_dir():
        pytest.skip(f"reference data not present: {name}")
    return REFERENCE_DATA / name


def binary_cohort(n=400, prevalence=0.3, seed=0):
    """Two calibrated models, of which "new" is the better, and the outcome."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < prevalence).astype(int)
    errors = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], n).T
    predictions = {
        name: expit(logit(prevalence) + d * (d * y + error) - d**2 / 2)
        for name, d, error in zip(["old", "new"], [1.0, 1.6], errors, strict=True)
    }
    return predictions, y
