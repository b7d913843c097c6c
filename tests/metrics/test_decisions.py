"""Net benefit and the ICI, against R and against their definitions on the repeated rows."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from sklearn_pairboot import ScorerPair, as_scorer, net_benefit, read_json
from sklearn_pairboot._metrics.decisions import Benefits
from tests.helpers import binary_cohort, codes, compare

R = json.loads((Path(__file__).parent / "data" / "decisions.json").read_text())
RISKS, Y = binary_cohort()
FEW = {"n_resamples": 100}
WEIGHT = np.random.default_rng(1).uniform(0.2, 3, 400)
DESIGN = {"sample_weight": WEIGHT, "groups": np.arange(400) // 4, "by": np.arange(400) % 2}
DESIGN |= {"stratify": np.arange(400) // 200}


def benefit(y, risk, threshold, weight=None):
    gain = np.where(y == 1, 1, -threshold / (1 - threshold))
    return np.average(gain * (risk >= threshold), weights=weight)


def ici(y, risk, weight):
    """Cleveland's lowess, by a least-squares line at each distinct risk."""
    gaps = {}
    for here in np.unique(risk):
        distance = np.abs(risk - here)
        order = np.argsort(distance)
        radius = distance[order][np.searchsorted(weight[order].cumsum(), 2 / 3 * weight.sum())]
        near = weight * np.clip(1 - (distance / radius) ** 3, 0, None) ** 3
        gaps[here] = np.polyfit(risk - here, y, 1, w=np.sqrt(near))[1] - here
    return np.average(np.abs([gaps[each] for each in risk]), weights=weight)


@pytest.mark.parametrize("model", R["risks"])
def test_values_are_those_of_r(model):
    scoring = ["ici", net_benefit(R["thresholds"])]
    found = compare({model: R["risks"][model]}, R["y"], scoring=scoring, resampling=[R["resample"]])
    # Risks that share a cell of the log-odds are smoothed as one.
    tolerance = 0.03 if model in ("calibrated", "extreme") else 1e-9
    for own, rows in [(found.scores_.score, "observed"), (found.replicates_[0], "resampled")]:
        assert_allclose(own[0], R[rows][model]["ici"], rtol=tolerance)
        assert_allclose(own[1:], R[rows][model]["benefit"], atol=1e-12)


def test_every_replicate_is_the_definition_on_its_rows():
    risks = {name: risk.round(1) for name, risk in RISKS.items()}  # on the thresholds, and 0 and 1
    thresholds = [0.5, 0.1, 0.8]
    found = compare(risks, Y, scoring=[net_benefit(thresholds), "ici"], **DESIGN, **FEW)
    assert list(found.scores_.metric[:8:2]) == [*(f"net_benefit@{t}" for t in thresholds), "ici"]
    for drawn, replicate in zip(found.iter_resamples(), found.replicates_[:5], strict=False):
        expected = []
        for rows in (drawn, drawn[drawn % 2 == 0], drawn[drawn % 2 == 1]):
            y, weight, own = Y[rows], WEIGHT[rows], [risk[rows] for risk in risks.values()]
            expected += [benefit(y, risk, t, weight) for t in thresholds for risk in own]
            expected += [ici(y, risk, weight) for risk in own]
        assert_allclose(replicate, expected, atol=1e-9)


def test_the_ici_of_counts_is_that_of_repeated_rows():
    found = compare(RISKS, Y, scoring="ici", **FEW)
    rows = next(found.iter_resamples())
    again = compare({name: p[rows] for name, p in RISKS.items()}, Y[rows], scoring="ici", **FEW)
    assert_allclose(found.replicates_[0], again.scores_.score, rtol=1e-10)


@pytest.mark.parametrize("spread", [1e-6, 0.003, 0.01])
def test_risks_that_hardly_differ_are_as_far_off_as_their_mean(spread):
    risk = 0.51 + spread * (np.arange(400) % 4 == 0)
    found = compare({"a": risk}, Y, scoring="ici", **FEW)
    expected = [risk[rows].mean() - Y[rows].mean() for rows in found.iter_resamples()]
    assert_allclose(found.replicates_[:, 0], expected)


def test_thresholds_share_one_pass(monkeypatch):
    calls, call = [], Benefits.__call__
    monkeypatch.setattr(Benefits, "__call__", lambda *given: calls.append(1) or call(*given))
    compare(RISKS, Y, scoring=net_benefit(0.2), **DESIGN, **FEW)
    for_one = len(calls)
    compare(RISKS, Y, scoring=net_benefit(np.arange(1, 21) / 25), **DESIGN, **FEW)
    assert len(calls) == 2 * for_one > 0


