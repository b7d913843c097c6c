"""The draws are multinomial, and depend on nothing but the seed and the design."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from sklearn_pairboot._resampling.schemes import Bootstrap
from tests.helpers import binary_cohort, codes, compare


def draw(stratum, size, seed=0):
    scheme = Bootstrap(np.asarray(stratum), size, seed)
    batches = (scheme.batch(index) for index in range(scheme.n_batches))
    return np.hstack([batch.map(lambda block: block) for batch in batches]).T.astype(int)


def rows_drawn(n, **options):
    comparison = compare({"m": np.arange(n)}, scoring="mean_loss", n_resamples=200, **options)
    return comparison, list(comparison.iter_resamples())


@pytest.mark.parametrize("n", [2, 3, 5])
def test_whole_resamples_follow_the_multinomial_law(n):
    seen = Counter(map(tuple, draw(np.zeros(n, int), 100_000)))
    expected = 100_000 * stats.multinomial(n, np.full(n, 1 / n)).pmf(list(seen))
    assert stats.chisquare(list(seen.values()), expected).pvalue > 0.001


@pytest.mark.parametrize("n", [30, 1000, 20_000])
def test_counts_are_binomial_far_into_the_tail(n):
    counts = draw(np.zeros(n, int), 20_000_000 // n)
    assert (counts.sum(axis=1) == n).all()
    law = stats.binom(n, 1 / n)
    expected = counts.size * np.append(law.pmf(np.arange(8)), law.sf(7))
    assert stats.chisquare(np.bincount(np.minimum(counts, 8).ravel()), expected).pvalue > 0.001


def test_units_are_exchangeable_and_resamples_independent():
    n, size = 3000, 6400
    counts = draw(np.zeros(n, int), size)
    assert 0.001 < stats.chisquare(counts.sum(axis=0)).pvalue < 0.999
    half = counts[:, : n // 2].sum(axis=1)
    assert half.var() == pytest.approx(n / 4, rel=0.06)  # Poisson counts would give n / 2
    for lag in (1, 8, 64, 128):
        assert abs(np.corrcoef(half[lag:], half[:-lag])[0, 1]) < 4 / np.sqrt(size)


def test_each_stratum_is_multinomial_on_its_own():
    stratum = np.array([0, 1, 0, 1, 1])
    seen = Counter(map(tuple, draw(stratum, 50_000)))
    cells = np.array(list(seen))
    laws = [stats.multinomial(k, np.full(k, 1 / k)) for k in (2, 3)]
    expected = 50_000 * laws[0].pmf(cells[:, stratum == 0]) * laws[1].pmf(cells[:, stratum == 1])
    assert stats.chisquare(list(seen.values()), expected).pvalue > 0.001


def test_strata_keep_their_sizes():
    labels = np.random.default_rng(0).permutation([0] * 2 + [1] * 3 + [2] * 45)
    _, resamples = rows_drawn(50, stratify=labels)
    assert {tuple(np.bincount(labels[rows])) for rows in resamples} == {(2, 3, 45)}


def test_a_group_is_drawn_whole_from_the_stratum_of_its_labels():
    _, resamples = rows_drawn(8, groups=list("aabbccdd"), stratify=[0, 1, 0, 0, 0, 1, 0, 0])
    counts = np.array([np.bincount(rows, minlength=8) for rows in resamples])
    assert (counts[:, ::2] == counts[:, 1::2]).all()
    assert (counts[:, 0] + counts[:, 4] == 2).all()
    assert (counts[:, 2] + counts[:, 6] == 2).all()
    assert set(counts[:, 0]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("labels", "pool"), [("aaaabbcd", [6, 7]), ("aaaaabbc", [5, 6, 7])], ids=["pooled", "merged"]
)
def test_a_stratum_of_one_still_varies(labels, pool):
    comparison, resamples = rows_drawn(8, stratify=list(labels))
    assert {np.isin(rows, pool).sum() for rows in resamples} == {len(pool)}
    assert any(7 not in rows for rows in resamples)
    assert "pooled_strata" in codes(comparison)


def test_several_stratify_columns_are_crossed():
    frame = pd.DataFrame({"a": [0, 1] * 20, "b": ["x"] * 10 + ["y"] * 30})
    for stratify in (frame, [frame.a, frame.b], frame.to_numpy()):
        for rows in rows_drawn(40, stratify=stratify)[1][:5]:
            assert frame.iloc[rows].value_counts().to_dict() == frame.value_counts().to_dict()


def test_a_resample_depends_only_on_the_seed_and_the_design():
    X, y = binary_cohort()
    short = compare(X, y, scoring="roc_auc", n_resamples=130)
    long = compare({**X, "third": y / 2}, y, scoring=["roc_auc", "brier_score"], n_resamples=1500)
    np.testing.assert_array_equal(short.replicates_, long.replicates_[:130, :2])
    renamed = compare(X, y, scoring="roc_auc", n_resamples=130, groups=-np.arange(400))
    np.testing.assert_array_equal(short.replicates_, renamed.replicates_)
    other = compare(X, y, scoring="roc_auc", n_resamples=130, random_state=1)
    assert (other.replicates_ != short.replicates_).mean() > 0.9


@pytest.mark.parametrize("random_state", [None, np.random.default_rng(1), np.random.RandomState(1)])
def test_the_kept_seed_repeats_the_run_and_global_state_is_untouched(random_state):
    before = repr(np.random.get_state())  # noqa: NPY002
    first = compare(*binary_cohort(), scoring="roc_auc", random_state=random_state)
    again = compare(*binary_cohort(), scoring="roc_auc", random_state=first.seed_)
    np.testing.assert_array_equal(first.replicates_, again.replicates_)
    assert repr(np.random.get_state()) == before  # noqa: NPY002


def test_given_resamples_number_groups_by_first_appearance():
    comparison = compare(
        {"m": [1, 10, 2, 100]}, scoring="mean_loss", groups=list("zaza"), resampling=[[0, 0], [1]]
    )
    assert comparison.replicates_[:, 0].tolist() == [1.5, 55]
    assert next(comparison.iter_resamples()).tolist() == [0, 0, 2, 2]


@pytest.mark.parametrize(
    ("resampling", "message"),
    [
        ([[0, 4]], "outside 0 to 3"),
        ([[0, -1]], "outside 0 to 3"),
        ([[0.5, 1]], "integer"),
        ([[True, False, True, True]], "integer"),
        ([0, 1, 2, 3], "non-empty list"),
        ([], "empty"),
    ],
)
def test_bad_given_resamples_are_refused(resampling, message):
    with pytest.raises(ValueError, match=message):
        compare({"m": [1, 2, 3, 4]}, scoring="mean_loss", resampling=resampling)


def test_thousands_of_strata_keep_the_jackknife_small_and_the_interval_right():
    rng = np.random.default_rng(0)
    stratum = np.arange(30_000) % 3000
    losses = rng.normal(size=30_000) + 5 * rng.normal(size=3000)[stratum]
    comparison = compare({"m": losses}, scoring="mean_loss", stratify=stratum)
    assert len(comparison._study.evidence.jackknife) == 400
    low, high = comparison.scores_[["ci_low", "ci_high"]].iloc[0]
    assert high - low == pytest.approx(2 * 1.96 / np.sqrt(30_000), rel=0.08)
