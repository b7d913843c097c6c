import pytest

from tests.refit.spies import LOG


@pytest.fixture(autouse=True)
def _empty_log():
    LOG.clear()
