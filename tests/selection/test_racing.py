"""A race makes fewer fits, and says no more than those fits show."""

from collections import Counter

import joblib
import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GridSearchCV, KFold, RepeatedKFold, ShuffleSplit

from sklearn_pairboot import PairedBootstrapComparison, PairedBootstrapSelector, read_json
from tests.helpers import codes, compare

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")
FITS = Counter()


class Shrunk(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1.0, needs=None):
        self.alpha, self.needs = alpha, needs

    def fit(self, X, y):
        FITS[self.alpha] += 1
        if self.needs is not None and self.needs not in y:
            raise ArithmeticError("lost")
        self.coef_ = np.linalg.solve(X.T @ X + self.alpha * np.eye(X.shape[1]), X.T @ y)
        return self

    def predict(self, X):
        return X @ self.coef_


rng = np.random.default_rng(0)
X = rng.normal(size=(200, 6))
y = X.sum(axis=1) / 2 + rng.normal(size=200)
ALPHAS = np.geomspace(1e4, 0.01, 20).tolist()
MODELS = {f"m{j}": Shrunk(alpha) for j, alpha in enumerate(ALPHAS)}
OPTIONS = {"scoring": "mean_squared_error", "random_state": 0}


def select(models=MODELS, **options):
    FITS.clear()
    return PairedBootstrapSelector(models, **OPTIONS | options).fit(X, y)


@pytest.fixture(scope="module")
def raced():
    return select(), dict(FITS)


@pytest.fixture(scope="module")
def full():
    return select(race=False)


def test_a_fifth_of_the_fits_make_the_same_choice(raced, full):
    selector, fits = raced
    assert sum(fits.values()) < 4000 / 5
    assert selector.best_name_ == full.best_name_ == selector.comparison_.confidence_set()[0]
    said = selector.comparison_.scores_.set_index("model").n_fits
    assert said.nunique() > 1
    assert said.to_dict() == selector.comparison_.design_["n_fits"]
    assert (said + (said.index == selector.best_name_)).tolist() == [fits[a] for a in ALPHAS]
    assert len(full.comparison_.replicates_) == 200
    assert "n_fits" not in full.comparison_.scores_


def test_each_interval_is_that_of_the_folds_that_both_models_ran(raced, full):
    chosen = raced[0].best_name_
    found = compare(X, y, MODELS, refit=True, race=True, baseline=chosen, **OPTIONS)
    n_fits, folds = found.design_["n_fits"], full.comparison_.replicates_
    assert n_fits == raced[0].comparison_.design_["n_fits"]
    assert not found.results_.n_undefined.any()
    assert found.undefined_.empty
    assert "undefined_replicates" not in codes(found)
    for row in found.results_.itertuples():
        n = min(n_fits[chosen], n_fits[row.challenger])
        old, new = (folds[:n, list(MODELS).index(name)] for name in (chosen, row.challenger))
        arm = stats.t.ppf(0.975, 9) * np.std(new - old, ddof=1) * np.sqrt(1 / n + 1 / 9)
        assert row.n_fits == n
        assert row.verdict != "none"
        np.testing.assert_allclose(
            [row.baseline_score, row.challenger_score, row.ci_low, row.ci_high],
            [old.mean(), new.mean(), np.mean(new - old) - arm, np.mean(new - old) + arm],
        )


def test_the_winner_is_scored_on_the_folds_that_all_models_ran(raced, full):
    folds = full.comparison_.replicates_[:10]
    picks = [np.delete(folds, k, axis=0).mean(axis=0).argmin() for k in range(10)]
    winner = raced[0].comparison_.winner_score()
    np.testing.assert_allclose(winner.score, folds[range(10), picks].mean())


