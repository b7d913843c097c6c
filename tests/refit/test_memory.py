"""Stored fits are reused, but never when they are stale or damaged.

Here no digest can vouch for a model, so its witness has to. test_reuse.py is about the digest.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import sklearn_pairboot
from tests.helpers import codes, compare
from tests.refit.spies import LOG, Spy, logged, with_ids

X, y = with_ids()
OPTIONS = {"scoring": "brier_score", "refit": "out-of-bag", "n_resamples": 6}
SCHEMES = [
    {"refit": "cv"},
    {"refit": ".632+"},
    {"refit": True, "cv": [(np.arange(50), np.arange(50, 90))]},
]
CONFIG = {}
"""Stands for all that code reads and no digest sees: helpers, class attributes and files."""


@pytest.fixture(autouse=True)
def _unedited(monkeypatch):
    CONFIG.clear()
    monkeypatch.setattr("sklearn_pairboot._refit.store.read_sources", lambda *_: ("same", False))


class Configured(Spy):
    def predict_proba(self, X):
        risk = super().predict_proba(X)[:, 1]
        risk = np.where(X[:, 0] == CONFIG.get("row"), 0.99, risk) + CONFIG.get("noise", 0)
        return np.column_stack([1 - risk, risk])


def fits_of(*arguments, **options):
    LOG.clear()
    return compare(*arguments, **options), len(logged("fit"))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_longer_run_redoes_one_fit(tmp_path, scheme):
    options = OPTIONS | scheme
    compare(X, y, Spy(), memory=tmp_path, **options)
    longer, n_fits = fits_of(X, y, Spy(), memory=tmp_path, **options | {"n_resamples": 25})
    assert n_fits == 1 + 25 - 6
    fresh = compare(X, y, Spy(), **options | {"n_resamples": 25})
    assert longer.scores_.equals(fresh.scores_)
    assert codes(longer) == codes(fresh)


def test_other_inputs_start_afresh(tmp_path):
    def loss(power):
        return make_scorer(lambda y, p: np.mean(np.abs(y - p + 0.5) ** power))

    base = {"X": X, "y": y, "estimators": Spy(), **OPTIONS, "n_resamples": 2, "scoring": loss(1)}
    compare(memory=tmp_path, **base)
    for change, n_fits in [
        ({"scoring": loss(1), "confidence_level": 0.9}, 1),
        ({"X": X + np.array([0, 0, 1e-9])}, 2),
        ({"y": y[::-1]}, 2),
        ({"estimators": Spy(c=2)}, 2),
        ({"random_state": 1}, 2),
        ({"params": {"extra": 1}}, 2),
        ({"groups": np.arange(90) // 2}, 2),
        ({"by": y}, 1),
        ({"scoring": loss(2)}, 1),
    ]:
        assert fits_of(memory=tmp_path, **base | change)[1] == n_fits, change
    assert "unseeded_memory" in codes(compare(memory=tmp_path, **base | {"random_state": None}))


def assert_noticed(folder, edit, model, **options):
    options = OPTIONS | options
    before = compare(X, y, model, memory=folder, **options)
    CONFIG.update(edit)
    after = compare(X, y, model, memory=folder, **options)
    np.testing.assert_array_equal(after.replicates_, compare(X, y, model, **options).replicates_)
    assert (after.replicates_ != before.replicates_).any()
    assert "outdated_memory" in codes(after)
    return before, after


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("wrap", [lambda model: model, lambda m: FrozenEstimator(m.fit(X, y))])
def test_an_edit_to_what_a_model_reads_is_noticed(tmp_path, scheme, wrap):
    assert_noticed(tmp_path, {"noise": 1e-9}, wrap(Configured()), **scheme)


def row_tested_only_later():
    (_, first), (_, second), *_ = compare(X, y, Spy(), **OPTIONS).iter_resamples()
    return np.setdiff1d(second, first)[0]


def test_an_edit_that_spares_the_resample_that_is_checked_is_noticed(tmp_path):
    before, after = assert_noticed(tmp_path, {"row": row_tested_only_later()}, Configured())
    assert before.replicates_[0] == after.replicates_[0]


def test_an_edit_to_a_scorer_that_touches_one_row_is_noticed(tmp_path):
    def scorer(model, X, y):
        return np.mean((model.predict(X) == y) + 0.5 * (X[:, 0] == CONFIG.get("row")))

    assert_noticed(tmp_path, {"row": row_tested_only_later()}, Spy(), scoring=scorer)


def test_an_edit_to_a_model_that_memorises_its_rows_is_noticed(tmp_path):
    class Nearest(KNeighborsClassifier):
        def fit(self, X, y):
            return super(Nearest, self.set_params(p=CONFIG.get("p", 2))).fit(X[:, 1:], y)

        def predict_proba(self, X):
            return super().predict_proba(X[:, 1:])

    assert_noticed(tmp_path, {"p": np.inf}, Nearest(1), refit=".632+")


def test_an_edit_to_a_candidate_that_a_search_passed_over_is_noticed(tmp_path):
    def scorer(model, X, y):
        return model.c if model.c == 2 else CONFIG.get("loser", 0)

    search = GridSearchCV(Spy(), {"c": [1, 2]}, scoring=scorer, cv=2)
    compare(X, y, search, memory=tmp_path, **OPTIONS)
    CONFIG["loser"] = 1
    assert "outdated_memory" in codes(compare(X, y, search, memory=tmp_path, **OPTIONS))


def test_two_versions_of_the_code_share_a_folder_and_never_mix(tmp_path):
    for noise, size, n_fits in [(0, 8, 8), (0.1, 3, 3), (0.1, 6, 1 + 3), (0, 8, 1), (0.1, 8, 3)]:
        CONFIG["noise"], options = noise, OPTIONS | {"n_resamples": size}
        found, n_made = fits_of(X, y, Configured(), memory=tmp_path, **options)
        assert n_made == n_fits
        expected = compare(X, y, Configured(), **options).replicates_
        np.testing.assert_array_equal(found.replicates_, expected)


def test_rounding_is_no_edit(tmp_path):
    compare(X, y, Configured(), memory=tmp_path, **OPTIONS)
    CONFIG["noise"] = 2e-16
    assert fits_of(X, y, Configured(), memory=tmp_path, **OPTIONS)[1] == 1


def test_a_model_that_draws_at_random_is_refitted_and_told_why(tmp_path):
    class Unseeded(Spy):
        def fit(self, X, y):
            self.c = np.random.default_rng().random()
            return super().fit(X, y)

    compare(X, y, Unseeded(), memory=tmp_path, **OPTIONS)
    again, n_fits = fits_of(X, y, Unseeded(), memory=tmp_path, **OPTIONS)
    assert n_fits == 6
    assert "random_state" in again.diagnostics_.query("code == 'outdated_memory'").message.item()


def test_a_run_whose_first_fit_fails_is_checked_on_the_next(tmp_path):
    first, _ = next(compare(X, y, Spy(), **OPTIONS).iter_resamples())

    class Failing(Configured):
        def fit(self, X, y):
            if np.array_equal(X[:, 0], first):
                raise ValueError("not these rows")
            return super().fit(X, y)

    options = OPTIONS | {"n_resamples": 20}
    assert_noticed(tmp_path, {"noise": 0.1}, Failing(), **options)
    assert fits_of(X, y, Failing(), memory=tmp_path, **options)[1] == 1


def flip(content):
    middle = len(content) * 2 // 3
    return content[:middle] + bytes([content[middle] ^ 0x80]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda content: b"", flip])
def test_a_damaged_file_costs_one_fit_at_most(tmp_path, damage):
    options = OPTIONS | {"n_resamples": 3, "memory": tmp_path}
    expected = compare(X, y, Spy(), **options).replicates_
    n_fits = []
    for path in sorted(tmp_path.rglob("output.pkl")):
        path.write_bytes(damage(path.read_bytes()))
        again, n_made = fits_of(X, y, Spy(), **options)
        np.testing.assert_array_equal(again.replicates_, expected)
        n_fits.append(n_made)
    assert sorted(n_fits)[-3:] == [1, 2, 2]


def test_a_changed_prediction_that_still_unpickles_is_not_believed(tmp_path):
    expected = compare(X, y, Spy(), memory=tmp_path, **OPTIONS).replicates_
    _, test = list(compare(X, y, Spy(), **OPTIONS).iter_resamples())[3]
    risks = Spy().fit(X, y).predict_proba(X[test]).tobytes()
    [path] = (path for path in tmp_path.rglob("output.pkl") if risks in path.read_bytes())
    path.write_bytes(path.read_bytes().replace(risks, risks[8:] + risks[:8]))
    again, n_fits = fits_of(X, y, Spy(), memory=tmp_path, **OPTIONS)
    np.testing.assert_array_equal(again.replicates_, expected)
    assert n_fits == 2


def test_a_folder_that_is_damaged_throughout_fills_again(tmp_path):
    compare(X, y, Spy(), memory=tmp_path, **OPTIONS)
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        path.write_bytes(b"\xff" * 40)
    assert [fits_of(X, y, Spy(), memory=tmp_path, **OPTIONS)[1] for _ in range(2)] == [6, 1]


@pytest.mark.parametrize("room", [0, 4])
def test_a_full_folder_says_so(tmp_path, monkeypatch, caplog, room):
    memory, written = joblib.Memory(tmp_path, verbose=0), []

    def open_until_full(path, mode):
        written.extend([path] * ("w" in mode))
        if "w" in mode and len(written) > room:
            raise OSError(28, "No space left on device")
        return open(path, mode)

    monkeypatch.setattr(type(memory.store_backend), "_open_item", staticmethod(open_until_full))
    found = compare(X, y, Spy(), memory=memory, **OPTIONS)
    assert "unsaved_memory" in codes(found)
    assert caplog.text.count("could not be saved") == 1
    np.testing.assert_array_equal(found.replicates_, compare(X, y, Spy(), **OPTIONS).replicates_)


def test_a_folder_that_cannot_be_made_says_so(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="memory must be a folder that can be written to"):
        compare(X, y, GaussianNB(), memory=tmp_path / "file" / "folder", **OPTIONS)


SCRIPT = """
import os, signal, sys
import numpy as np
from scipy.stats import loguniform, randint
from sklearn.model_selection import RandomizedSearchCV
from sklearn.tree import ExtraTreeClassifier
from sklearn_pairboot import PairedBootstrapComparison

fits = []

class Mortal(RandomizedSearchCV):
    def fit(self, X, y):
        if len(fits) == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)
        fits.append(1)
        return super().fit(X, y)

X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2
space = {"ccp_alpha": loguniform(1e-4, 1e-2), "max_depth": randint(2, 6)}
model = Mortal(ExtraTreeClassifier(), space, n_iter=2, cv=2)
def run(memory):
    options = dict(scoring="roc_auc", refit=True, n_resamples=12, random_state=0, verbose=False)
    return PairedBootstrapComparison(model, memory=memory, **options).fit(X, y).replicates_
resumed = run(sys.argv[1])
print(len(fits), np.array_equal(resumed, run(None)))
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_search_over_distributions_resumes(tmp_path):
    (tmp_path / "study.py").write_text(SCRIPT)
    env = os.environ | {"PYTHONPATH": str(Path(sklearn_pairboot.__file__).parents[1])}

    def run(dies_after):
        command = [sys.executable, tmp_path / "study.py", tmp_path / "cache", str(dies_after)]
        return subprocess.run(command, capture_output=True, text=True, check=False, env=env)

    assert run(7).returncode == -signal.SIGKILL
    assert run(-1).stdout.split() == [str(1 + 12 - 7), "True"]
