"""How often refit intervals hold the true difference between two procedures, and how wide they are.

Every interval comes from PairedBootstrapComparison, with its default number of resamples. The truth
is the mean difference on new rows of fits to new data of the same size; where the splits are given,
of their training rows' size.

    python benchmarks/coverage_refit.py [--data FOLDER] [--store FOLDER] [--only LDA]

Scenarios on real predictions are skipped without --data. With --store, each finished cell's fitted
comparisons are kept, and a later run makes their intervals again, by the code of that day. A
cell is fitted anew if its first few data sets now give other intervals.
"""

import harness  # isort: skip

import argparse
import pickle
import re
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import sklearn
from coverage_refit_scenarios import EVERY, HELD_OUT, TUNING, File
from sklearn.base import clone

from sklearn_pairboot import PairedBootstrapComparison, as_scorer

TRAINING_SHARE = 0.7
TRUE_ROWS = 20_000  # times those of a data set
N_CHECKED = 5
DETECTABLE = 2.8  # standard deviations, at which the ideal interval has 80% power
COLUMNS = (
    *("Truth / SD", "Covered %", "False verdicts %", "Right verdicts %", "False non-inferior %"),
    *("Power %", "Width / ideal", "Own scores %"),
)


class Cell:
    """One scenario under one scheme."""

    def __init__(self, name, scenario, scheme, folder):
        self.name, self.scenario, self.scheme = name, scenario, scheme
        self.draw = scenario.population
        if isinstance(self.draw, File):
            self.draw = self.draw.population(folder)

    def _generator(self, *key):
        return np.random.default_rng([zlib.crc32(self.name.encode()), *key])

    def true_scores(self):
        """The baseline's and the challenger's, in each of many fits."""
        scenario, rng, n = self.scenario, self._generator(0), self.scenario.n
        if self.scheme == "split":
            n = round(TRAINING_SHARE * n)
        elif scenario.cv is not None:
            n = round(np.mean([train.size for train, _ in scenario.cv.split(np.arange(n))]))
        scorer, scores = as_scorer(scenario.metric), []
        for _ in range(TRUE_ROWS // scenario.test_times):
            *train, fitting = _rates(self.draw(rng, n))
            *test, scoring = _rates(self.draw(rng, scenario.test_times * n))
            fits = (
                clone(m).fit(*train, **fitting) for m in (scenario.baseline, scenario.challenger)
            )
            scores.append([scorer(fit, *test, **scoring) for fit in fits])
        return np.array(scores)

    def comparison(self, number):
        scenario, data = self.scenario, self.draw(self._generator(1, number), self.scenario.n)
        refit, cv = self.scheme, scenario.cv
        if self.scheme == "split":
            run = data.get("groups", data.get("dates", np.arange(len(data["y"]))))
            is_early = run < np.unique(run)[round(TRAINING_SHARE * scenario.n)]
            refit, cv = True, [(is_early, ~is_early)]
        return PairedBootstrapComparison(
            {"baseline": scenario.baseline, "challenger": scenario.challenger},
            scoring=scenario.metric,
            refit=refit,
            cv=cv,
            random_state=number,
            verbose=False,
        ).fit(**data)

    def fitted(self, n_data_sets, store):
        """The true scores and the comparisons; from the `store`, if its first few still agree."""
        path = store and store / re.sub(r"\W+", "-", f"{self.scheme} {self.name} {n_data_sets}")
        first = list(map(self.comparison, range(min(N_CHECKED, n_data_sets))))
        if path and path.exists():
            with suppress(AttributeError, TypeError):  # as from classes that have changed since
                true_scores, stored = pickle.loads(path.read_bytes())
                if all(map(_agree, first, stored)):
                    return true_scores, stored
        found = self.true_scores(), [*first, *map(self.comparison, range(len(first), n_data_sets))]
        if path:
            store.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_bytes(pickle.dumps(found))
            path.with_suffix(".part").replace(path)
        return found


def _rates(data):
    """X, y and the weights, as a model or a scorer gets them."""
    if "exposure" not in data:
        return data["X"], data["y"], {}
    return data["X"], data["y"] / data["exposure"], {"sample_weight": data["exposure"]}


def _intervals(comparison):
    """The verdict, the challenger's gain with its ends, and each model's ends; higher is better."""
    row = comparison.confidence_interval().iloc[0]
    # No public method makes the models' own intervals again.
    scores = comparison._study.findings(comparison._fitted.settings)[0]["scores"].frame()
    sign = 1 if row.direction == "higher" else -1
    own = np.sort(sign * np.column_stack([scores["ci_low"], scores["ci_high"]]))
    return row.verdict, [row.improvement, *sorted([sign * row.ci_low, sign * row.ci_high])], own


def _agree(one, other):
    return all(map(np.allclose, _intervals(one)[1:], _intervals(other)[1:]))


def summary(scenario, true_scores, comparisons):
    """The `COLUMNS` of one cell."""
    verdict, gain, own = map(np.array, zip(*map(_intervals, comparisons), strict=True))
    (estimate, low, high), levels = gain.T, true_scores.mean(axis=0)
    deviation, truth = estimate.std(ddof=1), levels[1] - levels[0]
    if scenario.is_tie:
        error = np.diff(true_scores).std() / np.sqrt(len(true_scores))
        if abs(truth) > 0.1 * deviation + 3 * error:
            raise ValueError(f"This is no tie: the models differ by {truth:.3g}.")
        truth = 0.0
    is_judged, is_decided = verdict != "none", np.isin(verdict, ["better", "worse"])
    is_right = is_decided & (np.sign(estimate) == np.sign(truth))
    shift = DETECTABLE * deviation
    is_seen = is_judged & np.array([low + shift > truth, high - shift < truth])
    shares = [
        (low <= truth) & (truth <= high),
        is_decided & ~is_right,
        is_right,
        is_judged & (low > truth),
        is_seen,
    ]
    covered = ((own[..., 0] <= levels) & (levels <= own[..., 1])).mean(axis=0)
    return (
        "tie" if scenario.is_tie else f"{truth / deviation:+.1f}",
        *("" if s is is_right and scenario.is_tie else f"{100 * s.mean():.1f}" for s in shares),
        f"{np.median(high - low) / (2 * 1.96 * deviation):.2f}",
        ", ".join(f"{100 * share:.0f}" for share in covered),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, help="the folder of real predictions")
    parser.add_argument("--store", type=Path, help="a folder for the fitted comparisons")
    parser.add_argument("--data-sets", type=int, default=500)
    parser.add_argument("--schemes", nargs="+", choices=EVERY, default=EVERY)
    parser.add_argument("--sets", nargs="+", default=["tuning", "held-out"])
    parser.add_argument("--only", nargs="+", default=[""], help="words in the scenarios' names")
    arguments = parser.parse_args()
    sklearn.set_config(skip_parameter_validation=True)
    harness.print_header("Scheme", "Set", "Scenario", *COLUMNS)
    for scheme in arguments.schemes:
        for kind in arguments.sets:
            for name, scenario in {"held-out": HELD_OUT, "tuning": TUNING}[kind].items():
                is_asked = scheme in scenario.schemes and any(w in name for w in arguments.only)
                if is_asked and (arguments.data or not isinstance(scenario.population, File)):
                    cell = Cell(name, scenario, scheme, arguments.data)
                    fitted = cell.fitted(arguments.data_sets, arguments.store)
                    harness.print_row(scheme, kind, name, *summary(scenario, *fitted))


if __name__ == "__main__":
    main()
