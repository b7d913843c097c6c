"""Small, quick boosters of the three packages, and rows for them."""

import numpy as np
import pytest

from tests.refit.test_zoo import outside

PACKAGES = ["lightgbm", "xgboost", "catboost"]
every_package = pytest.mark.parametrize("package", PACKAGES)

_rng = np.random.default_rng(0)
X = _rng.normal(size=(300, 4))
AMOUNT = X[:, 0] + X[:, 1] + _rng.normal(size=300)
BINARY, THREE = (AMOUNT > 0.7).astype(int), np.digitize(AMOUNT, [-0.8, 0.8])
WEIGHT, OFFSET = _rng.exponential(size=300) ** 2, _rng.normal(size=300)
GROUPS = _rng.permutation(300) // 5


def booster(package, task="Classifier", rounds=150, **options):
    name, own = {
        "lightgbm": ("LGBM", {"n_jobs": 1, "min_child_samples": 5}),
        "xgboost": ("XGB", {"n_jobs": 1}),
        "catboost": ("CatBoost", {"thread_count": 1, "border_count": 16}),
    }[package]
    shared = {"n_estimators": rounds, "learning_rate": 0.3, "max_depth": 3, "random_state": 0}
    return outside(f"{package}.{name}{task}", **shared | own | options)


def losses(model):
    """A fitted booster's validation loss after each round that it tried."""
    by_set = {name: found for name, found in model.evals_result_.items() if name != "learn"}
    [by_metric] = by_set.values()
    [values] = by_metric.values()
    return np.array(values)
