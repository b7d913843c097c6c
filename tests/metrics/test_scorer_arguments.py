"""What a scorer is given beside y and the predictions, and what it may do to any of it."""

import copy
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_pairboot import Blocks, ScorerPair
from tests.helpers import compare

N = 120
RNG = np.random.default_rng(0)
SEX = RNG.random(N) < 0.5
AMOUNT = RNG.gamma(2, size=N)
X = RNG.normal(size=(N, 3))
Y = X[:, 0] + SEX + RNG.normal(size=N)
MODELS = {"line": LinearRegression().fit(X, Y), "shrunk": Ridge(300).fit(X, Y)}
PREDICTIONS = {name: model.predict(X) for name, model in MODELS.items()}


def gap(y, p, sex):
    sex = np.asarray(sex).ravel()
    return (y - p)[sex].mean() - (y - p)[~sex].mean()


def assert_follows(comparison, of_rows, predictions=PREDICTIONS):
    """`of_rows(p, rows)` is the score of the predictions `p` on some rows."""
    for replicate, rows in zip(
        comparison.replicates_[:5], comparison.iter_resamples(), strict=False
    ):
        assert_allclose(replicate, [of_rows(p, rows) for p in predictions.values()])


def gap_on(p, rows):
    return gap(Y[rows], p[rows], SEX[rows])


FORMS = {
    "array": make_scorer(gap, sex=SEX),
    "list": make_scorer(gap, sex=SEX.tolist()),
    "tuple": make_scorer(gap, sex=tuple(SEX)),
    "series": make_scorer(gap, sex=pd.Series(SEX, index=np.arange(N) + 500)),
    "frame": make_scorer(gap, sex=pd.DataFrame({"sex": SEX})),
    "categorical": make_scorer(gap, sex=pd.Categorical(SEX)),
    "polars": make_scorer(gap, sex=pl.Series(SEX)),
    "polars frame": make_scorer(gap, sex=pl.DataFrame({"sex": SEX})),
    "partial": make_scorer(partial(gap, sex=SEX)),
    "leading": make_scorer(partial(lambda sex, y, p: gap(y, p, sex), SEX)),
    "default": make_scorer(lambda y, p, sex=SEX: gap(y, p, sex)),
    "zipped": make_scorer(lambda y, p, sex: gap(*map(np.array, zip(*zip(y, p, sex)))), sex=SEX),  # noqa: B905
    "callable": partial(lambda e, X, y, sex: gap(y, e.predict(X), sex), sex=SEX),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_value_per_row_follows_its_row(form):
    assert_follows(compare(X, Y, MODELS, scoring=FORMS[form], n_resamples=100), gap_on)


def test_it_follows_into_segments_and_groups():
    by, groups = X[:, 1] > 0, np.arange(N) // 3
    found = compare(PREDICTIONS, Y, scoring=FORMS["series"], by=by, groups=groups, n_resamples=100)
    rows = next(found.iter_resamples())
    parts = [rows, rows[~by[rows]], rows[by[rows]]]
    assert_allclose(
        found.replicates_[0], [gap_on(p, r) for r in parts for p in PREDICTIONS.values()]
    )


@pytest.mark.parametrize("form", ["array", "series", "zipped", "callable"])
@pytest.mark.parametrize(
    "scheme",
    [{"refit": "cv"}, {"refit": True, "cv": [(np.arange(1, N, 2), np.arange(0, N, 2))]}],
    ids=["cv", "split"],
)
def test_it_follows_under_refit(form, scheme):
    found = compare(X, Y, Ridge(), scoring=FORMS[form], n_resamples=10, **scheme)
    if scheme["refit"] == "cv":
        expected = [
            gap_on(Ridge().fit(X[train], Y[train]).predict(X), test)
            for train, test in found.iter_resamples()
        ]
        assert_allclose(found.replicates_[:, 0], expected)
    else:
        [(train, test)] = scheme["cv"]
        expected = gap_on(Ridge().fit(X[train], Y[train]).predict(X), test)
        assert_allclose(found.scores_.score, expected)


def test_an_index_that_contradicts_the_rows_is_refused():
    shuffled = pd.Series(SEX).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"'sex'.*another order"):
        compare(PREDICTIONS, pd.Series(Y), scoring=make_scorer(gap, sex=shuffled))


def test_a_table_that_is_read_by_label_stays_whole():
    def scorer(estimator, X, y, table):
        return gap(y, estimator.predict(X.to_numpy()), table.loc[X.index])

    table = pd.Series(SEX).sample(frac=1, random_state=0)
    found = compare(
        pd.DataFrame(X), Y, MODELS, scoring=partial(scorer, table=table), n_resamples=100
    )
    assert_follows(found, gap_on)


