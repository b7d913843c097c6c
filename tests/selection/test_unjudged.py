"""A model is chosen because the data cannot tell it from the best, not for want of a verdict."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from sklearn_pairboot import PairedBootstrapSelector

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")
y = np.arange(200) % 2
X = np.random.default_rng(0).normal(size=(200, 2)) + y[:, None]


class Flaky(LogisticRegression):
    """Fails in the folds that test one of the first three rows."""

    def fit(self, X_train, y):
        if not np.isin(X[:3, 0], X_train).all():
            raise ArithmeticError("lost")
        return super().fit(X_train, y)


def select(X, **models):
    options = {"scoring": "roc_auc", "n_resamples": 20, "random_state": 0}
    return PairedBootstrapSelector(models, **options).fit(X, y)


def test_a_model_that_loses_alike_in_every_fold_is_dropped():
    found = select(X + 20 * y[:, None], dummy=DummyClassifier(), a=GaussianNB(), b=GaussianNB())
    assert found.comparison_.results_.std_error.max() == 0
    assert (found.best_name_, found.comparison_.confidence_set()) == ("a", ["a", "b"])


def test_a_failing_third_model_does_not_save_the_first():
    found = select(X, dummy=DummyClassifier(), good=LogisticRegression(), flaky=Flaky())
    assert list(found.comparison_.results_.verdict) == ["better", "none"]
    assert found.best_name_ == "good"


def test_a_model_that_cannot_be_compared_gives_way_to_the_best():
    found = select(X, dummy=DummyClassifier(), flaky=Flaky())
    assert found.comparison_.results_.verdict.item() == "none"
    assert found.best_name_ == "flaky"
