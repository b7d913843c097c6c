"""Own metrics, per-item scores and queries beside a hand-written bootstrap loop.

Two models, 2,000 resamples, one core. Pass a number of rows to run one size only.
"""

import sys
from functools import partial

import harness
import numpy as np
from sklearn.metrics import ndcg_score

from sklearn_pairboot import (
    PairedBootstrapComparison,
    make_metric,
    ndcg,
    per_group,
    reciprocal_rank,
)

N_RESAMPLES = 2000
QUERY_SIZE = 20


def ours(scoring, X, y=None, **design):
    comparison = PairedBootstrapComparison(scoring=scoring, random_state=0, verbose=False)
    return harness.seconds(lambda: comparison.fit(X, y, **design))


def loop(function, predictions, *columns, timed=100):
    """Draws along the first axis, and calls ``function(prediction, *columns)``."""

    def run(n_resamples):
        generator, n = np.random.default_rng(0), len(columns[0])
        for _ in range(n_resamples):
            rows = generator.integers(n, size=n)
            drawn = [column[rows] for column in columns]
            for prediction in predictions:
                function(prediction[rows], *drawn)

    return harness.projected_seconds(run, N_RESAMPLES, timed=timed)


def caught(y, flagged, amount):
    cases = amount * y
    return cases * flagged, cases


def rates(y, flagged, is_woman):
    women, men = y * is_woman, y * ~is_woman
    return women * flagged, women, men * flagged, men


def gap(a, b, c, d):
    return abs(a / b - c / d)


def of_rows(n):
    rng = np.random.default_rng(0)
    y = (rng.random(n) < 0.2).astype(int)
    flags = {
        name: (y + rng.normal(0, s, n) > 0.5).astype(int) for name, s in [("a", 1), ("b", 0.8)]
    }
    jobs = {
        "cost-weighted recall": (caught, np.divide, {"amount": rng.gamma(2, 50, n)}),
        "gap between two groups": (rates, gap, {"is_woman": rng.random(n) < 0.5}),
    }
    for name, (per_row, combine, columns) in jobs.items():

        def by_hand(flagged, y, column, per_row=per_row, combine=combine):
            return combine(*(values.sum() for values in per_row(y, flagged, column)))

        metric = make_metric(per_row, combine, direction="higher")
        peer = loop(by_hand, flags.values(), y, *columns.values())
        yield name, ours(metric, flags, y, score_params=columns), peer


def of_items(n):
    scores = dict(zip("ab", np.random.default_rng(0).random((2, n)), strict=True))
    totals = [values.reshape(-1, 10).sum(axis=1) for values in scores.values()]
    peer = loop(lambda total, size: total.sum() / size.sum(), totals, np.full(n // 10, 10))
    yield "mean score, clusters of 10", ours("mean_score", scores, groups=np.arange(n) // 10), peer


def first_hits(score, y):
    ranked = np.take_along_axis(y, np.argsort(-score, axis=1), axis=1)[:, :10] > 0
    return np.mean(ranked.any(axis=1) / (1 + ranked.argmax(axis=1)))


def of_queries(n):
    rng = np.random.default_rng(0)
    y = rng.choice(4, (n // QUERY_SIZE, QUERY_SIZE), p=[0.7, 0.15, 0.1, 0.05])
    tables = [y + rng.normal(0, spread, y.shape) for spread in (2, 1.8)]
    scores = {name: table.ravel() for name, table in zip("ab", tables, strict=True)}
    time = partial(ours, X=scores, y=y.ravel(), groups=np.arange(y.size) // QUERY_SIZE)
    peer = loop(lambda score, y: ndcg_score(y, score, k=10), tables, y, timed=6)
    yield "`ndcg(10)`, queries of 20", time(ndcg(10)), peer
    peer = loop(first_hits, tables, y, timed=30)
    yield "`reciprocal_rank(10)`, queries of 20", time(reciprocal_rank(10)), peer
    top = per_group(lambda y, score: y[score.argmax()], direction="higher")
    peer = loop(lambda score, y: y[np.arange(len(y)), score.argmax(axis=1)].mean(), tables, y)
    yield "`per_group` of the top item, queries of 20", time(top), peer


if __name__ == "__main__":
    harness.print_header("Job", "Rows", "pairboot, s", "Loop, s", "Ratio")
    for jobs, large in [(of_rows, 100_000), (of_items, 100_000), (of_queries, 200_000)]:
        for n in map(int, sys.argv[1:] or [1000, large]):
            for name, own, peer in jobs(n):
                harness.print_row(name, f"{n:,}", f"{own:.3g}", f"{peer:.3g}", f"{peer / own:.1f}")
