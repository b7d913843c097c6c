"""A guard changes an inner split, and nothing else."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import (
    Ridge,
    RidgeClassifier,
    RidgeClassifierCV,
    RidgeCV,
)
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import compute_sample_weight

from sklearn_pairboot import PairbootWarning, PairedBootstrapSelector
from tests.helpers import compare

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 8))
y = (X[:, 0] + rng.normal(size=300) > 1.3).astype(int)
WEIGHT = rng.uniform(0.5, 2, 300)
GROUPS = np.sort(rng.integers(100, size=300))


def fitted(model, X, y, **design):
    """`model` after a guarded fit on all rows."""
    selector = PairedBootstrapSelector([model], cv=2, n_resamples=2, random_state=0)
    with warnings.catch_warnings(action="ignore", category=PairbootWarning):
        return selector.fit(X, y, **design).best_estimator_


@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 8}])
@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_a_boosters_validation_rows_keep_their_class_weights(class_weight, weight):
    model = HistGradientBoostingClassifier(
        max_iter=30,
        early_stopping=True,
        n_iter_no_change=2,
        validation_fraction=0.3,
        random_state=0,
    )
    weighted = clone(model).set_params(class_weight=class_weight)
    found = fitted(weighted, X, y, groups=GROUPS, sample_weight=weight)

    unit = np.unique(GROUPS, return_inverse=True)[1]
    has_event = np.bincount(unit, y) > 0
    units = np.arange(has_event.size)
    held = np.isin(
        unit, train_test_split(units, test_size=0.3, stratify=has_event, random_state=0)[1]
    )
    total = compute_sample_weight(class_weight, y) * (1 if weight is None else weight)
    validation = {"X_val": X[held], "y_val": y[held], "sample_weight_val": total[held]}
    model.fit(X[~held], y[~held], total[~held], **validation)
    np.testing.assert_allclose(found.validation_score_, model.validation_score_)
    assert found.get_params() == weighted.get_params()


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("is_routed", [False, True])
def test_a_ridge_with_groups_chooses_by_the_pooled_squared_error(n_classes, is_routed):
    alphas, unit = np.logspace(0, 3, 25), np.unique(GROUPS, return_inverse=True)[1]
    if n_classes:
        target = (np.digitize(X[:, 0], [-0.5, 0.5]) + y)[
            np.searchsorted(GROUPS, GROUPS)
        ] % n_classes
        model, single = RidgeClassifierCV(alphas, class_weight="balanced"), RidgeClassifier()
        weight = WEIGHT * compute_sample_weight("balanced", target)
        signs = np.where(target[:, None] == np.arange(n_classes), 1, -1)[:, n_classes == 2 :]
        folds, predict = StratifiedKFold(10), RidgeClassifier.decision_function
    else:
        target, model, single, weight = X[:, 0] / 3 + y, RidgeCV(alphas), Ridge(), WEIGHT
        signs, folds, predict = target[:, None], KFold(10), Ridge.predict
    first, errors = np.unique(unit, return_index=True)[1], np.zeros(alphas.size)
    for _, units in folds.split(first, target[first]):
        test = np.isin(unit, units)
        for k, alpha in enumerate(alphas):
            single.set_params(alpha=alpha).fit(X[~test], target[~test], weight[~test])
            missed = signs[test] - predict(single, X[test]).reshape(test.sum(), -1)
            errors[k] += weight[test] @ (missed**2).mean(axis=1)
    with sklearn.config_context(enable_metadata_routing=is_routed):
        model = model.set_fit_request(sample_weight=True) if is_routed else model
        found = fitted(model, X, target, groups=GROUPS, sample_weight=WEIGHT)
    assert found.alpha_ == alphas[errors.argmin()]
    assert found.best_score_ == pytest.approx(-errors.min() / 300)
    assert (found.cv, found.scoring) == (None, None)


def test_a_target_encoder_keeps_its_output_and_its_own_methods():
    class Negated(TargetEncoder):
        def transform(self, X):
            return -super().transform(X)

    class Reading(Ridge):
        def fit(self, X, y):
            self.seen_ = X
            return super().fit(X, y)

    table = pd.DataFrame({"kind": GROUPS % 7}, index=np.arange(300) + 5)
    usual, negated = (
        fitted(
            make_pipeline(kind(smooth=3).set_output(transform="pandas"), Reading()),
            table,
            X[:, 0],
            groups=GROUPS,
        )[-1].seen_
        for kind in (TargetEncoder, Negated)
    )
    assert usual.index.equals(table.index)
    pd.testing.assert_frame_equal(usual, -negated)


def test_a_cv_that_means_no_split_stays_as_it_is():
    class Optional(Ridge):
        def __init__(self, cv=0):
            super().__init__()
            self.cv = cv

        def fit(self, X, y):
            assert self.cv == 0
            return super().fit(X, y)

    found = compare(
        X, y, Optional(), refit="cv", cv=list(KFold(2).split(X)), groups=np.arange(300) // 2
    )
    np.testing.assert_allclose(found.replicates_[:, 0], cross_val_score(Ridge(), X, y, cv=2))
