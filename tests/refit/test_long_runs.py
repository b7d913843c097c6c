"""Workers, failures, warnings, and resuming."""

import gc
import os
import signal
import subprocess
import sys
import warnings
import weakref

import joblib
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB

from tests.helpers import codes, compare
from tests.refit.spies import LOG, Spy, logged, with_ids

X, y = with_ids()
UNSEEDED = {
    "bayes": GaussianNB(),
    "forest": GridSearchCV(RandomForestClassifier(2), {}, cv=KFold(2, shuffle=True)),
}
OPTIONS = {"scoring": "brier_score", "refit": True, "n_resamples": 6}


class Moody(Spy):
    """Fails where its training rows hold row 0 at least `c` times."""

    def fit(self, X, y):
        if np.count_nonzero(X[:, 0] == 0) >= self.c:
            raise ZeroDivisionError("too much of row 0")
        return super().fit(X, y)


def shrink(risk):
    return 0.25 + risk / 2


class Shrunk(GaussianNB):
    def predict_proba(self, X):
        return shrink(super().predict_proba(X))


class Noisy(GaussianNB):
    def fit(self, X, y):
        warnings.warn(f"stopped at {X.sum():.3f}", RuntimeWarning, stacklevel=1)
        return super().fit(X, y)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_change_nothing_and_their_warnings_are_gathered_once(backend):
    models, state = UNSEEDED | {"noisy": Noisy()}, np.random.get_state()[1].copy()  # noqa: NPY002
    filters = list(warnings.filters)
    with joblib.parallel_config(backend):
        found = compare(X, y, models, n_jobs=2, **OPTIONS)
    np.testing.assert_array_equal(found.replicates_, compare(X, y, models, **OPTIONS).replicates_)
    [message] = found.diagnostics_.query("code == 'fit_warning'").message
    assert "'noisy', in 6 of 6 resamples, warned: RuntimeWarning: stopped at" in message
    assert warnings.filters == filters
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_all_cores_start_processes_only_for_enough_work(monkeypatch):
    def processes(n_jobs):
        scoring = {"pid": lambda *_: os.getpid(), "brier": "brier_score"}
        found = compare(X, y, GaussianNB(), n_jobs=n_jobs, **OPTIONS | {"scoring": scoring})
        return (found.replicates_[:, 0] == os.getpid()).tolist(), found.replicates_[:, 1].tolist()

    _, expected = processes(1)
    assert processes(-1) == ([True] * 6, expected)
    assert processes(2) == ([False] * 6, expected)
    monkeypatch.setattr("sklearn_pairboot._engine.refit.run._WORTH_PROCESSES", 0)
    assert processes(-1) == ([True] + [joblib.cpu_count() == 1] * 5, expected)


def test_a_failed_fit_is_undefined_for_both_models():
    found = compare(X, y, {"a": Spy(), "b": Moody(3)}, **OPTIONS | {"n_resamples": 50})
    fails = np.array([np.count_nonzero(train == 0) >= 3 for train, _ in found.iter_resamples()])
    assert 0 < fails.sum() < 10
    np.testing.assert_array_equal(np.isnan(found.replicates_).T, [fails, fails])
    assert found.undefined_[["reason", "count"]].values.tolist() == [
        ["Fitting 'b' failed: ZeroDivisionError: too much of row 0", fails.sum()]
    ]


@pytest.mark.parametrize("refit", [True, "cv", ".632+"])
def test_if_all_fits_fail_the_error_itself_is_raised(refit):
    with pytest.raises(ZeroDivisionError, match="too much of row 0"):
        compare(X, y, {"a": Spy(), "b": Moody(0)}, refit=refit)


def test_fitted_models_are_released_as_the_run_goes():
    alive, most = weakref.WeakSet(), []

    class Counted(GaussianNB):
        def fit(self, X, y):
            alive.add(self)
            most.append(len(alive))
            return super().fit(X, y)

    gc.disable()
    try:
        compare(X, y, Counted(), scoring="roc_auc", refit="cv", n_resamples=30)
    finally:
        gc.enable()
    assert max(most) == 1


def test_the_progress_bar_shows_the_time_remaining(capsys):
    compare(X, y, GaussianNB(), verbose=True, **OPTIONS)
    assert "6/6 [00:00<" in capsys.readouterr().err


