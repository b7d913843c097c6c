"""Each claim of the conclusion is borne out by the tables, and agrees with the gate."""

import re
from itertools import product

import numpy as np
import pytest
from scipy.special import expit, logit

from sklearn_pairboot import read_json
from tests.helpers import binary_cohort, compare
from tests.report.test_first_page import answer

SCORING = {"k0": "roc_auc", "k1": "brier_score", "k2": "log_loss"}
SCORING |= {"k3": "observed_expected", "k4": "calibration_slope"}
MARGINS = {"k0": 0.05, "k1": "20%", "k3": 0.2, "k4": 0.5}
MEANINGS = {
    "underpredicted": ("k3", "above target"),
    "overpredicted": ("k3", "below target"),
    "vary too little": ("k4", "above target"),
    "vary too much": ("k4", "below target"),
}
OF_A_ROW = {
    r"\bbetter\b": lambda r: r.verdict == "better",
    r"\bworse\b": lambda r: r.verdict == "worse",
    r"better.*by more than": lambda r: r.beats_margin,
    r"worse.*by more than|not ruled out": lambda r: not r.non_inferior,
    r"only before adjustment": lambda r: r.p_adjusted >= 0.05,
    r"^(?!.*only before).*\b(better|worse)\b": lambda r: r.p_adjusted < 0.05,
    r"is unresolved": lambda r: r.verdict == "unresolved",
    r"no verdict": lambda r: r.verdict == "none",
    r"equivalence": lambda r: r.equivalent,
    r"non-inferiority": lambda r: r.non_inferior,
}
BETWEEN = (
    r"(?<=\. )(?P<who>[^.]* clearly worse[^.]*) in (?P<here>by=\d) than in (?P<there>by=\d)"
    r".*?\.( |$)"
)
UNMET = "not ruled out|worse[^;.]*by more than|within the margin is not shown|no verdict"


def patchy(seed):
    """Challengers that rank, and are calibrated, differently in each segment."""
    rng = np.random.default_rng(seed)
    known, extra = rng.normal(size=(2, 1800))
    y, by = rng.random(1800) < expit(known + extra), np.arange(1800) % 3
    risks = {"m0": expit(0.85 * known)}
    for i in range(1, [2, 2, 3, 3, 4, 12][seed % 6]):
        gain, noise, shift = (rng.choice(v, 3)[by] for v in ([0, 1], [0.1, 0.1, 1], [-1, 0, 0, 1]))
        risks[f"m{i}"] = expit(0.9 * known + gain * extra + noise * rng.normal(size=1800) + shift)
    names = sorted(rng.choice(list(SCORING), rng.integers(2, 6), replace=False).tolist())
    margin = {name: MARGINS[name] for name in names if name in MARGINS}
    scoring = {name: SCORING[name] for name in names}
    return compare(risks, y, scoring=scoring, margin=margin, by=by, n_resamples=200)


def claims(text):
    """Each clause, with every segment, metric and model that it may be read to concern."""
    for sentence in re.split(r"(?<=\.) ", text):
        models = []
        for clause in sentence.lower().split("; "):
            models = re.findall(r"'(m\d+)'", re.sub("(than|from) 'm0'", "", clause)) or models
            for part in clause.split(", and in "):
                metrics = [key for said, (key, _) in MEANINGS.items() if said in part]
                places = re.findall(r"by=\d", part) or ["all"]
                yield clause, product(places, metrics or re.findall(r"k\d", part), models)


@pytest.mark.parametrize("seed", range(48))
def test_every_claim_is_borne_out_by_the_tables(seed):
    comparison, n_checked = patchy(seed), 0
    rows = {(r.segment, r.metric, r.challenger): r for r in comparison.results_.itertuples()}
    levels = {(r.segment, r.metric, r.model): r for r in comparison.calibration_.itertuples()}
    text = answer(comparison)
    assert len(text.split()) <= 120
    if found := re.search(BETWEEN, text):
        table = comparison.contrast("by", found["there"]).set_index(["segment", "metric", "model"])
        names = (re.findall(each, found["who"]) for each in (r"k\d", r"m\d+"))
        for cell in product([found["here"]], *names):
            assert table.p_adjusted[cell] < 0.05
            sign = {"higher": -1, "lower": 1}.get(
                comparison._as_result().metrics[cell[1]].direction
            )
            assert sign is None or sign * table.difference[cell] > 0
        text = text.replace(found[0], "")
    text = re.sub(r"(In the backtest|The backtest).*?\.( |$)", "", text)
    for clause, cells in claims(re.sub(r"Of \d+ challengers.*?\.( |$)", "", text)):
        for cell in cells:
            if level := levels.get(cell):
                found = [level.status == v for said, (_, v) in MEANINGS.items() if said in clause]
                if "within the margin" in clause:
                    gap = max(abs(level.ci_low - 1), abs(level.ci_high - 1))
                    found.append((gap < MARGINS[cell[1]]) != ("not shown" in clause))
            else:
                found = [holds(rows[cell]) for k, holds in OF_A_ROW.items() if re.search(k, clause)]
            assert all(found), (clause, cell)
            n_checked += len(found)
    failing = {re.match("'(.*?)'", reason)[1] for reason in comparison.check().failures}
    if tally := re.search(r"Of (\d+) challengers.*at every margin: (\d+) of them", text):
        assert int(tally[2]) == int(tally[1]) - len(failing)
    else:
        assert n_checked
        assert bool(re.search(UNMET, text)) == bool(failing)


