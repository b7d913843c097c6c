"""How often Seeds, Imputations and combine are wrong, on data whose truth is known."""

import argparse
import zlib
from collections import defaultdict

import harness  # isort: skip
import coverage_frozen as frozen
import coverage_measures as measures
import numpy as np
import runs_scenarios as scenarios
from joblib import Parallel, delayed

from sklearn_pairboot import PairedBootstrapComparison, combine

SECTIONS = {
    "Seeds, tuning": scenarios.SEEDS_TUNING,
    "Seeds, held out": scenarios.SEEDS_HELD_OUT,
    "Imputations, held out": scenarios.IMPUTATIONS,
    "Studies, tuning": scenarios.STUDIES_TUNING,
    "Studies, held out": scenarios.STUDIES_HELD_OUT,
    "Studies, sparse": scenarios.STUDIES_SPARSE,
}


def summarise(found, n_data_sets):
    return measures.summarise(found, n_data_sets, 0.95, np.inf, ())


def of_runs(name, scenario, n_data_sets, n_resamples):
    section = frozen.Section(name, None, n_resamples=n_resamples)
    return summarise(frozen.simulate(name, scenario, section, n_data_sets)[""], n_data_sets)


def of_studies(name, scenario, n_data_sets, n_resamples):
    """With how often the prediction interval holds the difference in a new study."""
    harness.silence_diagnostics()
    found = defaultdict(list)
    for seed in range(n_data_sets):
        rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
        data, options = scenario(rng), {"n_resamples": n_resamples, "verbose": False}
        result = combine(
            {
                i: PairedBootstrapComparison(
                    scoring=own["scoring"], random_state=rng, **options
                ).fit(own["X"], own["y"], **own.get("fit", {}))
                for i, own in enumerate(data["studies"])
            }
        )
        row, own, truth = result.results_.iloc[0], result.scores_.iloc[1], data["truth"]
        has_target, new = row.direction == "target", data["new"]
        answer = result.calibration_.status[1] if has_target else row.verdict
        is_judged = np.bool_(answer != "none")
        main = level = measures.reading(own.score, own.ci_low, own.ci_high, truth[1], is_judged)
        if has_target:  # the studies are then of one population
            row, new = own, truth[1]
        else:
            main = measures.of_differences(row, truth[1] - truth[0], is_judged)
            found["sign"].append(measures.SIGN_OF_GAIN[row.direction])
        found["main"].append(main)
        found["own"].append(level)
        found["share"].append(own.score / truth[1] if truth[1] else np.nan)
        found["new"].append(row.prediction_low <= new <= row.prediction_high)
    found = {key: np.array(values) for key, values in found.items()}
    shares = found["share"]
    bias = f"{shares.mean():.3f} ± {shares.std() / np.sqrt(n_data_sets):.3f}" if truth[1] else ""
    return [*summarise(found, n_data_sets), f"{100 * found['new'].mean():.1f}", bias]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("n_data_sets", nargs="?", type=int, default=1000, help="per cell")
    add("--section", nargs="+", default=[""], help="run titles that hold any of these")
    add("--cell", nargs="+", default=[""], help="run cells whose names hold any of these")
    add("--resamples", type=int, default=500, help="per fit")
    add("--n-jobs", type=int, default=-1)
    given = parser.parse_args()
    for title, cells in SECTIONS.items():
        names = [name for name in cells if frozen.holds_any(name, given.cell)]
        if not (names and frozen.holds_any(title, given.section)):
            continue
        run = of_studies if title.startswith("Studies") else of_runs
        sizes = given.n_data_sets, given.resamples
        print(f"\n## {title}\n\n{sizes[0]:,} data sets a cell, {sizes[1]:,} resamples each.")
        more = ["New study covered", "Own score / truth"] * (run is of_studies)
        harness.print_header(*measures.COLUMNS, *more)
        tasks = (delayed(run)(name, cells[name], *sizes) for name in names)
        for name, row in zip(
            names, Parallel(given.n_jobs, return_as="generator")(tasks), strict=True
        ):
            harness.print_row(name, *row)


if __name__ == "__main__":
    main()
