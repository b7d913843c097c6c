"""With memory, one more model fits that model alone, and one more metric fits nothing."""

import functools
import os
import threading
from collections import Counter
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import ExtraTreeClassifier

from sklearn_pairboot._refit.digests import read_sources
from sklearn_pairboot._refit.fitting import Fitter
from tests.helpers import codes, compare
from tests.refit.spies import Spy, logged, with_ids

X, y = with_ids()
OPTIONS = {"scoring": "accuracy", "refit": True, "n_resamples": 4}
SCHEMES = [
    {},
    {"refit": "out-of-bag"},
    {"refit": ".632+"},
    {"cv": [(np.arange(50), np.arange(50, 90))]},
]
SETTINGS = {}


@pytest.fixture
def fits(monkeypatch):
    """The fits by model, counted from outside the models."""
    counted, fit = Counter(), Fitter.fit

    def counting(self, recipe):
        counted[recipe.name] += 1
        return fit(self, recipe)

    monkeypatch.setattr(Fitter, "fit", counting)
    SETTINGS.clear()
    return counted


def rerun(fits, folder, models, data=X, **options):
    """The fits of a run from `folder`, whose numbers must be those of a run without it."""
    options = OPTIONS | options
    fits.clear()
    found = compare(data, y, models, memory=folder, **options)
    made, expected = dict(fits), compare(data, y, models, **options)
    np.testing.assert_array_equal(found.replicates_, expected.replicates_)
    pd.testing.assert_frame_equal(found.results_, expected.results_)
    if options.get("keep"):
        for table in ("fold_params_", "fold_predictions_", "fold_scores_"):
            pd.testing.assert_frame_equal(getattr(found, table), getattr(expected, table))
    return made


def pipelines():
    def scaled(model):
        return make_pipeline(StandardScaler(), FunctionTransformer(lambda X: X[:, 1:]), model)

    search = GridSearchCV(ExtraTreeClassifier(), {"max_depth": [1, 3]}, cv=2)
    return {"bayes": scaled(GaussianNB()), "tuned": scaled(search), "new": scaled(Spy())}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_one_more_model_is_fitted_alone_and_one_more_metric_fits_nothing(tmp_path, fits, scheme):
    models, scheme = pipelines(), scheme | {"groups": np.arange(90) % 50 + 50 * (X[:, 0] > 49)}
    two = {name: models[name] for name in ("bayes", "tuned")}
    n_fits = rerun(fits, tmp_path, two, **scheme)["bayes"]
    scoring = {
        "needs probabilities": "brier_score",
        "own function": make_scorer(lambda y, p: np.mean(y * p), response_method="predict_proba"),
        "needs the model": lambda model, X, y: model[0].mean_[1] + model.score(X, y),
    }
    assert rerun(fits, tmp_path, two, scoring=scoring, keep=True, **scheme) == {}
    assert rerun(fits, tmp_path, dict(reversed(models.items())), **scheme) == {"new": n_fits}


def test_a_large_model_is_stored_only_for_a_metric_that_reads_it(tmp_path, fits):
    class Large(LogisticRegression):
        def fit(self, X, y):
            self.ballast_ = np.zeros(2**18)
            return super().fit(X, y)

    models = {"large": Large(), "small": GaussianNB()}
    rerun(fits, tmp_path, models)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.pkl")) < 2**18
    assert rerun(fits, tmp_path, models, scoring=["roc_auc", "log_loss"]) == {}
    for expected in ({"large": 4}, {}):
        made = rerun(fits, tmp_path, models, scoring=lambda model, X, y: model.score(X, y))
        assert made == expected


def test_a_model_that_logs_its_fits_is_not_taken_for_edited(tmp_path):
    for scoring in ("accuracy", "roc_auc", "log_loss"):
        compare(X, y, Spy(), memory=tmp_path, **OPTIONS | {"scoring": scoring})
        assert len(logged("fit")) == 4


