"""Real estimators: fixed, refitted, and inside searches."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from sklearn_pairboot import as_scorer
from sklearn_pairboot.survival import (
    AUC,
    IPA,
    Brier,
    Concordance,
    Cox,
    IntegratedBrier,
    Landmark,
    Paths,
    State,
)
from tests.helpers import compare, logistic
from tests.survival.cohorts import by_definition, relapsing_stays

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(3, 2, (200, 2)), columns=["strong", "weak"])
TIMES = RNG.exponential([3, 1, 3], (200, 3))
TIMES[:, 1] *= np.exp(-(X - 3) @ [0.5, 0.1])
COMPETING = pd.DataFrame({"event": TIMES.argmin(axis=1), "duration": TIMES.min(axis=1)})
SINGLE = np.asarray(COMPETING.assign(event=COMPETING.event == 1).to_records(index=False))
HORIZONS = np.array([0.3, 0.8])
SPLIT = [(np.arange(120), np.arange(120, 200))]
SCHEMES = [
    {"refit": "out-of-bag"},
    {"refit": True, "cv": SPLIT},
    {"refit": ".632+"},
    {"refit": "cv", "cv": 4},
]


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On a busy machine, the threads of many tiny boosted fits mostly wait for each other."""
    with threadpool_limits(1):
        yield


def sksurv(module):
    return pytest.importorskip(f"sksurv.{module}")


def cox(alpha=0.0):
    return make_pipeline(StandardScaler(), sksurv("linear_model").CoxPHSurvivalAnalysis(alpha))


def boost():
    model = pytest.importorskip("hazardous").SurvivalBoost
    return model(n_iter=2, show_progressbar=False, ipcw_strategy="kaplan-meier", random_state=0)


def survival(model, times=HORIZONS, X=X):
    return np.array([curve(times) for curve in model.predict_survival_function(X)])


def assert_scores_as(model, risks, y, scoring, X=X):
    found = compare(X, y, {"m": model}, scoring=scoring, n_resamples=100)
    given = compare({"m": risks}, y, scoring=scoring, n_resamples=100)
    assert_allclose(found.replicates_, given.replicates_, atol=1e-12, equal_nan=False)


class Logistic(BaseEstimator):
    """A logistic regression for ever having an event, whatever the horizon."""

    def __init__(self, C=1.0):
        self.C = C

    def fit(self, X, y, sample_weight=None):
        if isinstance(y, Paths):
            is_case = y.frame.groupby("id", sort=False).to.last() == "dead"
        else:
            is_case = y["event"] == 1
        self.model_ = logistic(1 / self.C).fit(X, is_case, sample_weight)
        return self

    def predict_risk(self, X, horizons, *, target, landmark):
        return np.outer(self.model_.predict_proba(X)[:, 1], horizons / (horizons + 0.2))


def test_scikit_survival_models_score_as_their_curves_do():
    forest = sksurv("ensemble").RandomSurvivalForest(5, random_state=0)
    scoring = [metric(HORIZONS) for metric in (Brier, AUC, IPA, IntegratedBrier, Concordance)]
    for model in (cox().fit(X, SINGLE), forest.fit(X, SINGLE)):
        for wrapped in (model, FrozenEstimator(model)):
            assert_scores_as(wrapped, 1 - survival(model), SINGLE, scoring)


def test_without_ties_the_scores_are_scikit_survivals_own():
    metrics, model = sksurv("metrics"), cox().fit(X, SINGLE)
    curves, score = survival(model), model.predict(X)
    expected = [
        *metrics.brier_score(SINGLE, SINGLE, curves, HORIZONS)[1],
        *metrics.cumulative_dynamic_auc(SINGLE, SINGLE, score, HORIZONS)[0],
        metrics.integrated_brier_score(SINGLE, SINGLE, curves, HORIZONS),
        metrics.concordance_index_ipcw(SINGLE, SINGLE, score, tau=0.8)[0],
        model.score(X, SINGLE),
    ]
    scoring = [Brier(HORIZONS), AUC(HORIZONS), IntegratedBrier(HORIZONS), Concordance(0.8)]
    scoring.append(Concordance(None, weighting="harrell"))
    assert_allclose(compare(X, SINGLE, model, scoring=scoring).scores_.score, expected, atol=1e-12)


def test_many_rows_are_predicted_in_order_and_never_overwritten():
    model = cox().fit(X.to_numpy(), SINGLE).set_params(standardscaler__copy=False)
    rows = np.arange(1100) % 200
    features = X.to_numpy()[rows]
    risks = 1 - survival(model, X=features.copy())
    assert_scores_as(model, risks, SINGLE[rows], Brier(HORIZONS), features)
    assert (features == X.to_numpy()[rows]).all()


def test_curves_are_conditioned_on_a_landmark():
    model = cox().fit(X, SINGLE)
    risks = 1 - survival(model) / survival(model, [0.1])[:, None]
    assert_scores_as(model, risks, SINGLE, Brier(HORIZONS, landmark=Landmark(0.1)))


