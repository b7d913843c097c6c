"""A seed gives the frozen resamples that release 0.1.0 gave, and intervals change only on purpose.

Where a number is meant to change, ``python -m tests.test_pinned NAME`` pins that case anew.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.result.cases import CASES

PINNED = Path(__file__).with_name("pinned.json")
INTERVAL = ["std_error", "ci_low", "ci_high"]
COLUMNS = {
    "results_": ["difference", *INTERVAL, "mc_error", "p_value", "p_adjusted"],
    "scores_": ["score", *INTERVAL, "n_undefined"],
    "percentages_": ["percent_difference", *INTERVAL],
    "support_": ["rows", "units", "effective_units", "weight"],
}


def numbers(comparison):
    found = {
        name: getattr(comparison, name)[columns].to_numpy(float).ravel()
        for name, columns in COLUMNS.items()
    }
    for name in ("replicates_", "differences_"):
        # Unequal weights, so that the sums notice a change of order too.
        values = np.nan_to_num(getattr(comparison, name), nan=-7)
        found[name] = np.append(values[0], np.sqrt(np.arange(len(values)) + 1) @ values)
    return found


@pytest.mark.parametrize("name", CASES)
def test_replicates_and_tables_are_as_pinned(name):
    pinned, comparison = json.loads(PINNED.read_text())[name], CASES[name]()
    assert list(comparison.results_.verdict) == pinned["verdicts"]
    for table, values in numbers(comparison).items():
        assert_allclose(
            values, np.array(pinned[table], float), rtol=1e-9, atol=1e-12, err_msg=table
        )


def pin(names):
    pinned = json.loads(PINNED.read_text()) if PINNED.exists() else {}
    for name in names:
        pinned[name] = {"verdicts": list(CASES[name]().results_.verdict)} | {
            table: [None if np.isnan(value) else float(f"{value:.12g}") for value in values]
            for table, values in numbers(CASES[name]()).items()
        }
    lines = [f'"{name}": {json.dumps(case)}' for name, case in pinned.items()]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    pin(sys.argv[1:])
