"""scikit-learn's estimator checks, as test parameters."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks


def with_estimator_checks(estimators):
    """Older scikit-learn hands pytest a generator, which newer pytest deprecates."""
    mark = parametrize_with_checks(estimators)
    names, values = mark.args
    return pytest.mark.parametrize(names, list(values), **mark.kwargs)
