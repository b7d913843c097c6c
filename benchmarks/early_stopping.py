"""``EarlyStopping`` beside the same booster on a validation set that is cut by hand.

Both train and stop on the same rows, so the difference is what the wrapper costs.
"""

import harness  # isort: skip

from functools import partial

import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import clone
from xgboost import XGBClassifier

from sklearn_pairboot import EarlyStopping

SHARED = {"n_estimators": 60, "learning_rate": 0.3, "max_depth": 4, "early_stopping_rounds": 10}
BOOSTERS = {
    "LightGBM": (LGBMClassifier(**SHARED, n_jobs=1, verbose=-1), {}),
    "XGBoost": (XGBClassifier(**SHARED, n_jobs=1), {"verbose": False}),
    "CatBoost": (
        CatBoostClassifier(**SHARED, thread_count=1, silent=True, allow_writing_files=False),
        {},
    ),
}


def by_hand(model, X, y, held, params):
    is_held = np.isin(np.arange(y.size), held)
    clone(model).fit(X[~is_held], y[~is_held], eval_set=[(X[held], y[held])], **params)


if __name__ == "__main__":
    harness.print_header("Booster", "Rows", "EarlyStopping, s", "By hand, s", "Added, ms")
    for n in (1000, 100_000):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n, 10))
        y = (X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=n) > 0).astype(int)
        for name, (model, params) in BOOSTERS.items():
            fit = partial(EarlyStopping(model).fit, X, y, groups=np.arange(n) // 5)
            peer = partial(by_hand, model, X, y, fit().validation_rows_, params)
            own, bare = (harness.seconds(run, warm_up=False) for run in (fit, peer))
            harness.print_row(
                name, f"{n:,}", f"{own:.3g}", f"{bare:.3g}", f"{1e3 * (own - bare):.0f}"
            )
