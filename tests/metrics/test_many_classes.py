"""With many rows and classes, the one-vs-rest AUC adds up rows in bins before it ranks them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from sklearn_pairboot._counts import Batch
from sklearn_pairboot._metrics.kernels import gaps
from tests.helpers import compare

N, N_CLASSES = 3000, 24


@pytest.mark.parametrize("average", ["macro", "weighted"])
@pytest.mark.parametrize(
    "design", [{}, {"groups": np.arange(N) * 7 % 1100}], ids=["rows", "groups"]
)
def test_replicates_equal_scikit_learn_in_every_segment(average, design, monkeypatch):
    monkeypatch.setattr(gaps, "_FEWEST_ROWS", 1000)
    calls, add = [], gaps._add_to_bins
    monkeypatch.setattr(gaps, "_add_to_bins", lambda *given: calls.append(add(*given)))
    rng = np.random.default_rng(0)
    y = np.maximum(rng.integers(-5, N_CLASSES, N), 0)  # the first class is too large for bins
    logits = rng.normal(size=(N, N_CLASSES)) + 2 * np.eye(N_CLASSES)[y]
    models = {"smooth": softmax(logits, axis=1), "tied": softmax(1.0 * (logits > 1), axis=1)}
    scoring, is_odd = "roc_auc_ovr" + "_weighted" * (average == "weighted"), np.arange(N) % 2 == 1
    found = compare(models, y, scoring=scoring, n_resamples=100, by=is_odd, **design)
    rows = list(found.iter_resamples())[-1]
    expected = [
        roc_auc_score(y[own], risks[own], multi_class="ovr", average=average)
        for own in (rows, rows[~is_odd[rows]], rows[is_odd[rows]])
        for risks in models.values()
    ]
    assert_allclose(found.replicates_[-1], expected, atol=1e-13)
    assert calls


@pytest.mark.parametrize("most", [255, 70_000])
@pytest.mark.parametrize(("n_levels", "n_cases"), [(1, 300), (3, 1), (50, 700), (10**9, 50_000)])
def test_no_count_overflows_a_bin(n_levels, n_cases, most):
    rng = np.random.default_rng(0)
    n_rows = 2 * n_cases + 2001
    score, is_case = rng.integers(n_levels, size=n_rows), np.arange(n_rows) < n_cases
    counts = np.array([np.full(n_rows, most), rng.integers(1, most, n_rows)])
    shares = gaps.GapShares(score, is_case, np.arange(n_rows, dtype=np.uint32))
    [found], [cases] = Batch.of(counts).map(shares.of_block)
    assert_allclose(found, [roc_auc_score(is_case, score, sample_weight=c) for c in counts], 1e-12)
    assert_allclose(cases, counts[:, is_case].sum(axis=1))
