"""Replicates equal scikit-learn on the repeated rows, for every scorer that it names."""

import copy
import warnings
from functools import cache
from itertools import islice

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import make_classification, make_multilabel_classification, make_regression
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.helpers import compare

N = 150
CLUSTERING = [
    name
    for name in get_scorer_names()
    if "cluster" in repr(get_scorer(name)._score_func.__module__)
]
MADE = {
    "f2": make_scorer(metrics.fbeta_score, beta=2),
    "f2_macro": make_scorer(metrics.fbeta_score, beta=2, average="macro"),
    "recall_of_0": make_scorer(metrics.recall_score, pos_label=0),
    "kappa": make_scorer(metrics.cohen_kappa_score),
    "weighted_kappa": make_scorer(metrics.cohen_kappa_score, weights="quadratic"),
    "hamming": make_scorer(metrics.hamming_loss, greater_is_better=False),
    "zero_one": make_scorer(metrics.zero_one_loss),
    "n_right": make_scorer(metrics.accuracy_score, normalize=False),
    "adjusted": make_scorer(metrics.balanced_accuracy_score, adjusted=True),
    "top_1": make_scorer(metrics.top_k_accuracy_score, k=1, response_method="predict_proba"),
    "partial": make_scorer(metrics.roc_auc_score, max_fpr=0.2, response_method="predict_proba"),
    "micro_auc": make_scorer(
        metrics.roc_auc_score, average="micro", multi_class="ovr", response_method="predict_proba"
    ),
    "weighted_ap": make_scorer(
        metrics.average_precision_score, average="weighted", response_method="predict_proba"
    ),
    "pinball": make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False),
    "tweedie": make_scorer(metrics.mean_tweedie_deviance, power=1.5, greater_is_better=False),
    "d2_tweedie": make_scorer(metrics.d2_tweedie_score, power=1.5),
    "d2_poisson": make_scorer(metrics.d2_tweedie_score, power=1),
    "d2_pinball": make_scorer(metrics.d2_pinball_score, alpha=0.8),
    "pooled_r2": make_scorer(metrics.r2_score, multioutput="variance_weighted"),
}
SCORERS = {name: get_scorer(name) for name in get_scorer_names()} | MADE


@cache
def task(kind):
    """Two fitted models, one of them full of ties, and held-out rows."""
    if kind == "multilabel":
        X, y = make_multilabel_classification(2 * N, n_classes=3, random_state=0)
        smooth = OneVsRestClassifier(LogisticRegression(max_iter=1000))
    elif kind in ("binary", "multiclass"):
        n_classes = 2 if kind == "binary" else 4
        X, y = make_classification(2 * N, n_informative=5, n_classes=n_classes, random_state=0)
        smooth = LogisticRegression()
    else:
        X, y = make_regression(2 * N, 4, n_targets=1 + (kind == "multioutput"), random_state=0)
        y = np.exp(y / y.std() / 2).round(1) + 20 * (kind == "multioutput")
        smooth = PoissonRegressor() if kind == "regression" else Ridge()
    tree = DecisionTreeRegressor if y.dtype.kind == "f" else DecisionTreeClassifier
    models = {"smooth": smooth, "tree": tree(max_depth=3, random_state=0)}
    return {name: m.fit(X[:N], y[:N]) for name, m in models.items()}, X[N:], y[N:]


def looked_up(model, X):
    """The model as a function of row numbers: BLAS can give copies of a row different last bits."""
    stored = copy.copy(model)
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(model, method):

            def call(rows, output=getattr(model, method)(X)):  # noqa: B008
                return [o[rows] for o in output] if isinstance(output, list) else output[rows]

            call.__name__ = method
            vars(stored)[method] = call
    return stored


def by_scikit_learn(scorer, models, X, y, rows, weight):
    options = {} if weight is None else {"sample_weight": weight[rows]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [scorer(looked_up(model, X), rows, y[rows], **options) for model in models.values()]


def applies(name, kind):
    models, X, y = task(kind)
    try:
        by_scikit_learn(SCORERS[name], models, X, y, np.arange(N), None)
    except (ValueError, AttributeError, TypeError):
        return False
    return True


KINDS = ["binary", "multiclass", "multilabel", "regression", "multioutput"]


@pytest.mark.parametrize("name", SCORERS)
@pytest.mark.parametrize("weighted", [False, True])
def test_replicates_equal_scikit_learn(name, weighted):
    rng = np.random.default_rng(0)
    weight = rng.gamma(2, size=N) * (rng.random(N) > 0.1) if weighted else None
    groups = rng.integers(60, size=N) if weighted else None
    is_regression = "regression" in SCORERS[name]._score_func.__module__
    kinds = [kind for kind in (KINDS[3:] if is_regression else KINDS[:3]) if applies(name, kind)]
    assert kinds
    for kind in kinds:
        models, X, y = task(kind)
        options = {"scoring": MADE.get(name, name), "sample_weight": weight, "groups": groups}
        resamples = [rng.integers(50 if weighted else N, size=N) for _ in range(4)]
        try:
            observed = by_scikit_learn(SCORERS[name], models, X, y, np.arange(N), weight)
        except (TypeError, ValueError):
            with pytest.raises(ValueError, match="sample_weight"):
                compare(X, y, models, **options)
            continue
        is_replayed = name in [*CLUSTERING, "weighted_kappa", "n_right", "pooled_r2"]
        comparison = compare(X, y, models, resampling=resamples if is_replayed else None, **options)
        assert comparison._study.metrics[0].traits.is_replayed == is_replayed
        expected = [
            by_scikit_learn(SCORERS[name], models, X, y, rows, weight)
            for rows in islice(comparison.iter_resamples(), 4)
        ]
        np.testing.assert_allclose(comparison.scores_.score, observed, 1e-9, 1e-12, err_msg=kind)
        np.testing.assert_allclose(comparison.replicates_[:4], expected, 1e-9, 1e-12, err_msg=kind)
