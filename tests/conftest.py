"""Seeded property tests, and options by which a run accounts for every test that it skips."""

import re
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--may-skip",
        metavar="REGEX",
        help="fail the run if a test is skipped for a reason that does not match",
    )
    parser.addoption(
        "--list-skipped",
        metavar="FILE",
        type=Path,
        help="write the skipped tests there, to be run elsewhere by 'pytest @FILE'",
    )


def pytest_sessionfinish(session):
    config = session.config
    if hasattr(config, "workerinput"):  # xdist's workers report to the main process
        return
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    reasons = {report.nodeid: report.longrepr[2] for report in reporter.stats.get("skipped", [])}
    if path := config.getoption("list_skipped"):
        # All cases of a test, since their ids may depend on what is installed.
        tests = {test.partition("[")[0] for test in reasons}
        path.write_text("".join(f"{test}\n" for test in sorted(tests)), encoding="utf-8")
    allowed = config.getoption("may_skip")
    for test, reason in reasons.items():
        if allowed and not re.search(allowed, reason):
            reporter.write_line(f"\nSHOULD HAVE RUN {test} - {reason}", red=True)
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
