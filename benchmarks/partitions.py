"""The AUC of two models on rows that are read in pieces, by user. Prints Markdown.

Each job runs in a process of its own, which gives its peak memory. The files are written once.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import harness  # isort: skip
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

from sklearn_pairboot import PairedBootstrapComparison, Partitions

FILE_ROWS, GROUP_ROWS, ROWS_A_USER = 5_000_000, 1_000_000, 20


def clicks(seed, n_rows, n_users):
    """Users differ in their rate, and their rows lie in any file."""
    rng = np.random.default_rng(seed)
    user = rng.integers(n_users, size=n_rows)
    shared, first, second = rng.standard_normal((3, n_rows), dtype=np.float32)
    odds = shared + np.sin(user).astype(np.float32) - 3
    return pa.table(
        {
            "user": user,
            "clicked": (rng.random(n_rows) < expit(odds)).astype(np.int8),
            "old": expit(odds + 0.5 * first),
            "new": expit(odds + 0.48 * first + 0.1 * second),
        }
    )


def write_files(folder, n_rows):
    folder.mkdir(parents=True, exist_ok=True)
    for start in range(0, n_rows, FILE_ROWS):
        if not (path := folder / f"part-{start // FILE_ROWS:04}.parquet").exists():
            table = clicks(start, min(FILE_ROWS, n_rows - start), n_rows // ROWS_A_USER)
            pq.write_table(table, folder / "_part", row_group_size=GROUP_ROWS)
            (folder / "_part").replace(path)


def generated(n_rows, spent):
    """Four batches over and over, with new users and scores. Their time is added to `spent`."""
    size, began = GROUP_ROWS // 2, clocks()
    batches = [clicks(seed, size, 4 * size // ROWS_A_USER) for seed in range(4)]
    for number, start in enumerate(range(0, n_rows, size)):
        own = batches[number % 4].slice(0, n_rows - start)
        factor = np.float32(1 - number * 0.618 % 1 / 100)
        scores = {name: own[name].to_numpy() * factor for name in ("old", "new")}
        user = own["user"].to_numpy() + number // 4 * size
        table = pa.table({"user": user, "clicked": own["clicked"]} | scores)
        spent += clocks() - began
        yield table
        began = clocks()


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def compare(source, scoring, n_jobs=None):
    comparison = PairedBootstrapComparison(
        scoring=scoring, n_jobs=n_jobs, random_state=0, verbose=False
    )
    comparison.fit(Partitions(source, models=["old", "new"]), "clicked", groups="user")
    return comparison.design_.get("n_passes", 1)


def read(folder):
    for path in sorted(folder.glob("*.parquet")):
        with pq.ParquetFile(path) as file:
            for group in range(file.num_row_groups):
                file.read_row_group(group, use_threads=False)
    return 1


def run_job(job, folder, n_rows, scoring):
    pa.set_cpu_count(1)
    kind, _, n_workers = job.partition(":")
    spent = np.zeros(2)
    if kind == "dask":
        import dask.dataframe as dd
        from distributed import Client

        options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
        client = Client(n_workers=int(n_workers), **options)
        frame = dd.read_parquet(folder)
        compare(frame.partitions[:2], scoring)  # loads the kernels in each worker
    elif kind == "read":
        read(folder)  # so that the files are in the system's cache for every job
    else:
        compare(generated(1_100_000, np.zeros(2)), scoring)  # loads the kernels
    jobs = {
        "read": lambda: read(folder),
        "files": lambda: compare(folder, scoring, int(n_workers)),
        "stream": lambda: compare(generated(n_rows, spent), scoring),
        "dask": lambda: compare(frame, scoring),
    }
    began = clocks()
    n_passes = jobs[kind]()
    wall, cpu = clocks() - began - spent
    if kind == "dask":
        client.shutdown()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(json.dumps({"wall": wall, "cpu": cpu, "peak": peak, "passes": n_passes}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="where the files are kept: 15 bytes a row")
    add("--rows", type=float, default=1e8, help="in Parquet")
    add("--stream", type=float, nargs="*", default=[1e8, 1e9], help="rows of each stream")
    add("--workers", nargs="*", default=["files:2", "dask:1", "dask:2"], help="threads or Dask's")
    add("--scoring", default="roc_auc")
    add("--job", help=argparse.SUPPRESS)
    given = parser.parse_args()
    n_rows = int(given.rows)
    folder = given.folder / f"clicks-{n_rows}"
    if given.job == "write":
        return write_files(folder, n_rows)
    if given.job:
        return run_job(given.job, folder, n_rows, given.scoring)

    def run(job, rows):
        command = [sys.executable, __file__, given.folder, "--rows", str(rows), "--job", job]
        command += ["--scoring", given.scoring]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    run("write", n_rows)
    names = {"read": "bare read", "files": "Parquet, n_jobs=", "dask": "Dask, workers: "}
    jobs = [(job, n_rows) for job in ("read", "files:1", *given.workers)]
    jobs += [("stream", int(rows)) for rows in given.stream]
    columns = ("Seconds", "CPU seconds", "ns a row", "Times the read", "Speed-up")
    harness.print_header("Job", "Rows", *columns, "Passes", "Peak GiB")
    alone = {}
    for job, rows in jobs:
        found = json.loads(run(job, rows).splitlines()[-1])
        kind, _, n_workers = job.partition(":")
        if kind == "read":
            bare = found["wall"]
        if n_workers == "1":
            alone[kind] = found["wall"]
        is_local = kind != "dask"
        harness.print_row(
            names.get(kind, "stream, less making it") + n_workers,
            f"{rows:,}",
            f"{found['wall']:.2f}",
            f"{found['cpu']:.2f}" * is_local,
            f"{1e9 * found['wall'] / rows:.0f}",
            f"{found['wall'] / bare:.1f}" * (kind != "stream"),
            f"{alone[kind] / found['wall']:.2f}" if kind in alone else "",
            found["passes"],
            f"{found['peak']:.2f}" * is_local,
        )
    return None


if __name__ == "__main__":
    main()