def test_constants_as_long_as_the_cohort_are_not_cut():
    y = RNG.integers(N, size=N)
    predicted = {"a": np.where(SEX, y, y[::-1]), "b": np.where(AMOUNT > 1, y, y[::-1])}
    costs, cuts, history = RNG.random(N), np.linspace(0, N, N), RNG.random(N)
    functions = [
        (lambda y, p, costs: costs[y][y != p].sum() / len(y), {"costs": costs}),
        (lambda y, p, cuts: np.mean([(abs(y - p) > c).mean() for c in cuts]), {"cuts": cuts}),
        (lambda y, p, past: abs(y - p).mean() / abs(np.diff(past)).mean(), {"past": history}),
        (
            partial(metrics.f1_score, average="macro", zero_division=0),
            {"labels": np.arange(N)[::-1]},
        ),
    ]
    for function, fixed in functions:
        found = compare(predicted, y, scoring=make_scorer(function, **fixed), n_resamples=100)
        score = partial(function, **fixed)
        assert_follows(found, lambda p, rows, f=score: f(y[rows], p[rows]), predicted)

    def both(y, p, costs, amount):
        return (costs[y] * amount * (y != p)).mean()

    found = compare(
        predicted, y, scoring=make_scorer(both, costs=costs, amount=AMOUNT), n_resamples=100
    )
    assert_follows(found, lambda p, rows: both(y[rows], p[rows], costs, AMOUNT[rows]), predicted)


def test_an_array_that_could_be_either_is_refused():
    scorer = make_scorer(lambda y, p, years: abs(y - p).sum() / years.sum(), years=AMOUNT)
    with pytest.raises(ValueError, match=r"'years'.*a column or a constant"):
        compare(PREDICTIONS, Y, scoring=scorer)


def test_weights_that_are_fixed_in_the_scorer():
    scorer = make_scorer(metrics.mean_absolute_error, sample_weight=AMOUNT)
    found = compare(PREDICTIONS, Y, scoring=scorer, n_resamples=100)
    assert_follows(found, lambda p, rows: np.average(abs(Y - p)[rows], weights=AMOUNT[rows]))
    with pytest.raises(ValueError, match="sample_weight of its own"):
        compare(PREDICTIONS, Y, scoring=scorer, sample_weight=AMOUNT)


def test_requested_metadata_reach_the_scorer():
    def worst(y, p, region=None):
        errors = pd.Series(abs(y - p))
        return errors.mean() if region is None else errors.groupby(region % 3).mean().max()

    groups = np.arange(N) // 2
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(worst).set_score_request(region="groups")
        found = compare(PREDICTIONS, Y, scoring=scorer, groups=groups, n_resamples=100)
        assert_follows(found, lambda p, rows: worst(Y[rows], p[rows], groups[rows]))
        unweighted = make_scorer(metrics.r2_score).set_score_request(sample_weight=False)
        found = compare(PREDICTIONS, Y, scoring=unweighted, sample_weight=AMOUNT, n_resamples=100)
        assert_follows(found, lambda p, rows: metrics.r2_score(Y[rows], p[rows]))


class Gap:
    sex = SEX

    def __call__(self, estimator, X, y):
        return gap(y, estimator.predict(X), self.sex)


@pytest.mark.parametrize(
    "scorer",
    [
        make_scorer(lambda y, p: gap(y, p, SEX)),
        make_scorer(lambda y, p: gap(y, p, SEX[: len(y)])),
        make_scorer(lambda y, p: np.mean([a * abs(b - c) for a, b, c in zip(AMOUNT, y, p)])),  # noqa: B905
        make_scorer(lambda y, p: (pd.Series(abs(y - p)) * pd.Series(AMOUNT)).mean()),
        make_scorer(lambda y, p: abs(y - p)[np.flatnonzero(SEX)].mean()),
        make_scorer(lambda y, p, more: gap(y, p, more["sex"]), more={"sex": SEX}),
        Gap(),
    ],
)
@pytest.mark.parametrize("design", [{}, {"resampling": Blocks(4)}, {"refit": "cv"}], ids=str)
def test_a_value_per_row_that_cannot_follow_is_refused(scorer, design):
    with pytest.raises(ValueError, match=r"make_scorer\(function, sex=array\)"):
        compare(X, Y, MODELS, scoring=scorer, **design)


@pytest.mark.parametrize("resampling", [None, Blocks(4)], ids=str)
def test_scorers_that_depend_on_order_are_not_refused(resampling):
    def drawdown(y, p):
        wealth = np.cumsum(y * np.sign(p))
        return (wealth - np.maximum.accumulate(wealth)).min()

    def tied(y, p):
        return y[np.argsort(np.sign(p), kind="stable")[:20]].mean()

    for function in (drawdown, tied):
        options = {"resampling": resampling, "n_resamples": 100}
        found = compare(PREDICTIONS, Y, scoring=make_scorer(function), **options)
        assert_follows(found, lambda p, rows, f=function: f(Y[rows], p[rows]))


