"""The same data gives the same result, or the same refusal, whatever holds it."""

import re
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sklearn_pairboot import Blocks, Windows
from tests.helpers import binary_cohort, compare

N = 60
GRADES = ["low", "medium", "high"]
CONTAINERS = {
    "pandas": lambda table: table.to_pandas(integer_object_nulls=True),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "Arrow": lambda table: table,
    "Arrow in chunks": lambda table: pa.concat_tables([table[:7], table[7:]]),
    "Arrow batch": lambda table: table.combine_chunks().to_batches()[0],
    "polars": lambda table: pl.from_arrow(table).with_columns(
        pl.col(field.name).cast(pl.String).cast(pl.Enum(GRADES))
        for field in table.schema
        if pa.types.is_dictionary(field.type) and field.type.ordered
    ),
}
KINDS = ["integer", "large", "float", "text", "category", "ordered", "zoned", "naive", "date"]


def column(kind, level, null=None):
    """Three distinct values of a kind, as an Arrow array."""
    days = pd.Timestamp("2024-01-31 23:30") + pd.to_timedelta(40 * level, "D")
    words = np.array(GRADES)[level]
    if kind == "ordered":
        return pa.DictionaryArray.from_arrays(pa.array(level, mask=null), GRADES, ordered=True)
    if kind == "category":
        places = np.argsort(np.argsort(GRADES))[level]
        return pa.DictionaryArray.from_arrays(pa.array(places, mask=null), sorted(GRADES))
    values = {
        "integer": level,
        "large": 2**62 + level,
        "float": level * 1.0,
        "text": words,
        "zoned": days.tz_localize("America/New_York"),
        "naive": days,
        "date": days.date,
    }
    return pa.array(values[kind], mask=null)


def outcome(table, role):
    options = {"scoring": "brier_score", "n_resamples": 100, role: table["column"]}
    X, y = {name: table[name] for name in ("old", "new")}, table["y"]
    if role == "y":
        X, y = {"same": table["column"], "other": table["other"]}, options.pop("y")
        options["scoring"] = "f1_macro"
    if role == "dates":
        options["by"] = Windows("M")
    try:
        found = compare(X, y, **options)
    except (TypeError, ValueError) as error:
        # Each library has its own word for a null, and its own type of date.
        return type(error), re.sub(r"\(first: .* in row", "(row", str(error))
    labels = [label.rpartition("=")[2] for label in found.support_.segment]
    return labels, found.support_.rows.tolist(), found.replicates_.tobytes()


@given(
    role=st.sampled_from(["y", "groups", "by", "stratify", "dates", "sample_weight"]),
    kind=st.sampled_from(KINDS),
    n_nulls=st.integers(0, 2),
    seed=st.integers(0, 9),
)
@example(role="y", kind="category", n_nulls=1, seed=0)
@example(role="groups", kind="category", n_nulls=1, seed=0)
@example(role="by", kind="category", n_nulls=2, seed=0)
@example(role="by", kind="ordered", n_nulls=1, seed=0)
@example(role="by", kind="zoned", n_nulls=1, seed=0)
@example(role="by", kind="large", n_nulls=1, seed=0)
@example(role="sample_weight", kind="zoned", n_nulls=0, seed=0)
@example(role="dates", kind="zoned", n_nulls=0, seed=0)
def test_containers_agree(role, kind, n_nulls, seed):
    rng = np.random.default_rng(seed)
    X, y = binary_cohort(N, seed=seed)
    level, other = rng.integers(3, size=(2, N))
    null = rng.permutation(N) < n_nulls
    columns = {"column": column(kind, level, null), "other": column(kind, other), "y": y}
    table = pa.table(X | columns)
    found = {name: outcome(convert(table), role) for name, convert in CONTAINERS.items()}
    assert found == dict.fromkeys(found, found["pandas"])
    is_date = kind in ("zoned", "naive", "date")
    if (n_nulls and role != "by") or (is_date and role == "sample_weight"):
        assert issubclass(found["pandas"][0], TypeError | ValueError)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    ("kind", "labels"),
    [
        ("ordered", GRADES),
        ("category", sorted(GRADES)),
        ("large", [str(2**62 + i) for i in range(3)]),
        (
            "zoned",
            [
                f"2024-{day}T23:30:00-0{h}:00"
                for day, h in [("01-31", 5), ("03-11", 4), ("04-20", 4)]
            ],
        ),
    ],
)
def test_segments_keep_their_order_their_zone_and_their_nulls(container, kind, labels):
    X, y = binary_cohort(N)
    by = column(kind, np.arange(N)[::-1] % 3, np.arange(N) < 3)
    table = CONTAINERS[container](pa.table(X | {"y": y, "column": by}))
    assert outcome(table, "by")[:2] == (["all", *labels, "<missing>"], [N, 19, 19, 19, 3])


