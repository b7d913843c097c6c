"""Estimates against scikit-learn, and errors and guards against the comparison in memory."""

import shutil
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn import metrics

from sklearn_pairboot import at_threshold, make_metric
from sklearn_pairboot._partitions import census, exact, hashing, passes, readers, scores
from sklearn_pairboot._resampling.schemes import Purpose, stream

from .clicks import MODELS, clicks, codes, fit, fit_in_memory, policies, split, write

pytest.importorskip("pyarrow")
pytestmark = pytest.mark.usefixtures("in_pieces")
FRAME = clicks()
RANKINGS = {
    "roc_auc": metrics.roc_auc_score,
    "gini": lambda *given, **weight: 2 * metrics.roc_auc_score(*given, **weight) - 1,
    "ks": lambda *given, **w: np.abs(np.subtract(*metrics.roc_curve(*given, **w)[:2])).max(),
    "average_precision": metrics.average_precision_score,
}


def caught(y, risk, amount):
    return amount * y * (risk > 0.2), amount * y


def test_sums_are_exact(tmp_path):
    scoring = ["log_loss", "neg_brier_score", "root_mean_squared_error", "observed_expected"]
    scoring += [at_threshold(name, 0.3) for name in ("f1", "accuracy", "matthews_corrcoef")]
    scoring += [make_metric(caught, np.divide, direction="higher")]
    design = {"groups": "user", "sample_weight": "weight", "by": "country"}
    design["score_params"] = {"amount": "id"}
    found = fit(write(split(FRAME.sort_values("y"), 7), tmp_path), scoring, **design)
    expected = fit_in_memory(FRAME, scoring, **design)
    np.testing.assert_allclose(found.scores_.score, expected.scores_.score, rtol=1e-12)
    loss = metrics.log_loss(FRAME.y, FRAME.old, sample_weight=FRAME.weight)
    assert found.scores_.score[0] == pytest.approx(loss, rel=1e-12)
    pd.testing.assert_frame_equal(found.support_, expected.support_)
    pd.testing.assert_frame_equal(found.metric_support_, expected.metric_support_)


def test_counts_with_exposure_whose_first_files_hold_none(tmp_path):
    frame, scoring = policies(), ["mean_poisson_deviance", "observed_expected"]
    found = fit(write(split(frame.sort_values("y"), 4), tmp_path), scoring, exposure="exposure")
    expected = fit_in_memory(frame, scoring, exposure="exposure")
    np.testing.assert_allclose(found.scores_.score, expected.scores_.score, rtol=1e-12)
    pd.testing.assert_frame_equal(found.metric_support_, expected.metric_support_)


SCALES = {
    "huge": lambda p: logit(p) * 1e300,
    "tiny": lambda p: p * 1e-300,
    "crowded": lambda p: 1000 + 1e-8 * p,
    "crowded among others": lambda p: np.where(p < 0.3, 0.3 + 1e-11 * p, logit(p)),
    "saturated": lambda p: expit(12 * logit(p) + 30),
    "ties": lambda p: np.round(p, 2),
}


@pytest.mark.parametrize("scale", SCALES)
def test_ranking_metrics_are_within_a_millionth(scale):
    frame = clicks(12_000)
    frame = frame.assign(new=SCALES[scale](frame.new))
    found = fit(frame, list(RANKINGS), models=["new"], sample_weight="weight")
    expected = [f(frame.y, frame.new, sample_weight=frame.weight) for f in RANKINGS.values()]
    error = np.abs(found.scores_.score - expected).max()
    assert error <= found.design_["binning_error"] + 1e-12 <= 1e-6


def test_rare_events_in_segments_are_within_a_millionth():
    frame = clicks(20_000)
    frame["y"] *= frame.id % 100 == 0
    found = fit(frame, list(RANKINGS), models=["new"], by="country")
    parts = [frame, *(part for _, part in frame.groupby("country"))]
    expected = [f(part.y, part.new) for part in parts for f in RANKINGS.values()]
    np.testing.assert_allclose(found.scores_.score, expected, rtol=0, atol=1e-6)


def test_a_further_pass_takes_no_room_for_each_row_and_bucket():
    frame = clicks(40_000)
    fit(FRAME, "ks")
    tracemalloc.start()
    try:
        assert fit(frame, "ks").design_["n_passes"] > 1
        assert tracemalloc.get_traced_memory()[1] < 200 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("scoring", [["roc_auc"], ["ks", "average_precision"]])
