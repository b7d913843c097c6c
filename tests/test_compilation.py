"""A fit needs neither Numba's compiler nor its cache. Each case takes a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_pairboot import Blocks, lift, partial_auc
from sklearn_pairboot.survival import AUC, Brier, Concordance, Cox, NetBenefit
from tests.helpers import binary_cohort, compare

ROOT = Path(__file__).parents[1]
SMALL_JOB = """
import gc, json
import numpy as np
from sklearn_pairboot import PairedBootstrapComparison

rng = np.random.default_rng(0)
y, risks = np.arange(100) % 2, rng.random((100, 2))
options = {"scoring": ["roc_auc", "brier_score", "ks"], "random_state": 0, "verbose": False}
found = PairedBootstrapComparison(**options).fit(risks, y)
kernels = [each for each in gc.get_objects() if type(each).__name__ == "CPUDispatcher"]
ours = [each for each in kernels if each.__module__.startswith("sklearn_pairboot")]
compiled = sum(len(each.stats.cache_misses) for each in ours)
print(json.dumps([found.replicates_.tolist(), compiled]))
"""


def run(code, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-W", "error", "-c", code]
    done = subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def through_every_kernel():
    risks, y = binary_cohort(40, prevalence=0.5)
    rng, options = np.random.default_rng(0), {"n_resamples": 100}
    scoring = ["roc_auc", "brier_score", "average_precision", "ks", "calibration_slope"]
    days = np.datetime64("2024-01-01") + np.arange(40)
    censored = {"time": rng.integers(1, 12, 40), "event": rng.integers(0, 3, 40), "age": y}
    fits = [
        compare(risks, y, scoring=[*scoring, partial_auc(0.3), lift(0.3)], **options),
        compare(risks, y, scoring="calibration_slope", exposure=np.ones(40), **options),
        # In so small a segment, some resamples divide by zero.
        compare(risks, y, scoring="roc_auc", by=np.arange(40) < 5, **options),
        compare(risks, y, scoring="median_absolute_error", **options),
        compare(risks, y, scoring="roc_auc", dates=days, resampling=Blocks(4), **options),
        compare(risks, censored, scoring=[Brier(6), AUC(6), Concordance(6)], **options),
        compare(risks, censored, scoring=AUC(6, censoring=Cox("age")), **options),
        compare(risks, censored, scoring=NetBenefit(6, [0.2, 0.5]), **options),
        compare(risks, censored | {"entry": y / 2}, scoring=NetBenefit(6, 0.2), **options),
    ]
    return np.concatenate([fit.replicates_.ravel() for fit in fits]).tolist()


def test_without_the_compiler_the_numbers_are_the_same():
    code = "import json, tests.test_compilation as t; print(json.dumps(t.through_every_kernel()))"
    found = run(code, NUMBA_DISABLE_JIT=1)
    assert np.isnan(found).any()
    assert_allclose(found, through_every_kernel(), rtol=1e-9, atol=1e-12)


def flip_bits(path):
    content = bytearray(path.read_bytes())
    for place in range(len(content) // 50, len(content) // 10, 7):  # within the machine code
        content[place] ^= 0x5A
    path.write_bytes(content)


def block(path):
    path.unlink()
    path.mkdir()


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_damaged_cache_or_a_full_disk_only_costs_compiling_again(tmp_path):
    expected, _ = run(SMALL_JOB, NUMBA_CACHE_DIR=tmp_path)
    indexes = sorted(tmp_path.rglob("*.nbi"))
    data = [index.with_suffix(".1.nbc") for index in indexes]
    indexes[0].write_bytes(b"")
    indexes[1].write_bytes(indexes[1].read_bytes()[:-40])
    data[2].write_bytes(b"")
    flip_bits(data[3])
    block(indexes[4])
    block(data[5])
    # The limit comes after the imports, which make files for semaphores.
    full = "import resource, sklearn_pairboot; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert run(full + SMALL_JOB, NUMBA_CACHE_DIR=tmp_path) == [expected, 6]
    assert run(SMALL_JOB, NUMBA_CACHE_DIR=tmp_path) == [expected, 6]
    # All is mended but the two files that cannot be replaced.
    assert run(SMALL_JOB, NUMBA_CACHE_DIR=tmp_path) == [expected, 2]
