"""Each of scikit-learn's classification and regression scorers beside a loop over its function.

Two models, 100,000 rows, 2,000 resamples, one core. For a plain mean of losses the peer is the
faster one: SciPy with vectorised means of losses that were computed once.
"""

import headline
import numpy as np
from harness import loop_seconds, print_header, print_row
from scipy.special import softmax
from sklearn.metrics import get_scorer, get_scorer_names

from sklearn_pairboot._metrics.scoring import read_metric

N = 100_000


def data_for(name, scorer):
    rng = np.random.default_rng(0)
    if "regression" in scorer._score_func.__module__:
        y = rng.gamma(2, size=N)
        return y, *(y * rng.lognormal(0, spread, N) for spread in (0.5, 0.4))
    wants_labels = scorer._response_method == "predict"
    if name.endswith("_samples"):
        y = rng.random((N, 5)) < 0.4
        return y, *(y ^ (rng.random((N, 5)) < noise) for noise in (0.2, 0.15))
    if any(part in name for part in ("macro", "micro", "weighted", "ov", "top_k")):
        y = rng.integers(5, size=N)
        scores = [softmax(rng.normal(size=(N, 5)) + d * np.eye(5)[y], axis=1) for d in (1, 1.4)]
        return y, *(s.argmax(axis=1) if wants_labels else s for s in scores)
    y, a, b = headline.cohort(N, 0.3)
    return y, *((p > 0.4).astype(int) if wants_labels else p for p in (a, b))


if __name__ == "__main__":
    means = headline.brier()[1]
    print_header("Scorer", "pairboot, s", "Peer, s", "Ratio")
    for name in get_scorer_names():
        scorer = get_scorer(name)
        if "cluster" in scorer._score_func.__module__:
            continue
        y, a, b = data_for(name, scorer)
        mine = headline.ours(name, y, a, b, repeats=3)
        if read_metric(name, "").traits.analytic_method == "t" or "root_mean" in name:
            peer = means
        else:

            def function(y, p, scorer=scorer):
                return scorer._score_func(y, p, **scorer._kwargs)

            peer = loop_seconds(function, y, [a, b], 2000, timed=10)
        print_row(name, f"{mine:.2f}", f"{peer:.3g}", f"{peer / mine:.1f}")
