"""The selector beside scikit-learn's searches and R's tune_race_anova, on real data.

python benchmarks/racing_speed.py [Rscript]

Give an Rscript that has finetune to count its fits too, which takes minutes.
"""

import harness  # isort: skip

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scenarios import logistic
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeRegressor

from sklearn_pairboot import PairedBootstrapComparison, PairedBootstrapSelector

SPLITS = np.geomspace(300, 10, 20).round().astype(int).tolist()
TREES = [{"min_samples_split": [n], "min_samples_leaf": [round(n / 3)]} for n in SPLITS]
PENALTIES = {"model": [logistic(penalty) for penalty in np.geomspace(1e3, 0.1, 20)]}


def timed(case, name, estimator, X, y, count):
    start = time.process_time()
    estimator.fit(X, y)
    harness.print_row(case, name, count(estimator), f"{time.process_time() - start:.1f} s")
    return estimator


def of_search(search):
    return len(search.cv_results_["params"]) * search.n_splits_


def of_comparison(comparison):
    return comparison.scores_.n_fits.sum() if comparison.race else 200 * len(comparison.scores_)


def of_selector(selector):
    return of_comparison(selector.comparison_)


def compare(case, model, grid, scoring, X, y, with_all_folds):
    models = {str(j): clone(model).set_params(**own) for j, own in enumerate(ParameterGrid(grid))}
    options = {"scoring": scoring, "random_state": 0}
    selector = PairedBootstrapSelector(models, **options)
    clone(selector).set_params(n_resamples=2).fit(X, y)  # loads the kernels
    timed(case, "selector", selector, X, y, of_selector)
    if with_all_folds:
        timed(case, "selector, race=False", selector.set_params(race=False), X, y, of_selector)
    for cv in (5, 10):
        search = GridSearchCV(model, grid, scoring=scoring, cv=cv)
        timed(case, f"GridSearchCV, cv={cv}", search, X, y, of_search)
    halving = HalvingGridSearchCV(model, grid, cv=5, **options)
    timed(case, "HalvingGridSearchCV, cv=5", halving, X, y, of_search)
    leaders = PairedBootstrapComparison.from_search(search, top=20, verbose=False, random_state=0)
    timed(case, "from_search(top=20)", leaders, X, y, of_comparison)


def finetune(case, rscript, X, y):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder, "rows.csv"), np.column_stack([y, X]), delimiter=",")
        command = [rscript, Path(__file__).with_suffix(".R"), path, *map(str, SPLITS)]
        found = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    harness.print_row(case, "tune_race_anova, 10 folds x 20", found[-2], f"{found[-1]} s")


if __name__ == "__main__":
    harness.print_header("20 candidates", "Method", "Fits", "CPU time")
    X, y = load_breast_cancer(return_X_y=True)
    linear = Pipeline([("model", logistic(1))])
    compare("breast cancer, logistic", linear, PENALTIES, "neg_log_loss", scale(X), y, False)
    X, y = load_diabetes(return_X_y=True)
    tree = DecisionTreeRegressor(random_state=0)
    compare("diabetes, tree", tree, TREES, "neg_root_mean_squared_error", X, y, True)
    if sys.argv[1:]:
        finetune("diabetes, tree", sys.argv[1], X, y)
