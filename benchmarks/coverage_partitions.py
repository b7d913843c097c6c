"""How often comparisons of rows that are read in pieces are wrong. Prints Markdown.

The data sets are small, where intervals are hardest, and are kept from the path in memory.
"""

import argparse
from functools import partial

import harness  # isort: skip
import awkward_scenarios as awkward
import coverage_frozen as frozen
import coverage_measures as measures
import pandas as pd
import scenarios
from joblib import Parallel, delayed

from sklearn_pairboot import Partitions
from sklearn_pairboot._partitions import run


def near_copies(rng, metric):
    """Two equally good models, which are closer than a bin of the replicates."""
    data = scenarios.cohort(rng, metric, 2000, 0.2, (1.0, 1.0))
    risks = data["X"]["a"] ** rng.lognormal(0, 0.005, (2, 2000))
    return scenarios.data_set(metric, risks, data["y"], [data["truth"][0]] * 2)


CELLS = {
    "Brier, 8 unequal clusters": scenarios.TUNING["Brier, 8 unequal clusters"],
    "log loss, 3,000 unequal clusters": partial(
        scenarios.clusters, metric="log_loss", n_groups=3000, mean_size=4
    ),
    "Brier, 500 rows, prevalence 2%": scenarios.TUNING["Brier, 500 rows, prevalence 2%"],
    "AUC, 50 unequal clusters": scenarios.TUNING["AUC, 50 unequal clusters"],
    "Tweedie, 2,000 policies, lognormal claims": partial(awkward.claim_costs, n=2000),
    "accuracy, 200 items, both 99.5%": awkward.FEW_EVENTS["accuracy, 200 items, both 99.5%"],
    "KS, 6 bands against their score, 1,000 rows, 10%": awkward.MAXIMA[
        "KS, 6 bands against their score, 1,000 rows, 10%"
    ],
    "AUC, 3,000 rows, 1%": partial(scenarios.cohort, metric="roc_auc", n=3000, prevalence=0.01),
    "F1, segment of 5% of 4,000 rows": partial(
        scenarios.segment, metric="f1", n=4000, prevalence=0.2, share=0.05
    ),
    "average precision, 2,000 rows, 5%": partial(
        scenarios.cohort, metric="average_precision", n=2000, prevalence=0.05
    ),
    "KS, near copies, 2,000 rows, 20%": partial(near_copies, metric="ks"),
    "observed/expected, 2,000 policies": scenarios.HELD_OUT["observed/expected, 2,000 policies"],
}


def in_pieces(rng, scenario):
    run.MOST_IN_MEMORY = 0
    data = scenario(rng)
    design = data.get("fit", {})
    outcome = {} if data["y"] is None else {"y": data["y"]}
    frame = pd.DataFrame(data["X"] | design | outcome)
    X = Partitions(frame, models=list(data["X"]))
    return data | {"X": X, "y": "y" if outcome else None, "fit": {key: key for key in design}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("n_data_sets", nargs="?", type=int, default=1000, help="per cell")
    add("--cell", nargs="+", default=[""], help="run cells whose names hold any of these")
    add("--resamples", type=int, default=2000, help="per fit")
    add("--in-memory", action="store_true", help="the same data sets, without Partitions")
    add("--n-jobs", type=int, default=-1)
    given = parser.parse_args()
    section = frozen.Section("In pieces", None, n_resamples=given.resamples)
    tasks = (
        delayed(frozen.cell)(
            name,
            scenario if given.in_memory else partial(in_pieces, scenario=scenario),
            section,
            given.n_data_sets,
            None,
        )
        for name, scenario in CELLS.items()
        if frozen.holds_any(name, given.cell)
    )
    print(f"{given.n_data_sets:,} data sets a cell, {given.resamples:,} resamples each.")
    harness.print_header(*measures.COLUMNS)
    for rows in Parallel(given.n_jobs, return_as="generator", batch_size=1)(tasks):
        for row in rows:
            harness.print_row(*row)


if __name__ == "__main__":
    main()
