"""The gate passes what is shown, and nothing else."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import make_scorer

from sklearn_pairboot import PairedBootstrapSelector, ScorerPair, at_threshold, read_json
from sklearn_pairboot.survival import Brier
from tests.helpers import binary_cohort, compare
from tests.survival.cohorts import HORIZONS, competing_cohort

CLAIMS = ["better", "non_inferior", "equivalent", "beats_margin"]
NO_HARM = ["non_inferior", "equivalent"]


def shown(comparison, **options):
    """The claims that pass. The stored result must agree."""
    outcomes = [comparison.check(claim, **options) for claim in CLAIMS]
    stored = read_json(comparison.to_json(plots=False))
    assert outcomes == [stored.check(claim, **options) for claim in CLAIMS]
    return [outcome.claim for outcome in outcomes if outcome]


def gaining(*gains, old=5.0, **options):
    """Losses whose mean gains are exactly `gains`, with t intervals of plus or minus 0.19942."""
    old, noise = np.broadcast_to(old, 100), np.resize([1, -1], 100)
    losses = {"old": old} | {f"new{i}": old - gain + noise for i, gain in enumerate(gains)}
    return compare(losses, scoring="mean_loss", method="t", n_resamples=100, **options)


@pytest.mark.parametrize("margin", [0.5, "10%", {"mean_loss": " 10.0 %"}], ids=str)
@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([0.71], ["better", "non_inferior", "beats_margin"]),
        ([0.69], ["better", "non_inferior"]),
        ([0.25], ["better", "non_inferior", "equivalent"]),
        ([-0.29], NO_HARM),
        ([-0.31], []),
        ([0.71, 0.0], ["non_inferior"]),
        ([0.71, -0.31], []),
    ],
)
def test_a_claim_takes_the_whole_interval_of_every_challenger(gains, margin, expected):
    assert shown(gaining(*gains, margin=margin)) == expected


def test_the_repr_gives_the_reasons_with_the_failures_first():
    assert repr(gaining(0.25, -0.5, margin=0.5).check()).splitlines() == [
        "Check of 'non_inferior' FAILED",
        "- failed: 'new1' on mean_loss: the improvement is -0.6994 to -0.3006, and must lie above "
        "-0.5",
        "- passed: 'new0' on mean_loss: the improvement is +0.05058 to +0.4494, and must lie above "
        "-0.5",
    ]


def test_a_claim_that_applies_to_nothing_fails():
    assert shown(gaining(1)) == ["better"]
    assert "has no margin" in repr(gaining(1).check())
    assert shown(gaining(margin=1)) == []
    assert shown(gaining(1, margin=0.1), segments=True) == []


def test_no_verdict_is_a_failure():
    risks, y = binary_cohort(prevalence=0.004)
    comparison = compare(risks, y, scoring="brier_score", margin=0.5, n_resamples=100)
    assert shown(comparison) == []
    assert "no verdict" in repr(comparison.check())


def test_metrics_without_a_margin_are_skipped_unless_they_are_named():
    scoring = ["roc_auc", "log_loss", "observed_expected"]
    comparison = compare(*binary_cohort(), scoring=scoring, margin={"roc_auc": 0.01})
    assert shown(comparison) == ["better", "non_inferior", "beats_margin"]
    assert len(comparison.check().skipped) == 2
    assert shown(comparison, metric=["roc_auc", "log_loss"]) == ["better"]
    assert shown(comparison, metric="observed_expected") == []


def test_the_name_of_a_run_takes_every_horizon():
    risks, y = competing_cohort()
    comparison = compare(risks, y, scoring=Brier(HORIZONS), margin="90%", n_resamples=100)
    assert len(comparison.check(metric="brier[1]").successes) == 3


def test_in_a_segment_a_percentage_is_of_that_segments_baseline():
    comparison = gaining(0.0, old=np.repeat([100.0, 2], 50), by=np.arange(100) // 50, margin="10%")
    assert list(comparison.results_.non_inferior) == [True, True, False]
    assert list(comparison.units_needed().margin) == pytest.approx([5.1, 10, 0.2])
    assert shown(comparison) == NO_HARM
    assert shown(comparison, segments=True) == []
    assert "in by=1" in comparison.check(segments=True).failures[0]


def test_a_percentage_is_of_the_size_of_each_metrics_score():
    options = {"scoring": ["roc_auc", "neg_log_loss", "calibration_intercept"], "n_resamples": 200}
    relative = compare(*binary_cohort(), margin="12%", **options)
    sizes = 0.12 * relative.results_.set_index("metric").baseline_score.abs()
    absolute = compare(*binary_cohort(), margin=sizes[:2].to_dict(), **options)
    assert_frame_equal(relative.results_, absolute.results_)
    assert "AUC: higher is better; margin 12% |" in relative.to_markdown()


@pytest.mark.parametrize(
    ("factor", "margin", "expected"),
    [(1, 0.1, NO_HARM), (1, "10%", NO_HARM), (1, 0.01, []), (0.8, 0.1, [])],
)
def test_a_calibration_measure_must_be_shown_to_be_near_its_target(factor, margin, expected):
    risks, y = binary_cohort(4000)
    risks = {"old": 0.79 * risks["new"], "new": factor * risks["new"]}
    comparison = compare(risks, y, scoring="observed_expected", margin=margin, n_resamples=200)
    assert shown(comparison) == expected


def unchanged(**options):
    risks, y = binary_cohort()
    same = {"old": risks["old"], "new": list(risks["old"])}
    return compare(same, y, scoring=["roc_auc", "observed_expected"], n_resamples=100, **options)


@pytest.mark.parametrize("margin", [{"roc_auc": 0.01}, {"observed_expected": 0.001}])
def test_an_unchanged_challenger_does_no_harm_and_no_good(margin):
    comparison = unchanged(margin=margin, by=binary_cohort()[1])
    assert shown(comparison) == shown(comparison, segments=True) == NO_HARM
    assert len(comparison.check(segments=True).successes) == 1
    assert "'new' is unchanged" in repr(comparison.check())
    assert "'new' is unchanged" in comparison.summary()


def test_an_unchanged_challenger_does_not_pass_a_gate_that_is_set_up_wrongly():
    assert shown(unchanged()) == []
    assert "has no margin" in unchanged().check().failures[0]
    comparison = unchanged(margin={"roc_auc": 0.01})
    assert shown(comparison, metric=["roc_auc", "observed_expected"]) == []
    assert shown(comparison, segments=True) == []


def test_a_release_that_changes_one_segment_is_unchanged_in_the_others():
    risks, y = binary_cohort(3000)
    by, old = np.arange(3000) % 2, risks["old"]
    options = {"scoring": "roc_auc", "margin": 0.01, "by": by, "n_resamples": 200}
    comparison = compare({"old": old, "new": np.where(by, risks["new"], old)}, y, **options)
    assert shown(comparison, segments=True) == ["non_inferior"]
    assert "'new' is unchanged in by=0" in repr(comparison.check(segments=True))
    assert [s.unchanged for s in comparison.result_.segments.values()] == [("new",), ()]
    assert "no verdict (unchanged)" in comparison.to_markdown()
    assert "no spread" not in comparison.summary().split("Results")[0]
    rescaled = compare({"old": old, "new": np.where(by, risks["new"], 0.999 * old)}, y, **options)
    assert shown(rescaled, segments=True) == []


def test_two_thresholds_that_agree_in_a_segment_are_still_a_change():
    risks, y = binary_cohort()
    pair = ScorerPair(at_threshold("recall", 0.3), at_threshold("recall", 0.2))
    same, by = {"a": risks["new"], "b": risks["new"]}, risks["new"] > 0.3
    comparison = compare(same, y, scoring=pair, margin=0.1, by=by, n_resamples=100)
    assert shown(comparison, segments=True) == []


@pytest.mark.parametrize("refit", [False, "cv", ".632+"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_an_estimator_can_be_unchanged_in_a_segment(refit, n_outputs):
    X, noise = np.random.default_rng(0).normal(size=(2, 80, 1))
    y = np.tile(X + noise, n_outputs).squeeze()

    class Patched(Ridge):
        def predict(self, X):
            return (super().predict(X).T + (X[:, 0] > 0) * 0.01).T

    models = {"a": Ridge().fit(X, y), "b": Patched().fit(X, y)}
    options = {"scoring": "mean_squared_error", "n_resamples": 40 if refit else 100}
    comparison = compare(X, y, models, by=X[:, 0] > 0, refit=refit, **options)
    result = read_json(comparison.to_json(plots=False))
    assert [s.unchanged for s in result.segments.values()] == [("b",), ()]
    assert not result.unchanged


@pytest.mark.parametrize("is_changed", [True, False])
def test_a_mixture_of_calibration_measures_has_no_status_and_fails(is_changed):
    risks, y = binary_cohort(2000)
    risks["new"] = risks["new" if is_changed else "old"]
    both = ["observed_expected", "calibration_slope"]
    mix = {"aggregate": {"mix": dict.fromkeys(both, 0.5)}, "margin": {"mix": 0.9}}
    for options, reason in (
        ({"scoring": ScorerPair(*both), "margin": 0.9}, "the scorers differ"),
        ({"scoring": both, **mix}, "its parts may cancel"),
    ):
        comparison = compare(risks, y, n_resamples=100, **options)
        assert list(comparison.calibration_.status[-2:]) == ["none"] * 2
        assert shown(comparison) == []
        assert f"no verdict ({reason})" in repr(comparison.check())
        assert "no margin can be met" in " ".join(comparison.summary().split())


@pytest.mark.parametrize("container", [list, pd.Series])
def test_predictions_that_are_lists_can_be_unchanged(container):
    class Recommender:
        def __init__(self, extra):
            self.extra = extra

        def fit(self, X, y):
            return self

        def predict(self, X):
            return container([np.append(np.arange(i % 4), self.extra) for i in X[:, 0]])

    hits = make_scorer(lambda y, lists: np.mean([a in b for a, b in zip(y, lists, strict=True)]))
    models = {"a": Recommender(8), "same": Recommender(8), "other": Recommender(9)}
    X = np.arange(60)[:, None]
    comparison = compare(X, X[:, 0] % 3, models, scoring=hits, n_resamples=100)
    assert comparison.result_.unchanged == ("same",)


def test_an_unchanged_challenger_does_not_carry_the_others():
    risks, y = binary_cohort()
    risks = {"new": risks["new"], "same": risks["new"], "old": risks["old"]}
    for margin in (None, 0.01):
        assert shown(compare(risks, y, scoring="roc_auc", margin=margin, n_resamples=100)) == []


def test_equal_scores_do_not_make_a_challenger_unchanged():
    risks, y = binary_cohort()
    X, options = risks["new"][:, None], {"margin": 0.01, "n_resamples": 100}
    models = {name: LogisticRegression().fit(X, y) for name in "ab"}
    labels = pd.DataFrame({0: 1 - risks["new"], 1: risks["new"]})
    thresholds = ScorerPair(at_threshold("f1", 0.5), at_threshold("f1", 0.5 + 1e-12))
    assert shown(compare(X, y, models, scoring="roc_auc", **options)) == NO_HARM
    for comparison in (
        compare({"a": risks["old"], "b": risks["old"] / 2}, y, scoring="roc_auc", **options),
        compare({"a": y + 1, "b": y - 1}, y, scoring="mean_absolute_error", **options),
        compare({"a": labels, "b": labels.set_axis([1, 0], axis=1)}, y, scoring="gini", **options),
        compare({"a": risks["new"]}, y, scoring=thresholds, **options),
        compare(X, y, models, scoring=lambda model, X, y: 1.0, **options),
    ):
        assert shown(comparison) == []


@pytest.mark.parametrize(
    "scheme",
    [{"refit": "cv"}, {"refit": ".632+"}, {"refit": True, "cv": [(range(40), range(40, 80))]}],
)
def test_a_procedure_is_unchanged_if_every_refit_predicts_as_the_baselines_does(scheme):
    x, noise = np.random.default_rng(0).normal(size=(2, 80))
    models = {"a": Ridge(), "same": Ridge(), "near": Ridge(1.001)}
    comparison = compare(x[:, None], x + noise, models, n_resamples=20, **scheme)
    assert comparison.result_.unchanged == ("same",)


@pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")
@pytest.mark.parametrize(("margin", "chosen"), [("20%", "line"), ("300%", "mean")])
def test_the_selectors_percentage_is_of_the_best_score(margin, chosen):
    x, noise = np.random.default_rng(0).normal(size=(2, 400))
    models = {"mean": DummyRegressor(), "line": LinearRegression()}
    options = {"scoring": "mean_squared_error", "n_resamples": 20, "random_state": 0}
    selector = PairedBootstrapSelector(models, margin=margin, **options)
    assert selector.fit(x[:, None], 10 * (x + noise)).best_name_ == chosen


@pytest.mark.parametrize("margin", ["2", "0%", "-2%", "nan%", "2%%", "2,5%", True])
def test_a_margin_that_is_neither_a_size_nor_a_percentage_is_refused(margin):
    with pytest.raises(ValueError, match="positive number on its scale, or a percentage"):
        gaining(1, margin=margin)


def test_a_target_of_zero_has_no_percentage():
    with pytest.raises(ValueError, match="target of 0"):
        compare(*binary_cohort(), scoring="calibration_intercept", margin="5%")


def test_a_measure_without_a_direction_or_a_target_has_no_margin():
    pair = ScorerPair("calibration_slope", "calibration_intercept")
    with pytest.raises(ValueError, match="no better direction and no target"):
        compare(*binary_cohort(), scoring=pair, margin=0.1)


def test_a_mistyped_check_is_an_error():
    comparison = gaining(1, margin=0.1)
    with pytest.raises(ValueError, match="claim must be one of"):
        comparison.check("non-inferior")
    for metric in ("auc", []):
        with pytest.raises(ValueError, match="is not among"):
            comparison.check(metric=metric)
    with pytest.raises(TypeError, match="segments must be True or False"):
        comparison.check(segments="region")
