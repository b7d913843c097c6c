"""The confidence set's short cuts give what testing all pairs anew at each step gives."""

import tracemalloc
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

from sklearn_pairboot import PairedBootstrapComparison, Seeds
from sklearn_pairboot._inference import slabs
from sklearn_pairboot._inference.estimates import estimate, score_scale
from sklearn_pairboot._inference.tables import is_reliable
from sklearn_pairboot._selection import contest

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")


def fitted(kind, seed, n_models=14, n_rows=1200, **options):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=n_rows) - 3 * (kind == "rare")
    y = (rng.random(n_rows) < expit(signal)).astype(int)
    noise = rng.uniform(0.1, 3, n_models)
    risks = [expit(signal + rng.normal(0, size, (3, n_rows))) for size in noise]
    models = [Seeds(list(own)) if kind == "seeds" else own[0] for own in risks]
    if kind == "losses":  # a twin, and one that loses by the same amount on every row
        models += [models[0], models[1] + 0.001, models[noise.argmax()] - 0.3]
    if kind == "reversed":  # its pairs are the clearest, and drop nobody
        models[3] = 1 - models[3]
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(30, size=n_rows), "D")
    design = {
        "groups": {"groups": rng.integers(18, size=n_rows)},
        "crossed": {"groups": rng.integers(40, size=(n_rows, 2))},
        "dates": {"dates": day},
    }.get(kind, {})
    scoring = {"ks": "ks", "rare": "log_loss", "losses": "mean_loss"}.get(kind, "roc_auc")
    options = {"scoring": scoring, "n_resamples": 300, "random_state": seed} | options
    comparison = PairedBootstrapComparison(verbose=False, **options)
    return comparison.fit(dict(enumerate(models)), None if kind == "losses" else y, **design)


@pytest.fixture
def _small_pieces(monkeypatch):
    monkeypatch.setattr(contest, "_PAIRS_AT_ONCE", 40)
    monkeypatch.setattr(slabs, "_SLAB", 5000)


@pytest.mark.usefixtures("_small_pieces")
@pytest.mark.parametrize("seed", range(4))
def test_the_set_follows_its_recipe(seed):
    comparison = fitted("plain", seed, 25, method="normal")
    scores, drawn, left = comparison.scores_.score.to_numpy(), comparison.replicates_, [*range(25)]
    while len(left) > 1:
        first, second = np.array(list(combinations(left, 2))).T
        gaps = drawn[:, first] - drawn[:, second]
        errors = gaps.std(axis=0, ddof=1)
        z = np.abs(scores[first] - scores[second]) / errors
        largest = (np.abs(gaps - gaps.mean(axis=0)) / errors).max(axis=1)
        joint = (1 + np.sum(largest >= z.max())) / 301 if z.size > 1 else 0
        if max(joint, 2 * ndtr(-z.max())) >= 0.05:
            break
        left.remove(min(first[z.argmax()], second[z.argmax()], key=scores.__getitem__))
    assert len(left) < 20
    assert comparison.confidence_set() == list(map(str, left))


def one_at_a_time(comparison):
    study, method = comparison._study, comparison.method
    layout, left = study.layout, list(range(len(study.layout.models)))
    while pairs := list(combinations(left, 2)):
        columns = layout.differences(pairs)
        scale = score_scale(study.evidence, layout, columns)
        own = estimate(study.evidence, columns, scale, method, 0.05, tested=True, simultaneous=True)
        is_judged = is_reliable(replace(own, is_flat=own.is_flat & False), study.can_rank(method))
        clear = np.flatnonzero(
            is_judged & (own.is_flat | (own.p_adjusted < 0.05)) & (own.value != 0)
        )
        if not clear.size:
            break
        j = min(
            clear,
            key=lambda j: (np.nan_to_num(own.p_value[j]), own.std_error[j] / abs(own.value[j])),
        )
        is_second_worse = (own.value[j] > 0) == (layout.measures[0].direction == "higher")
        left.remove(pairs[j][int(is_second_worse)])
    return list(map(str, left))


@pytest.mark.usefixtures("_small_pieces")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("kind", "method"),
    [(kind, "auto") for kind in ("groups", "crossed", "dates", "ks", "rare", "losses", "reversed")]
    + [("plain", "percentile"), ("plain", "basic"), ("plain", "bca")],
)
def test_the_set_is_that_of_testing_all_pairs_at_each_step(kind, method, seed):
    comparison = fitted(kind, seed, method=method)
    expected = one_at_a_time(comparison)
    assert len(expected) < len(comparison.scores_)
    assert comparison.confidence_set() == expected


def test_a_pair_of_several_runs_is_tested_as_it_would_be_alone():
    """Many models' runs are moved at once."""
    rng = np.random.default_rng(0)
    losses = {
        j: Seeds(list(rng.normal(rng.normal(size=(2 + j % 3, 1)), 1, (2 + j % 3, 200))))
        for j in range(7)
    }
    comparison = PairedBootstrapComparison(scoring="mean_loss", baseline="3", random_state=0)
    together = comparison.fit(losses).results_.set_index("challenger")
    for j in (0, 1, 2, 4, 5, 6):
        alone = comparison.fit({3: losses[3], j: losses[j]}).results_.iloc[0]
        for name in ("std_error", "ci_low", "p_value"):
            assert together.loc[str(j), name] == pytest.approx(alone[name], rel=1e-7)


def test_the_replicates_of_all_pairs_are_never_held_together():
    comparison = fitted("plain", 0, 120, 300, n_resamples=2000)
    tracemalloc.start()
    try:
        comparison.confidence_set()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 2000 * (120 * 119 / 2) / 3
