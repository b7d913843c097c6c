"""Data as users hold it gives the clean result, or an error that names the cause."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from sklearn_pairboot import PairedBootstrapComparison
from sklearn_pairboot.survival import AUC, Brier, Concordance, Cox, IntegratedBrier, KaplanMeier
from tests.helpers import compare
from tests.survival.cohorts import HORIZONS, competing_cohort, outcome

RISKS, Y = competing_cohort()
A = RISKS["a"]


def replicates(risks=A, y=Y, scoring=None, **options):
    scoring = scoring or Brier(HORIZONS)
    return compare({"a": risks}, y, scoring=scoring, n_resamples=100, **options).replicates_


def test_every_container_of_y_gives_the_same():
    polars = pytest.importorskip("polars")
    y = Y.assign(event=Y.event > 0, centre=Y.centre.map({0: "north", 1: "south"}))
    scoring = [Brier(HORIZONS, censoring=KaplanMeier("centre"))]
    scoring.append(AUC(HORIZONS, censoring=Cox(["centre", "age"])))
    by_position = y[["event", "time", "centre", "age"]].set_axis(
        ["died", "days", "centre", "age"], axis=1
    )
    forms = [
        y.rename(columns={"time": "duration"}),
        y.convert_dtypes(),
        y.astype({"event": "float32", "time": "uint8", "centre": "category"}),
        y.astype(object),
        y.to_dict("list"),
        polars.from_pandas(y),
        by_position.to_records(index=False),
    ]
    expected = replicates(y=y, scoring=scoring)
    for form in forms:
        assert_array_equal(replicates(y=form, scoring=scoring), expected)


def test_negative_zero_is_time_zero():
    early = Y.time.where(Y.time > 1, 0).astype(float)
    assert_array_equal(
        replicates(y=Y.assign(time=early.where(early > 0, -0.0))),
        replicates(y=Y.assign(time=early)),
    )


def test_columns_named_by_horizon_are_matched_by_name():
    frame = pd.DataFrame(A, columns=HORIZONS)
    forms = [frame[[12, 4, 8]], frame[[8, 12, 4]].add_prefix("risk_"), {1: frame}, A.tolist()]
    forms += [frame.set_axis(["short", "middle", "long"], axis=1), frame.astype("Float64")]
    forms.append(pd.DataFrame(A[:, ::-1], columns=range(12, 0, -4)))
    for form in forms:
        assert_array_equal(replicates(form), replicates())
    assert_array_equal(replicates(frame, scoring=Brier(8)), replicates(A[:, 1], scoring=Brier(8)))


def test_one_score_serves_every_horizon_of_a_ranking_metric():
    scoring, score = [AUC(HORIZONS), Concordance(HORIZONS)], A[:, 1]
    expected = replicates(np.column_stack([score] * 3), scoring=scoring)
    assert_array_equal(replicates(np.log(score + 0.1), scoring=scoring), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"risks": 1 - A}, "fall with the horizon.*1 - survival"),
        ({"risks": 1 - A, "scoring": AUC(HORIZONS)}, "fall with the horizon"),
        ({"risks": 100 * A}, r"Model 'a'.*outside \[0, 1\]"),
        ({"risks": np.where(Y.index.to_numpy()[:, None] == 7, np.nan, A)}, "missing.*row 7"),
        ({"risks": A[:, :2]}, r"\(150, 3\) is needed"),
        ({"risks": A[:, 0]}, r"\(150, 3\) is needed"),
        ({"risks": pd.DataFrame(A, columns=[4, 8, 16])}, "not the horizons"),
        ({"risks": pd.DataFrame(A, columns=["t8", "t12", "t16"])}, "not the horizons"),
        ({"risks": {2: A}}, "none for the target 1"),
        ({"risks": {1: A, 2: A[1:]}}, "under 2 has 149 rows"),
        ({"risks": {1: pd.DataFrame(A)[::-1]}}, "another order"),
        ({"scoring": [Brier(HORIZONS), Brier(HORIZONS, target=2)]}, "one set of risks for both"),
        ({"scoring": [Brier(HORIZONS), AUC([1, 2, 3])]}, "for both the horizons"),
        ({"scoring": Brier(HORIZONS, target=3)}, "y holds 1, 2 as causes"),
        ({"scoring": Brier(HORIZONS, target=0)}, "target must be"),
        ({"scoring": Brier([8, 4, 12])}, "increasing order"),
        ({"scoring": Brier([4, np.nan, 12])}, "horizons has 1 missing"),
        ({"scoring": Brier(None)}, "horizons must be"),
        ({"scoring": IntegratedBrier(4)}, "at least two horizons"),
        ({"scoring": Concordance(HORIZONS, weighting="ipcw")}, "'uno' or 'harrell'"),
        ({"scoring": Concordance([4, 8, 1000])}, "beyond follow-up.*or None"),
        ({"scoring": Brier(HORIZONS, censoring="cox")}, "censoring must be"),
        ({"scoring": Brier(HORIZONS, censoring=Cox("sex"))}, "names the column 'sex'"),
        ({"scoring": Brier(HORIZONS, censoring=KaplanMeier("age"))}, r"stratum age=\d+.*up to"),
        (
            {"scoring": Brier(HORIZONS, censoring=Cox("age")), "y": Y.assign(age=Y.age.shift())},
            "'age' of y has 1 missing",
        ),
        ({"y": Y.event}, "needs the columns"),
        ({"y": None}, "needs the columns"),
        ({"y": Y.assign(duration=Y.time)}, "either 'time' or 'duration'"),
        ({"y": Y.assign(time=Y.time - 2)}, "negative times"),
        ({"y": Y.assign(time=pd.to_timedelta(Y.time, "D"))}, "times must be numbers"),
        ({"y": Y.assign(event=Y.event.shift().astype("Int64"))}, "'event' of y has 1 missing"),
        ({"y": Y.assign(event=Y.event - 1)}, "no cause"),
        ({"y": Y.assign(event=Y.event.map({0: "alive", 1: "dead", 2: "other"}))}, "Code censoring"),
        ({"exposure": Y.time}, "exposure turns totals into rates"),
        ({"method": "delong", "scoring": AUC(HORIZONS)}, "method='auto'"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        replicates(**arguments)


@pytest.mark.parametrize("horizon", [5.001, 6])
def test_a_horizon_beyond_follow_up_is_refused_with_the_usable_range(horizon):
    with pytest.raises(ValueError, match="Usable horizons are above 0 and up to 5"):
        replicates(np.full(4, 0.5), outcome([1, 2, 5, 5], [1, 1, 0, 0]), Brier(horizon))


def test_metrics_clone_pickle_and_print():
    scoring = Brier(HORIZONS, target=2, censoring=Cox(["age"]))
    text = "Brier(censoring=Cox(covariates=('age',),ties='efron'),horizons=[4,8,12],target=2)"
    copied = clone(PairedBootstrapComparison(scoring=scoring)).scoring
    for each in (copied, pickle.loads(pickle.dumps(scoring))):
        assert "".join(repr(each).split()) == text
    fitted = compare({"a": {2: A}}, Y, scoring=scoring, n_resamples=100)
    assert pickle.loads(pickle.dumps(fitted)).summary() == fitted.summary()


def test_the_fingerprint_covers_risks_by_target_and_censoring_covariates():
    def fingerprint(risks, y):
        return compare({"a": {1: risks}}, y, scoring=Brier(HORIZONS))._study.fingerprint

    first = fingerprint(A, Y)
    assert first == fingerprint(pd.DataFrame(A), Y.convert_dtypes())
    assert len({first, fingerprint(A / 2, Y), fingerprint(A, Y.assign(age=Y.age + 1))}) == 3


@pytest.mark.parametrize("other", ["mean_loss", "roc_auc", lambda estimator, X, y: 0.0])
def test_censored_and_uncensored_metrics_are_not_mixed(other):
    with pytest.raises(ValueError, match="mixes metrics of censored outcomes"):
        replicates(A[:, 1], scoring=[other, Brier(8)])
