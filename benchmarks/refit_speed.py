"""What refitting costs beyond the fits themselves, beside cross_validate and mlxtend.

python benchmarks/refit_speed.py
"""

import harness  # isort: skip

import tempfile
import tracemalloc

import numpy as np
import pandas as pd
from scenarios import logistic
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer
from sklearn.random_projection import GaussianRandomProjection

from sklearn_pairboot import PairedBootstrapComparison
from sklearn_pairboot._predict.isolation import copier_of_rows, private_copy

X, y = make_classification(1000, 20, n_informative=8, random_state=0)


def compare(models, refit, n_resamples, **options):
    options = {"scoring": "accuracy", "random_state": 0, "verbose": False} | options
    return PairedBootstrapComparison(models, refit=refit, n_resamples=n_resamples, **options).fit(
        X, y
    )


def bare(models, splits):
    for train, test in splits:
        for model in models:
            clone(model).fit(X[train], y[train]).predict(X[test])


def each_cross_validated(models, splits):
    for model in models:
        cross_validate(model, X, y, cv=splits, scoring="accuracy")


def boosters(seconds):
    """Two models whose fits take about this long on this machine."""
    probe = GradientBoostingClassifier(n_estimators=10, random_state=0)
    rounds = round(10 * seconds / harness.seconds(lambda: probe.fit(X[:900], y[:900])))
    return [
        clone(probe).set_params(n_estimators=max(rounds, 1), learning_rate=r) for r in (0.1, 0.3)
    ]


def row(case, ours, peer, theirs):
    harness.print_row(case, f"{ours:.2f} s", peer, f"{theirs:.2f} s", f"{theirs / ours:.2f}")


def overhead(models, refit, n_resamples=30):
    splits = list(compare(models, refit, n_resamples).iter_resamples())
    splits = [(np.unique(train), test) for train, test in splits]  # a fit gets each row once
    runs = [
        lambda: compare(models, refit, n_resamples),
        lambda: bare(models, splits),
        lambda: each_cross_validated(models, splits),
    ]
    # In turn, since the machine's speed drifts by more than the few percent that are measured.
    rounds = [[harness.seconds(run, repeats=1, warm_up=False) for run in runs] for _ in range(3)]
    ours, fits, peer = np.min(rounds, axis=0)
    case = f"refit={refit!r}, 50 ms fits"
    row(case, ours, "bare fits", fits)
    row(case, ours, "cross_validate", peer)


def point_632(models, n_resamples=30):
    from mlxtend.evaluate import bootstrap_point632_score

    def peer():
        for model in models:
            bootstrap_point632_score(model, X, y, n_resamples, method=".632+", random_seed=0)

    ours = harness.seconds(lambda: compare(models, ".632+", n_resamples))
    row("refit='.632+'", ours, "mlxtend", harness.seconds(peer, repeats=1, warm_up=False))


def two_cores(models, n_resamples=60):
    one = harness.seconds(lambda: compare(models, "cv", n_resamples), repeats=2, warm_up=False)
    two = harness.seconds(lambda: compare(models, "cv", n_resamples, n_jobs=2), repeats=2)
    row("n_jobs=2, workers started", two, "n_jobs=1", one)


def shared_steps(n_resamples=10):
    steps = [
        GaussianRandomProjection(15, random_state=0),
        QuantileTransformer(n_quantiles=500, output_distribution="normal", random_state=0),
    ]
    models = [make_pipeline(*steps, logistic(penalty)) for penalty in np.logspace(3, -1, 5)]
    splits = list(compare(models, "cv", n_resamples).iter_resamples())
    ours = harness.seconds(lambda: compare(models, "cv", n_resamples))
    peer = harness.seconds(lambda: each_cross_validated(models, splits))
    row("five candidates, shared preprocessing", ours, "cross_validate", peer)


def nested_study(models, n_resamples=20):
    """Each step of a study that grows, beside the same run without `keep` or `memory`."""

    def once(models, **options):
        return harness.seconds(
            lambda: compare(models, "cv", n_resamples, **options), repeats=1, warm_up=False
        )

    two = dict(zip("ab", models, strict=True))
    three = two | {"c": clone(models[0]).set_params(learning_rate=0.2)}
    metrics = ["accuracy", "log_loss"]
    compare(two, "cv", 2, scoring=metrics)  # loads the kernels
    plain = once(two)
    row("keep=True", once(two, keep=True), "without", plain)
    with tempfile.TemporaryDirectory() as folder:
        row("memory, first run", once(two, memory=folder), "without", plain)
        row("memory, a third model", once(three, memory=folder), "without", once(three))
        ours = once(three, memory=folder, scoring=metrics)
        row("memory, a second metric", ours, "without", once(three, scoring=metrics))


def private_copies(case, model, container, seconds=0.05):
    """What a model's own X, y and predictions cost, on as many rows as it fits in `seconds`."""

    def task(n_rows):
        features, labels = make_classification(n_rows, 20, n_informative=8, random_state=0)
        cut = n_rows * 9 // 10
        train, test = container(features[:cut]), container(features[cut:])
        fit = harness.seconds(lambda: clone(model).fit(train, labels[:cut]), repeats=5)
        return fit, [train, test], [labels[:cut], features[cut:, :2].copy()]

    n_rows = 2000
    for _ in range(4):
        n_rows = round(n_rows * seconds / task(n_rows)[0])
    fit, tables, others = task(n_rows)
    copy = copier_of_rows(tables[0])  # made once for a whole study
    copies = harness.seconds(lambda: [*map(copy, tables), *map(private_copy, others)], repeats=20)
    times = (f"{1000 * spent:.2f} ms" for spent in (fit, copies))
    harness.print_row(case, f"{n_rows:,}", *times, f"{copies / fit:.1%}")


def isolation():
    def text(features):
        return pd.DataFrame(features.round().astype(str), dtype=object)

    def records(features):
        return pd.DataFrame(features).add_prefix("x").to_dict("records")

    linear = LogisticRegression()
    harness.print_header("Private copies for", "Rows", "Fit", "Copies", "Share")
    private_copies("boosting, array", GradientBoostingClassifier(n_estimators=10), np.array)
    private_copies("logistic, array", linear, np.array)
    private_copies("logistic, frame", linear, pd.DataFrame)
    private_copies("logistic, sparse", linear, sparse.csr_array)
    private_copies("least squares, array", LinearRegression(), np.array)
    private_copies("one-hot, frame of text", make_pipeline(OneHotEncoder(), linear), text)
    private_copies("vectorizer, list of dicts", make_pipeline(DictVectorizer(), linear), records)


def peak_memory(n_resamples):
    model = GradientBoostingClassifier(n_estimators=2, random_state=0)
    tracemalloc.start()
    compare(model, "cv", n_resamples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


if __name__ == "__main__":
    models = boosters(0.05)
    harness.print_header("Case", "Time", "Beside", "Its time", "Ratio")
    overhead(models, True)
    overhead(models, "out-of-bag")
    point_632(models)
    two_cores(models)
    shared_steps()
    nested_study(models)
    isolation()
    print(
        f"\nPeak memory: {peak_memory(20):.2f} MiB for 20 refits, {peak_memory(200):.2f} for 200."
    )