def test_a_stream_is_read_again_from_a_copy(scoring):
    frame = clicks(20_000)
    frame["new"] = SCALES["crowded among others"](frame.new)
    parts = split(frame, 3)
    parts[1] = parts[1].astype({"y": float})  # each piece keeps its own types
    found = fit(iter(parts), scoring, {"n_jobs": 2}, models=["new"])
    expected = [RANKINGS[name](frame.y, frame.new) for name in scoring]
    np.testing.assert_allclose(found.scores_.score, expected, rtol=0, atol=5e-7)
    assert "binned_scores" not in codes(found)


def test_a_stream_without_room_on_disk_says_how_far_off_it_may_be(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=400_000))
    monkeypatch.setattr(readers, "PIECE_ROWS", 5000)
    frame = clicks(20_000)
    found = fit(iter([frame]), ["ks", "average_precision"], models=["new"])
    expected = [RANKINGS[name](frame.y, frame.new) for name in ("ks", "average_precision")]
    assert 0 < np.abs(found.scores_.score - expected).max() <= found.design_["binning_error"]
    assert "binned_scores" in codes(found)
    crowded = frame.assign(new=SCALES["crowded among others"](frame.new))
    with pytest.raises(ValueError, match=r"'new' crowd.*Write it to Parquet"):
        fit(iter([crowded]), "roc_auc")


@pytest.mark.parametrize("is_near", [False, True])
def test_errors_are_those_in_memory(is_near):
    frame = clicks(20_000, 4000)
    if is_near:  # closer than a bin, and on another scale
        frame["new"] = logit(frame.old) + 0.02 * logit(frame.new)
    arguments = frame, ["roc_auc", "average_precision"], {"n_resamples": 1500}
    found, expected = (run(*arguments, groups="user") for run in (fit, fit_in_memory))
    np.testing.assert_allclose(found.results_.std_error, expected.results_.std_error, rtol=0.1)
    np.testing.assert_allclose(found.scores_.std_error, expected.scores_.std_error, rtol=0.1)


ALIKE = {
    "noise": lambda old, noise: expit(logit(old) + 1e-3 * noise),
    "another scale": lambda old, noise: logit(old) + 1e-3 * noise,
    "ties broken": lambda old, noise: old + 1e-9 * noise,
}


