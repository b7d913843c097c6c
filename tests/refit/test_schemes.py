"""Each scheme's numbers, against scikit-learn on the same rows."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from sklearn_pairboot import Blocks
from sklearn_pairboot._cohort.cohort import Sample
from sklearn_pairboot._cohort.outcome import read_outcome
from sklearn_pairboot._metrics.scoring import read_metric
from sklearn_pairboot._predict.fitted import Fitted
from sklearn_pairboot._refit.assessor import Assessor
from sklearn_pairboot._refit.schemes.plus_632 import no_information
from tests.helpers import codes, compare
from tests.refit.spies import Spy, logged, with_ids

X, y = with_ids(120)
X = X[:, 1:]
MODELS = {"bayes": GaussianNB(), "tree": DecisionTreeClassifier(max_depth=2, random_state=0)}
SPLIT = [(np.arange(72), np.arange(72, 120))]
SCHEMES = {
    "cv": {"refit": "cv"},
    "out of bag": {"refit": "out-of-bag"},
    "given split": {"refit": True, "cv": SPLIT},
}
GROUPS = np.arange(120) // 3


def scores(train, test, metric="neg_brier_score", weight=None):
    def weights(rows):
        return {} if weight is None else {"sample_weight": weight[rows]}

    fits = [clone(model).fit(X[train], y[train], **weights(train)) for model in MODELS.values()]
    return np.array([get_scorer(metric)(fit, X[test], y[test], **weights(test)) for fit in fits])


def own_score(model, X, y, sample_weight):
    return model.score(X, y, sample_weight)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_replicates_are_the_scorer_on_the_listed_rows(scheme):
    weight = 1 + np.arange(120) % 4.0
    metrics = {"roc_auc": "roc_auc", "neg_log_loss": "neg_log_loss"}
    replayed = {"accuracy": own_score}
    found = compare(
        X, y, MODELS, scoring=metrics | replayed, n_resamples=4, sample_weight=weight,
        groups=GROUPS, **SCHEMES[scheme],
    )  # fmt: skip
    for (train, test), row in zip(found.iter_resamples(), found.replicates_, strict=True):
        assert not np.intersect1d(GROUPS[train], GROUPS[test]).size
        expected = [scores(train, test, metric, weight) for metric in metrics | replayed]
        np.testing.assert_allclose(row, np.ravel(expected))
    json.dumps(found.design_, allow_nan=False)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(found)).results_, found.results_)


@pytest.mark.parametrize(
    ("cv", "ratio", "freedom"),
    [(KFold(5), 1 / 4, 4), (ShuffleSplit(12, test_size=0.25, random_state=0), 1 / 3, 9)],
)
def test_the_corrected_t_interval(cv, ratio, freedom):
    found = compare(X, y, MODELS, scoring="roc_auc", refit="cv", cv=cv)
    old, new = (cross_val_score(model, X, y, scoring="roc_auc", cv=cv) for model in MODELS.values())
    gain, row = new - old, found.results_.iloc[0]
    error = gain.std(ddof=1) * np.sqrt(1 / gain.size + ratio)
    interval = stats.t.interval(0.95, freedom, gain.mean(), error)
    np.testing.assert_allclose([row.ci_low, row.ci_high], interval)
    assert row.p_value == pytest.approx(2 * stats.t.sf(abs(gain.mean()) / error, freedom))


def test_folds_repeat_and_each_repeat_tests_every_row_once():
    splits = list(compare(X, y, GaussianNB(), refit="cv", cv=4, n_resamples=8).iter_resamples())
    for repeat in (splits[:4], splits[4:]):
        assert sorted(np.concatenate([test for _, test in repeat])) == list(range(120))
    assert not any(np.array_equal(splits[4][1], test) for _, test in splits[:4])


def test_few_groups_are_left_out_once_each():
    found = compare(X, y, MODELS, refit="cv", groups=np.arange(120) % 6)
    assert sorted(test[0] for _, test in found.iter_resamples()) == list(range(6))


def test_strata_are_kept():
    stratum = np.arange(120) < 30
    for options, in_train in [({"refit": True, "cv": SPLIT}, 30), ({"refit": "cv"}, 27)]:
        found = compare(X, y, GaussianNB(), n_resamples=4, stratify=stratum, **options)
        assert {stratum[train].sum() for train, _ in found.iter_resamples()} == {in_train}
    pairs = np.minimum(np.arange(120) // 2, 8)  # a stratum of two rows is in every draw
    found = compare(X, y, GaussianNB(), refit="out-of-bag", n_resamples=8, stratify=pairs)
    assert all(np.unique(pairs[train]).size == 9 for train, _ in found.iter_resamples())


@pytest.mark.parametrize(("cv", "is_pooled"), [(None, False), (10, True)])
def test_rare_events_leave_no_fold_undefined(cv, is_pooled):
    rare = np.isin(np.arange(120), np.flatnonzero(y)[:7]).astype(int)
    found = compare(X, rare, MODELS, scoring="roc_auc", refit="cv", cv=cv, n_resamples=20)
    assert found.results_.n_undefined.item() == 0
    assert found.results_.verdict.item() != "none"
    assert ("pooled_folds" in codes(found)) == is_pooled


def test_balanced_folds_do_not_hide_the_error_in_prevalence():
    rare = (np.arange(200) < 20).astype(int)
    options = {"scoring": "accuracy", "refit": "cv", "n_resamples": 20}
    found = compare(np.zeros((200, 1)), rare, DummyClassifier(), **options)
    assert np.ptp(found.replicates_) == 0
    assert found.scores_.std_error.item() == pytest.approx(np.sqrt(0.1 * 0.9 / 200))


def test_a_given_split_divides_its_variance():
    found = compare(X, y, MODELS, scoring="neg_brier_score", refit=True, cv=SPLIT, n_resamples=20)
    [(train, test)] = SPLIT
    a, u, v = np.transpose(
        [
            [np.diff(scores(*rows)).item() for rows in [(train, te), (tr, test), (tr, te)]]
            for tr, te in found.iter_resamples()
        ]
    )
    parts = [max(u.var(ddof=1) - (v - u - a).var(ddof=1) / 2, 0), a.var(ddof=1)]
    np.testing.assert_allclose(found.variance_[["training_variance", "test_variance"]], [parts])
    interval = stats.t.interval(0.95, 47, np.diff(scores(train, test)).item(), np.sqrt(sum(parts)))
    np.testing.assert_allclose(found.results_[["ci_low", "ci_high"]], [interval])


def test_a_given_split_is_judged_on_its_test_rows():
    test = np.concatenate([np.flatnonzero(y)[:3], np.flatnonzero(1 - y)[:20]])
    split = [(np.setdiff1d(np.arange(120), test), test)]
    found = compare(X, y, MODELS, scoring="brier_score", refit=True, cv=split, n_resamples=20)
    assert found.results_.verdict.item() == "none"


def test_a_segment_without_test_rows_has_no_score():
    by = np.arange(120) < 10
    found = compare(X, y, MODELS, refit=True, cv=SPLIT, n_resamples=20, by=by)
    row = found.results_.iloc[-1]
    assert (row.segment, row.verdict, row.n_undefined) == ("by=True", "none", 20)
    assert np.isnan(row.difference)


def test_out_of_bag_percentiles():
    found = compare(X, y, MODELS, refit="out-of-bag", n_resamples=40, method="percentile")
    row, gains = found.results_.iloc[0], found.differences_[:, 0]
    np.testing.assert_allclose([row.ci_low, row.ci_high], np.quantile(gains, [0.025, 0.975]))
    assert row.difference == pytest.approx(gains.mean())


@pytest.mark.parametrize("refit", ["out-of-bag", ".632+"])
def test_the_out_of_bag_interval_of_fixed_models_is_that_of_a_paired_t_test(refit):
    frozen = {
        name: FrozenEstimator(clone(model).fit(X[:30], y[:30])) for name, model in MODELS.items()
    }
    old, new = ((model.predict_proba(X)[:, 1] - y) ** 2 for model in frozen.values())
    exact = np.ptp(stats.ttest_rel(new, old).confidence_interval())
    options = {"scoring": "brier_score", "refit": refit, "n_resamples": 50}
    fits = [compare(X, y, frozen, random_state=seed, **options) for seed in range(4)]
    widths = [(fit.results_.ci_high - fit.results_.ci_low).item() for fit in fits]
    assert 1.0 < np.mean(widths) / exact < 1.4


def test_the_out_of_bag_interval_leans_to_the_less_stable_model_and_agrees_with_its_p_value():
    rng = np.random.default_rng(0)
    features, target = rng.normal(size=(80, 20)), rng.normal(size=80)
    models = {"stable": Ridge(1e3), "unstable": Ridge(1e-3)}
    options = {"scoring": "mean_squared_error", "refit": "out-of-bag", "n_resamples": 40}
    found = compare(features, target, models, **options)
    row = found.results_.iloc[0]
    assert row.ci_low + row.ci_high < 2 * row.difference < 2 * row.ci_high + 1e-12
    assert found.confidence_interval(1 - row.p_value).ci_low.item() == pytest.approx(0, abs=1e-9)
    swapped = compare(features, target, models, baseline="unstable", **options).results_.iloc[0]
    np.testing.assert_allclose([-swapped.ci_high, -swapped.ci_low], [row.ci_low, row.ci_high])


def test_632_plus_follows_efron_and_tibshirani():
    found = compare(X, y, MODELS["tree"], scoring="brier_score", refit=".632+", n_resamples=3)
    risk = clone(MODELS["tree"]).fit(X, y).predict_proba(X)[:, 1]
    apparent, chance = np.mean((y - risk) ** 2), np.mean((y[:, None] - risk) ** 2)
    for (train, test), replicate in zip(found.iter_resamples(), found.replicates_, strict=True):
        error = -scores(train, test)[1]
        weight = 0.632 / (1 - 0.368 * max(error - apparent, 0) / (chance - apparent))
        assert replicate.item() == pytest.approx((1 - weight) * apparent + weight * error)


class Echo(ClassifierMixin, BaseEstimator):
    classes_ = np.array([0, 1])

    def predict(self, X):
        return X[:, 0]

    def predict_proba(self, X):
        return np.hstack([1 - X, X])


@pytest.mark.parametrize(
    ("metric", "outcome", "predicted", "expected"),
    [
        ("accuracy", [0, 0, 0, 1], [0, 0, 0, 1], 0.625),
        ("roc_auc", [0, 1], [0.2, 0.8], 0.5),
        ("brier_score", [0, 1], [0.2, 0.8], 0.34),
    ],
)
def test_no_information_scores(metric, outcome, predicted, expected):
    sample = Sample(read_outcome(outcome, has_classes=True), np.arange(len(outcome)))
    model = Fitted("echo", Echo(), np.array(predicted)[:, None])
    found = no_information(Assessor([read_metric(metric, "")], sample, []), [model], sample.unit, 0)
    assert found.item() == pytest.approx(expected)


def test_draws_that_leave_nothing_out_are_undefined():
    groups = np.arange(120) % 4
    found = compare(X, y, DummyClassifier(), scoring="accuracy", refit="out-of-bag", groups=groups)
    n_empty = sum(not test.size for _, test in found.iter_resamples())
    assert n_empty == pytest.approx(200 * 24 / 256, abs=12)
    assert found.undefined_[["reason", "count"]].values.tolist() == [
        ["the resample leaves nothing out", n_empty]
    ]


def test_a_frozen_model_stays_frozen_and_each_model_predicts_once():
    X, y = with_ids()
    models = {"live": FrozenEstimator(Spy().fit(X[:2], [0, 1])), "new": Spy(c=2)}
    found = compare(X, y, models, scoring=["roc_auc", "log_loss"], refit="cv", n_resamples=10)
    assert (len(logged("fit")), len(logged("predict"))) == (1 + 10, 2 * 10)
    assert (found.design_["frozen"], found.design_["refitted"]) == (["live"], ["new"])


def test_training_on_the_future_is_noticed():
    options = {"refit": "cv", "dates": pd.date_range("2020", periods=120)}
    assert "trains_on_future" in codes(compare(X, y, MODELS, cv=KFold(3), **options))
    assert "trains_on_future" not in codes(compare(X, y, MODELS, cv=TimeSeriesSplit(3), **options))


def test_a_metric_that_small_folds_distort_is_noticed():
    amounts = np.sort(X[:, 0] + np.random.default_rng(0).normal(size=120))
    found = compare(amounts[:, None] + X, amounts, LinearRegression(), refit="cv", cv=KFold(20))
    assert "small_folds" in codes(found)


def test_a_group_splitter_is_given_the_groups():
    found = compare(X, y, MODELS, refit="cv", cv=GroupKFold(4), groups=GROUPS)
    expected = cross_val_score(GaussianNB(), X, y, groups=GROUPS, cv=GroupKFold(4))
    np.testing.assert_allclose(found.replicates_[:, 0], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"refit": 0}, "refit must be False, True"),
        ({"refit": "CV"}, "refit must be False, True"),
        ({"refit": "out-of-bag", "cv": KFold()}, "takes no cv"),
        ({"refit": True, "resampling": [[0, 1]]}, "only refit='out-of-bag'"),
        ({"refit": True, "method": "percentile"}, "or refit='out-of-bag'"),
        ({"refit": "cv", "cv": SPLIT}, "Pass refit=True"),
        ({"refit": "cv", "cv": 1}, "at least 2 folds"),
        ({"refit": "cv", "cv": 121}, "cannot be made of 120 rows"),
        ({"refit": "cv", "cv": KFold(), "groups": np.arange(120) % 9}, "group.* on both sides"),
        ({"refit": ".632+", "cv": 5}, "takes no cv"),
        ({"refit": ".632+", "scoring": "calibration_slope"}, "no better direction"),
        ({"refit": True, "cv": SPLIT[0]}, r"cv=\[\(train, test\)\]"),
        ({"refit": True, "cv": [([0, 1, 2], [2, 3])]}, "on both sides"),
        ({"refit": True, "cv": [([0, 1], [2, 120])]}, "outside 0 to 119"),
        ({"refit": "out-of-bag", "resampling": Blocks()}, "TimeSeriesSplit"),
        ({"refit": "cv", "resampling": [[0, 1]]}, "Pass your own splits as cv"),
        ({"refit": "cv", "method": "percentile"}, "does not fit this refit scheme"),
        ({"refit": "out-of-bag", "method": "delong"}, "does not fit this refit scheme"),
        ({"refit": "out-of-bag", "n_resamples": 1}, "too few"),
        (
            {"refit": ".632+", "n_resamples": 50, "confidence_level": 0.99, "method": "percentile"},
            "most extreme of 50",
        ),
        ({"memory": "cache"}, "memory is for refitting"),
        ({"refit": "out-of-bag", "estimators": "precomputed"}, "cannot be refitted"),
    ],
)
def test_bad_options_are_refused_before_any_fit(options, message):
    with pytest.raises(ValueError, match=message):
        compare(X, y, **{"estimators": Spy()} | options)
    assert not logged("fit")
