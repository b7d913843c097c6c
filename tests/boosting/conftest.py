from tests.refit.conftest import _empty_log  # noqa: F401
