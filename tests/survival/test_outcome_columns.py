"""Each column of y is understood, cannot matter, or is refused with the remedy."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from sklearn.model_selection import GridSearchCV, cross_val_score

from sklearn_pairboot.survival import (
    AUC,
    IPA,
    Brier,
    Concordance,
    Cox,
    KaplanMeier,
    Landmark,
    Paths,
    State,
)
from tests.helpers import codes, compare
from tests.survival.cohorts import by_definition, competing_cohort, outcome, relapsing_stays
from tests.survival.test_estimators import COMPETING, Logistic, X, boost

RISKS, WIDE = competing_cohort()
RISK, Y = RISKS["a"][:, 1], WIDE[["time", "event"]]
DIED = (Y.event > 0) * 1
CONTAINERS = {
    "pandas": pd.DataFrame.copy,
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "dict": lambda frame: frame.to_dict("list"),
    "structured": lambda frame: frame.to_records(index=False),
}
any_container = pytest.mark.parametrize("hold", CONTAINERS.values(), ids=CONTAINERS)


def replicates(y, scoring=None, risk=RISK, **options):
    found = compare({"a": risk}, y, scoring=scoring or Brier(8), n_resamples=100, **options)
    return found.replicates_


@any_container
def test_names_may_be_in_any_case_and_status_is_the_event(hold):
    for names in (
        ["time", "status"],
        ["Time", "STATUS"],
        ["DURATION ", "Event"],
        ["time", "cause"],
    ):
        assert_array_equal(replicates(hold(Y.set_axis(names, axis=1))), replicates(Y))


@any_container
def test_delayed_entry_under_another_name_is_refused(hold):
    names = ["START", "tstart", "entry_time", "EntryTime", "left", "t0"]
    for name in [*names, "t_in", "age_at_entry", "cohort_entry", "left_truncation", "start_days"]:
        with pytest.raises(ValueError, match=rf"'{name}' of y .*Delayed entry.*named 'entry'"):
            replicates(hold(Y.assign(**{name: Y.time * (Y.index % 3) / 4})))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y.assign(start=(Y.time / 2).where(Y.index % 9 == 0)), "Delayed entry"),
        (Y.assign(start=(Y.time / 2).astype(str)), "Delayed entry"),
        (Y.assign(start=pd.to_timedelta(Y.time / 2, "D")), "Delayed entry"),
        (Y.assign(start=Y.index % 7), "Delayed entry"),
        (Y.assign(entry=Y.index % 7), "Delayed entry"),
        (pd.DataFrame({"start": 0.5, "stop": Y.time, "event": DIED}), "Delayed entry"),
        (pd.DataFrame({"died": DIED > 0, "start": 0.5, "stop": Y.time}), "Delayed entry"),
        (Y.assign(time2=Y.time + DIED), "Interval censoring"),
        (Y.assign(Right=(Y.time + 1.0).where(DIED > 0, np.inf)), "Interval censoring"),
        (Y.assign(event=1, censored=1 - DIED), "'censored' of y may say who was censored"),
        (Y.assign(event=DIED, censored=DIED > 0), "'censored' of y may say who was censored"),
        (Y.assign(status=Y.index % 2), "'status' of y may say who was censored"),
        (Y.assign(event=DIED, cause=Y.event), "'event' and 'cause' of y differ"),
        (Y.assign(Event=DIED), "once each"),
        (Y.assign(sample_weight=WIDE.weight), r"Pass sample_weight=y\['sample_weight'\]"),
        (pd.DataFrame({"censored": DIED == 0, "time": Y.time}), "0 for the censored"),
        (pd.DataFrame({"male": WIDE.centre > 0, "time": Y.time, "died": DIED}), "needs the col"),
        (pd.DataFrame({"died": DIED > 0, "age": WIDE.age, "days": Y.time}), "needs the col"),
    ],
)
@any_container
def test_a_column_that_could_change_the_answer_is_refused(hold, y, message):
    with pytest.raises(ValueError, match=message):
        replicates(hold(y))


@any_container
def test_a_column_that_cannot_change_the_answer_is_left_alone(hold):
    y = Y.assign(
        entry=0,
        start=pd.Timestamp("2020-01-01") + pd.to_timedelta(Y.index, "D"),
        entry_year=2015 + Y.index % 3,
        age_at_entry=WIDE.age,
        stop=Y.time,
        left=Y.index % 2 == 0,
        status=Y.event + 1,
        censored=DIED == 0,
        cause=np.where(Y.event == 1, "cancer", "other"),
        weight=WIDE.weight,
    )
    assert_array_equal(replicates(hold(y)), replicates(Y))


def test_a_column_may_be_put_to_another_use_unless_it_is_plainly_the_entry():
    small = WIDE.centre * Y.time.min()
    expected = replicates(Y.assign(z=small), Brier(8, censoring=Cox("z")))
    for name in ("dose_at_start", "status"):
        found = replicates(Y.assign(**{name: small}), Brier(8, censoring=Cox(name)))
        assert_array_equal(found, expected)
    with pytest.raises(ValueError, match="Delayed entry"):
        replicates(Y.assign(start=small), Brier(8, censoring=Cox("start")))
    assert_array_equal(
        replicates(Y.assign(sample_weight=WIDE.weight), sample_weight=WIDE.weight),
        replicates(Y, sample_weight=WIDE.weight),
    )


def test_a_landmark_after_entry_gives_the_true_score_where_entry_is_delayed():
    rng, n = np.random.default_rng(0), 40_000
    rate, entry = np.exp(rng.normal(-1.5, 0.7, n)), rng.uniform(0, 4, n)
    time, risk = rng.exponential(1 / rate), 1 - np.exp(-rate * (5 - 2))
    kept, lost = (entry < time) & (entry <= 2), entry + rng.exponential(10, n)
    y = outcome(np.minimum(time, lost), time <= lost)[kept]
    found = compare(risk[kept], y, scoring=Brier(5, landmark=Landmark(2)), n_resamples=100)
    truth = np.mean(((time <= 5) - risk)[time > 2] ** 2)
    assert found.scores_.score.item() == approx(truth, abs=0.004)


@any_container
def test_codes_without_zero_are_refused_and_either_meaning_can_be_said(hold):
    y = Y.assign(event=DIED + 1)
    for unclear in (y, y.rename(columns={"event": "Status"}), Y.assign(event=Y.event + 1)):
        for target in (1, 2):
            with pytest.raises(ValueError, match=r"no 0, which is ambiguous.*\] - 1.*'cause'"):
                replicates(hold(unclear), Brier(8, target=target))
    time, is_dead = y.time.to_numpy(), DIED.to_numpy() > 0
    as_in_r = compare(RISK, hold(y.assign(event=y["event"] - 1)), scoring=Brier(8))
    assert as_in_r.scores_.score.item() == approx(
        by_definition(time, is_dead, is_dead & (time <= 8), RISK, 8)[0]
    )
    two_causes = compare(RISK, hold(y.rename(columns={"event": "cause"})), scoring=Brier(8))
    assert two_causes.scores_.score.item() == approx(
        np.mean(((~is_dead & (time <= 8)) - RISK) ** 2)
    )


@pytest.mark.parametrize("library", ["own", "hazardous"])
def test_causes_without_censoring_can_be_refitted_inside_a_search(library):
    class OnCause(Logistic):
        def fit(self, X, y):
            assert X.index.equals(y.index)
            return super().fit(X, y.rename(columns={"cause": "event"}))

    y = pd.DataFrame({"time": COMPETING.duration, "cause": COMPETING.event.replace(0, 2)})
    model = boost() if library == "hazardous" else OnCause()
    search = GridSearchCV(model, {}, scoring=Brier(0.5), cv=2, error_score="raise")
    found = compare(X, y, search, scoring=AUC(0.5), refit="cv", cv=2, n_resamples=2)
    assert found.scores_.score.item() > 0.6


def test_a_scorer_refuses_what_a_comparison_does():
    options = {"scoring": Brier(0.5), "cv": 2, "error_score": "raise"}
    with pytest.raises(ValueError, match="ambiguous"):
        cross_val_score(Logistic(), X, COMPETING.replace({"event": {0: 2}}), **options)
    with pytest.raises(ValueError, match="Delayed entry"):
        cross_val_score(Logistic(), X, COMPETING.assign(start=COMPETING.duration / 2), **options)


CAPPED = WIDE.assign(time=WIDE.time.clip(upper=8), event=WIDE.event.where(WIDE.time <= 8, 0))


def test_at_the_cap_of_follow_up_those_censored_there_are_free_of_events():
    # Censoring at 2 takes one of five, so each of the last four weighs 5/4.
    y = outcome([1, 2, 3, 5, 5, 5], [1, 0, 1, 1, 0, 0])
    found = compare([0.9, 0.5, 0.6, 0.3, 0.4, 0.1], y, scoring=[Brier(5), AUC(5)])
    brier = (0.1**2 + 1.25 * (0.4**2 + 0.7**2 + 0.4**2 + 0.1**2)) / 6
    assert_allclose(found.scores_.score, [brier, (2 + 2 * 1.25 + 1.25) / (2 * 3.5)])
    assert list(found.metric_support_.iloc[0][["cases", "censored", "at_risk"]]) == [3, 1, 2]


@pytest.mark.parametrize("strata", [None, "centre"])
def test_capping_follow_up_at_the_horizon_changes_no_replicate(strata):
    # Those censored at exactly 8 cannot be told from those followed longer, once it is capped.
    longer = WIDE.assign(time=WIDE.time + ((WIDE.time == 8) & (WIDE.event == 0)))
    scoring = [metric([4, 8], censoring=KaplanMeier(strata)) for metric in (Brier, AUC, IPA)]
    options = {"scoring": scoring, "by": WIDE.age > 60, "n_resamples": 100}
    found, expected = (compare({"a": RISKS["a"][:, :2]}, y, **options) for y in (CAPPED, longer))
    assert_allclose(found.replicates_, expected.replicates_, equal_nan=False)
    assert codes(found) == codes(expected)
    pd.testing.assert_frame_equal(found.metric_support_, expected.metric_support_)


def test_the_cap_is_the_limit_of_earlier_horizons_with_cox_weights_and_paths():
    y = CAPPED[(CAPPED.time < 8) | (CAPPED.event == 0)]
    at, before = (
        replicates(y, [Brier(t, censoring=Cox("age")), Concordance(t)], RISK[y.index])
        for t in (8, 8 - 1e-6)
    )
    assert_allclose(at, before, equal_nan=False)
    stays, risk = relapsing_stays(), np.linspace(0, 1, 200)
    stays = stays[stays.start < 6.5]
    capped = stays.assign(stop=stays.stop.clip(upper=6.5))
    capped["to"] = stays["to"].where(stays.stop < 6.5, stays["from"])
    scoring = Brier(6.5, target=State("ill"))
    found, expected = (
        replicates(Paths(each, absorbing=["dead", "transplant"]), scoring, risk)
        for each in (capped, stays)
    )
    assert_allclose(found, expected, equal_nan=False)


def test_censoring_in_paths_is_not_taken_for_a_state():
    stays = relapsing_stays()
    is_move = stays["from"] != stays["to"]
    lost = stays.assign(to=stays["to"].where(is_move, "Censored"))
    numbers = {"well": 1, "ill": 2, "dead": 3, "transplant": 4, "Censored": 0}
    for frame in (lost, lost.assign(**{side: lost[side].map(numbers) for side in ("from", "to")})):
        with pytest.raises(ValueError, match="may mean censoring"):
            Paths(frame)
    assert "Censored" in Paths(lost, absorbing=["dead", "transplant", "Censored"]).absorbing
    with pytest.raises(ValueError, match="'status' of Paths may say which stays are censored"):
        Paths(stays.assign(to=stays["to"].where(is_move, "dead"), status=is_move * 1))
    with pytest.raises(ValueError, match="Delayed entry"):
        replicates(Paths(stays.assign(entry=0.5)), Brier(6, target=State("ill")), np.zeros(200))


def result_or_refusal(y, scoring, risk):
    try:
        return replicates(Paths(y) if len(risk) == 200 else y, scoring, risk).tolist()
    except (TypeError, ValueError) as error:
        # A null prints as each library prints it.
        return type(error), str(error).partition(" (first")[0].partition(" holds timedelta")[0]


def with_null(column):
    return column.where(np.arange(len(column)) != 3)


SITE = pd.Series(np.array([10, 30, 20])[Y.index % 3])
REGION = SITE.map({10: "north", 20: "south", 30: "east"})
STAYS = relapsing_stays()
VARIANTS = [
    (Y.assign(z=REGION), True),
    (Y.assign(z=REGION.astype("category")), True),
    (Y.assign(z=SITE.astype("category")), True),
    (Y.assign(z=SITE > 10, event=Y.event > 0), True),
    (Y.assign(z=SITE, event=Y.event.astype("category")), True),
    (Y.assign(z=SITE, unused=with_null(REGION).astype("category")), True),
    (Y.assign(z=with_null(REGION)), False),
    (Y.assign(z=with_null(REGION).astype("category")), False),
    (Y.assign(z=with_null(SITE.astype("Int64"))), False),
    (Y.assign(z=SITE, event=with_null(Y.event.astype("Int64"))), False),
    (Y.assign(z=SITE, event=with_null((Y.event > 0).astype("boolean"))), False),
    (Y.assign(z=SITE, event=with_null(Y.event.astype("category"))), False),
    (Y.assign(z=SITE, event=REGION.astype("category")), False),
    (Y.assign(z=SITE, time=with_null(Y.time)), False),
    (Y.assign(z=SITE, time=Y.time * timedelta(days=1)), False),
    (Y.assign(z=SITE, time=with_null(Y.time * timedelta(days=1))), False),
    (STAYS.assign(z=STAYS.centre).astype(dict.fromkeys(["id", "from", "to"], "category")), True),
    (STAYS.assign(z=STAYS.centre, to=with_null(STAYS["to"]).astype("category")), False),
    (STAYS.assign(z=STAYS.centre, id=with_null(STAYS["id"]).astype("category")), False),
    (STAYS.assign(z=STAYS.centre, stop=STAYS.stop * timedelta(days=1)), False),
]


@pytest.mark.parametrize(("y", "is_scored"), VARIANTS)
def test_every_library_gives_the_same_result_or_the_same_refusal(y, is_scored):
    target, risk = (State("ill"), np.linspace(0, 1, 200)) if "id" in y else (1, RISK)
    scoring = [Brier(6, target=target, censoring=KaplanMeier("z"))]
    scoring.append(AUC(6, target=target, censoring=Cox("z")))
    expected = result_or_refusal(y, scoring, risk)
    assert isinstance(expected, list) == is_scored
    arrow = pa.Table.from_pandas(y)
    chunked = pa.concat_tables([arrow[:2], arrow[2:]])
    forms = [arrow, chunked, arrow.to_pandas(types_mapper=pd.ArrowDtype)]
    if not isinstance(y.z.dtype, pd.CategoricalDtype) or y.z.dtype.categories.dtype.kind != "i":
        forms.append(pl.from_pandas(y))  # its categories are text
    for form in forms:
        assert result_or_refusal(form, scoring, risk) == expected