def test_workers_store_models_that_this_process_can_read(tmp_path, fits):
    class Local(GaussianNB):
        pass

    models = pipelines() | {"new": Local()}
    compare(X, y, models, memory=tmp_path, n_jobs=2, **OPTIONS)
    assert rerun(fits, tmp_path, models, scoring=lambda model, X, y: model.score(X, y)) == {}


def test_the_warnings_of_stored_fits_are_reported_again(tmp_path):
    runs = [compare(X, y, LogisticRegression(max_iter=1), memory=tmp_path, **OPTIONS) for _ in "ab"]
    assert "fit_warning" in codes(runs[0])
    assert runs[1].diagnostics_.equals(runs[0].diagnostics_)


def test_a_folder_of_another_format_is_not_read(tmp_path, fits, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("sklearn_pairboot._refit.store._FORMAT", 2)
        rerun(fits, tmp_path, {"a": GaussianNB()})
    assert rerun(fits, tmp_path, {"a": GaussianNB()}) == {"a": 4}


class Shifted(RegressorMixin, BaseEstimator):
    extra = 0.0

    def __init__(self, shift=lambda: 0):
        self.shift = shift

    def fit(self, X, y):
        self.level_ = y.mean() + self.shift() + self.extra
        return self

    def predict(self, X):
        return np.full(len(X), self.level_)


def from_settings():
    return SETTINGS.get("shift", 0)


cached = functools.lru_cache(0)(from_settings)


def edits(folder, monkeypatch):
    """For each way to change a fit: a model, and the edit."""
    path, helpers, cell = folder / "shift.txt", ModuleType("helpers"), [0]
    path.write_text("0")
    name, helpers.shift = str(path), 0
    code = {"__name__": "notebook"}
    exec("def inner(): return 0\ndef outer(): return inner()", code)

    def write():
        path.write_text("1")

    def configure():
        SETTINGS["shift"] = 1

    def patch():
        monkeypatch.setattr(Ridge, "fit", lambda self, X, y, fit=Ridge.fit: fit(self, X, y + 1))

    return {
        "global": (Shifted(lambda: from_settings()), configure),
        "wrapped": (Shifted(lambda: cached()), configure),
        "closure": (Shifted(lambda: cell[0]), lambda: cell.insert(0, 1)),
        "module": (Shifted(lambda: helpers.shift), lambda: setattr(helpers, "shift", 1)),
        "class": (Shifted(), lambda: monkeypatch.setattr(Shifted, "extra", 1.0)),
        "function": (Shifted(code["outer"]), lambda: exec("def inner(): return 1", code)),
        "path": (Shifted(lambda: int(Path(name).read_text())), write),
        "numpy's reader": (Shifted(lambda: np.loadtxt(name[:-1] + "t")), write),
        "environment": (
            Shifted(lambda: int(os.environ.get("SHIFT", "0"))),
            lambda: monkeypatch.setenv("SHIFT", "1"),
        ),
        "library": (Ridge(), patch),
    }


WAYS = ["global", "closure", "module", "class", "function", "path", "numpy's reader"]


@pytest.mark.parametrize("way", [*WAYS, "wrapped", "environment", "library"])
def test_an_edit_that_comes_with_a_new_metric_refits_that_model(tmp_path, fits, monkeypatch, way):
    model, edit = edits(tmp_path, monkeypatch)[way]
    models = {"edited": model, "other": make_pipeline(GaussianNB())}
    rerun(fits, tmp_path, models, scoring="mean_absolute_error")
    edit()
    assert rerun(fits, tmp_path, models, scoring="mean_squared_error") == {"edited": 4}


@pytest.mark.parametrize("is_opaque", [False, True])
def test_an_edit_that_spares_the_first_fold_refits_all(tmp_path, fits, is_opaque):
    first, _ = next(
        compare(X, y, Shifted(), **OPTIONS | {"scoring": "mean_squared_error"}).iter_resamples()
    )

    class Selecting(Shifted):
        def fit(self, X, y):
            self.extra = 0 if np.array_equal(X[:, 0], first) else from_settings()
            return super().fit(X, y)

    model = Selecting((lambda: 0 * len(os.sep)) if is_opaque else (lambda: 0))
    options = {"models": {"a": model}, "scoring": "mean_squared_error"}
    rerun(fits, tmp_path, **options)
    SETTINGS["shift"] = 1
    check = {"a": 1} if is_opaque else {}
    assert [rerun(fits, tmp_path, **options) for _ in "ab"] == [{"a": 4}, check]
    SETTINGS["shift"] = 2
    edited = compare(X, y, {"a": model}, memory=tmp_path, **OPTIONS | {"scoring": "r2"})
    assert "outdated_memory" in codes(edited)
    SETTINGS.clear()
    assert rerun(fits, tmp_path, **options) == check


@pytest.mark.parametrize(("level", "n_fits"), [("1", 1), ("2", 4)])
def test_a_new_scorer_never_reads_a_stale_model(tmp_path, fits, monkeypatch, level, n_fits):
    class WithInterval(Shifted):
        def fit(self, X, y):
            self.width_ = y.std() * int(os.environ["LEVEL"])
            return super().fit(X, y)

    monkeypatch.setenv("LEVEL", "1")
    models = {"a": WithInterval(), "b": Shifted()}
    rerun(fits, tmp_path, models, scoring="mean_squared_error", cv=KFold(4))
    monkeypatch.setenv("LEVEL", level)
    made = rerun(
        fits, tmp_path, models, scoring=lambda m, X, y: vars(m).get("width_", 0.0), cv=KFold(4)
    )
    assert made == {"a": n_fits}


def test_a_file_behind_a_lazy_frame_is_checked(tmp_path, fits):
    (path := tmp_path / "shift.csv").write_text("shift\n0\n")
    table = pl.scan_csv(path)
    options = {"models": {"a": Shifted(lambda: table.collect().item())}, "scoring": "r2"}
    rerun(fits, tmp_path, **options)
    path.write_text("shift\n1\n")
    assert [rerun(fits, tmp_path, **options) for _ in "ab"] == [{"a": 4}, {"a": 1}]


def test_what_cannot_be_pickled_hides_no_other_edit():
    lock = threading.Lock()
    model = Shifted(lambda: lock and from_settings())
    SETTINGS["shift"] = 0
    before, again = read_sources(model, X), read_sources(model, X)
    SETTINGS["shift"] = 1
    assert before == again != read_sources(model, X)
    assert not before.is_whole


@pytest.mark.parametrize("name", ["LGBMClassifier", "XGBClassifier", "CatBoostClassifier"])
def test_boosters_need_no_check_by_a_fit(name):
    package = pytest.importorskip({"L": "lightgbm", "X": "xgboost", "C": "catboost"}[name[0]])
    assert read_sources(getattr(package, name)(), X).is_whole


class Jitter(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.scale_ = np.random.random(X.shape[1])  # noqa: NPY002
        return self

    def transform(self, X):
        return X * self.scale_


def test_a_models_scores_do_not_depend_on_the_others():
    def shift():
        return np.random.random()  # noqa: NPY002

    models = {
        "global": Shifted(shift),
        "shares a step": make_pipeline(Jitter(), Shifted(shift)),
        "forest": make_pipeline(Jitter(), ExtraTreesRegressor(2)),
    }
    options = OPTIONS | {"scoring": "mean_squared_error"}
    alone = np.hstack([compare(X, y, {k: m}, **options).replicates_ for k, m in models.items()])
    np.testing.assert_allclose(compare(X, y, models, **options).replicates_, alone, rtol=1e-12)
    backwards = compare(X, y, dict(reversed(models.items())), **options)
    np.testing.assert_allclose(backwards.replicates_, alone[:, ::-1], rtol=1e-12)
