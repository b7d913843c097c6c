"""A metric that is wrapped, negated or replayed keeps all that is known of it."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, log_loss, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV

from sklearn_pairboot import ScorerPair, as_scorer, at_threshold, read_json
from sklearn_pairboot._metrics.base import Metric
from sklearn_pairboot._metrics.scoring import MetricFunction, read_metric
from sklearn_pairboot._metrics.wrapper import Wrapper
from sklearn_pairboot.survival import AUC, Brier, KaplanMeier
from tests.helpers import binary_cohort, codes, compare
from tests.survival.cohorts import competing_cohort

RISKS, Y = binary_cohort()
FEW = {"n_resamples": 100}


def test_the_wrapper_passes_every_hook_on():
    hooks = {
        name
        for name, method in vars(Metric).items()
        if inspect.isfunction(method) and name[0] != "_" and not hasattr(method, "__final__")
    }
    # These follow from the wrapper's own traits and `prepare`.
    assert hooks - set(vars(Wrapper)) == {"expand", "evaluator", "positive", "with_baseline"}


@pytest.mark.parametrize(
    "scoring",
    [
        ScorerPair("lorenz_gini", "lorenz_gini"),
        as_scorer("lorenz_gini"),
        make_scorer(MetricFunction(read_metric("lorenz_gini", "")), greater_is_better=False),
    ],
)
def test_a_reversed_order_of_amounts_gets_no_verdict(scoring):
    amounts = np.random.default_rng(0).exponential(RISKS["new"])
    found = compare({"old": RISKS["old"], "new": 1 - RISKS["new"]}, amounts, scoring=scoring, **FEW)
    [message] = found.diagnostics_.query("code == 'reversed_scores'").message
    assert "'new'" in message
    assert found.results_.verdict.item() == "none"
    assert "reversed_scores" not in codes(compare(RISKS, amounts, scoring=scoring, **FEW))


@pytest.mark.parametrize("baseline", ["a", "b"])
@pytest.mark.parametrize("metric", [AUC(8), Brier(8)])
def test_a_pair_of_censored_metrics_has_the_diagnostics_and_support_of_one(metric, baseline):
    risks, y = competing_cohort()
    models = {"a": risks["a"][:, 1], "b": 1 - risks["b"][:, 1]}
    pair, single = (
        compare(models, y[["time", "event"]], scoring=scoring, baseline=baseline, **FEW)
        for scoring in (ScorerPair(metric, metric), metric)
    )
    assert "reversed_scores" in codes(pair)
    assert pair.results_.verdict.item() == "none"
    for table in ("diagnostics_", "metric_support_", "results_"):
        assert_frame_equal(getattr(pair, table), getattr(single, table))
    assert pair.result_.metrics == single.result_.metrics


def test_a_pair_of_two_horizons_has_the_support_of_the_thinner():
    risks, y = competing_cohort()
    early, late = AUC(4), AUC(8, censoring=KaplanMeier(strata="centre"))
    model, y = {"a": risks["a"][:, 1]}, y[["time", "event", "centre"]]
    pair = compare(model, y, scoring=ScorerPair(late, early), **FEW)
    [support] = pair.metric_support_.itertuples()
    assert support.cases == ((y.event == 1) & (y.time <= 4)).sum()
    assert support.censoring == f"{late.censoring}; {KaplanMeier()}"
    assert read_json(pair.to_json()).summary() == pair.summary()


def test_each_side_of_a_pair_is_held_against_its_own_chance():
    scoring = ScorerPair("lorenz_gini", "r2")
    amounts = np.random.default_rng(0).exponential(RISKS["new"])
    found = compare(
        {"old": 1 - RISKS["new"], "new": 1 - RISKS["old"]}, amounts, scoring=scoring, **FEW
    )
    [message] = found.diagnostics_.query("code == 'reversed_scores'").message
    assert "'old'" in message


def test_a_pair_names_the_doubts_of_each_side():
    models = {"old": RISKS["old"], "new": RISKS["new"].round()}
    found = compare(models, Y, scoring={"loss": ScorerPair("log_loss", "log_loss")}, **FEW)
    doubts = found.diagnostics_.query("metric == 'loss'")
    assert {"hard_labels", "certain_errors"} <= set(doubts.code)


def test_a_threshold_keeps_the_warning_of_a_vanishing_class():
    y = (np.arange(400) < 3).astype(int)
    assert "vanishing_class" in codes(
        compare(RISKS, y, scoring=at_threshold("f1_macro", 0.3), **FEW)
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: as_scorer(ScorerPair("f1", "f1")), "a ScorerPair holds two"),
        (lambda: at_threshold(ScorerPair("f1", "f1"), 0.5), "a ScorerPair holds two"),
        (lambda: at_threshold(AUC(4), 0.5), "needs a metric of predicted labels"),
    ],
)
def test_what_cannot_be_wrapped_is_refused_at_once(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    "rescale", [lambda p: 100 * p, lambda p: np.log(p / (1 - p)), lambda p: 600 + 50 * p]
)
@pytest.mark.parametrize("prevalence", [0.3, 0.01])
def test_one_cut_on_two_scales_is_refused(rescale, prevalence):
    risks, y = binary_cohort(prevalence=prevalence)
    models = {"old": risks["old"], "new": rescale(risks["old"])}
    with pytest.raises(ValueError, match=r"means different decisions.*ScorerPair"):
        compare(models, y, scoring=at_threshold("f1", prevalence), **FEW)
    cuts = ScorerPair(at_threshold("f1", prevalence), at_threshold("f1", rescale(prevalence)))
    assert compare(models, y, scoring=cuts, **FEW).results_.difference.item() == 0


@pytest.mark.parametrize(
    ("models", "cut"),
    [
        ({"old": RISKS["old"], "new": 1.5 * RISKS["new"] - 0.2}, 0.3),
        ({name: 100 * risk for name, risk in RISKS.items()}, 30),
        ({"old": RISKS["old"].round(), "new": 9 * RISKS["new"] - 4}, 0.5),
        ({"old": np.full(400, 0.3), "new": RISKS["new"]}, 0.3),
    ],
)
def test_one_cut_on_one_scale_is_not(models, cut):
    found = compare(models, Y, scoring=at_threshold("accuracy", cut), **FEW)
    assert_allclose(found.scores_.score, [np.mean((p >= cut) == Y) for p in models.values()])


TOTAL = make_scorer(log_loss, response_method="predict_proba", labels=[0, 1], normalize=False)


@pytest.mark.parametrize(
    ("scoring", "scales"),
    [
        (TOTAL, [400, 400]),
        (ScorerPair("log_loss", "log_loss"), [1, 1]),
        (ScorerPair("log_loss", TOTAL), [1, 400]),
    ],
)
def test_log_loss_clips_all_models_at_the_coarsest_epsilon(scoring, scales):
    models = {"old": RISKS["old"].copy(), "new": RISKS["new"].astype(np.float32)}
    for risk in models.values():
        risk[:6] = 1 - Y[:6]
    expected = [log_loss(Y, risk.astype(np.float32)) for risk in models.values()]
    found = compare(models, Y, scoring=scoring, **FEW)
    assert_allclose(found.scores_.score / scales, expected, rtol=1e-5)
    assert "certain_errors" in codes(found)


GRADES = ["low", "medium", "high", "severe"]


def test_the_auc_function_reads_ordered_grades_as_its_name_does():
    grades = {name: pd.qcut(risk, 4, labels=GRADES) for name, risk in RISKS.items()}
    found = compare(grades, Y, scoring=make_scorer(roc_auc_score), **FEW)
    assert_allclose(found.replicates_, compare(grades, Y, scoring="roc_auc", **FEW).replicates_)


@pytest.mark.parametrize("told", ["labels", "categorical", "scorer", "nothing"])
def test_weighted_kappa_takes_the_order_of_text_labels(told):
    rng = np.random.default_rng(0)
    rank = rng.choice(4, 60, p=[0.4, 0.03, 0.3, 0.27])
    guess = np.clip(rank + rng.choice([-2, 0, 0, 0, 0, 2], 60), 0, 3)
    y, predicted = np.array(GRADES)[rank], np.array(GRADES)[guess]
    order = {"scorer": ["high", "low", "severe", "medium"], "nothing": None}.get(told, GRADES)
    own = {"labels": order} if told == "scorer" else {}
    found = compare(
        {"model": predicted},
        pd.Categorical(y, GRADES, ordered=True) if told == "categorical" else y,
        scoring=make_scorer(cohen_kappa_score, weights="quadratic", **own),
        labels=GRADES if told in ("labels", "scorer") else None,
        **FEW,
    )
    expected = [
        cohen_kappa_score(y[rows], predicted[rows], weights="quadratic", labels=order)
        for rows in found.iter_resamples()
    ]
    assert_allclose(found.replicates_[:, 0], expected)


def test_weighted_kappa_drops_no_prediction_that_has_no_place_in_the_order():
    y = pd.Categorical(GRADES * 10, GRADES, ordered=True)
    scorer = make_scorer(cohen_kappa_score, weights="linear")
    with pytest.raises(ValueError, match="unlisted labels"):
        compare({"model": ["unsure", *y[1:]]}, y, scoring=scorer, **FEW)


@pytest.mark.parametrize("metric", ["average_precision", "log_loss", at_threshold("f1", 0.3)])
def test_a_pair_of_one_metric_is_that_metric_under_refit(metric):
    X = np.column_stack(list(RISKS.values()))
    models = {"a": LogisticRegression(), "b": LogisticRegression(fit_intercept=False)}
    pair, single = (
        compare(X, Y, models, scoring=scoring, refit="cv", cv=3, n_resamples=6)
        for scoring in (ScorerPair(metric, metric), metric)
    )
    assert_frame_equal(pair.results_, single.results_)


def test_a_metric_at_a_threshold_is_not_taken_for_the_metric_itself():
    X, scorers = np.column_stack(list(RISKS.values())), ["f1", as_scorer(at_threshold("f1", 0.3))]
    plain, cut = (
        GridSearchCV(LogisticRegression(), {"tol": [1e-4]}, scoring=scorer, cv=2).fit(X, Y)
        for scorer in scorers
    )
    with pytest.raises(ValueError, match="different score methods"):
        compare(X, Y, {"plain": plain, "cut": cut}, **FEW)
