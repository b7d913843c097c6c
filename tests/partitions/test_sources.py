"""Every source, split and order of the same rows gives the same result."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from sklearn_pairboot import at_threshold, read_json
from sklearn_pairboot._partitions import parquet, readers

from .clicks import assert_same, clicks, fit, fit_in_memory, split, write

pa = pytest.importorskip("pyarrow")
FRAME = clicks()
DESIGN = {"groups": "user", "by": "country", "sample_weight": "weight"}


def hive(folder):
    FRAME.to_parquet(folder / "hive", partition_cols=["country"])
    (folder / "hive" / "_SUCCESS").touch()
    return folder / "hive"


def dataset(folder):
    return pytest.importorskip("pyarrow.dataset").dataset(hive(folder), partitioning="hive")


def dask_frame(folder):
    return pytest.importorskip("dask.dataframe").from_pandas(FRAME, npartitions=6)


SOURCES = {
    "file": lambda folder: write([FRAME], folder) / "part-0.parquet",
    "folder": lambda folder: write(split(FRAME.sample(frac=1, random_state=0), 3), folder),
    "glob": lambda folder: str(write([*split(FRAME, 2), FRAME[:0]], folder) / "*.parquet"),
    "hive": hive,
    "dataset": dataset,
    "filtered": lambda folder: dataset(folder).filter(pa.compute.field("id") >= 0),
    "table": lambda folder: pa.table(FRAME),
    "stream": lambda folder: pa.table(FRAME).to_reader(500),
    "generator": lambda folder: (part for part in split(FRAME, 4)),
    "polars": lambda folder: pytest.importorskip("polars").from_pandas(FRAME),
    "lazy": lambda folder: pytest.importorskip("polars").scan_parquet(hive(folder)),
    "duckdb": lambda folder: pytest.importorskip("duckdb").from_df(FRAME),
    "dask": dask_frame,
}


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("is_large", [True, False])
def test_the_source_makes_no_difference(kind, is_large, tmp_path, request, monkeypatch):
    if is_large:
        request.getfixturevalue("in_pieces")
    expected = fit(FRAME, **DESIGN)
    monkeypatch.setattr(readers, "PIECE_ROWS", 2500)
    found = fit(SOURCES[kind](tmp_path), **DESIGN)
    assert_same(found, expected)
    assert ("n_buckets" in found.design_) == is_large
    assert found.result_.provenance.fingerprint == expected.result_.provenance.fingerprint


@pytest.mark.parametrize("unit", [{"groups": "user"}, {"ids": "id"}])
def test_ranking_metrics_ignore_the_order_and_the_split(unit, tmp_path, in_pieces):
    scoring = ["roc_auc", "average_precision"]
    folder = write(split(FRAME.sort_values("old"), 5), tmp_path)
    assert_same(fit(folder, scoring, **unit), fit(FRAME, scoring, **unit), rtol=1e-7)


def test_n_jobs_changes_no_digit(tmp_path, in_pieces):
    folder = write(split(FRAME, 5), tmp_path)
    one, three = (
        fit(folder, ["roc_auc", "log_loss"], {"n_jobs": n}, sample_weight="weight") for n in (1, 3)
    )
    assert_same(one, three, rtol=0)


def test_a_large_row_group_is_read_in_batches(tmp_path, in_pieces, monkeypatch):
    monkeypatch.setattr(parquet, "PIECE_ROWS", 300)
    monkeypatch.setattr(parquet, "_LARGEST_RUN", 600)
    assert_same(fit(write([FRAME], tmp_path)), fit(FRAME))


@pytest.mark.parametrize(
    "casts",
    [
        [lambda u: u.astype("int32"), lambda u: u.astype(float), lambda u: u.astype("category")],
        [lambda u: "é" + u.astype(str), lambda u: ("e\u0301" + u.astype(str)).astype("category")],
    ],
)
def test_a_group_is_one_however_each_file_stores_it(casts, tmp_path, in_pieces):
    parts = zip(split(FRAME, len(casts)), casts, strict=True)
    folder = write([part.assign(user=cast(part.user)) for part, cast in parts], tmp_path)
    found = fit(folder, groups="user")
    assert found.support_.units.item() == FRAME.user.nunique()
    assert_same(found, fit(FRAME.assign(user=casts[0](FRAME.user)), groups="user"))


def test_small_data_gets_the_result_that_it_has_in_memory(tmp_path):
    design = {"by": "country", "sample_weight": "weight"}
    found = fit(write(split(FRAME, 3), tmp_path), "roc_auc", **design)
    assert_same(found, fit_in_memory(FRAME, "roc_auc", **design), rtol=0)


def test_the_result_says_how_it_was_made_and_survives_json(in_pieces):
    found = fit(FRAME, "roc_auc", {"margin": 0.01}, groups="user")
    stored = read_json(found.to_json())
    assert stored.design_ == found.design_
    assert stored.to_json() == found.to_json()
    assert stored.check("better")
    assert "each group was hashed into one of 1,024 buckets" in stored.to_markdown()
    assert "Read in pieces" in found.to_html()
    assert found.confidence_set() == ["new"]
    assert found.winner_score().score == pytest.approx(found.scores_.score[1], abs=0.01)
    with pytest.raises(ValueError, match="read in pieces"):
        found.plot("roc")
    with pytest.raises(ValueError, match="read in pieces"):
        found.iter_resamples()
    changed = fit(FRAME.assign(new=np.roll(FRAME.new, 1)), "roc_auc", groups="user")
    first, second = (each.result_.provenance for each in (found, changed))
    assert first.fingerprint != second.fingerprint
    assert first.data_fingerprint == second.data_fingerprint


def test_a_bar_counts_the_pieces(tmp_path, in_pieces, capsys):
    fit(write(split(FRAME, 3), tmp_path), options={"verbose": True})
    shown = capsys.readouterr().err
    assert "3/3" in shown
    assert "piece" in shown


def test_segments_keep_their_labels_and_order_across_types(tmp_path, in_pieces):
    frame = FRAME.assign(grade=np.where(FRAME.id < 5990, FRAME.id % 3 * 5, np.nan))
    first, second = split(frame, 2)
    found = fit(write([first.astype({"grade": int}), second], tmp_path), by="grade")
    expected = fit_in_memory(frame, by="grade")
    pd.testing.assert_frame_equal(found.support_, expected.support_)


@pytest.mark.parametrize("digits", [(18, 6), (38, 25)])
def test_a_decimal_is_its_nearest_float(digits, any_size):
    frame = FRAME.assign(old=FRAME.old.round(2), new=FRAME.new.round(2), band=FRAME.id % 15 / 100)
    table = pa.table({"y": frame.y})
    for name in ("old", "new", "band"):
        exact = [Decimal(f"{value:.2f}") for value in frame[name]]
        table = table.append_column(name, pa.array(exact, pa.decimal128(*digits)))
    cuts = [0.05, 0.07, 0.1, 0.14]
    found = fit(table, [at_threshold("recall", cut) for cut in cuts], by="band")
    expected = [(frame[m][frame.y == 1] >= cut).mean() for cut in cuts for m in ("old", "new")]
    np.testing.assert_allclose(found.scores_.score[:8], expected, rtol=1e-12)
    assert "band=0.07" in set(found.support_.segment)


def test_a_glob_skips_what_writers_set_aside(tmp_path):
    folder = write([FRAME], tmp_path / "_data")
    write([FRAME[:500]], folder / "_temporary")
    assert fit(str(folder / "**" / "*.parquet")).support_.rows.item() == len(FRAME)
    assert fit(str(folder / "_temp*" / "*.parquet")).support_.rows.item() == 500


def test_near_copies_on_dask_are_resampled_on_their_rows(in_pieces):
    frame = FRAME.assign(new=FRAME.old * (1 + 1e-3 * FRAME.new))
    source = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=6)
    found = fit(source, ["roc_auc", "ks"], groups="user")
    assert found.design_["binning_error"] == 0
    assert_same(found, fit(frame, ["roc_auc", "ks"], groups="user"), rtol=1e-6)
