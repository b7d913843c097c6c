"""Models that come as several training runs, or as several imputations."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from sklearn_pairboot import (
    Blocks,
    Imputations,
    ScorerPair,
    Seeds,
    at_threshold,
    make_metric,
    ndcg,
    read_json,
    sensitivity_at_specificity,
)
from sklearn_pairboot.survival import AUC, Brier
from tests.helpers import codes, compare

ENDS = ["ci_low", "ci_high"]


def trained(n=300, sizes=(4, 3), prevalence=0.4, seed=0):
    """By model, the risks of each run; and the outcome."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < prevalence).astype(int)
    shared = rng.normal(size=n)

    def run():
        return expit(rng.normal(1.2, 0.3) * (y - 0.5) + shared + rng.normal(0, 0.4, n))

    return {"old": [run() for _ in range(sizes[0])], "new": [run() for _ in range(sizes[1])]}, y


def given_as(kind, runs):
    return {name: kind(own) for name, own in runs.items()}


def item_scores(levels, n=400, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return np.array(levels)[:, None] + rng.normal(size=n) + rng.normal(0, noise, (len(levels), n))


@pytest.mark.parametrize(
    ("scoring", "function"),
    [
        ("roc_auc", metrics.roc_auc_score),
        ("log_loss", metrics.log_loss),
        ("ks", lambda y, p: stats.ks_2samp(p[y == 1], p[y == 0]).statistic),
        (at_threshold("accuracy", 0.5), lambda y, p: np.mean(y == (p >= 0.5))),
        ("observed_expected", lambda y, p: y.sum() / p.sum()),
    ],
)
def test_scores_and_replicates_are_means_over_the_runs(scoring, function):
    runs, y = trained(prevalence=0.15)
    is_late = np.arange(y.size) >= 150
    comparison = compare(given_as(Seeds, runs), y, scoring=scoring, by=is_late, n_resamples=100)

    def expected(rows):
        parts = [rows, rows[~is_late[rows]], rows[is_late[rows]]]
        return [
            np.mean([function(y[at], p[at]) for p in own]) for at in parts for own in runs.values()
        ]

    np.testing.assert_allclose(comparison.scores_.score, expected(np.arange(y.size)))
    np.testing.assert_allclose(
        comparison.replicates_[0], expected(next(comparison.iter_resamples()))
    )


def test_the_variance_among_runs_is_added_without_the_rows_noise():
    old, new = item_scores([0, 0.2, -0.1, 0.3]), item_scores([0.1, 0.3, -0.2], seed=1)
    comparison = compare({"old": Seeds(old), "new": Seeds(new)}, scoring="mean_score")
    n = old.shape[1]

    def of_seeds(table):
        """The two-way analysis of variance of runs by rows."""
        residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + table.mean()
        noise = np.square(residuals).sum() / (len(table) - 1) / (n - 1)
        return (table.mean(axis=1).var(ddof=1) - noise / n) / len(table)

    of_rows = comparison.differences_.var(ddof=1)
    assert comparison.results_.std_error.item() ** 2 - of_rows == pytest.approx(
        of_seeds(old) + of_seeds(new), rel=0.01
    )
    own = comparison.scores_.std_error**2 - comparison.replicates_.var(axis=0, ddof=1)
    np.testing.assert_allclose(own, [of_seeds(old), of_seeds(new)], rtol=0.02)


def test_runs_that_differ_only_by_their_luck_on_the_rows_add_nothing():
    table = item_scores(np.zeros(40), noise=6)
    comparison = compare(Seeds(table), scoring="mean_score")
    plain = compare(table.mean(axis=0), scoring="mean_score")
    # Counting that luck twice would give 1.22.
    assert 1 <= comparison.scores_.std_error.item() / plain.scores_.std_error.item() < 1.08


def test_where_the_rows_add_nothing_the_interval_is_students():
    levels = np.array([0.3, 0.9, 0.5, 0.75, 0.4])
    wobble = 1e-6 * np.random.default_rng(0).normal(size=200)
    X = {"fixed": np.zeros(200), "trained": Seeds(levels[:, None] + wobble)}
    row = compare(X, scoring="mean_score").results_.iloc[0]
    test = stats.ttest_1samp(levels, 0)
    np.testing.assert_allclose(row[ENDS].astype(float), test.confidence_interval(), rtol=1e-4)
    assert row.p_value == pytest.approx(test.pvalue, rel=1e-3)


def test_imputations_follow_rubins_rules_on_paired_differences():
    old = item_scores([0, 3, -2, 5, 1], noise=2)
    new = old + item_scores([0.1, 0.3, 0.2, 0.0, 0.15], seed=1)
    options = {"scoring": "mean_score", "n_resamples": 500}
    comparison = compare({"old": Imputations(old), "new": Imputations(new)}, **options)
    each = [compare({"old": a, "new": b}, **options) for a, b in zip(old, new, strict=True)]
    for table, key in [("results_", "difference"), ("scores_", "score")]:
        found, parts = getattr(comparison, table), [getattr(one, table) for one in each]
        estimates, errors = (np.array([part[k] for part in parts]) for k in (key, "std_error"))
        total = np.square(errors).mean(axis=0) + (1 + 1 / 5) * estimates.var(axis=0, ddof=1)
        np.testing.assert_allclose(found[key], estimates.mean(axis=0))
        np.testing.assert_allclose(found.std_error**2, total)
    assert "imputations" in set(comparison.widenings_.part)


@pytest.mark.parametrize(("sizes", "spreads"), [((3, 3), (0.3, 0.3)), ((3, 8), (0.3, 0.02))])
def test_equal_procedures_seldom_get_a_verdict(sizes, spreads):
    rng, wrong = np.random.default_rng(0), 0
    for seed in range(150):
        X = {
            name: Seeds(rng.normal(0, spread, (n, 1)) + rng.normal(size=(n, 100)))
            for name, n, spread in zip("ab", sizes, spreads, strict=True)
        }
        comparison = compare(X, scoring="mean_score", n_resamples=200, random_state=seed)
        wrong += comparison.results_.verdict.item() != "unresolved"
    assert wrong <= 13  # 5% would be 7.5, and ignoring the runs gives over 60


@pytest.mark.parametrize("kind", [Seeds, Imputations])
@pytest.mark.parametrize("scoring", ["roc_auc", at_threshold("recall", 0.1)])
def test_runs_that_agree_are_one_fixed_model(kind, scoring):
    runs, y = trained()
    first = {name: own[0] for name, own in runs.items()}
    repeated = compare({name: kind([p] * 3) for name, p in first.items()}, y, scoring=scoring)
    plain = compare(first, y, scoring=scoring)
    pd.testing.assert_frame_equal(repeated.results_, plain.results_)
    pd.testing.assert_frame_equal(repeated.scores_, plain.scores_)


def test_the_same_runs_are_unchanged():
    runs, y = trained()
    comparison = compare({"a": Seeds(runs["old"]), "b": Seeds(runs["old"])}, y, scoring="roc_auc")
    assert comparison.result_.unchanged == ("b",)


def test_the_order_of_runs_and_models_changes_only_the_sign():
    runs, y = trained()
    first = compare(given_as(Seeds, runs), y, scoring="roc_auc").results_
    turned = {name: Seeds(runs[name][::-1]) for name in ("new", "old")}
    second = compare(turned, y, scoring="roc_auc").results_
    np.testing.assert_allclose(first[ENDS], -second[ENDS[::-1]])


def test_the_p_value_is_the_level_at_which_the_interval_reaches_zero():
    runs, y = trained()
    comparison = compare(given_as(Seeds, runs), y, scoring="roc_auc")
    row = comparison.confidence_interval(1 - comparison.results_.p_value.item())
    assert np.abs(row[ENDS].to_numpy()).min() < 1e-8


def test_aggregates_and_percentages_allow_for_the_runs():
    runs, y = trained(n=3000)
    comparison = compare(
        given_as(Seeds, runs),
        y,
        scoring=["brier_score"],
        aggregate={"double": {"brier_score": 2}},
        n_resamples=300,
    )
    plain, double = comparison.results_[ENDS].to_numpy()
    np.testing.assert_allclose(double, 2 * plain)
    percent = comparison.percentages_[ENDS].to_numpy()[0]
    scale = 100 / comparison.results_.baseline_score[0]
    assert np.ptp(percent) == pytest.approx(scale * np.ptp(plain), rel=0.15)
    assert comparison.widenings_.query("part == 'training runs'").factor.iloc[0] > 2


def test_many_comparisons_are_adjusted_as_if_their_runs_were_independent():
    # Through the rows these challengers vary as one, which would call for no adjustment.
    rng = np.random.default_rng(0)
    rows = rng.normal(size=300)
    X = {"old": np.zeros(300)} | {n: Seeds(rng.normal(1, 1, (5, 1)) + rows) for n in "abcd"}
    comparison = compare(X, scoring="mean_score")
    table = comparison.results_
    assert table.p_adjusted.min() == pytest.approx(4 * table.p_value.min())
    together = comparison.confidence_interval(simultaneous=True)
    np.testing.assert_allclose(together[ENDS], comparison.confidence_interval(1 - 0.05 / 4)[ENDS])
    assert "Holm p-values" in comparison.summary(full=True)


def equal_procedures(rng):
    """Each has a true score of 0."""
    return {f"m{i}": Seeds(rng.normal(size=(4, 1)) + rng.normal(size=(4, 100))) for i in range(6)}


def test_the_confidence_set_keeps_procedures_whose_runs_were_unlucky():
    X = equal_procedures(np.random.default_rng(0))
    comparison = compare(X | {"poor": Seeds(item_scores([-30] * 4, 100))}, scoring="mean_score")
    assert comparison.confidence_set() == list(X)


def test_the_winner_is_scored_on_runs_that_did_not_choose_it():
    rng, options = np.random.default_rng(0), {"scoring": "mean_score", "n_resamples": 100}
    winners = [compare(equal_procedures(rng), **options).winner_score() for _ in range(40)]
    assert np.mean([winner.apparent_score for winner in winners]) > 0.5
    assert abs(np.mean([winner.score for winner in winners])) < 0.2  # its standard error is 0.08


@pytest.mark.parametrize(
    "design",
    [
        {"groups": np.arange(300) // 3, "sample_weight": np.arange(300) % 3 + 1.0},
        {"groups": {"a": np.arange(300) % 20, "b": np.arange(300) // 20}},
        {"dates": pd.date_range("2024", periods=300)},
        {"dates": pd.date_range("2024", periods=300), "resampling": Blocks()},
        {"stratify": np.arange(300) % 2, "n_jobs": 2},
    ],
)
def test_the_runs_lengthen_the_interval_of_any_design(design):
    old, new = item_scores([0, 0.2, -0.1], 300), item_scores([0.1, 0.3, -0.2], 300, seed=1)
    options = {"scoring": "mean_score", "n_resamples": 200} | design
    comparison = compare({"old": Seeds(old), "new": Seeds(new)}, **options)
    fixed = compare({"old": old.mean(axis=0), "new": new.mean(axis=0)}, **options).results_
    factor = comparison.widenings_.query("part == 'training runs'").factor.iloc[0]
    widths = [np.ptp(table[ENDS].to_numpy()) for table in (comparison.results_, fixed)]
    assert factor > 1.2
    assert widths[0] == pytest.approx(factor * widths[1])


def test_seeds_imputations_and_a_fixed_model_stand_side_by_side():
    seeded, imputed = item_scores([0, 0.4, -0.3]), item_scores([0.1, 0.5, 0, 0.3], seed=1)
    X = {"fixed": np.zeros(400), "seeded": Seeds(seeded), "imputed": Imputations(imputed)}
    comparison = compare(X, scoring="mean_score", baseline="seeded")
    parts = comparison.widenings_.query("quantity == 'difference' and part != 'small sample'")
    assert list(zip(parts.model, parts.part, strict=True)) == [
        ("fixed", "training runs"),
        ("imputed", "training runs"),
        ("imputed", "imputations"),
    ]
    said = "Scores are means over 3 training runs or 4 imputations, except for 1 fixed model."
    assert said in comparison.summary()


def test_runs_may_come_in_any_container():
    runs, y = trained()
    expected = compare(given_as(Seeds, runs), y, scoring="roc_auc").results_
    forms = [np.array, iter, lambda own: pd.DataFrame(np.transpose(own))]
    forms += [lambda own: [p.tolist() for p in own], lambda own: list(map(pd.Series, own))]
    for form in forms:
        X = {name: Seeds(form(own)) for name, own in runs.items()}
        pd.testing.assert_frame_equal(compare(X, y, scoring="roc_auc").results_, expected)


def test_a_polars_frame_has_a_column_per_run():
    polars = pytest.importorskip("polars")
    table = item_scores([0, 1, 2])
    found = compare(Seeds(polars.DataFrame(table.T)), scoring="mean_score").scores_
    pd.testing.assert_frame_equal(found, compare(Seeds(table), scoring="mean_score").scores_)


def test_each_run_of_a_multiclass_model_is_a_table():
    rng = np.random.default_rng(0)
    y, classes = rng.integers(3, size=200), np.array(["a", "b", "c"])
    tables = softmax(2 * np.eye(3)[y] + rng.normal(size=(4, 200, 3)), axis=2)
    frames = [pd.DataFrame(t, columns=classes).iloc[:, rng.permutation(3)] for t in tables]
    X = {"array": Seeds(tables), "frames": Seeds(frames)}
    scores = compare(X, classes[y], scoring="log_loss").scores_.score
    np.testing.assert_allclose(scores, np.mean([metrics.log_loss(y, t) for t in tables]))


def test_censored_own_and_group_metrics_are_means_over_the_runs():
    runs, y = trained()
    rng = np.random.default_rng(1)
    times = pd.DataFrame({"time": rng.exponential(8 - 6 * y), "event": rng.random(300) < 0.8})
    own = make_metric(lambda y, p: np.abs(y - p), direction="lower")
    for outcome, options in [
        (times, {"scoring": [Brier(5), AUC(5)]}),
        (y, {"scoring": {"a": own, "b": metrics.make_scorer(lambda y, p: np.mean(y * p))}}),
        (y, {"scoring": ndcg(3), "groups": np.arange(300) // 10}),
    ]:
        options["n_resamples"] = 100
        found = compare({"risk": Seeds(runs["old"])}, outcome, **options).scores_
        each = compare(dict(zip("abcd", runs["old"], strict=True)), outcome, **options).scores_
        np.testing.assert_allclose(found.score, each.groupby("metric", sort=False).score.mean())


def test_a_users_maximum_is_still_seen_as_one():
    rng = np.random.default_rng(0)
    X = {name: Seeds(rng.normal(size=(4, 100))) for name in "ab"}
    worst = metrics.make_scorer(lambda y, p: np.abs(y - p).max(), greater_is_better=False)
    comparison = compare(X, rng.normal(0, 0.01, 100), scoring=worst, n_resamples=100)
    assert "extreme_value" in codes(comparison)
    assert comparison.results_.verdict.item() == "none"


def test_a_reversed_run_costs_its_own_model_the_verdict():
    runs, y = trained(n=1000)
    X = given_as(Seeds, runs) | {"slip": Seeds([*runs["new"], 1 - runs["new"][0]])}
    comparison = compare(X, y, scoring="roc_auc")
    assert list(comparison.results_.verdict == "none") == [False, True]
    assert "'run 4 of slip'" in comparison.diagnostics_.message[0]


def test_reports_say_how_many_runs_and_survive_storage():
    runs, y = trained()
    comparison = compare(given_as(Seeds, runs), y, scoring="roc_auc", n_resamples=200)
    stored = read_json(text := comparison.to_json())
    assert stored.to_json() == text
    assert stored.design_["n_runs"] == {"old": 4, "new": 3}
    assert "Scores are means over 3 to 4 training runs." in stored.summary()
    assert "held fixed" not in stored.summary(full=True)
    for report in (stored.to_markdown(), stored.to_html(plots=False), stored.summary(full=True)):
        assert "4 of " in report
    assert pickle.loads(pickle.dumps(comparison)).summary() == comparison.summary()
    assert not hasattr(clone(comparison), "seed_")


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ([np.ones(9)], ValueError, "at least two runs .* got 1"),
        ([0.8, 0.7], TypeError, "one is a single value"),
        (np.ones(9), TypeError, "one is a single value"),
        (np.ones((9, 3)), ValueError, r"shape \(9, 3\).*list\(array.T\)"),
        (np.ones((9, 3)).tolist(), ValueError, "9 runs of 3 row"),
        (np.ones((9, 9)), ValueError, "9 runs of 9 row"),
        (pd.DataFrame(np.ones((3, 9))), ValueError, "9 runs of 3 row"),
        (pd.DataFrame({"id": range(9), "a": 0.5, "b": 0.4}), ValueError, "holds ids"),
        ({1: np.ones(9), 2: np.ones(9)}, TypeError, r"list\(predictions.values\(\)\)"),
        ([LinearRegression()] * 2, TypeError, "not estimators"),
        ([Imputations(np.ones((2, 9)))] * 2, TypeError, "cannot hold Seeds or Imputations"),
    ],
)
def test_what_is_no_list_of_runs_is_refused(given, error, message):
    with pytest.raises(error, match=message):
        Seeds(given)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "percentile"}, "'old' is Seeds, but method='percentile' would ignore"),
        ({"method": "delong"}, "is Seeds, but method='delong'"),
        ({"cv": 5}, "cv cannot be used with Seeds"),
        ({"refit": True}, "precomputed predictions cannot be refitted"),
        ({"scoring": ScorerPair("roc_auc", "gini")}, "is Seeds, but ScorerPair"),
    ],
)
def test_options_that_would_ignore_the_runs_are_refused(options, message):
    runs, y = trained()
    with pytest.raises(ValueError, match=message):
        compare(given_as(Seeds, runs), y, **{"scoring": "roc_auc"} | options)


