"""A fitted model's columns are read by their names, and never guessed where they are text."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from tests.helpers import compare

rng = np.random.default_rng(0)
X = rng.dirichlet([1, 1, 1], 60)
y = np.array(["low", "medium", "high"])[X.argmax(axis=1)]


class Bare:
    """Answers with its input, and has no ``classes_``."""

    def __init__(self, columns=None):
        self.columns = columns

    def predict(self, X):
        return X if self.columns is None else pd.DataFrame(X, columns=self.columns)


class BareClassifier(Bare):
    predict_proba = Bare.predict


def test_classes_are_read_from_the_names_of_the_columns():
    model, expected = BareClassifier(["low", "medium", "high"]), log_loss(X.argmax(axis=1), X)
    found = compare(X, y, model, scoring="log_loss", n_resamples=100)
    assert found.scores_.score.item() == pytest.approx(expected)
    found = compare(X, X.argmax(axis=1), BareClassifier(), scoring="log_loss", n_resamples=100)
    assert found.scores_.score.item() == pytest.approx(expected)


def test_the_order_of_classes_that_are_text_is_not_guessed():
    with pytest.raises(ValueError, match="has no classes_, so it is unknown which of 'high'"):
        compare(X, y, BareClassifier(), scoring="log_loss")


def test_outputs_are_read_from_the_names_of_the_columns():
    outcome = pd.DataFrame(X + 1, columns=[*"abc"])[[*"cab"]]
    found = compare(X, outcome, Bare([*"abc"]), scoring="mean_squared_error", n_resamples=100)
    assert found.scores_.score.item() == pytest.approx(1)
