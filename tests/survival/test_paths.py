"""Multi-state outcomes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import train_test_split

from sklearn_pairboot.survival import (
    AUC,
    IPA,
    Brier,
    Concordance,
    FirstExit,
    KaplanMeier,
    Landmark,
    Paths,
    State,
    Transition,
)
from tests.helpers import codes, compare
from tests.survival.cohorts import (
    HORIZONS,
    by_definition,
    competing_cohort,
    path_status,
    relapsing_stays,
)

STAYS = relapsing_stays()
PATHS = Paths(STAYS)
RISK = np.random.default_rng(1).random(len(PATHS)).round(1)


def stays(*rows):
    return pd.DataFrame(rows, columns=["id", "from", "to", "start", "stop"])


@pytest.mark.parametrize("strata", [None, "centre"])
@pytest.mark.parametrize("landmark", [None, Landmark(4), Landmark(4, "ill")])
@pytest.mark.parametrize(
    "target",
    [State("ill"), State("dead"), Transition("well", "ill"), FirstExit("ill", "well")],
    ids=str,
)
def test_targets_follow_their_definitions_on_a_graph_with_returns(target, landmark, strata):
    subjects = [part for _, part in STAYS.groupby("id", sort=False)]
    status = [
        path_status(s[["from", "to", "stop"]].to_numpy(), target, landmark, 9) for s in subjects
    ]
    is_kept = np.array([each is not None for each in status])
    centre = np.array([subject.centre.iloc[0] if strata else 0 for subject in subjects])
    options = {"target": target, "landmark": landmark, "censoring": KaplanMeier(strata)}
    resamples = np.random.default_rng(0).integers(len(PATHS), size=(3, len(PATHS)))
    found = compare(
        {"m": np.where(is_kept, RISK, np.nan)},
        PATHS,
        scoring=[metric(9, **options) for metric in (Brier, AUC, IPA)],
        resampling=list(resamples),
    )
    values = np.vstack([found.scores_.score, found.replicates_])
    for drawn, value in zip([np.arange(len(PATHS)), *resamples], values, strict=True):
        rows = drawn[is_kept[drawn]]
        columns = map(np.array, zip(*(status[row] for row in rows), strict=True))
        expected = by_definition(*columns, RISK[rows], 9, stratum=centre[rows])
        assert_allclose(value, expected, atol=1e-12)
    assert np.isfinite(values[:, 0]).sum() >= 3


@pytest.mark.parametrize("metric", [Brier, AUC, Concordance])
def test_competing_risks_as_paths_score_as_they_do_in_a_frame(metric):
    risks, y = competing_cohort(2)
    frame = pd.DataFrame({"id": y.index, "from": 0, "to": y.event, "start": 0, "stop": y.time})
    options = {"n_resamples": 100}
    as_paths = compare(
        risks, Paths(frame), scoring=metric(HORIZONS, target=FirstExit(0, 2)), **options
    )
    as_frame = compare(risks, y, scoring=metric(HORIZONS, target=2), **options)
    assert_array_equal(as_paths.replicates_, as_frame.replicates_)


def test_neither_the_order_of_stays_nor_the_container_matters():
    polars = pytest.importorskip("polars")
    backwards = STAYS.groupby("id", sort=False).cumcount(ascending=False)
    shuffled = STAYS.iloc[np.argsort(backwards.to_numpy(), kind="stable")]
    frames = [shuffled, shuffled.convert_dtypes(), polars.from_pandas(shuffled)]
    frames.append(shuffled.astype({"from": "category", "to": "category"}))
    for frame in frames:
        pd.testing.assert_frame_equal(Paths(frame).frame, STAYS, check_dtype=False)


def test_one_long_history_costs_only_its_own_length():
    brief = [(i, 0, 0, 0, 5) for i in range(1000)]
    long = [(-1, k % 2, 1 - k % 2, k, k + 1) for k in range(1000)]
    sizes = [len(pickle.dumps(Paths(stays(*brief, *long[:n])))) for n in (2, 1000)]
    assert sizes[1] < 3 * sizes[0]


def test_selected_subjects_keep_their_stays_and_the_graph_of_the_cohort():
    rows = np.random.default_rng(0).permutation(len(PATHS))[:50]
    expected = STAYS.set_index("id").loc[PATHS.ids[rows]].reset_index()
    pd.testing.assert_frame_equal(PATHS[rows].frame, expected, check_dtype=False)
    spared = PATHS[~np.isin(PATHS.ids, STAYS.id[STAYS.to == "transplant"])]
    scoring = Brier(9, target=Transition("ill", "transplant"))
    found = compare({"m": np.full(len(spared), 0.1)}, spared, scoring=scoring)
    assert found.scores_.score.item() == pytest.approx(0.01)


def test_the_fingerprint_covers_every_move():
    def fingerprint(when, state):
        frame = stays((1, 0, state, 0, when), (1, state, 3, when, 8), (2, 0, 1, 0, 1))
        paths = Paths(pd.concat([frame, stays((2, 1, 2, 1, 2), (2, 2, 2, 2, 9))]))
        return compare([0.1, 0.2], paths, scoring=Brier(8, target=State(3)))._study.fingerprint

    assert len({fingerprint(2, 1), fingerprint(3, 1), fingerprint(2, 2)}) == 3


def test_indexing_selects_whole_subjects():
    train, test = train_test_split(PATHS, random_state=0)
    assert sorted([*train.ids, *test.ids]) == sorted(PATHS.ids)
    assert len(train.frame) + len(test.frame) == len(STAYS)
    twice = Paths(PATHS[[3, 3]].frame)
    assert (len(twice), len(twice.frame)) == (2, 2 * (STAYS.id == PATHS.ids[3]).sum())
    assert PATHS[:1].absorbing == ("dead", "transplant")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("x", 0, 1, 0, 5), ("x", 1, 2, 4, 8)], "overlaps"),
        ([("x", 0, 1, 0, 5), ("x", 0, 1, 0, 5)], "overlaps"),
        ([("x", 0, 1, 0, 5), ("x", 1, 2, 6, 8)], "gap"),
        ([("x", 0, 1, 0, 5), ("x", 0, 2, 5, 8)], "disconnected"),
        ([("x", 0, 0, 0, 5), ("x", 0, 2, 5, 8)], "after being censored"),
        ([("x", 0, 1, 0, 5), ("x", 1, 2, 5, 5)], "does not stop after it starts"),
        ([("x", 0, 1, 2, 5)], "Delayed entry"),
    ],
)
def test_impossible_histories_are_refused_with_the_subject_named(rows, message):
    with pytest.raises(ValueError, match=f"Subject 'x'.*{message}"):
        Paths(stays(("fine", 0, 0, 0, 9), *rows))


def test_a_path_that_ends_on_entering_a_transient_state_is_censored_there():
    frame = stays((1, 0, 1, 0, 2), (2, 0, 1, 0, 1), (2, 1, 2, 1, 3), (3, 0, 0, 0, 9))
    found = compare({"m": [0.9, 0.5, 0.0]}, Paths(frame), scoring=Brier(4, target=State(2)))
    assert found.scores_.score.item() == pytest.approx(1.5 * 0.25 / 3)
    assert "censored_on_entry" in codes(found)


def test_absorbing_states_are_asked_for_where_the_stays_leave_doubt():
    frame = stays((1, 0, 1, 0, 2), (2, 0, 1, 0, 1), (2, 1, 1, 1, 3), (3, 0, 0, 0, 9))
    with pytest.raises(ValueError, match=r"Nobody leaves state 1.*absorbing="):
        Paths(frame)
    found = compare(
        {"m": [0.5, 0.8, 0.1]}, Paths(frame, absorbing=[1]), scoring=Brier(4, target=State(1))
    )
    assert found.scores_.score.item() == pytest.approx((0.25 + 0.04 + 0.01) / 3)
    with pytest.raises(ValueError, match=r"Subject 1 .* out of the absorbing state 0"):
        Paths(frame, absorbing=[0])


def test_occupation_may_fall_with_the_horizon():
    falling = np.outer(RISK, [1, 0.5])
    found = compare({"m": falling}, PATHS, scoring=Brier([4, 9], target=State("well")))
    alone = compare({"m": falling[:, 1]}, PATHS, scoring=Brier(9, target=State("well")))
    assert found.scores_.score[1] == pytest.approx(alone.scores_.score[0])


def test_risks_can_be_keyed_by_target_and_landmark():
    target, late = State("dead"), Landmark(4)
    scoring = [Brier(9, target=target), Brier(9, target=target, landmark=late)]
    assert "risks_reused" in codes(compare({"m": {target: RISK}}, PATHS, scoring=scoring))
    ranked = [AUC(9, target=target), AUC(9, target=target, landmark=late)]
    assert "risks_reused" not in codes(compare({"m": RISK}, PATHS, scoring=ranked))
    found = compare({"m": {target: RISK, (target, late): RISK / 2}}, PATHS, scoring=scoring)
    assert "risks_reused" not in codes(found)
    alone = compare({"m": RISK / 2}, PATHS, scoring=scoring[1])
    assert_array_equal(found.replicates_[:, 1], alone.replicates_[:, 0])


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        (Brier(9), "no single meaning for Paths"),
        (Brier(9, target=State("Dead")), "names the state 'Dead'"),
        (Brier(9, target=Transition("dead", "ill")), "Nobody in y makes"),
        (Brier(9, target=State("ill"), landmark=Landmark(4, "dead")), "Nobody is left"),
        (Brier(4, target=State("ill"), landmark=Landmark(4)), "not after the landmark"),
        (Brier(9, target=FirstExit("ill", "dead"), landmark=Landmark(4, "well")), "use Transition"),
        (Brier(9, target=State("ill"), censoring=KaplanMeier("row")), "changes within subject 's"),
        (Concordance(9, target=State("ill")), "a cause or a FirstExit"),
    ],
)
def test_questions_that_the_paths_cannot_answer(scoring, message):
    with pytest.raises(ValueError, match=message):
        compare({"m": RISK}, Paths(STAYS.assign(row=STAYS.index)), scoring=scoring)


def test_stays_are_not_mistaken_for_subjects():
    scoring = Brier(9, target=State("ill"))
    with pytest.raises(ValueError, match=r"Paths\(frame\)"):
        compare({"m": RISK}, STAYS, scoring=scoring)
    with pytest.raises(ValueError, match="y has 200 rows"):
        compare({"m": np.zeros(len(STAYS))}, PATHS, scoring=scoring)


def test_risks_indexed_by_id_must_be_in_the_order_of_the_paths():
    scoring, by_id = Brier(9, target=State("ill")), pd.Series(RISK, index=PATHS.ids)
    for wrong in (by_id.sort_index(), by_id.rename_axis("id").rename(str.upper)):
        with pytest.raises(ValueError, match=r"y lists the ids.*\.loc\[y\.ids\]"):
            compare({"m": wrong}, PATHS, scoring=scoring)
    by_first_stay = by_id.set_axis(STAYS.drop_duplicates("id").index)
    found = compare({"id": by_id, "array": RISK}, PATHS, scoring=scoring)
    assert not found.differences_.any()
    other = compare({"m": by_first_stay}, PATHS, scoring=scoring)
    assert other.scores_.score[0] == found.scores_.score[0]
