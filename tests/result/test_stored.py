"""A report opens again, whole, whichever release wrote it."""

import copy
import datetime
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyClassifier

from sklearn_pairboot import Blocks, read_json
from tests.helpers import compare
from tests.result.cases import CASES, ROW, pair

DATA = Path(__file__).parent / "data"
TABLES = ["results", "scores", "percentages", "calibration", "support", "metric_support"]
TABLES += ["undefined", "diagnostics"]
each_case = pytest.mark.parametrize("name", CASES)


def released(name):
    return json.loads((DATA / f"{name}.json").read_text(encoding="utf-8"))


def assert_holds(later, earlier):
    """`later` has every value of `earlier` in its place, and perhaps more keys."""
    assert type(later) is type(earlier)
    if isinstance(earlier, dict):
        for key, value in earlier.items():
            assert_holds(later[key], value)
    elif isinstance(earlier, list):
        for ours, theirs in zip(later, earlier, strict=True):
            assert_holds(ours, theirs)
    else:
        assert later == earlier


@each_case
def test_a_report_of_the_first_release_opens_and_is_written_again_without_loss(name):
    result, report = read_json(DATA / f"{name}.json"), released(name)
    assert_holds(json.loads(result.to_json()), report)
    assert read_json(result.to_json()).to_json() == result.to_json()
    assert result.design_ == report["method"]["design"]
    for table in TABLES:
        assert len(getattr(result, f"{table}_")) == len(report[table])
    assert list(result.scores_.score.dropna()) == [
        row["score"] for row in report["scores"] if row["score"] is not None
    ]
    for text in (result.summary(full=True), result.to_markdown(), result.to_html(plots=False)):
        assert report["method"]["fingerprint"] in text
    assert result.provenance.date is result.provenance.data_fingerprint is None


@each_case
def test_the_facts_of_a_first_report_are_those_that_a_fit_now_records(name):
    old, new = read_json(DATA / f"{name}.json"), CASES[name]().result_
    assert old.segments == new.segments
    assert old.horizons == new.horizons
    # The first release's .632+ interval was one of percentiles.
    assert old.design.has_percentile_ends == (new.design.has_percentile_ends or name == "blended")
    assert list(old.results_.dtypes) == list(new.results_.dtypes)


def test_first_reports_are_plotted_and_checked(pyplot):
    windows, frozen = read_json(DATA / "windows.json"), read_json(DATA / "frozen.json")
    assert list(windows.plot("windows", metric="gini").table.label) == ["2024Q1", "2024Q2"]
    assert windows.to_html().count("<img") == 3
    assert list(read_json(DATA / "censored.json").plot("horizons").table.x) == [4, 8, 12] * 2
    assert frozen.segments["region=a=b"].level == "a=b"
    assert frozen.results_.non_inferior.dtype == bool
    assert read_json(DATA / "delong.json").check("beats_margin")
    assert not frozen.check()


def test_a_first_report_keeps_the_ids_that_it_holds():
    assert "'s16'" in read_json(DATA / "multi_state.json").diagnostics_.message[0]


@each_case
def test_a_stored_result_is_the_one_that_was_written(name):
    comparison = CASES[name]()
    text, result = comparison.to_json(replicates=True), comparison.result_
    for twin in (read_json(text), pickle.loads(pickle.dumps(result))):
        assert twin.to_json(replicates=True) == text
        for table in TABLES:
            ours, theirs = (getattr(each, f"{table}_") for each in (twin, result))
            assert_frame_equal(ours, theirs, check_exact=True)
        assert_array_equal(twin.replicates_, result.replicates_)
        assert_array_equal(twin.differences_, result.differences_)
        assert twin.design_ == comparison.design_
        assert twin.summary(full=True) == comparison.summary(full=True)
    assert read_json(text).to_json() == text
    assert read_json(text).to_json(replicates=False) == comparison.to_json() == result.to_json()


@pytest.mark.parametrize("name", ["windows", "pricing", "weighted", "censored", "scorer_pair"])
def test_a_stored_result_shows_the_same_plots(name, pyplot):
    comparison = CASES[name]()
    text = comparison.to_json()
    assert read_json(text).to_html() == comparison.to_html()
    assert len(text) < 100_000


@pytest.mark.parametrize("kind", ["distribution", "stability", "roc", "calibration"])
def test_stored_plots_have_the_comparisons_numbers(kind, pyplot):
    comparison = CASES["windows"]()
    result = read_json(comparison.to_json(replicates=True))
    assert_frame_equal(
        result.plot(kind, model="new").table, comparison.plot(kind, model="new").table
    )


def test_naming_the_distribution_stores_what_it_needs(pyplot):
    comparison = CASES["windows"]()
    result = read_json(comparison.to_json(plots=["distribution"]))
    assert_array_equal(*(each.plot("distribution").replicates for each in (result, comparison)))
    with pytest.raises(ValueError, match="but replicates=False"):
        comparison.to_json(plots="distribution", replicates=False)
    with pytest.raises(ValueError, match="were not stored"):
        read_json(comparison.to_json()).to_json(plots="distribution")