def test_a_risk_in_single_precision_reaches_its_own_threshold():
    risk = np.where(Y, 0.7, 0.1).astype(np.float32)
    assert compare({"a": risk}, Y, scoring=net_benefit(0.7), **FEW).scores_.score[0] == Y.mean()


@pytest.mark.parametrize("scoring", ["ici", net_benefit([0.1, 0.4])])
def test_text_labels_clones_and_pickles_give_the_same(scoring):
    expected = compare(RISKS, Y, scoring=scoring, **FEW)
    frame = pd.DataFrame(RISKS, index=np.arange(400)[::-1])
    labels = pd.Series(np.where(Y, "bad", "ok"), frame.index, "category")
    found = compare(
        frame, labels, scoring=clone(expected).scoring, pos_label="bad", n_jobs=2, **FEW
    )
    assert_frame_equal(pickle.loads(pickle.dumps(found)).results_, expected.results_)


def test_where_no_one_is_treated_the_interval_allows_for_unseen_rows():
    low = {name: risk / 2 for name, risk in RISKS.items()}
    found = compare(low | {"same": low["old"]}, Y, scoring=net_benefit(0.8), **FEW)
    unseen = binomtest(0, 400).proportion_ci().high  # each gains 1, or loses 4
    assert_allclose(found.scores_[["ci_low", "ci_high"]], [[-4 * unseen, unseen]] * 3, rtol=0.01)
    assert_allclose(found.results_.ci_high, [4 * unseen, 0], rtol=0.01)
    assert list(found.results_.verdict) == ["unresolved", "none"]


def test_a_few_lucky_positives_at_a_high_threshold_name_no_winner():
    new = np.full(400, 0.3)
    new[np.flatnonzero(Y)[:12]] = 0.95
    found = compare({"old": np.full(400, 0.3), "new": new}, Y, scoring=net_benefit([0.5, 0.9]))
    # Twelve in twelve rule out a precision of 0.5, but not one of 0.9.
    assert list(found.results_.verdict) == ["better", "unresolved"]
    assert found.confidence_interval(method="percentile").verdict[1] == "better"


def test_an_aggregate_of_thresholds_allows_for_unseen_rows_too():
    low = {name: risk / 2 for name, risk in RISKS.items()}
    aggregate = {"mean": {"net_benefit@0.5": 0.5, "net_benefit@0.8": 0.5}}
    found = compare(low, Y, scoring=net_benefit([0.5, 0.8]), aggregate=aggregate, **FEW)
    for table in (found.scores_.query("model == 'new'"), found.results_):
        ends = table[["ci_low", "ci_high"]].to_numpy()
        assert_allclose(ends[2], ends[:2].mean(axis=0), rtol=0.01)
        assert ends[2, 0] < 0 < ends[2, 1]


@pytest.mark.parametrize(
    ("options", "n_tested"),
    [
        ({"refit": True, "cv": 10, "n_resamples": 10}, 400),
        ({"refit": "out-of-bag", "n_resamples": 20}, 400),
        ({"refit": True, "cv": [(np.arange(200), np.arange(200, 400))], "n_resamples": 20}, 200),
    ],
)
def test_lucky_positives_name_no_winner_under_refit_either(options, n_tested):
    X = (Y * (np.arange(400) % 2 == 0))[:, None]  # marks half the events, and no others
    models = {"none": DummyClassifier(), "tree": DecisionTreeClassifier()}
    found = compare(X, Y, models, scoring=net_benefit([0.5, 0.97]), **options)
    assert list(found.results_.verdict) == ["better", "unresolved"]
    assert_allclose(found.scores_.ci_high[0], 3.69 / n_tested, rtol=0.02)


def test_unseen_rows_weigh_what_their_class_does():
    weight = np.where(Y, 1, 20)
    found = compare({"a": np.zeros(400)}, Y, scoring=net_benefit(0.1), sample_weight=weight, **FEW)
    ends = found.scores_[["ci_low", "ci_high"]].iloc[0] * weight.sum()
    assert_allclose(ends, [-3.69 * 20 / 9, 3.69], rtol=0.02)


@pytest.fixture(scope="module")
def features():
    return logit(np.column_stack(list(RISKS.values())))


