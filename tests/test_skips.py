"""A run fails if it skips a test for a reason that it did not allow."""

import subprocess
import sys
from pathlib import Path

import pytest

SUITE = {
    "test_module.py": "import pytest\npytest.importorskip('absent_module')\n",
    "test_cases.py": (
        "import pytest\n"
        "def test_runs(): pass\n"
        "@pytest.mark.parametrize('case', [1, 2])\n"
        "def test_skips(case): pytest.skip('no browser')\n"
    ),
    "conftest.py": Path(__file__).with_name("conftest.py").read_text(encoding="utf-8"),
}


@pytest.mark.parametrize(
    ("allowed", "workers", "missed"),
    [
        ("absent_module|no browser", "0", []),
        ("no browser", "0", ["test_module.py"]),
        ("absent_module", "1", ["test_cases.py::test_skips[1]", "test_cases.py::test_skips[2]"]),
    ],
)
def test_only_the_allowed_skips_pass(tmp_path, allowed, workers, missed):
    for name, text in SUITE.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    options = [f"--may-skip={allowed}", "--list-skipped=skipped.txt", "-n", workers]
    command = [sys.executable, "-m", "pytest", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == bool(missed)
    assert [line.split()[3] for line in done.stdout.splitlines() if "HAVE RUN" in line] == missed
    listed = (tmp_path / "skipped.txt").read_text(encoding="utf-8").split()
    assert listed == ["test_cases.py::test_skips", "test_module.py"]