def test_changes_from_row_to_row_are_not_diluted_by_copies():
    turnover = make_scorer(lambda y, p: np.abs(np.diff(p)).mean())
    scores = compare(
        PREDICTIONS, Y, scoring=turnover, resampling=Blocks(10), n_resamples=200
    ).scores_
    assert ((scores.ci_low < scores.score) & (scores.score < scores.ci_high)).all()


def test_two_arrays_that_print_alike_make_two_metrics():
    grid = np.linspace(0, 1, 2000)
    other = np.where(np.arange(2000) == 1000, 9.0, grid)

    def beyond(y, p, cuts):
        return (abs(y - p) > cuts.mean()).mean()

    for second, has_winner in ((grid.copy(), True), (other, False)):
        pair = ScorerPair(make_scorer(beyond, cuts=grid), make_scorer(beyond, cuts=second))
        found = compare(PREDICTIONS, Y, scoring=pair, n_resamples=100)
        assert ("different_metrics" in set(found.diagnostics_.code)) != has_winner


def test_a_scorer_changes_nobodys_data():
    def careless(y, p, costs, amount, sample_weight):
        for values in (y, p, costs, amount, sample_weight):
            values[:] *= 2
        return np.average(abs(y - p) * amount, weights=sample_weight) * costs[0]

    def reckless(estimator, X, y, sample_weight):
        estimator.predict(X)[:] = 0
        estimator.coef_ *= 2
        X *= 2
        return np.average(abs(y - estimator.predict(X)), weights=sample_weight)

    costs, amount, weight = np.ones(2), AMOUNT.copy(), AMOUNT + 1
    data = (X, Y, costs, amount, weight, MODELS["line"].coef_)
    before = copy.deepcopy(data)
    scoring = {
        "careless": make_scorer(careless, costs=costs, amount=amount),
        "reckless": reckless,
        "plain": lambda e, X, y, sample_weight: e.score(X, y, sample_weight=sample_weight),
    }
    found = compare(X, Y, MODELS, scoring=scoring, sample_weight=weight, n_resamples=100)
    for now, then in zip(data, before, strict=True):
        assert_array_equal(now, then)
    for replicate, rows in zip(found.replicates_[:3], found.iter_resamples(), strict=False):
        expected = [
            *(
                careless(Y[rows], p[rows], np.ones(2), amount[rows], weight[rows])
                for p in PREDICTIONS.values()
            ),
            *(reckless(copy.deepcopy(m), X[rows], Y[rows], weight[rows]) for m in MODELS.values()),
            *(m.score(X[rows], Y[rows], weight[rows]) for m in MODELS.values()),
        ]
        assert_allclose(replicate, expected)


class Cut(ClassifierMixin, BaseEstimator):
    def __init__(self, cut=0.0):
        self.cut = cut

    def fit(self, X, y):
        self.classes_ = np.array([False, True])
        return self

    def predict(self, X):
        return X[:, 0] > self.cut


def test_a_scorer_that_sets_a_parameter_and_puts_it_back():
    def at_another_cut(estimator, X, y):
        flagged = estimator.set_params(cut__cut=1.0).predict(X)
        estimator.set_params(cut__cut=0.0)
        return (flagged == y).mean()

    model = make_pipeline(StandardScaler(), Cut()).fit(X, SEX)
    found = compare(X, SEX, model, scoring=at_another_cut, n_resamples=100)
    assert_follows(found, lambda _, rows: at_another_cut(model, X[rows], SEX[rows]), {"": None})


def test_a_scorer_changes_no_list_within_a_row():
    def popped(y, p):
        return np.mean([a.pop() == b.pop() for a, b in zip(y, p, strict=True)])

    def emptied(estimator, X, y):
        flagged = estimator.predict(X)
        for row in X:
            row.clear()
        return (flagged == y).mean()

    y = [list(range(1 + i % 4)) for i in range(N)]
    predicted = [list(range(1 + i % 3)) for i in range(N)]
    before = copy.deepcopy((y, predicted))
    found = compare({"m": predicted}, y, scoring=make_scorer(popped), n_resamples=100)
    assert (y, predicted) == before
    assert_follows(found, lambda _, rows: np.mean(rows % 4 == rows % 3), {"": None})
    rows = X.tolist()
    compare(rows, SEX, LogisticRegression().fit(X, SEX), scoring=emptied, n_resamples=100)
    assert rows == X.tolist()
