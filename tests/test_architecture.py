"""Data flows one way: each part imports only what comes before it."""

import ast
from pathlib import Path

import pytest

import sklearn_pairboot

PACKAGE = Path(sklearn_pairboot.__file__).parent
SHARED = {"_warning_filters", "_compat", "_counts", "_jit", "_notice", "_parallel", "_version"}
BELOW_RUN = {"_cohort", "_predict", "_resampling", "_metrics", "_inference", "_result"}
MAY_IMPORT = {
    "_cohort": set(),
    "_predict": {"_cohort"},
    "_resampling": {"_cohort", "_predict"},
    "_metrics": {"_cohort", "_predict"},
    "survival": {"_cohort", "_predict", "_metrics"},
    "_leaks": {"_cohort", "_predict", "_resampling"},
    "_inference": set(),
    "_result": {"_cohort", "_inference"},
    "_report": {"_result"},
    "_plot": {"_cohort", "_result", "_report"},
    "_frozen": BELOW_RUN | {"_run"},
    "_refit": BELOW_RUN | {"_run", "_leaks"},
    "_run": BELOW_RUN | {"_frozen", "_refit", "_leaks"},
    "_selection": BELOW_RUN | {"_frozen", "_refit", "_leaks", "_run", "_comparison", "_params"},
}
# A result's methods hand it to these, and import them only when they are called.
DEFERRED = {PACKAGE / "_result" / "methods.py": {"_report", "_plot"}}


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_follow_the_flow_of_data(part):
    imported = {
        node.module.split(".")[0]
        for path in (PACKAGE / part).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom)
        and node.level == len(path.relative_to(PACKAGE).parts)
        and node.module.split(".")[0] not in DEFERRED.get(path, ())
    }
    assert imported - SHARED <= MAY_IMPORT[part]


def test_every_package_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(MAY_IMPORT)
