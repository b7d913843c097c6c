"""Data for these tests, and the same comparison in pieces and in memory."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

from sklearn_pairboot import PairbootWarning, PairedBootstrapComparison, Partitions

MODELS = ["old", "new"]


def clicks(n=6000, n_users=1500, seed=0):
    rng = np.random.default_rng(seed)
    user = rng.integers(n_users, size=n)
    odds = rng.normal(size=n) + rng.normal(size=n_users)[user] - 2
    return pd.DataFrame(
        {
            "id": np.arange(n),
            "user": user,
            "y": (rng.random(n) < expit(odds)).astype(int),
            "old": expit(odds + rng.normal(size=n)),
            "new": expit(odds + 0.5 * rng.normal(size=n)),
            "weight": rng.gamma(2, size=n) * (rng.random(n) < 0.9),
            "country": rng.choice(["DE", "FR"], n),
        }
    )


def policies(n=3000, rate=0.1):
    rng = np.random.default_rng(0)
    exposure, risk = rng.uniform(0.1, 1, n), rate * rng.lognormal(0, 0.5, n)
    y = rng.poisson(exposure * risk)
    frame = pd.DataFrame({"y": y, "old": 1.1 * rate, "new": risk, "exposure": exposure})
    return frame.assign(cost=y * rng.lognormal(0, 1.5, n))


def _fit(X, y, scoring, options, **design):
    options = {"n_resamples": 128, "random_state": 0, "verbose": False} | (options or {})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PairbootWarning)
        return PairedBootstrapComparison(scoring=scoring, **options).fit(X, y, **design)


def fit(source, scoring="log_loss", options=None, y="y", models=MODELS, **design):
    return _fit(Partitions(source, models=models), y, scoring, options, **design)


def fit_in_memory(frame, scoring="log_loss", options=None, y="y", **design):
    columns = {
        key: {k: frame[v] for k, v in name.items()} if key == "score_params" else frame[name]
        for key, name in design.items()
    }
    return _fit(frame[MODELS], y and frame[y], scoring, options, **columns)


def write(frames, folder):
    folder.mkdir(exist_ok=True)
    for number, frame in enumerate(frames):
        frame.to_parquet(folder / f"part-{number}.parquet", index=False, row_group_size=700)
    return folder


def split(frame, n):
    return [frame.iloc[rows] for rows in np.array_split(np.arange(len(frame)), n)]


def assert_same(first, second, rtol=1e-9):
    for table in ("results_", "scores_", "support_"):
        pd.testing.assert_frame_equal(
            getattr(first, table), getattr(second, table), rtol=rtol, atol=0, check_exact=not rtol
        )


def codes(comparison):
    return set(comparison.diagnostics_.code)