def test_models_without_curves_can_be_ranked_only():
    linear = sksurv("linear_model")
    for model in (linear.CoxnetSurvivalAnalysis(), linear.IPCRidge()):
        scorer = Concordance(None, weighting="harrell")
        assert scorer(model.fit(X, SINGLE), X, SINGLE) == pytest.approx(model.score(X, SINGLE))
        assert AUC(0.8)(model, X, SINGLE) > 0.7
        with pytest.raises(TypeError, match="gives no probabilities"):
            compare(X, SINGLE, model, scoring=Brier(0.8))


def test_what_a_model_cannot_predict_is_refused():
    model = cox().fit(X, SINGLE)
    with pytest.raises(ValueError, match="y has competing causes"):
        compare(X, COMPETING, model, scoring=Brier(0.8))
    with pytest.raises(ValueError, match="one set of risks for both"):
        compare(X, COMPETING, model, scoring=[AUC(0.8), AUC(0.8, target=2)])
    is_early = SINGLE["duration"] < 0.5
    with pytest.raises(ValueError, match=r"cannot predict at 0\.8"):
        compare(X, SINGLE, cox().fit(X[is_early], SINGLE[is_early]), scoring=Brier(0.8))
    with pytest.raises(TypeError, match="could be a risk or a time"):
        compare(X, SINGLE, LogisticRegression().fit(X, SINGLE["event"]), scoring=AUC(0.8))


def test_hazardous_scores_as_its_incidence_does_for_each_cause():
    model = make_pipeline(StandardScaler(), boost()).fit(X, COMPETING)
    curves = model[-1].predict_cumulative_incidence(model[0].transform(X), HORIZONS)
    for target, column in {1: 1, 2: 2, State(0): 0}.items():
        scoring = [Brier(HORIZONS, target=target), AUC(HORIZONS, target=target)]
        assert_scores_as(model, curves[:, column], COMPETING, scoring)


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: f"{scheme['refit']}-{len(scheme)}")
@pytest.mark.parametrize("library", ["own", "sksurv", "hazardous"])
def test_every_refit_scheme_runs_and_prefers_the_model_that_learns(library, scheme):
    y = SINGLE if library == "sksurv" else COMPETING.assign(age=X.weak)
    models = {
        "own": lambda: {"flat": Logistic(1e-6), "full": Logistic()},
        "sksurv": lambda: {"flat": cox(1e6), "full": cox()},
        "hazardous": lambda: {"flat": boost().set_params(learning_rate=1e-6), "full": boost()},
    }[library]()
    scoring = [Brier(0.5, censoring=None if library == "sksurv" else Cox("age")), AUC(0.5)]
    scoring.append(Concordance(0.5))
    found = compare(X, y, models, scoring=scoring, n_resamples=4, **scheme)
    assert np.isfinite(found.replicates_).all()
    assert found.results_.improvement[0] > 0
    assert (found.results_.challenger_score[1:] > 0.55).all()


