"""Cells give what their rows would. The oracle is the same comparison on the repeated rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit
from sklearn import metrics

from sklearn_pairboot import (
    Blocks,
    Seeds,
    Windows,
    at_threshold,
    lift,
    make_metric,
    net_benefit,
    partial_auc,
    read_json,
    sensitivity_at_specificity,
    tweedie_deviance,
)
from sklearn_pairboot._arguments import cells as reading
from sklearn_pairboot._inference.proportions import ExactLimits
from sklearn_pairboot._inference.rare import RareOutcomes
from sklearn_pairboot._resampling.copies import BootstrapOfCopies
from sklearn_pairboot._result.curves import CurveKey
from tests.helpers import compare


@pytest.fixture(autouse=True)
def never_repeated(monkeypatch):
    monkeypatch.setattr(reading, "MOST_REPEATED", 0)
    monkeypatch.setattr(reading, "MOST_PER_CELL", 0)


def loans(n=4000, level=-1.5, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=n)
    old, new = (expit(level + np.round(2 * rng.normal(signal, s)) / 2) for s in (0.8, 0.5))
    rows = pd.DataFrame({"old": old, "new": new})
    rows["y"] = (rng.random(n) < expit(level + signal)).astype(int)
    rows["region"] = rng.choice(["north", "south", "isle"], n, p=[0.6, 0.37, 0.03])
    rows["weight"] = rng.choice([0, 1, 2, 20], n, p=[0.05, 0.6, 0.3, 0.05])
    rows["branch"], rows["product"] = rng.integers(30, size=n), rng.integers(40, size=n)
    day = rng.integers(12, size=n)
    rows["day"] = np.datetime64("2025-01-26") + day
    rows["shocked"] = (rng.random(n) < expit(level + signal + np.sin(day) / 2)).astype(int)
    return rows


def policies(n=4000, rate=0.05):
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"new": rate * rng.choice([0.5, 1, 3], n, p=[0.7, 0.25, 0.05])})
    rows["old"] = rows.new * rng.choice([0.7, 1.3], n)
    rows["years"] = rng.choice([0.25, 1, 4], n, p=[0.3, 0.67, 0.03])
    rows["y"] = rng.poisson(rows.new * rows.years)
    rows["cost"] = rows.y * np.ceil(rng.lognormal(0, 1.3, n) * 3) / 7
    rows["region"] = rng.choice(["north", "south"], n, p=[0.9, 0.1])
    return rows


def grades(n=3000):
    rng = np.random.default_rng(2)
    y = rng.choice(4, n, p=[0.7, 0.2, 0.099, 0.001])
    old, new = (np.where(rng.random(n) < p, y, rng.integers(4, size=n)) for p in (0.6, 0.7))
    return pd.DataFrame({"old": old, "new": new, "y": y})


def both(rows, y="y", design=None, predictions=lambda rows: rows[["old", "new"]], **options):
    """The comparison of the cells, and that of their rows. `design` holds names of columns."""
    design = design or {}
    names = {"old", "new", y, *(name for own in design.values() for name in np.ravel(own))}
    cells = rows.groupby(sorted(names)).size().reset_index(name="n")
    assert cells.n.max() > 1

    def fit(frame, **counts):
        columns = {key: frame[name] for key, name in design.items()}
        settings = {"n_resamples": 4000} | options
        return compare(predictions(frame), frame[y], **columns, **counts, **settings)

    return fit(cells, counts=cells.n), fit(cells.loc[cells.index.repeat(cells.n)])


def ends_of(comparison):
    return pd.concat([comparison.results_, comparison.scores_])[["ci_low", "ci_high"]].T


def assert_same_ends(found, expected, share=0.12):
    """Each end lies within a `share` of the width: about five errors of two runs' difference."""
    found, expected = (np.array([own["ci_low"], own["ci_high"]]) for own in (found, expected))
    assert np.array_equal(np.isnan(found), np.isnan(expected))
    width = expected[1] - expected[0]
    assert not (np.abs(found - expected) > share * width + 1e-9).any()


def cost(y, prediction):
    return np.column_stack([y * (prediction < 0.2), y + 0.0])


