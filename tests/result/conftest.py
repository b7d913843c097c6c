from tests.report.conftest import pyplot

__all__ = ["pyplot"]
