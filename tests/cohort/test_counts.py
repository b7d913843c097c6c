"""How ``counts`` is read, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn import config_context, metrics
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_pairboot import (
    Blocks,
    PairedBootstrapComparison,
    Partitions,
    Seeds,
    Windows,
    at_threshold,
    make_metric,
    ndcg,
)
from sklearn_pairboot.survival import Brier, Concordance, Paths, State
from tests.helpers import binary_cohort, compare

X, Y = binary_cohort(60)
N = np.random.default_rng(0).integers(9, size=60)
ROWS = np.arange(60).repeat(N)
QUICK = {"scoring": "roc_auc", "n_resamples": 100}
SCALES = pytest.mark.parametrize("scale", [1, 10**9], ids=["repeated", "cells"])
OWN = metrics.make_scorer(lambda y, p: np.mean(y * p))
CENSORED = pd.DataFrame({"time": 1 + np.arange(60) % 17, "event": Y})


def taken(rows):
    return {name: own[rows] for name, own in X.items()}


@pytest.mark.parametrize(
    ("y", "scoring"), [(pd.Series(Y), "ks"), (pd.Series(Y), OWN), (CENSORED, Concordance(None))]
)
def test_a_small_total_is_exactly_its_rows(y, scoring):
    options = {"scoring": scoring, "n_resamples": 100}
    found, expected = (
        compare(X, y, counts=N, **options),
        compare(taken(ROWS), y.iloc[ROWS], **options),
    )
    assert_frame_equal(found.results_, expected.results_)
    assert np.array_equal(next(found.iter_resamples()), ROWS[next(expected.iter_resamples())])


@SCALES
def test_rows_that_count_zero_are_dropped_from_every_argument(scale):
    def fit(rows):
        position = np.arange(60)[rows]
        new = np.where(N > 0, X["new"], np.nan)[rows]
        return compare(
            {"old": X["old"][rows].tolist(), "new": Seeds([new, new**2])},
            Y[rows],
            counts=N[rows] * scale,
            groups=[position // 2, position // 4],
            by=[Windows("M"), pd.Categorical(np.where(N[rows], position % 2, 7))],
            dates=pd.date_range("2025-01-01", periods=60, tz="Europe/Oslo")[rows],
            sample_weight=1 + position % 3,
            score_params={"amount": position},
            scoring=make_metric(lambda y, p, amount: amount * (y - p) ** 2, direction="lower"),
            n_resamples=100,
        )

    found, expected = fit(np.s_[:]), fit(N > 0)
    assert_frame_equal(found.results_, expected.results_)
    assert found.support_.rows[0] == N.sum() * scale


@SCALES
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.coo_array])
def test_fitted_estimators_predict_for_cells(scale, container):
    features = np.column_stack(list(X.values()))
    model = LogisticRegression().fit(features, Y)
    found = compare(
        container(features), Y, {"m": FrozenEstimator(model)}, counts=N * scale, **QUICK
    )
    expected = metrics.roc_auc_score(Y, model.decision_function(features), sample_weight=N)
    assert found.scores_.score.item() == pytest.approx(expected)


@SCALES
@pytest.mark.parametrize("kind", ["float", "uint64", "Int64", "list", "polars", "pyarrow"])
def test_any_container_will_do(scale, kind):
    def held(values):
        if kind in ("polars", "pyarrow"):
            library = pytest.importorskip(kind)
            return library.Series(values) if kind == "polars" else library.array(values)
        return values.tolist() if kind == "list" else pd.Series(values, dtype=kind)

    found = compare(X, held(Y), counts=held(N * scale), **QUICK)
    assert_frame_equal(found.results_, compare(X, Y, counts=N * scale, **QUICK).results_)


def test_paths_are_repeated_by_subject():
    stays = {"id": range(60), "from": "well", "to": np.where(Y, "ill", "well"), "start": 0}
    paths = Paths(pd.DataFrame(stays | {"stop": CENSORED.time}))
    options = {"scoring": Brier(9, target=State("ill")), "n_resamples": 100}
    expected = compare(taken(ROWS), paths[ROWS], **options)
    assert_frame_equal(compare(X, paths, counts=N, **options).results_, expected.results_)


def test_labels_are_held_against_y_by_their_rows():
    y, predicted = [0, 1, 2, 2], {"a": [0, 1, 1, 3]}
    found = compare(predicted, y, counts=[10**6, 10**6, 10**6, 1], scoring="accuracy")
    assert found.scores_.score.item() == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match="Code the predictions as y is coded"):
        compare(predicted, y, counts=[10**6] * 4, scoring="accuracy")


def test_narrow_integers_do_not_overflow():
    found = compare(X, Y, counts=np.full(60, 2**31 - 1, np.int32), **QUICK)
    assert found.support_.rows[0] == 60 * (2**31 - 1)


def test_indexes_must_agree():
    y = pd.Series(Y, index=np.arange(60) + 100)
    found = compare(pd.DataFrame(X), y, counts=pd.Series(N, y.index), **QUICK)
    assert found.support_.rows[0] == N.sum()
    with pytest.raises(ValueError, match="y and counts have the same index labels in another"):
        compare(X, y, counts=pd.Series(N, y.index[::-1]), **QUICK)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        (N - 1, "counts has .* negative values"),
        (N + 0.5, "not whole numbers .* pass sample_weight"),
        (pd.array([None, *N[1:]], dtype="Int64"), "counts has 1 missing values"),
        ([np.inf, *N[1:]], "counts has 1 infinite values"),
        (N[1:], "counts has 59 rows but X under 'old' has 60"),
        (0 * N, "counts is zero in all rows"),
        (np.full(60, 2**62), "the limit is 1e\\+15 rows"),
        (np.ones((60, 2)), "counts must be one column"),
        ("n", "counts must hold one value per row"),
        (3, "counts must hold one value per row"),
    ],
)
def test_bad_counts_are_named(counts, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(X, Y, counts=counts, **QUICK)


@SCALES
def test_an_error_names_the_row_as_it_was_given(scale):
    row = np.flatnonzero(N)[-1]
    for bad in (np.nan, 7):
        risks = {"a": np.where(np.arange(60) == row, bad, X["old"])}
        with pytest.raises(ValueError, match=f"in row {row}\\)"):
            compare(risks, Y, counts=N * scale, scoring="log_loss")


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"refit": True}, "refit"),
        ({"cv": 5}, "cv"),
        ({"ids": np.arange(60)}, "ids"),
        ({"resampling": Blocks()}, "Blocks without dates"),
        ({"resampling": [np.arange(60)]}, "a list in resampling"),
    ],
)
def test_what_would_tell_copies_apart_is_refused(options, name):
    with pytest.raises(ValueError, match=f"counts cannot be used with {name}:"):
        compare(X, Y, counts=N, scoring="roc_auc", **options)


@pytest.mark.parametrize(("y", "scoring"), [(Y, OWN), (Y, ndcg(3)), (CENSORED, Concordance(None))])
def test_metrics_that_need_rows_refuse_a_large_total(y, scoring):
    with pytest.raises(ValueError, match="needs the rows one by one, but counts adds up to"):
        compare(X, y, counts=N * 10**9, groups=np.arange(60) // 3, scoring=scoring)


def test_partitions_refuse_counts():
    pytest.importorskip("pyarrow")
    source = Partitions(pd.DataFrame(X | {"y": Y, "n": N}), models=list(X))
    with pytest.raises(ValueError, match="Partitions does not take counts"):
        compare(source, "y", counts="n", **QUICK)


@pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")
def test_counts_are_routed():
    with config_context(enable_metadata_routing=True):
        comparison = PairedBootstrapComparison(**QUICK).set_fit_request(counts="n")
        make_pipeline(FunctionTransformer(), comparison).fit(pd.DataFrame(X), Y, n=N)
    assert comparison.support_.rows[0] == N.sum()


@SCALES
@pytest.mark.parametrize("name", ["sample_weight", "exposure"])
def test_the_same_column_cannot_count_twice(scale, name):
    with pytest.raises(ValueError, match=f"counts and {name} are the same column"):
        compare(X, Y, counts=N * scale, **{name: N * scale}, scoring="mean_squared_error")


def test_a_scorers_own_column_is_not_paired_with_repeated_rows():
    scorer = metrics.make_scorer(lambda y, p, amount: amount @ (y - p), amount=np.arange(60.0))
    with pytest.raises(ValueError, match=r"'amount' .* counts does not repeat it"):
        compare(X, Y, counts=np.tile([0, 2], 30), scoring=scorer)


def test_a_cut_that_is_taken_from_all_rows_is_seen_in_a_few_cells():
    top = make_metric(lambda y, p: y * (p >= np.quantile(p, 0.8)), direction="higher")
    risks, y = [0.1, 0.1, 0.1, 0.9, 0.9, 0.9], [0, 1, 1, 0, 1, 1]
    with pytest.raises(ValueError, match="another value among other rows"):
        compare({"m": risks}, y, counts=[10**6, 10**4, 1, 10, 10, 10], scoring=top)


def test_checks_of_input_count_rows_and_not_cells():
    rates, exposure = [0, 1 / 1.5, 2.0], [1, 1.5, 0.5]
    with pytest.raises(ValueError, match="seems to hold rates"):
        compare(
            [0.1] * 3, rates, exposure=exposure, counts=[10**6] * 3, scoring="observed_expected"
        )
    risks = {"a": [0.2, 0.7, 0.2, 0.7], "b": [0.3, 0.8, 0.3, 3]}
    counts = [60_000, 50_000, 5000, 1]
    found = compare(risks, [0, 1, 1, 1], counts=counts, scoring=at_threshold("recall", 0.5))
    assert found.scores_.score.tolist() == pytest.approx([50_001 / 55_001] * 2)


@pytest.mark.parametrize("function", [metrics.matthews_corrcoef, metrics.cohen_kappa_score])
@pytest.mark.parametrize("n_good", [2000, 10**7])
def test_an_agreement_keeps_a_clear_win_however_rare_the_events(function, n_good):
    flags, y = {"a": [1, 0, 0, 1, 0], "b": [1, 1, 0, 1, 0]}, [1, 1, 1, 0, 0]
    counts = [8, 28, 4, n_good // 10, n_good - n_good // 10]
    row = compare(flags, y, counts=counts, scoring=metrics.make_scorer(function)).results_.iloc[0]
    # 28 of 40 events change sides, and their number varies too.
    assert 0.5 < row.ci_low / row.difference < 0.85
    assert 1.15 < row.ci_high / row.difference < 1.6
