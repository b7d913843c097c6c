"""What is allowed fits in the memory that the manual states, and the rest is refused at once."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from sklearn_pairboot import PairedBootstrapComparison, Seeds
from sklearn_pairboot._frozen import bands
from sklearn_pairboot._result import json_out

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")

LOSSES = np.random.default_rng(0).random((200, 20))
PART = pd.Series(np.arange(200) % 4, name="part")


def comparison(n_resamples, **options):
    options = {"scoring": "mean_loss", "random_state": 0, "verbose": False} | options
    return PairedBootstrapComparison(n_resamples=n_resamples, **options)


@pytest.mark.parametrize("method", ["auto", "bca", "basic", "normal"])
def test_a_replicate_takes_less_memory_than_the_limit_allows_for(method):
    def job(n_resamples):
        fitted = comparison(n_resamples, method=method).fit(LOSSES, by=PART)
        fitted.to_json()
        fitted.contrast("part", 2)
        fitted.winner_score()

    job(100)  # compiles
    tracemalloc.start()
    try:
        job(30_000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # Of 4 GiB, the libraries take 0.3.
    assert peak / (30_000 * 5 * 20) < 3.7 * 2**30 / 100_000_000


@pytest.mark.parametrize(
    ("n_resamples", "X", "by", "message"),
    [
        (999_001, LOSSES, PART, r"5 segment\(s\) x 1 metric\(s\) x 20 model.*come to 100,000,100"),
        (500_000, LOSSES, np.minimum(np.arange(200), 3), "segment of one row"),
        (1_250_000, {"a": Seeds(list(LOSSES.T))}, None, "count 4 times"),
    ],
)
def test_what_is_past_the_limit_is_refused(n_resamples, X, by, message):
    with pytest.raises(ValueError, match=message):
        comparison(n_resamples).fit(X, by=by)


def test_cross_validation_holds_no_score_for_each_pair_of_models():
    models = {j: DummyRegressor(strategy="constant", constant=j / 30) for j in range(30)}
    options = {"estimators": models, "scoring": "mean_squared_error"}
    fitted = comparison(10, refit=True, **options).fit(LOSSES, LOSSES[:, 0])
    assert fitted._study.evidence.replicates.size == 10 * 30
    with pytest.raises(ValueError, match=r"900 pair\(s\) of models"):
        comparison(30_000, refit="out-of-bag", **options).fit(LOSSES, LOSSES[:, 0])


def test_too_many_replicates_are_not_written_as_text(monkeypatch):
    monkeypatch.setattr(json_out, "_MOST_WRITTEN", 2000)
    assert comparison(100).fit(LOSSES).to_json(replicates=True)
    with pytest.raises(ValueError, match="at most 2,000 replicates, but these are 2,020"):
        comparison(101).fit(LOSSES).to_json(replicates=True)


def test_bands_of_too_many_points_are_those_of_the_first_resamples(monkeypatch):
    def bands_of(n_resamples):
        fitted = comparison(n_resamples, scoring="roc_auc").fit(LOSSES[:, :2], LOSSES[:, 2] < 0.5)
        return fitted.to_json(plots=["roc"]).partition('"curves"')[2]

    few, many = bands_of(500), bands_of(900)
    monkeypatch.setattr(bands, "_MOST_HEIGHTS", 1000)
    assert bands_of(900) == few != many