@pytest.mark.parametrize("n_bands", [1, 5])
@pytest.mark.parametrize("kind", ALIKE)
def test_models_that_rank_alike_have_the_replicates_of_their_rows(kind, n_bands, monkeypatch):
    monkeypatch.setattr(exact, "_BAND_ROWS", 15_000 // n_bands)
    monkeypatch.setattr(exact, "BYTES_OF_A_PASS", 2**18)
    monkeypatch.setattr(passes, "BYTES_OF_A_PASS", 2**18)
    monkeypatch.setattr(readers, "PIECE_ROWS", 5000)
    frame = clicks(12_000, 4000)
    frame["old"] = frame.old.round(4).clip(0.02, 0.99)  # ties, of which one block is large
    noise = np.random.default_rng(1).normal(size=len(frame))
    frame["new"] = ALIKE[kind](frame.old, noise * (frame.old > 0.02))
    # In memory the buckets are the groups, so both get the same draws.
    salt = stream(0, Purpose.BUCKETS).integers(2**64, dtype=np.uint64)
    frame["bucket"] = hashing.buckets_of(hashing.hash_numbers(frame.user.to_numpy()), salt)
    frame = frame[frame.groupby("bucket").weight.transform("sum") > 0].sort_values("bucket")
    scoring, weight = ["gini", "ks", "average_precision"], {"sample_weight": "weight"}
    found = fit(frame, scoring, groups="user", **weight)
    expected = fit_in_memory(frame, scoring, groups="bucket", **weight)
    np.testing.assert_allclose(found.results_.std_error, expected.results_.std_error, rtol=1e-6)
    np.testing.assert_allclose(found.scores_.score, expected.scores_.score, rtol=1e-12)


def test_the_same_order_on_another_scale_makes_no_difference():
    found = fit(FRAME.assign(new=logit(FRAME.old)), list(RANKINGS)).results_
    assert not found.difference.any()
    assert not found.std_error.any()


@pytest.fixture
def too_many_to_be_exact(monkeypatch):
    monkeypatch.setattr(scores, "MOST_EXACT", 0)


def test_a_challenger_that_only_breaks_ties(too_many_to_be_exact):
    frame = clicks(20_000, 5000)
    frame["old"] = frame.old.round(3)  # more values than the replicates have bins
    frame["new"] = frame.old + 1e-9 * np.random.default_rng(1).normal(size=len(frame))
    arguments = frame, "roc_auc", {"n_resamples": 1000}
    found, expected = (run(*arguments).results_.std_error.item() for run in (fit, fit_in_memory))
    assert 0.9 < found / expected < 1.5


def test_models_that_differ_by_noise_within_the_bins_get_few_verdicts(too_many_to_be_exact):
    verdicts = []
    for seed in range(30):
        frame = clicks(3000, seed=seed)
        noise = 1e-4 * np.random.default_rng(seed + 100).normal(size=(2, len(frame)))
        frame[MODELS] = expit(logit(frame.old.to_numpy()) + noise).T
        found = fit(frame, ["roc_auc", "average_precision"])
        verdicts += list(found.results_.verdict)
        assert found.diagnostics_.message.str.contains("standard error is rough").any()
    assert np.isin(verdicts, ["better", "worse"]).sum() <= 4
    assert verdicts.count("unresolved") > 40


@pytest.mark.parametrize("old", [FRAME.old + FRAME.y, FRAME.old + 0.8 * FRAME.y])
def test_a_perfect_challenger_keeps_its_exact_limits(old, too_many_to_be_exact):
    frame = FRAME.assign(old=old, new=FRAME.new + FRAME.y)
    found, expected = (run(frame, ["roc_auc", "ks"]) for run in (fit, fit_in_memory))
    lows = [own.scores_.query("model == 'new'").ci_low for own in (found, expected)]
    np.testing.assert_allclose(*lows, rtol=1e-9)
    assert list(found.results_.verdict == "none") == list(expected.results_.verdict == "none")


def surveyed(seed, spread, n=8000):
    """Some 30 events, and weights that are skewed or, without `spread`, those of a case-control."""
    rng = np.random.default_rng(seed)
    odds, exposure = rng.normal(-6, 1, n), rng.uniform(0.1, 1, n)
    y = (rng.logistic(size=n) < odds).astype(int)
    risks = dict(zip(MODELS, expit(odds + 0.5 * rng.normal(size=(2, n))), strict=True))
    weight = rng.lognormal(0, spread, n) if spread else np.where(y, 1, 20)
    more = {"weight": weight, "user": rng.integers(n // 4, size=n), "exposure": exposure}
    return pd.DataFrame(risks | more | {"y": y, "claims": rng.poisson(exposure * np.exp(odds))})


OF_EVENTS = ["brier_score", "observed_expected", "average_precision"]
OF_EVENTS += [at_threshold("recall", 0.01), at_threshold("accuracy", 0.2)]
OF_EVENTS += [at_threshold("precision", 0.03)]
OF_CLAIMS = ["observed_expected", "mean_poisson_deviance"]


@pytest.mark.parametrize(
    ("spread", "scoring", "design"),
    [
        (1.5, OF_EVENTS, {}),
        (0, OF_EVENTS, {}),
        (1.5, OF_EVENTS, {"groups": "user"}),
        (1.5, OF_CLAIMS, {"y": "claims", "exposure": "exposure"}),
    ],
)
def test_few_events_with_unequal_weights_get_the_intervals_in_memory(spread, scoring, design):
    """In both, where one more event is placed is a matter of chance; so this takes a median."""
    ratios = []
    for seed in range(7):
        arguments = surveyed(seed, spread), scoring, {"n_resamples": 500}
        both = (run(*arguments, sample_weight="weight", **design) for run in (fit, fit_in_memory))
        found, expected = (pd.concat([own.results_, own.scores_]) for own in both)
        ratios.append(
            np.divide(*(own.eval("ci_high - ci_low + 1e-12").values for own in (found, expected)))
        )
    # One row at the top may decide average precision: single ratios run from 0.4 to 1.7.
    is_erratic = found.metric == "average_precision"
    assert (np.abs(np.nanmedian(ratios, axis=0) - 1) < np.where(is_erratic, 0.35, 0.15)).all()


def test_what_coarse_cuts_lose_of_a_sharp_maximum_is_no_bias():
    frame = clicks(30_000)
    frame["old"] = frame.old / 100 + 0.008 * frame.y
    frame["new"] = frame.old + 1e-7 * frame.new
    found, expected = (run(frame, "ks", {"n_resamples": 500}) for run in (fit, fit_in_memory))
    widths = (own.scores_.eval("ci_high - ci_low") for own in (found, expected))
    np.testing.assert_allclose(*widths, rtol=0.25)


def hits(n_misses):
    return pd.DataFrame({"old": np.arange(5000) >= n_misses, "new": True, "y": True})


GUARDED = {
    "few errors": (hits(3).astype(float), "mean_score", {"y": None}),
    "no errors": (hits(3).assign(y=lambda f: f.index > 2), ["accuracy", "specificity"], {}),
    "rare events": (FRAME.assign(y=FRAME.y * (FRAME.id % 90 == 0)), "brier_score", {}),
    "few claims": (policies(rate=0.002), "observed_expected", {"exposure": "exposure"}),
    "no default": (FRAME.assign(y=0), "observed_expected", {}),
    "large claims": (policies(), "mean_poisson_deviance", {"y": "cost", "exposure": "exposure"}),
    "four groups": (FRAME.assign(user=FRAME.user % 4), "log_loss", {"groups": "user"}),
    "dominant group": (FRAME.assign(user=FRAME.user.clip(0, 900)), "log_loss", {"groups": "user"}),
    "a maximum": (FRAME[:800], "ks", {}),
    "a nearly perfect order": (
        FRAME.assign(old=FRAME.old + 0.8 * FRAME.y, new=FRAME.new + 0.8 * FRAME.y),
        "roc_auc",
        {},
    ),
    "weighted labels": (
        surveyed(0, 1.5)
        .eval("old = old > 0.05\nnew = new > 0.05")
        .astype({"old": int, "new": int}),
        "accuracy",
        {"sample_weight": "weight"},
    ),
    "unchanged": (FRAME.assign(new=FRAME.old), "roc_auc", {}),
    "reversed": (FRAME.assign(new=1 - FRAME.new), "log_loss", {}),
    "hard labels": (FRAME.assign(new=FRAME.new.round()), "log_loss", {}),
    "small segment": (FRAME.assign(few=FRAME.id < 12), "roc_auc", {"by": "few"}),
}


@pytest.mark.parametrize("case", GUARDED)
def test_the_guards_are_those_in_memory(case):
    frame, scoring, design = GUARDED[case]
    found, expected = (
        run(frame, scoring, {"n_resamples": 1000}, **design) for run in (fit, fit_in_memory)
    )
    assert list(found.results_.verdict) == list(expected.results_.verdict)
    assert codes(found) - {"monte_carlo_error"} == codes(expected) - {"monte_carlo_error"}
    for table in ("results_", "scores_"):
        widths = (getattr(own, table).eval("ci_high - ci_low") for own in (found, expected))
        np.testing.assert_allclose(*widths, rtol=0.25)


def test_many_groups_are_estimated_and_a_dominant_one_is_found(monkeypatch):
    monkeypatch.setattr(census, "COUNTED_GROUPS", 1024)
    frame = clicks(20_000, 8000)
    frame["user"] *= frame.id % 3 > 0
    found = fit(frame, groups="user")
    assert found.support_.units.item() == pytest.approx(frame.user.nunique(), rel=0.1)
    assert found.support_.largest_unit_share.item() == pytest.approx(1 / 3, abs=0.002)
    assert found.support_.effective_units.item() == pytest.approx(9, rel=0.05)
    assert "dominant_units" in codes(found)


def test_two_classes_without_an_event_are_counted():
    frame = FRAME.assign(y=FRAME.y + 2, old=2 + (FRAME.old > 0.5), new=2 + (FRAME.new > 0.5))
    found, expected = (run(frame, "accuracy").metric_support_ for run in (fit, fit_in_memory))
    pd.testing.assert_frame_equal(found, expected)


def test_classes_that_come_late(tmp_path):
    rng = np.random.default_rng(0)
    y = np.repeat(["a", "b", "c"], 400)
    guesses = {m: np.where(rng.random(1200) < 0.7, y, rng.permutation(y)) for m in MODELS}
    risks = dict(zip("abc", rng.dirichlet(np.ones(3), 1200).T, strict=True))
    frame = pd.DataFrame({"y": y} | guesses | risks)
    folder = write(split(frame, 6), tmp_path)
    expected = [metrics.f1_score(y, frame[m], average="macro") for m in MODELS]
    np.testing.assert_allclose(fit(folder, "f1_macro").scores_.score, expected)
    loss = fit(folder, models={"risks": ["c", "a", "b"]}).scores_.score.item()
    assert loss == pytest.approx(metrics.log_loss(y, frame[["a", "b", "c"]]))
    with pytest.raises(ValueError, match="'roc_auc_ovr' for a binary y"):
        fit(folder, "roc_auc_ovr", models={"risks": ["a", "b", "c"]})


@pytest.mark.parametrize(("labels", "event"), [(["no", "yes"], "yes"), ([-1, 1], None)])
@pytest.mark.parametrize("ascending", [True, False])
def test_a_binary_class_that_comes_late(labels, event, ascending, tmp_path):
    frame = FRAME.sort_values("y", ascending=ascending)
    folder = write(split(frame.assign(y=np.take(labels, frame.y)), 8), tmp_path)
    found = fit(folder, "brier_score", {"pos_label": event})
    assert found.scores_.score[0] == pytest.approx(metrics.brier_score_loss(FRAME.y, FRAME.old))
    assert found.support_.events.item() == FRAME.y.sum()