@pytest.mark.parametrize(
    "scheme",
    [{"refit": "cv"}, {"refit": ".632+"}, {"cv": [(np.arange(50), np.arange(50, 90))]}],
)
def test_memory_extends_a_run_without_redoing_fits(tmp_path, scheme):
    options = OPTIONS | scheme
    compare(X, y, Spy(), memory=tmp_path, **options)
    LOG.clear()
    longer = compare(X, y, Spy(), memory=tmp_path, **options | {"n_resamples": 25})
    assert len(logged("fit")) == 25 - 6
    assert longer.scores_.equals(compare(X, y, Spy(), **options | {"n_resamples": 25}).scores_)


def test_memory_never_reuses_a_stale_result(tmp_path):
    def loss(power):
        return make_scorer(lambda y, p: np.mean(np.abs(y - p) ** power))

    base = {"X": X, "y": y, "estimators": Spy(), **OPTIONS, "n_resamples": 2, "scoring": loss(1)}
    compare(memory=tmp_path, **base)
    for change, n_fits in [
        ({"scoring": loss(1), "confidence_level": 0.9}, 0),
        ({"X": X + np.array([0, 0, 1e-9])}, 2),
        ({"y": y[::-1]}, 2),
        ({"estimators": Spy(c=2)}, 2),
        ({"random_state": 1}, 2),
        ({"params": {"extra": 1}}, 2),
        ({"groups": np.arange(90) // 2}, 2),
        ({"by": y}, 2),
        ({"scoring": loss(2)}, 2),
    ]:
        LOG.clear()
        compare(memory=tmp_path, **base | change)
        assert len(logged("fit")) == n_fits + 1, change  # one on which the scorer is tried
    assert "unseeded_memory" in codes(compare(memory=tmp_path, **base | {"random_state": None}))


def test_memory_notices_an_edit_to_a_function_that_a_model_calls(tmp_path, monkeypatch):
    first = compare(X, y, Shrunk(), memory=tmp_path, **OPTIONS).replicates_
    monkeypatch.setattr(shrink, "__code__", (lambda risk: risk * 0 + 0.5).__code__)
    assert (first != 0.25).all()
    assert (compare(X, y, Shrunk(), memory=tmp_path, **OPTIONS).replicates_ == 0.25).all()


def test_a_damaged_entry_is_computed_again(tmp_path):
    first = compare(X, y, Spy(), memory=tmp_path, **OPTIONS)
    max(tmp_path.rglob("output.pkl"), key=lambda path: path.stat().st_size).write_bytes(b"")
    again = compare(X, y, Spy(), memory=tmp_path, **OPTIONS)
    np.testing.assert_array_equal(again.replicates_, first.replicates_)
    assert len(logged("fit")) == 6 + 1


SCRIPT = """
import os, signal, sys
import numpy as np
from sklearn.tree import ExtraTreeClassifier
from sklearn_pairboot import PairedBootstrapComparison

fits = []

class Mortal(ExtraTreeClassifier):
    def fit(self, X, y):
        if len(fits) == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)
        fits.append(1)
        return super().fit(X, y)

X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2
def run(memory):
    options = dict(scoring="roc_auc", refit=True, n_resamples=12, random_state=0, verbose=False)
    return PairedBootstrapComparison(Mortal(), memory=memory, **options).fit(X, y).replicates_
resumed = run(sys.argv[1])
print(len(fits), np.array_equal(resumed, run(None)))
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_run_resumes(tmp_path):
    (tmp_path / "study.py").write_text(SCRIPT)

    def run(dies_after):
        command = [sys.executable, tmp_path / "study.py", tmp_path / "cache", str(dies_after)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert run(7).returncode == -signal.SIGKILL
    assert run(-1).stdout.split() == ["5", "True"]


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_dask_cluster_gives_the_same_result_and_gets_the_data_once():
    distributed = pytest.importorskip("distributed")
    sent = []

    class Counting(list):
        def __reduce__(self):
            sent.append(1)
            return list, (list(self),)

    cluster = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1"}
    options = OPTIONS | {"n_resamples": 16}
    with (
        distributed.LocalCluster(dashboard_address="127.0.0.1:0", **cluster) as local,
        distributed.Client(local),
        joblib.parallel_config("dask"),
    ):
        rows = Counting(X.tolist())
        found = compare(rows, y, UNSEEDED, n_jobs=-1, **options)
    assert len(sent) == 1
    np.testing.assert_array_equal(found.replicates_, compare(X, y, UNSEEDED, **options).replicates_)