def units(groups):
    losses = {"m": np.arange(len(groups))}
    return compare(losses, scoring="mean_loss", groups=groups, n_resamples=100).support_.units[0]


@pytest.mark.parametrize(
    "ids",
    [
        [1, 2**63 + 1, 2**63 + 2, 2**63 + 2],
        (-1, 2**64 + 1, 2**64 + 2, -1),
        [0.5, 2**53, 2**53 + 1, 0.5],
        [np.int64(-1), np.uint64(2**63), np.uint64(2**63 + 1), np.int64(-1)],
        pl.Series([-1, 2**63, 2**63 + 1, -1], dtype=pl.Int128),
    ],
)
def test_large_ids_stay_apart(ids):
    assert units(ids) == 3


@pytest.mark.parametrize("ids", [np.arange(4.0) + 2.0**54, np.float32([1, 2, 3e7, 3e7 + 1])])
def test_ids_that_floats_may_have_merged_are_refused(ids):
    with pytest.raises(ValueError, match="ids too large for their type"):
        units(ids)


def test_an_accent_is_one_letter_however_it_is_encoded():
    composed, apart = (unicodedata.normalize(form, "Zürich") for form in ("NFC", "NFD"))
    mixed, clean = [apart, "Bern", composed, "Zug"] * 5, [composed, "Bern", composed, "Zug"] * 5
    assert units(mixed) == 3
    X = {"mixed": mixed, "clean": clean, "apart": [apart, "Bern", apart, "Zug"] * 5}
    found = compare(X, mixed, scoring="accuracy", by=mixed, labels=["Bern", "Zug", composed])
    assert found.support_.segment.tolist() == ["all", "by=Bern", "by=Zug", f"by={composed}"]
    assert (found.scores_.score == 1).all()
    risk = {"m": [0.9, 0.1]}
    found = compare(risk, [apart, "Bern"], scoring="brier_score", pos_label=composed)
    assert found.scores_.score.item() == pytest.approx(0.01)


@pytest.mark.parametrize("twins", [("7", "7.0"), ("a", "\ufeffa"), (7.0, "7")])
def test_an_id_in_two_spellings_is_refused(twins):
    with pytest.raises(ValueError, match="differ only in"):
        units([*twins, "x", "y"])


