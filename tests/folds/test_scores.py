"""compare_folds on results of cross_validate, and on plain fold scores."""

import json
import pickle

import matplotlib.pyplot
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import model_selection as sk
from sklearn.dummy import DummyRegressor
from sklearn.metrics import make_scorer, mean_absolute_error

from sklearn_pairboot import (
    ComparisonResult,
    PairbootWarning,
    as_scorer,
    compare_folds,
    make_metric,
    read_json,
)
from tests.folds.checks import (
    CLASSIFIERS,
    REGRESSORS,
    amounts,
    assert_same,
    classes,
    corrected_t,
    interval,
    of_scores,
)
from tests.helpers import codes, compare

MAE = "neg_mean_absolute_error"
SHUFFLED = sk.KFold(5, shuffle=True, random_state=0)
GROUPS = np.random.default_rng(0).permutation(np.arange(120) ** 2 // 400)


def validated(models, X, y, cv, scoring, **options):
    return {
        name: sk.cross_validate(model, X, y, cv=cv, scoring=scoring, **options)
        for name, model in models.items()
    }


def made_up(n_folds=10, seed=0):
    old, gain = np.random.default_rng(seed).normal([[0.8], [0.02]], 0.01, (2, n_folds))
    return {"old": old, "new": old + gain}


@pytest.mark.parametrize(
    ("cv", "n_folds", "ratio", "freedom"),
    [
        (10, 10, 1 / 9, 9),
        (sk.RepeatedKFold(n_splits=5, n_repeats=10, random_state=0), 50, 1 / 4, 4),
        (sk.ShuffleSplit(30, test_size=0.2, random_state=0), 30, 1 / 4, 9),
        (sk.LeaveOneOut(), 40, 1 / 39, 39),
    ],
)
def test_the_interval_is_the_corrected_t(cv, n_folds, ratio, freedom):
    scores = made_up(n_folds)
    found = of_scores(scores, cv=cv, confidence_level=0.9)
    by_hand = corrected_t(scores["new"] - scores["old"], ratio, freedom, 0.1)
    np.testing.assert_allclose(interval(found), by_hand)


@pytest.mark.parametrize(
    "cv",
    [
        SHUFFLED,
        sk.RepeatedKFold(n_splits=3, n_repeats=3, random_state=0),
        sk.GroupKFold(4),
        sk.LeaveOneGroupOut(),
        sk.PredefinedSplit(np.arange(120) % 5 - 1),
        list(sk.KFold(7).split(np.arange(120))),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_it_equals_a_refit_without_seeing_a_row(cv):
    X, y = amounts()
    groups = {"groups": GROUPS} if "Group" in type(cv).__name__ else {}
    scoring = [MAE, "r2"] if not groups else [MAE]
    options = {"margin": "5%", "baseline": "near", "simultaneous": True}
    found = of_scores(validated(REGRESSORS, X, y, cv, scoring, **groups), cv=cv, **options)
    refitted = compare(X, y, REGRESSORS, refit="cv", cv=cv, scoring=scoring, **options, **groups)
    assert_same(found, refitted)
    assert found.support_.empty
    assert found.design_["unit"] == refitted.design_["unit"]
    assert bool(found.check()) == bool(refitted.check())
    assert found.confidence_set(MAE) == refitted.confidence_set(MAE)


@pytest.mark.parametrize(
    "cv",
    [
        sk.TimeSeriesSplit(6),
        sk.TimeSeriesSplit(25, test_size=3, gap=2),
        sk.ShuffleSplit(12, test_size=0.27, random_state=0),
        sk.GroupShuffleSplit(8, test_size=0.3, random_state=0),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_y_or_the_indices_give_the_sizes_of_the_folds(cv):
    X, y = amounts()
    X[:, 2], y = np.arange(120) / 20, y + 2 * np.sin(np.arange(120) / 12)
    groups = {"groups": GROUPS} if "Group" in type(cv).__name__ else {}
    scores = validated(REGRESSORS, X, y, cv, MAE, return_indices=True, **groups)
    refitted = compare(X, y, REGRESSORS, refit="cv", cv=cv, scoring=MAE, **groups)
    plain = {name: each["test_score"] for name, each in scores.items()}
    with_y = of_scores(plain, cv=cv, scoring=MAE, y=y, **groups)
    assert_same(with_y, refitted)
    assert_same(of_scores(scores, scoring=MAE), refitted)
    assert with_y.support_.equals(refitted.support_)
    assert with_y.provenance.data_fingerprint == refitted.result_.provenance.data_fingerprint
    if cv.n_splits == 25:
        assert "time" in set(with_y.widenings_.part)
        with pytest.raises(ValueError, match="needs the sizes of the folds"):
            of_scores(plain, cv=cv)
    else:
        rough = of_scores(plain, cv=cv, scoring=MAE)
        assert "assumed_folds" in codes(rough)
        assert np.ptp(interval(rough)) == pytest.approx(np.ptp(interval(refitted)), rel=0.15)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_weak_models_are_allowed_for_by_the_number_of_classes(n_classes):
    X, y = classes(n_classes=n_classes, signal=0.2)
    scores = validated(CLASSIFIERS, X, y, SHUFFLED, ["accuracy"], return_estimator=True)
    refitted = compare(X, y, CLASSIFIERS, refit="cv", cv=SHUFFLED, scoring="accuracy")
    assert "weak models" in set(refitted.widenings_.part)
    assert_same(of_scores(scores, cv=SHUFFLED), refitted)
    plain = {name: each["test_accuracy"] for name, each in scores.items()}
    assert_same(of_scores(plain, cv=SHUFFLED, scoring="accuracy", y=y), refitted)
    unaided = of_scores(plain, cv=SHUFFLED, scoring="accuracy")
    assert "assumed_classes" in codes(unaided)
    ratio = np.ptp(interval(unaided)) / np.ptp(interval(refitted))
    assert ratio == pytest.approx(1) if n_classes == 2 else ratio > 1


def test_a_number_of_folds_is_stratified_for_classes_which_hides_nothing_from_auc():
    X, y = classes()
    scores = validated(CLASSIFIERS, X, y, 5, ["roc_auc", "neg_log_loss"])
    found = of_scores(scores, cv=5)
    assert "StratifiedKFold" in found.design_["interval"]
    assert found.diagnostics_[["code", "metric"]].to_numpy().tolist() == [
        ["needs_predictions", "neg_log_loss"]
    ]
    refitted = compare(X, y, CLASSIFIERS, refit="cv", cv=sk.StratifiedKFold(5), scoring="roc_auc")
    assert_same(of_scores(scores, cv=5, scoring="roc_auc"), refitted)


def test_it_says_where_a_refit_would_have_read_the_predictions():
    def doubts(scoring, **options):
        found = of_scores(made_up(), cv=sk.KFold(10), scoring=scoring, **options).diagnostics_
        return " ".join(found.message[found.code == "needs_predictions"])

    rng = np.random.default_rng(0)
    assert "biased on a small fold" in doubts("ks")
    assert "biased on a small fold" in doubts("average_precision")
    assert "Pass y" in doubts("mean_squared_error")
    assert "y has a heavy tail" in doubts("mean_squared_error", y=rng.lognormal(0, 2, 500))
    assert not doubts("mean_squared_error", y=rng.normal(size=500))
    assert not doubts("roc_auc")


def test_y_shows_too_few_events_and_the_splitter_too_few_groups():
    y = np.arange(200) < 4
    found = of_scores(made_up(), cv=sk.KFold(10), scoring="brier_score", y=y)
    assert (found.results_.verdict.item(), "few_events" in codes(found)) == ("none", True)
    assert of_scores(made_up(4), cv=sk.LeaveOneGroupOut()).results_.verdict.item() == "none"


def test_every_container_gives_the_same_result():
    scores = made_up()
    expected = of_scores(scores, cv=10)
    for given in (
        pd.DataFrame(scores, index=list("abcdefghij")),
        pl.DataFrame(scores),
        {name: list(values) for name, values in scores.items()},
        {name: pd.Series(values, dtype="Float64") for name, values in scores.items()},
        {name: pd.DataFrame({"fit_time": 1, "test_score": v}) for name, v in scores.items()},
        {name: {"test_score": v, "train_score": v + 1} for name, v in scores.items()},
    ):
        assert_same(of_scores(given, cv=10), expected)


def test_which_way_is_better():
    losses = made_up()  # "new" has the larger
    negated = {name: -values for name, values in losses.items()}

    def read(scores, key=None, **options):
        scores = {k: {f"test_{key}": v} for k, v in scores.items()} if key else scores
        row = of_scores(scores, cv=10, **options).results_.iloc[0]
        return row.verdict, np.sign(row.baseline_score)

    assert read(negated) == read(negated, "score") == read(negated, MAE) == ("worse", -1)
    assert read(negated, "mae") == read(negated, "log_loss") == ("worse", -1)
    assert read(losses, scoring=MAE) == ("worse", -1)
    assert read(negated, MAE, scoring="mean_absolute_error") == ("worse", 1)
    assert read(losses, "log_loss") == read(losses, scoring="mean_loss") == ("worse", 1)
    assert read(losses, "mae", scoring={"mae": make_scorer(mean_absolute_error)}) == ("worse", 1)
    assert read(losses) == read(losses, scoring="mean_score") == ("better", 1)
    with pytest.raises(ValueError, match="'mae' is named like a loss"):
        read(losses, "mae")
    with pytest.warns(PairbootWarning, match="unnamed_metric.*higher is better") as caught:
        compare_folds(losses, cv=10)
    assert caught[0].filename == __file__


def test_a_loss_that_a_scorer_negated_is_turned_back():
    X, y = amounts()
    cost = make_metric(lambda y, p: abs(y - p), direction="lower", name="cost")
    models = {"line": REGRESSORS["line"], "mean": DummyRegressor()}
    scores = validated(models, X, y, SHUFFLED, as_scorer(cost))
    refitted = compare(X, y, models, refit=True, cv=SHUFFLED, scoring=cost)
    assert_same(of_scores(scores, cv=SHUFFLED, scoring=cost, y=y), refitted)
    for scoring in ({"cost": cost}, "mean_loss", {"mae": "mean_loss"}):
        found = of_scores(scores, cv=SHUFFLED, scoring=scoring)
        np.testing.assert_allclose(interval(found), interval(refitted))
    search = sk.GridSearchCV(models["line"], {"alpha": [1e4, 1]}, scoring=as_scorer(cost), cv=20)
    assert of_scores(search.fit(X, y), scoring=cost).confidence_set() == ["alpha=1"]
    bare = {name: each["test_score"] for name, each in scores.items()}
    for unclear in (bare, {name: {"test_score": -each} for name, each in bare.items()}):
        with pytest.raises(ValueError, match="may or may not have been negated"):
            of_scores(unclear, cv=SHUFFLED, scoring=cost)


@pytest.mark.parametrize("key", ["wer", "ece", "pinball", "crps"])
def test_positive_scores_that_are_named_like_a_loss_are_refused(key):
    with pytest.raises(ValueError, match="named like a loss"):
        of_scores({name: {f"test_{key}": each} for name, each in made_up().items()}, cv=10)


def test_scoring_may_name_a_searchs_own_keys():
    scoring = {"a": "roc_auc", "l": "neg_log_loss"}
    search = sk.GridSearchCV(CLASSIFIERS["bayes"], {"var_smoothing": [1e-9, 9]}, scoring=scoring)
    search.set_params(refit="a").fit(*classes())
    assert_same(of_scores(search, scoring="a"), of_scores(search, scoring={"a": "roc_auc"}))


class FailsOnce(DummyRegressor):
    def fit(self, X, y):
        if not (X[:, 0] == amounts()[0][0, 0]).any():
            raise RuntimeError("no")
        return super().fit(X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize("n_folds", [5, 12])
def test_a_failed_fit_leaves_only_its_own_differences(n_folds):
    X, y = amounts()
    models, cv = REGRESSORS | {"frail": FailsOnce()}, sk.KFold(n_folds)
    found = of_scores(validated(models, X, y, cv, [MAE]), cv=cv)
    assert_same(found, compare(X, y, models, refit="cv", cv=cv, scoring=MAE))
    assert found.results_.n_undefined.tolist() == [0, 1]
    assert (found.results_.verdict[1] == "none") == (n_folds == 5)
    assert found.undefined_.reason.tolist() == ["the score is NaN"]


def test_the_winners_score_is_its_own_where_a_loser_fails_on_the_hardest_fold():
    X, y = amounts()
    y[0], models = 100, {"line": REGRESSORS["line"], "frail": FailsOnce(strategy="constant")}
    models["frail"].set_params(constant=3)
    found = compare(X, y, models, refit=True, cv=sk.KFold(12), scoring="mean_squared_error")
    winner = found.winner_score()
    assert (winner.model, winner.score) == ("line", pytest.approx(found.scores_.score[0]))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_folds_that_define_no_auc_are_stood_for_by_the_others():
    X, y = classes()
    y[:40], cv = 0, sk.KFold(10)
    found = of_scores(validated(CLASSIFIERS, X, y, cv, ["roc_auc"]), cv=cv)
    assert "pooled_folds" in codes(found)
    assert_same(found, compare(X, y, CLASSIFIERS, refit="cv", cv=cv, scoring="roc_auc"))


def test_equal_scores_pass_no_gate():
    same = made_up()["old"]
    assert not of_scores({"a": same, "b": same}, cv=10, margin=0.1).check()


def test_the_result_is_whole_and_survives_json():
    matplotlib.use("agg")
    scores = made_up() | {"<close>": made_up()["new"] + np.resize([0.01, -0.01], 10)}
    found = of_scores(scores, cv=10, scoring="roc_auc", margin=0.002, notes="v2")
    assert isinstance(found, ComparisonResult)
    for result in (read_json(found.to_json(replicates=True)), pickle.loads(pickle.dumps(found))):
        assert_same(result, found)
        assert result.confidence_set() == ["new", "<close>"]
        assert result.check("beats_margin")
        assert result.to_markdown() == found.to_markdown()
        for kind in ("intervals", "distribution"):
            result.plot(kind)
    matplotlib.pyplot.close("all")
    report = " ".join(found.summary(full=True).split())
    assert "the scores of each fold were given" in report
    assert "Cohort" not in report
    assert "&lt;close&gt;" in found.to_html()
    damaged = json.loads(found.to_json()) | {"confidence_sets": {"roc_auc": ["other"]}}
    with pytest.raises(ValueError, match="damaged: confidence_sets"):
        read_json(json.dumps(damaged))


def test_repeats_show_how_the_interval_settles():
    matplotlib.use("agg")
    scores, cv = made_up(15), sk.RepeatedKFold(n_splits=5, n_repeats=3, random_state=0)
    table = of_scores(scores, cv=cv).plot("stability").table
    matplotlib.pyplot.close("all")
    first = table.loc[table.n_resamples == 5, ["ci_low", "ci_high"]].to_numpy()[0]
    np.testing.assert_allclose(first, corrected_t((scores["new"] - scores["old"])[:5], 1 / 4, 4))


def test_a_refit_stores_its_confidence_set_and_a_frozen_result_says_what_it_needs():
    X, y = amounts()
    models = REGRESSORS | {"mean": DummyRegressor()}
    refitted = compare(X, y, models, refit=True, n_resamples=10, scoring=MAE)
    assert read_json(refitted.to_json()).confidence_set() == refitted.confidence_set()
    assert "mean" not in refitted.confidence_set()
    with pytest.raises(ValueError, match="Ask the fitted comparison"):
        compare(made_up(), scoring="mean_loss").result_.confidence_set()


def test_without_cv_only_the_default_of_five_folds_is_assumed():
    assert "assumed_folds" in codes(of_scores(made_up(5)))
    assert_same(of_scores(made_up(5)), of_scores(made_up(5), cv=5))


def test_indices_show_whether_the_models_had_the_same_folds():
    X, y = amounts()
    cv = sk.KFold(5, shuffle=True, random_state=np.random.RandomState(0))
    with pytest.raises(ValueError, match="'line' and 'near' had different folds"):
        of_scores(validated(REGRESSORS, X, y, cv, MAE, return_indices=True), cv=cv)


@pytest.mark.parametrize("container", [dict, pd.DataFrame])
def test_results_of_cross_validate_are_not_resampled_as_rows(container):
    scores = validated(REGRESSORS, *amounts(), 5, MAE)
    with pytest.raises(ValueError, match="Pass these to compare_folds"):
        compare({name: container(each) for name, each in scores.items()}, scoring="mean_score")


SCORES = made_up()


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (SCORES, {"cv": None}, "cv is needed"),
        (SCORES, {"cv": 5}, "10 scores, but cv makes 5"),
        (SCORES, {"cv": 1}, "at least 2"),
        (SCORES, {"cv": "kfold"}, "cv must be"),
        (SCORES, {"cv": iter([])}, "generator is spent"),
        (SCORES, {"cv": sk.KFold(10, shuffle=True)}, "cannot repeat.*random_state=None"),
        (SCORES, {"cv": sk.RepeatedKFold(n_repeats=2)}, "cannot repeat"),
        (SCORES, {"cv": sk.ShuffleSplit(random_state=np.random.RandomState(0))}, "RandomState"),
        (SCORES, {"cv": sk.GroupKFold(10), "y": np.arange(50.0)}, "pass the groups"),
        (SCORES, {"groups": np.arange(50) // 2}, "ignore groups"),
        (SCORES, {"baseline": "other"}, "not among the models"),
        (SCORES, {"scoring": ["r2", "max_error"]}, "but the scores are"),
        ({"a": {"test_r2": SCORES["old"]}}, {"scoring": "roc_auc"}, "scores of 'r2'"),
        ({"a": 100 * SCORES["old"]}, {"scoring": "accuracy"}, "between 0 and 1"),
        (SCORES | {"c": -SCORES["old"]}, {"scoring": MAE}, "same sign"),
        (SCORES | {"c": SCORES["old"][:9]}, {}, "'c' has 9 scores"),
        (SCORES | {"c": np.full(10, np.nan)}, {}, "'c' has no score"),
        (SCORES | {"c": np.full(10, -np.inf)}, {}, "infinite"),
        (SCORES | {"c": np.ones((2, 5))}, {}, "a score for each fold"),
        (SCORES | {"c": 0.8}, {}, "a score for each fold"),
        (SCORES | {"c": {"test_r2": SCORES["old"]}}, {}, "same scoring"),
        (pd.DataFrame(SCORES).reset_index(), {}, "folds' numbers"),
        ({"a": pd.Series(SCORES["old"]), "b": pd.Series(SCORES["new"])[::-1]}, {}, "another order"),
        ({"fit_time": SCORES["old"], "test_score": SCORES["new"]}, {}, "one result of cross_v"),
        ({"a": [0.8], "b": [0.9]}, {}, "For one split"),
        (list(SCORES.values()), {}, "must be a dict"),
        ({}, {}, "no model"),
    ],
)
def test_bad_input_names_its_cause(scores, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        of_scores(scores, **{"cv": 10} | options)