RANKING = ["roc_auc", "average_precision", "ks", "normalized_gini", lift(0.1), partial_auc(0.2)]
LEVELS = ["brier_score", "log_loss", "observed_expected", "calibration_slope", "ici"]
DECISIONS = [at_threshold(name, 0.2) for name in ("f1", "recall", "balanced_accuracy")]
DECISIONS += [net_benefit(0.2), make_metric(cost, np.divide, direction="lower")]
PLAIN = ["roc_auc", "brier_score", "observed_expected", at_threshold("recall", 0.2)]
PRICES = ["mean_poisson_deviance", "observed_expected", "lorenz_gini", lift(0.2)]
COSTS = [tweedie_deviance(1.5), "observed_expected", "r2", "d2_absolute_error_score"]
BY, YEARS = {"by": "region"}, {"exposure": "years", "by": "region"}
CASES = {
    "ranking": (loans(), "y", {}, {"scoring": [*RANKING, sensitivity_at_specificity(0.8)]}),
    "levels": (loans(), "y", {}, {"scoring": LEVELS}),
    "decisions": (loans(), "y", BY, {"scoring": DECISIONS}),
    "rare": (loans(level=-5), "y", BY, {"scoring": PLAIN}),
    "weighted": (loans(level=-4), "y", {"sample_weight": "weight"}, {"scoring": PLAIN}),
    "strata": (loans(level=-5), "y", {"stratify": ["y", "region"]}, {"scoring": PLAIN}),
    "groups": (loans(level=-5), "y", {"groups": "branch"} | BY, {"scoring": PLAIN + DECISIONS[3:]}),
    "crossed": (loans(), "y", {"groups": ["branch", "product"]}, {"scoring": PLAIN}),
    "dates": (loans(), "shocked", {"dates": "day"}, {"scoring": PLAIN}),
    "dated strata": (
        loans(),
        "shocked",
        {"dates": "day", "stratify": "region"},
        {"scoring": PLAIN},
    ),
    "blocks": (loans(), "shocked", {"dates": "day"}, {"scoring": PLAIN, "resampling": Blocks(2)}),
    "bca": (loans(), "y", {}, {"scoring": PLAIN, "method": "bca"}),
    "claims": (policies(), "y", YEARS, {"scoring": PRICES}),
    "few claims": (policies(rate=0.002), "y", {"exposure": "years"}, {"scoring": PRICES[:2]}),
    "costs": (policies(), "cost", YEARS, {"scoring": COSTS}),
    "classes": (grades(), "y", {}, {"scoring": ["accuracy", "f1_macro", "matthews_corrcoef"]}),
}
OF_THE_SEED = ["monte_carlo_error", "undefined_replicates", "not_significant_after_adjustment"]


@pytest.mark.parametrize("case", CASES)
def test_cells_give_what_their_rows_do(case):
    rows, y, design, options = CASES[case]
    runs = [both(rows, y, design, random_state=s, n_resamples=1000, **options) for s in range(5)]
    found, expected = runs[0]
    assert_allclose(found.scores_.score, expected.scores_.score, rtol=1e-8, atol=1e-12)
    assert_frame_equal(found.support_, expected.support_)
    assert_frame_equal(found.metric_support_, expected.metric_support_)
    assert found.design_ == expected.design_
    assert found.result_.outcome == expected.result_.outcome
    assert_frame_equal(
        *(
            c.diagnostics_.query("code not in @OF_THE_SEED").reset_index(drop=True)
            for c in (found, expected)
        )
    )
    # With heavy tails or dates, the seed alone moves some ends by a fifth of the width.
    ends = np.array([[ends_of(each) for each in pair] for pair in runs])
    (own, other), error = ends.mean(axis=0), ends[:, 1].std(axis=0, ddof=1) * np.sqrt(2 / 5)
    assert np.array_equal(np.isnan(own), np.isnan(other))
    assert not (np.abs(own - other) > 0.05 * (other[1] - other[0]) + 4 * error).any()
    pairs = zip(*(each._study.evidence.allowances for each in (found, expected)), strict=True)
    for own, other in pairs:
        assert type(own) is type(other)
        if isinstance(own, ExactLimits):
            for key, value in vars(other).items():
                assert_allclose(vars(own)[key], value, rtol=1e-8, err_msg=key)
        if isinstance(own, RareOutcomes):
            for key in ("effects", "own_effects"):
                sizes = (np.linalg.norm(vars(a)[key], axis=0) for a in (own, other))
                if vars(other)[key] is None:
                    assert vars(own)[key] is None
                else:
                    assert_allclose(*sizes, rtol=0.02, atol=1e-12)


@pytest.mark.parametrize(
    ("method", "scoring", "design"),
    [
        ("delong", "roc_auc", BY),
        ("delong", "roc_auc", {"groups": "branch"}),
        ("t", "brier_score", BY | {"sample_weight": "weight", "stratify": "y"}),
    ],
)
def test_formulas_agree_exactly(method, scoring, design):
    found, expected = both(loans(), "y", design, scoring=scoring, method=method, n_resamples=100)
    assert_frame_equal(found.results_, expected.results_, rtol=1e-8)