@pytest.mark.parametrize("refit", ["out-of-bag", "cv"])
def test_a_refitted_replicate_is_the_score_of_its_test_rows(refit):
    weight = 1.0 + np.arange(200) % 3
    scoring = [Brier(0.5), AUC(0.5), IPA(0.5)]
    options = {"groups": np.arange(200) // 2, "sample_weight": weight, "n_resamples": 10}
    found = compare(X, COMPETING, Logistic(), scoring=scoring, refit=refit, **options)
    for (train, test), replicate in zip(found.iter_resamples(), found.replicates_, strict=True):
        model = Logistic().fit(X.iloc[train], COMPETING.iloc[train], weight[train])
        risk = model.predict_risk(X.iloc[test], np.array([0.5]), target=1, landmark=None)[:, 0]
        event, time = COMPETING.iloc[test].to_numpy().T
        expected = by_definition(
            time, event > 0, (event == 1) & (time <= 0.5), risk, 0.5, weight[test]
        )
        assert_allclose(replicate, expected, atol=1e-9)


@pytest.mark.parametrize("refit", ["out-of-bag", "cv"])
def test_a_search_on_paths_can_be_refitted(refit):
    paths = Paths(relapsing_stays())
    scoring = Brier(6, target=State("dead"))
    search = GridSearchCV(Logistic(), {"C": [0.01, 1]}, scoring=scoring, cv=2, error_score="raise")
    found = compare(X, paths, search, scoring=scoring, refit=refit, n_resamples=10)
    train, test = next(found.iter_resamples())
    fits = [Logistic(C).fit(X.iloc[train], paths[train]) for C in (0.01, 1)]
    gaps = [found.replicates_[0, 0] + scoring(fit, X.iloc[test], paths[test]) for fit in fits]
    assert np.abs(gaps).min() < 1e-9


@pytest.mark.parametrize("scorer", [Brier(0.8), as_scorer(IntegratedBrier(HORIZONS)), IPA(0.8)])
def test_a_search_takes_the_metrics_as_greater_is_better(scorer):
    grid = {"coxphsurvivalanalysis__alpha": [1e6, 1.0]}
    search = GridSearchCV(cox(), grid, scoring=scorer, cv=3, error_score="raise").fit(X, SINGLE)
    assert search.best_index_ == 1
    train, test = next(KFold(3).split(X))
    model = clone(search.best_estimator_).fit(X.iloc[train], SINGLE[train])
    score = compare(X.iloc[test], SINGLE[test], model, scoring=scorer).scores_.score.item()
    assert abs(search.cv_results_["split0_test_score"][1]) == pytest.approx(score)
    assert_scores_as(search, 1 - survival(search.best_estimator_), SINGLE, Brier(HORIZONS))


def test_a_scorer_takes_weights_and_gives_a_score_per_horizon():
    model, weight = Logistic().fit(X, COMPETING), np.arange(200) % 3
    rows = np.repeat(np.arange(200), weight)
    weighted = Brier(HORIZONS)(model, X, COMPETING, sample_weight=weight)
    assert weighted == pytest.approx(Brier(HORIZONS)(model, X.iloc[rows], COMPETING.iloc[rows]))
    folds = cross_validate(model, X, COMPETING, scoring=Brier(HORIZONS), cv=2)
    assert {"test_brier[1]@0.3", "test_brier[1]@0.8"} <= folds.keys()
    with pytest.raises(ValueError, match="A scorer gives one number"):
        as_scorer(Brier(HORIZONS))


@pytest.mark.parametrize("is_routed", [False, True])
@pytest.mark.parametrize("scoring", [Brier(0.5), {"score": Brier(0.5), "auc": AUC(0.5)}])
def test_a_weighted_search_scores_with_its_weights(scoring, is_routed):
    weight, [(train, test)] = 1.0 + np.arange(200) % 5, SPLIT
    model = Logistic().fit(X.iloc[train], COMPETING.iloc[train], weight[train])
    expected = Brier(0.5)(model, X.iloc[test], COMPETING.iloc[test], weight[test])
    with config_context(enable_metadata_routing=is_routed):
        model = model.set_fit_request(sample_weight=True) if is_routed else model
        search = GridSearchCV(model, {"C": [1.0]}, scoring=scoring, cv=SPLIT, refit=False)
        search.fit(X, COMPETING, sample_weight=weight)
    assert search.cv_results_["mean_test_score"].item() == pytest.approx(expected)


def test_y_can_be_put_in_the_form_that_a_library_is_fitted_on():
    frame = pd.DataFrame({"time": SINGLE["duration"], "event": SINGLE["event"] * 1, "age": X.weak})
    outcome, rows = Brier(0.5).expand([])[0].read_outcome(frame), np.arange(200)
    pd.testing.assert_frame_equal(outcome.for_fitting(rows), frame[["time", "event"]])
    search = GridSearchCV(cox(), {})
    fitted = cox().fit(X, outcome.for_fitting(rows, search))
    assert_allclose(fitted.predict(X), cox().fit(X, SINGLE).predict(X))
    assert boost().fit(X, outcome.for_fitting(rows, boost())).event_ids_.tolist() == [0, 1]


def test_a_survival_estimator_needs_a_censored_metric():
    with pytest.raises(ValueError, match=r"sklearn_pairboot\.survival"):
        compare(X, SINGLE, cox().fit(X, SINGLE))


def test_both_libraries_are_refitted_from_one_frame():
    frame = pd.DataFrame({"time": SINGLE["duration"], "event": SINGLE["event"] * 1})
    options = {"scoring": Brier(0.5), "refit": "out-of-bag", "n_resamples": 2}
    found = compare(X, frame, {"cox": cox(), "boost": boost()}, **options)
    alone = compare(X, SINGLE, {"cox": cox()}, **options)
    assert_allclose(found.replicates_[:, 0], alone.replicates_[:, 0], equal_nan=False)


def test_small_folds_do_not_lower_the_ipa():
    fixed = FrozenEstimator(Logistic().fit(X, COMPETING))
    whole = compare(X, COMPETING, {"m": fixed}, scoring=IPA(0.5)).scores_.score.item()
    folds = compare(X, COMPETING, {"m": fixed}, scoring=IPA(0.5), refit="cv", n_resamples=20)
    assert folds.scores_.score.item() == pytest.approx(whole)


def test_doubts_about_censoring_weights_are_raised_under_refit_too():
    late = np.sort(COMPETING["duration"])[-8]
    fixed = FrozenEstimator(Logistic().fit(X, COMPETING))
    found = compare(
        X, COMPETING, {"m": fixed}, scoring=Brier(late), refit="out-of-bag", n_resamples=2
    )
    assert "unstable_weights" in set(found.diagnostics_.code)