def test_what_was_not_stored_says_so(pyplot):
    comparison = CASES["windows"]()
    result = read_json(comparison.to_json())
    assert not hasattr(result, "replicates_")
    for ask in (
        lambda: result.differences_,
        lambda: result.plot("distribution"),
        lambda: result.plot("stability"),
        lambda: result.to_json(replicates=True),
    ):
        with pytest.raises(ValueError, match=r"to_json\(replicates=True\)"):
            ask()
    for ask in (
        lambda: result.plot("lorenz"),
        lambda: result.to_html(plots="lorenz"),
        lambda: result.plot("calibration", n_bins=5),
        lambda: result.plot("roc", segment="window=2024Q1"),
        lambda: read_json(comparison.to_json(plots=False)).plot("roc"),
    ):
        with pytest.raises(ValueError, match="needs the rows"):
            ask()
    assert len(read_json(comparison.to_json(plots="lorenz")).plot("lorenz").table)


def test_keys_that_a_later_release_adds_are_kept():
    report = json.loads(CASES["delong"]().to_json())
    method = report["method"]
    for part in (report, method, method["design"], report["metrics"][0], report["results"][0]):
        part['new "key"'] = {"a": [1]}
    assert json.loads(read_json(json.dumps(report)).to_json()) == report


def test_a_report_is_read_from_a_path_or_from_text(tmp_path):
    text = CASES["delong"]().to_json(tmp_path / "[1].json")
    (tmp_path / "marked.json").write_text(text, encoding="utf-8-sig")
    sources = [tmp_path / "[1].json", str(tmp_path / "marked.json"), text.encode(), f"\n{text}"]
    assert {read_json(source).to_json() for source in sources} == {text}
    with pytest.raises(FileNotFoundError, match="absent"):
        read_json(str(tmp_path / "absent.json"))
    with pytest.raises(TypeError, match=r"json\.dumps"):
        read_json(json.loads(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ((DATA / "delong.json").read_text()[:2000], "cut short"),
        ("<html></html>", "no report"),
        (b"\x80\x04pickle", "no report"),
        ("[" * 100_000, "not valid JSON"),
        ("[1, 2]", "not a report"),
        ('{"results": []}', "not a report"),
        ('{"format": "sklearn_pairboot.report", "format_version": 2}', "format_version 2.*Upgrade"),
    ],
    ids=range(8),
)
def test_what_is_no_report_of_a_known_format_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        read_json(text)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda r: r.pop("scores"), "scores is missing"),
        (lambda r: r["results"].pop(), "results does not have one row for each"),
        (lambda r: r["results"].reverse(), "results does not have one row for each"),
        (lambda r: r["support"].pop(), "does not have one row for each"),
        (lambda r: r["results"][0].update(ci_low="0.1"), r"results\[0\].ci_low must be a number"),
        (lambda r: r["results"][0].update(ci_low=np.nan), "not a finite number"),
        (lambda r: r["results"][1].update(verdict="better"), r"results\[1\] do not follow"),
        (lambda r: r["results"][1].update(non_inferior=True), r"results\[1\] do not follow"),
        (lambda r: r["scores"][0].update(score=0.5), "not the one in scores"),
        (lambda r: r.update(baseline="other"), "baseline is 'other'"),
        (lambda r: r.update(unchanged=["new"]), "unchanged names"),
        (lambda r: r.update(differences=[], replicates=[]), "does not hold 32 lists of 200"),
    ],
)
def test_a_damaged_report_says_where(damage, message):
    report = released("frozen")
    damage(report)
    with pytest.raises(ValueError, match=f"damaged.*{message}"):
        read_json(json.dumps(report))


def places(value, path=()):
    """The path of each value, as far as the first entry of each list."""
    keys = value if isinstance(value, dict) else range(bool(value)) if type(value) is list else ()
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


@pytest.mark.parametrize("name", ["delong", "all_follow_up", "given_split"])
def test_any_one_fault_is_refused_or_harmless(name):
    report, absent = json.loads(CASES[name]().to_json(plots=False)), object()
    for *path, key in places(report):
        for wrong in (absent, None, "x", [[]]):
            parent = damaged = copy.deepcopy(report)
            for step in path:
                parent = parent[step]
            parent[key] = wrong
            if wrong is absent:
                del parent[key]
            try:
                result = read_json(json.dumps(damaged))
            except ValueError as error:
                assert "damaged" in str(error) or "not a report" in str(error)  # noqa: PT017
            else:
                assert result.summary(full=True)
                assert result.to_json()
                assert repr(result.check())


def test_a_report_has_the_date_of_its_run():
    before = datetime.datetime.now(datetime.UTC).date()
    comparison = compare(*pair(), scoring="roc_auc", n_resamples=100)
    date = read_json(comparison.to_json()).provenance.date
    assert before <= date <= datetime.datetime.now(datetime.UTC).date()
    assert date.isoformat() in comparison.summary()


def test_two_results_can_be_seen_to_share_a_test_set():
    risks, y = pair()
    days = pd.date_range("2024-01-01", periods=len(y))

    def digest(X=risks, y=y, **options):
        options = {"scoring": "roc_auc", "n_resamples": 100, "dates": days} | options
        report = json.loads(compare(X, y, **options).to_json(plots=False))
        return report["method"]["data_fingerprint"]

    model = DummyClassifier().fit(ROW[:, None], y)
    assert {
        digest({"other": risks["old"] / 2}, scoring="log_loss", random_state=1),
        digest(pd.DataFrame(risks), pd.Series(y.astype(bool)), dates=list(days.astype(str))),
        digest(ROW[:, None], list(y), estimators=model),
        digest(by=ROW % 2, resampling=Blocks(3)),
    } == {digest()}
    others = [digest(y=1 - y), digest(groups=ROW // 2), digest(sample_weight=1 + ROW % 2)]
    assert len({digest(), digest(dates=None), digest(stratify=ROW % 2), *others}) == 6
    assert digest(y=None, scoring="mean_loss") is None
