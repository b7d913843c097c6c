"""Workers, threads, interruptions and unwritable disks."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError
from sklearn.metrics import make_scorer

import sklearn_pairboot
from sklearn_pairboot import PairedBootstrapComparison
from sklearn_pairboot import _parallel as parallel
from sklearn_pairboot._frozen import loop as frozen
from tests.helpers import binary_cohort, compare


def mean_risk_of_events(y, p):
    if y.sum() % 7 == 3:
        raise ArithmeticError("unlucky")
    return p[y == 1].mean()


SCORING = {
    "auc": "roc_auc",
    "slope": "calibration_slope",
    "replayed": make_scorer(mean_risk_of_events, response_method="predict_proba"),
}


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_results_do_not_depend_on_the_workers(backend, monkeypatch):
    monkeypatch.setattr(frozen, "_WORTH_THREADS", -np.inf)
    options = {"scoring": SCORING, "n_resamples": 700, "groups": np.arange(400) // 2}
    serial = compare(*binary_cohort(), **options)
    with parallel_config(backend=backend):
        found = compare(*binary_cohort(), n_jobs=2, **options)
    np.testing.assert_array_equal(found.replicates_, serial.replicates_)
    pd.testing.assert_frame_equal(found.results_, serial.results_, check_exact=True)
    pd.testing.assert_frame_equal(found.undefined_, serial.undefined_)
    assert serial.undefined_.reason.tolist() == ["ArithmeticError: unlucky"]


def test_models_sorted_on_threads_give_the_same_replicates(monkeypatch):
    monkeypatch.setattr(parallel, "_ROWS_WORTH_A_THREAD", 0)
    scoring = ["roc_auc", "average_precision", "ks", "lorenz_gini"]
    serial, found = (compare(*binary_cohort(), scoring=scoring, n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(found.replicates_, serial.replicates_)


def test_replay_runs_in_other_processes():
    scorer = make_scorer(lambda y, p: os.getpid())
    comparison = compare(*binary_cohort(), scoring=scorer, n_jobs=2, n_resamples=100)
    assert os.getpid() not in comparison.replicates_


def test_comparisons_in_threads_do_not_disturb_each_other():
    X, y = binary_cohort()

    def run(seed):
        comparison = PairedBootstrapComparison(scoring=SCORING, random_state=seed, n_resamples=300)
        return comparison.fit(X, y).replicates_

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sklearn_pairboot.PairbootWarning)
        filters = list(warnings.filters)
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(run, range(8)))
        assert warnings.filters == filters
        np.testing.assert_array_equal(together, [run(seed) for seed in range(8)])


def test_a_killed_worker_is_an_error_and_the_next_fit_works():
    parent = os.getpid()
    fatal = make_scorer(lambda y, p: 0.0 if os.getpid() == parent else os._exit(1))
    with pytest.raises(TerminatedWorkerError):
        compare(*binary_cohort(), scoring=fatal, n_jobs=2)
    assert len(compare(*binary_cohort(), scoring=SCORING, n_jobs=2, n_resamples=100).results_) == 3


def test_the_bar_appears_on_long_runs_only(capsys, monkeypatch):
    monkeypatch.setattr(parallel, "_QUIET_SECONDS", 1e9)
    compare(*binary_cohort(), scoring="roc_auc", verbose="auto")
    assert not capsys.readouterr().err
    monkeypatch.setattr(parallel, "_QUIET_SECONDS", 0)
    compare(*binary_cohort(), scoring="roc_auc", verbose=False)
    assert not capsys.readouterr().err
    compare(*binary_cohort(), scoring="roc_auc", verbose="auto")
    assert "100%" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_run_that_would_take_an_hour(n_jobs):
    script = f"""
        import signal
        import numpy as np
        from sklearn_pairboot import PairedBootstrapComparison
        signal.signal(signal.SIGINT, signal.default_int_handler)
        PairedBootstrapComparison(
            scoring="mean_loss", n_resamples=5_000_000, n_jobs={n_jobs}, verbose=True
        ).fit(np.arange(1_000_000.0))
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            assert b"%" in process.stderr.read(20)  # the bar: resampling has begun
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=120)[1]
        finally:
            process.kill()


@pytest.mark.skipif(os.name != "posix", reason="sets a timer")
def test_ctrl_c_at_any_moment_leaves_the_process_alive():
    script = """
        import signal
        import numpy as np
        from sklearn_pairboot import PairedBootstrapComparison
        losses = np.arange(300.0)
        PairedBootstrapComparison(scoring="mean_loss").fit(losses)
        comparison = PairedBootstrapComparison(scoring="mean_loss", n_resamples=200_000)
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        for delay in np.linspace(0.002, 0.006, 300):
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, delay)
                comparison.fit(losses)
            except (KeyboardInterrupt, SystemError):  # Numba wraps one that comes as it returns
                print("stopped")
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    assert b"stopped" in subprocess.run(command, capture_output=True, check=True).stdout


def test_the_package_works_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "sklearn_pairboot"
    source = Path(sklearn_pairboot.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place blocks root too, as permissions would not.
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    blocked = str(package / "__pycache__" / "home")
    script = (
        "import sklearn_pairboot as p; print(p.__file__);"
        "print(p.PairedBootstrapComparison(scoring='mean_loss').fit(range(50)).scores_.score[0])"
    )
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
    environment |= {"HOME": blocked, "XDG_CACHE_HOME": blocked}
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    assert output.split("\n")[:2] == [str(package / "__init__.py"), "24.5"]
