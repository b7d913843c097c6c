"""Wrote the reports in this folder, with release 0.1.0. They stand for users' archives.

Do not write them again with a later release. With 0.1.0 installed, from the project's root:

    python -P -c "import runpy, sys; sys.path.append('.'); \
runpy.run_module('tests.result.data.make_reports', run_name='__main__')"
"""

from pathlib import Path

from tests.result.cases import CASES

if __name__ == "__main__":
    for name, case in CASES.items():
        case().to_json(Path(__file__).with_name(f"{name}.json"))