def test_a_calibration_margin_that_is_not_met_is_in_the_conclusion():
    risks, y = binary_cohort(2000)
    for margin, said in ((0.01, "is not shown"), (0.3, "is shown")):
        comparison = compare(risks, y, scoring="observed_expected", margin=margin, n_resamples=200)
        assert f"within the margin {said} on observed/expected for 'new'" in answer(comparison)
        assert bool(comparison.check()) == (said == "is shown")


def test_the_largest_loss_comes_first_whoever_has_more_of_them():
    by, noise = np.arange(500) // 100, np.resize([0.01, -0.01], 500)
    losses = {"old": 5 + 9 * noise}
    losses["a"] = losses["old"] + noise + np.array([0.1, 0.2, 0.1, -1, -1])[by]
    losses["b"] = losses["old"] + noise + np.array([-1, -1, -1, 0.3, 0.9])[by]
    text = answer(compare(losses, scoring="mean_loss", by=by, n_resamples=200))
    assert "'b' is worse in by=4 and by=3 on mean loss; 'a' is worse in by=1, " in text


@pytest.mark.parametrize("shift", [-1.3, -3], ids=["on target overall", "off overall too"])
def test_the_largest_miscalibration_comes_first_and_neither_side_is_left_out(shift):
    risks, y = binary_cohort(9000)
    by = np.arange(9000) % 3
    risks["new"] = expit(logit(risks["new"]) + np.array([0.55, 0.55, shift])[by])
    text = answer(compare(risks, y, scoring={"o/e": "observed_expected"}, by=by, n_resamples=200))
    ratio = y[by == 2].sum() / risks["new"][by == 2].sum()
    first = f"risk is underpredicted for 'new' in by=2 (observed/expected {ratio:.2f})"
    assert f"{first}; risk is overpredicted for 'new' in" in text


@pytest.mark.parametrize("n_models", [3, 9])
def test_long_metric_names_give_way_to_who_wins_and_who_loses(n_models):
    risks, y = binary_cohort(3000)
    noise = np.random.default_rng(1).normal(size=(n_models, 3000))
    risks["bad"] = expit(logit(risks["old"]) + noise[0])
    for i in range(3, n_models):
        risks[f"m{i}"] = expit(logit(risks["old"]) + 0.02 * i * noise[i])
    metrics = ["roc_auc", "brier_score", "log_loss", "average_precision", "ks"]
    scoring = {f"{name} of the accounts that were open at the year's end": name for name in metrics}
    text = answer(compare(risks, y, scoring=scoring, margin="1%", n_resamples=500))
    assert re.search(r"'new' is better|no clear loss \('new'", text)
    assert re.search(r"'bad' is worse|no clear win \('bad'", text)
    assert ("challengers to" in text) == (n_models > 3)


def test_a_calibration_cell_shows_the_interval_of_its_level():
    risks, y = binary_cohort()
    risks["new"] = 1.001 * risks["old"]
    comparison = compare(risks, y, scoring="observed_expected", n_resamples=200)
    for level in comparison.calibration_.itertuples():
        assert f"{level.score:.2f}: " in comparison.summary()
        assert f"({level.ci_low:.2f} to {level.ci_high:.2f})" in comparison.summary()
    assert "difference" not in comparison.summary()


def test_the_reason_for_no_verdict_is_the_models_own():
    rng = np.random.default_rng(0)
    risks, y = binary_cohort(2000)
    risks["flipped"], risks["half"] = 1 - risks["new"], risks["old"] / 2
    by = rng.integers(2, size=2000)
    fitted = compare(risks, y, scoring="roc_auc", by=by, n_resamples=100)
    for result in (fitted.result_, read_json(fitted.to_json(plots=False))):
        assert {n.misread for n in result.notices if n.code == "reversed_scores"} == {"flipped"}
    draws = list(rng.integers(2000, size=(5, 2000)))
    text = answer(compare(risks, y, scoring="roc_auc", resampling=draws))
    assert "on 'new' for AUC (few resamples)" in text
    assert "on 'flipped' for AUC (reversed scores)" in text


def test_the_forest_plot_explains_only_what_it_shows(pyplot):
    risks, y = binary_cohort()
    risks["new"] = expit(logit(risks["old"]) + 0.1 * np.sin(np.arange(400)))
    comparison = compare(risks, y, scoring=["roc_auc", "observed_expected"], n_resamples=200)
    assert "dotted" not in comparison.to_html(plots="intervals")
    marks = {
        text.get_text(): handle.get_marker()
        for ax in np.ravel(comparison.plot().axes_)
        for text, handle in zip(ax.get_legend().texts, ax.get_legend().legend_handles, strict=True)
    }
    assert marks["unresolved"] != marks["consistent with target"]
    risks["new"] = 1 - risks["old"]
    assert "dotted" in compare(risks, y, scoring="roc_auc").to_html(plots="intervals")