def test_as_scorer_and_refit_give_the_definition_on_each_fold(features):
    models, cv = {"linear": LogisticRegression(), "bayes": GaussianNB()}, KFold(4)
    found = compare(
        features, Y, models, scoring={"dca": net_benefit([0.2, 0.4])}, refit=True, cv=cv
    )
    expected = [
        benefit(
            Y[test],
            GaussianNB().fit(features[train], Y[train]).predict_proba(features[test])[:, 1],
            0.4,
        )
        for train, test in cv.split(features)
    ]
    scorer = as_scorer(net_benefit(0.4))
    assert_allclose(cross_val_score(GaussianNB(), features, Y, cv=cv, scoring=scorer), expected)
    assert found.scores_.metric.iloc[-1] == "dca:net_benefit@0.4"
    assert_allclose(found.scores_.score.iloc[-1], np.mean(expected))


def test_the_ici_is_a_scorer_but_is_refused_under_refit(features):
    model = GaussianNB().fit(features, Y)
    own = compare(features, Y, model, scoring="ici", **FEW).scores_.score[0]
    assert_allclose(as_scorer("ici")(model, features, Y), -own)
    for scoring in ("ici", as_scorer("ici")):
        with pytest.raises(ValueError, match="ici' cannot be used with refit"):
            compare(features, Y, GaussianNB(), scoring=scoring, refit=True)


def test_calibrated_models_tie_on_the_ici_and_a_miscalibrated_one_is_named():
    verdicts, covers = [], []
    for seed in range(40):
        risks, y = binary_cohort(1000, seed=seed)
        models = {"flat": np.full(1000, 0.3), "sharp": risks["new"]}
        found = compare(models | {"off": expit(logit(risks["new"]) + 1)}, y, scoring="ici", **FEW)
        verdicts.append(list(found.results_.verdict))
        covers += list(found.scores_.ci_low[:2] == 0)
    sharp, off = np.transpose(verdicts)
    assert (sharp != "unresolved").sum() <= 2
    assert (off == "worse").all()
    assert np.mean(covers) > 0.9
    assert "optimism" in set(found.widenings_.part)


def test_the_ici_gives_mirrored_intervals_whose_p_values_agree():
    models = RISKS | {"new": RISKS["new"] ** 0.6}
    plain, negated = (compare(models, Y, scoring=s, **FEW) for s in ("ici", as_scorer("ici")))
    row = plain.results_.iloc[0]
    assert_allclose(negated.results_[["ci_high", "ci_low"]], [[-row.ci_low, -row.ci_high]])
    assert plain.confidence_interval(1 - row.p_value).ci_low[0] == pytest.approx(0, abs=1e-9)


def test_segments_without_events_or_weight_get_no_verdict():
    by = np.where(
        np.arange(400) < 20, "weightless", np.where(Y + np.arange(400) % 2, "rest", "calm")
    )
    scoring = ["ici", net_benefit(0.3)]
    found = compare(
        RISKS, Y, scoring=scoring, by=by, sample_weight=1.0 * (by != "weightless"), **FEW
    )
    rows = found.results_.set_index("segment")
    assert set(rows.verdict[["by=calm", "by=weightless"]]) == {"none"}
    assert rows.baseline_score["by=weightless"].isna().all()
    assert_allclose(rows.baseline_score["by=calm"].iloc[0], RISKS["old"][by == "calm"].mean())


def test_two_thresholds_of_a_pair_name_no_winner():
    found = compare(RISKS, Y, scoring=ScorerPair(net_benefit(0.1), net_benefit(0.2)), **FEW)
    assert "different_metrics" in codes(found)
    assert read_json(found.to_json()).metrics == found.result_.metrics


@pytest.mark.parametrize(
    ("thresholds", "message"),
    [
        ([5, 10], "divide by 100"),
        (1, "below 1"),
        (-0.1, "at least 0"),
        (np.nan, "at least 0"),
        ([], "a risk or a list"),
        ("0.1", "a risk or a list"),
        ([[0.1, 0.2]], "a risk or a list"),
        ([0.3, 0.1 + 0.2], "0.3 twice"),
    ],
)
def test_bad_thresholds_are_refused(thresholds, message):
    with pytest.raises(ValueError, match=message):
        net_benefit(thresholds)


@pytest.mark.parametrize("scoring", ["ici", net_benefit(0.1)])
def test_what_is_no_risk_of_a_binary_outcome_is_refused(scoring):
    with pytest.raises(ValueError, match=r"outside \[0, 1\]"):
        compare({"a": 100 * RISKS["new"]}, Y, scoring=scoring)
    with pytest.raises(ValueError, match="needs a binary y"):
        compare({"a": np.full((400, 3), 1 / 3)}, np.arange(400) % 3, scoring=scoring)
    with pytest.raises(ValueError, match=r"takes one metric, but net_benefit\(\[0.1, 0.2\]\)"):
        as_scorer(net_benefit([0.1, 0.2]))
