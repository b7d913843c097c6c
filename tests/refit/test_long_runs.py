"""Workers, failures, warnings, and resuming."""

import gc
import os
import warnings
import weakref

import joblib
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB

from tests.helpers import compare
from tests.refit.spies import Spy, with_ids

X, y = with_ids()
UNSEEDED = {
    "bayes": GaussianNB(),
    "forest": GridSearchCV(RandomForestClassifier(2), {}, cv=KFold(2, shuffle=True)),
}
OPTIONS = {"scoring": "brier_score", "refit": "out-of-bag", "n_resamples": 6}


class Moody(Spy):
    """Fails where its training rows hold all of the first `c`."""

    def fit(self, X, y, sample_weight=None):
        if np.isin(np.arange(self.c), X[:, 0]).all():
            raise ZeroDivisionError("the first rows")
        return super().fit(X, y)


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
    monkeypatch.setattr("sklearn_pairboot._refit.run._WORTH_PROCESSES", 0)
    assert processes(-1) == ([True] + [joblib.cpu_count() == 1] * 5, expected)


def test_a_failed_fit_is_undefined_for_both_models():
    found = compare(X, y, {"a": Spy(), "b": Moody(5)}, **OPTIONS | {"n_resamples": 50})
    fails = np.array([np.count_nonzero(train < 5) == 5 for train, _ in found.iter_resamples()])
    assert 0 < fails.sum() < 10
    np.testing.assert_array_equal(np.isnan(found.replicates_).T, [fails, fails])
    assert found.undefined_[["reason", "count"]].values.tolist() == [
        ["Fitting 'b' failed: ZeroDivisionError: the first rows", fails.sum()]
    ]


@pytest.mark.parametrize("refit", ["out-of-bag", "cv", ".632+"])
def test_if_all_fits_fail_the_error_itself_is_raised(refit):
    with pytest.raises(ZeroDivisionError, match="the first rows"):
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
