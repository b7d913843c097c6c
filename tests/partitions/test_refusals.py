"""Bad data is named by its file and row, and what pieces cannot honour by its own name."""

import numpy as np
import pandas as pd
import pytest

from sklearn_pairboot import Blocks, Partitions, partial_auc
from tests.helpers import compare

from .clicks import clicks, fit, split, write

pa = pytest.importorskip("pyarrow")
FRAME = clicks(3000)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("new", np.nan, "Model 'new' has 1 missing values"),
        ("new", 1.5, r"outside \[0, 1\]"),
        ("y", np.nan, "y has 1 missing values"),
        ("y", 7, "y has 1 values beside the classes"),
        ("user", np.nan, "groups has 1 missing values"),
        ("weight", -1, "negative values"),
    ],
)
def test_a_bad_value(column, value, message, tmp_path, any_size, monkeypatch):
    monkeypatch.setattr("sklearn_pairboot._partitions.parquet.PIECE_ROWS", 700)
    frame = FRAME.astype({column: float})
    frame.loc[2850, column] = value
    with pytest.raises(ValueError, match=rf"part-2\.parquet.*{message}.* in row 850\)"):
        fit(write(split(frame, 3), tmp_path), groups="user", sample_weight="weight")


def test_a_third_class_in_a_late_file(tmp_path, in_pieces):
    folder = write([FRAME, FRAME.assign(y=FRAME.y * 2)], tmp_path)
    with pytest.raises(ValueError, match=r"part-1\.parquet.*needs a binary y"):
        fit(folder, "roc_auc")


def test_a_missing_column(tmp_path):
    with pytest.raises(ValueError, match=r"no column 'new' in the file .*part-1\.parquet"):
        fit(write([FRAME, FRAME.drop(columns="new")], tmp_path))


@pytest.mark.parametrize("is_cut_off", [True, False])
def test_a_damaged_file(is_cut_off, tmp_path, any_size):
    path = write(split(FRAME, 2), tmp_path) / "part-1.parquet"
    stored = path.read_bytes()
    path.write_bytes(stored[:-50] if is_cut_off else stored[:4] + bytes(20_000) + stored[20_004:])
    with pytest.raises(ValueError, match=r"Cannot read the file .*part-1\.parquet.* from row 0"):
        fit(tmp_path)


def test_ids_that_repeat_or_change_their_kind(tmp_path, any_size):
    with pytest.raises(ValueError, match=r"ids has repeated values.* in row \d+ of the file"):
        fit(write([FRAME, FRAME], tmp_path), ids="id")
    with pytest.raises(ValueError, match=r"numbers in .*part-0.* and text in .*part-1"):
        fit(write([FRAME, FRAME.astype({"user": str})], tmp_path), groups="user")


@pytest.mark.parametrize("scoring", ["r2", "calibration_slope", "max_error", partial_auc(0.1)])
def test_other_metrics(scoring):
    with pytest.raises(ValueError, match=f"cannot compute '{getattr(scoring, 'name', scoring)}'"):
        fit(FRAME, scoring)


@pytest.mark.parametrize(
    ("options", "design", "message"),
    [
        ({"refit": True}, {}, "does not take refit"),
        ({"resampling": Blocks()}, {}, "does not take resampling"),
        ({"method": "t"}, {}, "does not take method='t'"),
        ({}, {"stratify": "y"}, "does not take stratify"),
        ({}, {"dates": "id"}, "does not take dates"),
        ({}, {"groups": ["user", "country"]}, "one column as groups"),
        ({}, {"groups": FRAME.user}, "groups must be the name of a column"),
    ],
)
def test_other_options(options, design, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(FRAME, options=options, **design)


def test_a_bad_option_does_not_wait_for_the_scan(in_pieces, monkeypatch):
    monkeypatch.setattr("sklearn_pairboot._partitions.readers.PIECE_ROWS", 500)
    stream = iter(split(FRAME, 6))
    with pytest.raises(ValueError, match="baseline='typo'"):
        fit(stream, options={"baseline": "typo"})
    assert len(list(stream)) >= 3


def test_sources_without_rows(tmp_path):
    stream = pa.table(FRAME).to_reader()
    fit(stream)
    with pytest.raises(ValueError, match="read only once"):
        fit(stream)
    with pytest.raises(FileNotFoundError, match="no Parquet file"):
        fit(tmp_path / "*.parquet")
    with pytest.raises(TypeError, match="got ndarray"):
        fit(np.zeros((3, 2)))
    with pytest.raises(TypeError, match="models must name columns"):
        Partitions(FRAME, models=[0, 1])


def test_a_source_that_changes_between_passes(in_pieces):
    polars = pytest.importorskip("polars")
    rng = np.random.default_rng(0)
    shuffled = polars.col("new").map_batches(
        lambda column: polars.Series(rng.permutation(column.to_numpy())), polars.Float64
    )
    with pytest.raises(ValueError, match="other rows when it was read again"):
        fit(polars.from_pandas(FRAME).lazy().with_columns(shuffled), "ks")


def test_a_model_that_is_a_narrower_copy_in_some_files_only(tmp_path, in_pieces):
    graded = FRAME.assign(old=FRAME.old.round(1))
    copied = graded.assign(new=graded.old.astype("float32"))
    assert fit(write([copied, copied], tmp_path), "roc_auc").results_.difference.item() == 0
    with pytest.raises(ValueError, match=r"'new' is another model.*part-0.* not in .*part-1"):
        fit(write([copied, graded.astype({"new": "float32"})], tmp_path), "roc_auc")


DAYS = pd.to_datetime(FRAME.user % 9, unit="D")


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (FRAME.user.map(lambda user: user.to_bytes(16)), FRAME.user.astype(str), "bytes.*text"),
        (DAYS, DAYS.dt.tz_localize("Asia/Tokyo"), "times in.*times with a zone"),
    ],
)
def test_groups_that_files_spell_in_two_ways(first, second, message, tmp_path, any_size):
    with pytest.raises(ValueError, match=f"groups holds {message}"):
        fit(write([FRAME.assign(user=first), FRAME.assign(user=second)], tmp_path), groups="user")


def test_an_error_says_in_which_rows_it_counted(tmp_path, monkeypatch):
    monkeypatch.setattr("sklearn_pairboot._partitions.parquet.PIECE_ROWS", 700)
    frame = FRAME.assign(new=FRAME.new.where(FRAME.id < 1000))
    with pytest.raises(ValueError, match="rows 700 to 1399: Model 'new' has 400 missing"):
        fit(write([frame], tmp_path))


def test_a_log_loss_that_the_type_of_one_file_would_decide(tmp_path, in_pieces):
    narrow = FRAME.astype({"old": "float32", "new": "float32"})
    fit(write([narrow, FRAME], tmp_path))
    narrow.loc[narrow.y.idxmax(), "new"] = 0
    with pytest.raises(ValueError, match=r"clip probabilities at 1.2e-07 in .*part-0"):
        fit(write([narrow, FRAME], tmp_path))


@pytest.mark.parametrize("is_generator", [True, False])
def test_a_stream_that_a_failed_fit_has_begun_is_not_fitted_without_those_rows(is_generator):
    batches = [FRAME[:500], FRAME[500:]]
    source = Partitions((b for b in batches) if is_generator else iter(batches), models=["old"])
    with pytest.raises(ValueError, match="no column 'typo'"):
        compare(source, "typo", scoring="roc_auc")
    again = Partitions(source.source, models=["old"]) if is_generator else source
    with pytest.raises(ValueError, match="read only once"):
        compare(again, "y", scoring="roc_auc")
