"""Data flows one way: each part imports only what comes before it."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import sklearn_pairboot

PACKAGE = Path(sklearn_pairboot.__file__).parent
SOURCES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path.read_text(encoding="utf-8")
    for path in sorted(PACKAGE.rglob("*.py"))
}
SHARED = {
    "_version": set(),
    "_notice": set(),
    "_warning_filters": set(),
    "_compat": {"_version"},
    "_jit": {"_compat", "_counts"},
    "_parallel": {"_compat"},
    "_counts": {"_notice"},
}
CORE = {"_cohort", "_predict", "_resampling", "_metrics", "_inference", "_result"}
RUNS = CORE | {"_leaks", "_arguments", "_findings", "_frozen", "_refit"}
PARTS = {
    "_cohort": set(),
    "_predict": {"_cohort"},
    "_resampling": {"_cohort", "_predict"},
    "_metrics": {"_cohort", "_predict"},
    "survival": {"_cohort", "_predict", "_metrics"},
    "_leaks": {"_cohort", "_predict", "_resampling"},
    "_boosting": {"_cohort", "_predict", "_resampling", "_leaks"},
    "_inference": set(),
    "_result": {"_cohort", "_inference"},
    "_report": {"_result"},
    "_plot": {"_cohort", "_result", "_report"},
    "_arguments": CORE | {"_leaks", "_boosting"},
    "_findings": CORE,
    "_combining": {"_cohort", "_inference", "_result"},
    "_frozen": CORE | {"_arguments", "_findings"},
    "_refit": CORE | {"_arguments", "_findings", "_leaks", "_frozen"},
    "_selection": CORE | {"_findings", "_refit"},
    "_folds": RUNS | {"_selection"},
    "_partitions": CORE | {"_arguments", "_findings", "_frozen"},
    "_params": {"_predict", "_leaks"},
    "_comparison": RUNS | {"_selection", "_folds", "_params", "_partitions"},
    "_selector": RUNS | {"_comparison", "_params"},
}
MAY_IMPORT = SHARED | {part: others | set(SHARED) for part, others in PARTS.items()}
# A result's methods hand it to these, and import them only when they are called.
DEFERRED = {"_result.methods": ("_report", "_plot")}


def part_of(module):
    return module.partition(".")[0]


def imports_of(module):
    found = set()
    run = re.sub(r"\nif TYPE_CHECKING:\n(    .*\n)+", "\n", SOURCES[module])
    for node in ast.walk(ast.parse(run)):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = module.split(".")[: -node.level] + ([node.module] if node.module else [])
            found |= {".".join(source), *(".".join([*source, name.name]) for name in node.names)}
    return {name for name in found & set(SOURCES) if not name.startswith(DEFERRED.get(module, ()))}


IMPORTS = {module: imports_of(module) for module in SOURCES}


def test_every_package_and_module_has_its_place():
    assert set(map(part_of, SOURCES)) == {"__init__", *MAY_IMPORT}


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_follow_the_flow_of_data(part):
    imported = {part_of(name) for m in SOURCES if part_of(m) == part for name in IMPORTS[m]}
    assert imported - {part} <= MAY_IMPORT[part]


@pytest.mark.parametrize("graph", [MAY_IMPORT, IMPORTS], ids=["parts", "modules"])
def test_there_is_no_cycle(graph):
    assert set(TopologicalSorter(graph).static_order()) == set(graph)


def test_only_their_choice_tells_the_refit_schemes_apart():
    schemes = {name for name in SOURCES if name.startswith("_refit.schemes.")}
    particular = schemes - {"_refit.schemes.base", "_refit.schemes.choice"}
    assert {name for name in SOURCES if IMPORTS[name] & particular} <= schemes


def test_private_names_of_other_libraries_stand_in_one_module():
    private = re.compile(
        r"^from [a-z][\w.]* import .*\b_[a-z]|^from [a-z]\w*(\.\w+)*\._|^from joblib\.\w+ import"
        r"|numba\.core\.caching|\b(_run_search|_accept_sample_weight|_score_func)\b",
        re.MULTILINE,
    )
    assert [name for name, source in SOURCES.items() if private.search(source)] == ["_compat"]


def test_no_kernel_takes_a_generator():
    """Numba crashes the process if Ctrl-C comes while it unpacks one."""
    kernels = [
        node
        for source in SOURCES.values()
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef) and "kernel" in map(ast.unparse, node.decorator_list)
    ]
    assert kernels
    assert [node.name for node in kernels if "Generator" in ast.unparse(node.args)] == []
