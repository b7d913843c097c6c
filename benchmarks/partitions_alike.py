"""Models that rank almost alike, read in pieces and in memory. Prints Markdown.

In memory the groups are the buckets, so both get the same draws and only the bins differ.
"""

import argparse
import warnings

import harness  # isort: skip
import numpy as np
import pandas as pd
from scipy.special import expit

from sklearn_pairboot import PairbootWarning, PairedBootstrapComparison, Partitions
from sklearn_pairboot._partitions import hashing, run, scores
from sklearn_pairboot._resampling.schemes import Purpose, stream

METRICS, MODELS = ["roc_auc", "average_precision", "ks"], ["old", "new"]


def simulate(n, noise, seed):
    """Two equally good models, whose log-odds differ by `noise`."""
    rng = np.random.default_rng(seed)
    user, odds = rng.integers(n // 4, size=n), rng.normal(-2, 1.4, n)
    shared = odds + rng.normal(size=n)
    risks = expit(shared + noise / np.sqrt(2) * rng.normal(size=(2, n)))
    salt = stream(seed, Purpose.BUCKETS).integers(2**64, dtype=np.uint64)
    bucket = hashing.buckets_of(hashing.hash_numbers(user), salt)
    columns = {"y": rng.logistic(size=n) < odds, "user": user, "bucket": bucket}
    return pd.DataFrame(columns | dict(zip(MODELS, risks, strict=True))).sort_values("bucket")


def compare(frame, seed, is_stream):
    comparison = PairedBootstrapComparison(
        scoring=METRICS, n_resamples=256, random_state=seed, verbose=False
    )
    source = Partitions(iter([frame]) if is_stream else frame, models=MODELS)
    found = comparison.fit(source, "y", groups="user").results_
    expected = comparison.fit(frame[MODELS], frame.y, groups=frame.bucket).results_
    found, expected = (
        np.append(own.std_error, own.ci_high - own.ci_low) for own in (found, expected)
    )
    return found / np.where(expected > 0, expected, np.nan)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--data-sets", type=int, default=5)
    parser.add_argument("--stream", action="store_true")
    parser.add_argument("--binned", action="store_true", help="as for too many rows to be exact")
    given = parser.parse_args()
    run.MOST_IN_MEMORY = 0
    if given.binned:
        scores.MOST_EXACT = 0
    warnings.simplefilter("ignore", PairbootWarning)
    print(f"Errors, then widths, over those in memory: the range in {given.data_sets} data sets.")
    harness.print_header("Noise in log-odds", *METRICS, *METRICS)
    for noise in (0.1, 0.03, 0.01, 1e-3, 1e-5):
        seeds = range(given.data_sets)
        ratios = [compare(simulate(given.rows, noise, k), k, given.stream) for k in seeds]
        ends = pd.DataFrame(ratios).agg(["min", "max"]).T.to_numpy()
        harness.print_row(f"{noise:g}", *(f"{low:.2f} to {high:.2f}" for low, high in ends))


if __name__ == "__main__":
    main()
