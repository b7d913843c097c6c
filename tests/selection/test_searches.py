"""from_search compares what the search chose, by what it scored."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_pairboot import PairedBootstrapComparison

X, y = load_diabetes(return_X_y=True)
GRID = {"alpha": [0.01, 0.1, 1, 10, 100]}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")


@pytest.mark.parametrize("scoring", ["r2", ["r2", "neg_mean_absolute_error"]])
@pytest.mark.parametrize(
    ("chosen", "expected"), [(3, ["10", "0.01", "0.1"]), (1, ["0.1", "0.01", "1"])]
)
def test_what_a_function_chose_is_the_baseline(scoring, chosen, expected):
    search = GridSearchCV(Ridge(), GRID, scoring=scoring, refit=lambda _: chosen).fit(X, y)
    found = PairedBootstrapComparison.from_search(search, top=3, n_resamples=4).fit(X, y)
    assert found.scores_.model.tolist() == [f"alpha={alpha}" for alpha in expected]
    assert set(found.results_.baseline) == {f"alpha={search.best_params_['alpha']}"}


def test_the_name_of_a_searchs_own_metric_is_not_taken_for_a_known_one():
    def scorer(model, X, y):
        return {"other": 0.0, "r2": -np.abs(model.predict(X) - y).max()}

    search = GridSearchCV(Ridge(), GRID, scoring=scorer, refit="r2").fit(X, y)
    found = PairedBootstrapComparison.from_search(search, top=1, cv=KFold(3)).fit(X, y)
    expected = cross_val_score(search.best_estimator_, X, y, scoring="neg_max_error", cv=3)
    np.testing.assert_allclose(found.replicates_[:, 0], expected)


def test_candidates_that_print_alike_are_kept_apart():
    class Step(FunctionTransformer):
        def __repr__(self):
            return "Step"

    model = Pipeline([("step", "passthrough"), ("ridge", Ridge())])
    search = GridSearchCV(model, {"step": [Step(np.sin), Step(np.cos), Step(np.sin)]}).fit(X, y)
    candidates = PairedBootstrapComparison.from_search(search).estimators
    assert [candidate[0].func for candidate in candidates.values()] == [np.sin, np.cos]


@pytest.mark.filterwarnings("ignore")
def test_an_optuna_search_is_told_the_remedy():
    optuna = pytest.importorskip("optuna")

    class OptunaSearchCV(GridSearchCV):
        __module__ = "optuna_integration.sklearn"

    for search in (optuna.create_study(), OptunaSearchCV(Ridge(), GRID).fit(X, y)):
        with pytest.raises(TypeError, match=r"not Optuna's.*set_params\(\*\*t\.params\)"):
            PairedBootstrapComparison.from_search(search)
