"""A metric of values per row equals its definition on the rows of every resample."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import make_scorer, mean_tweedie_deviance, recall_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from sklearn_pairboot import (
    Blocks,
    PairbootWarning,
    PairedBootstrapComparison,
    PairedBootstrapSelector,
    ScorerPair,
    as_scorer,
    at_threshold,
    make_metric,
    read_json,
)
from tests.helpers import binary_cohort, compare

RISKS, Y = binary_cohort()
N = len(Y)
FLAGS = {name: (risk > 0.3).astype(int) for name, risk in RISKS.items()}
RNG = np.random.default_rng(1)
AMOUNT, WEIGHT, SEX = RNG.gamma(2, 50, N), RNG.uniform(0.5, 2, N), RNG.choice(["f", "m"], N)
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(N) // 8, "D")
X = np.column_stack([RISKS["new"], RNG.normal(size=N)])
MODELS = {"tree": DecisionTreeClassifier(max_depth=2, random_state=0), "lr": LogisticRegression()}
FEW = {"n_resamples": 100}
PASSED = {"score_params": {"amount": AMOUNT}}
ENDS = ["ci_low", "ci_high"]
DESIGNS = {
    "rows": {},
    "groups": {"groups": np.arange(N) // 3},
    "crossed": {"groups": {"a": np.arange(N) // 10, "b": np.arange(N) % 50}},
    "strata": {"stratify": SEX},
    "weights": {"sample_weight": WEIGHT * (np.arange(N) % 9 > 0)},
    "dates": {"dates": DATES},
    "blocks": {"dates": DATES, "resampling": Blocks(3)},
}


def caught(y, flagged, amount):
    return amount * y * flagged, amount * y


def plain_caught(y, flagged, amount, sample_weight=None):
    weight = amount if sample_weight is None else amount * sample_weight
    return weight @ (y * flagged) / (weight @ y)


def squared(y, prediction):
    return (y - prediction) ** 2


CAUGHT = make_metric(caught, np.divide, direction="higher")


class Unfittable(DummyClassifier):
    def fit(self, X, y, **params):
        pytest.fail("Bad input must be refused before any fit.")


@pytest.mark.parametrize("scoring", [CAUGHT, make_scorer(plain_caught)], ids=["metric", "scorer"])
@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_columns_follow_their_rows_into_every_resample_and_segment(scoring, design):
    found = compare(FLAGS, Y, scoring=scoring, by=SEX, **PASSED, **design, **FEW)
    weight = AMOUNT * design.get("sample_weight", 1)
    for replicates, rows in zip(found.replicates_[:3], found.iter_resamples(), strict=False):
        expected = [
            recall_score(Y[own], flags[own], sample_weight=weight[own])
            for own in (rows, rows[SEX[rows] == "f"], rows[SEX[rows] == "m"])
            for flags in FLAGS.values()
        ]
        assert_allclose(replicates, expected)


def assert_same_intervals(own, built_in, rtol=1e-9):
    assert_allclose(own.results_[ENDS], built_in.results_[ENDS], rtol=1e-9)
    assert_allclose(own.scores_[ENDS], built_in.scores_[ENDS], rtol=rtol)
    assert list(own.results_.verdict) == list(built_in.results_.verdict)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_a_brier_score_of_rare_events_has_the_built_in_interval(method, design):
    risks, y = binary_cohort(prevalence=0.02, seed=1)
    metric = make_metric(squared, direction="lower", response_method=method)
    own, built_in = (compare(risks, y, scoring=s, **design) for s in (metric, "brier_score"))
    assert "rare outcomes" in set(own.widenings_.part)
    # Own scores stretch on the log scale, where the built-in one knows an upper bound too.
    assert_same_intervals(own, built_in, rtol=0.01)


def tweedie(y, mean):
    return 4 * (y / np.sqrt(mean) + np.sqrt(mean) - 2 * np.sqrt(y))


@pytest.mark.parametrize("is_refitted", [False, True])
def test_a_tweedie_deviance_of_large_claims_has_the_built_in_interval(is_refitted):
    rng = np.random.default_rng(0)
    exposure = rng.uniform(0.2, 1, N) * (np.arange(N) % 20 > 0)
    y = (rng.random(N) < RISKS["new"] * exposure) * rng.lognormal(0, 1.5, N)
    models = {"a": PoissonRegressor(alpha=10), "b": PoissonRegressor(alpha=0.01)}
    inputs = (X, y, models) if is_refitted else (RISKS, y)
    options = {"refit": True, "n_resamples": 20} if is_refitted else {}
    own, built_in = (
        compare(*inputs, scoring=scoring, exposure=exposure, **options)
        for scoring in (
            make_metric(tweedie, direction="lower"),
            make_scorer(mean_tweedie_deviance, power=1.5),
        )
    )
    assert "rare outcomes" in set(own.widenings_.part)
    assert_same_intervals(own, built_in)


def test_shares_have_the_exact_limits_of_the_built_in_ones():
    flags = {"a": np.where(np.arange(N) % 60 == 0, 0, Y), "b": Y}
    right = make_metric(lambda y, flagged: y == flagged, direction="higher")
    assert_same_intervals(*(compare(flags, Y, scoring=s) for s in (right, "accuracy")))
    own = compare(flags, Y, scoring=CAUGHT, **PASSED)
    assert own.scores_.ci_low[1] < 0.99
    assert_same_intervals(own, compare(flags, Y, scoring="recall", sample_weight=AMOUNT))


def test_values_of_either_sign_are_not_clipped():
    metric = make_metric(lambda y, risk: risk - y - 1, direction="lower")
    assert (compare(RISKS, Y, scoring=metric, **FEW).scores_.ci_high < -0.9).all()


def test_a_mean_has_a_t_interval():
    metric = make_metric(squared, direction="lower")
    options = {"method": "t", "sample_weight": WEIGHT, **FEW}
    assert_same_intervals(
        *(compare(RISKS, Y, scoring=s, **options) for s in (metric, "brier_score"))
    )


def test_a_gap_between_groups_at_a_threshold():
    def rates(y, flagged, sex):
        return [(sex == s) * y * hit for s in "fm" for hit in (flagged, 1)]

    gap = make_metric(rates, lambda a, b, c, d: a / b - c / d, direction="lower", name="gap")
    found = compare(RISKS, Y, scoring=at_threshold(gap, 0.3), score_params={"sex": SEX}, **FEW)
    rows = next(found.iter_resamples())
    f, m = (rows[SEX[rows] == s] for s in "fm")
    expected = [recall_score(Y[f], p[f]) - recall_score(Y[m], p[m]) for p in FLAGS.values()]
    assert_allclose(found.replicates_[0], expected)
    assert "gap" in found.summary()
    assert read_json(found.to_json()).summary() == found.summary()
    assert "gap" in found.to_html()


@pytest.mark.parametrize(
    "combine", [np.divide, np.subtract, lambda a, b: a / (b + 1), lambda a, b: a / np.fmin(b, 40)]
)
def test_combine_gets_means_whether_or_not_their_scale_matters(combine):
    metric = make_metric(caught, combine, direction="higher")
    found = compare(FLAGS, Y, scoring=metric, sample_weight=WEIGHT, **PASSED, **FEW)
    rows = next(found.iter_resamples())
    values = [np.array(caught(Y, flags, AMOUNT))[:, rows] for flags in FLAGS.values()]
    expected = [combine(*np.average(own, axis=1, weights=WEIGHT[rows])) for own in values]
    assert_allclose(found.replicates_[0], expected)


def wrong_words(said, heard):
    pairs = [(a.split(), b.split()) for a, b in zip(said, heard, strict=True)]
    return [(len(set(a) - set(b)), len(a)) for a, b in pairs]


class Deaf(sklearn.base.BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return [" ".join(text.split()[1:]) for text in X]


def test_texts_are_scored_frozen_refitted_and_as_a_scorer():
    said = [" ".join(f"w{i + j}" for j in range(2 + i % 4)) for i in range(60)]
    metric = make_metric(wrong_words, np.divide, direction="lower")
    heard = {"deaf": Deaf().predict(said), "mute": [""] * 60}
    assert_allclose(compare(heard, said, scoring=metric, **FEW).scores_.score, [1 / 3.5, 1])
    assert_allclose(as_scorer(metric)(Deaf(), said, said), -1 / 3.5)
    refitted = compare(said, said, Deaf(), scoring=metric, refit=True, cv=KFold(3))
    assert_allclose(refitted.scores_.score, 1 / 3.5)


def test_a_cost_matrix_need_not_take_made_up_outcomes():
    y = np.where(np.arange(N) % 25 == 0, 1 + np.arange(N) % 3, 0)
    costs, guesses = np.arange(16).reshape(4, 4), {"a": 0 * y, "b": np.roll(y, 1)}
    found = compare(guesses, y, scoring=make_metric(lambda y, p: costs[y, p], direction="lower"))
    assert_allclose(found.scores_.score, [costs[y, p].mean() for p in guesses.values()])


def test_named_classes_give_the_probability_of_the_event():
    y = np.where(Y, "bad", "good")
    metric = make_metric(
        lambda y, p: squared(y == "bad", p), direction="lower", response_method="predict_proba"
    )
    model = LogisticRegression().fit(X, y)
    expected = squared(Y, model.predict_proba(X)[:, 0]).mean()
    found = compare(X, y, model, scoring=metric, pos_label="bad", **FEW)
    assert_allclose(found.scores_.score, expected)
    assert_allclose(as_scorer(metric, pos_label="bad")(model, X, y), -expected)
    with pytest.raises(ValueError, match="has no pos_label argument"):
        compare(RISKS, Y, scoring=metric, pos_label=0)


@pytest.mark.parametrize("stack", [tuple, list, np.array, np.column_stack])
@pytest.mark.parametrize("n", [2, 7])
def test_several_values_may_stand_either_way(stack, n):
    metric = make_metric(lambda y, p: stack([y, p]), np.subtract, direction="higher")
    y = np.arange(n) + 0.5
    assert_allclose(compare({"a": y**2}, y, scoring=metric, **FEW).scores_.score, np.mean(y - y**2))


def test_a_function_may_change_its_arguments():
    def careless(y, flagged, **columns):
        columns["amount"] *= y
        y *= flagged
        return columns["amount"] * y, columns["amount"]

    scoring = [make_metric(careless, np.divide, direction="higher"), CAUGHT]
    scores = compare(FLAGS, Y, scoring=scoring, **PASSED, **FEW).scores_.score.to_numpy()
    assert_allclose(scores[:2], scores[2:])


@pytest.mark.parametrize("scoring", [CAUGHT, make_scorer(plain_caught)], ids=["metric", "scorer"])
def test_columns_follow_their_rows_into_folds(scoring):
    options = {"refit": True, "cv": 4, "n_resamples": 8, "groups": np.arange(N) // 2}
    found = compare(X, Y, MODELS, scoring=scoring, **PASSED, **options)
    for replicates, (train, test) in zip(found.replicates_, found.iter_resamples(), strict=True):
        flags = [clone(m).fit(X[train], Y[train]).predict(X[test]) for m in MODELS.values()]
        assert_allclose(replicates, [plain_caught(Y[test], f, AMOUNT[test]) for f in flags])


@pytest.mark.parametrize(
    "options",
    [
        {"refit": "out-of-bag"},
        {"refit": ".632+"},
        {"refit": True, "cv": [(np.arange(200), np.arange(200, N))]},
        {"refit": True, "dates": DATES, "by": SEX},
    ],
)
def test_every_refit_gives_what_it_gives_a_built_in_metric(options):
    metric = make_metric(
        lambda y, p, copy: squared(copy, p), direction="lower", response_method="predict_proba"
    )
    options = options | {"n_resamples": 20}
    own = compare(X, Y, MODELS, scoring=metric, score_params={"copy": Y}, **options)
    built_in = compare(X, Y, MODELS, scoring="brier_score", **options)
    assert_allclose(own.replicates_, built_in.replicates_)
    assert_allclose(own.results_[ENDS], built_in.results_[ENDS])


def test_memory_tells_one_column_from_another(tmp_path):
    options = {"scoring": CAUGHT, "refit": True, "cv": 3, "n_resamples": 6}
    compare(X, Y, MODELS, memory=tmp_path, **PASSED, **options)
    other = {"score_params": {"amount": WEIGHT}, **options}
    stored, fresh = compare(X, Y, MODELS, memory=tmp_path, **other), compare(X, Y, MODELS, **other)
    assert_allclose(stored.replicates_, fresh.replicates_)
    assert_allclose(pickle.loads(pickle.dumps(stored)).replicates_, fresh.replicates_)


@pytest.mark.filterwarnings("ignore::sklearn_pairboot.PairbootWarning")
def test_the_selector_chooses_by_a_column():
    models = {"never": DummyClassifier(), "lr": LogisticRegression()}
    selector = PairedBootstrapSelector(models, scoring=CAUGHT, n_resamples=20, random_state=0)
    assert selector.fit(X, Y, **PASSED).best_name_ == "lr"


def test_a_search_routes_columns_to_the_scorer():
    search = GridSearchCV(MODELS["tree"], {"max_depth": [1, 3]}, scoring=as_scorer(CAUGHT), cv=3)
    with pytest.raises(ValueError, match="only metadata routing can bring"):
        clone(search).set_params(error_score="raise").fit(X, Y)
    with pytest.raises(ValueError, match="GridSearchCV whose scorer needs 'amount'"):
        compare(X, Y, search, scoring=CAUGHT, refit=True, **PASSED)
    with sklearn.config_context(enable_metadata_routing=True):
        plain = make_scorer(plain_caught).set_score_request(amount=True)
        search.fit(X, Y, amount=AMOUNT)
        expected = cross_val_score(
            search.best_estimator_, X, Y, scoring=plain, cv=3, params={"amount": AMOUNT}
        )
        assert_allclose(search.best_score_, expected.mean())
        options = {"refit": True, "cv": 3, "n_resamples": 3, **PASSED}
        nested = compare(X, Y, search, scoring=CAUGHT, **options)
        train, test = next(nested.iter_resamples())
        tuned = clone(search).fit(X[train], Y[train], amount=AMOUNT[train])
        assert_allclose(nested.replicates_[0], plain(tuned, X[test], Y[test], amount=AMOUNT[test]))
        with pytest.warns(PairbootWarning, match="selected_on_these_rows"):
            PairedBootstrapComparison.from_search(search, n_resamples=10).fit(X, Y, **PASSED)


def test_scorers_get_what_they_request():
    def optional(y, flagged, amount=None):
        return recall_score(y, flagged, sample_weight=amount)

    with sklearn.config_context(enable_metadata_routing=True):
        scoring = {
            "aliased metric": as_scorer(CAUGHT).set_score_request(amount="cost"),
            "aliased scorer": make_scorer(optional).set_score_request(amount="cost"),
            "as weights": make_scorer(recall_score).set_score_request(sample_weight="cost"),
            "declined": make_scorer(optional).set_score_request(amount=False),
            "by name": CAUGHT,
        }
        columns = {"amount": AMOUNT, "cost": WEIGHT}
        found = compare({"a": FLAGS["new"]}, Y, scoring=scoring, score_params=columns, **FEW)
    expected = [optional(Y, FLAGS["new"], w) for w in (WEIGHT, WEIGHT, WEIGHT, None, AMOUNT)]
    assert_allclose(found.scores_.score, expected)


def test_a_pair_reads_the_columns_of_both_sides():
    found = compare(FLAGS, Y, scoring=ScorerPair("recall", CAUGHT), **PASSED, **FEW)
    expected = [recall_score(Y, FLAGS["old"]), plain_caught(Y, FLAGS["new"], AMOUNT)]
    assert_allclose(found.scores_.score, expected)


@pytest.mark.parametrize("scoring", [CAUGHT, make_scorer(plain_caught)], ids=["metric", "scorer"])
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (None, "needs 'amount'. Pass each to fit"),
        ({"amounts": AMOUNT}, "needs 'amount', but score_params holds 'amounts'"),
        ({"amount": AMOUNT, "cost": AMOUNT}, "'cost', which no metric or scorer names"),
        ({"amount": AMOUNT, "sample_weight": WEIGHT}, "Pass it to fit as sample_weight"),
        ({"amount": AMOUNT[1:]}, r"score_params\['amount'\] has 399 rows"),
        ({"amount": pd.Series(AMOUNT)[::-1]}, "same index labels in another order"),
        ({"amount": np.where(Y, AMOUNT, np.nan)}, r"score_params\['amount'\] has \d+ missing"),
        ({"amount": "amount"}, "must hold one value per row"),
        (AMOUNT, "score_params must be a dict"),
    ],
)
def test_bad_columns_are_refused_before_any_fit(scoring, columns, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(X, pd.Series(Y), Unfittable(), scoring=scoring, refit=True, score_params=columns)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"per_row": "squared"}, "per_row must be a function"),
        ({"per_row": lambda y: y}, "per_row must be a function"),
        ({"per_row": plain_caught}, "has a sample_weight parameter"),
        ({"direction": "minimize"}, "direction must be 'higher' or 'lower'"),
        ({"response_method": "proba"}, "response_method must be"),
        ({"name": 3}, "name must be text"),
        ({"combine": "ratio"}, "combine must be a function"),
        ({"combine": lambda a, b: max(a, b)}, "elementwise functions"),
        ({"combine": lambda a, b: np.max([a, b])}, "elementwise functions"),
        ({"combine": lambda a: a / a.sum()}, "elementwise functions"),
    ],
)
def test_bad_definitions_are_refused_at_once(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_metric(**{"per_row": squared, "direction": "lower"} | arguments)


@pytest.mark.parametrize(
    ("per_row", "combine", "message"),
    [
        (lambda y, p: squared(y, p).mean(), None, "but returned one value"),
        (lambda y, p: p[y == 1], None, "but returned another shape"),
        (lambda y, p: (y, p), None, "returns 2 values a row. Pass combine"),
        (lambda y, p: (y, p, 1), np.divide, "combine must take 3 argument"),
        (lambda y, p: p / y, None, r"model 'old'.* NaN or infinite \(first: inf"),
        (lambda y, p: y * (p > np.quantile(p, 0.9)), None, "another value among other rows"),
        (lambda y, p: p * y / y.mean(), None, "another value among other rows"),
    ],
)
def test_values_that_are_not_one_per_row_are_refused(per_row, combine, message):
    with pytest.raises(ValueError, match=message):
        compare(RISKS, Y, scoring=make_metric(per_row, combine, direction="lower"))


def test_a_regressor_is_scored_by_a_negated_loss():
    model, metric = LinearRegression().fit(X, AMOUNT), make_metric(squared, direction="lower")
    found = compare(X, AMOUNT, model, scoring=[as_scorer(metric), "neg_mean_squared_error"])
    assert_allclose(*found.scores_[["score", *ENDS]].to_numpy())
