"""How often refit intervals hold the true difference between two procedures, and how wide they are.

Every interval comes from PairedBootstrapComparison. The truth is the mean difference on new rows
of fits to new data of the same size; for a given split, of the training rows' size. The ideal
width is 2 x 1.96 standard deviations of the scheme's own estimate.

    python benchmarks/coverage_refit.py [--data-sets 500] [--resamples 200] [--only LDA]
"""

import harness  # isort: skip

import argparse
import zlib
from functools import cache

import numpy as np
import sklearn
from coverage_refit_scenarios import HELD_OUT, TUNING
from sklearn.base import clone

from sklearn_pairboot import PairedBootstrapComparison, as_scorer

SCHEMES = ("cv", "split", "out-of-bag", ".632+")
TRAINING_SHARE = 0.7


@cache
def true_scores(name, n, n_fits):
    """The baseline's and the challenger's."""
    scenario, rng = (HELD_OUT | TUNING)[name], np.random.default_rng([zlib.crc32(name.encode()), 0])
    scorer, models = as_scorer(scenario.metric), (scenario.baseline, scenario.challenger)
    scores = []
    for seed in range(n_fits):
        train, test = scenario.draw(rng, n), scenario.draw(rng, 2000)
        seeded = [
            m.set_params(random_state=seed) if hasattr(m, "random_state") else m
            for m in map(clone, models)
        ]
        scores.append([scorer(model.fit(*train), *test) for model in seeded])
    return np.abs(np.mean(scores, axis=0))  # scorers negate losses


def intervals(scenario, scheme, X, y, n_resamples, seed):
    """By method, the difference and its interval's ends; and the ends for each model's score."""
    options = {"refit": scheme if scheme in ("cv", ".632+") else True}
    if scheme == "split":
        options["cv"] = [np.split(np.arange(len(y)), [int(TRAINING_SHARE * len(y))])]
    comparison = PairedBootstrapComparison(
        {"baseline": scenario.baseline, "challenger": scenario.challenger},
        scoring=scenario.metric,
        n_resamples=n_resamples,
        random_state=seed,
        verbose=False,
        **options,
    ).fit(X, y)
    tables = {"auto": comparison.results_}
    if scheme == "out-of-bag":
        tables["percentile"] = comparison.confidence_interval(method="percentile")
    ends = {m: t[["difference", "ci_low", "ci_high"]].to_numpy()[0] for m, t in tables.items()}
    return ends, comparison.scores_[["ci_low", "ci_high"]].to_numpy()


def study(name, scenario, scheme, arguments):
    n = int(TRAINING_SHARE * scenario.n) if scheme == "split" else scenario.n
    levels = true_scores(name, n, 4 * arguments.data_sets)
    truth, rng = levels[1] - levels[0], np.random.default_rng([zlib.crc32(name.encode()), 1])
    runs = [
        intervals(scenario, scheme, *scenario.draw(rng, scenario.n), arguments.resamples, seed)
        for seed in range(arguments.data_sets)
    ]
    own = np.mean([(ends[:, 0] <= levels) & (levels <= ends[:, 1]) for _, ends in runs], axis=0)
    for method in runs[0][0]:
        estimate, low, high = np.transpose([ends[method] for ends, _ in runs])
        shares = [(low <= truth) & (truth <= high), high < truth, low > truth]
        yield (
            method,
            len(runs),
            *(f"{100 * share.mean():.1f}" for share in shares),
            f"{np.median(high - low) / (2 * 1.96 * estimate.std(ddof=1)):.2f}",
            f"{(estimate.mean() - truth) / estimate.std(ddof=1):+.1f}",
            ", ".join(f"{100 * share:.1f}" for share in own) if method == "auto" else "",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data-sets", type=int, default=500)
    parser.add_argument("--resamples", type=int, default=200)
    parser.add_argument("--schemes", nargs="+", choices=SCHEMES, default=SCHEMES)
    parser.add_argument("--sets", nargs="+", default=["held-out", "tuning"])
    parser.add_argument("--only", nargs="+", default=[""], help="words in the scenarios' names")
    arguments = parser.parse_args()
    sklearn.set_config(skip_parameter_validation=True)
    columns = ("Covered %", "Too low %", "Too high %", "Width / ideal", "Bias / SD", "Own scores %")
    harness.print_header("Scheme", "Set", "Scenario", "Method", "Data sets", *columns)
    for scheme in arguments.schemes:
        for kind in arguments.sets:
            for name, scenario in {"held-out": HELD_OUT, "tuning": TUNING}[kind].items():
                if any(word in name for word in arguments.only):
                    for row in study(name, scenario, scheme, arguments):
                        harness.print_row(scheme, kind, name, *row)


if __name__ == "__main__":
    main()
