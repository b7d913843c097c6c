"""What racing saves the selector, and what it costs its choice and its intervals.

python benchmarks/racing.py [n_data_sets]

Each data set's 200 x 20 fold scores are computed at once, and the package's own rule and intervals
read only those that a race has reached. On each landscape's first data set, the public selector
must make the same fits and the same choice.
"""

import harness  # isort: skip

import sys

import numpy as np
import pandas as pd
from racing_landscapes import HELD_OUT, N_CANDIDATES, TUNING

from sklearn_pairboot import PairedBootstrapSelector
from sklearn_pairboot._inference.layout import Layout, Measure
from sklearn_pairboot._inference.options import read_margins
from sklearn_pairboot._inference.refit import defined_mean
from sklearn_pairboot._refit.heats import Course
from sklearn_pairboot._refit.schemes.cross_validation import CrossValidated
from sklearn_pairboot._resampling.schemes import Purpose, stream
from sklearn_pairboot._resampling.splits import deal
from sklearn_pairboot._selection.contest import Contest, cross_selected
from sklearn_pairboot._selection.race import allot

COURSE = Course(list(range(10, 201, 10)), 1 / 9)
PAIRS = [(a, b) for a in range(N_CANDIDATES) for b in range(a)]
ERROR = Measure("mean_squared_error", "lower", (0, np.inf))
ACCURACY = Measure("accuracy", "higher", (0, 1), without_skill=0.5)
WITH_MARGIN = ("ridge penalty", "number of features", "two parameters", "noisy fits", "accuracy")
TUNED_WITH_MARGIN = (*TUNING, "noisy fits")


def simulate(landscape, seed):
    """A data set, its fold scores, and the true score of each candidate's fit to all of it."""
    generator = np.random.default_rng([seed, landscape.n_rows])
    X, y = landscape.sample(generator)
    folds = []
    for repeat in range(20):
        fold = deal([np.zeros(y.size)], 10, stream(seed, Purpose.FOLDS, repeat))
        tests = (fold == k for k in range(10))
        folds += [landscape.scores(X[~test], y[~test], X[test], y[test]) for test in tests]
    truth = landscape.scores(X, y, *landscape.draw(generator, 5000), noise=1)
    return X, y, np.array(folds), truth


def standing(folds, n_fits, measure):
    n = n_fits.max()
    layout = Layout(["all"], [measure], list(map(str, range(N_CANDIDATES))), 0, by_pair=True)
    scores = layout.held(np.where(np.arange(n)[:, None] < n_fits, folds[:n], np.nan))[:, None, None]
    evidence = CrossValidated(
        estimates=defined_mean(scores),
        replicates=scores,
        freedom=np.array([[9]]),
        layout=layout,
        spread=scores,
        repeats=[range(j, j + 10) for j in range(0, n, 10)],
        test_ratio=COURSE.test_ratio,
        class_terms=scores[:0],
        size_bias=0 * scores[0],
        n_fits=n_fits,
    )
    return Contest(evidence, layout, 0, np.ones((1, 1, N_CANDIDATES), bool), "auto", 0.05)


def race(folds, measure, margins):
    n_fits = np.full(N_CANDIDATES, 10)
    while True:
        contest = standing(folds, n_fits, measure)
        if np.array_equal(more := allot(contest, margins, COURSE), n_fits):
            return contest
        n_fits = more


@np.errstate(all="ignore")
def findings(contest, margins, truth):
    choice, kept = contest.first_good_enough(margins), contest.confidence_set()
    rule = contest.evidence.widened("auto", contest.layout.differences(PAIRS))
    choosing, scoring = contest.evidence.choosing_and_scoring()
    score = cross_selected(contest.standing(choosing), contest.overall(scoring))
    return {
        "choice": choice,
        "regret": np.max(contest.sign * truth) - contest.sign * truth[choice],
        "fits": contest.evidence.n_fits.sum(),
        "kept": np.isin(np.arange(N_CANDIDATES), kept),
        "ends": rule.interval(0.05),
        "winner_error": score - truth[contest.best],
    }


def check_against_selector(landscape, X, y, measure, margin, contest, choice):
    options = {"scoring": measure.name, "margin": margin, "random_state": 0}
    selector = PairedBootstrapSelector(landscape.candidates(), **options).fit(X, y)
    assert selector.best_name_ == f"m{choice}"
    assert selector.comparison_.scores_.n_fits.tolist() == contest.evidence.n_fits.tolist()


def cell(landscape, data, margin):
    """The findings on each data set, raced and not."""
    measure = ACCURACY if landscape.is_binary else ERROR
    margins, raced, full = read_margins(margin, [measure]), [], []
    for X, y, folds, truth in data:
        contest = race(folds, measure, margins)
        raced.append(findings(contest, margins, truth))
        full.append(findings(standing(folds, np.full(N_CANDIDATES, 200), measure), margins, truth))
        if len(raced) == 1:
            check_against_selector(landscape, X, y, measure, margin, contest, raced[0]["choice"])
    return pd.DataFrame(raced), pd.DataFrame(full)


def with_error(values):
    return f"{values.mean():.4f} ± {values.sem():.4f}"


def choices_row(raced, full):
    fits = raced.fits.mean()
    regrets = map(with_error, (full.regret, raced.regret, raced.regret - full.regret))
    agreement = f"{np.mean(raced.choice == full.choice):.0%}"
    return f"{fits:.0f}", raced.fits.max(), f"{4000 / fits:.1f}", agreement, *regrets


def intervals_row(landscape, data, runs):
    """A procedure's true score is the mean of its folds over all data sets."""
    true = np.mean([folds.mean(axis=0) for _, _, folds, _ in data], axis=0)
    differences = np.array([true[a] - true[b] for a, b in PAIRS])
    best = np.argmax(true if landscape.is_binary else -true)
    found, widths = [], []
    for run in runs:
        (low, high), kept = np.stack(run.ends, axis=1), np.stack(run.kept)
        covered = np.mean((low <= differences) & (differences <= high))
        shares = (f"{covered:.1%}", f"{kept[:, best].mean():.1%}", f"{kept.sum(axis=1).mean():.1f}")
        found.append([*shares, with_error(run.winner_error)])
        widths.append((high - low).mean())
    return f"{widths[0] / widths[1]:.2f}", *map(" / ".join, zip(*found, strict=True))


def main(n_data_sets=200):
    intervals = []
    regrets = ("Regret, all folds", "Regret, raced", "Raced less all")
    harness.print_header("Landscape", "Fits", "At most", "Times fewer", "Same choice", *regrets)
    for name, landscape in (TUNING | HELD_OUT).items():
        data = [simulate(landscape, seed) for seed in range(int(n_data_sets))]
        label = name + " (tuned on)" * (name in TUNING)
        runs = cell(landscape, data, None)
        harness.print_row(label, *choices_row(*runs))
        intervals.append((label, *intervals_row(landscape, data, runs)))
        if name in WITH_MARGIN:
            label = f'{name}, margin="2%"' + " (tuned on)" * (name in TUNED_WITH_MARGIN)
            harness.print_row(label, *choices_row(*cell(landscape, data, "2%")))
    columns = ("Coverage", "Best in the set", "Size of the set", "Error of winner_score")
    harness.print_header("Raced / all folds", "Width ratio", *columns)
    for row in intervals:
        harness.print_row(*row)


if __name__ == "__main__":
    main(*sys.argv[1:])