def test_questions_that_would_ignore_the_runs_are_refused():
    runs, y = trained()
    comparison = compare(given_as(Seeds, runs), y, scoring="roc_auc", n_resamples=100)
    with pytest.raises(ValueError, match="is Seeds, but method='bca'"):
        comparison.confidence_interval(method="bca")
    with pytest.raises(ValueError, match="is Seeds, but units_needed"):
        comparison.units_needed(0.01)
    with pytest.raises(ValueError, match="cannot average the runs of model 'old'"):
        comparison.plot("calibration", strategy="uniform")


@pytest.mark.parametrize("kind", ["roc", "precision_recall", "lorenz", "calibration"])
def test_a_curve_is_the_mean_of_the_runs_curves(kind):
    runs, y = trained()
    options = {"scoring": "brier_score", "n_resamples": 100}

    def line(X, model, **design):
        display = compare(X, y, **options, **design).plot(kind, model=model, ax=Figure().subplots())
        return display.table[["x", "y"]]

    each = [line({"new": risks}, "new") for risks in runs["new"]]
    days = pd.Timestamp("2024") + pd.to_timedelta(np.arange(y.size) // 30, "D")
    np.testing.assert_allclose(
        line(given_as(Seeds, runs), None, dates=days)[-len(each[0]) :], np.mean(each, 0), atol=1e-9
    )


def test_a_band_is_the_interval_of_the_metric_at_that_point():
    runs, y = trained(n=900)
    X, options = given_as(Seeds, runs), {"scoring": sensitivity_at_specificity(0.8)}
    comparison = compare(X, y, n_resamples=500, **options)
    band = comparison.plot("roc", quantity="difference", ax=Figure().subplots()).table
    assert comparison.widenings_.query("part == 'training runs'").factor.iloc[0] > 2
    np.testing.assert_allclose(band.query("x == 0.2")[ENDS], comparison.results_[ENDS], rtol=0.05)


def test_a_faulty_run_is_named():
    runs, y = trained()
    good, other = runs["old"][:2]
    shuffled = pd.Series(other).sample(frac=1, random_state=0)
    for bad, message in [
        (other[:-1], "'run 2 of a' has 299 rows"),
        (np.append(other[1:], np.nan), "'run 2 of a' has 1 missing"),
        (100 * other, "'run 2 of a' has .* probabilities outside"),
        (shuffled, "'run 2 of a' and .* another order"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare({"a": Seeds([pd.Series(good), bad])}, y, scoring="brier_score")
    with pytest.raises(ValueError, match="Imputations differ: 4 for 'old', 3 for 'new'"):
        compare(given_as(Imputations, runs), y, scoring="roc_auc")
    with pytest.raises(TypeError, match="Name the models in a dict"):
        compare([Seeds(own) for own in runs.values()], y, scoring="roc_auc")
