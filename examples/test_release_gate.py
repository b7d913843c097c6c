"""
May this model be released?
===========================

A gate for continuous integration, as a pytest file: ``pytest examples/test_release_gate.py``. Keep
the first test, with your own models and rows. The others show what the gate lets through.
"""

import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_pairboot import PairedBootstrapComparison

# A diagnostic that takes a verdict away fails the gate by itself.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")

X, y = make_classification(8000, n_features=8, n_informative=6, shuffle=False, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
in_production = LogisticRegression().fit(X_train[:3000], y_train[:3000])


def against_production(candidate):
    return PairedBootstrapComparison(
        {"production": in_production, "candidate": candidate},
        scoring=["roc_auc", "log_loss", "observed_expected"],
        # Lose at most 0.01 of AUC and 2% of log loss, and expect the events to within 10%.
        margin={"roc_auc": 0.01, "log_loss": "2%", "observed_expected": 0.1},
        random_state=0,
    ).fit(X_test, y_test)


def test_the_retrained_model_is_no_worse():
    outcome = against_production(LogisticRegression().fit(X_train, y_train)).check()
    assert outcome, str(outcome)


def test_an_unchanged_model_passes():
    rebuilt = clone(in_production).fit(X_train[:3000], y_train[:3000])
    outcome = against_production(rebuilt).check()
    assert outcome
    assert "'candidate' is unchanged" in str(outcome)


def test_a_broken_model_fails():
    def lose_features(rows):
        return rows * [0, 0, 0, 1, 1, 1, 1, 1]

    broken = make_pipeline(FunctionTransformer(lose_features), in_production)
    outcome = against_production(broken).check()
    assert not outcome
    assert "failed: 'candidate' on roc_auc" in str(outcome)