def test_questions_to_the_comparison_are_about_rows():
    found, expected = both(loans(), "y", BY, scoring="brier_score", margin=0.002)
    assert_frame_equal(found.backtest(), expected.backtest(), rtol=1e-8)
    assert_same_ends(*(each.contrast("region", "north") for each in (found, expected)))
    plans = [each.units_needed() for each in (found, expected)]
    assert plans[0].units.equals(plans[1].units)
    assert_allclose(*(plan.units_for_half_width for plan in plans), rtol=0.2)
    assert found.confidence_set() == expected.confidence_set() == ["new"]
    stored = read_json(found.to_json())
    assert stored.support_.rows[0] == 4000
    assert "4,000 rows" in stored.summary()


def test_windows_are_contrasted_as_their_rows_are():
    design = {"dates": "day", "stratify": "region"}
    pair = both(loans(), "shocked", design, scoring="brier_score", by=Windows("M"))
    assert_same_ends(*(each.contrast("window", "2025-01") for each in pair))
    pair = both(loans(), "shocked", design | BY, scoring="brier_score")
    assert_same_ends(*(each.contrast("region", "north") for each in pair), share=0.2)


@pytest.mark.parametrize(
    ("rows", "y", "design", "kinds"),
    [
        (loans(level=-3), "y", {}, ["roc", "precision_recall", "calibration", "decision", "lift"]),
        (policies(), "cost", {"exposure": "years"}, ["lorenz", "calibration", "double_lift"]),
    ],
)
def test_curves_have_the_bands_of_the_rows(rows, y, design, kinds):
    pair = both(rows, y, design, scoring="observed_expected")
    for kind in kinds:
        key = CurveKey(kind)
        found, expected = (each._with_curves([key], is_optional=False).curves[0] for each in pair)
        own, other = (curve.lines["new"].frame() for curve in (found, expected))
        exact = own.columns.difference(["ci_low", "ci_high"])
        assert_frame_equal(own[exact], other[exact], rtol=1e-6)
        assert_same_ends(own, other, share=0.2)
        for name, smooth in expected.smooth.items():
            assert_frame_equal(found.smooth[name].frame(), smooth.frame())


def test_the_winner_is_judged_on_the_rows_that_were_not_drawn():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: rng.integers(2, size=400) for name in ("old", "y")})
    rows = pd.concat([rows.assign(new=1 - rows.old), rows.assign(old=1 - rows.old, new=rows.old)])
    found, expected = (each.winner_score() for each in both(rows, scoring="accuracy"))
    assert expected.optimism > 0.005
    assert found.optimism == pytest.approx(expected.optimism, abs=0.0015)


def test_copies_left_out_vary_as_rows_do():
    copies, rng = np.array([1, 2, 3, 10, 60]), np.random.default_rng(0)
    scheme = BootstrapOfCopies(np.zeros(5, int), copies, 40_960, 0)
    batches = list(map(scheme.batch, range(scheme.n_batches)))
    found = [
        np.vstack(
            [
                *b.blocks.swapaxes(1, 2),
            ]
        )
        for b in batches
    ]
    missed = [np.vstack([*b.left_out().blocks.swapaxes(1, 2)]) for b in batches]
    found = np.hstack([np.vstack(found) * copies, np.vstack(missed) * copies])
    drawn, starts = rng.multinomial(76, np.full(76, 1 / 76), 40_960), np.cumsum(copies) - copies
    expected = np.hstack([np.add.reduceat(own, starts, 1) for own in (drawn, 1 * (drawn == 0))])
    spread = expected.std(axis=0)
    assert_allclose(found.mean(axis=0) / spread, expected.mean(axis=0) / spread, atol=0.03)
    assert_allclose(*(np.cov((own / spread).T) for own in (found, expected)), atol=0.05)


def test_many_cells_are_drawn_multinomially_within_their_strata():
    copies = np.repeat([3000, 1, 2, 40, 500, 7], [2, 1200, 900, 100, 2, 3])
    stratum = (copies == 7).astype(int)
    drawn = np.rint(np.array(list(BootstrapOfCopies(stratum, copies, 4096, 0))) * copies)
    for h in (0, 1):
        assert set(drawn[:, stratum == h].sum(axis=1)) == {copies[stratum == h].sum()}
    total = copies[stratum == 0].sum()
    for n in (1, 2, 40, 500, 3000):
        own, law = drawn[:, copies == n].ravel(), stats.binom(total, n / total)
        values, seen = np.unique(own, return_counts=True)
        assert np.abs(seen.cumsum() / own.size - law.cdf(values)).max() < 2 / np.sqrt(own.size)