def test_every_report_says_who_was_dropped_and_when(raced):
    comparison = raced[0].comparison_
    stored = read_json(text := comparison.to_json())
    assert stored.to_json() == text
    assert stored.scores_.equals(comparison.scores_)
    assert stored.design_["dropped"] == [m for m in MODELS if m not in comparison.confidence_set()]
    assert "race stopped" in " ".join(stored.summary().split())
    for report in (stored.summary(full=True), stored.to_markdown(), stored.to_html()):
        assert "ruled out and dropped after 20 fits each" in " ".join(report.split())


def test_workers_and_memory_change_nothing(raced, tmp_path):
    with joblib.parallel_config("threading"):
        runs = [select(n_jobs=2, memory=tmp_path), select(memory=tmp_path)]
    for run in runs:
        np.testing.assert_array_equal(run.comparison_.replicates_, raced[0].comparison_.replicates_)
    assert FITS.total() == 1  # on all rows


@pytest.mark.parametrize("margin", [1e-4, "2%", 0.5])
def test_a_margin_is_shown_on_the_folds_that_were_run(margin):
    selector = select(margin=margin)
    assert FITS.total() < 4000 / 5
    best = selector.comparison_.winner_score().model
    if selector.best_name_ != best:
        folds = selector.comparison_.replicates_
        own, top = (folds[:, list(MODELS).index(name)] for name in (selector.best_name_, best))
        loss = (own - top)[~np.isnan(own - top)]
        arm = stats.t.isf(0.025 / 19, 9) * loss.std(ddof=1) * np.sqrt(1 / loss.size + 1 / 9)
        assert loss.mean() + arm < (0.02 * np.nanmean(top) if margin == "2%" else margin)
    assert (selector.best_name_ == best) == (margin == 1e-4)


def test_failed_fits_are_told_from_those_that_were_spared(raced):
    chosen = raced[0].best_name_
    models = MODELS | {chosen: Shrunk(MODELS[chosen].alpha, needs=y[0])}
    found = compare(X, y, models, refit=True, race=True, keep=True, **OPTIONS)
    scores = found.scores_.set_index("model")
    assert scores.n_fits[chosen] > 10
    assert scores.n_undefined.sum() == scores.n_undefined[chosen] == scores.n_fits[chosen] // 10
    assert found.undefined_["count"].item() == scores.n_undefined[chosen]
    kept = found.fold_scores_.pivot(index="resample", columns="model", values="test_score")
    np.testing.assert_array_equal(kept[list(models)], found.replicates_)


@pytest.mark.parametrize(
    ("cv", "is_raced"),
    [(RepeatedKFold(n_repeats=6), True), (KFold(12), False), (ShuffleSplit(30), False)],
)
def test_only_whole_repeats_of_given_folds_are_spared(cv, is_raced):
    found = select({name: MODELS[name] for name in ("m0", "m19")}, cv=cv).comparison_
    assert len(found.replicates_) == (10 if is_raced else cv.get_n_splits())


def test_from_search_races_unless_more_is_asked():
    search = GridSearchCV(Shrunk(), {"alpha": ALPHAS}, cv=2).fit(X, y)
    FITS.clear()
    found = PairedBootstrapComparison.from_search(search, top=20, random_state=0).fit(X, y)
    assert FITS.total() == found.scores_.n_fits.sum() < 4000 / 5
    for options in [{"race": False}, {"scoring": ["r2", "max_error"]}, {"refit": "out-of-bag"}]:
        found = PairedBootstrapComparison.from_search(search, top=2, n_resamples=20, **options)
        assert not np.isnan(found.fit(X, y).replicates_[19]).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"refit": "out-of-bag"}, "no folds to spare"),
        ({"cv": [(np.arange(99), np.arange(99, 200))]}, "no folds to spare"),
        ({"scoring": ["r2", "max_error"]}, "several metrics"),
        ({"by": y > 0}, "Leave by out"),
        ({"race": "yes"}, "race must be"),
    ],
)
def test_what_cannot_race_is_refused_before_any_fit(options, message):
    FITS.clear()
    with pytest.raises(ValueError, match=message):
        compare(X, y, MODELS, **OPTIONS | {"refit": True, "race": True} | options)
    assert not FITS
