"""Each thread's warnings go their own way, whatever users' code does to the filters."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import precision_score

from sklearn_pairboot._warning_filters import gathered, substitutions


def made_up():
    return precision_score([0, 1], [0, 0])


def test_scoring_in_one_thread_hides_no_warning_of_a_fit_in_another():
    def fit():
        with gathered() as caught:
            made_up()
        return caught

    with substitutions("keep"), ThreadPoolExecutor(1) as pool:
        assert made_up() == 0
        assert [kind for kind, _ in pool.submit(fit).result()] == ["UndefinedMetricWarning"]


def test_a_fit_that_silences_warnings_lets_no_made_up_score_through():
    before = list(warnings.filters)
    with gathered():
        warnings.simplefilter("ignore")
        with substitutions("raise"), pytest.raises(UndefinedMetricWarning):
            made_up()
    assert warnings.filters == before