def test_runs_of_a_model_are_averaged():
    def runs(rows):
        return {"old": rows.old, "new": Seeds([rows.new, rows.new * 0.9, rows.new * 0.95])}

    found, expected = both(loans(), predictions=runs, scoring="brier_score")
    assert_same_ends(found.results_, expected.results_)


def test_classes_are_ranked_in_pairs():
    def risks(rows):
        return {name: 0.1 + 0.6 * np.eye(4)[rows[name]] for name in ("old", "new")}

    found, expected = both(grades(), predictions=risks, scoring=["roc_auc_ovo", "roc_auc_ovr"])
    assert_allclose(found.scores_.score, expected.scores_.score)
    assert_allclose(found.scores_.std_error, expected.scores_.std_error, rtol=0.1)


def test_a_reversed_model_is_seen_in_a_few_cells():
    X, y = {"old": [0.2, 0.2, 0.7, 0.7], "new": [0.8, 0.8, 0.3, 0.3]}, [0, 1, 0, 1]
    comparison = compare(X, y, counts=[800, 200, 300, 700], scoring="brier_score")
    assert "reversed_scores" in set(comparison.diagnostics_.code)
    assert comparison.results_.verdict.item() == "none"


def test_replicates_are_those_of_the_listed_rows_for_any_n_jobs():
    y, risk, n = np.array([0, 1, 0, 1, 1]), np.array([0.1, 0.1, 0.6, 0.6, 0.9]), [50, 5, 0, 30, 1]
    found = compare({"a": risk}, y, counts=n, scoring="roc_auc", n_resamples=100)
    drawn = list(found.iter_resamples())
    assert {rows.size for rows in drawn} == {86}
    assert_allclose(found.replicates_[:, 0], [metrics.roc_auc_score(y[r], risk[r]) for r in drawn])
    longer = compare({"a": risk}, y, counts=n, scoring="roc_auc", n_resamples=700, n_jobs=2)
    assert_allclose(longer.replicates_[:100], found.replicates_)


def test_a_trillion_rows_have_the_errors_of_theory():
    n = np.array([7 * 10**11, 10**11 + 3 * 10**6, 10**11, 10**11 - 3 * 10**6])
    passed = {"old": [1, 0, 1, 0], "new": [1, 1, 0, 0]}
    comparison = compare(passed, counts=n, scoring="mean_score")
    result = comparison.results_.iloc[0]
    assert result.difference == pytest.approx(3e-6, rel=1e-8)
    assert result.std_error == pytest.approx(np.sqrt(0.2 / 1e12), rel=0.06)
    assert result.ci_high - result.ci_low == pytest.approx(3.92 * np.sqrt(0.2 / 1e12), rel=0.1)
    assert result.verdict == "better"
    assert read_json(comparison.to_json()).support_.units.item() == 10**12
    with pytest.raises(ValueError, match="counts adds up to 1,000,000,000,000"):
        comparison.iter_resamples()


def test_a_few_events_in_a_trillion_rows_have_exact_limits():
    comparison = compare(
        {"a": [5e-12] * 2}, [0, 1], counts=[10**12, 4], scoring="observed_expected"
    )
    limits = stats.chi2.ppf([0.025, 0.975], [8, 10]) / 2 / 5
    for table in (comparison.scores_, comparison.backtest()):
        assert_allclose(table[["ci_low", "ci_high"]].iloc[0], limits, rtol=1e-3)
    assert comparison.backtest().p_jeffreys[0] == pytest.approx(stats.gamma.cdf(5, 4.5), rel=1e-3)


def test_billions_of_claims_are_not_taken_for_few():
    claims, n = np.arange(4), np.array([6, 2, 1, 1]) * 10**9
    found = compare({"a": [0.7] * 4}, claims, counts=n, scoring="observed_expected").scores_
    error = np.sqrt((1.5 - 0.7**2) / 1e10) / 0.7
    assert_allclose([1 - found.ci_low[0], found.ci_high[0] - 1], 1.96 * error, rtol=0.1)


def test_one_row_among_trillions_may_hold_the_largest_error():
    X, y, n = {"a": [0.5, 0.5, 0.5]}, [0.7, 1.5, 9.5], [5 * 10**12, 10**12, 1]
    found = compare(X, y, counts=n, scoring=["max_error", "median_absolute_error"])
    assert_allclose(found.scores_.score, [9, 0.2])
