"""The first page stays short, and true to the tables, however large the comparison."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from sklearn_pairboot import at_threshold, read_json
from tests.helpers import compare
from tests.result.cases import CASES
from tests.result.test_stored import DATA

N = 600
LEVELS = ["observed_expected", "calibration_slope", "calibration_intercept"]
RANKED = ["roc_auc", "brier_score", "log_loss", "ks", "gini", "average_precision"]
RANKED += [at_threshold("accuracy", cut) for cut in np.arange(25, 80, 5) / 100]
NAMES = {
    "short": lambda what, i: f"{what}{i}",
    "wordy": lambda what, i: f"{what} {i} of a very long name " + "a b c " * (1 + 7 * (i % 3)),
    "unbroken": lambda what, i: f"{what * 90}{i}{what * 90}",
}


def crowded(n_models, n_metrics, names, seed):
    """Models that are good, bad, miscalibrated, reversed or unchanged, in uneven segments."""
    rng, name = np.random.default_rng(seed), NAMES[names]
    known, extra = rng.normal(size=(2, N))
    y, risks = rng.random(N) < expit(known + extra), {name("m", 0): expit(0.8 * known)}
    by = rng.choice([name("s", i) for i in range(4)], N, p=[0.5, 0.3, 0.19, 0.01])
    for i in range(1, n_models):
        gain = rng.choice([0, 1, 1], 4)[np.unique(by, return_inverse=True)[1]] * rng.random()
        score = known + gain * extra + rng.choice([0.2, 1]) * rng.normal(size=N)
        risk = expit(rng.choice([0.4, 1, 1, 2, -1]) * score + rng.choice([-1, 0, 0, 1]))
        risks[name("m", i)] = risks[name("m", 0)] if rng.random() < 0.1 else risk
    pool = [*LEVELS, *RANKED]
    scoring = [pool[i] for i in rng.permutation(len(pool))[:n_metrics]]
    margin = "5%" if seed % 2 and any(metric not in LEVELS for metric in scoring) else None
    if names != "short":
        scoring = {name("k", i): metric for i, metric in enumerate(scoring)}
    return compare(risks, y, scoring=scoring, by=by, margin=margin, n_resamples=100)


def answer(comparison):
    return " ".join(json.loads(comparison.to_json(plots=False))["answer"])


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize(
    ("n_models", "n_metrics"), [(1, 1), (1, 20), (2, 20), (3, 5), (6, 3), (50, 1), (50, 20)]
)
def test_the_conclusion_has_at_most_120_words(n_models, n_metrics, names):
    for seed in [1] if n_models * n_metrics > 100 else range(4):
        comparison = crowded(n_models, n_metrics, names, seed)
        text = comparison.summary().split("Conclusion\n----------\n")[1].split("\nResults\n")[0]
        assert 3 < len(text.split()) <= 120
        results = comparison.results_.query("segment == 'all'")
        assert bool(re.search("(is|are) better|wins", text)) <= (results.verdict == "better").any()
        assert ("margin" in text) <= (comparison.margin is not None)


def test_a_tally_counts_what_survives_adjustment():
    comparison = crowded(50, 8, "short", 1)
    rows = comparison.results_.query("segment == 'all'")
    firm = rows[rows.p_adjusted < 0.05]
    better, worse = (set(firm.challenger[firm.verdict == side]) for side in ("better", "worse"))
    text = answer(comparison)
    for names, said in (
        (better - worse, "wins and no clear loss"),
        (better & worse, "wins and losses"),
        (worse - better, "losses and no clear win"),
    ):
        assert re.search(rf"\b{len(names)} (has|have) {said}", text)
    named = re.search(r"no clear loss \((.*?)\)", text)[1]
    assert set(re.findall("'(.*?)'", named)) <= better - worse


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("seed", range(8))
def test_two_models_on_two_metrics_fit_one_screen(names, seed):
    lines = crowded(2, 2, names, seed).summary().splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 100


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize(("size", "seed"), [*((2, seed) for seed in range(8)), (6, 1), (20, 1)])
def test_the_share_that_a_refit_saw_fits_in_too(names, size, seed):
    result = crowded(size, size, names, seed).result_
    text = replace(result, design=replace(result.design, refit="cv", training_share=0.9)).summary()
    words = text.split("Conclusion\n----------\n")[1].split("\nResults\n")[0].split()
    assert "90.0%" in words
    assert len(words) <= 120
    assert size > 2 or len(text.splitlines()) <= 40


@pytest.mark.parametrize("name", CASES)
def test_every_design_reads_plainly(name):
    for result in (CASES[name](), read_json(DATA / f"{name}.json")):
        if len(result.results_.query("segment == 'all'")) <= 2:
            assert len(result.summary().splitlines()) <= 40
        text = result.summary(full=True)
        assert not re.search(r"\de[-+]\d|-0\.0+\b|\b[nN]one\b|\bnan\b|roc_auc", text)
        assert max(map(len, text.splitlines())) <= 100
    assert "The date of the run was not recorded." in text


def test_a_score_is_printed_in_one_way():
    comparison = CASES["frozen"]()
    text = comparison.to_markdown()
    in_grid = re.search(r"\| AUC: [^|]* \| (\S+) \|", text)[1]
    assert f"| AUC | old | {in_grid} |" in text
    assert float(in_grid) == round(comparison.scores_.score[0], len(in_grid) - 2)


def test_a_long_grid_keeps_the_worst_challengers():
    comparison = crowded(50, 1, "short", 1)
    text = comparison.summary(max_rows=3)
    assert "Showing 3 of 49 rows" in text
    assert len(re.findall(r"\n  m\d+ ", text)) == 3
    assert "Sign-off" in comparison.summary(max_rows=None)
