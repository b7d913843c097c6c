"""Aggregated rows: time against the number of cells and their total. Prints Markdown."""

import argparse
from functools import partial

import harness  # isort: skip
import numpy as np
from scenarios import risks
from sklearn.metrics import roc_auc_score

from sklearn_pairboot import PairedBootstrapComparison

RESAMPLES = 2000


def fit(predictions, y, counts=None):
    comparison = PairedBootstrapComparison(scoring="roc_auc", random_state=0, verbose=False)
    return comparison.fit(dict(zip("ab", predictions, strict=True)), y, counts=counts)


def loop(predictions, y, counts, n_resamples):
    generator, total = np.random.default_rng(0), counts.sum()
    for _ in range(n_resamples):
        drawn = generator.multinomial(total, counts / total)
        for prediction in predictions:
            roc_auc_score(y, prediction, sample_weight=drawn)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", nargs="+", type=int, default=[100, 10_000, 100_000])
    parser.add_argument("--totals", nargs="+", type=float, default=[1e6, 1e7, 1e9, 1e12])
    parser.add_argument("--most-repeated", type=float, default=1e6, help="rows, for that column")
    given = parser.parse_args()
    print(f"AUC of two models, {RESAMPLES:,} resamples, in seconds. The loop's is projected.")
    harness.print_header("cells", "total", "`counts`", "repeated rows", "multinomial loop")
    for n_cells in given.cells:
        rng = np.random.default_rng(0)
        y = (rng.random(n_cells) < 0.3).astype(int)
        predictions, size = risks(rng, y, 0.3, (1.0, 1.2)), rng.lognormal(0, 1, n_cells)
        for total in map(int, given.totals):
            counts = 1 + rng.multinomial(total - n_cells, size / size.sum())
            own = harness.seconds(partial(fit, predictions, y, counts), repeats=1)
            repeated = ""
            if total <= given.most_repeated:
                rows = predictions.repeat(counts, axis=1), y.repeat(counts)
                repeated = f"{harness.seconds(partial(fit, *rows), repeats=1):.3g}"
            peer = partial(loop, predictions, y, counts)
            slow = harness.projected_seconds(peer, RESAMPLES, timed=20)
            harness.print_row(f"{n_cells:,}", f"{total:,}", f"{own:.3g}", repeated, f"{slow:.3g}")


if __name__ == "__main__":
    main()
