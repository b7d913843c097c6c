"""Columns of risks are matched by what their names say, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_pairboot.survival import AUC, Brier, Landmark, Paths, State, Transition
from tests.helpers import compare
from tests.survival.cohorts import competing_cohort, relapsing_stays

RISKS, WIDE = competing_cohort()
A, OTHER, Y = RISKS["b"], competing_cohort(2)[0]["b"], WIDE[["time", "event"]]
SINGLE = Y.assign(event=Y.event == 1)
LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table]


def replicates(risks, scoring, y=Y):
    return compare({"a": risks}, y, scoring=scoring, n_resamples=100).replicates_


def on_clock(horizons):
    """The cohort with its times 4, 8 and 12 moved to the horizons."""
    known = [0, *horizons, 10 * horizons[-1]]
    return Y.assign(time=np.interp(Y.time, [0, 4, 8, 12, 1000], known))


def frame(names, values=A):
    return pd.DataFrame(dict(zip(names, values.T, strict=True)))


@pytest.mark.parametrize(
    ("names", "horizons"),
    [
        (["risk_30d", "risk_90d", "risk_365d"], [30, 90, 365]),
        (["p_1y", "p_3y", "p_10y"], [1, 3, 10]),
        (["1 year", "2 years", "3 years"], [1, 2, 3]),
        (["risk_0.5", "risk_1.0", "risk_2"], [0.5, 1, 2]),
        (["t006", "t012", "t120"], [6, 12, 120]),
        (["Risk6M_v2", "Risk12M_v2", "Risk24M_v2"], [6, 12, 24]),
        (["xgb3_1", "xgb3_3", "xgb3_5"], [1, 3, 5]),
        (["model_1", "model_3", "model_5"], [1, 3, 5]),
        (["t1_run5", "t3_run5", "t5_run5"], [1, 3, 5]),
        (["v1.2_risk_1", "v1.2_risk_2", "v1.2_risk_3"], [1, 2, 3]),
        (["risk_cause1_1", "risk_cause1_2", "risk_cause1_3"], [1, 2, 3]),
    ],
)
def test_columns_are_matched_by_their_number(names, horizons):
    y = on_clock(horizons)
    columns = {names[i]: A[:, i] for i in (0, 2, 1)} | {"age": WIDE.age.to_numpy()}
    for library in LIBRARIES:
        found = replicates(library(columns), Brier(horizons), y)
        assert_array_equal(found, replicates(A, Brier(horizons), y))
    for column, horizon in enumerate(horizons):
        found = replicates(pd.DataFrame(columns), Brier(horizon), y)
        assert_array_equal(found, replicates(A[:, column], Brier(horizon), y))


@pytest.mark.parametrize("metric", [Brier, AUC])
@pytest.mark.parametrize(
    ("names", "horizons"),
    [
        (["risk_30d", "risk_60d", "risk_365d"], [30, 90, 365]),
        (["p_1y", "p_2y", "p_5y"], [365, 730, 1825]),
        (["risk_1", "risk_2", "risk_3"], [2, 3, 5]),
        (["risk_6m", "risk_1y", "risk_2y"], [1, 2, 6]),
        (["risk_1y", "risk_1m", "risk_5y"], [1]),
        (["old_5", "new_5", "old_3"], [5]),
        (["xgb1_3", "xgb1_5", "xgb1_7"], [1]),
        (["risk_5", "risk_5.0", "risk_7"], [5]),
        (["risk_1", "risk_2", "overall"], [1, 2, 3]),
        (["model_1", "model_2", "model_3_5"], [1, 2, 3]),
    ],
)
def test_numbers_that_are_not_the_horizons_are_refused(names, horizons, metric):
    for library in LIBRARIES:
        with pytest.raises(ValueError, match=r"not the horizons.*\.to_numpy\(\)"):
            replicates(
                library(frame(names).to_dict("list")), metric(horizons), on_clock([1, 9, 2e3])
            )


def test_columns_go_by_position_only_if_their_values_agree():
    scoring = Brier([4, 8, 12])
    for names in (["early", "middle", "late"], ["0", "1", "2"], ["V1", "V2", "V3"]):
        assert_array_equal(replicates(frame(names), scoring), replicates(A, scoring))
    assert_array_equal(replicates(pl.DataFrame(A), scoring), replicates(A, scoring))
    with pytest.raises(ValueError, match="neither their names nor rising values"):
        replicates(frame(["early", "late", "middle"], A[:, [0, 2, 1]]), scoring)
    with pytest.raises(ValueError, match="fall from the horizon 8 to 12"):
        replicates(A[:, [0, 2, 1]], scoring)
    # A model may be that poor, once the names say that it is.
    assert np.isfinite(replicates(frame([4, 8, 12], A[:, [0, 2, 1]]), scoring)).all()


def test_a_lone_column_is_refused_only_if_its_name_is_plainly_wrong():
    risk, y = pd.Series(A[:, 1]), on_clock([12, 24, 36])
    for name in ("risk_2y", "risk_24m", "pd_730d", "risk_1", "trained_on_6m", "survival_forest"):
        found = replicates(risk.rename(name), Brier(24), y)
        assert_array_equal(found, replicates(A[:, 1], Brier(24), y))
    for column in (risk.rename("risk_12m"), pl.Series("p_1y", risk)):
        with pytest.raises(ValueError, match="not the horizon 24 in any unit"):
            replicates(column, Brier(24), y)
    assert_array_equal(*(replicates(r, AUC(24), y) for r in (risk.rename("risk_12m"), risk)))


@pytest.mark.parametrize("metric", [Brier, AUC])
def test_survival_is_refused_by_name_but_not_one_minus_it(metric):
    survival = frame(["surv_4", "surv_8", "surv_12"], 1 - A)
    for table in (survival, survival[["surv_8"]], survival.surv_8):
        with pytest.raises(ValueError, match="named like a survival probability"):
            replicates(table, metric(8))
        assert_allclose(replicates(1 - table, metric(8)), replicates(A[:, 1], metric(8)))
    both = survival.join(frame(["risk_4", "risk_8", "risk_12"]))
    assert_array_equal(replicates(both, metric(8)), replicates(A[:, 1], metric(8)))


@pytest.mark.parametrize("form", ["risk_cause{}_{}", "cif{}_t{}", "Cause {} at {}"])
def test_columns_are_matched_by_their_cause(form):
    first, second = (
        frame([form.format(cause, t) for t in (4, 8, 12)], values)
        for cause, values in ((1, A), (2, OTHER))
    )
    scoring = [Brier([4, 8, 12], target=cause) for cause in (1, 2)]
    assert_array_equal(
        replicates(second.join(first), scoring), replicates({1: A, 2: OTHER}, scoring)
    )
    for wrong in (second, second.iloc[:, 1]):
        with pytest.raises(ValueError, match=r"none of which is for \[1\]"):
            replicates(wrong, AUC(8))


def test_a_column_for_each_cause_is_not_one_for_each_horizon():
    causes = frame(["cause_1", "cause_2"], np.column_stack([A[:, 1], OTHER[:, 1]]))
    assert_array_equal(replicates(causes, Brier(8)), replicates(A[:, 1], Brier(8)))
    with pytest.raises(ValueError, match=r"\(150, 2\) is needed"):
        replicates(causes, Brier([1, 2]))


def test_columns_are_matched_by_their_state():
    paths, values = Paths(relapsing_stays()), np.random.default_rng(0).random((200, 3))
    table = frame(["p_well_6", "p_ill_6", "p_dead_6"], values)
    scoring = [Brier(6, target=State(state)) for state in ("ill", "dead")]
    by_target = {State("ill"): values[:, 1], State("dead"): values[:, 2]}
    assert_array_equal(replicates(table, scoring, paths), replicates(by_target, scoring, paths))
    relapse = Brier(6, target=Transition("well", "ill"))
    for risks, wrong, message in [
        (table, Brier(6, target=State("transplant")), "none of which is for"),
        (frame(["ill_to_well_6"], values[:, :1]), relapse, "none of which is for"),
        (table, [scoring[0], relapse], "one set of risks for both"),
        (frame(["soon", "later"], values[:, :2]), Brier([3, 6], target=State("ill")), "neither"),
    ]:
        with pytest.raises(ValueError, match=message):
            replicates(risks, wrong, paths)


@pytest.mark.parametrize("y", [Y, SINGLE], ids=["competing", "single"])
@pytest.mark.parametrize("scoring", [Brier(8), AUC([1, 4, 8]), Brier([1, 4, 8])])
def test_a_dict_by_horizon_is_not_taken_for_one_by_cause(scoring, y):
    for keys in ([1, 4, 8], ["risk_1", "risk_4", "risk_8"]):
        with pytest.raises(ValueError, match=r"pandas\.DataFrame\(risks\)"):
            replicates(dict(zip(keys, A.T, strict=True)), scoring, y)


def test_risks_from_the_start_do_not_stand_in_for_a_missing_landmark():
    risks = {1: A[:, 1], (1, Landmark(2)): A[:, 0]}
    with pytest.raises(ValueError, match=r"none for the target 1 with landmark=Landmark\(time=3"):
        replicates(risks, Brier(8, landmark=Landmark(3)))


class Predicts(BaseEstimator):
    """X holds the risks, which `tamper` is given after they are read."""

    def __init__(self, shape=np.array, tamper=len):
        self.shape, self.tamper = shape, tamper

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict_risk(self, X, horizons, *, target, landmark):
        risks = self.shape(np.array(X))
        self.tamper(X)
        return risks


def scored(models, X=A, scoring=None):
    scoring = scoring or Brier([4, 8, 12])
    return compare(X, Y, models, scoring=scoring, n_resamples=100).replicates_


def test_an_estimators_columns_are_matched_by_name_too():
    shuffled = Predicts(lambda risks: frame([4, 12, 8], risks[:, [0, 2, 1]])).fit(A, Y)
    assert_array_equal(scored(shuffled), replicates(A, Brier([4, 8, 12])))
    with pytest.raises(ValueError, match="not the horizons"):
        scored(shuffled, scoring=Brier([4, 8, 10]))


def test_a_pipelines_own_predict_risk_is_not_bypassed():
    class Halved(Pipeline):
        def predict_risk(self, *arguments, **options):
            return self[-1].predict_risk(*arguments, **options) / 2

    model = Halved([("model", Predicts())]).fit(A, Y)
    assert_array_equal(scored(model), replicates(A / 2, Brier([4, 8, 12])))


def test_incidence_without_its_survival_curve_is_refused():
    class Incidence(BaseEstimator):
        fit = Predicts.fit

        def predict_cumulative_incidence(self, X, times):
            return np.stack([A, OTHER], axis=1)

    with pytest.raises(ValueError, match="survival first: here, 3 curves"):
        scored(Incidence().fit(A, Y))


def overwrite(X):
    if isinstance(X, pd.DataFrame):
        X.iloc[:, :] = 0.0
    else:
        for row in X:
            row[:] = [0.0] * len(row)
    return X


@pytest.mark.parametrize("hold", [np.array, pd.DataFrame, np.ndarray.tolist])
def test_no_model_changes_the_rows_of_the_caller_or_of_another(hold):
    scaler = StandardScaler(copy=False).fit(hold(A))
    back = FunctionTransformer(lambda scaled: scaled * scaler.scale_ + scaler.mean_)
    models = {
        "overwrites": Predicts(tamper=overwrite).fit(A, Y),
        "scales": make_pipeline(scaler, back, Predicts().fit(A, Y)),
        "plain": Predicts().fit(A, Y),
    }
    X, expected = hold(A.copy()), replicates(A, Brier([4, 8, 12]))
    assert_allclose(np.sort(scored(models, X)), np.sort(expected.repeat(3, axis=1)))
    assert_array_equal(X, A)