@pytest.mark.parametrize("wrap", [np.asarray, pd.Series])
def test_byte_order_does_not_matter(wrap):
    X, y = binary_cohort()
    days = np.datetime64("2024-01-01", "ns") + np.arange(400) * np.timedelta64(1, "D")
    design = {"groups": np.arange(400) // 2, "sample_weight": 1.0 + y, "by": y, "stratify": y}

    def fitted(order):
        def held(values):
            return wrap(values.astype(values.dtype.newbyteorder(order)))

        options = {name: held(values) for name, values in design.items()}
        options["dates"] = days.astype(days.dtype.newbyteorder(order))
        return compare({k: held(p) for k, p in X.items()}, held(y), scoring="log_loss", **options)

    np.testing.assert_array_equal(fitted(">").replicates_, fitted("<").replicates_)


def test_a_lazy_frame_is_told_to_collect():
    X, y = binary_cohort()
    with pytest.raises(TypeError, match="Collect it"):
        compare(pl.LazyFrame(X), y, scoring="roc_auc")


@pytest.mark.parametrize(
    ("form", "convert"),
    [
        *((form, str) for form in ("%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%B %d, %Y")),
        *((form, str) for form in ("%Y%m%d", "%Y%m", "%b %Y", "%Y/%m", "%Y/%m/%d 9:30")),
        ("%d%b%Y", str.upper),
        ("%Y%m%d", int),
        ("%Y%m", int),
        ("%Y%m", float),
    ],
)
def test_dates_that_can_be_read_in_one_way_only_are_read(form, convert):
    days = pd.to_datetime(["2024-01-27", "2024-02-01", "2024-02-03", "2025-12-02"])
    dates = [convert(text) for text in days.strftime(form)]
    found = compare({"m": [1, 2, 3, 4]}, scoring="mean_loss", dates=dates, by=Windows("M")).support_
    assert found.segment.tolist() == ["all", "window=2024-01", "window=2024-02", "window=2025-12"]
    assert found.last_date[2].day == (3 if "%d" in form else 1)


@pytest.mark.parametrize(
    "date", ["2024/13/01", 240127, 27012024, 45318, "27 Jan 24", 202453, "Jan"]
)
def test_other_dates_are_refused(date):
    with pytest.raises(ValueError, match="ambiguous or not dates"):
        compare({"m": [1, 2]}, scoring="mean_loss", dates=[date] * 2)


def test_the_limit_on_segments_is_inclusive():
    def fitted(n):
        losses = {"m": np.arange(float(n))}
        return compare(losses, scoring="mean_loss", by=np.arange(n), n_resamples=100)

    assert len(fitted(2000).support_) == 2001
    with pytest.raises(ValueError, match="2,001 segments"):
        fitted(2001)


def periods(dates, blocks):
    losses = {"m": np.random.default_rng(0).normal(size=len(dates))}
    return compare(losses, scoring="mean_loss", dates=dates, resampling=blocks, n_resamples=100)


@pytest.mark.parametrize("blocks", [Blocks(1), Blocks(3), Blocks()])
@pytest.mark.parametrize(("unit", "n_rows"), [("s", 600), ("min", 150_000)])
def test_a_log_of_timestamps_is_taken_by_day(blocks, unit, n_rows):
    seconds = np.random.default_rng(0).integers(30 * 86400, size=n_rows)
    stamps = (pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s")).floor(unit)
    stamps = stamps.tz_localize("Asia/Tokyo")
    by_day = periods(stamps.date, blocks)
    assert by_day.support_.units[0] == 30
    np.testing.assert_array_equal(periods(stamps, blocks).replicates_, by_day.replicates_)


def test_a_regular_series_keeps_its_own_periods_unless_one_is_named():
    hours = pd.date_range("2024-01-01", periods=24 * 28, freq="h")
    opening_hours = hours[(hours.hour >= 9) & (hours.hour < 17)]
    cases = [(hours, Blocks(24)), (opening_hours, Blocks()), (hours, Blocks(1))]
    cases += [(hours, Blocks(1, period="h")), (hours, Blocks(2, period="W"))]
    assert [periods(*case).support_.units[0] for case in cases] == [672, 224, 28, 672, 4]
    with pytest.raises(ValueError, match="needs dates"):
        compare({"m": np.arange(9)}, scoring="mean_loss", resampling=Blocks(2, period="D"))
    with pytest.raises(ValueError, match="not a pandas period"):
        periods(hours, Blocks(2, period="fortnight"))


def test_a_date_that_stands_for_never_is_read():
    found = compare({"m": [1, 2]}, scoring="mean_loss", dates=["2024-01-01", "9999-12-31"])
    assert found.support_.last_date[0].year == 9999
