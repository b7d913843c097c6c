"""How often frozen comparisons are wrong, on data whose truth is known. Prints Markdown."""

import argparse
import hashlib
import inspect
import pickle
import sys
import time
import zlib
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import harness  # isort: skip
import awkward_scenarios as awkward
import coverage_measures as measures
import held_out_scenarios as held_out
import numpy as np
import scenarios
import survival_scenarios
from joblib import Parallel, delayed

from sklearn_pairboot import PairedBootstrapComparison

AT_OTHER_LEVELS = [
    "AUC, 20 and 500",
    "Brier, 30 rows",
    "Poisson deviance, 1,000 policies",
    "AUC, 50 unequal clusters",
]
GIVE_UP_AFTER = 25  # refusals before any fit: this version does not take such a call


class Section(NamedTuple):
    title: str
    cells: dict
    widest: float = 1.6  # over the ideal, beyond which a width is set in bold
    other_methods: tuple = ()
    level: float = 0.95
    n_resamples: int = 2000


_general = partial(Section, widest=1.2, other_methods=tuple(measures.OTHER_METHODS))
_some = {name: scenarios.TUNING[name] for name in AT_OTHER_LEVELS}
SECTIONS = [
    _general("General, first set", scenarios.TUNING),
    _general("General, second set", scenarios.HELD_OUT),
    _general("Censored and multi-state outcomes", survival_scenarios.SCENARIOS),
    Section("At a horizon: levels, decisions, delayed entry", survival_scenarios.CLINICAL),
    _general("Level 90%", _some, level=0.9),
    _general("Level 99%", _some, level=0.99),
    Section("Tuning: independent data", awkward.INDEPENDENT, widest=1.2),
    Section("Tuning: time", awkward.TIME),
    Section("Tuning: crossed groups", awkward.CROSSED),
    Section("Tuning: amounts", awkward.AMOUNTS),
    Section("Tuning: KS and other maxima", awkward.MAXIMA),
    Section("Tuning: few events", awkward.FEW_EVENTS),
    Section("Tuning: families", scenarios.FAMILIES | awkward.FAMILIES, widest=np.inf),
    Section("Tuning: bands", awkward.BANDS),
    Section("Held out: independent data", held_out.INDEPENDENT, widest=1.2),
    Section("Held out: time", held_out.TIME),
    Section("Held out: crossed groups", held_out.CROSSED),
    Section("Held out: amounts", held_out.AMOUNTS),
    Section("Held out: KS", held_out.MAXIMA),
    Section("Held out: few events", held_out.FEW_EVENTS),
    Section("Held out: families", held_out.FAMILIES, widest=np.inf),
    Section("Held out: bands", held_out.BANDS),
    Section("Held out: real predictions", held_out.REAL),
]


def needs_files(scenario):
    """Whether it, or a scenario inside it, samples real predictions."""
    inner = scenario.keywords.get("scenario")
    return needs_files(inner) if inner else "folder" in inspect.signature(scenario).parameters


def with_files(scenario, folder):
    if inner := scenario.keywords.get("scenario"):
        return partial(scenario, scenario=with_files(inner, folder))
    return partial(scenario, folder=folder) if needs_files(scenario) else scenario


def simulate(name, scenario, section, n_data_sets):
    """By row of the table, each reading of every data set that could be fitted."""
    harness.silence_diagnostics()
    rows, refusals = defaultdict(lambda: defaultdict(list)), []
    stream, start = zlib.crc32(name.partition(";")[0].encode()), time.process_time()
    for seed in range(n_data_sets):
        data = scenario(np.random.default_rng([stream, seed]))
        comparison = PairedBootstrapComparison(
            scoring=data["scoring"],
            confidence_level=section.level,
            n_resamples=section.n_resamples,
            random_state=seed,
            verbose=False,
            **data.get("options", {}),
        )
        try:
            comparison.fit(data["X"], data["y"], **data.get("fit", {}))
            readings = measures.read(comparison, data, section.other_methods)
        except TypeError as error:  # an older release, which lacks an argument
            if rows:
                raise
            refusals.append(error)
            break
        except ValueError as error:  # such as a data set without events
            refusals.append(error)
            if not rows and len(refusals) == GIVE_UP_AFTER:
                break
            continue
        for row, found in readings.items():
            for key, value in found.items():
                rows[row][key].append(value)
    refused = f"; {len(refusals)} refused, first: {refusals[0]}" if refusals else ""
    print(f"{name}: {time.process_time() - start:.1f} s{refused}", file=sys.stderr)
    return {row: {key: np.array(own) for key, own in found.items()} for row, found in rows.items()}


def cell(name, scenario, section, n_data_sets, results):
    """Its rows of the table, from stored readings if there are any."""
    identity = name, section.level, section.n_resamples, n_data_sets
    key = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    stored = results and results / f"{key}.pickle"
    if stored and stored.exists():
        rows = pickle.loads(stored.read_bytes())
    else:
        rows = simulate(name, scenario, section, n_data_sets)
        if stored and rows:
            stored.with_suffix(".part").write_bytes(pickle.dumps(rows))
            stored.with_suffix(".part").replace(stored)
    if not rows:
        return [[name, "refused", *[""] * (len(measures.COLUMNS) - 2 + len(section.other_methods))]]
    settings = n_data_sets, section.level, section.widest, section.other_methods
    return [
        [f"{name}: {row}" if row else name, *measures.summarise(found, *settings)]
        for row, found in rows.items()
    ]


def read_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("n_data_sets", nargs="?", type=int, default=2000, help="per cell")
    add("--section", nargs="+", default=[""], help="run titles that hold any of these")
    add("--skip", nargs="+", default=[], help="leave out titles that hold any of these")
    add("--cell", nargs="+", default=[""], help="run cells whose names hold any of these")
    add("--predictions", type=Path, help="the folder of real predictions, or those are left out")
    add("--results", type=Path, help="a folder to resume from; take a new one for new code")
    add("--resamples", type=int, default=2000, help="per fit; bands cost in proportion")
    add("--n-jobs", type=int, default=-1)
    return parser.parse_args()


def holds_any(text, parts):
    return any(part.lower() in text.lower() for part in parts)


def main(sections=SECTIONS):
    given = read_arguments()
    if given.results:
        given.results.mkdir(parents=True, exist_ok=True)
    chosen = [
        (
            name,
            with_files(scenario, given.predictions),
            section._replace(cells=None, n_resamples=given.resamples),
        )
        for section in sections
        if holds_any(section.title, given.section) and not holds_any(section.title, given.skip)
        for name, scenario in section.cells.items()
        if holds_any(name, given.cell) and (given.predictions or not needs_files(scenario))
    ]
    if not chosen:
        sys.exit("No cell matches. Those of real data need --predictions.")
    tasks = (delayed(cell)(*each, given.n_data_sets, given.results) for each in chosen)
    done, title = Parallel(given.n_jobs, return_as="generator", batch_size=1)(tasks), None
    for (*_, section), rows in zip(chosen, done, strict=True):
        if section.title != title:
            title = section.title
            sizes = f"{given.n_data_sets:,} data sets a cell, {given.resamples:,} resamples each."
            print(f"\n## {title}\n\n{sizes}")
            others = map(measures.OTHER_METHODS.get, section.other_methods)
            harness.print_header(*measures.COLUMNS, *others)
        for row in rows:
            harness.print_row(*row)


if __name__ == "__main__":
    main()
