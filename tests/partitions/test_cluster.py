"""A real cluster of two processes on the loopback interface."""

import os
import signal

import pytest

from .clicks import assert_same, clicks, fit, split, write

pytest.importorskip("pyarrow")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")


@pytest.mark.filterwarnings("ignore")
def test_a_worker_that_is_killed_halfway_loses_and_repeats_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("sklearn_pairboot._partitions.run.MOST_IN_MEMORY", 100)
    frame = clicks()
    folder, log = write(split(frame, 12), tmp_path / "data"), tmp_path / "log"
    log.mkdir()

    def read(path):
        import pandas as pd

        # The worker that makes the tenth read ends its own process, with the totals that it holds.
        n_reads = len(list(log.glob("read-*")))
        (log / f"read-{os.getpid()}-{n_reads}").touch()
        if n_reads >= 9:
            try:
                (log / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
            except FileExistsError:
                pass
        return pd.read_parquet(path)

    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    arguments = ["roc_auc", "ks", "log_loss"], {"verbose": True}
    with distributed.Client(n_workers=2, local_directory=str(tmp_path), **options):
        source = dd.from_map(read, sorted(folder.iterdir()), meta=frame[:0], enforce_metadata=False)
        found = fit(source, *arguments, groups="user")
        bad = dd.from_pandas(frame.assign(new=frame.new.where(frame.id != 4503)), npartitions=4)
        with pytest.raises(ValueError, match=r"partition 3 .* in row 3\)"):
            fit(bad)
    assert (log / "killed").exists()
    assert not list(log.glob(f"read-{os.getpid()}-*"))
    assert found.support_.rows.item() == len(frame)
    assert_same(found, fit(frame, *arguments, groups="user"), rtol=1e-9)
